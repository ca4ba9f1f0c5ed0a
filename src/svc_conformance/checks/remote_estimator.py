"""One fitted model in the subject, and the calls that a property can make on it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..case import Case
from ..expressions.cases import apply_form
from ..expressions.expression import UNKNOWN, Expression, build_call, build_constant, build_remote
from ..remote.conversions import SPARSE_CONTAINERS
from ..remote.estimators import CALLABLES, OUTPUTS, copy_with_params, read_attributes, to_ndarray
from ..subjects.capabilities import Profile
from ..subjects.session import CallError, ResultUnavailable, Session
from .backends import ESTIMATOR_BACKEND, PORT_BACKEND, Backend
from .formats import FORMATS, find_format_error
from .variable_names import format_member_variable

# Maps a value that a known defect distorts to the value that it represents.
type Correction = Callable[[Expression], Expression]

CORE_ATTRIBUTES = ("classes_", "support_", "n_support_", "intercept_", "class_weight_")
MALFORMED = build_constant(None)  # replaces an attribute that fails `check_format`


@dataclass(frozen=True, eq=False, kw_only=True)
class RemoteEstimator:
    """Calls are lazy and cached: each runs once, when a property first needs its result."""

    session: Session
    profile: Profile
    params: dict[str, Any]  # all of them, defaults included
    fitted: Expression  # the estimator, which stays in the subject
    arrays: dict[str, Expression]  # the values of X, y, sample_weight and queries, where known
    forms: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Each argument object that the subject received, with its key in `arrays`.
    passed_arguments: dict[Expression, str] = field(default_factory=dict)
    outputs: dict[str, Expression] = field(default_factory=dict)  # those fetched so far
    snapshots: dict[Expression, dict[str, Expression]] = field(default_factory=dict)
    # By the name of each malformed result, the call of `find_format_error` that rejects it.
    format_errors: dict[str, Expression] = field(default_factory=dict)
    requested_case: Case | None = None  # None for a saved model, whose training data is unknown

    # Known defects adjust the remaining fields.
    case: Case | None = None  # the case that the subject behaves as if it had received
    corrections: tuple[tuple[str, Correction], ...] = ()  # each with the name of its value
    expected_errors: tuple[tuple[str, str], ...] = ()  # patterns for a call's name and its error
    # The error that the fit should have raised, if it returned a model instead.
    intended_rejection: CallError | None = None

    @property
    def backend(self) -> Backend:
        return ESTIMATOR_BACKEND if self.profile.exposes_estimator else PORT_BACKEND

    def build_argument(self, name: str, rows: slice | None = None) -> Expression | None:
        """Return an expression that converts `arrays[name][rows]` to the format `forms[name]`.

        Returns None if `name` is not in `arrays`.
        """
        if name not in self.arrays:
            return None
        array = self.arrays[name] if rows is None else self.arrays[name][rows]
        return apply_form(array.with_value(UNKNOWN), self.forms.get(name, ()))

    def build_training_data(self) -> list[Expression | None]:
        """Return the results of `build_argument` for X, y and sample_weight."""
        return [self.build_argument(name) for name in ("X", "y", "sample_weight")]

    def store_remote(self, function: Any, *args: Any, name: str = "", **options: Any) -> Expression:
        """Assign `function(*args, **options)` to the variable `name` in the subject, lazily.

        Returns the variable as an Expression, without fetching its value.
        """
        remote = function if type(function) is Expression else build_remote(function)
        return self.session.store_remote(
            remote(*args, **options), name or f"{function.__name__}_result"
        )

    def call_remote(self, function: Any, *args: Any, name: str = "", **options: Any) -> Expression:
        """Run `function(*args, **options)` in the subject, and return the fetched result.

        The result is stored as the variable `name`, and known defects' `corrections` for `name` are
        applied to it.
        """
        remote = function if type(function) is Expression else build_remote(function)
        name = name or f"{function.__name__}_result"
        result = self.session.call_remote(remote(*args, **options), name)
        return self.apply_corrections(name, self.require_format(name, result))

    def check_format(self, name: str, result: Expression) -> bool:
        """Return whether `result` has the dtype kind and ndim that `FORMATS[name]` allows.

        A violation is recorded in `format_errors`, which the check `shapes` reports.
        """
        is_absent_attribute = name.endswith("_") and result.value is None
        if name not in FORMATS or is_absent_attribute:
            return True
        # A callable kernel takes any sequence as X, so its `shape_fit_` has any length.
        size = [2] if name == "shape_fit_" and self.params["kernel"] not in CALLABLES else []
        if not find_format_error(result.value, *FORMATS[name], *size):
            return True
        format_error = build_call(find_format_error, result, *FORMATS[name], *size)
        self.format_errors.setdefault(name, format_error)
        return False

    def require_format(self, name: str, result: Expression) -> Expression:
        """Return `result`, or raise ResultUnavailable if it violates `FORMATS[name]`."""
        if not self.check_format(name, result):
            raise ResultUnavailable
        return result

    def apply_corrections(self, name: str, value: Expression) -> Expression:
        """Return `value` after applying each function in `corrections` registered for `name`.

        A correction reverses the effect of a known defect on the value.
        """
        for corrected_name, correction in self.corrections:
            if corrected_name == name:
                value = correction(value)
        return value

    def get_attributes(self, model: Expression) -> dict[str, Expression]:
        """Return the fitted attributes of `model` by name, cached from the first call.

        An absent attribute has the value None.
        """
        if model not in self.snapshots:
            snapshot = self.session.call_remote(
                build_remote(read_attributes)(model),
                format_member_variable(model.name, "attributes"),
            )
            # Dense attributes need no conversion, which keeps a script short.
            is_dense = "X" in self.arrays and set(SPARSE_CONTAINERS).isdisjoint(
                self.forms.get("X", ())
            )
            dense_names = (
                (*CORE_ATTRIBUTES, "dual_coef_", "support_vectors_")
                if is_dense
                else CORE_ATTRIBUTES
            )
            self.snapshots[model] = {
                name: Expression(value, "{}." + name, model)
                if name in dense_names and value is not None
                else Expression(value, "{}(getattr({}, {}, None))", to_ndarray, model, name)
                for name, value in snapshot.value.items()
            }
        return self.snapshots[model]

    def list_active_outputs(self) -> list[str]:
        """Return the names of the outputs that `params` select: decision, label, probabilities."""
        label_output = "break_ties" if self.params["break_ties"] else "predict"
        probability_outputs = ["proba", "log_proba"] if self.params["probability"] else []
        return [self.params["decision_function_shape"], label_output, *probability_outputs]

    def get_method(self, output: str, model: Expression) -> Expression:
        """Return the method of `model` that computes `output`.

        If `output` requires other parameter values, the method is bound to a modified copy.
        """
        method_name, required_params = OUTPUTS[output]
        changes = {
            name: value for name, value in required_params.items() if self.params[name] != value
        }
        if changes:
            model = build_remote(copy_with_params)(model, **changes)
        method: Expression = getattr(model, method_name)
        return method

    def get_raw_output(self, output: str, rows: slice | None = None) -> Expression:
        """Return `output` for the queries at `rows`, or for all queries if `rows` is None.

        Known defects' `corrections` are not applied, and `shapes` is not checked.
        """
        if rows is None and output in self.outputs:
            return self.outputs[output]
        is_enabled = self.params["probability"] or not output.endswith("proba")
        if output not in self.profile.features or not is_enabled:
            raise ResultUnavailable
        self.get_attributes(self.fitted)  # the reference needs the state right after the fit
        value = self.backend.call_output(self, output, rows)
        self.require_format(output, value)
        return value if rows is not None else self.outputs.setdefault(output, value)

    def iterate_available(
        self, get_result: Callable[[str], Expression], *names: str
    ) -> Iterator[tuple[str, Expression]]:
        """Yield `(name, get_result(name))` for `names`, skipping each unavailable result."""
        for name in names:
            with suppress(ResultUnavailable):
                yield name, get_result(name)

    def __getattr__(self, name: str) -> Expression:
        """Return a fitted attribute, such as `svc.dual_coef_`, if it has its documented shape."""
        if not name.endswith("_") or name.startswith("_"):
            raise AttributeError(name)
        return self.require_shape(name, self.get_attribute(name))

    def get_output(self, name: str) -> Expression:
        """Return the output `name` for all queries, after known defects' `corrections`.

        Raises ResultUnavailable if the output does not have its documented shape.
        """
        return self.require_shape(name, self.apply_corrections(name, self.get_raw_output(name)))

    def decision_function(self, shape: str) -> Expression:
        return self.get_output(shape)

    def predict(self, break_ties: bool = False) -> Expression:
        return self.get_output("break_ties" if break_ties else "predict")

    def predict_proba(self) -> Expression:
        return self.get_output("proba")

    def predict_log_proba(self) -> Expression:
        return self.get_output("log_proba")

    def get_attribute(self, name: str) -> Expression:
        """Return the attribute `name` after known defects' `corrections`, without a shape check.

        An absent attribute has the value None. A malformed attribute raises ResultUnavailable.
        """
        if name == "coef_":
            coef = build_remote(getattr)(self.fitted, name, None)
            coef = self.require_format(
                name, self.session.call_remote(build_remote(to_ndarray)(coef), "coef")
            )
            return coef if coef.value is None else self.apply_corrections(name, coef)
        attribute = self.stored_attributes[name]
        if attribute is MALFORMED:
            raise ResultUnavailable
        return attribute

    @cached_property
    def stored_attributes(self) -> dict[str, Expression]:
        """The fitted attributes by name, after known defects' `corrections`.

        `coef_` is omitted, since the estimator computes it on access.
        """
        if self.intended_rejection:
            raise ResultUnavailable
        return {
            name: self.correct_attribute(name, value)
            for name, value in self.get_attributes(self.fitted).items()
        }

    def correct_attribute(self, name: str, attribute: Expression) -> Expression:
        """Return `attribute` after the known defects' `corrections` for `name`.

        Returns a None constant if the subject leaves `name` undefined, and MALFORMED if `attribute`
        violates `FORMATS[name]`.
        """
        if name in self.profile.undefined_attributes:
            return build_constant(None)
        if not self.check_format(name, attribute):
            return MALFORMED
        return attribute if attribute.value is None else self.apply_corrections(name, attribute)

    def require_shape(self, name: str, value: Expression) -> Expression:
        """Return `value`, or raise ResultUnavailable if it is None or not of `shapes[name]`."""
        if value.value is None or value.value.shape != self.shapes.get(name, value.value.shape):
            raise ResultUnavailable
        return value

    def is_expected_error(self, error: CallError) -> bool:
        return error.outcome == "raised" and any(
            re.fullmatch(call_pattern, error.call.name) and re.match(message_pattern, error.message)
            for call_pattern, message_pattern in self.expected_errors
        )

    def list_call_errors(self, outcome: str) -> list[CallError]:
        """Return the session's unexpected errors with `outcome`: "raised", "crashed" or "hung"."""
        return [
            error
            for error in self.session.call_errors.values()
            if error.outcome == outcome and not self.is_expected_error(error)
        ]

    @property
    def X(self) -> Expression:
        return self.effective_arrays["X"]

    @property
    def y(self) -> Expression:
        return self.effective_arrays["y"]

    @property
    def queries(self) -> Expression:
        return self.effective_arrays["queries"]

    @cached_property
    def effective_arrays(self) -> dict[str, Expression]:
        """The arrays of `case`, which known defects can make differ from those in `arrays`."""
        if self.case is self.requested_case:
            return self.arrays
        arrays = dict(self.arrays)
        for name, requested in self.arrays.items():
            if (value := getattr(self.case, name)) is not requested.value:
                arrays[name] = build_constant(value, f"{name}_as_read")
        return arrays

    @cached_property
    def n_classes(self) -> int:
        if self.stored_attributes["classes_"].value is None:
            raise ResultUnavailable
        return int(self.stored_attributes["classes_"].value.size)

    @cached_property
    def stores_support_vectors(self) -> bool:
        """Whether the model holds its support vectors, and not only their row indices."""
        return self.params["kernel"] not in ("precomputed", *CALLABLES)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The documented shape of each attribute and output."""
        n_queries, n_features = self.queries.value.shape
        n_classes = self.n_classes
        n_pairs = n_classes * (n_classes - 1) // 2
        n_vectors = np.size(self.stored_attributes["support_"].value)
        n_sigmoids = n_pairs if self.params["probability"] else 0
        return {
            "classes_": (n_classes,),
            "support_": (n_vectors,),
            "n_support_": (n_classes,),
            "dual_coef_": (n_classes - 1, n_vectors),
            "intercept_": (n_pairs,),
            "support_vectors_": (n_vectors, n_features) if self.stores_support_vectors else (0, 0),
            "class_weight_": (n_classes,),
            "n_iter_": (n_pairs,),
            "probA_": (n_sigmoids,),
            "probB_": (n_sigmoids,),
            "coef_": (n_pairs, n_features),
            "ovo": (n_queries,) if n_classes == 2 else (n_queries, n_pairs),
            "ovr": (n_queries,) if n_classes == 2 else (n_queries, n_classes),
            "predict": (n_queries,),
            "break_ties": (n_queries,),
            "proba": (n_queries, n_classes),
            "log_proba": (n_queries, n_classes),
        }
