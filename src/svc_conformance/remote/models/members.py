"""The SVCs of a model as `explain` shows them: their names, attributes and outputs."""

import json
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np

from ..calibrators import get_member_classifier
from ..estimators import OUTPUTS, copy_with_params
from .interception import intercept_calls
from .introspection import find_svcs, flatten_steps, get_package_name
from .metadata import get_svc_state
from .prediction import call_method

# The ensembles whose members get the ensemble's input, and class indices as labels.
INDEX_ENSEMBLES = ("BaggingClassifier", "VotingClassifier", "StackingClassifier")


def transform_feature_names(step: Any, names: Any) -> Any:
    """Return the output names of `step` for its input `names`, or None if they are unknown."""
    if step is None or isinstance(step, str) or hasattr(step, "fit_resample"):
        return names
    try:
        if hasattr(step, "get_feature_names_out"):
            return step.get_feature_names_out(names)
        return step.get_feature_names()  # a vectorizer before scikit-learn 1.0
    except Exception:  # a user's own step may raise anything, and the names are optional
        return None


def list_members(wrapper: Any, names: Any, classes: Any) -> list[tuple[Any, Any, Any]]:
    """Return `(estimator, feature names, class names)` for each fitted estimator in `wrapper`.

    `wrapper` is a meta-estimator with the feature names `names` and the class names `classes`. The
    list is empty if its type is not supported.
    """
    type_name = type(wrapper).__name__ if get_package_name(wrapper) == "sklearn" else ""
    if type_name == "FrozenEstimator":
        return [(wrapper.estimator, names, classes)]
    if type_name == "CalibratedClassifierCV":
        count = len(wrapper.calibrated_classifiers_)
        members = [get_member_classifier(wrapper, index) for index in range(count)]
        is_complete = all(len(member.classes_) == len(classes) for member in members)
        return [(member, names, classes if is_complete else None) for member in members]
    members = list(getattr(wrapper, "estimators_", ())) if type_name else []
    member_classes: list[Any]
    if type_name == "OneVsRestClassifier":
        is_binary = len(members) == 1 and len(classes) == 2
        member_classes = [classes] if is_binary else [["not " + name, name] for name in classes]
    elif type_name == "OneVsOneClassifier":
        member_classes = list(combinations(classes, 2))
    elif type_name in INDEX_ENSEMBLES:
        # Only a bagging sample can lack a class. A prefitted member has its original labels.
        member_classes = [
            classes if len(member.classes_) == len(classes) else np.take(classes, member.classes_)
            for member in members
        ]
    else:
        return []
    member_names = [names] * len(members)
    if hasattr(wrapper, "estimators_features_") and names is not None:
        member_names = [np.asarray(names)[columns] for columns in wrapper.estimators_features_]
    final = [(wrapper.final_estimator_, None, classes)] if type_name == "StackingClassifier" else []
    return list(zip(members, member_names, member_classes)) + final


def iterate_final_steps(model: Any, names: Any, classes: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Yield `(estimator, feature names, class names)` for each final classifier in `model`.

    These are the last step of `model` and, recursively, the last steps of that step's
    sub-estimators. `names` and `classes` are the feature and class names from the enclosing model,
    or None.
    """
    *transformers, last = flatten_steps(model)
    for step in transformers:
        names = transform_feature_names(step, names)
    own_classes = getattr(last, "classes_", None)
    if isinstance(own_classes, np.ndarray) and own_classes.ndim == 1:
        classes = [str(label) for label in own_classes] if classes is None else list(classes)
        yield last, names, classes
        for member in list_members(last, names, classes):
            yield from iterate_final_steps(*member)


def describe_model_structure(model: Any) -> str:
    """Return the `Structure` of `model` as JSON: its step names and its SVCs by path.

    Each SVC has its type name, feature names and class names.
    """
    final_steps = iterate_final_steps(model, getattr(model, "feature_names_in_", None), None)
    names_by_id = {id(step): (names, classes) for step, names, classes in final_steps}
    svcs = find_svcs(model)
    members = {}
    for path, svc in svcs.items():
        names, classes = names_by_id.get(id(svc), (None, svc.classes_))
        names = getattr(svc, "feature_names_in_", names)
        members[path] = {
            "type_name": type(svc).__name__,
            "feature_names": [] if names is None else [str(name) for name in names],
            "class_names": [str(name) for name in classes],
        }
    steps = flatten_steps(model)
    step_names = [type(s).__name__ for s in steps if s is not None and not isinstance(s, str)]
    final_path = next((path for path, svc in svcs.items() if svc is steps[-1]), "")
    return json.dumps({"step_names": step_names, "members": members, "final_path": final_path})


def read_svc_states(model: Any) -> dict[str, dict[str, Any]]:
    """Return the fitted attributes (`get_svc_state`) of each SVC in `model`, by path."""
    return {path: get_svc_state(svc) for path, svc in find_svcs(model).items()}


def accepts_rows(model: Any, method: str, rows: Any) -> bool:
    """Return whether calling `method` of `model` on `rows` raises no exception."""
    try:
        call_method(model, method, rows)
    except Exception:  # a user's own step may raise anything
        return False
    return True


def compute_svc_outputs(
    model: Any, methods: list[str], rows: Any, outputs_by_path: dict[str, list[str]]
) -> dict[str, dict[str, Any]]:
    """Return outputs of the SVCs in `model`, keyed by SVC path and then by output name.

    `outputs_by_path` lists the keys of OUTPUTS to compute for each SVC. Each SVC is called on the
    first input that it receives when `methods` of `model` run on `rows`.
    """
    svcs = {path: svc for path, svc in find_svcs(model).items() if path in outputs_by_path}
    inputs: dict[str, Any] = {}

    def record(path: str, method: str, svc_rows: Any, call_original: Callable[[], Any]) -> Any:
        inputs.setdefault(path, svc_rows)
        return call_original()

    with intercept_calls(svcs, record):
        for method in methods:
            if len(inputs) < len(svcs):
                call_method(model, method, rows)

    def call_output(path: str, output: str) -> Any:
        method, params = OUTPUTS[output]
        return getattr(copy_with_params(svcs[path], **params), method)(inputs[path])

    return {path: {o: call_output(path, o) for o in outputs_by_path[path]} for path in svcs}
