"""Drop-in estimators: a valid solver conforms, a faulty one fails, and PEP 723 headers apply."""

import sys
from dataclasses import replace

import pytest

from selftests.helpers import (
    ROOT,
    assert_rejected,
    build_case,
    collect_failed_checks,
    get_release_python,
    run_command,
    run_gate,
)
from svc_conformance.checks.known import DEFECTS
from svc_conformance.engine.runner import adapt_witness, has_defect, reproduces_defect, run_case
from svc_conformance.errors import InconclusiveError
from svc_conformance.subjects.headers import build_adapter_python
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

pytestmark = pytest.mark.slow

SOLVER_PATH = ROOT / "selftests/adapters/slsqp.py"
REEXPORT_SOURCE = "from sklearn.svm import SVC, NuSVC\n"
# Every multiplier is at its upper bound, so the optimal intercept is not unique.
NON_UNIQUE_INTERCEPT = build_case([0, 1, 3, 4], [0, 0, 1, 1], kernel="linear", C=0.01)
OVERLAP = build_case([0, 2, 1, 3, 7], [0, 0, 1, 1, 2], [0.5, 2], gamma=0.5, C=2.0)


def write_adapter(directory, source):
    (directory / "adapter.py").write_text(source)
    return directory / "adapter.py"


def write_modified_solver(directory, old, new):
    """Write the SLSQP adapter to `directory` with `old` replaced by `new`, and return its path."""
    assert old in SOLVER_PATH.read_text()
    return write_adapter(directory, SOLVER_PATH.read_text().replace(old, new))


def start_adapter(path):
    return Subject.connect(launch_subject(str(path)))


def get_failed_checks(subject, case):
    return {assertion.check for assertion in run_case(subject, case).get_failures()}


def test_independent_solver_conforms_and_its_missing_features_are_reported(tmp_path):
    result = run_gate("--subject", SOLVER_PATH, cwd=tmp_path, k="")
    assert result.returncode == 0, result.output
    assert result.report["checks"]["kkt"]["decided"] >= 20
    assert "intercept" in result.report["unsupported_checks"]
    (declared,) = result.report["declared"]
    assert declared.startswith("lacks NuSVC, poly kernels")
    assert f"seed 0); {declared}\n" in result.stdout


@pytest.mark.parametrize(("estimator", "kernel"), [("SVC", "rbf"), ("NuSVC", "precomputed")])
def test_drop_in_with_one_estimator_and_one_kernel_passes_the_full_gate(
    estimator, kernel, tmp_path
):
    source = f"from sklearn.svm import {estimator}\nKERNELS = [{kernel!r}]\n"
    source += "LACKS = ['sparse', 'max_iter', 'sample_weight', 'class_weight', 'probability']"
    result = run_gate("--subject", write_adapter(tmp_path, source), cwd=tmp_path, k="")
    assert result.returncode == 0, result.output


@pytest.mark.parametrize("kernel", ["rbf", "precomputed", "callable"])
def test_defect_witness_is_adapted_to_a_supported_kernel(kernel, tmp_path):
    source = f"from sklearn.svm import SVC\nKERNELS = [{kernel!r}]\n"
    with start_adapter(write_adapter(tmp_path, source)) as subject:
        present_defects = {name for name in DEFECTS if reproduces_defect(subject, name)}
    assert {"categorical-booleans", "strided-sample-weight"} <= present_defects


def test_faulty_solver_fails_and_the_script_imports_it(tmp_path):
    faulty_solver = write_modified_solver(tmp_path, "= self.C *", "= self.C / 2 *")
    result = run_gate(
        "--subject", faulty_solver, cwd=tmp_path, k="kkt and ordinary and linear and dense"
    )
    assert collect_failed_checks(result) == {"kkt"}, result.output
    script = next(tmp_path.glob("failures/*.py"))
    assert "AssertionError: off by" in run_command(sys.executable, script, cwd=tmp_path).stderr
    faulty_solver.write_text(SOLVER_PATH.read_text())
    assert run_command(sys.executable, script, cwd=tmp_path).returncode == 0


def test_libsvm_specific_behaviour_is_checked_only_if_declared(tmp_path):
    with start_adapter(SOLVER_PATH) as subject:
        assert get_failed_checks(subject, NON_UNIQUE_INTERCEPT) == set()
    declaring_solver = write_modified_solver(
        tmp_path, "\nLACKS =", "\nHABITS = ['middle intercept']\nLACKS ="
    )
    with start_adapter(declaring_solver) as subject:
        assert get_failed_checks(subject, NON_UNIQUE_INTERCEPT) == {"intercept"}


def test_float32_is_allowed_only_if_declared_and_only_on_float32_input(tmp_path):
    source = """
from sklearn import svm
class SVC(svm.SVC):
    def decision_function(self, X):
        return super().decision_function(X).astype("f4").astype(float)
"""
    float32_case = replace(OVERLAP, X=OVERLAP.X.astype("f4"), queries=OVERLAP.queries.astype("f4"))
    with start_adapter(write_adapter(tmp_path, source)) as subject:
        assert "one-vs-one" in get_failed_checks(subject, float32_case)
    with start_adapter(write_adapter(tmp_path, source + "PRECISION = 'as input'")) as subject:
        assert get_failed_checks(subject, float32_case) == set()
        assert "one-vs-one" in get_failed_checks(subject, OVERLAP)


def test_float32_fit_is_compared_only_with_other_float32_fits(tmp_path):
    source = """
from sklearn import svm
PRECISION = "as input"
class SVC(svm.SVC):
    def fit(self, X, y, sample_weight=None):
        super().fit(X, y, sample_weight)
        self.intercept_ = self._intercept_ = self.intercept_.astype(X.dtype).astype(float)
        return self
"""
    float32_case = replace(OVERLAP, X=OVERLAP.X.astype("f4"), probes=("reused",))
    with start_adapter(write_adapter(tmp_path, source)) as subject:
        assert run_case(subject, float32_case).error_ratios["shared-state"] == 0


