"""Validation of cases, so that invalid input is never reported as a failure of the subject."""

import sys
from collections.abc import Callable, Iterator
from itertools import pairwise
from math import inf, isfinite
from typing import Any

import numpy as np

from .case import ARGUMENTS, ESTIMATORS, NOT_A_PARAMETER_OF, Case
from .reference.kernels import KERNEL_NAMES
from .remote import conversions
from .remote.estimators import CALLABLES
from .solver.problem import compute_row_weights

KERNELS = (*KERNEL_NAMES, *CALLABLES)
STEPS_BY_ARGUMENT = {
    argument: {*conversions.STEPS, *conversions.SPARSE_CONTAINERS} for argument in ARGUMENTS
}
STEPS_BY_ARGUMENT |= {"params": {*conversions.SCALAR_STEPS}, "settings": {*conversions.SETTINGS}}

# Checking a case takes memory in proportion to its largest matrix.
MAX_ROWS = 4000
MAX_MATRIX_SIZE = 16_000_000
MAX_FORM_STEPS = 8  # each step nests one more call in the expression that the subject evaluates
# The number of dimensions that a step requires of its argument.
NDIM_BY_STEP = dict.fromkeys(["as_column", "as_categories"], 1)
NDIM_BY_STEP |= dict.fromkeys(["as_documents", "as_mixed_pandas", "as_numbered_pandas"], 2)


def is_float_compatible(value: Any) -> bool:
    """Return whether `value` is a float, or an int that converts to one without overflow."""
    return type(value) is float or (type(value) is int and abs(value) <= sys.float_info.max)


def create_number_validator(is_in_range: Callable[[float], bool]) -> Callable[[Any], bool]:
    """Return a predicate that accepts a float or an int for which `is_in_range` is true."""
    return lambda value: is_float_compatible(value) and is_in_range(value)


def create_integer_validator(minimum: int) -> Callable[[Any], bool]:
    """Return a predicate that accepts an int from `minimum` to 2**31 - 1."""
    return lambda value: type(value) is int and minimum <= value < 2**31


def is_boolean(value: Any) -> bool:
    return type(value) is bool


is_non_negative = create_number_validator(lambda x: 0 <= x < inf)
PARAMETER_VALIDATORS: dict[str, Callable[[Any], bool]] = {
    "C": create_number_validator(lambda x: x > 0),
    "nu": create_number_validator(lambda x: 0 < x <= 1),
    "kernel": lambda x: x in (*KERNEL_NAMES, *CALLABLES.values()),
    "degree": create_integer_validator(0),
    "gamma": lambda x: x in ("scale", "auto") or is_non_negative(x),
    "coef0": create_number_validator(isfinite),
    "shrinking": is_boolean,
    "probability": is_boolean,
    "tol": create_number_validator(lambda x: 0 < x < inf),
    "cache_size": create_number_validator(lambda x: 0 < x < inf),
    "class_weight": lambda x: (
        x in (None, "balanced") or (type(x) is dict and all(map(is_non_negative, x.values())))
    ),
    "verbose": is_boolean,
    "max_iter": create_integer_validator(-1),
    "decision_function_shape": lambda x: x in ("ovo", "ovr"),
    "break_ties": is_boolean,
    "random_state": lambda x: type(x) is int and 0 <= x < 2**32,
}


def find_validation_error(case: Case) -> str | None:
    """Return the first validation error of `case`, or None if it is valid."""
    for find_errors in (find_array_errors, find_parameter_errors, find_form_errors):
        for reason in find_errors(case):
            return reason
    return None


def find_array_errors(case: Case) -> Iterator[str]:
    """Yield a message for each error in the arrays of `case`.

    Consume only the first message: each condition assumes that the preceding conditions hold.
    """
    X = case.X
    y = case.y
    queries = case.queries
    weight = case.sample_weight
    for name, array, ndim in [("X", X, 2), ("queries", queries, 2), ("sample_weight", weight, 1)]:
        if array is not None and (array.ndim != ndim or not array.size):
            yield f"{name} must have {ndim} dimensions, none empty, but has shape {array.shape}"
        if array is not None and not (array.dtype.kind in "biuf" and np.isfinite(array).all()):
            yield f"{name} must contain only finite numbers"
    if y.shape != X.shape[:1] or (weight is not None and weight.shape != y.shape):
        yield f"X has {len(X)} rows, so y and sample_weight must have the same length"
    if queries.shape[1] != X.shape[1]:
        yield f"X has {X.shape[1]} columns and queries has {queries.shape[1]}"
    if y.dtype.kind not in "biufU" or (y.dtype.kind == "f" and (y % 1 != 0).any()):
        yield "labels must be integers, booleans or strings"
    if weight is not None and (weight < 0).any():
        yield "sample weights must not be negative"
    max_matrix_size = max(len(X), len(queries)) * max(X.shape[1], len(case.classes) ** 2)
    if len(X) > MAX_ROWS or max(max_matrix_size, len(X) * len(queries)) > MAX_MATRIX_SIZE:
        yield f"a case is limited to {MAX_ROWS:,} rows and matrices of {MAX_MATRIX_SIZE:,} entries"


