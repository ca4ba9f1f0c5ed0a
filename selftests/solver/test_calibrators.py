"""The optimality conditions of calibrators hold at known optima, and fail near them."""

import numpy as np
import pytest

from svc_conformance.reference import FLOAT64
from svc_conformance.solver import calibrators


def test_isotonic_curve_pools_ties_and_violators_and_skips_zero_weights():
    scores = np.array([3.0, 0, 1, 2, 2, 9])
    is_positive = np.array([True, False, True, False, True, False])
    curve = calibrators.fit_isotonic_curve(scores, is_positive, np.array([1.0, 1, 2, 4, 2, 0]))
    assert curve.tolist() == [[0, 1, 2, 3], [0, 0.5, 0.5, 1]]


def test_sigmoid_gradient_vanishes_only_where_both_targets_are_met():
    scores = np.array([-1.0, 1.0])
    weights = np.array([3.0, 3.0])
    targets = calibrators.compute_sigmoid_targets(scores > 0, weights)
    assert targets.tolist() == [0.2, 0.8]
    tolerance = calibrators.compute_sigmoid_tolerance(scores, weights, FLOAT64)
    for slope, is_optimal in [(-np.log(4), True), (-np.log(4) - 1e-4, False)]:
        gradient = calibrators.compute_sigmoid_gradient(scores, targets, weights, [slope, 0])
        assert (abs(gradient) <= tolerance).all() == is_optimal


@pytest.mark.parametrize(
    ("weights", "expected"), [([4, 1], np.log(2)), ([1, 0], np.exp(10)), ([1, 4], np.exp(-10))]
)
def test_inverse_temperature_matches_the_closed_form(weights, expected):
    problem = np.ones((2, 1)), np.array([1, 0]), np.array(weights, float)
    assert calibrators.find_inverse_temperature(*problem) == pytest.approx(expected, rel=1e-9)
