"""A property's `svc` argument: a fitted model in the subject, and its expected values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..case import ARGUMENTS, DEFAULTS, NOT_A_PARAMETER_OF, Case
from ..expressions.cases import apply_form, build_constructor
from ..expressions.expression import UNKNOWN, Expression, build_call, build_constant, build_remote
from ..reference.arrays import Matrix, to_dense
from ..reference.bounds.decision import compute_one_vs_one_error
from ..reference.bounds.kernels import compute_bounded_kernel
from ..reference.bounds.rounding import FLOAT32, FLOAT64, Bounded, Precision
from ..reference.decision import convert_signs
from ..reference.kernels import Kernel, get_formula
from ..remote.estimators import get_resolved_gamma
from ..solver.guarantees import compute_max_iterations
from ..solver.problem import Problem, build_kernel, build_problem, compute_gram
from ..subjects.session import ResultUnavailable
from ..subjects.subject import DEFAULT_TIMEOUT, Subject
from .remote_estimator import RemoteEstimator
from .traced import reference
from .variable_names import ARGUMENT_PREFIX, ESTIMATOR, FITTED_MODEL, PREDICTION_ROW_INDICES


@dataclass(frozen=True, eq=False, kw_only=True)
class CheckContext(RemoteEstimator):
    """Adds the values that the reference and `solver` compute from the model and its case."""

    # ---- Prediction

    @property
    def training_precision(self) -> Precision:
        """The floating-point precision in which the subject trains on this case."""
        arrays = (self.arrays[name].value for name in self.arrays.keys() & {"X", "sample_weight"})
        is_float32 = self.profile.keeps_float32 and any(
            array.dtype == np.float32 for array in arrays
        )
        return FLOAT32 if is_float32 or self.profile.always_trains_in_float32 else FLOAT64

    @cached_property
    def kernel(self) -> Kernel:
        """The kernel function, with a numeric gamma."""
        if self.case is not None and (
            self.profile.exposes_estimator or not self.stores_support_vectors
        ):
            return build_kernel(self.case, self.training_precision)
        # A port and a saved model receive a resolved gamma, so resolving it is not under test.
        params = self.params
        gamma = self.call_remote(get_resolved_gamma, self.fitted).value
        return Kernel(params["kernel"], float(gamma), float(params["coef0"]), int(params["degree"]))

    @cached_property
    def libsvm_attributes(self) -> tuple[Expression, Expression, Expression]:
        """`dual_coef_`, `intercept_` and `n_support_`, in libsvm's signs.

        Raises ResultUnavailable if `support_` or `n_support_` is invalid.
        """
        support = self.support_.value
        n_support = self.n_support_.value
        n_rows = np.inf if self.case is None else len(self.case.X)
        if self.n_classes < 2 or n_support.min() < 0 or n_support.sum() != len(support):
            raise ResultUnavailable
        if support.dtype.kind not in "iu" or not ((support >= 0) & (support < n_rows)).all():
            raise ResultUnavailable
        dual_coef = convert_signs(self.dual_coef_, self.n_classes)
        return dual_coef, convert_signs(self.intercept_, self.n_classes), self.n_support_

    @cached_property
    def support_vectors(self) -> Expression:
        """The support vectors, or their row indices if the kernel is precomputed."""
        self.libsvm_attributes  # noqa: B018 - validates the indices in `support_`
        if self.stores_support_vectors:
            return self.support_vectors_
        # A known defect makes predictions read other rows than the ones that training chose.
        indices = self.apply_corrections(PREDICTION_ROW_INDICES, self.support_)
        if self.params["kernel"] == "precomputed":
            return indices
        return build_call(to_dense, self.X)[indices]

    def build_kernel_expression(
        self, rows: Expression, vectors: Expression, values: Matrix
    ) -> Expression:
        """Return the reference's formula for K(`rows`, `vectors`), with `values` as its value.

        The caller has computed `values` along with their error bound, so they are not recomputed.
        """
        pairwise_function, elementwise_function, parameters = get_formula(self.kernel)
        pairwise_values = build_remote(pairwise_function)(build_remote(to_dense)(rows), vectors)
        return build_call(elementwise_function, pairwise_values, *parameters).with_value(values)

    @cached_property
    def bounded_kernel(self) -> Bounded:
        """The kernel values and their error bounds, of shape (n_queries, n_support_vectors)."""
        queries = to_dense(self.queries.value)
        vectors = self.support_vectors.value
        precision = self.profile.precision
        if self.kernel.name != "rbf" or "direct distances" in self.profile.features:
            return compute_bounded_kernel(self.kernel, queries, vectors, precision)
        K = compute_bounded_kernel(self.kernel, queries, vectors, precision, expanded=True)
        # A vectorised `exp` may stop short of the underflow, far below the digits of K(x, x) = 1.
        return Bounded(K.value, K.bound + precision.unit_roundoff**4)

    @cached_property
    def kernel_values(self) -> Expression:
        """The kernel values as an expression, of shape (n_queries, n_support_vectors)."""
        return self.build_kernel_expression(
            self.queries, self.support_vectors, self.bounded_kernel.value
        ).with_name("K")

    @cached_property
    def reference_pair_values(self) -> Expression:
        """The reference's one-vs-one values in libsvm's signs, of shape (n_queries, n_pairs)."""
        pairs: Expression = reference.compute_one_vs_one(
            self.kernel_values, *self.libsvm_attributes
        )
        return pairs

    @cached_property
    def pair_error_bound(self) -> Matrix:
        """The maximum difference between `reference_pair_values` and a correct implementation."""
        dual_coef, intercept, n_support = (attribute.value for attribute in self.libsvm_attributes)
        K = self.bounded_kernel
        return compute_one_vs_one_error(K, dual_coef, intercept, n_support, self.profile.precision)

    @cached_property
    def subject_pair_values(self) -> Expression | None:
        """The subject's one-vs-one values in libsvm's signs, or None if it outputs none."""
        outputs = ["ovo"] if self.n_classes > 2 else [self.list_active_outputs()[0], "ovo", "ovr"]
        for _, output in self.iterate_available(self.get_output, *outputs):
            values: Expression = convert_signs(build_call(to_dense, output), self.n_classes)
            return values if self.n_classes > 2 else values[:, None]
        return None

    @cached_property
    def pair_values(self) -> Expression:
        """The one-vs-one values from which the expected votes and probabilities are computed.

        These are `subject_pair_values` if available, else `reference_pair_values`. Using the
        subject's values decides exact ties, and prevents one wrong decision value from failing
        every later check.
        """
        return (
            self.reference_pair_values
            if self.subject_pair_values is None
            else self.subject_pair_values
        )

    @property
    def bounded_pair_values(self) -> Bounded:
        return Bounded(self.pair_values.value, self.pair_error_bound)

    # ---- Training

    @cached_property
    def problem(self) -> Problem:
        """The dual problem that the case specifies."""
        assert self.case is not None
        return build_problem(self.case, self.kernel)

    @cached_property
    def gram(self) -> Bounded:
        """The kernel values of the training rows, with bounds, of shape (n_rows, n_rows)."""
        assert self.case is not None
        return compute_gram(self.case, self.kernel, self.training_precision)

    @cached_property
    def max_iterations(self) -> float:
        """An upper bound on the SMO steps that a correct solver takes for any class pair."""
        return compute_max_iterations(self.problem, self.gram, self.training_precision)

    @property
    def must_converge(self) -> bool:
        """Whether every correct solver converges before `max_iter`, regardless of `fit_status_`."""
        max_iter = self.params["max_iter"]
        return bool(
            max_iter < 0
            or ("SMO steps" in self.profile.features and self.max_iterations < max_iter)
        )

    @property
    def unfitted(self) -> Expression:
        """A new estimator with the case's parameters."""
        assert self.requested_case is not None
        return build_constructor(self.requested_case)

    @property
    def estimator(self) -> Expression:
        """The estimator on which `fit` was called, which is available even if `fit` raised."""
        return self.session.store_remote(self.unfitted, ESTIMATOR)


