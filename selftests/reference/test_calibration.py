"""The calibration reference agrees with scikit-learn, and its bounds hold and are small."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC

from svc_conformance.reference import FLOAT32, FLOAT64, Bounded
from svc_conformance.reference.bounds.calibration import (
    compute_bounded_calibration,
    compute_bounded_member,
    find_possible_calibrated_classes,
)
from svc_conformance.reference.calibration import compute_member_probabilities
from svc_conformance.remote.calibrators import compute_member_response, read_calibration

pytestmark = pytest.mark.filterwarnings("ignore")
METHODS = ["sigmoid", "isotonic", "temperature"]
QUERIES = np.random.default_rng(1).normal(size=(200, 2)) * 3


def fit_calibrated_svc(method, n_classes, ensemble=False, **params):
    """Return `(model, responses, calibrations)` for a calibrated `SVC(**params)`.

    `model` is fitted with `method` and `ensemble` on `n_classes` classes. The two lists have each
    member classifier's output for QUERIES, and its `Calibration`.
    """
    y = np.arange(60) % n_classes
    X = np.random.default_rng(0).normal(size=(60, 2)) + y[:, None]
    model = CalibratedClassifierCV(SVC(**params), method=method, ensemble=ensemble, cv=2)
    indices = range(len(model.fit(X, np.array(list("abcd"))[y]).calibrated_classifiers_))
    responses = [compute_member_response(model, index, QUERIES) for index in indices]
    return model, responses, [read_calibration(model, index) for index in indices]


def create_calibration(method, parameters, n_classes):
    return {
        "method": method,
        "response_method": "decision_function",
        "parameters": np.array(parameters, float),
        "class_indices": np.arange(n_classes),
        "n_classes": n_classes,
    }


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {}),
        (4, {"ensemble": True}),
        (3, {"decision_function_shape": "ovo"}),
        (2, {"probability": True, "random_state": 0}),
        (3, {"probability": True, "random_state": 0}),
    ],
)
def test_reference_matches_scikit_learn_within_a_small_bound(method, n_classes, options):
    model, responses, calibrations = fit_calibrated_svc(method, n_classes, **options)
    exact_responses = [Bounded(response, 0 * response) for response in responses]
    expected = compute_bounded_calibration(exact_responses, calibrations, FLOAT64)
    assert (abs(model.predict_proba(QUERIES) - expected.value) <= expected.bound).all()
    assert expected.bound.max() < 1e-13
    predicted = model.classes_.searchsorted(model.predict(QUERIES))
    possible = find_possible_calibrated_classes(expected)
    assert possible[np.arange(len(QUERIES)), predicted].all()
    assert np.mean(possible.sum(axis=1) == 1) > 0.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("error", [1e-9, 1e-3, 1.0])
def test_bound_covers_perturbed_responses_and_is_nearly_attained(method, n_classes, error):
    _, (response,), (calibration,) = fit_calibrated_svc(method, n_classes)
    expected, bound = compute_bounded_member(
        Bounded(response, np.full_like(response, error)), calibration, FLOAT64
    )
    rng = np.random.default_rng(2)
    perturbed = [response + error * rng.choice([-1, 1], response.shape) for _ in range(20)]
    errors = abs(
        np.array([compute_member_probabilities(r, calibration) for r in perturbed]) - expected
    )
    assert 0.9 < (errors / bound).max() <= 1


def test_float32_bound_covers_a_float32_sigmoid():
    _, (response,), (calibration,) = fit_calibrated_svc("sigmoid", 3)
    slopes, offsets = calibration["parameters"].astype("f4").T
    weights = 1 / (1 + np.exp(slopes * response.astype("f4") + offsets))
    expected, bound = compute_bounded_member(Bounded(response, 0 * response), calibration, FLOAT32)
    assert (abs(weights / weights.sum(axis=1, keepdims=True) - expected) <= bound).all()
    assert bound.max() < 1e-4


def test_zero_weights_give_uniform_probabilities_with_a_wide_bound_at_a_threshold():
    calibration = create_calibration("isotonic", [[[0, 1], [0, 1]]] * 3, 3)
    scores = np.array([[-1.0, -1, -1], [0, -1, -1]])
    expected, bound = compute_bounded_member(
        Bounded(scores, 0 * scores + 1e-9), calibration, FLOAT64
    )
    assert (expected == 1 / 3).all()
    assert bound[0].max() < 1e-15
    np.testing.assert_allclose(bound[1], [2 / 3, 1 / 3, 1 / 3])


def test_non_finite_response_gives_an_infinite_bound():
    calibration = create_calibration("sigmoid", [[-1, 0]], 2)
    response = Bounded(np.array([np.nan, 0, 0]), np.array([0, np.inf, 0]))
    bound = compute_bounded_member(response, calibration, FLOAT64).bound
    assert np.isfinite(bound).all(axis=1).tolist() == [False, False, True]
