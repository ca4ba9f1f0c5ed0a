"""The `gate` fixture, through which the tests run a batch, a witness or a saved failure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import batched, chain
from pathlib import Path

import pytest

from ..artifacts.failure import load_failure
from ..case import Case
from ..checks.evaluation import CaseResult
from ..checks.known import Defect
from ..checks.outcomes import PropertyError
from ..checks.registry import PROPERTIES, Property, load_properties
from ..engine.coverage import LEVEL_PAIR_COUNT, compute_coverage_masks
from ..engine.replay import replay_failure
from ..engine.runner import adapt_witness, has_timed_out, load_witness, reproduces_defect
from ..engine.search import Search
from ..engine.selection import KeywordSelection
from ..engine.shrinker import build_failure_report
from ..errors import InconclusiveError
from ..strategies.design import DesignRow
from ..strategies.drawing import draw_case
from ..strategies.families import Family
from ..subjects.capabilities import OUTPUTS
from ..triage.records import CaseRecord, FailureRecord, ShrunkFailure
from .channel import UNDECIDED_REASON
from .stop_signal import StopSignal

# Cases are drawn this many at a time, since each call to the subject evicts the CPU caches.
PREFETCH_COUNT = 32

type DrawnCase = tuple[DesignRow | None, Case, list[Property]]


def format_failure_key(failure: FailureRecord) -> str:
    return " ".join(failure.failure_key).strip()


@dataclass
class Gate:
    search: Search
    batches: list[list[DesignRow]]
    properties_by_batch: dict[int, list[Property]]  # those whose tests pytest selected
    selection: KeywordSelection
    stop_signal: StopSignal
    plain_families: dict[str, list[Family]]  # of each estimator property, by id
    plain_case_count: int  # for each estimator property in each batch
    is_smoke_run: bool
    drawn_cases: dict[tuple[int, ...], Case]  # those drawn in advance, by their row's seed
    # Of the properties that have decided a case which no known defect excused.
    decided_ids: set[str] = field(default_factory=set)
    property_errors: dict[str, PropertyError] = field(default_factory=dict)  # by property id
    # For each batch that has started, its cases, or None if it did not finish.
    batch_results: dict[int, list[CaseRecord] | None] = field(default_factory=dict)

    def verify_property(self, property_: Property, batch_index: int) -> None:
        """Fail the current test if `property_` fails on batch `batch_index`.

        The test is skipped if `property_` is unsupported or undecided. The first test of a batch
        runs every selected property, since the properties share fitted models.
        """
        profile = self.search.subject.profile
        if not property_.is_supported_by(profile.features):
            missing = ", ".join(sorted(property_.required_features - profile.features))
            pytest.skip(f"unsupported by {profile.name}, which lacks: {missing}")
        if property_.plain_cases:
            selected_ids = {property_.id}
            cases = self.run_cases(self.draw_plain_cases(property_, batch_index))
        else:
            selected_ids = {selected.id for selected in self.properties_by_batch[batch_index]}
            if batch_index not in self.batch_results:
                self.batch_results[batch_index] = None  # remains if `run_cases` raises
                self.batch_results[batch_index] = self.run_cases(self.draw_cases(batch_index))
            cases = self.batch_results[batch_index]
        if error := self.property_errors.get(property_.id):
            raise error
        if cases is None:
            pytest.skip("its batch did not finish")
        # A failed precondition fails every test, unless it is selected as a test itself.
        descriptions = dict.fromkeys(
            format_failure_key(failure)
            for case in cases
            for failure in case.failures
            if failure.property_id == property_.id or failure.property_id not in selected_ids
        )
        if descriptions:
            pytest.fail(", ".join(descriptions), pytrace=False)
        if not any(property_.id in case.decided_properties for case in cases):
            pytest.skip(UNDECIDED_REASON)

    def run_case(
        self, case: Case, properties: list[Property], row: DesignRow | None
    ) -> CaseResult | None:
        """Run on `case` the `properties` that have raised no PropertyError, and record the result.

        Returns None if no property remains. `row` is the design row of `case`, if any.
        """
        while usable := [other for other in properties if other.id not in self.property_errors]:
            try:
                return self.search.run_and_record(case, usable, row)
            except PropertyError as error:
                if error.property_id in self.property_errors:
                    raise  # it is a precondition, which runs on every case
                self.property_errors[error.property_id] = error
        return None

    def run_cases(self, cases: Iterator[DrawnCase]) -> list[CaseRecord] | None:
        """Run `cases`, shrink their new faults, and return their case records.

        Returns None if a failure in another worker stopped the run.
        """
        search = self.search
        first_index = len(search.cases)
        executed_rows = []
        hang_count = 0
        # A smoke run selects its last cases by the results of the previous ones.
        chunks = batched(cases, 1 if self.is_smoke_run else PREFETCH_COUNT, strict=False)
        for row, case, properties in chain.from_iterable(chunks):
            if self.stop_signal.is_set():
                return None
            if (result := self.run_case(case, properties, row)) is None:
                continue
            self.decided_ids.update(
                property_id
                for property_id in search.cases[-1].decided_properties
                if PROPERTIES[property_id].check not in result.excused_checks
            )
            if row:
                executed_rows.append(row)
            if has_timed_out(result) and search.cases[-1].failures:
                hang_count += 1
            if self.stop_signal.is_enabled and search.pending_cases:
                self.stop_signal.notify_workers()
                break
            if hang_count >= search.subject.profile.limits.max_hangs_per_batch:
                break
        search.report.coverage_masks = compute_coverage_masks(executed_rows)
        search.report.level_pair_count = LEVEL_PAIR_COUNT
        search.shrink_new_faults(skip_random_walk=self.stop_signal.is_enabled)
        return search.cases[first_index:]

    def iterate_cells(self, property_: Property, batch_index: int) -> Iterator[str]:
        """Yield the `selection_id` of each row sampled for `property_` in batch `batch_index`."""
        if property_.plain_cases:
            return property_.plain_cases.iterate_cells(self.plain_families[property_.id])
        rows = self.batches[batch_index]
        sample = property_.sample
        return (
            row.selection_id
            for row in rows
            if (sample.admits(row) if self.is_smoke_run else sample.includes(row, property_.id))
        )

    def is_sampled(self, property_: Property, row: DesignRow) -> bool:
        """Return whether `row` is sampled for `property_`, without evaluating `sample.where`."""
        profile = self.search.subject.profile
        if row.sampling_offset is None:
            # A rare probe might be sampled on none of the few cases of a restricted subject.
            runs_always = profile.has_missing_features
        elif property_.is_probe:
            runs_always = False
        elif not profile.limits.samples_outputs:  # one call returns all of a port's outputs
            runs_always = True
        else:
            # A smoke run has so few fits that it checks every output of each.
            runs_always = self.is_smoke_run and not property_.required_features.isdisjoint(OUTPUTS)
        return runs_always or property_.sample.includes(row, property_.id)

    def needs_extra_case(self, property_: Property, row: DesignRow) -> bool:
        """Return whether `property_` has decided no case, and has yet to run on `row`."""
        return (
            property_.id not in self.decided_ids
            and property_.sample.admits(row)
            and not self.is_sampled(property_, row)
            and property_.sample.where(self.drawn_cases[row.seed])
        )

    def draw_plain_cases(self, property_: Property, batch_index: int) -> Iterator[DrawnCase]:
        """Yield up to `plain_case_count` cases of batch `batch_index` for `property_`.

        The yielded design row is None, since a random walk from a row would produce cases outside
        `property_.plain_cases`.
        """
        assert property_.plain_cases
        profile = self.search.subject.profile
        case_count = 0
        families = self.plain_families[property_.id]
        for row in property_.plain_cases.restrict_rows(self.batches[batch_index], families):
            if case_count == self.plain_case_count or property_.id in self.property_errors:
                return
            if self.selection.is_selected(property_, row.selection_id):
                case = property_.plain_cases.draw_case(row)
                if case and profile.can_run(case):
                    case_count += 1
                    yield None, case, [property_]

    def draw_cases(self, batch_index: int) -> Iterator[DrawnCase]:
        """Yield (row, case, properties) for each supported case of batch `batch_index`.

        A smoke run has too few rows for a low sampling rate. So it then repeats cases for the
        properties that have decided none, until they have.
        """
        yield from self.draw_matching_cases(batch_index, self.is_sampled)
        if self.is_smoke_run:
            yield from self.draw_matching_cases(batch_index, self.needs_extra_case)

    def draw_matching_cases(
        self, batch_index: int, is_match: Callable[[Property, DesignRow], bool]
    ) -> Iterator[DrawnCase]:
        """Yield each supported case of batch `batch_index`, with the properties that `is_match`."""
        profile = self.search.subject.profile
        supported_properties = [
            property_
            for property_ in self.properties_by_batch[batch_index]
            if property_.is_supported_by(profile.features) and not property_.plain_cases
        ]
        for row in self.batches[batch_index]:
            cell = row.selection_id
            properties = [
                property_
                for property_ in supported_properties
                if is_match(property_, row) and self.selection.is_selected(property_, cell)
            ]
            is_sparse = row.options["container"] == "sparse"
            if not (properties and profile.supports_kernel(row.options["kernel"], is_sparse)):
                continue
            if profile.can_run(case := self.drawn_cases.get(row.seed) or draw_case(row)):
                yield row, case, properties

    def run_witness(self, defect: Defect) -> None:
        """Run the saved case that reproduces `defect`, and record whether `defect` is present.

        Any other failure on that case fails the current test.
        """
        search = self.search
        profile = search.subject.profile
        case = adapt_witness(defect.name, search.subject)
        saved_case = load_witness(defect.name)
        if not profile.can_run(case):
            pytest.skip(f"unsupported by {profile.name}")
        if self.stop_signal.is_set():
            pytest.skip("the run has failed already")
        properties = [
            property_
            for property_ in load_properties()
            if property_.is_built_in and not property_.sample.is_fixed
        ]
        result = search.run_and_record(case, properties)
        is_unchanged = (
            case.forms == saved_case.forms and case.params.keys() >= saved_case.params.keys()
        )
        is_expected = defect.affects_release(profile) and is_unchanged and not result.get_failures()
        is_excused = any(assertion.defect == defect.name for assertion in result.known_defects)
        run = search.report.run
        if is_excused or (is_expected and reproduces_defect(search.subject, defect.name)):
            run.known_defects[defect.name] = "present"
            run.known_defect_summaries[defect.name] = defect.summary
            if defect.is_silent:
                run.silent_known_defects.append(defect.name)
        elif is_expected and not profile.adapter_classes:  # a drop-in may never have had it
            run.known_defects[defect.name] = "fixed"
        else:
            run.known_defects[defect.name] = "absent"
        search.shrink_new_faults()
        if failures := search.cases[-1].failures:
            pytest.fail(", ".join(map(format_failure_key, failures)), pytrace=False)

    def replay_file(self, path: Path) -> None:
        """Fail the current test if the failure that is saved at `path` recurs."""
        search = self.search
        failure, case = load_failure(path)
        if case is None:
            raise InconclusiveError(
                f"{path} needs its model: svc-conformance replay {path} --model MODEL"
            )
        replay = replay_failure(search.subject, failure, case, search.counted_defects)
        if replay.case_result is None or replay.state in ("unsupported", "undecided"):
            pytest.skip(replay.state)
        search.update_statistics(replay.case_result)
        if replay.failed_assertions:
            context = replay.case_result.context
            report = build_failure_report(context, replay.failed_assertions[0], search.seed)
            report.path = str(path)
            search.report.shrunk_failures.append(ShrunkFailure("", report))
            pytest.fail(report.message, pytrace=False)
