"""Faults that could be masked by an undecided check, a known defect or a disabled feature."""

import copy
import inspect
import threading
import warnings

import numpy as np

from . import fixes
from .kit import mutant, raising_mutant, wrap_function
from .patching import (
    count_rows_per_class,
    get_base_svc,
    get_row_weights,
    is_nusvc,
    modify_fitted_model,
    override_attributes,
    replace_solver,
    to_dense,
)

NOT_FINITE_MESSAGE = (
    "The dual coefficients or intercepts are not finite."
    " The input data may contain large values and need to be preprocessed."
)


def _modify_solution(modify_model, where=lambda model: True):
    """Call `modify_model(model, X, y, weights)` on libsvm's result, if `where(model)` is true."""

    def train_model(solve, model, X, y, weights):
        solve(X, y, weights)
        modify_model(model, X, y, weights)

    replace_solver(train_model, where)


def _raise_not_finite_error(*_):
    raise ValueError(NOT_FINITE_MESSAGE)


def _has_hard_margin(model):
    return np.isinf(model.C)


def _is_constant(X):
    return np.ptp(to_dense(X)) == 0


def _scale_dual_coef_and_intercept(model, factor):
    model.dual_coef_, model.intercept_ = model.dual_coef_ * factor, model.intercept_ * factor


def _report_early_stop(model):
    model.fit_status_ = 1
    model._warn_from_fit_status()


def _set_iteration_counts(model, iterations):
    model._num_iter = np.full(len(model._num_iter), iterations)


# Probabilities, on pairs too large for a closed form.


def _scale_platt_parameter(attribute, factor, where=lambda model: True):
    """Multiply the fitted `attribute` by `factor` in each model for which `where` is true.

    Applies only if each class has five or more rows of positive weight.
    """

    def modify_model(model, X, y, weights):
        if count_rows_per_class(y, weights).min() >= 5:
            setattr(model, attribute, getattr(model, attribute) * factor)

    _modify_solution(modify_model, where)


@mutant
def negate_platt_slope():
    """With five rows or more in each class, Platt's slope has the wrong sign."""
    _scale_platt_parameter("_probA", -1)


@mutant
def set_platt_slope_to_nan():
    """With five rows or more in each class, probA_ is NaN, so probabilities ignore the query."""
    _scale_platt_parameter("_probA", np.nan)


@mutant
def perturb_platt_slope():
    """With five rows or more in each class, Platt's slope is multiplied by 1.001."""
    _scale_platt_parameter("_probA", 1.001)


@mutant
def negate_platt_slope_of_sigmoid_nusvc():
    """Only a NuSVC with the sigmoid kernel has a Platt slope of the wrong sign."""
    _scale_platt_parameter(
        "_probA", -1, where=lambda model: is_nusvc(model) and model.kernel == "sigmoid"
    )


@mutant
def inflate_platt_offset_of_sparse_poly():
    """A sparse poly model's probB_ is multiplied by 1e300, so no probability bound holds."""
    _scale_platt_parameter(
        "_probB", 1e300, where=lambda model: model._sparse and model.kernel == "poly"
    )


def _set_constant_fold_seed(where):
    replace_solver(lambda solve, model, X, y, weights: solve(X, y, weights, random_seed=0), where)


@mutant
def ignore_random_state_in_platt_folds():
    """The Platt calibration folds use seed 0 for every random_state."""
    _set_constant_fold_seed(where=lambda model: True)


@mutant
def ignore_random_state_in_sparse_nusvc_folds():
    """Only a sparse NuSVC has the same folds for every random_state."""
    _set_constant_fold_seed(where=lambda model: is_nusvc(model) and model._sparse)


# Exceptions from fits that could be mistaken for problems without a solution.


@raising_mutant
def raise_on_hard_margin():
    """Every fit with C=inf raises the "not finite" ValueError, even on separable data."""
    _modify_solution(_raise_not_finite_error, where=_has_hard_margin)


