"""The conditions under which a calibrator of `CalibratedClassifierCV` is the optimum.

`scores` holds the calibrator's input for the held-out rows, and `weights` their sample weights.
`is_positive` marks the rows of the calibrator's class. docs/calibration.md derives the tolerances.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from ..reference.arrays import Indices, Mask, Matrix, Vector
from ..reference.bounds.rounding import Precision
from ..reference.calibration import expand_logits

SIGMOID_GRADIENT_THRESHOLD = 1e-5  # BFGS's `gtol`, up to release 1.3. L-BFGS-B's is 1e-6
SIGMOID_DECREASE_THRESHOLD = 128  # L-BFGS-B's `ftol`, in unit roundoffs
MAX_UNSCALED_SCORE = 30  # at or above this magnitude, the scores are divided by their maximum
MAX_LOG_INVERSE_TEMPERATURE = 10.0  # the search interval is symmetric about 0
BRENT_RELATIVE_STEP = 1.5e-8  # SciPy's shortest step in the bounded search, relative to the point


def compute_sigmoid_targets(is_positive: Mask, weights: Vector) -> Vector:
    """Return Platt's targets: (P + 1) / (P + 2) where `is_positive`, and else 1 / (N + 2).

    P and N are the sums of `weights` over the positive and the negative rows.
    """
    positive_sum = weights[is_positive].sum()
    negative_sum = weights[~is_positive].sum()
    return np.where(is_positive, (positive_sum + 1) / (positive_sum + 2), 1 / (negative_sum + 2))


def compute_sigmoid_gradient(
    scores: Vector, targets: Vector, weights: Vector, parameters: Vector
) -> Vector:
    """Return the gradient of Platt's loss with respect to `parameters`, a slope and an offset.

    The loss is the cross-entropy between `targets` and the sigmoid of `scores`, weighted by
    `weights`.
    """
    residuals = weights * (targets - expit(-(parameters[0] * scores + parameters[1])))
    return np.array([residuals @ scores, residuals.sum()])


def compute_sigmoid_tolerance(scores: Vector, weights: Vector, precision: Precision) -> Vector:
    """Return the absolute tolerance of both components of `compute_sigmoid_gradient`.

    The optimiser stops if the gradient or the decrease in the loss is below a threshold. A line
    search decreases the loss by at least |gradient|² cos²(angle) / (2 * curvature), where the angle
    is between the step and the gradient. For a quasi-Newton step, cos² is at least 1 / condition
    number. `scores` and `weights` bound the curvature, and `precision` scales the threshold of the
    decrease. The result is infinite if the tolerance reaches 1% of the sum of `weights`.
    """
    max_score = np.abs(scores).max()
    scales = np.array([max_score if max_score >= MAX_UNSCALED_SCORE else 1.0, 1.0])
    design = np.column_stack([scores, np.ones_like(scores)]) / scales
    # A sigmoid's derivative is at most 1/4, so this bounds the Hessian at any parameters.
    min_curvature, max_curvature = np.linalg.eigvalsh((design.T * weights) @ design / 4)
    # Equal scores leave one direction without curvature, but also without gradient.
    is_constant = np.ptp(scores[weights > 0]) == 0
    condition = 1.0 if is_constant else max_curvature / max(min_curvature, precision.tiny)
    max_loss = max(weights.sum() * np.log(2), 1)
    decrease = SIGMOID_DECREASE_THRESHOLD * precision.unit_roundoff * max_loss
    tolerance = SIGMOID_GRADIENT_THRESHOLD + np.sqrt(2 * max_curvature * condition * decrease)
    # No residual exceeds its weight, so a tolerance near their sum decides nothing.
    return np.asarray(scales * (tolerance if tolerance < weights.sum() / 100 else np.inf))


def fit_isotonic_curve(scores: Vector, is_positive: Mask, weights: Vector) -> Matrix:
    """Return the isotonic regression of `is_positive` on `scores`, weighted by `weights`.

    Row 0 has the distinct `scores` of positive weight, and row 1 the fitted probabilities. The fit
    at i is the maximum over j <= i of the minimum over k >= i of the mean from j to k. This formula
    shares no step with the pool-adjacent-violators algorithm that scikit-learn uses.
    """
    is_used = weights > 0
    thresholds, indices = np.unique(scores[is_used], return_inverse=True)
    is_upper = np.triu(np.ones((len(thresholds), len(thresholds)), bool))
    totals, positives = (
        (is_upper * np.bincount(indices, values[is_used])).cumsum(axis=1)
        for values in (weights, weights * is_positive)
    )
    means = positives / np.where(is_upper, totals, 1)  # means[j, k], for j <= k
    minima = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    return np.array([thresholds, np.where(is_upper, minima, 0).max(axis=0)])


def has_near_ties(scores: Vector, precision: Precision) -> bool:
    """Return whether two distinct `scores` differ by less than twice the resolution of `precision`.

    scikit-learn's isotonic regression may merge such scores into one threshold.
    """
    resolution = 1e-6 if precision.storage_error else 1e-15  # `np.finfo(dtype).resolution`
    return bool((np.diff(np.unique(scores)) < 2 * resolution).any())


def compute_temperature_loss(
    scores: Matrix, class_indices: Indices, weights: Vector, inverse_temperature: float
) -> float:
    """Return the mean cross-entropy of softmax(`inverse_temperature` * logits of `scores`).

    `class_indices` has the true class of each row, and `weights` its weight in the mean.
    """
    logits = expand_logits(scores)
    margins = logits - logits[np.arange(len(logits)), class_indices][:, None]
    losses = np.logaddexp.reduce(inverse_temperature * margins, axis=1)
    return float(weights @ losses / weights.sum())


def find_inverse_temperature(scores: Matrix, class_indices: Indices, weights: Vector) -> float:
    """Return the inverse temperature that minimises `compute_temperature_loss` on the arguments.

    Its logarithm is limited to ±MAX_LOG_INVERSE_TEMPERATURE. The loss is convex in the inverse
    temperature, so the minimum is at the root of the derivative or at an endpoint.
    """
    logits = expand_logits(scores)
    margins = logits - logits[np.arange(len(logits)), class_indices][:, None]

    def compute_derivative(logarithm: float) -> float:
        terms = np.exp(np.exp(logarithm) * (margins - margins.max(axis=1, keepdims=True)))
        return float(weights @ ((terms * margins).sum(axis=1) / terms.sum(axis=1)))

    limit = MAX_LOG_INVERSE_TEMPERATURE
    if compute_derivative(-limit) >= 0:
        return float(np.exp(-limit))
    if compute_derivative(limit) <= 0:
        return float(np.exp(limit))
    return float(np.exp(brentq(compute_derivative, -limit, limit, maxiter=500)))


def compute_temperature_tolerance(
    scores: Matrix, class_indices: Indices, weights: Vector, optimum: float, precision: Precision
) -> float:
    """Return the absolute tolerance of `compute_temperature_loss` above its value at `optimum`.

    `optimum` is the optimal inverse temperature. Brent's method stops within four times its minimum
    step size of the minimum of the loss, which is rounded at `precision`.
    """
    step = BRENT_RELATIVE_STEP * MAX_LOG_INVERSE_TEMPERATURE + 128 * precision.unit_roundoff
    at_optimum, *nearby = (
        compute_temperature_loss(scores, class_indices, weights, optimum * np.exp(offset))
        for offset in (0, -4 * step, 4 * step)
    )
    magnitude = optimum * np.abs(scores).max() + np.log(scores.shape[1] + 1)
    rounding = 4 * precision.accumulate_error(len(scores) + 8.0) * magnitude
    return float(max(nearby) - at_optimum + rounding)
