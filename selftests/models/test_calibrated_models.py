"""`check` recomputes a calibrated SVC, and propagates tolerances through its calibrators."""

import sys

import joblib
import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, NuSVC

from selftests.helpers import get_release_python, run_cli, run_command
from selftests.models.helpers import assert_verdict, check_model_in_process, export_model
from selftests.mutants.planting import create_mutant_python, create_python
from svc_conformance.models.batches import QueryBatch
from svc_conformance.models.discriminating_queries import MIXED_TOLERANCE_FACTOR
from svc_conformance.models.policy import Policy, create_export_policy
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

pytestmark = pytest.mark.filterwarnings("ignore")
X, y = load_iris(return_X_y=True)
LABELS = np.array(["a", "b", "c"])[y]
SCALED_SVC = make_pipeline(StandardScaler(), SVC())
MODELS = {
    "single": CalibratedClassifierCV(SVC(), ensemble=False),
    "temperature": CalibratedClassifierCV(NuSVC(), method="temperature", cv=2),
    "around a pipeline": CalibratedClassifierCV(SCALED_SVC, method="isotonic", cv=2),
    "in a search": GridSearchCV(
        make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC(), cv=2)), {}, cv=2
    ),
    "frozen": CalibratedClassifierCV(FrozenEstimator(SVC().fit(X, LABELS))),
    "frozen pipeline": CalibratedClassifierCV(FrozenEstimator(SCALED_SVC.fit(X, LABELS))),
    "with probabilities": CalibratedClassifierCV(SVC(probability=True, random_state=0), cv=2),
}
PERTURB_PROBABILITIES = """
from sklearn.calibration import CalibratedClassifierCV
original = CalibratedClassifierCV.predict_proba
CalibratedClassifierCV.predict_proba = lambda self, X: original(self, X) * (1 + 1e-11)
"""
FIT_SCRIPT = """
import joblib, numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.svm import SVC
X, y = load_iris(return_X_y=True)
joblib.dump(CalibratedClassifierCV({}).fit(X, y), "model.joblib")
"""


@pytest.fixture(scope="module")
def perturbed_python(tmp_path_factory):
    return create_python(tmp_path_factory.mktemp("perturbed"), PERTURB_PROBABILITIES)


@pytest.fixture(scope="module")
def perturbed_subject(perturbed_python):
    with Subject.connect(launch_subject(str(perturbed_python))) as subject:
        yield subject


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_calibrated_model_is_checked_against_the_reference(
    name, subject, perturbed_subject, tmp_path
):
    model = MODELS[name].fit(X, LABELS)
    model_run = check_model_in_process(subject, tmp_path, model, X)
    assert_verdict(model_run, "conforms")
    assert {"calibrator-proba", "calibrator-label"} <= model_run.checks.keys()
    needs_baseline = name not in ("single", "temperature", "frozen")
    assert any("need a --baseline" in note for note in model_run.notes) == needs_baseline
    model_run = check_model_in_process(perturbed_subject, tmp_path, model, X, skip_svc_checks=True)
    assert [failure.check for failure in model_run.failures] == ["calibrator-proba"]


@pytest.mark.slow
def test_failure_replays_and_has_a_working_script(perturbed_subject, perturbed_python, tmp_path):
    model = MODELS["around a pipeline"].fit(X, LABELS)
    (failure,) = check_model_in_process(perturbed_subject, tmp_path, model, X).failures
    (tmp_path / "failure.json").write_text(failure.json)
    (tmp_path / "script.py").write_text(failure.script)
    for python, status in [(perturbed_python, 1), (sys.executable, 0)]:
        script = run_command(python, "script.py", "model.joblib", cwd=tmp_path)
        assert (script.returncode, "observed" in script.stdout) == (status, True), script.output
        arguments = "failure.json", "--model", "model.joblib", "--subject", python
        assert run_cli("replay", *arguments, cwd=tmp_path).returncode == status


@pytest.mark.slow
def test_model_conforms_after_the_removal_of_probability(subject, tmp_path):
    python = create_mutant_python("remove_probability", tmp_path)
    with Subject.connect(launch_subject(str(python))) as new_subject:
        for name, verdict in [("single", "conforms"), ("with probabilities", "does not conform")]:
            model = MODELS[name].fit(X, LABELS)
            model_run = check_model_in_process(new_subject, tmp_path, model, X, baseline=subject)
            assert_verdict(model_run, verdict)


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize(
    ("arguments", "release", "subject_name", "status", "phrase"),
    [
        ("SVC().fit(X, y), method='isotonic', cv='prefit'", "0.23.2", "0.23.2", 0, "conforms"),
        ("SVC(probability=True), cv=2", "1.9.1", "1.10.0", 1, "predict_proba from scikit-learn"),
    ],
)
def test_model_saved_by_an_earlier_release_has_the_expected_exit_status(
    arguments, release, subject_name, status, phrase, tmp_path
):
    fit = run_command(get_release_python(release), "-c", FIT_SCRIPT.format(arguments), cwd=tmp_path)
    assert fit.returncode == 0, fit.output
    result = run_cli("check", "model.joblib", "--subject", subject_name, cwd=tmp_path)
    assert (result.returncode, phrase in result.output) == (status, True), result.output


@pytest.mark.slow
@pytest.mark.network
def test_export_tolerance_scales_with_the_calibrator_slope(tmp_path):
    """An intercept error of 5e-4 conforms at slope -30; an offset error of 3e-3 fails at -0.5."""
    rows = X[50:, :2]
    for slope, offset_change, intercept_change, status in [(-30, 0, 5e-4, 0), (-0.5, 3e-3, 0, 1)]:
        model = CalibratedClassifierCV(SVC(), ensemble=False).fit(rows, y[50:])
        (member,) = model.calibrated_classifiers_
        member.calibrators[0].a_ = slope
        export_model(model, rows.astype("f4"), tmp_path)
        exported_probabilities = model.predict_proba(rows)
        member.calibrators[0].b_ += offset_change
        member.estimator.intercept_ = member.estimator.intercept_ + intercept_change
        member.estimator._intercept_ = -member.estimator.intercept_
        assert (abs(model.predict_proba(rows) - exported_probabilities).max() > 1e-3) == (
            not status
        )
        joblib.dump(model, tmp_path / "model.joblib")
        result = run_cli("check", "model.joblib", "--subject", "model.onnx", cwd=tmp_path)
        assert result.returncode == status, result.output


def test_only_a_refit_gets_a_wider_tolerance_on_mixed_rows():
    batch = QueryBatch(
        "mixed", "support vectors", X, np.arange(len(X)), tolerance_factor=MIXED_TOLERANCE_FACTOR
    )
    assert create_export_policy().scale_for(batch).fraction == 0.001
    assert Policy("refit", 0.001).scale_for(batch).fraction == 0.002
