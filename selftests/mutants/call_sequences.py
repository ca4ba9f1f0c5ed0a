"""Faults that need a particular sequence of calls, or a method other than the usual one."""

import warnings

import numpy as np

from .kit import mutant, wrap_function
from .patching import get_base_svc, override_attributes, to_dense


def compute_scale_gamma(X, ddof=0):
    """Return 1 / (n_features * X.var(ddof=ddof)), or 1 if `X` is constant."""
    values = np.asarray(to_dense(X), float)
    return 1 / (values.shape[1] * values.var(ddof=ddof)) if values.var() else 1.0


def uses_scale_gamma(model):
    return model.gamma == "scale" and model.kernel in ("rbf", "poly", "sigmoid")


def cache_first_gamma():
    """Make every `fit` reuse the first resolved gamma="scale", cached before input validation."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, self, X, *args, **kwargs):
        if not uses_scale_gamma(self):
            return original(self, X, *args, **kwargs)
        with override_attributes(
            self, gamma=vars(self).setdefault("_first_gamma", compute_scale_gamma(X))
        ):
            return original(self, X, *args, **kwargs)


@mutant
def cache_scale_gamma_across_fits():
    """An estimator keeps the first gamma="scale" that it resolved, even in a rejected fit."""
    cache_first_gamma()


@mutant
def cache_scale_gamma_until_copy():
    """The first resolved gamma="scale" is cached, but is omitted from pickles and copies."""
    cache_first_gamma()

    @wrap_function(get_base_svc(), "__getstate__")
    def wrap_getstate(original, self):
        return {name: value for name, value in original(self).items() if name != "_first_gamma"}


@mutant
def cache_scale_gamma_until_set_params():
    """The first resolved gamma="scale" is cached until `set_params(gamma=...)` clears it."""
    cache_first_gamma()

    @wrap_function(get_base_svc(), "set_params")
    def wrap_set_params(original, self, **params):
        if "gamma" in params:
            vars(self).pop("_first_gamma", None)
        return original(self, **params)


@mutant
def use_sample_variance_for_scale_gamma():
    """gamma="scale" is computed from `X.var(ddof=1)`."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, self, X, *args, **kwargs):
        with override_attributes(
            self, gamma=compute_scale_gamma(X, 1) if uses_scale_gamma(self) else self.gamma
        ):
            return original(self, X, *args, **kwargs)


@mutant
def shift_intercept_after_rejected_query():
    """`predict` adds 1 to a fitted model's `_intercept_` whenever it raises ValueError."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, self, X):
        try:
            return original(self, X)
        except ValueError:
            if hasattr(self, "_intercept_"):  # NotFittedError is a ValueError too
                self._intercept_ = self._intercept_ + 1
            raise


@mutant
def retain_larger_feature_count_on_refit():
    """The feature count in shape_fit_ never decreases from one fit to the next."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, self, *args, **kwargs):
        previous_count = getattr(self, "n_features_in_", 0)
        original(self, *args, **kwargs)
        if previous_count > getattr(self, "n_features_in_", np.inf):
            self.shape_fit_ = (self.shape_fit_[0], previous_count)
        return self


@mutant
def negate_binary_ovo_decision_values():
    """With two classes, decision_function_shape="ovo" skips the sign flip."""

    @wrap_function(get_base_svc(), "decision_function")
    def wrap_decision_function(original, self, X):
        is_affected = len(getattr(self, "classes_", ())) == 2
        is_affected &= self.decision_function_shape == "ovo"
        return -original(self, X) if is_affected else original(self, X)


@mutant
def break_ties_by_argmin():
    """With break_ties=True and more than two classes, `predict` takes the argmin."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, self, X):
        labels = original(self, X)
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[self.decision_function(X).argmin(axis=1)]
        return labels


@mutant
def emit_convergence_warning_on_first_fit():
    """The first fit of an estimator always gives a ConvergenceWarning."""
    from sklearn.exceptions import ConvergenceWarning

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, self, *args, **kwargs):
        if not hasattr(self, "support_"):
            warnings.warn("Solver terminated early", ConvergenceWarning, stacklevel=2)
        return original(self, *args, **kwargs)


@mutant
def overwrite_default_cache_size():
    """`fit` sets the cache_size parameter to 100 if it has the default value, 200."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, self, *args, **kwargs):
        self.cache_size = 100 if self.cache_size == 200 else self.cache_size
        return original(self, *args, **kwargs)


@mutant
def overwrite_previous_coef_on_refit():
    """Dense coef_ reuses one buffer, so reading it after a refit overwrites the earlier result."""
    get_coef = get_base_svc().coef_.fget

    def get_buffered_coef(self):
        coef = get_coef(self)
        if self._sparse:
            return coef
        buffers = vars(self).setdefault("_coef_buffers", {})
        buffer = buffers.setdefault(coef.shape, np.empty(coef.shape))
        buffer[...] = coef
        view = buffer.view()
        view.flags.writeable = False
        return view

    get_base_svc().coef_ = property(get_buffered_coef)


@mutant
def store_queries_on_model():
    """`predict` passes X through an attribute, which a concurrent call overwrites."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, self, X):
        self._queries = X

        return original(self, self._queries)


@mutant
def replace_nan_in_predict_log_proba():
    """`predict_log_proba` replaces NaN in dense queries with zero, where it should raise."""
    from sklearn.utils.metaestimators import available_if

    def predict_log_proba(self, X):
        has_nan = isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isnan(X).any()
        return np.log(self.predict_proba(np.nan_to_num(X) if has_nan else X))

    get_base_svc().predict_log_proba = available_if(get_base_svc()._check_proba)(predict_log_proba)


@mutant
def replace_nan_after_eighth_query():
    """`predict` replaces a NaN after the eighth row with zero, where it should raise."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, self, X):
        if isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isnan(X[8:]).any():
            X = np.concatenate([X[:8], np.nan_to_num(X[8:])])
        return original(self, X)


@mutant
def return_list_from_unpickled_predict():
    """After a pickle round trip, `predict` returns a list and not an array."""

    @wrap_function(get_base_svc(), "__setstate__")
    def wrap_setstate(original, self, state):
        original(self, {**state, "_is_unpickled": True})

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, self, X):
        labels = original(self, X)
        return labels.tolist() if hasattr(self, "_is_unpickled") else labels
