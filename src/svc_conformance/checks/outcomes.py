"""Converts the outcome of a property's plain assertions to an AssertionResult or an error."""

import ast
import json
import re
import traceback
from itertools import takewhile
from pathlib import Path
from typing import Literal

import msgspec

from ..case import DEFAULTS
from ..errors import InconclusiveError, format_one_line
from ..expressions.expression import Expression, build_remote
from ..expressions.extraction import PACKAGE, parse_top_level
from ..expressions.instrumentation import get_statement_source, map_lines, parse_file
from ..expressions.programs import Program, get_display_path
from ..expressions.rendering import collect_operands, needs_extraction, render_expression
from ..remote.estimators import ATTRIBUTES, OUTPUTS
from ..remote.properties import describe_exception, trace_statement
from ..subjects.session import CallError, ResultUnavailable, Session
from .assertions import ASSERTION_RESULTS, AssertionResult, PlainFailure

MAX_SOURCE_LENGTH = 200
MAX_MESSAGE_LINES = 12
MAX_LINE_LENGTH = 500
UNDEFINED_NAME_PATTERN = re.compile(r"(?:NameError: name|AttributeError: .* no attribute) '(\w+)'")
DOCUMENTED_MEMBERS = {
    *ATTRIBUTES.split(),
    *DEFAULTS,
    *(method for method, _ in OUTPUTS.values()),
    *("coef_", "fit", "score", "get_params", "set_params"),
}


class PropertyError(InconclusiveError):
    """A mistake in a property, which says nothing about the subject."""

    def __init__(self, reason: str, property_id: str = "") -> None:
        super().__init__(f"property {property_id!r} is broken: {reason}" if property_id else reason)
        self.property_id = property_id


class PropertyOutcome(msgspec.Struct):
    status: Literal["passed", "failed", "raised", "skipped", "no assertion"]
    path: str = ""  # with `line`, the user's innermost statement that failed or raised
    line: int = 0
    message: str = ""
    operands: dict[str, str] = {}  # the formatted value of each compared expression

    @property
    def location(self) -> str:
        return f"{self.path}, line {self.line}"


def describe_local_exception(error: BaseException, path: str) -> PropertyOutcome:
    """Return the outcome for `error`, which code in the file `path` raised in this process."""
    tree = parse_file(path)
    fields = describe_exception(error, {path: map_lines(tree, tree)})
    outcome = msgspec.convert(fields, PropertyOutcome)
    outcome.path = outcome.path and get_display_path(Path(path))
    return outcome


def format_error(outcome: PropertyOutcome) -> str:
    message = format_one_line(outcome.message)[:MAX_LINE_LENGTH]
    return f"{message} ({outcome.location})" if outcome.path else message


def record_outcome(
    outcome: PropertyOutcome,
    call: Expression,
    program: Program | None = None,
    arguments: dict[str, str] | None = None,
) -> None:
    """Append the AssertionResult for `outcome`. Raises PropertyError if its status is "raised".

    For an estimator property, `call` builds the arguments of `program`, and `arguments` holds the
    formatted values that a failure's message shows in addition to the fit.
    """
    # Without a path, the assertion is not the user's: a decorator from a library made it.
    if outcome.status == "raised" or (outcome.status == "failed" and not outcome.path):
        raise PropertyError(format_error(outcome))
    result = AssertionResult(call, "a result", 0.0 if outcome.status == "passed" else None)
    if outcome.status == "failed":
        path = str(Path(outcome.path).resolve())
        source = get_statement_source(path, outcome.line)[:MAX_SOURCE_LENGTH]
        values = [f"{name[:MAX_SOURCE_LENGTH]} = {text}" for name, text in outcome.operands.items()]
        message = [line[:MAX_LINE_LENGTH] for line in outcome.message.splitlines() if line.strip()]
        sections = {name: [text] for name, text in (arguments or {}).items()} | {
            "in": [f"{outcome.location}: {source}"],
            "values": values,
            "message": message[:MAX_MESSAGE_LINES],
        }
        observed = call.with_value("; ".join(values) or " ".join(sections["message"]) or "False")
        failure = PlainFailure(outcome.location, sections, program)
        result = AssertionResult(observed, source, float("inf"), cause=source, plain=failure)
    ASSERTION_RESULTS.get().append(result)


