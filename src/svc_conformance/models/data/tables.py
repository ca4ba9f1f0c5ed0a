"""Tables of query rows, and the operations that apply to every kind of them."""

import re
from typing import Any

import numpy as np
from scipy import sparse

# A numeric matrix, dense or CSR; a 1-D array of strings; an object array, which holds documents or
# records if 1-D and mixed cells if 2-D; a DataFrame; or a Series of documents.
type Table = Any

WORD = re.compile(r"[^\W_]+")


def is_pandas(table: Table) -> bool:
    """Return whether `table` is a DataFrame or a Series, without importing pandas."""
    return hasattr(table, "iloc")


def has_default_index(frame: Any) -> bool:
    """Return whether the index of `frame` is an unnamed RangeIndex from 0 with step 1."""
    import pandas as pd

    index = frame.index
    is_range = isinstance(index, pd.RangeIndex) and index.name is None
    return is_range and bool(index.equals(pd.RangeIndex(len(index))))


def list_columns(table: Any) -> list[Any]:
    """Return the columns of the DataFrame `table`, or `[table]` if it is a Series."""
    return [table] if table.ndim == 1 else [column for _, column in table.items()]


def list_index_levels(frame: Any) -> list[Any]:
    """Return one Index for each level of the index of `frame`, or [] for a default index."""
    if has_default_index(frame):
        return []
    return [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]


def count_rows(table: Table) -> int:
    return int(table.shape[0])


def take_rows(table: Table, index: slice | np.ndarray[Any, Any]) -> Table:
    """Return the rows of `table` at the positions `index`. A default pandas index restarts at 0."""
    if not is_pandas(table):
        return table[index]
    # Steps that align a new frame with their input rely on a default index starting at 0.
    rows = table.iloc[index]
    return rows.reset_index(drop=True) if has_default_index(table) else rows


def collect_words(table: Table) -> set[str]:
    """Return the case-folded words in `table`'s non-numeric cells, categories and index."""
    if is_pandas(table):
        columns = [*list_columns(table), *list_index_levels(table)]
        arrays = [getattr(column.dtype, "categories", column) for column in columns]
    else:
        arrays = [table]
    cells = {
        str(cell)
        for array in arrays
        if array.dtype.kind not in "biuf"
        for cell in np.asarray(array, object).flat
    }
    return {word for cell in cells for word in WORD.findall(cell.casefold())}


def find_missing_value(table: Table) -> tuple[int, int] | None:
    """Return `(row, column)` of the first missing numeric value in `table`, or None."""
    if table.ndim != 2:
        return None
    if is_pandas(table):
        is_numeric = np.array([dtype.kind in "biuf" for dtype in table.dtypes])
        rows, columns = np.nonzero(table.isna().to_numpy() & is_numeric)
    elif table.dtype.kind != "f":
        return None
    elif sparse.issparse(table):
        entries = table.tocoo()
        is_missing = np.isnan(entries.data)
        rows = entries.row[is_missing]
        columns = entries.col[is_missing]
    else:
        rows, columns = np.nonzero(np.isnan(table))
    return (int(rows[0]), int(columns[rows == rows[0]].min())) if len(rows) else None


def scale_floats(table: Table, factor: float) -> Table:
    """Return `table` with its floating-point columns multiplied by `factor`, in the same dtypes."""
    if not is_pandas(table) or table.ndim == 1:
        return table * float(factor) if table.dtype.kind == "f" else table
    scaled = table.copy()
    for position, column in enumerate(list_columns(table)):
        if column.dtype.kind == "f":
            scaled.isetitem(position, column.array * float(factor))
    return scaled
