"""Plain-text summaries of results, for the terminal."""

import re
from collections import defaultdict
from collections.abc import Iterable
from textwrap import shorten

from tabulate import tabulate

from .results import CheckStatistics, Difference, ModelRun, Report, Run, describe_case_count

BREAKING_CHANGE_VERBS = {"changed": "changes", "raises": "raises"}
MAX_NAMES = 5  # in one line of a summary
# The notes that most sound models get. Any other note is shown even in a short summary.
ROUTINE_NOTE = re.compile(
    r"(^|: )0 of [\d,]+ labels flip|read as one document$"
    r"|^(without the training data|gamma='scale'|the baseline is the release|do not load this)"
)


def format_run_header(run: Run) -> str:
    dependencies = ", ".join(
        f"{package} {version}"
        for package, version in run.versions.items()
        if not run.subject.startswith(f"{package} {version}")
    )
    return f"subject: {run.subject} ({dependencies}), effort {run.effort}"


def format_worst_error(statistics: CheckStatistics) -> str:
    """Return the largest error / bound ratio in `statistics`, as text.

    Without a finite, nonzero ratio, returns "wrong" if a case failed, "exact" if all decided cases
    passed, and "" if no case was decided.
    """
    if statistics.failed:
        return f"{statistics.worst_failed:.3g}" if statistics.worst_failed else "wrong"
    if statistics.worst:
        return f"{statistics.worst:.3g}"
    return "exact" if statistics.decided else ""


def drop_empty_statistics(
    statistics_by_name: dict[str, CheckStatistics],
) -> dict[str, CheckStatistics]:
    """Return `statistics_by_name` without entries of zero cases, such as those `-k` deselected."""
    return {
        name: statistics
        for name, statistics in statistics_by_name.items()
        if statistics.decided or statistics.undecided or statistics.excused
    }


def format_statistics_table(
    statistics_by_name: dict[str, CheckStatistics], title: str = "check"
) -> str:
    rows = [
        (
            name,
            statistics.decided,
            statistics.failed,
            statistics.undecided,
            statistics.excused,
            format_worst_error(statistics),
        )
        for name, statistics in statistics_by_name.items()
    ]
    headers = [title, "decided", "failed", "undecided", "excused", "worst error / bound"]
    return tabulate(
        rows, headers, "plain", colalign=["left", *["right"] * 5], disable_numparse=True
    )


def format_labeled_list(label: str, names: list[str]) -> list[str]:
    """Return the one-line list ["label: name, name"], or [] if `names` is empty."""
    return [f"{label}: {', '.join(names)}"] if names else []


def format_names(names: Iterable[str]) -> str:
    """Return the distinct `names` joined by commas, with a count for those beyond MAX_NAMES."""
    distinct = list(dict.fromkeys(names))
    remainder = f" and {len(distinct) - MAX_NAMES} more" if len(distinct) > MAX_NAMES else ""
    return ", ".join(distinct[:MAX_NAMES]) + remainder


def list_failed_checks(result: Run | ModelRun) -> list[str]:
    return list(dict.fromkeys(failure.check for failure in result.failures))


def list_defects_in_state(run: Run, state: str) -> list[str]:
    return sorted(name for name, defect_state in run.known_defects.items() if defect_state == state)


def format_failures_and_problems(result: Run | ModelRun) -> list[str]:
    lines = [f"\n{failure.message}" for failure in result.failures]
    return [*lines, "", *(f"ERROR {problem}" for problem in result.problems)]


def format_known_defects(run: Run) -> list[str]:
    """Return one line, with name and summary, for each known defect present in `run`."""
    rows = [
        (name, "silent" if name in run.silent_known_defects else "", summary)
        for name, summary in sorted(run.known_defect_summaries.items())
    ]
    return [f"  {line}" for line in tabulate(rows, tablefmt="plain").splitlines()]


def format_known_defect_section(run: Run, is_verbose: bool) -> list[str]:
    present = list_defects_in_state(run, "present")
    has_known_failures = any(failure.kind[0] == "known" for failure in run.failures)
    silent_count = len(run.silent_known_defects)
    verb = "gives" if silent_count == 1 else "give"
    headline = (
        f"known defects: {len(present)}{'' if has_known_failures else ', excused'}; "
        f"{silent_count} {verb} wrong values silently"
    )
    lines = []
    if present and is_verbose:
        lines = [f"{headline}:", *format_known_defects(run)]
    elif present:
        lines = [f"{headline}. Add -v to list them"]
        if len(present) <= 3 or has_known_failures:
            lines += format_labeled_list("known defects still present", present)
    fixed = list_defects_in_state(run, "fixed")
    return lines + format_labeled_list("known defects now fixed", fixed)


def format_stale_accepted_failures(run: Run) -> list[str]:
    """Return lines that list the `--accept` files of `run` that no longer fail as recorded.

    Such a file no longer suppresses any failure.
    """
    labels = {
        "passes": "accepted failures that now pass",
        "fails otherwise": "accepted failures that now fail another check",
        "fails worse": "accepted failures whose error is now over 10 times larger",
        "unsupported": "accepted failures that the subject cannot be given",
        "undecided": "accepted failures that are now undecided",
    }
    lines = []
    for state, label in labels.items():
        paths = [path for path, replay_state in run.accepted.items() if replay_state == state]
        lines += format_labeled_list(label, paths)
    return lines


