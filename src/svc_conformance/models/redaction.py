"""Removing the values of the user's data from messages."""

import re
from dataclasses import replace

import msgspec

from ..artifacts.failure import Failure
from ..checks.assertions import AssertionResult, normalize_message
from .data import Table, collect_words

PLACEHOLDER = "..."
NOT_SHOWN = "(see the failure's file)"
# The checks that compare outputs, shapes, counts or messages. Any other may compare rows.
PUBLIC_CHECKS = frozenset(
    [
        "binary",
        "one-vs-one",
        "one-vs-rest",
        "predict",
        "break-ties",
        "probability",
        "log-probability",
        "calibrator-proba",
        "calibrator-label",
        "row-alone",
        "baseline",
        "export",
        "shapes",
        "classes",
        "signs",
        "training",
        "crash",
        "hang",
        "valid-input",
        "invalid-input",
    ]
)
PRIVATE_METHOD = "transform"  # its output is the user's row in another form
WORD = re.compile(r"[^\W_]+")
# Messages that name only code, which are the usual ones for a model from another release.
CODE_MESSAGE = re.compile(
    r"AttributeError: (module |type object )?'[\w.]+' (object )?has no attribute '\w+'"
    r"|TypeError: [\w.]+\(\) got an unexpected keyword argument '\w+'"
    r"|ModuleNotFoundError: No module named '[\w.]+'"
    r"|no answer within .* s|exit status \d+"
)
NAME_QUOTING_ERRORS = ("AttributeError", "ImportError", "InvalidParameterError", "NotFittedError")
# An array may be truncated, and an apostrophe opens no quotation.
QUOTED = re.compile(r"""\[.*\]|\[.*|\{.*\}|".*?"|(?<!\w)b?'.*?'(?!\w)""")
NUMBER = re.compile(r"(?P<count>column \d+\b|\d+ features\b)|(?<![\w.])[-+]?\.?\d[-+\w.]*(?<!\.)")


def redact_message(message: str, rows: Table = None) -> str:
    """Return an error `message` without quoted text, the words in `rows`, and numbers.

    A cell value has many numeric formats, so every number except a column count is removed.
    """
    if CODE_MESSAGE.fullmatch(message):
        return message
    words = set() if rows is None else collect_words(rows)
    error_type, separator, text = message.partition(": ")
    text = text if error_type in NAME_QUOTING_ERRORS else QUOTED.sub(PLACEHOLDER, text)
    text = NUMBER.sub(lambda number: number["count"] or PLACEHOLDER, text)
    text = WORD.sub(lambda word: PLACEHOLDER if word[0].casefold() in words else word[0], text)
    return error_type + separator + text


def redact_result(result: AssertionResult, rows: Table) -> AssertionResult:
    """Return `result` with the values of `rows` redacted from its error message, if it failed."""
    if result.is_failure and result.call_error and result.call_error.outcome == "raised":
        message = redact_message(result.call_error.message, rows)
        call_error = result.call_error._replace(message=message)
        return replace(result, call_error=call_error, cause=normalize_message(message))
    if result.is_failure and result.check == "invalid-input":
        message = redact_message(str(result.observed.value), rows)
        return replace(result, observed=result.observed.with_value(message))
    return result


def redact_failure(failure: Failure) -> Failure:
    """Return `failure` without `observed`, `expected` and `bound` if they may reveal user data."""
    if failure.check in PUBLIC_CHECKS and failure.cause.partition(" ")[0] != PRIVATE_METHOD:
        return failure
    return msgspec.structs.replace(failure, observed=NOT_SHOWN, expected=NOT_SHOWN, bound=None)
