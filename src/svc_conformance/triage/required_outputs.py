"""Which outputs a subject must return on one case, and whether each was decided."""

from collections.abc import Collection, Iterator

import numpy as np

from ..case import Case
from ..checks.context import CheckContext
from ..checks.evaluation import CaseResult
from ..subjects.session import ResultUnavailable
from .output_coverage import BINARY, MULTICLASS, OutputCell, OutputResult, OutputState

CHECK_BY_OUTPUT = {
    "ovo": "one-vs-one",
    "ovr": "one-vs-rest",
    "predict": "predict",
    "break_ties": "break-ties",
    "proba": "probability",
    "log_proba": "log-probability",
}
DECISION_SHAPES = ("ovo", "ovr")


def has_fitted_model(context: CheckContext) -> bool:
    """Return whether the fit in `context` succeeded, with support vectors and finite intercepts.

    A port is called only on such a model.
    """
    try:
        return bool(context.support_.value.size and np.isfinite(context.intercept_.value).all())
    except ResultUnavailable, TypeError:
        return False


def get_required_outputs(context: CheckContext) -> list[str]:
    """Return the names of the outputs that the subject must return for the model in `context`.

    These are the declared outputs that the model's parameters enable. Probabilities may replace
    decision values, since a format such as ONNX has one score output.
    """
    outputs = [name for name in context.list_active_outputs() if name in context.profile.features]
    return [name for name in outputs if not ("proba" in outputs and name in DECISION_SHAPES)]


def classify_outputs(
    case: Case, result: CaseResult, selected_checks: Collection[str]
) -> Iterator[OutputResult]:
    """Yield the state of each required output whose check is among `selected_checks`."""
    context = result.context
    # A failure or a known defect is reported as such, and may leave no output to decide.
    if result.get_failures() or result.known_defects or not has_fitted_model(context):
        return
    is_binary = context.n_classes == 2
    for output in get_required_outputs(context):
        is_single_column = is_binary and output in DECISION_SHAPES  # the shapes are then the same
        check = "binary" if is_single_column else CHECK_BY_OUTPUT[output]
        if check not in selected_checks:
            continue
        state: OutputState = "undecided"
        if result.error_ratios.get(check) is not None:
            state = "decided"
        elif not context.profile.exposes_estimator and output not in context.outputs:
            state = "omitted"
        kernel = "callable" if case.is_callable else case.kernel
        container = "sparse" if case.is_sparse() else "dense"
        class_count = BINARY if is_binary else MULTICLASS
        yield OutputCell(output, kernel, case.estimator, container, class_count), state
