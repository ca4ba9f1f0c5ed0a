"""Comparing an output with its expected value, under `reference.bounds.outputs`."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from ..expressions.expression import Expression, get_value
from ..reference.arrays import Mask, Matrix, Vector, to_dense
from ..reference.bounds.outputs import LABEL_OUTPUTS, OutputTolerance
from ..reference.bounds.rounding import Bounded
from ..reference.bounds.votes import find_exact_linear_values, find_exact_sums
from ..reference.model import Model
from ..subjects.session import ResultUnavailable
from .assertions import ASSERTION_RESULTS, AssertionResult, are_equal, compare_equal, compare_within
from .context import CheckContext


def find_exact_zeros(context: CheckContext) -> Mask:
    """Return a mask of the one-vs-one values in `context` that are 0 in every summation order.

    If the subject outputs no such values, its kernel values are unknown too. A zero then counts
    only for a linear kernel, on inputs for which nothing rounds.
    """
    values = context.pair_values.value
    exact_mask = np.zeros(values.shape, bool)
    rows = np.flatnonzero((values == 0).any(axis=1))
    if not (len(rows) and "votes at zero" in context.profile.features):
        return exact_mask
    dual_coef, intercept, n_support = (attribute.value for attribute in context.libsvm_attributes)
    vectors = context.support_vectors.value
    if context.subject_pair_values is not None:
        K = context.bounded_kernel.value[rows]
        exact_mask[rows] = find_exact_sums(K, dual_coef, intercept, n_support)
    elif context.params["kernel"] == "linear" and not sparse.issparse(vectors):
        queries = to_dense(context.queries.value[rows])
        exact_mask[rows] = find_exact_linear_values(
            queries, to_dense(vectors), dual_coef, intercept, n_support
        )
    return np.asarray(exact_mask & (values == 0) & (context.reference_pair_values.value == 0))


def get_sigmoids(context: CheckContext) -> tuple[Vector, Vector] | None:
    """Return the values of `context.probA_` and `context.probB_`, or None if unavailable."""
    with suppress(ResultUnavailable):
        return to_dense(context.probA_.value), to_dense(context.probB_.value)
    return None


def build_reference_model(context: CheckContext) -> Model:
    """Return the fitted attributes in `context` as a Model, without sigmoids or output settings.

    Raises ResultUnavailable if the subject has no valid fitted attributes.
    """
    dual_coef, intercept, n_support = (attribute.value for attribute in context.libsvm_attributes)
    return Model(
        kernel=context.kernel,
        classes=context.classes_.value,
        support_vectors=context.support_vectors.value,
        n_support=n_support,
        dual_coef=dual_coef,
        intercept=intercept,
    )


def build_tolerance(context: CheckContext) -> OutputTolerance:
    """Return the OutputTolerance for outputs that are computed from `context.pair_values`.

    Those are the subject's one-vs-one values if available, else the reference's.
    """
    return OutputTolerance(
        context.bounded_pair_values,
        context.classes_.value,
        context.profile.precision,
        exact_mask=find_exact_zeros(context),
    )


def build_reference_tolerance(context: CheckContext, rows: slice = slice(None)) -> OutputTolerance:
    """Return the OutputTolerance around the reference's one-vs-one values at query `rows`."""
    pairs = Bounded(context.reference_pair_values.value[rows], context.pair_error_bound[rows])
    precision = context.profile.precision
    return OutputTolerance(pairs, context.classes_.value, precision, get_sigmoids(context))


def build_comparison_tolerance(
    context: CheckContext, pair_bound: Matrix, max_probability_error: float
) -> OutputTolerance:
    """Return the OutputTolerance for comparing two evaluations of the model in `context`.

    Their one-vs-one values may differ by up to `pair_bound`. `max_probability_error` caps the error
    bound of their probabilities.
    """
    return OutputTolerance(
        Bounded(context.reference_pair_values.value, pair_bound),
        context.classes_.value,
        context.profile.precision,
        get_sigmoids(context),
        max_probability_error=max_probability_error,
    )


def get_output_bound(output: str, tolerance: OutputTolerance) -> Matrix | None:
    """Return the error bound of `output` under `tolerance`, or None if `output` holds labels.

    Labels are compared exactly. Raises ResultUnavailable for probabilities without sigmoids.
    """
    if output in LABEL_OUTPUTS:
        return None
    if output.endswith("proba") and tolerance.sigmoids is None:
        raise ResultUnavailable
    return tolerance.get_bound(output)


def compare_values(
    observed: Expression, expected: Any, bound: Matrix | None, exempt_mask: Mask
) -> AssertionResult:
    """Compare `observed` with `expected` within `bound`, or exactly if `bound` is None.

    Entries in `exempt_mask` are undecided.
    """
    if bound is None:
        return compare_equal(observed, expected, exempt_mask)
    if bound.shape != exempt_mask.shape:  # the output does not have its documented shape
        return compare_equal(observed, expected)
    return compare_within(observed, expected, np.where(exempt_mask, np.inf, bound))


def compare_including_nonfinite(
    observed: Expression, expected: Any, bound: Matrix | None, exempt_mask: Mask
) -> AssertionResult:
    """Compare `observed` with `expected` within `bound`, and exactly where either is not finite.

    `compare_values` leaves entries with a non-finite `expected` or `bound` undecided instead.
    Entries in `exempt_mask` are undecided in both functions.
    """
    if bound is None or observed.value.shape != expected.shape:
        return compare_values(observed, expected, None, exempt_mask)
    must_equal = ~(np.isfinite(observed.value) & np.isfinite(expected)) & ~exempt_mask
    if not are_equal(observed.value[must_equal], expected[must_equal]):
        return compare_equal(observed, expected, ~must_equal)
    return compare_values(observed, expected, np.nan_to_num(bound, posinf=0), exempt_mask)


def compare_evaluations(
    output: str, observed: Expression, expected: Any, tolerance: OutputTolerance
) -> AssertionResult:
    """Compare `observed` with `expected`, two values of `output`, within `tolerance`.

    Neither value comes from the reference, so non-finite entries must be equal.
    """
    exempt_mask = tolerance.find_exempt_entries(output, observed.value, expected)
    return compare_including_nonfinite(
        observed, expected, get_output_bound(output, tolerance), exempt_mask
    )


def assert_output(
    output: str, observed: Expression, expected: Any, tolerance: OutputTolerance
) -> None:
    """Assert that `observed` and `expected`, two values of `output`, agree within `tolerance`."""
    exempt_mask = tolerance.find_exempt_entries(output, observed.value, get_value(expected))
    bound = get_output_bound(output, tolerance)
    ASSERTION_RESULTS.get().append(compare_values(observed, expected, bound, exempt_mask))
