"""The test vectors: correct implementations pass them, and each mutant fails its group."""

import hashlib
import json
import runpy
import shutil
import signal
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pytest
from sklearn.svm import SVC

from selftests.helpers import ROOT, assert_rejected, run_cli, run_command
from selftests.subjects.test_ports import C_EXAMPLE_DIRECTORY, C_MUTATIONS, requires_c_compiler
from svc_conformance.expressions.expression import build_remote
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.session import Session
from svc_conformance.vectors.build import build_document
from svc_conformance.vectors.document import Document, format_document

JS_PORT = ROOT / "examples/js_port"
# For seed 0. It changes only with the groups, the formulas or the bounds.
DOCUMENT_SHA256 = "e956736baad867afee82ef3e81635ef2a996491244cee916d025c52faec59d74"

# The group that must detect each mutation of the C example.
C_GROUPS = {
    "sign": "binary-sign",
    "no intercept": "intercept",
    "rho": "intercept",
    "float": "rbf-kernel",
    "pair order": "pair-order",
    "coefficient row": "coefficient-rows",
    "zero's vote": "zero-vote",
    "vote tie": "vote-tie",
    "coef0": "sigmoid-kernel",
    "expanded square": "rbf-far-from-origin",
}

# For each mutation: the group that must detect it, the text in svc.mjs, and its replacement.
JS_MUTATIONS = [
    ("binary-sign", "classes.length === 2 ? -1 : 1", "1"),
    ("intercept", "+ intercept[", "- intercept["),
    ("pair-order", "j = i + 1; j < classes.length; j++", "j = classes.length - 1; j > i; j--"),
    ("coefficient-rows", "computeKernelSum(j, i)", "computeKernelSum(j, 0)"),
    ("labels", "classes[findArgmax(votes)]", "findArgmax(votes)"),
    ("zero-vote", "wins[value >= 0", "wins[value > 0"),
    ("vote-tie", "scores.indexOf", "scores.lastIndexOf"),
    ("break-ties", "classes[findArgmax(votes)]", "classes[findArgmax(isBinary ? votes : scores)]"),
    ("break-ties", "isBinary ? votes : scores", "votes"),
    ("break-ties", "votes : scores", "votes : scores.map((s, c) => s + c * 1e-9)"),
    ("one-vs-rest-scores", "(3 * (", "(2 * ("),
    ("linear-kernel", "entry * x[f]", "(f < 64 ? entry * x[f] : 0)"),
    ("linear-kernel", "entry * x[f]", "entry * Math.fround(x[f])"),
    ("poly-kernel", "** degree", "** (degree || 3)"),
    ("poly-kernel", "(gamma * dot(v) + coef0) **", "Math.abs(gamma * dot(v) + coef0) **"),
    ("rbf-kernel", "Math.exp(-gamma", "Math.exp(-Math.fround(gamma)"),
    ("rbf-far-from-origin", "(entry - x[f]) ** 2", "entry ** 2 - 2 * entry * x[f] + x[f] ** 2"),
    ("sigmoid-kernel", "Math.tanh", "((t) => Math.expm1(2 * t) / (Math.exp(2 * t) + 1))"),
    ("precomputed-kernel", "(column) => x[column]", "(_, s) => x[s]"),
    ("binary-probabilities", "probA[pair] * value", "probA[pair] * (k > 2 ? value : -value)"),
    ("coupled-probabilities", "0.005 / k", "0.005"),
    ("extreme-probabilities", "Math.max(probability, 1e-7)", "Math.max(probability, 1e-9)"),
    ("sizes", "start + n_support[classIndex]", "start + (n_support[classIndex] % 256)"),
]

requires_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")


@pytest.fixture(scope="module", params=[0, 1])
def vectors_path(request, tmp_path_factory):
    """Return the path of the test vectors for the seed `request.param`."""
    path = tmp_path_factory.mktemp("vectors") / "vectors.json"
    path.write_text(format_document(build_document(request.param)))
    return path


def read_vector_tests(vectors_path):
    """Return (group id, test) for every test in the JSON document at `vectors_path`."""
    groups = json.loads(Path(vectors_path).read_text())["groups"]
    return [(group["name"], test) for group in groups for test in group["tests"]]


def restore_estimator(model, n_features):
    """Return a fitted SVC with `n_features`, from the attributes `model` of a test vector."""
    svc = SVC(**{name: model[name] for name in ("kernel", "gamma", "coef0", "degree")})
    sign = -1 if len(model["classes"]) == 2 else 1
    svc.probability = svc._effective_probability = "probA" in model
    svc.classes_ = np.array(model["classes"])
    svc._n_support = np.int32(model["n_support"])
    svc.support_ = np.int32(model.get("support", range(sum(model["n_support"]))))
    svc.support_vectors_ = np.array(model.get("support_vectors", np.empty((0, 0))))
    svc.dual_coef_ = np.array(model["dual_coef"])
    svc.intercept_ = np.array(model["intercept"])
    svc._dual_coef_ = sign * svc.dual_coef_
    svc._intercept_ = sign * svc.intercept_
    svc._probA = np.array(model.get("probA", []))
    svc._probB = np.array(model.get("probB", []))
    svc._gamma = model["gamma"]
    svc._sparse = False
    svc.fit_status_ = 0
    svc.n_features_in_ = n_features
    svc.shape_fit_ = (n_features, n_features)
    return svc