@raising_mutant
def raise_on_callable_hard_margin():
    """A fit with C=inf and a callable kernel raises the "not finite" ValueError."""
    _modify_solution(
        _raise_not_finite_error,
        where=lambda model: _has_hard_margin(model) and callable(model.kernel),
    )


@raising_mutant
def raise_on_small_nusvc_max_iter():
    """NuSVC raises the "not finite" ValueError if 0 <= max_iter < 1000, even if it converged."""
    _modify_solution(
        _raise_not_finite_error, where=lambda model: is_nusvc(model) and 0 <= model.max_iter < 1000
    )


@raising_mutant
def raise_on_indefinite_sigmoid_nusvc():
    """NuSVC raises "not finite" if the first pair's sigmoid kernel has an eigenvalue < -1e-4."""

    def modify_model(model, X, y, weights):
        rows = to_dense(X)[(y < 2) & (get_row_weights(y, weights) > 0)]
        gram = np.tanh(model._gamma * rows @ rows.T + model.coef0)
        if np.isfinite(gram).all() and np.linalg.eigvalsh(gram)[0] < -1e-4:
            _raise_not_finite_error()

    _modify_solution(
        modify_model, where=lambda model: is_nusvc(model) and model.kernel == "sigmoid"
    )


@raising_mutant
def raise_on_projected_class_overlap():
    """Unweighted linear NuSVC raises "not finite" if the first two classes overlap in projection.

    The projection is onto the line between their means, so the classes may still be separable.
    """

    def modify_model(model, X, y, weights):
        first, second = to_dense(X)[y == 0], to_dense(X)[y == 1]
        direction = first.mean(axis=0) - second.mean(axis=0)
        count = int(np.ceil(model.nu * (len(first) + len(second)) / 2))
        margin = (
            np.sort(first @ direction)[:count].mean() + np.sort(-second @ direction)[:count].mean()
        )
        if not weights.size and not model.class_weight and margin < 0:
            _raise_not_finite_error()

    _modify_solution(modify_model, where=lambda model: is_nusvc(model) and model.kernel == "linear")


# The iteration counts that the subject reports.


def _has_max_iter(model):
    return model.max_iter > 0


def _simulate_early_stop(where, **overrides):
    """Make fits train with the parameter `overrides`, and report that they reached max_iter.

    Applies if max_iter is positive and `where(model)` is true.
    """

    def train_model(solve, model, X, y, weights):
        with override_attributes(model, **overrides):
            solve(X, y, weights)
        _set_iteration_counts(model, model.max_iter)
        _report_early_stop(model)

    replace_solver(train_model, where=lambda model: _has_max_iter(model) and where(model))


@mutant
def report_loose_tol_as_max_iter_stop():
    """Given any max_iter, an SVC stops at a tol of 1.5 and reports that it reached max_iter."""
    _simulate_early_stop(lambda model: not is_nusvc(model), tol=1.5)


@mutant
def report_single_iteration_as_max_iter_stop():
    """Given any max_iter, a sparse rbf NuSVC runs one iteration and reports n_iter_=max_iter."""
    _simulate_early_stop(
        lambda model: is_nusvc(model) and model._sparse and model.kernel == "rbf", max_iter=1
    )


@mutant
def report_zero_iterations_as_max_iter_stop():
    """Given any max_iter, a polynomial SVC runs no iteration and reports n_iter_=max_iter."""
    _simulate_early_stop(lambda model: not is_nusvc(model) and model.kernel == "poly", max_iter=0)


@mutant
def mask_loose_tol_with_large_iteration_count():
    """Without max_iter, an SVC stops at a tol of 1.5 and reports 2**62 iterations."""

    def train_model(solve, model, X, y, weights):
        with override_attributes(model, tol=1.5):
            solve(X, y, weights)
        _set_iteration_counts(model, 2**62)

    replace_solver(train_model, where=lambda model: not is_nusvc(model) and model.max_iter < 0)


