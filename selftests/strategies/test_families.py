"""The coverage and determinism of generated cases, and user-defined families."""

import ast
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC

from selftests.helpers import ROOT, build_default_design, create_patched_python, run_gate
from svc_conformance import strategies
from svc_conformance.case import DEFAULTS, compute_digest
from svc_conformance.checks.registry import load_properties
from svc_conformance.remote.conversions import STEPS
from svc_conformance.strategies.design import BLOCK_SIZE, build_design
from svc_conformance.strategies.drawing import draw_case
from svc_conformance.strategies.efforts import THOROUGH_ROUNDS
from svc_conformance.strategies.families import load_families
from svc_conformance.strategies.options import LEVELS, SETUPS
from svc_conformance.validation import find_validation_error

FAMILY_PREAMBLE = """
import numpy as np
from hypothesis import strategies as st
from svc_conformance.strategies import Dataset, family

@family
def mine(draw, rng):
"""
USER_FAMILY = f"""{FAMILY_PREAMBLE}
    shift = draw(st.floats(-2, 2)) + draw(st.integers(0, 10**6)) * 1e-6
    return Dataset(rng.normal(size=(12, 41)) + shift, ["a", "b", "c"] * 4)
"""


def find_uncovered_combinations(rows, strength):
    """Return each tuple of `strength` option names with a level combination that `rows` omit."""
    columns = {name: [row.options[name] for row in rows] for name in LEVELS}
    columns["setup"] = [(row.options["kernel"], row.options["container"]) for row in rows]
    levels = {
        name: list(option_levels) for name, option_levels in (LEVELS | {"setup": SETUPS}).items()
    }
    codes = {name: np.array(list(map(levels[name].index, columns[name]))) for name in levels}

    def is_covered(names):
        sizes = [len(levels[name]) for name in names]
        combination_codes = np.ravel_multi_index([codes[name] for name in names], sizes)
        return np.bincount(combination_codes, minlength=np.prod(sizes)).all()

    return [names for names in combinations(levels, strength) if not is_covered(names)]


@pytest.mark.parametrize("seed", [0, 1, 12345])
def test_default_design_covers_all_level_pairs(seed):
    assert not find_uncovered_combinations(build_default_design(seed), 2)


@pytest.mark.parametrize("seed", [0, 1, 12345])
def test_full_block_covers_each_estimator_kernel_and_container(seed):
    rows = build_default_design(seed)
    sizes = Counter(row.family.name for row in rows)
    cells = Counter(cell.split("-")[0] for cell in {row.selection_id for row in rows})
    assert {cells[name] for name, size in sizes.items() if size >= BLOCK_SIZE} == {2 * len(SETUPS)}


@pytest.mark.slow
def test_thorough_design_covers_all_level_triples():
    assert not find_uncovered_combinations(
        build_design(load_families().values(), 0, THOROUGH_ROUNDS), 3
    )


@pytest.mark.slow
def test_default_design_covers_all_parameters_properties_and_forms():
    rows = build_default_design()
    cases = list(map(draw_case, rows))
    assert len({compute_digest(case) for case in cases}) > 0.99 * len(cases)
    assert {name for case in cases for name in case.params} == set(DEFAULTS)
    for property_ in load_properties():
        sampled_cases = (
            case
            for row, case in zip(rows, cases, strict=True)
            if property_.sample.includes(row, property_.id)
        )
        assert property_.sample.is_fixed or any(map(property_.sample.where, sampled_cases)), (
            property_.id
        )
    assert {step for case in cases for form in case.forms.values() for step in form} >= set(STEPS)
    assert {case.y.dtype.kind for case in cases} == set("biufU")
    for get_size, threshold in [
        (lambda case: case.X.shape[1], 64),
        (lambda case: len(case.queries), 512),
        (lambda case: len(case.X), 256),
        (lambda case: len(np.unique(case.y)), 12),
    ]:
        covered_setups = {
            (case.estimator, case.is_sparse(), case.get_param("kernel")[:4])
            for case in cases
            if get_size(case) > threshold
        }
        assert len(covered_setups) == 22


