"""A port that evaluates each SVC of an estimator, whose other steps scikit-learn runs."""

from dataclasses import replace
from typing import Any

from ...errors import InconclusiveError
from ...expressions.expression import Expression, build_remote
from ...reference.arrays import to_dense
from ..batches import QueryBatch
from ..svc_context import SvcContext
from .base import Predictions
from .estimator import EstimatorPredictor


class PortPredictor(EstimatorPredictor):
    def predict_batch(self, batch: QueryBatch) -> Predictions:
        if batch.svc_path:
            batch = replace(batch, rows=to_dense(batch.rows))
        predictions = super().predict_batch(batch)
        if predictions.errors and not predictions.is_rejected:
            release = self.profile.versions["scikit-learn"]
            raise InconclusiveError(
                f"scikit-learn {release}, which feeds the port, cannot run the model"
            )
        return predictions

    def create_recorded_context(
        self,
        svc_path: str,
        svc_calls: dict[str, Any],
        context: SvcContext,
        model_outputs: dict[str, Expression],
    ) -> SvcContext:
        """Return a context in which the port evaluates the SVC input recorded in `svc_calls`."""
        _, queries = self.create_svc_input_expressions(svc_path, svc_calls, context)
        matrix = build_remote(to_dense)(queries).with_value(to_dense(queries.value))
        return self.create_context(svc_path, matrix, context.session)

    def require_support(self) -> None:
        """Raise InconclusiveError unless the port supports every SVC's kernel and sparsity."""
        port = self.profile
        if not self.svcs:
            raise InconclusiveError(f"{port.name} evaluates an SVC, and {self.name} holds none")
        for svc_path, params in self.metadata.svc_params.items():
            kernel = "callable" if params["is_callable"] else params["kernel"]
            is_sparse = self.has_sparse_vectors(svc_path)
            if params["is_callable"] or not port.supports_kernel(kernel, is_sparse):
                description = f"sparse {kernel}" if is_sparse else kernel
                raise InconclusiveError(f"{port.name} does not take a {description} SVC")