@mutant
def report_zero_iterations_on_convergence():
    """n_iter_ is zero for an SVC that converged, whatever its real iteration count."""

    def modify_model(model, *_):
        if not model.fit_status_:
            _set_iteration_counts(model, 0)

    _modify_solution(modify_model, where=lambda model: not is_nusvc(model))


@mutant
def exceed_small_max_iter_and_clip_n_iter():
    """SVC replaces a max_iter from 1 to 10 by 1000, then clips n_iter_ to the requested value."""

    def train_model(solve, model, X, y, weights):
        with override_attributes(model, max_iter=1000):
            solve(X, y, weights)
        model._num_iter = model._num_iter.clip(max=model.max_iter)
        if (model._num_iter == model.max_iter).any():
            _report_early_stop(model)

    replace_solver(
        train_model, where=lambda model: not is_nusvc(model) and 0 < model.max_iter <= 10
    )


@mutant
def report_early_stop_in_probability_fit():
    """With probability=True and any max_iter, a fit that converged warns that it did not."""
    _modify_solution(
        lambda model, *_: _report_early_stop(model),
        where=lambda model: _has_max_iter(model) and model._effective_probability,
    )


@mutant
def inflate_intercept_after_early_stop():
    """An SVC pair that reached max_iter gets an intercept of 1e6, so its vote is constant."""

    def modify_model(model, *_):
        model.intercept_[model._num_iter == model.max_iter] = 1e6

    _modify_solution(modify_model, where=lambda model: not is_nusvc(model) and _has_max_iter(model))


# Attributes so large that the error bounds derived from them are inconclusive.


@mutant
def inflate_and_negate_rbf_nusvc_solution():
    """An rbf NuSVC multiplies dual_coef_ and intercept_ by -1e20, so its labels are wrong."""
    _modify_solution(
        lambda model, *_: _scale_dual_coef_and_intercept(model, -1e20),
        where=lambda model: is_nusvc(model) and model.kernel == "rbf",
    )


@mutant
def inflate_hard_margin_solution():
    """With C=inf, the decision values are 1e20 times too large."""
    _modify_solution(
        lambda model, *_: _scale_dual_coef_and_intercept(model, 1e20), where=_has_hard_margin
    )


@mutant
def set_hard_margin_duals_to_infinity():
    """With C=inf, a dense model's multipliers are infinite, and its decision values NaN."""

    def modify_model(model):
        for coef in (model.dual_coef_, model._dual_coef_):
            coef[coef != 0] *= np.inf

    modify_fitted_model(
        modify_model, where=lambda model: _has_hard_margin(model) and not model._sparse
    )


# Other faults on the inputs that trigger a known defect.


def _has_dropped_class(model):
    return len(getattr(model, "_n_support", ())) < len(getattr(model, "classes_", ()))


def _replace_method_on_dropped_class(method, replace_output, where=lambda model: True):
    """Replace `method` by `replace_output(original, model, ...)` if libsvm has dropped a class.

    Applies only if `where(model)` is true.
    """

    @wrap_function(get_base_svc(), method)
    def wrap_method(original, model, *args, **kwargs):
        if _has_dropped_class(model) and where(model):
            return replace_output(original, model, *args, **kwargs)
        return original(model, *args, **kwargs)


def _is_ovr(model):
    return model.decision_function_shape == "ovr"


@raising_mutant
def raise_in_ovr_with_zero_weight_class():
    """With a zero-weight class, one-vs-rest raises an unrelated RuntimeError."""

    def replace_output(*_):
        raise RuntimeError("the worker pool is closed")

    _replace_method_on_dropped_class("decision_function", replace_output, where=_is_ovr)


@mutant
def corrupt_ovr_with_zero_weight_class():
    """With a zero-weight class, one-vs-rest returns a 2 x 7 array of 42."""
    _replace_method_on_dropped_class(
        "decision_function", lambda *_: np.full((2, 7), 42.0), where=_is_ovr
    )