@pytest.mark.slow
def test_user_family_is_checked_and_shrunk(tmp_path):
    (tmp_path / "mine.py").write_text(USER_FAMILY)
    python = create_patched_python(
        tmp_path, "decision_function", "return original(self, X) + (np.shape(X)[1] == 41)"
    )
    result = run_gate(
        "--strategies",
        "mine.py",
        "--subject",
        python,
        cwd=tmp_path,
        k="mine and (rbf or poly) and dense",
    )
    assert result.returncode == 1, result.output
    assert result.report["checks"]["kkt"]["decided"] > 20
    assert "<3 x 41 float64>" in result.output  # one row for each class


@pytest.mark.slow
def test_seed_determines_cases_regardless_of_workers_and_environment(tmp_path):
    (tmp_path / "mine.py").write_text(USER_FAMILY)
    (tmp_path / "constants.py").write_text("A = [123456, 654321, 0.777, 1.234]")

    def run_checks(*options, **env):
        selection = "(mine or lattice) and poly"
        result = run_gate("--strategies", "mine.py", *options, cwd=tmp_path, k=selection, env=env)
        return result.report["checks"]

    first = run_checks("--seed", "5", CI="")
    assert run_checks("--seed", "5", "-n", "2", "-p", "constants", CI="true") == first
    assert run_checks("--seed", "6", CI="true") != first


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (FAMILY_PREAMBLE + "    return 1 / 0", "family 'mine' is broken: ZeroDivisionError"),
        (FAMILY_PREAMBLE + "    return np.eye(2), [0, 1]", "not a Dataset"),
        (FAMILY_PREAMBLE + "    return Dataset([[np.nan], [1]], [0, 1])", "finite numbers"),
        (FAMILY_PREAMBLE + "    return Dataset([[0], [1]], [0, 0])", "two classes"),
        (FAMILY_PREAMBLE + "    return Dataset([[0], [1]], [0, 1], params={'C': -1})", "C=-1"),
        (FAMILY_PREAMBLE + "    draw(st.nothing())", "family 'mine' is broken"),
        (FAMILY_PREAMBLE + "    return (", "mine.py is broken: SyntaxError"),
        ("x = 1", "defines no family"),
    ],
    ids=range(8),
)
@pytest.mark.slow
def test_invalid_family_is_reported_with_exit_status_2(source, reason, tmp_path):
    (tmp_path / "mine.py").write_text(source)
    result = run_gate("--strategies", "mine.py", cwd=tmp_path, k="mine and linear and dense")
    assert result.returncode == 2
    assert reason in result.output
    assert not (tmp_path / "failures").exists()


def draw_dataset_with_gamma(draw, rng):
    X, y, queries = strategies.blobs(rng, draw(strategies.sizes()))
    return strategies.Dataset(X, y, queries, params={"gamma": draw(strategies.gammas())})


@settings(max_examples=30, database=None, deadline=None, derandomize=True)
@given(st.data())
def test_public_strategies_generate_valid_svc_inputs(data):
    dataset = data.draw(strategies.datasets(draw_dataset_with_gamma))
    kernel = data.draw(strategies.kernels())
    shape = data.draw(strategies.decision_shapes())
    svc = SVC(kernel=kernel, decision_function_shape=shape, **dataset.params)
    assert len(svc.fit(dataset.X, dataset.y).predict(dataset.queries)) == len(dataset.queries)
    case = data.draw(strategies.cases(draw_dataset_with_gamma, "NuSVC", "rbf", "sparse"))
    assert (case.estimator, case.kernel, case.is_sparse()) == ("NuSVC", "rbf", True)
    assert not find_validation_error(case)
    assert not find_validation_error(data.draw(strategies.cases()))


def test_no_private_name_of_hypothesis_is_imported():
    names = set()
    directories = [ROOT / name for name in ("src", "strategies", "tests")]
    for path in [path for directory in directories for path in directory.rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names |= {prefix + alias.name for alias in node.names}
    hypothesis_names = {name for name in names if name.startswith("hypothesis")}
    assert "hypothesis.strategies" in hypothesis_names
    assert not {name for name in hypothesis_names if "._" in name or ".internal" in name}
