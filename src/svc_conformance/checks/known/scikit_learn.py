"""The known defects of scikit-learn. docs/known-defects.md shows each on its witness."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import neg
from typing import Any

import numpy as np
from packaging.version import Version

from ...case import Array, Case
from ...expressions.expression import Expression, build_call, build_constant
from ...reference.arrays import to_dense
from ...reference.bounds.gamma import compute_variance_errors
from ...reference.kernels import GAMMA_KERNELS, compute_variance
from ...remote.estimators import get_resolved_gamma
from ...solver.guarantees import iterate_pair_rows
from ...solver.problem import compute_class_weights
from ...subjects.session import CallError
from ..assertions import are_equal
from ..context import CheckContext
from ..formats import NUMERIC_KINDS, find_format_error
from ..rejections import NOT_FINITE, classify_rejection, compute_nu_excess
from ..remote_estimator import Correction
from ..variable_names import (
    EARLIER_MODEL,
    EXTRA_WEIGHT_OUTCOME,
    FITTED_MODEL,
    MEMORY_MAPPED_MODEL,
    PREDICTION_ROW_INDICES,
    RECONFIGURED_MODEL,
    REJECTED_OUTCOME,
    format_member_variable,
)
from .defect import (
    add_corrections,
    add_expected_error,
    expect_existing_errors,
    get_estimator_state,
    register_defect,
    replace_case,
)

ISSUE_URL = "https://github.com/scikit-learn/scikit-learn/issues/"
# Patterns for the variable names of calls.
FIT_CALL = FITTED_MODEL
OTHER_CALLS = f"(?!{FITTED_MODEL}$).*"


def expect_not_finite_rejection(context: CheckContext) -> CheckContext:
    """Return a copy of `context` that treats the fit as having raised a NOT_FINITE ValueError.

    The copy ignores the exceptions of all other calls.
    """
    rejection = CallError(context.fitted, "raised", f"ValueError: {NOT_FINITE}")
    return replace(add_expected_error(context, OTHER_CALLS, ""), intended_rejection=rejection)


def expect_not_finite_error(context: CheckContext) -> Iterator[CheckContext]:
    """Yield a copy of `context` that ignores the fit's error, if the reason is NOT_FINITE."""
    rejection = context.intended_rejection or context.session.call_errors.get(FITTED_MODEL)
    if rejection and classify_rejection(context, rejection) == NOT_FINITE:
        yield add_expected_error(context, FIT_CALL, "ValueError")


def build_substitution(wrong_value: object, correct_value: object) -> Correction:
    """Return a Correction that maps `wrong_value` to `correct_value`, and no other value."""
    return lambda result: (
        build_constant(correct_value) if are_equal(result.value, wrong_value) else result
    )


