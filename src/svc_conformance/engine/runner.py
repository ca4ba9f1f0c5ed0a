"""Runs the properties of one case on one subject, and detects the subject's known defects."""

from collections.abc import Collection
from functools import partial

from ..artifacts.failure import load_failure
from ..case import Case
from ..checks.context import CheckContext, create_context
from ..checks.evaluation import CaseResult, generate_adjusted_contexts, run_properties_with_defects
from ..checks.known import DEFECTS
from ..checks.known.defect import adapt_witness_kernel, generate_witness_variants
from ..checks.registry import Property, load_properties
from ..errors import InconclusiveError
from ..subjects.capabilities import adapt_case
from ..subjects.subject import DEFAULT_TIMEOUT, Subject

TRANSIENT_TIMEOUT_MESSAGE = (
    "a case timed out only once: the run was suspended, or a hang needs earlier calls"
)


def list_case_properties(case: Case) -> list[Property]:
    """Return every property that is not a probe, and the probes that `case` names."""
    return [
        property_
        for property_ in load_properties()
        if not property_.is_probe or property_.id in case.probes
    ]


def run_case(
    subject: Subject,
    case: Case,
    properties: Collection[Property] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> CaseResult:
    """Run `properties` on `case` in `subject`, with `timeout` in seconds, and return the result.

    `properties` defaults to `list_case_properties(case)`.
    """
    if properties is None:
        properties = list_case_properties(case)
    context = create_context(case, subject, timeout)
    return run_properties_with_defects(context, properties, partial(has_defect, subject))


def has_timed_out(result: CaseResult) -> bool:
    return bool(result.context.list_call_errors("hung"))


def run_case_with_retry(
    subject: Subject, case: Case, properties: Collection[Property] | None, timeout: float
) -> CaseResult:
    """Return the result of `run_case`, retried once if it exceeds the default `timeout`.

    Raises InconclusiveError if the retry passes, since a suspended host looks like a hang. Raises
    PropertyError if a property has a mistake, unless a known defect may have caused that error.
    """
    result = run_case(subject, case, properties, timeout)
    if has_timed_out(result) and timeout == DEFAULT_TIMEOUT:
        result = run_case(subject, case, properties)
        if not result.get_failures():
            raise InconclusiveError(TRANSIENT_TIMEOUT_MESSAGE)
    if result.property_errors and not result.known_defects:
        raise result.property_errors[0]
    return result


def load_witness(defect_name: str) -> Case:
    """Return the witness of the known defect `defect_name`: the saved case that reproduces it."""
    _, case = load_failure(DEFECTS[defect_name].witness_path)
    assert case is not None
    return case


def adapt_witness(defect_name: str, subject: Subject) -> Case:
    """Return the saved case of `defect_name`, restricted to the capabilities of `subject`."""
    return adapt_case(load_witness(defect_name), subject.profile)


def run_witness(subject: Subject, case: Case) -> tuple[CheckContext, CaseResult]:
    """Run `case` on `subject` with all known defects enabled, and return (context, result).

    The returned context is the original one, not adjusted for any defect.
    """
    context = create_context(case, subject)
    return context, run_properties_with_defects(context, list_case_properties(case), lambda _: True)


def reproduces_defect(subject: Subject, defect_name: str) -> bool:
    """Return whether `subject` shows `defect_name` on a variant of that defect's saved case."""
    cases = (
        adapt_case(variant, subject.profile)
        for witness in adapt_witness_kernel(load_witness(defect_name), subject.profile)
        for variant in generate_witness_variants(witness)
    )
    is_evident = DEFECTS[defect_name].is_evident
    for case in filter(subject.profile.can_run, cases):
        context, result = run_witness(subject, case)
        if any(assertion.defect == defect_name for assertion in result.known_defects):
            return True
        # Another solver's solution may pass every assertion on the witness despite the defect.
        if is_evident and any(generate_adjusted_contexts(context, [defect_name])):
            return True
    return False


def has_defect(subject: Subject, defect_name: str) -> bool:
    """Return whether `subject` has the known defect `defect_name`. The result is cached.

    If scikit-learn fails the defect's witness case for another reason, the defect is assumed to be
    present, so that only the other failure is reported.
    """
    if defect_name not in subject.defect_presence:
        is_present = reproduces_defect(subject, defect_name)
        if not is_present and subject.profile.is_scikit_learn:
            _, result = run_witness(subject, adapt_witness(defect_name, subject))
            is_present = bool(result.get_failures())
        subject.defect_presence[defect_name] = is_present
    return subject.defect_presence[defect_name]
