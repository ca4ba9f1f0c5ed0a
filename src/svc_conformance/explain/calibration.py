"""Recomputing the `CalibratedClassifierCV` that ends a saved model, from its SVCs' steps."""

from dataclasses import dataclass

import numpy as np

from ..models.predictors.base import Predictions
from ..models.predictors.estimator import EstimatorPredictor
from ..reference.bounds.calibration import (
    compute_bounded_calibration,
    find_possible_calibrated_classes,
)
from ..reference.bounds.outputs import find_tied_labels
from ..reference.bounds.rounding import Bounded
from ..reference.calibration import (
    Calibration,
    compute_calibrator_scores,
    compute_member_probabilities,
    find_most_probable_class,
)
from ..reference.model import format_decisions
from ..reference.probability import compute_probabilities
from .comparison import Comparison, Step, compare_labels, compare_numbers
from .trace import CalibrationTrace, SvcEvaluation


@dataclass(frozen=True)
class CalibrationEvaluation:
    """The calibration of all queries of a batch."""

    calibrations: list[Calibration]  # one per member
    responses: list[Bounded]
    predictions: Predictions
    probabilities: Bounded
    comparisons: dict[Step, Comparison]


def compute_response(svc: SvcEvaluation, response_method: str) -> Bounded:
    """Return the reference's value and bound for the method `response_method` of `svc`."""
    values = svc.tolerance.pairs.value
    n_classes = len(svc.model.classes)
    if response_method == "predict_proba":
        assert svc.model.sigmoids is not None
        probabilities = compute_probabilities(values, *svc.model.sigmoids, n_classes)
        return Bounded(probabilities, svc.tolerance.get_bound("proba"))
    shape = svc.model.decision_function_shape
    bound = svc.tolerance.get_bound_with_flips(shape)
    return Bounded(format_decisions(values, n_classes, shape), bound)


@np.errstate(all="ignore")
def evaluate_calibration(
    model: EstimatorPredictor, predictions: Predictions, svcs: list[SvcEvaluation]
) -> CalibrationEvaluation:
    """Recompute the `predictions` of `model`, whose calibrated members end in `svcs`."""
    calibrations: list[Calibration] = [calibration.value for calibration in model.calibrations]
    responses = [
        compute_response(svc, calibration["response_method"])
        for svc, calibration in zip(svcs, calibrations, strict=True)
    ]
    probabilities = compute_bounded_calibration(responses, calibrations, model.profile.precision)
    classes = predictions.classes
    assert classes is not None
    labels = predictions.values["predict"]
    expected = classes[find_most_probable_class(probabilities.value)]
    possible = find_possible_calibrated_classes(probabilities)
    is_tie = find_tied_labels(classes, possible, labels, expected)
    comparisons: dict[Step, Comparison] = {
        "calibration": compare_numbers(predictions.values["predict_proba"], *probabilities),
        "label": compare_labels(labels, expected, is_tie, probabilities.bound),
    }
    return CalibrationEvaluation(calibrations, responses, predictions, probabilities, comparisons)


@np.errstate(all="ignore")
def trace_calibration(evaluation: CalibrationEvaluation, row: int) -> CalibrationTrace:
    """Return the calibration trace of the query at index `row` of `evaluation`."""
    members = [
        (response.value[row : row + 1], calibration)
        for response, calibration in zip(evaluation.responses, evaluation.calibrations, strict=True)
    ]
    first = evaluation.calibrations[0]
    return CalibrationTrace(
        first["method"],
        first["response_method"],
        np.asarray(evaluation.predictions.classes),
        [compute_calibrator_scores(*member)[0] for member in members],
        [compute_member_probabilities(*member)[0] for member in members],
        Bounded(*(array[row] for array in evaluation.probabilities)),
        {step: comparison.take_row(row) for step, comparison in evaluation.comparisons.items()},
    )
