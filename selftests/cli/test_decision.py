"""The decision on a step, and its summaries in the terminal, in Markdown and in HTML."""

import html
import re

import pytest

from svc_conformance.artifacts.decision import decide_step
from svc_conformance.artifacts.markdown import ZERO_WIDTH_SPACE, escape_markdown, render_markdown
from svc_conformance.artifacts.matrix_summary import format_matrix_summary, list_api_lines
from svc_conformance.artifacts.progress import create_progress_bar
from svc_conformance.artifacts.report import is_report, render_html, reset_reports, write_reports
from svc_conformance.artifacts.results import (
    ApiChange,
    Difference,
    FailureReport,
    ModelRun,
    Report,
    Run,
    Step,
    combine_verdicts,
)
from svc_conformance.artifacts.summary import format_conforming_notes
from svc_conformance.errors import InconclusiveError

PASS = "conforms"
FAIL = "does not conform"
UNKNOWN = "could not tell"
BROKEN_SAMPLES = [Difference("sparse SVC", "raises", "AttributeError: x; refit")]
MARKUP_NAME = "<b>a|b</b> *c* _d_ `e` [f](g) ~h~ $i$ @j #1 :k: www.l.m &amp; \\"


def build_run(subject, verdict):
    failure = FailureReport("binary", ("binary", ""), [], "f", "FAILED", path="failures/x/f.json")
    return Run(
        subject=subject,
        versions={},
        platform="",
        seed=0,
        effort="quick",
        verdict=verdict,
        failures=[failure] if verdict == FAIL else [],
        problems=["a worker ended early"] if verdict == UNKNOWN else [],
    )


def build_model_run(verdict, name="m.joblib"):
    detail = "1 of 9 queries get another label; worst is rows.csv row 3: 'secret' -> 'hidden'"
    methods = {
        PASS: [Difference("predict", "identical")],
        FAIL: [Difference("predict", "changed", detail)],
    }
    return ModelRun(
        model=name,
        sha256="0",
        subject="new",
        verdict=verdict,
        methods=methods.get(verdict, []),
        problems=["pass --data"] if verdict == UNKNOWN else [],
    )


def build_report(old=PASS, new=PASS, models=(), saved_models=(), api_changes=()):
    """Return a one-step Report whose two conformance runs have the verdicts `old` and `new`."""
    runs = [build_run("old", old), build_run("new", new)]
    step = Step(
        before="old",
        after="new",
        defects_gained=[],
        defects_lost=[],
        features_gained=[],
        features_lost=[],
        drift=[],
        saved_models=list(saved_models),
        api_changes=list(api_changes),
        models=list(models),
    )
    verdict = combine_verdicts([run.verdict for run in (*runs, *models)])
    return Report(verdict=verdict, runs=runs, steps=[decide_step(step, *runs)])


@pytest.mark.parametrize(
    ("old", "new", "model", "headline", "phrase"),
    [
        (PASS, PASS, PASS, "GO", "no listed model breaks or changes (1 checked)"),
        (PASS, PASS, FAIL, "NO-GO", "models that break or change (1 of 1): m.joblib"),
        (PASS, PASS, UNKNOWN, "NO-GO", "models that could not be checked (1 of 1): m.joblib"),
        (PASS, PASS, None, "GO for newly fitted models only", "a saved sparse SVC from old raises"),
        (FAIL, PASS, PASS, "GO", "only the old subject fails"),
        (PASS, FAIL, PASS, "NO-GO", "stay on old; the failures are saved in failures/x"),
        (FAIL, FAIL, PASS, "NO-GO", "choose a subject that conforms"),
        (PASS, UNKNOWN, PASS, "NO-GO", "could not tell on new: a worker ended early"),
        (UNKNOWN, PASS, PASS, "NO-GO", "could not tell on old: a worker ended early"),
    ],
)
def test_every_report_format_starts_with_the_decision(old, new, model, headline, phrase):
    report = build_report(old, new, [build_model_run(model)] if model else [], BROKEN_SAMPLES)
    summary = format_matrix_summary(report, is_verbose=False)
    markdown = render_markdown(report)
    page = html.unescape(render_html(report))
    assert summary.startswith(f"{headline}: old -> new\n  why ")
    assert markdown.startswith(f"## svc-conformance: {headline}: old -> new\n")
    assert f">{headline}: old -> new<" in page
    assert all(phrase in text for text in (summary, markdown, page))


def test_headline_is_no_go_if_a_later_step_is_no_go():
    report = build_report()
    report.steps += build_report(new=FAIL).steps
    assert format_matrix_summary(report, is_verbose=False).startswith("NO-GO: 1 of 2 steps\n")


