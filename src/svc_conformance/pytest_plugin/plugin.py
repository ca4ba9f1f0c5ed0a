"""The pytest plugin: the gate's options, and the two roles that a pytest process can have."""

import os
from pathlib import Path

import pytest

from ..artifacts.junit import resolve_junit_path, validate_junit_path, write_junit_error
from ..errors import InconclusiveError
from ..subjects.names import get_cache_directory
from ..subjects.process import Process, configure_runtime
from ..subjects.resolution import launch_subject, prepare_environment
from .channel import SEED_KEY, STARTUP_ERROR_KEY
from .options import TESTS_DIRECTORY, add_options

configure_runtime()


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser.getgroup("svc-conformance").addoption)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "omit_from_smoke: runs with --effort smoke only under -k")


def is_gate_session(config: pytest.Config) -> bool:
    """Return whether the arguments of pytest include any of the gate's tests."""
    paths = [(config.invocation_params.dir / arg.split("::")[0]).resolve() for arg in config.args]
    return "svc_conformance.tests" in config.args or any(
        path.is_relative_to(TESTS_DIRECTORY) or TESTS_DIRECTORY.is_relative_to(path)
        for path in paths
    )


def pytest_sessionstart(session: pytest.Session) -> None:
    """Register the controller or the worker. Without xdist, this process has both roles.

    This runs after Hypothesis's hook, before which the use of a strategy raises a warning.
    """
    config = session.config
    worker_input = getattr(config, "workerinput", None)
    if not (SEED_KEY in worker_input if worker_input else is_gate_session(config)):
        return
    # Hypothesis would otherwise create `.hypothesis` in the user's working directory.
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(get_cache_directory() / "hypothesis"))
    junit_path = None
    try:
        if not worker_input:
            junit_path = initialize_junit(config)
            register_controller(config, junit_path)
        if not config.pluginmanager.has_plugin("dsession"):
            seed = worker_input[SEED_KEY] if worker_input else config.getoption("seed")
            register_worker(config, seed)
    except InconclusiveError as error:
        if junit_path:
            write_junit_error(junit_path, str(error))
        if not worker_input:
            config.pluginmanager.unregister(name="terminalreporter")  # it would repeat the error
            pytest.exit(str(error), returncode=2)
        vars(config)["workeroutput"][STARTUP_ERROR_KEY] = str(error)
        config.args.clear()  # nothing is collected, and the controller reports the error


def initialize_junit(config: pytest.Config) -> Path | None:
    """Write a placeholder error to the `--junitxml` file of `config`, and return its path.

    pytest overwrites the file when the run ends. Returns None if the option is not set.
    """
    if not (name := config.getoption("xmlpath", None)):
        return None
    path = resolve_junit_path(name)
    validate_junit_path(path, config.getoption("report"))
    write_junit_error(path, "the run did not finish")
    return path


def register_controller(config: pytest.Config, junit_path: Path | None) -> None:
    from ..artifacts.report import reset_reports
    from .controller import Controller

    if not config.getoption("collectonly"):
        reset_reports(config.getoption("report"))
    config.pluginmanager.register(Controller(config, junit_path))
    prepare_environment(config.getoption("subject"))


def register_worker(config: pytest.Config, seed: int) -> None:
    # Started first, so that it imports scikit-learn while this process imports its own modules.
    # `svc-conformance run` may have started it even before it imported pytest.
    started = [item for item in config.invocation_params.plugins or () if isinstance(item, Process)]
    process = started[0] if started else launch_subject(config.getoption("subject"))
    config.add_cleanup(process.close)
    from .worker import Worker

    config.pluginmanager.register(Worker(config, process, seed))
