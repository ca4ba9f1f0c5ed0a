"""Conversion of a fitted SVC or NuSVC to a `Model`."""

from typing import Any

import numpy as np

from .arrays import Rows, to_dense, to_rows
from .bounds.gamma import resolve_kernel
from .decision import convert_signs
from .kernels import GAMMA_KERNELS, Kernel
from .model import Model


def from_estimator(svc: Any, X: Any = None) -> Model:
    """Return the `Model` of the fitted SVC or NuSVC `svc`.

    `gamma="scale"` and callable kernels need the training data `X`. Raises ValueError if `svc` is
    not fitted, or if `X` is needed and is missing or is not the training data.
    """
    if not (hasattr(svc, "support_") and hasattr(svc, "classes_")):
        raise ValueError(f"expected a fitted SVC or NuSVC, got {svc!r}")
    if callable(svc.kernel) or (svc.gamma == "scale" and svc.kernel in GAMMA_KERNELS):
        validate_training_data(svc, X)
    if callable(svc.kernel) or svc.kernel == "precomputed":
        kernel = Kernel("precomputed")
        support_vectors = svc.support_
    else:
        support_vectors = to_rows(svc.support_vectors_)
        # Only gamma="scale" reads the entries. "auto" needs just the number of features.
        rows = to_rows(X) if svc.gamma == "scale" and X is not None else support_vectors
        kernel = resolve_kernel(svc.kernel, svc.gamma, svc.coef0, svc.degree, rows)
    n_classes = len(svc.classes_)
    return Model(
        kernel=kernel,
        classes=np.asarray(svc.classes_),
        support_vectors=support_vectors,
        n_support=np.asarray(svc.n_support_, dtype=np.intp),
        dual_coef=convert_signs(to_dense(svc.dual_coef_), n_classes),
        intercept=convert_signs(to_dense(svc.intercept_), n_classes),
        sigmoids=(svc.probA_, svc.probB_) if hasattr(svc, "predict_proba") else None,
        decision_function_shape=svc.decision_function_shape,
        break_ties=bool(getattr(svc, "break_ties", False)),  # new in scikit-learn 0.22
        callable_kernel=(lambda queries: svc.kernel(queries, X)) if callable(svc.kernel) else None,
        feature_names=tuple(getattr(svc, "feature_names_in_", ())) or None,
        n_training_rows=svc.shape_fit_[0],
    )


def validate_training_data(svc: Any, X: Any) -> None:
    """Raise ValueError unless `X` has the fitted shape of `svc` and holds its support vectors."""
    if X is None:
        raise ValueError("gamma='scale' and callable kernels need the training data: pass it as X")
    shape = X.shape if hasattr(X, "shape") else (len(X),)
    if shape != tuple(svc.shape_fit_)[: len(shape)]:
        raise ValueError(f"X is not the training data: its shape is {shape}, not {svc.shape_fit_}")
    if callable(svc.kernel):
        return
    if not compute_row_ranges(svc.support_vectors_) <= compute_row_ranges(X):
        raise ValueError("X is not the training data: the support vectors are not among its rows")


def compute_row_ranges(X: Rows) -> set[tuple[float, float]]:
    """Return the (minimum, maximum) of each row of `X`, as a cheap fingerprint of that row."""
    rows = to_rows(X)
    minima = to_dense(rows.min(axis=1)).ravel()
    maxima = to_dense(rows.max(axis=1)).ravel()
    return set(zip(minima, maxima, strict=True))
