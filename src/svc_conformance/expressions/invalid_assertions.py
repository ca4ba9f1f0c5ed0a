"""Detects assertions whose result does not depend on the values that they appear to test."""

import ast

from numpy import testing

ASSERTION_NAMES = {name for name in testing.__all__ if name.startswith("assert")}
CONTEXT_MANAGER_NAMES = {"raises", "warns"}
PREDICATE_NAMES = {"allclose", "array_equal", "array_equiv", "isclose"}


def get_callee_name(node: ast.expr) -> str:
    """Return the unqualified name of the function that `node` calls, or "" if it has none."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def describe_invalid_condition(test: ast.expr) -> str:
    """Return why the `test` of an `assert`, or a part of it, has a constant truth value, or ""."""
    match test:
        case ast.BoolOp(values=values):
            return next(filter(None, map(describe_invalid_condition, values)), "")
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return describe_invalid_condition(operand)
        case ast.Tuple(elts=[_, *_]):
            return "a non-empty tuple is always true; write `assert condition, message`"
        case ast.GeneratorExp():
            return "a generator is always true; pass it to the built-in all()"
        case ast.ListComp(generators=loops) if not any(loop.ifs for loop in loops):
            return "a non-empty list is always true; pass it to all()"
        case ast.Attribute(attr="all" | "any" as method):
            return f"the method `{method}` is always true; call it, as `.{method}()`"
        case ast.Call(
            func=ast.Attribute(value=ast.Name(id="np" | "numpy"), attr="all" | "any" as method),
            args=[ast.GeneratorExp()],
        ):
            return f"np.{method}() of a generator is always true; use the built-in {method}()"
    name = get_callee_name(test)
    if name == "approx":
        return "approx() has no truth value; write `assert observed == approx(expected)`"
    return f"{name}() returns None; call it without `assert`" if name in ASSERTION_NAMES else ""


def describe_discarded_result(value: ast.expr) -> str:
    """Return what is missing if the expression statement `value` is an incomplete check, or ""."""
    name = get_callee_name(value)
    reason = "the result of this comparison is discarded; add `assert`"
    match value:
        case ast.Call(args=[] | [_]) if name in CONTEXT_MANAGER_NAMES:
            return f"{name}() checks nothing outside a `with` statement"
        case ast.Compare() | ast.Call(func=ast.Attribute(attr="all" | "any")):
            return reason
    return reason if name in PREDICATE_NAMES else ""
