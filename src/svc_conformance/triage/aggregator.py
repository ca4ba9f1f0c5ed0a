"""Merges the workers' reports into one run, saves each fault once, and decides the verdict.

Modules that import NumPy are imported lazily, so that a passing run's controller does not load it.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from ..artifacts.acceptance_record import write_record
from ..artifacts.results import CheckStatistics, FailureReport, Run, decide_verdict
from ..artifacts.saving import delete_saved_files, save_failure
from .output_coverage import find_coverage_gaps, format_omission_counts
from .records import BatchReport, CaseRecord, ShrunkFailure

if TYPE_CHECKING:
    from .grouping import Evidence, FailureGroup

MIN_DECIDED_CASES = 20  # for each check, in a complete run
MAX_FILES_PER_FAULT = 3
# A subject whose every output value is wrong can still pass these.
STRUCTURAL_CHECKS = ("crash", "hang", "valid-input", "shapes", "row-alone")


def annotate_message(report: FailureReport, unsaved_faults: list[str]) -> str:
    """Return `report.message` with `when`, `also` and `unsaved` lines before its last line.

    There is one `unsaved` line for each description in `unsaved_faults`.
    """
    body, last_line = report.message.rsplit("\n", 1)
    annotations = [("when", report.when), ("also", ", ".join(report.also))]
    annotations += [("unsaved", description) for description in unsaved_faults]
    lines = [f"  {label:10}{text}" for label, text in annotations if text]
    return "\n".join([body, *lines, last_line])


def merge_run(run: Run, partial_run: Run) -> None:
    """Add the subject's description and the counts of `partial_run` to `run`."""
    run.subject = partial_run.subject
    run.versions = partial_run.versions
    run.platform = partial_run.platform
    run.unsupported_checks = partial_run.unsupported_checks
    run.unsupported_features = partial_run.unsupported_features
    run.declared = partial_run.declared
    run.suite |= partial_run.suite
    run.accepted |= partial_run.accepted
    run.known_defects |= partial_run.known_defects
    run.known_defect_summaries |= partial_run.known_defect_summaries
    run.silent_known_defects = sorted(
        {*run.silent_known_defects, *partial_run.silent_known_defects}
    )
    run.known_defect_cases = dict(
        Counter(run.known_defect_cases) + Counter(partial_run.known_defect_cases)
    )
    for totals, additions in [(run.checks, partial_run.checks), (run.groups, partial_run.groups)]:
        for name, statistics in additions.items():
            totals.setdefault(name, CheckStatistics()).merge(statistics)


