"""A common interface for tabular data files of any format."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .cells import NumberPolicy
from .header import Layout, normalize_name
from .schema import ColumnSchema

type Selection = dict[int, ColumnSchema]  # by column position in the file


@dataclass(frozen=True)
class Sheet:
    """The column labels of a tabular file, and a function that reads selected columns."""

    labels: list[Any]  # as pandas names the columns
    header: list[str] | None  # as written
    # Returns a DataFrame of the selected columns, labeled by position.
    read_columns: Callable[[Selection, NumberPolicy], Any]
    has_types: bool = False  # the file declares them, so the policy has no effect
    blank_positions: frozenset[int] = frozenset()  # columns with neither a name nor a cell

    @property
    def has_index_column(self) -> bool:
        """Whether the first column is an index as pandas or R writes it, without a name."""
        is_unnamed = self.header is not None and not self.header[0].strip()
        return is_unnamed and not self.has_types and 0 not in self.blank_positions


def create_sheet_from_frame(frame: Any) -> Sheet:
    labels = list(frame.columns)
    by_position = frame.set_axis(range(len(labels)), axis=1)
    header = list(map(str, labels))
    return Sheet(labels, header, lambda selection, _: by_position[list(selection)], has_types=True)


def derive_labels(header: list[str] | None, column_count: int) -> list[Any]:
    """Return the labels that pandas assigns to `header`, such as `a.1` and `Unnamed: 0`.

    If `header` is None, the labels are `range(column_count)`.
    """
    if header is None:
        return list(range(column_count))
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(header)
    line.seek(0)
    return list(pd.read_csv(line, nrows=0, skip_blank_lines=False).columns)


def describe_column(layout: Layout, position: int, names: list[str] | None) -> str:
    """Return the name in `names` of the column at `position`, or else its 1-based number.

    The text of `layout.header` is never returned, since a misdetected header may be user data.
    """
    if names and not layout.header and len(names) == layout.column_count:
        return names[position]
    cell = normalize_name(layout.header[position]) if layout.header else None
    return next((name for name in names or () if normalize_name(name) == cell), str(position + 1))