def test_summary_of_many_models_and_changes_has_at_most_30_lines():
    models = [build_model_run(PASS, f"{index}.joblib") for index in range(50)]
    changes = [ApiChange("SVC", "default", "changed", f"p{n}", f"0 -> {n}") for n in range(50)]
    changes.append(ApiChange("SVC", "parameter", "removed", "tol", models=["7.joblib"]))
    report = build_report(models=[*models, build_model_run(FAIL)], api_changes=changes)
    summary = format_matrix_summary(report, is_verbose=False)
    assert len(summary.splitlines()) <= 30
    assert "7.joblib cannot be retrained on new: replace SVC's tol" in summary
    assert "no listed model uses: 42" in summary
    verbose_summary = format_matrix_summary(report, is_verbose=True)
    assert all(phrase in verbose_summary for phrase in ("49.joblib", "p49"))


@pytest.mark.parametrize("new", [PASS, FAIL])
def test_table_of_gates_is_shown_only_if_it_has_a_failure(new):
    report = build_report(new=new, models=[build_model_run(FAIL)])
    assert ("\nverdict  " in format_matrix_summary(report, is_verbose=False)) == (new == FAIL)


def test_only_routine_notes_are_counted():
    run = build_model_run(PASS)
    run.notes = [f"{count} of 1,200 labels flip on the rows.csv rows" for count in (0, 10)]
    shown, counted = format_conforming_notes([run])
    assert shown == f"note: {run.notes[1]}"
    assert counted.endswith(": 1; add -v")


def test_api_line_groups_only_classes_with_identical_changes():
    pairs = [("SVC", "a_"), ("NuSVC", "a_"), ("SVC", "b_"), ("SVC", "c_")]
    changes = [ApiChange(estimator, "attribute", "added", name) for estimator, name in pairs]
    assert list_api_lines(changes, is_verbose=False) == [
        "SVC, NuSVC: attribute added: a_",
        "SVC: attribute added: b_, c_",
    ]


def test_markdown_report_omits_predicted_labels():
    run = build_model_run(FAIL)
    for report in (build_report(models=[run]), Report(verdict=FAIL, models=[run])):
        markdown = render_markdown(report)
        assert "predict changes: 1 of 9 queries get another label" in markdown
        assert not re.search("secret|hidden", markdown)


def test_escape_markdown_disables_markup_and_preserves_text():
    escaped = escape_markdown(MARKUP_NAME)
    unescaped_text = re.sub(rf"[@#]{ZERO_WIDTH_SPACE}|\\.|&\w+;", "", escaped.replace("\\#", "#"))
    assert not set(unescaped_text) & set("<>|*_`[]~$@#&\\")
    rendered = html.unescape(re.sub(r"\\(.)", r"\1", escaped.replace(ZERO_WIDTH_SPACE, "")))
    assert rendered == MARKUP_NAME
    assert escape_markdown("a\n# b\x1b") == f"a \\#{ZERO_WIDTH_SPACE} b\\\\x1b"
    assert escape_markdown("1. a") == "1\\. a"
    assert escape_markdown("models/my_model.joblib") == "models/my_model.joblib"


def test_model_name_is_escaped_in_reports():
    change = ApiChange("SVC", "warning", "added", "C=1", "Warning", MARKUP_NAME, [MARKUP_NAME])
    run = build_model_run(FAIL, MARKUP_NAME)
    for report in (
        build_report(models=[run], api_changes=[change]),
        Report(verdict=FAIL, models=[run]),
        Report(verdict=FAIL, runs=[build_run(MARKUP_NAME, FAIL)]),
    ):
        markdown = render_markdown(report)
        assert escape_markdown(MARKUP_NAME) in markdown
        assert not re.search(r"<b>|\*c\*|a\|b", markdown)
        assert "<b>a|b" not in render_html(report)


def test_markdown_report_replaces_only_a_markdown_report(tmp_path):
    path = tmp_path / "r.md"
    for report in (build_report(saved_models=BROKEN_SAMPLES), build_report(new=FAIL)):
        write_reports(report, [path])
        reset_reports([path])
        assert is_report(path)
        assert path.read_text() == "## svc-conformance: could not tell\n"
    path.write_text("## svc-conformance: my notes\n")
    with pytest.raises(InconclusiveError, match="would be overwritten"):
        reset_reports([path])


def test_progress_without_a_tty_prints_rate_limited_lines(capsys):
    with create_progress_bar("first", 100) as first, create_progress_bar("second", 100) as second:
        for _ in range(100):
            first.update()
            second.update()
    assert capsys.readouterr() == ("", "  first: 0% after 00:00\n  second: 0% after 00:00\n")
