"""An SVC inside a saved model, as the `svc` argument of the built-in properties."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..checks.context import CheckContext
from ..checks.remote_estimator import CORE_ATTRIBUTES
from ..expressions.expression import Expression, build_remote
from ..reference.arrays import Labels, Matrix, to_dense, to_rows
from ..reference.bounds.decision import compute_one_vs_one_error
from ..reference.bounds.kernels import compute_bounded_kernel
from ..reference.bounds.outputs import cap_bound
from ..reference.bounds.rounding import Bounded
from ..reference.decision import find_score_winner, find_vote_winner
from ..reference.kernels import GAMMA_KERNELS, Kernel
from ..remote.estimators import OUTPUTS, to_ndarray
from ..remote.models.metadata import get_svc_state
from ..subjects.capabilities import Profile
from ..subjects.session import ResultUnavailable
from .transfer import fetch_tree


def create_attribute_expression(svc: Expression, name: str, value: Any) -> Expression:
    if name in CORE_ATTRIBUTES and value is not None:
        return Expression(value, "{}." + name, svc)
    return build_remote(to_ndarray)(build_remote(getattr)(svc, name, None)).with_value(value)


def restrict_profile_to_outputs(profile: Profile) -> Profile:
    """Return `profile` with only the output features, so that attribute checks are skipped."""
    return replace(profile, features=frozenset(OUTPUTS) | (profile.features & {"coupling sweeps"}))


@dataclass(frozen=True, eq=False, kw_only=True)
class SvcContext(CheckContext):
    """The check context of a saved SVC: no training data, and possibly sparse arrays."""

    state_cache: dict[Expression, Any] = field(default_factory=dict)  # shared by a model's contexts
    recorded_outputs: dict[str, Expression] | None = None  # if set, no method is called again
    kernel_rows: Expression | None = None  # the values of a callable kernel for the queries
    is_real: bool = False  # whether the bounds are capped, as they are on real rows

    def get_state(self, svc: Expression) -> dict[str, Any]:
        """Return the fitted attributes and `gamma` of `svc`."""
        if svc in self.state_cache:
            return dict(self.state_cache[svc])
        state: dict[str, Any] = fetch_tree(self.session, build_remote(get_svc_state)(svc), "state")
        if svc is self.fitted:
            self.state_cache[svc] = state
        return state

    def get_attributes(self, model: Expression) -> dict[str, Expression]:
        return {
            name: create_attribute_expression(model, name, value)
            for name, value in self.get_state(model).items()
            if name != "gamma"
        }

    def get_raw_output(self, output: str, rows: slice | None = None) -> Expression:
        if self.recorded_outputs is None:
            return super().get_raw_output(output, rows)
        if output not in self.recorded_outputs:
            raise ResultUnavailable
        return self.outputs.setdefault(output, self.recorded_outputs[output])

    @cached_property
    def output_names(self) -> dict[str, str]:
        """The output name, such as "ovr", of each method under this SVC's parameters."""
        return {OUTPUTS[output][0]: output for output in self.list_active_outputs()}

    def key_by_output(self, by_method: dict[str, Expression]) -> dict[str, Expression]:
        names = self.output_names
        return {names[method]: output for method, output in by_method.items() if method in names}

    @property
    def queries(self) -> Expression:
        return self.arrays["queries"] if self.kernel_rows is None else self.kernel_rows

    @cached_property
    def kernel(self) -> Kernel:
        name = self.params["kernel"]
        gamma = self.get_state(self.fitted)["gamma"] if name in GAMMA_KERNELS else 1.0
        if gamma is None:
            raise ResultUnavailable
        return Kernel(name, float(gamma), float(self.params["coef0"]), int(self.params["degree"]))

    @cached_property
    def bounded_kernel(self) -> Bounded:
        vectors = self.support_vectors.value
        if sparse.issparse(vectors):
            queries = to_rows(sparse.csr_array(self.queries.value))
            vectors = sparse.csr_array(vectors)
        else:
            queries = to_dense(self.queries.value)
        return compute_bounded_kernel(self.kernel, queries, vectors, self.profile.precision)

    def build_kernel_expression(
        self, rows: Expression, vectors: Expression, values: Matrix
    ) -> Expression:
        return super().build_kernel_expression(build_remote(to_ndarray)(rows), vectors, values)

    @cached_property
    def uncapped_pair_error_bound(self) -> Matrix:
        dual_coef, intercept, n_support = (attribute.value for attribute in self.libsvm_attributes)
        precision = self.profile.precision
        return compute_one_vs_one_error(
            self.bounded_kernel, dual_coef, intercept, n_support, precision
        )

    @cached_property
    def pair_error_bound(self) -> Matrix:
        error = self.uncapped_pair_error_bound
        return cap_bound(self.reference_pair_values.value, error) if self.is_real else error

    def compute_labels(self, pair_values: Matrix) -> Labels:
        """Return the predicted labels for the one-vs-one `pair_values`, in libsvm's signs."""
        choose_class = find_score_winner if self.params["break_ties"] else find_vote_winner
        return np.asarray(self.classes_.value[choose_class(pair_values, self.n_classes)])
