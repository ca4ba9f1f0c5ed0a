"""One worker's search: run cases, count the results of each check, and shrink each new fault."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from math import inf
from typing import NamedTuple

import numpy as np

from ..artifacts.results import CheckStatistics, Run
from ..case import Case, compute_digest
from ..checks.assertions import AssertionResult
from ..checks.evaluation import CaseResult
from ..checks.registry import Property, list_supported_properties, load_properties
from ..strategies.design import DesignRow
from ..subjects.capabilities import adapt_case
from ..subjects.subject import DEFAULT_TIMEOUT, Subject
from ..triage.accepted import (
    AcceptedFailure,
    compute_case_keys,
    decide_acceptance,
    get_failed_assertions,
    measure_errors,
)
from ..triage.attributes import compute_attributes, format_dtype_category
from ..triage.grouping import Evidence, FailureGroup, group_failures
from ..triage.model_attributes import compute_model_attributes
from ..triage.records import BatchReport, CaseRecord, FailureKey, FailureRecord, ShrunkFailure
from ..triage.required_outputs import classify_outputs
from .runner import has_timed_out, run_case_with_retry
from .shrinker import Shrinker

# Shrinking and varying may run this many cases in all, plus VARIANTS_PER_CASE for each drawn case.
BASE_VARIANT_BUDGET = 400
VARIANTS_PER_CASE = 3
MIN_VARIANTS_PER_FAULT = 40  # even if the budget is spent, so that every saved case is small


class FailureId(NamedTuple):
    case_index: int  # in `Search.cases`
    failure_key: FailureKey


@dataclass
class Search:
    subject: Subject
    seed: int
    counted_defects: Collection[str] = ()  # the known defects that count as failures
    timeout: float = DEFAULT_TIMEOUT
    accepted: list[AcceptedFailure] = field(default_factory=list)  # those that still fail
    cases: list[CaseRecord] = field(default_factory=list)
    shrunk_failures: dict[FailureId, ShrunkFailure] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A check with properties in several files is counted under the first, so that sums agree.
        properties = list_supported_properties(self.subject.profile.features)
        self.group_by_check = {
            property_.check: property_.group for property_ in reversed(properties)
        }
        self.ranked_properties = {
            property_.id: (rank, property_) for rank, property_ in enumerate(load_properties())
        }
        self.report = self.create_report()
        # The cases that have failed since the last shrinking, by index.
        self.pending_cases: dict[int, tuple[CaseResult, list[Property], DesignRow | None]] = {}
        # For each failure of those cases, its assertion and why `--accept` rejects it.
        self.pending_assertions: dict[FailureId, tuple[AssertionResult, str]] = {}

    def create_report(self) -> BatchReport:
        """Return a report that describes the subject, and has no cases yet."""
        profile = self.subject.profile
        properties = list_supported_properties(profile.features)
        checks = {property_.check: CheckStatistics() for property_ in properties}
        all_checks = dict.fromkeys(property_.check for property_ in load_properties())
        run = Run(
            subject=profile.name,
            versions=profile.versions,
            platform=profile.platform,
            seed=self.seed,
            effort="",
            checks=checks,
            groups={property_.group: CheckStatistics() for property_ in properties},
            unsupported_checks=[check for check in all_checks if check not in checks],
            unsupported_features=profile.missing_features,
        )
        return BatchReport(run)

    def flush_report(self) -> BatchReport:
        """Return the results since the last call, and start a new report."""
        report = self.report
        self.report = self.create_report()
        return report

    def run_and_record(
        self, drawn_case: Case, properties: Iterable[Property], row: DesignRow | None = None
    ) -> CaseResult:
        """Run those of `properties` that apply to `drawn_case`, and record and return the result.

        `row` is the design row from which the case was drawn, if any.
        """
        applicable = [property_ for property_ in properties if property_.sample.where(drawn_case)]
        probes = tuple(property_.id for property_ in applicable if property_.is_probe)
        case = adapt_case(replace(drawn_case, probes=probes), self.subject.profile)
        result = run_case_with_retry(self.subject, case, applicable, self.timeout)
        if has_timed_out(result):
            self.timeout = self.subject.profile.limits.short_timeout
        self.update_statistics(result)
        record = create_case_record(case, result, applicable, row)
        for assertion in result.get_failures(self.counted_defects):
            self.record_failure(record, result, assertion.failure_key)
        checks = {property_.check for property_ in applicable}
        record.outputs = list(classify_outputs(case, result, checks))
        if record.failures:
            self.pending_cases[len(self.cases)] = result, applicable, row
        self.cases.append(record)
        self.report.cases.append(record)
        return result

    def record_failure(self, record: CaseRecord, result: CaseResult, key: FailureKey) -> None:
        """Add the failures of `result` with `key` to `record`, except those `--accept` covers.

        `record` must be the next entry to be appended to `self.cases`.
        """
        failure_id = FailureId(len(self.cases), key)
        for property_id, error_size in measure_errors(result, key).items():
            decision = decide_acceptance(self.accepted, key, property_id, error_size, record)
            if decision.is_accepted:
                # It did not pass, and must not weaken the conditions of a new fault.
                if property_id in record.decided_properties:
                    record.decided_properties.remove(property_id)
                if not decision.is_recorded:
                    record.accepted_keys.append(key)
                continue
            record.errors.append((key, property_id, error_size))
            if failure_id not in self.pending_assertions:
                assertion = next(
                    assertion
                    for assertion in get_failed_assertions(result, key)
                    if assertion.property_id == property_id
                )
                self.pending_assertions[failure_id] = assertion, decision.reason
                rank, property_ = self.ranked_properties[property_id]
                record.failures.append(FailureRecord(key, property_id, property_.group, rank))

    def update_statistics(self, result: CaseResult) -> None:
        """Count `result` in the report's statistics of checks, files and known defects."""
        run = self.report.run
        ratios = result.error_ratios
        defect_counts = run.known_defect_cases
        for assertion in result.known_defects:
            defect_counts[assertion.defect] = defect_counts.get(assertion.defect, 0) + 1
        for check in ratios.keys() | result.excused_checks:
            for statistics in (run.checks[check], run.groups[self.group_by_check[check]]):
                if check not in result.excused_checks or (ratios.get(check) or 0) > 1:
                    statistics.record_case(ratios[check])
                elif self.counted_defects:
                    statistics.record_case(inf)
                else:
                    statistics.excused += 1

    def shrink_new_faults(self, skip_random_walk: bool = False) -> None:
        """Shrink pending failures until each fault has a shrunk case or reaches a shrink limit.

        The variants run while shrinking change the learned conditions, so the failures are
        regrouped after each iteration. `skip_random_walk` omits the random variants.
        """
        while self.pending_cases and (failure_ids := self.select_unexplained_failures()):
            for failure_id in failure_ids:
                self.shrink_failure(failure_id, skip_random_walk)
        self.pending_cases = {}
        self.pending_assertions = {}

    def select_unexplained_failures(self) -> list[FailureId]:
        """Return one pending failure for each fault that needs a shrunk case, up to `max_shrinks`.

        Known defects do not count towards that limit.
        """
        limits = self.subject.profile.limits
        evidence = Evidence(self.cases, list(self.shrunk_failures.values()))
        groups = group_failures(evidence, limits.expects_many_faults)
        # A case that meets the conditions of several faults might shrink to another of them.
        matches = [evidence.table.match_rows(*group.conditions) for group in groups]
        match_counts = np.sum(matches, axis=0)
        shrink_count = sum(key[0] != "known" for _, key in self.shrunk_failures)
        failure_ids = []
        for group in groups:
            candidates = self.list_shrink_candidates(group)
            if candidates and (group.is_known_defect or shrink_count < limits.max_shrinks):
                shrink_count += not group.is_known_defect
                case_index = min(
                    (candidate.case_index for candidate in candidates),
                    key=lambda index: (match_counts[index], compute_case_size(self.cases[index])),
                )
                failure_ids.append(FailureId(case_index, candidates[0].failure_key))
        return failure_ids

    def list_shrink_candidates(self, group: FailureGroup) -> list[FailureId]:
        """Return the pending failures of `group` for its first failure key without a shrunk case.

        Returns [] if `group` has a shrunk case of its primary key, or has reached
        `max_shrinks_per_group`. If `group` has any shrunk case, only its primary key is considered.
        """
        attempt_count = sum(
            key in group.masks and bool(group.masks[key][index])
            for index, key in self.shrunk_failures
        )
        if attempt_count >= self.subject.profile.limits.max_shrinks_per_group:
            return []
        keys = [group.primary_key] if group.examples else list(group.masks)
        for key in keys:
            members = [
                FailureId(index, key) for index in self.pending_cases if group.masks[key][index]
            ]
            candidates = [member for member in members if member not in self.shrunk_failures]
            if candidates and all(example.report.kind != key for example in group.examples):
                return candidates
        return []

    def shrink_failure(self, failure_id: FailureId, skip_random_walk: bool) -> None:
        """Shrink and vary the pending failure `failure_id`, and add the result to the report."""
        result, properties, row = self.pending_cases[failure_id.case_index]
        assertion, rejection_reason = self.pending_assertions[failure_id]
        budget = BASE_VARIANT_BUDGET + VARIANTS_PER_CASE * len(self.cases)
        budget -= sum(len(shrunk.variants) for shrunk in self.shrunk_failures.values())
        max_variants = max(budget // 2, MIN_VARIANTS_PER_FAULT)  # half is kept for later faults
        shrinker = Shrinker(self.subject, self.seed, self.counted_defects, self.accepted)
        shrunk = shrinker.shrink_failure(
            result, assertion, properties, max_variants, None if skip_random_walk else row
        )
        if rejection_reason:
            shrunk.report.message += f"\n  new       {rejection_reason}"
        self.report.shrunk_failures.append(shrunk)
        self.shrunk_failures[failure_id] = shrunk


def create_case_record(
    case: Case, result: CaseResult, properties: list[Property], row: DesignRow | None
) -> CaseRecord:
    """Return the record of `case`, without its failures and output states."""
    attributes = compute_attributes(case) | compute_model_attributes(result.context)
    decided_properties = dict.fromkeys(
        assertion.property_id
        for assertion in result.assertions
        if assertion.error_ratio is not None
    )
    data_combination = ""
    if row and row.sampling_offset is not None:
        dtype = format_dtype_category(case.X)
        data_combination = f"{row.family.name} {attributes['kernel']} {attributes['X']} {dtype}"
    return CaseRecord(
        compute_digest(case),
        attributes,
        list(decided_properties),
        failures=[],
        data_combination=data_combination,
        case_keys=compute_case_keys(case, properties),
    )


def compute_case_size(record: CaseRecord) -> float:
    """Return the size of the case of `record`: the entry count of X plus the query count."""
    attributes = record.attributes
    return float(attributes["rows"]) * float(attributes["features"]) + float(attributes["queries"])


def get_suite_versions() -> dict[str, str]:
    """Return the versions of the packages on which the cases of a seed depend."""
    return {name: version(name) for name in ("svc-conformance", "hypothesis", "numpy")}
