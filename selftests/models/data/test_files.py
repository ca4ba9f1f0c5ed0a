"""A `--data` file gives the model the same rows as in production, or an error with the cause."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from selftests.models.data.test_support import assert_decision_values_match, read_table_for_model
from svc_conformance.errors import InconclusiveError

pytestmark = pytest.mark.filterwarnings("ignore")
NAMES = ["sepal length", "width"]
ROWS = [[5.1, -3.5], [4.9, 1200]]
CLEAN_CSV = "sepal length,width\n5.1,-3.5\n4.9,1200\n"
VARIANTS = {
    "clean": CLEAN_CSV,
    "no header": "5.1,-3.5\n4.9,1200",
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "padded": CLEAN_CSV.replace(",", ", "),
    "decimal commas": CLEAN_CSV.replace(",", ";").replace(".", ","),
    "padded, with a comma in quotes": 'sepal length, width\n"5,1", "-3,5"\n"4,9", 1200\n',
    "title": f"Measurements, March 2024\n\n{CLEAN_CSV}",
    "empty rows": CLEAN_CSV.replace("\n", "\n,\n\n"),
    "repeated header": CLEAN_CSV.replace("4.9", "sepal length,width\n4.9"),
    "letter case": CLEAN_CSV.replace("sepal length", " Sepal_Length "),
    "quotes": '"sepal length","width"\n"5.1","-3.5"\n"4.9","1.2E+03"\n',
    "trailing separators": CLEAN_CSV.replace("\n", ",\n"),
    "index": ",sepal length,width\n0,5.1,-3.5\n1,4.9,1200\n",
    "aligned with spaces": "   5.1   -3.5\r   4.9   1200\r",
    "R's write.table": '"sepal length" "width"\n"1" 5.1 -3.5\n"2" 4.9 1200\n',
    "R's, with tabs": "sepal length\twidth\n1\t5.1\t-3.5\n2\t4.9\t1200\n",
}
MODELS = {
    "named": SVC().fit(pd.DataFrame(ROWS, columns=NAMES), [0, 1]),
    "unnamed": SVC().fit(ROWS, [0, 1]),
    "wider": SVC().fit(np.eye(2, 3), [0, 1]),
}


def read_matrix(text, model, directory, encoding="utf-8"):
    """Write `text` to a CSV file in `directory`, and return the array that is read for `model`."""
    (directory / "a.csv").write_bytes(text.encode(encoding))
    return np.asarray(read_table_for_model(directory / "a.csv", model)[0])


@pytest.mark.parametrize("model", ["named", "unnamed"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_csv_variants_parse_to_identical_rows(variant, model, tmp_path):
    for encoding in ("ascii", "utf-8-sig", "utf-16", "utf-16-le"):
        assert read_matrix(VARIANTS[variant], MODELS[model], tmp_path, encoding).tolist() == ROWS


@pytest.mark.parametrize("name", ["petal length (cm)", "length; width", "a|b"])
@pytest.mark.parametrize("has_names", [True, False])
def test_single_column_is_not_split_at_characters_of_its_name(name, has_names, tmp_path):
    frame = pd.DataFrame({name: [1.5, 4.25, 6.0]})
    model = SVC().fit(frame if has_names else frame.to_numpy(), [0, 1, 1])
    rows = read_matrix(frame.to_csv(index=False), model, tmp_path)
    assert rows.tolist() == frame.to_numpy().tolist()


def test_columns_are_matched_by_name_and_empty_cells_are_missing(tmp_path):
    rows = read_matrix("id,width,sepal length\na,,5.1\nb,2,NA\n", MODELS["named"], tmp_path)
    np.testing.assert_equal(rows, [[5.1, np.nan], [np.nan, 2]])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("sepal length,height\n1,2\n", "missing columns: width"),
        ("sepal length,width,width\n1,2,3\n", "duplicate column"),
        ("sepal length,width\n1,2\n3\n4,5\n", "line 3 has 1 cells"),
        ("sepal length,width\n1,2\n3,4,5\n", "line 3 has 3 cells"),
        ("sepal length;width\n1,234;2\n", "line 2, column sepal length: the number is ambiguous"),
        ("sepal length;width\n1,5;1.200\n", "line 2, column width: the number is ambiguous"),
        (
            "sepal length;width\n62;900\n62;40.382\n",
            "line 3, column width: the number is ambiguous",
        ),
        ("sepal length\twidth\n62\t1.040.382\n", "line 2, column width: the number is ambiguous"),
        ('sepal length,width\n6.5,"1,200"\n', "line 2, column width: the number is ambiguous"),
        ("sepal length,width\n1,wide\n", "line 2, column width: the cell is not a number"),
        ('note,sepal length,width\n"a\nb",1,2\nc,1,x\n', "line 4, column width"),
        ('sepal length,width\n1,2\n3,"4\n5,6\n', "invalid quoting"),
        ("sepal length,width\n5.1,3.5,0\n4.9,3.0,1\n", "line 2 has 3 cells"),
        ("1 2\r3 4\r  5\r", "line 3 has 1 cells"),
        ("1,2\n3,x\n", "line 2, column width"),
        ("sepal length,width\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_invalid_csv_error_reports_the_cause(text, reason, tmp_path):
    with pytest.raises(InconclusiveError, match=reason):
        read_matrix(text, MODELS["named"], tmp_path)


def test_invalid_first_row_is_not_parsed_as_a_header(tmp_path):
    with pytest.raises(InconclusiveError, match="line 1"):
        read_matrix("1,x\n3,4\n5,6\n", MODELS["unnamed"], tmp_path)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("0,1\n1.5,0\n", [[1.5, 0]]),
        (",0,1\n0,1,0\n", [[1, 0]]),
        ("1,,3\n4,,6\n", [[1, np.nan, 3], [4, np.nan, 6]]),
        ("True,False\nFalse,False\n", [[1, 0], [0, 0]]),
        ("NA,NA\n1,2\n", [[np.nan, np.nan], [1, 2]]),
        ("a,,b,c\n1,,3,\n", [[1, 3, np.nan]]),
    ],
)
def test_header_and_index_detection_drops_no_data(text, rows, tmp_path):
    model = MODELS["wider" if len(rows[0]) == 3 else "unnamed"]
    np.testing.assert_array_equal(read_matrix(text, model, tmp_path), rows)


@pytest.mark.parametrize(
    ("category", "encoding"),
    [
        ("España", "cp1252"),
        ("São Paulo", "cp1252"),
        ("Нижний Новгород на великой реке Волге", "cp1251"),
        ("NA", "ascii"),
        ("01067", "ascii"),
        (" oak ", "ascii"),
        ("Action|Comedy", "ascii"),
        ("1 − 2", "utf-8"),
    ],
)
def test_categories_are_read_verbatim(category, encoding, tmp_path):
    frame = pd.DataFrame({"city": [category, "10115"], "x": [1, 2]})
    encoder = make_pipeline(
        SimpleImputer(strategy="constant"), OneHotEncoder(handle_unknown="ignore")
    )
    columns = make_column_transformer((encoder, ["city"]), remainder="passthrough")
    model = make_pipeline(columns, SVC()).fit(frame, [0, 1])
    frame.to_csv(tmp_path / "a.csv", index=False, encoding=encoding)
    assert_decision_values_match(tmp_path / "a.csv", model, frame)


def extract_month(frame):
    return frame["day"].dt.month.to_frame()


def convert_to_lowercase(cells):
    return cells.str.lower()


TABLE = pd.DataFrame(
    {
        "id": range(6),
        "zip": ["01067", "10115", "NA", np.nan, "01067", "10115"],
        "note": ['Red, "dry"\nwine', "NA", "white; sweet", "red|rose", " dry", "sweet red"],
        "day": pd.date_range("2024-01-15", periods=6, freq="40D"),
        "price": [1.5, np.nan, 1200.25, -3, 0.001, 7],
        "sold": [True, False] * 3,
    }
)
WRITERS = {
    "a.csv": lambda path: TABLE.to_csv(path),
    "b.csv": lambda path: TABLE.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "c.tsv": lambda path: TABLE.iloc[:, :0:-1].to_csv(path, sep="\t", index=False),
    "d.csv": lambda path: TABLE.to_csv(path, quoting=1, lineterminator="\r\n"),
    "e.parquet": lambda path: TABLE.to_parquet(path),
    "f.parquet": lambda path: TABLE.astype({"zip": "category"}).set_index("id").to_parquet(path),
    "h.xlsx": lambda path: TABLE.to_excel(path, startrow=2, startcol=0),
    "i.csv.gz": lambda path: TABLE.to_csv(path),
    "g.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True, date_format="iso"),
}


@pytest.mark.slow
def test_mixed_table_decision_values_match_in_every_format(tmp_path):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder()), ["zip"]),
        (make_pipeline(FunctionTransformer(convert_to_lowercase), TfidfVectorizer()), "note"),
        (FunctionTransformer(extract_month), ["day"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["price"]),
        ("passthrough", ["sold"]),
    )
    model = make_pipeline(columns, SVC()).fit(TABLE, [0, 1, 2] * 2)
    for name, write in WRITERS.items():
        write(tmp_path / name)
        assert_decision_values_match(tmp_path / name, model, TABLE)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_matrix_decision_values_match_in_every_format(convert, tmp_path):
    X = np.array([[1.5, 0, 0], [0, 2, 0], [0, 0.25, -3]])
    y = [0, 1, 1]
    model = SVC().fit(convert(X), y)
    np.save(tmp_path / "a.npy", X)
    np.savez(tmp_path / "b.npz", X=X, y=y)
    sparse.save_npz(tmp_path / "c.npz", sparse.csc_matrix(X))
    np.savetxt(tmp_path / "d.txt", X, header="a b c")
    dump_svmlight_file(X, y, str(tmp_path / "e.svm"), comment="from zero")
    dump_svmlight_file(X, y, str(tmp_path / "f.txt"), zero_based=False)
    (tmp_path / "g.jsonl").write_text("\n".join(map(json.dumps, X.tolist())))
    pd.DataFrame(X, index=[7, 5, 9]).rename(columns=str).to_parquet(tmp_path / "h.parquet")
    for path in tmp_path.iterdir():
        assert_decision_values_match(path, model, convert(X))
    (tmp_path / "middle.svm").write_text("1 1:2 2:0.5\n")
    with pytest.raises(InconclusiveError, match="from 0 or from 1"):
        read_table_for_model(tmp_path / "middle.svm", model)


def test_document_decision_values_match_in_every_format(tmp_path):
    documents = ['a "dry", red\nwine', "NA", "white wine, too sweet"]
    model = make_pipeline(TfidfVectorizer(), SVC()).fit(documents, [0, 1, 1])
    frame = pd.DataFrame({"id": [1, 2, 3], "text": documents, "label": ["good", "bad", "bad"]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_csv(tmp_path / "b.tsv", sep="\t", index=False, header=False)
    frame[["text"]].to_csv(tmp_path / "c.csv", index=False)
    frame.to_parquet(tmp_path / "d.parquet")
    frame.to_json(tmp_path / "e.jsonl", orient="records", lines=True)
    (tmp_path / "f.jsonl").write_text("\n".join(map(json.dumps, documents)))
    (tmp_path / "g.txt").write_text(
        "\n".join(document.replace("\n", " ") for document in documents)
    )
    np.save(tmp_path / "h.npy", documents)
    for path in tmp_path.iterdir():
        assert_decision_values_match(path, model, documents)
    frame.assign(title="a short title").to_csv(tmp_path / "two.csv")
    with pytest.raises(InconclusiveError, match="2 of its columns could be the documents"):
        read_table_for_model(tmp_path / "two.csv", model)


@pytest.mark.parametrize("by_name", [False, True])
def test_single_text_column_is_not_split_at_spaces(by_name, tmp_path):
    frame = pd.DataFrame({"text": ["my parcel is late", "please refund my invoice", "too late"]})
    vectorizer = TfidfVectorizer()
    steps = make_column_transformer((vectorizer, "text")) if by_name else vectorizer
    rows = frame if by_name else frame["text"]
    model = make_pipeline(steps, SVC()).fit(rows, [0, 1, 0])
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert_decision_values_match(tmp_path / "a.csv", model, rows)


def test_all_documents_are_read_and_a_skipped_header_adds_a_note(tmp_path):
    documents = ["red wine", "white wine", "so so", "10", "dry red"]
    model = make_pipeline(TfidfVectorizer(), SVC()).fit(documents, [0, 1, 1, 0, 0])
    (tmp_path / "a.csv").write_text("\n".join(["text", *documents]))
    (tmp_path / "b.json").write_text(json.dumps(documents))
    for name in ("b.json", "a.csv"):
        table, notes = read_table_for_model(tmp_path / name, model)
        assert table.tolist() == documents
    assert f"the rows of {tmp_path / 'a.csv'} begin on line 2" in notes
    (tmp_path / "c.json").write_text("[]")
    with pytest.raises(InconclusiveError, match="no rows"):
        read_table_for_model(tmp_path / "c.json", model)


def test_record_decision_values_match_in_json_and_csv(tmp_path):
    records = [{"zip": "10115", "size": 2}, {"zip": "20095"}, {"size": 0.5, "zip": "10115"}]
    model = make_pipeline(DictVectorizer(sparse=False), SVC()).fit(records, [0, 1, 1])
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    pd.DataFrame(records).to_csv(tmp_path / "b.csv", index=False)
    for path in tmp_path.iterdir():
        assert_decision_values_match(path, model, records)
