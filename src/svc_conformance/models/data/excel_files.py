"""Excel and ODS workbooks. Cells are typed, and the header is detected as in a CSV file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import InconclusiveError
from .cells import (
    MISSING_MARKERS,
    NumberPolicy,
    detect_decimal_mark,
    is_numeric_column,
    parse_numbers,
    parse_text,
)
from .header import detect_layout, list_data_start_notes
from .schema import ColumnSchema, InputSchema
from .sheets import Selection, Sheet, derive_labels, describe_column


def read_first_worksheet(path: Path, notes: list[str]) -> Any:
    """Return the first worksheet of `path` as a DataFrame of objects, with "" for empty cells.

    Appends a message to `notes` if the workbook has more worksheets.
    """
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(path, engine="calamine") as workbook:
            if len(workbook.sheet_names) > 1:
                count = len(workbook.sheet_names)
                notes.append(f"only the first of the {count} worksheets of {path} was read")
            return pd.read_excel(workbook, header=None, dtype=object, na_filter=False).fillna("")
    except CalamineError as error:
        raise InconclusiveError("truncated, encrypted, or not a workbook") from error


def convert_cells(
    cells: Any, column: ColumnSchema, policy: NumberPolicy, locate: Callable[[int], str]
) -> Any:
    """Return the worksheet Series `cells` as numbers or text, according to `column` and `policy`.

    Cells keep their types if none is a string and text is not required. `locate(row)` gives the
    location of a cell for an error message.
    """
    values = cells.mask(cells.isin(MISSING_MARKERS - column.categories)).infer_objects()
    is_text = column.role in ("category", "document") or (column.role, policy) == (
        "unknown",
        "text",
    )
    if not is_text and not any(isinstance(value, str) for value in values):
        return values
    texts = cells.map(str).astype(object)
    if is_numeric_column(texts, column, policy):
        return parse_numbers(texts, detect_decimal_mark([texts]), locate)
    return parse_text(texts, column)


def read_excel_sheet(
    path: Path, schema: InputSchema, drop_columns: Sequence[str], notes: list[str]
) -> Sheet:
    """Return the first worksheet of `path` as a Sheet.

    `schema` and `drop_columns` help to detect the header. Appends messages on ignored worksheets
    and on the first data row to `notes`.
    """
    grid = read_first_worksheet(path, notes)
    # Beside many empty columns, the header would be as sparse as a title.
    grid = grid.loc[:, (grid != "").any().cummax()]
    grid.columns = range(grid.shape[1])
    texts = [list(map(str, cells)) for cells in grid.itertuples(index=False)]
    layout = detect_layout(texts, schema, drop_columns)
    notes.extend(list_data_start_notes(layout, schema, str(path), layout.start + 1))
    rows = [
        row
        for row in range(layout.start, len(texts))
        if "".join(texts[row]).strip() and texts[row] != layout.header
    ]
    body = grid.iloc[rows].reset_index(drop=True)

    def locate_cell(position: int, row: int) -> str:
        column = describe_column(layout, position, schema.feature_names)
        return f"line {rows[row] + 1}, column {column}"

    def read_columns(selection: Selection, policy: NumberPolicy) -> Any:
        columns = {
            position: convert_cells(body[position], column, policy, partial(locate_cell, position))
            for position, column in selection.items()
        }
        return pd.DataFrame(columns, index=body.index)

    labels = derive_labels(layout.header, layout.column_count)
    if layout.header:  # a numeric or date label keeps its type
        header_cells = grid.iloc[layout.start - 1]
        labels = [
            label if isinstance(cell, str) else cell
            for label, cell in zip(labels, header_cells, strict=True)
        ]
    blank_positions = frozenset(
        position
        for position, name in enumerate(layout.header or [""] * layout.column_count)
        if not name.strip() and not any(texts[row][position].strip() for row in rows)
    )
    return Sheet(labels, layout.header, read_columns, blank_positions=blank_positions)
