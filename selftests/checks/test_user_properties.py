"""A user's property runs as written, and a mistake in it is never charged to the subject."""

import sys
import textwrap
from dataclasses import replace

import numpy as np
import pytest

from selftests.helpers import build_case, build_default_design, get_release_python, run_command
from svc_conformance.checks import build_call
from svc_conformance.checks.outcomes import PropertyError
from svc_conformance.checks.property_files import load_property_files
from svc_conformance.checks.registry import PROPERTIES, load_properties
from svc_conformance.engine.runner import run_case, run_case_with_retry
from svc_conformance.engine.shrinker import build_failure_report
from svc_conformance.errors import InconclusiveError
from svc_conformance.expressions.expression import build_constant
from svc_conformance.strategies.families import load_families
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import DEFAULT_TIMEOUT, Subject

PREAMBLE = "import numpy as np, pytest; from svc_conformance.checks import *\n"
CASE = build_case([0, 1, 2, 4], [0, 1, 2, 2], [0.5, 3], kernel="linear")


@pytest.fixture
def load_source(tmp_path, monkeypatch):
    """Yield a function that loads source text as `mine.py`, and returns its properties.

    PREAMBLE shares the first line, which is empty in a triple-quoted source.
    """
    built_in_ids = {property_.id for property_ in load_properties()}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load_file(source):
        (tmp_path / "mine.py").write_text(PREAMBLE + textwrap.dedent(source).removeprefix("\n"))
        load_property_files(["mine.py"])
        return [property_ for name, property_ in PROPERTIES.items() if name not in built_in_ids]

    yield load_file
    for name in PROPERTIES.keys() - built_in_ids:
        del PROPERTIES[name]
    load_properties.cache_clear()


def run_properties_on_case(subject, properties, case=CASE):
    case = replace(case, probes=tuple(property_.id for property_ in properties))
    return run_case_with_retry(subject, case, properties, DEFAULT_TIMEOUT)


def build_report(subject, properties):
    result = run_properties_on_case(subject, properties)
    (failure,) = result.get_failures()
    return build_failure_report(result.context, failure, seed=0)


@pytest.mark.parametrize(
    ("statement", "expected_lines"),
    [
        ("assert len(model.classes_) == len(X)", ["len(model.classes_) = 3", "len(X) = 4"]),
        ("assert np.allclose(X[0], X[1])", ["X[0] = [0.0]", "X[1] = [1.0]"]),
        ("assert (y == y[::-1]).all(), 'asymmetric'", ["y[::-1] = [2, 2, 1, 0]", "asymmetric"]),
        ("assert all(label < 2 for label in y)", ["label = 2"]),
        ("assert len(y) > 9 and y[9] > 0", ["len(y) = 4"]),
        ("np.testing.assert_allclose(X[1], X[2])", ["X[2] = [2.0]", "Not equal to tolerance"]),
        ("assert model.C == pytest.approx(2)", ["model.C = 1.0"]),
        ("with pytest.raises(ValueError): model.predict(X)", ["DID NOT RAISE"]),
    ],
)
def test_failure_shows_the_line_and_the_compared_values(
    statement, expected_lines, subject, load_source
):
    properties = load_source(f"@estimator_property\ndef test_a(model, X, y):\n    {statement}")
    message = build_report(subject, properties).message
    assert all(line in message for line in ["mine.py, line 4: ", *expected_lines]), message


