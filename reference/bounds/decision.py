"""Error bounds of pair values and one-vs-rest scores."""

import numpy as np

from ..arrays import Indices, Matrix, Vector
from ..decision import compute_one_vs_one, sum_per_class
from .rounding import Bounded, Precision


def compute_one_vs_one_error(
    K: Bounded, dual_coef: Matrix, intercept: Vector, n_support: Indices, precision: Precision
) -> Matrix:
    """Return the absolute error bound of `compute_one_vs_one`, of shape (n_queries, n_pairs).

    `K` has the kernel values and their bounds; `dual_coef`, `intercept` and `n_support` are the
    model's. The result covers `K.bound` and the rounding of the sum at `precision`, and is infinite
    where the sum can overflow.
    """
    abs_coef = np.abs(dual_coef)
    abs_kernel = np.abs(K.value)
    zero_intercept = np.zeros_like(intercept)
    unit_kernel = np.ones((1, dual_coef.shape[1]))
    if precision.storage_error:  # a nonzero coefficient may underflow when it is stored
        abs_coef = abs_coef + (abs_coef > 0) * (precision.tiny / precision.storage_error)
    abs_sum = compute_one_vs_one(abs_kernel, abs_coef, np.abs(intercept), n_support)
    propagated_error = compute_one_vs_one(K.bound, abs_coef, zero_intercept, n_support)
    term_count = compute_one_vs_one(unit_kernel, np.sign(abs_coef), zero_intercept + 1, n_support)
    relative_error = 2 * precision.accumulate_error(term_count) + precision.storage_error
    max_abs_sum = abs_sum + propagated_error
    # The last factor covers the rounding of the bound itself.
    bound: Matrix = (propagated_error + relative_error * max_abs_sum) * (1 + 1e-9)
    bound += 2 * term_count * precision.tiny
    bound[~(max_abs_sum < precision.huge)] = np.inf
    if precision.storage_error:
        # A factor can overflow the subject's type although its product, in float64, is small.
        max_kernel = (abs_kernel + K.bound).max(axis=1, initial=0)
        coef_sums = compute_one_vs_one(unit_kernel, abs_coef, zero_intercept, n_support)[0]
        bound[~(max_kernel < precision.huge)] = np.inf
        bound[:, coef_sums >= precision.huge] = np.inf
    return bound


def compute_one_vs_rest_error(pairs: Bounded, n_classes: int, precision: Precision) -> Matrix:
    """Return the absolute error bound of the one-vs-rest scores, computed at `precision`.

    `pairs` has the one-vs-one values and their bounds. The result has shape (n_queries,
    `n_classes`), and assumes that rounding changes no vote.
    """
    relative_error = 2 * precision.accumulate_error(float(n_classes))
    pair_error = pairs.bound + relative_error * np.abs(pairs.value)
    sum_error = sum_per_class(pair_error, pair_error, n_classes)
    sums = sum_per_class(pairs.value, -pairs.value, n_classes)
    # The confidence s / (3(|s| + 1)) is steepest where |s| is smallest.
    min_abs_sum = np.maximum(np.abs(sums) - sum_error, 0)
    confidence_error = sum_error / (3 * (1 + min_abs_sum) * (1 + min_abs_sum))
    # Its three operations round, and so does the addition of the votes.
    bound: Matrix = confidence_error + 4 * precision.unit_roundoff * n_classes
    return bound
