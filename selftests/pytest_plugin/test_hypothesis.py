"""The `@given` tests in the gate, and the options of Hypothesis and of pytest's cache."""

import json
import sys

import pytest

from selftests.helpers import ROOT, create_patched_python, run_cli, run_command, run_gate

pytestmark = pytest.mark.slow


def test_seed_and_statistics_options_apply_and_create_no_directory(tmp_path):
    def get_worst_error(*arguments):
        result = run_gate(*arguments, "-W", "error", cwd=tmp_path, k="test_binary_agreement")
        assert result.returncode == 0, result.output
        assert ("during generate phase" in result.output) == (statistics_option in arguments)
        return result.report["checks"]["binary"]["worst"]

    statistics_option = "--hypothesis-show-statistics"
    worst_error = get_worst_error("--seed", "5", "-n", "1", statistics_option)
    assert get_worst_error("--hypothesis-seed", "5") == worst_error
    assert get_worst_error("--seed", "5", "--hypothesis-seed", "6") != worst_error
    assert [path.name for path in tmp_path.iterdir()] == ["report.json"]


def test_given_failure_is_saved_and_last_failed_reruns_only_failed_tests(tmp_path):
    body = "return original(self, X) + 1e-6 * (len(self.classes_) == 2)"
    options = ["--subject", create_patched_python(tmp_path, "decision_function", body)]
    result = run_gate(*options, cwd=tmp_path, k="test_given")
    assert result.returncode == 1, result.output
    assert "1 failed, 2 passed" in result.output
    (failure,) = result.report["failures"]
    assert len(json.loads(failure["json"])["case"]["X"]["values"]) == 2
    assert run_cli("replay", failure["path"], *options, cwd=tmp_path).returncode == 1

    # With workers, the id of a test of a batch has a suffix, and that of a `@given` test has none.
    selection = "(test_binary_matches or test_kkt) and ordinary and linear and not sparse"
    assert run_gate(*options, "-n", "1", cwd=tmp_path, k=selection).returncode == 1
    result = run_gate(*options, "--lf", cwd=tmp_path, k=f"test_given or ({selection})")
    assert result.returncode == 1
    assert " passed" not in result.output.splitlines()[-1]
    assert not result.output.splitlines()[-1].strip("= ").startswith("1 failed")
    assert result.report["checks"]["kkt"]["decided"] == 0


def test_pytest_rejects_a_repeated_subject():
    result = run_command(sys.executable, "-m", "pytest", "--subject=a", "--subject=b", cwd=ROOT)
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--subject: may be given only once" in result.output
