"""The verdict, the reports, and the selection and distribution of tests."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import execnet
import msgspec
import numpy as np
import pytest

from selftests.helpers import (
    CLI,
    ROOT,
    SMALL_SELECTION,
    assert_rejected,
    build_case,
    build_default_design,
    create_patched_python,
    run_cli,
    run_command,
    run_gate,
)
from selftests.mutants.planting import create_python
from svc_conformance.artifacts.results import CheckStatistics, Report, Run
from svc_conformance.checks.registry import load_properties
from svc_conformance.engine.runner import run_case
from svc_conformance.triage.aggregator import MIN_DECIDED_CASES, ResultAggregator

MARKUP = "<img src=x onerror='document.title=1'></pre><script>document.title=2</script>"


@pytest.mark.slow
def test_run_without_cases_is_inconclusive(tmp_path):
    process = run_gate(cwd=tmp_path, k="no_such_test")
    assert process.returncode == 2
    assert "no case was decided" in process.output


@pytest.mark.parametrize(
    ("decided", "verdict"),
    [(MIN_DECIDED_CASES - 1, "could not tell"), (MIN_DECIDED_CASES, "conforms")],
)
def test_complete_run_requires_min_decided_cases_for_each_check(decided, verdict, tmp_path):
    checks = {
        "binary": CheckStatistics(decided=1000),
        "kkt": CheckStatistics(decided=decided, undecided=1000),
    }
    run = Run(subject="", versions={}, platform="", seed=0, effort="quick", checks=checks)
    ResultAggregator(run, tmp_path, batch_count=8, complete_batch_count=8).finalize_run()
    assert run.verdict == verdict


@pytest.mark.slow
def test_session_without_gate_tests_keeps_its_exit_status():
    arguments = ["-m", "pytest", "-p", "no:cacheprovider", "tests", "selftests/test_layers.py"]
    process = run_command(sys.executable, *arguments, "-k", "standalone_layer", cwd=ROOT)
    assert process.returncode == 0, process.output
    assert "conforms" not in process.output


@pytest.mark.slow
def test_startup_error_replaces_an_earlier_passing_report(tmp_path):
    assert run_gate(cwd=tmp_path).report["verdict"] == "conforms"
    run_cli("run", "--subject", "/no/such/python", "--report", "report.json", cwd=tmp_path)
    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "could not tell"


@pytest.mark.slow
def test_transient_timeout_is_inconclusive(tmp_path):
    body = f"""
    import os
    if not os.path.exists({str(tmp_path / "once")!r}):
        os.mkdir({str(tmp_path / "once")!r})
        time.sleep(600)
    return original(self, X)
    """
    process = run_gate("--subject", create_patched_python(tmp_path, "predict", body), cwd=tmp_path)
    assert process.returncode == 2, process.output
    assert "timed out only once" in process.output


@pytest.mark.slow
def test_workers_do_not_import_from_the_working_directory(tmp_path):
    (tmp_path / "glob.py").write_text("raise ImportError")
    process = run_command(
        sys.executable, "-P", *CLI[1:], "run", "-n", "1", "-k", SMALL_SELECTION, cwd=tmp_path
    )
    assert process.returncode == 0, process.output


@pytest.mark.slow
def test_invalid_input_must_raise_a_value_error(tmp_path):
    body = """
    try:
        return original(self, X)
    except ValueError as error:
        raise NameError from error
    """
    process = run_gate(
        "--subject",
        create_patched_python(tmp_path, "predict", body),
        cwd=tmp_path,
        k="bad_queries and (ordinary or ties)",
    )
    assert "FAILED invalid-input" in process.output


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("option", "value", "reason"),
    [
        ("--subject", "/no/such/python", "no interpreter"),
        ("--subject", shutil.which("true"), "is it a Python"),
        ("--subject", "bad.py", "must define evaluate"),
        ("--strategies", "bad.py", "defines no family"),
    ],
)
@pytest.mark.slow
def test_startup_error_is_printed_as_one_line(option, value, reason, workers, tmp_path):
    (tmp_path / "bad.py").write_text("OUTPUTS = ['ovo']")
    process = run_gate(option, value, "-n", workers, cwd=tmp_path)
    assert_rejected(process, reason)
    assert process.output.count(reason) == 1


@pytest.mark.slow
def test_subject_without_scikit_learn_is_rejected(tmp_path):
    python = create_python(tmp_path / "empty", "import sys; sys.modules['sklearn'] = None")
    assert_rejected(run_gate("--subject", python, cwd=tmp_path), "sklearn")


@pytest.mark.slow
def test_release_without_probability_conforms_with_that_check_unsupported(tmp_path):
    source = """
