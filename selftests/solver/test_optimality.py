"""The KKT conditions, mostly on the points 0 and 2 with a linear kernel.

Their hard-margin solution is f(x) = 1 - x, with both multipliers equal to 1/2.
"""

import numpy as np
import pytest

from svc_conformance.solver import optimality

K = np.array([[0.0, 0], [0, 4]])
PAIR_LABELS = np.array([[1.0], [-1]])
OPTIMAL_COEF = PAIR_LABELS / 2


def test_pair_labels_follow_the_sorted_classes():
    pair_labels = optimality.compute_pair_labels(np.array(["c", "a", "b"]))
    assert pair_labels.tolist() == [[0, -1, -1], [1, 1, 0], [-1, 0, 1]]


def test_dual_coef_expands_to_one_column_per_pair():
    dual_coef = np.array([[1.0, -3, -5], [2, 4, -6]])
    coef = optimality.expand_dual_coef(dual_coef, np.array([3, 0, 1]), np.array([1, 1, 1]), 4)
    assert coef.tolist() == [[-3, 0, 4], [0, -5, -6], [0, 0, 0], [1, 2, 0]]


def test_support_vectors_of_the_optimum_have_margin_one():
    margins = optimality.compute_margins(K, PAIR_LABELS, OPTIMAL_COEF, np.ones(1))
    assert margins.tolist() == [[1], [1]]


@pytest.mark.parametrize("orientation", [1, -1])
@pytest.mark.parametrize(
    ("multiplier", "expected"),
    [(0, [1, 2]), (0.5, [1, 1]), (1, [0.5, 1])],
    ids=["zero", "free", "at upper bound"],
)
def test_margins_are_clipped_to_the_kkt_range(multiplier, expected, orientation):
    margins = np.array([[0.5], [2]])
    if orientation < 0:  # the inequalities reverse, so both cases are reflected about 1
        margins = 2 - margins
        expected = [2 - margin for margin in expected]
    optimal_margins = optimality.compute_optimal_margins(
        margins, multiplier * PAIR_LABELS, np.ones((2, 1)), np.array([orientation])
    )
    assert optimal_margins.ravel().tolist() == expected


@pytest.mark.parametrize(("multiplier", "expected"), [(0.25, 0.375), (0.5, 0.5), (0.75, 0.375)])
def test_dual_objective_is_maximal_at_the_optimum(multiplier, expected):
    assert optimality.compute_dual_objective(K, multiplier * PAIR_LABELS).tolist() == [expected]


def test_middle_intercept_is_the_midpoint_of_the_optimal_interval():
    # With C = 1/4, f(x) = b - x/2 is optimal for every b in [0, 1].
    assert optimality.compute_middle_intercept(K, PAIR_LABELS, PAIR_LABELS / 4).tolist() == [0.5]


@pytest.mark.parametrize(("intercept", "expected"), [(-3, 0), (0.25, 0.25), (3, 1)])
def test_intercept_is_clipped_to_the_range_of_margin_intercepts(intercept, expected):
    clipped = optimality.clip_intercept(K, PAIR_LABELS, PAIR_LABELS / 4, np.array([intercept]))
    assert clipped.tolist() == [expected]


@pytest.mark.parametrize(("nu", "expected"), [(None, 1), (0.25, 2), (1, 0.5)])
def test_upper_bounds_of_a_nusvc_are_divided_by_its_margin(nu, expected):
    # The multipliers are nu before the division and 1/2 after it, so the divisor is 2 * nu.
    upper_bounds = optimality.compute_upper_bounds(OPTIMAL_COEF, PAIR_LABELS, np.ones(2), nu)
    assert upper_bounds.tolist() == [[expected], [expected]]


@pytest.mark.parametrize(("nu", "expected"), [(None, 1), (0.5, -1)])
def test_only_a_nusvc_can_have_negative_orientation(nu, expected):
    assert optimality.compute_orientation(-OPTIMAL_COEF, PAIR_LABELS, nu).tolist() == [expected]


def test_curvature_of_a_linear_kernel_is_the_squared_distance():
    x = np.array([1.0, 2, 5])
    curvatures = optimality.compute_curvatures(np.outer(x, x))
    assert curvatures.tolist() == [[0, 1, 16], [1, 0, 9], [16, 9, 0]]
