"""Measure each command's time and peak memory on a usual input, and on ten times its size."""

import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC
from tabulate import tabulate

from benchmarks.timing import CLI, ROOT
from svc_conformance.checks.known import DEFECTS
from svc_conformance.subjects.releases import list_releases

WITNESS_PATH = DEFECTS["zero-weight-support"].witness_path
FAMILY_TEMPLATE = """
from svc_conformance.strategies import Dataset, family

@family(share={share})
def mine(draw, rng):
    y = rng.permutation(40) % 4
    X = (rng.random((40 + {queries}, 30)) < 0.3) * rng.standard_normal((40 + {queries}, 30))
    return Dataset(X[:40], y, X[40:])
"""
# A child's peak memory starts at the size of its parent, so a small process runs the command.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys

status = subprocess.call(sys.argv[1:], stdout=2)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def prepare_family(directory, share=0.25, query_count=20):
    """Write a strategies file to `directory`, and return the options that select its family.

    `share` is passed to `@family`, and each case has `query_count` queries.
    """
    (directory / "mine.py").write_text(FAMILY_TEMPLATE.format(share=share, queries=query_count))
    return ["--strategies", "mine.py", "-k", "mine"]


def prepare_run(directory, scale, options=()):
    return ["run", *options, *prepare_family(directory, share=0.25 * scale)]


def prepare_large_queries(directory, scale):
    return ["run", *prepare_family(directory, query_count=2000 * scale)]


def prepare_check(directory, scale, extension, options=()):
    rng = np.random.default_rng(0)
    data_path = directory / f"rows.{extension}"
    X = sparse.random(500 + 10_000 * scale, 40, 0.2, "csr", random_state=rng)
    if extension == "npz":
        sparse.save_npz(data_path, X[500:])
    else:
        X = X.toarray()
        np.savetxt(data_path, X[500:], "%g", ",")
    model = make_pipeline(MaxAbsScaler(), SVC()).fit(X[:500], np.arange(500) % 3)
    joblib.dump(model, directory / "model.joblib")
    return ["check", "model.joblib", "--data", data_path, *options]


def prepare_replay(directory, scale):
    for index in range(20 * scale):
        shutil.copy(WITNESS_PATH, directory / f"{index}.json")
    return ["replay", "."]


def prepare_bisect(directory, scale):
    return ["bisect", WITNESS_PATH, "--releases", *list_releases()[-2 * scale :]]


def prepare_matrix(directory, scale):
    return ["matrix", *list_releases()[-2 * scale :], "-k", "witness", "--report", "matrix.html"]


# Each value is the expected exit status, and a function `prepare_arguments(directory, scale)`. It
# writes input of `scale` times the usual size to `directory`, and returns the command's arguments.
WORKLOADS = {
    "run, a family of 56 cases": (0, prepare_run),
    "run, 2,000 queries a case": (0, prepare_large_queries),
    "onnx, that family": (0, partial(prepare_run, options=["--subject", "onnx"])),
    "m2cgen, that family": (0, partial(prepare_run, options=["--subject", "m2cgen"])),
    "the C example, that family": (
        0,
        partial(prepare_run, options=["--subject", ROOT / "examples/c_port/adapter.py"]),
    ),
    "check, 10,000 CSV rows": (0, partial(prepare_check, extension="csv")),
    "check, 10,000 sparse rows, saving a baseline": (
        0,
        partial(prepare_check, extension="npz", options=["--save-baseline", "b.json"]),
    ),
    "replay, 20 files": (1, prepare_replay),
    "bisect, 2 releases": (0, prepare_bisect),
    "matrix of witnesses with a report, 2 releases": (0, prepare_matrix),
}


def measure_workload(expected_status, prepare_arguments, scale):
    """Run the command from `prepare_arguments(directory, scale)`, and assert `expected_status`.

    Return a table cell with the wall time and the peak memory of the largest process.
    """
    with tempfile.TemporaryDirectory() as directory:
        command = [*CLI, *map(str, prepare_arguments(Path(directory), scale))]
        start = time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *command],
            cwd=directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        seconds = time.perf_counter() - start
    assert result.returncode == expected_status, command
    return f"{seconds:.1f} s, {int(result.stdout) / 1024:.0f} MB"


if __name__ == "__main__":
    keywords = sys.argv[1:]
    rows = [
        [name, *(measure_workload(*workload, scale) for scale in (1, 10))]
        for name, workload in WORKLOADS.items()
        if not keywords or any(keyword in name for keyword in keywords)
    ]
    print(tabulate(rows, ["Work", "Usual", "Ten times"], "github"))
