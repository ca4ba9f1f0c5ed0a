"""The verdicts of `check` on deployed models: saved, refitted, exported or ported."""

import json
import sys
from copy import deepcopy

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import chi2_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    LabelEncoder,
    OneHotEncoder,
    PowerTransformer,
    StandardScaler,
)
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC, OneClassSVM

from selftests.helpers import (
    assert_rejected,
    create_patched_python,
    get_onnx_python,
    get_release_python,
    run_cli,
    run_command,
)
from selftests.models.helpers import assert_verdict, check_model_in_process, export_model
from selftests.mutants.planting import create_python
from svc_conformance.errors import InconclusiveError
from svc_conformance.models.predictors.graph import GraphFile
from svc_conformance.subjects.environments import build_release_python
from svc_conformance.subjects.resolution import launch_onnx_runtime, launch_subject
from svc_conformance.subjects.subject import Subject

pytestmark = pytest.mark.filterwarnings("ignore")
X, y = load_iris(return_X_y=True)
WINE = load_wine(return_X_y=True)
DOCUMENTS = ["red red wine", "white wine", "dry red", "sweet white wine"]


@pytest.fixture
def run_check(subject, tmp_path):
    """Return `check_model_in_process`, bound to `tmp_path` and a default subject."""

    def check(model, rows=None, subject=subject, **options):
        return check_model_in_process(subject, tmp_path, model, rows, **options)

    return check


def save_models_with_release(version, code, directory):
    """Run `code` on scikit-learn `version`, and save the models that it defines in `directory`.

    `code` must define `models`, a dict from file name to model.
    """
    code += "\nfor name in models: __import__('joblib').dump(models[name], name)"
    result = run_command(get_release_python(version), "-c", code, cwd=directory)
    assert result.returncode == 0, result.output


# ---- Faulty models and subjects fail


@pytest.mark.slow
def test_negated_coefficients_fail_the_sign_check(tmp_path):
    model = SVC().fit(X, y)
    joblib.dump(model, tmp_path / "correct")
    model.dual_coef_ = -model.dual_coef_
    joblib.dump(model, tmp_path / "negated")
    result = run_cli("check", "negated", cwd=tmp_path)
    assert result.returncode == 1, result.output
    assert "FAILED signs" in result.output
    (script,) = tmp_path.glob("failures/signs-*.py")
    assert "AssertionError" in run_command(sys.executable, script, "negated", cwd=tmp_path).stderr
    assert run_command(sys.executable, script, "correct", cwd=tmp_path).returncode == 0


@pytest.mark.slow
@pytest.mark.network
def test_scaler_saved_with_the_svc_is_checked(tmp_path):
    code = """
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC
models = {"m": {"scaler": MaxAbsScaler().fit([[0], [4]]), "svc": SVC().fit([[0], [1]], [0, 1])}}"""
    save_models_with_release("1.7.2", code, tmp_path)
    get_release_python("1.8.0")
    result = run_cli("check", "m", "--subject", "1.8.0", cwd=tmp_path)
    assert result.returncode == 1, result.output
    assert "model['scaler'] in m" in result.output
    assert "no attribute 'clip' in MaxAbsScaler" in result.output
    assert "scikit-learn 1.7.2 -> 1.8.0" in result.output


TEXT_MODELS_SCRIPT = f"""
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
classifiers = {{"text": SVC(kernel="linear"), "linear": LinearSVC()}}
models = {{
    name: make_pipeline(TfidfVectorizer(), classifier).fit({DOCUMENTS}, [0, 1] * 2)
    for name, classifier in classifiers.items()
}}
"""


