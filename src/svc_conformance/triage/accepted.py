"""`--accept`: saved failures that a project knows of, and the failures of a run that they cover.

A case that the saving run recorded is accepted only if it failed then, with an error of the same
order of magnitude. Any other case must meet the fault's conditions, with an error of the recorded
size, and such cases must fail about as often as before.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..artifacts.acceptance_record import ALL_CASES, PropertyResults, Scope, read_record
from ..artifacts.failure import Failure, load_failure
from ..artifacts.results import FailureReport
from ..case import Case, compute_digest
from ..checks.assertions import AssertionResult
from ..checks.evaluation import CaseResult
from ..checks.registry import PROPERTIES, Property, load_properties
from ..errors import InconclusiveError
from .attributes import CaseAttributes, compute_attributes, find_case_patterns
from .conditions import Condition, learn_conditions
from .error_size import (
    ErrorSize,
    exceeds_other_case_errors,
    exceeds_same_case_error,
    get_max_error_size,
    measure_error,
)
from .grouping import Evidence, FailureGroup
from .records import CaseRecord, FailureKey

SIGNIFICANCE_LEVEL = 1e-6  # so low that an accepted fault stays accepted on any seed
KEY_LENGTH = 12
# The case towards which every other shrinks.
MINIMAL_CASE = Case("SVC", {}, np.array([[0.0], [1.0]]), np.array([0, 1]), np.array([[0.0]]))


@dataclass(frozen=True)
class AcceptedFailure:
    path: Path
    failure: Failure
    case: Case
    scopes: list[Scope]


class AcceptanceDecision(NamedTuple):
    """Whether `--accept` covers the failure of one property on one case."""

    is_accepted: bool
    is_recorded: bool = False  # the saving run has a result for this same case
    reason: str = ""  # why it is new, although it meets the conditions of an accepted failure


def compute_case_keys(case: Case, properties: Collection[Property]) -> tuple[str, str]:
    """Return two digests of `case` without its probes; the second also covers `properties`."""
    case_key = compute_digest(replace(case, probes=()))
    property_ids = sorted(property_.id for property_ in properties)
    selection_key = blake2b(" ".join([case_key, *property_ids]).encode()).hexdigest()
    return case_key[:KEY_LENGTH], selection_key[:KEY_LENGTH]


def select_case_key(case: CaseRecord, key: FailureKey, property_id: str) -> str:
    """Return the entry of `case.case_keys` under which the result of `property_id` is stored.

    If `property_id` is a precondition or `key` is a known defect, the result depends on the calls
    of other properties, so the digest includes the selected properties.
    """
    case_key, selection_key = case.case_keys
    depends_on_selection = key[0] == "known" or PROPERTIES[property_id].is_precondition
    return selection_key if depends_on_selection else case_key


def get_failed_assertions(result: CaseResult, key: FailureKey) -> list[AssertionResult]:
    """Return the failed assertions with `key`, including those that a known defect explains."""
    return [
        assertion
        for assertion in (*result.assertions, *result.known_defects)
        if assertion.is_failure and assertion.failure_key == key
    ]


def measure_errors(result: CaseResult, key: FailureKey) -> dict[str, ErrorSize]:
    """Return the largest error of each property that has a failure with `key`, by property id."""
    sizes: dict[str, list[ErrorSize]] = {}
    for assertion in get_failed_assertions(result, key):
        sizes.setdefault(assertion.property_id, []).append(measure_error(assertion))
    return {property_id: get_max_error_size(sizes[property_id]) for property_id in sizes}


def decide_acceptance(
    accepted_failures: Sequence[AcceptedFailure],
    key: FailureKey,
    property_id: str,
    error_size: ErrorSize,
    case: CaseRecord,
) -> AcceptanceDecision:
    """Return whether `accepted_failures` cover a failure of `property_id` on `case`.

    The failure has `key` and `error_size`. A recorded result for the same case takes precedence
    over the conditions of a scope.
    """
    case_key = select_case_key(case, key, property_id)
    scopes = [
        (accepted.path, scope)
        for accepted in accepted_failures
        for scope in accepted.scopes
        if scope.kind == key
    ]
    recorded_results = [
        (path, scope.results[property_id]) for path, scope in scopes if property_id in scope.results
    ]
    recorded_errors = [
        (path, results.failed[case_key])
        for path, results in recorded_results
        if case_key in results.failed
    ]
    if any(not exceeds_same_case_error(error_size, recorded) for _, recorded in recorded_errors):
        return AcceptanceDecision(is_accepted=True, is_recorded=True)
    if recorded_errors:
        path, _ = recorded_errors[0]
        reason = f"a case has over 10 times the error that {path} accepts"
        return AcceptanceDecision(is_accepted=False, is_recorded=True, reason=reason)
    for path, results in recorded_results:
        if case_key in results.passed:
            reason = f"a case fails that passed when {path} was saved"
            return AcceptanceDecision(is_accepted=False, is_recorded=True, reason=reason)
    reason = ""
    for path, scope in scopes:
        if is_in_scope(scope, case.attributes):
            sizes = [size for results in scope.results.values() for size in results.failed.values()]
            if not exceeds_other_case_errors(error_size, sizes):
                return AcceptanceDecision(is_accepted=True)
            reason = f"a case has a far larger error than any that {path} accepts"
    return AcceptanceDecision(is_accepted=False, reason=reason)


def is_in_scope(scope: Scope, attributes: CaseAttributes) -> bool:
    return all(Condition(*condition).is_met_by(attributes) for condition in scope.conditions)


def load_accepted_failures(directory: Path) -> list[AcceptedFailure]:
    """Return the failures saved directly in `directory`, ignoring subdirectories."""
    if not directory.is_dir():
        raise InconclusiveError(
            f"--accept takes a directory of saved failures, but {directory} is not a directory"
        )
    accepted_failures = []
    for path in sorted(directory.glob("*.json")):
        failure, case = load_failure(path)
        if case is None:
            raise InconclusiveError(f"{path} is about a saved model, so the gate cannot accept it")
        scopes = read_record(path) or failure.scopes or [infer_scope(failure, case)]
        accepted_failures.append(AcceptedFailure(path, failure, case, scopes))
    return accepted_failures


def infer_scope(failure: Failure, case: Case) -> Scope:
    """Return a Scope for a `failure` that has no acceptance record.

    Its conditions are the kernel, non-default categorical attributes and class count of `case`.
    """
    defaults = compute_attributes(MINIMAL_CASE)
    patterns = set(find_case_patterns(case))  # shrinking creates these as a side effect
    conditions: list[Any] = [
        (name, "=", [value])
        for name, value in compute_attributes(case).items()
        if isinstance(value, str) and name not in patterns
        if name == "kernel" or defaults.get(name) != value
    ]
    return Scope(failure.failure_key, [*conditions, ("classes", ">=", float(len(case.classes)))])


def build_scopes(evidence: Evidence, group: FailureGroup) -> Iterator[Scope]:
    """Yield a Scope for each failure key of `group`, with the matching results in `evidence`.

    A scope's conditions refer only to inputs, since a new fault could change the fitted model so
    that it meets a condition on the model.
    """
    cases = evidence.cases
    table = evidence.table
    for key, failing in group.masks.items():
        # A key with too few cases to establish a condition still meets those of its group.
        conditions = list(group.conditions)
        if not group.is_known_defect:
            passing = evidence.passing[key] & table.is_run_case
            conditions += learn_conditions(table, failing & table.is_run_case, passing)
        conditions = list(dict.fromkeys(conditions))
        stored_conditions: list[Any] = [
            (attribute, operator, list(value) if operator == "=" else float(value))
            for attribute, operator, value in conditions
        ]
        property_ids = sorted(
            {
                failure.property_id
                for case in cases
                for failure in case.failures
                if failure.failure_key == key
            }
        )
        matching = table.match_rows(*conditions)
        counts = {ALL_CASES: count_failures(list(compress(cases, matching)), key, property_ids)}
        # Another fault's failures are left out, or this file would accept errors of their size.
        included = matching & (failing | ~evidence.failing[key])
        results = collect_results(list(compress(cases, included)), key, property_ids)
        yield Scope(key, stored_conditions, property_ids, counts, results)


def collect_results(
    cases: Sequence[CaseRecord], key: FailureKey, property_ids: list[str]
) -> dict[str, PropertyResults]:
    """Return the passed and failed `cases` for the failure `key`, by property id.

    Covers `property_ids`, and every other property of the check `key[0]`.
    """
    all_ids = {
        *property_ids,
        *(property_.id for property_ in load_properties() if property_.check == key[0]),
    }
    results = {property_id: PropertyResults() for property_id in all_ids}
    for case in cases:
        errors = {
            property_id: size for error_key, property_id, size in case.errors if error_key == key
        }
        for property_id, size in errors.items():
            case_key = select_case_key(case, key, property_id)
            results.setdefault(property_id, PropertyResults()).failed[case_key] = size
        for property_id in all_ids.intersection(case.decided_properties).difference(errors):
            results[property_id].passed.add(select_case_key(case, key, property_id))
    return results


def count_failures(
    cases: Sequence[CaseRecord], key: FailureKey, property_ids: list[str]
) -> tuple[int, int]:
    """Return (failed count, decided count) of `cases` for the failure `key`.

    A case is decided if it failed with `key`, or if one of `property_ids` decided it.
    """
    failed_count = passed_count = 0
    for case in cases:
        if key in case.accepted_keys or case.has_failure(key):
            failed_count += 1
        elif any(property_id in case.decided_properties for property_id in property_ids):
            passed_count += 1
    return failed_count, failed_count + passed_count


def compute_p_value(old_counts: tuple[int, int], new_counts: tuple[int, int]) -> float:
    """Return the one-sided Fisher p-value that `new_counts` has a higher failure rate.

    `old_counts` and `new_counts` are (failed, total) pairs.
    """
    from scipy.stats import hypergeom  # imported lazily, since that takes a second

    old_failed, old_total = old_counts
    new_failed, new_total = new_counts
    # A selection may contain all the cases that fail, so a smaller run may have as many failures.
    new_total = max(new_total, old_total)
    total = old_total + new_total
    return float(hypergeom.sf(new_failed - 1, total, old_failed + new_failed, new_total))


def find_rate_increases(
    accepted: AcceptedFailure, cases: Sequence[CaseRecord]
) -> Iterator[FailureReport]:
    """Yield a report for each scope of `accepted` that fails significantly more in `cases`.

    On unrecorded cases, as with another seed, a higher failure rate is the only evidence of a new
    fault within the scope.
    """
    for scope in accepted.scopes:
        scope_cases = [
            case for case in cases if not case.failures and is_in_scope(scope, case.attributes)
        ]
        old_counts = scope.counts.get(ALL_CASES)
        new_counts = count_failures(scope_cases, scope.kind, scope.tests)
        if not old_counts or new_counts[0] <= old_counts[0]:
            continue
        if compute_p_value(old_counts, new_counts) < SIGNIFICANCE_LEVEL:
            old_rate = "{:,} of {:,}".format(*old_counts)
            new_rate = "{:,} of {:,}".format(*new_counts)
            when = f"{new_rate} such cases fail, and {old_rate} did when it was accepted"
            lines = [
                f"FAILED {scope.kind[0]}   more often than {accepted.path} accounts for",
                f"  when      {when}",
                "  hint      to shrink the new fault, run without that file",
            ]
            yield FailureReport(scope.kind[0], scope.kind, [], "", "\n".join(lines), when=when)