@mutant
def inflate_score_with_zero_weight_class():
    """With a zero-weight class, `score` is 1 whatever the labels are."""
    _replace_method_on_dropped_class("score", lambda *_, **__: 1.0)


@mutant
def predict_last_class_despite_zero_weight():
    """If the last class has zero weight, it is predicted instead of the last weighted class."""

    def record_last_class(model, X, y, weights):
        model._is_last_weightless = not count_rows_per_class(y, weights)[-1]

    def replace_output(original, model, X):
        labels = original(model, X)
        labels[labels == model.classes_[len(model._n_support) - 1]] = model.classes_[-1]
        return labels

    _modify_solution(record_last_class)
    _replace_method_on_dropped_class(
        "predict", replace_output, where=lambda model: model._is_last_weightless
    )


@mutant
def set_support_index_out_of_range():
    """If a sample weight is zero, support_ has index 10**6 for the last row of positive weight."""

    def modify_model(model, X, y, weights):
        if not weights.all():
            model.support_[model.support_ == np.count_nonzero(weights) - 1] = 10**6

    _modify_solution(
        modify_model, where=lambda model: model.kernel in ("linear", "poly", "rbf", "sigmoid")
    )


@raising_mutant
def raise_runtime_error_on_zero_class_weight():
    """A class weight of zero raises a RuntimeError that resembles the known ValueError."""

    def modify_model(*_):
        raise RuntimeError("the size of the cache is not finite")

    _modify_solution(
        modify_model, where=lambda model: not is_nusvc(model) and not model.class_weight_.all()
    )


@raising_mutant
def report_early_stop_and_raise_in_poly_nusvc():
    """Given any max_iter, a poly NuSVC with shrinking sets fit_status_=1 and raises ValueError."""

    def modify_model(model, *_):
        model.fit_status_ = 1
        _raise_not_finite_error()

    def is_affected(model):
        return (
            is_nusvc(model) and model.kernel == "poly" and model.shrinking and _has_max_iter(model)
        )

    _modify_solution(modify_model, where=is_affected)


@raising_mutant
def raise_on_constant_sparse_data():
    """Constant sparse data with gamma="scale" raises "gamma < 0", even if its variance is 0."""

    def modify_model(model, X, *_):
        if _is_constant(X):
            raise ValueError("gamma < 0")

    _modify_solution(
        modify_model, where=lambda model: model._sparse and fixes.uses_scale_gamma(model)
    )


@mutant
def corrupt_feature_count_on_callable_refit():
    """A second fit with a callable kernel sets n_features_in_ to -1."""

    def modify_model(model):
        model.n_features_in_ = -1

    modify_fitted_model(
        modify_model, lambda model: callable(model.kernel) and hasattr(model, "n_features_in_")
    )


@raising_mutant
def raise_on_categorical_boolean_labels():
    """Boolean labels in a pandas categorical raise ValueError, as only releases to 1.1.2 did."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, model, X, y, sample_weight=None):
        if hasattr(y, "cat") and y.cat.categories.dtype == bool:
            raise ValueError("Unknown label type: unknown")
        return original(model, X, y, sample_weight)


# Known defects on inputs that their witness cases do not cover.


@mutant
def remap_support_except_for_precomputed():
    """support_ accounts for zero-weight rows, except with a precomputed kernel, which uses it."""
    replace_solver(fixes.solve_and_remap_support, where=lambda model: model.kernel != "precomputed")


@mutant
def ignore_class_weight_only_in_linear_nusvc():
    """NuSVC applies class_weight with every kernel except the linear kernel."""
    replace_solver(
        fixes.solve_with_class_weights,
        where=lambda model: is_nusvc(model) and model.kernel != "linear",
    )


def _simulate_release(release):
    """Set scikit-learn's version to `release`, which precedes 1.3, and fix the newer defects."""
    import sklearn

    fixes.copy_read_only_model_in_predict_proba()
    fixes.accept_digit_strings_as_class_weight_keys()
    sklearn.__version__ = release


