"""Report files, as JSON, as Markdown or as one self-contained HTML page."""

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from .files import (
    encode_json,
    has_format,
    is_missing_or_empty,
    read_head,
    validate_replaceable,
    write_text_atomically,
)
from .markdown import MARKDOWN_HEAD_PATTERN, render_markdown
from .matrix_summary import (
    build_matrix_grid,
    format_decision,
    format_matrix_verdict,
    format_step_model,
    list_step_changes,
)
from .results import Report
from .summary import (
    drop_empty_statistics,
    format_verdict_reason,
    format_worst_error,
    list_defects_in_state,
)

# The start of every HTML report, up to the verdict in its title.
HTML_HEAD_PATTERN = re.compile(
    r'\s*<!doctype html>\n<html lang="en">\n(<meta .*>\n){3}'
    r"<title>svc-conformance: (conforms|does not conform|could not tell)</title>"
)


def render_html(report: Report) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    # Labels and a subject's messages are untrusted text, so everything is escaped.
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("report.html").render(
        report=report,
        grid=build_matrix_grid(report),
        list_step_changes=list_step_changes,
        format_decision=format_decision,
        format_step_model=format_step_model,
        format_matrix_verdict=format_matrix_verdict,
        format_verdict_reason=format_verdict_reason,
        format_worst_error=format_worst_error,
        drop_empty_statistics=drop_empty_statistics,
        list_defects_in_state=list_defects_in_state,
    )


def render_json(report: Report) -> str:
    return msgspec.json.format(encode_json(report)).decode() + "\n"


def is_report(path: Path) -> bool:
    head_patterns = {".html": HTML_HEAD_PATTERN, ".md": MARKDOWN_HEAD_PATTERN}
    if pattern := head_patterns.get(path.suffix.lower()):
        return bool(pattern.match(read_head(path)))
    return has_format("report", path)


def reset_reports(paths: list[str]) -> None:
    """Reset each existing report in `paths` to "could not tell", so that no stale verdict remains.

    Raises InconclusiveError if a path is unwritable, or is a file of another type.
    """
    for path in paths:
        validate_replaceable(Path(path), "report", is_report)
    existing_paths = [path for path in paths if not is_missing_or_empty(Path(path))]
    write_reports(Report(verdict="could not tell"), existing_paths)


def write_reports(report: Report, paths: Iterable[str]) -> None:
    renderers = {".html": render_html, ".md": render_markdown}
    for path in map(Path, paths):
        write_text_atomically(path, renderers.get(path.suffix.lower(), render_json)(report))
