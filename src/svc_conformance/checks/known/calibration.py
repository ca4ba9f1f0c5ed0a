"""The known defects of `CalibratedClassifierCV`. docs/known-defects.md shows each."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ...case import Case
from ...expressions.expression import build_call, build_constant, build_remote
from ...remote.calibrated_fits import drop_sample_weights, encode_labels
from ...solver.calibrators import MAX_UNSCALED_SCORE
from ...subjects.session import ResultUnavailable
from ..calibrated import (
    HELD_OUT_FIT_DATA,
    MAX_SIGMOID_LOGIT,
    MAX_SIGMOID_SCORE,
    PRIOR_WEIGHTS,
    TEMPERATURE_FIT_DATA,
    CalibratedFit,
)
from ..context import CheckContext
from .defect import add_corrections, add_expected_error, register_defect

# 1 - p is 0 beyond a logit of 36.7, and a line search may try five times its last step.
SATURATED_LOGIT = 7


def has_calibrated_fit(context: CheckContext, fit_pattern: str) -> bool:
    """Return whether `context` has attempted a CalibratedFit whose name matches `fit_pattern`."""
    names = [*context.session.executed, *context.session.call_errors]
    return any(re.fullmatch(fit_pattern, name) for name in names)


def correct_fit_data(
    context: CheckContext, fit_pattern: str, data_name: str, transform: Callable[..., Any]
) -> CheckContext:
    """Return a copy of `context` in which the data `data_name` passes through `transform`.

    In the copy, a CalibratedFit whose name matches `fit_pattern` may raise if the direct fits on
    the transformed data raise too, or have no solution.
    """
    assert context.requested_case is not None
    adjusted = add_corrections(context, {data_name: build_remote(transform)})
    message = "" if context.profile.adapter_classes else "ValueError"
    for name in list(filter(re.compile(fit_pattern).fullmatch, context.session.call_errors)):
        method, _, suffix = name.partition("_")
        fit = CalibratedFit(adjusted, context.requested_case, method, suffix == "ensemble")
        with suppress(ResultUnavailable):
            if fit.has_solution:
                continue
        adjusted = add_expected_error(adjusted, rf"{name}|responses_\d+", message)
    return adjusted


@register_defect("unweighted-priors", "<1.0.1", is_silent=True)
def adjust_for_unweighted_priors(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """A sigmoid calibrator counts rows for Platt's targets, and ignores their sample weights."""
    if case.sample_weight is not None and has_calibrated_fit(context, "sigmoid_[a-z]+"):
        yield add_corrections(context, {PRIOR_WEIGHTS: lambda w: build_call(np.ones_like, w)})


@register_defect("unweighted-folds", ">=0.24,<1.0.1", is_silent=True)
def adjust_for_unweighted_folds(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """With `ensemble=False`, the fits that give the held-out values ignore the sample weights."""
    if case.sample_weight is not None and has_calibrated_fit(context, "[a-z]+_single"):
        yield correct_fit_data(context, "[a-z]+_single", HELD_OUT_FIT_DATA, drop_sample_weights)


@register_defect("unscaled-sigmoid", "<1.3.1", is_silent=True)
def adjust_for_unscaled_sigmoid(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """On large decision values, the fit of a sigmoid calibrator stops short of its optimum."""
    if has_calibrated_fit(context, "sigmoid_[a-z]+"):
        limit = build_constant(MAX_UNSCALED_SCORE)
        yield add_corrections(context, {MAX_SIGMOID_SCORE: lambda _: limit})


@register_defect("saturated-sigmoid", "<1.4", is_silent=True)
def adjust_for_saturated_sigmoid(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """A sigmoid calibrator's loss takes log(1 - p), so its fit stops where a p comes close to 1."""
    if has_calibrated_fit(context, "sigmoid_[a-z]+"):
        limit = build_constant(SATURATED_LOGIT)
        yield add_corrections(context, {MAX_SIGMOID_LOGIT: lambda _: limit})


def expect_encoded_labels(
    context: CheckContext, case: Case, fit_pattern: str, data_name: str
) -> Iterator[CheckContext]:
    """Yield a copy of `context` in which the labels of the data `data_name` are class indices.

    Yields nothing unless the `class_weight` of `case` is a dict, and a fit whose name matches
    `fit_pattern` was attempted.
    """
    has_dict = isinstance(case.get_param("class_weight"), dict)
    if has_dict and has_calibrated_fit(context, fit_pattern):
        yield correct_fit_data(context, fit_pattern, data_name, encode_labels)


@register_defect("held-out-class-weight", ">=0.24", is_silent=True)
def adjust_for_held_out_class_weight(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """With `ensemble=False`, the folds are fitted on class indices, which `class_weight` misses."""
    yield from expect_encoded_labels(context, case, "[a-z]+_single", HELD_OUT_FIT_DATA)


@register_defect("temperature-class-weight", ">=1.8", is_silent=True)
def adjust_for_temperature_class_weight(
    context: CheckContext, case: Case
) -> Iterator[CheckContext]:
    """Temperature scaling fits on class indices, so a `class_weight` dict misses its labels."""
    yield from expect_encoded_labels(context, case, "temperature_[a-z]+", TEMPERATURE_FIT_DATA)
