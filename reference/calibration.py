"""From a classifier's output to the probabilities of `CalibratedClassifierCV`.

    response --> scores --calibrators--> class weights --normalise--> probabilities --> mean

A calibrated model has one *member* per fold with `ensemble=True`, and otherwise just one. A member
is a fitted classifier and its calibrators. Its *response* is the classifier's `decision_function`,
or from scikit-learn 1.10 on its `predict_proba` if it has that method.
"""

from typing import TypedDict

import numpy as np
from scipy.special import expit, logit

from .arrays import Indices, Matrix


class Calibration(TypedDict):
    """The fitted calibrators of one member."""

    method: str  # "sigmoid", "isotonic" or "temperature"
    response_method: str  # "decision_function" or "predict_proba"
    # One entry per calibrator. Sigmoid: (slope, offset). Temperature: the inverse temperature.
    # Isotonic: (thresholds, probabilities), each padded to a common length with its last value.
    parameters: Matrix
    class_indices: Indices  # the classifier's classes among the model's: a fold may lack some
    n_classes: int  # of the model


def compute_calibrator_scores(response: Matrix, calibration: Calibration) -> Matrix:
    """Return the classifier output `response`, converted to the input of `calibration`.

    The result has one column per class, or a single column for two classes. Decision values are
    unchanged, and so are probabilities for the isotonic method. Other probabilities become logits.
    """
    scores = np.asarray(response, dtype=np.float64).reshape(len(response), -1)
    if calibration["response_method"] == "decision_function":
        return scores
    is_binary = scores.shape[1] == 2
    scores = scores[:, 1:] if is_binary else scores
    if calibration["method"] == "isotonic":
        return scores
    epsilon = float(np.finfo(response.dtype).eps)
    scores = scores.clip(epsilon, 1 - epsilon)
    if calibration["method"] == "sigmoid":
        return np.asarray(logit(scores))
    return np.asarray(logit(scores) / 2 if is_binary else np.log(scores))


def apply_sigmoids(scores: Matrix, parameters: Matrix) -> Matrix:
    """Return 1 / (1 + exp(slope * `scores` + offset)), with one column per sigmoid.

    Each row of `parameters` is the `(slope, offset)` of one sigmoid.
    """
    slopes, offsets = parameters.T
    return np.asarray(expit(-(slopes * scores[:, : len(parameters)] + offsets)))


def apply_isotonic_curves(scores: Matrix, parameters: Matrix) -> Matrix:
    """Return `scores` interpolated linearly, with one column per curve in `parameters`.

    A curve is constant below its first threshold and above its last.
    """
    return np.column_stack([np.interp(scores[:, c], *curve) for c, curve in enumerate(parameters)])


def expand_logits(scores: Matrix) -> Matrix:
    """Return one logit per class: (-s, s) for a single column s of `scores`, and else `scores`."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def apply_temperature(scores: Matrix, parameters: Matrix) -> Matrix:
    """Return the softmax numerators exp(`parameters[0]` * logit) for the logits of `scores`.

    `parameters[0]` is the inverse temperature. Each row is divided by its maximum.
    """
    logits = parameters[0] * expand_logits(scores)
    return np.asarray(np.exp(logits - logits.max(axis=1, keepdims=True)))


def assign_to_classes(values: Matrix, calibration: Calibration) -> Matrix:
    """Return the calibrators' outputs `values` as class weights, of shape (n_queries, n_classes).

    With two classes, `values` is the weight of the second class, and 1 - `values` that of the
    first. Otherwise, a class that has no calibrator in `calibration` has weight 0.
    """
    if calibration["n_classes"] == 2:
        return np.hstack([1 - values, values])
    weights = np.zeros((len(values), calibration["n_classes"]))
    weights[:, calibration["class_indices"][: values.shape[1]]] = values
    return weights


def compute_calibrated_weights(scores: Matrix, calibration: Calibration) -> Matrix:
    """Return the unnormalised probabilities that `calibration` gives `scores`.

    The shape is (n_queries, n_classes).
    """
    if calibration["method"] == "temperature":
        return apply_temperature(scores, calibration["parameters"])
    is_sigmoid = calibration["method"] == "sigmoid"
    apply_calibrators = apply_sigmoids if is_sigmoid else apply_isotonic_curves
    return assign_to_classes(apply_calibrators(scores, calibration["parameters"]), calibration)


def normalize_weights(weights: Matrix) -> Matrix:
    """Return each row of `weights` divided by its sum. A row of zeros becomes uniform."""
    weights = np.where(weights.any(axis=1, keepdims=True), weights, 1.0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def compute_member_probabilities(response: Matrix, calibration: Calibration) -> Matrix:
    """Return the probabilities that `calibration` gives the classifier output `response`.

    The shape is (n_queries, n_classes).
    """
    scores = compute_calibrator_scores(response, calibration)
    return normalize_weights(compute_calibrated_weights(scores, calibration))


def average_probabilities(*member_probabilities: Matrix) -> Matrix:
    """Return the calibrated `predict_proba`: the elementwise mean of `member_probabilities`."""
    return np.asarray(np.mean(member_probabilities, axis=0))


def find_most_probable_class(probabilities: Matrix) -> Indices:
    """Return the index of the first maximum in each row of `probabilities`.

    This is the class of the calibrated `predict`, which may differ from the class that the
    uncalibrated classifier predicts.
    """
    return np.asarray(probabilities.argmax(axis=1))
