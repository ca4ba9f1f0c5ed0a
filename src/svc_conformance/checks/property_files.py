"""Loads the files of `--properties`."""

import ast
import sys
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import ModuleType
from zlib import crc32

from ..errors import InconclusiveError
from ..expressions.instrumentation import parse_file
from ..expressions.programs import find_import_roots, get_display_path, is_property_decorator
from .estimator_properties import ARGUMENT_NAMES
from .outcomes import describe_local_exception, format_error
from .registry import PROPERTIES, load_properties


def find_duplicate_names(tree: ast.Module) -> list[str]:
    """Return the names of the properties in `tree` that share a name with another function."""
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    counts = Counter(node.name for node in functions)
    return [
        node.name
        for node in functions
        if counts[node.name] > 1
        if any(is_property_decorator(decorator, tree) for decorator in node.decorator_list)
    ]


def find_undecorated_names(tree: ast.Module) -> list[str]:
    """Return the names of the test functions in `tree` that lack only `@estimator_property`.

    Excludes helpers, which `tree` references by name, and pytest tests, which take a fixture
    defined in `tree`.
    """
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    used_names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    argument_names = set(ARGUMENT_NAMES) - {node.name for node in functions}
    return [
        node.name
        for node in functions
        if node.name.startswith("test_") and node.name not in used_names and not node.decorator_list
        if node.args.args and {argument.arg for argument in node.args.args} <= argument_names
    ]


def execute_file(path: Path) -> None:
    """Execute the file at the absolute `path` as a module that can import its local modules."""
    roots = find_import_roots(path)
    # Appended, so that a user's `glob.py` does not replace the standard module.
    sys.path += [str(root) for root in roots if str(root) not in sys.path]
    package = ".".join(path.parent.relative_to(roots[0]).parts)
    name = ".".join(filter(None, [package, f"properties_{crc32(bytes(path)):x}"]))
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(__file__=str(path), __package__=package)
    exec(compile(parse_file(str(path)), str(path), "exec", dont_inherit=True), vars(module))


@cache
def load_property_file(path: Path) -> None:
    """Register the properties of the file at the absolute `path`.

    Raises InconclusiveError if the file is missing, raises or defines no property, or if a test
    function in it lacks its decorator.
    """
    name = get_display_path(path)
    if not path.is_file():
        raise InconclusiveError(f"no properties file at {name}")
    try:
        tree = parse_file(str(path))
    except SyntaxError as error:
        reason = f"SyntaxError: {error.msg} ({name}, line {error.lineno or 1})"
        raise InconclusiveError(f"properties file {name} is broken: {reason}") from error
    except OSError as error:
        raise InconclusiveError(f"cannot read {name}: {error.strerror}") from error
    if duplicates := find_duplicate_names(tree):
        raise InconclusiveError(f"{name} defines {duplicates[0]} twice: rename one")
    previous_count = len(load_properties())
    try:
        execute_file(path)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # such as SystemExit, or pytest's Skipped
        reason = format_error(describe_local_exception(error, str(path))) or "it skips itself"
        if isinstance(error, ModuleNotFoundError):
            reason += "; install it, or import it inside the function if only the subject has it"
        raise InconclusiveError(f"properties file {name} is broken: {reason}") from error
    if len(PROPERTIES) == previous_count and not any(
        path.samefile(property_.path) for property_ in PROPERTIES.values()
    ):
        raise InconclusiveError(
            f"{name} defines no property: decorate a function with @estimator_property"
        )
    if undecorated := find_undecorated_names(tree):
        raise InconclusiveError(
            f"{undecorated[0]} in {name} would not run: decorate it with @estimator_property, "
            "or move it to another file if it is a pytest test"
        )


def load_property_files(paths: Iterable[str | Path]) -> None:
    """Register the properties of each file in `paths`, once."""
    for path in paths:
        load_property_file(Path(path).resolve())
