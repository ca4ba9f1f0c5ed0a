"""Serialization of tables in baselines and failure files."""

import re
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import replace

from ...artifacts.codec import (
    NUMERIC_DTYPES,
    StoredArray,
    StoredTable,
    convert_to_jsonable,
    load_array,
    store_array,
)
from ...remote.models.frames import build_column, build_frame, build_object_array, decode_cell
from .pandas_options import use_python_strings
from .serialization import EncodedColumn, encode_cell, encode_cells, encode_column, needs_decoding
from .tables import Table, is_pandas, list_columns, list_index_levels

MAX_COLUMNS = 100_000  # of a frame
SERIES_NAME = ""  # a table whose only column has this name, and no `label`, is a Series
CELL_DTYPE = re.compile(
    r"object|default_string|string|boolean|interval|U?Int(8|16|32|64)|Float(32|64)|period\[[\w-]+\]"
)
UNTYPED_DATETIME_DTYPE = re.compile(r"datetime64\[ns(, [\w/+:-]+)?\]")


class CorruptTableError(ValueError):
    """A corrupt stored table. The message contains no cell value, so it is safe to print."""


def store_column(column: EncodedColumn) -> StoredArray:
    is_array = isinstance(column.values, np.ndarray)
    return StoredArray(
        column.dtype,
        convert_to_jsonable(column.values) if is_array else column.values,
        is_tagged=needs_decoding(column.values),
        unit=column.unit,
        timezone=column.timezone,
        categories=store_column(column.categories) if column.categories else None,
        ordered=column.ordered,
    )


def store_labeled_column(column: Any, is_index: bool) -> tuple[str, StoredArray]:
    """Return (name, StoredArray) for the Series `column`, or for an index level if `is_index`.

    A label that is not a non-empty string is also stored in encoded form, to preserve its type.
    """
    is_named = isinstance(column.name, str) and column.name != SERIES_NAME
    label = None if is_named else (encode_cell(column.name),)
    stored = store_column(encode_column(column))
    return str(column.name), replace(stored, label=label, is_index=is_index)


def store_table(table: Table) -> StoredTable:
    """Return `table` in the JSON-serializable form that `load_table` deserializes."""
    if is_pandas(table) and table.ndim == 1:
        return [(SERIES_NAME, store_column(encode_column(table)))]
    if is_pandas(table):
        columns = [store_labeled_column(column, is_index=False) for column in list_columns(table)]
        levels = [store_labeled_column(level, is_index=True) for level in list_index_levels(table)]
        return columns + levels
    if table.dtype != object:
        return store_array(table)
    if table.ndim == 2:
        return StoredArray(
            "object", [["list", *encode_cells(row)] for row in table], is_tagged=True
        )
    cells = encode_cells(table)
    return StoredArray("object", cells, is_tagged=needs_decoding(cells))


def load_cells(stored: StoredArray) -> list[Any]:
    return list(map(decode_cell, stored.values)) if stored.is_tagged else stored.values


def load_numbers(stored: StoredArray) -> Any:
    """Return `load_array(stored)`, and re-raise its ValueError as a CorruptTableError."""
    try:
        return load_array(stored)
    except ValueError as error:
        raise CorruptTableError(str(error)) from error


def load_legacy_column(stored: StoredArray) -> Any:
    """Return `stored`, a column with a dtype that only version 0.1.0 wrote, as a Series.

    Raises CorruptTableError for any other dtype.
    """
    import pandas as pd

    if stored.dtype == "str":  # an empty string is a missing category
        return build_column("object", [cell or np.nan for cell in stored.values])
    if stored.dtype == "text":
        return build_column("object", [np.nan if cell is None else cell for cell in stored.values])
    if stored.dtype == "category" or UNTYPED_DATETIME_DTYPE.fullmatch(stored.dtype):
        return pd.Series(stored.values, dtype=stored.dtype)
    raise CorruptTableError(f"a column cannot have the type {stored.dtype[:40]!r}")


def load_column(stored: StoredArray) -> Any:
    if stored.csr is not None:
        raise CorruptTableError("a column cannot be sparse")
    if stored.categories is not None:
        codes = load_numbers(StoredArray("int64", stored.values))
        categories = load_column(stored.categories)
        return build_column("category", codes, categories=categories, ordered=stored.ordered)
    if stored.unit is not None and stored.dtype in ("datetime64", "timedelta64"):
        if isinstance(stored.timezone, str):
            ZoneInfo(stored.timezone)  # rejects a path, which pandas would open
        ticks = load_numbers(StoredArray("int64", stored.values))
        return build_column(stored.dtype, ticks, stored.unit, stored.timezone)
    if stored.dtype in NUMERIC_DTYPES:
        return build_column(stored.dtype, load_numbers(stored))
    if CELL_DTYPE.fullmatch(stored.dtype):
        return build_column(stored.dtype, load_cells(stored))
    return load_legacy_column(stored)


def load_frame(stored: list[tuple[str, StoredArray]]) -> Table:
    """Return a DataFrame of the (name, column) pairs `stored`.

    A single unlabeled column named SERIES_NAME is returned as a Series.
    """
    if not 0 < len(stored) <= MAX_COLUMNS:
        raise CorruptTableError(f"a table must have 1 to {MAX_COLUMNS:,} columns")
    if len({len(column.values) for _, column in stored}) > 1:
        raise CorruptTableError("the columns of a table differ in length")
    columns: list[tuple[Any, Any]] = []
    index_levels: list[tuple[Any, Any]] = []
    with use_python_strings():
        for name, column in stored:
            if len(stored) == 1 and name == SERIES_NAME and column.label is None:
                return load_column(column)
            label = name if column.label is None else decode_cell(column.label[0])
            hash(label)  # pandas accepts an unhashable label here, and fails later
            (index_levels if column.is_index else columns).append((label, load_column(column)))
        return build_frame(columns, index_levels)


def load_object_array(stored: StoredArray) -> Table:
    """Return `stored` as an object array, which is 2-D if the stored cells are lists."""
    cells = load_cells(stored)
    if not any(isinstance(cell, list) for cell in cells):
        return build_object_array(cells)
    if not all(isinstance(row, list) and len(row) == len(cells[0]) for row in cells):
        raise CorruptTableError("the rows of a table differ in length")
    entries = [cell for row in cells for cell in row]
    if not stored.is_tagged:  # version 0.1.0 wrote NaN as null
        entries = [np.nan if cell is None else cell for cell in entries]
    return build_object_array(entries).reshape(len(cells), len(cells[0]))


def load_table(stored: StoredTable) -> Table:
    """Deserialize the table `stored`.

    Raises ValueError if it is corrupt, empty, or exceeds a size limit such as MAX_COLUMNS.
    """
    try:
        if isinstance(stored, list):
            table = load_frame(stored)
        else:
            table = load_object_array(stored) if stored.dtype == "object" else load_numbers(stored)
    except CorruptTableError:
        raise
    except Exception as error:  # pandas raises many types, and its messages quote the cell
        raise ValueError(
            f"a table's cells do not match its dtypes ({type(error).__name__})"
        ) from error
    if 0 in table.shape:
        raise ValueError("a table has no rows or no columns")
    is_matrix = table.ndim == 2
    if not (is_matrix or is_pandas(table) or (table.ndim == 1 and table.dtype.kind in "OU")):
        raise ValueError(f"a table cannot be an array of {table.dtype} with shape {table.shape}")
    return table
