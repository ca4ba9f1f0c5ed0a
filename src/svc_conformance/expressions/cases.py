"""The expressions that build a case's arguments and its estimator."""

from typing import Any

from ..case import Case
from ..remote.conversions import SCALAR_STEPS, STEPS, to_compressed
from .expression import UNKNOWN, Expression, build_call, build_remote


def apply_form(array: Expression, form: tuple[str, ...]) -> Expression:
    """Return an expression that applies the conversions in `form` to `array` in the subject.

    Each entry of `form` is a key of STEPS or the name of a SciPy sparse class.
    """
    for index, step in enumerate(form):
        if step in STEPS:
            array = build_remote(STEPS[step])(array)
        elif index > 0 and step.startswith(("csr", "csc")):
            # SciPy's constructor would undo an earlier step's noncanonical storage.
            array = build_remote(to_compressed)(array, step)
        else:
            array = build_remote("sparse." + step)(array)
    return array


def build_tuple(*items: Any) -> Expression:
    """Return the expression of a tuple of `items`, which only the subject evaluates."""
    return Expression(UNKNOWN, "(" + "{}, " * len(items) + ")", *items)


def build_constructor(case: Case) -> Expression:
    """Return the expression that constructs the unfitted estimator of `case` in the subject."""
    estimator_class = build_remote(case.estimator)
    if not case.get_form("params"):
        return estimator_class(**case.params)
    params = build_call(dict, **case.params)
    for step in case.get_form("params"):
        params = build_remote(SCALAR_STEPS[step])(params)
    return Expression(estimator_class.value, "{}(**{})", estimator_class, params)
