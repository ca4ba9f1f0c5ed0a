"""Messages that explain a failure, rejected rows, and the limitations of a model check."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..artifacts.hints import find_likely_mistakes
from ..case import Array
from ..checks.known import DEFECTS
from .batches import QueryBatch
from .data import find_missing_value
from .evaluation import BatchResult, CheckResult
from .predictors.estimator import EstimatorPredictor
from .svc_checks import NOT_SMALL
from .version_change import PROBABILITY_REPLACEMENT, RESPONSE_CHANGE, VersionChange

CHECKSUM_RTOL = 1e-6  # a smaller change is reported only if no step exceeds this tolerance


def explain_failure(result: BatchResult, failure: CheckResult, change: VersionChange) -> str:
    """Return the likely cause of `failure`, or ""."""
    comparison = result.comparison
    check = failure.assertion.check
    if not comparison.profile.exposes_estimator or check not in ("baseline", "valid-input"):
        return explain_values(result, failure)
    if check == "valid-input":
        return change.suggest_fix(result.observed.failed_step)
    if comparison.policy.kind == "refit":
        unit = "the range of the predictions" if result.policy.output_range else "the margin"
        return f"the fits' tol explains only {result.policy.fraction:.2g} of {unit}"
    assert comparison.baseline is not None
    step = find_first_changed_step(
        comparison.candidate.compute_step_checksums(result.batch),
        comparison.baseline.compute_step_checksums(result.batch),
    )
    fix = change.suggest_fix(step)
    metadata = comparison.model.metadata
    if metadata.calibrated_svcs and metadata.has_svc_probability and change.changes_response:
        return f"{RESPONSE_CHANGE}; {fix}"
    return f"the first step that differs is {step}; {fix}" if step else fix


def find_first_changed_step(observed: dict[str, Array], expected: dict[str, Array]) -> str:
    """Return the first step whose checksums differ in `observed` and `expected`, or "" if none.

    A difference above CHECKSUM_RTOL takes precedence over a smaller one in an earlier step.
    """
    for rtol in (CHECKSUM_RTOL, 0):
        for step, checksums in observed.items():
            if not np.allclose(checksums, expected.get(step, checksums), rtol, 0, equal_nan=True):
                return step
    return ""


def explain_values(result: BatchResult, failure: CheckResult) -> str:
    """Return the likely cause of `failure`, inferred from the compared values, or "" if unknown."""
    assertion, context, svc_path = failure
    is_imprecise = assertion.cause == NOT_SMALL
    if assertion.check == "export" and result.observed.svc_contexts:
        # If every step is correct within float32 rounding, the precision is the cause.
        others = [other.assertion for other in result.failures if other.assertion.check != "export"]
        is_imprecise = all(other.cause == NOT_SMALL for other in others)
    if is_imprecise:
        dtype = "float32" if result.comparison.profile.precision.storage_error else "float64"
        return f"{dtype} cannot hold this model; centre and scale its features, and refit it"
    if not (svc_path and context.outputs):
        return ""
    if sparse.issparse(context.stored_attributes["support_vectors_"].value):
        return ""
    return next(iter(find_likely_mistakes(context, assertion)), "")


def find_first_rejected_batch(batch: QueryBatch, model: EstimatorPredictor) -> QueryBatch:
    """Bisect `batch`, and return the smallest sub-batch found for which `model` has no output."""
    while len(batch) > 1:
        halves = batch.split((len(batch) + 1) // 2)
        rejected = next((half for half in halves if not model.predict_batch(half).outputs), None)
        if rejected is None:
            break
        batch = rejected
    return batch


def describe_rejection(result: BatchResult) -> str:
    """Return a message with the model's error for `result.batch` and the first rejected row."""
    model = result.comparison.trusted_model
    batch = find_first_rejected_batch(result.batch, model)
    predictions = model.predict_batch(batch)
    errors = predictions.errors or result.model_predictions.errors
    reason = next(iter(errors.values())).partition(". ")[0]
    if predictions.failed_step:
        reason += f" in {predictions.failed_step}"
    location = f"the first is data row {batch.row_indices[0] + 1}"
    if missing := find_missing_value(batch.rows):
        row, column = missing
        location = f"data row {batch.row_indices[row] + 1} has no value for feature {column + 1}"
    return f"{batch.source}: the model rejects these rows ({reason}; {location})"


def list_limitations(model: EstimatorPredictor, has_baseline: bool) -> Iterator[str]:
    """Yield a note for each unchecked property of `model`, and each known risk in using it."""
    svc_params = model.metadata.svc_params
    if not has_baseline and model.metadata.needs_baseline:
        yield "the steps around an SVC, and models without one, need a --baseline to compare with"
    if svc_params:
        checks = "box, equality, kkt, intercept, convergence, calibration, fit-record"
        if model.metadata.calibrated_svcs:
            checks += ", calibrator-folds, calibrator-optimum"
        yield f"without the training data, these are unchecked: {checks}"
    if any(p["gamma"] == "scale" and p["kernel"] != "precomputed" for p in svc_params.values()):
        yield "gamma='scale' is taken as the model stored it"
    if any(params["kernel"] == "precomputed" for params in svc_params.values()):
        summary = DEFECTS["zero-weight-support"].summary
        yield f"if any sample weight was zero, this model is wrong: {summary}"
    calibrated = [svc_path for svc_path, params in svc_params.items() if params["probability"]]
    if calibrated:
        yield (
            f"probability=True is removed in scikit-learn 1.11: use {PROBABILITY_REPLACEMENT}, "
            "and compare the two with --baseline-model"
        )
    defect = DEFECTS["memory-mapped-probability"]
    if defect.affects_release(model.profile) and not all(map(model.has_sparse_vectors, calibrated)):
        yield f"do not load this model with mmap_mode: {defect.summary}"
