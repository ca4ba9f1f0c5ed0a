"""The reference's public API, on models that scikit-learn fitted."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.svm import SVC, NuSVC

from selftests.helpers import run_command
from svc_conformance import reference

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", laplacian_kernel])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_decisions_and_labels_match_scikit_learn(container, kernel, n_classes):
    X, y = load_iris(return_X_y=True)
    X = container(X[y < n_classes] - 2)
    y = y[y < n_classes]
    svc = NuSVC(kernel=kernel, break_ties=True).fit(X, y)
    model = reference.from_estimator(svc, X)
    value, bound = reference.decision_function(model, X)
    assert (abs(svc.decision_function(X) - value) <= bound).all()
    assert np.median(bound) < 1e-8
    assert (reference.predict(model, X, break_ties=True) == svc.predict(X)).all()


def test_precomputed_probabilities_match_scikit_learn():
    X, y = load_iris(return_X_y=True)
    svc = SVC(kernel="precomputed", probability=True, random_state=0).fit(X @ X.T, y)
    value, bound = reference.predict_proba(reference.from_estimator(svc), X @ X.T)
    assert (abs(svc.predict_proba(X @ X.T) - value) <= bound).all()
    assert bound.max() < 1e-9


def test_coef_matches_scikit_learn():
    X, y = load_iris(return_X_y=True)
    svc = SVC(kernel="linear").fit(X, y == 0)
    value, bound = reference.coef(reference.from_estimator(svc))
    assert (abs(svc.coef_ - value) <= bound).all()


def test_zero_votes_for_the_second_class_in_predict_and_the_first_in_ovr():
    model = reference.from_estimator(SVC(kernel="linear").fit([[-1], [1], [3]], [0, 1, 2]))
    assert reference.predict(model, [[0]]) == [1]
    assert reference.predict(model, [[0]], break_ties=True) == [0]


def test_break_ties_defaults_to_the_estimator_setting():
    svc = SVC(kernel="linear", break_ties=True).fit([[-1], [1], [3]], [0, 1, 2])
    model = reference.from_estimator(svc)
    assert reference.predict(model, [[0]]) == svc.predict([[0]]) == [0]
    assert reference.predict(model, [[0]], break_ties=False) == [1]
    assert reference.model.predict(model, np.zeros((1, 1))) == [0]


def test_shape_defaults_to_the_estimator_setting():
    X = np.arange(4.0)[:, None]
    svc = SVC(gamma=1, decision_function_shape="ovo").fit(X, range(4))
    model = reference.from_estimator(svc)
    np.testing.assert_allclose(
        reference.decision_function(model, X).value, svc.decision_function(X), atol=1e-14
    )
    assert reference.model.decision_function(model, X).shape == (4, 6)
    assert reference.decision_function(model, X, "ovr").value.shape == (4, 4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["poly", laplacian_kernel])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_explanation_intermediate_values_reproduce_the_outputs(container, kernel, n_classes):
    X = container(np.random.default_rng(0).normal(size=(40, 3)))
    svc = SVC(kernel=kernel, probability=True, decision_function_shape="ovo", random_state=0)
    svc.fit(X, np.arange(40) % n_classes)
    steps = reference.explain_decision(reference.from_estimator(svc, X), X[7])
    first, second = steps.pairs.T
    sums = steps.kernel_sums[first, second] + steps.kernel_sums[second, first] + steps.intercepts
    for values in (sums, steps.pair_values.value):
        np.testing.assert_allclose(values, svc.decision_function(X[7:8]).ravel(), atol=1e-12)
    np.testing.assert_array_equal(steps.pair_winners, np.where(sums > 0, first, second))
    np.testing.assert_allclose(steps.probabilities.value, svc.predict_proba(X[7:8])[0])
    assert steps.label == svc.predict(X[7:8])[0]
    if n_classes == 2:
        assert abs(steps.pair_probabilities[0] - steps.probabilities.value[1]) < 0.005
    else:
        scores = svc.set_params(decision_function_shape="ovr").decision_function(X[7:8])[0]
        np.testing.assert_allclose(
            [steps.scores.value, steps.votes + steps.confidences], [scores] * 2
        )


@pytest.mark.parametrize("break_ties", [False, True])
def test_closest_pair_equals_the_result_of_an_exhaustive_search(break_ties):
    rng = np.random.default_rng(0)
    for intercept in rng.normal(size=(100, 15)):
        vectors = np.zeros((6, 1))  # so that the pair values are the intercepts
        parameters = (reference.Kernel("linear"), np.arange(6), vectors, np.ones(6, int))
        model = reference.Model(*parameters, np.ones((5, 6)), intercept, break_ties=break_ties)
        steps = reference.explain_decision(model, [0])
        changes = []
        for pair in np.argsort(abs(intercept)):
            flipped = np.where(np.arange(15) == pair, -1e-300 * intercept, intercept)
            (label,) = reference.predict(replace(model, intercept=flipped), [[0]])
            if label != steps.label:
                changes.append((pair, label))
        assert (steps.closest_pair, steps.alternative_class) == [*changes, (None, None)][0]


def test_explanation_accepts_exactly_one_row_in_any_container():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = reference.from_estimator(SVC(gamma=1).fit(X, y))
    for row in (X.iloc[70], X.iloc[70:71], X.iloc[70].tolist(), sparse.csr_array(X)[70]):
        assert reference.explain_decision(model, row).features.tolist() == X.iloc[70].tolist()
    with pytest.raises(ValueError, match="one query, but it has 2 rows"):
        reference.explain_decision(model, X[:2])
    with pytest.raises(ValueError, match="columns of X"):
        reference.explain_decision(model, X.iloc[70][::-1])


def test_invalid_arguments_raise_errors_that_name_the_cause():
    svc = SVC().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="fitted"):
        reference.from_estimator(SVC())
    with pytest.raises(ValueError, match="training data"):
        reference.from_estimator(svc)
    with pytest.raises(ValueError, match="1 features, X has 2"):
        reference.predict(reference.from_estimator(svc, [[0], [1]]), [[0, 1]])


def test_nan_mismatched_data_and_unconverted_estimators_are_rejected():
    X, y = load_iris(return_X_y=True, as_frame=True)
    svc = SVC().fit(X, y)
    model = reference.from_estimator(svc, X)
    with pytest.raises(ValueError, match="columns of X"):
        reference.predict(model, X[X.columns[::-1]])
    with pytest.raises(ValueError, match="NaN"):
        reference.predict(model, [[1, 2, np.nan, 4]])
    for other_X in (X.iloc[:, :3], X.iloc[:100], X * 2):
        with pytest.raises(ValueError, match="not the training data"):
            reference.from_estimator(svc, other_X)
    for method in (reference.predict, reference.decision_function, reference.predict_proba):
        with pytest.raises(TypeError, match="from_estimator"):
            method(svc, X)


def test_reference_imports_without_test_frameworks_or_scikit_learn(tmp_path):
    """The modules are blocked, since SciPy puts pytest in `sys.modules` if it is installed."""
    code = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "hypothesis", "pytest"]))
import svc_conformance.reference
print(*sys.modules)
"""
    result = run_command(sys.executable, "-c", code, cwd=tmp_path)
    assert "svc_conformance.reference.decision" in result.stdout.split(), result.output
