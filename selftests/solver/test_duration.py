"""`ensure_termination` sets `max_iter` unless a case's fit is guaranteed to terminate quickly."""

import numpy as np
import pytest

from selftests.solver.helpers import create_case
from svc_conformance.solver.duration import ensure_termination, has_bounded_iterations

X = np.arange(4.0)
Y = [0, 1, 0, 1]


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(create_case(X, Y), id="well scaled"),
        pytest.param(create_case(X, Y, C=1e12, max_iter=5), id="max_iter is set"),
        pytest.param(create_case(X, Y, kernel="rbf", gamma=1, C=np.inf), id="well posed"),
    ],
)
def test_ensure_termination_returns_a_case_with_bounded_iterations_unchanged(case):
    assert ensure_termination(case) is case


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(create_case(X, Y, C=np.inf), id="no optimum"),
        pytest.param(create_case(1e6 * X, Y), id="large kernel"),
        pytest.param(create_case(X, Y, kernel="rbf", tol=1e-15), id="tiny tol"),
        pytest.param(create_case(1e9 + X, Y, kernel="rbf"), id="variance cancels"),
        pytest.param(create_case(np.tile(X, 51), Y * 51), id="many rows"),
    ],
)
def test_ensure_termination_sets_max_iter_if_iterations_are_unbounded(case):
    assert not has_bounded_iterations(case)
    assert ensure_termination(case).params == case.params | {"max_iter": 2000}
