"""Comparing each output of one SVC in the subject with the reference's value of that step."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..case import Array
from ..checks.assertions import compute_error_ratios
from ..checks.context import CheckContext
from ..checks.outputs import build_reference_tolerance, find_exact_zeros
from ..reference.arrays import Mask, Matrix, to_dense
from ..reference.bounds.outputs import LABEL_OUTPUTS, MAX_ROUNDING, OutputTolerance
from ..reference.decision import compute_one_vs_rest, convert_signs
from ..reference.model import Model, find_winner
from ..reference.probability import compute_probabilities
from ..subjects.session import ResultUnavailable

# In the order of the computation.
type Step = Literal["pair values", "one-vs-rest scores", "probabilities", "calibration", "label"]


@dataclass(frozen=True)
class Comparison:
    """The subject's values of one step. The arrays have shape (n_queries, n_values).

    After `take_row` they have shape (n_values,).
    """

    observed: Array  # empty along the last axis if the subject has an `error` instead
    expected: Array
    bound: Matrix
    departs: Mask
    is_undecided: Mask
    error: str = ""
    remark: str = ""  # a sentence on how `observed` was obtained

    def take_row(self, row: int) -> Comparison:
        arrays = (self.observed, self.expected, self.bound, self.departs, self.is_undecided)
        observed, expected, bound, departs, is_undecided = (array[row] for array in arrays)
        return Comparison(observed, expected, bound, departs, is_undecided, self.error, self.remark)


def compare_numbers(observed: Any, expected: Matrix, bound: Matrix) -> Comparison:
    """Return the Comparison for `|observed - expected| <= bound` in each entry."""
    if np.shape(observed) != expected.shape:
        return create_error_comparison(expected, describe_shape_error(observed))
    ratios = compute_error_ratios(observed, expected, bound)
    return Comparison(to_dense(observed), expected, bound, ratios > 1, ratios < 0)


def compare_labels(
    observed: Array, expected: Array, is_tie: Mask, input_bound: Matrix
) -> Comparison:
    """Return the Comparison of the label vectors `observed` and `expected`.

    Rows in the mask `is_tie` may differ. `input_bound` is the error bound of the values that
    determine the labels, and a row is undecided if that bound is not finite.
    """
    if observed.shape != expected.shape:
        return create_error_comparison(expected[:, None], describe_shape_error(observed))
    departs = ((observed.astype(object) != expected.astype(object)) & ~is_tie)[:, None]
    is_undecided = ~np.isfinite(input_bound).all(axis=1, keepdims=True)
    bound = np.zeros(departs.shape)
    return Comparison(observed[:, None], expected[:, None], bound, departs, is_undecided)


def describe_shape_error(observed: Any) -> str:
    return f"its result has the wrong shape, {np.shape(observed)}"


def create_error_comparison(expected: Array, error: str) -> Comparison:
    """Return a Comparison with the message `error` that fails at every entry of `expected`."""
    bound = np.zeros(expected.shape)
    return Comparison(expected[:, :0], expected, bound, bound == 0, bound > 0, error)


def fetch_output(context: CheckContext, output: str) -> Array | str:
    """Return the subject's array for `output` in `context`, or an error message on failure.

    The message is "" if the subject does not support `output`.
    """
    with suppress(ResultUnavailable):
        return np.asarray(context.get_output(output).value)
    if output in context.outputs:
        return describe_shape_error(context.outputs[output].value)
    if output in context.format_errors:
        return f"its result is malformed: {context.format_errors[output].value}"
    error = context.session.call_errors.get(output)
    if error and not context.is_expected_error(error):
        return f"the call {error.outcome} ({error.message})"
    return ""


def compare_output(
    context: CheckContext, output: str, expected: Array, tolerance: OutputTolerance
) -> Comparison | None:
    """Compare the subject's `output` in `context` with `expected`, within `tolerance`.

    `expected` has shape (n_queries, n_values). Returns None if `output` is unsupported.
    """
    observed = fetch_output(context, output)
    if isinstance(observed, str):
        return create_error_comparison(expected, observed) if observed else None
    if output in LABEL_OUTPUTS:
        is_tie = tolerance.find_exempt_entries(output, observed, expected[:, 0])
        return compare_labels(observed, expected[:, 0], is_tie, tolerance.pairs.bound)
    observed = observed.reshape(expected.shape)
    # A vote that rounding may flip moves a score by 1, and by no other amount.
    bound = np.where(
        tolerance.find_exempt_entries(output, observed, expected),
        tolerance.get_bound_with_flips(output).reshape(expected.shape),
        tolerance.get_bound(output).reshape(expected.shape),
    )
    return compare_numbers(observed, expected, bound)


def compare_binary_values(
    context: CheckContext, model: Model, tolerance: OutputTolerance
) -> Comparison | None:
    """Compare the decision values of the binary `model` in `context` with the reference's.

    Returns the Comparison for `model.decision_function_shape`. The other shape's is returned
    instead if only that shape exceeds `tolerance` or only that shape is supported.
    """
    configured_shape = model.decision_function_shape
    other_shape = "ovo" if configured_shape == "ovr" else "ovr"
    expected = convert_signs(tolerance.pairs.value, 2)
    configured = compare_output(context, configured_shape, expected, tolerance)
    other = compare_output(context, other_shape, expected, tolerance)
    if configured and other and other.departs.any() and not configured.departs.any():
        remark = f"The subject departs only with decision_function_shape={other_shape!r}."
        return replace(other, remark=remark)
    return configured or other


def build_step_tolerance(context: CheckContext, is_capped: bool) -> OutputTolerance:
    """Return the tolerance of every output in `context`, around the reference's pair values.

    If `is_capped`, the probability bound is at most MAX_ROUNDING, as in `check` on a user's rows.
    """
    tolerance = build_reference_tolerance(context)
    sigmoids = tolerance.sigmoids if context.params["probability"] else None
    return replace(
        tolerance,
        sigmoids=sigmoids,
        exact_mask=find_exact_zeros(context),
        max_probability_error=MAX_ROUNDING if is_capped else None,
    )


def compare_steps(
    context: CheckContext, model: Model, tolerance: OutputTolerance
) -> dict[Step, Comparison]:
    """Return the Comparison of each step for which the subject of `context` has an output."""
    values = tolerance.pairs.value
    n_classes = len(model.classes)
    comparisons: dict[Step, Comparison | None] = {}
    if n_classes == 2:
        comparisons["pair values"] = compare_binary_values(context, model, tolerance)
    else:
        comparisons["pair values"] = compare_output(context, "ovo", values, tolerance)
        scores = compute_one_vs_rest(values, n_classes)
        comparisons["one-vs-rest scores"] = compare_output(context, "ovr", scores, tolerance)
    # Without this feature, the subject may stop its coupling iteration at another point.
    if model.sigmoids is not None and "coupling sweeps" in context.profile.features:
        probabilities = compute_probabilities(values, *model.sigmoids, n_classes)
        comparisons["probabilities"] = compare_output(context, "proba", probabilities, tolerance)
    label_output = "break_ties" if model.break_ties else "predict"
    labels = model.classes[find_winner(model, values), None]
    comparisons["label"] = compare_output(context, label_output, labels, tolerance)
    return {step: comparison for step, comparison in comparisons.items() if comparison}
