"""Tracing a row of `--data`, or the rows of a failure, through a saved model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from ..errors import InconclusiveError
from ..expressions.expression import build_constant, build_remote
from ..models.batches import QueryBatch, create_batch
from ..models.data import Table, build_table_expression, count_rows, read_data
from ..models.loading import LoadError, load_file
from ..models.model_file import ModelFile
from ..models.predictors.base import Predictions
from ..models.predictors.estimator import EstimatorPredictor
from ..models.predictors.port import PortPredictor
from ..models.svc_context import SvcContext
from ..models.transfer import fetch_tree
from ..remote.models.members import (
    accepts_rows,
    compute_svc_outputs,
    describe_model_structure,
    read_svc_states,
)
from ..subjects.session import ResultUnavailable, Session
from ..subjects.subject import Subject
from .calibration import evaluate_calibration, trace_calibration
from .trace import SvcNames, Trace, evaluate_svc, find_departing_row, trace_svc

MIN_READ_ROWS = 200  # from which the column types of a CSV file are inferred
MAX_PARTIAL_READ_ROWS = 20_000  # a partial read is several times slower per row than a whole one


class Structure(msgspec.Struct):
    """The parts of a model, as `remote.models.members.describe_model_structure` reports them."""

    step_names: list[str]  # the class of each step, with pipelines and searches expanded
    members: dict[str, SvcNames]  # by the path of each SVC
    final_path: str  # of the SVC that is the last step, or ""


def prefetch_states(model: EstimatorPredictor) -> None:
    """Fill `model.state_cache` for all SVCs in one request, since a model may have hundreds."""
    request = build_remote(read_svc_states)(model.expression)
    with suppress(ResultUnavailable):  # `trace_batch` reports why
        for path, state in fetch_tree(model.create_session(), request, "states").items():
            model.state_cache[model.svcs[path]] = state


def load_predictor(
    subject: Subject, model_file: ModelFile, estimator_path: str = ""
) -> tuple[EstimatorPredictor, list[str]]:
    """Return the estimator at `estimator_path` in `model_file`, and notes on how it was loaded.

    The default is the first estimator that holds an SVC.
    """
    if subject.profile.adapter_classes:
        raise InconclusiveError("a saved model keeps its own class, so only `run` tests a drop-in")
    try:
        file = load_file(subject, model_file)
    except LoadError as error:
        release = error.saved_release or "RELEASE"
        raise InconclusiveError(
            f"{model_file.path}: {subject.profile.name} cannot load it ({error}); "
            f"pass the release that saved it, as --subject {release}"
        ) from None
    model = file.get_model(estimator_path)
    if model is None or not model.svcs:
        raise InconclusiveError(
            f"{model_file.path}: there is no fitted SVC or NuSVC in this {file.type_name}"
        )
    if isinstance(model, PortPredictor):
        model.require_support()
    prefetch_states(model)
    notes = []
    if len(file.models) > 1:
        notes.append(f"the file holds {len(file.models)} estimators, and this is {model.name}")
    if file.saved_release:
        notes.append(f"the model was saved by scikit-learn {file.saved_release}")
    return model, notes


def read_row(
    model: EstimatorPredictor, path: Path, row_number: int, drop_columns: Sequence[str]
) -> tuple[QueryBatch, list[str]]:
    """Return the row `row_number`, counted from 1, of the data file `path`, and parsing notes."""

    def is_accepted(rows: Table) -> bool:
        method = model.metadata.methods[0]
        request = build_remote(accepts_rows)(model.expression, method, build_table_expression(rows))
        try:
            return bool(model.create_session().call_remote(request, "is_accepted").value)
        except ResultUnavailable:  # `trace_batch` reports why
            return False

    max_rows = max(row_number, MIN_READ_ROWS) if row_number <= MAX_PARTIAL_READ_ROWS else None
    rows, notes = read_data(path, model.metadata.schema, drop_columns, is_accepted, max_rows)
    if row_number > count_rows(rows):
        raise InconclusiveError(
            f"--row {row_number}: the last data row of {path} is row {count_rows(rows)}"
        )
    return create_batch(str(path), "data", rows).take(np.array([row_number - 1])), notes


def list_missing_outputs(svc: SvcContext) -> list[str]:
    """Return the names of the traced outputs of `svc` that are not in `svc.recorded_outputs`.

    These are the outputs that the enclosing model did not request from `svc`.
    """
    recorded = svc.recorded_outputs
    if recorded is None:  # the context calls each output itself
        return []
    if svc.n_classes == 2 and recorded.keys() & {"ovo", "ovr"}:
        return []  # an ensemble of hundreds of binary SVCs reads nothing else
    outputs = dict.fromkeys(["ovo", "ovr", *svc.list_active_outputs()])
    return [output for output in outputs if output not in (*recorded, "log_proba")]


def add_missing_outputs(
    model: EstimatorPredictor, batch: QueryBatch, svcs: dict[str, SvcContext], session: Session
) -> dict[str, SvcContext]:
    """Return `svcs` with the outputs that `list_missing_outputs` names, fetched in one request."""
    missing = {path: names for path, svc in svcs.items() if (names := list_missing_outputs(svc))}
    if not missing:
        return svcs
    rows = build_table_expression(batch.rows)
    request = build_remote(compute_svc_outputs)(
        model.expression, model.metadata.methods, rows, missing
    )
    completed = dict(svcs)
    for path, values in fetch_tree(session, request, "svc_outputs").items():
        outputs = {name: build_constant(value) for name, value in values.items()}
        recorded = svcs[path].recorded_outputs or {}
        completed[path] = replace(svcs[path], recorded_outputs=recorded | outputs)
    return completed


def require_outputs(model: EstimatorPredictor, batch: QueryBatch, result: Predictions) -> None:
    """Raise InconclusiveError if `result` holds an error of `model` on `batch`."""
    if not (result.errors or result.is_rejected):
        return
    method, error = next(iter(result.errors.items()), ("its kernel", "an error"))
    reason = f"{method} raises {error.partition('. ')[0]}"
    if result.failed_step:
        reason += f" in {result.failed_step}"
    if result.is_rejected:
        raise InconclusiveError(f"{batch.describe_row()}: the model refuses this row ({reason})")
    raise InconclusiveError(
        f"{model.model_file.path}: on {model.profile.name}, {reason}; "
        "pass the release that saved the model as --subject, or run `svc-conformance check`"
    )


def trace_batch(
    model: EstimatorPredictor, batch: QueryBatch, row: int | None, notes: list[str]
) -> Trace:
    """Return the trace of the row at index `row` of `batch` through `model`, with `notes`.

    If `row` is None, it is the first row that departs from the reference, or else row 0.
    """
    predictions = model.predict_batch(batch)
    require_outputs(model, batch, predictions)
    assert predictions.context is not None
    session = predictions.context.session
    # A custom step may call an SVC on other rows than the model's.
    contexts = {
        path: svc
        for path, svc in predictions.svc_contexts.items()
        if np.shape(svc.queries.value)[:1] == (len(batch),)
    }
    if not contexts:
        raise InconclusiveError(f"{model.model_file.path}: this row reaches no SVC in the model")
    try:
        description = fetch_tree(
            session, build_remote(describe_model_structure)(model.expression), "parts"
        )
        structure = msgspec.json.decode(description, type=Structure)
        svcs = {
            path: evaluate_svc(
                path, structure.members[path], svc, bool(svc.params["break_ties"]), svc.is_real
            )
            for path, svc in add_missing_outputs(model, batch, contexts, session).items()
        }
        calibration = None
        if model.profile.exposes_estimator and not batch.svc_path and model.calibrations:
            calibrated_svcs = [svcs[path] for path in model.metadata.calibrated_svcs]
            calibration = evaluate_calibration(model, predictions, calibrated_svcs)
    except ResultUnavailable:
        reasons = [error.message for error in session.call_errors.values()]
        reason = reasons[0] if reasons else "its fitted attributes are malformed"
        raise InconclusiveError(
            f"{model.model_file.path}: {model.profile.name} cannot give its steps ({reason}); "
            "run `svc-conformance check`"
        ) from None
    if row is None:
        comparisons = [svc.comparisons for svc in svcs.values()]
        comparisons += [calibration.comparisons] if calibration else []
        row = find_departing_row(comparisons) or 0
    if (unreached_count := len(model.svcs) - len(svcs)) and not batch.svc_path:
        notes = [*notes, f"{unreached_count} other SVC(s) in the model do not get this row"]
    is_recomputed = calibration or list(svcs) == [structure.final_path]
    return Trace(
        title=f"{model.model_file.path}, {batch.describe_row(row)}",
        subject=model.profile.name,
        svcs=[trace_svc(svc, row) for svc in svcs.values()],
        step_names=[] if batch.svc_path else structure.step_names,
        calibration=trace_calibration(calibration, row) if calibration else None,
        unchecked_outputs={
            method: values[row]
            for method, values in predictions.values.items()
            if not is_recomputed
        },
        notes=notes,
    )
