"""Converting cells that were read as text: to numbers, to text with missing values, or to dates."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...errors import InconclusiveError
from .schema import ColumnSchema

# When a column whose role is unknown is read as numbers: "inferred" if every cell is a number
# without a leading zero, and "numbers" if most cells are numbers, so that any other is an error.
type NumberPolicy = Literal["inferred", "text", "numbers"]

# The defaults of `pandas.read_csv`, and NaT.
MISSING_MARKERS = frozenset(
    ["", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"]
) | {"<NA>", "N/A", "NA", "NULL", "NaN", "NaT", "None", "n/a", "nan", "null"}
NUMBER = re.compile(
    r"\s*([-+−]?(\d+([.,]\d{3})*([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?|nan)\s*",
    re.IGNORECASE | re.ASCII,
)
BOOLEAN = re.compile(r"\s*(true|false)\s*", re.IGNORECASE)
ZERO_PADDED = re.compile(r"0\d+")
# A mark before three digits may separate thousands, so only other numbers show the decimal mark.
DECIMAL_TEMPLATE = (
    r"(?i)\s*[-+−]?((0?|\d{4,})#\d+|\d+#(\d{0,2}|\d{4,}|\d+e[-+]?\d+))(e[-+]?\d+)?\s*"
)
ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(?P<offset>Z|[-+]\d\d:?\d\d)?)?"
)


def is_numeric_column(cells: Iterable[str], column: ColumnSchema, policy: NumberPolicy) -> bool:
    """Return whether to parse the strings `cells` as numbers or booleans.

    `column.role` determines the result, unless the role is unknown, in which case `policy` does.
    """
    if column.role != "unknown":
        return column.role == "number"
    is_number = (
        cell not in column.categories
        and bool(
            cell.strip() in MISSING_MARKERS or NUMBER.fullmatch(cell) or BOOLEAN.fullmatch(cell)
        )
        and (policy == "numbers" or not ZERO_PADDED.fullmatch(cell))
        for cell in cells
    )
    if policy == "numbers":
        return bool(np.mean(list(is_number)) > 0.5)
    return policy == "inferred" and all(is_number)


def detect_decimal_mark(columns: list[Any]) -> str | None:
    """Return the decimal separator, "," or ".", of the strings in `columns`, or None if unknown."""
    for mark in ",.":
        pattern = re.compile(DECIMAL_TEMPLATE.replace("#", re.escape(mark)))
        if any(mark in cell and pattern.fullmatch(cell) for cells in columns for cell in cells):
            return mark
    return None


def parse_numbers(cells: Any, decimal_mark: str | None, locate: Callable[[int], str]) -> Any:
    """Return the Series of strings `cells` parsed as numbers or booleans, with NaN if missing.

    `decimal_mark` is the decimal separator, or None if unknown. Raises InconclusiveError for an
    invalid or ambiguous cell, with the location `locate(row)` in the message.
    """
    stripped = cells.str.strip()
    present = stripped[~stripped.isin(MISSING_MARKERS)]
    if len(present) and all(map(BOOLEAN.fullmatch, present)):
        return (present.str.lower() == "true").reindex(cells.index)
    is_number = present.str.fullmatch(NUMBER).astype(bool)
    if not is_number.all():
        raise InconclusiveError(f"{locate(is_number.idxmin())}: the cell is not a number")
    other_marks = {".": ",", ",": r"\.", None: "[.,]"}[decimal_mark]
    is_ambiguous = present.str.contains(f"{other_marks}|[.,].*[.,]").astype(bool)
    if is_ambiguous.any():
        raise InconclusiveError(
            f"{locate(is_ambiguous.idxmax())}: the number is ambiguous; "
            "use a decimal point, no thousands separator, and commas as delimiters"
        )
    numbers = pd.to_numeric(present.str.replace(",", ".").str.replace("−", "-"), errors="coerce")
    # Integers beyond 64 bits remain objects.
    return (numbers.astype(float) if numbers.dtype == object else numbers).reindex(cells.index)


def parse_text(cells: Any, column: ColumnSchema) -> Any:
    """Return the Series `cells` with dtype `str`, and MISSING_MARKERS such as "NA" as NaN.

    A marker is kept if it is in `column.categories`, or if `column` contains documents.
    """
    if column.role != "document":
        cells = cells.mask(cells.isin(MISSING_MARKERS - column.categories))
    return cells.astype("str")


def is_text_column(column: Any) -> bool:
    return bool(pd.api.types.infer_dtype(column.dropna().to_numpy(object)) == "string")


def parse_dates(column: Any) -> Any:
    """Return the Series `column` as datetimes if all its non-missing cells are dates.

    A date is an ISO 8601 string or a `date` object. Any other `column` is returned unchanged.
    """
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    present = column.dropna().to_numpy(object)
    cell_type = pd.api.types.infer_dtype(present)
    if cell_type != "date" and not (
        cell_type == "string" and all(map(ISO_DATE.fullmatch, present))
    ):
        return column
    offsets = {match["offset"] for cell in present if (match := ISO_DATE.fullmatch(str(cell)))}
    dates = pd.to_datetime(column, format="ISO8601", utc=len(offsets) > 1, errors="coerce")
    return dates if np.array_equal(dates.isna(), column.isna()) else column