def list_verdict_caveats(run: Run) -> list[str]:
    """Return caveats for the verdict of `run`: accepted failure count and adapter declarations."""
    failing_count = list(run.accepted.values()).count("fails")
    accepted = [f"accepted failures that still fail: {failing_count}"] if failing_count else []
    return accepted + run.declared


def format_run_summary(run: Run, is_verbose: bool = False) -> str:
    lines = [format_run_header(run)] if run.versions else []
    if run.cases:
        title = "check" if is_verbose else "properties"
        if statistics_by_name := drop_empty_statistics(run.checks if is_verbose else run.groups):
            lines.append(format_statistics_table(statistics_by_name, title))
    if run.coverage:
        lines.append(f"crossed: {run.coverage}")
    lines += format_labeled_list("unsupported checks", run.unsupported_checks)
    lines += format_labeled_list("unsupported features", run.unsupported_features)
    lines += format_known_defect_section(run, is_verbose) + format_stale_accepted_failures(run)
    if run.failures or run.problems:
        lines += format_failures_and_problems(run)
    counts = f"{describe_case_count(run)}, seed {run.seed}"
    verdict = "; ".join([f"{run.subject}: {run.verdict} ({counts})", *list_verdict_caveats(run)])
    return "\n".join([*lines, verdict])


def format_difference_table(differences: list[Difference]) -> str:
    rows = [
        (difference.method, difference.verdict, difference.detail) for difference in differences
    ]
    return tabulate(rows, tablefmt="plain", disable_numparse=True)


def format_method_verdicts(run: ModelRun) -> str:
    """Return the methods of `run` grouped by verdict, as in "predict, transform identical"."""
    methods_by_verdict = defaultdict(list)
    for difference in run.methods:
        detail = f" ({difference.detail})" if difference.detail else ""
        methods_by_verdict[difference.verdict + detail].append(difference.method)
    return "; ".join(f"{', '.join(names)} {text}" for text, names in methods_by_verdict.items())


def format_conforming_notes(runs: list[ModelRun]) -> list[str]:
    """Return one line for each distinct note of the conforming `runs`, which names its models.

    The notes that match ROUTINE_NOTE are only counted, in a last line.
    """
    models_by_note = defaultdict(list)
    for run in runs:
        for note in run.notes if run.verdict == "conforms" else ():
            models_by_note[note].append(run.model)
    lines = [
        f"note: {note}" + ("" if len(models) == len(runs) else f" [{format_names(models)}]")
        for note, models in models_by_note.items()
        if not ROUTINE_NOTE.search(note)
    ]
    if count := len(models_by_note) - len(lines):
        lines.append(f"routine notes, such as the checks that need training data: {count}; add -v")
    return lines


def format_model_summary(run: ModelRun, is_verbose: bool = True) -> str:
    """Return the terminal summary of `run`, with the table of checks only if `is_verbose`."""
    title = f"{run.model} on {run.subject}"
    notes = [f"note: {note}" for note in run.notes]
    verdict = f"{run.model}: {run.verdict} ({run.queries:,} queries)"
    if run.verdict == "conforms" and not is_verbose:
        if run.methods:
            title += f", against {run.baseline}: {format_method_verdicts(run)}"
        return "\n".join([title, *notes, verdict])
    lines = [title, ""]
    if run.checks and is_verbose:
        lines += [format_statistics_table(run.checks), ""]
    if run.methods:
        heading = f"against {run.baseline}" if run.baseline else "methods that fail"
        lines += [f"{heading}:", format_difference_table(run.methods), ""]
    return "\n".join([*lines, *notes, *format_failures_and_problems(run), verdict])


def format_verdict_reason(run: ModelRun) -> str:
    """Return the reason for a saved model's verdict, in at most 90 characters."""
    breaking_changes = [
        f"{difference.method} {BREAKING_CHANGE_VERBS[difference.verdict]}"
        for difference in run.methods
        if difference.verdict in BREAKING_CHANGE_VERBS
    ]
    failed_checks = [f"fails {check}" for check in list_failed_checks(run)]
    problems = [problem.removeprefix(f"{run.model}: ") for problem in run.problems]
    if reasons := breaking_changes or failed_checks or problems:
        return shorten(", ".join(reasons), 90, placeholder=" ...")
    if any(difference.verdict == "rounding" for difference in run.methods):
        return "within tolerance"
    return "identical" if run.methods else "reference only"


def describe_model_result(run: ModelRun) -> str:
    """Return the reason for the verdict of `run` with its first error or count, on one line.

    The text quotes no prediction, since a label is the user's data.
    """
    for verdict, verb in (("raises", "raises"), ("changed", "changes")):
        if differences := [method for method in run.methods if method.verdict == verdict]:
            detail = differences[0].detail.partition("; worst is ")[0]
            detail = shorten(detail.removesuffix(f"; {run.advice}"), 140, placeholder=" ...")
            others = format_names(difference.method for difference in differences[1:])
            return f"{differences[0].method} {verb}: {detail}" + (others and f"; also {others}")
    if run.problems and not run.failures:
        return shorten(run.problems[0].removeprefix(f"{run.model}: "), 300, placeholder=" ...")
    return f"{format_verdict_reason(run)} ({run.queries:,} queries)"


def format_model_table(report: Report) -> str:
    rows = [
        (run.model, run.verdict, run.baseline, format_verdict_reason(run)) for run in report.models
    ]
    table = tabulate(rows, ["model", "verdict", "baseline", "why"], disable_numparse=True)
    return f"{table}\n\nverdict: {report.verdict}"
