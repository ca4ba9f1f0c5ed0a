"""Baselines and failures that earlier releases saved for a model keep their verdicts."""

import shutil

import pytest

from selftests.helpers import ROOT, create_patched_python, get_release_python, run_cli

pytestmark = [pytest.mark.slow, pytest.mark.network]
RELEASED = ROOT / "selftests/released/models"
# Saved by the suite at this commit on scikit-learn 1.10.0, for a pipeline that takes a frame.
# `baseline.json` holds the 4 rows of `--data`, which have a text column and a missing value.
# `changed/` holds the failures on `patched_python`, and `refit/` the failure against a
# `--baseline-model` with another C.
RELEASED_4746B5C = RELEASED / "4746b5c"


@pytest.fixture
def patched_python(tmp_path):
    """Return an interpreter whose `decision_function` adds 0.25, as in the saved failures."""
    return create_patched_python(tmp_path, "decision_function", "return original(self, X) + 0.25")


@pytest.fixture
def directory_4746b5c(tmp_path):
    """Return a copy of `RELEASED_4746B5C`, since `check` writes to its working directory."""
    get_release_python("1.10.0")
    return shutil.copytree(RELEASED_4746B5C, tmp_path / "released")


@pytest.mark.parametrize("name", ["bare", "table"])
def test_files_in_the_first_format_keep_their_verdicts(name, patched_python, tmp_path):
    get_release_python("1.9.1")  # the version that saved the models
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    model = f"{name}.pkl"
    baseline = f"{name}-baseline.json"
    failures = sorted({path.name for path in RELEASED.glob(f"{name}-*")} - {baseline})
    for subject, exit_status, state in [("1.9.1", 0, "passes"), (patched_python, 1, "fails")]:
        result = run_cli("check", model, "--baseline", baseline, "--subject", subject, cwd=tmp_path)
        assert result.returncode == exit_status, result.output
        assert ("decision_function  changed" in result.output) == bool(exit_status)
        result = run_cli("replay", *failures, "--model", model, "--subject", subject, cwd=tmp_path)
        assert result.stdout.count(f".json: {state} on") == len(failures), result.output


def test_baseline_of_a_frame_keeps_its_verdicts(directory_4746b5c, patched_python):
    arguments = ["check", "model.pkl", "--baseline", "baseline.json", "--subject"]
    unchanged = run_cli(*arguments, "1.10.0", cwd=directory_4746b5c)
    assert unchanged.returncode == 0, unchanged.output
    assert "0 of 4 labels flip" in unchanged.output
    changed = run_cli(*arguments, patched_python, cwd=directory_4746b5c)
    assert changed.returncode == 1, changed.output
    assert "decision_function  changed    4 of 4 rows move, by up to 0.25" in changed.output


def test_failures_of_a_changed_method_keep_their_verdicts(directory_4746b5c, patched_python):
    arguments = ["replay", "changed", "--model", "model.pkl", "--subject"]
    for subject, exit_status, state in [("1.10.0", 0, "passes"), (patched_python, 1, "fails")]:
        result = run_cli(*arguments, subject, cwd=directory_4746b5c)
        assert result.returncode == exit_status, result.output
        assert result.stdout.count(f".json: {state} on") == 4, result.output


def test_failure_of_a_refit_keeps_its_verdict_and_tolerance(directory_4746b5c):
    arguments = ["replay", "refit", "--model", "model.pkl", "--subject", "1.10.0"]
    result = run_cli(*arguments, cwd=directory_4746b5c)
    assert result.returncode == 1, result.output
    assert result.stdout.count(".json: fails on") == 1, result.output
    assert "allowed error 0.01\n" in result.stdout
