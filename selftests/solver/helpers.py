"""Small cases and their optimisation problems."""

import numpy as np

from svc_conformance.case import Case
from svc_conformance.solver.problem import build_kernel, build_problem, compute_gram


def create_case(X, y, estimator="SVC", sample_weight=None, **params):
    """Return a Case of `estimator(**params)` on `X` and `y`, with `X` also as the queries.

    The default kernel is linear. A one-dimensional `X` becomes one column.
    """
    X = np.array(X, float).reshape(len(y), -1)
    weights = None if sample_weight is None else np.array(sample_weight, float)
    return Case(estimator, {"kernel": "linear"} | params, X, np.array(y), X, weights)


def create_problem(X, y, **options):
    """Return (optimisation problem, Gram matrix with error bounds) for a case of `X` and `y`.

    `options` are passed to `create_case`.
    """
    case = create_case(X, y, **options)
    kernel = build_kernel(case)
    return build_problem(case, kernel), compute_gram(case, kernel)
