"""Renders expressions as Python source. Values go through `repr`, so strings are always quoted."""

import builtins
from collections.abc import Callable, Iterable
from math import isfinite
from operator import attrgetter
from typing import Any

import numpy as np

from .expression import Expression


def render_literal(value: Any) -> str:
    """Return source for `value` with arrays as lists, and integral floats without ".0"."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return f"[{', '.join(map(render_literal, value))}]"
    if isinstance(value, float) and not isfinite(value):
        return f"float('{value}')"
    can_shorten = isinstance(value, float) and abs(value) < 1e15 and repr(value) != "-0.0"
    return repr(value).removesuffix(".0") if can_shorten else repr(value)


def render_value(value: Any) -> str:
    """Return source that evaluates to `value`, with NumPy scalars converted to Python scalars."""
    if value is None or type(value) in (str, int, bool):
        return repr(value)
    if callable(value):
        prefix = "np." if vars(np).get(value.__name__) is value else ""
        return f"{prefix}{value.__name__}"
    if isinstance(value, np.ndarray):
        if not value.size:
            return f"np.zeros({value.shape})"
        dtype = "str" if value.dtype.kind == "U" else repr(value.dtype.name)
        return f"np.array({render_literal(value)}, {dtype})"
    if isinstance(value, np.generic):
        return render_value(value.item())
    if isinstance(value, slice):
        fields = (value.start, value.stop, value.step)
        return ":".join("" if field is None else str(field) for field in fields).removesuffix(":")
    if isinstance(value, float) and not isfinite(value):
        return render_literal(value)
    return repr(value)


def needs_extraction(operand: Any) -> bool:
    """Return whether `operand` is a function or class that is neither a builtin nor NumPy's."""
    if type(operand) is Expression or not callable(operand):
        return False
    name = operand.__name__
    return vars(np).get(name) is not operand and vars(builtins).get(name) is not operand


def render_expression(
    expression: Expression,
    is_statement: Callable[[Expression], object] = attrgetter("name"),
    render_leaf: Callable[[Any], str] = render_value,
) -> str:
    """Return the source of `expression`.

    An operand that satisfies `is_statement` is rendered as its variable name. An operand that is
    not an Expression is rendered by `render_leaf`.
    """
    sources = []
    for operand in expression.operands:
        if type(operand) is not Expression:
            sources.append(render_leaf(operand))
        elif is_statement(operand):
            sources.append(operand.name)
        else:
            sources.append(render_expression(operand, is_statement, render_leaf))
    return expression.template.format(*sources)


def collect_operands(
    roots: Iterable[Any], is_excluded: Callable[[Expression], bool] = lambda expression: False
) -> list[Any]:
    """Return `roots` and all their operands in post-order, with one entry for each use.

    The operands of a named expression are listed only for its first use. An expression that
    satisfies `is_excluded` is omitted, together with its operands.
    """
    nodes: list[Any] = []
    append_in_post_order(roots, is_excluded, nodes, set())
    return nodes


def append_in_post_order(
    roots: Iterable[Any],
    is_excluded: Callable[[Expression], bool],
    nodes: list[Any],
    visited: set[int],
) -> None:
    """Append `roots` and their operands to `nodes`, as `collect_operands` describes.

    `visited` holds the ids of the named expressions whose operands are in `nodes` already.
    """
    for node in roots:
        if type(node) is Expression:
            if is_excluded(node):
                continue
            if id(node) not in visited:
                if node.name:
                    visited.add(id(node))
                append_in_post_order(node.operands, is_excluded, nodes, visited)
        nodes.append(node)


def select_statements(nodes: Iterable[Any]) -> list[Expression]:
    """Return the named expressions among `nodes`, one for each name, in order of first use."""
    statements = {node.name: node for node in nodes if type(node) is Expression and node.name}
    return list(statements.values())
