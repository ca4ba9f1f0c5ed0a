"""The tolerances match the formulas of docs/numerics.md on the points -1 and 1.

Their hard-margin solution is f(x) = -x, with both multipliers equal to 1/2.
"""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from selftests.solver.helpers import create_problem
from svc_conformance.solver.tolerances import SolverTolerances

UNIT_ROUNDOFF = 2.0**-53


def create_tolerances(X=(-1, 1), n_iter=1, converged=True, **options):
    """Return the SolverTolerances of a fit on the two rows `X`, with multipliers 1/2.

    The intercept is 0, and the solver reports `n_iter` and `converged`. `options` are passed to
    `create_problem`.
    """
    problem, K = create_problem(X, [0, 1], **options)
    coef = problem.pair_labels / 2
    return SolverTolerances(
        problem, K, coef, np.zeros(1), np.array([n_iter]), np.array([converged])
    )


def test_upper_bound_tolerance_is_eight_roundoffs_of_C():
    assert_allclose(create_tolerances(C=3).upper_bound_error, 8 * UNIT_ROUNDOFF * 3)


@pytest.mark.parametrize("n_iter", [1, 1000])
def test_equality_tolerance_grows_with_the_iterations(n_iter):
    # 2u * steps * (max C + Σα), with one extra step for each of the two rows.
    expected = 2 * UNIT_ROUNDOFF * (n_iter + 2) * (3 + 1)
    assert_allclose(create_tolerances(n_iter=n_iter, C=3).equality_error, expected)


def test_equality_tolerance_is_proportional_to_the_unit_roundoff():
    tolerances = create_tolerances()
    assert (
        replace(tolerances, unit_roundoff=2.0**-24).equality_error
        == 2**29 * tolerances.equality_error
    )


def test_margin_tolerance_is_tol_plus_the_error_of_the_float32_cache():
    tolerances = create_tolerances(tol=1e-7)  # Σ|aK| = 1
    assert_allclose(tolerances.margin_error, 1e-7 + 2.0**-24, rtol=1e-6)
    assert_allclose(tolerances.intercept_error, 2.0**-24, rtol=1e-6)


def test_tol_of_a_nusvc_is_divided_by_its_margin():
    tolerances = create_tolerances(estimator="NuSVC", nu=0.125, tol=0.1)  # the margin is 2 * nu
    assert_allclose(tolerances.margin_error, 0.4, rtol=1e-6)


@pytest.mark.parametrize(("converged", "expected"), [(True, 4), (False, np.inf)])
def test_infinite_C_has_bounded_multipliers_only_after_convergence(converged, expected):
    assert_allclose(create_tolerances(converged=converged, C=np.inf).max_multipliers, expected)


def test_stays_convex_is_false_for_sigmoid_kernel_or_curvature_below_float32_precision():
    assert create_tolerances().stays_convex
    assert not create_tolerances(X=[1e4, 1e4 + 1]).stays_convex
    assert not create_tolerances(kernel="sigmoid").stays_convex
