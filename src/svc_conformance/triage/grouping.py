"""Groups failures into faults: a failure that no fault's conditions explain starts a new one.

Every mask has one entry for each row of the attribute table: first the cases of the run, and then
the variants that were run while failures were shrunk.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..reference.arrays import Mask
from .conditions import (
    CODE_PATH_ATTRIBUTES,
    AttributeTable,
    Condition,
    format_conditions,
    learn_conditions,
)
from .records import CaseRecord, FailureKey, Origin, ShrunkFailure, VariantResult

NEGLIGIBLE_FRACTION = 0.1  # of a set of cases
MAJORITY_FRACTION = 0.85  # of a fault's cases, on its usual code path
LARGE_SIZE = 33  # rows, features or queries, from which blocked code paths are likely
MIN_SPLIT_SIZE = 5  # failing cases on either side of a split
MIN_SPLIT_GAIN = 5  # the factor by which a split must reduce the matching passing cases
MAX_SPLIT_CANDIDATES = 6


@dataclass(eq=False)
class FailureGroup:
    """The failures of one fault or known defect."""

    masks: dict[FailureKey, Mask]  # the failing rows by key; the key to report comes first
    conditions: list[Condition] = field(default_factory=list)  # on the inputs alone
    examples: list[ShrunkFailure] = field(default_factory=list)  # the one to report comes first

    @property
    def failing(self) -> Mask:
        return np.asarray(np.logical_or.reduce(list(self.masks.values())))

    @property
    def primary_key(self) -> FailureKey:
        return next(iter(self.masks))

    @property
    def is_known_defect(self) -> bool:
        return self.primary_key[0] == "known"


class Evidence:
    """The results of a run's `cases`, and of the variants of its `shrunk_failures`."""

    def __init__(
        self, cases: Sequence[CaseRecord], shrunk_failures: Sequence[ShrunkFailure] = ()
    ) -> None:
        self.cases = cases
        case_indices = {
            (case.digest, failure.failure_key): index
            for index, case in enumerate(cases)
            for failure in case.failures
        }
        variants: list[tuple[FailureKey, VariantResult]] = []
        # Each shrunk failure, with the row indices of its saved case and of its original case.
        self.examples: list[tuple[ShrunkFailure, int, int]] = []
        for shrunk in shrunk_failures:
            if shrunk.original_digest:
                original_index = case_indices[shrunk.original_digest, shrunk.report.kind]
                saved = VariantResult(shrunk.attributes or cases[original_index].attributes, True)
                self.examples.append((shrunk, len(cases) + len(variants), original_index))
                variants += [(shrunk.report.kind, variant) for variant in (saved, *shrunk.variants)]
        rows = [case.attributes for case in cases] + [variant.attributes for _, variant in variants]
        origins: list[Origin] = ["run"] * len(cases)
        self.table = AttributeTable(rows, origins + [variant.origin for _, variant in variants])
        failures = [failure for case in cases for failure in case.failures]
        failures.sort(key=lambda failure: failure.rank)
        # In order of rank, so the key of the most basic property comes first.
        self.test_files = {failure.failure_key: failure.test_file for failure in failures}
        self.failing: dict[FailureKey, Mask] = {}
        self.passing: dict[FailureKey, Mask] = {}
        is_failure = np.array([variant.is_failure for _, variant in variants], bool)
        for key in self.test_files:
            property_ids = {each.property_id for each in failures if each.failure_key == key}
            is_decided = [not property_ids.isdisjoint(case.decided_properties) for case in cases]
            has_key = np.array([variant_key == key for variant_key, _ in variants], bool)
            has_failed = [case.has_failure(key) for case in cases]
            self.failing[key] = np.append(has_failed, has_key & is_failure)
            self.passing[key] = np.append(is_decided, has_key) & ~self.failing[key]

    def count_cases(self, mask: Mask) -> int:
        """Return the number of the run's cases in `mask`, excluding the variants from shrinking."""
        return int(mask[: len(self.cases)].sum())

    def is_negligible(self, part: Mask, whole: Mask) -> bool:
        return self.count_cases(part) <= NEGLIGIBLE_FRACTION * self.count_cases(whole)

    def find_passing_rows(self, group: FailureGroup) -> Mask:
        """Return the mask of the rows on which the fault of `group` is absent.

        A check that fails on the same rows as `group.primary_key` is less sensitive, so its passing
        rows are ignored.
        """
        primary_mask = group.masks[group.primary_key]
        keys = [key for key, mask in group.masks.items() if not (mask & primary_mask).any()]
        passing = np.logical_or.reduce([self.passing[key] for key in (group.primary_key, *keys)])
        return np.asarray(passing & ~group.failing)

    def build_group(self, masks: dict[FailureKey, Mask]) -> FailureGroup:
        """Return the FailureGroup of the failing rows in `masks`, with its learned conditions.

        The primary key is that of the lowest-ranked property whose failure count is at least
        NEGLIGIBLE_FRACTION of the largest count.
        """
        min_count = NEGLIGIBLE_FRACTION * max(map(self.count_cases, masks.values()))
        keys = [key for key in self.test_files if key in masks]
        keys.sort(key=lambda key: self.count_cases(masks[key]) < min_count)
        group = FailureGroup({key: masks[key] for key in keys})
        if not group.is_known_defect:
            passing = self.find_passing_rows(group)
            group.conditions = learn_conditions(self.table, group.failing, passing)
        return group

    def format_conditions(self, group: FailureGroup) -> str:
        """Return the text of the `when` line: the conditions of `group`, and their case counts."""
        passing = self.find_passing_rows(group)
        conditions = learn_conditions(self.table, group.failing, passing, uses_model=True)
        failed_count = self.count_cases(group.failing)
        passed_count = self.count_cases(passing & self.table.match_rows(*conditions))
        counts = f"{failed_count:,} of {failed_count + passed_count:,}"
        if conditions:
            return f"{format_conditions(conditions)}: {counts} such cases fail, and no others"
        prefix = "always" if failed_count > 1 and not passed_count else "no condition narrows it"
        return f"{prefix}: {counts} cases fail"


