"""Detection of common mistakes in reimplementations of an SVC's decision function."""

from collections.abc import Iterator

import numpy as np

from ..checks.assertions import AssertionResult, compute_error_ratios
from ..checks.context import CheckContext
from ..reference.arrays import Matrix, to_dense
from ..reference.bounds.decision import compute_one_vs_one_error
from ..reference.bounds.kernels import compute_bounded_kernel
from ..reference.bounds.rounding import FLOAT32
from ..reference.decision import convert_signs
from ..subjects.session import ResultUnavailable

OUTPUTS_BY_CHECK = {
    "binary": ["ovo", "ovr"],
    "one-vs-one": ["ovo"],
    "one-vs-rest": ["ovr"],
    "shapes": ["ovr"],
}


@np.errstate(all="ignore")
def find_likely_mistakes(context: CheckContext, assertion: AssertionResult) -> list[str]:
    """Return descriptions of the common implementation errors that explain `assertion`.

    An error is listed if it reproduces the subject's decision values in `context`.
    """
    outputs = [
        name for name in OUTPUTS_BY_CHECK.get(assertion.check, ()) if name in context.outputs
    ]
    try:
        return [mistake for output in outputs for mistake in diagnose_output(context, output)]
    except ResultUnavailable:
        return []


def diagnose_output(context: CheckContext, output: str) -> Iterator[str]:
    """Yield the mistakes that would explain the decision values in `output`, "ovo" or "ovr"."""
    expected = context.reference_pair_values.value
    bound = context.pair_error_bound
    n_classes = context.n_classes
    dual_coef, intercept, n_support = (attribute.value for attribute in context.libsvm_attributes)
    observed = to_dense(context.outputs[output].value)
    if n_classes == 2 and observed.ndim == 1:
        observed = convert_signs(observed[:, None], n_classes)
    if observed.shape != expected.shape:
        return

    def matches_observed_values(candidate: Matrix, tolerance: Matrix) -> bool:
        return bool(0 <= compute_error_ratios(observed, candidate, tolerance).max() <= 1)

    if output == "ovr" and n_classes > 2:
        if matches_observed_values(expected, bound):
            yield "one-vs-one values where one-vs-rest is due"
        return
    if matches_observed_values(expected, bound):
        return
    if matches_observed_values(-expected, bound):
        yield "the sign is flipped"
    if matches_observed_values(expected - intercept, bound):
        yield "the intercept is missing"
    if matches_observed_values(expected - 2 * intercept, 2 * bound):
        yield "the intercept has the wrong sign (libsvm's rho is its negative)"
    if n_classes > 2 and has_permuted_rows(observed, expected, bound):
        yield "the pairs are in another order; the right one is (0, 1), (0, 2), ..., (1, 2), ..."
    # An error far below the rounding error of float32 has another cause.
    is_float32_scale = np.abs(observed - expected).max() > 2.0**-34 * np.abs(expected).max()
    K = compute_bounded_kernel(
        context.kernel, to_dense(context.queries.value), context.support_vectors.value, FLOAT32
    )
    float32_bound = compute_one_vs_one_error(K, dual_coef, intercept, n_support, FLOAT32)
    if is_float32_scale and matches_observed_values(expected, float32_bound):
        yield "only float32 accuracy"


def has_permuted_rows(observed: Matrix, expected: Matrix, bound: Matrix) -> bool:
    """Return whether each row of `observed` permutes that row of `expected`, within `bound`."""
    difference = np.abs(np.sort(observed, axis=1) - np.sort(expected, axis=1))
    return bool((difference <= bound.max(axis=1, keepdims=True)).all())
