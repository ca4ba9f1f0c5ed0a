"""The baseline file: a model's queries and outputs, for comparison in another environment."""

from collections import Counter
from pathlib import Path

import msgspec
import numpy as np

from ..artifacts.codec import StoredArray, StoredTable, load_array, store_array
from ..artifacts.files import format_json, read_versioned_json, write_text_atomically
from ..errors import InconclusiveError, format_one_line
from .batches import DERIVED_SOURCES, Origin, QueryBatch, StoredOutputs
from .data import Table, count_rows, load_table, store_table
from .metadata import ModelMetadata
from .predictors.estimator import EstimatorPredictor
from .redaction import redact_message
from .stored_rows import require_model_input

VERSION = 1
MAX_BYTES = 2 * 10**9
METHODS = {"predict", "decision_function", "predict_proba", "predict_log_proba", "transform"}


class StoredBatch(msgspec.Struct):
    rows: StoredTable
    outputs: dict[str, StoredArray] = msgspec.field(name="values")  # by method
    errors: dict[str, str] = msgspec.field(name="errors")  # by method
    origin: Origin = "data"  # rows of unknown origin may be the user's
    estimator: str = ""  # its path in the model's file, or "" for the first that holds an SVC
    step_checksums: dict[str, StoredArray] = msgspec.field(default_factory=dict, name="marks")


class Baseline(msgspec.Struct, kw_only=True):
    format: str = "svc-conformance baseline"
    version: int = VERSION
    subject: str
    versions: dict[str, str]
    models: dict[str, list[StoredBatch]]  # by the SHA-256 of the model's file


def read_baseline(path: Path) -> Baseline:
    return read_versioned_json(path, "baseline", VERSION, Baseline, MAX_BYTES)


def write_baseline(path: Path, baseline: Baseline) -> None:
    write_text_atomically(path, format_json(baseline), private=True)


def store_batches(
    model: EstimatorPredictor, results: list[tuple[QueryBatch, StoredOutputs]]
) -> list[StoredBatch]:
    """Serialize the (batch, outputs) pairs in `results`, omitting batches with duplicate rows."""
    stored: list[StoredBatch] = []
    for batch, result in results:
        rows = store_table(batch.rows)
        if any(rows == other.rows for other in stored):
            continue
        checksums = model.compute_step_checksums(batch) if model.metadata.needs_baseline else {}
        stored.append(
            StoredBatch(
                rows,
                {method: store_array(array) for method, array in result.outputs.items()},
                result.errors,
                batch.origin,
                model.name,
                {step: store_array(array) for step, array in checksums.items()},
            )
        )
    return stored


def load_outputs(stored: StoredBatch, rows: Table) -> StoredOutputs:
    """Deserialize the outputs, errors and step checksums of `stored`.

    Raises ValueError if `stored` names no method or an unknown method, or if the length of an array
    differs from the row count of `rows`.
    """
    methods = {*stored.outputs, *stored.errors}
    if not methods or not methods <= METHODS:
        raise ValueError("a batch names no method, or an unknown one")
    outputs = {method: load_array(array) for method, array in stored.outputs.items()}
    checksums = {step: load_array(array) for step, array in stored.step_checksums.items()}
    for array in (*outputs.values(), *checksums.values()):
        if not isinstance(array, np.ndarray) or array.shape[:1] != (count_rows(rows),):
            raise ValueError("its queries and answers differ in number")
    errors = {method: redact_message(error, rows) for method, error in stored.errors.items()}
    return StoredOutputs(outputs, errors, checksums)


def load_batches(stored_batches: list[StoredBatch], metadata: ModelMetadata) -> list[QueryBatch]:
    """Deserialize `stored_batches`, and validate their rows against `metadata.schema`.

    The rows of each origin are numbered separately. Raises InconclusiveError for a corrupt batch.
    """
    batches = []
    row_counts = Counter[str]()
    for stored in stored_batches:
        try:
            rows = load_table(stored.rows)
            if stored.outputs:  # then the model accepted the rows when they were stored
                require_model_input(rows, metadata.schema)
            outputs = load_outputs(stored, rows)
        except (ValueError, TypeError, OverflowError) as error:
            raise InconclusiveError(
                f"the baseline is corrupt ({format_one_line(str(error))})"
            ) from error
        origin = stored.origin
        source = "baseline" if origin == "data" else f"baseline's {DERIVED_SOURCES[origin]}"
        indices = row_counts[source] + np.arange(count_rows(rows))
        row_counts[source] += len(indices)
        batches.append(QueryBatch(source, origin, rows, indices, outputs))
    return batches


def list_successful_methods(batches: list[StoredBatch]) -> set[str]:
    """Return the methods that have an output in at least one of `batches`, and an error in none."""
    succeeded = {method for batch in batches for method in batch.outputs}
    return succeeded - {method for batch in batches for method in batch.errors}


def has_method_regression(old: Baseline, new: Baseline) -> bool:
    """Return whether a method that worked in `old` has an error or is missing in `new`."""
    return any(
        list_successful_methods(batches) - list_successful_methods(new.models[sha256])
        for sha256, batches in old.models.items()
    )