@pytest.mark.parametrize(
    ("statement", "expected_ratio"),
    [
        ("assert len(X) == 4", 0),
        ("np.testing.assert_array_equal(X, X)", 0),
        ("with pytest.raises(ValueError): model.predict([])", 0),
        ("if len(X) > 9: raise AssertionError", 0),
        ("if len(X) > 9: assert X[9] == 0", None),
        ("model.predict(X)", None),
        ("with pytest.raises(ValueError): np.allclose(X, np.ones((3, 3)))", 0),
        ("assert [row for row in X if row > 1]; return True", 0),
        ("assert len(X); pytest.skip()", None),
    ],
)
def test_case_is_decided_only_if_an_assertion_could_fail(
    statement, expected_ratio, subject, load_source
):
    properties = load_source(f"@estimator_property\ndef test_a(model, X):\n    {statement}")
    assert run_properties_on_case(subject, properties).error_ratios["a"] == expected_ratio


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("model.n_suport_", r"AttributeError: .*n_suport_.*\(mine.py, line 4\)"),
        ("model.predict('text')", r"ValueError: .*\(mine.py, line 4\)"),
        ("raise SystemExit(0)", r"SystemExit: 0 \(mine.py, line 4\)"),
        ("import os; os._exit(3)", r"it crashed: exit status 3 \(mine.py, line 2\)"),
    ],
)
def test_exception_is_a_property_error_instead_of_a_failure(
    statement, reason, subject, load_source
):
    properties = load_source(f"@estimator_property\ndef test_a(model):\n    {statement}")
    assert not run_case(subject, CASE, properties).get_failures()
    with pytest.raises(PropertyError, match=f"property 'a' is broken: {reason}"):
        run_properties_on_case(subject, properties)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("assert (len(y) < 0, 'message')", "tuple is always true"),
        ("assert (label < 0 for label in y)", "generator is always true"),
        ("assert [label < 0 for label in y]", "list is always true"),
        ("assert np.all(label < 0 for label in y)", "use the built-in all"),
        ("assert y.size and (y < 0).all", "`all` is always true"),
        ("assert not np.isnan(y).any", "`any` is always true"),
        ("assert pytest.approx(y[0], 0)", "has no truth value"),
        ("assert np.testing.assert_allclose(y, y)", "returns None"),
        ("assert y.size; np.allclose(y, -1)", "is discarded"),
        ("assert y.size; y.size == 0", "is discarded"),
        ("assert y.size; (y < 0).all()", "is discarded"),
        ("pytest.raises(ValueError)", "outside a `with`"),
        ("assert y.size; return y.size == 0", "return value False"),
        ("assert y.size; return y > 0", "return value False"),
    ],
)
@pytest.mark.filterwarnings("ignore:assertion is always true")
def test_invalid_assertion_is_a_property_error(statement, reason, subject, load_source):
    properties = load_source(f"@estimator_property\ndef test_a(y):\n    {statement}")
    with pytest.raises(PropertyError, match=reason):
        run_properties_on_case(subject, properties)


def test_invalid_assertion_in_for_all_is_reported_with_its_line(subject, load_source):
    properties = load_source("""
        @for_all(sample_cases(), "a")
        def test_a(svc):
            assert (svc.classes_.value < 0).all
    """)
    with pytest.raises(PropertyError, match=r"always true.*\(mine.py, line 4\)"):
        run_properties_on_case(subject, properties)


@pytest.mark.parametrize(
    "decorators",
    ["@pytest.mark.skip\n@estimator_property", "@estimator_property\n@pytest.mark.xfail"],
)
def test_unsupported_mark_is_a_property_error(decorators, subject, load_source):
    properties = load_source(f"{decorators}\ndef test_a(y):\n    assert y.size == 0")
    with pytest.raises(PropertyError, match=r"pytest.mark.\w+ is not supported"):
        run_properties_on_case(subject, properties)


def test_helper_registered_by_a_decorator_runs_in_the_subject(subject, load_source):
    properties = load_source("""
        CHECKS = []

        def register_check(function):
            CHECKS.append(function)

        @register_check
        def assert_empty(y):
            assert y.size == 0

        @estimator_property
        def test_a(y):
            assert y.ndim == 1
            for check in CHECKS:
                check(y)
    """)
    assert "y.size = 4" in build_report(subject, properties).message


@pytest.mark.parametrize(("helper", "expected_ratio"), [("require_rows", 0), ("count_rows", None)])
def test_explicit_failure_in_an_unused_helper_decides_no_case(
    helper, expected_ratio, subject, load_source, tmp_path
):
    module = f"helpers_of_{helper}"  # unique, since modules stay imported
    (tmp_path / f"{module}.py").write_text(
        "def count_rows(X): return len(X)\n"
        "def reject_rows(): raise AssertionError\n"
        "def require_rows(X): return len(X) or reject_rows()"
    )
    properties = load_source(f"""
        from {module} import {helper} as call_helper

        @estimator_property
        def test_a(X):
            call_helper(X)
    """)
    assert run_properties_on_case(subject, properties).error_ratios["a"] == expected_ratio


def test_helpers_and_pytest_tests_need_no_decorator(load_source):
    properties = load_source("""
        @pytest.fixture
        def model(): pass
        def test_with_fixture(model): pass
        def test_without_arguments(): pass
        def test_helper(X): pass

        @estimator_property
        def test_a(X):
            test_helper(X)
    """)
    assert len(properties) == 1


