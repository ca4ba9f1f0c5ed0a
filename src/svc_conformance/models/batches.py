"""Batches of query rows, with their origin and any outputs that a file stores for them."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ..case import Array
from .data import Table, count_rows, take_rows

# Baseline files store these values. "made up" rows are synthetic, and the others are real.
type Origin = Literal["data", "support vectors", "made up"]
DERIVED_SOURCES: dict[Origin, str] = {
    "support vectors": "sampled support vector",
    "made up": "derived",
}


@dataclass(frozen=True)
class StoredOutputs:
    """The outputs, errors and step checksums of a batch in a baseline file or a failure file."""

    outputs: dict[str, Array]  # by method
    errors: dict[str, str] = field(default_factory=dict)  # by method
    step_checksums: dict[str, Array] = field(default_factory=dict)

    def take(self, index: Any) -> StoredOutputs:
        outputs = {method: array[index] for method, array in self.outputs.items()}
        checksums = {step: array[index] for step, array in self.step_checksums.items()}
        return StoredOutputs(outputs, self.errors, checksums)


@dataclass(frozen=True, eq=False)
class QueryBatch:
    source: str  # the name of these rows in messages, such as the path of the data file
    origin: Origin
    rows: Table
    row_indices: Array  # within `source`, from 0
    stored: StoredOutputs | None = None
    svc_path: str = ""  # the SVC that is called directly, or "" for the whole model
    tolerance_factor: float = 1.0  # multiplies the tolerance between two fits

    def __len__(self) -> int:
        return len(self.row_indices)

    @property
    def is_synthetic(self) -> bool:
        return self.origin == "made up"

    def describe_row(self, index: int = 0) -> str:
        return f"{self.source} row {self.row_indices[index] + 1}"

    def take(self, index: Any) -> QueryBatch:
        """Return the rows at `index`, a slice or an array of indices."""
        return replace(
            self,
            rows=take_rows(self.rows, index),
            row_indices=self.row_indices[index],
            stored=self.stored and self.stored.take(index),
        )

    def sample(self, max_rows: int) -> QueryBatch:
        """Return at most `max_rows` evenly spaced rows."""
        return (
            self
            if len(self) <= max_rows
            else self.take(get_evenly_spaced_indices(len(self), max_rows))
        )

    def split(self, size: int) -> list[QueryBatch]:
        if len(self) <= size:
            return [self]
        return [self.take(slice(start, start + size)) for start in range(0, len(self), size)]


def get_evenly_spaced_indices(count: int, max_count: int) -> Array:
    """Return at most `max_count` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(np.intp)


def create_batch(source: str, origin: Origin, rows: Table, svc_path: str = "") -> QueryBatch:
    return QueryBatch(source, origin, rows, np.arange(count_rows(rows)), svc_path=svc_path)
