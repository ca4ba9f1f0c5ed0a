"""A difference is rounding only if it is within its bound and small relative to the margin."""

import json
import sys

import joblib
import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from selftests.helpers import build_case, create_patched_python, run_cli, run_command
from selftests.models.helpers import export_model
from selftests.mutants.planting import create_python
from svc_conformance.engine.drift import SubjectPair
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

pytestmark = pytest.mark.filterwarnings("ignore")
CANCER = load_breast_cancer(return_X_y=True)
IRIS = load_iris(return_X_y=True)
STEP_TEMPLATE = """
import numpy as np
def to_float32(X):
    X = np.asarray(X, np.float32)
    return {}
"""
FIT_SCRIPT = """
import joblib, numpy as np, step
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
X, y = load_breast_cancer(return_X_y=True)
model = make_pipeline(FunctionTransformer(step.to_float32), SVC(kernel="linear"))
joblib.dump(model.fit(X, y), "model.joblib")
np.save("X.npy", X)
"""
PREDICT_SCRIPT = """
import joblib, numpy as np
print(*joblib.load("model.joblib").predict(np.load("X.npy")))
"""


def run_check(*arguments, cwd):
    """Run `check model.joblib` with `arguments` in `cwd`, and return the `run_cli` result.

    The added attribute `verdicts` maps each method name to its verdict.
    """
    result = run_cli("check", "model.joblib", *arguments, "--report", "report.json", cwd=cwd)
    (model,) = json.loads((cwd / "report.json").read_text())["models"]
    result.verdicts = {method["method"]: method["verdict"] for method in model["methods"]}
    return result


def save_model_and_rows(model, X, directory):
    joblib.dump(model, directory / "model.joblib")
    np.save(directory / "X.npy", X)


def export_and_count_flips(model, X, directory):
    """Save `model`, its ONNX export and `X` in `directory`.

    Return the number of rows of `X` for which `model` and the export predict different labels.
    """
    save_model_and_rows(model, X, directory)
    labels = export_model(model, X.astype("f4"), directory)
    return int((labels != model.predict(X)).sum())


@pytest.fixture(scope="module")
def float32_directory(tmp_path_factory):
    """Return a directory with a model and its baselines, `rows.json` and `derived.json`.

    The model is the float32 step in `step.py`, followed by a linear SVC on unscaled data.
    """
    directory = tmp_path_factory.mktemp("float32")
    (directory / "step.py").write_text(STEP_TEMPLATE.format("X"))
    run_command(sys.executable, "-B", "-c", FIT_SCRIPT, cwd=directory)
    assert (
        run_check("--data", "X.npy", "--save-baseline", "rows.json", cwd=directory).returncode == 0
    )
    assert run_check("--save-baseline", "derived.json", cwd=directory).returncode == 0
    return directory


@pytest.mark.slow
def test_scaling_a_float32_step_by_1_5_is_a_change(float32_directory):
    def predict_labels(expression):
        (float32_directory / "step.py").write_text(STEP_TEMPLATE.format(expression))
        return np.array(
            run_command(sys.executable, "-c", PREDICT_SCRIPT, cwd=float32_directory).stdout.split()
        )

    flip_count = (predict_labels("X") != predict_labels("X * np.float32(1.5)")).sum()
    result = run_check("--baseline", "rows.json", "--failures", "grown", cwd=float32_directory)
    assert result.verdicts == {"predict": "changed", "decision_function": "changed"}
    assert f"{flip_count} of 569 labels flip" in result.output
    assert result.returncode == 1

    replay_arguments = ["replay", "grown", "--model", "model.joblib"]
    assert run_cli(*replay_arguments, cwd=float32_directory).stdout.count(": fails on") == 2
    (float32_directory / "step.py").write_text(STEP_TEMPLATE.format("X"))
    assert run_cli(*replay_arguments, cwd=float32_directory).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("expression", ["X * np.float32(1.001)", "X.clip(-1e4, 1e4)"])
def test_small_scaling_or_outlier_clipping_in_a_float32_step_is_a_change(
    expression, float32_directory
):
    (float32_directory / "step.py").write_text(STEP_TEMPLATE.format(expression))
    result = run_check("--baseline", "derived.json", cwd=float32_directory)
    assert result.verdicts["decision_function"] == "changed"


