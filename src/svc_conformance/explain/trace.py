"""One row's way through a model: the reference's steps, each with the subject's values."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..case import Array
from ..checks.context import CheckContext
from ..checks.outputs import build_reference_model
from ..reference.arrays import Indices, to_dense
from ..reference.bounds.outputs import OutputTolerance
from ..reference.bounds.rounding import Bounded
from ..reference.explanation import Explanation, build_explanation
from ..reference.model import Model
from .comparison import Comparison, Step, build_step_tolerance, compare_steps


class SvcNames(msgspec.Struct):
    """What the enclosing model calls an SVC's features and classes."""

    type_name: str
    class_names: list[str]
    feature_names: list[str] = []  # empty if unknown


@dataclass(frozen=True)
class SvcEvaluation:
    """One SVC on all queries of `context`."""

    path: str
    names: SvcNames
    context: CheckContext
    model: Model
    tolerance: OutputTolerance
    comparisons: dict[Step, Comparison]


@dataclass(frozen=True)
class SvcTrace:
    """One SVC on one query."""

    path: str  # such as "model.estimators_[0]"
    names: SvcNames
    params: dict[str, Any]
    model: Model
    support: Indices  # the index of each support vector among the training rows
    steps: Explanation
    comparisons: dict[Step, Comparison]

    @property
    def has_uncompared_values(self) -> bool:
        """Whether the subject's pair values, scores or probabilities are missing."""
        values: dict[Step, object] = {
            "pair values": self.steps.pair_values,
            "one-vs-rest scores": self.steps.scores,
            "probabilities": self.steps.probabilities,
        }
        return any(value and step not in self.comparisons for step, value in values.items())


@dataclass(frozen=True)
class CalibrationTrace:
    """The calibrated probabilities of one query."""

    method: str
    response_method: str
    classes: Array
    member_scores: list[Array]  # the input of each member's calibrators
    member_probabilities: list[Array]
    probabilities: Bounded  # their mean
    comparisons: dict[Step, Comparison]


class Departure(NamedTuple):
    step: Step
    path: str  # of the SVC, or "" for the calibration


@dataclass(frozen=True)
class Trace:
    title: str
    subject: str
    svcs: list[SvcTrace]
    step_names: list[str] = field(default_factory=list)  # the class of each step of the model
    calibration: CalibrationTrace | None = None
    # By method, the outputs of a model whose last step is not recomputed.
    unchecked_outputs: dict[str, Array] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def iterate_comparisons(self) -> Iterator[tuple[Departure, Comparison]]:
        """Yield each comparison with its step and SVC, in the order of the computation."""
        parts = [(svc.path, svc.comparisons) for svc in self.svcs]
        if self.calibration:
            parts.append(("", self.calibration.comparisons))
        for path, comparisons in parts:
            for step, comparison in comparisons.items():
                yield Departure(step, path), comparison

    @property
    def first_departure(self) -> Departure | None:
        return next((at for at, c in self.iterate_comparisons() if c.departs.any()), None)


@np.errstate(all="ignore")
def evaluate_svc(
    path: str, names: SvcNames, context: CheckContext, break_ties: bool, is_capped: bool
) -> SvcEvaluation:
    """Recompute the SVC of `context` under `break_ties`, and compare the subject's outputs.

    `is_capped` limits the probability bound to MAX_ROUNDING. Raises ResultUnavailable if the
    subject has no valid fitted attributes.
    """
    tolerance = build_step_tolerance(context, is_capped)
    model = replace(
        build_reference_model(context),
        sigmoids=tolerance.sigmoids,
        decision_function_shape=context.params["decision_function_shape"],
        break_ties=break_ties,
    )
    comparisons = compare_steps(context, model, tolerance)
    return SvcEvaluation(path, names, context, model, tolerance, comparisons)


def find_departing_row(comparisons: list[dict[Step, Comparison]]) -> int | None:
    """Return the index of the first mismatching row of the first failed step in `comparisons`."""
    masks = (c.departs.any(axis=1) for by_step in comparisons for c in by_step.values())
    return next((int(mask.argmax()) for mask in masks if mask.any()), None)


@np.errstate(all="ignore")
def trace_svc(evaluation: SvcEvaluation, row: int) -> SvcTrace:
    """Return the trace of the query at index `row` of `evaluation`."""
    context = evaluation.context
    rows = slice(row, row + 1)
    pairs = evaluation.tolerance.pairs
    tolerance = replace(
        evaluation.tolerance,
        pairs=Bounded(pairs.value[rows], pairs.bound[rows]),
        exact_mask=np.asarray(evaluation.tolerance.exact_mask)[rows],
    )
    features = to_dense(context.queries.value[rows])[0]
    kernel_values = context.bounded_kernel.value[row]
    return SvcTrace(
        evaluation.path,
        evaluation.names,
        context.params,
        evaluation.model,
        context.support_.value,
        build_explanation(evaluation.model, features, kernel_values, tolerance),
        {step: comparison.take_row(row) for step, comparison in evaluation.comparisons.items()},
    )
