"""A subject is checked on each output and kernel that it declares."""

import pytest

from selftests.helpers import run_gate
from svc_conformance.triage.output_coverage import (
    OutputCell,
    find_coverage_gaps,
    format_omission_counts,
)

PARTIAL_PORT = """
OUTPUTS = ["ovo", "predict"]
SPARSE = True

def evaluate(model, queries):
    outputs = {{"predict": model.set_params(break_ties=False).predict(queries)}}
    outputs["ovo"] = model.set_params(decision_function_shape="ovo").decision_function(queries)
    if {condition}:
        del outputs[{output!r}]
    return outputs
"""
# Like an ONNX graph: labels, and one score output.
SINGLE_SCORE_PORT = """
OUTPUTS = ["ovo", "ovr", "predict", "break_ties", "proba"]
PRECISION = "float32"
SPARSE = True

def evaluate(model, queries):
    outputs = {"break_ties" if model.break_ties else "predict": model.predict(queries)}
    if hasattr(model, "predict_proba"):
        return dict(outputs, proba=model.predict_proba(queries))
    return dict(outputs, **{model.decision_function_shape: model.decision_function(queries)})
"""


def run_port(directory, source, keyword):
    """Write the adapter `source` to `directory`, and return `run_gate` on it with `-k keyword`."""
    (directory / "port.py").write_text(source)
    return run_gate("--subject", "port.py", cwd=directory, k=keyword)


def build_results(decided=0, undecided=0, omitted=0, output="ovo", class_count="3 or more classes"):
    """Return (OutputCell, state) pairs for one `output` and `class_count`.

    `decided`, `undecided` and `omitted` are the number of pairs with each state.
    """
    cell = OutputCell(output, "rbf", "SVC", "dense", class_count)
    states = ["decided"] * decided + ["undecided"] * undecided + ["omitted"] * omitted
    return [(cell, state) for state in states]


@pytest.mark.slow
def test_port_that_omits_a_declared_output_for_most_models_is_inconclusive(tmp_path):
    condition = "model.kernel != 'linear' or model.n_features_in_ > 1"
    process = run_port(tmp_path, PARTIAL_PORT.format(output="ovo", condition=condition), keyword="")
    assert process.returncode == 2, process.output
    (problem,) = [text for text in process.report["problems"] if "declares ovo" in text]
    assert all(kernel in problem for kernel in ("linear", "poly", "rbf", "sigmoid"))
    assert "declares predict" not in process.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("model.kernel == 'poly'", ": poly (0 of"),
        ("type(model).__name__ == 'NuSVC'", "rbf, NuSVC (0 of"),
        ("hasattr(model.support_vectors_, 'nnz')", "rbf, sparse (0 of"),
        ("len(model.classes_) > 2", "3 or more classes (0 of"),
    ],
)
def test_coverage_gap_reports_the_kernel_estimator_container_or_class_count(
    tmp_path, condition, expected
):
    source = PARTIAL_PORT.format(output="predict", condition=condition)
    process = run_port(tmp_path, source, keyword="test_predict and (rbf or poly)")
    assert process.returncode == 2, process.output
    assert expected in process.stdout


@pytest.mark.slow
def test_port_with_one_score_output_for_each_model_conforms(tmp_path):
    process = run_port(tmp_path, SINGLE_SCORE_PORT, keyword="")
    assert process.returncode == 0, process.output
    assert "returned no" not in process.stdout


@pytest.mark.parametrize(
    ("counts", "has_gap"),
    [
        ({"decided": 10, "omitted": 10}, False),
        ({"decided": 9, "omitted": 11}, True),
        ({"decided": 2, "undecided": 18}, False),
        ({"decided": 1, "undecided": 19}, True),
        ({"omitted": 3}, False),
        ({"omitted": 20, "output": "proba"}, True),
        ({"omitted": 20, "output": "proba", "class_count": "2 classes"}, False),
    ],
    ids=str,
)
def test_coverage_gap_is_reported_only_below_the_thresholds(counts, has_gap):
    assert bool(find_coverage_gaps(build_results(**counts))) == has_gap


def test_omissions_below_the_threshold_are_reported():
    results = build_results(decided=19, omitted=1)
    assert format_omission_counts(results) == ["returned no ovo for 1 of 20 models"]
