"""The error bounds hold against 200-digit arithmetic, with no scikit-learn involved."""

from dataclasses import replace
from itertools import combinations

import mpmath
import numpy as np
import pytest
from scipy import sparse

from svc_conformance.reference import FLOAT32, Kernel, Model, decision_function
from svc_conformance.reference.api import compute_bounded_pairs
from svc_conformance.reference.bounds.gamma import resolve_kernel
from svc_conformance.reference.bounds.votes import find_possible_winners
from svc_conformance.reference.kernels import FEATURE_KERNELS

SCALES_AND_OFFSETS = [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e3), (1, 1e7), (1e-160, 0)]


def draw_model(rng, kernel_name, scale, offset, gamma):
    """Return a random 3-class model with `kernel_name` and `gamma`, and three query rows.

    Features are normally distributed, with mean `offset` and standard deviation `scale`.
    """
    n_support = rng.integers(1, 5, 3)
    n_features = rng.integers(1, 7)
    vectors = offset + scale * rng.normal(size=(sum(n_support), n_features))
    queries = offset + scale * rng.normal(size=(3, n_features))
    kernel = resolve_kernel(kernel_name, gamma, rng.normal(), rng.integers(6), vectors)
    dual_coef = rng.normal(size=(2, sum(n_support))) * 10.0 ** rng.integers(-3, 4)
    return Model(kernel, np.arange(3), vectors, n_support, dual_coef, rng.normal(size=3)), queries


def create_linear_model(vectors, dual_coef):
    """Return a binary model with one of the two `vectors` in each class, and no intercept."""
    return Model(Kernel("linear"), np.arange(2), vectors, np.ones(2, int), dual_coef, np.zeros(1))


def compute_naive_pair_values(model, queries, gamma, scalar_type, math_module):
    """Return the one-vs-one values of `model` on `queries`, summed term by term in `scalar_type`.

    `gamma` replaces the kernel's gamma, and `math_module` provides exp and tanh.
    """
    kernel = model.kernel
    vector_classes = np.repeat(range(3), model.n_support)

    def compute_kernel_value(x, v):
        entries = [(scalar_type(a), scalar_type(b)) for a, b in zip(x, v, strict=True)]
        if kernel.name == "rbf":
            return math_module.exp(-gamma * sum((a - b) * (a - b) for a, b in entries))
        dot_product = sum(a * b for a, b in entries)
        if kernel.name == "linear":
            return dot_product
        argument = gamma * dot_product + scalar_type(kernel.coef0)
        return argument**kernel.degree if kernel.name == "poly" else math_module.tanh(argument)

    def compute_pair_value(x, pair, i, j):
        coef_rows = {i: j - 1, j: i}
        terms = [
            scalar_type(model.dual_coef[coef_rows[class_index], index])
            * compute_kernel_value(x, model.support_vectors[index])
            for index, class_index in enumerate(vector_classes)
            if class_index in coef_rows
        ]
        return sum(reversed(terms), scalar_type(model.intercept[pair]))

    pairs = list(enumerate(combinations(range(3), 2)))
    return np.array(
        [[compute_pair_value(x, pair, i, j) for pair, (i, j) in pairs] for x in queries]
    )


def compute_exact_values(model, queries, gamma):
    """Return the one-vs-one values of `model` on `queries`, at mpmath's current precision.

    A `gamma` of "scale" is computed from the support vectors.
    """
    if gamma == "scale":
        entries = [mpmath.mpf(x) for x in model.support_vectors.ravel()]
        mean = sum(entries) / len(entries)
        gamma = len(model.support_vectors) / sum((x - mean) ** 2 for x in entries)
    return compute_naive_pair_values(model, queries, mpmath.mpf(gamma), mpmath.mpf, mpmath)


@pytest.mark.parametrize(("scale", "offset"), SCALES_AND_OFFSETS)
@pytest.mark.parametrize("kernel_name", FEATURE_KERNELS)
def test_reference_is_within_its_bound_of_the_exact_value(kernel_name, scale, offset):
    rng = np.random.default_rng(0)
    gamma = 1.0 if scale < 1e-100 else "scale"  # products underflow; the variance would too
    decided_count = 0
    for _ in range(25):
        model, queries = draw_model(rng, kernel_name, scale, offset, gamma)
        with mpmath.workdps(200):
            exact_values = compute_exact_values(model, queries, gamma)
            for container in (np.asarray, sparse.csr_array):
                converted = replace(model, support_vectors=container(model.support_vectors))
                value, bound = compute_bounded_pairs(converted, container(queries))
                assert (abs(exact_values - value) <= bound)[np.isfinite(bound)].all()
                decided_count += np.isfinite(bound).all()
    assert decided_count >= 40


@pytest.mark.parametrize("offset", [0, 30])
@pytest.mark.parametrize("kernel_name", FEATURE_KERNELS)
def test_float32_arithmetic_is_within_the_float32_bound_only(kernel_name, offset):
    rng = np.random.default_rng(1)
    for _ in range(50):
        model, queries = draw_model(rng, kernel_name, 1, offset, 0.3 / (1 + offset) ** 2)
        gamma = np.float32(model.kernel.gamma)
        observed = compute_naive_pair_values(model, queries, gamma, np.float32, np)
        expected, float32_bound = compute_bounded_pairs(model, queries, FLOAT32)
        assert (abs(observed - expected) <= float32_bound).all()
        assert (abs(observed - expected) > compute_bounded_pairs(model, queries).bound).any()


@pytest.mark.parametrize("kernel_name", FEATURE_KERNELS)
def test_error_in_the_twelfth_digit_exceeds_the_bound(kernel_name):
    rng = np.random.default_rng(2)
    for _ in range(50):
        value, bound = compute_bounded_pairs(*draw_model(rng, kernel_name, 1, 0, 0.3))
        assert (1e-12 * abs(value) > bound).any()


def test_overflow_gives_an_infinite_bound():
    model = create_linear_model(np.array([[1e200], [-1e200]]), np.ones((1, 2)))
    assert np.isinf(decision_function(model, [[1e200]]).bound).all()


@pytest.mark.parametrize(("feature", "coefficient"), [(1e20, 1e-30), (1e-20, 1e41)])
def test_factor_that_overflows_float32_gives_an_infinite_float32_bound(feature, coefficient):
    vectors = np.full((2, 1), feature)
    model = create_linear_model(vectors, np.full((1, 2), coefficient))
    assert np.isfinite(compute_bounded_pairs(model, vectors).bound).all()
    assert np.isinf(compute_bounded_pairs(model, vectors, FLOAT32).bound).all()


@pytest.mark.parametrize(
    ("max_scores", "expected"),
    [([1, 1, 0], [True, False, False]), ([1, 2, 1], [True, True, False])],
)
def test_only_the_first_class_can_win_a_tie(max_scores, expected):
    min_scores = np.array([[1.0, 1, 0]])
    assert find_possible_winners(min_scores, np.array([max_scores])).tolist() == [expected]
