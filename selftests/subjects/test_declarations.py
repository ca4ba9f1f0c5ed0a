"""A drop-in's features, precision and error locations come from the drop-in itself."""

from dataclasses import replace

import numpy as np
import pytest

from selftests.helpers import ROOT, build_case, get_release_python, run_gate
from selftests.mutants.planting import create_python
from svc_conformance.engine.runner import run_case
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

pytestmark = pytest.mark.slow

FLOAT32_ADAPTER = ROOT / "selftests/adapters/float32.py"
OVERLAP = build_case([0.1, 2.1, 1.1, 3.1, 7.1], [0, 0, 1, 1, 2], [0.5, 2], C=2.3)
HEADER = '# /// script\n# dependencies = ["scikit-learn=={}"]\n# ///\n'
# Makes the installed scikit-learn look like 1.11, which has no `probability` parameter.
REMOVE_PROBABILITY = """
import inspect
from sklearn import svm
for estimator_class in (svm.SVC, svm.NuSVC):
    signature = inspect.signature(estimator_class.__init__)
    retained = [value for name, value in signature.parameters.items() if name != "probability"]
    estimator_class.__init__.__signature__ = signature.replace(parameters=retained)
"""
CONSTANT_PROBABILITY = """
import numpy as np
from sklearn import svm
class SVC(svm.SVC):
    def __init__(self, {parameters}**options):
        super().__init__(**options)
        vars(self).update({stored})
    def predict_proba(self, X):
        return np.full((len(X), len(self.classes_)), 7.0)
"""


def start_adapter(directory, source):
    path = directory / "adapter.py"
    path.write_text(source)
    return Subject.connect(launch_subject(str(path)))


def get_failed_checks(subject, case):
    return {assertion.check for assertion in run_case(subject, case).get_failures()}


@pytest.fixture
def without_probability(tmp_path, monkeypatch):
    """Remove the `probability` parameter from scikit-learn in subjects that the test starts."""
    python = create_python(tmp_path / "site", REMOVE_PROBABILITY)
    monkeypatch.setenv("PYTHONPATH", str(python.parent))
    with Subject.connect(launch_subject(None)) as subject:
        assert "probability" not in subject.profile.features


@pytest.mark.usefixtures("without_probability")
@pytest.mark.parametrize(
    ("parameters", "stored"), [("probability=False, ", "probability=probability"), ("", "")]
)
def test_probability_support_is_detected_from_the_drop_in(parameters, stored, tmp_path):
    source = CONSTANT_PROBABILITY.format(parameters=parameters, stored=stored)
    with start_adapter(tmp_path, source) as subject:
        assert {"probability", "proba", "log_proba"} <= subject.profile.features
        with_probability = OVERLAP.with_params(probability=True, random_state=0)
        assert "probability" in get_failed_checks(subject, with_probability)


@pytest.mark.usefixtures("without_probability")
def test_declared_missing_feature_overrides_detection(tmp_path):
    source = CONSTANT_PROBABILITY.format(parameters="", stored="") + "LACKS = ['probability']"
    with start_adapter(tmp_path, source) as subject:
        assert subject.profile.features.isdisjoint({"probability", "proba", "log_proba"})


@pytest.mark.network
@pytest.mark.parametrize("version", ["0.20.4", "0.24.2"])
def test_features_newer_than_the_installed_release_are_checked(version, tmp_path):
    python = get_release_python(version)
    source = """
import numpy as np
from sklearn import svm
LACKS = [] if hasattr(svm.SVC(), "break_ties") else ["break_ties"]
class SVC(svm.SVC):
    def fit(self, X, y, sample_weight=None):
        weights = self.class_weight
        if isinstance(weights, dict):
            self.class_weight = {label: weights[label] for label in weights if label in y}
        try:
            super().fit(X, y, sample_weight)
        finally:
            self.class_weight = weights
        self.n_iter_, self.n_features_in_ = np.full(len(self.intercept_), -1), len(X[0])
        return self
"""
    with Subject.connect(launch_subject(str(python))) as release_subject:
        inherited = release_subject.profile.features
    with start_adapter(tmp_path, HEADER.format(version) + source) as subject:
        added = subject.profile.features - inherited
        assert added == {"n_iter_", "weights for absent classes", "n_features_in_"} - inherited
        assert get_failed_checks(subject, build_case([0, 1], [0, 1], gamma=0.5)) == {"fit-record"}


def test_float32_drop_in_conforms(tmp_path):
    result = run_gate("--subject", FLOAT32_ADAPTER, cwd=tmp_path, k="")
    assert result.returncode == 0, result.output
    assert result.report["checks"]["kkt"]["decided"] >= 20
    assert "computes in float32" in result.report["declared"]


def test_float32_tolerance_requires_the_declaration(tmp_path):
    source = FLOAT32_ADAPTER.read_text()
    with start_adapter(tmp_path, source) as subject:
        assert get_failed_checks(subject, OVERLAP) == set()
    with start_adapter(tmp_path, source.replace('PRECISION = "float32"', "")) as subject:
        assert {"support", "one-vs-one"} <= get_failed_checks(subject, OVERLAP)


@pytest.mark.parametrize(
    ("correct", "faulty", "check"),
    [
        ("C=self.C,", "C=self.C / 2,", "kkt"),
        ("+ self.intercept_)", "+ self.intercept_ + 1e-3)", "one-vs-one"),
        ("(getattr(self, name))", "(np.float16(getattr(self, name)))", "support"),
    ],
)
def test_faulty_float32_drop_in_fails(correct, faulty, check, tmp_path):
    source = FLOAT32_ADAPTER.read_text()
    assert correct in source
    with start_adapter(tmp_path, source.replace(correct, faulty)) as subject:
        assert check in get_failed_checks(subject, OVERLAP)


def test_float32_drop_in_excludes_cases_that_overflow(tmp_path):
    with start_adapter(tmp_path, FLOAT32_ADAPTER.read_text()) as subject:
        assert subject.profile.can_run(OVERLAP)
        assert not subject.profile.can_run(replace(OVERLAP, queries=np.array([[1e39]])))


RAISING_ADAPTER = """from sklearn import svm
class SVC(svm.SVC):
    def predict(self, X):
        return 1 // 0
    def decision_function(self, X):
        return 2 // 0
"""


def collect_error_messages_and_causes(subject):
    """Return the sets of error messages and of causes for the failures of `subject` on OVERLAP."""
    failures = [
        assertion for assertion in run_case(subject, OVERLAP).assertions if assertion.is_failure
    ]
    return {assertion.call_error.message for assertion in failures}, {
        assertion.cause for assertion in failures
    }


def test_line_number_is_in_the_error_message_but_not_in_the_cause(tmp_path):
    with start_adapter(tmp_path, RAISING_ADAPTER) as subject:
        messages, (cause,) = collect_error_messages_and_causes(subject)
    assert cause.startswith("ZeroDivisionError")
    assert messages == {f"{cause} (line 4)", f"{cause} (line 6)"}


def test_exception_in_an_imported_class_names_its_file(tmp_path):
    (tmp_path / "my_library.py").write_text(RAISING_ADAPTER)
    with start_adapter(tmp_path, "from my_library import SVC") as subject:
        messages, (cause,) = collect_error_messages_and_causes(subject)
    assert messages == {f"{cause} (my_library.py, line {line})" for line in (4, 6)}
