"""`check` on saved models, their baselines and their exports."""

import json
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, NuSVC

from selftests.helpers import (
    assert_rejected,
    create_patched_python,
    get_release_python,
    run_cli,
    run_command,
)
from selftests.models.helpers import export_model
from selftests.mutants.planting import create_python

pytestmark = pytest.mark.filterwarnings("ignore")
X, y = load_wine(return_X_y=True)
FRAME = pd.DataFrame(
    {"alcohol": X[:, 0], "ash": X[:, 2], "cask": np.array(["oak", "steel"])[y % 2]}
)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    """Return a directory of saved models, named `<name>.joblib`, and of their data files."""
    directory = tmp_path_factory.mktemp("models")
    scaled_svc = make_pipeline(StandardScaler(), SVC())
    columns = make_column_transformer((OneHotEncoder(), ["cask"]), remainder="passthrough")
    models_by_name = {
        "standalone": SVC().fit(X, y),
        "sparse": NuSVC().fit(sparse.csr_matrix(X), y),
        "proba": SVC(probability=True, random_state=0).fit(X, y),
        "precomputed": SVC(kernel="precomputed").fit(X @ X.T, y),
        "callable": SVC(kernel=laplacian_kernel).fit(X, y),
        "search": GridSearchCV(scaled_svc, {"svc__C": [1, 3]}).fit(X, y),
        "calibrated": CalibratedClassifierCV(scaled_svc).fit(X, y),
        "one_vs_rest": OneVsRestClassifier(SVC()).fit(sparse.csr_matrix(X), y),
        "text": make_pipeline(TfidfVectorizer(), SVC()).fit(["red wine", "white wine"], [0, 1]),
        "columns": make_pipeline(columns, SVC()).fit(FRAME, y),
        "bagged": BaggingClassifier(SVC(), 3, n_jobs=2, random_state=0).fit(X, y),
        "chain": ClassifierChain(SVC()).fit(X, np.column_stack([y == 0, y == 1])),
        "outputs": MultiOutputClassifier(SVC(probability=True)).fit(
            X, np.column_stack([y, y == 1])
        ),
        "in place": make_pipeline(StandardScaler(copy=False), SVC()).fit(X.copy(), y),
        "in_dict": {"other": Ridge().fit(X, y), "model": SVC().fit(X, y)},
        "codes": make_pipeline(clone(columns), SVC()).fit(FRAME.assign(cask=["1", "2"] * 89), y),
        "in_list": [SVC().fit(X, y), SVC().fit(X, y)],
        "weighted": NuSVC(class_weight={0: 2}).fit(X, y),
        "unfitted": scaled_svc,
        "ridge": Ridge().fit(X, y),
    }
    for name, model in models_by_name.items():
        joblib.dump(model, directory / f"{name}.joblib")
    np.save(directory / "X.npy", X)
    sparse.save_npz(directory / "X.npz", sparse.csr_matrix(X))
    FRAME.iloc[:, ::-1].to_csv(directory / "frame.csv", sep=";", decimal=",")
    return directory


def run_check(*arguments, cwd):
    """Run `check` with `arguments` in `cwd`, and return the `run_cli` result.

    Unless the command only printed an error, the added attribute `models` lists the JSON report's
    entry for each model.
    """
    result = run_cli("check", *arguments, "--report", "check.json", cwd=cwd)
    if result.returncode < 2 or result.stdout:
        result.models = json.loads((cwd / "check.json").read_text())["models"]
    return result


def get_verdicts(model):
    return {difference["method"]: difference["verdict"] for difference in model["methods"]}


CONFORMING_MODELS = [
    "standalone",
    "sparse",
    "proba",
    "precomputed",
    "callable",
    "search",
    "calibrated",
    "one_vs_rest",
    "text",
]


@pytest.mark.slow
def test_models_conform_unless_the_subject_is_patched(model_directory, tmp_path):
    paths = [model_directory / f"{name}.joblib" for name in CONFORMING_MODELS]
    assert run_check(*paths, "--save-baseline", "old.json", cwd=tmp_path).returncode == 0
    unchanged_result = run_check(*paths, "--baseline", "old.json", cwd=tmp_path)
    assert unchanged_result.returncode == 0, unchanged_result.output
    assert {
        verdict for model in unchanged_result.models for verdict in get_verdicts(model).values()
    } == {"identical"}

    python = create_patched_python(
        tmp_path, "decision_function", "return original(self, X) * (1 + 1e-6)"
    )
    patched_result = run_check(*paths, "--subject", python, "--baseline", "old.json", cwd=tmp_path)
    for model in patched_result.models:
        assert "changed" in get_verdicts(model).values()
        assert {"binary", "one-vs-rest"} & {failure["check"] for failure in model["failures"]}


