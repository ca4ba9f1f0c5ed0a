"""Guarantees that hold for any correct solver, derived from the problem alone.

A subject may reject a fit, stop early or return huge multipliers, and each of those leaves its
model unchecked. These conditions say when that is a failure.

`K` is the kernel between all training rows, with its bound.
"""

from collections.abc import Iterator

import numpy as np

from ..reference.arrays import Indices, Matrix, Vector
from ..reference.bounds.rounding import FLOAT32, FLOAT64, Bounded, Precision
from .optimality import compute_curvatures
from .problem import Problem
from .tolerances import compute_cache_error

MIN_RELATIVE_TOL = 1e-11  # the smallest tol / gradient that steps in float64 are certain to reach


def iterate_pair_rows(problem: Problem) -> Iterator[tuple[int, Indices]]:
    """Yield `(pair_index, row_indices)` for each trained class pair of `problem`.

    Rows of weight zero are omitted.
    """
    has_weight = problem.per_sample_C > 0
    for pair in np.flatnonzero(problem.is_trained):
        yield int(pair), np.flatnonzero((problem.pair_labels[:, pair] != 0) & has_weight)


def select_kernel_submatrix(K: Bounded, rows: Indices) -> tuple[Matrix, float]:
    """Return the submatrix of `K` for `rows`, and its maximum error in libsvm's float32 cache.

    The error is absolute, and is infinite if a value can overflow float32.
    """
    block = np.ix_(rows, rows)
    gram = K.value[block]
    kernel_error = compute_cache_error(Bounded(gram, K.bound[block])).max()
    return gram, float(kernel_error) if np.abs(gram).max() + kernel_error < FLOAT32.huge else np.inf


def compute_min_eigenvalue(gram: Matrix) -> float:
    """Return the smallest eigenvalue of `gram`, restricted to coefficients that sum to zero."""
    centred = gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean()
    # Centring gives the constant vector the eigenvalue zero. The added constant raises only that.
    return float(np.linalg.eigvalsh(centred + np.abs(centred).max())[0])


def compute_max_feasible_nu(problem: Problem) -> float:
    """Return the largest feasible nu of `problem`: the minimum of 2 min(W₁, W₂) / (W₁ + W₂).

    W₁ and W₂ are the total weights of the two classes of each trained pair.
    """
    first_weights = problem.per_sample_C @ (problem.pair_labels > 0)
    second_weights = problem.per_sample_C @ (problem.pair_labels < 0)
    max_nu = 2 * np.minimum(first_weights, second_weights) / (first_weights + second_weights)
    return float(max_nu[problem.is_trained].min())


def compute_max_multiplier_sums(problem: Problem, K: Bounded) -> Vector:
    """Return an upper bound on the sum of optimal multipliers for each class pair of `problem`.

    The bound is infinite if no margin can be proved under the kernel matrix `K`. The rows are
    projected onto the line between the class means, where the multiplier-weighted means are closest
    if all weight is on the rows that overlap most. A gap on that line implies a gap in feature
    space, so C=inf has an optimum and a NuSVC has a margin. If `gap` is half the distance between
    the weighted means, the optimal sum is at most 1 / gap². The result is 4 / gap².
    """
    max_sums = np.where(problem.is_trained, np.inf, 0)
    for pair, rows in iterate_pair_rows(problem):
        y = problem.pair_labels[rows, pair]
        per_sample_C = problem.per_sample_C[rows]
        gram, kernel_error = select_kernel_submatrix(K, rows)
        if kernel_error == np.inf:
            continue
        min_eigenvalue = compute_min_eigenvalue(gram)
        if min_eigenvalue < -kernel_error:
            continue
        # The multipliers are normalised to sum to 1, and so to 0.5 in each class.
        if problem.nu is None:
            upper_bounds = np.ones(len(rows))
            tol = 0.0
        else:
            multiplier_sum = problem.nu * per_sample_C.sum()
            upper_bounds = per_sample_C / multiplier_sum
            tol = problem.tol / multiplier_sum
        class_totals = np.where(y > 0, upper_bounds[y > 0].sum(), upper_bounds[y < 0].sum())
        direction = y * upper_bounds / class_totals
        projections = y * (gram @ direction)
        gap = sum(
            minimise_weighted_sum(projections[y == label], upper_bounds[y == label], 0.5)
            for label in (1, -1)
        )
        squared_gap = gap**2 / (direction @ gram @ direction + 8 * kernel_error)
        # Independent rows keep any two weighted means apart, wherever the class means lie.
        squared_gap = max(squared_gap if gap > 0 else 0, min_eigenvalue / len(rows) - kernel_error)
        if squared_gap > 2 * (tol + 4 * kernel_error):
            max_sums[pair] = 4 / squared_gap
    return max_sums


