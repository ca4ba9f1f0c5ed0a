"""The terminal message of a failure: the call, and the observed and expected values."""

from typing import Any, NamedTuple

import numpy as np

from ..checks.assertions import AssertionResult
from ..checks.context import CheckContext
from ..checks.known import DEFECTS
from ..expressions.expression import Expression
from ..expressions.rendering import (
    collect_operands,
    render_expression,
    render_literal,
    render_value,
)
from ..reference.decision import convert_signs, get_class_pairs
from ..remote.conversions import SETTINGS
from ..subjects.session import ResultUnavailable
from .failure import Failure, find_worst_entry

MAX_DISPLAYED_ENTRIES = 40
MAX_DISPLAYED_PAIRS = 6
# The checks of outputs that follow from the pair values, which a failure does not otherwise show.
DERIVED_OUTPUT_CHECKS = ("one-vs-rest", "predict", "break-ties", "probability")


class FailedCall(NamedTuple):
    source: str
    is_call_result: bool  # the call's result is the observed value itself
    pair_values: str  # from `format_pair_values`


def format_value(value: Any) -> str:
    """Return `value` as source text for display, with a large array as its shape and dtype."""
    if not isinstance(value, np.ndarray):
        return render_value(value)
    if value.size > MAX_DISPLAYED_ENTRIES:
        return f"<{' x '.join(map(str, value.shape))} {value.dtype.name}>"
    has_default_dtype = value.dtype.kind in "bU" or value.dtype.name in ("float64", "int64")
    return (
        render_literal(value)
        if has_default_dtype
        else f"np.{value.dtype.name}({render_literal(value)})"
    )


def format_expression(context: CheckContext, expression: Expression) -> str:
    """Return the source of `expression` with every operand inlined, after any `set_config` call."""
    call = render_expression(expression, lambda _: False, format_value)
    setting_names = context.forms.get("settings", ())
    settings = ", ".join(f"{name}={SETTINGS[name]!r}" for name in setting_names)
    return f"set_config({settings}); {call}" if setting_names else call


@np.errstate(all="ignore")
def format_pair_values(context: CheckContext, assertion: AssertionResult) -> str:
    """Return the one-vs-one decision values, as text, of the query with the largest error.

    Returns "" if the values are unavailable in `context`, or if `assertion.check` is not in
    DERIVED_OUTPUT_CHECKS. At most MAX_DISPLAYED_PAIRS pairs are shown: those nearest to zero, since
    they decide ties.
    """
    if assertion.check not in DERIVED_OUTPUT_CHECKS or not (index := find_worst_entry(assertion)):
        return ""
    try:
        # A new call to the subject would become part of the failure's script.
        is_fetched = "ovo" in context.outputs
        all_values = (context.pair_values if is_fetched else context.reference_pair_values).value
        labels = list(map(repr, context.classes_.value.tolist()))
    except ResultUnavailable:
        return ""
    if len(all_values) != len(assertion.observed.value):
        return ""
    values = convert_signs(all_values[index[0]], len(labels)) + 0.0
    # With two classes, scikit-learn's value is positive for the second.
    first, second = get_class_pairs(len(labels))[:: -1 if len(labels) == 2 else 1]
    shown = np.sort(np.argsort(np.abs(values), kind="stable")[:MAX_DISPLAYED_PAIRS])
    text = ", ".join(f"{labels[first[p]]} vs {labels[second[p]]}: {values[p]:.6g}" for p in shown)
    if len(shown) < len(values):
        text += f", and {len(values) - len(shown)} further from zero"
    return f"{text}   on query {index[0] + 1}" if len(all_values) > 1 else text


def format_failed_call(context: CheckContext, assertion: AssertionResult) -> FailedCall:
    """Return the arguments of `format_failure_message` that describe the call in `assertion`."""
    return FailedCall(
        *format_call_source(context, assertion), format_pair_values(context, assertion)
    )


def format_call_source(context: CheckContext, assertion: AssertionResult) -> tuple[str, bool]:
    """Return (source of the call that failed `assertion`, is_call_result).

    `is_call_result` is True if the call's result is the observed value itself.
    """
    if context.profile.exposes_estimator:
        calls = [*context.outputs.values(), context.fitted]
    else:
        calls = [context.fitted]
        for name, output in context.outputs.items():
            if assertion.observed is output:
                model = format_expression(context, context.fitted)
                queries = format_value(context.queries.value)
                return f"evaluate({model}, {queries})[{name!r}]", True
    if any(assertion.observed is call for call in calls):
        return format_expression(context, assertion.observed), True
    # A value derived from an output is shown with that output's call, which includes the queries.
    operand_ids = {id(operand) for operand in collect_operands([assertion.observed])}
    source_call = next((call for call in calls if id(call) in operand_ids), context.fitted)
    return format_expression(context, source_call), False


def format_stored_value(value: Any) -> str:
    """Return a nonempty printable string unchanged, and any other `value` as a literal."""
    is_plain_text = isinstance(value, str) and value.isprintable() and value
    return value if is_plain_text else render_literal(value)


def format_failure_message(
    failure: Failure, call: str, is_call_result: bool = False, pair_values: str = ""
) -> str:
    """Return the multi-line message for `failure`, which shows the source text `call`.

    `is_call_result` means that `call` returns the observed value. The observed expression gets a
    separate line if `is_call_result` is False, or if only one entry of the value is shown.
    `pair_values` is the result of `format_pair_values`.
    """
    title = f"FAILED {failure.check}   {failure.subject}"
    if failure.defect:
        title += f"   known defect {failure.defect} {DEFECTS[failure.defect].link}".rstrip()
    lines = [title, f"  {call}"]
    if failure.details:
        hint_lines = [f"  hint      {failure.hint}"] if failure.hint else []
        return "\n".join([*lines, *failure.details, *hint_lines])
    is_single_entry = failure.at and not isinstance(failure.observed, list)
    if is_single_entry or not is_call_result:
        lines.append(f"  in        {failure.what}{failure.at if is_single_entry else ''}")
    bound_note = "" if failure.bound is None else f"   allowed error {failure.bound:.3g}"
    lines.append(f"  observed  {format_stored_value(failure.observed)}")
    lines.append(f"  expected  {format_stored_value(failure.expected)}{bound_note}")
    if pair_values:
        lines.append(f"  pairs     {pair_values}")
    if failure.hint:
        lines.append(f"  hint      {failure.hint}")
    return "\n".join(lines)