@pytest.mark.slow
def test_probabilities_on_user_rows_are_checked_against_their_bound(model_directory, tmp_path):
    body = "p = original(self, X)\nreturn p + (np.asarray(X)[:, -1:] == 1680) * [1e-6, -1e-6, 0]"
    arguments = ["--subject", create_patched_python(tmp_path, "_dense_predict_proba", body)]
    np.save(tmp_path / "X.npy", np.vstack([X[X[:, -1] != 1680]] * 2 + [X]))
    result = run_check(
        model_directory / "proba.joblib", *arguments, "--data", "X.npy", cwd=tmp_path
    )
    assert result.models[0]["checks"]["probability"]["failed"], result.output


@pytest.mark.slow
def test_meta_estimators_and_containers_match_their_baseline(model_directory, tmp_path):
    paths = [
        model_directory / f"{name}.joblib"
        for name in ("bagged", "chain", "outputs", "in_dict", "in_list", "in place")
    ]
    assert run_check(*paths, "--save-baseline", "old.json", cwd=tmp_path).returncode == 0
    assert run_check(*paths, "--baseline", "old.json", cwd=tmp_path).returncode == 0


@pytest.mark.slow
def test_changed_predictions_do_not_overwrite_the_baseline(model_directory, tmp_path):
    run_check(model_directory / "standalone.joblib", "--save-baseline", "old.json", cwd=tmp_path)
    original_text = (tmp_path / "old.json").read_text()
    python = create_patched_python(tmp_path, "decision_function", "return -original(self, X)")
    arguments = ["--subject", python, "--baseline", "old.json", "--save-baseline", "old.json"]
    assert (
        run_check(model_directory / "standalone.joblib", *arguments, cwd=tmp_path).returncode == 1
    )
    assert (tmp_path / "old.json").read_text() == original_text


@pytest.mark.slow
def test_baseline_refresh_requires_all_of_its_models(model_directory, tmp_path):
    paths = [model_directory / "standalone.joblib", model_directory / "proba.joblib"]
    run_check(*paths, "--save-baseline", "old.json", cwd=tmp_path)
    arguments = ["--baseline", "old.json", "--save-baseline", "old.json"]
    assert_rejected(run_check(paths[0], *arguments, cwd=tmp_path), "would be lost")
    assert run_check(*paths, *arguments, cwd=tmp_path).returncode == 0


def create_patched_wrapper_python(directory, class_path, method, expression):
    """Return an interpreter in which `method` of the class at `class_path` returns `expression`.

    In `expression`, `value` is the result of the unpatched method.
    """
    module, _, name = class_path.rpartition(".")
    source = f"from {module} import {name}\noriginal = {name}.{method}\n"
    source += f"{name}.{method} = lambda self, X: (lambda value: {expression})(original(self, X))\n"
    return create_python(directory / "wrapper", source)


@pytest.mark.slow
def test_nan_from_a_wrapper_is_a_change(model_directory, tmp_path):
    class_path = "sklearn.multiclass.OneVsRestClassifier"
    python = create_patched_wrapper_python(
        tmp_path, class_path, "decision_function", "value * float('nan')"
    )
    arguments = ["--subject", python, "--baseline", sys.executable]
    result = run_check(model_directory / "one_vs_rest.joblib", *arguments, cwd=tmp_path)
    assert get_verdicts(result.models[0])["decision_function"] == "changed"


@pytest.mark.slow
def test_pipeline_labels_are_checked_against_the_reference(model_directory, tmp_path):
    python = create_patched_wrapper_python(
        tmp_path, "sklearn.pipeline.Pipeline", "predict", "(value + 1) % 3"
    )
    model = model_directory / "search.joblib"
    assert "FAILED predict" in run_check(model, "--subject", python, cwd=tmp_path).output
    (script,) = tmp_path.glob("failures/*.py")
    assert run_command(python, script, model, cwd=tmp_path).returncode == 1
    assert run_command(sys.executable, script, model, cwd=tmp_path).returncode == 0
    assert run_command(sys.executable, script, cwd=tmp_path).returncode == 2


@pytest.mark.slow
def test_replay_fails_if_the_method_was_removed(model_directory, tmp_path):
    model = model_directory / "standalone.joblib"
    python = create_patched_python(tmp_path, "decision_function", "return 7 + original(self, X)")
    run_check(model, "--subject", python, "--baseline", sys.executable, cwd=tmp_path)
    source = "from sklearn.svm._base import BaseSVC\ndel BaseSVC.decision_function"
    arguments = ["--model", model, "--subject", create_python(tmp_path / "without", source)]
    result = run_cli("replay", *tmp_path.glob("failures/baseline-*.json"), *arguments, cwd=tmp_path)
    assert "no longer has decision_function" in result.output
    assert result.returncode == 1


