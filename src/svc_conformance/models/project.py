"""The models that a project lists in its pyproject.toml, each with its own data and baseline."""

import os
import re
import shutil
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from packaging.requirements import InvalidRequirement, Requirement

from ..artifacts.files import format_error_reason, has_format
from ..errors import InconclusiveError
from ..subjects.names import is_release
from ..subjects.resolution import is_onnx_path
from .model_file import ModelFile, read_model_file

TOOL_NAME = "svc-conformance"
MODELS_TABLE = f"[[tool.{TOOL_NAME}.models]]"


@dataclass(frozen=True)
class ModelEntry:
    """A model to check, from the command line or from pyproject.toml."""

    file: ModelFile
    data: Path | None = None
    drop_columns: list[str] = field(default_factory=list)
    baseline: str | None = None  # a release, an interpreter or a baseline file
    packages: list[str] = field(default_factory=list)  # for each release's environment

    @property
    def baseline_path(self) -> Path | None:
        """The path of `baseline` if it names a baseline file, and None if it names a subject.

        A baseline file may have any name, so it is distinguished from an executable.
        """
        if not self.baseline or is_release(self.baseline):
            return None
        path = Path(self.baseline)
        if path.is_file():
            return path if not os.access(path, os.X_OK) or has_format("baseline", path) else None
        is_file_name = path.suffix and not (path.is_dir() or path.name.startswith("python"))
        return path if is_file_name else None


def get_baseline_role(baseline_name: str, subject_name: str | None) -> str:
    """Return the SubjectPool role that keeps a baseline out of its subject's process."""
    return "baseline" if baseline_name == subject_name else ""


class ModelTable(msgspec.Struct, forbid_unknown_fields=True, rename="kebab"):
    path: str
    data: str | None = None
    drop_columns: list[str] = []
    baseline: str | None = None
    packages: list[str] = msgspec.field(default_factory=list, name="with")


class ToolTable(msgspec.Struct, forbid_unknown_fields=True):
    models: list[ModelTable] = []


def require_files(paths: list[Path], data: Path | None) -> None:
    """Raise InconclusiveError unless each of `paths` is a file. `data` may be a directory."""
    for path in paths:
        if not os.path.exists(path):
            raise InconclusiveError(f"{path}: no such file")
        if path.is_dir() and path != data:  # `data` may be a Parquet directory
            raise InconclusiveError(f"{path}: no MLmodel file in this directory")


def is_similar(key: str, name: str) -> bool:
    return bool(get_close_matches(key.lower(), [name], cutoff=0.8))


def find_misspelt_table(document: dict[str, Any]) -> str | None:
    """Return the dotted name of a table in `document` that resembles `tool.svc-conformance`."""
    names = [key for key in document if is_similar(key, TOOL_NAME)]
    for parent, table in document.items():
        if is_similar(parent, "tool") and isinstance(table, dict):
            names += [f"{parent}.{key}" for key in table if is_similar(key, TOOL_NAME)]
    return next((name for name in names if name != f"tool.{TOOL_NAME}"), None)


def read_tool_table(path: Path) -> ToolTable | None:
    """Return `[tool.svc-conformance]` of the TOML file `path`, or None if it is absent."""
    try:
        text = path.read_text("utf-8-sig", "replace")
        document = tomllib.loads(text)
    except OSError as error:
        raise InconclusiveError(error.strerror) from error
    except tomllib.TOMLDecodeError as error:
        if not re.search(r"(?i)svc.conformance", text):
            return None  # a file that configures only other tools must not stop this one
        raise InconclusiveError(f"invalid TOML ({error})") from error
    if name := find_misspelt_table(document):
        raise InconclusiveError(f"unknown table `{name}`; write {MODELS_TABLE}")
    tools = document.get("tool")
    if not isinstance(tools, dict) or TOOL_NAME not in tools:
        return None
    try:
        return msgspec.convert(tools[TOOL_NAME], ToolTable)
    except msgspec.ValidationError as error:
        reason = format_error_reason(error).replace("`$", f"`tool.{TOOL_NAME}")
        keys = ", ".join(field.encode_name for field in msgspec.structs.fields(ModelTable))
        raise InconclusiveError(f"{reason}; each {MODELS_TABLE} takes {keys}") from error


def resolve_baseline(baseline: str | None, root: Path, output_path: Path | None) -> str | None:
    """Return a table's `baseline` as a value of `--baseline`, with a path relative to `root`.

    Returns None for a file that does not exist yet and is `output_path`.
    """
    if baseline is None or is_release(baseline):
        return baseline
    path = root / baseline
    if os.path.exists(path):
        return str(path)
    if output_path and output_path.resolve() == path.resolve():
        return None
    if os.path.basename(baseline) == baseline and shutil.which(baseline):
        return baseline
    raise InconclusiveError(f"{path}: no such baseline; create it with `check --save-baseline`")


def build_entry(table: ModelTable, root: Path, baseline_output: Path | None) -> ModelEntry:
    """Validate `table`, whose paths are relative to the directory `root`, and return its entry."""
    if is_onnx_path(table.path):
        raise InconclusiveError(f"{table.path} is an export: list the model that it was made from")
    if table.drop_columns and table.data is None:
        raise InconclusiveError(f"{table.path} has `drop-columns`, but no `data`")
    if "" in (table.path, table.data, table.baseline):
        raise InconclusiveError("`path`, `data` and `baseline` must not be empty")
    for package in table.packages:
        try:
            Requirement(package)
        except InvalidRequirement:
            reason = f"`with` holds {package!r}, which is not a requirement such as xgboost==2.1.4"
            raise InconclusiveError(reason) from None
    model_file = read_model_file(root / table.path)
    data = root / table.data if table.data else None
    require_files([model_file.path], None)
    require_files([data] if data else [], data)
    baseline = resolve_baseline(table.baseline, root, baseline_output)
    return ModelEntry(model_file, data, table.drop_columns, baseline, table.packages)


def find_project_models(
    packages: Sequence[str] = (), baseline_output: Path | None = None
) -> list[ModelEntry]:
    """Return the models of the nearest pyproject.toml that has `[tool.svc-conformance]`, or [].

    The search goes up from the working directory, to which the returned paths are relative.
    `packages` are added to those of each model. `baseline_output` is the one baseline file that
    need not exist, since it is about to be saved.
    """
    for directory in (Path.cwd(), *Path.cwd().parents):
        root = Path(os.path.relpath(directory))
        path = root / "pyproject.toml"
        try:
            if path.is_file() and (tool_table := read_tool_table(path)):
                entries = [build_entry(table, root, baseline_output) for table in tool_table.models]
                return [replace(entry, packages=[*entry.packages, *packages]) for entry in entries]
        except InconclusiveError as error:
            raise InconclusiveError(f"{path}: {error}") from error
        if (root / ".git").exists():  # a file outside the repository must not name pickles to load
            break
    return []
