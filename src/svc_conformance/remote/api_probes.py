"""Reading the interface of an estimator class, and the warnings that its calls issue."""

import ast
import inspect
import json
import pickle
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from .estimators import import_joblib
from .models.interception import INTERCEPTED_METHODS
from .models.introspection import is_text_vectorizer
from .models.loading import format_error

# Two keys of a probe's settings select its data, which by default is dense and has two classes.
INPUT_SETTING = "X"  # "sparse" or "frame"
LABEL_SETTING = "y"  # "multiclass"
DATA_SETTINGS = (INPUT_SETTING, LABEL_SETTING)
PROBE_ROW_COUNT = 30


def import_class(class_path: str) -> Any:
    """Return the class with the dotted name `class_path`, or None if it does not exist."""
    module_name, _, class_name = class_path.rpartition(".")
    try:
        return getattr(import_module(module_name), class_name, None)
    except ImportError:
        return None


def get_parameter_defaults(cls: Any) -> dict[str, Any]:
    """Return the default of each named parameter of `cls`, or `Parameter.empty` if it has none."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(cls.__init__).parameters.items()
        if name != "self"
        and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def format_default(value: Any) -> str:
    """Return `repr(value)` without memory addresses, or "required" for `Parameter.empty`."""
    return "required" if value is inspect.Parameter.empty else re.sub(r" at 0x\w+", "", repr(value))


def list_sample_values(cls: Any, name: str, default: Any) -> list[Any]:
    """Return probe values for the constructor parameter `name` of `cls`.

    These are the quoted options in the docstring of `cls`, plus values based on `default` and on
    the documented type.
    """
    declaration = re.search(r"(?m)^\s*" + name + r" ?: (.*)", cls.__doc__ or "")
    type_text = declaration.group(1) if declaration else ""
    values = re.findall(r"""['"](\w+)['"]""", type_text)
    if isinstance(default, bool) or type_text.startswith("bool"):
        return [*values, False, True]
    if isinstance(default, int):
        return [*values, default, abs(default) + 1]
    if isinstance(default, float):
        return [*values, default, default / 2 or 0.5]
    if re.search(r"\b(int|float)\b", type_text):
        values.append(1)
    return [*values, default] if default is None or isinstance(default, str) else values


def describe_class(class_path: str) -> str:
    """Return the `ClassInterface` of the class with the dotted name `class_path`, as JSON."""
    cls = import_class(class_path)
    if cls is None:
        return json.dumps({"exists": False})
    defaults = get_parameter_defaults(cls)
    interface = {
        "defaults": {name: format_default(value) for name, value in defaults.items()},
        "sample_values": {
            name: list(map(repr, list_sample_values(cls, name, value)))
            for name, value in defaults.items()
        },
        "attributes": list_public_names(cls),
    }
    return json.dumps(interface)


def list_public_names(instance: Any) -> list[str]:
    return [name for name in dir(instance) if not name.startswith("_")]


def record_warnings(log: list[list[str]], call_name: str, function: Callable[[], Any]) -> Any:
    """Return `function()`, and append its warnings to `log`, even if it raises.

    Each entry is `[call_name, category name, message]`.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return function()
        finally:
            log.extend([call_name, w.category.__name__, str(w.message)] for w in caught)


def build_probe_data(model: Any, settings: dict[str, str]) -> tuple[Any, Any]:
    """Return `(X, y)` of PROBE_ROW_COUNT rows, as training data for `model`.

    `settings[INPUT_SETTING]` selects a sparse matrix or a data frame, and the key LABEL_SETTING
    selects 3 classes instead of 2. X is a Gram matrix, so that a precomputed kernel accepts it too.
    For a text vectorizer, X is a list of documents.
    """
    input_format = settings.get(INPUT_SETTING)
    y = np.arange(PROBE_ROW_COUNT) % (3 if LABEL_SETTING in settings else 2)
    if is_text_vectorizer(model):
        return [f"class{label} row{index}" for index, label in enumerate(y)], y
    rows = np.random.RandomState(0).rand(PROBE_ROW_COUNT, 3) + np.eye(3)[y]
    X = rows.dot(rows.T)
    if input_format == "frame":
        import pandas

        return pandas.DataFrame(X).add_prefix("x"), y
    return sparse.csr_matrix(X) if input_format == "sparse" else X, y


def fit_and_call_probe(cls: Any, settings: dict[str, str], log: list[list[str]]) -> Any:
    """Return an instance of `cls` after fitting it, calling its methods and unpickling a copy.

    `settings` maps constructor parameters to the source code of their values, and may also have the
    keys in DATA_SETTINGS. The warnings of each step are appended to `log`.
    """
    from sklearn.svm import SVC

    params = {
        name: ast.literal_eval(v) for name, v in settings.items() if name not in DATA_SETTINGS
    }
    if get_parameter_defaults(cls).get("estimator") is inspect.Parameter.empty:
        params["estimator"] = SVC()
    np.random.seed(0)
    model = record_warnings(log, "construction", partial(cls, **params))
    X, y = build_probe_data(model, settings)
    record_warnings(log, "fit", partial(model.fit, X, y))
    for method in INTERCEPTED_METHODS.split():
        if hasattr(model, method):
            record_warnings(log, method, partial(getattr(model, method), X))
    record_warnings(log, "unpickling", lambda: pickle.loads(pickle.dumps(model)))
    return model


def run_api_probe(cls: Any, settings: dict[str, str]) -> dict[str, Any]:
    """Run `fit_and_call_probe` on `cls` and `settings`, and return the `ProbeResult` fields.

    These are the calls' warnings, and either the error or the readable public attributes with the
    warnings from reading them.
    """
    call_warnings: list[list[str]] = []
    try:
        model = fit_and_call_probe(cls, settings, call_warnings)
    except Exception as error:
        return {"warnings": call_warnings, "error": format_error(error)}
    attributes = []
    attribute_warnings: list[list[str]] = []
    for name in list_public_names(model):
        with suppress(Exception):  # `dir` also lists properties that this model does not have
            record_warnings(attribute_warnings, name, partial(getattr, model, name))
            attributes.append(name)
    return {
        "warnings": call_warnings,
        "attributes": attributes,
        "attribute_warnings": attribute_warnings,
    }


def run_api_probes(class_path: str, probes_json: str) -> str:
    """Probe the class `class_path` with each dict of settings in the JSON list `probes_json`.

    Returns a JSON list with one `ProbeResult` per dict.
    """
    cls = import_class(class_path)
    with import_joblib().parallel_backend("sequential"):  # warnings in workers are not captured
        return json.dumps([run_api_probe(cls, settings) for settings in json.loads(probes_json)])