@dataclass
class ResultAggregator:
    run: Run
    output_directory: Path
    batch_count: int  # of a complete run
    subject_option: str | None = None  # the value of `--subject`
    accept_directory: str | None = None  # the value of `--accept`
    cases: list[CaseRecord] = field(default_factory=list)
    shrunk_failures: list[ShrunkFailure] = field(default_factory=list)
    coverage_masks: list[int] = field(default_factory=list)
    level_pair_count: int = 0
    complete_batch_count: int = 0
    min_decided_cases: int = MIN_DECIDED_CASES
    expects_many_faults: bool = False

    def add_report(self, report: BatchReport) -> list[FailureReport]:
        """Merge `report` into the run, save each new fault, and return the saved reports."""
        merge_run(self.run, report.run)
        self.cases += report.cases
        new_masks = (int(mask, 16) for mask in report.coverage_masks)
        self.coverage_masks = [
            old | new for old, new in zip_longest(self.coverage_masks, new_masks, fillvalue=0)
        ]
        self.level_pair_count = report.level_pair_count or self.level_pair_count
        self.complete_batch_count += report.is_complete
        # One estimator with one kernel leaves a single case for a check that has fixed data.
        has_few_cases = report.has_missing_features or self.run.effort == "smoke"
        self.min_decided_cases = 1 if has_few_cases else MIN_DECIDED_CASES
        self.expects_many_faults = report.expects_many_faults
        self.shrunk_failures += report.shrunk_failures
        if not report.shrunk_failures:
            return []
        new_failures = [shrunk for shrunk in report.shrunk_failures if not shrunk.original_digest]
        _, groups = self.find_faults()
        for group in groups:
            if group.examples and not any(example.report.path for example in group.examples):
                new_failures.append(group.examples[0])
        for shrunk in new_failures:
            self.save_report(shrunk.report)
        return [shrunk.report for shrunk in new_failures]

    def find_faults(self) -> tuple[Evidence, list[FailureGroup]]:
        """Return the Evidence of the cases received so far, and one FailureGroup for each fault."""
        from .grouping import Evidence, group_failures

        evidence = Evidence(self.cases, self.shrunk_failures)
        return evidence, group_failures(evidence, self.expects_many_faults)

    def report_faults(self) -> list[FailureReport]:
        """Return the final report of each fault that has a shrunk case."""
        evidence, groups = self.find_faults()
        unshrunk_groups = [group for group in groups if not group.examples]
        reports = []
        for group in groups:
            if group.examples:
                reports.append(self.finalize_fault(evidence, group, unshrunk_groups))
                unshrunk_groups = []  # only the first report lists them
        return reports

    def save_report(self, report: FailureReport) -> None:
        # Two causes can shrink to one case, and must not overwrite each other.
        collision_count = sum(
            bool(shrunk.report.path) and shrunk.report.name.startswith(report.name)
            for shrunk in self.shrunk_failures
        )
        if collision_count and not report.path:
            report.name += f"-{collision_count + 1}"
        replay_arguments = ["--subject", self.subject_option] if self.subject_option else []
        save_failure(report, self.output_directory, *replay_arguments)

    def finalize_fault(
        self, evidence: Evidence, group: FailureGroup, unshrunk_groups: list[FailureGroup]
    ) -> FailureReport:
        """Return the report of the first example of `group`, with its conditions and other checks.

        The report and its acceptance record also cover `unshrunk_groups`, which have no files.
        """
        from .accepted import build_scopes

        examples = group.examples
        report = examples[0].report
        if not report.path:
            self.save_report(report)
        paths = [Path(example.report.path) for example in examples if example.report.path]
        for path in paths[MAX_FILES_PER_FAULT:]:
            delete_saved_files(path)  # saved before later cases showed that they are one fault
        report.when = "" if group.is_known_defect else evidence.format_conditions(group)
        covered_groups = [group, *unshrunk_groups]
        scopes = [scope for covered in covered_groups for scope in build_scopes(evidence, covered)]
        for path in paths[:MAX_FILES_PER_FAULT]:
            write_record(path, scopes)
        checks = dict.fromkeys(check for covered in covered_groups for check, _ in covered.masks)
        report.also = [check for check in checks if check not in (report.check, "known")]
        unsaved_faults = [
            f"{other.primary_key[0]}, {evidence.format_conditions(other)}"
            for other in unshrunk_groups
            if not other.is_known_defect
        ]
        report.message = annotate_message(report, unsaved_faults)
        return report

    def finalize_run(self) -> None:
        """Set the failures, counts and verdict of `self.run`.

        The verdict is inconclusive if too few cases were decided.
        """
        run = self.run
        has_failures = any(case.failures for case in self.cases)
        run.cases = len(self.cases)
        run.distinct_cases = len({case.digest for case in self.cases})
        run.coverage = self.describe_coverage()
        if has_failures:
            run.failures += self.report_faults()
        run.failures += [
            shrunk.report for shrunk in self.shrunk_failures if not shrunk.original_digest
        ]
        run.failures += self.report_rate_increases()
        outputs = [result for case in self.cases for result in case.outputs]
        run.declared = [*run.declared, *format_omission_counts(outputs)]
        if not (run.failures or run.problems):
            run.problems += find_coverage_gaps(outputs)
            run.problems += self.list_inconclusive_reasons(has_failures)
        run.verdict = decide_verdict(run.failures, run.problems)

    def describe_coverage(self) -> str:
        """Return the summary of the option pairs and data combinations that ran, or ""."""
        if not (self.level_pair_count and any(self.coverage_masks)):
            return ""
        covered_count = sum(mask.bit_count() for mask in self.coverage_masks) // 2
        combinations = {case.data_combination for case in self.cases if case.data_combination}
        return (
            f"{covered_count:,} of {self.level_pair_count:,} pairs of options; "
            f"{len(combinations):,} of data, kernel, container and dtype"
        )

    def report_rate_increases(self) -> list[FailureReport]:
        """Return one report for each failure key that fails more often than `--accept` recorded."""
        if not (self.accept_directory and self.run.accepted):
            return []
        from .accepted import find_rate_increases, load_accepted_failures

        reports = {
            report.kind: report
            for accepted in load_accepted_failures(Path(self.accept_directory))
            if self.run.accepted.get(str(accepted.path)) == "fails"
            for report in find_rate_increases(accepted, self.cases)
        }
        return list(reports.values())

    def list_inconclusive_reasons(self, has_failures: bool) -> list[str]:
        """Return the reasons why a run with no reported failure is inconclusive, or [].

        `has_failures` means that some case failed, although no failure was saved.
        """
        if has_failures:
            return ["some cases failed, but the run ended before one was saved"]
        minimum = self.min_decided_cases
        decided_counts = {check: counts.decided for check, counts in self.run.checks.items()}
        undercovered_checks = [check for check, count in decided_counts.items() if count < minimum]
        if undercovered_checks and self.complete_batch_count >= self.batch_count:
            prefix = f"fewer than {minimum} cases were" if minimum > 1 else "no case was"
            return [f"{prefix} decided by: {', '.join(undercovered_checks)}"]
        has_decided_case = any(
            count for check, count in decided_counts.items() if check not in STRUCTURAL_CHECKS
        )
        has_decided_witness = {"present", "fixed"} & set(self.run.known_defects.values())
        return [] if has_decided_case or has_decided_witness else ["no case was decided"]
