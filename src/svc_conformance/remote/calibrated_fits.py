"""Fitting a `CalibratedClassifierCV` on known folds, and fitting those folds without it.

`data` is the dict that `build_calibration_data` returns.
"""

from typing import Any

import numpy as np
from scipy import sparse

from .calibrators import get_response_method

MAX_RESPONSE = 1e30  # a calibrator may overflow on larger values


def build_calibration_data(
    X: Any, y: Any, sample_weight: Any, queries: Any, fold_ids: Any, container: str
) -> dict[str, Any]:
    """Return a dict with the keys "X", "y", "sample_weight", "queries" and "splits".

    `fold_ids` is the fold of each row of `X`, or -1 to omit that row. "splits" has the `(train,
    test)` indices of each fold. "queries" is the remaining rows of `X`, followed by `queries`.
    `container` is "dense", "sparse" or "precomputed".
    """
    is_used = fold_ids >= 0
    queries = np.vstack([X[is_used], queries]).astype(float)
    queries = queries[:, is_used] if container == "precomputed" else queries
    convert = sparse.csr_matrix if container == "sparse" else np.ascontiguousarray
    fold_ids = fold_ids[is_used]
    return {
        "X": convert(queries[: len(fold_ids)]),
        "y": y[is_used],
        "sample_weight": None if sample_weight is None else sample_weight[is_used].astype(float),
        "queries": convert(queries),
        "splits": [
            (np.flatnonzero(fold_ids != fold), np.flatnonzero(fold_ids == fold))
            for fold in np.unique(fold_ids)
        ],
    }


def encode_labels(data: dict[str, Any]) -> dict[str, Any]:
    """Return `data` with each label replaced by the index of its class."""
    return dict(data, y=np.unique(data["y"], return_inverse=True)[1])


def drop_sample_weights(data: dict[str, Any]) -> dict[str, Any]:
    return dict(data, sample_weight=None)


def compute_fold_responses(model: Any, data: dict[str, Any]) -> dict[str, Any]:
    """Return the calibrator inputs from clones of `model`, fitted on each split of `data`.

    For split i, the key "queries i" has the output for `data["queries"]`, and "held out i" the
    output for the split's test rows. The key "queries" has the output of a fit on all rows. Returns
    {} if a fit has no solution, or if an output is NaN or reaches MAX_RESPONSE in magnitude.
    """
    from sklearn.base import clone

    def compute_responses(train: Any, *row_sets: Any) -> list[Any]:
        columns = train if model.kernel == "precomputed" else slice(None)
        weights = None if data["sample_weight"] is None else data["sample_weight"][train]
        fitted = clone(model).fit(data["X"][train][:, columns], data["y"][train], weights)
        method = getattr(fitted, get_response_method(fitted))
        return [method(rows[:, columns].copy()) for rows in row_sets]

    responses = {}
    try:
        responses["queries"] = compute_responses(np.arange(len(data["y"])), data["queries"])[0]
        for index, (train, test) in enumerate(data["splits"]):
            keys = f"queries {index}", f"held out {index}"
            responses.update(zip(keys, compute_responses(train, data["queries"], data["X"][test])))
    except (ValueError, ZeroDivisionError):
        return {}
    is_usable = all((np.abs(values) < MAX_RESPONSE).all() for values in responses.values())
    return responses if is_usable else {}


def fit_calibrated_model(model: Any, data: dict[str, Any], method: str, ensemble: bool) -> Any:
    """Return `CalibratedClassifierCV(model)` with `method` and `ensemble`, fitted on `data`."""
    from sklearn.calibration import CalibratedClassifierCV

    options = {} if ensemble else {"ensemble": False}  # before 0.24 it is always an ensemble
    calibrated = CalibratedClassifierCV(model, method=method, cv=data["splits"], **options)
    return calibrated.fit(data["X"], data["y"], sample_weight=data["sample_weight"])
