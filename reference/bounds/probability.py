"""Probabilities with their error bounds. The constants here are measured, not proved."""

import numpy as np

from ..arrays import Vector
from ..probability import compute_pair_probabilities, couple_pairs
from .rounding import Bounded, Precision


def compute_bounded_probabilities(
    pairs: Bounded, slope: Vector, offset: Vector, n_classes: int, precision: Precision
) -> Bounded:
    """Return the class probabilities and their absolute error bound at `precision`.

    Each has shape (n_queries, `n_classes`). `pairs` has the one-vs-one values and their bounds.
    `slope` and `offset` are the parameters of each class pair's Platt sigmoid.
    """
    pair_probabilities = compute_pair_probabilities(pairs.value, slope, offset)
    probabilities, stopping_margin = couple_pairs(pair_probabilities, n_classes)

    logit_magnitude = np.abs(slope * pairs.value) + np.abs(offset)
    logit_error = np.abs(slope) * pairs.bound + 8 * precision.unit_roundoff * logit_magnitude
    derivative = pair_probabilities * (1 - pair_probabilities)
    pair_error = (derivative + precision.unit_roundoff) * np.expm1(logit_error)
    bound = 8 * n_classes * precision.unit_roundoff + 2 * pair_error.sum(axis=1)
    # Where rounding could change the stopping test, one sweep more or fewer is equally correct.
    bound[~(stopping_margin > bound)] = np.inf
    return Bounded(probabilities, np.repeat(bound[:, None], n_classes, axis=1))
