"""The public methods of the reference: they validate `X`, and add an error bound to each value.

`X` is an array-like, a data frame or a sparse matrix with one query per row. `precision` is the
arithmetic of the implementation that the bound is for.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from . import model as formulas
from .arrays import Labels, Rows, to_dense, to_rows
from .bounds.decision import compute_one_vs_one_error
from .bounds.kernels import compute_bounded_kernel
from .bounds.outputs import OutputTolerance
from .bounds.probability import compute_bounded_probabilities
from .bounds.rounding import FLOAT64, Bounded, Precision
from .decision import compute_one_vs_one, convert_signs
from .explanation import Explanation, build_explanation
from .model import Model

BATCH_KERNEL_VALUES = 2**17  # per batch of queries, to limit memory use and cache misses


@np.errstate(all="ignore")
def decision_function(
    model: Model, X: Any, shape: str | None = None, precision: Precision = FLOAT64
) -> Bounded:
    """Return `decision_function(X)` under `decision_function_shape=shape`, and its bound.

    `shape` defaults to `model.decision_function_shape`.
    """
    queries = validate_queries(model, X)
    shape = model.decision_function_shape if shape is None else shape
    if shape not in ("ovo", "ovr"):
        raise ValueError(f"shape must be 'ovo' or 'ovr', not {shape!r}")
    pairs = compute_bounded_pairs(model, queries, precision)
    bound = OutputTolerance(pairs, model.classes, precision).get_bound_with_flips(shape)
    return Bounded(formulas.format_decisions(pairs.value, len(model.classes), shape), bound)


@np.errstate(all="ignore")
def predict(model: Model, X: Any, break_ties: bool | None = None) -> Labels:
    """Return the label that `model` predicts for each row of `X`.

    `break_ties` selects by one-vs-rest score instead of by vote count. It defaults to
    `model.break_ties`.
    """
    queries = validate_queries(model, X)
    if break_ties is not None:
        model = replace(model, break_ties=break_ties)
    batches = iterate_batches(model, queries)
    return np.concatenate([formulas.predict(model, batch) for batch in batches])


@np.errstate(all="ignore")
def predict_proba(model: Model, X: Any, precision: Precision = FLOAT64) -> Bounded:
    """Return the probabilities for `X` and their bound, each of shape (n_queries, n_classes)."""
    queries = validate_queries(model, X)
    if model.sigmoids is None:
        raise ValueError("the model was fitted without probability=True")
    pairs = compute_bounded_pairs(model, queries, precision)
    return compute_bounded_probabilities(pairs, *model.sigmoids, len(model.classes), precision)


@np.errstate(all="ignore")
def explain_decision(model: Model, x: Any, precision: Precision = FLOAT64) -> Explanation:
    """Return every intermediate value by which `model` computes the label of the query `x`.

    `x` is a vector, a pandas Series, or a matrix or data frame of one row.
    """
    if hasattr(x, "to_frame"):  # the index of a Series holds the column names
        x = x.to_frame().T
    elif np.ndim(x) < 2:
        x = x.reshape(1, -1) if sparse.issparse(x) else np.asarray([x])
    query = validate_queries(model, x)
    if query.shape[0] != 1:
        raise ValueError(f"x must be one query, but it has {query.shape[0]} rows")
    K = compute_bounded_kernel(model.kernel, query, model.support_vectors, precision)
    pairs = compute_bounded_pairs(model, query, precision)
    tolerance = OutputTolerance(pairs, model.classes, precision, model.sigmoids)
    return build_explanation(model, to_dense(query)[0], K.value[0], tolerance)


def coef(model: Model) -> Bounded:
    """Return the `coef_` of a linear `model` and its bound, each of shape (n_pairs, n_features)."""
    validate_model(model)
    if model.kernel.name != "linear":
        raise ValueError("only a linear kernel has coef_")
    # The weight of a feature is the pair value of its unit vector, without the intercept.
    K = model.support_vectors.T
    coefficients = (model.dual_coef, 0 * model.intercept, model.n_support)
    weights = compute_one_vs_one(K, *coefficients)
    error = compute_one_vs_one_error(Bounded(K, 0 * K), *coefficients, FLOAT64)
    return Bounded(convert_signs(weights.T, len(model.classes)), error.T)


@np.errstate(all="ignore")
def compute_bounded_pairs(model: Model, queries: Rows, precision: Precision = FLOAT64) -> Bounded:
    """Return the one-vs-one values of `model` for `queries`, with error bounds at `precision`.

    Both have shape (n_queries, n_pairs). The values are in libsvm's signs.
    """
    coefficients = (model.dual_coef, model.intercept, model.n_support)
    values = []
    errors = []
    for batch in iterate_batches(model, queries):
        K = compute_bounded_kernel(model.kernel, batch, model.support_vectors, precision)
        values.append(compute_one_vs_one(K.value, *coefficients))
        errors.append(compute_one_vs_one_error(K, *coefficients, precision))
    return Bounded(np.concatenate(values), np.concatenate(errors))


def iterate_batches(model: Model, queries: Rows) -> Iterator[Rows]:
    """Yield consecutive slices of `queries`, of about `BATCH_KERNEL_VALUES` kernel values."""
    vector_count = max(model.support_vectors.shape[0], 1)
    # Each batch reads all support vectors, which must not cost more than its kernel values.
    entries_per_vector = model.support_vectors.size // vector_count
    batch_size = max(BATCH_KERNEL_VALUES // vector_count, min(entries_per_vector, 256), 16)
    for start in range(0, queries.shape[0], batch_size):
        yield queries[start : start + batch_size]


def validate_model(model: Any) -> None:
    """Raise TypeError unless `model` is a `Model`."""
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, not {type(model).__name__}: call from_estimator first")


def validate_queries(model: Model, X: Any) -> Rows:
    """Return `X` as float64 rows, sparse if and only if the support vectors of `model` are.

    Raises ValueError if `X` has the wrong shape or column names, or a non-finite entry.
    """
    validate_model(model)
    if model.feature_names and hasattr(X, "columns") and tuple(X.columns) != model.feature_names:
        raise ValueError(f"the columns of X must be {list(model.feature_names)}, in that order")
    rows = to_rows(model.callable_kernel(X) if model.callable_kernel else X)
    if rows.ndim != 2 or rows.shape[0] == 0:
        raise ValueError(f"expected a matrix with one query per row, got shape {rows.shape}")
    is_precomputed = model.kernel.name == "precomputed"
    n_features = model.n_training_rows if is_precomputed else model.support_vectors.shape[1]
    if n_features not in (None, rows.shape[1]):
        raise ValueError(f"the model has {n_features} features, X has {rows.shape[1]}")
    entries = rows.data if sparse.issparse(rows) else rows
    if not (np.isfinite(entries.sum()) or np.isfinite(entries).all()):  # the sum is much cheaper
        raise ValueError("X holds NaN or infinity")
    return sparse.csr_array(rows) if sparse.issparse(model.support_vectors) else to_dense(rows)
