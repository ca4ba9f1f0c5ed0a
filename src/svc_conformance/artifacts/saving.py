"""Saving a failure file and its script, without overwriting unrelated files."""

import json
import os
import re
import shlex
import subprocess
from itertools import chain, count
from pathlib import Path

from .acceptance_record import FORMAT_NAME, get_record_path
from .adapter_location import make_adapter_path_relative
from .files import has_format, is_missing_or_empty, read_head, write_text_atomically
from .results import FailureReport

SCRIPT_HEADER_PATTERN = re.compile(r"# .* fails the check .*\n# This script exits with")


def is_safe_failure_path(path: Path) -> bool:
    """Return whether saving a failure at `path` would overwrite no unrelated file.

    The paths of the failure's script and acceptance record are checked too.
    """
    script_path = path.with_suffix(".py")
    is_script = SCRIPT_HEADER_PATTERN.match(read_head(script_path))
    record_path = get_record_path(path)
    return (
        (is_missing_or_empty(path) or has_format("failure", path))
        and (is_missing_or_empty(script_path) or bool(is_script))
        and (is_missing_or_empty(record_path) or has_format(FORMAT_NAME, record_path))
    )


def delete_saved_files(path: Path) -> None:
    """Delete the failure file at `path`, with its script and its acceptance record."""
    for file in (path, path.with_suffix(".py"), get_record_path(path)):
        file.unlink(missing_ok=True)


def save_failure(
    report: FailureReport, directory: Path, *replay_options: str, private: bool = False
) -> None:
    """Write the failure file and script of `report` to `directory`, unless already saved.

    Appends a replay command with `replay_options` to `report.message`. `private` is for a failure
    that holds user data: new files are readable by their owner only.
    """
    if not report.path:
        names = chain([report.name], (f"{report.name}_{suffix}" for suffix in count(2)))
        path = next(filter(is_safe_failure_path, (directory / f"{name}.json" for name in names)))
        report.script = make_adapter_path_relative(report.script, directory)
        write_text_atomically(path.with_suffix(".py"), report.script, private=private)
        write_text_atomically(path, report.json, private=private)
        report.path = str(path)
    join_arguments = subprocess.list2cmdline if os.name == "nt" else shlex.join
    property_files = dict.fromkeys(json.loads(report.json or "{}").get("properties", {}).values())
    options = list(replay_options)
    for file in property_files:
        options += ["--properties", file]
    command = join_arguments(["svc-conformance", "replay", report.path, *options])
    report.message += f"\n  replay    {command}"
