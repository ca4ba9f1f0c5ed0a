"""The subject's fitted coefficients, arranged as a solution of the case's dual problem."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..case import Array
from ..expressions.expression import Expression, build_call, build_constant
from ..reference.arrays import Mask, to_dense
from ..reference.bounds.rounding import FLOAT32
from ..solver.optimality import compute_pair_labels
from ..solver.tolerances import SolverTolerances
from ..subjects.session import ResultUnavailable
from .assertions import are_equal
from .context import CheckContext
from .traced import solver

ASSUMED_STEPS = 10**6  # bounds the accumulated rounding error if the step count is unknown
# The bound assumes that all steps round the same way, so more would decide nothing in float32.
ASSUMED_FLOAT32_STEPS = 10**4


class Solution(NamedTuple):
    """`pair_labels`, `coef` and `upper_bound` have shape (n_rows, n_pairs)."""

    K: Expression  # shape (n_rows, n_rows)
    pair_labels: Expression
    coef: Expression
    intercept: Expression
    sign: Expression
    upper_bound: Expression
    tolerances: SolverTolerances
    fits_float32: bool  # the solver's float32 cache can hold the kernel

    @property
    def converged(self) -> Mask:
        return self.tolerances.converged


def get_iteration_counts(context: CheckContext, n_pairs: int) -> tuple[Array, Mask]:
    """Return `(n_iter, converged)` for the model in `context`, each of shape (n_pairs,).

    `n_iter` is the step count for the rounding error bounds. It is an assumed upper bound if the
    subject reports no `n_iter_` or does not use SMO.
    """
    features = context.profile.features
    max_iter = context.params["max_iter"]
    max_steps = max_iter if max_iter >= 0 else ASSUMED_STEPS
    reported_n_iter = context.get_attribute("n_iter_").value
    if reported_n_iter is None:
        n_iter = np.full(n_pairs, max_steps)
        converged = np.full(n_pairs, context.get_attribute("fit_status_").value == 0)
    else:
        n_iter = context.n_iter_.value.clip(0, max_steps)
        converged = reported_n_iter != max_iter
        if "strict max_iter" not in features:  # the solver may converge on its last step
            converged |= context.get_attribute("fit_status_").value == 0
    if "SMO steps" not in features:  # one step of another solver may round any number of times
        is_float64 = context.training_precision.unit_roundoff < FLOAT32.unit_roundoff
        n_iter = np.full(len(n_iter), ASSUMED_STEPS if is_float64 else ASSUMED_FLOAT32_STEPS)
    return n_iter, converged


@lru_cache(maxsize=1)
def build_solution(context: CheckContext) -> Solution:
    """Return the Solution of the model in `context`, from its fitted attributes.

    Raises ResultUnavailable if those attributes are invalid.
    """
    case = context.case
    assert case is not None
    problem = context.problem
    dual_coef, intercept, n_support = context.libsvm_attributes
    if not are_equal(context.classes_.value, case.classes):
        raise ResultUnavailable
    is_finite = all(np.isfinite(attribute.value).all() for attribute in context.libsvm_attributes)
    if context.profile.limits.expects_many_faults and not is_finite:
        # The property `finite` reports this, and a wrong optimum must not shrink to such a case.
        raise ResultUnavailable
    n_iter, converged = get_iteration_counts(context, len(intercept.value))
    if case.kernel == "precomputed":
        vectors = build_call(np.arange, len(case.X))
    else:
        vectors = build_call(to_dense, context.X)
    pair_labels = Expression(
        problem.pair_labels, "{}({})", compute_pair_labels, context.y, name="pair_labels"
    )
    coef = solver.expand_dual_coef(dual_coef, context.support_, n_support, len(case.X))
    coef = coef.with_name("coef")
    per_sample_C = build_constant(problem.per_sample_C, "per_sample_C")
    gram = context.gram
    unit = context.training_precision.unit_roundoff
    return Solution(
        K=context.build_kernel_expression(context.X, vectors, gram.value).with_name("K"),
        pair_labels=pair_labels,
        coef=coef,
        intercept=intercept,
        sign=solver.compute_orientation(coef, pair_labels, problem.nu),
        upper_bound=solver.compute_upper_bounds(coef, pair_labels, per_sample_C, problem.nu),
        tolerances=SolverTolerances(
            problem, gram, coef.value, intercept.value, n_iter, converged, unit
        ),
        fits_float32=bool(np.abs(gram.value).max() < FLOAT32.huge),
    )
