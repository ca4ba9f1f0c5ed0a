"""`check` loads each model file format, and does not report invalid input as a model failure."""

import json
import os
import stat
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics.pairwise import chi2_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from selftests.helpers import CLI, assert_rejected, get_onnx_python, run_cli, run_command
from selftests.models.helpers import assert_verdict, check_model_in_process, export_model
from selftests.mutants.planting import create_python
from svc_conformance.models.model_file import read_model_file
from svc_conformance.subjects.environments import build_release_python

pytestmark = pytest.mark.filterwarnings("ignore")
X, y = load_iris(return_X_y=True)
DOCUMENTS = ["red red wine", "white wine", "dry red", "sweet white wine"]


@pytest.mark.parametrize(
    "hasher", [HashingVectorizer(n_features=2**12), FeatureHasher(2**12, input_type="string")]
)
def test_support_vectors_are_not_passed_to_a_step_without_an_inverse(hasher, subject, tmp_path):
    is_text = isinstance(hasher, HashingVectorizer)
    rows = DOCUMENTS if is_text else [document.split() for document in DOCUMENTS]
    model = make_pipeline(hasher, SVC()).fit(rows, [0, 1] * 2)
    assert_verdict(
        check_model_in_process(subject, tmp_path, model), "could not tell", "pass --data"
    )
    if is_text:
        assert_verdict(check_model_in_process(subject, tmp_path, model, DOCUMENTS), "conforms")


MLMODEL = """
flavors:
  python_function: {{python_version: {python}}}
  sklearn: {{pickled_model: {file}, sklearn_version: {release}, skops_trusted_types: {trusted}}}
"""
SAVE_WITH_FUNCTION = """
import cloudpickle, numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
def double(rows):
    return np.array([2 * row for row in rows])
model = make_pipeline(FunctionTransformer(double), SVC()).fit(np.eye(3), [0, 1, 2])
cloudpickle.dump(model, open("model.pkl", "wb"))
"""


def write_mlmodel(directory, file="model.pkl", release="1.7.2", python="3.11.7", trusted=()):
    text = MLMODEL.format(file=file, release=release, python=python, trusted=list(trusted))
    (directory / "MLmodel").write_text(text)


@pytest.mark.slow
@pytest.mark.network
def test_bytecode_runs_on_the_recorded_python_with_the_recorded_packages(tmp_path):
    python = build_release_python("1.7.2", ["cloudpickle==3.1.1"], "3.11")
    assert run_command(python, "-c", SAVE_WITH_FUNCTION, cwd=tmp_path).returncode == 0
    unrecorded = run_cli("check", "model.pkl", "--subject", sys.executable, cwd=tmp_path)
    assert_rejected(unrecorded, "bytecode")

    write_mlmodel(tmp_path)
    (tmp_path / "requirements.txt").write_text("mlflow==3.1\ncloudpickle==3.1.1\n")
    done = run_cli("check", ".", "--subject", "1.7.2", cwd=tmp_path)
    assert done.returncode == 0, done.output
    assert_rejected(run_cli("check", ".", cwd=tmp_path), "Python 3.11", "--subject 1.7.2")


def test_recorded_pins_apply_only_to_the_recorded_release(tmp_path):
    write_mlmodel(tmp_path)
    lines = ["mlflow==3.1", "-r other.txt", "scikit-learn==1.7.2", "numpy==2.2.0", "xgboost==3.0"]
    (tmp_path / "requirements.txt").write_text("\n".join(lines))
    model_file = read_model_file(tmp_path)
    assert model_file.list_packages("1.7.2", []) == ["numpy==2.2.0", "xgboost==3.0"]
    assert model_file.list_packages("1.7.2", ["XGBoost<3"]) == ["XGBoost<3", "numpy==2.2.0"]
    assert model_file.list_packages("1.8.0", []) == ["xgboost"]


@pytest.mark.slow
def test_mlflow_trusted_types_are_passed_to_skops(tmp_path):
    import skops.io

    skops.io.dump(SVC(kernel=chi2_kernel).fit(X, y), tmp_path / "model.skops")
    write_mlmodel(tmp_path, "model.skops")
    assert_rejected(run_cli("check", ".", cwd=tmp_path), "skops does not trust")
    trusted = skops.io.get_untrusted_types(file=tmp_path / "model.skops")
    write_mlmodel(tmp_path, "model.skops", trusted=trusted)
    done = run_cli("check", ".", cwd=tmp_path)
    assert done.returncode == 0, done.output


@pytest.mark.slow
def test_lz4_file_loads_or_reports_the_missing_package(tmp_path):
    joblib.dump(SVC().fit(X, y), tmp_path / "model.joblib", compress="lz4")
    assert read_model_file(tmp_path / "model.joblib").list_packages("1.8.0", []) == ["lz4"]
    assert run_cli("check", "model.joblib", cwd=tmp_path).returncode == 0
    python = create_python(tmp_path / "without", "import sys\nsys.modules['lz4'] = None")
    assert_rejected(
        run_cli("check", "model.joblib", "--subject", python, cwd=tmp_path), "LZ4", "--with"
    )


MOVE_TENSORS = """
import onnx
graph = onnx.load("model.onnx")
for tensor in graph.graph.initializer:
    tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
onnx.save(graph, "export/model.onnx", save_as_external_data=True, location="w", size_threshold=0)
"""


