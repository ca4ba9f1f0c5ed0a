"""Candidate representations of a data file's rows as model input, the simplest first."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InconclusiveError
from ...remote.models.frames import build_object_array
from .cells import NumberPolicy, is_text_column, parse_dates
from .matching import (
    find_dropped_positions,
    list_data_positions,
    list_kept_positions,
    match_columns,
    validate_column_count,
)
from .schema import ColumnSchema, InputSchema
from .sheets import Sheet
from .tables import Table, list_columns

MULTIPLE_WORDS = re.compile(r"[^\W\d_]\S*\s+\S")
POLICIES: tuple[NumberPolicy, ...] = ("inferred", "text", "numbers")


def generate_document_candidates(documents: list[str]) -> Iterator[Table]:
    """Yield `documents` as a 1-D object array, then as a Series of strings."""
    yield build_object_array(documents)
    yield pd.Series(documents, dtype="str")


def prepare_matrix(rows: Table, schema: InputSchema, drop_columns: Sequence[str]) -> Table:
    """Return the matrix `rows` without `drop_columns`, which are 1-based column numbers.

    Raises InconclusiveError unless `rows` is 2-D and numeric, and the result has
    `schema.n_features` columns.
    """
    if rows.ndim != 2 or rows.dtype.kind not in "biuf":
        description = "a structured array" if rows.dtype.names else rows.dtype
        raise InconclusiveError(
            f"expected a numeric matrix, but found {description} of shape {rows.shape}"
        )
    if drop_columns:
        dropped = find_dropped_positions([None] * rows.shape[1], drop_columns)
        rows = rows[:, np.delete(np.arange(rows.shape[1]), list(dropped))]
    validate_column_count(rows.shape[1], schema)
    return rows


def extract_documents(sheet: Sheet, positions: list[int], notes: list[str]) -> list[str]:
    """Return the cells of the document column of `sheet`, selected from the columns `positions`.

    The document column is the only text column, or else the only one in which most cells have
    several words. Appends the column's number to `notes`. Raises InconclusiveError unless exactly
    one column qualifies.
    """
    selection = dict.fromkeys(list_data_positions(sheet, positions), ColumnSchema("document"))
    frame = sheet.read_columns(selection, "text")
    texts = {
        position: column.astype(object).where(column.notna(), "").tolist()
        for position, column in frame.items()
        if is_text_column(column)
    }
    if len(texts) > 1:
        texts = {
            position: cells
            for position, cells in texts.items()
            if 2 * sum(bool(MULTIPLE_WORDS.search(cell)) for cell in cells) > len(cells)
        }
    if len(texts) != 1:
        raise InconclusiveError(
            f"{len(texts) or 'none'} of its columns could be the documents; exclude the others "
            "with --drop-column, or use the suffix .txt for a file with one document per line"
        )
    [(position, documents)] = texts.items()
    notes.append(f"the documents were read from column {position + 1}")
    return list(documents)


def adapt_column(cells: Any, column: ColumnSchema) -> Any:
    """Return the Series `cells` in the representation that the schema `column` requires.

    A date column is parsed to datetimes. Missing text becomes None if `column.has_none_category`.
    """
    if column.role == "date":
        return parse_dates(cells)
    if column.has_none_category and cells.dtype in ("str", object):
        return cells.astype(object).where(cells.notna(), None)
    return cells


def read_frame(
    sheet: Sheet, positions: list[int | None], columns: list[ColumnSchema], policy: NumberPolicy
) -> Any:
    """Return a DataFrame of the columns of `sheet` at `positions`, labeled from 0.

    `columns` has the schema for each position, and `policy` determines which columns of unknown
    role are parsed as numbers. A position of None gives a column of NaN.
    """
    pairs = list(zip(positions, columns, strict=True))
    selection = {position: column for position, column in pairs if position is not None}
    has_index = sheet.has_index_column and 0 not in selection
    source = sheet.read_columns(selection | ({0: ColumnSchema()} if has_index else {}), policy)
    index = source.index
    if has_index and not source[0].equals(pd.Series(range(len(source)))):
        index = pd.Index(source[0]).rename(None)
    source = source.reset_index(drop=True)
    cells = [
        np.nan if position is None else adapt_column(source[position], column)
        for position, column in pairs
    ]
    return pd.DataFrame(dict(enumerate(cells)), index=source.index, copy=False).set_axis(index)


def convert_dates(frame: Any, columns: list[ColumnSchema]) -> Any:
    """Return a copy of `frame` with dates parsed in the index and in `columns` of unknown role."""
    converted = frame.copy(deep=False)
    for position, column in enumerate(columns):
        if column.role == "unknown":
            converted.isetitem(position, parse_dates(frame[position]).array)
    if frame.index.nlevels == 1 and frame.index.dtype.kind == "O":
        converted.index = pd.Index(parse_dates(frame.index.to_series()))
    return converted


def generate_frames(
    sheet: Sheet, positions: list[int | None], columns: list[ColumnSchema]
) -> Iterator[Any]:
    """Yield a DataFrame of `sheet` at `positions` for each distinct combination of dtypes.

    `positions` holds each column's index in `sheet`, or None if it is absent. If the model does not
    reveal the type of one of `columns`, it is read with pandas' inferred dtype, as text, as numbers
    and as dates. The frame's index varies too.
    """
    is_retypable = not sheet.has_types and any(column.role == "unknown" for column in columns)
    yielded_dtypes = []
    for policy in POLICIES if is_retypable else POLICIES[:1]:
        frame = read_frame(sheet, positions, columns, policy)
        for has_dates in (False, True):
            frame = convert_dates(frame, columns) if has_dates else frame
            if (dtypes := list(map(str, [*frame.dtypes, frame.index.dtype]))) not in yielded_dtypes:
                yielded_dtypes.append(dtypes)
                yield frame


def describe_unseen_categories(
    frame: Any, columns: list[ColumnSchema], schema: InputSchema
) -> Iterator[str]:
    """Yield a note for each column of `frame` that has values outside its fitted categories.

    `columns` has the schema of each column. A note gives the column's name in `schema`, or its
    number, and the count of such values, but never a value.
    """
    for position, column in enumerate(columns):
        if column.role != "category":
            continue
        if unseen := set(map(str, frame[position].dropna().drop_duplicates())) - column.categories:
            name = schema.feature_names[position] if schema.feature_names else position + 1
            yield f"column {name} has {len(unseen)} value(s) outside the fitted categories"


def is_numpy_numeric_dtype(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def convert_frame_to_matrix(frame: Any) -> Table:
    """Return `frame` as a 2-D array: numeric if all columns are, else of objects with NaN."""
    if all(map(is_numpy_numeric_dtype, frame.dtypes)):
        return np.column_stack([column.to_numpy() for column in list_columns(frame)])
    return frame.astype(object).where(frame.notna(), np.nan).to_numpy(object)


def drop_missing_values(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if pd.isna(value) is not True}


def generate_representations(frame: Any, sheet: Sheet, schema: InputSchema) -> Iterator[Table]:
    """Yield `frame`, which was read from `sheet`, in each container that `schema` allows.

    The containers are an array of dicts, a DataFrame and a matrix. The most likely comes first.
    """
    if schema.input_format == "records":
        yield build_object_array(list(map(drop_missing_values, frame.to_dict("records"))))
        return
    if schema.feature_names:
        yield frame
        return
    # scikit-learn records no names for an array, nor for a frame whose labels are not strings.
    is_matrix_lossless = all(isinstance(label, str) for label in frame.columns) and all(
        is_numpy_numeric_dtype(dtype) or dtype == "str" for dtype in frame.dtypes
    )
    if sheet.header is None or (schema.n_features and is_matrix_lossless):
        yield convert_frame_to_matrix(frame)
        yield frame
    else:
        yield frame
        yield convert_frame_to_matrix(frame)


def generate_sheet_candidates(
    sheet: Sheet, schema: InputSchema, drop_columns: Sequence[str], notes: list[str]
) -> Iterator[Table]:
    """Yield each candidate model input for `schema` from `sheet`, without `drop_columns`.

    Appends messages on the document column and on unseen categories to `notes`.
    """
    kept = list_kept_positions(sheet, drop_columns)
    if schema.input_format == "documents":
        yield from generate_document_candidates(extract_documents(sheet, kept, notes))
    positions = match_columns(sheet, kept, schema)
    labels: list[Any] = schema.feature_names or [
        sheet.labels[position] if sheet.header else number
        for number, position in enumerate(positions)
        if position is not None
    ]
    keys = range(len(labels)) if schema.n_features and not schema.feature_names else labels
    columns = [schema.get_column(str(key)) for key in keys]
    for frame in generate_frames(sheet, positions, columns):
        notes.extend(describe_unseen_categories(frame, columns, schema))
        yield from generate_representations(frame.set_axis(pd.Index(labels), axis=1), sheet, schema)
