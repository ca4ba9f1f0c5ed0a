"""Keeps `pytest` working in a checkout when an option's value is a path outside it.

pytest looks for its configuration before it knows the gate's options, so it takes the path in
`--subject /some/python` for a test and searches there. This hook is installed as an entry point,
and does nothing outside a checkout of this project.
"""

import os
import subprocess
import sys
from collections.abc import Generator
from typing import NoReturn

import pytest


def restart_pytest(arguments: list[str]) -> NoReturn:
    """Replace this partially initialized process with a new pytest run with `arguments`.

    In a nested `pytest.main`, Hypothesis would warn of every strategy as a plugin's side effect.
    """
    command = [sys.executable, "-m", "pytest", *arguments]
    if os.name == "nt":  # where `execv` returns to the shell at once, without the exit status
        raise SystemExit(subprocess.call(command))
    os.execv(sys.executable, command)


@pytest.hookimpl(wrapper=True, tryfirst=True)  # before pytest starts to capture the output
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    invocation = early_config.invocation_params
    config_path = invocation.dir / "pyproject.toml"
    is_in_checkout = (invocation.dir / "src/svc_conformance/pytest_plugin/checkout.py").is_file()
    has_config_option = bool(early_config.known_args_namespace.inifilename)
    if is_in_checkout and early_config.inipath != config_path and not has_config_option:
        restart_pytest(["-c", str(config_path), *invocation.args])
    yield
