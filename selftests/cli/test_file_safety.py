"""No command overwrites an unrelated file, drops baseline predictions, or prints user data."""

import json
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from selftests.helpers import (
    CLI,
    ROOT,
    SMALL_SELECTION,
    assert_rejected,
    create_patched_python,
    run_cli,
    run_command,
)
from selftests.models.helpers import export_model
from selftests.mutants.planting import create_python

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
MARKER = "4242"  # every value of the data contains these digits
X = np.arange(24).reshape(12, 2) % 7 + 0.424242
y = np.arange(12) % 2
COMMANDS = {
    "run": [*CLI, "run", "-n", "0", "-k", SMALL_SELECTION],
    "pytest": [sys.executable, "-m", "pytest", ROOT / "tests", "-n", "0", "-k", SMALL_SELECTION],
    "matrix": [*CLI, "matrix", sys.executable, "-k", SMALL_SELECTION],
    "check": [*CLI, "check", "a.joblib"],
}
UNRELATED_FILES = {
    "settings.json": '{"name": "mine"}',
    "mentions.json": '{"about": "svc-conformance report", "or": "svc-conformance baseline"}',
    "nested.json": '[{"format": "svc-conformance report", "version": 1}]',
    "failure.json": '{"format": "svc-conformance failure", "version": 1}',
    "notes.html": "<!doctype html>\n<title>svc-conformance: my notes</title>",
}


@pytest.fixture
def directory(tmp_path):
    """Return `tmp_path`, with the models `a.joblib` and `b.joblib` and their rows in `X.npy`."""
    joblib.dump(SVC(kernel="linear").fit(X, y), tmp_path / "a.joblib")
    joblib.dump(SVC().fit(X, y), tmp_path / "b.joblib")
    np.save(tmp_path / "X.npy", X)
    return tmp_path


def assert_not_overwritten(arguments, name, directory):
    """Assert that the command `arguments` rejects the unrelated file `name` as its output path."""
    (directory / name).write_text(UNRELATED_FILES[name])
    result = run_command(*arguments, name, cwd=directory)
    assert (directory / name).read_text() == UNRELATED_FILES[name]
    assert result.returncode == 2
    assert "would be overwritten" in result.output


@pytest.mark.parametrize("command", COMMANDS)
def test_report_does_not_overwrite_an_unrelated_file(command, directory):
    assert_not_overwritten([*COMMANDS[command], "--report"], "settings.json", directory)


@pytest.mark.parametrize("name", UNRELATED_FILES)
@pytest.mark.parametrize("option", ["check --report", "check --save-baseline", "run --junitxml"])
def test_file_that_resembles_an_output_is_not_overwritten(option, name, directory):
    command, option = option.split()
    assert_not_overwritten([*COMMANDS[command], option], name, directory)


def test_output_overwrites_only_a_file_of_the_same_format(directory):
    outputs = ["--report", "r.json", "--report", "r.html", "--save-baseline", "b.json"]
    (directory / "r.json").touch()
    for _ in range(2):
        assert run_cli("check", "a.joblib", *outputs, cwd=directory).returncode == 0
    original_content = {name: (directory / name).read_text() for name in ("r.json", "b.json")}
    for arguments in ("--report r.json --report b.json", "--save-baseline r.json"):
        assert_rejected(
            run_cli("check", "a.joblib", *arguments.split(), cwd=directory), "overwritten"
        )
    assert original_content == {name: (directory / name).read_text() for name in original_content}


def test_junit_report_overwrites_a_junit_report(directory):
    for _ in range(2):
        assert run_command(*COMMANDS["run"], "--junit-xml=out.xml", cwd=directory).returncode == 0


def test_failure_file_does_not_overwrite_a_file_of_the_same_name(directory):
    python = create_patched_python(directory, "predict", "return 1 - original(self, X)")
    arguments = ["check", "a.joblib", "--subject", python]
    run_cli(*arguments, cwd=directory)
    saved_paths = sorted(directory.glob("failures/*"))
    run_cli(*arguments, cwd=directory)
    assert sorted(directory.glob("failures/*")) == saved_paths
    for path in saved_paths:
        path.write_text("mine")
    assert run_cli(*arguments, cwd=directory).returncode == 1
    assert {path.read_text() for path in saved_paths} == {"mine"}
    assert len(list(directory.glob("failures/*"))) == 2 * len(saved_paths)


def test_baseline_is_not_saved_if_it_would_drop_a_model(directory):
    run_cli("check", "a.joblib", "b.joblib", "--save-baseline", "b.json", cwd=directory)
    original_content = (directory / "b.json").read_text()
    assert_rejected(
        run_cli("check", "a.joblib", "--save-baseline", "b.json", cwd=directory), "be lost"
    )
    assert (directory / "b.json").read_text() == original_content


def test_saved_baseline_merges_existing_rows_without_duplicates(directory):
    def save_baseline_and_read_rows(*arguments):
        result = run_cli(
            "check", "a.joblib", *arguments, "--save-baseline", "b.json", cwd=directory
        )
        assert result.returncode == 0, result.output
        (batches,) = json.loads((directory / "b.json").read_text())["models"].values()
        assert all(batch["values"] for batch in batches)
        return sorted(row for batch in batches for row in batch["rows"]["values"])

    np.save(directory / "more.npy", X + 100)
    first_rows = save_baseline_and_read_rows("--data", "X.npy")
    assert save_baseline_and_read_rows() == first_rows
    merged_rows = save_baseline_and_read_rows("--data", "more.npy")
    assert merged_rows == sorted(first_rows + (X + 100).tolist())
    assert save_baseline_and_read_rows("--data", "X.npy", "--baseline", "b.json") == merged_rows