@pytest.mark.slow
def test_step_that_requires_a_frame_is_inconclusive_without_data(tmp_path):
    (tmp_path / "custom.py").write_text("""
from sklearn.base import BaseEstimator
class Selector(BaseEstimator):
    categories_ = [{"a"}]
    def fit(self, X, y): return self
    def transform(self, X): return X.loc[:, ["b"]].to_numpy()
""")
    code = """
import custom, joblib, pandas, sklearn.pipeline, sklearn.svm
rows = pandas.DataFrame({"a": [0.5, 1], "b": [2, 3.5]})
rows.to_csv("rows.csv")
model = sklearn.pipeline.make_pipeline(custom.Selector(), sklearn.svm.SVC())
joblib.dump(model.fit(rows, [0, 1]), "m")
"""
    run_command(sys.executable, "-c", code, cwd=tmp_path)
    result_without_data = run_cli("check", "m", cwd=tmp_path)
    assert result_without_data.returncode == 2, result_without_data.output
    assert "pass --data" in result_without_data.output
    assert run_cli("check", "m", "--data", "rows.csv", cwd=tmp_path).returncode == 0


@pytest.mark.slow
def test_one_ulp_difference_is_rounding(model_directory, tmp_path):
    python = create_patched_python(
        tmp_path, "decision_function", "return np.nextafter(original(self, X), 9)"
    )
    paths = [
        model_directory / f"{name}.joblib" for name in ("standalone", "calibrated", "one_vs_rest")
    ]
    result = run_check(*paths, "--subject", python, "--baseline", sys.executable, cwd=tmp_path)
    assert result.returncode == 0, result.output
    assert all("rounding" in get_verdicts(model).values() for model in result.models)


@pytest.mark.slow
def test_failure_shrinks_to_one_row_and_replays_with_the_model(model_directory, tmp_path):
    body = "return np.where(np.asarray(X)[:, -1] == 1680, 2, original(self, X))"
    python = create_patched_python(tmp_path, "predict", body)
    model = model_directory / "standalone.joblib"
    arguments = [
        "--data",
        model_directory / "X.npy",
        "--subject",
        python,
        "--baseline",
        sys.executable,
    ]
    result = run_check(model, *arguments, cwd=tmp_path)
    assert "get another label; worst is" in result.output
    assert "1 of 178 labels flip" in result.output
    for name in ("predict", "baseline"):
        (failure_path,) = tmp_path.glob(f"failures/{name}-*.json")
        assert len(json.loads(failure_path.read_text())["model"]["rows"]["values"]) == 1
        replay_arguments = ["replay", failure_path, "--model", model]
        assert run_cli(*replay_arguments, "--subject", python, cwd=tmp_path).returncode == 1
        assert run_cli(*replay_arguments, cwd=tmp_path).returncode == 0
        script = failure_path.with_suffix(".py")
        assert run_command(python, script, model, cwd=tmp_path).returncode == 1
        assert run_command(sys.executable, script, model, cwd=tmp_path).returncode == 0


@pytest.mark.slow
def test_csv_and_npz_data_are_accepted(model_directory):
    assert (
        run_cli("check", "columns.joblib", "--data", "frame.csv", cwd=model_directory).returncode
        == 0
    )
    assert run_cli("check", "sparse.joblib", "--data", "X.npz", cwd=model_directory).returncode == 0
    (model_directory / "codes.csv").write_text("alcohol,ash,cask\n13,2,1\n12,2.5,2\n")
    assert (
        run_cli("check", "codes.joblib", "--data", "codes.csv", cwd=model_directory).returncode == 0
    )
    result_without_data = run_cli("check", "columns.joblib", cwd=model_directory)
    assert result_without_data.returncode == 2
    assert "pass --data" in result_without_data.output


@pytest.mark.slow
def test_saved_model_with_a_known_defect_fails(model_directory, tmp_path):
    result = run_check(model_directory / "weighted.joblib", cwd=tmp_path)
    assert result.returncode == 1
    assert "nusvc-class-weight" in result.output


