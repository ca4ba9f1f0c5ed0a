"""`--effort smoke` covers every option and family, and decides every check."""

import json

import pytest

from selftests.helpers import get_release_python, run_cli
from selftests.mutants.planting import create_mutant_python
from svc_conformance.strategies.design import BLOCK_SIZE
from svc_conformance.strategies.efforts import build_rows
from svc_conformance.strategies.families import Family, load_families
from svc_conformance.strategies.options import LEVELS, SETUPS
from svc_conformance.strategies.small import ordinary


@pytest.mark.parametrize("seed", [0, 1, 12345])
def test_smoke_design_covers_every_level_setup_and_family(seed):
    families = load_families()
    rows = build_rows(families.values(), seed, "smoke")
    assert len({row.seed for row in rows}) == len(rows) < 120
    assert {row.family.name for row in rows} == {*families, "fixed"}
    for option, levels in LEVELS.items():
        assert {row.options[option] for row in rows} == set(levels), option
    setups = {tuple(map(row.options.get, ["kernel", "container", "dtype"])) for row in rows}
    assert len(setups) == 3 * len(SETUPS)


def test_smoke_design_adds_rows_to_cover_every_family():
    families = [Family(f"family_{index}", ordinary, 1) for index in range(4 * BLOCK_SIZE + 1)]
    assert {row.family for row in build_rows(families, 0, "smoke")} > set(families)


@pytest.mark.slow
def test_smoke_run_decides_every_check_and_is_named_in_the_verdict(tmp_path):
    process = run_cli("run", "--effort", "smoke", "--report", "report.json", cwd=tmp_path)
    assert process.returncode == 0, process.output
    assert "conforms (smoke run, " in process.stdout
    (run,) = json.loads((tmp_path / "report.json").read_text())["runs"]
    assert run["checks"]
    assert [name for name, counts in run["checks"].items() if not counts["decided"]] == []


@pytest.mark.slow
def test_smoke_run_saves_the_failure_of_a_rarely_sampled_property(tmp_path):
    python = create_mutant_python("broadcast_column_labels_in_score", tmp_path)
    process = run_cli("run", "--effort", "smoke", "--subject", python, cwd=tmp_path)
    assert process.returncode == 1, process.output
    assert list((tmp_path / "failures").glob("*.json"))


@pytest.mark.slow
@pytest.mark.network
def test_smoke_run_adds_a_case_for_a_check_whose_sampled_cases_are_excused(tmp_path):
    options = ["--subject", get_release_python("0.24.2"), "--seed", 7542]
    process = run_cli("run", "--effort", "smoke", *options, cwd=tmp_path)
    assert process.returncode == 0, process.output