import functools, inspect
from sklearn import svm
from sklearn.svm._base import BaseSVC

print("a start-up hook that prints")
del BaseSVC.predict_proba, BaseSVC.predict_log_proba, BaseSVC.probA_, BaseSVC.probB_

def remove_probability(estimator):
    init = estimator.__init__
    fit = estimator.fit

    def __init__(self, **params):
        if "probability" in params:
            raise TypeError("unexpected keyword argument 'probability'")
        init(self, **params)
        del self.probability

    @functools.wraps(fit)
    def fit_without_probability(self, *args, **kwargs):
        self.probability = "deprecated"
        try:
            return fit(self, *args, **kwargs)
        finally:
            del self.probability

    parameters = dict(inspect.signature(init).parameters)
    del parameters["probability"]
    __init__.__signature__ = inspect.Signature(list(parameters.values()))
    estimator.__init__ = __init__
    estimator.fit = fit_without_probability

remove_probability(svm.SVC)
remove_probability(svm.NuSVC)
"""
    python = create_python(tmp_path / "future", source)
    process = run_gate(
        "--subject", python, cwd=tmp_path, k="(ordinary and rbf) or wrappers or witness"
    )
    assert process.returncode == 0, process.output
    assert "probability" in process.report["unsupported_checks"]
    assert "probability" not in process.report["checks"]
    assert process.report["known_defects"]["memory-mapped-probability"] == "absent"


@pytest.mark.slow
def test_patched_known_defect_is_reported_as_fixed(tmp_path):
    body = """
    def make_contiguous(y, sample_weight=None):
        return y, None if sample_weight is None else np.ascontiguousarray(sample_weight)
    return original(self, X, *make_contiguous(*args, **kwargs))
    """
    process = run_gate(
        "--subject",
        create_patched_python(tmp_path, "fit", body),
        cwd=tmp_path,
        k="witness and strided",
    )
    assert process.returncode == 0, process.output
    assert "known defects now fixed: strided-sample-weight" in process.output


@pytest.fixture(scope="module")
def failed_run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reports")
    python = create_patched_python(directory, "predict", f"raise RuntimeError({MARKUP!r})")
    run_gate("--subject", python, "--report", "page.html", "--junitxml", "junit.xml", cwd=directory)
    return directory


@pytest.mark.slow
def test_json_and_junit_reports_name_the_failure(failed_run_directory):
    report = msgspec.json.decode((failed_run_directory / "report.json").read_bytes(), type=Report)
    assert report.verdict == "does not conform"
    assert (failed_run_directory / report.runs[0].failures[0].path).exists()
    failure = ElementTree.parse(failed_run_directory / "junit.xml").find(".//failure")
    assert "svc-conformance replay" in failure.text
    tests = ElementTree.parse(failed_run_directory / "junit.xml").findall(".//testcase[failure]")
    failed_tests = {(test.get("classname"), test.get("name").partition("[")[0]) for test in tests}
    assert ("test_refusals", "test_calls_return") in failed_tests
    assert ("test_training", "test_kkt_conditions_hold") not in failed_tests


def test_documented_schema_matches_the_report_type():
    assert json.loads((ROOT / "docs/report.schema.json").read_text()) == msgspec.json.schema(Report)


@pytest.mark.slow
def test_html_report_escapes_markup_and_loads_no_other_resource(failed_run_directory):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((failed_run_directory / "page.html").as_uri())
        assert page.title() == "svc-conformance: does not conform"
        assert MARKUP in page.locator(".failure pre").first.inner_text()
        assert page.locator("img, script").count() == 0
        assert page.locator("rect.bar").first.is_visible()
        page.get_by_text("Standalone script").first.click()
        assert page.get_by_text("from sklearn.svm import").first.is_visible()
        assert len(requests) == 1


@pytest.mark.slow
def test_remote_worker_failures_are_saved_by_the_controller(tmp_path):
    python = create_patched_python(tmp_path, "decision_function", "return -original(self, X)")
    (tmp_path / "remote").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    script = Path(execnet.__file__).with_name("script") / "socketserver.py"
    command = [sys.executable, "-u", script, address]
    with subprocess.Popen(command, cwd=tmp_path / "remote", stdout=subprocess.PIPE) as server:
        try:
            assert any(b"Entering Accept loop" in line for line in server.stdout)
            workers = ["-d", "--tx", "popen", "--tx", f"socket={address}"]
            tests = ["-v", "-k", f"({SMALL_SELECTION}) or (ties and dense)", "--subject", python]
            process = run_cli("run", *workers, *tests, cwd=tmp_path)
        finally:
            server.kill()
    assert process.returncode == 1, process.output
    assert all(f"[gw{worker}]" in process.output for worker in (0, 1))
    assert "the sign is flipped" in process.output
    assert list(tmp_path.glob("failures/binary-*.json"))
    assert not list((tmp_path / "remote").rglob("failures"))


def test_kkt_is_undecided_if_float32_rounding_dominates_the_solver(subject):
    X = 1e6 + np.array(
        [[-1, -1, 0.7, 0, -1, 0, 1.7, 0.1, 0.9], [0.3, -0.4, -1.59, 0.9, 0.6, -0.83, -0.37, 0.7, 0]]
    )
    case = build_case(X, [0, 1], X, [2.815, 1.553], kernel="linear", C=1e12, max_iter=10)
    result = run_case(subject, case)
    assert not result.get_failures()
    assert result.error_ratios["kkt"] is None


def test_upper_bounds_that_differ_by_multiplication_order_pass(subject):
    params = {"class_weight": "balanced", "C": 0.00811, "probability": True, "random_state": 0}
    case = build_case(
        [0, 0, 0, 0, 1], [0, 0, 0, 1, 1], weights=[3, 1, 0, 2, 0], kernel="linear", **params
    )
    assert not run_case(subject, case).get_failures()


@pytest.mark.parametrize(
    ("expression", "expected_checks"),
    [
        ("test_probability.py", {"probability", "log-probability"}),
        ("test_kkt", {"kkt"}),
        ("one-vs-rest", {"one-vs-rest"}),
        ("test_tie_breaking and not ties", {"break-ties"}),
    ],
)
@pytest.mark.slow
def test_keyword_expression_selects_by_file_property_and_check(
    expression, expected_checks, tmp_path
):
    checks = run_gate(cwd=tmp_path, k=f"{expression} and ordinary and rbf").report["checks"]
    precondition_checks = {
        property_.check for property_ in load_properties() if property_.is_precondition
    }
    decided_checks = {name for name, statistics in checks.items() if statistics["decided"]}
    assert decided_checks - precondition_checks - {"calibration"} == expected_checks


@pytest.mark.parametrize(
    ("expression", "parts"),
    [
        ("ties", ["ties-"]),
        ("offset and NuSVC", ["offset-NuSVC-"]),
        ("offset and not NuSVC and sigmoid", ["offset-SVC-sigmoid-"]),
        ("lattice and sparse", ["lattice-", "-sparse"]),
    ],
)
@pytest.mark.slow
def test_keyword_expression_selects_by_family_estimator_kernel_and_container(
    expression, parts, tmp_path
):
    expected_rows = [
        row for row in build_default_design() if all(part in row.selection_id for part in parts)
    ]
    process = run_gate(cwd=tmp_path, k=f"test_no_crash and {expression}")
    assert process.report["cases"] == len(expected_rows) > 0


@pytest.mark.slow
def test_passing_summary_is_short_and_verbose_lists_every_check(tmp_path):
    def get_summary_lines(*arguments):
        process = run_gate(*arguments, cwd=tmp_path, k=f"({SMALL_SELECTION}) or witness")
        assert process.returncode == 0, process.output
        return process.stdout.partition("= svc-conformance =")[2].strip().splitlines()[1:-1]

    summary_lines = get_summary_lines()
    assert len(summary_lines) <= 16
    assert "Add -v to list them" in summary_lines[-2]
    assert ": conforms" in summary_lines[-1]
    rows = {line.split()[0] for line in get_summary_lines("-v") if line}
    checks = json.loads((tmp_path / "report.json").read_text())["runs"][0]["checks"]
    decided_checks = {name for name, statistics in checks.items() if statistics["decided"]}
    assert rows >= decided_checks >= {"kkt", "box"}


@pytest.mark.slow
def test_subject_name_includes_the_interpreter_path(tmp_path):
    python = create_python(tmp_path / "edited", "")
    process = run_gate("--subject", python, cwd=tmp_path)
    assert f" at {python}: conforms" in process.output
    assert process.report["subject"].endswith(str(python))


@pytest.mark.slow
def test_pytest_does_not_overwrite_a_non_junit_file(tmp_path):
    (tmp_path / "notes.xml").write_text("<notes/>")
    arguments = ["-m", "pytest", "-p", "no:cacheprovider", f"--junitxml={tmp_path / 'notes.xml'}"]
    assert_rejected(
        run_command(sys.executable, *arguments, "-k", SMALL_SELECTION, cwd=ROOT), "not a JUnit file"
    )
    assert (tmp_path / "notes.xml").read_text() == "<notes/>"
