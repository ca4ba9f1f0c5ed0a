"""From kernel values to pair values, and from those to votes, scores and the winning class.

`pair_values` has shape (n_queries, n_pairs), and is positive where a pair's first class wins.
"""

from functools import cache
from typing import Any

import numpy as np

from .arrays import Indices, Mask, Matrix, Vector


@cache
def get_class_pairs(n_classes: int) -> tuple[Indices, Indices]:
    """Return the arrays of first and second class indices of all pairs of `n_classes` classes.

    The order is (0, 1), (0, 2), ..., (1, 2), ...
    """
    first, second = np.triu_indices(n_classes, 1)
    return first, second


def compute_one_vs_one(
    K: Matrix, dual_coef: Matrix, intercept: Vector, n_support: Indices
) -> Matrix:
    """Return the pair values for `K`, of shape (n_queries, n_support_vectors).

    The value of pair (i, j) is the sum of
        dual_coef[j - 1, s] * K[query, s] over the support vectors s of class i,
        dual_coef[i, s] * K[query, s] over the support vectors s of class j,
        and the pair's `intercept`.
    `dual_coef` has one row per opposing class. A class does not oppose itself, hence j - 1.
    """
    n_classes = len(n_support)
    starts = [0, *n_support.cumsum().tolist()]
    class_slices = [slice(starts[c], starts[c + 1]) for c in range(n_classes)]
    # Indexed by class, row of `dual_coef` and query.
    kernel_sums = np.array([dual_coef[:, columns] @ K[:, columns].T for columns in class_slices])
    i, j = get_class_pairs(n_classes)
    pair_values: Matrix = (kernel_sums[i, j - 1] + kernel_sums[j, i]).T + intercept
    return pair_values


def convert_signs(values: Any, n_classes: int) -> Any:
    """Return `values` converted between libsvm's signs and scikit-learn's, in either direction.

    With two classes scikit-learn negates them, so that a positive value means the second class.
    """
    return -values if n_classes == 2 else values


def sum_per_class(to_first: Matrix | Mask, to_second: Matrix | Mask, n_classes: int) -> Matrix:
    """Return each class's total over its pairs, of shape (n_queries, n_classes).

    Pair p = (i, j) adds `to_first[:, p]` to class i, and `to_second[:, p]` to class j.
    """
    i, j = get_class_pairs(n_classes)
    contributions = np.zeros((len(to_first), n_classes, n_classes))
    contributions[:, i, j] = to_first
    contributions[:, j, i] = to_second
    totals: Matrix = contributions.sum(axis=2)
    return totals


def count_votes(first_wins: Mask, n_classes: int) -> Matrix:
    """Return each class's vote count, of shape (n_queries, n_classes).

    `first_wins` has shape (n_queries, n_pairs), and is true where a pair's first class wins.
    """
    return sum_per_class(first_wins, ~first_wins, n_classes)


def find_vote_winner(pair_values: Matrix, n_classes: int) -> Indices:
    """Return, for each row of `pair_values`, the index of the first class with the most votes.

    A pair value of exactly zero votes for the pair's second class.
    """
    winners: Indices = count_votes(pair_values > 0, n_classes).argmax(axis=1)
    return winners


def compute_confidence(pair_values: Matrix, n_classes: int) -> Matrix:
    """Return s / (3(|s| + 1)) for each class, where s is the sum of the class's `pair_values`.

    A value is negated where the class is its pair's second. The result lies in (-1/3, 1/3), so it
    breaks a vote tie but never outweighs a vote.
    """
    sums = sum_per_class(pair_values, -pair_values, n_classes)
    confidence: Matrix = sums / (3 * (np.abs(sums) + 1))
    return confidence


def compute_one_vs_rest(pair_values: Matrix, n_classes: int) -> Matrix:
    """Return votes plus confidence for `pair_values`, of shape (n_queries, n_classes).

    Unlike in `find_vote_winner`, a pair value of exactly zero votes for the pair's first class.
    """
    return count_votes(pair_values >= 0, n_classes) + compute_confidence(pair_values, n_classes)


def find_score_winner(pair_values: Matrix, n_classes: int) -> Indices:
    """Return, for each row of `pair_values`, the first class index with the highest ovr score.

    This is `predict` under `break_ties=True`, which scikit-learn ignores with two classes.
    """
    if n_classes == 2:
        return find_vote_winner(pair_values, n_classes)
    winners: Indices = compute_one_vs_rest(pair_values, n_classes).argmax(axis=1)
    return winners
