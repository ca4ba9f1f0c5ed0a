"""Assertions that record a result and never raise, so that one failure does not mask the next."""

import re
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..expressions.expression import Expression, get_value
from ..expressions.programs import Program
from ..subjects.session import CallError


@dataclass(frozen=True)
class PlainFailure:
    """A failed `assert` statement, or a failed assertion function such as `numpy.testing`'s."""

    location: str  # the file and the line
    sections: dict[str, list[str]]  # the lines of the failure's message, by label
    program: Program | None  # None if the property runs in the suite's process


@dataclass(eq=False, slots=True)
class AssertionResult:
    """Whether `observed` is within `bound` of `expected`, or equal to it if `bound` is None."""

    observed: Expression
    expected: Any  # an Expression or a plain value
    error_ratio: float | None  # the maximum of error / bound: above 1 fails, and None is undecided
    bound: Any = None  # infinite for undecided entries
    exempt_mask: Any = False  # the undecided entries of an exact comparison
    cause: str = ""  # distinguishes failures of one check that cannot be the same fault
    call_error: CallError | None = None  # set if the call `observed` returned no value
    check: str = ""
    property_id: str = ""
    defect: str = ""  # the name of the known defect that explains the failure
    plain: PlainFailure | None = None

    @property
    def is_failure(self) -> bool:
        return self.error_ratio is not None and self.error_ratio > 1

    @property
    def failure_key(self) -> tuple[str, str]:
        """The key that identifies the failure, which must not change when a case is shrunk."""
        return ("known", self.defect) if self.defect else (self.check, self.cause)


# The list to which the running property's assertions append their results.
ASSERTION_RESULTS: ContextVar[list[AssertionResult]] = ContextVar("assertion_results")


def are_equal(a: Any, b: Any) -> bool:
    """Return whether the scalars or arrays `a` and `b` are equal.

    In dense arrays, NaN equals NaN.
    """
    if not isinstance(a, np.ndarray) and not isinstance(b, np.ndarray):
        if hasattr(a, "nnz") and hasattr(b, "nnz"):
            return bool(a.shape == b.shape and (a != b).nnz == 0)
        return bool(a == b)
    a = np.asarray(a)
    b = np.asarray(b)
    if a.shape != b.shape or (a.dtype.kind == "U") != (b.dtype.kind == "U"):
        return False
    # `count_nonzero` is faster than `any` on a small array.
    return not (np.count_nonzero(a != b) and np.count_nonzero((a != b) & ((a == a) | (b == b))))


def compute_error_ratios(observed: Any, expected: Any, bound: Any) -> Any:
    """Return `|observed - expected| / bound` for each entry.

    The ratio is -1 (undecided) where `expected` or `bound` is not finite, and otherwise infinite
    where `observed` is NaN.
    """
    error = np.abs(np.subtract(observed, expected, dtype=np.float64))
    ratios = np.where(error == 0, 0.0, np.where(error == error, error / bound, np.inf))
    return np.where(np.isfinite(bound + expected), ratios, -1.0)


def compare_within(
    observed: Expression, expected: Any, bound: Any, cause: str = ""
) -> AssertionResult:
    """Return the AssertionResult for `|observed - expected| <= bound` in every entry.

    A shape mismatch is a failure.
    """
    expected_value = get_value(expected)
    if np.shape(observed.value) != np.shape(expected_value):
        return AssertionResult(observed, expected, np.inf, cause=cause)
    max_ratio = float(compute_error_ratios(observed.value, expected_value, bound).max(initial=-1.0))
    error_ratio = None if max_ratio < 0 else max_ratio
    return AssertionResult(observed, expected, error_ratio, bound, cause=cause)


def compare_equal(
    observed: Expression, expected: Any, exempt_mask: Any = False, cause: str = ""
) -> AssertionResult:
    """Return the AssertionResult for `observed == expected` in entries outside `exempt_mask`."""
    expected_value = get_value(expected)
    error_ratio: float | None
    if (
        exempt_mask is False
        or np.shape(observed.value) != np.shape(expected_value)
        or not exempt_mask.any()
    ):
        error_ratio = 0.0 if are_equal(observed.value, expected_value) else np.inf
        return AssertionResult(observed, expected, error_ratio, cause=cause)
    if exempt_mask.all():
        error_ratio = None
    else:
        is_equal = are_equal(observed.value[~exempt_mask], expected_value[~exempt_mask])
        error_ratio = 0.0 if is_equal else np.inf
    return AssertionResult(observed, expected, error_ratio, exempt_mask=exempt_mask, cause=cause)


def assert_within(observed: Expression, expected: Any, bound: Any, where: Any = True) -> None:
    """Assert `|observed - expected| <= bound`. Entries outside the mask `where` are undecided."""
    bound = bound if where is True else np.where(where, bound, np.inf)
    ASSERTION_RESULTS.get().append(compare_within(observed, expected, bound))


def assert_equal(
    observed: Expression, expected: Any, exempt_mask: Any = False, cause: str = ""
) -> None:
    """Assert that `observed` equals `expected` exactly. Entries in `exempt_mask` are undecided."""
    ASSERTION_RESULTS.get().append(compare_equal(observed, expected, exempt_mask, cause))


def assert_returns(
    call: Expression, call_error: CallError | None, is_excused: bool | None = False
) -> None:
    """Assert that `call` returned a value, which means that `call_error` is None.

    `is_excused=True` passes despite an error, and `is_excused=None` records an undecided result.
    """
    if is_excused is None:
        error_ratio = None
    else:
        error_ratio = 0.0 if is_excused or call_error is None else np.inf
    cause = ""
    if call_error is not None and call_error.outcome != "hung":
        cause = normalize_message(call_error.message)
    ASSERTION_RESULTS.get().append(
        AssertionResult(call, "a result", error_ratio, cause=cause, call_error=call_error)
    )


def normalize_message(message: str) -> str:
    """Return the first 80 characters of `message` after replacing numbers and lists with "#".

    Shrinking a case changes those values, and must not change the failure's cause.
    """
    return re.sub(r"[-+.e]*\d[-+.e\d]*|\[.*\]", "#", message)[:80]
