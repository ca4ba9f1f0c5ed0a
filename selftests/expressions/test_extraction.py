"""Extracted source is self-contained, and has no typing syntax that an old Python rejects."""

import ast
import runpy
import textwrap

import pytest

from svc_conformance.expressions.extraction import (
    add_new_definitions,
    extract_definition,
    extract_source,
    find_free_names,
)


@pytest.fixture
def write_module(tmp_path):
    """Return a function that writes source text to a module, and returns its path."""

    def write_source(source):
        path = tmp_path / "module.py"
        path.write_text(textwrap.dedent(source))
        return str(path)

    return write_source


def execute_definitions(definitions):
    namespace = {}
    for _, source in definitions:
        exec(source, namespace)
    return namespace


def test_used_dependencies_are_extracted_once_in_topological_order(write_module):
    path = write_module("""
        import os.path, sys
        from math import floor, sqrt
        SCALE = sqrt(4)
        UNUSED = floor(1.5)
        def scale_value(value):
            return SCALE * value
        def format_value(value):
            return os.path.basename(str(scale_value(value) + SCALE))
    """)
    definitions = extract_definition("format_value", path, "")
    assert sorted(name for name, _ in definitions) == sorted(
        ["os", "sqrt", "SCALE", "scale_value", "format_value"]
    )
    assert execute_definitions(definitions)["format_value"](3) == "8.0"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f(x: Any, *y: Any, z: Any = 1) -> Any: pass", "def f(x, *y, z=1): pass"),
        ("def f[T: Any, *Ts, **P](x: T) -> T: return x", "def f(x): return x"),
        ("def f():\n def g[T](x: T): pass", "def f():\n def g(x): pass"),
        ("class f[T]:\n def g[U](self, x: U): pass", "class f:\n def g(self, x): pass"),
        ("@cache\ndef f(): pass", "def f(): pass"),
        ("f: dict[str, Any] = {}", "f = {}"),
        ("def f():\n x: Any\n return 1", "def f(): return 1"),
    ],
)
def test_typing_syntax_and_its_imports_are_dropped(source, expected, write_module):
    path = write_module(f"from functools import cache\nfrom typing import Any\n{source}")
    assert extract_definition("f", path, "") == (("f", ast.unparse(ast.parse(expected))),)


def test_named_tuple_keeps_its_fields(write_module):
    path = write_module("""
        from typing import NamedTuple
        class Kernel(NamedTuple):
            name: str
            degree: int = 3
    """)
    kernel_class = execute_definitions(extract_definition("Kernel", path, ""))["Kernel"]
    assert kernel_class("poly")._asdict() == {"name": "poly", "degree": 3}


@pytest.mark.parametrize("module_name", ["svc_conformance.remote.conversions", ".conversions"])
def test_import_from_the_suite_is_replaced_by_the_definition(module_name, write_module):
    path = write_module(f"from {module_name} import select_settings")
    definitions = extract_definition("select_settings", path, "svc_conformance.remote")
    assert [name for name, _ in definitions] == ["SETTINGS", "select_settings"]
    assert definitions[-1][1].startswith("def select_settings(")


def test_recursive_function_is_extracted_once(write_module):
    path = write_module("def count_down(n): return n and count_down(n - 1)")
    assert [name for name, _ in extract_definition("count_down", path, "")] == ["count_down"]


def test_cached_function_is_unwrapped(write_module):
    path = write_module("from functools import cache\n@cache\ndef get_one(): return 1")
    function = runpy.run_path(path)["get_one"]
    assert extract_source(function) == (("get_one", "def get_one():\n    return 1"),)


def test_nested_function_is_rejected():
    def get_one():
        return 1

    with pytest.raises(TypeError, match="cannot extract get_one: it is not at the top level"):
        extract_source(get_one)


def test_free_names_exclude_parameters_and_locals():
    tree = ast.parse("def f(a):\n b = [c for c in a]\n return g(b, LIMIT)")
    assert sorted(find_free_names(tree)) == ["LIMIT", "g"]


def test_only_new_definitions_are_added():
    source_by_name = {"a": "a = 1"}
    definitions = [("a", "a = 1"), ("b", "b = 2"), ("b", "b = 2")]
    assert list(add_new_definitions(source_by_name, definitions)) == ["b = 2"]
    assert source_by_name == {"a": "a = 1", "b": "b = 2"}


def test_conflicting_definition_is_rejected():
    with pytest.raises(NameError, match="'a'"):
        list(add_new_definitions({"a": "a = 1"}, [("a", "a = 2")]))
