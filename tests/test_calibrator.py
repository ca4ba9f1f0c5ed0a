"""`CalibratedClassifierCV` fits the right models and calibrators, and combines their outputs."""

from dataclasses import dataclass

import numpy as np

from svc_conformance.checks import (
    assert_equal,
    assert_within,
    build_call,
    for_all,
    reference,
    solver,
)
from svc_conformance.checks.calibrated import (
    MAX_SIGMOID_LOGIT,
    MAX_SIGMOID_SCORE,
    PRIOR_WEIGHTS,
    build_expected_probabilities,
    count_weighted_rows,
    list_calibrated_fits,
)
from svc_conformance.expressions.expression import build_constant
from svc_conformance.solver.calibrators import (
    compute_sigmoid_tolerance,
    compute_temperature_tolerance,
    has_near_ties,
)
from svc_conformance.strategies.samples import Sample

MAX_ROW_COUNT = 100
MAX_CLASS_COUNT = 5  # each class costs a calibrator in every member
# By the suffix of its properties: each method, its fraction of the cases and its features. The
# first two must decide 20 cases on any seed, also on releases whose known defects excuse a third.
METHODS = {
    "platt": ("sigmoid", 0.02, ()),
    "isotonic": ("isotonic", 0.027, ()),
    "temperature": ("temperature", 0.014, ("temperature scaling",)),
}


@dataclass(frozen=True, kw_only=True)
class SharedSample(Sample):
    """Selects the same cases for all properties with one `key`, so that they share their fits."""

    key: str

    def includes(self, row, property_id):
        return super().includes(row, self.key)


def can_calibrate(case):
    """Return whether `case` is suitable for the checks of `CalibratedClassifierCV`.

    It must be within MAX_ROW_COUNT and MAX_CLASS_COUNT, use scikit-learn's default configuration,
    and have two classes with at least 2 rows of positive weight each.
    """
    is_small = len(case.y) <= MAX_ROW_COUNT and len(case.classes) <= MAX_CLASS_COUNT
    return is_small and not case.get_form("settings") and (count_weighted_rows(case) > 1).sum() > 1


def for_each_method(check, *required_features):
    """Return a decorator that registers one property in this module per entry of METHODS.

    Each property requires `required_features`, calls the decorated function with each CalibratedFit
    of its method, and reports under the name `check`. The properties are separate so that a saved
    case records which method failed.
    """

    def add_probe(assert_fit, suffix, method, fraction, method_features):
        def run_probe(svc):
            for fit in list_calibrated_fits(svc, method):
                assert_fit(fit)

        run_probe.__name__ = f"test_{check.replace('-', '_')}_{suffix}"
        run_probe.__doc__ = assert_fit.__doc__
        cases = SharedSample(fraction, can_calibrate, excludes_large=True, key=method)
        register = for_all(cases, check, "fit", *required_features, *method_features, probe=True)
        globals()[run_probe.__name__] = register(run_probe)

    def add_probes(assert_fit):
        for suffix, options in METHODS.items():
            add_probe(assert_fit, suffix, *options)
        return assert_fit

    return add_probes


@for_each_method("calibrator-folds", "repeatable fits")
def assert_members_equal_direct_fits(fit):
    """Each calibrated classifier equals a direct fit on its split's training rows and weights.

    With `ensemble=False`, the direct fit uses all rows.
    """
    assert_equal(fit.fetch_member_count(), len(fit.member_indices))
    for index in fit.member_indices:
        expected = fit.expected_responses[f"queries {index}" if fit.ensemble else "queries"]
        assert_equal(fit.fetch_response(index), expected)


@for_each_method("calibrator-proba")
def assert_probabilities_match_reference(fit):
    """`predict_proba` is the mean over the members of their normalised calibrator outputs."""
    responses = list(map(fit.fetch_response, fit.member_indices))
    calibrations = list(map(fit.fetch_calibration, fit.member_indices))
    expected, bound = build_expected_probabilities(responses, calibrations, fit.precision)
    assert_within(fit.fetch_output("predict_proba"), expected, bound)


