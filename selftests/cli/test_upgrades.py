"""`matrix` on a project's models, and the changes that it reads from the subjects."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, NuSVC

from selftests.helpers import (
    SMALL_SELECTION,
    create_patched_python,
    get_release_python,
    run_cli,
    run_command,
)
from selftests.mutants.planting import create_python
from svc_conformance.cli.matrix import compare_saved_models, list_missing_data_notes
from svc_conformance.models.model_file import ModelFile
from svc_conformance.models.project import ModelEntry
from svc_conformance.models.request import RequestFactory
from svc_conformance.models.subject_pool import SubjectPool
from svc_conformance.models.upgrade import ModelUpgrade
from svc_conformance.remote.models.usage import describe_inspection_errors, describe_usage

X = np.arange(24).reshape(12, 2) % 7 + 0.424242
LABELS = np.array(["Quillfeather", "Thistledown"])[[0, 0, 1] * 4]
# A release in which every kind of change occurs, and in which SMALL_SELECTION still passes.
NEXT_RELEASE = """
import inspect, warnings
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, NuSVC
from selftests.mutants.kit import wrap_function

@wrap_function(SVC, "__init__")
def _(original, self, **params):
    original(self, **params)
    if not self.shrinking:
        warnings.warn("shrinking goes away", FutureWarning)

@wrap_function(NuSVC, "fit")
def _(original, self, X, y, *args, **kwargs):
    if self.class_weight == "balanced" and len(set(y)) > 2:
        raise ValueError("two classes at most")
    return original(self, X, y, *args, **kwargs)

@wrap_function(NuSVC, "__setstate__")
def _(original, self, state):
    warnings.warn("use skops", DeprecationWarning)
    original(self, state)

@wrap_function(StandardScaler, "transform")
def _(original, self, X, **kwargs):
    if not self.with_mean:
        warnings.warn(f"uncentered {X[0]}", UserWarning)
    return original(self, X, **kwargs) * (1 if self.with_std else -1)

@wrap_function(StandardScaler, "__init__")
def _(original, self, with_mean=True, with_std=True, clip=False):
    original(self, with_mean=with_mean, with_std=with_std)
    self.clip = clip

@wrap_function(NuSVC, "__repr__")
def _(original, self, *args):
    if getattr(self, "classes_", [""])[0] == "Quillfeather":
        raise KeyError(self.support_vectors_[0])
    return original(self, *args)

def declare(self, with_mean=True, with_std=1, clip=False): ...
StandardScaler.__init__.__signature__ = inspect.signature(declare)
StandardScaler.clip = False
SVC.margin_ = property(lambda self: self.dual_coef_.size)
"""
SAVE_MODEL_SCRIPT = """
import joblib, sys
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC

