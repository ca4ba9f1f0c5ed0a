"""One request that calls every method of a model on a batch of rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .diagnostics import describe_call_error
from .interception import intercept_calls
from .introspection import find_svcs, flatten_steps
from .prediction import apply_callable_kernel, call_method, has_equal_entries


def get_flat_classes(model: Any) -> Any:
    """Return `model.classes_`, the order of the score columns, or None unless it is 1-D."""
    classes = getattr(model, "classes_", getattr(flatten_steps(model)[-1], "classes_", None))
    return classes if isinstance(classes, np.ndarray) and classes.ndim == 1 else None


def call_methods(model: Any, methods: list[str], rows: Any, row_count: int) -> dict[str, Any]:
    """Call each of `methods` of `model` on `rows`, and return a dict of the results.

    `outputs` and `errors` are keyed by method, and `classes` is the model's class array.
    `svc_calls` maps each SVC path to the first `rows` passed to that SVC and to each method's
    output for those rows. An output whose length is not `row_count` is reported as an error.
    """
    outputs = {}
    errors = {}
    svcs = find_svcs(model)
    svc_calls: dict[str, dict[str, Any]] = {path: {} for path in svcs}

    def record(path: str, method: str, svc_rows: Any, call_original: Callable[[], Any]) -> Any:
        first_rows = svc_calls[path].setdefault("rows", svc_rows)
        output = call_original()
        if first_rows is svc_rows or has_equal_entries(first_rows, svc_rows):
            svc_calls[path][method] = np.array(output)
        return output

    exceptions = {}
    with intercept_calls(svcs, record):
        for method in methods:
            try:
                outputs[method] = call_method(model, method, rows)
            except Exception as error:
                exceptions[method] = error
    for method in methods:
        if method in exceptions:
            errors[method] = describe_call_error(exceptions[method], model, method, rows)
        elif np.shape(outputs[method])[:1] != (row_count,):
            del outputs[method]
            message = "ValueError: it does not give one answer for each row"
            errors[method] = {"message": message, "step": "", "category": "input"}
    svc_calls = {path: calls for path, calls in svc_calls.items() if len(calls) > 1}
    for path, calls in svc_calls.items():
        calls["rows"] = apply_callable_kernel(svcs[path], calls["rows"])
    classes = get_flat_classes(model) if outputs else None
    return {"outputs": outputs, "errors": errors, "classes": classes, "svc_calls": svc_calls}
