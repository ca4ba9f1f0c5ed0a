"""Intercepting the method calls of the estimators inside a model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..estimators import import_joblib
from .introspection import get_nested_objects, get_package_name, is_estimator

INTERCEPTED_METHODS = "predict decision_function predict_proba predict_log_proba transform"


def build_intercepting_class(estimator: Any, name: str, handler: Callable[..., Any]) -> Any:
    """Return a subclass of `estimator`'s class that overrides its INTERCEPTED_METHODS.

    Each override returns `handler(name, method, rows, call_original)`.
    """
    base = type(estimator)
    metaclass: Any = type(base)
    subclass = metaclass(base.__name__, (base,), {"__module__": base.__module__})

    def override(method: str) -> None:
        def intercepted(self: Any, *args: Any, **kwargs: Any) -> Any:
            original = getattr(super(subclass, self), method)
            rows = args[0] if args else kwargs.get("X")
            return handler(name, method, rows, lambda: original(*args, **kwargs))

        intercepted.__name__ = method
        # Set after the class is created, or scikit-learn would wrap `transform` a second time.
        setattr(subclass, method, intercepted)

    for method in INTERCEPTED_METHODS.split():
        if hasattr(estimator, method):
            override(method)
    return subclass


@contextmanager
def intercept_calls(estimators: dict[str, Any], handler: Callable[..., Any]) -> Iterator[None]:
    """Pass each prediction call on `estimators`, which are keyed by name, through `handler`."""
    originals = []
    try:
        for name, estimator in estimators.items():
            base = type(estimator)
            with suppress(TypeError):  # the class of a compiled estimator cannot be replaced
                estimator.__class__ = build_intercepting_class(estimator, name, handler)
                originals.append((estimator, base))
        with import_joblib().parallel_backend("sequential"):  # a worker process has its own copy
            yield
    finally:
        for estimator, base in originals:
            estimator.__class__ = base


def describe_step(step: Any) -> str:
    """Return the class name of `step`, plus " of <module>" if its code is not scikit-learn's."""
    owner = getattr(getattr(step, "func", None), "__module__", None) or get_package_name(step)
    if owner.partition(".")[0] == "sklearn":
        return type(step).__name__
    return f"{type(step).__name__} of {owner}"


def find_steps(model: Any) -> dict[str, Any]:
    """Return the public estimators in `model` by name. Baseline files store these names."""
    return {
        describe_step(step) if step is model else f"{describe_step(step)} at {path}": step
        for path, step in get_nested_objects(model).items()
        if "._" not in path and is_estimator(step)
    }


def get_step_package(step_name: str) -> str:
    """Return the package in `step_name`, a key from `find_steps`, or "" for scikit-learn."""
    return step_name.partition(" at ")[0].partition(" of ")[2].partition(".")[0]
