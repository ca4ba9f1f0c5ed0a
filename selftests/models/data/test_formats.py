"""The formats, headers and columns that `--data` accepts, and the errors for the others."""

import bz2
import gzip
import json
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from selftests.helpers import ROOT, run_command
from selftests.models.data.test_support import (
    assert_decision_values_match,
    read_table_for_model,
    rebuild_rows,
)
from svc_conformance.errors import InconclusiveError
from svc_conformance.models.data import ColumnSchema, InputSchema, read_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
X = np.array([[0, 0, 0], [1.5, 0, 2.5], [0, -3.25, 4]])
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
UNNAMED = SVC().fit(X, [0, 1, 1])
LIBSVM = "0\n1 1:1.5 3:2.5\n1 2:-3.25 3:4\n"


def write_file(directory, text, name="rows.csv"):
    (directory / name).write_text(text, "utf-8")
    return directory / name


def read_frame(path, names, drop_columns=()):
    """Return the default table that `read_data` parses from `path`, for feature names `names`.

    The schema declares no column types, as for a model whose first step is user-defined.
    """
    return read_data(path, InputSchema("table", names, len(names)), drop_columns, lambda _: True)[0]


def fit_pipeline(step, frame):
    """Return a pipeline of the function `step` and an SVC, fitted on `frame`."""
    return make_pipeline(FunctionTransformer(step), SVC()).fit(frame, np.arange(len(frame)) % 2)


def test_json_key_order_is_preserved_if_the_first_object_lacks_a_key(tmp_path):
    path = write_file(tmp_path, '{"a":1,"c":3}\n{"a":1,"b":5,"c":-5}', "rows.jsonl")
    np.testing.assert_array_equal(
        read_table_for_model(path, UNNAMED)[0], [[1, np.nan, 3], [1, 5, -5]]
    )


@pytest.mark.parametrize(
    "text", ['{"a":1,"c":3}\n{"a":1,"b":5}', '{"a":1,"b":2,"c":3}\n{"b":1,"a":2,"c":3}']
)
def test_ambiguous_json_key_order_requires_feature_names(text, tmp_path):
    path = write_file(tmp_path, text, "rows.jsonl")
    with pytest.raises(InconclusiveError, match="unique key order"):
        read_table_for_model(path, UNNAMED)
    assert read_frame(path, ["a", "b", "c"])["c"][0] == 3


@pytest.mark.parametrize(
    ("names", "header", "missing"),
    [
        (["t", "T"], "t,x", "T"),
        (["a b", "a_b"], "a_b,x", "a b"),
        (["a b", "a_b"], "A-B,x", "a b, a_b"),
    ],
)
def test_file_column_matches_at_most_one_feature_name(names, header, missing, tmp_path):
    with pytest.raises(InconclusiveError, match=f"missing columns: {missing}$"):
        read_frame(write_file(tmp_path, f"{header}\n1,2\n"), names)


@pytest.mark.parametrize("header", ["400,410,420", "2021,2020,2019", "Spectra\n1,2,3"])
def test_numeric_header_above_decimals_is_skipped_with_a_note(header, tmp_path):
    table, notes = read_table_for_model(write_file(tmp_path, f"{header}\n0.5,0.25,0.75\n"), UNNAMED)
    assert table.tolist() == [[0.5, 0.25, 0.75]]
    assert notes[0].endswith(f"begin on line {2 + header.count('\n')}")


@pytest.mark.parametrize("first_line", ["400.5,410.5,420.5", "400,415,420"])
def test_numeric_first_line_parsed_as_data_adds_a_note(first_line, tmp_path):
    table, notes = read_table_for_model(
        write_file(tmp_path, f"{first_line}\n0.5,0.25,0.75\n"), UNNAMED
    )
    assert len(table) == 2
    assert notes[0].endswith("begin on line 1; no header was detected")


LABELED = FRAME.assign(label=[0, 1, 1])
LABELED_WRITERS = {
    "a.csv": ("label", lambda path: LABELED.to_csv(path)),
    "b.csv": ("4", lambda path: FRAME.assign(y="x").to_csv(path, header=False, index=False)),
    "c.parquet": ("Label", LABELED.to_parquet),
    "d.json": ("label", lambda path: LABELED.to_json(path, orient="records")),
    "e.json": ("4", lambda path: LABELED.to_json(path, orient="values")),
    "f.npy": ("4", lambda path: np.save(path, LABELED)),
    "g.xlsx": ("label", lambda path: LABELED.to_excel(path, index=False)),
}


