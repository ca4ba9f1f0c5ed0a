"""Replaying a failure of a saved model."""

from dataclasses import replace

from ..artifacts.codec import load_array
from ..artifacts.failure import Failure, ModelQuery, create_failure
from ..engine.replay import ReplayState, decide_passing_state, match_saved_failure
from ..errors import InconclusiveError, format_one_line
from ..subjects.subject import Subject
from .batches import Origin, QueryBatch, StoredOutputs, create_batch
from .data import count_rows, load_table
from .evaluation import ModelComparison, compare_with_export
from .failures import SYNTHETIC_SUFFIX, format_failure
from .loading import LoadError, load_file
from .model_file import ModelFile
from .policy import Policy
from .predictors.base import StoredPredictor
from .predictors.estimator import EstimatorPredictor
from .predictors.graph import GraphFile
from .stored_rows import require_model_input

ALWAYS_DECIDED_CHECKS = ("training", "valid-input")  # they need no bound from the reference


def load_saved_batch(failure: Failure, query: ModelQuery, model: EstimatorPredictor) -> QueryBatch:
    method = failure.cause.removesuffix(SYNTHETIC_SUFFIX)
    origin: Origin = "support vectors" if method == failure.cause else "made up"
    try:
        rows = load_table(query.rows)
        if not query.part:
            require_model_input(rows, model.metadata.schema)
        stored = StoredOutputs({method: load_array(query.baseline)}) if query.baseline else None
        if stored and stored.outputs[method].shape[:1] != (count_rows(rows),):
            raise ValueError("its queries and answers differ in number")
    except (ValueError, TypeError, OverflowError) as error:
        raise InconclusiveError(f"corrupt failure ({format_one_line(str(error))})") from error
    return replace(create_batch("saved", origin, rows, query.part), stored=stored)


def restore_comparison(
    query: ModelQuery, model: EstimatorPredictor, export: GraphFile | None
) -> ModelComparison:
    if export:
        comparison = compare_with_export(model, export)
    else:
        policy = Policy("refit", query.tolerance) if query.tolerance else Policy()
        comparison = ModelComparison(model, model, StoredPredictor(), policy)
    return replace(comparison, policy=replace(comparison.policy, output_range=query.output_range))


def replay_model(
    subject: Subject, failure: Failure, model_file: ModelFile | None, export: GraphFile | None
) -> tuple[ReplayState, list[str]]:
    """Return the state of `failure`, such as "fails", and the message of the failed assertion."""
    query = failure.model
    assert query is not None
    if model_file is None:
        raise InconclusiveError(f"this failure is about {query.file}: name that file with --model")
    if model_file.sha256 != query.sha256:
        reason = "is not the model that this failure was saved for"
        raise InconclusiveError(f"{model_file.path} {reason}, {query.file}")
    try:
        model = load_file(subject, model_file).get_model(query.estimator)
    except LoadError as error:
        if export:
            advice = "name the release that saved the model with --baseline"
            raise InconclusiveError(f"{advice} ({error})") from None
        return "fails otherwise", [f"  the model does not load: {error}"]
    if model is None or (query.part and query.part not in model.svcs):
        raise InconclusiveError(f"the model has no part {query.part or query.estimator!r}")
    batch = load_saved_batch(failure, query, model)
    if batch.stored and (missing := batch.stored.outputs.keys() - model.metadata.methods):
        return "fails otherwise", [f"  the model no longer has {', '.join(missing)}"]
    result = restore_comparison(query, model, export).evaluate(batch)
    if export and not batch.svc_path and not result.model_predictions.outputs:
        raise InconclusiveError(
            "the model raises here: name the release that saved it with --baseline"
        )
    if result.observed.context is None:
        return "undecided", []
    if not result.failures:
        assertions = (other.assertion for other in result.check_results)
        is_settled = failure.check in ALWAYS_DECIDED_CHECKS
        return decide_passing_state(failure.check, assertions, is_settled), []
    state, (assertion, *_) = match_saved_failure(failure, [r.assertion for r in result.failures])
    svc_path = next(other.svc_path for other in result.failures if other.assertion is assertion)
    current = create_failure(assertion, result.comparison.profile, seed=None, model=query)
    return state, [format_failure(current, svc_path, "the saved rows")]
