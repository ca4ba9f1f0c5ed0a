"""CSV files. pandas parses the cells, and `csv` detects malformed rows that pandas accepts."""

import csv
import io
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any

import pandas as pd

from ...errors import InconclusiveError
from .cells import (
    MISSING_MARKERS,
    NUMBER,
    NumberPolicy,
    detect_decimal_mark,
    is_numeric_column,
    parse_numbers,
    parse_text,
)
from .dialect import detect_dialect
from .header import Layout, detect_layout, list_data_start_notes, list_non_blank_cells
from .schema import InputSchema
from .sheets import Selection, Sheet, derive_labels, describe_column
from .text_files import BLOCK_SIZE, TextFile


def iterate_rows(file: TextFile, dialect: dict[str, Any]) -> Iterator[tuple[int, list[str]]]:
    """Yield (first line number, cells) for each row of `file`, parsed with the CSV `dialect`."""
    with file.open() as stream:
        reader = csv.reader(stream, strict=True, **dialect)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InconclusiveError(f"line {line} has invalid quoting ({error})") from None


def parse_csv(
    stream: IO[Any],
    dialect: dict[str, Any],
    column_count: int,
    numeric: Collection[int],
    decimal: str,
) -> Any:
    """Return the CSV text in `stream` as a DataFrame, with columns labeled from 0.

    pandas infers the dtype of the columns at the positions `numeric`, with the separator `decimal`.
    The rest of the first `column_count` columns remain strings.
    """
    if dialect.get("delimiter") == " ":  # otherwise pandas may take an indent for an empty cell
        dialect = dialect | {"delimiter": r"\s+"}
    # A column of mixed types is parsed again as text.
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            stream,
            header=None,
            dtype={position: object for position in range(column_count) if position not in numeric},
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, MISSING_MARKERS),
            decimal=decimal,
            **dialect,
        )


def join_text_cells(frame: Any) -> str:
    """Return the concatenation of all string cells of the DataFrame `frame`."""
    columns = (column.to_numpy(object) for _, column in frame.items() if column.dtype.kind == "O")
    return "".join(["".join([cell for cell in cells if type(cell) is str]) for cells in columns])


def select_rows_with_blank_last_cell(frame: Any) -> Any:
    """Return the rows of `frame` whose last cell is missing or blank."""
    last = frame.iloc[:, -1]
    if last.dtype.kind != "O":
        return frame[last.isna()]
    return frame[last.isin([cell for cell in last.unique() if is_blank(cell)])]


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else bool(pd.isna(cell))


def may_repeat_header(frame: Any, header: list[str] | None) -> bool:
    """Return whether a row of `frame` may equal `header`. False means that no row does."""
    names = [(position, name) for position, name in enumerate(header or ()) if name.strip()]
    return bool(names) and all(
        frame[position].isin([name]).any()
        if frame[position].dtype.kind == "O"
        else bool(NUMBER.fullmatch(name))
        for position, name in names
    )


def has_blank_row(frame: Any) -> bool:
    for position in frame:
        cells = frame[position]
        frame = frame[cells.isna() if cells.dtype.kind != "O" else cells.map(is_blank).astype(bool)]
    return not frame.empty