@raising_mutant
def spoof_version_and_reject_rbf_hard_margin():
    """Report version 1.2.2, which rejects C=inf, but reject C=inf for the rbf kernel only."""
    _simulate_release("1.2.2")

    def modify_model(*_):
        raise ValueError("The 'C' parameter of SVC must be a float in the range (0.0, inf).")

    _modify_solution(
        modify_model, where=lambda model: _has_hard_margin(model) and model.kernel == "rbf"
    )


# The features that the subject reports.


@mutant
def spoof_version_and_replace_zero_gamma():
    """Report version 1.1.3, which rejects gamma=0, but accept gamma=0 and train with gamma=1."""
    _simulate_release("1.1.3")

    def train_model(solve, model, X, y, weights):
        model._gamma = 1.0
        solve(X, y, weights)

    replace_solver(train_model, where=lambda model: model.gamma == 0)


@mutant
def spoof_version_and_ignore_column_names():
    """Report version 1.1.3, which warns of reordered columns, but accept them with no warning."""
    _simulate_release("1.1.3")

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        names = getattr(model, "feature_names_in_", ())
        if hasattr(X, "columns") and len(names) == X.shape[1]:
            X = X.set_axis(names, axis=1)
        return original(model, X)


def _remove_svc_parameter(parameter, *readers):
    """Remove `parameter` from SVC but not from NuSVC.

    The methods in `readers` are patched to read False if the model lacks `parameter`.
    """
    from sklearn.svm import SVC

    private_name, signature = f"_{parameter}_or_false", inspect.signature(SVC.__init__)
    setattr(get_base_svc(), private_name, property(lambda model: vars(model).get(parameter, False)))
    for function in map(inspect.unwrap, readers):
        names = (private_name if name == parameter else name for name in function.__code__.co_names)
        function.__code__ = function.__code__.replace(co_names=tuple(names))
    remaining_parameters = [
        value for name, value in signature.parameters.items() if name != parameter
    ]
    reduced_signature = signature.replace(parameters=remaining_parameters)

    @wrap_function(SVC, "__init__")
    def wrap_init(original, model, **params):
        reduced_signature.bind(model, **params)
        original(model, **params)
        delattr(model, parameter)

    SVC.__init__.__signature__ = reduced_signature


@raising_mutant
def remove_break_ties_from_svc():
    """SVC(break_ties=True) raises TypeError, in a release that documents the parameter."""
    _remove_svc_parameter("break_ties", get_base_svc().predict)


@raising_mutant
def remove_svc_probability_and_negate_platt_slope():
    """SVC has no `probability` parameter, and NuSVC's Platt slope has the wrong sign."""
    _remove_svc_parameter("probability", get_base_svc().fit, get_base_svc()._check_proba)
    _modify_solution(lambda model, *_: np.negative(model._probA, out=model._probA))


@mutant
def hide_working_memory_and_round_decisions():
    """get_config omits working_memory, and a value below 1 rounds decision values to float32."""
    import sklearn
    from sklearn._config import get_config

    @wrap_function(get_base_svc(), "_decision_function")
    def wrap_decision_function(original, model, X):
        values = original(model, X)
        is_memory_low = get_config()["working_memory"] < 1
        return values.astype(np.float32).astype(float) if is_memory_low else values

    @wrap_function(sklearn, "get_config")
    def wrap_get_config(original):
        return {name: value for name, value in original().items() if name != "working_memory"}


@raising_mutant
def remove_set_score_request_from_nusvc():
    """NuSVC has no `set_score_request`, so a pipeline cannot route sample weights to `score`."""
    from sklearn.svm import NuSVC

    NuSVC.set_score_request = property()


@raising_mutant
def replace_fit_signature_with_varargs():
    """`fit` takes *args, so AdaBoost rejects the estimator and calibrators omit sample_weight."""
    original = get_base_svc().fit

    def fit(model, *args, **kwargs):
        return original(model, *args, **kwargs)

    get_base_svc().fit = fit