@pytest.mark.slow
@pytest.mark.network
def test_default_baseline_is_the_release_that_saved_the_model(tmp_path):
    save_models_with_release("1.4.2", TEXT_MODELS_SCRIPT, tmp_path)
    get_release_python("1.5.2")
    result = run_cli(
        "check", "text", "linear", "--subject", "1.5.2", "--report=r.html", cwd=tmp_path
    )
    assert result.returncode == 1, result.output
    assert result.output.count("the first step that differs is TfidfVectorizer") >= 2
    assert "stay on scikit-learn 1.4.2" in result.output
    table = result.stdout.splitlines()[-4:-2]
    assert [line.split()[0] for line in table] == ["text", "linear"]
    assert all("does not conform" in line and "decision_function changes" in line for line in table)
    page = (tmp_path / "r.html").read_text()
    assert page.index('id="models"') < page.index("<h2")

    arguments = ["check", "text", "--subject", get_release_python("1.5.2")]
    env = {"SVC_CONFORMANCE_CACHE": str(tmp_path / "empty"), "UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
    result = run_cli(*arguments, cwd=tmp_path, env=env)
    assert result.returncode == 2, result.output
    assert "name another with --baseline" in result.output


def test_pipeline_is_inconclusive_if_only_another_estimator_accepts_the_data(run_check):
    frame = pd.DataFrame(X, columns=list("abcd"))
    scaler = StandardScaler().fit(frame[["a"]])
    with_pipeline = scaler, make_pipeline(StandardScaler(), SVC()).fit(frame, y)
    assert_verdict(run_check(with_pipeline, frame), "conforms")
    assert_verdict(
        run_check(with_pipeline, frame[["a", "b"]]), "could not tell", "missing columns: c, d"
    )
    with_svc = scaler, SVC().fit(scaler.transform(frame[["a"]]), y)
    assert_verdict(run_check(with_svc, frame), "conforms", "model[1] does not take --data")


@pytest.mark.slow
def test_single_row_that_differs_from_its_batch_fails(run_check, tmp_path):
    rows = np.array([[1.0, 0], [0, 2], [7, 7], [3, 1]])
    body = "return original(self, X) * (np.shape(X) != (1, 2) or X[0, 0] != 7)"
    python = create_patched_python(tmp_path, "decision_function", body)
    with Subject.connect(launch_subject(str(python))) as patched_subject:
        model_run = run_check(SVC().fit(rows[[0, 1, 3]], [0, 1, 1]), rows, subject=patched_subject)
    assert_verdict(model_run, "does not conform", "FAILED row-alone")


@pytest.mark.slow
def test_baseline_file_names_the_changed_step_in_models_without_an_svc(tmp_path):
    final_steps = {"svr": SVR(), "linear": LinearSVC(), "novelty": OneClassSVM()}
    models = {
        name: make_pipeline(StandardScaler(), final_step).fit(X, y)
        for name, final_step in final_steps.items()
    }
    joblib.dump((models, LabelEncoder().fit(["a", "b"])), tmp_path / "m")
    assert run_cli("check", "m", "--save-baseline", "b.json", cwd=tmp_path).returncode == 0
    assert run_cli("check", "m", "--baseline", "b.json", cwd=tmp_path).returncode == 0
    source = """
from sklearn.preprocessing import StandardScaler
original = StandardScaler.transform
StandardScaler.transform = lambda *args: original(*args) * 1.01
"""
    python = create_python(tmp_path / "step", source)
    result = run_cli("check", "m", "--baseline", "b.json", "--subject", python, cwd=tmp_path)
    assert result.returncode == 1
    assert all(f"model[0][{name!r}] in m" in result.output for name in final_steps)
    assert "the first step that differs is StandardScaler" in result.output
    assert "look for a patch" in result.output


# ---- Correct models do not fail


def test_rejected_synthetic_rows_are_not_a_failure(run_check):
    frame = pd.DataFrame({"text": DOCUMENTS, "size": [1.0, 2, 3, 4]})
    columns = make_column_transformer((TfidfVectorizer(), "text"), remainder="passthrough")
    table = make_pipeline(columns, SVC()).fit(frame, [0, 1] * 2)
    records = make_pipeline(DictVectorizer(sparse=False), SVC()).fit(
        frame.to_dict("records"), [0, 1] * 2
    )
    for model in (table, records):
        assert_verdict(run_check(model, frame), "conforms")
        assert_verdict(run_check(model), "could not tell", "pass --data")
    for rows in (X, None):
        assert_verdict(run_check(SVC(kernel=chi2_kernel).fit(X, y), rows), "conforms")


class OutOfRangeError(Exception):
    pass


def require_positive(rows):
    if (rows <= 0).any():
        raise OutOfRangeError
    return rows


def test_custom_exception_from_a_step_is_treated_as_input_rejection(run_check):
    model = make_pipeline(FunctionTransformer(require_positive), SVC()).fit(X, y)
    assert_verdict(run_check(model, X), "conforms")
    with pytest.raises(
        InconclusiveError, match=r"rejects these rows .OutOfRangeError.*data row 151"
    ):
        run_check(model, np.vstack([X, -X]))


class Service:
    def __init__(self, svc):
        self.svc_ = svc

    def predict(self, context, rows):
        return self.svc_.predict(rows)


def test_unsupported_call_is_not_a_failure(run_check):
    svc = SVC().fit(X, y)
    assert_verdict(run_check(Service(svc)), "could not tell")
    assert_verdict(run_check((svc, LocalOutlierFactor().fit(X)), X), "conforms", "does not take")


REMOVE_PROBABILITY = """
import inspect, sklearn.svm
for estimator_class in (sklearn.svm.SVC, sklearn.svm.NuSVC):
    parameters = dict(inspect.signature(estimator_class.__init__).parameters)
    parameters.pop("probability", None)
    estimator_class.__init__.__signature__ = inspect.Signature(list(parameters.values()))
"""


@pytest.mark.slow
def test_model_conforms_on_a_release_without_the_probability_parameter(run_check, tmp_path):
    python = create_python(tmp_path / "new", REMOVE_PROBABILITY)
    with Subject.connect(launch_subject(str(python))) as patched_subject:
        assert_verdict(run_check(SVC().fit(X, y), subject=patched_subject), "conforms")
    model_run = run_check(SVC(probability=True).fit(X, y))
    assert_verdict(model_run, "conforms", "probability=True is removed in scikit-learn 1.11")


@pytest.mark.slow
@pytest.mark.network
def test_method_unavailable_at_save_time_is_not_called(tmp_path):
    code = """
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
unfitted = {"standalone": SVC(), "scaled": make_pipeline(StandardScaler(), SVC())}
models = {name: model.fit([[0], [1], [3]], [0, 1, 2]) for name, model in unfitted.items()}"""
    save_models_with_release("1.9.1", code, tmp_path)
    get_release_python("1.8.0")
    result = run_cli("check", "standalone", "scaled", "--subject", "1.8.0", cwd=tmp_path)
    assert result.returncode == 0, result.output


@pytest.mark.slow
def test_missing_package_with_a_core_library_prefix_suggests_the_with_option(tmp_path):
    for name in ("sklearn_pandas", "numpy_financial"):
        (tmp_path / name).write_text(f"c{name}\nStep\n.")  # a pickle that imports a class
    result = run_cli("check", "sklearn_pandas", "numpy_financial", cwd=tmp_path)
    assert result.returncode == 2, result.output
    assert result.stderr.count("--with") == 2, result.output


# ---- Refits


@pytest.mark.parametrize("estimator_class", [SVC, NuSVC])
def test_refit_conforms_only_within_solver_tolerance(estimator_class, run_check):
    rows, labels = WINE
    options = {"old_model": make_pipeline(StandardScaler(), estimator_class()).fit(rows, labels)}
    reordered_fit = make_pipeline(StandardScaler(), estimator_class()).fit(rows[::-1], labels[::-1])
    assert_verdict(
        run_check(reordered_fit, rows, **options), "conforms", "moves by up to", "0 of 178 labels"
    )
    different_fit = make_pipeline(StandardScaler(), estimator_class(gamma=2)).fit(
        rows[::2], labels[::2]
    )
    flip_count = (different_fit.predict(rows) != reordered_fit.predict(rows)).sum()
    assert_verdict(
        run_check(different_fit, rows, **options), "does not conform", f"{flip_count} of 178 labels"
    )


@pytest.mark.parametrize("model", [NuSVC(nu=0.2), SVC(tol=1)])
def test_refit_on_inverted_labels_is_inconclusive_with_a_large_tolerance(model, run_check):
    """On random labels a NuSVC's margin is near zero, and the tolerance grows as `tol` / margin."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((200, 2))
    labels = rng.integers(2, size=200)
    old_model = deepcopy(model.fit(rows, labels))
    assert_verdict(run_check(model, rows, old_model=old_model), "conforms")
    opposite_run = run_check(model.fit(rows, 1 - labels), rows, old_model=old_model)
    assert_verdict(opposite_run, "could not tell", "refit both with a smaller tol")


@pytest.mark.slow
def test_migration_to_a_calibrated_classifier_reports_its_differences(tmp_path):
    old_model = SVC(probability=True, random_state=0).fit(X, y)
    new_model = CalibratedClassifierCV(SVC(), ensemble=False).fit(X, y)
    joblib.dump(old_model, tmp_path / "old")
    joblib.dump(new_model, tmp_path / "new")
    np.save(tmp_path / "X.npy", X)
    result = run_cli("check", "new", "--baseline-model", "old", "--data", "X.npy", cwd=tmp_path)
    max_difference = abs(old_model.predict_proba(X) - new_model.predict_proba(X)).max()
    assert f"by up to {max_difference:.2g}" in result.output
    assert (
        f"{(old_model.predict(X) != new_model.predict(X)).sum()} of 150 labels flip"
        in result.output
    )
    assert run_cli("replay", "failures", "--model", "new", cwd=tmp_path).returncode == 1


# ---- Exports and ports


@pytest.fixture(scope="module")
def onnx_runtime():
    with Subject.connect(launch_onnx_runtime()) as runtime:
        yield runtime


@pytest.fixture
def export_graph(onnx_runtime, tmp_path):
    """Return a function that exports a model to `tmp_path` and returns its `GraphFile`."""

    def export(model, rows=None, **options):
        export_model(model, rows, tmp_path, **options)
        onnx_runtime.process.restart()  # the process caches graphs by path
        return GraphFile(tmp_path / "model.onnx", onnx_runtime)

    return export


@pytest.mark.slow
@pytest.mark.network
def test_queries_match_the_declared_graph_inputs(run_check, export_graph):
    integer_rows = (X * 10).round().astype(int)
    frame = load_iris(as_frame=True).data
    columns = make_column_transformer((StandardScaler(), [0, 1, 2, 3]))
    for model, rows, inputs in [
        (SVC().fit(X, y), X, [("X", "FloatTensorType", [1, 4])]),
        (SVC().fit(X, y), X, [("X", "FloatTensorType", [64, 4])]),
        (SVC().fit(integer_rows, y), integer_rows, [("X", "Int64TensorType", [None, 4])]),
        (make_pipeline(columns, SVC()).fit(frame, y), frame, None),
    ]:
        export = export_graph(model, None if inputs else rows.astype("f4"), inputs=inputs)
        for data in (rows, None):
            assert_verdict(run_check(model, data, export=export), "conforms")


EXPORTABLE_MODELS = {
    "power": make_pipeline(PowerTransformer(), SVC()),
    "calibrated": make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC(), cv=2)),
    "bagged": make_pipeline(StandardScaler(), BaggingClassifier(SVC(probability=True), 2)),
    "voting": make_pipeline(
        StandardScaler(),
        VotingClassifier(
            [("a", SVC(probability=True)), ("b", LogisticRegression())],
            voting="soft",
            flatten_transform=False,
        ),
    ),
    "svr": make_pipeline(StandardScaler(), SVR()),
    "novelty": make_pipeline(StandardScaler(), OneClassSVM()),
}


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", EXPORTABLE_MODELS)
def test_graph_conforms_only_to_its_source_model(name, binary, run_check, export_graph):
    rows, labels = WINE
    if binary:
        labels = labels % 2
    model = EXPORTABLE_MODELS[name].fit(rows, labels)
    export = export_graph(model, rows[:1].astype("f4"))
    assert_verdict(run_check(model, rows, export=export), "conforms")
    model.fit(rows[::2], labels[::2])
    assert_verdict(run_check(model, rows, export=export), "does not conform")


@pytest.mark.slow
@pytest.mark.network
def test_export_that_differs_only_between_the_data_rows_fails(run_check, export_graph, tmp_path):
    """The graph's label is the most probable class, and the model's has the largest decision."""
    rows, labels = WINE
    svc = SVC(probability=True, random_state=0)
    model = make_pipeline(StandardScaler(), OneVsRestClassifier(svc)).fit(rows, labels)
    midpoints = np.vstack([(rows + np.roll(rows, shift, axis=0)) / 2 for shift in (40, 60, 80)])
    assert (export_model(model, midpoints.astype("f4"), tmp_path) != model.predict(midpoints)).any()
    model_run = run_check(model, rows, export=export_graph(model, rows[:1].astype("f4")))
    assert_verdict(model_run, "does not conform", "0 of 178 labels flip", "predict_proba  rounding")


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize(
    ("model", "verdict"),
    [(OneVsRestClassifier(SVC()), "does not conform"), (LinearSVC(), "conforms")],
    ids=["one-vs-rest", "linear"],
)
def test_export_flip_count_matches_direct_calls(model, verdict, run_check, export_graph, tmp_path):
    labels = export_model(model.fit(X, y), X.astype("f4"), tmp_path)
    flip_count = (labels != model.predict(X)).sum()
    model_run = run_check(model, X, export=export_graph(model, X.astype("f4")))
    assert_verdict(model_run, verdict, f"{flip_count} of 150 labels flip")


@pytest.mark.slow
@pytest.mark.network
def test_ambiguous_vote_does_not_exempt_wrong_export_probabilities(run_check, export_graph):
    rows = np.vstack([np.eye(3) * factor for factor in range(1, 6)])
    model = CalibratedClassifierCV(SVC(kernel="linear"), method="isotonic", ensemble=False)
    export = export_graph(model.fit(rows, np.arange(15) % 3), rows.astype("f4"))
    model_run = run_check(model, np.eye(3) / 4, export=export)
    assert_verdict(model_run, "does not conform", "predict_proba  changed")


@pytest.mark.slow
@pytest.mark.network
def test_saturated_probabilities_do_not_mask_a_different_gamma(run_check, export_graph):
    rows = np.random.default_rng(0).normal(size=(40, 200))
    labels = np.arange(40) % 2
    model = CalibratedClassifierCV(SVC(gamma=0.02, C=100), ensemble=False, cv=2).fit(rows, labels)
    (calibrated,) = model.calibrated_classifiers_
    calibrated.calibrators[0].a_ = -200.0
    export = export_graph(model, rows.astype("f4"))
    probabilities = model.predict_proba(rows)
    assert_verdict(run_check(model, rows, export=export), "conforms")
    calibrated.estimator = SVC(gamma=0.01, C=100).fit(rows, labels)
    assert abs(model.predict_proba(rows) - probabilities).max() < 1e-9
    assert_verdict(run_check(model, rows, export=export), "does not conform", "mixed")


@pytest.mark.slow
@pytest.mark.network
def test_regressor_offset_does_not_increase_the_export_tolerance(run_check, export_graph):
    targets = 100_000 + 100 * X[:, 0]
    model = make_pipeline(StandardScaler(), SVR(C=100)).fit(X, targets)
    export = export_graph(model, X.astype("f4"))
    assert_verdict(run_check(model, X, export=export), "conforms")
    assert_verdict(run_check(model.fit(X, targets + 20), X, export=export), "does not conform")


@pytest.mark.slow
@pytest.mark.network
def test_export_with_categorical_input_conforms(run_check, export_graph):
    frame = pd.DataFrame({"cask type": ["oak", "steel", "oak"] * 50, "size": X[:, 2].astype("f4")})
    columns = make_column_transformer((OneHotEncoder(), [0]), remainder="passthrough")
    model = make_pipeline(columns, SVC()).fit(frame, np.array(["a", "b", "c"])[y])
    assert_verdict(run_check(model, frame, export=export_graph(model, frame)), "conforms")


@pytest.mark.slow
@pytest.mark.network
def test_export_that_omits_a_nested_scaler_fails(run_check, export_graph, tmp_path):
    rows = np.arange(12.0)[:, None]
    scaled = make_pipeline(StandardScaler(), SVC())
    model = CalibratedClassifierCV(scaled, ensemble=False).fit(rows, np.arange(12) // 6)
    model_run = run_check(model, rows, export=export_graph(model, rows.astype("f4")))
    assert_verdict(model_run, "does not conform", "12 of 12 labels flip")
    (tmp_path / "script.py").write_text(model_run.failures[0].script)
    result = run_command(get_onnx_python(), "script.py", "model.joblib", "model.onnx", cwd=tmp_path)
    assert "Arrays are not equal" in result.stderr


@pytest.mark.slow
@pytest.mark.network
def test_export_is_compared_with_the_release_that_saved_the_model(export_graph, tmp_path):
    save_models_with_release("1.4.2", TEXT_MODELS_SCRIPT, tmp_path)
    equivalent_model = make_pipeline(TfidfVectorizer(), SVC(kernel="linear")).fit(
        DOCUMENTS, [0, 1] * 2
    )
    options = {TfidfVectorizer: {"locale": "C"}}
    export_graph(equivalent_model, np.array(DOCUMENTS)[:, None], options=options)
    (tmp_path / "rows.txt").write_text("\n".join(DOCUMENTS))
    for baseline_arguments in ([], ["--baseline", "1.4.2"]):
        result = run_cli(
            "check",
            "text",
            "--subject=model.onnx",
            "--data=rows.txt",
            *baseline_arguments,
            cwd=tmp_path,
        )
        assert result.returncode == 0, result.output
        assert "0 of 4 labels flip" in result.output


FAULTY_PORT = """
OUTPUTS, KERNELS = ["ovo"], ["linear"]
def evaluate(model, queries):
    return {"ovo": queries @ model.coef_.T - model.intercept_}
"""


@pytest.mark.slow
@pytest.mark.network
def test_port_is_checked_on_a_saved_model(tmp_path):
    joblib.dump(make_pipeline(StandardScaler(), SVC(kernel="linear")).fit(X, y), tmp_path / "m")
    joblib.dump(SVC().fit(X, y), tmp_path / "rbf")
    assert run_cli("check", "m", "rbf", "--subject", "m2cgen", cwd=tmp_path).returncode == 0
    (tmp_path / "port.py").write_text(FAULTY_PORT)
    result = run_cli("check", "m", "rbf", "--subject", "port.py", cwd=tmp_path)
    assert result.returncode == 1
    assert "the intercept has the wrong sign" in result.output
    assert "does not take a rbf SVC" in result.output
    (script,) = tmp_path.glob("failures/*.py")
    assert "off by" in run_command(sys.executable, script, "m", cwd=tmp_path).stderr
    (tmp_path / "port.py").write_text(FAULTY_PORT.replace("- model", "+ model"))
    assert run_command(sys.executable, script, "m", cwd=tmp_path).returncode == 0
    arguments = ["--model", "m", "--subject", "port.py"]
    assert run_cli("replay", "failures", *arguments, cwd=tmp_path).returncode == 0


# ---- Files, environments and advice


@pytest.mark.slow
def test_trusted_skops_files_and_mlflow_directories_are_loaded(tmp_path):
    import skops.io

    skops.io.dump(SVC().fit(X, y), tmp_path / "a.skops")
    skops.io.dump(SVC(kernel=chi2_kernel).fit(X, y), tmp_path / "b.skops")
    (tmp_path / "logged").mkdir()
    joblib.dump(SVC().fit(X, y), tmp_path / "logged/model.pkl")
    (tmp_path / "logged/MLmodel").write_text("flavors:\n  sklearn:\n    pickled_model: model.pkl\n")
    result = run_cli("check", "a.skops", "logged", "b.skops", "--report=r.json", cwd=tmp_path)
    models = json.loads((tmp_path / "r.json").read_text())["models"]
    assert [model["verdict"] for model in models] == ["conforms", "conforms", "could not tell"], (
        result.output
    )
    assert "skops does not trust" in result.stderr
    assert "chi2_kernel" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["port.js", "model.pmml"])
def test_unknown_subject_type_is_rejected(name, tmp_path):
    joblib.dump(SVC().fit(X, y), tmp_path / "m")
    (tmp_path / name).write_text("anything")
    assert_rejected(
        run_cli("check", "m", "--subject", name, cwd=tmp_path), "a subject is a release"
    )


@pytest.mark.slow
@pytest.mark.network
def test_with_option_installs_packages_and_an_incompatible_version_is_reported(tmp_path):
    get_release_python("1.4.2")
    requirements = ["imbalanced-learn==0.12.4", "numpy==2.0.2", "scipy==1.13.1", "pandas==2.2.2"]
    code = """
import joblib
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.svm import SVC
model = make_pipeline(RandomUnderSampler(), SVC()).fit([[0], [1], [2]], [0, 1, 1])
joblib.dump(model, "m")
joblib.dump(model[-1], "standalone")"""
    run_command(build_release_python("1.4.2", requirements), "-c", code, cwd=tmp_path)
    assert_rejected(run_cli("check", "m", "--subject", "1.4.2", cwd=tmp_path), "imblearn", "--with")
    arguments = [f"--with={package}" for package in requirements]
    assert run_cli("check", "m", "--subject", "1.4.2", *arguments, cwd=tmp_path).returncode == 0
    result = run_cli(
        "check", "standalone", "--subject", "1.4.2", "--with=numpy==1.24.4", cwd=tmp_path
    )
    assert result.returncode == 1
    assert "saved under NumPy 2, and this is numpy 1.24.4" in result.output
    assert "refit" not in result.output
