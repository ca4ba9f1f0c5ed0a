"""Evaluating a batch: comparing two predictors, and checking each SVC against the reference."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..case import Array
from ..checks.assertions import AssertionResult
from ..checks.evaluation import run_properties
from ..subjects.capabilities import Profile
from ..subjects.session import ResultUnavailable
from .batches import QueryBatch, get_evenly_spaced_indices
from .calibration import check_calibration
from .comparison import BatchComparison, MethodResult
from .policy import Policy, calibrate_policy, create_export_policy
from .predictors.base import Predictions, Predictor
from .predictors.estimator import EstimatorPredictor
from .predictors.graph import GraphFile, GraphPredictor
from .redaction import redact_result
from .svc_checks import check_svc, find_training_defects
from .svc_context import SvcContext

# The costly checks that need no training data. A callable kernel gets only the first: it decides
# which rows it accepts, and pickle cannot store every function.
PROBE_CHECKS = ("row-alone", "coef", "pickle", "invalid-input")
# The spread of the outputs is measured on a sample of this size.
SAMPLED_BATCHES = 6
SAMPLED_ROWS_PER_BATCH = 200


class CheckResult(NamedTuple):
    assertion: AssertionResult
    context: SvcContext
    svc_path: str = ""


@dataclass(frozen=True)
class ModelComparison:
    """A comparison of `candidate` with `baseline`. One of them is `model`, the user's estimator."""

    model: EstimatorPredictor
    candidate: EstimatorPredictor | GraphPredictor
    baseline: Predictor | None
    policy: Policy

    @property
    def profile(self) -> Profile:
        return self.candidate.profile

    @property
    def trusted_model(self) -> EstimatorPredictor:
        """The estimator that decides which rows are valid input."""
        return self.baseline if isinstance(self.baseline, EstimatorPredictor) else self.model

    def evaluate(self, batch: QueryBatch) -> BatchResult:
        if batch.svc_path or self.baseline is None:
            predictions = self.model.predict_batch(batch)
            return BatchResult(self, batch, predictions, None, predictions)
        with ThreadPoolExecutor(1) as pool:
            pending = pool.submit(self.baseline.predict_batch, batch)
            observed = self.candidate.predict_batch(batch)
            expected = pending.result()
        model_predictions = observed if self.candidate is self.model else expected
        has_baseline = expected.outputs or expected.errors
        return BatchResult(
            self, batch, observed, expected if has_baseline else None, model_predictions
        )

    def evaluate_all(self, batches: list[QueryBatch]) -> Generator[BatchResult]:
        """Yield the result of each of `batches`, while a thread evaluates the next batch."""
        with ThreadPoolExecutor(1) as pool:
            pending = [pool.submit(self.evaluate, batch) for batch in batches[:1]]
            for batch in batches[1:]:
                result = pending.pop().result()
                pending.append(pool.submit(self.evaluate, batch))
                yield result
            yield from (future.result() for future in pending)

    def measure_spread(self, batches: list[QueryBatch]) -> ModelComparison:
        """Return a copy whose policy records the range of the baseline's outputs on `batches`.

        The range is measured on a sample of the non-synthetic rows.
        """
        if self.baseline is None:
            return self
        real = [batch for batch in batches if not batch.is_synthetic]
        blocks: dict[str, list[Array]] = {}
        for index in get_evenly_spaced_indices(len(real), SAMPLED_BATCHES):
            sample = self.baseline.predict_batch(real[index].sample(SAMPLED_ROWS_PER_BATCH))
            for method, values in sample.values.items():
                blocks.setdefault(method, []).append(values)
        samples = {
            method: np.concatenate(arrays)
            for method, arrays in blocks.items()
            if len({array.shape[1:] for array in arrays}) == 1
        }
        return replace(
            self, policy=calibrate_policy(self.policy, self.trusted_model.metadata, samples)
        )


def compare_with_export(model: EstimatorPredictor, graph_file: GraphFile) -> ModelComparison:
    return ModelComparison(model, GraphPredictor(graph_file, model), model, create_export_policy())


@dataclass(frozen=True)
class BatchResult:
    comparison: ModelComparison
    batch: QueryBatch
    observed: Predictions  # the candidate's
    expected: Predictions | None  # the baseline's
    model_predictions: Predictions  # one of those two

    @property
    def is_rejected(self) -> bool:
        """Whether the rows are invalid input, so that an error is not a failure of the subject."""
        if self.expected is None or self.observed.outputs:
            return self.observed.is_rejected
        return not (self.expected.outputs and self.observed.errors)

    @property
    def policy(self) -> Policy:
        return self.comparison.policy.scale_for(self.batch)

    @cached_property
    def method_results(self) -> dict[str, MethodResult]:
        """The comparison with the baseline, by method."""
        if self.expected is None or not self.policy.applies_to(self.batch):
            return {}
        other = self.expected if self.model_predictions is self.observed else self.observed
        comparison = BatchComparison(
            self.policy, self.batch, self.comparison.model, self.model_predictions, other
        )
        return comparison.compare_methods(self.observed, self.expected)

    @cached_property
    def check_results(self) -> list[CheckResult]:
        """The result of every assertion on this batch, passed or failed."""
        context = self.observed.context
        assert context is not None
        results = [
            CheckResult(assertion, svc, svc_path)
            for svc_path, svc in self.observed.svc_contexts.items()
            for assertion in self.check_svc(svc)
        ]
        assertions = [*self.observed.results, *(r.assertion for r in self.method_results.values())]
        if not self.observed.svc_contexts:  # else `check_svc` has reported the failed calls
            assertions = [*run_properties(context, []).assertions, *assertions]
        if self.comparison.candidate is self.comparison.model:
            assertions += check_calibration(self.comparison.model, self.observed)
        results += [CheckResult(assertion, context) for assertion in assertions]
        rows = self.batch.rows
        return [r._replace(assertion=redact_result(r.assertion, rows)) for r in results]

    def check_svc(self, svc: SvcContext) -> list[AssertionResult]:
        if not self.batch.svc_path:
            return check_svc(svc)
        assertions = []
        if self.comparison.candidate is self.comparison.model:
            is_probed = self.batch.origin == "support vectors" and not svc.params["is_callable"]
            assertions = check_svc(svc, PROBE_CHECKS if is_probed else PROBE_CHECKS[:1])
        if svc.profile.exposes_estimator:
            with suppress(ResultUnavailable):
                assertions += find_training_defects(svc)
        return assertions

    @property
    def failures(self) -> list[CheckResult]:
        return [result for result in self.check_results if result.assertion.is_failure]
