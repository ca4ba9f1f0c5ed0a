"""The code that a user's estimator property needs: part of its file, and its local modules."""

import ast
import re
import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec, resolve_name
from inspect import ismodule
from pathlib import Path
from typing import Any

from ..remote import pytest_fallback
from .extraction import PACKAGE, AnnotationStripper
from .instrumentation import has_explicit_failure, instrument_assertions, map_lines, parse_file

PROPERTY_DECORATORS = (f"{PACKAGE}.checks.estimator_property", f"{PACKAGE}.checks.for_all")
# A subject brings these itself, even if the suite imports them from the user's directory.
SUBJECT_PACKAGES = {"numpy", "scipy", "sklearn", PACKAGE, *sys.stdlib_module_names}


def get_display_path(path: Path) -> str:
    """Return `path` relative to the working directory if it is inside, and else absolute."""
    path = path.resolve()
    directory = Path.cwd().resolve()
    return str(path.relative_to(directory) if path.is_relative_to(directory) else path)


def find_import_roots(path: Path) -> list[Path]:
    """Return the directories from which the file `path` can import local modules.

    The first is the parent of its top-level package, or its directory if it is in no package.
    """
    parents = path.resolve().parents
    package_root = next(parent for parent in parents if not (parent / "__init__.py").is_file())
    return list(dict.fromkeys([package_root, parents[0], Path.cwd().resolve()]))


class PortabilityTransformer(AnnotationStripper):
    """Removes annotations, makes imports absolute, and gives each import one name."""

    def __init__(self, package: str) -> None:
        self.package = package

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.type_params = []
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        # It may declare a field, so it stays, with an annotation that is not evaluated.
        node.annotation = ast.Constant(ast.unparse(node.annotation))
        return self.generic_visit(node)

    def visit_TypeAlias(self, node: ast.TypeAlias) -> ast.AST:
        alias = ast.Assign([node.name], ast.Constant(ast.unparse(node.value)))
        return ast.copy_location(alias, node)

    def visit_Import(self, node: ast.Import) -> list[ast.AST]:
        return [ast.copy_location(ast.Import([alias]), node) for alias in node.names]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.AST]:
        module = node.module or ""
        if node.level and self.package:
            module = resolve_name("." * node.level + module, self.package)
        level = 0 if self.package else node.level
        names = [] if module == "__future__" else node.names
        return [ast.copy_location(ast.ImportFrom(module, [name], level), node) for name in names]


def list_bound_names(statement: ast.stmt) -> list[str]:
    """Return the name that `statement` binds as a definition, import or assignment, or [].

    Any other statement, including a star import, gives [], since it may have side effects.
    """
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != "*":
            return [alias.asname or alias.name.partition(".")[0]]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
    return []


def collect_identifiers(tree: ast.AST) -> set[str]:
    """Return the variable names, attribute names and imported names in `tree`."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                names.add(name)
    return names


def is_needed_in_subject(statement: ast.stmt) -> bool:
    """Return whether the top-level `statement` must be sent to the subject.

    False for a docstring, a `__main__` or TYPE_CHECKING block, and a star import from the suite
    outside its `reference` package.
    """
    match statement:
        case ast.ImportFrom(names=[ast.alias(name="*")]):
            return is_importable_definition(statement)
        case ast.Expr(value=ast.Constant()):
            return False
        case ast.If(test=test, orelse=[]):
            return not ast.unparse(test).endswith(("__name__ == '__main__'", "TYPE_CHECKING"))
    return True


def is_property_decorator(decorator: ast.expr, tree: ast.Module) -> bool:
    """Return whether `decorator` is one of PROPERTY_DECORATORS, under any alias in `tree`."""
    aliases = {node.asname: node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    name = ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator)
    return any(f".{other}".endswith(f".{aliases.get(name, name)}") for other in PROPERTY_DECORATORS)


def slice_module(path: str, package: str, is_root: Callable[[ast.stmt], bool]) -> ast.Module:
    """Return the top-level statements of `path` that satisfy `is_root`, with their dependencies.

    A statement that is not a plain definition, import or assignment is always kept. Property
    decorators are removed. Relative imports are resolved against `package`.
    """
    tree = PortabilityTransformer(package).visit(deepcopy(parse_file(path)))
    statements = list(filter(is_needed_in_subject, tree.body))
    kept = {node for node in statements if is_root(node) or not list_bound_names(node)}
    for node in statements:
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = [
                other for other in node.decorator_list if not is_property_decorator(other, tree)
            ]
    pending = list(kept)
    while pending:
        used_names = {node.id for node in ast.walk(pending.pop()) if isinstance(node, ast.Name)}
        dependencies = {node for node in statements if used_names & set(list_bound_names(node))}
        pending += dependencies - kept
        kept |= dependencies
    return ast.fix_missing_locations(ast.Module([node for node in statements if node in kept]))


def is_importable_definition(statement: ast.stmt) -> bool:
    """Return False if `statement` is a `from` import of the suite, other than of `reference`.

    A local module needs such an import only to declare properties.
    """
    match statement:
        case ast.ImportFrom(module=str(module)) if module.partition(".")[0] == PACKAGE:
            return module.startswith(f"{PACKAGE}.reference")
    return True


def is_reference_definition(statement: ast.stmt) -> bool:
    """Return whether `statement` defines a function, class or constant, and not a type alias."""
    is_callable = isinstance(statement, ast.FunctionDef | ast.ClassDef)
    return is_callable or any(map(str.isupper, list_bound_names(statement)))


def iterate_imported_modules(tree: ast.Module) -> Iterator[str]:
    """Yield each dotted name that an import in `tree` may load, after its parent packages."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = [*filter(None, [getattr(node, "module", "")]), alias.name]
                parts = ".".join(parts).split(".")
                yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def find_module_file(name: str, roots: list[Path]) -> Path | None:
    """Return the source file of the module `name` if it must be sent to a subject, or else None.

    These are the reference, and the modules under `roots` that are not installed packages. A
    namespace package has the path of an `__init__.py` that does not exist.
    """
    is_reference = f"{name}.".startswith(f"{PACKAGE}.reference.")
    if not is_reference and name.partition(".")[0] in SUBJECT_PACKAGES:
        return None
    parent = name.rpartition(".")[0]
    if parent and not is_reference and not find_module_file(parent, roots):
        return None  # `find_spec` would import the parent
    try:
        spec = find_spec(name)
    except ImportError, ValueError:  # `name` is an attribute of a module
        return None
    if spec is None or not (spec.origin or spec.submodule_search_locations):
        return None
    directories = spec.submodule_search_locations or []
    path = Path(spec.origin or Path(next(iter(directories)), "__init__.py")).resolve()
    is_local = any(map(path.is_relative_to, roots)) and not any(
        part in ("site-packages", "dist-packages") for part in path.parts
    )
    return path if path.suffix == ".py" and (is_reference or is_local) else None