@register_defect("model-of-nans", "<1.1", is_silent=True)
def adjust_for_model_of_nans(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """A fit that has no finite solution returns a model of NaNs, and is not rejected."""
    values = [context.get_attribute(name).value for name in ("dual_coef_", "intercept_")]
    if not all(value is None or np.isfinite(value).all() for value in values):
        yield expect_not_finite_rejection(context)


@register_defect("empty-sparse-fit", "<0.22")
def adjust_for_empty_sparse_fit(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """A sparse fit that ends without support vectors divides by zero."""
    if not case.is_sparse():
        return
    for adjusted in expect_existing_errors(context, FIT_CALL, "ZeroDivisionError"):
        if case.get_param("max_iter") == 0 or case.get_param("tol") > 2:
            yield adjusted
        yield expect_not_finite_rejection(adjusted)


@register_defect("infinite-c", ">=1.2,<1.5.2")
def adjust_for_infinite_c(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """`C=inf`, the hard margin, is rejected, although earlier and later releases take it."""
    if case.get_param("C") == np.inf:
        yield from expect_existing_errors(
            context, FIT_CALL, "InvalidParameterError: The 'C' parameter of SVC"
        )


@register_defect("strided-sample-weight")
def adjust_for_strided_sample_weight(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """Float64 sample weights that are not contiguous, such as a table's column, are rejected."""
    is_strided = {"strided", "backwards"} & set(case.get_form("sample_weight"))
    if is_strided and case.sample_weight is not None and case.sample_weight.dtype == np.float64:
        yield from expect_existing_errors(
            context, FIT_CALL, "ValueError: ndarray is not C-contiguous"
        )


@register_defect("read-only-unsorted")
def adjust_for_read_only_unsorted(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """A read-only CSR matrix with unsorted indices is rejected, as they are sorted in place."""
    # A callable kernel gets X untouched, until a probe queries the model on its training rows.
    # Before such kernels took text, the fit still cast X to float64.
    is_cast = "kernels on text" not in context.profile.features and case.X.dtype != np.float64
    call_patterns = {
        "X": OTHER_CALLS if case.is_callable and not is_cast else FIT_CALL,
        "queries": OTHER_CALLS,
    }
    affected_calls = "|".join(
        pattern
        for argument, pattern in call_patterns.items()
        if {"unsorted", "read_only"} <= set(case.get_form(argument))
    )
    yield from expect_existing_errors(context, affected_calls, r"ValueError: \w+ base is read-only")


@register_defect("list-has-no-shape", ">=0.23")
def adjust_for_list_has_no_shape(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """With a callable kernel and a list as X, too many sample weights raise AttributeError."""
    if case.is_callable and {"as_list", "as_documents"} & set(case.get_form("X")):
        error = "AttributeError: 'list' object has no attribute 'shape'"
        correction = build_substitution(error, REJECTED_OUTCOME)
        yield add_corrections(context, {EXTRA_WEIGHT_OUTCOME: correction})


@register_defect("numeric-string-class-weight", ">=1.9,<1.10")
def adjust_for_numeric_string_class_weight(
    context: CheckContext, case: Case
) -> Iterator[CheckContext]:
    """`class_weight` is rejected for labels that are strings of digits."""
    weights = case.get_param("class_weight")
    labels = weights if isinstance(weights, dict) else ()
    if any(isinstance(label, str) and label.strip().isdigit() for label in labels):
        yield from expect_existing_errors(
            context, FIT_CALL, "ValueError: The classes, .* not in class_weight"
        )


@register_defect("categorical-booleans")
def adjust_for_categorical_booleans(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """Boolean labels in a pandas categorical come back as floats, or are rejected."""
    if case.y.dtype == bool and "as_categories" in case.get_form("y"):
        yield replace_case(context, y=case.y.astype(float))
        if context.profile.release < Version("1.2"):
            yield from expect_existing_errors(context, FIT_CALL, "ValueError: Unknown label type")


@register_defect("stale-feature-count", ">=0.23")
def adjust_for_stale_feature_count(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """A second fit with a callable kernel keeps the first fit's `n_features_in_` and names."""
    if case.is_callable and RECONFIGURED_MODEL in context.session.executed:
        earlier_attributes = context.get_attributes(context.session.executed[EARLIER_MODEL])
        corrections = {}
        for name in ("n_features_in_", "feature_names_in_"):
            variable = format_member_variable(RECONFIGURED_MODEL, name)
            corrections[variable] = build_substitution(earlier_attributes[name].value, None)
        yield add_corrections(context, corrections)


@register_defect("nusvc-class-weight", link=ISSUE_URL + "30332", is_silent=True)
def adjust_for_nusvc_class_weight(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """NuSVC reports `class_weight_`, but trains without it."""
    if case.estimator == "NuSVC" and case.get_param("class_weight"):
        weights = compute_class_weights(case)
        rtol = 9 * context.training_precision.unit_roundoff

        def replace_with_ones(reported: Expression) -> Expression:
            is_correct = reported.value.shape == weights.shape
            is_correct = is_correct and np.allclose(reported.value, weights, rtol, 0)
            return build_call(np.ones_like, reported) if is_correct else reported

        yield add_corrections(
            replace_case(context, params={"class_weight": None}),
            {"class_weight_": replace_with_ones},
        )


@register_defect("zero-class-weight")
def adjust_for_zero_class_weight(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """A class weight of zero gives an infinite intercept, and the fit is rejected."""
    if case.estimator == "SVC" and ((context.problem.per_sample_C == 0) & (case.weights > 0)).any():
        yield from expect_not_finite_error(context)


@register_defect("weightless-class", link=ISSUE_URL + "5150", is_silent=True)
def adjust_for_weightless_class(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """A class whose rows all have weight zero is dropped by libsvm, but stays in `classes_`."""
    classes = case.classes
    has_weight = np.bincount(case.class_index, case.weights) > 0
    if has_weight.all():
        return
    if case.is_sparse() and context.stores_support_vectors:
        yield from expect_existing_errors(
            context, FIT_CALL, "ValueError: indices and data should have the same"
        )
    reported = context.get_attribute("classes_")
    if (
        not are_equal(reported.value, classes)
        or np.shape(context.class_weight_.value) != has_weight.shape
    ):
        return

    def correct_labels(labels: Expression) -> Expression:
        """Return `labels` remapped, since libsvm indexes only the classes with positive weight."""
        if not np.isin(labels.value, classes[: has_weight.sum()]).all():
            return build_constant(np.zeros(0))
        return reported[has_weight][reported.searchsorted(labels)]

    corrections: dict[str, Correction] = {"predict": correct_labels}
    corrections |= dict.fromkeys(["classes_", "class_weight_"], lambda values: values[has_weight])
    if has_weight.sum() == 2:  # the sign convention for two classes depends on `len(classes_)`
        corrections |= dict.fromkeys(["dual_coef_", "intercept_", "coef_"], neg)
        corrections["ovo"] = lambda ovo: -ovo.squeeze(1) if ovo.value.shape[1:] == (1,) else ovo[:0]
    # The dropped rows move to a remaining class, where their zero weight has no effect.
    y = np.where(has_weight[case.class_index], case.y, classes[has_weight][0])
    weights = dict(
        zip(classes[has_weight].tolist(), compute_class_weights(case)[has_weight], strict=True)
    )
    context = replace_case(
        context, y=y, params={"class_weight": weights} if case.get_param("class_weight") else {}
    )
    # One-vs-rest reads pairs that do not exist.
    context = add_expected_error(
        context, OTHER_CALLS, r"IndexError: index \d+ is out of bounds for axis 1 "
    )
    yield add_corrections(context, corrections)


@register_defect("empty-sparse-model", ">=0.22")
def adjust_for_empty_sparse_model(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """Without support vectors, a sparse model's `dual_coef_` has one row for any class count."""
    is_empty = case.is_sparse() and np.shape(context.get_attribute("dual_coef_").value) == (1, 0)
    if is_empty and context.n_classes >= 2:
        n_pairs = context.shapes["intercept_"][0]
        corrections: dict[str, Correction] = {
            "dual_coef_": lambda row: row.repeat(context.n_classes - 1, axis=0),
            "coef_": lambda row: row if row.value is None else row.repeat(n_pairs, axis=0),
        }
        yield add_corrections(context, corrections)


@register_defect(
    "zero-weight-support",
    link="https://github.com/scikit-learn/scikit-learn/pull/27763",
    is_silent=True,
)
def adjust_for_zero_weight_support(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """`support_` counts only rows of positive weight, and so precomputed kernels misread."""
    weighted_rows = build_constant(np.flatnonzero(case.weights > 0))
    row_count = len(weighted_rows.value)
    if row_count < len(case.y):
        support = context.support_
        if support.value.dtype.kind == "i" and np.isin(support.value, range(row_count)).all():
            corrections: dict[str, Correction] = {
                "support_": weighted_rows.__getitem__,
                PREDICTION_ROW_INDICES: lambda _: support,
            }
            yield add_corrections(context, corrections)


def fetch_gamma(context: CheckContext) -> Any:
    """Return the subject's resolved gamma, or None if its private attribute is not a number."""
    gamma = get_estimator_state(context, get_resolved_gamma)
    return None if find_format_error(gamma, NUMERIC_KINDS, (0,)) else gamma


def uses_scale_gamma(case: Case) -> bool:
    return case.get_param("gamma") == "scale" and case.kernel in GAMMA_KERNELS


def adopt_subject_gamma(
    context: CheckContext, case: Case, max_variance_error: float
) -> Iterator[CheckContext]:
    """Yield a copy of `context` with the subject's gamma, if it differs from the expected gamma.

    Yields nothing unless an absolute error of `max_variance_error` in the variance of `case.X`
    explains the subject's gamma.
    """
    X = to_dense(case.X)
    gamma = fetch_gamma(context)
    kernel = context.kernel
    tolerance = min(kernel.gamma_error, 1e-12) * kernel.gamma
    if gamma is not None and abs(gamma - kernel.gamma) > tolerance:
        implied_variance = 1 / (X.shape[1] * gamma)
        variance = compute_variance(X)
        may_round_to_zero = gamma == 1 and variance <= max_variance_error
        if abs(implied_variance - variance) <= max_variance_error or may_round_to_zero:
            yield replace_case(context, params={"gamma": float(gamma)})


@register_defect("sparse-variance-negative", ">=0.20")
def adjust_for_sparse_variance_negative(
    context: CheckContext, case: Case
) -> Iterator[CheckContext]:
    """The variance of nearly constant sparse data comes out negative, and the fit is rejected."""
    X = to_dense(case.X)
    if case.is_sparse() and case.get_param("gamma") == "scale":
        for adjusted in expect_existing_errors(context, FIT_CALL, "ValueError: (b')?gamma < 0"):
            gamma = fetch_gamma(context)
            implied_variance = np.inf if gamma is None else 1 / (X.shape[1] * gamma)
            if compute_variance(X) - sum(compute_variance_errors(X)) <= implied_variance < 0:
                yield adjusted


@register_defect("constant-data-gamma", ">=0.20", is_evident=True, is_silent=True)
def adjust_for_constant_data_gamma(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """On constant data, rounding defeats the guard against zero variance, and gamma is huge."""
    X = to_dense(case.X)
    # Dense values with float32's digits add up without rounding in float64.
    has_exact_sums = not case.is_sparse() and are_equal(X.astype(np.float32), X)
    if uses_scale_gamma(case) and X.min() == X.max() and not has_exact_sums:
        two_pass_error, cancellation_error = compute_variance_errors(X)
        yield from adopt_subject_gamma(
            context, case, two_pass_error + case.is_sparse() * cancellation_error
        )


@register_defect("sparse-variance-cancels", ">=0.20", is_evident=True, is_silent=True)
def adjust_for_sparse_variance_cancels(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """For sparse data far from zero, `gamma="scale"` loses its digits to E[x²] - E[x]²."""
    if uses_scale_gamma(case) and case.is_sparse() and case.X.min() < case.X.max():
        yield from adopt_subject_gamma(
            context, case, sum(compute_variance_errors(to_dense(case.X)))
        )


def split_into_halves(rows: Array) -> Array:
    """Return `[rows / 2, rows / 2]` side by side, as libsvm reads duplicate sparse entries."""
    return np.hstack([rows / 2, rows / 2])


def pad_with_zero_columns(rows: Array) -> Array:
    """Return `rows` zero-padded to twice its column count, the width of `split_into_halves`."""
    return np.hstack([rows, np.zeros_like(rows)])


def build_widening_correction(widen_rows: Callable[[Array], Array]) -> Correction:
    return lambda rows: build_call(widen_rows, rows) if np.ndim(rows.value) == 2 else rows


@register_defect("duplicate-entries", is_silent=True)
def adjust_for_duplicate_entries(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """Duplicate sparse entries are not summed: libsvm takes them for separate features."""
    X_has_duplicates = "duplicates" in case.get_form("X")
    queries_have_duplicates = "duplicates" in case.get_form("queries")
    if not context.stores_support_vectors or not (X_has_duplicates or queries_have_duplicates):
        return
    # The added columns must not change gamma, so the subject's value is used, if it is correct.
    kernel = context.kernel
    subject_gamma = fetch_gamma(context)
    gamma = kernel.gamma if subject_gamma is None else float(subject_gamma)
    if kernel.name != "linear" and abs(gamma - kernel.gamma) > kernel.gamma_error * kernel.gamma:
        return
    # Some conversions sum the entries on the way, so each argument may or may not be affected.
    summed = [pad_with_zero_columns]
    split_or_summed = [split_into_halves, pad_with_zero_columns]
    for widen_X in split_or_summed if X_has_duplicates else summed:
        for widen_queries in split_or_summed if queries_have_duplicates else summed:
            X = widen_X(to_dense(case.X))
            queries = widen_queries(to_dense(case.queries))
            corrections: dict[str, Correction] = {
                "support_vectors_": build_widening_correction(widen_X),
                "coef_": build_widening_correction(widen_X),
                "n_features_in_": lambda n_features: n_features * 2,
                "shape_fit_": lambda shape: shape * [1, 2],
            }
            adjusted = replace_case(context, X=X, queries=queries, params={"gamma": gamma})
            yield add_corrections(adjusted, corrections)


@register_defect("nu-at-limit")
def adjust_for_nu_at_limit(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """NuSVC finds no model at the largest feasible nu, which is 1 for balanced classes."""
    if case.estimator == "NuSVC":
        excess, error_bound = compute_nu_excess(context)
        if abs(excess) <= error_bound:
            yield from expect_not_finite_error(context)


@register_defect("stopped-while-shrunk")
def adjust_for_stopped_while_shrunk(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """A NuSVC that reaches `max_iter` with rows removed by shrinking can be rejected."""
    if case.estimator == "NuSVC" and case.get_param("shrinking"):
        for adjusted in expect_not_finite_error(context):
            # Shrinking starts after as many steps as the pair has rows, or after 1000.
            shrinking_start = min(
                1000, *(len(rows) for _, rows in iterate_pair_rows(context.problem))
            )
            can_stop = case.get_param("max_iter") > shrinking_start and not context.must_converge
            status = (
                get_estimator_state(context, getattr, "fit_status_", None) if can_stop else None
            )
            if not find_format_error(status, NUMERIC_KINDS, (0,)) and status == 1:
                yield adjusted


@register_defect("memory-mapped-probability", ">=1.3")
def adjust_for_memory_mapped_probability(
    context: CheckContext, case: Case
) -> Iterator[CheckContext]:
    """`predict_proba` raises on a memory-mapped model."""
    message = "ValueError: buffer source array is read-only"
    calls = [format_member_variable(MEMORY_MAPPED_MODEL, name) for name in ("proba", "log_proba")]
    yield from expect_existing_errors(context, "|".join(calls), message)
