"""The error of `gamma="scale"`, which comes from a rounded variance."""

import numpy as np
from scipy import sparse

from ..arrays import Rows
from ..kernels import Kernel, compute_variance, resolve_gamma
from .rounding import FLOAT64

# A sparse variance is computed as E[x²] - E[x]². A larger relative error than this is a defect.
MAX_CANCELLATION_ERROR = 2.0**-32


def resolve_kernel(
    name: str, gamma: float | str, coef0: float, degree: int, X: Rows, was_sparse: bool = False
) -> Kernel:
    """Return the Kernel `name`, with `gamma` resolved to a number on the training data `X`.

    Set `was_sparse` if the subject received `X` as a sparse matrix, even if `X` is dense here. That
    widens `gamma_error` to allow a one-pass variance.
    """
    if name == "linear":
        return Kernel(name)
    is_one_pass = was_sparse or sparse.issparse(X)
    with np.errstate(all="ignore"):
        gamma_error = compute_scale_error(X, is_one_pass) if gamma == "scale" else 0.0
        return Kernel(name, resolve_gamma(gamma, X), float(coef0), int(degree), gamma_error)


def compute_scale_error(X: Rows, is_one_pass: bool) -> float:
    """Return the relative error bound of gamma="scale", 1 / (n_features * variance of `X`).

    The bound is infinite if the variance is at most twice its absolute error. `is_one_pass` allows
    the variance to be computed as E[x²] - E[x]².
    """
    if X.min() == X.max():
        return 0.0
    error, cancellation_error = compute_variance_errors(X)
    variance = float(compute_variance(X))
    if is_one_pass:
        error += min(cancellation_error, MAX_CANCELLATION_ERROR * variance)
    return (
        error / (variance - error) + 4 * FLOAT64.unit_roundoff if variance > 2 * error else np.inf
    )


def compute_variance_errors(X: Rows) -> tuple[float, float]:
    """Return `(two_pass_error, cancellation_error)`, absolute errors of the variance of `X`.

    `cancellation_error` is the additional error of the one-pass formula E[x²] - E[x]².
    """
    entry_count = float(X.shape[0] * X.shape[1])
    mean_abs = abs(X).sum() / entry_count
    mean_square = (X * X).sum() / entry_count
    mean_error = FLOAT64.accumulate_error(entry_count) * mean_abs
    two_pass_error = (
        2 * FLOAT64.accumulate_error(entry_count + 4) * compute_variance(X)
        + 2 * mean_error**2
        + 2 * FLOAT64.tiny
    )
    cancellation_error = (
        FLOAT64.accumulate_error(entry_count + 3) * (mean_square + 2 * mean_abs**2)
        + 2 * entry_count * FLOAT64.tiny
    )
    return float(two_pass_error), float(cancellation_error)
