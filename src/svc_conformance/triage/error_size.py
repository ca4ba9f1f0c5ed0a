"""The size of a failed assertion's error, and whether it has grown since it was accepted."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..artifacts.failure import Failure
from ..checks.assertions import AssertionResult, compute_error_ratios
from ..expressions.expression import get_value

type ErrorSize = tuple[float, float]  # absolute, and relative to the error bound

UNBOUNDED = 1e308  # an exception, a wrong shape or a NaN; JSON has no infinity
SAME_CASE_FACTOR = 10
# The largest error of one fault varies between seeds, so an unrecorded case gets a wider margin.
OTHER_CASE_FACTOR = 100


def round_error_size(absolute: float, relative: float) -> ErrorSize:
    """Return (`absolute`, `relative`) rounded to 3 digits, with UNBOUNDED for infinity and NaN."""

    def round_error(value: float) -> float:
        return float(f"{value:.3g}") if value < UNBOUNDED else UNBOUNDED

    return round_error(absolute), round_error(relative)


def get_max_error_size(sizes: Iterable[ErrorSize]) -> ErrorSize:
    absolute, relative = zip(*sizes, strict=True)
    return max(absolute), max(relative)


@np.errstate(all="ignore")
def measure_error(assertion: AssertionResult) -> ErrorSize:
    """Return the largest (absolute, relative) error among the failing entries of `assertion`.

    For an exact comparison of floats, the relative error is in units of one rounding error. For an
    exact comparison of other values, the result is the count and the fraction of unequal entries.
    """
    if assertion.call_error:
        return UNBOUNDED, UNBOUNDED
    try:
        observed = np.asarray(assertion.observed.value)
        expected = np.asarray(get_value(assertion.expected))
    except ValueError:  # a ragged sequence
        return UNBOUNDED, UNBOUNDED
    if observed.shape != expected.shape or not observed.size:
        return UNBOUNDED, UNBOUNDED
    if assertion.bound is not None:
        error_ratios = np.asarray(compute_error_ratios(observed, expected, assertion.bound))
        errors = np.asarray(np.abs(np.subtract(observed, expected, dtype=np.float64)))
        return round_error_size(errors.max(where=error_ratios > 1, initial=0), error_ratios.max())
    if not {observed.dtype.kind, expected.dtype.kind} <= set("biufU"):
        return UNBOUNDED, UNBOUNDED
    mismatch_mask = np.asarray(observed.astype(object) != expected.astype(object), bool)
    mismatch_mask &= ~np.asarray(assertion.exempt_mask)
    if observed.dtype.kind == expected.dtype.kind == "f":
        mismatch_mask &= ~(np.isnan(observed) & np.isnan(expected))
        error = np.abs(observed[mismatch_mask].astype(float) - expected[mismatch_mask]).max(
            initial=0
        )
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        return round_error_size(error, error / (np.finfo(float).eps * float(scale)))
    return round_error_size(float(mismatch_mask.sum()), float(mismatch_mask.mean()))


def measure_saved_error(failure: Failure) -> ErrorSize | None:
    """Return the ErrorSize of the entry at index `failure.at`, or None if it is not numeric.

    Also returns None if `failure.bound` is None.
    """

    def get_worst_entry(values: Any) -> float:
        for index in failure.at if isinstance(values, list) else ():
            values = values[index]
        return float(values)

    if failure.bound is None:
        return None
    try:
        error = abs(get_worst_entry(failure.observed) - get_worst_entry(failure.expected))
    except ValueError, TypeError, LookupError, OverflowError:
        return None
    return round_error_size(error, error / failure.bound if failure.bound else UNBOUNDED)


def compare_error_sizes(
    size: ErrorSize, recorded: Sequence[ErrorSize], factor: float
) -> list[bool]:
    """Return whether `size` exceeds all `recorded` sizes by `factor`, as [absolute, relative]."""

    def exceeds_recorded_errors(value: float, previous: Sequence[float]) -> bool:
        if value == UNBOUNDED:
            return UNBOUNDED not in previous
        # One NaN among the recorded errors must not admit every finite error.
        finite_errors = [error for error in previous if error < UNBOUNDED]
        return value > factor * max(finite_errors, default=UNBOUNDED)

    return list(map(exceeds_recorded_errors, size, zip(*recorded, strict=True), strict=True))


def exceeds_same_case_error(size: ErrorSize, recorded: ErrorSize) -> bool:
    """Return whether the absolute or relative error `size` exceeds `recorded` by SAME_CASE_FACTOR.

    Either suffices, since each is a maximum and can hide growth in the other entries.
    """
    return any(compare_error_sizes(size, [recorded], SAME_CASE_FACTOR))


def exceeds_other_case_errors(size: ErrorSize, recorded: Sequence[ErrorSize]) -> bool:
    """Return whether `size` exceeds all `recorded` sizes by OTHER_CASE_FACTOR.

    Both the absolute and the relative error must do so, since a single fault keeps only one of the
    two constant across cases.
    """
    return bool(recorded) and all(compare_error_sizes(size, recorded, OTHER_CASE_FACTOR))


def exceeds_saved_error(current: Failure, saved: Failure) -> bool:
    """Return whether the error of `current` exceeds that of `saved` by SAME_CASE_FACTOR.

    Both the absolute and the relative error must do so, since `saved` may come from a release with
    other bounds. The relative error is ignored if that of `saved` is UNBOUNDED.
    """
    size = measure_saved_error(current)
    saved_size = measure_saved_error(saved)
    if size is None or saved_size is None:
        return False
    absolute, relative = compare_error_sizes(size, [saved_size], SAME_CASE_FACTOR)
    return absolute and (relative or saved_size[1] == UNBOUNDED)
