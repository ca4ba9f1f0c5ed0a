"""The models that a project lists in pyproject.toml, and `check` with no model named."""

import json
import re
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.svm import SVC

from selftests.helpers import assert_rejected, run_cli
from svc_conformance.cli.main import main
from svc_conformance.errors import InconclusiveError
from svc_conformance.models.project import find_project_models

HEADER = "[[tool.svc-conformance.models]]\n"
MODEL_TABLE = f"{HEADER}path = 'a.joblib'\n"
X = np.arange(24).reshape(12, 2) % 7 / 3
y = np.arange(12) % 2


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Return the root of a git repository, whose subdirectory `sub` is the working directory."""
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    (root / "sub").mkdir()
    joblib.dump(SVC().fit(X, y), root / "a.joblib")
    np.savetxt(root / "rows.csv", np.c_[X, y], delimiter=",", header="p,q,label", comments="")
    monkeypatch.chdir(root / "sub")
    return root


def test_paths_are_relative_to_the_file_that_has_the_table(project):
    (project / "b.json").touch()
    keys = "data = 'rows.csv'\ndrop-columns = ['label']\nbaseline = 'b.json'\nwith = ['six']\n"
    (project / "pyproject.toml").write_text(f"{MODEL_TABLE}{keys}{MODEL_TABLE}baseline = '1.8.0'")
    (project / "sub/pyproject.toml").write_text("[tool.ruff]\n[project]\nname = 'member'")
    first, second = find_project_models()
    assert (first.file.path, first.data) == (Path("../a.joblib"), Path("../rows.csv"))
    assert first.baseline_path == Path("../b.json")
    assert (first.drop_columns, first.packages) == (["label"], ["six"])
    assert (second.baseline, second.baseline_path, second.data) == ("1.8.0", None, None)


@pytest.mark.parametrize(
    "text", ["[tool.ruff]", "not = = toml", "tool = 1", "[dependency-groups]\nsvc-conformance = []"]
)
def test_file_without_the_table_lists_no_model(text, project):
    (project / "pyproject.toml").write_text(text)
    assert find_project_models() == []


def test_search_stops_at_the_repository_root(project):
    (project.parent / "pyproject.toml").write_text(f"{HEADER}path = 'project/a.joblib'")
    assert find_project_models() == []
    (project / ".git").rmdir()
    assert len(find_project_models()) == 1


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (f"{MODEL_TABLE}drop_columns = []", "`drop_columns` - at `tool.svc-conformance.models[0]`"),
        (
            f"{MODEL_TABLE}baseline = 1.8",
            "got `float` - at `tool.svc-conformance.models[0].baseline",
        ),
        (f"{MODEL_TABLE}with = 'six'", "models[0].with"),
        (f"{MODEL_TABLE}with = ['--index x']", "'--index x'"),
        (f"{MODEL_TABLE}data = 'absent.csv'", "absent.csv: no such file"),
        (f"{MODEL_TABLE}data = ''", "must not be empty"),
        (f"{MODEL_TABLE}baseline = 'absent.json'", "absent.json: no such baseline"),
        (f"{MODEL_TABLE}drop-columns = ['label']", "no `data`"),
        (f"{MODEL_TABLE}path = 'again'", "invalid TOML"),
        (f"{HEADER}data = 'rows.csv'", "missing required field `path`"),
        (f"{HEADER}path = 'absent.joblib'", "absent.joblib: no such file"),
        (f"{HEADER}path = 'sub'", "no MLmodel"),
        (f"{HEADER}path = 'a.onnx'", "is an export"),
        ("[tool.svc-conformance]\nseed = 1", "unknown field `seed`"),
        ("[[tool.svc-conformance.model]]", "unknown field `model`"),
        ("[tool.svc-conformance.models]", "Expected `array`"),
        ("[[tool.svc_conformance.models]]", "unknown table `tool.svc_conformance`"),
        ("[[tools.svc-conformance.models]]", "unknown table `tools.svc-conformance`"),
        ("[[svc-conformance.models]]", "unknown table `svc-conformance`"),
    ],
)
def test_invalid_table_error_names_the_file_and_the_cause(text, phrase, project):
    (project / "pyproject.toml").write_text(text)
    with pytest.raises(InconclusiveError, match=r"^\.\./pyproject\.toml: ") as error:
        find_project_models()
    assert phrase in str(error.value)


@pytest.mark.parametrize("command", [["check"], ["matrix", "absent-python", "absent-python"]])
def test_invalid_table_fails_at_startup_and_resets_the_report(command, project, capsys):
    (project / "pyproject.toml").write_text(f"{MODEL_TABLE}date = 'rows.csv'")
    report = project / "sub/r.md"
    report.write_text("## svc-conformance: GO: a -> b\n")
    assert main([*command, "--report", "r.md"]) == 2
    assert "unknown field `date`" in capsys.readouterr().err
    assert report.read_text() == "## svc-conformance: could not tell\n"


@pytest.mark.parametrize(
    ("options", "phrase"), [([], "name a MODEL"), (["--data", "rows.csv"], "need a MODEL")]
)
def test_check_without_models_is_rejected(options, phrase, project):
    assert_rejected(run_cli("check", *options, cwd=project), phrase)


@pytest.mark.slow
def test_check_uses_the_data_and_baseline_of_each_listed_model(project):
    joblib.dump(SVC(kernel="linear").fit(X, y), project / "b.joblib")
    (project / "pyproject.toml").write_text(
        f"{MODEL_TABLE}data = 'rows.csv'\ndrop-columns = ['label']\n"
        f"{HEADER}path = 'b.joblib'\nbaseline = 'b.json'"
    )
    saving = run_cli("check", "--save-baseline", "../b.json", cwd=project / "sub")
    assert saving.returncode == 0, saving.output
    assert "decided" not in saving.stdout
    assert not re.search("labels flip|gamma|fit-record", saving.stdout)
    assert len(saving.stdout.splitlines()) <= 10
    result = run_cli("check", "-v", "--report=r.json", cwd=project / "sub")
    assert result.returncode == 0, result.output
    assert result.stdout.count("worst error / bound") == 2
    first, second = json.loads((project / "sub/r.json").read_text())["models"]
    assert "0 of 12 labels flip on the ../rows.csv rows, against the reference" in first["notes"]
    assert {method["verdict"] for method in second["methods"]} == {"identical"}
