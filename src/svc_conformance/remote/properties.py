"""Runs a user's estimator property, and describes its failed assertion or its exception."""

import importlib.util
import json
import os
import re
import sys
import traceback
import warnings
from typing import Any, Dict, List, Tuple

import numpy as np

RECORDER_NAME = "__recorder__"  # the global through which instrumented code reaches RECORDER
# The qualified names of the library functions that assert something.
ASSERTION_FUNCTION_PATTERN = re.compile(
    r"(numpy|pandas|sklearn|unittest|_?pytest)\b.*\.(assert\w*|raises|warns|estimator_checks\..*)$"
)
# Exceptions are matched by class name, since a subject may lack pytest and Hypothesis.
FAILURE_TYPE_NAMES = {"AssertionError", "Failed"}
SKIP_TYPE_NAMES = {"Skipped", "SkipTest", "UnsatisfiedAssumption"}
MAX_OPERAND_ENTRIES = 40
MAX_OPERAND_LENGTH = 1000
PROPERTY_MODULES: Dict[Tuple[str, str], Any] = {}  # by path and source text


class AssertionRecorder:
    """Receives the operand values of assertions from code that `instrument_assertions` rewrote."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.has_asserted = False
        # For each (path, line) of a statement, the value of each operand by its source.
        self.operands: Dict[Tuple[str, int], Dict[str, Any]] = {}

    def start_assertion(self, location: Tuple[str, int]) -> bool:
        self.has_asserted = True
        self.operands.pop(location, None)
        return True

    def record_operand(self, location: Tuple[str, int], source: str, value: Any) -> Any:
        self.operands.setdefault(location, {})[source] = value
        return value

    def record_callee(self, function: Any) -> Any:
        """Return `function`, and set `has_asserted` if it is a library's assertion function."""
        target = getattr(function, "func", function)  # that of a `functools.partial`
        name = "{}.{}".format(getattr(target, "__module__", ""), getattr(target, "__name__", ""))
        if ASSERTION_FUNCTION_PATTERN.match(name):
            self.has_asserted = True
        return function


RECORDER = AssertionRecorder()


def format_operand(value: Any) -> str:
    """Return `value` as one line of at most MAX_OPERAND_LENGTH characters.

    An array of up to MAX_OPERAND_ENTRIES entries is printed in full precision. A larger array is
    abbreviated, and followed by its shape.
    """
    if isinstance(value, (np.ndarray, np.generic)) and value.size <= MAX_OPERAND_ENTRIES:
        value = value.tolist()
    if isinstance(value, np.ndarray):
        text = f"{np.array2string(value, threshold=0)} of shape {value.shape}"
    else:
        text = repr(value)
    return " ".join(line.strip() for line in text.splitlines())[:MAX_OPERAND_LENGTH]


def describe_exception(error: Any, line_maps: Dict[str, Dict[int, int]]) -> Dict[str, Any]:
    """Return the fields of a PropertyOutcome for `error`, which a property raised.

    `line_maps[path][line]` is the first source line of the statement at `line` of the compiled code
    of the user's file `path`. The reported location is the innermost traceback frame in such a
    file.
    """
    frames = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename in line_maps:
        frames.append((error.filename, error.lineno or 0))
        message = error.msg
    locations = [(path, line_maps[path].get(line, 0)) for path, line in frames if path in line_maps]
    path, line = locations[-1] if locations else ("", 0)
    type_names = {base.__name__ for base in type(error).__mro__}
    if type_names & SKIP_TYPE_NAMES:
        return {"status": "skipped"}
    is_failure = bool(type_names & FAILURE_TYPE_NAMES)
    operands = RECORDER.operands.get((path, line), {}) if is_failure else {}
    return {
        "status": "failed" if is_failure else "raised",
        "path": path,
        "line": line,
        "message": message if is_failure else f"{type(error).__name__}: {message}",
        "operands": {source: format_operand(value) for source, value in operands.items()},
    }


def install_modules(modules: Dict[str, Tuple[str, str]], namespace: Dict[str, Any]) -> None:
    """Add an import hook for `modules`, which maps module names to `(path, source)`.

    The globals of each module are initialised from `namespace`. The entry "pytest" is removed from
    `modules` if pytest is installed.
    """

    class SourceImporter:
        def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
            loader: Any = self
            return importlib.util.spec_from_loader(name, loader) if name in modules else None

        def create_module(self, spec: Any) -> None:
            return None  # selects the default module type

        def exec_module(self, module: Any) -> None:
            path, source = modules[module.__name__]
            vars(module).update(namespace, __file__=path)
            if os.path.basename(path) == "__init__.py":
                module.__path__ = [os.path.dirname(path)]
                module.__package__ = module.__name__
                module.__spec__.submodule_search_locations = module.__path__
            exec(compile(source, path, "exec"), vars(module))

    if "pytest" in modules and importlib.util.find_spec("pytest"):
        del modules["pytest"]
    sys.meta_path.insert(0, SourceImporter())


def load_property_function(program: Dict[str, Any]) -> Any:
    """Return the property function that `program`, a `Program.payload`, names.

    The function's module is executed on the first call, and then cached.
    """
    key = path, source = program["path"], program["source"]
    if key not in PROPERTY_MODULES:
        install_modules(program["modules"], {RECORDER_NAME: RECORDER})
        name = f"svc_property_{len(PROPERTY_MODULES)}"
        module = sys.modules[name] = type(sys)(name)  # in `sys.modules` for pickle
        vars(module).update({RECORDER_NAME: RECORDER}, __file__=path)
        exec(compile(source, path, "exec"), vars(module))
        PROPERTY_MODULES[key] = module
    return getattr(PROPERTY_MODULES[key], program["name"])


def run_estimator_property(program: Dict[str, Any], arguments: Dict[str, Any]) -> str:
    """Call the property in `program` with `arguments`, and return a PropertyOutcome as JSON.

    NumPy's global generator is seeded with 0 first. scikit-learn's configuration, NumPy's error
    settings and the warning filters are restored afterwards.
    """
    from sklearn import config_context

    function = None
    try:
        with config_context(), np.errstate(**np.geterr()), warnings.catch_warnings():
            np.random.seed(0)
            function = load_property_function(program)
            RECORDER.reset()
            np.random.seed(0)
            result = function(**arguments)
        is_boolean = isinstance(result, bool) or getattr(result, "dtype", "") == "bool"
        if is_boolean and not np.all(result):
            raise TypeError("the return value False is ignored; use `assert`, or a bare `return`")
    except BaseException as error:  # pytest's outcomes and SystemExit are not Exceptions
        outcome = describe_exception(error, program["line_maps"])
        if function is None and outcome["status"] == "failed":  # an assertion during the import
            outcome.update(status="raised", message="AssertionError: " + outcome["message"])
        return json.dumps(outcome)
    return json.dumps({"status": "passed" if RECORDER.has_asserted else "no assertion"})


def trace_statement(source: str, namespace: Dict[str, Any], variables: Dict[str, Any]) -> str:
    """Evaluate `source` with the globals `namespace` and the locals `variables`.

    Returns the traceback as a JSON list of `[function name, line]`, outermost first, which is empty
    if `source` does not raise. The name is "" unless the frame's globals are `namespace`.
    """
    frames: List[Tuple[str, int]] = []
    try:
        eval(source, namespace, variables)
    except Exception as error:
        for frame, line in traceback.walk_tb(error.__traceback__):
            frames.append((frame.f_code.co_name if frame.f_globals is namespace else "", line))
    return json.dumps(frames)