def test_argument_mutations_are_isolated_between_properties(subject, load_source):
    properties = load_source("""
        import sklearn

        @estimator_property
        def test_a(model, X, y, queries):
            X[:] = y[:] = queries[:] = model.dual_coef_[:] = model.intercept_[:] = 7
            sklearn.set_config(assume_finite=True)
            assert model.set_params(kernel="rbf")

        @estimator_property
        def test_b(model, X, y, queries):
            assert (X[0], y[0], queries[0], model.kernel) == (0, 0, 0.5, "linear")
            assert not sklearn.get_config()["assume_finite"]
    """)
    result = run_properties_on_case(subject, [*properties, PROPERTIES["one_vs_one"]])
    assert not result.get_failures()
    assert None not in map(result.error_ratios.get, ["a", "b", "one-vs-one"])


MODULE_FEATURES_SOURCE = """
    import collections as containers
    from copy import deepcopy as clone_model
    from hypothesis import given, strategies as st
    from {package}.scaling import scale_rows
    try:
        from math import no_such_function as floor
    except ImportError:
        from math import floor
    LOW, HIGH = 1, 2
    FACTORS: dict[str, int] = dict()
    FACTORS["rows"] = HIGH
    X = to_dense = "the script and the suite have these names too"

    class Box(containers.namedtuple("Box", "value")):
        def get_value(self) -> np.typing.NDArray:
            return self.value

    @given(st.integers())
    def test_unrelated(number):
        pass

    @estimator_property(kernel=["linear"])
    def test_a(model, queries, tolerance=1e-9):
        assert len(X + to_dense) > floor(LOW)
        assert model.intercept_ == pytest.approx(clone_model(model).intercept_, abs=tolerance)
        with pytest.raises(ValueError):
            model.predict(np.zeros((1, 5)))
        scaled = scale_rows(Box(queries).get_value(), FACTORS["rows"])
        assert scaled.max() == pytest.approx(7)

    if __name__ == "__main__":
        raise SystemExit(0)
"""


def assert_module_features_work(subject, python, load_source, directory):
    package = directory / f"package_{directory.name}"  # unique, since modules stay imported
    package.mkdir()
    (package / "__init__.py").write_text("def multiply(a, b):\n    return a * b")
    (package / "scaling.py").write_text("from . import multiply as scale_rows")
    properties = load_source(MODULE_FEATURES_SOURCE.format(package=package.name))
    report = build_report(subject, properties)
    assert "scaled.max() = 6.0" in report.message
    assert "svc_conformance" not in report.script
    assert "hypothesis" not in report.script
    (directory / "elsewhere").mkdir()
    for name, script in [("fails", report.script), ("passes", report.script.replace("(7)", "(6)"))]:
        (directory / "elsewhere" / name).write_text(script)
        result = run_command(python, name, cwd=directory / "elsewhere")
        assert ("AssertionError" in result.stderr) == bool(result.returncode) == (name == "fails")


@pytest.mark.slow
def test_imports_constants_classes_and_local_modules_work_in_subject_and_script(
    subject, load_source, tmp_path
):
    assert_module_features_work(subject, sys.executable, load_source, tmp_path)


@pytest.mark.slow
@pytest.mark.network
def test_old_subject_without_pytest_runs_the_same_file(load_source, tmp_path):
    python = get_release_python("0.19.2")
    with Subject.connect(launch_subject("0.19.2")) as old_subject:
        assert_module_features_work(old_subject, python, load_source, tmp_path)


def test_property_can_use_the_reference(subject, load_source):
    properties = load_source("""
        from svc_conformance import reference

        @estimator_property
        def test_a(model, X, queries):
            expected = reference.predict(reference.from_estimator(model, X), queries)
            assert (model.predict(queries) == expected).all()
    """)
    assert run_properties_on_case(subject, properties).error_ratios["a"] == 0


def test_property_with_a_built_in_name_gets_a_prefix(load_source):
    (property_,) = load_source("@estimator_property\ndef test_kkt(X):\n    assert X.size")
    assert (property_.id, property_.check) == ("user.kkt", "user.kkt")
    assert PROPERTIES["kkt"].is_built_in


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def test_a(model): pass", "mine.py defines no property"),
        ("def test_a(:", r"SyntaxError: .*\(mine.py, line 2\)"),
        ("import no_such_module", r"no_such_module.*line 2\); install it"),
        ("@estimator_property\ndef test_a(modle): pass", "unknown argument 'modle'.*line 3"),
        ("@estimator_property\ndef test_a(X): yield", "neither a generator"),
        ("@estimator_property\ndef test_a(X): pass\ndef test_a(): pass", "test_a twice"),
        ("@estimator_property\ndef test_a(X): pass\ndef test_b(X): pass", "test_b .* not run"),
        ("class A:\n @estimator_property\n def test_a(X): pass", "at the top level"),
        ("estimator_property(kernel='rfb')", "kernel must be among"),
        ("estimator_property(min_classes=4, max_classes=3)", "at least min_classes"),
        ("estimator_property(sprase=True)", "'sprase' is neither"),
        ("estimator_property(C=-1)", "C"),
        ("estimator_property(C=1, nu=0.5)", "no estimator and kernel"),
        ("for_all(sample_cases(), 'a', 'predcit')", "unknown feature 'predcit'.*line 2"),
        ("for_all(sample_cases(), 'a', 'ovo or ovt')", "unknown feature 'ovt'"),
        ("@for_all(sample_cases(), '../a')\ndef test_a(svc): pass", "an id or a check must"),
    ],
)
def test_invalid_file_is_rejected_with_its_cause(source, reason, load_source):
    with pytest.raises(InconclusiveError, match=reason):
        load_source(source)


