"""Compare the commands' wall time with their peers'. Arguments select from COMPARISONS."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import CLI, ROOT, create_command_action, measure_interleaved, measure_seconds
from selftests.mutants.__main__ import PEER_TEST_ARGUMENTS
from selftests.mutants.kit import MUTANTS
from selftests.mutants.planting import create_mutant_python
from svc_conformance.checks.known import DEFECTS
from svc_conformance.subjects.environments import build_release_python

RELEASES = ["1.7.2", "1.8.0", "1.9.1"]
MUTANT_SAMPLE_SIZE = 10
DROP_IN_SELECTIONS = ["ties and sparse and (rbf or poly)", "ordinary and dense and NuSVC"]
WITNESS_PATH = DEFECTS["duplicate-entries"].witness_path
CREATE_PROJECT_SCRIPT = """
import joblib, numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X = np.random.default_rng(0).standard_normal((21_000, 20))
np.save("rows.npy", X[1000:])
models = [SVC(probability=True), make_pipeline(StandardScaler(), SVC())]
models.append(CalibratedClassifierCV(SVC(), ensemble=False))
with open("pyproject.toml", "w") as project:
    for index, model in enumerate(models):
        joblib.dump(model.fit(X[:1000], X[:1000, :3].argmax(axis=1)), f"{index}.joblib")
        print("[[tool.svc-conformance.models]]", file=project)
        print(f"path = '{index}.joblib'\\ndata = 'rows.npy'", file=project)
"""
# Prints the seconds that the methods of all models take, without imports and loading.
TIME_MODELS_SCRIPT = """
import glob, time, warnings, joblib, numpy as np

warnings.simplefilter("ignore")
rows = np.load("rows.npy")
models = list(map(joblib.load, glob.glob("*.joblib")))
start = time.perf_counter()
for model in models:
    for method in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        if hasattr(model, method):
            getattr(model, method)(rows)
print(time.perf_counter() - start)
"""


def create_cli_action(directory, *arguments, expected_status=0):
    """Return a function that runs `svc-conformance` with `arguments` in `directory`."""
    return create_command_action(*CLI, *arguments, expected_status=expected_status, cwd=directory)


def create_peer_action(directory):
    """Return a function that runs scikit-learn's own tests in `directory`."""
    action = create_command_action(
        sys.executable, *PEER_TEST_ARGUMENTS, "-n", "auto", cwd=directory
    )
    action()  # compiles the tests' modules before they are timed
    return action


def print_ratio(title, seconds, baseline_seconds):
    ratio = seconds / baseline_seconds
    print(f"{title}: {seconds:.2f} s / {baseline_seconds:.2f} s = {ratio:.2f}", flush=True)


def benchmark_startup(directory):
    help_seconds, replay_seconds, import_seconds = measure_interleaved(
        create_cli_action(directory, "--help"),
        create_cli_action(directory, "replay", WITNESS_PATH, expected_status=1),
        create_command_action(sys.executable, "-c", "import sklearn.svm"),
    )
    print_ratio("--help / import sklearn.svm", help_seconds, import_seconds)
    print_ratio("replay / import sklearn.svm", replay_seconds, import_seconds)


def benchmark_gate(directory):
    python = create_mutant_python(
        "freeze_decision_function_shape_at_fit", directory
    )  # fails most cases
    passing_seconds, peer_seconds, failing_seconds, m2cgen_seconds = measure_interleaved(
        create_cli_action(directory, "run"),
        create_peer_action(directory),
        create_cli_action(directory, "run", "--subject", python, expected_status=1),
        create_cli_action(directory, "run", "--subject", "m2cgen"),
        repeats=1,
    )
    print_ratio("default gate / scikit-learn's tests", passing_seconds, peer_seconds)
    print_ratio("failing gate / passing gate", failing_seconds, passing_seconds)
    print_ratio("m2cgen gate / default gate", m2cgen_seconds, passing_seconds)


