"""Recomputing a saved `CalibratedClassifierCV` from the outputs of the SVCs inside it."""

from dataclasses import dataclass, replace

import numpy as np

from ..case import Array
from ..checks.assertions import AssertionResult, compare_equal, compare_within
from ..checks.calibrated import build_expected_probabilities
from ..checks.traced import reference
from ..expressions.expression import Expression, build_call, build_remote
from ..reference.arrays import Matrix
from ..reference.bounds.calibration import compute_bounded_calibration
from ..reference.bounds.outputs import OutputTolerance
from ..reference.bounds.rounding import FLOAT64, Bounded, Precision
from ..reference.model import format_decisions
from ..remote.calibrators import compute_member_response
from ..remote.models.prediction import get_svc_input
from .predictors.base import Predictions
from .predictors.estimator import EstimatorPredictor

PROBABILITY_CHECK = "calibrator-proba"
LABEL_CHECK = "calibrator-label"


@dataclass(frozen=True)
class Member:
    """One pair of a classifier and its calibrators, on one batch."""

    svc_path: str
    output: str  # the SVC's output that is the response: "ovr", "ovo" or "proba"
    response: Expression
    calibration: Expression


def list_members(model: EstimatorPredictor, predictions: Predictions) -> list[Member]:
    """Return a Member for each (SVC, calibrator) pair of the calibrated classifier `model`.

    A member's response is the SVC output recorded in `predictions`, which its calibrator receives.
    Returns [] if `model` is not a calibrated SVC, or if a response is missing.
    """
    if predictions.context is None or "predict_proba" not in predictions.outputs:
        return []
    members = []
    rows = build_remote(get_svc_input)(
        model.last_step, model.expression, predictions.context.queries
    )
    for index, calibration in enumerate(model.calibrations):
        svc_path = model.metadata.calibrated_svcs[index]
        svc = predictions.svc_contexts.get(svc_path)
        output = svc.output_names.get(calibration.value["response_method"], "") if svc else ""
        if not (svc and svc.recorded_outputs and output in svc.recorded_outputs):
            return []
        call = build_remote(compute_member_response)(model.last_step, index, rows)
        response = call.with_value(svc.recorded_outputs[output].value)
        members.append(Member(svc_path, output, response, calibration))
    return members


@np.errstate(all="ignore")
def check_calibration(model: EstimatorPredictor, predictions: Predictions) -> list[AssertionResult]:
    """Compare the calibrated probabilities and labels in `predictions` with the reference's.

    The reference takes the recorded SVC outputs as input, since other checks cover those outputs.
    Returns [] if `model` is not a calibrated SVC.
    """
    if not (members := list_members(model, predictions)):
        return []
    expected, bound = build_expected_probabilities(
        [member.response for member in members], [member.calibration for member in members], FLOAT64
    )
    probabilities = predictions.outputs["predict_proba"]
    results = [replace(compare_within(probabilities, expected, bound), check=PROBABILITY_CHECK)]
    classes = predictions.classes
    has_column_per_class = classes is not None and probabilities.value.shape[1:] == classes.shape
    if "predict" in predictions.outputs and has_column_per_class:
        labels = build_call(np.take, classes, reference.find_most_probable_class(probabilities))
        results.append(
            replace(compare_equal(predictions.outputs["predict"], labels), check=LABEL_CHECK)
        )
    return results


def propagate_tolerances(
    members: list[Member],
    tolerances: dict[str, OutputTolerance],
    rows: Array,
    flipped_pairs: dict[str, Matrix],
    precision: Precision,
) -> Matrix:
    """Return the tolerance of the calibrated probabilities of `members` at the indices `rows`.

    `tolerances` maps each SVC path to its output tolerance. `flipped_pairs` maps the path of each
    SVC whose votes are assumed to have flipped to its one-vs-one decision values at `rows`.
    `precision` is the floating-point precision of the calibrators.
    """
    responses = []
    for member in members:
        tolerance = tolerances[member.svc_path]
        values = member.response.value[rows]
        if member.svc_path in flipped_pairs and tolerance.has_votes(member.output):
            values = format_decisions(flipped_pairs[member.svc_path], tolerance.n_classes, "ovr")
        responses.append(Bounded(values, tolerance.get_bound(member.output)[rows]))
    calibrations = [member.calibration.value for member in members]
    return compute_bounded_calibration(responses, calibrations, precision).bound
