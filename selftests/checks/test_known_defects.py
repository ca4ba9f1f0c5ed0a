"""A known defect excuses its own failures, and no other fault on the same input."""

import re

import numpy as np
import pytest
from packaging.specifiers import SpecifierSet

from selftests.helpers import ROOT, build_case, create_patched_python, get_release_python, run_gate
from svc_conformance.case import Case
from svc_conformance.checks.context import create_context
from svc_conformance.checks.evaluation import run_properties_with_defects
from svc_conformance.checks.known import DEFECTS
from svc_conformance.checks.known.defect import add_corrections
from svc_conformance.checks.registry import load_properties
from svc_conformance.checks.variable_names import FITTED_MODEL
from svc_conformance.engine.runner import (
    adapt_witness,
    list_case_properties,
    reproduces_defect,
    run_case,
)
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.session import CallError
from svc_conformance.subjects.subject import Subject

DOCS_PATH = ROOT / "docs/known-defects.md"
# The cells of the column "Releases" that are no range of scikit-learn versions. These defects are
# registered for all releases, so only their witnesses limit the excuse.
IRREGULAR_RELEASES = {
    "categorical-booleans": "All but 1.1.3 and 1.2.0, each with the pandas of its release date",
    "onnx-break-ties": "skl2onnx 1.20",
}


@pytest.fixture(params=[name for name, defect in DEFECTS.items() if not defect.port])
def witness_run(request, subject):
    """Return a known defect, its witness case, and that case's result on the installed release."""
    case = adapt_witness(request.param, subject)
    return DEFECTS[request.param], case, run_case(subject, case)


def list_defect_names(result):
    return [assertion.defect for assertion in result.known_defects]


def read_documented_releases():
    """Return the "Releases" cell of each table row in the docs, by the defect's name."""
    rows = re.findall(r"^\| `([a-z-]+)` .*\| ([^|]+) \|$", DOCS_PATH.read_text(), re.MULTILINE)
    assert len(rows) == len(dict(rows)), "a defect has more than one row"
    return dict(rows)


def parse_releases(cell):
    """Return the SpecifierSet for `cell`, a text such as "All" or "From 1.2, fixed in 1.5.2"."""
    if cell == "All":
        return SpecifierSet()
    return SpecifierSet(cell.lower().replace("from ", ">=").replace("fixed in ", "<"))


def test_witness_reproduces_defect_only_on_registered_releases(witness_run, subject):
    defect, _, result = witness_run
    assert not result.get_failures()
    assert (defect.name in list_defect_names(result)) == defect.affects_release(subject.profile)


def inject_fit_error(context):
    error = CallError(context.fitted, "raised", "ValueError: another")
    context.session.call_errors[FITTED_MODEL] = error
    return context


def inject_ovo_offset(context):
    return add_corrections(context, {"ovo": lambda values: values - 1e-6})


def inject_dual_coef_factor(context):
    return add_corrections(context, {"dual_coef_": lambda values: values * 1.5})


def test_unrelated_fault_on_the_witness_case_is_not_excused(witness_run, subject):
    _, case, witness_result = witness_run
    context = witness_result.context
    injectors = [inject_fit_error]
    if "ovo" in context.outputs:
        injectors.append(inject_ovo_offset)
    is_fitted = FITTED_MODEL not in context.session.call_errors
    if is_fitted and context.get_attributes(context.fitted)["support_"].value.size:
        injectors.append(inject_dual_coef_factor)
    for inject_fault in injectors:
        faulty_context = inject_fault(create_context(case, subject))
        properties = list_case_properties(case)
        result = run_properties_with_defects(faulty_context, properties, lambda _: True)
        assert result.get_failures(), inject_fault.__name__


@pytest.mark.slow
def test_ignore_known_reports_each_defect_once(tmp_path):
    process = run_gate(
        "--ignore-known", cwd=tmp_path, k="(ordinary or lattice or prepared) and sparse"
    )
    assert process.returncode == 1
    reported_defects = [failure["kind"][1] for failure in process.report["failures"]]
    assert {"duplicate-entries", "zero-weight-support", "nusvc-class-weight"} <= set(
        reported_defects
    )
    assert len(reported_defects) == len(set(reported_defects))