@pytest.mark.parametrize(
    ("options", "is_expected"),
    [
        ("", lambda case: not case.forms and case.sample_weight is None and case.y.dtype == int),
        ("kernel='precomputed'", lambda case: case.kernel == "precomputed"),
        (
            "kernel='callable', max_classes=2",
            lambda case: case.is_callable and len(case.classes) == 2,
        ),
        ("sparse=True, weighted=True", lambda case: case.is_sparse() and case.sample_weight.all()),
        ("labels='string', family='lattice'", lambda case: case.y.dtype.kind == "U"),
        (
            "probability=True, C=2",
            lambda case: case.params["probability"] and case.params["C"] == 2,
        ),
        ("break_ties=True", lambda case: case.params["break_ties"]),
    ],
)
def test_decorator_options_filter_cases(options, is_expected, load_source):
    (property_,) = load_source(f"@estimator_property({options})\ndef test_a(X): pass")
    plain_cases = property_.plain_cases
    families = plain_cases.select_families(load_families())
    rows = plain_cases.restrict_rows(build_default_design()[:30], families)
    cases = list(filter(None, map(plain_cases.draw_case, rows)))
    assert len(cases) >= 3
    assert all(map(is_expected, cases))


def test_for_all_accepts_a_plain_assert(subject, load_source):
    properties = load_source("""
        @for_all(sample_cases(), "few")
        def test_few(svc):
            assert svc.n_classes < 3
    """)
    message = build_report(subject, properties).message
    assert "mine.py, line 4: assert svc.n_classes < 3\n  values    svc.n_classes = 3" in message
    assert (
        run_properties_on_case(subject, properties, build_case([0, 1], [0, 1])).error_ratios["few"]
        == 0
    )


def test_typo_in_a_remote_helper_is_reported_with_its_line(subject, load_source):
    properties = load_source("""
        def count_vectors(model):
            # A comment, which the subject does not receive.
            return model.n_suport_.sum()

        @for_all(sample_cases(), "count")
        def test_count(svc):
            assert_equal(svc.call_remote(count_vectors, svc.fitted), 3)
    """)
    assert not run_case(subject, CASE, properties).get_failures()
    with pytest.raises(PropertyError, match=r"n_suport_' \(mine.py, line 4\)"):
        run_properties_on_case(subject, properties)
    # The same holds for a property that is added to one of the suite's own files.
    with pytest.raises(PropertyError, match="line 4"):
        run_properties_on_case(subject, [replace(properties[0], is_external=False, group="life")])


def test_remote_helper_can_use_an_aliased_import(subject, load_source):
    properties = load_source("""
        from copy import deepcopy as clone_model
        from svc_conformance.remote.estimators import to_ndarray as convert_to_array

        def get_copied_classes(model):
            return convert_to_array(clone_model(model).classes_)

        @for_all(sample_cases(), "copy")
        def test_copy(svc):
            assert_equal(svc.call_remote(get_copied_classes, svc.fitted), svc.classes_)
    """)
    assert run_properties_on_case(subject, properties).error_ratios["copy"] == 0


@pytest.mark.parametrize("operator", ["!=", "==", "<"])
def test_expression_comparison_is_a_property_error(operator, subject, load_source):
    properties = load_source(f"""
        @for_all(sample_cases(), "a")
        def test_a(svc):
            assert svc.predict() {operator} svc.classes_[:2]
    """)
    with pytest.raises(PropertyError, match=r"use its .value.*\(mine.py, line 4\)"):
        run_properties_on_case(subject, properties)


def test_expressions_support_arithmetic_and_numpy_comparisons():
    values = build_constant(np.array([1.0, -2.0]))
    assert (values + 0).value.tolist() == [1, -2]
    assert (1 - abs(values) ** 2 / 2).value.tolist() == [0.5, -1]
    assert (np.array([2, 1]) @ values).value == 0
    assert np.array_equal(values, build_call(np.negative, -values))
