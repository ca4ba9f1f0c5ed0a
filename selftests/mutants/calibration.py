"""Faults in `CalibratedClassifierCV`: in its members, its calibrators and their combination."""

import numpy as np

from .kit import mutant, wrap_function
from .patching import round_to_float32


def get_calibration_module():
    from sklearn import calibration

    return calibration


def modify_calibrator_data(method, modify_data):
    """Patch calibrators of `method` to fit on the result of `modify_data(scores, y, weights)`.

    `modify_data` returns a new `(scores, y, weights)` tuple.
    """

    @wrap_function(get_calibration_module(), "_fit_calibrator")
    def wrap_fit_calibrator(original, classifier, scores, y, classes, name, xp, sample_weight=None):
        if name == method:
            scores, y, sample_weight = modify_data(scores, y, sample_weight)
        return original(classifier, scores, y, classes, name, xp, sample_weight)


@mutant
def ignore_weights_in_sigmoid_calibrator():
    """A sigmoid calibrator is fitted without the sample weights."""
    modify_calibrator_data("sigmoid", lambda scores, y, weights: (scores, y, None))


@mutant
def ignore_weights_in_isotonic_calibrator():
    """An isotonic calibrator is fitted without the sample weights."""
    modify_calibrator_data("isotonic", lambda scores, y, weights: (scores, y, None))


@mutant
def ignore_weights_in_temperature_scaling():
    """The temperature is fitted without the sample weights."""
    modify_calibrator_data("temperature", lambda scores, y, weights: (scores, y, None))


@mutant
def round_isotonic_thresholds_to_float32():
    """An isotonic calibrator is fitted on scores that are rounded to float32."""
    modify_calibrator_data("isotonic", lambda scores, y, w: (round_to_float32(scores), y, w))


@mutant
def normalize_weights_in_sigmoid_calibrator():
    """A sigmoid calibrator scales sample weights to a mean of 1, which changes Platt's targets."""
    modify_calibrator_data(
        "sigmoid", lambda scores, y, w: (scores, y, None if w is None else w / w.mean())
    )


@mutant
def stop_sigmoid_optimizer_early():
    """A sigmoid calibrator's L-BFGS-B optimiser uses gtol=1e-3 instead of 1e-6."""

    @wrap_function(get_calibration_module(), "minimize")
    def wrap_minimize(original, *args, options, **kwargs):
        return original(*args, options=options | {"gtol": 1e-3}, **kwargs)


@mutant
def stop_temperature_search_early():
    """Temperature scaling optimises log(inverse temperature) with the tolerance xatol=1e-3."""

    @wrap_function(get_calibration_module(), "minimize_scalar")
    def wrap_minimize_scalar(original, loss, bounds, options):
        return original(loss, bounds=bounds, options={"xatol": 1e-3})


@mutant
def narrow_temperature_search_interval():
    """Temperature scaling limits log(inverse temperature) to [-3, 3] instead of [-10, 10]."""

    @wrap_function(get_calibration_module(), "minimize_scalar")
    def wrap_minimize_scalar(original, loss, bounds, options):
        return original(loss, bounds=(-3, 3), options=options)


def modify_splits(modify_split):
    """Patch `ensemble=True` fits to use the indices that `modify_split(train, test)` returns.

    `modify_split` returns a new `(train, test)` tuple.
    """

    @wrap_function(get_calibration_module(), "_fit_classifier_calibrator_pair")
    def wrap_fit_pair(original, *args, train, test, **kwargs):
        train, test = modify_split(train, test)
        return original(*args, train=train, test=test, **kwargs)


@mutant
def leak_held_out_row_into_member():
    """With ensemble=True, each classifier also trains on the first of its held-out rows."""
    modify_splits(lambda train, test: (np.union1d(train, test[:1]), test))


@mutant
def drop_last_held_out_row():
    """With ensemble=True, a calibrator omits the last held-out row if there are more than 8."""
    modify_splits(lambda train, test: (train, test[:-1] if len(test) > 8 else test))


@mutant
def ignore_weights_in_held_out_fits():
    """With ensemble=False, the fits in `cross_val_predict` receive no sample weights."""

    @wrap_function(get_calibration_module(), "cross_val_predict")
    def wrap_cross_val_predict(original, *, params, **kwargs):
        return original(**kwargs)


@mutant
def calibrate_decision_values_despite_predict_proba():
    """The calibrators use `decision_function` even if the SVC has `predict_proba`."""
    get_calibration_module()._CLASSIFIER_RESPONSE_METHODS = ("decision_function", "predict_proba")


@mutant
def take_median_of_members():
    """With 2 classes, `predict_proba` is the median over the ensemble instead of the mean."""

    @wrap_function(get_calibration_module().CalibratedClassifierCV, "predict_proba")
    def wrap_predict_proba(original, model, X):
        if len(model.classes_) > 2:
            return original(model, X)
        return np.median([member.predict_proba(X) for member in model.calibrated_classifiers_], 0)


@mutant
def round_sigmoid_calibrator_slope():
    """A sigmoid calibrator predicts with its slope rounded to float32."""
    from scipy.special import expit

    @wrap_function(get_calibration_module()._SigmoidCalibration, "predict")
    def wrap_predict(original, calibrator, scores):
        return expit(-(round_to_float32(calibrator.a_) * scores + calibrator.b_))


@mutant
def evaluate_isotonic_curve_as_steps():
    """An isotonic calibrator returns the preceding threshold's value instead of interpolating."""

    @wrap_function(get_calibration_module().IsotonicRegression, "predict")
    def wrap_predict(original, calibrator, scores):
        indices = calibrator.X_thresholds_.searchsorted(scores, "right") - 1
        return calibrator.y_thresholds_[indices.clip(0)]


@mutant
def clip_temperature_probabilities():
    """Temperature scaling clips probabilities below 1e-12 to 1e-12."""

    @wrap_function(get_calibration_module()._TemperatureScaling, "predict")
    def wrap_predict(original, calibrator, scores):
        return original(calibrator, scores).clip(1e-12)


@mutant
def break_calibrated_ties_by_last_class():
    """If classes tie for the highest probability, `predict` returns the last, not the first."""

    @wrap_function(get_calibration_module().CalibratedClassifierCV, "predict")
    def wrap_predict(original, model, X):
        return model.classes_[::-1][model.predict_proba(X)[:, ::-1].argmax(axis=1)]


@mutant
def predict_with_first_member():
    """`predict` uses only the probabilities of the first calibrated classifier of an ensemble."""

    @wrap_function(get_calibration_module().CalibratedClassifierCV, "predict")
    def wrap_predict(original, model, X):
        return model.classes_[model.calibrated_classifiers_[0].predict_proba(X).argmax(axis=1)]
