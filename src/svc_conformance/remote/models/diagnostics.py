"""Finding the step of a model that raises or changes, and classifying its error."""

import dis
import inspect
import re
import traceback
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from .interception import find_steps, get_step_package, intercept_calls
from .introspection import get_nested_objects
from .loading import format_error, get_module_name
from .prediction import call_method


def is_tabular(value: Any) -> bool:
    is_frame = type(value).__name__ in ("DataFrame", "Series")
    return is_frame or sparse.issparse(value) or isinstance(value, np.ndarray)


def compute_row_checksums(output: Any) -> Any:
    """Return one float checksum for each row of `output`, for detecting changed rows."""
    rows = output if sparse.issparse(output) else np.asarray(output)
    rows = rows if rows.ndim == 2 else rows.reshape(rows.shape[0], -1)
    if rows.dtype.kind not in "biuf":
        return np.array([zlib.crc32(" ".join(map(str, row)).encode()) for row in rows], float)
    rows = rows if sparse.issparse(rows) else np.nan_to_num(rows)
    return rows.dot(2 + np.sin(np.arange(rows.shape[1])))


def compute_step_checksums(model: Any, method: str, rows: Any, row_count: int) -> dict[str, Any]:
    """Call `method` of `model` on `rows`, and return each step's row checksums by step name.

    Steps are in order of completion. Outputs without `row_count` rows are omitted.
    """
    checksums = {}
    call_stack: list[str] = []

    def record(
        step: str, step_method: str, step_rows: Any, call_original: Callable[[], Any]
    ) -> Any:
        call_stack.append(step)
        try:
            output = call_original()
        finally:
            call_stack.pop()
        is_first_result = step not in call_stack and step not in checksums
        if is_first_result and is_tabular(output) and output.shape[:1] == (row_count,):
            checksums[step] = compute_row_checksums(output)
        return output

    with intercept_calls(find_steps(model), record):
        call_method(model, method, rows)
    return checksums


def find_raising_step(model: Any, method: str, rows: Any) -> str:
    """Call `method` of `model` on `rows`, and return the innermost step that raises, or ""."""
    steps_by_error: dict[BaseException, str] = {}

    def record(
        step: str, step_method: str, step_rows: Any, call_original: Callable[[], Any]
    ) -> Any:
        try:
            return call_original()
        except Exception as error:
            steps_by_error.setdefault(error, step)
            raise

    with intercept_calls(find_steps(model), record):
        try:
            call_method(model, method, rows)
        except Exception as error:
            return steps_by_error.get(error, "")
    return ""


def describe_call_error(error: Exception, model: Any, method: str, rows: Any) -> dict[str, Any]:
    """Return the `message`, `step` and `category` of `error`, raised by `method` on `rows`.

    The category is "code" (incompatible installed code), "input" (invalid rows) or "unknown".
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    step = find_raising_step(model, method, rows)
    if is_unsupported_call(model, method):
        category = "input"
    elif is_code_error(error, model):
        category = "code"
    else:
        category = "input" if is_input_error(error, step, frames[-1]) else "unknown"
    message = redact_error_message(error, frames, model)
    return {"message": message, "step": step, "category": category}


def is_unsupported_call(model: Any, method: str) -> bool:
    """Return whether `method` requires more than one argument, or is a missing `predict`."""
    if not hasattr(model, method):
        return method == "predict"  # any other method is called only if the model declares it
    try:
        inspect.signature(getattr(model, method)).bind("rows")
    except TypeError:
        return True
    except ValueError:  # compiled code may have no signature
        return False
    return False


def is_code_error(error: Exception, model: Any) -> bool:
    """Return whether `error` shows that `model` is incompatible with the installed code."""
    message = str(error)
    if not isinstance(error, AttributeError):
        is_signature_error = re.search("keyword argument|positional argument", message)
        return bool(is_signature_error) or isinstance(error, (ImportError, NameError))
    owner = re.match(r"'([\w.]+)' object has no attribute", message)
    if not owner:
        return not re.match(r"Can only use|\w+ not found$", message)  # pandas's and SciPy's
    model_types = {
        type(value).__name__
        for value in get_nested_objects(model).values()
        if hasattr(value, "__dict__") and not is_tabular(value)
    }
    return owner.group(1) in model_types | {"super", "NoneType"}


def is_input_error(error: Exception, step: str, frame: Any) -> bool:
    """Return whether `error`, raised in `frame`, means that `step` rejects its input.

    For a step from outside scikit-learn, any exception raised in non-scikit-learn code counts.
    """
    input_errors = (ValueError, TypeError, LookupError, AssertionError, AttributeError)
    is_users_code = get_step_package(step) and get_module_name(frame).split(".")[0] != "sklearn"
    is_from_pandas = "pandas" in type(error).__module__
    return isinstance(error, input_errors) or is_from_pandas or bool(is_users_code)


def is_raised_by_statement(error: Exception) -> bool:
    """Return whether `error` comes from a `raise` statement, not the interpreter or C code."""
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    opcode: int = last.tb_frame.f_code.co_code[last.tb_lasti]
    return dis.opname[opcode] == "RAISE_VARARGS"


def redact_error_message(error: Exception, frames: list[Any], model: Any) -> str:
    """Return the message of `error`, with words that may be user data replaced by "...".

    A word is kept if it occurs in the string constants of `frames`, the last frame's globals, or
    the step and feature names of `model`. AttributeError, ImportError and errors that no `raise`
    statement raised are not redacted.
    """
    message = format_error(error)
    if not is_raised_by_statement(error) or isinstance(error, (AttributeError, ImportError)):
        return message
    phrases = [type(error).__name__, *find_steps(model)]
    with suppress(AttributeError):
        phrases += list(model.feature_names_in_)
    phrases += [constant for frame in frames for constant in frame.f_code.co_consts]
    phrases += frames[-1].f_globals.values()
    word_pattern = re.compile(r"[^\W\d_]{2,}")
    source_text = " ".join(phrase for phrase in phrases if isinstance(phrase, str))
    allowed = set(word_pattern.findall(source_text))
    return word_pattern.sub(
        lambda word: word.group() if word.group() in allowed else "...", message
    )