def test_docs_list_exactly_the_registered_defects():
    assert read_documented_releases().keys() == DEFECTS.keys()


@pytest.mark.parametrize("name", DEFECTS)
def test_documented_releases_equal_registered_releases(name):
    cell = read_documented_releases()[name]
    if name in IRREGULAR_RELEASES:
        assert cell == IRREGULAR_RELEASES[name]
        assert DEFECTS[name].releases == SpecifierSet()
    else:
        assert DEFECTS[name].releases == parse_releases(cell)


def test_silent_defects_match_the_documented_table():
    page = DOCS_PATH.read_text()
    table = page.partition("## Wrong answers without an error")[2].partition("\n## ")[0]
    documented = set(re.findall(r"^\| `([a-z-]+)`", table, re.MULTILINE))
    assert "nusvc-class-weight" in documented
    assert {name for name, defect in DEFECTS.items() if defect.is_silent} == documented


@pytest.mark.slow
def test_ignore_known_saves_the_witness_case_of_a_present_defect(tmp_path):
    process = run_gate("--ignore-known", cwd=tmp_path, k="witness and duplicate")
    assert process.returncode == 1
    assert list(tmp_path.glob("failures/duplicate-entries-*.py"))
    assert "excused." not in process.output


@pytest.mark.slow
def test_defect_fixed_only_in_fit_is_still_excused_in_the_queries(tmp_path):
    body = "return original(self, X.copy() if hasattr(X, 'nnz') else X, *args, **kwargs)"
    forms = {"X": ("csr_matrix",), "queries": ("unsorted", "csr_matrix", "read_only")}
    case = Case("SVC", {}, np.eye(2), np.arange(2), np.ones((1, 2)), None, forms)
    with Subject.connect(
        launch_subject(str(create_patched_python(tmp_path, "fit", body)))
    ) as subject:
        assert not run_case(subject, adapt_witness("read-only-unsorted", subject)).known_defects
        result = run_case(subject, case)
    assert not result.get_failures()
    assert list_defect_names(result) == ["read-only-unsorted"]


@pytest.mark.slow
def test_gamma_fixed_only_for_dense_data_is_still_excused_for_sparse(tmp_path):
    body = """
    self.gamma = 1.0 if self.gamma == "scale" and not hasattr(X, "nnz") else self.gamma
    return original(self, X, *args, **kwargs)
    """
    with Subject.connect(
        launch_subject(str(create_patched_python(tmp_path, "fit", body)))
    ) as subject:
        assert not run_case(subject, adapt_witness("constant-data-gamma", subject)).known_defects
        assert reproduces_defect(subject, "constant-data-gamma")


def test_defect_that_occurs_only_in_an_adjusted_context_is_excused(subject):
    """The property `binary` sends the queries only once the class of weight zero is removed."""
    X = np.array([[0.0, 0], [1, 0], [0, 0]])
    y = np.arange(3)
    weight = np.array([1.0, 1, 0])
    forms = {"X": ("csr_matrix",), "queries": ("unsorted", "csr_matrix", "read_only")}
    case = Case("SVC", {"kernel": "linear", "max_iter": 0}, X, y, np.ones((1, 2)), weight, forms)
    properties = [property_ for property_ in load_properties() if property_.id == "binary"]
    result = run_case(subject, case, properties)
    assert not result.get_failures()
    assert {"read-only-unsorted", "weightless-class"} <= set(list_defect_names(result))


@pytest.mark.slow
@pytest.mark.network
def test_fold_without_a_solution_under_unweighted_folds_is_excused():
    case = build_case(
        [[0, 0], [0, 0], [0, 0], [1, 0], [0, 1]],
        [0, 0, 0, 1, 1],
        queries=[[0, 0]],
        weights=[0, 1, 1, 1, 1],
        estimator="NuSVC",
        probes=("calibrator_folds_isotonic",),
        kernel="linear",
    )
    with Subject.connect(launch_subject(str(get_release_python("0.24.2")))) as subject:
        result = run_case(subject, case)
    assert not result.get_failures()
    assert "unweighted-folds" in list_defect_names(result)
