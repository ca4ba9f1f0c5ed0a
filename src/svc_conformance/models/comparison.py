"""Comparing the outputs of two predictors on one batch, method by method."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..case import Array
from ..checks.assertions import AssertionResult, are_equal, compare_equal
from ..checks.outputs import (
    build_comparison_tolerance,
    compare_including_nonfinite,
    get_output_bound,
)
from ..expressions.expression import Expression
from ..reference.arrays import Mask
from ..reference.bounds.outputs import MAX_ROUNDING, OutputTolerance, find_tied_labels
from ..reference.bounds.votes import find_possible_winners
from ..subjects.session import ResultUnavailable
from .batches import QueryBatch
from .calibration import Member, list_members, propagate_tolerances
from .policy import Policy
from .predictors.base import Predictions
from .predictors.estimator import EstimatorPredictor
from .vote_flips import VoteFlipSearch, WrapperOutputs


class MethodResult(NamedTuple):
    """The comparison of one method. The arrays have one entry for each row."""

    assertion: AssertionResult
    differences: Array | None  # the largest of the row, or None if the shapes or types differ
    is_different: Mask  # by more than the bound; for labels, at all
    is_exempt: Mask  # different, but explained by a flipped vote or a tie
    is_unresolved: Mask  # within the bound, but not small against the spread of the outputs
    is_label: bool


def reduce_mask_by_row(mask: Mask) -> Mask:
    return np.asarray(mask.reshape(len(mask), -1).any(axis=1))


def broadcast_row_values(row_values: Array, like: Array) -> Array:
    return np.broadcast_to(row_values.reshape(-1, *[1] * (like.ndim - 1)), like.shape)


def is_comparable(first: Array, second: Array) -> bool:
    return first.shape == second.shape and (first.dtype.kind == "U") == (second.dtype.kind == "U")


def compute_differences(first: Array, second: Array, is_label: bool) -> Array:
    """Return `abs(first - second)` elementwise, or if `is_label`, 1 where the labels differ.

    A numeric difference is 0 where both entries are NaN, and infinite where only one is NaN.
    """
    is_equal = (first == second) | ((first != first) & (second != second))
    if is_label:
        return np.asarray(~is_equal, float)
    distances = np.nan_to_num(abs(first - second), nan=np.inf, posinf=np.inf)
    return np.asarray(np.where(is_equal, 0, distances))


@dataclass(frozen=True)
class BatchComparison:
    """Compares two predictors' outputs on `batch`, with tolerances derived from `model`'s SVCs."""

    policy: Policy
    batch: QueryBatch
    model: EstimatorPredictor
    model_predictions: Predictions
    other_predictions: Predictions  # a baseline's or an export's

    @cached_property
    def tolerances(self) -> dict[str, OutputTolerance]:
        """The output tolerance by SVC path, for each SVC that received one row per query."""
        tolerances = {}
        max_error = max(MAX_ROUNDING, self.policy.fraction)
        for svc_path, svc in self.model_predictions.svc_contexts.items():
            with suppress(ResultUnavailable):
                bound = self.policy.get_pair_bound(svc, self.model.metadata)
                if len(bound) == len(self.batch):
                    tolerances[svc_path] = build_comparison_tolerance(svc, bound, max_error)
        return tolerances

    @cached_property
    def svc_bound(self) -> Array:
        """For each row, the largest error bound of any SVC's one-vs-one decision values."""
        bounds = [tolerance.pairs.bound.max(axis=1) for tolerance in self.tolerances.values()]
        return np.asarray(np.max([np.zeros(len(self.batch)), *bounds], axis=0))

    @cached_property
    def calibrated_members(self) -> list[Member]:
        """The members of a calibrated model, if the other predictor has the same calibrators."""
        members = list_members(self.model, self.model_predictions)
        has_tolerances = all(member.svc_path in self.tolerances for member in members)
        return members if has_tolerances and self.policy.kind != "refit" else []

    def is_label(self, method: str, values: Array) -> bool:
        is_class = method == "predict" and self.model.metadata.is_classifier
        return is_class or values.dtype.kind != "f"

    @np.errstate(all="ignore")
    def compare(self, method: str, observed: Expression, expected: Array) -> MethodResult:
        values = observed.value
        is_label = self.is_label(method, values)
        no_rows = np.zeros(len(values), bool)
        if are_equal(values, expected) or not is_comparable(values, expected):
            differences = np.zeros(len(values)) if is_comparable(values, expected) else None
            assertion = compare_equal(observed, expected)
            return MethodResult(assertion, differences, no_rows, no_rows, no_rows, is_label)
        bound, exempt_mask = self.get_tolerance(method, values, expected)
        differences = compute_differences(values, expected, is_label)
        exceeds = differences > (0 if bound is None else np.nan_to_num(bound, posinf=0))
        exempt_mask = exempt_mask & exceeds
        unresolved_mask = np.zeros_like(exceeds)
        if not (is_label or self.batch.is_synthetic or method == "predict_log_proba"):
            resolution = self.policy.get_resolution(method, expected)
            unresolved_mask = ~exceeds & (differences > resolution)
        return MethodResult(
            compare_including_nonfinite(observed, expected, bound, exempt_mask),
            np.where(exempt_mask, 0, differences).reshape(len(values), -1).max(axis=1),
            reduce_mask_by_row(exceeds),
            reduce_mask_by_row(exceeds) & ~reduce_mask_by_row(exceeds & ~exempt_mask),
            reduce_mask_by_row(unresolved_mask),
            is_label,
        )

    def get_tolerance(
        self, method: str, observed: Array, expected: Array
    ) -> tuple[Array | None, Mask]:
        """Return the error bound of each entry of `method`'s output, and a mask of exempt entries.

        The bound is None for labels. An entry is exempt if a tie or a flipped one-vs-one vote
        explains the difference between `observed` and `expected`.
        """
        if self.model.metadata.is_passthrough and self.tolerances:
            ((svc_path, tolerance),) = self.tolerances.items()
            output = self.model_predictions.svc_contexts[svc_path].output_names.get(method)
            with suppress(ResultUnavailable):
                if output:
                    bound = get_output_bound(output, tolerance)
                    if bound is None or bound.shape == observed.shape:
                        return bound, tolerance.find_exempt_entries(output, observed, expected)
        bound, exempt_mask = self.get_wrapper_tolerance(method, self.model_outputs)
        return bound, exempt_mask | broadcast_row_values(self.flipped_rows, observed)

    @cached_property
    def model_outputs(self) -> WrapperOutputs:
        return WrapperOutputs(self.model_predictions.values, np.arange(len(self.batch)), {})

    def get_wrapper_bound(self, method: str, values: Array, outputs: WrapperOutputs) -> Array:
        """Return the tolerance of `values`, which `method` returned among `outputs`."""
        rows = outputs.rows
        if method == "predict_proba" and self.calibrated_members:
            bound = propagate_tolerances(
                self.calibrated_members,
                self.tolerances,
                rows,
                outputs.flipped_pairs,
                self.policy.precision,
            )
            if bound.shape == values.shape:  # else the check `calibrator-proba` fails
                return bound + self.policy.probability_noise
        svc_bound = broadcast_row_values(self.svc_bound[rows], values)
        bound = self.policy.get_wrapper_bound(values, svc_bound, self.batch.is_synthetic)
        if method == "predict_log_proba" and self.policy.fraction:
            return np.asarray(bound / np.exp(values))
        return bound

    def get_wrapper_tolerance(
        self, method: str, outputs: WrapperOutputs
    ) -> tuple[Array | None, Mask]:
        """Return the error bound and the exempt mask for a meta-estimator's `method` in `outputs`.

        For labels, the bound is None and ties are exempt. No other vote is flipped.
        """
        values = outputs.values[method]
        if not self.is_label(method, values):
            return self.get_wrapper_bound(method, values, outputs), np.zeros(values.shape, bool)
        other_labels = self.other_predictions.outputs[method].value[outputs.rows]
        return None, self.find_tied_wrapper_labels(values, other_labels, outputs)

    def find_tied_wrapper_labels(
        self, labels: Array, other_labels: Array, outputs: WrapperOutputs
    ) -> Mask:
        """Return a mask of the entries where `labels` and `other_labels` are tied classes.

        Classes are tied if each can have the highest score in `outputs`, within the error bound.
        """
        classes = self.model_predictions.classes
        classes = np.array([-1, 1]) if classes is None else classes  # an outlier detector's
        is_tied = np.zeros(labels.shape, bool)
        for method in ("decision_function", "predict_proba"):
            if (scores := outputs.values.get(method)) is None or scores.dtype.kind != "f":
                continue
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
            if labels.ndim == 1 and scores.shape[1:] == classes.shape:
                bound = self.get_wrapper_bound(method, scores, outputs)
                possible = find_possible_winners(scores - bound, scores + bound)
                is_tied |= find_tied_labels(classes, possible, labels, other_labels)
        return is_tied

    @cached_property
    def shared_methods(self) -> list[str]:
        other_values = self.other_predictions.values
        return [
            method
            for method, values in self.model_predictions.values.items()
            if method in other_values and is_comparable(values, other_values[method])
        ]

    def find_mismatches(self, outputs: WrapperOutputs) -> Mask:
        """Return a mask of the rows of `outputs` that differ from `other_predictions`."""
        model_values, rows, _ = outputs
        is_mismatch = np.zeros(len(rows), bool)
        for method in self.shared_methods:
            other_values = self.other_predictions.outputs[method].value[rows]
            if method not in model_values or not is_comparable(model_values[method], other_values):
                return ~np.zeros(len(rows), bool)
            bound, exempt_mask = self.get_wrapper_tolerance(method, outputs)
            differences = compute_differences(model_values[method], other_values, bound is None)
            exceeds = differences > (0 if bound is None else np.nan_to_num(bound, posinf=0))
            is_mismatch |= reduce_mask_by_row(exceeds & ~exempt_mask)
        return is_mismatch

    @cached_property
    def flipped_rows(self) -> Mask:
        """A mask of the rows where flipping ambiguous votes reproduces `other_predictions`."""
        is_mismatch = self.find_mismatches(self.model_outputs)
        search = VoteFlipSearch(
            self.model,
            self.batch,
            self.model_predictions.svc_contexts,
            self.other_predictions.svc_contexts,
            self.tolerances,
            self.shared_methods,
            self.find_mismatches,
        )
        return search.find_explained_rows(is_mismatch)

    def compare_methods(
        self, observed: Predictions, expected: Predictions
    ) -> dict[str, MethodResult]:
        """Compare each method that has an output in both `observed` and `expected`."""
        results = {}
        for method, output in observed.outputs.items():
            if method in expected.outputs:
                result = self.compare(method, output, expected.outputs[method].value)
                assertion = replace(result.assertion, check=self.policy.check, cause=method)
                results[method] = result._replace(assertion=assertion)
        return results
