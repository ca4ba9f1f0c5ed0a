"""Runs properties on a context, and separates the failures that known defects explain."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..errors import InconclusiveError, format_one_line
from ..remote.properties import RECORDER
from ..subjects.session import ResultUnavailable
from .assertions import ASSERTION_RESULTS, AssertionResult
from .context import CheckContext
from .known import DEFECTS
from .outcomes import (
    PropertyError,
    PropertyOutcome,
    describe_local_exception,
    is_interruption,
    is_raised_by_suite,
    list_traceback_lines,
    raise_for_helper_error,
    record_outcome,
)
from .registry import Property, load_properties

# What NumPy raises for an operand of the wrong size or type.
MALFORMED_RESULT_ERRORS = (ValueError, TypeError, IndexError, AttributeError, ArithmeticError)
FATAL_CHECKS = ("crash", "hang")  # a failure of these ends the subject's process


@dataclass(frozen=True)
class CaseResult:
    """The results of all assertions that the properties made on one case."""

    context: CheckContext  # adjusted for `known_defects`
    assertions: list[AssertionResult]
    # For each known defect that the case shows, one failed assertion that it explains.
    known_defects: list[AssertionResult] = field(default_factory=list)
    excused_checks: frozenset[str] = (
        frozenset()
    )  # the checks that pass only in the adjusted context
    property_errors: list[PropertyError] = field(default_factory=list)

    @cached_property
    def error_ratios(self) -> dict[str, float | None]:
        """The maximum error ratio of each check, or None if all its assertions are undecided."""
        max_ratios: dict[str, float | None] = {}
        for assertion in self.assertions:
            previous = max_ratios.setdefault(assertion.check, None)
            if assertion.error_ratio is not None:
                max_ratios[assertion.check] = max(assertion.error_ratio, previous or 0.0)
        return max_ratios

    def get_failures(self, unexcused_defects: Collection[str] = ()) -> list[AssertionResult]:
        """Return the first failed assertion for each `failure_key`.

        One failure is appended for each known defect whose name is in `unexcused_defects`.
        """
        failures = {
            assertion.failure_key: assertion
            for assertion in reversed(self.assertions)
            if assertion.is_failure
        }
        defect_failures = [
            assertion for assertion in self.known_defects if assertion.defect in unexcused_defects
        ]
        return [*reversed(failures.values()), *defect_failures]


def append_preconditions(properties: Collection[Property]) -> list[Property]:
    """Return the non-preconditions in `properties`, followed by all registered preconditions."""
    preconditions = [property_ for property_ in load_properties() if property_.is_precondition]
    return [property_ for property_ in properties if not property_.is_precondition] + preconditions


def run_property(context: CheckContext, property_: Property) -> None:
    """Call `property_` on `context`, and record the outcome of any plain assertions.

    Raises PropertyError for a bug in a user-defined property, or in a helper function that
    `property_` runs in the subject. Any other exception of a built-in property propagates.
    """
    call_errors = context.session.call_errors
    call_error_count = len(call_errors)
    calling_lines = []
    RECORDER.reset()
    try:
        property_.function(context)
    except ResultUnavailable as error:
        # Keeping `error` would form a cycle with this frame, and keep the context's arrays alive.
        calling_lines = list_traceback_lines(error, property_.path)
    except PropertyError, KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest's outcomes and SystemExit are not Exceptions
        if is_interruption(error, property_.path):
            raise
        outcome = describe_local_exception(error, property_.path)
        # An assertion inside the suite guards its own state, and is no finding about the subject.
        if outcome.status == "failed" and is_raised_by_suite(error, property_.path):
            outcome.status = "raised"
            outcome.message = format_one_line(error)
        is_subject_error = isinstance(error, InconclusiveError)
        if outcome.status == "raised" and (is_subject_error or property_.is_built_in):
            raise
        record_outcome(outcome, context.fitted)
    else:
        if RECORDER.has_asserted or property_.has_explicit_failure:
            record_outcome(PropertyOutcome("passed"), context.fitted)
    if len(call_errors) > call_error_count:
        for call_error in list(call_errors.values())[call_error_count:]:
            raise_for_helper_error(
                context.session, call_error, property_.path, property_.is_built_in, calling_lines
            )


@np.errstate(all="ignore")
def run_properties(context: CheckContext, properties: Collection[Property]) -> CaseResult:
    """Run the applicable `properties` and all preconditions on `context`, ignoring DEFECTS.

    An exception from a built-in property propagates, and one from a user-defined property is
    returned in `property_errors`. If the check `shapes` fails, that failure is reported instead,
    since the property used a result of the wrong size or type.
    """
    assertions: list[AssertionResult] = []
    errors: list[Exception] = []
    property_errors: list[PropertyError] = []
    ASSERTION_RESULTS.set(assertions)
    for property_ in append_preconditions(properties):
        start = len(assertions)
        if property_.applies_to(context):
            try:
                run_property(context, property_)
            except PropertyError as error:
                property_errors.append(PropertyError(str(error), property_.id))
                del assertions[start:]
            except MALFORMED_RESULT_ERRORS as error:
                errors.append(error)
        for assertion in assertions[start:]:
            assertion.check = property_.check
            assertion.property_id = property_.id
    if (errors or property_errors) and any(
        assertion.is_failure and assertion.check == "shapes" for assertion in assertions
    ):
        return CaseResult(context, assertions)
    if errors:
        raise errors[0]
    return CaseResult(context, assertions, property_errors=property_errors)


def generate_adjusted_contexts(
    context: CheckContext, defect_names: list[str]
) -> Iterator[tuple[tuple[str, ...], CheckContext]]:
    """Yield `(names, adjusted_context)` for each subset of `defect_names` that applies to the case.

    `adjusted_context` is `context` after the `adjust_context` function of each defect in `names`.
    """
    for index, name in enumerate(defect_names):
        assert context.case is not None
        with suppress(ResultUnavailable):
            for adjusted in DEFECTS[name].adjust_context(context, context.case):
                yield (name,), adjusted
                later_names = defect_names[index + 1 :]
                for other_names, combined in generate_adjusted_contexts(adjusted, later_names):
                    yield (name, *other_names), combined


def get_failure_keys(result: CaseResult) -> set[tuple[str, str]]:
    return {assertion.failure_key for assertion in result.assertions if assertion.is_failure}


@np.errstate(all="ignore")
def run_properties_with_defects(
    context: CheckContext, properties: Collection[Property], has_defect: Callable[[str], bool]
) -> CaseResult:
    """Run `properties` on `context`, adjusted for the known defects that explain most failures.

    `has_defect(name)` returns whether the subject has the defect `name`. It is called only for
    defects that affect the subject's release.
    """
    unadjusted = run_properties(context, properties)
    original_keys = get_failure_keys(unadjusted)
    if not original_keys:
        return unadjusted
    fatal_failures = [
        assertion
        for assertion in unadjusted.assertions
        if assertion.is_failure and assertion.check in FATAL_CHECKS
    ]
    if fatal_failures:
        # Known defects cannot be identified without the process, so its end is the only failure.
        non_failures = [
            assertion for assertion in unadjusted.assertions if not assertion.is_failure
        ]
        return replace(unadjusted, assertions=[*non_failures, *fatal_failures])

    def count_failures(result: CaseResult) -> tuple[int, int]:
        """Return the counts of unexplained original failures, and of all failures, in `result`."""
        # The first count has priority: another fault may fail many checks in an adjusted context.
        keys = get_failure_keys(result)
        return len(keys & original_keys), len(keys)

    defect_names = [
        name for name, defect in DEFECTS.items() if defect.affects_release(context.profile)
    ]
    results: dict[tuple[str, ...], CaseResult] = {(): unadjusted}  # by the names of the defects
    best_names: tuple[str, ...] = ()
    call_error_count = len(context.session.call_errors)
    candidates = generate_adjusted_contexts(context, defect_names)
    for names, adjusted in sorted(candidates, key=lambda candidate: len(candidate[0])):
        if not all(map(has_defect, names)):
            continue
        result = run_properties(adjusted, properties)
        if count_failures(result) < count_failures(results[best_names]):
            best_names = names
            results[names] = result
        results.setdefault(names, result)
        if not get_failure_keys(result):
            break

    remaining_keys = get_failure_keys(results[best_names])
    if remaining_keys and len(context.session.call_errors) > call_error_count:
        # An adjusted context made a new call, whose error may be due to another known defect.
        return run_properties_with_defects(context, properties, has_defect)
    known_defects = []
    for name in best_names:
        other_names = tuple(other for other in best_names if other != name)
        failures = results.get(other_names, unadjusted).get_failures()
        explained = [failure for failure in failures if failure.failure_key not in remaining_keys]
        known_defects.append(replace((explained or failures)[0], defect=name))
    excused = {check for check, _ in original_keys} - {check for check, _ in remaining_keys}
    return replace(
        results[best_names], known_defects=known_defects, excused_checks=frozenset(excused)
    )
