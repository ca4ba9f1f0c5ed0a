"""Reading the metadata of a loaded model without calling its prediction methods."""

import json
import sys
from typing import Any

import numpy as np

from ..calibrators import get_member_classifier
from ..estimators import get_resolved_gamma, read_attributes, to_ndarray
from .input_schema import describe_input
from .introspection import (
    find_estimators,
    find_svcs,
    flatten_steps,
    get_nested_objects,
    get_package_name,
    has_fitted_attributes,
    is_estimator,
    is_svc,
    is_text_vectorizer,
)

PREDICTION_PARAMETERS = "kernel degree gamma coef0 decision_function_shape break_ties"


def describe_file(loaded: Any) -> str:
    """Return the `FileMetadata` of `loaded` as JSON: its estimators and package versions."""
    estimators = {path: describe_model(model) for path, model in find_estimators(loaded).items()}
    packages = set(map(get_package_name, get_nested_objects(loaded).values())) | {"pandas"}
    versions = {name: getattr(sys.modules.get(name), "__version__", 0) for name in packages}
    versions = {name: str(v) for name, v in versions.items() if v and name != "sklearn"}
    type_name = type(loaded).__name__
    return json.dumps({"type_name": type_name, "estimators": estimators, "versions": versions})


def describe_model(model: Any) -> dict[str, Any]:
    """Return the fields of the `ModelMetadata` of `model`, as JSON-compatible values."""
    steps = flatten_steps(model)
    svcs = find_svcs(model)
    estimators = list(filter(is_estimator, get_nested_objects(model).values()))
    calibrated_svcs = list_calibrated_svcs(steps[-1], svcs)
    inner_steps = list_member_steps(steps[-1], 0) if calibrated_svcs else steps[-1:]
    return {
        "is_fitted": any(map(is_fitted_estimator, estimators)),
        "methods": list_expected_methods(model),
        "svc_params": {path: get_svc_params(svc) for path, svc in svcs.items()},
        "is_passthrough": len(svcs) == 1 and is_svc(steps[-1]),
        "calibrated_svcs": calibrated_svcs,
        "has_preprocessing": len(steps) > 1 or len(inner_steps) > 1,
        "is_classifier": hasattr(model, "classes_") or hasattr(steps[-1], "classes_"),
        "schema": describe_input(model),
        "solver_tol": max(map(get_solver_tol, estimators)),
        "is_tol_absolute": hasattr(steps[-1], "support_"),
    }


def list_member_steps(model: Any, index: int) -> list[Any]:
    """Return the pipeline steps of the classifier in `model.calibrated_classifiers_[index]`."""
    steps = flatten_steps(get_member_classifier(model, index))
    while type(steps[-1]).__name__ == "FrozenEstimator":
        steps = steps[:-1] + flatten_steps(steps[-1].estimator)
    return steps


def list_calibrated_svcs(model: Any, svcs: dict[str, Any]) -> list[str]:
    """Return, for each entry of `model.calibrated_classifiers_`, the key of its SVC in `svcs`.

    The list is empty unless `model` is a fitted CalibratedClassifierCV (not a subclass) in which
    the last step of every classifier is an SVC.
    """
    if (get_package_name(model), type(model).__name__) != ("sklearn", "CalibratedClassifierCV"):
        return []
    path_by_id = {id(svc): path for path, svc in svcs.items()}
    indices = range(len(getattr(model, "calibrated_classifiers_", ())))
    paths = [path_by_id.get(id(list_member_steps(model, index)[-1]), "") for index in indices]
    return paths if all(paths) else []


def is_fitted_estimator(model: Any) -> bool:
    """Return whether `model` has fitted attributes, or may be usable without any.

    A text vectorizer may be stateless, and a third-party estimator may not follow the convention.
    """
    is_third_party = get_package_name(model) != "sklearn"
    return has_fitted_attributes(model) or is_third_party or is_text_vectorizer(model)


def has_probability(svc: Any) -> bool:
    return vars(svc).get("probability", False) not in (False, "deprecated")


def list_expected_methods(model: Any) -> list[str]:
    """Return the methods that `model` should have. `hasattr` can be wrong on another release."""
    last = flatten_steps(model)[-1]
    if not hasattr(type(last), "predict"):
        return ["transform"]
    has_proba = has_probability(last) if is_svc(last) else hasattr(model, "predict_proba")
    names = ["predict"]
    if has_proba:
        names.append("predict_proba")
    if hasattr(model, "decision_function"):
        names.append("decision_function")
    if has_proba and hasattr(model, "predict_log_proba"):
        names.append("predict_log_proba")
    return names


def get_solver_tol(model: Any) -> float:
    """Return `model.tol` in units of the margin, or 0 if `model` is not a predictor with `tol`.

    A NuSVC's `tol` is rescaled, because NuSVC divides its solution by the margin.
    """
    tol = getattr(model, "tol", None)
    if not hasattr(model, "predict") or not isinstance(tol, (int, float)):
        return 0.0
    if is_svc(model) and "nu" in model.get_params():
        return float(tol * max(1, abs(model.dual_coef_).max()))
    return float(tol)


def get_svc_params(svc: Any) -> dict[str, Any]:
    """Return the parameters of `svc` that affect prediction.

    A callable kernel is reported as `kernel="precomputed"` with `is_callable=True`.
    """
    from sklearn.svm import NuSVC

    names = PREDICTION_PARAMETERS.split()
    if isinstance(svc, NuSVC):
        names.append("nu")
    params = {name: getattr(svc, name) for name in names if hasattr(svc, name)}
    params.update(probability=has_probability(svc), is_callable=callable(svc.kernel))
    if callable(svc.kernel):
        params["kernel"] = "precomputed"
    return {name: np.asarray(value).item() for name, value in params.items()}


def get_svc_state(svc: Any) -> dict[str, Any]:
    """Return the fitted attributes of `svc`, with a dense `dual_coef_` and a numeric `gamma`."""
    state = dict(read_attributes(svc), gamma=get_resolved_gamma(svc))
    return dict(state, dual_coef_=to_ndarray(state["dual_coef_"]))
