"""Finding the header and the first data row of a CSV file or a worksheet."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from ...errors import InconclusiveError
from .cells import BOOLEAN, MISSING_MARKERS, NUMBER
from .schema import InputSchema

type Head = dict[int, list[str]]  # the first non-empty rows, by row index

HEAD_ROW_COUNT = 100
FRACTION = re.compile(r"\s*[-+]?\d*[.,]\d+\s*")


class Layout(NamedTuple):
    """The header cells, column count and first data rows of a CSV file or a worksheet."""

    header: list[str] | None
    column_count: int
    start: int  # the index of the first row below the header
    sample: list[list[str]]  # the first data rows


def normalize_name(name: str) -> str:
    """Return `name` case-folded, with each run of whitespace, "_" and "-" as one space."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def list_non_blank_cells(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def find_modal_column_count(head: Head) -> int:
    """Return the most frequent cell count among the rows of `head`. A later row wins a tie."""
    return Counter(len(cells) for cells in reversed(head.values())).most_common(1)[0][0]


def count_matching_names(cells: list[str], names: list[str]) -> int:
    """Return how many distinct `names` occur in `cells`, comparing by `normalize_name`."""
    return len(set(map(normalize_name, names)) & set(map(normalize_name, cells)))


def find_row_matching_names(head: Head, names: list[str]) -> int | None:
    """Return the index of the first row in `head` that matches the most `names`, or None."""
    keys = set(map(normalize_name, names))
    best_row = None
    best_count = 0
    for row, cells in head.items():
        if best_count == len(keys):
            break
        if (count := len(keys.intersection(map(normalize_name, cells)))) > best_count:
            best_row = row
            best_count = count
    return best_row


def is_title_row(cells: list[str], column_count: int) -> bool:
    """Return whether `cells` has at most `column_count / 2` non-blank cells, as a title does."""
    return len(list_non_blank_cells(cells)) <= column_count / 2


def list_non_missing_cells(cells: list[str], categories: Collection[str]) -> list[str]:
    """Return the stripped `cells`, without blanks and MISSING_MARKERS that are not `categories`."""
    filled = list_non_blank_cells(cells)
    return [cell for cell in filled if cell in categories or cell not in MISSING_MARKERS]


def is_data_row(cells: list[str], column_count: int, categories: Collection[str]) -> bool:
    """Return whether `cells` contain a number, a boolean or one of `categories`.

    Returns False for a title such as "March, 2024": a row that also has other text, and at most
    `column_count / 2` non-blank cells.
    """
    is_value = [
        cell in categories or bool(NUMBER.fullmatch(cell) or BOOLEAN.fullmatch(cell))
        for cell in list_non_missing_cells(cells, categories)
    ]
    return any(is_value) and (all(is_value) or not is_title_row(cells, column_count))


def is_integer_row(cells: list[str]) -> bool:
    return all(cell.removeprefix("-").isdecimal() for cell in list_non_blank_cells(cells))


def is_numeric_header(cells: list[str], rows_below: list[list[str]]) -> bool:
    """Return whether the integers in `cells` are column labels rather than data.

    Labels are pandas' default 0, 1, 2, or an arithmetic progression such as wavelengths.
    `rows_below` must contain non-integers, unless default labels follow an empty index cell.
    """
    has_index = not cells[0]
    labels = cells[1:] if has_index else cells
    if len(cells) < 2 or not all(label.strip().isdecimal() for label in labels):
        return False
    numbers = list(map(int, labels))
    if numbers == list(range(len(numbers))):
        return has_index or not all(map(is_integer_row, rows_below))
    steps = {second - first for first, second in pairwise(numbers)}
    is_progression = len(numbers) > 2 and len(steps) == 1 and steps != {0}
    return is_progression and bool(rows_below) and not any(map(is_integer_row, rows_below))


def find_header_row(head: Head, names: list[str], categories: Collection[str]) -> int:
    """Return the index of the header row in `head`, or -1 if there is none.

    The header is the row that matches the most `names`, or else usually the last row before the
    first one with a number, a boolean or one of `categories`. In a table of text, the header is the
    first row that is not a title.
    """
    if (named_row := find_row_matching_names(head, names)) is not None:
        return named_row
    column_count = find_modal_column_count(head)
    data = [row for row, cells in head.items() if is_data_row(cells, column_count, categories)]
    wide = [row for row, cells in head.items() if not is_title_row(cells, column_count)]
    # In a table of text, an occasional number does not make titles of all rows above it.
    if not data or sum(row < data[0] for row in wide) > len(data) + 1:
        return min(wide, default=-1)
    above = [row for row in head if row < data[0] and list_non_missing_cells(head[row], categories)]
    rows_below = [cells for row, cells in head.items() if row > data[0]]
    if not set(above) & set(wide) and is_numeric_header(head[data[0]], rows_below):
        return data[0]
    return max(above, default=-1)


def has_row_names(rows: list[list[str]], column_count: int) -> bool:
    """Return whether the first column of `rows` contains row names, as R's `write.table` writes.

    Row names are unique, and each row must have `column_count` cells. A first column with decimal
    fractions is data, in a file whose last column is unnamed.
    """
    is_full = all(len(cells) == column_count for cells in rows) and any(cells[-1] for cells in rows)
    first_cells = {cells[0] for cells in rows}
    return (
        is_full and len(first_cells) == len(rows) and not any(map(FRACTION.fullmatch, first_cells))
    )


def detect_layout(
    rows: Iterable[list[str]], schema: InputSchema, drop_columns: Sequence[str]
) -> Layout:
    """Return the Layout of `rows`, detected from the first HEAD_ROW_COUNT non-blank ones.

    The header is searched by `schema.feature_names`, or else by the names in `drop_columns`. Raises
    InconclusiveError if there is no data row.
    """
    filled = ((index, cells) for index, cells in enumerate(rows) if list_non_blank_cells(cells))
    head = dict(islice(filled, HEAD_ROW_COUNT))
    # A number in `drop_columns` would match a data cell.
    names = schema.feature_names or [name for name in drop_columns if not name.isdecimal()]
    header_row = find_header_row(head, names, schema.categories) if head else -1
    body = {row: cells for row, cells in head.items() if row > header_row}
    if not body:
        raise InconclusiveError("the file has no rows")
    header = head.get(header_row)
    column_count = find_modal_column_count(body)
    sample = [cells for cells in body.values() if cells != header]
    if not header or (
        is_title_row(header, column_count) and not count_matching_names(header, names)
    ):
        return Layout(None, column_count, header_row + 1, sample)
    if len(header) == column_count - 1 and has_row_names(sample, column_count):
        header = ["", *header]
    if header[0] == "#" and len(header) == column_count + 1:  # as `numpy.savetxt` writes it
        header = header[1:]
    return Layout(header, len(header), header_row + 1, sample)


def list_data_start_notes(
    layout: Layout, schema: InputSchema, filename: str, line: int
) -> list[str]:
    """Return a note that the data in `filename` starts at `line`, as a one-element list.

    Returns [] if `layout` has its header in the first row, with one of `schema.feature_names`.
    """
    if layout.header is None:
        return [f"the rows of {filename} begin on line {line}; no header was detected"]
    if layout.start == 1 and count_matching_names(layout.header, schema.feature_names or []):
        return []
    return [f"the rows of {filename} begin on line {line}"]
