"""The row counts from which each method's verdict and summary lines are computed."""

from dataclasses import dataclass, field

import numpy as np

from ..artifacts.results import ChangeVerdict, Difference
from ..case import Array
from .batches import QueryBatch
from .comparison import MethodResult
from .redaction import PRIVATE_METHOD

SEVERITY: list[ChangeVerdict] = ["identical", "rounding", "unchecked", "changed", "raises"]


@dataclass
class RowCounts:
    """The comparison of one method on the rows of one source."""

    is_user_data: bool
    total: int = 0
    different: int = 0  # by more than the bound; for labels, at all
    exempt: int = 0  # of the different ones
    unresolved: int = 0
    max_difference: float = 0.0  # of the finite ones that are not exempt
    worst_difference: float = 0.0  # of the rows that fail
    worst_row: str = ""


@dataclass
class MethodStatistics:
    method: str
    verdict: ChangeVerdict = "identical"
    reason: str = ""
    is_label: bool = False
    by_source: dict[str, RowCounts] = field(default_factory=dict)

    def raise_verdict(self, verdict: ChangeVerdict, reason: str = "") -> None:
        if SEVERITY.index(verdict) > SEVERITY.index(self.verdict):
            self.verdict = verdict
            self.reason = reason

    def add(self, result: MethodResult, batch: QueryBatch) -> bool:
        """Add `result` to the counts, and return whether `batch` has the worst failure so far."""
        observed: Array = result.assertion.observed.value
        expected: Array = result.assertion.expected
        if result.differences is None:
            change = f"{expected.dtype} {expected.shape} became {observed.dtype} {observed.shape}"
            self.raise_verdict("changed", change)
            return True
        self.is_label = result.is_label
        counts = self.by_source.setdefault(batch.source, RowCounts(batch.origin == "data"))
        counts.total += len(batch)
        counts.different += int(result.is_different.sum())
        counts.exempt += int(result.is_exempt.sum())
        counts.unresolved += int(result.is_unresolved.sum())
        finite = result.differences[np.isfinite(result.differences)]
        counts.max_difference = max(counts.max_difference, float(finite.max(initial=0)))
        if result.assertion.is_failure:
            self.raise_verdict("changed")
        elif result.is_different.any() or result.differences.any():
            self.raise_verdict("rounding")
        failing = np.where(result.is_different & ~result.is_exempt, result.differences, 0)
        row = int(failing.argmax())
        if failing[row] <= counts.worst_difference:
            return False
        counts.worst_difference = float(failing[row])
        counts.worst_row = batch.describe_row(row)
        if self.method != PRIVATE_METHOD:
            counts.worst_row += f": {expected[row].tolist()!r} -> {observed[row].tolist()!r}"
        return self.find_worst_source() == batch.source

    def find_worst_source(self) -> str:
        """Return the source with the worst failing row. The user's rows take precedence."""

        def get_rank(source: str) -> tuple[bool, float]:
            counts = self.by_source[source]
            return counts.is_user_data and counts.worst_difference > 0, counts.worst_difference

        return max(self.by_source, key=get_rank)

    def describe_change(self) -> str:
        source = self.find_worst_source()
        counts = self.by_source[source]
        share = f"{counts.different:,} of {counts.total:,}"
        share += "" if counts.is_user_data else f" {source}"
        if self.is_label:
            change = "queries get another label"
        elif self.method == PRIVATE_METHOD:  # a row may follow from the size of its change
            change = "rows move"
        else:
            change = f"rows move, by up to {counts.worst_difference:.2g}"
        return f"{share} {change}; worst is {counts.worst_row}"

    def describe_rounding(self) -> str:
        every_source = self.by_source.values()
        phrases = []
        max_difference = max(counts.max_difference for counts in every_source)
        if max_difference and self.method != PRIVATE_METHOD:
            phrases.append(f"moves by up to {max_difference:.2g}")
        phrases += [
            f"{counts.exempt:,} of the {source} rows undecided, at a tie"
            for source, counts in self.by_source.items()
            if counts.exempt
        ]
        return "; ".join(phrases)

    def summarize(self, name: str) -> Difference:
        detail = self.reason
        if self.verdict == "changed" and not detail:
            detail = self.describe_change()
        elif self.verdict == "rounding":
            detail = self.describe_rounding()
        return Difference(name, self.verdict, detail)
