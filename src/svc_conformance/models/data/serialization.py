"""Cells and columns as plain data, from which `remote.models.frames` rebuilds them.

pandas' own pickles do not load in other releases, and Arrow needs pyarrow in the subject.
"""

import datetime
from decimal import Decimal
from math import isfinite
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from ...errors import InconclusiveError


class EncodedColumn(NamedTuple):
    """The arguments of `remote.models.frames.build_column`."""

    dtype: str
    values: Any  # a numeric array, or a list of encoded cells
    unit: Any = None
    timezone: str | int | None = None
    categories: EncodedColumn | None = None
    ordered: bool = False


def encode_timezone(timezone: Any) -> str | int | None:
    """Return the IANA key of `timezone`, or else its UTC offset in seconds, or None for None."""
    if timezone is None:
        return None
    # zoneinfo calls the IANA key `key`, and pytz `zone`.
    key: str | None = getattr(timezone, "key", None) or getattr(timezone, "zone", None)
    return key or int(timezone.utcoffset(None).total_seconds())


def encode_pandas_scalar(cell: Any) -> list[Any] | None:
    """Return `[type tag, *fields]` for a pandas scalar or a datetime `cell`, and else None."""
    import pandas as pd

    if cell is pd.NaT or cell is pd.NA:
        return ["NaT" if cell is pd.NaT else "NA"]
    if isinstance(cell, datetime.datetime | np.datetime64):
        if type(cell) is datetime.datetime and cell.tzinfo is None:
            return ["datetime", *cell.timetuple()[:6], cell.microsecond]
        if (cell := pd.Timestamp(cell)) is pd.NaT:
            return ["NaT"]
        return ["Timestamp", int(cell.asm8.view("int64")), cell.unit, encode_timezone(cell.tz)]
    if isinstance(cell, pd.Timedelta | np.timedelta64):
        if (cell := pd.Timedelta(cell)) is pd.NaT:
            return ["NaT"]
        return ["Timedelta", int(cell.asm8.view("int64")), cell.unit]
    if isinstance(cell, pd.Period):
        return ["Period", cell.ordinal, cell.freqstr]
    if isinstance(cell, pd.Interval):
        return ["Interval", encode_cell(cell.left), encode_cell(cell.right), cell.closed]
    return None


def encode_cell(cell: Any) -> Any:
    """Return `cell` as a JSON value that is also a Python literal.

    A type that JSON cannot represent, and any sequence, becomes a list `[type tag, *fields]`.
    Raises InconclusiveError for an unsupported type.
    """
    if isinstance(cell, np.generic) and cell.dtype.kind not in "mM":
        cell = cell.item()
    match cell:
        case None | str() | int():
            return cell
        case float():
            return cell if isfinite(cell) else ["float", repr(cell)]
        case dict():
            return {key: encode_cell(value) for key, value in cell.items()}
        case list() | tuple():
            return ["list" if isinstance(cell, list) else "tuple", *map(encode_cell, cell)]
        case np.ndarray():
            return ["ndarray", cell.dtype.name, *map(encode_cell, cell)]
        case Decimal() | UUID():
            return [type(cell).__name__, str(cell)]
        case bytes():
            return ["bytes", cell.hex()]
    if encoded := encode_pandas_scalar(cell):  # before the standard types, which they subclass
        return encoded
    match cell:
        case datetime.date():
            return ["date", cell.year, cell.month, cell.day]
        case datetime.time():
            return ["time", cell.hour, cell.minute, cell.second, cell.microsecond]
        case datetime.timedelta():
            return ["timedelta", cell.days, cell.seconds, cell.microseconds]
    raise InconclusiveError(f"a cell of type {type(cell).__name__} cannot be sent to the subject")


def encode_cells(cells: Any) -> list[Any]:
    return [cell if type(cell) is str else encode_cell(cell) for cell in cells]


def needs_decoding(encoded_cells: Any) -> bool:
    """Return whether any of `encoded_cells` is a list or a dict, and so needs `decode_cell`."""
    if isinstance(encoded_cells, np.ndarray):
        return False
    return not {list, dict}.isdisjoint(map(type, encoded_cells))


def encode_column(column: Any) -> EncodedColumn:
    """Encode `column`, a Series or a single-level Index, as the arguments of `build_column`."""
    import pandas as pd

    column = pd.Series(column.array, dtype=column.dtype)
    if isinstance(column.dtype, pd.ArrowDtype):
        column = convert_arrow_column(column)
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        categories = encode_column(dtype.categories)
        return EncodedColumn("category", codes, categories=categories, ordered=bool(dtype.ordered))
    if dtype.kind in "mM":
        timezone = encode_timezone(getattr(dtype, "tz", None))
        name = "datetime64" if dtype.kind == "M" else "timedelta64"
        ticks = column.to_numpy(f"{name}[{column.dt.unit}]").view("int64")
        return EncodedColumn(name, ticks, column.dt.unit, timezone)
    if isinstance(dtype, np.dtype):
        values = column.to_numpy()
        return EncodedColumn(dtype.name, encode_cells(values) if dtype.kind == "O" else values)
    cells = encode_cells(np.where(column.isna(), None, column.to_numpy(object)))
    if isinstance(dtype, pd.StringDtype):
        return EncodedColumn("string" if dtype.na_value is pd.NA else "default_string", cells)
    return EncodedColumn("interval" if dtype.name == "interval" else str(dtype), cells)


def convert_arrow_column(column: Any) -> Any:
    """Convert the Arrow-backed `column` to the closest dtype that does not require pyarrow."""
    import pandas as pd
    import pyarrow as pa

    if column.dtype.kind == "U":
        return column.astype("string")
    if column.dtype.kind in "biuf":
        nullable_dtype = pd.array(np.empty(0, column.dtype.numpy_dtype)).dtype
        return column.astype(nullable_dtype)
    return pa.array(column).to_pandas()
