"""Conditions on Platt's sigmoid, for the class pairs whose held-out values are known.

The sigmoid is fitted to decision values from five folds that libsvm draws at random. If the pair's
hard margin depends on 2 points, each with more copies than a fold removes, every fold finds that
same model, and the held-out values follow from the kernel alone. So do those of a pair of two or
three rows, where each fold holds out one row.

`K` is the kernel between all training rows, `pair` is the index of a class pair, and `rows` holds
the indices of its training rows. `y` is +1 for the pair's first class and -1 for its second.
"""

import numpy as np

from ..reference.arrays import Indices, Vector
from ..reference.bounds.rounding import Bounded
from ..reference.probability import compute_pair_probabilities
from .guarantees import compute_min_eigenvalue, select_kernel_submatrix
from .optimality import compute_curvatures
from .problem import Problem

FOLD_COUNT = 5
GRADIENT_THRESHOLD = 1e-5  # libsvm stops when both components of the gradient are below this
FOLD_ERROR = 2.0**-20  # a fold is solved on a float32 kernel: sixteen unit roundoffs
MAX_SINGLE_STEP = 1e12  # libsvm replaces a curvature of zero by 1e-12, which limits a step's length


def compute_held_out_values(
    problem: Problem, K: Bounded, pair: int, rows: Indices
) -> Bounded | None:
    """Return the cross-validated decision values of `rows` in class pair `pair`, with bounds.

    Each value comes from the fold that holds out its row. Returns None if the values can depend on
    the random assignment of rows to folds.
    """
    y = problem.pair_labels[rows, pair]
    per_sample_C = problem.per_sample_C[rows]
    point_ids = problem.point_ids[rows]
    if len(rows) == 2:  # each row's fold trains on the other class alone
        return Bounded(-y, 0 * y)

    # The hard-margin model whose support vectors are a and b, the closest rows of opposite classes.
    gram, kernel_error = select_kernel_submatrix(K, rows)
    squared_distances = compute_curvatures(gram)
    between_classes = np.where(y[:, None] > y, squared_distances, np.inf)
    a, b = np.unravel_index(between_classes.argmin(), gram.shape)
    alpha = 2 / squared_distances[a, b]
    values = alpha * (gram[a] - gram[b] - (gram[a, a] - gram[b, b]) / 2)

    max_fold_size = int(np.ceil(len(rows) / FOLD_COUNT))

    def sum_without_fold(upper_bounds: Vector) -> float:
        """Return the smallest sum of `upper_bounds` that can remain once a fold is held out."""
        return float(np.sort(upper_bounds)[:-max_fold_size].sum())

    if problem.nu is None:
        required_capacity = alpha
        tol = problem.tol
    else:
        required_capacity = problem.nu * per_sample_C.sum() / 2
        tol = problem.tol * 2 * alpha / (problem.nu * sum_without_fold(per_sample_C))
    # The error of a fold's margins, and the effect of its direction's error on each row.
    margin_error = tol + 4 * alpha * kernel_error
    squared_distance_to_support = np.where(y > 0, squared_distances[a], squared_distances[b])
    direction_error = np.sqrt(8 * margin_error * alpha * np.abs(squared_distance_to_support))
    is_support = (point_ids == point_ids[a]) | (point_ids == point_ids[b])
    is_outside_margin = y * values > 1 + direction_error + 4 * margin_error
    # The multiplier sum that the copies of each support vector can carry in any fold.
    capacity = min(sum_without_fold(per_sample_C[point_ids == point_ids[row]]) for row in (a, b))
    is_hard_margin = 0 < required_capacity < capacity / (1 + 4 * margin_error)
    if not (is_outside_margin[~is_support].all() and is_hard_margin and margin_error < 0.1):
        return None
    if not problem.is_convex and compute_min_eigenvalue(gram) < -kernel_error:
        return None
    return Bounded(values, 2 * margin_error * (1 + np.abs(values)))


