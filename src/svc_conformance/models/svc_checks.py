"""Checking an SVC inside a saved model against the reference. Known defects count as failures."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..checks.assertions import AssertionResult, compare_within
from ..checks.evaluation import run_properties
from ..checks.known import DEFECTS
from ..checks.registry import load_properties
from ..expressions.expression import Expression, build_call, build_remote
from ..reference.arrays import to_rows
from ..reference.bounds.outputs import MAX_ROUNDING, cap_probability_bound
from ..reference.kernels import GAMMA_KERNELS
from ..remote.estimators import get_resolved_gamma
from .svc_context import SvcContext

NOT_SMALL = "within the bound, but not small"  # a cause, as failure files store it


@np.errstate(all="ignore")
def check_svc(context: SvcContext, probe_checks: tuple[str, ...] = ()) -> list[AssertionResult]:
    """Run the properties on `context`, and return their assertion results.

    Probes, the expensive properties, run only if their check is in `probe_checks`.
    """
    properties = [p for p in load_properties() if not p.is_probe or p.check in probe_checks]
    results = run_properties(context, properties).assertions
    if not context.is_real:
        return results
    if "coupling sweeps" in context.profile.features:  # else the assertions are on other values
        results = list(map(cap_probability_result, results))
    if any(result.is_failure for result in results):
        uncapped = run_properties(replace(context, is_real=False), properties).get_failures()
        uncapped_checks = {result.check for result in uncapped}
        for result in results:
            if result.is_failure and result.check not in uncapped_checks:
                result.cause = NOT_SMALL
    return results


def cap_probability_result(result: AssertionResult) -> AssertionResult:
    """Recompute a `probability` check's `result` with a capped bound, so no row is undecided.

    The result of any other check is returned unchanged.
    """
    if result.check != "probability" or result.bound is None:
        return result
    bound = cap_probability_bound(result.bound, MAX_ROUNDING)
    return replace(compare_within(result.observed, result.expected, bound), check=result.check)


def find_training_defects(context: SvcContext) -> Iterator[AssertionResult]:
    """Yield a failure for each known training defect detected in `context`'s fitted attributes."""

    def report(defect: str, observed: Expression, expected: Any) -> Iterator[AssertionResult]:
        if DEFECTS[defect].affects_release(context.profile):
            yield AssertionResult(observed, expected, np.inf, check="training", defect=defect)

    params = context.params
    weights = context.class_weight_
    if "nu" in params and np.ptp(weights.value) > 0:
        yield from report("nusvc-class-weight", weights, build_call(np.ones_like, weights))
    if params["gamma"] != "scale" or params["kernel"] not in GAMMA_KERNELS:
        return
    vectors = to_rows(context.support_vectors_.value)
    gamma = context.kernel.gamma
    if not (vectors.shape[0] and gamma):
        return
    observed = build_remote(get_resolved_gamma)(context.fitted).with_value(gamma)
    variance = 1 / (gamma * vectors.shape[1])
    relative_variance = variance / max(float(abs(vectors).max()) ** 2, 1e-300)
    if vectors.min() == vectors.max() and relative_variance < 1e-14 and gamma != 1:
        yield from report("constant-data-gamma", observed, 1)
    elif sparse.issparse(vectors) and relative_variance < 1e-12:
        yield from report("sparse-variance-cancels", observed, "1 / (features * variance)")
