"""The summary of a matrix: each step's decision, the project's models, and what changes."""

from collections import defaultdict
from collections.abc import Iterator
from textwrap import shorten

from msgspec.structs import replace
from tabulate import tabulate

from .decision import list_drift_risks, list_sample_model_regressions
from .results import ApiChange, ModelRun, Report, Run, Step
from .summary import (
    describe_model_result,
    drop_empty_statistics,
    format_failures_and_problems,
    format_labeled_list,
    format_model_summary,
    format_names,
)

MAX_MESSAGE_LENGTH = 180
MAX_UNUSED_LINES = 8  # of changes that no model uses, in a short summary
MAX_CONFORMING_MODELS = 8  # that a short summary lists
UNREMARKABLE_CELLS = {"", "pass", "identical", "rounding"}
API_PHRASES = {
    ("warning", "added"): "{names} now warns {detail}",
    ("warning", "changed"): "{names} has a new message for {detail}",
    ("warning", "removed"): "{names} no longer warns {detail}",
    ("value", "removed"): "{names} now raises {detail}",
    ("default", "changed"): "new default of {names}: {detail}",
}


def format_matrix_cell(run: Run, check: str) -> str:
    statistics = run.checks.get(check)
    if statistics is None:
        return "unsupported"
    if statistics.failed or any(failure.check == check for failure in run.failures):
        return "FAIL"
    return "pass" if statistics.decided else "undecided"


def build_matrix_grid(report: Report) -> list[list[str]]:
    """Return the table of `report`, with one column for each subject.

    It has a row for each check, a row for each sample model, and a final row of verdicts.
    """
    runs = report.runs
    supported = {name for run in runs for name in run.checks}
    deselected = supported.difference(*(drop_empty_statistics(run.checks) for run in runs))
    names = dict.fromkeys(name for run in runs for name in (*run.checks, *run.unsupported_checks))
    checks = [name for name in names if name not in deselected]
    rows = [[check, *(format_matrix_cell(run, check) for run in runs)] for check in checks]
    saved_model_verdicts = [
        {difference.method: difference.verdict for difference in step.saved_models}
        for step in report.steps
    ]
    model_names = dict.fromkeys(name for verdicts in saved_model_verdicts for name in verdicts)
    for name in model_names:
        cells = [verdicts.get(name, "") for verdicts in saved_model_verdicts]
        rows.append([f"saved {name}", "", *cells])
    return [*rows, ["verdict", *(run.verdict for run in runs)]]


def group_api_changes(changes: list[ApiChange]) -> list[list[ApiChange]]:
    """Partition `changes` into groups of one output line each, with those that models use first.

    A group contains every combination of its estimator classes and its names, so that its line
    implies no change that is absent from `changes`.
    """
    by_name = defaultdict(list)
    for change in sorted(changes, key=lambda change: not change.models):
        key = change.kind, change.change, change.detail, bool(change.models)
        by_name[key, change.name].append(change)
    groups: dict[object, list[ApiChange]] = defaultdict(list)
    for (key, _), group in by_name.items():
        estimators = frozenset(change.estimator for change in group)
        models = frozenset(model for change in group for model in change.models)
        groups[key, estimators, models] += group
    return list(groups.values())


def format_api_group(group: list[ApiChange], is_verbose: bool) -> str:
    """Return one line for `group`, from `group_api_changes`, marked if models use it."""
    first = group[0]
    template = API_PHRASES.get((first.kind, first.change), "{kind} {change}: {names}")
    names = ", ".join(dict.fromkeys(change.name for change in group))
    line = template.format(kind=first.kind, change=first.change, detail=first.detail, names=names)
    if first.estimator:
        line = f"{', '.join(dict.fromkeys(change.estimator for change in group))}: {line}"
    if first.models:
        line += f" [used by {format_names(model for change in group for model in change.models)}]"
    if first.message and is_verbose:
        line += f"\n    {first.message}"
    elif first.message and first.models:
        line += f"\n    {shorten(first.message, MAX_MESSAGE_LENGTH, placeholder=' ...')}"
    return line


def list_api_lines(changes: list[ApiChange], is_verbose: bool) -> list[str]:
    """Return the summary lines for the API `changes`.

    Unless `is_verbose`, changes that no model uses are only counted, except for up to
    MAX_UNUSED_LINES lines of changes to the SVC classes.
    """
    if is_verbose:
        return [format_api_group(group, is_verbose) for group in group_api_changes(changes)]
    used = group_api_changes([change for change in changes if change.models])
    unused = group_api_changes([c for c in changes if not c.models and c.estimator.endswith("SVC")])
    groups = used + unused[:MAX_UNUSED_LINES]
    lines = [format_api_group(group, is_verbose) for group in groups]
    if omitted_count := len(changes) - sum(map(len, groups)):
        lines.append(f"other changes, which no listed model uses: {omitted_count}; -v lists them")
    return lines


def list_step_changes(step: Step, is_verbose: bool) -> list[str]:
    """Return a line for each change of `step`. A line may continue on indented lines."""
    lines = list_api_lines(step.api_changes, is_verbose)
    lines += format_labeled_list("known defects gained", step.defects_gained)
    lines += format_labeled_list("known defects lost", step.defects_lost)
    lines += format_labeled_list("features gained", step.features_gained)
    lines += format_labeled_list("features lost", step.features_lost)
    lines += [
        f"drift in {difference.method}: {difference.verdict}, {difference.detail}"
        for difference in step.drift
        if is_verbose or difference.verdict not in UNREMARKABLE_CELLS
    ]
    return lines + [
        f"saved {difference.method} (a sample): {difference.verdict}, "
        + (difference.detail if is_verbose else difference.detail.partition("; ")[0])
        for difference in step.saved_models
        if difference.verdict not in UNREMARKABLE_CELLS
    ]


