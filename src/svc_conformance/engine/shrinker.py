"""Turns a failed assertion into a report: a small case, a message, a failure file and a script."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from ..artifacts.codec import store_case
from ..artifacts.failure import Failure, create_failure
from ..artifacts.files import format_json
from ..artifacts.hints import find_likely_mistakes
from ..artifacts.message import format_failed_call, format_failure_message
from ..artifacts.results import FailureReport
from ..artifacts.script import generate_script
from ..case import Case, compute_digest
from ..checks.assertions import AssertionResult
from ..checks.context import CheckContext
from ..checks.evaluation import CaseResult
from ..checks.registry import Property
from ..expressions.expression import is_constant
from ..expressions.rendering import collect_operands, select_statements
from ..strategies.design import DesignRow
from ..subjects.capabilities import adapt_case
from ..subjects.limits import SCIKIT_LEARN_LIMITS
from ..subjects.process import SubjectCrashError, SubjectTimeoutError
from ..subjects.subject import DEFAULT_TIMEOUT, Subject
from ..triage.accepted import AcceptedFailure, decide_acceptance, measure_errors
from ..triage.attributes import compute_attributes
from ..triage.model_attributes import compute_model_attributes
from ..triage.records import CaseRecord, FailureKey, Origin, ShrunkFailure, VariantResult
from .random_walk import run_random_walk
from .reducer import reduce_case
from .runner import run_case
from .simplifications import generate_neighbours

MAX_ATTEMPTS = 500
MAX_ATTEMPTS_FOR_HANG = 60
SHRINK_TIMEOUT = 2  # seconds
# Once a hang is confirmed, further ones get this timeout. It is 50 times what a small case takes.
SHORT_TIMEOUT = SCIKIT_LEARN_LIMITS.short_timeout
# A case that barely fails might pass on another machine, so shrinking keeps this error / bound.
MIN_ERROR_RATIO = 4
NOT_REPRODUCED_HINT = "it did not recur in a new process: it depends on chance or on earlier calls"


@dataclass(frozen=True)
class Shrinker:
    subject: Subject
    seed: int
    counted_defects: Collection[str]  # the known defects that count as failures
    accepted: Sequence[AcceptedFailure] = ()

    def reproduce_failure(
        self, case: Case, key: FailureKey, properties: Collection[Property], timeout: float
    ) -> tuple[CaseResult, AssertionResult | None]:
        """Run `case`, and return its result and its first failed assertion with `key`, if any."""
        result = run_case(self.subject, case, properties, timeout)
        failures = result.get_failures(self.counted_defects)
        return result, next((failure for failure in failures if failure.failure_key == key), None)

    def is_accepted(self, case: Case, result: CaseResult, key: FailureKey) -> bool:
        """Return whether `self.accepted` covers all failures with `key` in `result` of `case`.

        Only the accepted conditions and error sizes apply, not the results of recorded cases.
        """
        record = CaseRecord("", compute_attributes(case), [], [])  # matches no recorded case
        return all(
            decide_acceptance(self.accepted, key, property_id, error_size, record).is_accepted
            for property_id, error_size in measure_errors(result, key).items()
        )

    def minimize_properties(
        self, case: Case, assertion: AssertionResult, properties: list[Property], timeout: float
    ) -> list[Property]:
        """Return one property that reproduces `assertion` by itself, or else all `properties`."""
        for property_ in sorted(properties, key=lambda other: other.id != assertion.property_id):
            _, reproduced = self.reproduce_failure(
                case, assertion.failure_key, [property_], timeout
            )
            if reproduced:
                return [property_]
        return properties

    def shrink_failure(
        self,
        original_result: CaseResult,
        assertion: AssertionResult,
        properties: list[Property],
        max_variants: int,
        row: DesignRow | None = None,
    ) -> ShrunkFailure:
        """Shrink the case of `original_result` while it still fails `assertion`.

        Returns the failure report, together with the results of the case variants that were run.
        If `row`, the design row of the original case, is given, a random walk adds more variants.
        At most `max_variants` are recorded.
        """
        case = original_result.context.requested_case
        assert case is not None
        profile = self.subject.profile
        key = assertion.failure_key
        is_hang = assertion.check == "hang"
        timeout = SHORT_TIMEOUT if is_hang else SHRINK_TIMEOUT
        original_digest = compute_digest(case)
        properties = self.minimize_properties(case, assertion, properties, timeout)
        probes = tuple(property_.id for property_ in properties if property_.is_probe)
        case = replace(case, probes=probes)
        variants: list[VariantResult] = []

        def run_variant(variant: Case, origin: Origin = "neighbour") -> AssertionResult | None:
            """Record the result of `variant`, and return its failed assertion, if any."""
            variant = adapt_case(replace(variant, probes=probes), profile)
            if not profile.can_run(variant):
                return None
            result, reproduced = self.reproduce_failure(
                variant, key, properties, SHORT_TIMEOUT if origin == "walk" else timeout
            )
            if reproduced and self.accepted and self.is_accepted(variant, result, key):
                return None  # a new fault must not shrink to an accepted one
            if reproduced or result.error_ratios.get(assertion.check) is not None:
                attributes = compute_attributes(variant) | compute_model_attributes(result.context)
                variants.append(VariantResult(attributes, reproduced is not None, origin))
            return reproduced

        def is_failing(variant: Case) -> bool:
            reproduced = run_variant(variant)
            min_ratio = min(assertion.error_ratio or 0, MIN_ERROR_RATIO)
            return reproduced is not None and (reproduced.error_ratio or 0) >= min_ratio

        original_hints = find_likely_mistakes(original_result.context, assertion)
        max_attempts = min(MAX_ATTEMPTS_FOR_HANG if is_hang else MAX_ATTEMPTS, max_variants)
        reduced_case = adapt_case(reduce_case(case, is_failing, max_attempts), profile)
        if not (is_hang or assertion.defect):
            # These variants serve only to learn the fault's conditions.
            neighbours = chain(generate_neighbours(reduced_case), generate_neighbours(case))
            for neighbour in islice(neighbours, max(max_variants - len(variants), 0)):
                run_variant(neighbour)
            if row:
                max_steps = max_variants - len(variants)
                run_random_walk(row, lambda drawn: bool(run_variant(drawn, "walk")), max_steps)
        # The saved case must fail in a new process too, not only after the cases before it.
        for candidate in (reduced_case, case):
            self.subject.process.restart()
            result, reproduced = self.reproduce_failure(candidate, key, properties, DEFAULT_TIMEOUT)
            if reproduced:
                # A single case, above all a small one, can match a hint by coincidence.
                hints = find_likely_mistakes(result.context, reproduced)
                common_hints = [hint for hint in hints if hint in original_hints]
                hint = common_hints[0] if common_hints and not assertion.defect else ""
                report = build_failure_report(result.context, reproduced, self.seed, hint)
                attributes = compute_attributes(candidate) | compute_model_attributes(
                    result.context
                )
                return ShrunkFailure(original_digest, report, variants, attributes)
        report = build_failure_report(
            original_result.context, assertion, self.seed, NOT_REPRODUCED_HINT
        )
        return ShrunkFailure(original_digest, report)


def build_failure_report(
    context: CheckContext, assertion: AssertionResult, seed: int, hint: str = ""
) -> FailureReport:
    """Return the message, the failure file and the script of the failed `assertion`."""
    case = context.requested_case
    assert case is not None
    failure = create_failure(
        assertion, context.profile, case=store_case(case), seed=seed, hint=hint
    )
    steps = [step for form in case.forms.values() for step in form]
    return FailureReport(
        assertion.check,
        assertion.failure_key,
        traits=sorted({case.kernel, *case.probes, *steps}),
        name=f"{assertion.defect or assertion.check}-{compute_digest(case)[:6]}",
        message=format_failure_message(failure, *format_failed_call(context, assertion)),
        json=format_json(failure),
        script=generate_minimal_script(failure, assertion, context),
    )


def generate_minimal_script(
    failure: Failure, assertion: AssertionResult, context: CheckContext
) -> str:
    """Return a script that reproduces `failure` with only the necessary calls.

    Candidate scripts are run in the subject, unless it is a port or the failure is a hang.
    """
    session = context.session
    statements = select_statements(collect_operands([assertion.observed, assertion.expected]))
    required_names = {statement.name for statement in statements}
    calls = [*session.executed.values(), *(error.call for error in session.call_errors.values())]
    extra_calls = [
        call
        for call in calls
        if call.name in session.result_types
        if call.name not in required_names and not is_constant(call)
    ]

    def is_failing(script: str) -> bool:
        session.process.restart()
        try:
            return bool(
                session.process.call(
                    "interpreter.is_script_failing", script, timeout=session.timeout
                )
            )
        except SubjectCrashError, SubjectTimeoutError:
            return True
        finally:
            session.process.restart()  # or the script's global settings would affect later cases

    script = generate_script(failure, assertion, session)
    if assertion.check == "hang" or not context.profile.exposes_estimator or is_failing(script):
        return script
    for call in list(extra_calls):
        remaining_calls = [other for other in extra_calls if other is not call]
        if is_failing(generate_script(failure, assertion, session, remaining_calls)):
            extra_calls = remaining_calls
    return generate_script(failure, assertion, session, extra_calls)
