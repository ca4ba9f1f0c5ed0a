"""The attributes of a case's fitted model, to which the conditions of a fault can refer.

They come from values that the properties have fetched already. The subject computes those values,
so a fault can change them, and no acceptance record refers to them.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..checks.context import CheckContext
from ..reference.decision import count_votes
from ..solver.problem import compute_row_weights
from ..subjects.session import ResultUnavailable
from .attributes import CaseAttributes

MODEL_PREFIX = "fitted "  # of each attribute's name; the `when` line omits it
BOUND_TOLERANCE = 1e-6  # relative; allows for a multiplier that was rounded to float32


@np.errstate(all="ignore")
def compute_model_attributes(context: CheckContext) -> CaseAttributes:
    """Return the attributes of the fitted model in `context`, by name.

    An attribute is omitted if the fit failed, or if the subject's value is missing or malformed.
    """
    attributes: CaseAttributes = {}
    for generate in (generate_support_counts, generate_solver_state, generate_output_flags):
        with suppress(ResultUnavailable):
            attributes.update((MODEL_PREFIX + name, value) for name, value in generate(context))
    return attributes


def generate_support_counts(context: CheckContext) -> Iterator[tuple[str, str | float]]:
    """Yield (name, value) for the numbers of support vectors: in all, per class, and at bound."""
    dual_coef, _, n_support = (attribute.value for attribute in context.libsvm_attributes)
    support = context.support_.value
    case = context.case
    assert case is not None
    yield "support vectors", float(len(support))
    yield "fewest support vectors of a class", float(n_support.min())
    yield "most support vectors of a class", float(n_support.max())
    if len(support) == len(case.X):
        yield "every row is a support vector", ""
    comparison = "more" if len(support) > case.X.shape[1] else "no more"
    yield f"{comparison} support vectors than features", ""
    if case.estimator == "SVC":  # a NuSVC's multipliers are rescaled by an unpublished factor
        upper_bound = case.get_param("C") * compute_row_weights(case)[support]
        is_bounded = np.abs(dual_coef).max(axis=0) >= upper_bound * (1 - BOUND_TOLERANCE)
        yield "support vectors at their bound", float(is_bounded.sum())
        yield "free support vectors", float((~is_bounded).sum())


def generate_solver_state(context: CheckContext) -> Iterator[tuple[str, str | float]]:
    """Yield (name, value) for `fit_status_`, and for the largest entry of `n_iter_`."""
    yield "fit_status_", "1" if context.fit_status_.value.any() else "0"
    yield "iterations", float(context.n_iter_.value.max(initial=0))


def generate_output_flags(context: CheckContext) -> Iterator[tuple[str, str]]:
    """Yield (flag, "") for a zero decision value, and for tied votes, on any query of `context`."""
    output = "ovr" if context.n_classes == 2 and "ovr" in context.outputs else "ovo"
    if output not in context.outputs:
        return
    pair_values = context.get_output(output).value
    if not pair_values.all():
        yield "a decision value of zero", ""
    if context.n_classes > 2:
        votes = np.sort(count_votes(pair_values > 0, context.n_classes))
        if (votes[:, -1] == votes[:, -2]).any():
            yield "a tie in the votes", ""
