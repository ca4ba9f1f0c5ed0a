"""Selecting and ordering the columns of a data file to match the model's input."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ...errors import InconclusiveError
from .header import normalize_name
from .schema import InputSchema
from .sheets import Sheet

MAX_LISTED_NAMES = 8


def find_dropped_positions(labels: Sequence[Any], drop_columns: Sequence[str]) -> set[int]:
    """Return the indices of `drop_columns`, each a name in `labels` or a 1-based number.

    Raises InconclusiveError unless each matches exactly one column.
    """
    dropped: set[int] = set()
    for name in drop_columns:
        positions = [i for i, label in enumerate(labels) if label == name] or [
            i
            for i, label in enumerate(labels)
            if label is not None and normalize_name(label) == normalize_name(name)
        ]
        if not positions and name.isdecimal() and 1 <= int(name) <= len(labels):
            positions = [int(name) - 1]
        if len(positions) != 1:
            problem = "several columns match" if positions else "the file has no such column"
            raise InconclusiveError(
                f"--drop-column {name}: {problem}; "
                f"pass a name from the header, or a number from 1 to {len(labels)}"
            )
        dropped.update(positions)
    return dropped


def validate_column_count(column_count: int, schema: InputSchema) -> None:
    """Raise InconclusiveError if `column_count` is 0 or contradicts `schema.n_features`."""
    if not column_count:
        raise InconclusiveError("the file has no input columns")
    if schema.n_features is None or column_count == schema.n_features:
        return
    message = f"the file has {column_count} columns, and the model takes {schema.n_features}"
    if column_count > schema.n_features:
        message += "; exclude a label or id column with --drop-column NAME or NUMBER"
    raise InconclusiveError(message)


def list_kept_positions(sheet: Sheet, drop_columns: Sequence[str]) -> list[int]:
    """Return the positions of the columns of `sheet` that `drop_columns` does not select."""
    names = list(map(str, sheet.labels)) if sheet.header else [None] * len(sheet.labels)
    dropped = find_dropped_positions(names, drop_columns)
    return [position for position in range(len(names)) if position not in dropped]


def list_data_positions(sheet: Sheet, positions: list[int]) -> list[int]:
    """Return `positions` without the index column and the blank columns of `sheet`.

    If `sheet` has no header, only leading and trailing blank columns are removed.
    """
    filled = [position for position in positions if position not in sheet.blank_positions]
    if sheet.header:
        return [position for position in filled if position or not sheet.has_index_column]
    return [position for position in positions if filled and filled[0] <= position <= filled[-1]]


def match_names(sheet: Sheet, positions: list[int], schema: InputSchema) -> list[int | None]:
    """Return the index in `sheet` of each of `schema.feature_names`, chosen from `positions`.

    The index is None for an absent column that the model does not use. Each column matches at most
    one name. Exact matches take precedence, and the remaining columns are matched ignoring case and
    word separators.
    """
    names = schema.feature_names or []
    header = sheet.header or []
    exact = {str(sheet.labels[position]): position for position in positions}
    matched = {name: exact[name] for name in names if name in exact}
    unmatched_positions = defaultdict(list)
    for position in set(positions) - set(matched.values()):
        unmatched_positions[normalize_name(str(sheet.labels[position]))].append(position)
    unmatched_names = defaultdict(list)
    for name in names:
        if name not in matched:
            unmatched_names[normalize_name(name)].append(name)
    for key, (name, *similar_names) in unmatched_names.items():
        if len(unmatched_positions[key]) > 1:
            raise InconclusiveError(f"duplicate column {name!r}")
        if unmatched_positions[key] and not similar_names:
            matched[name] = unmatched_positions[key][0]
    ignored_cells = {header[position] for position in set(positions) - set(matched.values())}
    for name, position in matched.items():
        if header[position].strip() and header[position] in ignored_cells:
            raise InconclusiveError(f"duplicate column {name!r}; exclude one with --drop-column")
    missing = [n for n in names if n not in matched and schema.get_column(n).role != "unused"]
    if missing:
        listed = ", ".join(missing[:MAX_LISTED_NAMES])
        raise InconclusiveError(f"the file is missing columns: {listed}")
    return [matched.get(name) for name in names]


def match_columns(sheet: Sheet, positions: list[int], schema: InputSchema) -> list[int | None]:
    """Return the index in `sheet` of each model input column, chosen from `positions`.

    Columns match by name if both `sheet` and `schema` have names, and otherwise by order.
    """
    if sheet.header and schema.feature_names:
        return match_names(sheet, positions, schema)
    data_positions = list_data_positions(sheet, positions)
    validate_column_count(len(data_positions), schema)
    return list(data_positions)