@pytest.mark.slow
def test_one_ulp_in_a_float32_step_is_rounding(float32_directory):
    (float32_directory / "step.py").write_text(
        STEP_TEMPLATE.format("np.nextafter(X, np.float32(np.inf))")
    )
    result = run_check("--baseline", "rows.json", cwd=float32_directory)
    assert result.verdicts["decision_function"] == "rounding"
    assert "0 of 569 labels flip" in result.output
    assert result.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True, break_ties=True, random_state=0),
        CalibratedClassifierCV(SVC(), ensemble=False),
        BaggingClassifier(SVC(), 3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_vote_flips_on_synthetic_boundary_rows_are_not_a_change(model, tmp_path):
    save_model_and_rows(make_pipeline(StandardScaler(), model).fit(*IRIS), IRIS[0], tmp_path)
    source = """
from sklearn.preprocessing import StandardScaler
original = StandardScaler.transform
StandardScaler.transform = lambda *args: original(*args) + 1e-13
"""
    python = create_python(tmp_path / "step", source)
    result = run_check(
        "--data", "X.npy", "--subject", python, "--baseline", sys.executable, cwd=tmp_path
    )
    assert result.returncode == 0, result.output
    assert "0 of 150 labels flip" in result.output


def build_cancelling_model(magnitude):
    """Return a linear SVC with catastrophic cancellation, and its training rows.

    The decision value is exactly x - 0.5, as a sum in which terms of size `magnitude` cancel.
    """
    X = np.array([[1.0], [0.0], [1.0], [1.0]])
    model = SVC(kernel="linear", C=1e-3).fit(X, [0, 0, 1, 1])
    model.dual_coef_[:] = [[-magnitude, -1, magnitude, 1]]
    model.intercept_[:] = -0.5
    model._dual_coef_ = -model.dual_coef_
    model._intercept_ = -model.intercept_
    return model, X


@pytest.mark.slow
def test_large_bound_masks_no_error_against_reference_or_baseline(tmp_path):
    model, X = build_cancelling_model(2.0**48)
    save_model_and_rows(model, X, tmp_path)
    body = "return original(self, X) + 0.01 * (np.ravel(X) == 1)"
    python = create_patched_python(tmp_path, "decision_function", body)
    result = run_check(
        "--data", "X.npy", "--subject", python, "--baseline", sys.executable, cwd=tmp_path
    )
    assert result.verdicts["decision_function"] == "changed"
    assert "FAILED binary" in result.output
    unpatched_result = run_check("--data", "X.npy", cwd=tmp_path)
    assert unpatched_result.returncode == 0, unpatched_result.output
    assert "0 of 4 labels flip" in unpatched_result.output


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize("probability", [False, True])
def test_export_fails_if_float32_cannot_represent_the_svc(probability, tmp_path):
    X, y = CANCER
    model = SVC(kernel="linear", C=1 if probability else 100, probability=probability)
    flip_count = export_and_count_flips(model.fit(X[:200], y[:200]), X, tmp_path)
    result = run_check("--subject", "model.onnx", "--data", "X.npy", cwd=tmp_path)
    assert result.returncode == 1, result.output
    assert f"{flip_count} of 569 labels flip" in result.output
    assert "float32 cannot hold this model" in result.output
    arguments = ["--model", "model.joblib", "--subject", "model.onnx"]
    assert run_cli("replay", "failures", *arguments, cwd=tmp_path).returncode == 1
    assert run_check("--subject", "model.onnx", cwd=tmp_path).returncode == 1


@pytest.mark.slow
@pytest.mark.network
def test_export_fails_if_float32_cannot_represent_the_scaler(tmp_path):
    X = IRIS[0] * 100 + 1.7e9
    flip_count = export_and_count_flips(
        make_pipeline(StandardScaler(), SVC()).fit(X, IRIS[1]), X, tmp_path
    )
    result = run_check("--subject", "model.onnx", "--data", "X.npy", cwd=tmp_path)
    assert result.returncode == 1, result.output
    assert f"{flip_count} of 150 labels flip" in result.output
    assert "float32 cannot hold this model" in result.output


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize(
    ("model", "dataset"),
    [
        (SVC(kernel="linear"), IRIS),
        (make_pipeline(StandardScaler(), SVC(kernel="poly")), CANCER),
        (make_pipeline(MinMaxScaler(), SVC(probability=True, random_state=0)), CANCER),
    ],
    ids=["linear", "poly", "probability"],
)
def test_correct_export_conforms_and_reports_its_flip_count(model, dataset, tmp_path):
    assert export_and_count_flips(model.fit(*dataset), dataset[0], tmp_path) == 0
    result = run_check("--subject", "model.onnx", "--data", "X.npy", cwd=tmp_path)
    assert result.returncode == 0, result.output
    assert f"0 of {len(dataset[0])} labels flip" in result.output


@pytest.mark.slow
@pytest.mark.parametrize(("error", "verdict"), [(1e-15, "rounding"), (0.01, "changed")])
def test_drift_within_a_large_bound_is_rounding_only_if_small(error, verdict, subject, tmp_path):
    rows = np.array([0, 0, 1, 1]) + 2.0**22
    large_bound_case = build_case(rows, [0, 1, 0, 1], rows, kernel="linear", max_iter=1000)
    python = create_patched_python(
        tmp_path, "decision_function", f"return original(self, X) + {error}"
    )
    with Subject.connect(launch_subject(str(python))) as patched_subject:
        assert (
            SubjectPair(subject, patched_subject).compare_case(large_bound_case)["ovo"][0]
            == verdict
        )