@pytest.mark.slow
@pytest.mark.network
def test_onnx_graph_with_external_data_conforms(tmp_path):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    joblib.dump(model, tmp_path / "model.joblib")
    export_model(model, X.astype("f4"), tmp_path)
    (tmp_path / "export").mkdir()
    run_command(get_onnx_python(), "-c", MOVE_TENSORS, cwd=tmp_path)
    assert (tmp_path / "export/w").stat().st_size
    done = run_cli("check", "model.joblib", "--subject", "export/model.onnx", cwd=tmp_path)
    assert done.returncode == 0, done.output


def drop_last_column(batch):
    batch["rows"]["values"] = [row[:-1] for row in batch["rows"]["values"]]


DAMAGES = {
    "narrow rows": drop_last_column,
    "no rows": lambda batch: batch.update(rows=[]),
    "another column": lambda batch: batch.update(rows=[["z", batch["values"]["predict"]]]),
    "a missing output": lambda batch: batch["values"]["predict"]["values"].pop(),
    "an unknown method": lambda batch: batch["values"].update(score=batch["values"]["predict"]),
}


@pytest.fixture(scope="module")
def baseline_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("baseline")
    joblib.dump(SVC().fit(pd.DataFrame(X, columns=list("abcd")), y), directory / "model")
    assert run_cli("check", "model", "--save-baseline", "b.json", cwd=directory).returncode == 0
    return directory


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGES)
def test_corrupt_baseline_is_rejected_as_invalid_input(damage, baseline_directory, tmp_path):
    baseline = json.loads((baseline_directory / "b.json").read_text())
    (batches,) = baseline["models"].values()
    DAMAGES[damage](batches[0])
    (tmp_path / "b.json").write_text(json.dumps(baseline))
    done = run_cli("check", baseline_directory / "model", "--baseline", "b.json", cwd=tmp_path)
    assert_rejected(done, "corrupt")


@pytest.mark.slow
def test_files_containing_user_rows_have_mode_0600(tmp_path):
    joblib.dump(SVC().fit(X, y), tmp_path / "old")
    joblib.dump(SVC(C=0.01).fit(X, y), tmp_path / "new")
    run_cli("check", "new", "--baseline-model", "old", "--save-baseline", "b.json", cwd=tmp_path)
    paths = [tmp_path / "b.json", *tmp_path.glob("failures/*")]
    assert len(paths) >= 3
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600}


@pytest.mark.slow
@pytest.mark.network
def test_preprocessing_failure_message_redacts_values_and_bound(tmp_path):
    rows = np.array([[52700.0, 1], [31000, 2], [48000, 3], [12000, 4]])
    model = make_pipeline(StandardScaler(with_mean=False, with_std=False), SVC())
    joblib.dump(model.fit(rows, [0, 1] * 2), tmp_path / "model")
    np.save(tmp_path / "rows.npy", rows)
    export_model(
        make_pipeline(StandardScaler(), SVC()).fit(rows, [0, 1] * 2), rows.astype("f4"), tmp_path
    )
    words = ["--subject", "model.onnx", "--data", "rows.npy", "--report", "report.json"]
    done = run_cli("check", "model", *words, cwd=tmp_path)
    failures = json.loads((tmp_path / "report.json").read_text())["models"][0]["failures"]
    (message,) = [failure["message"] for failure in failures if failure["check"] == "preprocessing"]
    assert message in done.stdout
    assert "allowed error" not in message
    assert message.count("see the failure's file") == 2


def test_transformer_difference_magnitude_is_redacted(subject, tmp_path):
    rows = np.array([[52700.0], [0]])
    old, new = (StandardScaler(with_mean=False).fit([[0], [scale]]) for scale in (2, 1))
    result = check_model_in_process(subject, tmp_path, new, rows, old)
    (method,) = result.methods
    assert method.verdict == "changed"
    assert method.detail == f"1 of 2 rows move; worst is {tmp_path / 'rows.npy'} row 1"
    assert all("allowed error" not in failure.message for failure in result.failures)


LIMIT_MEMORY = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it needs the module `resource`")
def test_check_of_200_classes_runs_within_a_1_gib_memory_limit(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(2000) % 200
    rows = rng.standard_normal((200, 4))[labels] + 0.1 * rng.standard_normal((2000, 4))
    joblib.dump(SVC().fit(rows, labels), tmp_path / "model")
    np.save(tmp_path / "rows.npy", rows[:500])
    command = [*CLI, "check", "model", "--data", "rows.npy"]
    done = run_command(sys.executable, "-c", LIMIT_MEMORY, *command, cwd=tmp_path)
    assert done.returncode == 0, done.output


WITHOUT_PROBABILITY = """
import inspect, sklearn.svm
from sklearn.svm._base import BaseSVC
del BaseSVC.predict_proba, BaseSVC.predict_log_proba
for cls in (sklearn.svm.SVC, sklearn.svm.NuSVC):
    parameters = inspect.signature(cls.__init__).parameters
    kept = [parameter for name, parameter in parameters.items() if name != "probability"]
    cls.__init__.__signature__ = inspect.Signature(kept)
"""


@pytest.mark.slow
def test_release_without_probability_suggests_calibrated_classifier(tmp_path):
    joblib.dump(SVC(probability=True).fit(X, y), tmp_path / "model")
    python = create_python(tmp_path / "new", WITHOUT_PROBABILITY)
    done = run_cli("check", "model", "--subject", python, cwd=tmp_path)
    assert done.returncode == 1, done.output
    assert "has no probability=True: move to CalibratedClassifierCV" in done.stdout
    assert "refit the model" not in done.stdout
