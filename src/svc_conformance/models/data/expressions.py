"""Converting a table to an expression that rebuilds it in a subject or in a failure script."""

from typing import Any

import numpy as np
from scipy import sparse

from ...expressions.expression import UNKNOWN, Expression, build_constant, build_remote
from ...remote.models.frames import build_column, build_frame, build_object_array, decode_cell
from .serialization import EncodedColumn, encode_cell, encode_cells, encode_column, needs_decoding
from .tables import Table, is_pandas, list_columns, list_index_levels


def build_values_expression(values: Any, name: str) -> Expression:
    """Return an expression for `values`, a numeric array or a list of `encode_cell` results.

    `name` is the variable name of the constant. The expression decodes the cells that need it.
    """
    if needs_decoding(values):
        return Expression(UNKNOWN, "list(map({}, {}))", decode_cell, build_constant(values, name))
    return build_constant(values, name)


def build_column_expression(column: EncodedColumn, name: str) -> Expression:
    """Return an expression that rebuilds `column` as a Series, with its values named `name`."""
    options: dict[str, Any] = {}
    if column.unit:
        options = {"unit": column.unit, "timezone": column.timezone}
    if column.categories:
        categories = build_column_expression(column.categories, f"{name}_categories")
        options = {"categories": categories, "ordered": column.ordered}
    return build_remote(build_column)(
        column.dtype, build_values_expression(column.values, name), **options
    )


def build_labeled_columns_expression(columns: list[Any], prefix: str) -> Expression:
    """Return an expression for a list of (label, Series), one for each of `columns`.

    The variable names of the columns' values start with `prefix`.
    """
    operands = []
    for position, column in enumerate(columns):
        label = encode_cell(column.name)
        operands.append(build_remote(decode_cell)(label) if isinstance(label, list) else label)
        operands.append(build_column_expression(encode_column(column), f"{prefix}_{position}"))
    return Expression(UNKNOWN, "[" + ", ".join(["({}, {})"] * len(columns)) + "]", *operands)


def build_frame_expression(frame: Any) -> Expression:
    arguments = [build_labeled_columns_expression(list_columns(frame), "column")]
    if levels := list_index_levels(frame):
        arguments.append(build_labeled_columns_expression(levels, "index_level"))
    return build_remote(build_frame)(*arguments)


def build_table_expression(table: Table) -> Expression:
    """Return an expression named "rows" that rebuilds `table`.

    A 1-D array of strings or objects becomes a list.
    """
    if is_pandas(table):
        if table.ndim == 2:
            return build_frame_expression(table).with_name("rows")
        return build_column_expression(encode_column(table), "cells").with_name("rows")
    if sparse.issparse(table):
        names = ("data", "indices", "indptr")
        arrays = [build_constant(getattr(table, name), f"rows_{name}") for name in names]
        template = "sparse.csr_matrix(({}, {}, {}), shape={})"
        return Expression(table, template, *arrays, tuple(map(int, table.shape)), name="rows")
    if table.dtype.kind not in "OU":
        return build_constant(np.asarray(table), "rows")
    cells = encode_cells(table.ravel().tolist())
    if table.ndim == 2:
        array = build_remote(build_object_array)(build_values_expression(cells, "cells"))
        return array.reshape(*map(int, table.shape)).with_name("rows")
    return build_values_expression(cells, "cells").with_name("rows")
