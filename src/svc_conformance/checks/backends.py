"""The two ways of getting an output: from an estimator's methods, or from a port's `evaluate`."""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..expressions.expression import Expression, build_remote
from ..remote.conversions import NONCANONICAL_STEPS
from ..remote.estimators import to_ndarray
from ..subjects.session import ResultUnavailable
from .variable_names import ARGUMENT_PREFIX, PORT_MODEL

if TYPE_CHECKING:
    from .remote_estimator import RemoteEstimator


class Backend(Protocol):
    def call_output(
        self, estimator: RemoteEstimator, output: str, rows: slice | None
    ) -> Expression:
        """Return `output` for the queries at `rows`, or for all queries if `rows` is None."""


class EstimatorBackend:
    """Calls the methods of the fitted estimator, for scikit-learn and for drop-ins."""

    def call_output(
        self, estimator: RemoteEstimator, output: str, rows: slice | None
    ) -> Expression:
        queries = estimator.build_argument("queries", rows)
        assert queries is not None
        if rows is None:
            # A method may sort or sum a sparse matrix in place, so each gets a separate copy.
            is_canonical = NONCANONICAL_STEPS.isdisjoint(estimator.forms.get("queries", ()))
            variable = f"{ARGUMENT_PREFIX}queries" if is_canonical else f"{output}_queries"
            queries = estimator.session.store_remote(queries, variable)
            estimator.passed_arguments[queries] = "queries"
        method = estimator.get_method(output, estimator.fitted)
        return estimator.session.call_remote(
            method(queries), output if rows is None else f"{output}_subset"
        )


class PortBackend:
    """Calls a port's `evaluate` on a copy of the model that scikit-learn fitted."""

    def call_output(
        self, estimator: RemoteEstimator, output: str, rows: slice | None
    ) -> Expression:
        attributes = estimator.get_attributes(estimator.fitted)
        has_support = attributes["support_"].value.size > 0
        if not (has_support and np.isfinite(attributes["intercept_"].value).all()):
            raise ResultUnavailable  # scikit-learn found no model to evaluate
        model = estimator.store_remote(
            build_remote("copy.deepcopy"), estimator.fitted, name=PORT_MODEL
        )
        queries = estimator.arrays["queries"]
        matrix = build_remote("np.array")(
            queries if rows is None else queries[rows], float, order="C"
        )
        outputs = estimator.session.call_remote(build_remote("evaluate")(model, matrix), "outputs")
        if output not in outputs.value:
            raise ResultUnavailable
        return build_remote(to_ndarray)(outputs[output]).with_value(outputs.value[output])


ESTIMATOR_BACKEND = EstimatorBackend()
PORT_BACKEND = PortBackend()
