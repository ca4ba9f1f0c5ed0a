"""The solver's bounds hold on well-posed problems, and are infinite on ill-posed problems."""

import numpy as np
import pytest
from sklearn.svm import SVC

from selftests.solver.helpers import create_problem
from svc_conformance.solver import guarantees


def test_pair_rows_exclude_rows_and_classes_of_zero_weight():
    problem, _ = create_problem([0, 1, 2, 3], [0, 0, 1, 2], sample_weight=[0, 1, 0, 1])
    pairs = [(pair, rows.tolist()) for pair, rows in guarantees.iterate_pair_rows(problem)]
    assert pairs == [(1, [1, 3])]


@pytest.mark.parametrize(("sample_weight", "expected"), [(None, 0.5), ([1, 1, 1, 3], 1)])
def test_max_feasible_nu_is_twice_the_smallest_class_weight_fraction(sample_weight, expected):
    problem, _ = create_problem(
        [0, 1, 2, 3], [0, 0, 0, 1], estimator="NuSVC", sample_weight=sample_weight
    )
    assert guarantees.compute_max_feasible_nu(problem) == expected


@pytest.mark.parametrize(
    ("gram", "expected"),
    [(3 * np.eye(4), 3), (3 * np.eye(4) - 10, 3), (1 - np.eye(2), -1), (np.ones((3, 3)), 0)],
)
def test_min_eigenvalue_ignores_the_constant_direction(gram, expected):
    assert guarantees.compute_min_eigenvalue(gram) == pytest.approx(expected)


def test_minimise_weighted_sum_assigns_weight_in_ascending_order_of_value():
    values = np.array([5.0, 1, 2])
    assert guarantees.minimise_weighted_sum(values, np.array([1, 0.25, 1]), 1) == 0.25 + 1.5


def test_multiplier_sum_of_separable_classes_is_bounded_by_four_times_the_optimum():
    problem, K = create_problem([-5, -2, 2, 3], [0, 0, 1, 1], C=np.inf)
    optimal_sum = 0.25  # f(x) = -x/2, and the multipliers sum to |w|²
    max_sums = guarantees.compute_max_multiplier_sums(problem, K)
    assert max_sums == pytest.approx([4 * optimal_sum], rel=1e-5)


@pytest.mark.parametrize("X", [[0, 2, 1, 3], [0, 1, 2e20, 3e20]], ids=["overlap", "overflow"])
def test_multiplier_sum_is_unbounded_if_classes_overlap_or_the_kernel_overflows(X):
    problem, K = create_problem(X, [0, 0, 1, 1], C=np.inf)
    assert guarantees.compute_max_multiplier_sums(problem, K).tolist() == [np.inf]


@pytest.mark.parametrize(("y", "expected"), [([0, 0, 1, 1], True), ([0, 1, 0, 1], False)])
def test_is_clustered_only_if_clusters_match_the_classes(y, expected):
    problem, K = create_problem([0, 1, 5, 6], y, kernel="rbf", gamma=0.1)
    assert guarantees.is_clustered(problem, K) == expected


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_libsvm_converges_within_max_iterations(tol):
    X = np.arange(12.0)[:, None]
    y = np.arange(12) % 3 == 0
    params = {"kernel": "rbf", "gamma": 1, "C": 10, "tol": tol}
    max_iterations = guarantees.compute_max_iterations(*create_problem(X, y, **params))
    assert SVC(**params).fit(X, y).n_iter_[0] <= max_iterations < 10**4


@pytest.mark.parametrize(
    "params", [{"kernel": "linear"}, {"kernel": "rbf", "tol": 1e-14}], ids=["singular", "tiny tol"]
)
def test_iterations_of_an_ill_posed_problem_are_unbounded(params):
    problem, K = create_problem([0, 1, 2], [0, 1, 0], **params)
    assert guarantees.compute_max_iterations(problem, K) == np.inf
