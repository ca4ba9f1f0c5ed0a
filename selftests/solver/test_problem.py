"""A case's parameters define the weights, the kernel and the convexity of its problem."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from selftests.solver.helpers import create_problem


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"C": 2, "class_weight": {1: 5}, "sample_weight": [1, 3, 2]}, [2, 6, 20]),
        ({"class_weight": "balanced"}, [0.75, 0.75, 1.5]),
        ({"C": np.inf, "sample_weight": [0, 1, 1]}, [0, np.inf, np.inf]),
        ({"estimator": "NuSVC", "sample_weight": [1, 3, 2]}, [1, 3, 2]),
    ],
)
def test_per_sample_C_is_the_product_of_C_and_both_weights(options, expected):
    problem, _ = create_problem([0, 1, 2], [0, 0, 1], **options)
    assert problem.per_sample_C.tolist() == expected


def test_pair_with_a_class_of_zero_weight_is_not_trained():
    problem, _ = create_problem([0, 1, 2], [0, 1, 2], sample_weight=[1, 0, 1])
    assert problem.is_trained.tolist() == [False, True, False]


def test_only_identical_rows_of_one_class_share_a_point_id():
    problem, _ = create_problem([5, 7, 5, 5], [0, 0, 0, 1])
    assert problem.point_ids.tolist() == [0, 1, 0, 2]


def test_gram_matrix_uses_the_scale_gamma():
    _, K = create_problem([0, 4], [0, 1], kernel="rbf")  # the variance is 4
    assert_allclose(K.value, [[1, np.exp(-4)], [np.exp(-4), 1]])


@pytest.mark.parametrize(
    ("kernel", "coef0", "is_convex"),
    [("rbf", -1, True), ("poly", 0, True), ("poly", -1, False), ("sigmoid", 0, False)],
)
def test_only_positive_semidefinite_kernels_are_convex(kernel, coef0, is_convex):
    problem, _ = create_problem([0, 1], [0, 1], kernel=kernel, coef0=coef0)
    assert problem.is_convex == is_convex
