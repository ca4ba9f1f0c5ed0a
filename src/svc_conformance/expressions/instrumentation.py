"""Rewrites plain assertions, so that a failure can show the values that were compared."""

import ast
import linecache
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from ..remote.properties import RECORDER, RECORDER_NAME
from .invalid_assertions import (
    describe_discarded_result,
    describe_invalid_condition,
    get_callee_name,
)

type LineMap = dict[int, int]  # a line of compiled code -> the first line of its source statement


@cache
def parse_file(path: str) -> ast.Module:
    """Return the syntax tree of the file at `path`, which callers must not modify."""
    return ast.parse(Path(path).read_bytes(), path)


def list_statements(tree: ast.AST) -> list[ast.stmt]:
    """Return all statements of `tree`, with each parent before its nested statements."""
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def map_lines(original: ast.AST, compiled: ast.AST) -> LineMap:
    """Return the LineMap from `compiled` to `original`, two trees with the same statements."""
    line_map: LineMap = {}
    for source, target in zip(list_statements(original), list_statements(compiled), strict=True):
        start = min(node.lineno for node in [target, *getattr(target, "decorator_list", ())])
        line_map |= dict.fromkeys(range(start, (target.end_lineno or start) + 1), source.lineno)
    return line_map


@cache
def get_statement_source(path: str, line: int) -> str:
    """Return the statement that starts at `line` of `path` on one line, without its body."""
    statements = [node for node in list_statements(parse_file(path)) if node.lineno == line]
    return ast.unparse(statements[-1]).partition("\n")[0] if statements else ""


def build_recorder_call(method: str, *args: Any) -> ast.Call:
    """Return the call of the recorder's `method`. `args` are expression nodes or constants."""
    nodes = [arg if isinstance(arg, ast.expr) else ast.Constant(arg) for arg in args]
    return ast.Call(ast.Attribute(ast.Name(RECORDER_NAME), method), nodes)


def build_type_error(statement: ast.stmt, message: str) -> ast.Raise:
    """Return `raise TypeError(message)`, at the location of `statement`."""
    error = ast.Call(ast.Name("TypeError"), [ast.Constant(message)])
    return ast.copy_location(ast.Raise(error), statement)


def find_operands(test: ast.expr) -> list[ast.expr]:
    """Return the subexpressions of `test` whose values explain its result.

    These are the sides of its comparisons or, if it has none, the arguments of its outermost calls.
    """
    comparisons = [node for node in ast.walk(test) if isinstance(node, ast.Compare)]
    match test:
        case ast.BoolOp(values=values):
            return [operand for value in values for operand in find_operands(value)]
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return find_operands(operand)
        case ast.Compare():
            return [test.left, *test.comparators]
        case _ if comparisons:
            return find_operands(comparisons[0])
        case ast.Call(args=[_, *_]):
            return test.args
        case ast.Call(func=ast.Attribute(value=receiver)):  # as in `np.isclose(a, b).all()`
            return find_operands(receiver)
    return [test]


class AssertionInstrumenter(ast.NodeTransformer):
    def __init__(self, path: str) -> None:
        self.path = path
        self.operand_lines: dict[ast.AST, int] = {}  # the line of each operand's statement
        self.guarded_statements: set[ast.stmt] = set()  # may be run only to raise an exception

    def mark_operands(self, operands: list[ast.expr], line: int) -> None:
        hidden_types = (ast.Constant, ast.Starred, ast.GeneratorExp, ast.Lambda)
        self.operand_lines |= {
            operand: line for operand in operands if not isinstance(operand, hidden_types)
        }

    def visit(self, node: ast.AST) -> Any:
        if node not in self.operand_lines:
            return super().visit(node)
        location = self.path, self.operand_lines[node]
        source = ast.unparse(node)
        return build_recorder_call("record_operand", location, source, super().visit(node))

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        if reason := describe_invalid_condition(node.test):
            return build_type_error(node, reason)
        self.mark_operands(find_operands(node.test), node.lineno)
        self.generic_visit(node)
        start = build_recorder_call("start_assertion", (self.path, node.lineno))
        node.test = ast.BoolOp(ast.And(), [start, node.test])
        return node

    def visit_With(self, node: ast.With) -> ast.AST:
        names = [get_callee_name(item.context_expr).lower() for item in node.items]
        if any("raises" in name or "warn" in name for name in names):
            self.guarded_statements.update(list_statements(node))
        return self.generic_visit(node)

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.guarded_statements.update(node.body)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        reason = describe_discarded_result(node.value)
        if reason and node not in self.guarded_statements:
            return build_type_error(node, reason)
        if isinstance(node.value, ast.Call):  # it may be an assertion function
            self.mark_operands(node.value.args, node.lineno)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = build_recorder_call("record_callee", node.func)
        return node


def instrument_assertions(tree: ast.Module, path: str) -> ast.Module:
    """Return a copy of `tree`, from the file `path`, that reports to an AssertionRecorder.

    An assertion with a constant result, or a discarded comparison, raises TypeError in the copy.
    """
    instrumented: ast.Module = AssertionInstrumenter(path).visit(deepcopy(tree))
    return ast.fix_missing_locations(instrumented)


def has_explicit_failure(tree: ast.AST) -> bool:
    """Return whether `tree` has `raise AssertionError`, `assert False` or `pytest.fail(...)`.

    Code with such a statement can decide a case without executing any assertion.
    """
    for node in list_statements(tree):
        match node:
            case ast.Raise(exc=ast.expr() as error) if "AssertionError" in ast.unparse(error):
                return True
            case ast.Assert(test=ast.Constant(value=value)) if not value:
                return True
            case ast.Expr(value=ast.Call(func=ast.Name(id="fail") | ast.Attribute(attr="fail"))):
                return True
    return False


def iterate_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_code_objects(constant)


@cache
def compile_instrumented(path: str) -> dict[tuple[str, int], CodeType]:
    """Return the instrumented functions of `path`, by qualified name and first line.

    The result is empty if the file has no plain assertion, so that its code runs at full speed.
    """
    text = "".join(linecache.getlines(path))
    if not any(marker in text for marker in ("assert ", "assert(", "testing", "pytest")):
        return {}
    module_code = compile(instrument_assertions(parse_file(path), path), path, "exec", optimize=0)
    codes = iterate_code_objects(module_code)
    return {(code.co_qualname, code.co_firstlineno): code for code in codes}


def instrument_function(function: Any) -> None:
    """Make `function`, and the top-level functions of its file, report assertions to RECORDER."""
    path = function.__code__.co_filename
    if not (codes := compile_instrumented(path)):
        return
    function.__globals__[RECORDER_NAME] = RECORDER
    for value in [function, *function.__globals__.values()]:
        if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
            code = value.__code__
            value.__code__ = codes.get((code.co_qualname, code.co_firstlineno), code)