def test_errors_do_not_overwrite_baseline_predictions(directory):
    run_cli("check", "a.joblib", "--save-baseline", "b.json", cwd=directory)
    original_content = (directory / "b.json").read_text()
    python = create_patched_python(directory, "decision_function", "raise RuntimeError")
    result = run_cli(
        "check", "a.joblib", "--subject", python, "--save-baseline", "b.json", cwd=directory
    )
    assert (directory / "b.json").read_text() == original_content
    assert result.returncode == 1


def run_check_with_reports(*arguments, cwd):
    """Run `check` with `arguments` in `cwd`, and return the `run_cli` result.

    The added attribute `text` concatenates the terminal output and the HTML and JSON reports.
    """
    result = run_cli("check", *arguments, "--report", "r.json", "--report", "r.html", cwd=cwd)
    result.text = result.output + (cwd / "r.html").read_text() + (cwd / "r.json").read_text()
    return result


@pytest.mark.parametrize("data_arguments", [[], ["--data", "X.npy"]], ids=["derived", "data"])
@pytest.mark.parametrize(
    "body",
    ["return 1 - original(self, X)", "raise RuntimeError(f'bad {X[0]}, first {X[0][0]:.5f}')"],
    ids=["wrong", "raises"],
)
def test_failing_row_is_saved_but_not_printed(body, data_arguments, directory):
    python = create_patched_python(directory, "predict", body)
    result = run_check_with_reports(
        "b.joblib",
        *data_arguments,
        "--subject",
        python,
        "--baseline",
        sys.executable,
        cwd=directory,
    )
    assert result.returncode == 1
    assert f".{MARKER}" not in result.text
    assert any(f".{MARKER}" in path.read_text() for path in directory.glob("failures/*.json"))
    replay_result = run_cli(
        "replay", "failures", "--model", "b.joblib", "--subject", python, cwd=directory
    )
    assert replay_result.returncode == 1
    assert f".{MARKER}" not in replay_result.output


def test_failure_reports_the_row_number(directory):
    np.save(directory / "X.npy", np.vstack([X, [[9, 9]], X]))
    body = "return np.where((X == 9).all(axis=1), 1 - original(self, X), original(self, X))"
    python = create_patched_python(directory, "predict", body)
    result = run_check_with_reports(
        "b.joblib", "--data", "X.npy", "--subject", python, cwd=directory
    )
    assert "on X.npy row 13\n" in result.output


def test_changed_support_vectors_are_not_printed(directory):
    body = "original(self, X)\nself.support_vectors_ = self.support_vectors_ + 1"
    python = create_patched_python(directory, "__setstate__", body)
    result = run_check_with_reports("b.joblib", "--subject", python, cwd=directory)
    assert "FAILED pickle" in result.output
    assert f".{MARKER}" not in result.text


@pytest.mark.network
def test_preprocessed_rows_are_not_printed(directory):
    model = make_pipeline(StandardScaler(with_mean=False, with_std=False), SVC()).fit(X, y)
    joblib.dump(model, directory / "m.joblib")
    model.steps[0] = "scaler", StandardScaler().fit(X)
    export_model(model, X[:1].astype("f4"), directory)
    result = run_check_with_reports(
        "m.joblib", "--subject", "model.onnx", "--data", "X.npy", cwd=directory
    )
    assert "FAILED preprocessing" in result.output
    assert f".{MARKER}" not in result.text


@pytest.mark.parametrize(
    ("line", "reason"),
    [("1,Quillfeather", "unknown categories"), ("Quillfeather,a\n1,a\n2,a", "line 2, column x")],
)
def test_data_error_message_contains_no_cell_value(line, reason, directory):
    columns = make_column_transformer((OneHotEncoder(), ["name"]), remainder="passthrough")
    frame = pd.DataFrame({"x": [0.0, 1.0], "name": ["a", "b"]})
    joblib.dump(make_pipeline(columns, SVC()).fit(frame, [0, 1]), directory / "m.joblib")
    (directory / "rows.csv").write_text(f"x,name\n{line}\n")
    result = run_check_with_reports("m.joblib", "--data", "rows.csv", cwd=directory)
    assert_rejected(result, reason)
    assert "Quillfeather" not in result.text


def test_data_error_message_omits_a_row_parsed_as_a_header(directory):
    joblib.dump(SVC().fit(np.eye(2), [0, 1]), directory / "m.joblib")
    (directory / "rows.csv").write_text("Ada,Quillfeather\n1,2\n3,x\n")
    result = run_check_with_reports("m.joblib", "--data", "rows.csv", cwd=directory)
    assert_rejected(result, "line 3, column 2")
    assert "Quillfeather" not in result.text


def test_error_message_contains_no_word_of_a_document(directory):
    model = make_pipeline(TfidfVectorizer(), SVC()).fit(["red wine", "white wine"], [0, 1])
    joblib.dump(model, directory / "m.joblib")
    (directory / "rows.txt").write_text("Ask Quillfeather\n")
    source = "from sklearn.feature_extraction.text import TfidfVectorizer\n"
    source += "def raise_error(self, X): raise RuntimeError('unreadable: ' + X[0].upper())\n"
    python = create_python(directory / "step", source + "TfidfVectorizer.transform = raise_error")
    result = run_check_with_reports(
        "m.joblib", "--data", "rows.txt", "--subject", python, cwd=directory
    )
    assert "RuntimeError: unreadable" in result.output
    assert not any(word in result.text.lower() for word in ("quillfeather", "wine"))
