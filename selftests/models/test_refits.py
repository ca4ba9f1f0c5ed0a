"""`check --baseline-model` passes two fits if and only if they agree within tolerance."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, load_wine
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, NuSVC

from selftests.helpers import run_cli
from selftests.models.helpers import assert_verdict, check_model_in_process, save_model
from svc_conformance.artifacts.summary import format_model_summary

pytestmark = pytest.mark.filterwarnings("ignore")
IRIS = load_iris(return_X_y=True)
WINE = load_wine(return_X_y=True)
CANCER = load_breast_cancer(return_X_y=True)
DIABETES = load_diabetes(return_X_y=True)
DIGITS = load_digits(return_X_y=True)
IS_3_OR_8 = np.isin(DIGITS[1], [3, 8])
TWO_DIGITS = DIGITS[0][IS_3_OR_8], DIGITS[1][IS_3_OR_8]


@pytest.fixture
def check_refit(subject, tmp_path):
    return partial(check_model_in_process, subject, tmp_path)


def fit_clone(model, X, y):
    return clone(model).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(SVC(kernel="linear"), ensemble=False),
        CalibratedClassifierCV(SVC(kernel="linear"), method="isotonic"),
        BaggingClassifier(SVC(kernel="linear"), 3, bootstrap=False),
        SVC(kernel="linear", break_ties=True),
    ],
    ids=["sigmoid", "isotonic", "bagging", "break_ties"],
)
def test_ambiguous_vote_does_not_exempt_permuted_labels(model, check_refit):
    X = np.tile(np.eye(3), (5, 1))  # each row lies on the boundary of the other two classes
    y = np.arange(15) % 3
    result = check_refit(fit_clone(model, X, (y + 1) % 3), X, fit_clone(model, X, y))
    assert_verdict(result, "does not conform", "15 of 15 labels flip", "15 of 15 queries get")


def test_score_difference_from_an_ambiguous_vote_is_exempt(check_refit):
    X = np.tile(np.eye(3), (5, 1))
    old = BaggingClassifier(SVC(kernel="linear"), 2, bootstrap=False).fit(X, np.arange(15) % 3)
    new = fit_clone(old, X, np.arange(15) % 3)
    for model, shift in [(old, -1e-6), (new, 1e-6)]:
        for svc in model.estimators_:
            svc.intercept_ = svc._intercept_ = svc.intercept_ + shift
    assert abs(new.decision_function(X) - old.decision_function(X)).max() > 0.9
    assert_verdict(check_refit(new, X, old), "conforms", "15 of the", "rows undecided")


def test_permuted_labels_with_near_zero_decision_values_are_inconclusive(check_refit):
    X = IRIS[0] / 1000
    y = IRIS[1]
    model = SVC(kernel="linear")
    result = check_refit(fit_clone(model, X, (y + 1) % 3), X, fit_clone(model, X, y))
    assert_verdict(result, "could not tell", "150 of 150 labels flip", "too many labels flip")


@pytest.mark.parametrize(
    ("old", "new", "data"),
    [
        (SVC(kernel="linear"), SVC(kernel="linear", C=3), (IRIS[0] / 1000, IRIS[1])),
        (SVR(C=1e-4, epsilon=0), SVR(C=1e-3, epsilon=0), (DIABETES[0], DIABETES[1] / 1e5)),
    ],
    ids=["classifier", "regressor"],
)
def test_tolerance_above_the_output_spread_is_inconclusive(old, new, data, check_refit):
    result = check_refit(new.fit(*data), data[0], old.fit(*data))
    assert_verdict(result, "could not tell", "much of its own spread")


@pytest.mark.parametrize("has_data", [False, True])
@pytest.mark.parametrize("old", [SVC(kernel="linear"), SVC(C=10, gamma=0.1)], ids=["linear", "rbf"])
def test_fits_that_agree_only_on_support_vectors_do_not_conform(old, has_data, check_refit):
    new = SVC(C=10, gamma=1).fit(*TWO_DIGITS)
    result = check_refit(new, TWO_DIGITS[0] if has_data else None, old.fit(*TWO_DIGITS))
    assert_verdict(result, "does not conform")


WORDS = np.random.default_rng(0).choice([f"w{i}" for i in range(40)], (30, 8))
DOCUMENTS = [" ".join(words) for words in WORDS]
CATEGORIES = pd.DataFrame(WORDS[:, :5], columns=list("abcde")).map(lambda word: f"c{word[-1]}")


@pytest.mark.parametrize(
    ("steps", "change", "rows"),
    [
        ([TfidfVectorizer(), SVC(C=100, gamma=4)], {"svc__gamma": 2.5}, DOCUMENTS),
        ([TfidfVectorizer(), SVC(C=100)], {"tfidfvectorizer__ngram_range": (1, 2)}, DOCUMENTS),
        ([TfidfVectorizer(), SVR(C=100, gamma=4)], {"svr__gamma": 2.5}, DOCUMENTS),
        ([OneHotEncoder(), SVC(C=100, gamma=0.8)], {"onehotencoder__drop": "first"}, CATEGORIES),
    ],
    ids=["kernel", "vectorizer", "regressor", "encoder"],
)
def test_text_models_that_agree_only_on_training_rows_do_not_conform(
    steps, change, rows, check_refit
):
    labels = np.arange(30) % 2
    old = fit_clone(make_pipeline(*steps), rows, labels)
    new = clone(old).set_params(**change).fit(rows, labels)
    assert abs(new.predict(rows) - old.predict(rows)).max() < 0.005
    assert_verdict(check_refit(new, rows, old), "does not conform", "mixed")
    assert_verdict(check_refit(fit_clone(old, rows[::-1], labels[::-1]), rows, old), "conforms")


def test_outlier_does_not_increase_regressor_tolerance(check_refit):
    X, y = DIABETES
    old = SVR(kernel="linear", C=0.01, epsilon=1e-3).fit(X, y / 1e4)
    new = clone(old).fit(X, y / 1e4 + 0.002)
    result = check_refit(new, np.vstack([X[:150], 1e6 * X[:1]]), old)
    assert result.verdict != "conforms", format_model_summary(result)


def test_refit_without_data_conforms_only_for_an_invertible_pipeline(check_refit):
    documents = ["red red wine", "white wine", "dry red", "sweet white wine"]
    for model, X, y, verdict in [
        (make_pipeline(StandardScaler(), SVC()), *WINE, "conforms"),
        (OneVsRestClassifier(SVC()), *IRIS, "could not tell"),
        (make_pipeline(TfidfVectorizer(), SVC()), documents, [0, 1] * 2, "could not tell"),
    ]:
        result = check_refit(fit_clone(model, X[::-1], y[::-1]), None, fit_clone(model, X, y))
        assert_verdict(result, verdict, *["pass --data"] * (verdict != "conforms"))


@pytest.mark.parametrize("shift", [900, 1])
def test_target_offset_does_not_increase_regressor_tolerance(shift, check_refit):
    X, y = DIABETES
    old = SVR(C=100).fit(X, y + 100_000)
    assert_verdict(check_refit(SVR(C=100).fit(X, y + 100_000 + shift), X, old), "does not conform")


@pytest.mark.slow
def test_regressor_failure_replays_with_the_same_tolerance(tmp_path):
    X, y = DIABETES
    save_model(SVR(C=100).fit(X, y + 100_000), tmp_path / "old")
    save_model(SVR(C=100).fit(X, y + 100_001), tmp_path / "new")
    np.save(tmp_path / "X.npy", X)
    done = run_cli("check", "new", "--baseline-model", "old", "--data", "X.npy", cwd=tmp_path)
    assert done.returncode == 1, done.output
    assert run_cli("replay", "failures", "--model", "new", cwd=tmp_path).returncode == 1


SOUND_REFITS = {
    "linear": (SVC(kernel="linear"), IRIS),
    "poly": (make_pipeline(StandardScaler(), SVC(kernel="poly")), CANCER),
    "nu": (make_pipeline(StandardScaler(), NuSVC()), WINE),
    "ten classes": (SVC(break_ties=True), (DIGITS[0][:600], DIGITS[1][:600])),
    "one-vs-rest": (make_pipeline(StandardScaler(), OneVsRestClassifier(SVC())), WINE),
    "bagging": (BaggingClassifier(SVC(), 2, bootstrap=False), (DIGITS[0][:600], DIGITS[1][:600])),
    "regressor": (SVR(C=100), (DIABETES[0], DIABETES[1] + 100_000)),
}


@pytest.mark.parametrize("name", SOUND_REFITS)
def test_refit_on_reversed_rows_conforms(name, check_refit):
    model, (X, y) = SOUND_REFITS[name]
    result = check_refit(fit_clone(model, X[::-1], y[::-1]), X, fit_clone(model, X, y))
    assert_verdict(result, "conforms", "rounding")


def test_reported_flip_counts_match_direct_predict_calls(check_refit):
    X, y = IRIS
    old = SVC(tol=0.03).fit(X, y)
    new = SVC(gamma=0.01, C=0.03, tol=0.03).fit(X[30:], y[30:])
    flip_count = (old.predict(X) != new.predict(X)).sum()
    summary = format_model_summary(check_refit(new, X, old))
    counts = re.findall(r"(\d+) of (\d+) (?:labels flip|queries get another label)", summary)
    assert counts == [(str(flip_count), "150")] * 2, summary
