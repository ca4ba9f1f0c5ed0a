"""Whether to take a step from one subject to the next, why, and what to do."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from .results import ApiChange, ModelRun, Run, Step, describe_case_count
from .summary import BREAKING_CHANGE_VERBS, format_names, list_failed_checks


def list_sample_model_regressions(step: Step) -> list[str]:
    """Return a message for each sample model whose outputs change or that raises in `step`."""
    return [
        f"a saved {difference.method} from {step.before} "
        f"{BREAKING_CHANGE_VERBS[difference.verdict]} on {step.after}"
        for difference in step.saved_models
        if difference.verdict in BREAKING_CHANGE_VERBS
    ]


def list_drift_risks(step: Step) -> list[str]:
    """Return one message if `step.drift` contains a breaking change, and otherwise [].

    Drift is a difference between the outputs of the two subjects when each fits the same case.
    """
    has_drift = any(difference.verdict in BREAKING_CHANGE_VERBS for difference in step.drift)
    return [f"fits from {step.before} give other outputs on {step.after}"] if has_drift else []


def describe_gate(run: Run) -> str:
    """Return the verdict of `run` as text, with its failed checks, first problem or case count."""
    if run.verdict == "does not conform":
        return f"{run.subject} does not conform: it fails {format_names(list_failed_checks(run))}"
    if run.verdict == "could not tell":
        return f"the gate could not tell on {run.subject}: {next(iter(run.problems), 'no verdict')}"
    return f"{run.subject} conforms ({describe_case_count(run)})"


def list_gate_reasons(old: Run, new: Run) -> Iterator[str]:
    yield describe_gate(new)
    if old.verdict == "does not conform" and new.verdict == "conforms":
        yield f"only the old subject fails, which sets exit status 1: {describe_gate(old)}"
    elif old.verdict != "conforms":
        yield f"before the step, {describe_gate(old)}"


def list_model_reasons(runs: list[ModelRun]) -> Iterator[str]:
    """Yield one message for the failed models in `runs`, and one for the inconclusive models."""
    for verdict, phrase in (
        ("does not conform", "models that break or change"),
        ("could not tell", "models that could not be checked"),
    ):
        if names := [run.model for run in runs if run.verdict == verdict]:
            yield f"{phrase} ({len(names)} of {len(runs)}): {format_names(names)}"


def list_model_actions(step: Step) -> Iterator[str]:
    """Yield each distinct recommended action for `step.models`, prefixed by the model names."""
    models_by_action = defaultdict(list)
    for run in step.models:
        if run.verdict == "does not conform":
            models_by_action[run.advice or f"stay on {step.before}"].append(run.model)
        elif run.verdict == "could not tell":
            action = "fix the error below; `data`, `with` and `baseline` are keys in pyproject.toml"
            models_by_action[action].append(run.model)
    for action, models in models_by_action.items():
        yield f"{format_names(models)}: {action}"


def format_api_names(changes: list[ApiChange]) -> str:
    return format_names(
        change.name if change.kind == "class" else f"{change.estimator}'s {change.name}"
        for change in changes
    )


def list_api_actions(step: Step) -> Iterator[str]:
    """Yield recommended actions for the `step.api_changes` that the project's models use.

    If `step.models` is empty, every added warning is included.
    """
    used = [change for change in step.api_changes if change.models]
    errors = [
        change
        for change in used
        if change.change == "removed" and change.kind in ("class", "parameter", "value")
    ]
    if model_errors := [change for change in errors if not change.estimator]:
        models = format_names(model for change in model_errors for model in change.models)
        yield f"if your code prints, inspects or clones these models, refit them: {models}"
    if removed := [change for change in errors if change.estimator]:
        models = format_names(model for change in removed for model in change.models)
        yield f"{models} cannot be retrained on {step.after}: replace {format_api_names(removed)}"
    if defaults := [change for change in used if change.kind == "default"]:
        yield f"before you retrain, review the new default of {format_api_names(defaults)}"
    warnings = [
        f"{change.detail} ({change.name})"
        for change in (used if step.models else step.api_changes)
        if (change.kind, change.change) == ("warning", "added")
    ]
    if warnings:
        yield f"if your tests treat warnings as errors, fix or filter: {format_names(warnings)}"


def list_actions(step: Step, old: Run, new: Run) -> Iterator[str]:
    if new.verdict == "does not conform":
        directory = shlex.quote(os.path.dirname(new.failures[0].path))
        is_regression = not set(list_failed_checks(new)) <= set(list_failed_checks(old))
        advice = f"stay on {step.before}" if is_regression else "choose a subject that conforms"
        yield f"{advice}; the failures are saved in {directory}"
    if "could not tell" in (old.verdict, new.verdict):
        yield "fix the gate's error, and run again"
    yield from list_model_actions(step)
    yield from list_api_actions(step)
    if not step.models and step.saved_models:
        yield "to check your own models, list them as [[tool.svc-conformance.models]]"


def decide_step(step: Step, old: Run, new: Run) -> Step:
    """Return the upgrade `step` with its "go" or "no-go" decision, reasons and actions.

    `old` and `new` are the conformance runs of the subjects before and after the upgrade. A failure
    of `old` alone is no reason to keep `old`, so it does not prevent "go".
    """
    model_reasons = list(list_model_reasons(step.models))
    gate_reasons = list(list_gate_reasons(old, new))
    is_gate_passed = new.verdict == "conforms" and old.verdict != "could not tell"
    is_go = is_gate_passed and not model_reasons
    reasons = model_reasons + gate_reasons if is_gate_passed else gate_reasons + model_reasons
    if not step.models:
        reasons += list_sample_model_regressions(step)
    elif not model_reasons:
        reasons.append(f"no listed model breaks or changes ({len(step.models)} checked)")
    actions = list(dict.fromkeys(list_actions(step, old, new)))
    return replace(
        step,
        decision="go" if is_go else "no-go",
        reasons=reasons + list_drift_risks(step) + step.notes,
        actions=actions or [f"move to {step.after}"],
    )
