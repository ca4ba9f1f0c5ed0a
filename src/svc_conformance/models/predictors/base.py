"""The interface of a predictor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from ...case import Array
from ...checks.assertions import AssertionResult
from ...expressions.expression import Expression, build_constant
from ..batches import QueryBatch
from ..svc_context import SvcContext


@dataclass(frozen=True)
class Predictions:
    """The outputs and errors of a predictor for one batch."""

    outputs: dict[str, Expression] = field(default_factory=dict)  # by method
    errors: dict[str, str] = field(default_factory=dict)  # by method, redacted
    context: SvcContext | None = None  # of the whole model; its session holds the failed calls
    svc_contexts: dict[str, SvcContext] = field(default_factory=dict)  # of the SVCs reached
    classes: Array | None = None  # in the order of the score columns
    is_rejected: bool = False  # every method rejects the rows as invalid input
    failed_step: str = ""  # the step that raised
    results: list[AssertionResult] = field(
        default_factory=list
    )  # of checks that the predictor makes itself

    @property
    def values(self) -> dict[str, Array]:
        return {method: output.value for method, output in self.outputs.items()}


class Predictor(ABC):
    @abstractmethod
    def predict_batch(self, batch: QueryBatch) -> Predictions:
        """Return the output or the error of each method for `batch`."""

    def compute_step_checksums(self, batch: QueryBatch) -> dict[str, Array]:
        """Return the row checksums of each observable step's output for `batch`, by step name."""
        return {}

    def adapt_batch(self, batch: QueryBatch) -> QueryBatch:
        """Return the generated `batch`, rounded to values that this predictor can represent."""
        return batch


class StoredPredictor(Predictor):
    """Returns the outputs that a baseline file or a failure file stores with the rows."""

    def predict_batch(self, batch: QueryBatch) -> Predictions:
        if batch.stored is None:
            return Predictions()
        outputs = {method: build_constant(array) for method, array in batch.stored.outputs.items()}
        return Predictions(outputs, batch.stored.errors)

    def compute_step_checksums(self, batch: QueryBatch) -> dict[str, Array]:
        return batch.stored.step_checksums if batch.stored else {}
