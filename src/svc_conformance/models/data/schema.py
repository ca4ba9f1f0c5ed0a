"""A model's input schema, as `remote.models.input_schema.describe_input` reports it."""

from typing import Literal

import msgspec


class ColumnSchema(msgspec.Struct, frozen=True):
    role: Literal["number", "category", "document", "date", "unused", "unknown"] = "unknown"
    categories: frozenset[str] = frozenset()
    has_none_category: bool = False  # it was fitted with None, not NaN, for a missing category


class InputSchema(msgspec.Struct):
    input_format: Literal["table", "documents", "records", "labels"] = "table"
    feature_names: list[str] | None = None
    n_features: int | None = None
    columns: dict[str, ColumnSchema] = {}  # by name, or by 0-based index if there are no names

    @property
    def has_text_columns(self) -> bool:
        return any(
            column.categories or column.role == "document" for column in self.columns.values()
        )

    @property
    def categories(self) -> frozenset[str]:
        """The string categories of all columns."""
        return frozenset().union(*(column.categories for column in self.columns.values()))

    def get_column(self, name: str) -> ColumnSchema:
        """Return the schema of the column `name`, with the role "unknown" if there is no entry."""
        return self.columns.get(name, ColumnSchema())


def merge_schemas(new: InputSchema, old: InputSchema) -> InputSchema:
    """Return an input schema that covers the columns of both the `new` and the `old` model."""
    if not (new.feature_names and old.feature_names):
        return new if new.feature_names else old
    names = list(dict.fromkeys(old.feature_names + new.feature_names))
    used = {
        name: new.get_column(name)
        for name in new.feature_names
        if new.get_column(name).role != "unused"
    }
    old_columns = {name: old.get_column(name) for name in old.feature_names}
    return InputSchema(old.input_format, names, len(names), new.columns | old_columns | used)