def compute_three_row_held_out_values(
    problem: Problem,
    K: Bounded,
    pair: int,
    rows: Indices,
    sample_weights: Vector,
    max_alpha: float = np.inf,
) -> Bounded | None:
    """Return the cross-validated decision values of the three `rows` of `pair`, with bounds.

    Each fold trains on two rows, which has a closed form even with a soft margin. Returns None if
    rounding leaves the values undecided, if a fold's nu may be infeasible, or if a fold's
    multiplier exceeds `max_alpha`, which the fold's solver may not reach.
    """
    y = problem.pair_labels[rows, pair]
    block = np.ix_(rows, rows)
    gram = K.value[block]
    kernel_error = K.bound[block].max()
    scale = np.abs(gram).max()
    if scale <= 1e-30 or kernel_error > 1e-9 * scale:
        scale = np.abs(K.value).max()  # a block near zero is accurate relative to the whole kernel
    if not (kernel_error <= 1e-9 * scale and 1e-30 < scale < 1e30 and problem.tol < 2):
        return None
    values = -y  # the fold of the minority class's only row trains on the other class alone
    errors = np.zeros(3)
    for held_out in np.flatnonzero(y == np.sign(y.sum())):
        # The other two rows, with the positive one first.
        training = sorted({0, 1, 2} - {int(held_out)}, key=lambda row: -y[row])
        per_sample_C = problem.per_sample_C[rows[training]]
        upper_bound = per_sample_C.min()
        kernel_sums = gram[training[0]] - gram[training[1]]
        unconstrained_alpha = 2 / (kernel_sums[training] @ y[training])
        # Equal bounds made of different sample weights may round apart in the solver's own order.
        is_exact_tie = np.ptp(per_sample_C) == 0 and np.ptp(sample_weights[rows[training]]) == 0
        is_near_tie = not is_exact_tie and np.ptp(per_sample_C) < 1e-9 * upper_bound
        if problem.nu is None:
            # Two identical rows have an infinite `unconstrained_alpha`, so both reach the bound.
            alpha = min(unconstrained_alpha, upper_bound)
            is_infeasible = False
        else:
            alpha = unconstrained_alpha
            is_infeasible = bool(problem.nu * per_sample_C.sum() > 1.999 * upper_bound)
        if not 0 < alpha < max_alpha or is_near_tie or is_infeasible:
            return None
        # A row below its bound lies on the margin. If neither is, the intercept is the midpoint.
        margin_intercepts = y[training] - alpha * kernel_sums[training]
        is_free = per_sample_C > upper_bound
        intercept = margin_intercepts[is_free].sum() if is_free.any() else margin_intercepts.mean()
        values[held_out] = alpha * kernel_sums[held_out] + intercept
        errors[held_out] = FOLD_ERROR * alpha * scale * (1 + alpha * scale)
    return Bounded(values, errors) if errors.max() < 0.1 else None


def compute_platt_targets(y: Vector) -> Vector:
    """Return Platt's smoothed labels: (P + 1) / (P + 2) where `y` > 0, and else 1 / (N + 2).

    P and N count the positive and the negative rows, so that few rows never imply certainty.
    """
    class_sizes = (y[:, None] == y).sum(axis=1)
    targets: Vector = np.where(y > 0, class_sizes + 1, 1) / (class_sizes + 2)
    return targets


def compute_likelihood_gradient(values: Vector, y: Vector, slope: float, offset: float) -> Vector:
    """Return the gradient of the negative log-likelihood with respect to `slope` and `offset`.

    `values` holds the held-out decision values. Both components are zero at the optimum.
    """
    residuals = compute_platt_targets(y) - compute_pair_probabilities(values, slope, offset)
    return np.array([residuals @ values, residuals.sum()])


def compute_gradient_tolerance(
    held_out: Bounded, y: Vector, slope: float, offset: float, storage_error: float = 0.0
) -> Vector:
    """Return the absolute tolerance of both components of `compute_likelihood_gradient`.

    The tolerance is libsvm's stopping threshold plus the propagated error `held_out.bound`.
    `storage_error` is the relative error with which the subject stores `slope` and `offset`.
    """
    values, errors = held_out
    at_lower_end, probabilities, at_upper_end = compute_pair_probabilities(
        np.array([values - errors, values, values + errors]), slope, offset
    )
    abs_residuals = np.abs(compute_platt_targets(y) - probabilities)
    probability_errors = np.abs(at_upper_end - at_lower_end)
    # The derivative of the sigmoid is at most 1/4.
    probability_errors += storage_error * (np.abs(slope * values) + np.abs(offset)) / 4
    slope_error = probability_errors @ (np.abs(values) + errors) + abs_residuals @ errors
    offset_error = probability_errors.sum()
    return GRADIENT_THRESHOLD * (1 + 1e-9) + np.array([slope_error, offset_error])
