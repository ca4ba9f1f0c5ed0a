"""Comparison of the fitted model with a copy or a refit that must be identical to it."""

from functools import partial

import numpy as np

from ..expressions.expression import Expression, build_remote
from ..remote.estimators import to_ndarray
from .assertions import assert_equal
from .context import CheckContext
from .variable_names import format_member_variable

MAX_CLASSES_FOR_COEF = 4  # a sparse coef_ takes a millisecond for each class pair


def assert_same_model(
    context: CheckContext, other_model: Expression, queries: Expression | None = None
) -> None:
    """Assert that `other_model` has exactly the attributes and outputs of `context.fitted`.

    `queries` is the object passed to `other_model`. It defaults to a new copy of the case's
    queries.
    """
    expected_attributes = context.get_attributes(context.fitted)
    expected_outputs = dict(
        context.iterate_available(context.get_raw_output, *context.list_active_outputs())
    )
    for name, observed in context.get_attributes(other_model).items():
        expected = expected_attributes[name]
        if are_attributes_comparable(context, name, observed, expected):
            variable = format_member_variable(other_model.name, name)
            assert_equal(context.apply_corrections(variable, observed), expected)
    fetch_other_output = partial(fetch_output, context, other_model, queries)
    for name, observed in context.iterate_available(fetch_other_output, *expected_outputs):
        expected = expected_outputs[name]
        assert_equal(observed, expected)
        # A saved model's outputs may be recorded ones, whose types were not fetched.
        if expected.name in context.session.result_types:
            assert_equal(get_type_name(context, observed), get_type_name(context, expected))
    if context.params["kernel"] == "linear" and context.n_classes <= MAX_CLASSES_FOR_COEF:
        assert_equal(fetch_coef(context, other_model), fetch_coef(context, context.fitted))


def are_attributes_comparable(
    context: CheckContext, name: str, observed: Expression, expected: Expression
) -> bool:
    """Return whether `observed` and `expected`, values of attribute `name`, have valid formats.

    If `name` is in `context.profile.undefined_attributes`, only equal dtypes are required.
    """
    if name in context.profile.undefined_attributes:  # these may have any format
        return bool(np.asarray(observed.value).dtype == np.asarray(expected.value).dtype)
    return context.check_format(name, expected) and context.check_format(name, observed)


def format_type_name(result: object) -> str:
    return type(result).__name__.replace("memmap", "ndarray")


def get_type_name(context: CheckContext, result: Expression) -> Expression:
    """Return the name of the type of `result` in the subject, with "memmap" mapped to "ndarray".

    The session recorded the type name when it fetched `result`, so no remote call is made.
    """
    type_name = context.session.result_types[result.name].replace("memmap", "ndarray")
    return build_remote(format_type_name)(result).with_value(type_name)


def fetch_output(
    context: CheckContext, model: Expression, queries: Expression | None, output: str
) -> Expression:
    """Return `output` of `model` for `queries`, or for the case's queries if `queries` is None."""
    argument = context.build_argument("queries") if queries is None else queries
    call = context.get_method(output, model)(argument)
    result = context.session.call_remote(call, format_member_variable(model.name, output))
    return context.require_format(output, result)


def fetch_coef(context: CheckContext, model: Expression) -> Expression:
    """Return `model.coef_` as a dense array, with the value None if it is absent."""
    variable = "coef" if model is context.fitted else format_member_variable(model.name, "coef")
    call = build_remote(to_ndarray)(build_remote(getattr)(model, "coef_", None))
    return context.require_format("coef_", context.session.call_remote(call, variable))
