"""The `when` line names a fault's conditions, even if few of the run's cases triggered it."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from selftests.helpers import build_default_design, create_patched_python, run_gate
from svc_conformance.artifacts.results import FailureReport, Run
from svc_conformance.case import Case, compute_digest
from svc_conformance.checks.known import DEFECTS
from svc_conformance.engine.random_walk import MAX_FAILURES, MAX_STEPS, run_random_walk
from svc_conformance.triage.accepted import build_scopes
from svc_conformance.triage.aggregator import ResultAggregator
from svc_conformance.triage.attributes import compute_attributes
from svc_conformance.triage.conditions import (
    AttributeTable,
    Condition,
    format_conditions,
    learn_conditions,
)
from svc_conformance.triage.grouping import Evidence, group_failures
from svc_conformance.triage.records import CaseRecord, FailureRecord, ShrunkFailure, VariantResult

BINARY = FailureRecord(("binary", ""), "binary", "decisions", 0)
PREDICT = FailureRecord(("predict", ""), "predict", "decisions", 1)
PICKLE = FailureRecord(("pickle", ""), "pickled", "life", 2)


def build_cases(predicates):
    """Return CaseRecords that cross a few attributes, and decide every property in `predicates`.

    `predicates` lists (FailureRecord, function of a case's attributes that is true if it fails).
    """
    levels = {
        "kernel": ["poly", "rbf", "linear"],
        "estimator": ["SVC", "NuSVC"],
        "X": ["dense", "sparse"],
        "rows": [4.0, 8.0, 50.0, 60.0],
        "features": [2.0],
        "queries": [1.0, 2.0],
        "fitted support vectors": [0.25, 0.5, 1.0],  # as a fraction of the rows
    }
    cases = []
    for index, values in enumerate(product(*levels.values())):
        attributes = dict(zip(levels, values, strict=True))
        attributes["fitted support vectors"] *= attributes["rows"]
        failures = [failure for failure, is_failing in predicates if is_failing(attributes)]
        property_ids = [failure.property_id for failure, _ in predicates]
        cases.append(CaseRecord(str(index), attributes, property_ids, failures))
    return cases


def list_fault_conditions(cases, shrunk_failures=(), expects_many_faults=False):
    """Return the `when` line of each fault in `cases`, without its counts."""
    evidence = Evidence(cases, shrunk_failures)
    groups = group_failures(evidence, expects_many_faults)
    return [evidence.format_conditions(group).split(":")[0] for group in groups]


def is_poly(attributes):
    return attributes["kernel"] == "poly"


def is_sparse(attributes):
    return attributes["X"] == "sparse"


def is_poly_or_sparse_rbf(attributes):
    return is_poly(attributes) or (attributes["kernel"] == "rbf" and is_sparse(attributes))


def collect_walk_cases(is_failing):
    """Return the cases that `run_random_walk` evaluates with the predicate `is_failing`.

    The walk starts from a design row with the poly kernel.
    """
    cases = []

    def record_case(case):
        cases.append(case)
        return is_failing(case)

    row = next(
        row for row in build_default_design() if row.selection_id == "ordinary-SVC-poly-dense"
    )
    run_random_walk(row, record_case)
    return cases


def test_random_walk_keeps_the_failing_option_and_varies_the_others():
    cases = collect_walk_cases(lambda case: case.kernel == "poly")
    failing = [case for case in cases if case.kernel == "poly"]
    assert len(failing) == MAX_FAILURES
    assert len(failing) < len(cases) < 2 * len(failing)
    assert {case.estimator for case in failing} == {"SVC", "NuSVC"}
    assert {case.is_sparse() for case in failing} == {False, True}


@pytest.mark.slow
def test_random_walk_terminates_and_is_deterministic():
    first_digests = list(map(compute_digest, collect_walk_cases(lambda _: False)))
    second_digests = list(map(compute_digest, collect_walk_cases(lambda _: False)))
    assert len(first_digests) == MAX_STEPS
    assert first_digests == second_digests


def test_equal_thresholds_are_formatted_as_an_equality():
    thresholds = [("classes", ">=", 3.0), ("degree", ">=", 1.0), ("degree", "<=", 1.0)]
    conditions = [Condition(*threshold) for threshold in thresholds]
    assert format_conditions(conditions) == "classes >= 3, degree=1"


@pytest.mark.slow
def test_rare_fault_is_reported_with_exactly_its_conditions(tmp_path):
    body = """
    is_wrong = self.kernel == "sigmoid" and self.nu > 0 and not self.shrinking
    return original(self, X) + 1e-3 * is_wrong
    """
    python = create_patched_python(tmp_path, "decision_function", body)
    process = run_gate("--subject", python, cwd=tmp_path, k="ordinary and (binary or one-vs-one)")
    (fault,) = process.report["failures"]
    conditions, counts = fault["when"].split(": ")
    assert conditions == "kernel='sigmoid', estimator=NuSVC, shrinking=False"
    assert int(counts.split()[0]) < 20  # too few to establish three conditions without variants


def test_rarely_failing_check_is_not_primary_despite_its_lower_rank():
    def build_record(kernel, degree):
        failures = []
        if kernel == "poly":
            failures.append(FailureRecord(("classes", ""), "classes", "attributes", 2))
        if kernel == "poly" and degree == 0:
            failures.append(FailureRecord(("shapes", ""), "shapes", "attributes", 1))
        attributes = {"kernel": kernel, "degree": float(degree)}
        return CaseRecord("", attributes, ["classes", "shapes"], failures)

    cases = [build_record(kernel, degree) for kernel in ("poly", "rbf") for degree in range(50)]
    (group,) = group_failures(Evidence(cases))
    assert [check for check, _ in group.masks] == ["classes", "shapes"]
    assert format_conditions(group.conditions) == "kernel=poly"


@pytest.mark.parametrize(
    ("failing_kernels", "has_condition"),
    [
        ("linear poly rbf sigmoid", True),
        ("linear poly rbf precomputed", False),
        ("linear rbf", True),
    ],
)
def test_kernel_set_condition_requires_related_kernels_or_a_minimum_exclusion_rate(
    failing_kernels, has_condition
):
    kernels = np.array(["linear", "poly", "rbf", "sigmoid", "precomputed", "callable"] * 100)
    failing = np.isin(kernels, failing_kernels.split()) & (np.arange(len(kernels)) < 300)
    table = AttributeTable([{"kernel": repr(kernel)} for kernel in kernels.tolist()], ["run"] * 600)
    assert bool(learn_conditions(table, failing, ~failing)) == has_condition


def test_condition_that_only_selects_the_detecting_check_is_omitted():
    narrow_check = BINARY, lambda case: is_poly(case) and is_sparse(case)
    assert list_fault_conditions(build_cases([narrow_check])) == ["kernel=poly, X=sparse"]
    assert list_fault_conditions(build_cases([narrow_check, (PREDICT, is_poly)])) == ["kernel=poly"]


def test_two_causes_of_one_check_are_two_faults_that_share_a_rarer_check():
    rarer_check = PREDICT, lambda case: is_poly_or_sparse_rbf(case) and case["rows"] == 8
    cases = build_cases([(BINARY, is_poly_or_sparse_rbf), rarer_check])
    assert list_fault_conditions(cases) == ["kernel=poly", "kernel=rbf, X=sparse"]


def test_overlapping_faults_of_two_checks_are_two_faults():
    cases = build_cases([(BINARY, is_poly), (PICKLE, is_sparse)])
    assert list_fault_conditions(cases) == ["kernel=poly", "X=sparse"]


def test_unconditional_fault_does_not_absorb_a_fault_with_exact_conditions():
    cases = build_cases([(BINARY, lambda _: True), (PICKLE, is_sparse)])
    assert list_fault_conditions(cases) == ["always", "X=sparse"]


def test_drop_in_failure_outside_the_majority_code_path_is_a_separate_fault():
    cases = build_cases([(BINARY, is_poly)])
    cases[-1].failures.append(BINARY)
    assert list_fault_conditions(cases, expects_many_faults=True)[0] == "kernel=poly"
    assert len(list_fault_conditions(cases, expects_many_faults=True)) == 2


def test_model_condition_replaces_input_proxy_in_when_line_but_not_in_scope():
    cases = build_cases([(BINARY, lambda case: case["fitted support vectors"] >= 25)])
    assert list_fault_conditions(cases) == ["support vectors >= 25"]
    evidence = Evidence(cases)
    (scope,) = build_scopes(evidence, *group_failures(evidence))
    assert scope.conditions == [("rows", ">=", 50.0)]


def test_model_attribute_that_a_fault_changes_does_not_replace_its_cause():
    cases = build_cases([(BINARY, is_poly)])
    for case in cases:
        case.attributes["fitted iterations"] = 0.0 if case.failures else 5.0
    assert list_fault_conditions(cases) == ["kernel=poly"]


def test_failing_variant_eliminates_a_condition():
    cases = build_cases([(BINARY, lambda case: is_poly(case) and is_sparse(case))])
    original = next(case for case in cases if case.failures)
    variant = VariantResult(original.attributes | {"X": "dense"}, is_failure=True)
    report = FailureReport("binary", BINARY.failure_key, [], "", "")
    shrunk = ShrunkFailure(original.digest, report, [variant], original.attributes)
    assert list_fault_conditions(cases, [shrunk]) == ["kernel=poly"]


@pytest.mark.parametrize(("kernel", "example_counts"), [("poly", [1, 0]), ("rbf", [0, 1])])
def test_shrunk_failure_belongs_to_the_fault_of_its_saved_case(kernel, example_counts):
    cases = build_cases([(BINARY, is_poly_or_sparse_rbf)])
    original = next(
        case for case in cases if is_poly(case.attributes) and is_sparse(case.attributes)
    )
    report = FailureReport("binary", BINARY.failure_key, [], "", "")
    shrunk = ShrunkFailure(original.digest, report, [], original.attributes | {"kernel": kernel})
    groups = group_failures(Evidence(cases, [shrunk]))
    assert [len(group.examples) for group in groups] == example_counts


@pytest.mark.slow
def test_fault_of_the_fitted_model_is_reported_with_its_support_vector_count(tmp_path):
    body = "return original(self, X) + 1e-3 * (len(self.support_) > 12)"
    python = create_patched_python(tmp_path, "decision_function", body)
    process = run_gate("--subject", python, cwd=tmp_path, k="ordinary and (binary or one-vs-one)")
    (fault,) = process.report["failures"]
    assert fault["when"].startswith("support vectors >= 13: ")


def test_fault_without_a_shrunk_case_is_listed_as_unsaved(tmp_path):
    cases = build_cases([(BINARY, is_poly_or_sparse_rbf)])
    saved_json = DEFECTS["duplicate-entries"].witness_path.read_text()
    report = FailureReport("binary", ("binary", ""), [], "first", "FAILED\nreplay", json=saved_json)
    run = Run(subject="", versions={}, platform="", seed=0, effort="quick")
    aggregator = ResultAggregator(
        run, tmp_path, batch_count=1, cases=cases, shrunk_failures=[ShrunkFailure("0", report)]
    )
    aggregator.finalize_run()
    assert "when      kernel=poly: 96 of 96" in report.message
    assert "unsaved   binary, kernel=rbf, X=sparse: 48 of 48" in report.message


def test_minimum_magnitude_is_an_attribute_only_of_nonzero_arrays():
    case = Case("SVC", {}, np.zeros((2, 2)), np.arange(2), np.array([[0, -1e-12], [5, 0]]))
    assert compute_attributes(case)["least nonzero |queries|"] == 1e-12
    assert "least nonzero |X|" not in compute_attributes(case)


@pytest.mark.parametrize(
    ("pattern", "changes"),
    [
        ("string labels held as objects", {"forms": {"y": ("as_pandas",)}}),
        ("classes that first appear out of order", {"y": np.array(["b", "a"])}),
        ("labels that differ only in trailing blanks", {"y": np.array(["a", "a "])}),
        ("labels whose order depends on letter case", {"y": np.array(["B", "a"])}),
        ("class weights given out of order", {"params": {"class_weight": {"b": 1, "a": 2}}}),
        ("a C that float32 cannot hold", {"params": {"C": 0.1}}),
        ("X as any frame with named columns", {"forms": {"X": ("as_mixed_pandas",)}}),
    ],
)
def test_pattern_attribute_is_present_only_for_matching_cases(pattern, changes):
    params = {"C": 0.5, "class_weight": {"a": 2, "b": 1}}
    forms = {"X": ("as_numbered_pandas",), "y": ("as_list",)}
    base_case = Case("SVC", params, np.eye(2), np.array(["a", "b"]), np.eye(2), None, forms)
    assert pattern not in compute_attributes(base_case)
    assert pattern in compute_attributes(replace(base_case, **changes))
