"""`explain` on saved failures, and the pair values in a failure's message."""

import numpy as np
import pytest
from sklearn.svm import SVC

from selftests.explain.helpers import summarize_trace
from selftests.helpers import ROOT, create_patched_python, get_release_python
from selftests.models.helpers import check_model_in_process
from selftests.mutants.planting import create_mutant_python
from svc_conformance.checks.known import DEFECTS
from svc_conformance.errors import InconclusiveError
from svc_conformance.explain.page import render_page
from svc_conformance.explain.saved_failure import trace_failure
from svc_conformance.explain.verdict import decide_failure_verdict
from svc_conformance.models.model_file import ModelFile
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

GATE_FAILURES = ROOT / "selftests/released/gate"


def explain_failure(subject, path, model_file=None, row_number=None):
    trace, replay = trace_failure(subject, path, model_file, row_number)
    result = summarize_trace(trace, decide_failure_verdict(trace, replay))
    result.messages = "\n".join(replay.messages)
    return result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mutant", "phrase", "pairs"),
    [
        ("assign_zero_ovr_vote_to_later_class", "first at the one-vs-rest scores", "0 vs 1: 0, "),
        ("break_ties_by_argmin", "first at the label", "0 vs 1: 0.77687, "),
        ("negate_binary_ovo_decision_values", "first at the pair values", ""),
        ("clamp_tol_without_shrinking", "`kkt` is not about the steps of a decision", ""),
    ],
)
def test_mutant_failure_is_attributed_to_the_expected_step(tmp_path, mutant, phrase, pairs):
    python = create_mutant_python(mutant, tmp_path)
    with Subject.connect(launch_subject(str(python))) as subject:
        result = explain_failure(subject, GATE_FAILURES / f"{mutant}.json")
    assert result.exit_status == 1
    assert phrase in result.text
    assert f"  pairs     {pairs}" in result.messages if pairs else "  pairs" not in result.messages


@pytest.mark.slow
@pytest.mark.network
def test_old_one_vs_rest_formula_departs_after_the_pair_values():
    with Subject.connect(launch_subject(str(get_release_python("0.20.4")))) as subject:
        result = explain_failure(subject, GATE_FAILURES / "0.20.4/one-vs-rest-2d166f.json")
    assert "One-vs-rest scores <- FIRST DEPARTURE" in result.text


def test_known_defect_is_not_suppressed_when_its_witness_is_explained(subject):
    result = explain_failure(subject, DEFECTS["duplicate-entries"].witness_path)
    assert result.exit_status == 1
    assert "Pair values <- FIRST DEPARTURE" in result.text


def test_passing_case_has_status_0_only_if_the_steps_cover_its_check(subject):
    assert explain_failure(subject, GATE_FAILURES / "break_ties_by_argmin.json").exit_status == 0
    for name in ("clamp_tol_without_shrinking", "pad_narrow_sparse_query"):
        result = explain_failure(subject, GATE_FAILURES / f"{name}.json")
        assert result.exit_status == 2
        assert "agrees with the reference" not in result.text


@pytest.mark.slow
def test_every_known_defect_witness_renders_a_document(subject):
    """Witness files contain edge cases, such as fits that raise and models with NaN attributes."""
    for defect in DEFECTS.values():
        if defect.affects_release(subject.profile):
            result = explain_failure(subject, defect.witness_path)
            assert (result.exit_status == 1) == bool(result.messages), defect.witness_path
            assert f'status-{result.exit_status}">' in render_page(result.document)


def test_out_of_range_row_number_is_rejected(subject):
    with pytest.raises(InconclusiveError, match="last query is row 1"):
        explain_failure(subject, GATE_FAILURES / "break_ties_by_argmin.json", row_number=2)


@pytest.mark.slow
def test_failure_from_check_is_explained_and_its_message_has_no_row(tmp_path):
    body = "return np.where(X[:, 0] == 0.987654, 2, original(self, X))"
    python = create_patched_python(tmp_path, "predict", body)
    model = SVC().fit([[0], [3], [6]], [0, 1, 2])
    with Subject.connect(launch_subject(str(python))) as subject:
        run = check_model_in_process(subject, tmp_path, model, np.array([[5], [0.987654]]))
        report = next(failure for failure in run.failures if failure.check == "predict")
        (path := tmp_path / "failure.json").write_text(report.json)
        result = explain_failure(subject, path, ModelFile(tmp_path / "model.joblib"))
        with pytest.raises(InconclusiveError, match="--model"):
            explain_failure(subject, path)
    assert "pairs     0 vs 1: " in report.message
    assert "987654" not in report.message
    assert "Label <- FIRST DEPARTURE" in result.text
    assert "The subject predicts 2, which departs" in result.text