# Probes that could accept an exception, a missing value or a class name as a correct result.


@mutant
def substitute_convergence_warning_class():
    """An early stop emits an unrelated class named ConvergenceWarning, which filters miss."""
    warning_class = type("ConvergenceWarning", (UserWarning,), {})

    def warn_from_fit_status(model):
        if model.fit_status_:
            warnings.warn("Solver terminated early.", warning_class, stacklevel=2)

    get_base_svc()._warn_from_fit_status = warn_from_fit_status


@mutant
def raise_value_error_before_fit():
    """A call before the fit raises ValueError, which `except NotFittedError` does not catch."""
    from sklearn.exceptions import NotFittedError

    def wrap_query(original, model, X):
        try:
            return original(model, X)
        except NotFittedError:
            raise ValueError("no model") from None

    wrap_function(get_base_svc(), "predict")(wrap_query)
    wrap_function(get_base_svc(), "decision_function")(wrap_query)


@raising_mutant
def raise_attribute_error_on_invalid_query():
    """A query with NaN or a wrong feature count raises an AttributeError about predict_proba."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        try:
            return original(model, X)
        except ValueError as error:
            if "NaN" in str(error) or "is expecting" in str(error):
                raise AttributeError("'NoneType' object has no attribute 'predict_proba'") from None
            raise


@mutant
def accept_two_dimensional_sample_weights():
    """A two-dimensional sample_weight is accepted, and only its first column is used."""

    def train_model(solve, model, X, y, weights):
        solve(X, y, weights[:, 0].copy() if weights.ndim == 2 else weights)

    replace_solver(train_model)


@raising_mutant
def raise_on_concurrent_query():
    """`predict` and `decision_function` raise RuntimeError while another thread is in either."""
    lock = threading.RLock()

    def wrap_query(original, model, X):
        if not lock.acquire(blocking=False):
            raise RuntimeError("the model is in use")
        try:
            return original(model, X)
        finally:
            lock.release()

    wrap_function(get_base_svc(), "predict")(wrap_query)
    wrap_function(get_base_svc(), "decision_function")(wrap_query)


def _mark_restored_models():
    """Set `_is_restored` on each fitted model that is unpickled or deep-copied."""

    def copy_model(model):
        model_copy = object.__new__(type(model))
        vars(model_copy).update(vars(model))
        return model_copy

    get_base_svc().__copy__ = copy_model
    get_base_svc()._is_restored = False

    @wrap_function(get_base_svc(), "__setstate__")
    def wrap_setstate(original, model, state):
        original(model, state | {"_is_restored": "support_" in state})


@raising_mutant
def raise_on_refit_of_restored_model():
    """A fitted model that was unpickled or deeply copied raises on its next fit."""
    _mark_restored_models()

    def modify_model(*_):
        raise RuntimeError("the solver's handle is closed")

    replace_solver(modify_model, where=lambda model: model._is_restored)


@raising_mutant
def remove_coef_from_restored_model():
    """Reading coef_ raises AttributeError on a model that was unpickled or deep-copied."""
    _mark_restored_models()

    @wrap_function(get_base_svc(), "_get_coef")
    def wrap_get_coef(original, model):
        if model._is_restored:
            raise AttributeError("coef_")
        return original(model)


@raising_mutant
def unpickle_sigmoid_model_as_none():
    """A pickle of a model with the sigmoid kernel loads as None."""
    _mark_restored_models()

    def deepcopy_model(model, memo):
        model_copy = copy.copy(model)
        vars(model_copy).update(copy.deepcopy(vars(model), memo))
        return model_copy

    get_base_svc().__deepcopy__ = deepcopy_model

    @wrap_function(get_base_svc(), "__reduce_ex__")
    def wrap_reduce_ex(original, model, protocol):
        return ({}.get, ("model",)) if model.kernel == "sigmoid" else original(model, protocol)
