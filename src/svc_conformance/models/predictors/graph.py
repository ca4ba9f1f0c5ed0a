"""An ONNX graph as a predictor, with its outputs mapped to the original estimator's methods."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...case import Array
from ...checks.assertions import AssertionResult, compare_within
from ...errors import InconclusiveError
from ...expressions.expression import Expression, build_remote
from ...reference.arrays import to_dense
from ...reference.bounds.outputs import MAX_ROUNDING, compute_relative_scale
from ...reference.bounds.rounding import FLOAT32
from ...remote.onnx_graphs import read_graph_metadata, run_graph
from ...subjects.capabilities import Profile
from ...subjects.session import ResultUnavailable, Session
from ...subjects.subject import Subject
from ..batches import QueryBatch
from ..data import build_table_expression, scale_floats
from ..redaction import redact_message
from ..svc_context import SvcContext, restrict_profile_to_outputs
from ..transfer import REQUEST_TIMEOUT, create_path_expression
from .base import Predictions, Predictor
from .estimator import EstimatorPredictor

FLOAT32_PERTURBATION = (
    1 + 2 * FLOAT32.unit_roundoff
)  # two roundings: of an input, and of a step's offset


@dataclass(frozen=True)
class GraphFile:
    path: Path
    runtime: Subject  # has onnxruntime


@dataclass(frozen=True)
class GraphPredictor(Predictor):
    file: GraphFile
    model: EstimatorPredictor

    @cached_property
    def profile(self) -> Profile:
        profile = restrict_profile_to_outputs(self.file.runtime.profile)
        return replace(profile, name=self.file.path.name, precision=FLOAT32)

    @cached_property
    def path_expression(self) -> Expression:
        return create_path_expression(self.file.path, "export_path")

    @cached_property
    def metadata(self) -> dict[str, Array]:
        """The graph's input "types", and whether it "has raw scores"."""
        session = Session(self.file.runtime.process, REQUEST_TIMEOUT)
        with suppress(ResultUnavailable):
            return dict(
                session.call_remote(
                    build_remote(read_graph_metadata)(self.path_expression), "metadata"
                ).value
            )
        (call_error,) = session.call_errors.values()
        raise InconclusiveError(
            f"{self.file.path}: the exported file cannot be used ({call_error.message})"
        )

    def adapt_batch(self, batch: QueryBatch) -> QueryBatch:
        is_integer = np.char.find(self.metadata["types"], "int") >= 0
        rows = batch.rows
        if (
            isinstance(rows, np.ndarray)
            and rows.ndim == 2
            and len(is_integer) in (1, rows.shape[1])
        ):
            return replace(batch, rows=np.where(is_integer, rows.round(), rows))
        return batch

    def predict_batch(self, batch: QueryBatch) -> Predictions:
        has_raw_scores = bool(self.metadata["has raw scores"])  # raises if it cannot be opened
        expected = self.model.predict_batch(batch)
        if not expected.outputs or expected.context is None:
            return expected
        session = Session(self.file.runtime.process, REQUEST_TIMEOUT)
        profile = replace(self.profile, features=frozenset())
        context = replace(expected.context, session=session, profile=profile)
        request = build_remote(run_graph)(self.path_expression, build_table_expression(batch.rows))
        try:
            with self.model.lock:  # the model may run in the same process
                tensors = session.call_remote(request, "outputs")
        except ResultUnavailable:
            if batch.is_synthetic:  # such a row may overflow float32
                return Predictions(is_rejected=True)
            (call_error,) = session.call_errors.values()
            errors = {"predict": redact_message(call_error.message, batch.rows)}
            return Predictions(errors=errors, context=context)
        if not (self.model.metadata.is_passthrough and "svc rows" in tensors.value):
            return Predictions(match_methods(tensors, expected, decision_column=1), context=context)
        # An SVC's decision is the first column and its negative the second, except in raw scores.
        outputs = match_methods(tensors, expected, decision_column=int(has_raw_scores))
        svc_contexts = {
            svc_path: replace(
                svc,
                session=session,
                profile=self.profile,
                arrays={"queries": tensors["svc rows"]},
                recorded_outputs=svc.key_by_output(outputs),
                outputs={},
            )
            for svc_path, svc in expected.svc_contexts.items()
            if tensors.value["svc rows"].shape == svc.queries.value.shape
            and svc.fitted in svc.state_cache
        }
        results = self.check_preprocessing(batch, svc_contexts, expected)
        return Predictions(outputs, {}, context, svc_contexts, results=results)

    def check_preprocessing(
        self, batch: QueryBatch, svc_contexts: dict[str, SvcContext], expected: Predictions
    ) -> list[AssertionResult]:
        """Compare the graph's SVC input in `svc_contexts` with the model's in `expected`.

        Arbitrary preprocessing steps have no derived error bound, so the model is called on a
        perturbed `batch` to measure how much they amplify float32 rounding of their input.
        """
        if batch.is_synthetic or not (svc_contexts and self.model.metadata.has_preprocessing):
            return []
        perturbed_batch = replace(batch, rows=scale_floats(batch.rows, FLOAT32_PERTURBATION))
        with self.model.lock:
            perturbed = (
                expected.svc_contexts | self.model.call_subject(perturbed_batch).svc_contexts
            )
        results = []
        for svc_path, svc in svc_contexts.items():
            rows = to_dense(expected.svc_contexts[svc_path].queries.value)
            amplified = abs(to_dense(perturbed[svc_path].queries.value) - rows)
            # A step may mix the entries of a row, so each is allowed as much as the largest.
            bound = (MAX_ROUNDING * compute_relative_scale(rows) + amplified).max(
                axis=1, keepdims=True
            )
            results.append(replace(compare_within(svc.queries, rows, bound), check="preprocessing"))
        return results


def match_methods(
    tensors: Expression, expected: Predictions, decision_column: int
) -> dict[str, Expression]:
    """Map a graph's output `tensors` to the method names in `expected`.

    The predictions map to the first method, and the scores to the method with the nearest values.
    If the model returns one score per row and the graph two, `decision_column` is selected.
    """
    values = expected.values
    first_method, *other_methods = values
    outputs = {first_method: squeeze_single_column(tensors["predictions"], values[first_method])}
    score_methods = sorted(set(other_methods) - {"predict_log_proba"})
    if score_methods and "scores" in tensors.value:
        scores = tensors["scores"]
        has_two_columns = scores.value.shape[1:] == (2,)
        candidates = {
            method: scores[:, decision_column]
            if has_two_columns and values[method].ndim == 1
            else squeeze_single_column(scores, values[method])
            for method in score_methods
        }
        # Whether they are probabilities or decision values was an option of the export.
        nearest = min(candidates, key=lambda m: compute_distance(candidates[m].value, values[m]))
        outputs[nearest] = candidates[nearest]
    return {method: output.with_name(method) for method, output in outputs.items()}


def squeeze_single_column(tensor: Expression, expected: Array) -> Expression:
    return tensor[:, 0] if expected.ndim == 1 and tensor.value.shape[1:] == (1,) else tensor


def compute_distance(observed: Array, expected: Array) -> float:
    """Return the median absolute difference, or infinity if the shapes differ."""
    if observed.shape != expected.shape:
        return np.inf
    return float(np.nan_to_num(np.median(abs(observed - expected))))
