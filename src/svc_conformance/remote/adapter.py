"""Loads an adapter: a drop-in, which fits by itself, or a port, which evaluates fitted models."""

import inspect
import os
import runpy
import sys
import traceback
import types
from typing import Any, Dict, List, Sequence, Set

import numpy as np

from . import interpreter
from .errors import MalformedAdapterError, serialize_error
from .features import detect_features, list_undocumented_features
from .locations import find_source_files, format_location

# A copy of `reference.kernels.KERNEL_NAMES`, which a subject cannot import.
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
OUTPUTS = ["ovo", "ovr", "predict", "break_ties", "proba", "log_proba"]
LABEL_OUTPUTS = ("predict", "break_ties")
ESTIMATORS = ["SVC", "NuSVC"]
# What scikit-learn documents. A drop-in must have each, unless its LACKS lists it.
DOCUMENTED_FEATURES = [
    "sparse",
    "sample_weight",
    "class_weight",
    "max_iter",
    "probability",
    "break_ties",
    "gamma=0",
    "data frames",
    "kernels on text",
    "n_iter_",
    "probA_",
    "feature_names_in_",
    "metadata routing",
    "repeatable fits",
]
# libsvm's undocumented behavior. A drop-in is checked for each only if its HABITS lists it.
HABITS = [
    "middle intercept",
    "SMO steps",
    "Platt's folds",
    "coupling sweeps",
    "direct distances",
    "ordered support",
    "votes at zero",
]
MODULE_NAME = "svc_adapter"  # under which pickle finds a drop-in's classes
ADAPTER: Dict[str, Any] = {}  # the globals of the loaded adapter


def load_adapter(path: str, handshake: Dict[str, Any]) -> Dict[str, Any]:
    """Run the adapter at `path`, and return `handshake` with its declarations and versions."""
    sys.path.append(os.path.dirname(path))  # so that it can import its sibling modules
    try:
        ADAPTER.update(runpy.run_path(path, run_name=MODULE_NAME))
    except (Exception, SystemExit) as error:
        raise MalformedAdapterError(format_error_with_line(error, path)) from error
    # A port may import scikit-learn's SVC, which does not make it a drop-in.
    is_port = "evaluate" in ADAPTER or "OUTPUTS" in ADAPTER or ADAPTER.keys().isdisjoint(ESTIMATORS)
    declarations = load_port() if is_port else load_drop_in(handshake)
    declarations["name"] = str(ADAPTER.get("NAME", os.path.basename(path)))
    versions = {**ADAPTER.get("VERSIONS", {}), **handshake["versions"]}
    return {**handshake, "port" if is_port else "drop-in": declarations, "versions": versions}


def format_error_with_line(error: BaseException, path: str) -> str:
    """Return the text of `error`, with the number of its innermost traceback line in `path`."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
    ]
    return serialize_error(error) + (f" (line {frames[-1].lineno})" if frames else "")


def read_declared_list(name: str, allowed: Sequence[str], default: Any) -> List[str]:
    """Return the adapter's list variable `name`, or `default` if it is not defined.

    Raises MalformedAdapterError if an entry is not in `allowed`, or if the list is empty and
    `default` is not [].
    """
    values = ADAPTER.get(name, default)
    if (
        not isinstance(values, (list, tuple, set))
        or not (values or default == [])
        or any(value not in allowed for value in values)
    ):
        raise MalformedAdapterError(
            f"{name} must be a list drawn from {list(allowed)}, not {values!r}"
        )
    return list(values)


def read_precision(*alternatives: str) -> str:
    """Return the adapter's PRECISION, which must be "float64" or one of `alternatives`."""
    precision: str = ADAPTER.get("PRECISION", "float64")
    if precision not in (*alternatives, "float64"):
        allowed = ", ".join(map(repr, alternatives))
        raise MalformedAdapterError(f"PRECISION must be {allowed} or 'float64', not {precision!r}")
    return precision


def load_drop_in(handshake: Dict[str, Any]) -> Dict[str, Any]:
    """Make the drop-in importable as MODULE_NAME, and return its validated declarations."""
    classes = {name: ADAPTER[name] for name in ESTIMATORS if name in ADAPTER}
    missing_features = read_declared_list("LACKS", DOCUMENTED_FEATURES, [])
    for name in classes:
        require_parameters(name, {"probability", "break_ties"}.intersection(missing_features))
    module = sys.modules[MODULE_NAME] = types.ModuleType(MODULE_NAME)
    vars(module).update(ADAPTER)
    all_kernels = [*KERNELS, "callable"]
    kernels = read_declared_list("KERNELS", all_kernels, all_kernels)
    candidates = [
        feature
        for feature in list_undocumented_features(handshake)
        if feature not in missing_features
    ]
    add_error_locations(ADAPTER["__file__"], find_source_files(classes.values()))
    return {
        "estimators": list(classes),
        "kernels": kernels,
        "features": detect_features(classes, kernels, candidates),
        "lacks": missing_features,
        "habits": read_declared_list("HABITS", HABITS, []),
        "precision": read_precision("as input", "float32"),
    }


