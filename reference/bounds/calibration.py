"""Calibrated probabilities with their error bounds.

Every calibrator is monotonic, so the ends of a score's interval give the ends of its output's. This
needs no derivative, and so holds across the steps of an isotonic curve and for any size of error.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from ..arrays import Mask, Matrix
from ..calibration import (
    Calibration,
    apply_isotonic_curves,
    assign_to_classes,
    average_probabilities,
    compute_calibrator_scores,
    compute_member_probabilities,
    expand_logits,
)
from .rounding import Bounded, Precision
from .votes import find_possible_winners

type Interval = tuple[Matrix, Matrix]  # the lower ends and the upper ends


@np.errstate(all="ignore")
def compute_bounded_calibration(
    responses: Sequence[Bounded], calibrations: Sequence[Calibration], precision: Precision
) -> Bounded:
    """Return the calibrated `predict_proba` and its error bound at `precision`.

    Each has shape (n_queries, n_classes). `responses` has the output of each member classifier with
    its error bound, and `calibrations` has the calibrators of each.
    """
    members = [
        compute_bounded_member(response, calibrations[index], precision)
        for index, response in enumerate(responses)
    ]
    mean = average_probabilities(*(member.value for member in members))
    bound = average_probabilities(*(member.bound for member in members))
    return Bounded(
        mean, bound + 2 * precision.accumulate_error(len(members) + 1.0) * (mean + bound)
    )


@np.errstate(all="ignore")
def compute_bounded_member(
    response: Bounded, calibration: Calibration, precision: Precision
) -> Bounded:
    """Return `compute_member_probabilities(response, calibration)` with its error bound.

    The bound is for `precision`, and has shape (n_queries, n_classes). It is infinite in each row
    where the value or the bound of `response` is not finite.
    """
    probabilities = compute_member_probabilities(response.value, calibration)
    scores = compute_bounded_scores(response, calibration, precision)
    lower, upper = normalize_interval(*compute_weight_interval(scores, calibration, precision))
    bound = np.maximum(upper - probabilities, probabilities - lower)
    # The sum and the division round, in the subject, the reference and the interval.
    bound += 3 * precision.accumulate_error(probabilities.shape[1] + 1.0) * upper + precision.tiny
    is_finite = np.isfinite(response.value + response.bound).reshape(len(bound), -1).all(axis=1)
    return Bounded(probabilities, np.where(is_finite[:, None] & (bound == bound), bound, np.inf))


def compute_bounded_scores(
    response: Bounded, calibration: Calibration, precision: Precision
) -> Bounded:
    """Return `compute_calibrator_scores(response, calibration)`, with its bound at `precision`."""
    scores = compute_calibrator_scores(response.value, calibration)
    if calibration["response_method"] == "decision_function":
        return Bounded(
            scores, np.broadcast_to(response.bound, response.value.shape).reshape(scores.shape)
        )
    lower = compute_calibrator_scores(response.value - response.bound, calibration)
    upper = compute_calibrator_scores(response.value + response.bound, calibration)
    bound = np.maximum(upper - scores, scores - lower)
    if calibration["method"] != "isotonic":
        # A subject may first divide a row by its geometric mean, which the softmax cancels.
        magnitude = 1 + np.abs(scores).max(axis=1, keepdims=True)
        bound += 4 * precision.library_error * magnitude
    return Bounded(scores, bound)


def compute_weight_interval(
    scores: Bounded, calibration: Calibration, precision: Precision
) -> Interval:
    """Return `(lower, upper)` bounds on `compute_calibrated_weights(scores, calibration)`.

    They cover `scores.bound` and rounding at `precision`, up to a positive factor for each row.
    """
    parameters = calibration["parameters"]
    if calibration["method"] == "temperature":
        return compute_temperature_interval(scores, parameters, precision)
    scores = Bounded(*(array[:, : len(parameters)] for array in scores))
    is_sigmoid = calibration["method"] == "sigmoid"
    compute_interval = compute_sigmoid_interval if is_sigmoid else compute_isotonic_interval
    ends = [
        assign_to_classes(end.clip(0, 1), calibration)
        for end in compute_interval(scores, parameters, precision)
    ]
    lower, upper = np.minimum(*ends), np.maximum(*ends)
    if calibration["n_classes"] == 2:  # 1 - p has the absolute error of p, however small it is
        upper[:, 0] += 2 * precision.unit_roundoff
    return lower, upper


def compute_sigmoid_interval(scores: Bounded, parameters: Matrix, precision: Precision) -> Interval:
    """Return `(lower, upper)` bounds on `apply_sigmoids(scores, parameters)`.

    They cover `scores.bound` and rounding at `precision`.
    """
    slopes, offsets = parameters.T
    logits = -(slopes * scores.value + offsets)
    propagated_error = np.abs(slopes) * scores.bound
    magnitude = np.abs(slopes * scores.value) + np.abs(offsets) + propagated_error
    error = propagated_error + compute_relative_error(3, precision) * magnitude
    return widen_exponentials(expit(logits - error), expit(logits + error), precision)


def compute_isotonic_interval(
    scores: Bounded, parameters: Matrix, precision: Precision
) -> Interval:
    """Return `(lower, upper)` bounds on `apply_isotonic_curves(scores, parameters)`.

    They cover `scores.bound` and rounding at `precision`. An interpolation adds no terms of
    opposite signs, so its error is relative, and a zero is exact.
    """
    # Rounding the thresholds is equivalent to perturbing the score by at most the same error.
    error = scores.bound + precision.storage_error * np.abs(parameters[:, 0]).max(axis=1)
    error = np.where(error > 0, error + np.spacing(np.abs(scores.value)), 0)
    lower = apply_isotonic_curves(scores.value - error, parameters)
    upper = apply_isotonic_curves(scores.value + error, parameters)
    relative_error = compute_relative_error(6, precision)
    return lower * (1 - relative_error), upper * (1 + relative_error)


def compute_temperature_interval(
    scores: Bounded, parameters: Matrix, precision: Precision
) -> Interval:
    """Return `(lower, upper)` bounds on `apply_temperature(scores, parameters)`.

    They cover `scores.bound` and rounding at `precision`, up to a positive factor for each row.
    """
    logits = parameters[0] * expand_logits(scores.value)
    error = parameters[0] * np.abs(expand_logits(scores.bound))
    magnitude = np.abs(logits) + np.abs(logits).max(axis=1, keepdims=True) + error
    error = error + compute_relative_error(3, precision) * magnitude
    shifted = logits - (logits + error).max(axis=1, keepdims=True)
    return widen_exponentials(np.exp(shifted - error), np.exp(shifted + error), precision)


def compute_relative_error(operation_count: float, precision: Precision) -> float:
    """Return a bound on the relative difference between two evaluations of one formula.

    Each evaluation takes `operation_count` operations at `precision`.
    """
    return 2 * precision.accumulate_error(operation_count) + precision.storage_error


def widen_exponentials(lower: Matrix, upper: Matrix, precision: Precision) -> Interval:
    """Return `lower` and `upper`, widened by the rounding error of `exp` or `expit` at `precision`.

    `expit` may return 0 if its internal `exp` overflows, which is an absolute error of 1 /
    `precision.huge`.
    """
    relative_error = 2 * precision.library_error + compute_relative_error(2, precision)
    underflow = 1 / precision.huge
    lower = np.maximum(lower * (1 - relative_error) - underflow, 0)
    return lower, upper * (1 + relative_error) + underflow


def normalize_interval(lower: Matrix, upper: Matrix) -> Interval:
    """Return lower and upper bounds on `normalize_weights` for weights from `lower` to `upper`.

    A class's probability is minimal where its weight is minimal and all other weights are maximal.
    """
    n_classes = lower.shape[1]
    others = 1 - np.eye(n_classes)
    other_upper = upper @ others
    # Without any other weight, a positive weight of any size gives 1.
    min_probabilities = np.where(other_upper > 0, lower / (lower + other_upper), upper > 0)
    max_probabilities = np.where(upper > 0, upper / (upper + lower @ others), 0)
    can_be_uniform = ~lower.any(axis=1, keepdims=True)
    is_uniform = ~upper.any(axis=1, keepdims=True)
    min_probabilities = np.where(
        can_be_uniform, np.minimum(min_probabilities, 1 / n_classes), min_probabilities
    )
    max_probabilities = np.where(
        can_be_uniform, np.maximum(max_probabilities, 1 / n_classes), max_probabilities
    )
    return np.where(is_uniform, 1 / n_classes, min_probabilities), max_probabilities


def find_possible_calibrated_classes(probabilities: Bounded) -> Mask:
    """Return a mask of the classes that can be most probable within `probabilities.bound`.

    The shape is (n_queries, n_classes).
    """
    values = np.nan_to_num(probabilities.value)
    return find_possible_winners(values - probabilities.bound, values + probabilities.bound)
