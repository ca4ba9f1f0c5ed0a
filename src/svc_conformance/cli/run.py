"""The `run` command, which runs the gate, ignoring the working directory's pytest settings."""

import os
from argparse import Namespace
from contextlib import ExitStack, closing
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

from ..errors import InconclusiveError
from ..pytest_plugin.options import TESTS_DIRECTORY
from ..subjects.names import get_cache_directory, is_release
from ..subjects.resolution import launch_subject

# The options of pytest whose value may end in ".py".
OPTIONS_WITH_FILE_VALUES = ("-k", "-m", "--deselect", "--ignore", "--ignore-glob")


def list_gate_options(args: Namespace) -> list[str]:
    """Return the command-line options that pass the gate's settings in `args` to a pytest run."""
    values = {name: getattr(args, name) for name in ("subject", "seed", "effort", "failures")}
    options = [f"--{name}={value}" for name, value in values.items() if value is not None]
    options += [f"--strategies={os.path.abspath(path)}" for path in args.strategies]
    options += [f"--properties={os.path.abspath(path)}" for path in args.properties]
    options += [f"--report={path}" for path in args.report]
    if args.ignore_known:
        options.append("--ignore-known")
    return options


def convert_property_files(pytest_options: list[str]) -> list[str]:
    """Return `pytest_options` with each positional `.py` file given as `--properties`."""
    return [
        f"--properties={option}"
        if option.endswith(".py")
        and not option.startswith("-")
        and previous not in OPTIONS_WITH_FILE_VALUES
        and not Path(option).resolve().is_relative_to(TESTS_DIRECTORY)
        else option
        for previous, option in pairwise(["", *pytest_options])
    ]


def get_pytest_cache_directory() -> Path:
    """Return the pytest cache directory for the working directory, which `--lf` reads."""
    return get_cache_directory() / "pytest" / sha256(bytes(Path.cwd())).hexdigest()[:16]


def build_pytest_arguments(args: Namespace) -> list[str]:
    isolation_options = [
        f"--config-file={TESTS_DIRECTORY / 'installed.ini'}",
        f"--rootdir={TESTS_DIRECTORY}",
        f"--confcutdir={TESTS_DIRECTORY}",
        f"--override-ini=cache_dir={get_pytest_cache_directory().absolute()}",
    ]
    # xdist does not send a path to a remote worker, but it does send a package name.
    is_distributed = any(arg.startswith("--tx") for arg in args.pytest_options)
    if is_distributed:
        test_options = ["--pyargs", "svc_conformance.tests"]
    else:
        # A smoke run is one batch, and takes less time than workers take to start.
        test_options = [str(TESTS_DIRECTORY), "-n", "0" if args.effort == "smoke" else "auto"]
    # `-d` would distribute individual tests, and each worker would then run every batch.
    pytest_options = [arg for arg in convert_property_files(args.pytest_options) if arg != "-d"]
    accept_options = [] if args.accept is None else [f"--accept={args.accept}"]
    return [
        *isolation_options,
        *test_options,
        *list_gate_options(args),
        *accept_options,
        *pytest_options,
    ]


def main(args: Namespace) -> int:
    if args.pytest_options and is_release(args.pytest_options[0]):
        raise InconclusiveError(f"to test a release, write: run --subject {args.pytest_options[0]}")
    os.environ["PYTHONSAFEPATH"] = "1"  # or the workers would import the user's own `glob.py`
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    with ExitStack() as stack:
        processes = []
        if args.effort == "smoke" and args.subject is None:
            # Its import of scikit-learn takes the longest, and overlaps with that of pytest.
            processes.append(stack.enter_context(closing(launch_subject(None))))
        import pytest

        return min(int(pytest.main(build_pytest_arguments(args), plugins=processes)), 2)
