"""Validating the rows of a baseline file or a failure file against their model."""

from .data import InputSchema, Table


def require_model_input(rows: Table, schema: InputSchema) -> None:
    """Raise ValueError unless the columns and the cell type of `rows` match `schema`."""
    is_frame = hasattr(rows, "columns")
    if is_frame and schema.feature_names:
        if missing := [name for name in schema.feature_names if name not in rows.columns]:
            raise ValueError(f"its rows lack the column {missing[0]!r}")
    elif schema.input_format == "table" and schema.n_features:
        # A single column may reach a step of the user's own as a series.
        width = rows.shape[1] if rows.ndim == 2 else 1
        if width != schema.n_features:
            raise ValueError(
                f"its rows have {width} columns, and the model takes {schema.n_features}"
            )
    elif schema.input_format == "documents" and not is_frame and rows.dtype.kind in "biuf":
        raise ValueError("its rows are numbers, and the model takes documents")