def split_failures_by_cause(evidence: Evidence, failing: Mask, passing: Mask) -> list[Mask]:
    """Partition the mask `failing` into one mask for each apparent cause.

    Returns [failing] unless separate conditions for the parts match far fewer `passing` rows.
    """
    table = evidence.table
    count_cases = evidence.count_cases

    def count_false_positives(*parts: Mask) -> int:
        masks = [table.match_rows(*learn_conditions(table, part, passing)) for part in parts]
        return count_cases(np.logical_or.reduce(masks) & passing)

    false_positive_count = count_false_positives(failing)
    if min(false_positive_count, count_cases(failing)) < 2 * MIN_SPLIT_SIZE:
        return [failing]
    conditions = [
        Condition(name, "=", [each]) for name in table.levels for each in table.levels[name]
    ]
    conditions += [Condition(name, ">=", LARGE_SIZE) for name in ("features", "rows", "queries")]
    masks = [table.match_rows(condition) for condition in conditions if not condition.is_on_model]
    masks = list({mask.tobytes(): mask for mask in masks}.values())  # attributes can be equivalent
    masks = [
        mask
        for mask in masks
        if min(count_cases(failing & mask), count_cases(failing & ~mask)) >= MIN_SPLIT_SIZE
    ]
    # A cause appears as a subset that always fails. The pseudocount of 2 keeps small subsets that
    # all fail by coincidence from outranking the true one.
    pass_odds = [(count_cases(mask & passing) + 2) / count_cases(mask & failing) for mask in masks]
    # In attribute order, so that the earliest attribute wins among equally good splits.
    best_indices = sorted(np.argsort(pass_odds, kind="stable")[:MAX_SPLIT_CANDIDATES])
    splits = [(failing & masks[index], failing & ~masks[index]) for index in best_indices]
    best_split = min(splits, key=lambda parts: count_false_positives(*parts), default=None)
    if not best_split or MIN_SPLIT_GAIN * count_false_positives(*best_split) > false_positive_count:
        return [failing]
    return [
        part for half in best_split for part in split_failures_by_cause(evidence, half, passing)
    ]


