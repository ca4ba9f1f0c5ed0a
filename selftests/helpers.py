"""Running the command line in a subprocess, and building small cases."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from selftests.mutants.planting import create_python
from svc_conformance.case import Case
from svc_conformance.errors import InconclusiveError
from svc_conformance.remote.estimators import CALLABLES
from svc_conformance.strategies.design import build_design
from svc_conformance.strategies.families import load_families
from svc_conformance.subjects.environments import build_release_python
from svc_conformance.subjects.resolution import get_port_python

ROOT = Path(__file__).parents[1]
CLI = [sys.executable, "-m", "svc_conformance"]
SMALL_SELECTION = "ordinary and not NuSVC and linear and dense"  # about a dozen cases


def run_command(*arguments, cwd, env=None):
    """Run the command `arguments` in `cwd`, and return its `CompletedProcess`.

    The added attribute `output` is stdout followed by stderr. The command inherits this process's
    environment without the `PYTEST_*` variables, updated with `env`.
    """
    inherited_env = {
        name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")
    }
    result = subprocess.run(
        [*map(str, arguments)],
        cwd=cwd,
        env=inherited_env | {"ORT_DISABLE_TELEMETRY": "1"} | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
    )
    result.output = result.stdout + result.stderr
    return result


def run_cli(*arguments, cwd, env=None):
    """Run `svc-conformance` with `arguments`, and return the result of `run_command`."""
    return run_command(*CLI, *arguments, cwd=cwd, env=env)


def run_gate(*arguments, cwd, k=SMALL_SELECTION, env=None):
    """Run `svc-conformance run` without workers, on the tests that the expression `k` selects.

    `arguments` are additional options. Returns the result of `run_command` for `cwd` and `env`,
    with the attribute `report`: the run's entry in the JSON report, or None if no report was
    written.
    """
    path = Path(cwd) / "report.json"
    path.unlink(missing_ok=True)
    result = run_cli("run", "-n", "0", "-k", k, "--report", path, *arguments, cwd=cwd, env=env)
    result.report = json.loads(path.read_text())["runs"][0] if path.exists() else None
    return result


def assert_rejected(result, *phrases):
    """Assert that `result` has exit status 2 and one error line, which contains all `phrases`."""
    lines = [line for line in result.stderr.splitlines() if not line.startswith(("building", "  "))]
    assert result.returncode == 2, result.output
    assert len(lines) == 1, result.output
    assert all(phrase in lines[0] for phrase in phrases), lines


def create_patched_python(directory, method, body):
    """Return an interpreter under `directory` in which `body` replaces `method` of SVC and NuSVC.

    `body` is source code. It can use `original` (the unpatched method), `self`, `X`, `args`,
    `kwargs`, and the modules `ctypes`, `time` and `np`.
    """
    source = "import ctypes, time, numpy as np\nfrom sklearn.svm._base import BaseSVC\n"
    source += "from selftests.mutants.kit import wrap_function\n"
    source += f"@wrap_function(BaseSVC, {method!r})\ndef _(original, self, X, *args, **kwargs):\n"
    return create_python(
        Path(directory) / "patched", source + textwrap.indent(textwrap.dedent(body), "    ")
    )


def get_release_python(version):
    """Return the interpreter of scikit-learn `version`, building its environment if necessary.

    A build needs the package index and may need an old Python. If it fails, the test is skipped,
    except in CI.
    """
    try:
        return build_release_python(version)
    except InconclusiveError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def get_onnx_python():
    """Return the interpreter of an environment with skl2onnx, onnxruntime and pandas.

    That environment's scikit-learn may be older than the suite's. The first call may build the
    environment, so a calling test needs the `network` marker.
    """
    return Path(get_port_python("onnx"))


def build_default_design(seed=0):
    """Return the DesignRow of each case that a default run generates from `seed`."""
    return build_design(load_families().values(), seed)


def collect_failed_checks(result):
    """Return the names of the failed checks in `result`, a return value of `run_gate`.

    The set includes the secondary checks in each failure's `also` field.
    """
    return {
        name
        for failure in result.report["failures"]
        for name in (failure["check"], *failure["also"])
    }


def copy_checkout(path):
    """Copy the repository to `path` without hidden files and build output, and return `path`."""
    ignored_patterns = [".*", "build", "dist", "*.egg-info", "__pycache__", "failures"]
    return shutil.copytree(
        ROOT, path, symlinks=True, ignore=shutil.ignore_patterns(*ignored_patterns)
    )


def build_case(X, y, queries=(1,), weights=None, estimator="SVC", forms=None, probes=(), **params):
    """Return a `Case` of `estimator(**params)`. A flat `X` or `queries` becomes one column.

    `weights` are the sample weights. `kernel` may be the name of one of `CALLABLES`.
    """

    def convert_to_matrix(values):
        return np.array(values, float).reshape(len(values), -1)

    if params.get("kernel") in CALLABLES:
        params["kernel"] = CALLABLES[params["kernel"]]
    weights = None if weights is None else np.array(weights, float)
    return Case(
        estimator,
        params,
        convert_to_matrix(X),
        np.array(y),
        convert_to_matrix(queries),
        weights,
        forms or {},
        probes,
    )
