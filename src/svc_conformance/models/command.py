"""Checking several models in one command: their verdicts, failures and baseline file."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ..artifacts.files import is_missing_or_empty
from ..artifacts.progress import track_progress
from ..artifacts.report import write_reports
from ..artifacts.results import EXIT_STATUS, ModelRun, Report, combine_verdicts
from ..artifacts.saving import save_failure
from ..artifacts.summary import format_conforming_notes, format_model_summary, format_model_table
from ..errors import InconclusiveError
from .baseline import Baseline, has_method_regression, read_baseline, write_baseline
from .check import check_model
from .project import ModelEntry
from .request import Request


def read_replaced_baseline(
    path: Path | None, entries: list[ModelEntry], compared_baselines: dict[Path, Baseline]
) -> Baseline | None:
    """Return the existing baseline at `path`, or None if there is none.

    `compared_baselines` are the files that were already read, by resolved path. Raises
    InconclusiveError if the baseline contains a model that is not in `entries`, since overwriting
    the file would delete that model's outputs.
    """
    if not path or is_missing_or_empty(path):
        return None
    old = compared_baselines.get(path.resolve()) or read_baseline(path)
    if others := old.models.keys() - {entry.file.sha256 for entry in entries}:
        loss = f"{path} also holds the outputs of {len(others)} other model(s), which would be lost"
        raise InconclusiveError(f"{loss}; name them too, or save to another file")
    return old


def list_replay_options(entry: ModelEntry, subject_name: str | None) -> list[str]:
    """Return the options of `replay` that load `entry` in the subject `subject_name`."""
    options = ["--model", str(entry.file.path)]
    if subject_name:
        options += ["--subject", subject_name]
    for package in entry.packages:
        options += ["--with", package]
    return options


def find_advice(run: ModelRun) -> str:
    """Return the fix for the first method of `run` that raises, else a failure's hint, else ""."""
    # The detail of a method that raises is "<error>; <fix>".
    details = [method.detail for method in run.methods if method.verdict == "raises"]
    fixes = [detail.rpartition("; ")[2] for detail in details if "; " in detail]
    hints = (json.loads(failure.json).get("hint") for failure in run.failures)
    return next(filter(None, chain(fixes, hints)), "")


def save_model_failures(run: ModelRun, directory: Path, replay_options: list[str]) -> None:
    """Save the failures of `run` in `directory`, and set `run.advice`.

    Each failure's `json` and `script` are then cleared, since they may contain user data.
    """
    run.advice = find_advice(run)
    for failure in run.failures:
        save_failure(failure, directory, *replay_options, private=True)
        failure.json = failure.script = ""  # they hold the user's rows, and reports are shared


def check_entry(
    entry: ModelEntry, args: Namespace, create_request: Callable[[ModelEntry], Request]
) -> ModelRun:
    """Check `entry`, and save its failures to `args.failures`.

    If an error stops the check, the result has that error as its problem, and an empty `sha256`.
    """
    subject_name = args.subject or "the installed scikit-learn"
    try:
        request = create_request(entry)
        subject_name = request.subject.profile.name
        run = check_model(entry.file, request)
    except InconclusiveError as error:  # the other models still get their verdicts
        path = str(entry.file.path)
        return ModelRun(model=path, sha256="", subject=subject_name, problems=[str(error)])
    options = list_replay_options(entry, args.subject)
    if request.export and (model_subject := entry.baseline or run.saved_in):
        options += ["--baseline", model_subject]
    save_model_failures(run, Path(args.failures), options)
    return run


def print_model_summaries(report: Report, is_verbose: bool) -> None:
    """Print the result of each model of `report`, and then a table if there are several.

    If there are several models and not `is_verbose`, only the notes of conforming models are shown.
    """
    is_only_model = len(report.models) == 1
    for run in report.models:
        if not run.sha256:
            (reason,) = run.problems
            prefix = "" if is_only_model or run.model in reason else f"{run.model}: "
            print(f"svc-conformance: {prefix}{reason}", file=sys.stderr)
        elif is_only_model or is_verbose or run.verdict != "conforms":
            print(format_model_summary(run, is_verbose), end="\n" if is_only_model else "\n\n")
    if not is_only_model:
        notes = [] if is_verbose else format_conforming_notes(report.models)
        print(*notes, format_model_table(report), sep="\n")


def may_save_baseline(
    new: Baseline, replaced: Baseline | None, is_compared: bool, report: Report
) -> bool:
    """Return whether the baseline `new` may overwrite `replaced` in the `--save-baseline` file.

    False if `new` has no outputs for a model in `report`, if it lacks a method that worked in
    `replaced`, or if `replaced` was the baseline (`is_compared`) and `report` does not conform.
    """
    complete = {sha for sha, batches in new.models.items() if any(b.outputs for b in batches)}
    if any(run.sha256 not in complete for run in report.models):
        return False
    if replaced is None:
        return True
    # Changed outputs must not replace the ones that they were compared with.
    return not has_method_regression(replaced, new) and (
        report.verdict == "conforms" or not is_compared
    )


def check_models(
    args: Namespace,
    entries: list[ModelEntry],
    create_request: Callable[[ModelEntry], Request],
    compared_baselines: dict[Path, Baseline],
) -> int:
    """Check `entries`, write the reports and the baseline, and return the exit status.

    `compared_baselines` are the baseline files of `entries`, by resolved path.
    """
    profile = create_request(entries[0]).subject.profile
    new = Baseline(subject=profile.name, versions=profile.versions, models={})
    replaced = read_replaced_baseline(args.save_baseline, entries, compared_baselines)

    def create_saving_request(entry: ModelEntry) -> Request:
        request = create_request(entry)
        return replace(request, new_baseline=args.save_baseline and new, replaced_baseline=replaced)

    runs = [
        check_entry(entry, args, create_saving_request)
        for entry in track_progress("models", entries)
    ]
    report = Report(verdict=combine_verdicts([run.verdict for run in runs]), models=runs)
    print_model_summaries(report, args.verbose)
    write_reports(report, args.report)
    status = EXIT_STATUS[report.verdict]
    if not args.save_baseline:
        return status
    is_compared = args.save_baseline.resolve() in compared_baselines
    if not may_save_baseline(new, replaced, is_compared, report):
        print(f"svc-conformance: {args.save_baseline} was not written", file=sys.stderr)
        return status or EXIT_STATUS["could not tell"]
    write_baseline(args.save_baseline, new)
    print(f"baseline saved to {args.save_baseline}")
    return status