@pytest.mark.parametrize("name", LABELED_WRITERS)
def test_column_count_error_is_resolved_by_the_suggested_drop_column_option(name, tmp_path):
    column, write = LABELED_WRITERS[name]
    write(path := tmp_path / name)
    with pytest.raises(
        InconclusiveError, match=r"has 4 columns, and the model takes 3.*--drop-column"
    ):
        read_table_for_model(path, UNNAMED)
    assert_decision_values_match(path, UNNAMED, X, [column])
    for unknown_column in ("target", "9", "0"):
        with pytest.raises(
            InconclusiveError, match=f"--drop-column {unknown_column}: the file has no such column"
        ):
            read_table_for_model(path, UNNAMED, [unknown_column])


@pytest.mark.parametrize("header", ["a,b,a", "a,a.1,a", ",b,", "a,a,a"])
def test_duplicate_and_empty_names_are_labeled_as_by_pandas(header, tmp_path):
    path = write_file(tmp_path, f"{header}\n1,2.5,x\n4,,y\n")
    expected = pd.read_csv(path)
    pd.testing.assert_frame_equal(rebuild_rows(read_frame(path, list(expected))), expected)


def compute_string_lengths(frame):
    return frame.select_dtypes("string").map(len)


def test_text_has_the_string_dtype_of_pandas(tmp_path):
    frame = pd.DataFrame({"name": ["oak", "steel"], "x": [1, 2]})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert_decision_values_match(
        tmp_path / "rows.csv", fit_pipeline(compute_string_lengths, frame), frame
    )


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("rows.csv", FRAME.to_csv())


def write_parquet_directory(path):
    path.mkdir()
    FRAME[:1].to_parquet(path / "part-0.parquet", index=False)
    FRAME[1:].to_parquet(path / "part-1.parquet", index=False)
    (path / "_SUCCESS").touch()


WRITERS = {
    "a.csv.gz": FRAME.to_csv,
    "a.tsv.xz": lambda path: FRAME.to_csv(path, sep="\t"),
    "a.csv.zip": write_zip,
    "a.svm.bz2": lambda path: path.write_bytes(bz2.compress(LIBSVM.encode())),
    "a.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.xlsx": FRAME.to_excel,
    "offset.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=3, startcol=5),
    "parts": write_parquet_directory,
    "indented.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "lists.json": lambda path: path.write_text(json.dumps(X.tolist(), indent=2)),
    "zero_row.txt": lambda path: path.write_text(LIBSVM),
}


@pytest.mark.parametrize("name", WRITERS)
def test_compressed_and_container_formats_are_read(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert_decision_values_match(tmp_path / name, UNNAMED, X)


ARFF = "% It's \"data\n@RELATION rows\n@ATTRIBUTE a NUMERIC\n@DATA\n1,2,3\n"


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.json", FRAME.to_json(), 'orientation "columns"'),
        ("a.json", FRAME.to_json(orient="index"), '"index"'),
        ("a.json", FRAME.to_json(orient="split"), 'orientation "split"'),
        ("a.json", FRAME.to_json(orient="table"), 'orientation "table"'),
        ("a.json", json.dumps(FRAME.to_dict("list")), 'orientation "list"'),
        ("a.arff", ARFF, "ARFF"),
        ("a.txt", ARFF, "ARFF"),
        ("a.feather", "ARROW1", "Arrow"),
        ("a.pkl", "", "pickle"),
    ],
)
def test_unsupported_format_error_names_the_format(name, text, reason, tmp_path):
    with pytest.raises(InconclusiveError, match=reason):
        read_table_for_model(write_file(tmp_path, text, name), UNNAMED)


@pytest.mark.parametrize(
    "suffix", ["csv.gz", "xlsx", "parquet", "npy", "npz", "svm", "json", "zip"]
)
def test_corrupt_file_error_contains_the_path_and_no_cell_value(suffix, tmp_path):
    path = write_file(tmp_path, "Quillfeather 1:2\n", f"rows.{suffix}")
    with pytest.raises(InconclusiveError, match=f"rows.{suffix}: ") as raised:
        read_table_for_model(path, UNNAMED)
    assert "Qu" not in str(raised.value)


def test_object_array_is_rejected_without_unpickling(tmp_path):
    np.save(tmp_path / "a.npy", X.astype(object))
    with pytest.raises(InconclusiveError, match="array of Python objects"):
        read_table_for_model(tmp_path / "a.npy", UNNAMED)


@pytest.mark.parametrize("last_line", ["x,1", '"x,y",1'])
def test_missing_cell_is_distinguished_from_an_empty_last_cell(last_line, tmp_path):
    text = "a,b,c\n" + "x,1,\n" * 200
    assert len(read_frame(write_file(tmp_path, text + ",,\n"), ["a", "b", "c"])) == 200
    with pytest.raises(InconclusiveError, match="line 202 has 2 cells"):
        read_frame(write_file(tmp_path, text + last_line), ["a", "b", "c"])


