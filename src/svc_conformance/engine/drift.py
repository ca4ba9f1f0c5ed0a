"""Drift: the same case gives different outputs on two subjects, although both conform."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..artifacts.message import format_expression, format_value
from ..artifacts.results import ChangeVerdict, Difference
from ..case import Array, Case
from ..checks.assertions import are_equal
from ..checks.context import CheckContext, create_context
from ..checks.evaluation import run_properties
from ..checks.outputs import build_comparison_tolerance, compare_evaluations
from ..checks.registry import load_properties
from ..reference.bounds.outputs import MAX_ROUNDING, cap_bound, compute_relative_scale
from ..reference.bounds.rounding import FLOAT64
from ..strategies.design import build_design
from ..strategies.drawing import draw_case
from ..strategies.families import Family
from ..subjects.capabilities import OUTPUTS, adapt_case
from ..subjects.subject import Subject
from .reducer import reduce_case
from .runner import list_case_properties
from .selection import KeywordSelection

CASE_COUNTS = {"smoke": 40, "quick": 150, "thorough": 1500}  # by effort
MAX_SHRINK_ATTEMPTS = 150
VERDICTS_BY_SEVERITY: tuple[ChangeVerdict, ...] = ("changed", "rounding", "identical")


def draw_drift_cases(
    families: Iterable[Family], seed: int, effort: str, keyword: str = ""
) -> list[Case]:
    """Return a uniform random sample of the small cases of `families`, drawn with `seed`.

    `effort` sets the sample size, and `keyword` is a `-k` expression that filters the cases.
    """
    rows = build_design(families, seed)
    cells = {row.selection_id for row in rows}
    selection = KeywordSelection(keyword, cells)
    selected_cells = {
        cell
        for cell in cells
        if any(selection.is_selected(property_, cell) for property_ in load_properties())
    }
    rows = [row for row in rows if row.selection_id in selected_cells and not row.family.is_large]
    indices = np.random.default_rng(seed % 2**64).permutation(len(rows))[: CASE_COUNTS[effort]]
    return [replace(draw_case(rows[index]), probes=()) for index in indices]


class OutputDrift(NamedTuple):
    """The values of one output on two subjects, and how they compare."""

    verdict: ChangeVerdict
    old: Array
    new: Array
    call_source: str = ""  # the call that returned `new`, if the values differ

    @property
    def magnitude(self) -> float:
        """The largest |new - old| / (1 + |old|), or 1 for labels and for unequal shapes."""
        if self.old.dtype.kind != "f" or self.old.shape != self.new.shape:
            return 1.0
        return float(np.nan_to_num(abs(self.new - self.old) / (1 + abs(self.old))).max())


def is_rounding_difference(context: CheckContext, output: str, old_values: Array) -> bool:
    """Return whether `output` in `context` differs from `old_values` only by rounding error.

    The tolerance adds the square root of the unit roundoff, relative to the values, to the
    evaluation's error bound, since a refit of the same case may lose half the digits.
    """
    values = context.reference_pair_values.value
    bound = cap_bound(
        values,
        context.pair_error_bound + FLOAT64.sqrt_unit_roundoff * compute_relative_scale(values),
    )
    tolerance = build_comparison_tolerance(context, bound, MAX_ROUNDING)
    comparison = compare_evaluations(output, context.outputs[output], old_values, tolerance)
    return not comparison.is_failure


@dataclass(frozen=True)
class SubjectPair:
    """Two subjects whose outputs are compared on the same cases."""

    before: Subject
    after: Subject

    def adapt_to_both(self, case: Case) -> Case:
        return adapt_case(adapt_case(case, self.before.profile), self.after.profile)

    @np.errstate(all="ignore")
    def compare_case(self, case: Case) -> dict[str, OutputDrift]:
        """Return the drift of each output on `case`, by output name.

        The result is empty if an output differs and either subject fails a check on `case`.
        """
        case = self.adapt_to_both(case)
        contexts = [create_context(case, subject) for subject in (self.before, self.after)]
        new_context = contexts[1]
        # The other outputs are derived from these.
        names = dict.fromkeys(["ovo", *new_context.list_active_outputs()[:3]])
        old_outputs, new_outputs = (
            dict(context.iterate_available(context.get_raw_output, *names)) for context in contexts
        )
        drifts = {
            output: OutputDrift("identical", old_outputs[output].value, new_outputs[output].value)
            for output in old_outputs
            if output in new_outputs
        }
        differing_outputs = [
            output for output, drift in drifts.items() if not are_equal(drift.old, drift.new)
        ]
        if differing_outputs and any(
            run_properties(context, list_case_properties(case)).get_failures()
            for context in contexts
        ):
            return {}
        for output in differing_outputs:
            drift = drifts[output]
            is_rounding = is_rounding_difference(new_context, output, drift.old)
            verdict: ChangeVerdict = "rounding" if is_rounding else "changed"
            call_source = format_expression(new_context, new_outputs[output])
            drifts[output] = OutputDrift(verdict, drift.old, drift.new, call_source)
        return drifts

    def has_changed(self, output: str, min_magnitude: float, case: Case) -> bool:
        drift = self.compare_case(case).get(output)
        return bool(drift and drift.verdict == "changed" and drift.magnitude >= min_magnitude)

    def compare_cases(self, cases: list[Case]) -> list[Difference]:
        """Return a Difference for each output: its most severe verdict on `cases`, and counts."""
        counts: dict[str, Counter[ChangeVerdict]] = {output: Counter() for output in OUTPUTS}
        largest_changes: dict[str, tuple[float, Case]] = {}
        for case in cases:
            for output, drift in self.compare_case(case).items():
                counts[output][drift.verdict] += 1
                max_magnitude, _ = largest_changes.get(output, (0.0, case))
                if drift.verdict == "changed" and drift.magnitude >= max_magnitude:
                    largest_changes[output] = drift.magnitude, case
        differences = []
        for output, verdict_counts in counts.items():
            if not verdict_counts:
                continue
            verdict = min(verdict_counts, key=VERDICTS_BY_SEVERITY.index)
            detail = f"{verdict_counts[verdict]} of {verdict_counts.total()} cases"
            if output in largest_changes:
                detail += self.format_example(output, *largest_changes[output])
            differences.append(Difference(output, verdict, detail))
        return differences

    def format_example(self, output: str, magnitude: float, case: Case) -> str:
        """Shrink `case`, on which `output` changed, and return its call and both values as text."""
        has_changed = partial(self.has_changed, output, min(magnitude / 10, 0.01))
        reduced_case = reduce_case(self.adapt_to_both(case), has_changed, MAX_SHRINK_ATTEMPTS)
        drift = self.compare_case(reduced_case).get(output)
        if drift is None:
            return ""
        values = f"{format_value(drift.old)} -> {format_value(drift.new)}"
        return f"\n    {drift.call_source}\n    {values}"
