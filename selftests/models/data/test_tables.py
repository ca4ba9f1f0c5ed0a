"""Tables round-trip without loss through a subject, a failure script and a stored file."""

import datetime
import json
import tracemalloc
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from selftests.helpers import ROOT, get_release_python
from selftests.models.data.test_support import assert_decision_values_match, rebuild_rows
from svc_conformance.artifacts.codec import StoredArray, StoredTable, load_array
from svc_conformance.expressions.expression import UNKNOWN, Expression
from svc_conformance.models.data import (
    InputSchema,
    build_table_expression,
    collect_words,
    count_rows,
    find_missing_value,
    load_table,
    read_data,
    scale_floats,
    store_table,
    take_rows,
)
from svc_conformance.remote.models.frames import build_object_array
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.session import Session
from svc_conformance.subjects.subject import Subject

SIZES = pd.CategoricalDtype(["small", "medium", "large", "huge"], ordered=True)
DAYS = pd.to_datetime(["2024-10-27 00:30", None, "2024-10-27 01:30"])
TYPED = pd.DataFrame(
    {
        "float": np.array([0.1, np.nan, -np.inf], "float32"),
        "uint": np.array([0, 1, 2**64 - 1], "uint64"),
        "bool": [True, False, True],
        "nullable int": pd.array([2**62 + 1, None, -1], "Int64"),
        "nullable float": pd.array([0.5, None, np.inf], "Float32"),
        "nullable bool": pd.array([True, None, False], "boolean"),
        "text": ["nan", None, "{é}"],
        "string": pd.array(["", None, "NA"], "string"),
        "size": pd.Series(["large", None, "small"], dtype=SIZES),
        "micro": DAYS.as_unit("us"),
        "nano": DAYS.as_unit("ns") + pd.Timedelta(1),
        "zoned": DAYS.tz_localize("UTC").tz_convert("Europe/Berlin"),
        "offset": DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=-3.5))),
        "far": np.array(["9999-12-31", "NaT", "0001-01-01"], "datetime64[ms]"),
        "duration": pd.to_timedelta([1, None, -3], unit="s").as_unit("ms"),
        "period": pd.period_range("2024-01", periods=3, freq="M"),
        "interval": pd.interval_range(0, 3),
        "decimal": [Decimal("1.10"), None, Decimal("-3.00")],
        "date": [datetime.date(9999, 12, 31), None, datetime.date(1, 1, 1)],
        "time": [datetime.time(1, 2, 3, 4), None, datetime.time()],
        "bytes": [b"\0\xff", None, b""],
        "list": [[1.0, 2.5], None, []],
        "struct": [{"a": 1.0}, None, {"a": 2.0}],
    }
)
TABLES = {
    "typed": TYPED,
    "index": TYPED[["float"]].set_axis(pd.Index([7, 5, 7], name="id")),
    "range index": TYPED[["float"]].set_axis(pd.RangeIndex(5, 11, 2)),
    "multi-index": TYPED[["size", "zoned", "float"]].set_index(["size", "zoned"]),
    "integer labels": pd.DataFrame(np.eye(3), columns=[400, 410, 420]),
    "tuple labels": pd.DataFrame({("a", 1): [1], ("a", 2): [2]}),
    "empty label": pd.DataFrame({"": [1.5]}),
    "duplicate labels": pd.DataFrame([[1, 2]], columns=["a", "a"]),
    "objects": pd.DataFrame({"a": ["x", None, np.nan, pd.NA, 1.0, DAYS[0], (1, 2)]}, dtype=object),
    "object strings": pd.DataFrame({"a": ["x", "y"]}, dtype=object),
    "bins": pd.DataFrame({"a": pd.cut([1, 5, 9], [0, 2.5, 10])}),
    "series": pd.Series(["red wine", ""]),
}


def round_trip_table(table):
    """Return `table` after serialization to JSON and deserialization."""
    stored = store_table(table)
    decoded = msgspec.convert(json.loads(msgspec.json.encode(stored)), StoredTable)
    assert decoded == stored
    return load_table(decoded)


def assert_frames_identical(observed, expected):
    assert type(observed) is type(expected)
    observed, expected = pd.DataFrame(observed), pd.DataFrame(expected)
    pd.testing.assert_frame_equal(observed, expected, check_exact=True)
    assert repr(observed.to_dict("tight")) == repr(expected.to_dict("tight"))


