"""Resolves the value of `--subject` to an interpreter and an adapter, and starts its process."""

import importlib.util
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from ..errors import InconclusiveError
from .names import get_environment_python, is_release
from .process import ADAPTERS_DIRECTORY, Process

DROP_INS = ("sklearnex", "libsvm")
BUILT_IN_PORTS = ("onnx", "m2cgen")
ONNX_RUNTIME_MODULES = ("onnx", "onnxruntime", "pandas", "sklearn")


def is_onnx_path(subject: str | Path | None) -> bool:
    """Return whether `subject` is the path of an ONNX file."""
    return str(subject).lower().endswith(".onnx")


def get_port_python(name: str, packages: Sequence[str] = ()) -> str:
    """Return an interpreter with the dependencies of the built-in port `name`, and `packages`.

    An environment is built if the suite's own lacks one of them.
    """
    from .headers import find_port_python

    return find_port_python(ADAPTERS_DIRECTORY / f"{name}_port.py", packages)


def prepare_environment(subject: str | None) -> None:
    """Build and cache the environment of `subject`, the value of `--subject`, if it needs one.

    Call this before the workers start, so that the build's progress is visible.
    """
    if subject and subject.lower() in BUILT_IN_PORTS:
        get_port_python(subject.lower())
    if subject and is_release(subject):
        from .environments import build_release_python

        build_release_python(subject)
    if subject and (adapter := find_adapter_file(subject)):
        from .headers import build_adapter_python

        build_adapter_python(adapter)


def find_adapter_file(subject: str) -> Path | None:
    """Return the adapter path if `subject` is a built-in drop-in or a .py file, else None."""
    if subject.lower() in DROP_INS:
        return ADAPTERS_DIRECTORY / f"{subject.lower()}_port.py"
    path = Path(subject).expanduser().absolute()
    if path.suffix == ".py" and not path.is_file():
        raise InconclusiveError(f"no adapter file at {subject}")
    return path if path.suffix == ".py" else None


def launch_onnx_runtime() -> Process:
    """Start and return a process that has ONNX_RUNTIME_MODULES, to run ONNX graphs."""
    is_installed = all(map(importlib.util.find_spec, ONNX_RUNTIME_MODULES))
    return Process("onnxruntime", sys.executable if is_installed else get_port_python("onnx"))


def launch_subject(
    subject: str | None, packages: Sequence[str] = (), python_version: str = ""
) -> Process:
    """Start and return the process of `subject`, the value of `--subject`.

    If the subject needs a separate environment, it is built first, with `packages` added.
    `python_version`, such as "3.11", selects the Python of a release. Other subjects ignore it.
    """
    if subject is None:
        return Process("the installed scikit-learn", sys.executable)
    if (name := subject.lower()) in BUILT_IN_PORTS:
        return Process(
            subject, get_port_python(name, packages), ADAPTERS_DIRECTORY / f"{name}_port.py"
        )
    if is_release(subject):
        from .environments import build_release_python

        python = build_release_python(subject, packages, python_version)
        return Process(f"scikit-learn {subject}", str(python), release=subject)
    path = Path(subject).expanduser().absolute()  # not resolved: a venv's python is a symlink
    if is_onnx_path(subject):
        raise InconclusiveError(
            f"{subject} is a single exported model; use `check MODEL --subject {subject}`"
        )
    if adapter := find_adapter_file(subject):
        from .headers import build_adapter_python

        return Process(subject, build_adapter_python(adapter, packages), adapter)
    if path.is_dir():
        path = get_environment_python(path)
    interpreter = shutil.which(path if path.exists() else subject)
    if interpreter is None:
        names = ", ".join([*BUILT_IN_PORTS, *DROP_INS])
        alternatives = f"a release such as 1.8.0, an interpreter's path, {names} or an adapter .py"
        raise InconclusiveError(f"no interpreter at {subject}; a subject is {alternatives}")
    return Process(subject, interpreter, interpreter_path=subject)