def benchmark_smoke(directory):
    smoke_seconds, peer_seconds = measure_interleaved(
        create_cli_action(directory, "run", "--effort", "smoke"), create_peer_action(directory)
    )
    print_ratio("smoke run / scikit-learn's tests", smoke_seconds, peer_seconds)


def benchmark_drop_in(directory):
    """Compare a drop-in that has several faults with one that has none, on each selection."""
    Path(directory, "correct.py").write_text("from sklearn.svm import SVC, NuSVC")
    faulty_path = ROOT / "benchmarks/faulty_drop_in.py"
    for selection in DROP_IN_SELECTIONS:
        arguments = ["run", "-k", selection, "--subject"]
        failing_seconds, passing_seconds = measure_interleaved(
            create_cli_action(directory, *arguments, faulty_path, expected_status=1),
            create_cli_action(directory, *arguments, "correct.py"),
        )
        print_ratio(f"faulty / correct drop-in on {selection!r}", failing_seconds, passing_seconds)


def benchmark_first_failure(directory):
    peer_seconds = measure_seconds(create_peer_action(directory))
    faster_count = 0
    for name in random.Random(0).sample(sorted(MUTANTS), MUTANT_SAMPLE_SIZE):
        python = create_mutant_python(name, tempfile.mkdtemp(dir=directory))
        action = create_cli_action(directory, "run", "-x", "--subject", python, expected_status=1)
        seconds = measure_seconds(action)
        print_ratio(f"run -x on {name} / scikit-learn's tests", seconds, peer_seconds)
        faster_count += seconds < peer_seconds
    print(f"faster than scikit-learn's tests for {faster_count} of {MUTANT_SAMPLE_SIZE}")


def benchmark_matrix(directory):
    build_releases = create_cli_action(directory, "bisect", WITNESS_PATH, "--releases", *RELEASES)
    build_releases()
    gates = [create_cli_action(directory, "run", "--subject", release) for release in RELEASES]
    matrix_seconds, *gate_seconds = measure_interleaved(
        create_cli_action(directory, "matrix", *RELEASES), *gates, repeats=1
    )
    print_ratio("matrix / its three gates", matrix_seconds, sum(gate_seconds))


def benchmark_project(directory):
    """Compare `matrix` on a project's models with its two gates plus those models' own calls."""
    old, new = RELEASES[:2]
    pythons = [build_release_python(release) for release in (old, new)]
    create_command_action(pythons[0], "-c", CREATE_PROJECT_SCRIPT, cwd=directory)()
    gates = [create_cli_action(directory, "run", "--subject", release) for release in (old, new)]
    matrix_seconds, *gate_seconds = measure_interleaved(
        create_cli_action(directory, "matrix", old, new), *gates, repeats=1
    )
    call_seconds = sum(
        float(subprocess.check_output([python, "-c", TIME_MODELS_SCRIPT], cwd=directory))
        for python in pythons
    )
    title = "matrix with three models / its two gates and the models' calls"
    print_ratio(title, matrix_seconds, sum(gate_seconds) + call_seconds)


def benchmark_workers(directory):
    arguments = ["run", "--effort", "thorough", "-k", "ordinary and SVC and rbf and not NuSVC"]
    serial_seconds, parallel_seconds = measure_interleaved(
        create_cli_action(directory, *arguments, "-n", 1),
        create_cli_action(directory, *arguments, "-n", 2),
        repeats=1,
    )
    print_ratio("part of the thorough gate on 1 worker / on 2", serial_seconds, parallel_seconds)


COMPARISONS = {
    "start": benchmark_startup,
    "gate": benchmark_gate,
    "smoke": benchmark_smoke,
    "drop_in": benchmark_drop_in,
    "first_failure": benchmark_first_failure,
    "matrix": benchmark_matrix,
    "project": benchmark_project,
    "workers": benchmark_workers,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or COMPARISONS:
        with tempfile.TemporaryDirectory() as directory:
            COMPARISONS[name](directory)
