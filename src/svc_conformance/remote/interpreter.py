"""Runs the statements of the suite's sessions, and standalone scripts."""

import sys
import types
from contextlib import ExitStack
from functools import lru_cache
from typing import Any, Dict, List, Optional, Tuple

from .errors import serialize_error

# A module, so that the functions and classes defined in it can be pickled.
MODULE = sys.modules.setdefault("svc_calls", types.ModuleType("svc_calls"))
# The constants and the variables of each session, by its id, until the suite releases it.
SESSIONS: Dict[int, Tuple[Dict[str, Any], Dict[str, Any]]] = {}


@lru_cache(maxsize=8192)
def compile_expression(source: str) -> Any:
    return compile(source, "<call>", "eval")


@lru_cache(maxsize=None)
def evaluate_settings(source: str) -> Any:
    return eval(source, vars(MODULE))


def run_statements(
    session_id: int,
    definitions: List[str],
    constants: Dict[str, Any],
    statements: List[Tuple[str, str]],
    settings_source: Optional[str],
    released_sessions: List[int],
) -> Tuple[str, Any]:
    """Execute `definitions`, then evaluate and assign each `(name, source)` of `statements`.

    Returns (name, error message) of the first statement that raises, or else ("", value of the last
    statement). `settings_source` evaluates to the arguments of `sklearn.config_context`.
    """
    from sklearn import config_context

    for released_id in released_sessions:
        SESSIONS.pop(released_id, None)
    for definition in definitions:
        exec(definition, vars(MODULE))
    arrays, variables = SESSIONS.setdefault(session_id, ({}, {}))
    arrays.update(constants)
    with ExitStack() as stack:
        if settings_source:
            stack.enter_context(config_context(**evaluate_settings(settings_source)))
        for name, source in statements:
            code = compile_expression(source)
            # Each statement gets copies of the arrays, so that none sees another's writes.
            variables.update({key: arrays[key].copy() for key in code.co_names if key in arrays})
            try:
                variables[name] = eval(code, vars(MODULE), variables)
            except Exception as error:
                return name, serialize_error(error)
    return "", variables[name]


def is_script_failing(script: str) -> bool:
    """Return whether the source text `script` raises or exits when it runs as a module."""
    module = sys.modules["script"] = types.ModuleType("script")
    try:
        exec(script, vars(module))
    except (Exception, SystemExit):
        return True
    return False
