"""Reading a fitted `CalibratedClassifierCV` of any release into plain data."""

import re
from typing import Any

import numpy as np

# From this release on, a calibrator reads `predict_proba` if the classifier has that method.
PREFERS_PROBABILITIES_SINCE = (1, 10)


def get_member_classifier(model: Any, index: int) -> Any:
    """Return the fitted classifier in `model.calibrated_classifiers_[index]`."""
    member = model.calibrated_classifiers_[index]
    return member.estimator if hasattr(member, "estimator") else member.base_estimator


def get_response_method(classifier: Any) -> str:
    """Return "decision_function" or "predict_proba": the method of `classifier` to calibrate.

    The choice depends on the installed scikit-learn release.
    """
    import sklearn

    release = tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))
    if release >= PREFERS_PROBABILITIES_SINCE and hasattr(classifier, "predict_proba"):
        return "predict_proba"
    return "decision_function" if hasattr(classifier, "decision_function") else "predict_proba"


def compute_member_response(model: Any, index: int, rows: Any) -> Any:
    """Return the uncalibrated output of `model.calibrated_classifiers_[index]` for `rows`.

    The output is that of the method that `get_response_method` selects.
    """
    classifier = get_member_classifier(model, index)
    return getattr(classifier, get_response_method(classifier))(rows)


def read_isotonic_curve(calibrator: Any) -> Any:
    """Return the thresholds and the probabilities of `calibrator`, of shape (2, n_thresholds)."""
    if hasattr(calibrator, "X_thresholds_"):
        return np.array([calibrator.X_thresholds_, calibrator.y_thresholds_], float)
    # Before 0.24 only the interpolator `f_` is public. For one threshold it is a plain function.
    thresholds = np.array(getattr(calibrator.f_, "x", [calibrator.X_min_]))
    return np.array([thresholds, calibrator.f_(thresholds)], float)


def read_calibrator_parameters(method: str, calibrators: list[Any]) -> Any:
    """Return the fitted parameters of `calibrators`, in the layout of `Calibration.parameters`.

    `method` is "sigmoid", "isotonic" or "temperature".
    """
    if method == "temperature":
        return np.array([float(calibrator.beta_) for calibrator in calibrators])
    if method == "sigmoid":
        return np.array([[calibrator.a_, calibrator.b_] for calibrator in calibrators], float)
    curves = [read_isotonic_curve(calibrator) for calibrator in calibrators]
    length = max(curve.shape[1] for curve in curves)
    return np.array([np.pad(c, [(0, 0), (0, length - c.shape[1])], "edge") for c in curves])


def read_calibration(model: Any, index: int) -> dict[str, Any]:
    """Return `model.calibrated_classifiers_[index]` as a `reference.calibration.Calibration`."""
    member = model.calibrated_classifiers_[index]
    classifier = get_member_classifier(model, index)
    calibrators = member.calibrators if hasattr(member, "calibrators") else member.calibrators_
    # Temperature scaling needs every class, and may fit the classifier on class indices.
    classes = model.classes_ if member.method == "temperature" else classifier.classes_
    return {
        "method": member.method,
        "response_method": get_response_method(classifier),
        "parameters": read_calibrator_parameters(member.method, calibrators),
        "class_indices": np.searchsorted(model.classes_, classes),
        "n_classes": len(model.classes_),
    }