def test_truncated_compressed_file_is_rejected(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(FRAME.to_csv().encode())[:-9])
    with pytest.raises(InconclusiveError, match="truncated or in an unexpected format"):
        read_table_for_model(tmp_path / "a.csv.gz", UNNAMED)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("a.parquet", "pyarrow", "parquet"), ("a.xlsx", "python_calamine", "excel")],
)
def test_missing_optional_dependency_error_names_the_extra(
    name, module, extra, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InconclusiveError, match=f"the extra `{extra}`"):
        read_table_for_model(write_file(tmp_path, "", name), UNNAMED)


@pytest.mark.parametrize(
    ("last_line", "expected"),
    [("01067,2", ["01067", 2]), ("oak,−2", ["oak", -2]), ("1.5, NA ", [1.5, np.nan])],
)
def test_cell_after_the_sampled_rows_determines_the_column_type(last_line, expected, tmp_path):
    frame = read_frame(write_file(tmp_path, "a,b\n" + "1,2\n" * 500 + last_line), ["a", "b"])
    np.testing.assert_equal(frame.iloc[-1].tolist(), expected)
    assert frame["a"][0] == ("1" if isinstance(expected[0], str) else 1)


@pytest.mark.parametrize(
    ("last_line", "reason"),
    [("1", "line 502 has 1 cells"), ("1;2;3", "line 502 has 3"), ("1;1.200", "line 502, column b")],
)
def test_error_after_the_sampled_rows_reports_the_line_number(last_line, reason, tmp_path):
    with pytest.raises(InconclusiveError, match=reason):
        read_frame(write_file(tmp_path, "a;b\n" + "1;2\n" * 500 + last_line), ["a", "b"])


def compute_code_lengths(frame):
    return frame["code"].str.len().to_frame()


def halve_codes(frame):
    return frame / 2


def extract_index_month(frame):
    return frame.assign(month=frame.index.month)


@pytest.mark.parametrize(
    ("step", "text", "options"),
    [
        (compute_code_lengths, "code\n1\n100\n", {"dtype": str}),
        (halve_codes, "code\n01\n12\n", {}),
        (
            extract_index_month,
            ",x\n2024-01-31,1\n2024-05-01,2\n",
            {"index_col": 0, "parse_dates": True},
        ),
    ],
)
def test_custom_step_receives_a_compatible_dtype(step, text, options, tmp_path):
    path = write_file(tmp_path, text)
    frame = pd.read_csv(path, **options)
    assert_decision_values_match(path, fit_pipeline(step, frame), frame)


def test_default_candidate_is_returned_if_none_is_accepted(tmp_path):
    path = write_file(tmp_path, "day,x\n2024-01-31,1\n")
    table, _ = read_data(path, InputSchema("table", ["day", "x"], 2), (), lambda _: False)
    assert table.iloc[0].tolist() == ["2024-01-31", 1]


def test_note_counts_unseen_categories_and_omits_their_values(tmp_path):
    schema = InputSchema("table", ["plan"], 1, {"plan": ColumnSchema("category", frozenset("a"))})
    _, notes = read_data(write_file(tmp_path, "plan\na\ngold\ngold\n"), schema, (), lambda _: True)
    assert notes == ["column plan has 1 value(s) outside the fitted categories"]


READ_AND_PRINT = """
import pathlib, sys
if sys.argv[1] == "blocked":
    sys.modules["pyarrow"] = None
from svc_conformance.models.data import InputSchema, read_data, store_table
assert "pandas" not in sys.modules
for name in ("rows.csv", "rows.jsonl"):
    schema = InputSchema("table", ["name", "x"], 2)
    print(ascii(store_table(read_data(pathlib.Path(name), schema, (), lambda _: True)[0])))
"""


@pytest.mark.slow
def test_pandas_is_imported_lazily_and_tables_are_independent_of_pyarrow(tmp_path):
    write_file(tmp_path, "name,x\noak,1\n,٣\n")
    write_file(tmp_path, '{"name": "\\ud800", "x": 1}\n{"x": 2}', "rows.jsonl")
    env = {"PYTHONPATH": str(ROOT / "src")}
    blocked, allowed = (
        run_command(sys.executable, "-c", READ_AND_PRINT, mode, cwd=tmp_path, env=env)
        for mode in ("blocked", "allowed")
    )
    assert blocked.returncode == 0, blocked.output
    assert blocked.stdout.count("default_string") == 3
    assert blocked.stdout == allowed.stdout