def find_parameter_errors(case: Case) -> Iterator[str]:
    """Yield a message for each error in the estimator name and the parameters of `case`.

    Consume only the first message: each condition assumes that the preceding conditions hold.
    """
    if case.estimator not in ESTIMATORS:
        yield f"unknown estimator {case.estimator!r}"
    for name, value in case.params.items():
        if name not in PARAMETER_VALIDATORS or name == NOT_A_PARAMETER_OF[case.estimator]:
            yield f"{case.estimator} has no parameter {name!r}"
        if not PARAMETER_VALIDATORS[name](value):
            yield f"{name}={value!r} is outside the documented range"
    class_weight = case.get_param("class_weight")
    labels = set(case.classes.tolist())
    if type(class_weight) is dict and not (
        class_weight.keys() <= labels or class_weight.keys() >= labels
    ):
        yield "class_weight has a label that is not in y, and omits a label that is in y"
    if len(set(case.class_index[compute_row_weights(case) > 0].tolist())) < 2:
        yield "y must have at least two classes with positive weight"
    if case.get_param("C") == inf and type(class_weight) is dict and 0 in class_weight.values():
        yield "C=inf times a class weight of zero is undefined"
    if case.get_param("break_ties") and case.get_param("decision_function_shape") == "ovo":
        yield "break_ties=True requires decision_function_shape='ovr'"
    if case.get_param("probability") and "random_state" not in case.params:
        yield "probability=True requires a random_state, so that the case is reproducible"
    if case.kernel == "precomputed" and not np.array_equal(case.X, case.X.T):
        yield "a precomputed kernel must be square and symmetric"


def is_valid_step_order(previous: str, step: str) -> bool:
    """Return whether the conversion step `step` accepts the result of the step `previous`.

    Only the steps in LAYOUT_STEPS return an ndarray, which every step accepts.
    """
    if previous in conversions.SPARSE_CONTAINERS:
        return step == "read_only"
    if previous in conversions.NONCANONICAL_STEPS:
        chainable_steps = conversions.NONCANONICAL_STEPS - {"stored_zeros"}
        return step in conversions.SPARSE_CONTAINERS or step in chainable_steps
    return previous in conversions.LAYOUT_STEPS


def find_step_order_errors(argument: str, steps: tuple[str, ...]) -> Iterator[str]:
    """Yield a message for each conversion step in `steps` that cannot be applied to `argument`.

    Such a step would raise while the argument is built, which is not a failure of the subject.
    """
    ndim = 2 if argument in ("X", "queries") else 1
    for step in steps:
        if NDIM_BY_STEP.get(step, ndim) != ndim:
            yield f"{argument} cannot have the form {step!r}"
    for previous, step in pairwise(steps):
        if not is_valid_step_order(previous, step):
            yield f"in the form of {argument}, {step!r} cannot follow {previous!r}"


def find_form_errors(case: Case) -> Iterator[str]:
    """Yield a message for each error in `case.forms`, the conversion steps of each argument.

    Consume only the first message: each condition assumes that the preceding conditions hold.
    """
    for argument, steps in case.forms.items():
        if argument not in STEPS_BY_ARGUMENT:
            yield f"forms names the unknown argument {argument!r}"
        if len(steps) > MAX_FORM_STEPS:
            yield f"a form is limited to {MAX_FORM_STEPS} steps, but {argument} has {len(steps):,}"
        if not set(steps) <= STEPS_BY_ARGUMENT[argument]:
            yield f"unknown form {steps!r} for {argument!r}"
        if argument in ("y", "sample_weight") and case.is_sparse(argument):
            yield f"{argument} cannot have the sparse form {steps!r}"
        if argument in ARGUMENTS:
            yield from find_step_order_errors(argument, steps)
        if "as_documents" in steps and not case.is_callable:
            yield "the form 'as_documents' requires a callable kernel"
        if conversions.NONCANONICAL_STEPS & set(steps) and not case.is_sparse(argument):
            yield f"{argument} must be sparse to have the form {steps!r}"
        if "duplicates" in steps and getattr(case, argument).dtype != np.float64:
            yield "the form 'duplicates' requires float64, in which the split is exact"
    if case.is_sparse() and case.kernel == "precomputed":
        yield "a precomputed kernel cannot be sparse"
    if case.is_sparse("queries") and not case.is_sparse():
        yield "a model fitted on dense data does not accept sparse queries"
