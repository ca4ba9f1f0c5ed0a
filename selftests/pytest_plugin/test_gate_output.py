"""The summary, the HTML page, the JUnit file and the scripts agree with the results of the run."""

import re
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from selftests.helpers import SMALL_SELECTION, run_command, run_gate
from svc_conformance.artifacts.junit import finalize_junit
from svc_conformance.artifacts.results import FailureReport, Run
from svc_conformance.checks.known import DEFECTS
from svc_conformance.triage.grouping import Evidence, group_failures
from svc_conformance.triage.records import CaseRecord, FailureRecord

WRONG_PORT = """
from offset import OFFSET
OUTPUTS = ["ovo"]
def evaluate(model, queries):
    model.decision_function_shape = "ovo"
    return {"ovo": model.decision_function(queries) + OFFSET}
"""
WRONG_DROP_IN = """
from offset import OFFSET
from sklearn import svm
class SVC(svm.SVC):
    def decision_function(self, X):
        return super().decision_function(X) + OFFSET
"""


def write_adapter(directory, source):
    (directory / "adapters").mkdir(parents=True)
    (directory / "adapters/adapter.py").write_text(source)
    (directory / "adapters/offset.py").write_text("OFFSET = 1")


@pytest.mark.slow
def test_per_file_and_per_check_counts_have_equal_totals(tmp_path):
    report = run_gate(cwd=tmp_path, k="test_training.py and offset").report
    assert report["checks"]["kkt"]["undecided"] > 0
    for column in ("decided", "undecided", "failed", "excused"):
        file_total = sum(statistics[column] for statistics in report["groups"].values())
        check_total = sum(statistics[column] for statistics in report["checks"].values())
        assert file_total == check_total


@pytest.mark.slow
def test_deselected_checks_are_omitted_from_the_tables(tmp_path):
    process = run_gate(
        "-v", "--report", "page.html", cwd=tmp_path, k=f"test_kkt and {SMALL_SELECTION}"
    )
    page = (tmp_path / "page.html").read_text()
    assert "<td>kkt<" in page
    assert "<td>one-vs-rest<" not in page
    assert re.search(r"(?m)^kkt ", process.stdout)
    assert not re.search(r"(?m)^one-vs-rest ", process.stdout)


@pytest.mark.slow
def test_summary_counts_silent_defects_and_verbose_output_lists_each_defect(tmp_path):
    process = run_gate(cwd=tmp_path, k="witness")
    states = process.report["known_defects"]
    present_defects = [DEFECTS[name] for name, state in states.items() if state == "present"]
    silent_count = sum(defect.is_silent for defect in present_defects)
    assert 0 < silent_count < len(present_defects)
    expected = f"known defects: {len(present_defects)}, excused; {silent_count} give wrong"
    assert expected in process.stdout
    lines = run_gate("-v", cwd=tmp_path, k="witness").stdout.splitlines()
    for defect in present_defects:
        (line,) = [line for line in lines if line.startswith(f"  {defect.name} ")]
        assert line.endswith(defect.summary)
        assert (line.split()[1] == "silent") == defect.is_silent


@pytest.mark.parametrize(("failed_count", "prefix"), [(19, "no condition"), (20, "always")])
def test_condition_description_is_always_only_if_every_case_fails(failed_count, prefix):
    failures = [FailureRecord(("binary", ""), "binary", "decisions", 0)]
    failing = np.arange(20) < failed_count
    cases = [
        CaseRecord("", {}, ["binary"], failures if is_failure else []) for is_failure in failing
    ]
    evidence = Evidence(cases)
    (group,) = group_failures(evidence)
    assert evidence.format_conditions(group).startswith(prefix)


@pytest.mark.slow
@pytest.mark.parametrize("source", [WRONG_PORT, WRONG_DROP_IN], ids=["port", "drop-in"])
def test_script_runs_after_the_directory_has_moved(tmp_path, source):
    project = tmp_path / "project"
    write_adapter(project, source)
    run_gate(
        "--subject", "adapters/adapter.py", cwd=project, k="test_binary and ordinary and dense"
    )
    moved_project = shutil.move(project, tmp_path / "moved")
    script = min(moved_project.glob("failures/*.py"))
    assert str(tmp_path) not in script.read_text()
    process = run_command(sys.executable, "-B", script, cwd=tmp_path)
    assert "AssertionError: off by 1" in process.stderr
    (moved_project / "adapters/offset.py").write_text("OFFSET = 0.0")
    assert run_command(sys.executable, script, cwd=tmp_path).returncode == 0
    # A copied script finds the adapter only if it runs in the project's directory.
    script_copy = shutil.copy(script, tmp_path)
    assert run_command(sys.executable, script_copy, cwd=moved_project).returncode == 0
    process = run_command(sys.executable, script_copy, cwd=tmp_path)
    assert process.returncode == 2
    assert "ADAPTER_PATHS" in process.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--subject", "/no/such/python"], "no interpreter"),
        (["--subject", "bad.py", "-n", "1"], "must define evaluate"),
        (["-k", "no_such_test"], "no case was decided"),
    ],
)
def test_inconclusive_run_replaces_a_passing_junit_file_with_an_error(tmp_path, arguments, reason):
    (tmp_path / "bad.py").write_text("OUTPUTS = ['ovo']")
    (tmp_path / "j.xml").write_text('<testsuites><testsuite errors="0" tests="9"/></testsuites>')
    assert run_gate("--junitxml", "j.xml", *arguments, cwd=tmp_path).returncode == 2
    suite = ElementTree.parse(tmp_path / "j.xml").find("testsuite")
    assert suite.get("errors") == "1"
    assert reason in suite.find(".//error").text


@pytest.mark.slow
def test_junit_failure_paths_match_the_json_report(tmp_path):
    write_adapter(tmp_path, WRONG_PORT)
    process = run_gate(
        "--subject", "adapters/adapter.py", "--junitxml", "j.xml", cwd=tmp_path, k="ties"
    )
    junit_paths = set(re.findall(r"replay (\S+\.json)", (tmp_path / "j.xml").read_text()))
    assert junit_paths == {fault["path"] for fault in process.report["failures"]}
    assert junit_paths
    assert all((tmp_path / path).is_file() for path in junit_paths)


def test_failure_without_a_failed_test_is_added_to_the_junit_report(tmp_path):
    path = tmp_path / "j.xml"
    path.write_text('<testsuites><testsuite failures="0" tests="9"/></testsuites>')
    fault = FailureReport("binary", ("binary", ""), [], "", "FAILED binary \x1b")
    run = Run(subject="", versions={}, platform="", seed=0, effort="quick", failures=[fault])
    finalize_junit(path, run, {})
    suite = ElementTree.parse(path).find("testsuite")
    assert (suite.get("failures"), suite.get("tests")) == ("1", "10")
    assert suite.find(".//failure").text.startswith("FAILED binary")
