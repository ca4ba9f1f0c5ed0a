"""Synthetic rows derived from pairs of input rows, in the same container and dtypes."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from ...case import Array
from ...reference.arrays import Rows, Vector
from ...remote.models.frames import build_object_array
from .schema import InputSchema
from .tables import Table, count_rows, is_pandas, take_rows


def interpolate_rows(first: Rows, second: Rows, fractions: Vector) -> Rows:
    """Return `first + fractions * (second - first)`, row by row."""
    return first + sparse.diags_array(fractions) @ (second - first)


def mix_rows(table: Table, schema: InputSchema, fractions: Array, seed: int) -> Table:
    """Return one row per entry of `fractions`, mixed from a random pair of rows of `table`.

    A fraction is the relative distance from the first row to the second. Floats are interpolated,
    documents (identified by `schema`) are spliced, and any other cell is copied from one of the two
    rows. `seed` determines the pairs, so other `fractions` give other points between the same rows.
    """
    rng = np.random.default_rng(seed % 2**64)
    first, second = (
        take_rows(table, indices)
        for indices in rng.integers(count_rows(table), size=(2, len(fractions)))
    )
    if sparse.issparse(table):
        return sparse.csr_array(interpolate_rows(first, second, fractions))
    is_document = schema.input_format == "documents"
    if not is_pandas(table):
        fractions = fractions.reshape(-1, *[1] * (table.ndim - 1))
        return mix_cells(first, second, fractions, is_document, rng)
    if table.ndim == 1:
        return mix_series(first, second, fractions, is_document, rng)
    mixed = first.copy()
    for position, label in enumerate(table.columns):
        is_document = schema.get_column(str(label)).role == "document"
        columns = first.iloc[:, position], second.iloc[:, position]
        mixed.isetitem(position, mix_series(*columns, fractions, is_document, rng))
    return mixed


def mix_series(first: Any, second: Any, fractions: Array, is_document: bool, rng: Generator) -> Any:
    """Return `mix_cells` of the Series `first` and `second`, with the dtype and index of `first`.

    Cells of a non-text extension dtype are copied from either Series, and never interpolated.
    """
    import pandas as pd

    is_text = first.dtype.kind == "O" and not isinstance(first.dtype, pd.CategoricalDtype)
    if is_text or isinstance(first.dtype, np.dtype):
        cells = mix_cells(first.to_numpy(), second.to_numpy(), fractions, is_document, rng)
        return pd.Series(cells, first.index, first.dtype, first.name)
    return first.mask(draw_crossover_mask(fractions, first.shape, rng), second.array)


def draw_crossover_mask(fractions: Array, shape: tuple[int, ...], rng: Generator) -> Array:
    """Return a random mask of `shape` that selects the cells to copy from the second row.

    The probability is `sqrt(fractions / 2)`, so that rows with few columns also change.
    """
    return np.asarray(rng.random(shape) < np.sqrt(fractions / 2))


def mix_cells(
    first: Array, second: Array, fractions: Array, is_document: bool, rng: Generator
) -> Array:
    """Return an array that combines `first` and `second`, in the proportions `fractions`.

    Floats are interpolated, strings are spliced if `is_document`, and dicts are merged by key. Any
    other cell is copied from one of the two arrays, selected by `rng`.
    """
    if first.dtype.kind == "f":
        with np.errstate(all="ignore"):
            interpolated = (first + fractions * (second - first)).astype(first.dtype)
        return np.where(np.isfinite(interpolated), interpolated, first)
    if is_document and first.ndim == 1:
        documents = build_object_array(
            list(map(splice_documents, first, second, fractions, strict=True))
        )
        return np.asarray(documents, object if first.dtype.kind == "O" else str)
    if first.ndim == 1 and all(isinstance(cell, dict) for cell in first):
        records = [mix_records(*pair, rng) for pair in zip(first, second, strict=True)]
        return np.asarray(build_object_array(records))
    return np.where(draw_crossover_mask(fractions, first.shape, rng), second, first)


def splice_documents(first: Any, second: Any, fraction: float) -> Any:
    """Return the leading words of `first`, followed by the trailing words of `second`.

    `first` contributes `1 - fraction` of its words and `second` contributes `fraction`, each at
    least one. Returns `first` unless both are strings.
    """
    if not (isinstance(first, str) and isinstance(second, str)):
        return first
    first_words = first.split(" ")
    second_words = second.split(" ")
    kept_count = max(int((1 - fraction) * len(first_words)), 1)
    added_count = max(int(fraction * len(second_words)), 1)
    return " ".join(first_words[:kept_count] + second_words[-added_count:])


def mix_records(first: dict[str, Any], second: dict[str, Any], rng: Generator) -> dict[str, Any]:
    """Return a copy of `first` in which `second` overrides each value with probability 0.3."""
    return {
        key: second.get(key, value) if rng.random() < 0.3 else value for key, value in first.items()
    }
