"""An injected fault is detected and shrunk, and its replay fails only while it is present."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from selftests.helpers import (
    CLI,
    SMALL_SELECTION,
    copy_checkout,
    create_patched_python,
    run_cli,
    run_command,
    run_gate,
)
from selftests.mutants.planting import create_mutant_python

pytestmark = pytest.mark.slow

WRONG_VALUE = "return original(self, X) * (1 + 1e-12 * (self.kernel == 'linear'))"
PATCH_BY_CHECK = {
    "binary": WRONG_VALUE,
    "valid-input": "return original(self, X) if len(self.classes_) < 3 else 1 / 0",
    "crash": "return original(self, X) if len(self.classes_) < 3 else ctypes.string_at(0)",
    "hang": "return original(self, X) if len(self.classes_) < 3 else sum(range(10**15))",
}


@pytest.mark.parametrize("check", PATCH_BY_CHECK)
def test_injected_fault_fails_shrinks_and_replays(check, tmp_path):
    python = create_patched_python(tmp_path, "decision_function", PATCH_BY_CHECK[check])
    result = run_gate("--subject", python, cwd=tmp_path, k="ordinary and linear and dense")
    assert result.returncode == 1, result.output
    assert f"FAILED {check}" in result.output
    assert "Traceback" not in result.output
    assert result.report["checks"][check]["failed"] > 1  # the run continued after a failure

    (failure_path,) = tmp_path.glob(f"failures/{check}-*.json")
    case = json.loads(failure_path.read_text())["case"]
    assert len(case["X"]["values"]) <= 3
    assert all(len(row) == 1 and row[0] in range(-9, 10) for row in case["X"]["values"])
    assert run_cli("replay", failure_path, "--subject", python, cwd=tmp_path).returncode == 1
    assert run_cli("replay", "failures", cwd=tmp_path).returncode == 0
    assert run_command(python, failure_path.with_suffix(".py"), cwd=tmp_path).returncode != 0
    assert (
        run_command(sys.executable, failure_path.with_suffix(".py"), cwd=tmp_path).returncode == 0
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_two_faults_are_reported_separately_in_at_most_six_files(seed, tmp_path):
    body = """
    result = original(self, X)
    is_affected = self.kernel == "poly" or (self.kernel == "rbf" and self._sparse)
    return result + 1e-6 * is_affected if result.ndim == 1 else result
    """
    python = create_patched_python(tmp_path, "decision_function", body)
    selection = "decisions and (ordinary or prepared or lattice) and (poly or rbf)"
    result = run_gate("--subject", python, "-n", "2", "--seed", seed, cwd=tmp_path, k=selection)
    case_attributes = sorted(failure["traits"] for failure in result.report["failures"])
    assert case_attributes == [["csr_matrix", "rbf"], ["poly"]]
    assert len(list(tmp_path.glob("failures/*.json"))) <= 6


def test_failure_copied_to_regressions_is_replayed_by_the_gate(tmp_path):
    python = create_patched_python(tmp_path, "decision_function", WRONG_VALUE)
    run_gate("--subject", python, cwd=tmp_path)
    checkout = copy_checkout(tmp_path / "checkout")
    shutil.copy(
        next(tmp_path.glob("failures/binary-*.json")), checkout / "tests/regressions/a.json"
    )
    pytest_command = [sys.executable, "-m", "pytest", "-k", "saved_failure"]
    # The interpreter's path lies outside the checkout, where pytest finds no configuration.
    patched_result = run_command(*pytest_command, "--subject", python, cwd=checkout)
    assert patched_result.returncode == 1, patched_result.output
    assert "tests/regressions/a.json" in patched_result.output
    assert run_command(*pytest_command, cwd=checkout).returncode == 0


def find_marked_processes(marker):
    """Return the ids of the processes whose environment contains `marker`."""
    process_ids = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if marker.encode() in path.read_bytes():
                process_ids.append(path.parent.name)
    return process_ids


def wait_until(condition, timeout=60):
    """Poll `condition` until it is true or `timeout` seconds elapse, and return `condition()`."""
    deadline = time.monotonic() + timeout
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


@pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")
def test_sigint_terminates_all_processes_and_keeps_saved_failures(tmp_path):
    body = f"import glob\ntime.sleep(5 * bool(glob.glob('failures/*.json')))\n{WRONG_VALUE}"
    python = create_patched_python(tmp_path, "decision_function", body)
    marker = f"marked-{tmp_path}"
    selection = f"({SMALL_SELECTION}) or (ties and poly)"
    child = subprocess.Popen(
        [*CLI, "run", "-n", "2", "--subject", python, "-k", selection],
        cwd=tmp_path,
        env=os.environ | {"MARK": marker},
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert wait_until(lambda: list(tmp_path.glob("failures/*.json")))
    os.killpg(child.pid, signal.SIGINT)
    assert child.wait(30) in (1, 2)
    assert wait_until(lambda: not find_marked_processes(marker), 10)
    (tmp_path / "failures").rename(tmp_path / "kept")
    assert run_cli("replay", "kept", "--subject", python, cwd=tmp_path).returncode == 1


def test_script_reproduces_an_exception_in_a_probe(tmp_path):
    body = "return original(self, X, *args) * (args[1:] or [np.ones(1)])[0].reshape(-1).ndim"
    python = create_patched_python(tmp_path, "score", body)
    run_gate("--subject", python, cwd=tmp_path, k="test_score and not large")
    script = min(tmp_path.glob("failures/valid-input-*.py"))
    assert "reshape" in run_command(python, script, cwd=tmp_path).stderr
    assert run_command(sys.executable, script, cwd=tmp_path).returncode == 0


def test_script_fails_while_the_error_exceeds_the_bound(tmp_path):
    large_error_python = create_patched_python(
        tmp_path / "large", "decision_function", "return original(self, X) + 1e-3"
    )
    run_gate("--subject", large_error_python, cwd=tmp_path, k=f"binary and {SMALL_SELECTION}")
    script = min(tmp_path.glob("failures/binary-*.py"))
    for error, exit_status in [(4e-4, 1), (1e-12, 1), (0, 0)]:
        python = create_patched_python(
            tmp_path / str(error), "decision_function", f"return original(self, X) + {error}"
        )
        assert run_command(python, script, cwd=tmp_path).returncode == exit_status


@pytest.mark.parametrize(
    ("mutant", "check"),
    [
        ("scale_dense_sample_weights_in_place", "inputs-kept"),
        ("broadcast_column_labels_in_score", "score"),
        ("hide_sample_weight_in_nusvc_signature", "in-wrappers"),
    ],
)
def test_script_is_short_and_fails_only_on_the_mutant(mutant, check, tmp_path):
    python = create_mutant_python(mutant, tmp_path)
    run_gate("--subject", python, "-x", cwd=tmp_path, k=f"{check} and not large")
    script = min(tmp_path.glob(f"failures/{check}-*.py"))
    assert len(script.read_text().splitlines()) < 100
    assert run_command(python, script, cwd=tmp_path).returncode == 1
    assert run_command(sys.executable, script, cwd=tmp_path).returncode == 0
