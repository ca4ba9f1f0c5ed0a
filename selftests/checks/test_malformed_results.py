"""A malformed attribute or output fails `shapes`, and raises no exception in the suite."""

from dataclasses import replace

import pytest

from selftests.helpers import build_case
from svc_conformance.artifacts.failure import create_failure
from svc_conformance.artifacts.files import format_json
from svc_conformance.artifacts.hints import find_likely_mistakes
from svc_conformance.artifacts.message import format_failed_call, format_failure_message
from svc_conformance.artifacts.script import generate_script
from svc_conformance.checks.context import create_context
from svc_conformance.checks.evaluation import run_properties
from svc_conformance.checks.registry import load_properties
from svc_conformance.engine.runner import run_case
from svc_conformance.remote.estimators import ATTRIBUTES
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

pytestmark = pytest.mark.slow

# Each is an expression in `value`, the correct result as a dense array.
CORRUPTIONS = [
    "np.append(value, value)[None, None]",
    "np.concatenate([np.atleast_1d(value)] * 2 + [np.atleast_1d(value)[:1]])",
    "np.atleast_1d(value)[:0]",
    "'text'",
    "value.astype(complex)",
    "[[1], [1, 2]]",
    "{'key': 1}",
    "np.zeros(value.shape, 'i4, i4')",
]
METHODS = ["decision_function", "predict", "predict_proba", "predict_log_proba"]
# `cache_size` selects the corruption, so that one process serves every test, and the witnesses of
# known defects get correct results. Only the suite's own reads are corrupted, not scikit-learn's.
ADAPTER = """
import sys
import numpy as np
from sklearn import svm

def corrupt_value(value, expression):
    value = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
    return eval(expression, {"np": np, "value": value})

class CorruptingMixin:
    def __getattribute__(self, name):
        value = super().__getattribute__(name)
        index = int(super().__getattribute__("__dict__").get("cache_size", 0)) - 1000
        if index < 0 or sys._getframe(1).f_globals["__name__"] != "svc_calls":
            return value
        target, expression = TARGETS[index]
        if name != target:
            return value
        if callable(value):
            return lambda X: corrupt_value(value(X), expression)
        return corrupt_value(value, expression)

class SVC(CorruptingMixin, svm.SVC): pass
class NuSVC(CorruptingMixin, svm.NuSVC): pass
"""
RESULT_NAMES = [*ATTRIBUTES.split(), "coef_", *METHODS]
TARGETS = [(name, expression) for name in [*RESULT_NAMES, "_gamma"] for expression in CORRUPTIONS]
SIZE_CHECKS = {"coef_": "coef", "feature_names_in_": "fit-record"}  # these compare whole arrays
X = [0, 1, 2, 3, 4, 5]
Y = [0, 0, 1, 1, 2, 2]
PARAMS = {"kernel": "linear", "probability": True, "random_state": 0}
DUPLICATE_FORMS = {"X": ("duplicates", "csr_matrix")}
CASE_WITHOUT_DEFECTS = build_case(
    X, Y, [1, 4], forms={"X": ("as_pandas",)}, probes=("alone", "score"), **PARAMS
)
# Each of these makes known defects correct some attributes and outputs.
CASES_WITH_DEFECTS = [
    build_case(X, Y, [1, 4], forms=DUPLICATE_FORMS, **PARAMS),
    build_case(X, Y, [1, 4], [0, 0, 1, 1, 1, 1], **PARAMS),
    build_case(X, Y, [1, 4], estimator="NuSVC", class_weight={0: 2}, forms={"X": ("csr_matrix",)}),
    build_case(X, Y, [1, 4], kernel="linear", max_iter=0, forms={"X": ("csr_matrix",)}),
]


@pytest.fixture(scope="module")
def drop_in(tmp_path_factory):
    path = tmp_path_factory.mktemp("malformed") / "adapter.py"
    path.write_text(f"TARGETS = {TARGETS!r}\n{ADAPTER}")
    with Subject.connect(launch_subject(str(path))) as subject:
        yield subject


def run_corrupted_case(drop_in, case, name, expression):
    """Return the result of `case` on `drop_in`, with `expression` corrupting the result `name`.

    Also builds each failure's JSON, message and script, to verify that none of these steps raises.
    """
    result = run_case(
        drop_in, case.with_params(cache_size=1000 + TARGETS.index((name, expression)))
    )
    for assertion in result.get_failures():
        failure = create_failure(assertion, drop_in.profile, seed=0)
        find_likely_mistakes(result.context, assertion)
        assert format_json(failure)
        assert failure.check in format_failure_message(
            failure, *format_failed_call(result.context, assertion)
        )
        compile(generate_script(failure, assertion, result.context.session), "script", "exec")
    return result


def get_failed_checks(result):
    return {assertion.check for assertion in result.get_failures()}


@pytest.mark.parametrize("name", RESULT_NAMES)
def test_malformed_result_fails_the_shapes_check(drop_in, name):
    for expression in CORRUPTIONS:
        if (name, expression) != ("feature_names_in_", "value.astype(complex)"):  # cannot be cast
            result = run_corrupted_case(drop_in, CASE_WITHOUT_DEFECTS, name, expression)
            assert {"shapes", SIZE_CHECKS.get(name)} & get_failed_checks(result), expression


@pytest.mark.parametrize("name", [*RESULT_NAMES, "_gamma"])
def test_malformed_result_does_not_raise_with_known_defects(drop_in, name):
    for case in CASES_WITH_DEFECTS:
        for expression in CORRUPTIONS:
            assert run_corrupted_case(drop_in, case, name, expression).assertions


def test_malformed_attribute_fails_only_shapes_with_a_known_defect(drop_in):
    result = run_corrupted_case(drop_in, CASES_WITH_DEFECTS[0], "shape_fit_", CORRUPTIONS[1])
    assert get_failed_checks(result) == {"shapes"}
    assert [assertion.defect for assertion in result.known_defects] == ["duplicate-entries"]


def test_error_in_a_property_propagates_if_results_are_well_formed(drop_in):
    broken_property = replace(load_properties()[0], function=lambda svc: svc.intercept_.value[99])
    with pytest.raises(IndexError):
        run_properties(create_context(CASE_WITHOUT_DEFECTS, drop_in), [broken_property])
