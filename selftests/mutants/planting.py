"""Python interpreters that inject a mutant's fault into scikit-learn."""

import dis
import importlib
import json
import os
import pkgutil
import shlex
import sys
from pathlib import Path

from .kit import HARMLESS, MUTANTS

ROOT = Path(__file__).parents[2]
PACKAGE_DIRECTORY = str(Path(__file__).parent)
HELPER_MODULES = ("__main__", "kit", "patching", "planting", "runner")
MONITORING_TOOL_ID = 4  # `sys.monitoring` reserves 0, 1, 2 and 5

for module in pkgutil.iter_modules([PACKAGE_DIRECTORY]):
    if module.name not in HELPER_MODULES:
        importlib.import_module(f"{__package__}.{module.name}")


def create_python(directory, source):
    """Return the path of a new `python` script in `directory` that runs `source` at start-up."""
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "sitecustomize.py").write_text(source)
    import_path = shlex.quote(f"{directory}:{ROOT}")
    executable = shlex.quote(sys.executable)
    python = directory / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={import_path} exec {executable} "$@"\n')
    python.chmod(0o755)
    return python


def create_mutant_python(name, directory):
    """Return the path of a new `python` under `directory` that applies the mutant `name`."""
    plant = (MUTANTS | HARMLESS)[name]
    source = f"from {plant.__module__} import {name}\n{name}()\n"
    return create_python(Path(directory) / name, source)


def append_error(log_path, error, location):
    """Append a JSON line to `log_path`, with the built-in classes of `error` and its `location`."""
    record = {
        "types": [base.__name__ for base in type(error).__mro__ if base.__module__ == "builtins"],
        "message": f"{location}: {error!r}",
    }
    with open(log_path, "a") as log:
        print(json.dumps(record), file=log)


def log_implicit_errors(plant, log_path):
    """Append to `log_path` each exception that originates in `plant`'s module or this package.

    Exceptions from `raise` statements and from warnings filters are intended, and are omitted. The
    subject's replies cannot replace this log: they have no traceback, and probes catch exceptions.
    """
    path_prefixes = (plant.__code__.co_filename, PACKAGE_DIRECTORY)

    def handle_raise(code, offset, error):
        if not code.co_filename.startswith(path_prefixes):
            return
        traceback = error.__traceback__
        # The event also fires in each frame that the exception propagates through.
        if traceback is None or traceback.tb_next is not None:
            return
        if dis.opname[code.co_code[offset]] == "RAISE_VARARGS":
            return
        if isinstance(error, Exception) and not isinstance(error, Warning | StopIteration):
            append_error(log_path, error, f"{Path(code.co_filename).name}:{traceback.tb_lineno}")

    monitoring = sys.monitoring
    if monitoring.get_tool(MONITORING_TOOL_ID) is None:  # a nested fork inherits the tool
        monitoring.use_tool_id(MONITORING_TOOL_ID, "mutants")
    monitoring.register_callback(MONITORING_TOOL_ID, monitoring.events.RAISE, handle_raise)
    monitoring.set_events(MONITORING_TOOL_ID, monitoring.events.RAISE)


def plant_in_forks(name_path, log_path):
    """Make each fork apply the mutant named in `name_path`, and log its errors to `log_path`."""

    def plant_selected_mutant():
        name = Path(name_path).read_text()
        if not name:
            return
        try:
            plant = (MUTANTS | HARMLESS)[name]
            plant()
            log_implicit_errors(plant, log_path)
        except Exception as error:  # Python ignores an exception that leaves a fork handler
            append_error(log_path, error, "planting")

    os.register_at_fork(after_in_child=plant_selected_mutant)


def get_topic(name):
    """Return the name of the module that defines the mutant `name`."""
    return MUTANTS[name].__module__.rpartition(".")[2]
