"""`--properties` from the command line: the verdict, the saved files, and their replay."""

import json
import shlex
import sys

import pytest

from selftests.helpers import ROOT, assert_rejected, copy_checkout, run_cli, run_command, run_gate
from selftests.test_docs import extract_code_blocks

pytestmark = pytest.mark.slow

SOURCE = """\
from svc_conformance.checks import estimator_property, for_all, sample_cases

@estimator_property
def test_few_rows(X):
    assert len(X) < 5

@estimator_property
def test_no_intercept(model):
    assert model.intercept_.size == 0

@estimator_property
def test_typo(model):
    assert model.n_suport_.all()

@estimator_property(min_classes=99)
def test_unreached(model):
    assert model.intercept_.size

@for_all(sample_cases(), "few-classes")
def test_few_classes(svc):
    assert svc.n_classes < 3
"""
SELECTION = "mine.py and ordinary and linear and dense and not NuSVC"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("properties")
    (path / "mine.py").write_text(SOURCE)
    return path


@pytest.fixture(scope="module")
def failed_run(directory):
    return run_gate("mine.py", "-n", "1", cwd=directory, k=SELECTION)


def get_failure(run, check):
    (failure,) = [failure for failure in run.report["failures"] if failure["check"] == check]
    return failure


def test_each_false_property_is_shrunk_and_saved(failed_run, directory):
    assert failed_run.returncode == 1, failed_run.output
    for check, row_count in [("few_rows", 5), ("no_intercept", 2), ("few-classes", 3)]:
        failure = get_failure(failed_run, check)
        saved = json.loads((directory / failure["path"]).read_text())
        assert len(saved["case"]["X"]["values"]) == row_count
    assert "classes >= 3" in get_failure(failed_run, "few-classes")["when"]
    assert len(failed_run.output.splitlines()) < 70


def test_mistyped_and_unreached_properties_are_reported_once(failed_run):
    typo, unreached = failed_run.report["problems"]
    assert "'typo' is broken: AttributeError" in typo
    assert "(mine.py, line 13)" in typo
    assert "'unreached' was not checked" in unreached


def test_printed_replay_command_fails_until_the_property_is_fixed(failed_run, directory):
    command = get_failure(failed_run, "few_rows")["message"].rpartition("svc-conformance ")[2]
    arguments = shlex.split(command)
    assert run_cli(*arguments, cwd=directory).returncode == 1
    (directory / "fixed.py").write_text(SOURCE.replace("< 5", "< 500"))
    assert run_cli(*arguments[:-1], "fixed.py", cwd=directory).returncode == 0


def test_replay_without_the_file_names_the_property_and_runs_no_code(failed_run, directory):
    result = run_cli("replay", get_failure(failed_run, "few_rows")["path"], cwd=directory)
    assert_rejected(result, "needs the property 'few_rows'", "add --properties mine.py")


def test_script_of_a_plain_assert_in_for_all_fails(failed_run, directory):
    script = get_failure(failed_run, "few-classes")["path"].replace(".json", ".py")
    result = run_command(sys.executable, script, cwd=directory)
    assert result.returncode == 1
    assert "svc.n_classes = 3" in result.stdout


def test_port_leaves_an_estimator_property_unchecked(directory):
    (directory / "port.py").write_text(extract_code_blocks("ports.md", "python")[0])
    arguments = ["--properties", "mine.py", "--subject", "port.py"]
    result = run_gate(*arguments, cwd=directory, k="few_rows or test_binary_agreement")
    assert result.returncode == 2, result.output
    assert result.report["checks"]["binary"]["decided"]
    (problem,) = result.report["problems"]
    assert "'few_rows' was not checked" in problem
    assert "lacks: estimator" in problem


def test_unknown_feature_in_a_clone_is_rejected_with_its_line(tmp_path):
    checkout = copy_checkout(tmp_path / "copy")
    source = SOURCE.replace('"few-classes"', '"few-classes", "predcit"')
    (checkout / "tests/test_mine.py").write_text(source)
    result = run_command(sys.executable, "-m", "pytest", cwd=checkout)
    assert_rejected(result, "tests/test_mine.py", "unknown feature 'predcit'", "(line 19)")


def test_documented_property_holds_on_hundreds_of_cases_under_pytest(tmp_path):
    path = tmp_path / "my_properties.py"
    path.write_text(extract_code_blocks("properties.md", "python")[0])
    arguments = ["-p", "no:cacheprovider", "--properties", path, "-k", "label_offset"]
    result = run_command(sys.executable, "-m", "pytest", *arguments, cwd=ROOT)
    assert result.returncode == 0, result.output
    assert "conforms (400 distinct cases" in result.output
