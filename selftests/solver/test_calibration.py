"""Held-out decision values and Platt's likelihood, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from selftests.solver.helpers import create_problem
from svc_conformance.reference import Bounded
from svc_conformance.solver import calibration

# Five rows of each class, with held-out values of ±1. Platt's targets are 6/7 and 1/7.
Y = np.repeat([1.0, -1], 5)


def compute_held_out_decisions(X, y, **options):
    """Return the cross-validated decision values, with bounds, of the binary data `X` and `y`.

    `options` are passed to `create_problem`. Returns None if the values depend on the assignment of
    rows to folds.
    """
    problem, K = create_problem(X, y, **options)
    rows = np.arange(len(y))
    if len(rows) == 3:
        return calibration.compute_three_row_held_out_values(problem, K, 0, rows, np.ones(3))
    return calibration.compute_held_out_values(problem, K, 0, rows)


def test_each_of_two_rows_is_predicted_as_the_other_class():
    assert compute_held_out_decisions([0, 1], [0, 1]).value.tolist() == [-1, 1]


@pytest.mark.parametrize("options", [{"C": 10}, {"estimator": "NuSVC", "nu": 0.1}])
def test_duplicate_support_vectors_make_held_out_values_independent_of_the_folds(options):
    X = np.array([-3] + [0] * 5 + [2] * 5)
    held_out = compute_held_out_decisions(X, X > 1, **options)
    assert_allclose(held_out.value, 1 - X)
    assert held_out.bound.max() < 0.02


@pytest.mark.parametrize(
    ("X", "C"),
    [([0] * 5 + [2] * 5, 0.01), ([-4, -3, -2, -1, 0, 2, 3, 4, 5, 6], 10)],
    ids=["soft margin", "unrepeated support vectors"],
)
def test_held_out_values_are_unknown_if_folds_can_differ(X, C):
    assert compute_held_out_decisions(X, Y < 0, C=C) is None


@pytest.mark.parametrize(
    ("C", "expected"),
    [
        (100, [2, 1 / 3, 1]),  # the folds give f(x) = 2 - x and f(x) = 1 - 2x/3
        (0.1, [0.4, 0.15, 1]),  # they give f(x) = 0.4 - 0.2x and f(x) = 0.45 - 0.3x
    ],
)
def test_held_out_values_of_three_rows_equal_leave_one_out_values(C, expected):
    assert_allclose(compute_held_out_decisions([0, 1, 3], [0, 0, 1], C=C).value, expected)


def test_platt_targets_are_smoothed_by_the_class_sizes():
    targets = calibration.compute_platt_targets(np.array([1, 1, 1, -1]))
    assert_allclose(targets, [4 / 5, 4 / 5, 4 / 5, 1 / 3])


@pytest.mark.parametrize(
    ("slope", "offset", "expected"),
    [(-np.log(6), 0, [0, 0]), (0, 0, [25 / 7, 0]), (0, np.log(3), [25 / 7, 2.5])],
)
def test_gradient_is_zero_only_where_the_sigmoid_matches_the_targets(slope, offset, expected):
    assert_allclose(
        calibration.compute_likelihood_gradient(Y, Y, slope, offset), expected, atol=1e-14
    )


def test_gradient_tolerance_of_exact_values_is_the_stopping_threshold():
    assert_allclose(calibration.compute_gradient_tolerance(Bounded(Y, 0 * Y), Y, -2, 0), 1e-5)


@pytest.mark.parametrize("error", [0.01 * Y, np.full(10, -0.01)])
def test_gradient_tolerance_covers_the_error_of_the_held_out_values(error):
    slope = -np.log(6)
    gradient = calibration.compute_likelihood_gradient(Y + error, Y, slope, 0)
    tolerance = calibration.compute_gradient_tolerance(Bounded(Y, abs(error)), Y, slope, 0)
    assert (abs(gradient) <= tolerance).all()
    assert tolerance.max() < 3 * abs(gradient).max()