def matches_output_spec(observed, output_spec, precision):
    """Return whether `observed` is within the bounds, or among the labels, of `output_spec`.

    `output_spec` is one output of a query in the JSON document. `precision` is "float64" or
    "float32".
    """
    if "expected" not in output_spec:
        return observed in output_spec[precision]
    entries = zip(np.ravel(observed), output_spec["expected"], output_spec[precision], strict=True)
    return all(
        bound is None or abs(value - expected) <= bound for value, expected, bound in entries
    )


def find_failed_groups(vectors_path, evaluate, precision="float64", supports_precomputed=False):
    """Return the ids of the groups in `vectors_path` that `evaluate(svc, X)` fails at `precision`.

    Tests with a precomputed kernel are skipped unless `supports_precomputed`.
    """
    failed_ids = set()
    for group_id, test in read_vector_tests(vectors_path):
        if test["model"]["kernel"] == "precomputed" and not supports_precomputed:
            continue
        X = np.array([query["x"] for query in test["queries"]])
        for output, rows in evaluate(restore_estimator(test["model"], X.shape[1]), X).items():
            row_pairs = zip(rows, test["queries"], strict=True)
            if not all(
                matches_output_spec(row, query[output], precision) for row, query in row_pairs
            ):
                failed_ids.add(group_id)
    return failed_ids


def evaluate_scikit_learn(svc, X):
    """Return each output of `svc` for the queries `X`, by name."""
    outputs = {
        "ovo": svc.set_params(decision_function_shape="ovo").decision_function(X),
        "ovr": svc.set_params(decision_function_shape="ovr").decision_function(X),
        "predict": svc.predict(X),
        "break_ties": svc.set_params(break_ties=True).predict(X),
    }
    if svc.probability:
        outputs["proba"] = svc.predict_proba(X)
    return outputs


def test_scikit_learn_passes_every_group(vectors_path):
    assert not find_failed_groups(vectors_path, evaluate_scikit_learn, supports_precomputed=True)


def evaluate_in_subject(process, svc, X):
    """Return the outputs on `X` of the port in `process`, for a copy of `svc`.

    The copy is rebuilt with the scikit-learn release that is installed in `process`.
    """
    # JSON, since two releases of scikit-learn cannot share a pickle.
    arrays = {
        name: (value.tolist(), value.dtype.str, value.shape)
        for name, value in vars(svc).items()
        if isinstance(value, np.ndarray)
    }
    scalars = {name: value for name, value in vars(svc).items() if name not in arrays}
    call = build_remote(evaluate_restored)(json.dumps([scalars, arrays]), X)
    return Session(process, 60).call_remote(call, "outputs").value


def evaluate_restored(state_json, X):
    """Return the adapter's outputs on `X` for the SVC in `state_json`. Runs in the subject."""
    svc = SVC()
    scalars, arrays = json.loads(state_json)
    vars(svc).update(scalars)
    for name, (values, dtype, shape) in arrays.items():
        setattr(svc, name, np.array(values, dtype).reshape(shape))
    return sys.modules["svc_subject.adapter"].evaluate(svc, X)


@pytest.mark.slow
@pytest.mark.network
def test_onnxruntime_passes_at_float32_and_not_at_float64(vectors_path):
    with closing(launch_subject("onnx")) as process:
        evaluate = partial(evaluate_in_subject, process)
        assert not find_failed_groups(vectors_path, evaluate, "float32")
        assert "rbf-kernel" in find_failed_groups(vectors_path, evaluate, "float64")


def test_all_float64_and_95_percent_of_float32_outputs_have_a_bound_or_one_label(vectors_path):
    queries = [query for _, test in read_vector_tests(vectors_path) for query in test["queries"]]
    for precision, min_fraction in [("float64", 1), ("float32", 0.95)]:
        specs = [query[name] for query in queries for name in query.keys() - {"x"}]
        bounds = [bound for spec in specs if "expected" in spec for bound in spec[precision]]
        labels = [spec[precision] for spec in specs if "expected" not in spec]
        assert np.mean([bound is not None for bound in bounds]) >= min_fraction
        assert np.mean([len(allowed) == 1 for allowed in labels]) >= min_fraction


