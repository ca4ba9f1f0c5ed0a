"""Versioned JSON files, with atomic writes and single-line errors for invalid input."""

import json
import os
import stat
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from ..errors import InconclusiveError, format_one_line

MAX_REASON_LENGTH = 300


class Header(msgspec.Struct):
    format: str
    version: int


def escape_surrogates(value: object) -> object:
    """Return the JSON-like `value` with each surrogate in its strings backslash-escaped.

    Surrogates represent the non-UTF-8 bytes of a file name.
    """
    if isinstance(value, str):
        return value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, dict):
        return {escape_surrogates(key): escape_surrogates(item) for key, item in value.items()}
    return list(map(escape_surrogates, value)) if isinstance(value, list | tuple) else value


def encode_json(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # escaping is too slow for every large baseline
        return msgspec.json.encode(escape_surrogates(msgspec.to_builtins(value)))


def write_text_atomically(path: Path, text: str, *, private: bool = False) -> None:
    """Write `text` to `path` through a temporary file and a rename.

    An existing file keeps its permissions. A new file gets mode 0600 if `private` is set.
    """
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        previous_mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
        # The mode is restricted at creation, since a later chmod does not revoke an open handle.
        mode = 0o600 if private or previous_mode is not None else 0o666
        try:
            temporary_path.unlink(missing_ok=True)  # left by a killed process with the same id
            opener = partial(os.open, mode=mode)
            with open(
                temporary_path, "x", encoding="utf-8", errors="backslashreplace", opener=opener
            ) as file:
                file.write(text)
            if previous_mode is not None:
                temporary_path.chmod(previous_mode)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InconclusiveError(f"cannot write {path}: {error.strerror}") from error


def validate_writable(path: Path, is_directory: bool = False) -> None:
    """Raise InconclusiveError unless `path` can be written, as a directory if `is_directory`.

    Commands call this at startup, so that they fail before doing any work.
    """
    existing_path = next(parent for parent in (path, *path.absolute().parents) if parent.exists())
    if existing_path.is_dir() != (is_directory or existing_path != path):
        file_type = "a directory" if existing_path.is_dir() else "a file"
        raise InconclusiveError(f"cannot write to {path}: {existing_path} is {file_type}")
    if not os.access(existing_path, os.W_OK):
        raise InconclusiveError(f"cannot write to {path}: permission denied")


def is_missing_or_empty(path: Path) -> bool:
    """Return whether `path` is missing or is an empty file, such as `mktemp` creates."""
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def has_format(format_name: str, path: Path) -> bool:
    """Return whether `path` is a JSON file whose `format` is "svc-conformance <format_name>"."""
    try:
        return path.is_file() and declares_format(json.loads(path.read_bytes()), format_name)
    except OSError, ValueError, RecursionError:
        return False


def declares_format(data: object, format_name: str) -> bool:
    return isinstance(data, dict) and data.get("format") == f"svc-conformance {format_name}"


def read_head(path: Path) -> str:
    """Return the first 1,000 characters of the file at `path`, or "" if it is unreadable."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(1000)


def validate_replaceable(
    path: Path, description: str, is_same_format: Callable[[Path], bool]
) -> None:
    """Raise InconclusiveError if `path` is unwritable, or has content that fails `is_same_format`.

    `description` names the expected file type in the error message.
    """
    validate_writable(path)
    if not is_missing_or_empty(path) and not is_same_format(path):
        raise InconclusiveError(
            f"{path} is not a {description}, and would be overwritten; choose another name"
        )


def format_json(record: msgspec.Struct) -> str:
    """Return `record` as JSON with one field per line, so that a matrix stays on one line."""
    fields = msgspec.to_builtins(record).items()
    lines = (f'  "{name}": {encode_json(value).decode()}' for name, value in fields)
    return "{\n" + ",\n".join(lines) + "\n}\n"


def format_error_reason(error: Exception) -> str:
    """Return the message of `error` on one line, elided if longer than MAX_REASON_LENGTH.

    The message may quote a value of any size from a corrupt file.
    """
    text = format_one_line(str(error))
    half = MAX_REASON_LENGTH // 2
    return text if len(text) <= MAX_REASON_LENGTH else f"{text[:half]} ... {text[-half:]}"


def read_versioned_json[T](
    path: Path, format_name: str, version: int, record_type: type[T], max_bytes: int
) -> T:
    """Return the JSON file at `path` as a `record_type`, without executing any of its content.

    Raises InconclusiveError unless its `format` is "svc-conformance <format_name>", its version
    is at most `version`, and its size is at most `max_bytes`.
    """
    try:
        size_error = (
            f"{path}: larger than {max_bytes // 10**6} MB, the limit for {format_name} files"
        )
        if path.stat().st_size > max_bytes:
            raise InconclusiveError(size_error)
        if path.is_file():
            content = path.read_bytes()
        else:  # a pipe reports no size
            with path.open("rb") as file:
                content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise InconclusiveError(size_error)
    except OSError as error:
        raise InconclusiveError(f"{path}: {error.strerror}") from error
    try:
        # The standard parser takes the encodings and byte-order marks that editors save JSON in.
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InconclusiveError(f"{path}: truncated, or not JSON ({error})") from error
    if not declares_format(data, format_name):
        article = "an" if format_name[0] in "aeiou" else "a"
        raise InconclusiveError(f"{path}: not {article} {format_name} saved by svc-conformance")
    try:
        file_version = msgspec.convert(data, Header).version
        if file_version > version:
            reason = f"format version {file_version} is newer than this program's {version}"
            raise InconclusiveError(f"{path}: {reason}; upgrade svc-conformance")
        return msgspec.convert(data, record_type)
    except msgspec.ValidationError as error:
        raise InconclusiveError(
            f"{path}: corrupt {format_name} ({format_error_reason(error)})"
        ) from error
