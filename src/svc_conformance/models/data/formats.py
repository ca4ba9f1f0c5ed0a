"""Choosing the reader for a data file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import InconclusiveError
from ...remote.models.frames import build_object_array
from .array_files import is_libsvm, read_libsvm, read_numpy
from .candidates import (
    drop_missing_values,
    generate_document_candidates,
    generate_sheet_candidates,
    prepare_matrix,
)
from .csv_files import read_csv_sheet
from .excel_files import read_excel_sheet
from .json_files import find_key_order, parse_json_rows
from .matching import find_dropped_positions
from .schema import InputSchema
from .sheets import create_sheet_from_frame
from .tables import Table
from .text_files import TextFile, detect_text_encoding, get_format_suffix

NUMPY_SUFFIXES = (".npy", ".npz")
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
UNSUPPORTED_FORMATS = {
    "ARFF": (".arff",),
    "Arrow": (".arrow", ".feather", ".ipc"),
    "Avro": (".avro",),
    "HDF5": (".h5", ".hdf", ".hdf5"),
    "HTML": (".html", ".htm"),
    "MATLAB": (".mat",),
    "Matrix Market": (".mtx",),
    "ORC": (".orc",),
    "pickle": (".pkl", ".pickle", ".joblib"),
    "R": (".rds", ".rda", ".rdata"),
    "SAS": (".sas7bdat", ".xpt"),
    "SPSS": (".sav",),
    "SQLite": (".sqlite", ".sqlite3"),
    "Stata": (".dta",),
    "tar": (".tar", ".tgz"),
    "XML": (".xml",),
    "YAML": (".yaml", ".yml"),
}
ARFF_HEADER = re.compile(r"^@relation\s", re.IGNORECASE | re.MULTILINE)


def build_format_error(name: str) -> InconclusiveError:
    return InconclusiveError(f"the {name} format is not supported; save the rows as CSV or Parquet")


def require_extra(extra: str, module: str, package: str) -> None:
    """Raise InconclusiveError, naming `extra` and `package`, if `module` is not installed."""
    if find_spec(module) is None:
        raise InconclusiveError(
            f"this format requires the extra `{extra}`; run: pip install {package}"
        )


def reject_drop_columns(drop_columns: Sequence[str]) -> None:
    """Raise InconclusiveError if `drop_columns` is not empty. For files that have no columns."""
    if drop_columns:
        raise InconclusiveError(
            f"--drop-column {drop_columns[0]}: the file contains documents, not columns"
        )


def generate_candidates(
    path: Path,
    schema: InputSchema,
    drop_columns: Sequence[str],
    notes: list[str],
    max_rows: int | None,
) -> Iterator[Table]:
    """Yield each candidate model input for `schema` from the file `path`, without `drop_columns`.

    Appends messages on how the file was parsed to `notes`. `max_rows` limits a CSV file.
    """
    path.stat()  # a missing file is reported before a missing extra
    suffix = path.suffix.lower()
    if suffix in NUMPY_SUFFIXES:
        rows = read_numpy(path)
        if rows.ndim == 1 and rows.dtype.kind == "U" and schema.input_format != "table":
            reject_drop_columns(drop_columns)
            yield from generate_document_candidates(rows.tolist())
        else:
            yield prepare_matrix(rows, schema, drop_columns)
    elif suffix in PARQUET_SUFFIXES or path.is_dir():
        require_extra("parquet", "pyarrow", "pyarrow")
        frame = pd.read_parquet(path, engine="pyarrow")
        if not len(frame):
            raise InconclusiveError("the file has no rows")
        yield from generate_sheet_candidates(
            create_sheet_from_frame(frame), schema, drop_columns, notes
        )
    elif suffix in EXCEL_SUFFIXES:
        require_extra("excel", "python_calamine", "python-calamine")
        sheet = read_excel_sheet(path, schema, drop_columns, notes)
        yield from generate_sheet_candidates(sheet, schema, drop_columns, notes)
    else:
        yield from generate_text_candidates(path, schema, drop_columns, notes, max_rows)


def create_text_file(path: Path, notes: list[str]) -> TextFile:
    """Return the TextFile for `path`, and append its encoding to `notes` unless it is Unicode.

    Raises InconclusiveError if the suffix of `path` denotes a binary or an unsupported format.
    """
    suffix = get_format_suffix(path)
    if suffix in NUMPY_SUFFIXES + PARQUET_SUFFIXES + EXCEL_SUFFIXES:
        raise InconclusiveError(
            f"only text files are decompressed; extract the {suffix} file first"
        )
    for name, suffixes in UNSUPPORTED_FORMATS.items():
        if suffix in suffixes:
            raise build_format_error(name)
    file = detect_text_encoding(path)
    if not file.encoding.startswith(("ascii", "utf")):
        notes.append(f"{path} is not UTF-8, and was read as {file.encoding}")
    return file


def generate_text_candidates(
    path: Path,
    schema: InputSchema,
    drop_columns: Sequence[str],
    notes: list[str],
    max_rows: int | None,
) -> Iterator[Table]:
    """Yield each candidate model input for `schema` from the text file `path`.

    The format is JSON, one document per line, libsvm or CSV. `drop_columns` and `notes` are as in
    `generate_candidates`.
    """
    file = create_text_file(path, notes)
    suffix = get_format_suffix(path)
    head = file.read_head()
    is_table = suffix in (".csv", ".tsv") or all("\t" in line for line in head.splitlines())
    if suffix in JSON_SUFFIXES:
        rows = parse_json_rows(file.read_text(), schema)
        yield from generate_json_candidates(rows, schema, drop_columns, notes)
    elif schema.input_format == "documents" and not is_table:
        reject_drop_columns(drop_columns)
        notes.append(f"each line of {path} was read as one document")
        lines = file.read_text().split("\n")
        yield from generate_document_candidates([line for line in lines if line.strip()])
    elif ARFF_HEADER.search(head):
        raise build_format_error("ARFF")
    elif suffix in (".svm", ".libsvm", ".svmlight") or is_libsvm(head):
        n_features = schema.n_features and schema.n_features + len(set(drop_columns))
        yield prepare_matrix(read_libsvm(file, n_features), schema, drop_columns)
    else:
        sheet = read_csv_sheet(file, schema, drop_columns, notes, max_rows)
        yield from generate_sheet_candidates(sheet, schema, drop_columns, notes)


def generate_json_candidates(
    rows: list[Any], schema: InputSchema, drop_columns: Sequence[str], notes: list[str]
) -> Iterator[Table]:
    """Yield each candidate model input for `schema` from the JSON `rows`.

    `rows` are all strings, all lists or all dicts. `drop_columns` and `notes` are as in
    `generate_candidates`.
    """
    if isinstance(rows[0], str):
        reject_drop_columns(drop_columns)
        yield from generate_document_candidates(rows)
    elif isinstance(rows[0], list):
        for number, row in enumerate(rows, 1):
            if len(row) != len(rows[0]):
                raise InconclusiveError(
                    f"row {number} has {len(row)} values, expected {len(rows[0])}"
                )
        sheet = replace(create_sheet_from_frame(build_json_frame(rows)), header=None)
        yield from generate_sheet_candidates(sheet, schema, drop_columns, notes)
    else:
        yield from generate_record_candidates(rows, schema, drop_columns, notes)


def build_json_frame(rows: list[Any], keys: list[str] | None = None) -> Any:
    """Return a DataFrame of the JSON `rows`, with the columns `keys` if given."""
    frame = pd.DataFrame(rows, columns=keys)
    # A column of nulls alone would hold None objects.
    return frame.astype(dict.fromkeys(frame.columns[frame.isna().all()], float))


def generate_record_candidates(
    records: list[dict[str, Any]],
    schema: InputSchema,
    drop_columns: Sequence[str],
    notes: list[str],
) -> Iterator[Table]:
    """Yield each candidate model input for `schema` from JSON `records`, without `drop_columns`.

    If the key order is ambiguous and `schema` has no feature names, raises InconclusiveError, or
    appends a message to `notes` if `schema` has no feature count either.
    """
    keys = list(dict.fromkeys(key for record in records for key in record))
    if dropped := {keys[position] for position in find_dropped_positions(keys, drop_columns)}:
        keys = [key for key in keys if key not in dropped]
        records = [{key: row[key] for key in row if key not in dropped} for row in records]
    if schema.input_format == "records":
        yield build_object_array(list(map(drop_missing_values, records)))
        return
    if not schema.feature_names and schema.input_format != "documents":
        order = find_key_order(records)
        if order is None and schema.n_features:
            raise InconclusiveError(
                "the model has no column names, and the objects do not determine a unique "
                "key order; write every key in every object, in the same order"
            )
        if order is None:
            notes.append("the objects differ in key order; the columns are in order of appearance")
        keys = order or keys
    sheet = create_sheet_from_frame(build_json_frame(records, keys))
    yield from generate_sheet_candidates(sheet, schema, (), notes)
    if not schema.feature_names:
        yield build_object_array(records)