@for_each_method("calibrator-label")
def assert_label_is_most_probable(fit):
    """`predict` returns the first class with the highest `predict_proba`."""
    indices = reference.find_most_probable_class(fit.fetch_output("predict_proba"))
    assert_equal(fit.fetch_output("predict"), build_call(np.take, fit.classes, indices))


def assert_sigmoid_is_optimal(fit, scores, is_positive, weights, parameters):
    """Assert that the gradient of Platt's loss is zero at `parameters`, a slope and an offset.

    The loss is that of the labels `is_positive` given `scores`, weighted by `weights`.
    """
    prior_weights = fit.svc.apply_corrections(PRIOR_WEIGHTS, weights)
    targets = solver.compute_sigmoid_targets(is_positive, prior_weights)
    gradient = solver.compute_sigmoid_gradient(scores, targets, weights, parameters)
    bound = compute_sigmoid_tolerance(scores.value, weights.value, fit.precision)
    logits = parameters.value[0] * scores.value + parameters.value[1]
    is_beyond_limit = any(
        np.abs(values).max() > fit.svc.apply_corrections(name, build_constant(np.inf)).value
        for name, values in [(MAX_SIGMOID_SCORE, scores.value), (MAX_SIGMOID_LOGIT, logits)]
    )
    assert_within(gradient, np.zeros(2), bound, where=not is_beyond_limit)


def assert_isotonic_curve_is_optimal(fit, scores, is_positive, weights, curve):
    """Assert that `curve` equals the isotonic regression of `is_positive` on `scores`.

    The regression is weighted by `weights`. The curves are compared at the thresholds of both.
    """
    expected_curve = solver.fit_isotonic_curve(scores, is_positive, weights)
    points = build_call(np.union1d, curve[0], expected_curve[0])
    assert_within(
        build_call(np.interp, points, curve[0], curve[1]),
        build_call(np.interp, points, expected_curve[0], expected_curve[1]),
        fit.precision.accumulate_error(8.0 * len(is_positive) + 16),
        where=not has_near_ties(scores.value, fit.precision),
    )


def assert_temperature_is_optimal(fit, scores, class_indices, weights, parameters):
    """Assert that the inverse temperature `parameters[0]` minimises the cross-entropy.

    The loss is that of the labels `class_indices` given `scores`, weighted by `weights`.
    """
    problem = scores, class_indices, weights
    optimum = solver.find_inverse_temperature(*problem)
    min_loss = solver.compute_temperature_loss(*problem, optimum)
    loss = solver.compute_temperature_loss(*problem, parameters[0])
    bound = compute_temperature_tolerance(
        scores.value, class_indices, weights.value, optimum.value, fit.precision
    )
    assert_within(build_call(np.maximum, loss, min_loss), min_loss, bound)


def stack_rows(*blocks):
    return np.concatenate(blocks)


@for_each_method("calibrator-optimum", "repeatable fits")
def assert_calibrator_is_optimal(fit):
    """Each calibrator minimises its weighted loss on the classifier outputs for held-out rows."""
    for index in fit.member_indices:
        folds, class_indices, weights = fit.select_held_out(index)
        blocks = (fit.held_out_responses[f"held out {fold}"] for fold in folds)
        calibration = fit.fetch_calibration(index)
        parameters = calibration["parameters"]
        scores = reference.compute_calibrator_scores(build_call(stack_rows, *blocks), calibration)
        assert_equal(calibration["method"], fit.method)
        if fit.method == "temperature":
            assert_temperature_is_optimal(fit, scores, class_indices, weights, parameters)
            continue
        calibrated_classes = [1] if len(fit.classes) == 2 else calibration.value["class_indices"]
        assert_equal(build_call(len, parameters), len(calibrated_classes))
        for column, class_index in enumerate(calibrated_classes[: len(parameters.value)]):
            problem = scores[:, column], class_indices == class_index, weights
            if fit.method == "sigmoid":
                assert_sigmoid_is_optimal(fit, *problem, parameters[column])
            else:
                assert_isotonic_curve_is_optimal(fit, *problem, parameters[column])