def test_dual_coefficients_satisfy_sign_and_equality_constraints(vectors_path):
    for _, test in read_vector_tests(vectors_path):
        model = test["model"]
        n_classes = len(model["classes"])
        coef = np.array(model["dual_coef"]) * (-1 if n_classes == 2 else 1)
        blocks = np.split(coef, np.cumsum(model["n_support"])[:-1], axis=1)
        assert coef.any(axis=0).all()
        assert model["classes"] == sorted(model["classes"])
        for i, j in zip(*np.triu_indices(n_classes, 1), strict=True):
            first_multipliers = blocks[i][j - 1]
            second_multipliers = -blocks[j][i]
            assert min(*first_multipliers, *second_multipliers) >= 0
            assert first_multipliers.sum() == pytest.approx(second_multipliers.sum(), rel=1e-14)


def run_c_port(vectors_path, port_directory):
    """Return the ids of the groups in `vectors_path` that the C port in `port_directory` fails."""
    return find_failed_groups(
        vectors_path, runpy.run_path(f"{port_directory}/adapter.py")["evaluate"]
    )


@requires_c_compiler
def test_c_example_passes_every_group(vectors_path):
    assert not run_c_port(vectors_path, C_EXAMPLE_DIRECTORY)


@requires_c_compiler
@pytest.mark.parametrize("mutation", C_MUTATIONS)
@pytest.mark.slow
def test_mutant_of_the_c_example_fails_its_group(mutation, vectors_path, tmp_path):
    original, replacement, _ = C_MUTATIONS[mutation]
    port_directory = shutil.copytree(C_EXAMPLE_DIRECTORY, tmp_path / "port")
    (port_directory / "svc.c").write_text(
        (C_EXAMPLE_DIRECTORY / "svc.c").read_text().replace(original, replacement)
    )
    if mutation == "null":
        code = (
            "import sys, selftests.vectors.test_vectors as module; module.run_c_port(*sys.argv[1:])"
        )
        result = run_command(sys.executable, "-c", code, vectors_path, port_directory, cwd=ROOT)
        assert result.returncode == -signal.SIGSEGV
    else:
        assert C_GROUPS[mutation] in run_c_port(vectors_path, port_directory)


@requires_node
def test_javascript_example_passes_every_group(vectors_path):
    result = run_command("node", "examples/js_port/run.mjs", vectors_path, cwd=ROOT)
    assert result.returncode == 0, result.output
    assert set(result.stdout.splitlines()) == {f"ok {group}" for group, *_ in JS_MUTATIONS}


@requires_node
@pytest.mark.parametrize(("group", "original", "replacement"), JS_MUTATIONS)
@pytest.mark.slow
def test_mutant_of_the_javascript_example_fails_its_group(
    group, original, replacement, vectors_path, tmp_path
):
    port_directory = shutil.copytree(JS_PORT, tmp_path / "port")
    (port_directory / "svc.mjs").write_text(
        (JS_PORT / "svc.mjs").read_text().replace(original, replacement)
    )
    result = run_command("node", "run.mjs", vectors_path, cwd=port_directory)
    assert result.returncode == 1, result.output
    assert f"FAILED {group}:" in result.stdout


def test_document_is_under_2_mb_and_matches_its_schema_and_docs(vectors_path):
    schema = json.loads((ROOT / "docs/vectors.schema.json").read_text())
    page = (ROOT / "docs/vectors.md").read_text("utf-8")
    assert schema == msgspec.json.schema(Document)
    assert vectors_path.stat().st_size < 2_000_000
    for group in msgspec.json.decode(vectors_path.read_bytes(), type=Document).groups:
        assert f"| `{group.id}` | {group.description} |" in page.replace("\\|", "|")


@pytest.mark.parametrize(
    "blas_env", [{}, {"OPENBLAS_CORETYPE": "Nehalem"}], ids=["default", "Nehalem"]
)
@pytest.mark.slow
def test_document_hash_is_independent_of_the_blas_kernel(blas_env, tmp_path):
    result = run_cli("vectors", "v.json", cwd=tmp_path, env=blas_env)
    assert result.returncode == 0, result.output
    assert hashlib.sha256((tmp_path / "v.json").read_text().encode()).hexdigest() == DOCUMENT_SHA256


@pytest.mark.parametrize("vectors_path", [0], indirect=True)
@pytest.mark.slow
def test_vectors_command_overwrites_a_vectors_file_from_another_seed(vectors_path, tmp_path):
    path = shutil.copy(vectors_path, tmp_path)
    assert run_cli("vectors", path, "--seed", "-3", cwd=tmp_path).returncode == 0
    assert read_vector_tests(path)[0] != read_vector_tests(vectors_path)[0]


def test_file_of_another_format_is_not_overwritten(tmp_path):
    report = '{"format": "svc-conformance report", "version": 1}'
    (tmp_path / "report.json").write_text(report)
    assert_rejected(run_cli("vectors", "report.json", cwd=tmp_path), "would be overwritten")
    assert (tmp_path / "report.json").read_text() == report
    assert_rejected(run_cli("vectors", ".", cwd=tmp_path), "is a directory")
