"""Builds the environment that an adapter's PEP 723 header specifies."""

import json
import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..errors import InconclusiveError, format_one_line
from .environments import (
    build_release_python,
    create_cache_error,
    print_progress,
    validate_requirement,
)
from .names import get_cache_directory, is_release
from .uv import find_available_pythons, format_python_request, rank_pythons, run_uv
from .wheels import sort_by_missing_wheels

# Greedy, since PEP 723 ends a block at its last "# ///": an earlier one is inside a TOML string.
# It stops where a block of another type follows without a blank line.
SCRIPT_BLOCK = re.compile(
    r"(?m)^# /// script$\s((?:^(?!# ///\s# /// [\w-]+$)#(?: .*)?$\s)*)^# ///$"
)


def read_header(adapter: Path) -> dict[str, Any] | None:
    """Return the parsed PEP 723 `script` block of the file `adapter`, or None if it has none."""
    block = SCRIPT_BLOCK.search(adapter.read_text("utf-8-sig", errors="replace"))
    return None if block is None else tomllib.loads(re.sub(r"(?m)^# ?", "", block[1]))


def build_adapter_python(adapter: Path, packages: Sequence[str] = ()) -> str:
    """Return an interpreter that satisfies the PEP 723 header of `adapter` and has `packages`.

    Returns `sys.executable` if `adapter` has no header.
    """
    try:
        if (header := read_header(adapter)) is None:
            return sys.executable
        requirements = [Requirement(text) for text in header.get("dependencies", [])]
        allowed_pythons = SpecifierSet(header.get("requires-python", ""))
    except (OSError, TypeError, ValueError) as error:
        raise InconclusiveError(
            f"cannot read the header of {adapter}: {format_one_line(str(error))}"
        ) from None
    # By default, uv would give an old release a Python and a NumPy that are too new for it.
    pins = [requirement for requirement in requirements if get_pinned_release(requirement)]
    if pins and "tool" not in header:
        others = [str(requirement) for requirement in requirements if requirement not in pins]
        python = str(build_release_python(get_pinned_release(pins[0]), [*others, *packages]))
        if read_python_version(python) in allowed_pythons:
            return python
    return ensure_script_environment(adapter, header, packages)


def is_installed(requirement: Requirement) -> bool:
    """Return whether the suite's own environment has a version that satisfies `requirement`."""
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def find_port_python(adapter: Path, packages: Sequence[str] = ()) -> str:
    """Return an interpreter with `packages` and the dependencies of the built-in `adapter`.

    `sys.executable` is preferred, since it can import the classes in the user's saved models. If it
    lacks a requirement, an environment is built.
    """
    for package in packages:
        validate_requirement(package)
    requirements = [*(read_header(adapter) or {})["dependencies"], *packages]
    if all(is_installed(Requirement(text)) for text in requirements):
        return sys.executable
    return build_adapter_python(adapter, packages)


def get_pinned_release(requirement: Requirement) -> str:
    """Return the release of scikit-learn that `requirement` pins exactly, or "" if none."""
    release = str(requirement.specifier).removeprefix("==")
    is_pin = canonicalize_name(requirement.name) == "scikit-learn" and not requirement.marker
    return release if is_pin and is_release(release) else ""


def read_python_version(interpreter: str) -> str:
    """Return the version of the Python executable `interpreter`, such as "3.11.9"."""
    return subprocess.run([interpreter, "-V"], capture_output=True, text=True).stdout.split()[-1]


def ensure_script_environment(
    adapter: Path, header: dict[str, Any], packages: Sequence[str]
) -> str:
    """Return the interpreter of uv's environment for `adapter`, building it if it is out of date.

    A stamp file holds the digest of `header` and `packages`, so that reuse needs no network.
    """
    stamp_file = get_cache_directory() / f"adapter-{sha256(bytes(adapter)).hexdigest()[:16]}"
    expected_digest = sha256(json.dumps([header, packages], default=str).encode()).hexdigest()
    try:
        stamp_file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{stamp_file}.lock"):
            stamp = stamp_file.read_text("utf-8") if stamp_file.exists() else ""
            stored_digest, _, python = stamp.partition(" ")
            if stored_digest != expected_digest or not Path(python).exists():
                stamp_file.unlink(missing_ok=True)
                python = build_script_environment(adapter, header, packages)
                stamp_file.write_text(f"{expected_digest} {python}", "utf-8")
    except OSError as error:
        raise create_cache_error(stamp_file.parent, error) from error
    return python


def select_python(header: dict[str, Any], packages: Sequence[str]) -> Version | None:
    """Return the Python version allowed by `header` that has the fewest missing wheels, or None.

    The wheels counted are those of the header's dependencies, scikit-learn and `packages`. None
    means that `header` allows no available Python.
    """
    specifier = SpecifierSet(header.get("requires-python", ""))
    # Only a version that is allowed at every patch number is certain to meet the header.
    allowed = [
        python
        for python in rank_pythons()
        if python in find_available_pythons()
        and python in specifier
        and f"{python}.99" in specifier
    ]
    # `[tool.uv]` may take a dependency from another source, where only `uv sync` looks.
    dependencies = [] if "tool" in header else header.get("dependencies", [])
    requirements = [*dependencies, "scikit-learn", *packages]
    ranked = sort_by_missing_wheels(allowed, requirements, lambda python: python)
    return next((python for python, _ in ranked), None)


def find_mismatched_python_version(interpreter: str) -> Version | None:
    """Return 3.N if the environment of `interpreter` has packages for another Python 3.N.

    Returns None if each `lib/python3.N/site-packages` matches the version of `interpreter`. A wheel
    that is tagged for any Python can hard-code the `lib/python3.N` in which it was built.
    """
    directories = Path(interpreter).parents[1].glob("lib/python3.*/site-packages")
    names = {directory.parent.name.removeprefix("python") for directory in directories}
    interpreter_version = read_python_version(interpreter).rpartition(".")[0]
    return max((Version(name.rstrip("t")) for name in names - {interpreter_version}), default=None)


def sync_environment(adapter: Path, python: Version | None, packages: Sequence[str]) -> str:
    """Install the dependencies of `adapter` and `packages` on `python`; return the interpreter."""
    options = ["--python", format_python_request(python)] if python else []
    has_lock_file = adapter.with_name(f"{adapter.name}.lock").exists()
    if has_lock_file and {"UV_FROZEN", "UV_LOCKED"} & os.environ.keys():
        options.append("--frozen")  # the user does not want the lock file rewritten
    run_uv("sync", "--quiet", "--script", str(adapter), *options)
    interpreter = run_uv("python", "find", "--script", str(adapter)).strip()
    # The suite's calls need scikit-learn, which the header need not name.
    run_uv("pip", "install", "--quiet", "--python", interpreter, "--", "scikit-learn", *packages)
    return interpreter


def build_script_environment(adapter: Path, header: dict[str, Any], packages: Sequence[str]) -> str:
    """Build an environment for `adapter` with `uv sync`, and return its interpreter.

    `header` is the parsed PEP 723 header of `adapter`, and `packages` are additional requirements.
    """
    print_progress(f"building the environment of {adapter.name} ...")
    try:
        interpreter = sync_environment(adapter, select_python(header, packages), packages)
        if python := find_mismatched_python_version(interpreter):
            print_progress(f"  a wheel requires Python {python}: rebuilding with that version")
            interpreter = sync_environment(adapter, python, packages)
    except InconclusiveError as error:
        raise InconclusiveError(f"cannot build the environment of {adapter}: {error}") from None
    return interpreter