@dataclass(frozen=True)
class Module:
    path: str
    tree: ast.Module
    is_users: bool = True  # False for a module of the suite, whose assertions are not instrumented


def load_module(name: str, path: Path) -> Module:
    """Return the Module `name` from the file `path`, reduced to the statements a subject runs."""
    is_package = path.name == "__init__.py"
    is_users = not name.startswith(f"{PACKAGE}.")
    # The reference's type aliases need a newer Python and NumPy than its functions do.
    is_root = is_importable_definition if is_users or is_package else is_reference_definition
    package = name if is_package else name.rpartition(".")[0]
    tree = slice_module(str(path), package, is_root) if path.is_file() else ast.Module([])
    suite_path = name.replace(".", "/") + ("/__init__.py" if is_package else ".py")
    return Module(get_display_path(path) if is_users else suite_path, tree, is_users)


def collect_modules(tree: ast.Module, roots: list[Path]) -> dict[str, Module]:
    """Return the modules that `tree` imports, transitively, and that a subject may lack."""
    modules: dict[str, Module] = {}
    pending = list(iterate_imported_modules(tree))
    for name in pending:
        if name in modules:
            continue
        if name == "pytest":
            fallback = slice_module(pytest_fallback.__file__, "", is_importable_definition)
            modules[name] = Module("pytest.py", fallback, is_users=False)
        elif name == PACKAGE:
            modules[name] = Module(f"{PACKAGE}/__init__.py", ast.Module([]), is_users=False)
        elif path := find_module_file(name, roots):
            modules[name] = load_module(name, path)
            pending += iterate_imported_modules(modules[name].tree)
    return modules


@dataclass(frozen=True)
class Program:
    """The top-level function `name` of the module `main`, and the `modules` that it imports."""

    name: str
    main: Module
    modules: dict[str, Module]

    @property
    def user_modules(self) -> list[Module]:
        return [module for module in (*self.modules.values(), self.main) if module.is_users]

    @cached_property
    def has_explicit_failure(self) -> bool:
        """Whether `main` or its transitive dependencies have a statement like `assert False`."""
        statements = [node for module in self.user_modules for node in module.tree.body]
        reached: list[ast.stmt] = list(self.main.tree.body)
        for statement in reached:
            names = collect_identifiers(statement)
            reached += [
                node
                for node in statements
                if node not in reached and names.intersection(list_bound_names(node))
            ]
        return any(map(has_explicit_failure, reached))

    @cached_property
    def payload(self) -> dict[str, Any]:
        """The instrumented program as plain data, for `run_estimator_property`."""
        line_maps: dict[str, dict[int, int]] = {}

        def render_module(module: Module) -> str:
            if not module.is_users:
                return ast.unparse(module.tree)
            source = ast.unparse(instrument_assertions(module.tree, module.path))
            line_maps[module.path] = map_lines(module.tree, ast.parse(source))
            return source

        modules = {
            name: (module.path, render_module(module)) for name, module in self.modules.items()
        }
        return {
            "name": self.name,
            "path": self.main.path,
            "source": render_module(self.main),
            "modules": modules,
            "line_maps": line_maps,
        }


def has_local_decorator(statement: ast.stmt, namespace: dict[str, Any], roots: list[Path]) -> bool:
    """Return whether `statement` defines a helper with a decorator from the user's own code.

    Such a decorator may register the helper, which a property then calls without naming it.
    `namespace` holds the globals of the file, and `roots` is as in `find_module_file`.
    """
    if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return False
    if statement.name.lower().startswith("test"):
        return False
    for decorator in statement.decorator_list:
        value = namespace.get(re.split(r"\W", ast.unparse(decorator))[0])
        module = value.__name__ if ismodule(value) else getattr(value, "__module__", None)
        if module in (None, namespace["__name__"]) or find_module_file(str(module), roots):
            return True
    return False


@cache
def extract_program(function: Any) -> Program:
    """Return the Program of `function`, which must be defined at the top level of a file."""
    path = Path(function.__code__.co_filename)
    name = function.__name__
    package = function.__globals__.get("__package__") or ""
    roots = find_import_roots(path)

    def is_root(statement: ast.stmt) -> bool:
        is_function = name in list_bound_names(statement)
        return is_function or has_local_decorator(statement, function.__globals__, roots)

    tree = slice_module(str(path), package, is_root)
    modules = collect_modules(tree, roots)
    return Program(name, Module(get_display_path(path), tree), modules)
