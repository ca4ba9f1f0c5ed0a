"""The command line of `explain`, its page, and its output in the manual."""

import re
import runpy
import shlex
import shutil
import stat
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from selftests.explain.helpers import explain_row
from selftests.helpers import run_cli
from selftests.test_docs import extract_code_blocks
from svc_conformance.cli.main import main
from svc_conformance.explain.page import render_page

MARKUP = "<img/src=x>"


@pytest.fixture
def model_directory(tmp_path, monkeypatch):
    """Change to a directory with `model.joblib`, which has three SVCs, and `rows.csv`."""
    frame = pd.DataFrame({"x": [0.0, 1, 2], "y": [0.0, 2, 1]})
    joblib.dump(OneVsRestClassifier(SVC()).fit(frame, list("abc")), tmp_path / "model.joblib")
    frame.assign(label=list("abc")).to_csv(tmp_path / "rows.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_worked_example_in_the_manual_equals_the_output(tmp_path, monkeypatch):
    page = "decision-functions.md"
    (script,) = [code for code in extract_code_blocks(page, "python") if "joblib" in code]
    (tmp_path / "save.py").write_text(script)
    monkeypatch.chdir(tmp_path)
    runpy.run_path("save.py")
    result = run_cli(*shlex.split(extract_code_blocks(page, "console")[0])[1:], cwd=tmp_path)
    assert result.returncode == 0, result.output
    documented, actual = (
        re.sub(r"scikit-learn \S+", "", text)
        for text in (extract_code_blocks(page, "text")[0], result.stdout)
    )
    assert actual == documented
    assert {path.name for path in tmp_path.iterdir()} == {"save.py", "model.joblib", "rows.npy"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.joblib", "--data FILE --row N"),
        ("model.joblib --data rows.csv", "--data FILE --row N"),
        ("model.joblib --data rows.csv --row 0", "--row counts from 1"),
        ("model.joblib --data missing.csv --row 1", "missing.csv: no such file"),
        ("model.joblib --model model.joblib", "--model is for a saved failure"),
        ("failure.json --data rows.csv", "takes no --data"),
        ("model.joblib --data rows.csv --row 1 --report page.md", "must end in .html"),
        ("model.joblib --data rows.csv --row 1 --report other.html", "would be overwritten"),
        ("model.joblib --data rows.csv --row 1 --report link.html", "is one of the inputs"),
    ],
)
def test_invalid_arguments_are_rejected(model_directory, capsys, arguments, message):
    Path("failure.json").write_text("{}")
    Path("other.html").write_text("<p>another page")
    Path("link.html").symlink_to("rows.csv")
    assert main(["explain", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert Path("other.html").read_text() == "<p>another page"


@pytest.mark.slow
def test_html_page_is_owner_only_and_overwrites_an_existing_page(model_directory, capsys):
    command = "explain model.joblib --data rows.csv --drop-column label --row 1 --report page.html"
    for svc_number, pair in [("2", "b vs not b"), ("3", "c vs not c")]:
        assert main([*command.split(), "--svc", svc_number]) == 0
        assert f"contribute most to {pair}" in capsys.readouterr().out
        assert f"contribute most to {pair}" in Path("page.html").read_text()
    assert stat.S_IMODE(Path("page.html").stat().st_mode) == 0o600


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_html_page_renders_figures_and_escapes_labels(subject, tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for n_classes, n_features in [(2, 1), (4, 2), (30, 3)]:
            rows, indices = make_blobs(120, n_features, centers=n_classes, random_state=0)
            frame = pd.DataFrame(rows).add_prefix(MARKUP)
            model = SVC().fit(frame, np.char.add(MARKUP, indices.astype(str)))
            page.set_content(render_page(explain_row(subject, tmp_path, model, frame, 1).document))
            label = model.predict(frame)[0]
            assert f"The label is {label}," in page.inner_text("body")
            assert "holds values from the model" in page.inner_text("body")
            assert page.locator("img, script, link").count() == 0
            assert page.locator("#pair-matrix svg title").count() == n_classes * (n_classes - 1)
            assert page.locator("#contributions svg rect").count() > 2
            assert page.locator("#regions").count() == (n_features <= 2)
            if n_features <= 2:  # the cross lies in the region of the label
                region_name = page.evaluate(
                    """() => {
                        const cross = document.querySelector("#regions g");
                        const {e, f} = cross.transform.baseVal[0].matrix;
                        const paths = [...document.querySelectorAll("#regions svg > path[fill]")];
                        return paths.find(p => p.isPointInFill(new DOMPoint(e, f))).textContent;
                    }"""
                )
                assert region_name == label