@pytest.mark.parametrize("name", TABLES)
def test_frame_round_trips_through_script_and_storage(name):
    assert_frames_identical(rebuild_rows(TABLES[name]), TABLES[name])
    assert_frames_identical(rebuild_rows(round_trip_table(TABLES[name])), TABLES[name])


@pytest.mark.parametrize(
    "name", ["typed", "index", "multi-index", "integer labels", "tuple labels"]
)
def test_parquet_table_equals_pandas_read_parquet(name, tmp_path):
    TABLES[name].to_parquet(path := tmp_path / "rows.parquet")
    table, _ = read_data(path, InputSchema(), (), lambda _: True)
    assert_frames_identical(rebuild_rows(round_trip_table(table)), pd.read_parquet(path))


def test_arrow_columns_are_converted_to_non_arrow_dtypes():
    frame = TYPED[["nullable int", "nullable float", "string", "micro"]]
    assert_frames_identical(rebuild_rows(frame.convert_dtypes(dtype_backend="pyarrow")), frame)


@pytest.mark.parametrize(
    ("column", "step"),
    [
        pytest.param(
            pd.Series(["small", "medium", "large"], dtype=SIZES),
            lambda frame: frame["x"].cat.codes.to_frame(),
            id="category order",
        ),
        pytest.param(
            pd.date_range("2024", periods=3, unit="us"),
            lambda frame: frame.astype("int64"),
            id="time unit",
        ),
        pytest.param(
            [datetime.date(year, 12, 31) for year in (2024, 9999, 5000)],
            lambda frame: frame.map(lambda date: date.year),
            id="year 9999",
        ),
    ],
)
def test_pipeline_step_receives_the_parquet_dtype(column, step, tmp_path):
    frame = pd.DataFrame({"x": column})
    frame.to_parquet(tmp_path / "rows.parquet")
    model = make_pipeline(FunctionTransformer(step), SVC()).fit(frame, [0, 1, 1])
    assert_decision_values_match(tmp_path / "rows.parquet", model, frame)


def evaluate_remotely(subject, table, template):
    """Evaluate the expression `template` in `subject`, with `table` substituted for `{0}`."""
    call = Expression(UNKNOWN, template, build_table_expression(table))
    return Session(subject.process, 60).call_remote(call, "result").value.tolist()


EXPECTED_IN_ANY_SUBJECT = {
    "{0}['size'].cat.codes.values": [2, -1, 0],
    "{0}['size'].cat.ordered": True,
    "{0}['zoned'].dropna().dt.hour.values": [2, 2],
    "{0}['offset'].dropna().dt.hour.values": [0, 1],
    "{0}['duration'].dropna().dt.total_seconds().values": [1, -3],
    "[{0}['far'][0].year, {0}['date'][0].year]": [9999, 9999],
    "str({0}['decimal'][0])": "1.10",
    "str({0}['nullable int'].dtype)": "Int64",
    "{0}['nullable int'][0]": 2**62 + 1,
    "{0}['text'].isna().values": [False, True, False],
    "{0}['period'].dt.month.values": [1, 2, 3],
}


@pytest.mark.slow
@pytest.mark.parametrize("version", [None, pytest.param("0.20.4", marks=pytest.mark.network)])
def test_frame_rebuilt_in_a_subject_preserves_values_and_dtypes(version):
    with Subject.connect(launch_subject(version and str(get_release_python(version)))) as subject:
        for template, expected in EXPECTED_IN_ANY_SUBJECT.items():
            assert evaluate_remotely(subject, TYPED, template) == expected, template
        assert evaluate_remotely(subject, TABLES["index"], "{0}.index.values") == [7, 5, 7]
        for table in TABLES.values():
            assert evaluate_remotely(subject, table, "len({0})") == count_rows(table)


@pytest.mark.parametrize(
    "array",
    [
        np.array([[1.5, np.nan]], "float32"),
        np.array(["red", "white wine"]),
        np.array([["oak", 1.0, np.nan], ["", 2, None]], object),
        build_object_array([{"tags": ["a", "b"], "x": np.inf}, {}]),
    ],
)
def test_array_round_trips_through_script_and_storage(array):
    assert round_trip_table(array).dtype == array.dtype
    assert repr(np.array(rebuild_rows(round_trip_table(array)), array.dtype)) == repr(array)


def test_take_rows_preserves_a_custom_index_and_resets_a_default_index():
    assert take_rows(TABLES["index"], np.array([1])).index.tolist() == [5]
    assert take_rows(TYPED, slice(1, 3)).index.tolist() == [0, 1]
    assert take_rows(TYPED, slice(1, 2))["size"].dtype == SIZES


