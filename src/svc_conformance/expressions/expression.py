"""A value together with the Python source that computes it."""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import numpy as np

UNKNOWN: Any = object()  # the value of an expression that only the subject can evaluate

type OperatorMethod = Callable[[Expression, Any], Expression]


def create_operator_methods(
    function: Callable[[Any, Any], Any], symbol: str
) -> tuple[OperatorMethod, OperatorMethod]:
    """Return the normal and the reflected method of Expression for the binary operator `symbol`."""
    template = f"({{}} {symbol} {{}})"
    return (
        lambda self, other: build_operation(function, template, self, other),
        lambda self, other: build_operation(function, template, other, self),
    )


class Expression:
    """A node of an expression tree. Attribute access, indexing, calls and arithmetic extend it.

    `template` is its source, with `{}` for each of `operands`. An expression with a `name` is
    rendered as an assignment statement, and other expressions refer to it by that name.
    """

    __slots__ = ("name", "operands", "template", "value")
    __array_ufunc__ = None  # NumPy must not treat an expression as an array

    def __init__(self, value: Any, template: str, *operands: Any, name: str = "") -> None:
        self.value = value
        self.template = template
        self.operands = operands
        self.name = name

    def with_name(self, name: str) -> Expression:
        return Expression(self.value, self.template, *self.operands, name=name)

    def with_value(self, value: Any) -> Expression:
        """Return an expression with the same source as this one, and the given `value`."""
        return Expression(value, "{}", self)

    def __getattr__(self, attribute: str) -> Expression:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        value = UNKNOWN if self.value is UNKNOWN else getattr(self.value, attribute)
        return Expression(value, "{}." + attribute, self)

    def __call__(self, *args: Any, **kwargs: Any) -> Expression:
        return build_call(self, *args, **kwargs)

    def __getitem__(self, index: Any) -> Expression:
        indices = index if isinstance(index, tuple) else (index,)
        template = "{}[" + ", ".join(["{}"] * len(indices)) + "]"
        return build_operation(get_item, template, self, *indices)

    def __neg__(self) -> Expression:
        return build_operation(operator.neg, "(-{})", self)

    def __abs__(self) -> Expression:
        return build_call(abs, self)

    __add__, __radd__ = create_operator_methods(operator.add, "+")
    __sub__, __rsub__ = create_operator_methods(operator.sub, "-")
    __mul__, __rmul__ = create_operator_methods(operator.mul, "*")
    __truediv__, __rtruediv__ = create_operator_methods(operator.truediv, "/")
    __matmul__, __rmatmul__ = create_operator_methods(operator.matmul, "@")

    def __pow__(self, exponent: Any) -> Expression:
        return build_call(pow, self, exponent)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Return `self.value` as an array, so that NumPy compares values and not objects."""
        if self.value is UNKNOWN:
            raise TypeError("the value of this Expression is in the subject: use svc.call_remote")
        return np.array(self.value, dtype, copy=copy)

    def __eq__(self, other: object) -> NoReturn:
        # Python's default compares identity, so `assert a != b` could never fail.
        raise TypeError("an Expression cannot be compared: use its .value, or assert_equal")

    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError("an Expression has no truth value: use its .value")

    __iter__ = None


def get_item(container: Any, *indices: Any) -> Any:
    return container[indices if len(indices) > 1 else indices[0]]


def get_value(operand: Any) -> Any:
    """Return the value of `operand` if it is an Expression, and else `operand` itself."""
    return operand.value if type(operand) is Expression else operand


def get_known_values(operands: tuple[Any, ...]) -> list[Any] | None:
    """Return the values of `operands`, or None if any of them is UNKNOWN."""
    values = []
    for operand in operands:
        value = operand.value if type(operand) is Expression else operand
        if value is UNKNOWN:
            return None
        values.append(value)
    return values


def build_operation(function: Callable[..., Any], template: str, *operands: Any) -> Expression:
    """Return the expression `template` over `operands`, with the value `function(*operands)`.

    The value is UNKNOWN if the value of any operand is UNKNOWN.
    """
    values = get_known_values(operands)
    return Expression(UNKNOWN if values is None else function(*values), template, *operands)


@cache
def build_call_template(positional_count: int, keywords: tuple[str, ...]) -> str:
    arguments = ["{}"] * positional_count + [keyword + "={}" for keyword in keywords]
    return "{}(" + ", ".join(arguments) + ")"


def build_call(function: Any, *args: Any, **kwargs: Any) -> Expression:
    """Return the expression `function(*args, **kwargs)`, evaluated if all operands are known."""
    operands = (function, *args, *kwargs.values())
    template = build_call_template(len(args), tuple(kwargs))
    values = get_known_values(operands)
    if values is None:
        return Expression(UNKNOWN, template, *operands)
    if not kwargs:
        return Expression(values[0](*values[1:]), template, *operands)
    keyword_values = {keyword: get_value(argument) for keyword, argument in kwargs.items()}
    return Expression(values[0](*values[1 : len(args) + 1], **keyword_values), template, *operands)


def build_remote(function: Any) -> Expression:
    """Return `function`, or a name such as "SVC", as an expression that only the subject calls."""
    if isinstance(function, str):
        return Expression(UNKNOWN, function)
    return Expression(UNKNOWN, "{}", function)


def build_constant(value: Any, name: str = "") -> Expression:
    return Expression(value, "{}", value, name=name)


def is_constant(expression: Expression) -> bool:
    return len(expression.operands) == 1 and expression.operands[0] is expression.value
