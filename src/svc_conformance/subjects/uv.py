"""Runs uv, the suite's only client of the package index, which also finds Pythons."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path
from typing import Any

from packaging.version import Version
from uv import find_uv_bin

from ..errors import InconclusiveError, format_one_line

OLDEST_PYTHON = Version("3.6")
SUITE_PYTHON = Version("{}.{}".format(*sys.version_info))
# These are meant for the user's own environment, and would alter a release's.
IGNORED_VARIABLES = (
    # Version pins.
    "UV_CONSTRAINT",
    "UV_OVERRIDE",
    "UV_EXCLUDE",
    # A project's lock file.
    "UV_FROZEN",
    "UV_LOCKED",
    "UV_NO_SYNC",
    # A project's location, environment and interpreter.
    "UV_PROJECT",
    "UV_PROJECT_ENVIRONMENT",
    "UV_WORKING_DIR",
    "UV_PYTHON",
    "UV_SYSTEM_PYTHON",
    "UV_PIP_SYSTEM_PYTHON",
)
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
FIRST_FREE_THREADED_PYTHON = Version("3.13")


class NoSolutionError(InconclusiveError):
    """uv found no packages that meet the requirements."""


def run_uv(*arguments: str, stdin: str = "") -> str:
    """Run uv with `arguments` and the input `stdin`, and return its standard output.

    Raises NoSolutionError or InconclusiveError with uv's error on one line, credentials redacted.
    """
    # uv looks for settings from the project directory upwards. From the root it finds only the
    # user's and the system's, and no project's constraints.
    working_directory = Path.cwd()
    has_settings = (working_directory / "uv.toml").exists()
    project = working_directory if has_settings else working_directory.anchor
    # pyenv keeps its Pythons off PATH, and uv cannot download the oldest.
    pyenv_root = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    env = {name: value for name, value in os.environ.items() if name not in IGNORED_VARIABLES}
    search_path = [*os.get_exec_path(), *map(str, pyenv_root.glob("versions/*/bin"))]
    env["PATH"] = os.pathsep.join(search_path)
    command = [find_uv_bin(), "--color", "never", "--project", str(project), *arguments]
    result = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", env=env)
    if result.returncode:
        error_class = NoSolutionError if "No solution" in result.stderr else InconclusiveError
        raise error_class(f"uv failed: {format_one_line(redact_credentials(result.stderr))}")
    return result.stdout


def redact_credentials(text: str) -> str:
    """Return `text` with the user and the password of each URL masked.

    uv hides the password of a valid URL, but quotes in full a setting that it cannot parse.
    """
    return re.sub(r"\S*://.*@|\S+@", "****@", text)


@cache
def list_interpreters() -> list[dict[str, Any]]:
    """Return the `uv python list` entries for CPython, installed or downloadable.

    Free-threaded builds and uninstalled pre-releases are omitted, since few packages have wheels
    for them.
    """
    entries = json.loads(run_uv("python", "list", "--all-versions", "--output-format", "json"))
    return [
        entry
        for entry in entries
        if (entry["implementation"], entry["variant"]) == ("cpython", "default")
        and (entry["path"] or not Version(entry["version"]).is_prerelease)
    ]


@cache
def find_available_pythons() -> dict[Version, bool]:
    """Return {minor version: is installed} for each CPython that uv finds or can download."""
    is_installed = {SUITE_PYTHON: not IS_FREE_THREADED}
    for entry in list_interpreters():
        python = Version("{major}.{minor}".format(**entry["version_parts"]))
        is_installed[python] = is_installed.get(python, False) or entry["path"] is not None
    return is_installed


def format_python_request(python: Version) -> str:
    """Return the value of uv's `--python` that selects a build of `python` with a GIL."""
    if python == SUITE_PYTHON and not IS_FREE_THREADED:
        return sys.executable
    return f"{python}+gil" if python >= FIRST_FREE_THREADED_PYTHON else str(python)


def compile_lock_file(requirement: str, python: Version, directory: Path, *options: str) -> Path:
    """Resolve `requirement` to wheels for `python`, and return the path of the lock file.

    The file is `pylock.toml` in `directory`. `python` need not be installed, and `options` are
    passed to `uv pip compile`.
    """
    # uv takes the ABI from the interpreter, and only the version from `--python-version`.
    interpreter = format_python_request(rank_pythons()[0] if IS_FREE_THREADED else SUITE_PYTHON)
    # Named here, or uv would write over the `output-file` of the user's settings.
    lock_file = directory / "pylock.toml"
    command = ["pip", "compile", "-", "--quiet", "--only-binary", ":all:", "--no-universal"]
    command += ["--python", interpreter, "--python-version", str(python)]
    run_uv(*command, *options, "--output-file", str(lock_file), stdin=requirement)
    return lock_file


def rank_pythons() -> list[Version]:
    """Return the Python minor versions that a subject can run on, in order of preference.

    The suite's version comes first, then the installed versions, then the others, each group newest
    first.
    """
    is_installed = find_available_pythons()
    minors = range(OLDEST_PYTHON.minor, max(is_installed).minor + 1)
    return sorted(
        (Version(f"3.{minor}") for minor in minors),
        key=lambda python: (is_installed.get(python, False), python == SUITE_PYTHON, python),
        reverse=True,
    )