def test_probabilities_are_checked_against_the_sigmoids_for_any_coupling(tmp_path):
    source = """
from sklearn import svm
class SVC(svm.SVC):
    def predict_proba(self, X):
        p = super().predict_proba(X)
        return p ** self.cache_size / (p ** self.cache_size).sum(axis=1, keepdims=True)
"""
    probability_case = OVERLAP.with_params(probability=True, random_state=0)
    with start_adapter(write_adapter(tmp_path, source)) as subject:
        assert "probability" not in get_failed_checks(
            subject, probability_case.with_params(cache_size=1)
        )
        assert "probability" in get_failed_checks(
            subject, probability_case.with_params(cache_size=2)
        )


def test_scikit_learn_as_a_drop_in_has_all_of_its_known_defects(tmp_path):
    with (
        start_adapter(write_adapter(tmp_path, REEXPORT_SOURCE)) as drop_in,
        Subject.connect(launch_subject(None)) as installed,
    ):
        expected_defects = [
            name for name, defect in DEFECTS.items() if defect.affects_release(installed.profile)
        ]
        expected_defects.remove(
            "zero-class-weight"
        )  # any drop-in may reject a class without weight
        assert [name for name in expected_defects if not has_defect(drop_in, name)] == []


def test_fit_status_zero_at_max_iter_requires_convergence(tmp_path):
    source = """
import warnings
from sklearn import svm
class SVC(svm.SVC):
    def fit(self, X, y, sample_weight=None):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            super().fit(X, y, sample_weight)
        self.fit_status_ = 0
        return self
"""
    with start_adapter(write_adapter(tmp_path, source)) as subject:
        assert get_failed_checks(subject, build_case([0, 1], [0, 1], max_iter=1)) == set()
        assert "kkt" in get_failed_checks(subject, OVERLAP.with_params(max_iter=1))


def test_known_defect_applies_only_if_its_witness_fails(tmp_path):
    source = """
import numpy as np
from sklearn import svm
class SVC(svm.SVC):
    def fit(self, X, y, sample_weight=None):
        copies_weights = sample_weight is not None and len(y) != 5
        return super().fit(X, y, np.array(sample_weight) if copies_weights else sample_weight)
"""
    strided = replace(OVERLAP, sample_weight=OVERLAP.X[:, 0] + 1)
    strided = replace(strided, forms={"sample_weight": ("strided",)})
    with start_adapter(write_adapter(tmp_path, REEXPORT_SOURCE)) as subject:
        assert [assertion.defect for assertion in run_case(subject, strided).known_defects] == [
            "strided-sample-weight"
        ]
    with start_adapter(write_adapter(tmp_path, source)) as subject:
        assert not run_case(subject, adapt_witness("strided-sample-weight", subject)).known_defects
        assert get_failed_checks(subject, strided) == {"valid-input"}


def test_adapter_named_onnx_does_not_inherit_known_defects(tmp_path):
    source = "NAME, OUTPUTS, PRECISION = 'onnx', ['ovo'], 'float32'\n"
    source += "def evaluate(model, queries): return {'ovo': model.decision_function(queries)}"
    with start_adapter(write_adapter(tmp_path, source)) as subject:
        assert not any(defect.belongs_to_library(subject.profile) for defect in DEFECTS.values())
        assert subject.profile.declarations[-1] == "computes in float32"


@pytest.mark.parametrize(
    ("source", "phrase"),
    [
        (REEXPORT_SOURCE + "LACKS = ['kkt']", "LACKS must be a list drawn from"),
        (REEXPORT_SOURCE + "OUTPUTS = ['ovo']", "must define evaluate"),
        ("class SVC:\n    def __init__(self, C=1): pass", "SVC must take kernel, degree"),
    ],
)
def test_malformed_drop_in_is_rejected(tmp_path, source, phrase):
    with pytest.raises(InconclusiveError, match=phrase):
        start_adapter(write_adapter(tmp_path, source))


def format_header(*dependencies):
    return f"# /// script\n# dependencies = {list(dependencies)}\n# ///\n"


@pytest.mark.network
def test_pep_723_header_selects_the_pinned_scikit_learn_release(tmp_path):
    get_release_python("0.24.2")
    with start_adapter(
        write_adapter(tmp_path, format_header("scikit-learn==0.24.2") + REEXPORT_SOURCE)
    ) as subject:
        assert subject.profile.versions["scikit-learn"] == "0.24.2"
        assert get_failed_checks(subject, OVERLAP) == set()


@pytest.mark.network
def test_header_environment_is_cached_and_includes_scikit_learn(tmp_path, monkeypatch):
    get_release_python("0.24.2")  # skips the test if the package index is unreachable
    monkeypatch.setenv("SVC_CONFORMANCE_CACHE", str(tmp_path))
    path = write_adapter(tmp_path, format_header("six") + REEXPORT_SOURCE)
    python = build_adapter_python(path)
    assert python != sys.executable
    assert run_command(python, "-c", "import six, sklearn", cwd=tmp_path).returncode == 0
    monkeypatch.setattr("svc_conformance.subjects.headers.run_uv", None)
    assert build_adapter_python(path) == python


def test_invalid_header_is_rejected(tmp_path):
    path = write_adapter(tmp_path, "# /// script\n# dependencies = [\n# ///\n" + REEXPORT_SOURCE)
    assert_rejected(run_gate("--subject", path, cwd=tmp_path), "cannot read the header of")