def minimise_weighted_sum(values: Vector, upper_bounds: Vector, total: float) -> float:
    """Return the minimum of alpha·`values`, for 0 <= alpha <= `upper_bounds`, Σalpha = `total`."""
    order = values.argsort()
    alpha = np.diff(upper_bounds[order].cumsum().clip(max=total), prepend=0)
    return float(alpha @ values[order])


def is_clustered(problem: Problem, K: Bounded) -> bool:
    """Return whether within-class values of `K` exceed all between-class values in every pair.

    If so, a NuSVC on `problem` has a positive margin at every step, and not only at the optimum.
    """
    for pair, rows in iterate_pair_rows(problem):
        y = problem.pair_labels[rows, pair]
        gram, kernel_error = select_kernel_submatrix(K, rows)
        is_same_class = y[:, None] == y
        if not gram[is_same_class].min() - gram[~is_same_class].max() > 16 * kernel_error:
            return False
    return True


def compute_max_iterations(problem: Problem, K: Bounded, precision: Precision = FLOAT64) -> float:
    """Return an upper bound on libsvm's iterations for any class pair of `problem`.

    The bound is infinite if the kernel matrix `K` is near singular, or tol is too small for
    `precision`. A step on a KKT violation g increases the objective by g² / 2a, where a is the
    largest curvature between two rows. With n distinct rows and smallest eigenvalue λ, the
    objective is within n·g² / 8λ of its optimum, so that gap shrinks by a fixed factor per step.
    The count is doubled for steps that are clipped at a multiplier's bound. That factor is
    empirical, not proved.
    """
    min_relative_tol = MIN_RELATIVE_TOL * (precision.unit_roundoff / FLOAT64.unit_roundoff)
    max_iterations = 0.0
    for _, rows in iterate_pair_rows(problem):
        distinct_rows = rows[np.unique(problem.point_ids[rows], return_index=True)[1]]
        n_distinct = len(distinct_rows)
        gram, kernel_error = select_kernel_submatrix(K, distinct_rows)
        if kernel_error == np.inf:
            return np.inf
        min_eigenvalue = compute_min_eigenvalue(gram)
        if min_eigenvalue <= 16 * n_distinct * kernel_error:
            return np.inf
        max_multiplier_sum = float(problem.per_sample_C[rows].sum())
        if problem.nu is None:
            max_multiplier_sum = min(max_multiplier_sum, 4 * n_distinct / min_eigenvalue)
            max_gradient = 1 + max_multiplier_sum * np.abs(gram).max()
        else:
            max_gradient = max_multiplier_sum * np.abs(gram).max()
        if problem.tol < min_relative_tol * max_gradient:
            return np.inf
        max_curvature = compute_curvatures(gram).max()
        reduction = 2 + 2 * max_curvature * max_multiplier_sum * max_gradient / problem.tol**2
        step_count = max_curvature * n_distinct / (4 * min_eigenvalue) * np.log(reduction)
        max_iterations = max(max_iterations, 2 * (len(rows) + step_count))
    return max_iterations