joblib.dump(make_pipeline(MaxAbsScaler(), SVC()).fit([[0], [1], [3]], [0, 1, 1]), "m.joblib")
"""


@pytest.fixture(scope="module")
def matrix_result(tmp_path_factory):
    """Return the result of `matrix` from the installed release to NEXT_RELEASE, with its `step`."""
    project = tmp_path_factory.mktemp("project")
    models = {
        "warns": make_pipeline(StandardScaler(with_mean=False, copy=False), SVC(shrinking=False)),
        "changes": make_pipeline(StandardScaler(with_std=False), SVC(C=100)),
        "defective": NuSVC(nu=0.3, class_weight="balanced"),
    }
    for name, model in models.items():
        joblib.dump(model.fit(X.copy(), LABELS), project / name)
    (project / "own_step.py").write_text("def identity(X): return X")
    script = (
        "import joblib, own_step, sklearn.preprocessing as p\n"
        "joblib.dump(p.FunctionTransformer(own_step.identity).fit([[0, 1]]), 'own')"
    )
    run_command(sys.executable, "-c", script, cwd=project)
    (project / "truncated").write_bytes((project / "warns").read_bytes()[:2])
    np.save(project / "X.npy", X)
    (project / "pyproject.toml").write_text(
        "".join(
            f"[[tool.svc-conformance.models]]\npath = '{name}'\ndata = 'X.npy'\n"
            for name in (*models, "own", "truncated")
        )
    )
    python = create_python(project / "next", NEXT_RELEASE)
    options = ["-k", SMALL_SELECTION, "--report=r.json", "--report=r.md"]
    env = {"PYTEST_XDIST_AUTO_NUM_WORKERS": "1"}
    result = run_cli("matrix", sys.executable, python, *options, cwd=python.parent, env=env)
    assert result.returncode == 1, result.output
    result.directory = python.parent
    result.report = json.loads((python.parent / "r.json").read_text())
    (result.step,) = result.report["steps"]
    return result


@pytest.mark.slow
@pytest.mark.xdist_group("upgrades")
def test_matrix_gives_each_listed_model_its_verdict(matrix_result):
    assert [run["verdict"] for run in matrix_result.report["runs"]] == ["conforms"] * 2
    models = {run["model"].removeprefix("../"): run for run in matrix_result.step["models"]}
    assert {name: run["verdict"] for name, run in models.items()} == {
        "warns": "conforms",
        "changes": "does not conform",
        "defective": "conforms",
        "own": "conforms",
        "truncated": "could not tell",
    }
    assert "fails training" in models["defective"]["earlier_failure"]
    assert "the first step that differs is StandardScaler" in models["changes"]["advice"]
    assert matrix_result.stdout.startswith("NO-GO")
    assert list(matrix_result.directory.glob("failures/models/*/baseline-*.json"))


@pytest.mark.slow
@pytest.mark.xdist_group("upgrades")
def test_matrix_reports_exactly_the_injected_api_changes(matrix_result):
    changes = {
        " | ".join([*map(change.get, ("estimator", "change", "name", "detail")), *change["models"]])
        for change in matrix_result.step["api_changes"]
    }
    assert changes == {
        "SVC | added | shrinking=False | FutureWarning on construction | ../warns",
        "SVC | added | margin_ | ",
        "NuSVC | removed | class_weight='balanced' with multiclass y | ValueError",
        "NuSVC | added | the default instance | DeprecationWarning on unpickling | ../defective",
        "StandardScaler | added | with_mean=False | UserWarning on transform | ../warns",
        "StandardScaler | added | clip | ",
        "StandardScaler | removed | copy |  | ../warns",
        "StandardScaler | changed | with_std | True -> 1 | ../warns",
        " | added | the saved model | UserWarning on predict, decision_function | ../warns",
        " | added | the saved model | DeprecationWarning on load | ../defective",
        " | removed | the saved model | KeyError on repr | ../defective",
    }
    assert "clones these models, refit them: ../defective" in matrix_result.stdout


@pytest.mark.slow
@pytest.mark.xdist_group("upgrades")
def test_matrix_reports_contain_no_user_data(matrix_result):
    markdown = (matrix_result.directory / "r.md").read_text()
    assert not any(label in markdown for label in LABELS)
    assert ".4242" not in markdown + matrix_result.output + json.dumps(matrix_result.report)


def test_models_without_user_data_are_listed_in_a_note():
    model_file = ModelFile(Path("m.joblib"))
    with_rows = [ModelEntry(model_file, Path("X.npy")), ModelEntry(model_file, baseline="b.json")]
    assert list_missing_data_notes(with_rows) == []
    (note,) = list_missing_data_notes([*with_rows, ModelEntry(ModelFile(Path("n.joblib")))])
    assert note.endswith("not checked on your rows: n.joblib")


def test_usage_omits_arguments_that_may_be_user_data():
    model = SVC(kernel="linear", C=np.float64(2), degree=3.0, class_weight={"Thistledown": 2})
    model.gamma = "Quillfeather"
    (usage,) = json.loads(describe_usage(model))
    assert usage["class_path"] == "sklearn.svm.SVC"
    assert usage["settings"] == {"C": "2.0", "kernel": "'linear'", "gamma": "", "class_weight": ""}


def test_describe_usage_handles_a_step_with_a_missing_parameter():
    model = make_pipeline(StandardScaler(), SVC())
    del model[0].with_mean
    assert len(json.loads(describe_usage(model))) == 3
    errors = json.loads(describe_inspection_errors({"model": model}))
    assert errors == dict.fromkeys(["repr", "get_params", "clone"], "AttributeError")


@pytest.fixture(scope="module")
def factory():
    with ExitStack() as stack:
        yield RequestFactory(SubjectPool(stack, []), 0, [])


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.xdist_group("upgrades")
@pytest.mark.parametrize(
    ("saved_release", "old", "new", "verdict", "baseline"),
    [
        ("1.7.2", "1.7.2", "1.8.0", "does not conform", "1.7.2"),
        ("1.8.0", "1.7.2", "1.8.0", "conforms", "1.8.0"),
        ("1.8.0", "1.8.0", "1.7.2", "conforms", "1.8.0"),
        ("1.7.2", "1.8.0", "1.9.1", "does not conform", "1.7.2"),
    ],
    ids=["saved by old", "retrained on new", "downgrade", "already broken on old"],
)
def test_baseline_depends_on_the_release_that_saved_the_model(
    saved_release, old, new, verdict, baseline, factory, tmp_path
):
    get_release_python(old)
    get_release_python(new)
    run_command(get_release_python(saved_release), "-c", SAVE_MODEL_SCRIPT, cwd=tmp_path)
    np.save(tmp_path / "X.npy", [[0.5], [2.0]])
    entry = ModelEntry(ModelFile(tmp_path / "m.joblib"), tmp_path / "X.npy")
    run = ModelUpgrade(entry, old, new, factory).check()
    assert (run.verdict, run.saved_in) == (verdict, saved_release), run
    assert run.baseline == f"scikit-learn {baseline}"


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.xdist_group("upgrades")
@pytest.mark.parametrize(
    ("old", "new", "sample", "verdict"),
    [
        ("1.5.2", "1.8.0", "ColumnTransformer", "raises"),
        ("1.9.1", "1.10.0", "CalibratedClassifierCV of an SVC with probability", "changed"),
    ],
)
def test_sample_model_detects_a_breaking_change_between_releases(
    old, new, sample, verdict, factory, tmp_path
):
    subjects = [factory.pool.get_subject(str(get_release_python(v)), None) for v in (old, new)]
    verdicts = {d.method: d.verdict for d in compare_saved_models(*subjects, 0, tmp_path)}
    assert verdicts.pop(sample) == verdict
    assert set(verdicts.values()) <= {"identical", "rounding"}


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.xdist_group("upgrades")
def test_upgrade_also_compares_with_the_configured_baseline(factory, tmp_path):
    run_command(get_release_python("1.8.0"), "-c", SAVE_MODEL_SCRIPT, cwd=tmp_path)
    get_release_python("1.9.1")
    python = create_patched_python(tmp_path, "decision_function", "return original(self, X) + 1")
    for baseline, verdict in [(None, "conforms"), (str(python), "does not conform")]:
        entry = ModelEntry(ModelFile(tmp_path / "m.joblib"), baseline=baseline)
        assert ModelUpgrade(entry, "1.8.0", "1.9.1", factory).check().verdict == verdict
