"""From queries and support vectors to kernel values.

    linear        x·v
    poly          (gamma * x·v + coef0) ** degree
    rbf           exp(-gamma * |x - v|²)
    sigmoid       tanh(gamma * x·v + coef0)
    precomputed   x[index of v among the training rows]

Every matrix that is returned here has shape (n_queries, n_support_vectors).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from .arrays import Matrix, Rows, Vector, to_dense

GAMMA_KERNELS = ("poly", "rbf", "sigmoid")
FEATURE_KERNELS = ("linear", *GAMMA_KERNELS)  # computed from the features of two rows
KERNEL_NAMES = (*FEATURE_KERNELS, "precomputed")


class Kernel(NamedTuple):
    """A kernel's parameters, with `gamma` resolved to a number."""

    name: str  # one of KERNEL_NAMES
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 3
    gamma_error: float = 0.0  # relative; nonzero if `gamma` was computed from the data


def compute_kernel(kernel: Kernel, queries: Rows, support_vectors: Rows) -> Matrix:
    """Return K(x, v) for each row x of `queries` and each row v of `support_vectors`."""
    compute_pairwise, transform, parameters = get_formula(kernel)
    return transform(compute_pairwise(queries, support_vectors), *parameters)


def get_formula(kernel: Kernel) -> tuple[Callable[..., Matrix], Callable[..., Matrix], list[float]]:
    """Return `(pairwise_function, transform, parameters)` for `kernel`.

    The kernel matrix is `transform(pairwise_function(queries, support_vectors), *parameters)`.
    """
    if kernel.name == "linear":
        return compute_dot_products, np.asarray, []
    if kernel.name == "poly":
        return compute_dot_products, poly, [kernel.gamma, kernel.coef0, kernel.degree]
    if kernel.name == "rbf":
        return compute_squared_distances, rbf, [kernel.gamma]
    if kernel.name == "sigmoid":
        return compute_dot_products, sigmoid, [kernel.gamma, kernel.coef0]
    if kernel.name == "precomputed":
        return select_support_columns, np.asarray, []
    raise ValueError(f"kernel.name must be one of {KERNEL_NAMES}, not {kernel.name!r}")


def poly(dot_products: Matrix, gamma: float, coef0: float, degree: int) -> Matrix:
    """Return the polynomial kernel, (`gamma` * `dot_products` + `coef0`) ** `degree`."""
    return raise_to_power(gamma * dot_products + coef0, degree)


def rbf(squared_distances: Matrix, gamma: float) -> Matrix:
    """Return the radial basis function kernel, exp(-`gamma` * `squared_distances`)."""
    return np.exp(-gamma * squared_distances)


def sigmoid(dot_products: Matrix, gamma: float, coef0: float) -> Matrix:
    """Return the sigmoid kernel, tanh(`gamma` * `dot_products` + `coef0`)."""
    return np.tanh(gamma * dot_products + coef0)


def compute_dot_products(queries: Rows, support_vectors: Rows) -> Matrix:
    """Return x·v for each row x of `queries` and each row v of `support_vectors`."""
    return to_dense(queries @ support_vectors.T)


def compute_squared_distances(queries: Rows, support_vectors: Rows) -> Matrix:
    """Return |x - v|² for each row x of `queries` and each row v of `support_vectors`."""
    if sparse.issparse(support_vectors):
        norm_sums = compute_squared_norms(queries)[:, None] + compute_squared_norms(support_vectors)
        return norm_sums - 2 * compute_dot_products(queries, support_vectors)
    # Subtract, then square: |x|² + |v|² - 2x·v cancels on data far from the origin.
    return to_dense(cdist(queries, support_vectors, "sqeuclidean"))


def select_support_columns(queries: Rows, support: Rows) -> Matrix:
    """Return the columns of the precomputed kernel matrix `queries` at the indices `support`."""
    return to_dense(to_dense(queries).take(support, axis=1))


def raise_to_power(base: Matrix, degree: int) -> Matrix:
    """Return `base ** degree` by repeated squaring, which is faster than `**`. 0 ** 0 is 1."""
    if degree <= 1:
        return base if degree else np.ones_like(base)
    even_power = raise_to_power(base * base, degree // 2)
    return even_power * base if degree % 2 else even_power


def compute_squared_norms(rows: Rows) -> Vector:
    """Return |x|² for each row x of `rows`."""
    return to_dense((rows * rows).sum(axis=1))


def resolve_gamma(gamma: float | str, X: Rows) -> float:
    """Return the value of `gamma` (a number, "auto" or "scale") for the training data `X`."""
    if gamma == "auto":
        return 1 / int(X.shape[1])
    if gamma == "scale":
        # Constant data has variance zero, although the computed variance may round to nonzero.
        return 1.0 if X.min() == X.max() else float(1 / (X.shape[1] * compute_variance(X)))
    return float(gamma)


def compute_variance(X: Rows) -> np.float64:
    """Return the variance of all entries of `X`, including the implicit zeros of a sparse `X`."""
    entries = X.data if sparse.issparse(X) else X
    entry_count = X.shape[0] * X.shape[1]
    implicit_zero_count = entry_count - entries.size
    mean = entries.sum() / entry_count
    sum_of_squares = ((entries - mean) ** 2).sum() + implicit_zero_count * mean**2
    variance: np.float64 = np.float64(sum_of_squares) / int(entry_count)
    return variance
