"""Loading a saved model, and classifying the error if it does not load."""

import os
import re
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..estimators import import_joblib

LOADED_MODELS: dict[str, Any] = {}  # by path, so that each file is read once


def load_model(path: str, trusted_types: Sequence[str] = ()) -> Any:
    """Load the pickle, joblib or skops file `path`. `trusted_types` applies only to skops."""
    if path not in LOADED_MODELS:
        sys.path.append(os.getcwd())  # where a script would find the user's own classes
        sys.path.extend(str(p) for p in Path.cwd().parents if (p / "pyproject.toml").is_file())
        directory = os.path.dirname(path)
        if os.path.exists(os.path.join(directory, "MLmodel")):
            sys.path.append(os.path.join(directory, "code"))
        if path.lower().endswith(".skops"):
            import skops.io

            LOADED_MODELS[path] = skops.io.load(path, trusted=list(trusted_types))
        else:
            LOADED_MODELS[path] = import_joblib().load(path)
    return LOADED_MODELS[path]


def try_load_model(path: str, trusted_types: Sequence[str]) -> dict[str, str]:
    """Load the model file `path`, and return a dict that describes the outcome.

    `release` is the scikit-learn version that saved the file, or "" if no version mismatch was
    reported. If loading raises, `error` is the message and `cause` its classification.
    `warnings` names the categories of the warnings that were issued, separated by spaces.
    """
    result = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            load_model(path, trusted_types)
        except Exception as error:
            result = {"error": format_error(error), "cause": classify_load_error(error)}
    release = re.search(r"from version (\S+) when", " ".join(str(w.message) for w in caught))
    result["warnings"] = " ".join(sorted({w.category.__name__ for w in caught}))
    return dict(result, release=release.group(1) if release else "")


def format_error(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def classify_load_error(error: Exception) -> str:
    """Return the cause of the load `error`: an incompatible package, or a `LOAD_HINTS` key."""
    message = str(error)
    module_name = getattr(error, "name", None) or "x"
    if type(error).__name__ == "UntrustedTypesFoundException":
        return "untrusted"
    if "is not installed" in message:  # joblib's error for a missing compressor
        return "import"
    if isinstance(error, ImportError) and not module_name.replace(".", "_").isidentifier():
        return "file"  # other text was read as a pickle
    if isinstance(error, (ImportError, AttributeError)):
        package = re.search(r"'(sklearn|numpy|scipy|joblib|pandas(?=\.))\b", message)
        if package:
            return package.group(1)
        return "script" if "'__main__'" in message else "import"
    if "code()" in message or "code expected" in message:
        return "bytecode"
    if "pickle protocol" in message:
        return "python"
    for frame, _ in traceback.walk_tb(error.__traceback__):
        pattern = r"(sklearn(?!\.externals)|numpy(?=\.random)|pandas)\b"
        package = re.match(pattern, get_module_name(frame))
        if package:
            return package.group(1)
    return "file"


def get_module_name(frame: Any) -> str:
    return str(frame.f_globals.get("__name__"))