@pytest.mark.slow
def test_user_defined_class_loads_only_if_importable(tmp_path):
    (tmp_path / "custom.py").write_text("from sklearn.svm import SVC\nclass Custom(SVC): pass")
    code = "import custom, joblib; joblib.dump(custom.Custom().fit([[0], [1]], [0, 1]), 'm.pkl')"
    run_command(sys.executable, "-c", code, cwd=tmp_path)
    assert run_cli("check", "m.pkl", cwd=tmp_path).returncode == 0
    (tmp_path / "custom.py").unlink()
    assert_rejected(run_cli("check", "m.pkl", cwd=tmp_path), "'custom'", "PYTHONPATH")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("missing.pkl", "no such file"),
        ("truncated.joblib", "truncated, or"),
        ("unfitted.joblib", "not fitted"),
        ("ridge.joblib", "no SVC"),
        ("standalone.joblib --baseline other.json --report other.json", "overwrite the baseline"),
        ("standalone.joblib --data narrow.npy", "2 columns, and the model takes 13"),
        ("standalone.joblib --data nan.npy", "NaN"),
        ("standalone.joblib --data text.csv", "line 2, column 13: the cell is not a number"),
        ("standalone.joblib --baseline other.json", "different model"),
        ("standalone.joblib --baseline ridge.joblib", "not JSON"),
        (
            "--save-baseline proba.joblib standalone.joblib",
            "not a baseline, and would be overwritten",
        ),
        ("standalone.joblib --data blank.csv", "data row 2 has no value for feature 1"),
        ("standalone.joblib --save-baseline standalone.joblib", "would be overwritten"),
    ],
)
def test_invalid_input_is_rejected_with_its_reason(arguments, reason, model_directory):
    (model_directory / "truncated.joblib").write_bytes(
        (model_directory / "standalone.joblib").read_bytes()[:3000]
    )
    np.save(model_directory / "narrow.npy", X[:, :2])
    np.save(model_directory / "nan.npy", X * np.nan)
    (model_directory / "text.csv").write_text("1," * 12 + "1\n" + "1," * 12 + "much\n")
    (model_directory / "blank.csv").write_text("1," * 12 + "1\n" + ",1" * 12 + "\n")
    empty_baseline = {
        "format": "svc-conformance baseline",
        "version": 1,
        "subject": "",
        "versions": {},
    }
    (model_directory / "other.json").write_text(json.dumps(empty_baseline | {"models": {}}))
    assert_rejected(run_cli("check", *arguments.split(), cwd=model_directory), reason)


SAVE_SCRIPT = """
import pickle, numpy as np
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC
X, y = np.random.RandomState(0).randn(90, 40), np.arange(90) % 3
pickle.dump({}, open("model.pkl", "wb"))
"""


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize(
    ("model", "old_version", "new_version", "verdict", "cause"),
    [
        (
            "SVC().fit(sparse.csr_matrix(X), y)",
            "1.8.0",
            "1.9.1",
            "raises",
            "_effective_probability",
        ),
        ("SVC().fit(X, y)", "1.8.0", "1.9.1", "identical", ""),
        ("CalibratedClassifierCV(SVC()).fit(X, y)", "1.1.3", "1.2.2", "raises", "'estimator'"),
        ("SVC().fit(X, y)", "0.22.2.post1", "0.23.2", "raises", "_probA"),
        ("SVC(kernel='poly').fit(X, y)", "0.23.2", "0.24.2", "rounding", ""),
        ("SVC().fit(X, y)", "0.20.4", "1.9.1", "raises", "sklearn.svm.classes"),
    ],
)
def test_upgrade_between_releases_has_the_expected_verdict(
    model, old_version, new_version, verdict, cause, tmp_path
):
    get_release_python(new_version)
    run_command(get_release_python(old_version), "-c", SAVE_SCRIPT.format(model), cwd=tmp_path)
    result = run_check(
        "model.pkl", "--subject", new_version, "--baseline", old_version, cwd=tmp_path
    )
    assert result.returncode == (verdict == "raises"), result.output
    assert verdict in get_verdicts(result.models[0]).values()
    assert cause in result.output
    assert (f"refit the model on scikit-learn {new_version}" in result.output) == (
        verdict == "raises"
    )


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize("name", ["standalone", "proba", "search"])
def test_export_conforms_unless_gamma_differs_by_one_percent(name, model_directory, tmp_path):
    path = model_directory / f"{name}.joblib"
    model = joblib.load(path)
    for exit_status in (0, 1):
        export_model(model, X[:1].astype("f4"), tmp_path)
        result = run_check(
            path, "--subject", "model.onnx", "--data", model_directory / "X.npy", cwd=tmp_path
        )
        assert result.returncode == exit_status, result.output
        svc = model.best_estimator_[-1] if name == "search" else model
        svc._gamma *= 1.01


@pytest.mark.slow
@pytest.mark.network
def test_export_with_a_different_scaler_fails(model_directory, tmp_path):
    model = joblib.load(model_directory / "search.joblib")
    model.best_estimator_[0].scale_[3] *= 1.01
    export_model(model, X[:1].astype("f4"), tmp_path)
    result = run_check(model_directory / "search.joblib", "--subject", "model.onnx", cwd=tmp_path)
    assert "FAILED preprocessing" in result.output
