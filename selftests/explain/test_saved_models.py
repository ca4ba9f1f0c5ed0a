"""`explain` on saved models, in the test's own process."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_blobs
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, NuSVC

from selftests.explain.helpers import explain_row
from selftests.helpers import create_patched_python
from svc_conformance.errors import InconclusiveError
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

IRIS = load_iris(as_frame=True)
FRAME = IRIS.data
X = FRAME.to_numpy()
LABELS = IRIS.target_names[IRIS.target]
NOISE = np.random.default_rng(0).normal(size=(60, 2))


@pytest.mark.parametrize(
    ("estimator", "rows"),
    [
        (SVC(), X),
        (NuSVC(kernel="sigmoid", gamma=0.001, break_ties=True), FRAME),
        (SVC(kernel="poly", decision_function_shape="ovo"), sparse.csr_matrix(X)),
        (SVC(kernel="linear", probability=True, random_state=0), sparse.csr_matrix(X)),
        (SVC(kernel="precomputed"), X @ X.T),
        (SVC(kernel=laplacian_kernel), X),
        (GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 2]}, cv=2), FRAME),
        (make_pipeline(SelectFromModel(SVC(kernel="linear")), SVC()), X),
        (CalibratedClassifierCV(make_pipeline(StandardScaler(), SVC()), cv=2), FRAME),
        (CalibratedClassifierCV(SVC(probability=True, random_state=0), method="isotonic", cv=2), X),
        (CalibratedClassifierCV(SVC(), method="temperature", ensemble=False), X),
    ],
)
@pytest.mark.parametrize("labels", [LABELS, LABELS == "virginica"], ids=["3 classes", "binary"])
def test_every_step_agrees_and_gives_the_predicted_label(
    subject, tmp_path, estimator, rows, labels
):
    result = explain_row(subject, tmp_path, estimator.fit(rows, labels), rows, 141)
    assert result.text.endswith("agrees with the reference at every step")
    assert result.exit_status == 0
    assert f"Label The label is {estimator.predict(rows)[140]}," in result.text


def test_calibration_of_a_frozen_pipeline_is_recomputed(subject, tmp_path):
    frozen = FrozenEstimator(make_pipeline(StandardScaler(), SVC()).fit(FRAME, LABELS))
    model = CalibratedClassifierCV(frozen).fit(FRAME, LABELS)
    result = explain_row(subject, tmp_path, model, FRAME, 71)
    np.testing.assert_allclose(
        result.trace.calibration.probabilities.value, model.predict_proba(FRAME)[70]
    )
    assert "petal width (cm)" in result.text


@pytest.mark.parametrize(
    ("wrapper", "svc_count", "pair"),
    [
        (OneVsRestClassifier(SVC()), 3, "virginica vs not virginica"),
        (OneVsOneClassifier(SVC()), 3, "virginica vs versicolor"),
        (BaggingClassifier(SVC(), 14, max_features=2, random_state=0), 14, "setosa vs virginica"),
        (VotingClassifier([("a", SVC()), ("b", LogisticRegression())]), 1, "setosa vs virginica"),
        (StackingClassifier([("a", SVC())], SVC(), cv=2), 2, "setosa vs virginica"),
        (StackingClassifier([("a", SVC().fit(X, LABELS))], cv="prefit"), 1, "setosa vs virginica"),
        (CalibratedClassifierCV(OneVsRestClassifier(SVC()), cv=2), 6, "virginica vs not virginica"),
    ],
)
def test_wrapper_names_its_classes_and_is_reported_as_not_recomputed(
    subject, tmp_path, wrapper, svc_count, pair
):
    model = make_pipeline(StandardScaler(), wrapper).fit(FRAME, LABELS)
    result = explain_row(subject, tmp_path, model, FRAME, 141)
    assert len(result.trace.svcs) == svc_count
    assert pair in result.text
    assert f"How {type(wrapper).__name__} derives its outputs" in result.text
    assert result.text.endswith("at every step that is compared")


def test_bagging_members_report_their_feature_subset_names(subject, tmp_path):
    model = BaggingClassifier(SVC(), 4, max_features=2, random_state=0).fit(FRAME, LABELS)
    for svc in explain_row(subject, tmp_path, model, FRAME, 1).trace.svcs:
        assert svc.steps.features.tolist() == FRAME.loc[0, svc.names.feature_names].tolist()


def test_features_are_named_after_a_column_transformer(subject, tmp_path):
    frame = FRAME.assign(cask=["oak", "steel"] * 75)
    encoder = make_column_transformer((OneHotEncoder(), ["cask"]), remainder=StandardScaler())
    model = make_pipeline(encoder, SVC()).fit(frame, LABELS)
    text = explain_row(subject, tmp_path, model, frame, 2).text
    assert "onehotencoder__cask_oak 0 onehotencoder__cask_steel 1" in text


def test_linear_text_model_lists_the_words_with_the_largest_terms(subject, tmp_path):
    filler = " ".join(f"word{index}" for index in range(3000))
    documents = [f"prize {filler}", f"meeting {filler}"]
    model = make_pipeline(TfidfVectorizer(), SVC(kernel="linear")).fit(documents, ["spam", "ham"])
    result = explain_row(subject, tmp_path, model, np.array(documents), 1)
    weight = model[1].coef_[0, model[0].vocabulary_["prize"]]
    assert re.search(rf"Of 3,002 features.* term prize \S+ {weight:.6g} ", result.text)
    assert result.line_count < 50


@pytest.mark.parametrize(
    ("break_ties", "rule"), [(False, "the first of them wins"), (True, "the highest score wins")]
)
def test_vote_tie_reports_the_tie_breaking_rule(subject, tmp_path, break_ties, rule):
    model = SVC(break_ties=break_ties).fit(NOISE, np.arange(60) % 5)
    scores = model.decision_function(NOISE)
    row = np.flatnonzero(scores.argmax(axis=1) != scores.round().argmax(axis=1))[0]
    text = explain_row(subject, tmp_path, model, NOISE, row + 1).text
    assert re.search(
        rf"The label is {model.predict(NOISE)[row]}\. The classes .* tie .*{rule}", text
    )
    assert (f"highest score is that of {scores[row].argmax()}," in text) != break_ties


def test_mismatch_of_most_probable_class_and_label_is_reported(subject, tmp_path):
    model = SVC(probability=True, random_state=0).fit(NOISE, np.arange(60) % 3)
    most_probable = model.predict_proba(NOISE).argmax(axis=1)
    row = np.flatnonzero(most_probable != model.predict(NOISE))[0]
    result = explain_row(subject, tmp_path, model, NOISE, row + 1)
    assert f"The most probable class is {most_probable[row]}, but predict ignores" in result.text
    assert result.exit_status == 0


def test_row_far_from_all_vectors_is_attributed_to_the_intercept(subject, tmp_path):
    model = SVC().fit(X, LABELS)
    assert "intercept alone" in explain_row(subject, tmp_path, model, X + 100, 1).text
    assert "intercept alone" not in explain_row(subject, tmp_path, model, X, 1).text


def test_zero_pair_value_explains_a_label_without_the_highest_score(subject, tmp_path):
    rows = np.array([[1.0], [1.0], [0.0]])
    text = explain_row(subject, tmp_path, SVC(kernel="linear").fit(rows, [0, 1, 2]), rows, 1).text
    assert "would predict. A pair value of exactly zero votes differently" in text


def test_thirty_classes_show_only_the_pairs_of_the_label(subject, tmp_path):
    rows, labels = make_blobs(120, centers=30, random_state=0)
    result = explain_row(subject, tmp_path, SVC().fit(rows, labels), rows, 1)
    assert "Of 435 pairs" in result.text
    assert 59 < result.line_count < 105


def test_overflow_is_inconclusive(subject, tmp_path):
    result = explain_row(subject, tmp_path, SVC(kernel="poly").fit(X, LABELS), X * 1e200, 1)
    assert result.exit_status == 2
    assert "without a bound" in result.text


def test_row_number_skips_blank_lines_and_later_rows_are_not_parsed(subject, tmp_path):
    model = SVC().fit(FRAME, LABELS)
    lines = pd.concat([FRAME] * 2).to_csv(index=False).splitlines()
    lines.insert(3, "")
    (tmp_path / "rows.csv").write_text("\n".join([*lines, "a truncated line"]))
    result = explain_row(subject, tmp_path, model, tmp_path / "rows.csv", 5)
    assert result.trace.svcs[0].steps.features.tolist() == X[4].tolist()


@pytest.mark.parametrize(
    ("estimator", "row_number", "message"),
    [
        (SVC(), 151, r"--row 151: the last data row of .* is row 150"),
        (SVC(), 3, r"row 3: the model refuses this row .*NaN"),
        (LogisticRegression(max_iter=1000), 1, "no fitted SVC or NuSVC in this LogisticRegression"),
    ],
)
def test_invalid_input_error_names_the_cause(subject, tmp_path, estimator, row_number, message):
    rows = np.where(np.arange(150)[:, None] == 2, np.nan, X)
    with pytest.raises(InconclusiveError, match=message):
        explain_row(subject, tmp_path, estimator.fit(X, LABELS), rows, row_number)


def test_missing_value_in_an_unselected_row_is_ignored(subject, tmp_path):
    rows = FRAME.mask(FRAME > 5.3)
    assert explain_row(subject, tmp_path, SVC().fit(FRAME, LABELS), rows, 1).exit_status == 0


@pytest.mark.slow
def test_first_departure_is_marked_at_the_faulty_step(tmp_path):
    """The SVC's `tol` selects the perturbed output, so that all cases share one subject process."""
    body = """
        from sklearn import calibration
        calibration.expit = lambda x: 1 / (1 + np.exp(-x)) + 1e-9
        values = original(self, X, *args, **kwargs)
        is_faulty = self.tol == {"ovo": 0.01, "ovr": 0.02}[self.decision_function_shape]
        return values + 1e-9 * is_faulty
    """
    python = create_patched_python(tmp_path, "decision_function", body)
    cases = [
        (SVC(tol=0.01), "Pair values", "pair values"),
        (SVC(tol=0.02), "One-vs-rest scores", "one-vs-rest scores"),
        (
            VotingClassifier([("a", SVC()), ("b", SVC(tol=0.01))]),
            "Pair values",
            "pair values of model.estimators_[1]",
        ),
        (CalibratedClassifierCV(SVC(), cv=2), "Calibration (sigmoid)", "calibration"),
    ]
    with Subject.connect(launch_subject(str(python))) as faulty_subject:
        for estimator, title, step in cases:
            result = explain_row(faulty_subject, tmp_path, estimator.fit(X, LABELS), X, 71)
            assert result.exit_status == 1
            assert result.text.count("FIRST DEPARTURE") == 1
            assert f"{title} <- FIRST DEPARTURE" in result.text
            assert result.text.endswith(f"first at the {step}")
