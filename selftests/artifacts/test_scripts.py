"""The standalone script for any assertion runs, and passes on a conforming subject."""

import ast
import sys
import types
from dataclasses import replace

import numpy as np
import pytest
from sklearn import config_context

from selftests.helpers import build_case, get_release_python, run_command
from svc_conformance.artifacts.failure import create_failure
from svc_conformance.artifacts.script import generate_script
from svc_conformance.checks.context import create_context
from svc_conformance.checks.evaluation import run_properties
from svc_conformance.checks.known import DEFECTS
from svc_conformance.checks.registry import load_properties
from svc_conformance.engine.runner import adapt_witness, list_case_properties, run_case
from svc_conformance.remote.conversions import SETTINGS
from svc_conformance.subjects.capabilities import adapt_case
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.session import CallError
from svc_conformance.subjects.subject import Subject

PROBE_IDS = tuple(property_.id for property_ in load_properties() if property_.is_probe)
X = [[0, 1], [1, 3], [2, 0.5], [3, 3], [5, 1], [4, -2]]
GRAM = np.array(X) @ np.array(X).T
SPARSE_FORMS = {"X": ("stored_zeros", "csc_matrix"), "queries": ("unsorted", "csr_array")}
NONDEFAULT_FORMS = {
    "X": ("as_mixed_pandas",),
    "params": ("narrow_scalars",),
    "settings": tuple(SETTINGS),
}
TEXT_FORMS = {"X": ("as_documents",), "queries": ("as_documents",)}
PROBABILITY_PARAMS = {"probability": True, "random_state": 0}
CASES = {
    "probes": build_case(X, [0, 1, 2] * 2, X[:2], kernel="linear", probes=PROBE_IDS),
    "binary": build_case(
        X[:2], ["b'", 'a"\n'], X[:3], gamma="auto", forms={"y": ("as_list",)}, **PROBABILITY_PARAMS
    ),
    "sparse": build_case(
        X, [5, -1, 2] * 2, X, range(1, 7), kernel="poly", forms=SPARSE_FORMS, **PROBABILITY_PARAMS
    ),
    "settings": build_case(X, [0, 1] * 3, X, forms=NONDEFAULT_FORMS, probes=("score",), C=2.0),
    "rescaled": build_case(
        X, [0, 1] * 3, X, forms=TEXT_FORMS, kernel="callable_linear", probes=("rescaled",)
    ),
    "frame": build_case(X, [0, 1] * 3, X, forms={"X": ("as_pandas",)}, probes=("bad_queries",)),
    "bounded": build_case(X[:4], [0, 0, 1, 1], X, kernel="rbf", C=0.01),
    "nu": build_case(
        X, [0, 1] * 3, X, None, "NuSVC", {"params": ("numpy_scalars",)}, kernel="sigmoid"
    ),
    "precomputed": build_case(
        GRAM, [0, 1, 2] * 2, GRAM[:2], kernel="precomputed", class_weight={1: 2}
    ),
    "callable": build_case(X, [0, 1, 2] * 2, X, kernel="callable_rbf", break_ties=True, C=np.inf),
    "probabilities": build_case(
        X, [0, 1] * 3, X, kernel="rbf", probes=PROBE_IDS, **PROBABILITY_PARAMS
    ),
    "stopped": build_case(X, [0, 1] * 3, X, kernel="linear", max_iter=1),
}


def generate_scripts(case, subject):
    """Yield (assertion, standalone script) for each assertion of `case` on `subject`.

    Assertions without an error ratio, or with a call error, are skipped.
    """
    context = create_context(adapt_case(case, subject.profile), subject)
    for assertion in run_properties(context, list_case_properties(case)).assertions:
        if assertion.error_ratio is None or assertion.call_error:  # only a known defect raises here
            continue
        if isinstance(assertion.expected, str) and assertion.expected == "a result":
            assertion = replace(assertion, call_error=CallError(assertion.observed, "raised", ""))
        failure = create_failure(assertion, subject.profile, seed=0)
        yield assertion, generate_script(failure, assertion, context.session)


@pytest.fixture(scope="module")
def scripts_by_case(subject):
    return {name: list(generate_scripts(case, subject)) for name, case in CASES.items()}


def test_cases_cover_every_property(scripts_by_case):
    covered_ids = {
        assertion.property_id for scripts in scripts_by_case.values() for assertion, _ in scripts
    }
    # These assert nothing on a conforming subject, which rejects an infeasible nu at once and
    # returns no malformed result.
    vacuous_ids = {"infeasible_nu", "result_formats"}
    assert covered_ids == {property_.id for property_ in load_properties()} - vacuous_ids


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case_name", CASES)
def test_script_of_every_assertion_passes(case_name, scripts_by_case, monkeypatch):
    assert len(scripts_by_case[case_name]) > 40
    for assertion, script in scripts_by_case[case_name]:
        assert "svc_conformance" not in script
        module = types.ModuleType("script")
        monkeypatch.setitem(sys.modules, "script", module)  # so that its functions can be pickled
        tree = ast.parse(script, feature_version=(3, 6))
        with config_context():
            exec(compile(tree, f"the script of {assertion.property_id}", "exec"), vars(module))


@pytest.mark.usefixtures("scripts_by_case")
def test_definitions_sent_to_a_subject_parse_as_python_3_6(subject):
    for defect_id in DEFECTS:
        run_case(subject, adapt_witness(defect_id, subject))
    assert len(subject.process.sent_definitions) > 40
    for source in subject.process.sent_definitions.values():
        assert ast.parse(source, feature_version=(3, 6))


@pytest.mark.parametrize("release", ["0.24.2", "0.20.4"])
@pytest.mark.slow
@pytest.mark.network
def test_scripts_run_on_an_old_release(release, tmp_path):
    python = get_release_python(release)
    with Subject.connect(launch_subject(release)) as old_subject:
        passing_scripts = {
            assertion.property_id: script
            for assertion, script in generate_scripts(CASES["probabilities"], old_subject)
            if not assertion.is_failure
        }
    assert {"binary", "probability", "kkt", "pickled", "score", "wrapped"} <= set(passing_scripts)
    for property_id, script in passing_scripts.items():
        (tmp_path / f"test_{property_id}.py").write_text(script, "utf-8")
    code = "import glob, runpy; [runpy.run_path(f, run_name='__main__') for f in glob.glob('*.py')]"
    result = run_command(python, "-c", code, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
