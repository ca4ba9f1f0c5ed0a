"""From pair values to probabilities: Platt's sigmoid, then Wu, Lin and Weng's pairwise coupling."""

import numpy as np
from scipy.special import expit

from .arrays import Matrix, Vector
from .decision import get_class_pairs

MIN_PROBABILITY = 1e-7  # libsvm keeps each pair probability this far from 0 and from 1


def compute_probabilities(
    pair_values: Matrix, slope: Vector, offset: Vector, n_classes: int
) -> Matrix:
    """Return the class probabilities, of shape (n_queries, `n_classes`).

    `pair_values` are the one-vs-one decision values, of shape (n_queries, n_pairs), in libsvm's
    sign convention even for two classes. `slope` and `offset` are scikit-learn's `probA_` and
    `probB_`.
    """
    pair_probabilities = compute_pair_probabilities(pair_values, slope, offset)
    probabilities, _ = couple_pairs(pair_probabilities, n_classes)
    return probabilities


def compute_pair_probabilities(
    pair_values: Matrix, slope: Vector | float, offset: Vector | float
) -> Matrix:
    """Return 1 / (1 + exp(`slope` * `pair_values` + `offset`)), Platt's sigmoid.

    Each entry is the probability of the first class of a class pair, given one of the two.
    """
    pair_probabilities: Matrix = expit(-(slope * pair_values + offset))
    return pair_probabilities


def couple_pairs(pair_probabilities: Matrix, n_classes: int) -> tuple[Matrix, Vector]:
    """Return the class probabilities p, and each query's stopping margin, by pairwise coupling.

    `pair_probabilities` has shape (n_queries, n_pairs), and p has (n_queries, `n_classes`). The
    iteration minimises the quadratic form p'Qp. libsvm stops long before convergence, even for two
    classes, so a port must repeat exactly these steps.

    The stopping margin is the smallest distance between the residual and the stopping threshold in
    any iteration. Only the error bounds use that margin.
    """
    # The last axis of each array is the query. A port can drop it, and loop over the queries.
    n_queries = len(pair_probabilities)
    i, j = get_class_pairs(n_classes)
    r = np.zeros((n_classes, n_classes, n_queries))  # r[i, j]: the probability that i beats j
    r[i, j] = pair_probabilities.T.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    r[j, i] = 1 - r[i, j]
    Q = -r * r.swapaxes(0, 1)  # Q[i, j] = -r[i, j] * r[j, i]
    Q[range(n_classes), range(n_classes)] = (r * r).sum(axis=0)  # Q[i, i] = Σ_j r[j, i]²

    p = np.full((n_classes, n_queries), 1 / n_classes)
    threshold = 0.005 / n_classes
    is_active = np.ones(n_queries, dtype=bool)
    stopping_margin = np.full(n_queries, np.inf)
    for _ in range(max(100, n_classes)):
        Qp = (Q * p).sum(axis=1)
        pQp = (p * Qp).sum(axis=0)
        residual = np.abs(Qp - pQp).max(axis=0)
        stopping_margin = np.minimum(stopping_margin, np.abs(residual - threshold))
        is_active &= residual >= threshold
        if not is_active.any():
            break
        # One sweep: update each p[c], renormalise p, and keep Qp and pQp up to date.
        for c in range(n_classes):
            step = is_active * (pQp - Qp[c]) / Q[c, c]
            total = 1 + step
            pQp = (pQp + step * (step * Q[c, c] + 2 * Qp[c])) / total / total
            Qp = (Qp + step * Q[c]) / total
            p[c] += step
            p /= total
    return p.T, stopping_margin