def find_undefined_name(call_error: CallError) -> str:
    """Return the undefined name or the undocumented attribute that caused `call_error`, or ""."""
    match = UNDEFINED_NAME_PATTERN.match(call_error.message)
    return match[1] if match and match[1] not in DOCUMENTED_MEMBERS else ""


def calls_function_in(call: Expression, path: str) -> bool:
    """Return whether the expression `call` uses a function defined in the file `path`.

    Named operands of `call`, which are earlier statements, are not searched.
    """
    operands = collect_operands(call.operands, is_excluded=lambda node: bool(node.name))
    return any(
        getattr(getattr(operand, "__code__", None), "co_filename", "") == path
        for operand in filter(needs_extraction, operands)
    )


def locate_remote_error(session: Session, call: Expression, path: str) -> tuple[int, bool]:
    """Repeat the failed `call`, and return (line, is_innermost) for its last frame in `path`.

    `line` is 0 if there is no such frame. `is_innermost` is False if a callee raised the error.
    """
    arguments = render_expression(call), build_remote("globals()"), build_remote("locals()")
    try:
        result = session.call_remote(build_remote(trace_statement)(*arguments), "traceback_frames")
    except ResultUnavailable:
        return 0, False
    frames = json.loads(result.value.item())
    for depth, (name, line) in enumerate(reversed(frames)):
        if isinstance(node := parse_top_level(path).get(name), ast.FunctionDef | ast.ClassDef):
            line_map = map_lines(node, ast.parse(ast.unparse(node)))
            return line_map.get(line, node.lineno), depth == 0
    return 0, False


def list_traceback_lines(error: BaseException, path: str) -> list[int]:
    """Return the line numbers of the file `path` in the traceback of `error`, outermost first."""
    frames = traceback.walk_tb(error.__traceback__)
    return [number for frame, number in frames if frame.f_code.co_filename == path]


def raise_for_helper_error(
    session: Session,
    call_error: CallError,
    path: str,
    is_built_in: bool,
    calling_lines: list[int],
) -> None:
    """Raise PropertyError if code in the property file `path` caused `call_error`.

    `call_error` is then removed from `session`. `calling_lines` are the lines of `path` on the
    call's stack. If `is_built_in`, the helper makes only valid calls, so only a misspelt name
    counts as its error.
    """
    call = call_error.call
    name = find_undefined_name(call_error)
    if is_built_in:
        # Any other missing member may be a fault, such as `set_score_request` in a drop-in.
        is_misspelt = name.endswith("_") or call_error.message.startswith("NameError")
        if not (name and is_misspelt):
            return
    elif not (calls_function_in(call, path) or (name and f".{name}" in render_expression(call))):
        return
    line, is_innermost = locate_remote_error(session, call, path)
    if is_built_in and not is_innermost:
        return
    location = get_display_path(Path(path))
    if line or calling_lines:
        location += f", line {line or calling_lines[-1]}"
    del session.call_errors[call.name]
    raise PropertyError(f"{call_error.message[:MAX_LINE_LENGTH]} ({location})")


def is_raised_by_suite(error: BaseException, path: str) -> bool:
    """Return whether the innermost frame of `error` is in the suite, and not in the file `path`."""
    frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    is_in_suite = frame.f_globals.get("__name__", "").startswith(f"{PACKAGE}.")
    return bool(is_in_suite and frame.f_code.co_filename != path)


def is_interruption(error: BaseException, path: str) -> bool:
    """Return whether `error` interrupted the property in the file `path`, and is not its outcome.

    A signal handler such as pytest-timeout's raises the same exception as `pytest.fail`. But a
    direct call of that function leaves frames of only one package below the property's own.
    """
    if isinstance(error, Exception):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    inner_frames = takewhile(lambda frame: frame.f_code.co_filename != path, reversed(frames))
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame in inner_frames}
    return len(packages) > 1