@dataclass(frozen=True)
class CsvFile:
    """A CSV file with its detected dialect and layout, and the model's feature names."""

    file: TextFile
    dialect: dict[str, Any]
    layout: Layout
    feature_names: list[str] | None
    max_rows: int | None  # if set, the data rows after that many are not parsed

    def iterate_data_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield (line number, cells) for each row that is neither blank nor a header.

        Raises InconclusiveError for a row with too few cells, or with extra non-blank cells.
        """
        column_count = self.layout.column_count
        for line, cells in islice(iterate_rows(self.file, self.dialect), self.layout.start, None):
            if "".join(cells).strip() and cells != self.layout.header:
                if len(cells) != column_count:
                    if len(cells) < column_count or list_non_blank_cells(cells[column_count:]):
                        raise InconclusiveError(
                            f"line {line} has {len(cells)} cells, expected {column_count}"
                        )
                    del cells[column_count:]
                yield line, cells

    @cached_property
    def row_count(self) -> int:
        return sum(1 for _ in self.iterate_data_rows())

    @cached_property
    def normalized_bytes(self) -> bytes:
        """The data rows without the header, as UTF-8 CSV in the default dialect."""
        buffer = io.BytesIO()
        with io.TextIOWrapper(buffer, "utf-8", newline="") as stream:
            rows = islice(self.iterate_data_rows(), self.max_rows)
            csv.writer(stream).writerows(cells for _, cells in rows)
            stream.flush()
            return buffer.getvalue()

    @cached_property
    def may_have_zero_padding(self) -> bool:
        """Whether some cell may have a leading zero, as "01" does, which numeric parsing drops."""
        cell_starts = ('"\r\n ' + self.dialect["delimiter"]).encode()
        table = bytes.maketrans(cell_starts + b"23456789", b"," * len(cell_starts) + b"1" * 8)
        with self.file.open() as stream:
            while block := stream.read(BLOCK_SIZE) + stream.readline():
                pattern = b"," + block.encode().translate(table)
                if b",00" in pattern or b",01" in pattern:
                    return True
        return False

    def locate_cell(self, position: int, row: int) -> str:
        """Return "line L, column C" for column `position` of the 0-based data row `row`."""
        line, _ = next(islice(self.iterate_data_rows(), row, None))
        column = describe_column(self.layout, position, self.feature_names)
        return f"line {line}, column {column}"

    def open_data_stream(self) -> IO[str]:
        """Return a text stream positioned at the first row after the header."""
        stream = self.file.open()
        for _ in islice(csv.reader(stream, **self.dialect), self.layout.start):
            pass
        return stream

    @cached_property
    def delimiter_count(self) -> int:
        with self.open_data_stream() as stream:
            blocks = iter(partial(stream.read, BLOCK_SIZE), "")
            return sum(block.count(self.dialect["delimiter"]) for block in blocks)

    def has_regular_rows(self, frame: Any, decimal: str) -> bool:
        """Return True if `frame` has no short or blank row, repeated header or unmatched quote.

        `frame` is pandas' parse of this file with the separator `decimal`. False means unknown.
        pandas accepts these defects; `row_count` detects them too, but is slower because it parses
        in Python.
        """
        text = join_text_cells(frame)
        if "\n" in text or may_repeat_header(frame, self.layout.header):
            return False
        suspects = select_rows_with_blank_last_cell(frame)
        if suspects.empty:
            return True
        delimiter = self.dialect["delimiter"]
        # Repeated spaces and parsed decimal commas would be miscounted as delimiters.
        if delimiter in (" ", decimal) or has_blank_row(suspects):
            return False
        expected_count = len(frame) * (self.layout.column_count - 1) + text.count(delimiter)
        return self.delimiter_count == expected_count

    def parse(self, numeric: Collection[int], decimal: str) -> Any:
        """Return the data rows as `parse_csv` does for the arguments `numeric` and `decimal`.

        If pandas rejects the file or miscounts its rows, `normalized_bytes` is parsed instead.
        """
        column_count = self.layout.column_count
        if self.max_rows is None:
            with (
                self.open_data_stream() as stream,
                suppress(pd.errors.ParserError, pd.errors.EmptyDataError),
            ):
                frame = parse_csv(stream, self.dialect, column_count, numeric, decimal)
                if frame.shape[1] == column_count and (
                    self.has_regular_rows(frame, decimal) or len(frame) == self.row_count
                ):
                    return frame
        if not self.normalized_bytes:
            raise InconclusiveError("the file has no rows")
        return parse_csv(io.BytesIO(self.normalized_bytes), {}, column_count, numeric, decimal)

    def list_sample_cells(self, position: int) -> list[str]:
        return [cells[position] for cells in self.layout.sample if position < len(cells)]

    def read_columns(self, selection: Selection, policy: NumberPolicy) -> Any:
        """Return a DataFrame of the columns in `selection`, labeled by position in the file.

        Each is parsed as numbers or as text, according to its schema and to `policy`.
        """
        samples = {position: self.list_sample_cells(position) for position in selection}
        numeric = {
            position
            for position, column in selection.items()
            if is_numeric_column(samples[position], column, policy)
        }
        mark = detect_decimal_mark([samples[position] for position in numeric])
        frame = self.parse(numeric, mark or ".")
        default_mark = "." if self.dialect["delimiter"] in ", " else None

        def is_conclusive(position: int) -> bool:
            """Return whether pandas' values for column `position` are valid without a reparse."""
            column = selection[position]
            if frame[position].dtype.kind not in ("biuf" if mark or default_mark else "biu"):
                return False
            if column.role == "number":
                return True
            return not (column.categories or (policy == "inferred" and self.may_have_zero_padding))

        conclusive = set(filter(is_conclusive, numeric))
        if conclusive != numeric:
            frame = self.parse(conclusive, mark or ".")
        unparsed = {
            position
            for position in numeric - conclusive
            if is_numeric_column(frame[position].unique(), selection[position], policy)
        }
        if not mark:
            has_points = any(frame[position].dtype.kind == "f" for position in conclusive)
            texts = [] if has_points else [frame[position] for position in unparsed]
            mark = detect_decimal_mark(texts) or default_mark
        columns = {}
        for position, column in selection.items():
            cells = frame[position]
            if position in unparsed:
                cells = parse_numbers(cells, mark, partial(self.locate_cell, position))
            elif position not in conclusive:
                cells = parse_text(cells, column)
            columns[position] = cells
        return pd.DataFrame(columns, index=frame.index, copy=False)

    def find_blank_positions(self) -> frozenset[int]:
        """Return the positions of the columns whose header cell and data cells are all blank."""
        header = self.layout.header or [""] * self.layout.column_count
        positions = [
            position
            for position, name in enumerate(header)
            if not name.strip() and not list_non_blank_cells(self.list_sample_cells(position))
        ]
        for _, cells in self.iterate_data_rows() if positions else ():
            positions = [position for position in positions if not cells[position].strip()]
        return frozenset(positions)


def read_csv_sheet(
    file: TextFile,
    schema: InputSchema,
    drop_columns: Sequence[str],
    notes: list[str],
    max_rows: int | None,
) -> Sheet:
    """Return the CSV `file` as a Sheet. `schema` and `drop_columns` help to detect the header.

    Appends a message on the first data line to `notes`, unless the header is unambiguous.
    """
    csv.field_size_limit(2**31 - 1)  # a cell may be a whole document
    dialect = detect_dialect(file.read_head(), schema)
    rows = (cells for _, cells in iterate_rows(file, dialect))
    layout = detect_layout(rows, schema, drop_columns)
    first_line, _ = next(islice(iterate_rows(file, dialect), layout.start, None))
    notes.extend(list_data_start_notes(layout, schema, str(file.path), first_line))
    csv_file = CsvFile(file, dialect, layout, schema.feature_names, max_rows)
    return Sheet(
        derive_labels(layout.header, layout.column_count),
        layout.header,
        csv_file.read_columns,
        blank_positions=csv_file.find_blank_positions(),
    )
