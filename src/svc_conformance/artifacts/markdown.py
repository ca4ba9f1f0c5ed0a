"""The Markdown report: a short summary for a pull request, without the user's data."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from .decision import describe_gate
from .matrix_summary import (
    format_decision,
    format_overall_decision,
    list_step_changes,
    list_step_models,
)
from .results import ModelRun, Report, Run, Step
from .summary import describe_model_result, list_verdict_caveats

MARKDOWN_HEAD_PATTERN = re.compile(
    r"## svc-conformance: ((conforms|does not conform|could not tell)\n|(NO-)?GO( for [a-z ]+)?: )"
)
MAX_FAILURES = 10  # of one gate
MARKUP = re.compile(
    r"[\\`*\[\]|~$]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is not emphasis
    r"|:(?=\S)|(?<=www)\."  # links and emoji
    r"|^[-+]|(?<=\d)[.)](?=\s|$)"  # lists
    r"|#",
    re.IGNORECASE,
)
ZERO_WIDTH_SPACE = "&#8203;"


def escape_markdown(text: str) -> str:
    """Return `text` as one line that GitHub renders literally, with no markup, link or mention."""
    line = " ".join(text.split())
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    line = MARKUP.sub(r"\\\g<0>", html.escape(line, quote=False))
    # GitHub finds mentions, addresses and references to issues after it has removed backslashes.
    return re.sub(r"[@#]", rf"\g<0>{ZERO_WIDTH_SPACE}", line).replace("-&gt; ", "-> ")


def format_bullets(lines: Iterable[str], label: str = "") -> list[str]:
    """Return a Markdown list item for each of `lines`, prefixed by the Markdown text `label`."""
    return [f"- {label}{escape_markdown(line)}" for line in lines]


def format_model_rows(rows: Iterable[Sequence[str]]) -> list[str]:
    """Return the lines of a table of `rows`, each a model's path, verdict and result."""
    lines = [f"| {' | '.join(map(escape_markdown, row))} |" for row in rows]
    return ["| Model | Verdict | Result |", "|---|---|---|", *lines]


def list_step_blocks(step: Step) -> Iterator[list[str]]:
    yield format_bullets(step.reasons, "**Why:** ") + format_bullets(step.actions, "**To do:** ")
    if step.models:
        yield format_model_rows(list_step_models(step, is_verbose=False))
    yield ["**What changes**"]
    changes = list_step_changes(step, is_verbose=False) or ["nothing found"]
    yield format_bullets(change.replace("\n", " — ") for change in changes)


def list_run_lines(run: Run) -> list[str]:
    """Return the verdict of `run`, its caveats and problems, and the title of each failure."""
    lines = [f"{describe_gate(run)}; seed {run.seed}, effort {run.effort}"]
    lines += list_verdict_caveats(run) + run.problems[run.verdict == "could not tell" :]
    lines += [
        "; ".join(filter(None, [f"fails {failure.check}", failure.when, failure.path]))
        for failure in run.failures[:MAX_FAILURES]
    ]
    if len(run.failures) > MAX_FAILURES:
        lines.append(f"and {len(run.failures) - MAX_FAILURES} more failures")
    return format_bullets(lines)


def list_model_blocks(runs: list[ModelRun]) -> Iterator[list[str]]:
    yield format_model_rows(
        (
            run.model,
            run.verdict,
            f"{describe_model_result(run)}; on {run.subject}"
            + (run.baseline and f", against {run.baseline}"),
        )
        for run in runs
    )
    yield format_bullets(
        (f"{run.model}: {run.advice}" for run in runs if run.advice), "**To do:** "
    )


def render_markdown(report: Report) -> str:
    title = format_overall_decision(report.steps) if report.steps else report.verdict
    blocks = [[f"## svc-conformance: {escape_markdown(title)}"]]
    for step in report.steps:
        if len(report.steps) > 1:
            blocks.append([f"### {escape_markdown(format_decision(step))}"])
        blocks += list_step_blocks(step)
    for run in report.runs:
        if run.verdict != "conforms" and report.steps:
            blocks.append([f"**The gate on {escape_markdown(run.subject)}**"])
        if run.verdict != "conforms" or not report.steps:
            blocks.append(list_run_lines(run))
    if report.models:
        blocks += list_model_blocks(report.models)
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
