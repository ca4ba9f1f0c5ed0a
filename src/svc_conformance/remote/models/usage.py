"""Which classes, parameters and attributes of scikit-learn a saved model uses."""

import json
import sys
from contextlib import suppress
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from scipy import sparse

from ..api_probes import (
    INPUT_SETTING,
    LABEL_SETTING,
    format_default,
    get_parameter_defaults,
    record_warnings,
)
from .interception import INTERCEPTED_METHODS
from .introspection import find_estimators, get_nested_objects
from .prediction import call_method


def find_public_class_path(cls: Any) -> str:
    """Return the shortest importable dotted name of `cls`, such as "sklearn.svm.SVC".

    That name stays valid if a release moves `cls` between private modules.
    """
    parts = cls.__module__.split(".")
    prefixes = (".".join(parts[:length]) for length in range(1, len(parts)))
    exporters = (name for name in prefixes if vars(sys.modules[name]).get(cls.__name__) is cls)
    return f"{next(exporters, cls.__module__)}.{cls.__name__}"


def format_setting(cls: Any, value: Any) -> str:
    """Return `repr(value)` for a constructor argument of `cls`, or "" if it may be user data.

    Only None, booleans, finite numbers and strings quoted in the docstring of `cls` are formatted.
    """
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) is str:
        is_option = any(quote + value + quote in (cls.__doc__ or "") for quote in "'\"")
        return repr(value) if is_option else ""
    is_finite = type(value) in (bool, int, float) and abs(value) < float("inf")
    return repr(value) if value is None or is_finite else ""


def is_default_argument(value: Any, default: Any) -> bool:
    if type(value) in (int, float) and type(default) in (int, float):
        return bool(value == default)
    try:
        return format_default(value) == format_default(default)
    except Exception:  # `repr` may raise on a nested estimator that another release saved
        return False


def describe_estimator_usage(estimator: Any, cls: Any) -> dict[str, Any]:
    """Return the `EstimatorUsage` fields of `estimator`, an instance of `cls`.

    These are the class path, the non-default settings, and the attribute and method names.
    """
    state = vars(estimator)
    defaults = get_parameter_defaults(cls)
    settings = {}
    for name, default in defaults.items():
        value = state.get(name, default)
        if not is_default_argument(value, default):
            settings[name] = format_setting(cls, value)
    if sparse.issparse(state.get("support_vectors_")):
        settings[INPUT_SETTING] = "sparse"
    elif "feature_names_in_" in state:
        settings[INPUT_SETTING] = "frame"
    classes = state.get("classes_")
    if isinstance(classes, np.ndarray) and classes.size > 2:
        settings[LABEL_SETTING] = "multiclass"
    methods = [name for name in INTERCEPTED_METHODS.split() if hasattr(estimator, name)]
    return {
        "class_path": find_public_class_path(cls),
        "settings": settings,
        "attributes": [name for name in state if name not in defaults] + methods,
    }


def describe_usage(loaded: Any) -> str:
    """Return a JSON list with the `EstimatorUsage` of each scikit-learn estimator in `loaded`.

    `loaded` is the content of a model file. An instance of a user-defined subclass is reported
    under its nearest scikit-learn base class.
    """
    usages = []
    for candidate in get_nested_objects(loaded).values():
        bases = (cls for cls in type(candidate).__mro__ if cls.__module__.startswith("sklearn."))
        cls = next((base for base in bases if hasattr(base, "fit")), None)
        if cls and hasattr(cls, "get_params") and not cls.__name__.startswith("_"):
            usages.append(describe_estimator_usage(candidate, cls))
    return json.dumps(usages)


def describe_inspection_errors(loaded: Any) -> str:
    """Call `repr`, `get_params` and `clone` on each outermost estimator in `loaded`.

    Returns a JSON object with the exception's class name for each call that raises. The messages
    are omitted, since they may quote the user's data.
    """
    from sklearn.base import clone

    calls: dict[str, Any] = {"repr": repr, "get_params": methodcaller("get_params"), "clone": clone}
    errors = {}
    for estimator in find_estimators(loaded).values():
        for name, function in calls.items():
            try:
                function(estimator)
            except Exception as error:
                errors[name] = type(error).__name__
    return json.dumps(errors)


def list_call_warnings(model: Any, methods: list[str], rows: Any) -> str:
    """Call each of `methods` of `model` on `rows`, and return their warnings as a JSON list.

    Each entry is `[method, warning category]`. The messages are omitted, since they may quote the
    user's data.
    """
    log: list[list[str]] = []
    for method in methods:
        with suppress(Exception):  # the check of the model reports the error
            record_warnings(log, method, partial(call_method, model, method, rows))
    return json.dumps([entry[:2] for entry in log])
