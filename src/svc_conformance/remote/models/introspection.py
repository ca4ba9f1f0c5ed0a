"""Finding the estimators, steps and SVCs inside a loaded model."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

NESTED_OBJECTS_CACHE: dict[int, dict[str, Any]] = {}  # by the `id` of the root object
LEAF_TYPES = (str, bytes, int, float, type, np.generic, ModuleType, type(None))


def list_children(parent: Any) -> list[tuple[str, Any]]:
    """Return `(accessor, child)` for each non-leaf item or attribute of `parent`.

    An accessor is source code such as `[0]` or `.steps`.
    """
    if isinstance(parent, dict):
        template, entries = "[{!r}]", parent.items()
    elif isinstance(parent, (list, tuple)):
        template, entries = "[{}]", dict(enumerate(parent)).items()
    elif type(parent) is np.ndarray and parent.dtype == object:
        template, entries = "[{}]", dict(enumerate(parent.flat)).items()
    else:
        template, entries = ".{}", getattr(parent, "__dict__", {}).items()
    return [
        (template.format(key), child) for key, child in entries if not isinstance(child, LEAF_TYPES)
    ]


def walk_objects(
    root: Any, path: str, visited_ids: set[int], is_leaf: Any = None
) -> Iterator[tuple[str, Any]]:
    """Yield `(path, object)` for `root` and its descendants, stopping where `is_leaf` is true."""
    if id(root) in visited_ids:
        return
    visited_ids.add(id(root))
    yield path, root
    if is_leaf and is_leaf(root):
        return
    for accessor, child in list_children(root):
        yield from walk_objects(child, path + accessor, visited_ids, is_leaf)


def get_nested_objects(model: Any) -> dict[str, Any]:
    """Return every object reachable from `model`, by a path such as `model.steps[0][1]`."""
    if id(model) not in NESTED_OBJECTS_CACHE:
        NESTED_OBJECTS_CACHE[id(model)] = dict(walk_objects(model, "model", set()))
    return NESTED_OBJECTS_CACHE[id(model)]


def is_estimator(candidate: Any) -> bool:
    cls = type(candidate)
    return hasattr(cls, "predict") or (hasattr(cls, "fit") and hasattr(cls, "transform"))


def find_estimators(loaded: Any) -> dict[str, Any]:
    """Return the outermost estimators in `loaded`, which may be a dict or a tuple, by path."""
    objects = walk_objects(loaded, "model", set(), is_estimator)
    return {path: candidate for path, candidate in objects if is_estimator(candidate)}


def find_svcs(model: Any) -> dict[str, Any]:
    """Return the fitted SVC and NuSVC instances in `model`, by path."""
    from sklearn.svm import SVC, NuSVC

    return {
        path: candidate
        for path, candidate in get_nested_objects(model).items()
        if isinstance(candidate, (SVC, NuSVC)) and "support_" in vars(candidate)
    }


def is_svc(model: Any) -> bool:
    return "model" in find_svcs(model)


def get_package_name(instance: Any) -> str:
    return str(type(instance).__module__.partition(".")[0])


def flatten_steps(model: Any) -> list[Any]:
    """Return the steps of `model`, with nested pipelines and searches expanded, or `[model]`.

    The outputs of the last step are the outputs of `model`.
    """
    if get_package_name(model) in ("sklearn", "imblearn"):  # a subclass may override any method
        if hasattr(model, "steps"):
            return [inner for _, step in model.steps for inner in flatten_steps(step)]
        if hasattr(model, "best_estimator_"):
            return flatten_steps(model.best_estimator_)
    return [model]


def has_fitted_attributes(instance: Any) -> bool:
    return any(name.endswith("_") for name in getattr(instance, "__dict__", ()))


def is_text_vectorizer(step: Any) -> bool:
    return hasattr(step, "build_analyzer")
