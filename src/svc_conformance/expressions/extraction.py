"""Extracts the source of a function and of its dependencies, for a subject or a script to run."""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

PACKAGE = __name__.partition(".")[0]

type Definition = tuple[str, str]  # a top-level name, and the source that binds it


class AnnotationStripper(ast.NodeTransformer):
    """Drops annotations, type parameters and `@cache`, which old Pythons may not support."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.type_params = []
        node.decorator_list = [
            decorator for decorator in node.decorator_list if ast.unparse(decorator) != "cache"
        ]
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.type_params = []
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        if ast.unparse(node.annotation) in ("str", "int", "float"):
            return node  # it may declare a field of a named tuple
        return node.value and ast.Assign([node.target], node.value, lineno=0)


@cache
def parse_top_level(path: str) -> dict[str, ast.stmt]:
    """Return the statement that binds each top-level name in the file `path`.

    An import of several names is split into one statement for each.
    """
    statements: dict[str, ast.stmt] = {}
    for node in ast.parse(Path(path).read_bytes()).body:
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                statements[name] = node
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
                statements[ast.unparse(target)] = node
            case ast.Import():
                for alias in node.names:  # `import a.b` binds `a`
                    statements[alias.asname or alias.name.partition(".")[0]] = ast.Import([alias])
            case ast.ImportFrom():
                for alias in node.names:
                    statement = ast.ImportFrom(node.module, [alias], node.level)
                    statements[alias.asname or alias.name] = statement
    return statements


def find_free_names(tree: ast.AST) -> list[str]:
    """Return the names used in `tree` but not bound in it, with one entry for each use."""
    nodes = list(ast.walk(tree))
    name_nodes = [node for node in nodes if isinstance(node, ast.Name)]
    bound_names = {node.id for node in name_nodes if isinstance(node.ctx, ast.Store)}
    bound_names |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound_names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    return [node.id for node in name_nodes if node.id not in bound_names]


@cache
def extract_definition(name: str, path: str, package: str) -> tuple[Definition, ...]:
    """Return (name, source) pairs for the dependencies of `name` in `path`, then for `name`.

    Imports from the suite are replaced by the imported definitions, and relative ones are resolved
    against `package`. The result is empty if the file does not bind `name`, as for a builtin.
    """
    node = parse_top_level(path).get(name)
    if node is None:
        return ()
    if isinstance(node, ast.ImportFrom):
        module_name = resolve_name("." * node.level + (node.module or ""), package)
        if module_name.partition(".")[0] == PACKAGE:
            spec = find_spec(module_name)
            assert spec is not None
            imported_name = node.names[0].name
            definitions = extract_definition(imported_name, str(spec.origin), str(spec.parent))
            if imported_name == name:
                return definitions
            return (*definitions, (name, f"{name} = {imported_name}"))
    stripped_node = AnnotationStripper().visit(node)
    dependencies = [
        definition
        for free_name in find_free_names(stripped_node)
        for definition in extract_definition(free_name, path, package)
    ]
    return (*dict.fromkeys(dependencies), (name, ast.unparse(stripped_node)))


@cache
def extract_source(function: Any) -> tuple[Definition, ...]:
    """Return (name, source) pairs for the dependencies of `function`, then for `function`.

    Raises TypeError unless `function` is a top-level function or class.
    """
    function = inspect.unwrap(function)
    namespace = getattr(function, "__globals__", None) or vars(sys.modules[function.__module__])
    path = namespace["__file__"]
    if function.__name__ not in parse_top_level(path):
        raise TypeError(f"cannot extract {function.__name__}: it is not at the top level of {path}")
    return extract_definition(function.__name__, path, namespace["__package__"] or "")


def add_new_definitions(
    source_by_name: dict[str, str], definitions: Iterable[Definition]
) -> Iterator[str]:
    """Insert each new entry of `definitions` into `source_by_name`, and yield its source.

    Raises NameError if one name has two different sources, since all share one namespace.
    """
    for name, source in definitions:
        if name not in source_by_name:
            source_by_name[name] = source
            yield source
        elif source_by_name[name] != source:
            raise NameError(f"two extracted definitions are named {name!r}")
