"""Whether a run decided each declared output, for each kernel, estimator and container."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

type OutputState = Literal["decided", "undecided", "omitted"]

BINARY = "2 classes"
MULTICLASS = "3 or more classes"
# A correct subject omits nothing that is required, but rounding leaves some results undecided.
MIN_RETURNED_FRACTION = 0.5
MIN_CASES_FOR_RETURNED = 4
MIN_DECIDED_FRACTION = 0.1
MIN_CASES_FOR_DECIDED = 10


class OutputCell(NamedTuple):
    """One output, for one kind of model."""

    output: str
    kernel: str
    estimator: str
    container: str
    class_count: str  # BINARY or MULTICLASS


type OutputResult = tuple[OutputCell, OutputState]
type CellCounts = dict[OutputCell, Counter[OutputState]]


def is_cell_covered(cell: OutputCell, counts: Counter[OutputState]) -> bool:
    # With two classes libsvm returns the sigmoid that scikit-learn goes on to couple, so a port
    # that wraps libsvm has no comparable probability. `format_omission_counts` reports it.
    is_optional = cell.output.endswith("proba") and cell.class_count == BINARY
    total = counts.total()
    returned_count = counts["decided"] + counts["undecided"]
    if total >= MIN_CASES_FOR_RETURNED and returned_count < MIN_RETURNED_FRACTION * total:
        return is_optional
    return total < MIN_CASES_FOR_DECIDED or counts["decided"] >= MIN_DECIDED_FRACTION * total


def format_coverage_gap(uncovered: list[OutputCell], counts: CellCounts) -> str:
    """Return text such as "rbf, sparse (2 of 40)" for the `uncovered` cells of one kernel.

    The numbers are the decided and the total cases in `counts`.
    """
    first = uncovered[0]
    siblings = [
        cell for cell in counts if cell.output == first.output and cell.kernel == first.kernel
    ]
    labels = [first.kernel]
    for field in ("estimator", "container", "class_count"):
        levels = {getattr(cell, field) for cell in uncovered}
        if levels != {getattr(cell, field) for cell in siblings}:
            labels += sorted(levels)
    decided_count = sum(counts[cell]["decided"] for cell in uncovered)
    total = sum(counts[cell].total() for cell in uncovered)
    return f"{', '.join(labels)} ({decided_count:,} of {total:,})"


def find_coverage_gaps(results: Iterable[OutputResult]) -> list[str]:
    """Return a message for each output with too few decided `results` for some model type."""
    counts: CellCounts = defaultdict(Counter)
    for cell, state in results:
        counts[cell][state] += 1
    uncovered: dict[str, dict[str, list[OutputCell]]] = {}
    for cell in sorted(counts):
        if not is_cell_covered(cell, counts[cell]):
            uncovered.setdefault(cell.output, {}).setdefault(cell.kernel, []).append(cell)
    messages = []
    for output, by_kernel in uncovered.items():
        gaps = "; ".join(format_coverage_gap(cells, counts) for cells in by_kernel.values())
        is_omitted = any(counts[cell]["omitted"] for cells in by_kernel.values() for cell in cells)
        advice = (
            "Return it for those models, or narrow OUTPUTS, KERNELS, ESTIMATORS or SPARSE"
            if is_omitted
            else "Run with -v to see which checks are undecided"
        )
        messages.append(
            f"the subject declares {output}, but too few cases decided it: {gaps}. {advice}"
        )
    return messages


def format_omission_counts(results: list[OutputResult]) -> list[str]:
    """Return a message with the omission count for each output that is omitted in `results`."""
    totals = Counter(cell.output for cell, _ in results)
    omitted = Counter(cell.output for cell, state in results if state == "omitted")
    return [
        f"returned no {output} for {count:,} of {totals[output]:,} models"
        for output, count in sorted(omitted.items())
    ]