def format_decision(step: Step) -> str:
    """Return the headline of `step`, such as "GO: scikit-learn 1.8.0 -> scikit-learn 1.9.1"."""
    is_limited = step.decision == "go" and not step.models and list_sample_model_regressions(step)
    condition = " for newly fitted models only" if is_limited else ""
    return f"{step.decision.upper()}{condition}: {step.before} -> {step.after}"


def format_overall_decision(steps: list[Step]) -> str:
    """Return the headline for `steps`: one step's decision, or a count for several steps."""
    if len(steps) == 1:
        return format_decision(steps[0])
    if blocked_count := sum(step.decision == "no-go" for step in steps):
        return f"NO-GO: {blocked_count} of {len(steps)} steps"
    return f"GO: all {len(steps)} steps, on the conditions below"


def format_step_model(run: ModelRun, step: Step) -> str:
    """Return the result of the model's check `run` on one line.

    The line names the baseline, and the release that saved the model, unless that is `step.before`.
    """
    remarks = [describe_model_result(run)]
    if run.baseline not in ("", step.before):
        remarks.append(f"against {run.baseline}")
    if run.saved_in and run.saved_in not in step.before.split():
        remarks.append(f"saved by {run.saved_in}")
    return "; ".join(filter(None, [*remarks, run.earlier_failure]))


def list_step_models(step: Step, is_verbose: bool) -> list[tuple[str, str, str]]:
    """Return the path, verdict and result of each model of `step`.

    Unless `is_verbose`, conforming models are merged into one row if there are more than
    MAX_CONFORMING_MODELS.
    """
    runs = step.models
    conforming = [run for run in runs if run.verdict == "conforms" and not run.earlier_failure]
    count_rows = []
    if len(conforming) > MAX_CONFORMING_MODELS and not is_verbose:
        runs = [run for run in runs if run not in conforming]
        count_rows = [(f"{len(conforming)} models", "conforms", "-v lists them")]
    return [*((run.model, run.verdict, format_step_model(run, step)) for run in runs), *count_rows]


def list_step_lines(step: Step, is_verbose: bool) -> Iterator[str]:
    yield format_decision(step)
    yield from (f"  why    {reason}" for reason in step.reasons)
    yield from (f"  to do  {action}" for action in step.actions)
    if step.models:
        yield "your models:"
        rows = list_step_models(step, is_verbose)
        table = tabulate(rows, tablefmt="plain", disable_numparse=True)
        yield from (f"  {line}" for line in table.splitlines())
    yield "what changes:"
    yield from (f"  {line}" for line in list_step_changes(step, is_verbose) or ["nothing found"])


def format_matrix_summary(report: Report, is_verbose: bool) -> str:
    """Return the terminal summary of `report`.

    Unless `is_verbose`, the table has only the checks that some subject does not pass, and each
    subject shows only its first failure.
    """
    blocks = [format_overall_decision(report.steps)] if len(report.steps) > 1 else []
    blocks += ["\n".join(list_step_lines(step, is_verbose)) for step in report.steps]
    grid = build_matrix_grid(report)
    if report.steps and not is_verbose:
        grid = [
            row
            for row in grid
            if not (set(row[1:]) <= UNREMARKABLE_CELLS or row[0].startswith("saved "))
        ]
    # Alone, a row of conforming gates repeats the reasons, and seems to contradict a NO-GO.
    if is_verbose or not report.steps or grid != [["verdict", *["conforms"] * len(report.runs)]]:
        blocks.append(tabulate(grid, ["", *(run.subject for run in report.runs)]))
    if report.steps and is_verbose:
        blocks[-1] += "\nA saved model is fitted and saved by the subject to its left."
    for run in report.runs:
        if run.declared:
            blocks.append(f"{run.subject} {'; '.join(run.declared)}")
        shown = run if is_verbose else replace(run, failures=run.failures[:1])
        blocks.append("\n".join(format_failures_and_problems(shown)).strip())
    if is_verbose:
        blocks += [format_model_summary(run) for step in report.steps for run in step.models]
    return "\n\n".join(filter(None, [*blocks, format_matrix_verdict(report)]))


def format_matrix_verdict(report: Report) -> str:
    """Return the last line of the matrix summary of `report`: the verdict and upgrade risks."""
    risks = [risk for step in report.steps for risk in list_drift_risks(step)]
    risks += [
        risk
        for step in report.steps
        if not step.models
        for risk in list_sample_model_regressions(step)
    ]
    failed_models = [
        run.model for step in report.steps for run in step.models if run.verdict != "conforms"
    ]
    line = f"verdict: {report.verdict}"
    if failed_models:
        line += f" (see {format_names(failed_models)})"
    if risks:
        return line + (", but " if report.verdict == "conforms" else "; also ") + "; ".join(risks)
    if any(step.saved_models for step in report.steps) and not failed_models:
        noun = "listed" if any(step.models for step in report.steps) else "saved"
        line += f", with no drift and no broken {noun} model"
    return line