def test_collect_words_includes_unused_categories_and_index_labels():
    frame = TYPED[["size", "float"]].set_axis(["Ada L", "b", "b"])
    assert collect_words(frame) == {"small", "medium", "large", "huge", "ada", "l", "b"}
    assert collect_words(sparse.csr_matrix(np.eye(2))) == set()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix, pd.DataFrame])
def test_find_missing_value_returns_the_indices_of_the_first_nan(convert):
    assert find_missing_value(convert([[1, 2], [3, np.nan], [np.nan, 4]])) == (1, 1)
    assert find_missing_value(convert([[1.0, 2.0]])) is None


def test_scale_floats_changes_only_float_columns_and_preserves_dtypes():
    expected = TYPED.assign(**{name: TYPED[name] * 2 for name in ("float", "nullable float")})
    assert_frames_identical(scale_floats(TYPED, np.float64(2)), expected)


def test_load_table_is_backward_compatible():
    baseline = json.loads((ROOT / "selftests/released/models/table-baseline.json").read_text())
    [[batch]] = baseline["models"].values()
    stored = [
        *msgspec.convert(batch["rows"], StoredTable),
        ("text", StoredArray("text", ["", None, "a", "b"])),
        ("object", StoredArray("object", [[1], None, "a", {"b": [2]}])),
        ("category", StoredArray("category", ["b", None, "a", "b"])),
        ("day", StoredArray("datetime64[ns, UTC]", ["2024-01-31 00:00:00Z", None] * 2)),
    ]
    expected = {
        "x": [0.0, 1.0, 2.0, 3.0],
        "cask": pd.Series(["oak", "steel", np.nan, "oak"], dtype=object),
        "text": pd.Series(["", np.nan, "a", "b"], dtype=object),
        "object": [[1], None, "a", {"b": [2]}],
        "category": pd.Categorical(["b", None, "a", "b"]),
        "day": pd.to_datetime(["2024-01-31", None] * 2, utc=True).as_unit("ns"),
    }
    assert_frames_identical(rebuild_rows(load_table(stored)), pd.DataFrame(expected))
    assert repr(load_table(StoredArray("object", [["a", None]])).tolist()) == "[['a', nan]]"
    assert load_table([("", StoredArray("text", ["a"]))]).tolist() == ["a"]


@pytest.mark.parametrize("load", [load_array, load_table])
def test_oversized_string_array_is_rejected_before_allocation(load):
    stored = StoredArray("str", ["a"] * 99_999 + ["b" * 10**6])
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="exceed the limit"):
            load(stored)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


SECRET = "Quillfeather"


@pytest.mark.parametrize(
    "stored",
    [
        [],
        [("a", StoredArray("float64", []))],
        [("a", StoredArray("int64", [1])), ("b", StoredArray("int64", [1, 2]))],
        [("a", StoredArray("int64", [1], is_index=True))],
        [("a", StoredArray("int64", [[1, 2]]))],
        [("a", StoredArray("U999999999", ["a"]))],
        [("a", StoredArray("Int8", [SECRET]))],
        [("a", StoredArray("datetime64[ns]", [SECRET]))],
        [("a", StoredArray("datetime64", [1], unit="s", timezone="dateutil/UTC"))],
        [("a", StoredArray("category", [1], categories=StoredArray("int64", [5])))],
        [("a", StoredArray("object", [[SECRET]], is_tagged=True))],
        [("a", StoredArray("int64", [1], label=({},)))],
        StoredArray("object", []),
        StoredArray("object", [[1], [1, 2]]),
        StoredArray("float64", [[]]),
        StoredArray("float64", [1.0]),
        StoredArray("float64", [[[1.0]]]),
        StoredArray("float64", [[SECRET]]),
        StoredArray("float64", [[1.0], 2.0]),
        StoredArray("int8", [[300]]),
        StoredArray("int64", [[1.5]]),
        StoredArray("str", [{"a": SECRET}]),
        StoredArray("(99999,99999)f8", [[1.0]]),
        StoredArray("float64", [1.0], ([0], [0, 1], 10**12)),
        StoredArray("float64", [1.0], ([5], [0, 1], 2)),
        StoredArray("float64", [1.0], ([2**40], [0, 1], 2)),
        StoredArray("float64", [], ([], [], 2)),
    ],
)
def test_corrupt_table_raises_value_error_without_cell_values(stored):
    with pytest.raises(ValueError, match=r"table|array|column|matri|indices") as raised:
        load_table(stored)
    assert SECRET not in str(raised.value)
