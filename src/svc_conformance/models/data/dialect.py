"""The delimiter, padding and quoting of a CSV file."""

import csv
from collections.abc import Collection
from typing import Any

import clevercsv

from .schema import InputSchema

SAMPLE_SIZE = 20_000  # characters


def has_space_after_delimiter(head: str, delimiter: str, categories: Collection[str]) -> bool:
    """Return whether a space follows every unquoted `delimiter` within the lines of `head`.

    Returns False if one of `categories` starts with a space, which is then part of the cell.
    """
    if any(category.startswith(" ") for category in categories):
        return False
    unquoted = "".join("\n".join([*head.splitlines(), ""]).split('"')[::2])
    unquoted = unquoted.replace(delimiter + "\n", "\n")
    return 0 < unquoted.count(delimiter) == unquoted.count(delimiter + " ")


def detect_dialect(head: str, schema: InputSchema) -> dict[str, Any]:
    """Return the CSV dialect of the text `head`, as options for `csv.reader` and `read_csv`.

    A space is not a candidate delimiter if `schema` describes a single text input.
    """
    is_numeric = any(column.role == "number" for column in schema.columns.values())
    # In prose, a space separates words and not cells.
    is_prose = schema.input_format == "documents" or (schema.n_features == 1 and not is_numeric)
    delimiters = list(",;\t|" if is_prose else ",;\t| ")
    sample = head[:SAMPLE_SIZE]
    if schema.n_features == 1 and not is_prose:
        # The file may have one column, whose name or title then holds the only such characters.
        tail = "".join(line.strip() for line in sample.strip().splitlines()[-2:])
        delimiters = [",", *(character for character in delimiters[1:] if character in tail)]
    dialect = clevercsv.Detector().detect(sample, delimiters, method="consistency")
    delimiter = (dialect and dialect.delimiter) or ","
    is_unquoted = dialect and dialect.quotechar != '"' and '"' in head and delimiter == "\t"
    return {
        "delimiter": delimiter,
        "skipinitialspace": delimiter == " "
        or has_space_after_delimiter(head, delimiter, schema.categories),
        "quoting": csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
    }
