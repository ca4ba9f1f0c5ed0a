"""Only the subject's errors are failures, and it cannot pass by mutating inputs or state."""

import sys

import pytest

from selftests.helpers import (
    SMALL_SELECTION,
    collect_failed_checks,
    create_patched_python,
    get_release_python,
    run_command,
    run_gate,
)

pytestmark = pytest.mark.slow

LINEAR_PORT_TEMPLATE = """
import time
import numpy as np

OUTPUTS = ["ovo"]
KERNELS = ["linear"]
calls = []

def evaluate(model, queries):
    {}
    values = queries @ model.coef_.T + model.intercept_
    return {{"ovo": values[:, 0] if len(model.classes_) == 2 else values}}
"""


def run_gate_on_port(statement, directory):
    """Return the `run_gate` result for a correct linear port that first runs `statement`."""
    (directory / "port.py").write_text(LINEAR_PORT_TEMPLATE.format(statement))
    return run_gate("--subject", "port.py", cwd=directory)


@pytest.mark.parametrize(
    "mutation",
    ["np.round(model.intercept_, 1, out=model.intercept_)", "queries.round(1, out=queries)"],
)
def test_port_that_mutates_its_arguments_fails(mutation, tmp_path):
    result = run_gate_on_port(mutation, tmp_path)
    assert result.returncode == 1, result.output


def test_estimator_that_mutates_its_fitted_attributes_fails(tmp_path):
    body = """
    for intercept in (self.intercept_, self._intercept_):
        np.round(intercept, 9, out=intercept)
    return original(self, X)
    """
    result = run_gate(
        "--subject", create_patched_python(tmp_path, "decision_function", body), cwd=tmp_path
    )
    assert {"binary", "one-vs-one"} & collect_failed_checks(result)


def test_slow_first_call_does_not_time_out(tmp_path):
    result = run_gate_on_port("time.sleep(0 if calls else 25); calls.append(1)", tmp_path)
    assert result.returncode == 0, result.output


def test_interrupted_call_is_not_a_failure(tmp_path):
    python = create_patched_python(
        tmp_path, "predict", "time.sleep(3 * (self.kernel == 'poly'))\nreturn original(self, X)"
    )
    arguments = ["--subject", python, "-p", "pytest_timeout", "--timeout=0.7"]
    result = run_gate(
        *arguments, cwd=tmp_path, k=f"({SMALL_SELECTION}) or (ordinary and (poly or rbf))"
    )
    assert result.returncode == 2, result.output
    assert not result.report["failures"]


def test_externally_killed_subject_is_inconclusive(tmp_path):
    python = create_patched_python(tmp_path, "predict", "import os; os.kill(os.getpid(), 9)")
    result = run_gate("--subject", python, cwd=tmp_path)
    assert result.returncode == 2, result.output
    assert "ended from outside" in result.output


def test_gamma_error_gives_one_failure_whose_scripts_pass_when_fixed(tmp_path):
    body = """
    fitted = original(self, X, *args, **kwargs)
    if self.gamma == "scale" and not (callable(self.kernel) or self.kernel == "precomputed"):
        values = np.asarray(X.toarray() if hasattr(X, "toarray") else X, float)
        if values.var() > 0:
            self.gamma = 1 / (values.shape[1] * values.var(ddof=1))
            try:
                original(self, X, *args, **kwargs)
            finally:
                self.gamma = "scale"
    return fitted
    """
    python = create_patched_python(tmp_path, "fit", body)
    selection = "ordinary and (rbf or poly) and (decisions or training or attributes)"
    result = run_gate("--subject", python, cwd=tmp_path, k=selection)
    (failure,) = result.report["failures"]
    assert "gamma='scale'" in failure["when"]
    scripts = list(tmp_path.glob("failures/*.py"))
    assert 1 <= len(scripts) <= 3
    for script in scripts:
        assert run_command(python, script, cwd=tmp_path).returncode == 1
        assert run_command(sys.executable, script, cwd=tmp_path).returncode == 0


def test_exitfirst_stops_other_workers_within_their_batch(tmp_path):
    body = """
    import os
    values = original(self, X)
    if os.environ["PYTEST_XDIST_WORKER"] == "gw0":
        return values + 1
    time.sleep(0.1)
    return values
    """
    python = create_patched_python(tmp_path, "decision_function", body)
    result = run_gate("--subject", python, "-x", "-n", "2", cwd=tmp_path, k="decisions")
    assert result.returncode == 1, result.output
    assert len(result.report["failures"]) == 1
    assert result.report["cases"] < 100


def test_global_settings_of_a_failure_script_do_not_leak_into_later_cases(tmp_path):
    body = """
    from sklearn import get_config
    return original(self, X) + get_config()["assume_finite"]
    """
    python = create_patched_python(tmp_path, "decision_function", body)
    result = run_gate("--subject", python, cwd=tmp_path, k="ordinary and (binary or one-vs-one)")
    (failure,) = result.report["failures"]
    assert failure["when"].startswith("the setting assume_finite: ")
    assert failure["when"].endswith("no others")


@pytest.mark.network
def test_unaligned_memory_map_of_an_old_joblib_is_not_a_failure(tmp_path):
    # This OpenBLAS kernel crashes on unaligned data, and its rounding depends on the address.
    arguments = ["--subject", get_release_python("0.24.2")]
    result = run_gate(
        *arguments, cwd=tmp_path, k="memory-map", env={"OPENBLAS_CORETYPE": "Prescott"}
    )
    assert result.returncode == 0, result.output