def resolve_params(case: Case) -> dict[str, Any]:
    """Return all parameters of `case.estimator`, with defaults for those that `case` omits."""
    return {
        name: case.get_param(name)
        for name in DEFAULTS
        if name != NOT_A_PARAMETER_OF[case.estimator]
    }


def create_context(case: Case, subject: Subject, timeout: float = DEFAULT_TIMEOUT) -> CheckContext:
    """Return a CheckContext for `case` in a new session of `subject`.

    `timeout` is in seconds per request. The fit is lazy: it runs when a property first uses the
    model.
    """
    session = subject.create_session(case, timeout)
    arrays = {
        name: build_constant(array, name)
        for name in ARGUMENTS
        if (array := getattr(case, name)) is not None
    }
    arguments = {
        name: session.store_remote(
            apply_form(constant.with_value(UNKNOWN), case.get_form(name)), ARGUMENT_PREFIX + name
        )
        for name, constant in arrays.items()
        if name != "queries"
    }
    fit_options = {name: arguments[name] for name in arguments.keys() & {"sample_weight"}}
    estimator = session.store_remote(build_constructor(case), ESTIMATOR)
    fit_call = estimator.fit(arguments["X"], arguments["y"], **fit_options)
    return CheckContext(
        session=session,
        profile=subject.profile.with_case_precision(case),
        params=resolve_params(case),
        fitted=session.store_remote(fit_call, FITTED_MODEL),
        arrays=arrays,
        forms=case.forms,
        passed_arguments={argument: name for name, argument in arguments.items()},
        requested_case=case,
        case=case,
    )
