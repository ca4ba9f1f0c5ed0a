"""Running the batches of one estimator, and turning their results into its report."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field

import numpy as np

from ..artifacts.progress import PROGRESS_DELAY, create_progress_bar, track_progress
from ..artifacts.results import ChangeVerdict, CheckStatistics, ModelRun
from ..case import Array
from ..errors import InconclusiveError
from ..subjects.session import ResultUnavailable
from .batches import QueryBatch, StoredOutputs, create_batch
from .calibration import PROBABILITY_CHECK
from .diagnostics import describe_rejection, explain_failure
from .evaluation import BatchResult, CheckResult, ModelComparison
from .failures import create_failure_report, shrink_failure
from .queries import generate_svc_batches
from .statistics import MethodStatistics, RowCounts
from .version_change import VersionChange

DECISION_CHECKS = ("binary", "one-vs-one", "one-vs-rest", "probability")
MAX_FLIPPED_FRACTION = 0.01  # of the user's labels, even if a tie explains every one
LOOSE_TOLERANCE = 0.1  # of the margin; beyond it, a tie explains no flipped label
MAX_SVC_DATA_ROWS = 200  # of the user's rows, on which each SVC is also called directly


@dataclass
class Inspection:
    comparison: ModelComparison
    run: ModelRun
    seed: int
    version_change: VersionChange
    prefix: str = ""  # names the estimator, if the file holds several
    methods: dict[str, MethodStatistics] = field(default_factory=dict)
    # The labels of the user's rows against the reference's, for the sources without a baseline.
    reference_labels: dict[str, RowCounts] = field(default_factory=dict)
    # By check and cause. They are shrunk at the end, when the subjects are idle.
    failures: dict[tuple[str, str], tuple[BatchResult, CheckResult]] = field(default_factory=dict)
    decided_svcs: set[str] = field(default_factory=set)
    is_calibration_decided: bool = False
    svc_data: dict[str, QueryBatch] = field(default_factory=dict)  # the user's rows at each SVC

    def inspect_model(
        self, batches: list[QueryBatch], keep_outputs: bool
    ) -> list[tuple[QueryBatch, StoredOutputs]]:
        """Evaluate the whole model on `batches`, and return its outputs if `keep_outputs`."""
        kept = []
        total = sum(map(len, batches))
        progress = create_progress_bar(f"the rows of {self.run.model}", total, PROGRESS_DELAY)
        with progress, closing(self.comparison.evaluate_all(batches)) as results:
            for result in results:
                if not result.is_rejected:
                    self.add_result(result)
                    if keep_outputs:
                        outputs = StoredOutputs(result.observed.values, result.observed.errors)
                        kept.append((result.batch, outputs))
                elif result.batch.origin == "data":
                    raise InconclusiveError(describe_rejection(result))
                progress.update(len(result.batch))
        return kept

    def inspect_svcs(self) -> None:
        """Call each SVC directly, to also check the outputs that the model does not use."""
        model = self.comparison.model
        is_model_tested = self.comparison.candidate is model
        for svc_path in track_progress(f"the SVCs of {self.run.model}", model.svcs):
            batches = generate_svc_batches(model, svc_path, self.seed)
            if svc_path in self.svc_data:
                batches.append(self.svc_data[svc_path])
            batches = [part for batch in batches for part in batch.split(model.max_batch_size)]
            # One batch is enough to find the defects of training.
            for batch in batches if is_model_tested else batches[:1]:
                if not (result := self.comparison.evaluate(batch)).is_rejected:
                    self.add_result(result)

    def add_result(self, result: BatchResult) -> None:
        batch = result.batch
        if not (batch.origin == "data" and batch.svc_path):  # those rows are counted already
            self.run.queries += len(batch)
        for failure in result.failures:
            self.failures.setdefault(failure.assertion.failure_key, (result, failure))
        for (check, svc_path), ratio in find_worst_ratios(result.check_results).items():
            if check != "baseline":
                self.run.checks.setdefault(check, CheckStatistics()).record_case(ratio)
            if check in DECISION_CHECKS and ratio is not None:
                self.decided_svcs.add(svc_path)
            self.is_calibration_decided |= check == PROBABILITY_CHECK and ratio is not None
        if batch.svc_path:
            return
        self.add_errors(result)
        self.add_method_results(result)
        if batch.origin == "data":
            self.count_reference_flips(result)
            self.keep_svc_data(result)

    def get_statistics(self, method: str) -> MethodStatistics:
        return self.methods.setdefault(method, MethodStatistics(method))

    def add_errors(self, result: BatchResult) -> None:
        observed = result.observed
        expected = result.expected
        kind = self.comparison.policy.kind
        # Only the baseline's methods are compared, and a graph offers only some of those.
        if expected is None or kind == "export":
            methods = list(observed.errors)
        else:
            methods = [*expected.outputs, *expected.errors]
        for method in methods:
            if method in observed.errors:
                reason = self.describe_error(observed.errors[method], observed.failed_step)
                self.get_statistics(method).raise_verdict("raises", reason)
            elif method not in observed.outputs:
                verdict: ChangeVerdict = "changed" if kind == "refit" else "raises"
                reason = "the model no longer has this method"
                self.get_statistics(method).raise_verdict(verdict, reason)
            elif expected and method in expected.errors:
                reason = f"in the baseline: {expected.errors[method]}"
                self.get_statistics(method).raise_verdict("unchecked", reason)

    def describe_error(self, error: str, step: str) -> str:
        text = f"{error} in {step}" if step else error
        if self.comparison.policy.kind == "export":
            return text
        return f"{text}; {self.version_change.suggest_fix(step)}"

    def add_method_results(self, result: BatchResult) -> None:
        for method, method_result in result.method_results.items():
            if self.get_statistics(method).add(method_result, result.batch):
                kind = method_result.assertion.failure_key
                for failure in result.failures:
                    if failure.assertion.failure_key == kind:
                        self.failures[kind] = result, failure

    def keep_svc_data(self, result: BatchResult) -> None:
        for svc_path, svc in result.model_predictions.svc_contexts.items():
            if svc_path not in self.svc_data and not svc.params["is_callable"]:
                rows = svc.queries.value[:MAX_SVC_DATA_ROWS]
                self.svc_data[svc_path] = create_batch(result.batch.source, "data", rows, svc_path)

    def count_reference_flips(self, result: BatchResult) -> None:
        if result.expected is not None or not self.comparison.model.metadata.is_passthrough:
            return
        for svc in result.observed.svc_contexts.values():
            with suppress(ResultUnavailable):
                labels: Array = svc.get_raw_output(svc.output_names["predict"]).value
                expected = svc.compute_labels(svc.reference_pair_values.value)
                if labels.shape == expected.shape:
                    counts = self.reference_labels.setdefault(result.batch.source, RowCounts(True))
                    counts.total += len(labels)
                    counts.different += int(np.sum(labels != expected))

    def list_label_counts(self) -> Iterator[tuple[str, str, RowCounts]]:
        """Yield `(row source, baseline or reference name, label counts)` for the user's data."""
        labels = self.methods.get("predict")
        for source, counts in labels.by_source.items() if labels and labels.is_label else ():
            if counts.is_user_data:
                yield source, self.run.baseline, counts
        for source, counts in self.reference_labels.items():
            yield source, "the reference", counts

    def finish(self) -> None:
        """Shrink the failures, and record them in `run` with the method verdicts and the notes."""
        run = self.run
        for first_result, first_failure in self.failures.values():
            result, failure = shrink_failure(first_result, first_failure)
            hint = explain_failure(result, failure, self.version_change)
            run.failures.append(create_failure_report(result, failure, self.seed, hint))
        for source, against, counts in self.list_label_counts():
            flips = f"{counts.different:,} of {counts.total:,} labels flip"
            run.notes.append(f"{self.prefix}{flips} on the {source} rows, against {against}")
        run.methods += [s.summarize(self.prefix + method) for method, s in self.methods.items()]
        if not self.failures:
            run.problems += [self.prefix + reason for reason in self.list_inconclusive_reasons()]

    def list_inconclusive_reasons(self) -> Iterator[str]:
        """Yield each reason why the verdict is inconclusive although no assertion failed."""
        model = self.comparison.model
        policy = self.comparison.policy
        if self.comparison.candidate is model:
            for svc_path in model.svcs.keys() - self.decided_svcs:
                yield f"no decision of {svc_path} could be compared with the reference"
            is_calibrated = model.metadata.calibrated_svcs and model.profile.exposes_estimator
            if is_calibrated and not self.is_calibration_decided:
                yield "no calibrated probability could be compared with the reference"
        if policy.kind == "refit":
            advice = "refit both with a smaller tol, or scale the features and the targets"
        else:
            advice = "scale the features and the targets, or pass more varied rows as --data"
        is_loose = policy.fraction > LOOSE_TOLERANCE
        for source, _, counts in self.list_label_counts():
            if counts.different > (0 if is_loose else MAX_FLIPPED_FRACTION * counts.total):
                yield (
                    f"too many labels flip on the {source} rows to pass as rounding, although each "
                    f"is within the tolerance of a tie; {advice}"
                )
        for method, statistics in self.methods.items():
            if any(counts.unresolved for counts in statistics.by_source.values()):
                yield (
                    f"{method} moves by less than the tolerance, but by much of its own spread, "
                    f"so the tolerance could hide another model; {advice}"
                )


def find_worst_ratios(results: list[CheckResult]) -> dict[tuple[str, str], float | None]:
    """Return the largest `error_ratio` in `results` by (check, SVC path), or None if undecided."""
    worst: dict[tuple[str, str], float | None] = {}
    for assertion, _, svc_path in results:
        previous = worst.setdefault((assertion.check, svc_path), None)
        if assertion.error_ratio is not None:
            worst[assertion.check, svc_path] = max(assertion.error_ratio, previous or 0.0)
    return worst