def add_error_locations(adapter_path: str, source_files: Set[str]) -> None:
    """Patch `interpreter.serialize_error` to append a source location to each error message.

    The location is the innermost traceback line in `adapter_path` or `source_files`.
    """

    def serialize_with_location(error: BaseException) -> str:
        return serialize_error(error) + format_location(error, adapter_path, source_files)

    vars(interpreter)["serialize_error"] = serialize_with_location


def require_parameters(class_name: str, optional_parameters: Set[str]) -> None:
    """Raise MalformedAdapterError if the adapter's `class_name` lacks a scikit-learn parameter.

    `optional_parameters` are exempt. The properties set all other parameters, so a drop-in must
    accept even those that it ignores.
    """
    from sklearn import svm

    estimator_class = ADAPTER[class_name]
    if not inspect.isclass(estimator_class):
        type_name = type(estimator_class).__name__
        raise MalformedAdapterError(f"{class_name} must be a class, not {type_name}")
    parameters = inspect.signature(estimator_class).parameters
    expected = inspect.signature(getattr(svm, class_name)).parameters
    missing = [name for name in expected if name not in {*parameters, *optional_parameters}]
    has_kwargs = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
    if missing and not has_kwargs:
        raise MalformedAdapterError(
            f"{class_name} must take {', '.join(missing)}, even if it ignores them"
        )


def load_port() -> Dict[str, Any]:
    """Make `evaluate` available to statements, and return the port's validated declarations."""
    if not callable(ADAPTER.get("evaluate")):
        raise MalformedAdapterError(
            "an adapter must define evaluate(model, queries), or else SVC or NuSVC"
        )
    precision = read_precision("float32")
    feature_kernels = [kernel for kernel in KERNELS if kernel != "precomputed"]
    ADAPTER["KERNELS"] = read_declared_list("KERNELS", KERNELS, feature_kernels)
    ADAPTER["ESTIMATORS"] = read_declared_list("ESTIMATORS", ESTIMATORS, ESTIMATORS)
    outputs = read_declared_list("OUTPUTS", OUTPUTS, None)
    if "log_proba" in outputs and "proba" not in outputs:
        raise MalformedAdapterError("OUTPUTS must list 'proba', with which 'log_proba' is compared")
    vars(interpreter.MODULE)["evaluate"] = evaluate
    return {
        "estimators": ADAPTER["ESTIMATORS"],
        "outputs": outputs,
        "kernels": ADAPTER["KERNELS"],
        "precision": precision,
        "sparse": bool(ADAPTER.get("SPARSE")),
    }


def evaluate(model: Any, queries: Any) -> Dict[str, Any]:
    """Return the port's outputs for `model` on `queries`, by name, validated against OUTPUTS."""
    try:
        outputs = ADAPTER["evaluate"](model, queries)
    except Exception as error:
        message = format_error_with_line(error, ADAPTER["__file__"])
        raise RuntimeError(f"evaluate raised {message}") from error
    if not isinstance(outputs, dict):
        type_name = type(outputs).__name__
        raise MalformedAdapterError(f"evaluate must return a dict of outputs, not {type_name}")
    for name, value in outputs.items():
        if name not in ADAPTER["OUTPUTS"]:
            raise MalformedAdapterError(f"evaluate returned {name!r}, which OUTPUTS does not list")
        if name not in LABEL_OUTPUTS and not is_numeric_output(value):
            raise MalformedAdapterError(f"the output {name!r} must be an array of numbers")
    return outputs


def is_numeric_output(value: Any) -> bool:
    # The round trip through a list infers the dtype of an object array.
    return np.array(np.asarray(value).tolist()).dtype.kind in "fiu"


def run_smoke_test() -> str:
    """Return "" if the port evaluates a small model of 2 or 3 classes, else an error message."""
    from sklearn import svm

    X = np.array([[2.0, 1, 0], [1, 2, 1], [0, 1, 2]])  # also a valid kernel matrix
    estimator_class = getattr(svm, ADAPTER["ESTIMATORS"][0])
    error_message = ""
    for y in ([0, 1, 1], [0, 1, 2]):
        try:
            evaluate(estimator_class(kernel=ADAPTER["KERNELS"][0]).fit(X, y), X)
            return ""
        except MalformedAdapterError as error:
            return str(error)
        except RuntimeError as error:
            error_message = f"on a small model, {error}"
    return error_message
