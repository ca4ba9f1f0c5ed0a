"""Kernel values with their absolute error bounds, of shape (n_queries, n_support_vectors)."""

import numpy as np
from scipy import sparse

from ..arrays import Matrix, Rows, to_dense
from ..kernels import Kernel, compute_squared_norms, get_formula, raise_to_power, rbf
from .rounding import Bounded, Precision

CHUNK_SIZE = 2**14  # kernel values that stay in the CPU cache through the many passes of a bound


def compute_bounded_kernel(
    kernel: Kernel,
    queries: Rows,
    support_vectors: Rows,
    precision: Precision,
    expanded: bool = False,
) -> Bounded:
    """Return the `kernel` matrix of `queries` and `support_vectors`, with its error bound.

    The bound is absolute, for arithmetic at `precision`. `expanded` allows an RBF kernel to compute
    the squared distance as |x|² + |v|² - 2x·v.
    """
    compute_pairwise, transform, parameters = get_formula(kernel)
    pairwise = compute_pairwise(queries, support_vectors)
    if kernel.name == "precomputed":
        if precision.storage_error:
            return Bounded(pairwise, precision.storage_error * np.abs(pairwise))
        return Bounded(pairwise, np.zeros_like(pairwise))
    if kernel.name == "linear":
        return Bounded(pairwise, compute_dot_error(queries, support_vectors, precision))
    if kernel.gamma >= precision.huge:
        return Bounded(transform(pairwise, *parameters), np.full_like(pairwise, np.inf))
    if kernel.name == "rbf":
        return compute_bounded_rbf(kernel, pairwise, queries, support_vectors, precision, expanded)
    # The dot products and their errors are overwritten, chunk by chunk, with the kernel's.
    K = pairwise
    bound = compute_dot_error(queries, support_vectors, precision)
    for rows in split_into_chunks(K):
        magnitude, error = compute_bounded_argument(kernel, K[rows], bound[rows], precision)
        K[rows] = transform(K[rows], *parameters)
        if kernel.name == "poly":
            bound[rows] = compute_power_error(magnitude, error, kernel.degree, precision)
        else:
            bound[rows] = compute_tanh_error(magnitude, error, K[rows], precision)
    return Bounded(K, bound)


def split_into_chunks(K: Matrix) -> list[slice]:
    """Return slices of the rows of `K`, each with about `CHUNK_SIZE` entries."""
    row_count = CHUNK_SIZE // max(K.shape[1], 1) + 1
    return [slice(start, start + row_count) for start in range(0, len(K), row_count)]


def count_max_terms(queries: Rows, support_vectors: Rows) -> float:
    """Return an upper bound on the number of nonzero terms in a dot product or squared distance.

    The operands are any row of `queries` and any row of `support_vectors`.
    """
    if not sparse.issparse(support_vectors):
        return float(queries.shape[1])
    return float(sum(np.diff(rows.indptr).max(initial=0) for rows in (queries, support_vectors)))


def compute_dot_error(queries: Rows, support_vectors: Rows, precision: Precision) -> Matrix:
    """Return the absolute error bound of `queries @ support_vectors.T` at `precision`."""
    term_count = count_max_terms(queries, support_vectors)
    relative_error = 2 * precision.accumulate_error(term_count) + 3 * precision.storage_error
    error = to_dense(relative_error * abs(queries) @ abs(support_vectors).T)
    error += term_count * precision.tiny
    return error


def compute_bounded_argument(
    kernel: Kernel, dot_products: Matrix, dot_error: Matrix, precision: Precision
) -> tuple[Matrix, Matrix]:
    """Return |t| and the absolute error bound of t, the argument of a poly or sigmoid `kernel`.

    t is `kernel.gamma * dot_products + kernel.coef0`, computed at `precision`. `dot_error` is the
    absolute error bound of `dot_products`.
    """
    relative_error = 2 * precision.unit_roundoff + kernel.gamma_error + precision.storage_error
    magnitude = np.abs(kernel.gamma * dot_products + kernel.coef0)
    max_gamma = kernel.gamma * (1 + 2 * precision.unit_roundoff)
    error = max_gamma * (1 + relative_error) * dot_error
    error += max_gamma * relative_error * np.abs(dot_products)
    error += 2 * precision.unit_roundoff * magnitude
    error += precision.storage_error * abs(kernel.coef0) + precision.tiny
    return magnitude, error


def compute_power_error(
    magnitude: Matrix, error: Matrix, degree: int, precision: Precision
) -> Matrix:
    """Return the absolute error bound of t ** `degree` at `precision`.

    `magnitude` is |t|, and `error` is the absolute error bound of t.
    """
    if degree == 0:
        return np.zeros_like(magnitude)
    max_magnitude = magnitude + error
    bound = degree * error
    bound += precision.accumulate_error(2.0 * degree + 2) * max_magnitude
    bound *= raise_to_power(max_magnitude, degree - 1)
    bound += (degree + 1) * precision.tiny
    return bound


def compute_tanh_error(magnitude: Matrix, error: Matrix, K: Matrix, precision: Precision) -> Matrix:
    """Return the absolute error bound of `K` = tanh(t) at `precision`.

    `magnitude` is |t|, and `error` is the absolute error bound of t.
    """
    # The slope 1 - tanh² is largest at the end of t's range that is nearer zero. There, |tanh| is
    # smaller by at most `error`.
    abs_tanh = np.abs(K)
    min_abs_tanh = np.maximum(abs_tanh - error - precision.library_error, 0)
    slope = np.where(magnitude - error > 20, 2.0**-55, 1 - min_abs_tanh * min_abs_tanh)
    return np.minimum(error * slope, 2) + precision.library_error * abs_tanh + 4 * precision.tiny


def compute_bounded_rbf(
    kernel: Kernel,
    squared_distances: Matrix,
    queries: Rows,
    support_vectors: Rows,
    precision: Precision,
    expanded: bool,
) -> Bounded:
    """Return exp(-`kernel.gamma` * `squared_distances`) and its error bound at `precision`.

    `expanded` allows distances computed as |x|² + |v|² - 2x·v, for rows x of `queries` and v of
    `support_vectors`. That formula is always allowed for sparse `support_vectors`.
    """
    gamma = kernel.gamma
    expanded = expanded or sparse.issparse(support_vectors)
    term_count = count_max_terms(queries, support_vectors)
    relative_error = 2 * precision.accumulate_error(term_count + 3)
    query_norms = np.sqrt(compute_squared_norms(queries))[:, None]
    vector_norms = np.sqrt(compute_squared_norms(support_vectors))
    K = np.empty_like(squared_distances)
    bound = np.empty_like(squared_distances)
    for rows in split_into_chunks(K):
        z = gamma * squared_distances[rows]
        error = (relative_error + kernel.gamma_error + precision.storage_error) * z
        error += (5 * gamma * term_count + 1) * precision.tiny
        # The next two errors scale with the norms of x and v, however small their distance is.
        if precision.storage_error:
            input_error = precision.storage_error * (query_norms[rows] + vector_norms)
            distances = np.sqrt(np.abs(squared_distances[rows]))
            error += gamma * (input_error * (2 * distances + input_error))
        if expanded:
            error += gamma * relative_error * (query_norms[rows] + vector_norms) ** 2
        # An expanded square can round to a negative number, and its kernel value exceed 1.
        max_value = np.exp(error - z if expanded else np.minimum(error - z, 0))
        bound[rows] = (
            max_value * (np.minimum(error, 1) + precision.library_error) + 4 * precision.tiny
        )
        K[rows] = rbf(squared_distances[rows], gamma)
    return Bounded(K, bound)
