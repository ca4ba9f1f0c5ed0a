"""Building the message, failure file and script for a failed assertion on a saved model."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256

import numpy as np

from ..artifacts.codec import store_array
from ..artifacts.failure import Failure, ModelQuery, create_failure, find_worst_entry
from ..artifacts.files import format_json
from ..artifacts.message import format_failure_message, format_pair_values
from ..artifacts.results import FailureReport
from ..artifacts.script import generate_script
from ..engine.minimization import minimize_input
from ..engine.simplifications import generate_subsets
from ..expressions.expression import get_value
from .batches import QueryBatch
from .data import store_table
from .evaluation import BatchResult, CheckResult
from .redaction import redact_failure

MAX_SHRINK_ATTEMPTS = 60
SYNTHETIC_SUFFIX = " on a made-up query"  # ends the stored cause of a failure on such a row


def shrink_failure(result: BatchResult, failure: CheckResult) -> tuple[BatchResult, CheckResult]:
    """Minimize the rows of `result.batch` that reproduce `failure`.

    Returns `(result, failure)` for the minimized batch. The row with the largest error is tried
    first.
    """
    original_batch = result.batch
    worst_rows = [row for row in find_worst_entry(failure.assertion)[:1] if row < len(result.batch)]

    def generate_smaller_batches(batch: QueryBatch) -> Iterator[QueryBatch]:
        if batch is original_batch and len(batch) > 1 and worst_rows:
            yield batch.take(np.array(worst_rows))
        yield from map(batch.take, generate_subsets(len(batch)))

    def is_failing(batch: QueryBatch) -> bool:
        nonlocal result, failure
        attempt = result.comparison.evaluate(batch)
        for other in [] if attempt.is_rejected else attempt.failures:
            if other.assertion.failure_key == failure.assertion.failure_key:
                result = attempt
                failure = other
                return True
        return False

    minimize_input(
        original_batch,
        [generate_smaller_batches],
        is_failing,
        get_key=lambda batch: batch.row_indices.tobytes(),
        max_attempts=MAX_SHRINK_ATTEMPTS,
    )
    return result, failure


def format_failure(
    failure: Failure, svc_path: str, rows_description: str, pair_values: str = ""
) -> str:
    """Return the message of `failure`, with `rows_description` instead of the rows' values."""
    query = failure.model
    assert query is not None
    path = (query.estimator or "model") + svc_path.removeprefix("model")
    call = f"{'the model' if path == 'model' else path} in {query.file}, on {rows_description}"
    return format_failure_message(redact_failure(failure), call, pair_values=pair_values)


def create_query(result: BatchResult, failure: CheckResult) -> ModelQuery:
    model = result.comparison.model
    assertion = failure.assertion
    return ModelQuery(
        file=model.model_file.path.name,
        sha256=model.model_file.sha256,
        part=result.batch.svc_path,
        rows=store_table(result.batch.rows),
        baseline=store_array(assertion.expected) if assertion.check == "baseline" else None,
        estimator=model.name,
        tolerance=result.policy.fraction if result.policy.kind == "refit" else 0.0,
        output_range=result.policy.output_range,
    )


def create_failure_report(
    result: BatchResult, failure: CheckResult, seed: int, hint: str
) -> FailureReport:
    batch = result.batch
    assertion = failure.assertion
    query = create_query(result, failure)
    stored = create_failure(assertion, result.comparison.profile, model=query, seed=seed, hint=hint)
    if batch.is_synthetic:
        stored.cause += SYNTHETIC_SUFFIX
    arguments = ["model_path"]
    if result.policy.kind == "export":  # the script runs the graph, where the model may not load
        arguments.append("export_path")
        assertion = replace(assertion, expected=get_value(assertion.expected))
    rows_description = batch.describe_row()
    if len(batch) > 1:
        rows_description += f" and {len(batch) - 1} more"
    text = format_json(stored)
    pair_values = format_pair_values(failure.context, assertion) if failure.svc_path else ""
    return FailureReport(
        assertion.check,
        assertion.failure_key,
        traits=[],
        name=f"{assertion.defect or assertion.check}-{sha256(text.encode()).hexdigest()[:6]}",
        message=format_failure(stored, failure.svc_path, rows_description, pair_values),
        json=text,
        script=generate_script(stored, assertion, failure.context.session, arguments=arguments),
    )
