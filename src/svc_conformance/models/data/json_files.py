"""JSON files. `pandas.read_json` is not used, since it turns the string "01067" into a number."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

from ...errors import InconclusiveError
from .schema import InputSchema

VALUE_START = re.compile(r"\S")


def iterate_json_values(text: str) -> Iterator[Any]:
    """Yield the concatenated JSON values in `text`, each of which may span several lines."""
    decoder = json.JSONDecoder()
    end = 0
    while start := VALUE_START.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            location = f"line {error.lineno}, column {error.colno}"
            raise InconclusiveError(f"{location}: not valid JSON ({error.msg})") from None
        yield value


def detect_orientation(value: dict[str, Any], schema: InputSchema) -> str | None:
    """Return the quoted pandas `orient` if the JSON object `value` is a table, or None for a row.

    An object of lists is a row if `schema` describes a model that takes records.
    """
    if isinstance(value.get("data"), list) and {"columns", "index", "schema"} & set(value):
        return '"table"' if "schema" in value else '"split"'
    value_types = set(map(type, value.values()))
    if value_types == {dict}:
        return '"columns" or "index"'
    # A DictVectorizer takes lists of strings.
    return '"list"' if value_types == {list} and schema.input_format != "records" else None


def parse_json_rows(text: str, schema: InputSchema) -> list[Any]:
    """Return the rows in the JSON or JSON Lines `text`: all dicts, all lists or all strings.

    Raises InconclusiveError for any other content. `schema` is passed to `detect_orientation`.
    """
    rows = list(iterate_json_values(text))
    match rows:
        case [list() as items] if all(isinstance(item, dict | list | str) for item in items):
            rows = items  # a list of numbers is one row instead
        case [dict() as value] if orientation := detect_orientation(value, schema):
            raise InconclusiveError(
                f"the file is a JSON table in pandas' orientation {orientation}; "
                'write it with to_json(orient="records")'
            )
    if not rows:
        raise InconclusiveError("the file has no rows")
    if set(map(type, rows)) not in ({dict}, {list}, {str}):
        raise InconclusiveError("the rows must be all objects, all lists or all strings")
    return rows


def find_key_order(records: list[dict[str, Any]]) -> list[str] | None:
    """Return the key order consistent with all `records`, or None unless it is unique."""
    key_sequences = set(map(tuple, records))
    adjacent_keys = {pair for keys in key_sequences for pair in pairwise(keys)}
    sorter = TopologicalSorter[str]({key: () for keys in key_sequences for key in keys})
    for earlier, later in adjacent_keys:
        sorter.add(later, earlier)
    with suppress(CycleError):
        order = list(sorter.static_order())
        if adjacent_keys.issuperset(pairwise(order)):
            return order
    return None
