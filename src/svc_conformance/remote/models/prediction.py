"""Calling the methods of a whole model, and recording the calls that reach its SVCs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ..estimators import copy_with_params, to_ndarray
from .frames import prepare_input
from .interception import intercept_calls
from .introspection import find_svcs

MAX_OUTPUT_COLUMNS = 1000  # a wider sparse output is summed into this many columns


def call_method(model: Any, method: str, rows: Any) -> Any:
    """Call `method` of `model` on `rows`, and return the result as one dense array."""
    result = getattr(model, method)(prepare_input(model, rows))
    if isinstance(result, dict):
        result = np.column_stack(list(result.values()))
    if isinstance(result, list) and np.ndim(result[0]) == 2:
        result = np.hstack(result)
    if sparse.issparse(result) and result.shape[1] > MAX_OUTPUT_COLUMNS:
        entries = result.tocoo()
        folded = entries.data, (entries.row, entries.col % MAX_OUTPUT_COLUMNS)
        result = sparse.coo_matrix(folded, shape=(result.shape[0], MAX_OUTPUT_COLUMNS))
    return to_ndarray(result)


def has_equal_entries(first: Any, second: Any) -> bool:
    # A frame sums to a series, so it takes two sums.
    return np.shape(first) == np.shape(second) and not np.sum(np.sum(first != second))


def get_svc_input(svc: Any, model: Any, rows: Any) -> Any:
    """Run `model` on `rows`, and return the first input that it passes to `svc`."""
    inputs = []

    def record(name: str, method: str, svc_rows: Any, call_original: Callable[[], Any]) -> Any:
        inputs.append(svc_rows)
        return call_original()

    with intercept_calls({"svc": svc}, record):
        call_method(model, "predict" if hasattr(model, "predict") else "transform", rows)
    return inputs[0]


def record_kernel_call(svc: Any, rows: Any) -> tuple[Any, Any]:
    """Return the training rows passed to `svc`'s callable kernel, and its values for `rows`.

    If `rows` is None, the kernel is not evaluated and the values are None.
    """
    calls = []

    def kernel(queries: Any, training: Any) -> Any:
        calls.append((training, svc.kernel(queries, training) if rows is not None else None))
        raise StopIteration

    try:
        copy_with_params(svc, kernel=kernel).predict([[0.0]] if rows is None else rows)
    except StopIteration:
        return calls[0]
    raise RuntimeError("the kernel was never called")


def apply_callable_kernel(svc: Any, rows: Any) -> Any:
    """Return the kernel values for `rows` if `svc.kernel` is callable, and otherwise `rows`."""
    return record_kernel_call(svc, rows)[1] if callable(svc.kernel) else rows


def call_with_svc_outputs(
    model: Any, methods: list[str], rows: Any, replacements: dict[str, dict[str, Any]]
) -> dict[str, Any]:
    """Call each of `methods` of `model` on `rows`, with its SVCs' outputs overridden.

    `replacements[svc_path]` contains a row `mask`, and each method's outputs for the masked rows.
    Returns the results by method.
    """

    def substitute(path: str, method: str, svc_rows: Any, call_original: Callable[[], Any]) -> Any:
        result = call_original()
        replacement = replacements[path]
        if method in replacement and len(result) == len(replacement["mask"]):
            result[replacement["mask"]] = replacement[method]
        return result

    svcs = find_svcs(model)
    with intercept_calls({path: svcs[path] for path in replacements}, substitute):
        return {method: call_method(model, method, rows) for method in methods}
