"""Votes that rounding can flip, and the classes that can then win."""

import numpy as np

from ..arrays import Indices, Mask, Matrix, Vector, to_dense
from ..decision import compute_one_vs_one, sum_per_class


def compute_vote_range(
    first_wins: Mask, ambiguous_mask: Mask, n_classes: int
) -> tuple[Matrix, Matrix]:
    """Return each class's minimum and maximum vote count, each of shape (n_queries, `n_classes`).

    Both masks have shape (n_queries, n_pairs). A class pair in `ambiguous_mask` may vote for either
    class. Any other pair votes for its first class if `first_wins`, and else for its second.
    """
    is_certain = ~ambiguous_mask
    min_votes = sum_per_class(first_wins & is_certain, ~first_wins & is_certain, n_classes)
    return min_votes, min_votes + sum_per_class(ambiguous_mask, ambiguous_mask, n_classes)


def find_possible_winners(min_scores: Matrix, max_scores: Matrix) -> Mask:
    """Return a mask of the classes that can have the highest score in their row.

    Each score lies between `min_scores` and `max_scores`, of shape (n_queries, n_classes). The
    lowest class index wins a tie.
    """
    is_earlier = np.tri(min_scores.shape[1], k=-1, dtype=bool)
    candidate = max_scores[:, :, None]
    opponent = min_scores[:, None, :]
    return np.asarray(np.where(is_earlier, candidate > opponent, candidate >= opponent).all(axis=2))


def find_exact_sums(K: Matrix, dual_coef: Matrix, intercept: Vector, n_support: Indices) -> Mask:
    """Return a mask of the one-vs-one values that do not depend on summation order.

    The arguments are those of `compute_one_vs_one`, and the mask has shape (n_queries, n_pairs). A
    value qualifies if it has at most two nonzero terms, or if its entries of `K`, `dual_coef` and
    `intercept` are all multiples of 1/1024 within [-1024, 1024], so that nothing rounds. A zero
    among these values is an exact tie.
    """

    def count_terms(kernel_mask: Mask, coef_mask: Mask, intercept_mask: Mask) -> Matrix:
        return compute_one_vs_one(
            to_dense(kernel_mask), to_dense(coef_mask), to_dense(intercept_mask), n_support
        )

    inexact_count = count_terms(
        find_non_fixed_point_values(K), dual_coef != 0, find_non_fixed_point_values(intercept)
    )
    inexact_count += count_terms(
        K != 0, find_non_fixed_point_values(dual_coef), find_non_fixed_point_values(intercept)
    )
    nonzero_count = count_terms(K != 0, dual_coef != 0, intercept != 0)
    return np.asarray((nonzero_count <= 2) | (inexact_count == 0))


def find_non_fixed_point_values(values: Matrix) -> Mask:
    """Return a mask of the `values` that are not multiples of 1/1024 within [-1024, 1024]."""
    return np.asarray((values * 1024 % 1 != 0) | (np.abs(values) > 1024))


def find_exact_linear_values(
    queries: Matrix,
    support_vectors: Matrix,
    dual_coef: Matrix,
    intercept: Vector,
    n_support: Indices,
) -> Mask:
    """Return a mask of a linear kernel's one-vs-one values that no implementation has to round.

    The mask has shape (n_queries, n_pairs). A value qualifies if all factors of its nonzero terms
    are multiples of 1/16 within [-64, 64], and the terms' magnitudes sum to less than 2048. Each
    factor is then exact in six decimal digits, and each intermediate result in float32, also if the
    implementation first sums the support vectors into `coef_`.
    """

    def compute_magnitudes(values: Matrix) -> Matrix:
        is_short = (values * 16 % 1 == 0) & (np.abs(values) <= 64)
        return np.where(is_short, np.abs(values), 2.0**24)  # which disqualifies any nonzero term

    K = compute_magnitudes(queries) @ compute_magnitudes(support_vectors).T
    sums = compute_one_vs_one(
        K, compute_magnitudes(dual_coef), compute_magnitudes(intercept), n_support
    )
    return np.asarray(sums < 2048)
