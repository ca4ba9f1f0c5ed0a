"""Replaying a saved failure, and tracing the query on which the subject departs."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..artifacts.failure import Failure, load_failure
from ..case import Case
from ..checks.context import create_context
from ..engine.replay import ReplayState, replay_failure
from ..errors import InconclusiveError, format_one_line
from ..models.data import count_rows, load_table
from ..models.model_file import ModelFile
from ..models.replay import load_saved_batch, replay_model
from ..subjects.capabilities import adapt_case
from ..subjects.session import ResultUnavailable
from ..subjects.subject import Subject
from .saved_model import load_predictor, trace_batch
from .trace import SvcNames, Trace, evaluate_svc, find_departing_row, trace_svc

BREAK_TIES_BY_CHECK = {"predict": False, "break-ties": True}  # whatever the case's parameter is


@dataclass(frozen=True)
class Replay:
    check: str
    state: ReplayState
    messages: list[str]  # one per failed assertion


def get_query_index(row_number: int | None, query_count: int) -> int | None:
    """Convert the 1-based `row_number` to an index below `query_count`. None stays None."""
    if row_number is not None and row_number > query_count:
        raise InconclusiveError(
            f"--row {row_number}: the failure's last query is row {query_count}"
        )
    return None if row_number is None else row_number - 1


def trace_case(
    subject: Subject, failure: Failure, case: Case, row_number: int | None
) -> tuple[Trace, Replay]:
    """Replay the gate's `failure` on `case`, and trace the query at the 1-based `row_number`.

    The trace has no SVC if `subject` returns no fitted model.
    """
    row = get_query_index(row_number, len(case.queries))
    result = replay_failure(subject, failure, case)
    replay = Replay(failure.check, result.state, result.messages)
    if result.case_result is None:
        raise InconclusiveError(f"{subject.profile.name} does not support this failure's case")
    context = result.case_result.context
    defects = [assertion.defect for assertion in result.case_result.known_defects]
    notes = [f"the reference allows for the known defect {name}" for name in defects]
    if failure.defect in defects:  # the adjusted context would hide the failure
        context = create_context(adapt_case(case, subject.profile), subject)
        notes = []
    break_ties = BREAK_TIES_BY_CHECK.get(failure.check, bool(context.params["break_ties"]))
    try:
        names = SvcNames(case.estimator, list(map(str, context.classes_.value)))
        svc = evaluate_svc("model", names, context, break_ties, is_capped=False)
    except ResultUnavailable:
        return Trace("", subject.profile.name, []), replay
    if row is None:
        row = find_departing_row([svc.comparisons]) or 0
    title = f"query {row + 1} of {len(case.queries)}"
    return Trace(title, subject.profile.name, [trace_svc(svc, row)], notes=notes), replay


def trace_model_query(
    subject: Subject, failure: Failure, model_file: ModelFile | None, row_number: int | None
) -> tuple[Trace, Replay]:
    """Replay the `failure` that `check` saved for `model_file`, and trace the row `row_number`.

    The trace has no SVC if the model does not load or run.
    """
    replay = Replay(failure.check, *replay_model(subject, failure, model_file, None))
    assert model_file is not None
    assert failure.model is not None
    row = get_query_index(row_number, count_rows(load_table(failure.model.rows)))
    try:
        model, notes = load_predictor(subject, model_file, failure.model.estimator)
        return trace_batch(
            model, load_saved_batch(failure, failure.model, model), row, notes
        ), replay
    except InconclusiveError as error:
        return Trace("", subject.profile.name, [], notes=[str(error)]), replay


def trace_failure(
    subject: Subject, path: Path, model_file: ModelFile | None, row_number: int | None
) -> tuple[Trace, Replay]:
    """Replay the failure file `path` on `subject`, and trace the query at `row_number`.

    `row_number` is 1-based, and defaults to the first query that departs from the reference.
    `model_file` is the model of a failure that `check` saved.
    """
    failure, case = load_failure(path)
    if case is None:
        trace, replay = trace_model_query(subject, failure, model_file, row_number)
    elif model_file:
        raise InconclusiveError(f"{path} holds its own training data, and takes no --model")
    else:
        trace, replay = trace_case(subject, failure, case, row_number)
    notes = trace.notes
    if failure.subject != trace.subject:
        origin = format_one_line(failure.subject)
        notes = [*notes, f"the failure was found on {origin}; --subject selects another subject"]
    return replace(trace, title=f"{path}, {trace.title}".removesuffix(", "), notes=notes), replay