def split_outliers(evidence: Evidence, failing: Mask, passing: Mask) -> list[Mask]:
    """Partition the mask `failing` into the rows on the majority code path, and any outliers.

    A code path must cover MAJORITY_FRACTION of the failing cases, and distinguish them from the
    `passing` rows.
    """
    table = evidence.table
    majority = failing
    for name in CODE_PATH_ATTRIBUTES:
        for level in table.levels[name]:
            condition = Condition(name, "=", (level,))
            inside = failing & table.match_rows(condition)
            is_usual = evidence.count_cases(inside) >= MAJORITY_FRACTION * evidence.count_cases(
                failing
            )
            if is_usual and condition in learn_conditions(table, inside, passing):
                majority = majority & inside
    outliers = failing & ~majority
    return [majority, outliers] if evidence.count_cases(outliers) else [failing]


def find_explained_rows(
    evidence: Evidence, group: FailureGroup, new_group: FailureGroup, expects_many_faults: bool
) -> Mask:
    """Return the mask of the failing rows of `new_group` that the fault of `group` explains."""
    failing = new_group.failing
    new_matches = evidence.table.match_rows(*new_group.conditions)
    is_exact = evidence.is_negligible(new_matches & evidence.find_passing_rows(new_group), failing)
    if new_group.conditions and is_exact and not group.conditions:
        return np.zeros_like(failing)  # an unconditional fault overlaps every other
    matches = evidence.table.match_rows(*group.conditions)
    is_related = (
        (failing & group.failing).any()
        or evidence.test_files[group.primary_key] == evidence.test_files[new_group.primary_key]
        or evidence.is_negligible(matches, evidence.table.is_run_case)
    )
    if expects_many_faults or not is_related:
        return failing & group.failing
    # Thresholds are as tight as each group's sample, so their values are not compared.
    new_terms, terms = (
        {condition if condition.operator == "=" else condition[:2] for condition in each.conditions}
        for each in (new_group, group)
    )
    return failing if new_terms and new_terms <= terms else failing & matches


def group_failures(evidence: Evidence, expects_many_faults: bool = False) -> list[FailureGroup]:
    """Return one group for each fault or known defect in `evidence`, sorted by property rank.

    With `expects_many_faults`, as for another implementation, similar conditions are no evidence
    of a common cause, so a fault explains only failures on its own failing cases.
    """
    groups: list[FailureGroup] = []
    # The most frequent failure has the most reliable conditions.
    for key in sorted(
        evidence.failing, key=lambda key: -evidence.count_cases(evidence.failing[key])
    ):
        failing = evidence.failing[key]
        if key[0] == "known":
            groups.append(FailureGroup({key: failing}))
            continue
        parts = split_failures_by_cause(evidence, failing, evidence.passing[key])
        if expects_many_faults:
            passing = evidence.passing[key]
            parts = [each for part in parts for each in split_outliers(evidence, part, passing)]
        indices = [index for index, group in enumerate(groups) if not group.is_known_defect]
        for part in parts:
            new_group = evidence.build_group({key: part})
            explained = {
                index: find_explained_rows(evidence, groups[index], new_group, expects_many_faults)
                for index in indices
            }
            remaining = part & ~np.logical_or.reduce([np.zeros_like(part), *explained.values()])
            if not evidence.is_negligible(remaining, part):
                groups.append(new_group)
                continue
            unassigned = part
            for index in sorted(indices, key=lambda index: -evidence.count_cases(explained[index])):
                rows = unassigned & (explained[index] | remaining)
                if evidence.count_cases(rows):
                    masks = groups[index].masks
                    groups[index] = evidence.build_group(masks | {key: masks.get(key, rows) | rows})
                    unassigned = unassigned & ~rows
    assign_examples(evidence, groups)
    keys = list(evidence.test_files)
    return sorted(groups, key=lambda group: keys.index(group.primary_key))


def assign_examples(evidence: Evidence, groups: list[FailureGroup]) -> None:
    """Append each shrunk failure in `evidence` to the `examples` of one of `groups`.

    The group is the one that contains the shrunk case, or else the original case.
    """
    for shrunk, *row_indices in evidence.examples:
        key = shrunk.report.kind
        group = next(
            group
            for row_index in row_indices
            for group in groups
            if key in group.masks and group.masks[key][row_index]
        )
        group.examples.append(shrunk)
        group.examples.sort(key=lambda example: list(group.masks).index(example.report.kind))
