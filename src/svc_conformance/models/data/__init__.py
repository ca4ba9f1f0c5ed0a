"""Reading `--data`, and the tables of query rows that result.

Importing this package does not import pandas: only reading a file or loading a frame does.
"""

from .expressions import build_table_expression
from .mixing import interpolate_rows, mix_rows
from .reading import read_data
from .schema import ColumnSchema, InputSchema, merge_schemas
from .storage import load_table, store_table
from .tables import Table, collect_words, count_rows, find_missing_value, scale_floats, take_rows

__all__ = [
    "ColumnSchema",
    "InputSchema",
    "Table",
    "build_table_expression",
    "collect_words",
    "count_rows",
    "find_missing_value",
    "interpolate_rows",
    "load_table",
    "merge_schemas",
    "mix_rows",
    "read_data",
    "scale_floats",
    "store_table",
    "take_rows",
]
