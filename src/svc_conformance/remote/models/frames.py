"""Building data frames from plain data, on any pandas from 0.25 on and without pyarrow."""

import copy
import datetime
import decimal
import uuid
from typing import Any

import numpy as np


def prepare_input(model: Any, rows: Any) -> Any:
    """Return a copy of `rows` with the columns `model.feature_names_in_`, if that exists.

    The copy is necessary because a step may modify its input in place.
    """
    names = getattr(model, "feature_names_in_", None)
    if names is not None and hasattr(rows, "columns"):
        return rows[list(names)].copy()
    if names is not None and isinstance(rows, np.ndarray):
        import pandas

        return pandas.DataFrame(rows.copy(), columns=names)
    return copy.deepcopy(rows)


def build_object_array(cells: Any) -> Any:
    """Return a 1-D array of `cells`. `np.array` would turn nested lists into more dimensions."""
    array = np.empty(len(cells), object)
    for index, cell in enumerate(cells):
        array[index] = cell
    return array


def build_timezone(timezone: Any) -> Any:
    """Convert `timezone`, a UTC offset in seconds, to a tzinfo. An IANA key is unchanged."""
    if isinstance(timezone, int):
        return datetime.timezone(datetime.timedelta(seconds=timezone))
    return timezone


def decode_pandas_scalar(tag: str, fields: list[Any]) -> Any:
    import pandas

    if tag == "Timestamp":
        timestamp = pandas.Timestamp(np.datetime64(fields[0], fields[1]))
        if fields[2] is None:
            return timestamp
        return timestamp.tz_localize("UTC").tz_convert(build_timezone(fields[2]))
    if tag == "Timedelta":
        return pandas.Timedelta(np.timedelta64(fields[0], fields[1]))
    if tag == "Period":
        return pandas.Period(ordinal=fields[0], freq=fields[1])
    if tag == "Interval":
        return pandas.Interval(*fields)
    return {"NaT": pandas.NaT, "NA": getattr(pandas, "NA", np.nan)}[tag]


def decode_cell(cell: Any) -> Any:
    """Return the object that `cell` encodes. A list is a type tag followed by its fields."""
    if isinstance(cell, dict):
        return {key: decode_cell(value) for key, value in cell.items()}
    if not isinstance(cell, list):
        return cell
    tag = cell[0]
    fields = [decode_cell(field) for field in cell[1:]]
    if tag == "float":
        # Some steps test for a missing value by identity.
        return np.nan if fields == ["nan"] else float(fields[0])
    if tag in ("list", "tuple"):
        return fields if tag == "list" else tuple(fields)
    if tag == "ndarray":
        is_numeric = np.dtype(fields[0]).kind in "biuf"
        return np.array(fields[1:], fields[0]) if is_numeric else build_object_array(fields[1:])
    constructors: dict[str, Any] = {
        "Decimal": decimal.Decimal,
        "UUID": uuid.UUID,
        "bytes": bytes.fromhex,
        "date": datetime.date,
        "time": datetime.time,
        "datetime": datetime.datetime,
        "timedelta": datetime.timedelta,
    }
    if tag in constructors:
        return constructors[tag](*fields)
    return decode_pandas_scalar(tag, fields)


def build_index(column: Any) -> Any:
    import pandas

    return pandas.Index(column, dtype=object if column.dtype == object else None)


def build_time_column(ticks: Any, timezone: Any) -> Any:
    """Return a Series of `ticks`, a datetime64 or timedelta64 array.

    If `timezone` is not None, `ticks` are in UTC and are converted to `timezone`.
    """
    import pandas

    try:
        column = pandas.Series(ticks)
    except pandas.errors.OutOfBoundsDatetime:
        # Before pandas 2, only objects can hold a date outside the range of nanoseconds.
        return pandas.Series(ticks.astype(object), dtype=object)
    if timezone is None:
        return column
    return column.dt.tz_localize("UTC").dt.tz_convert(build_timezone(timezone))


def build_column(
    dtype: str,
    values: Any,
    unit: Any = None,
    timezone: Any = None,
    categories: Any = None,
    ordered: bool = False,
) -> Any:
    """Return a Series of `dtype` built from `values`.

    `values` are category codes if `categories` is given, and integer counts of the time `unit` if
    `unit` is given.
    """
    import pandas

    if categories is not None:
        categorical = pandas.Categorical.from_codes(values, build_index(categories), ordered)
        return pandas.Series(categorical)
    if unit is not None:
        return build_time_column(np.array(values, "int64").view(f"{dtype}[{unit}]"), timezone)
    if isinstance(values, np.ndarray):
        return pandas.Series(values, dtype=dtype)
    if dtype == "object":
        return pandas.Series(build_object_array(values), dtype=object)
    cells = build_object_array([np.nan if cell is None else cell for cell in values])
    if dtype == "default_string":  # `str` from pandas 3 on, and `object` before
        return pandas.Series(cells, dtype=pandas.Series(["text"]).dtype)
    try:
        extension_dtype = pandas.api.types.pandas_dtype(dtype)
    except TypeError:  # this pandas predates `dtype`
        return pandas.Series(cells).infer_objects()
    return pandas.Series(pandas.array(cells, dtype=extension_dtype))


def build_frame(columns: list[tuple[Any, Any]], index_levels: Any = ()) -> Any:
    """Return a DataFrame. `columns` and `index_levels` are pairs of a label and a Series."""
    import pandas

    frame = pandas.DataFrame({position: pair[1] for position, pair in enumerate(columns)})
    frame.columns = pandas.Index([label for label, _ in columns])
    if index_levels:
        levels = [build_index(level) for _, level in index_levels]
        frame.index = pandas.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]
        frame.index.names = [name for name, _ in index_levels]
    return frame
