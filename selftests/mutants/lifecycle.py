"""Faults in a model's lifecycle: refits, changed parameters and pickles."""

import copy
import numbers
import sys
import weakref

import numpy as np

from .kit import mutant, wrap_function
from .patching import (
    get_base_svc,
    override_attributes,
    override_solver_inputs,
    uses_gamma,
    wrap_solvers,
)


@mutant
def cache_coef_across_fits():
    """After its first read, coef_ is stale in each refit with equal class and feature counts."""

    from sklearn.svm._base import BaseSVC

    cache = weakref.WeakKeyDictionary()

    @wrap_function(BaseSVC, "_get_coef")
    def wrap_get_coef(original, self):
        coef = original(self)
        return cache.setdefault(self, {}).setdefault((type(coef), coef.shape), coef).copy()


@mutant
def cache_multiclass_coef_by_support():
    """Multiclass coef_ is cached by support_, so a refit with equal support_ leaves it stale."""

    @wrap_function(get_base_svc(), "_get_coef")
    def wrap_get_coef(original, self):
        if len(self.classes_) == 2:
            return original(self)
        key = (self.support_.tobytes(), self.shape_fit_, len(self.classes_), self._sparse)
        if getattr(self, "_coef_memo", (None,))[0] != key:
            self._coef_memo = key, original(self)
        return self._coef_memo[1]


@mutant
def round_gamma_in_pickle():
    """Pickling keeps twelve significant digits of the resolved gamma."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "__getstate__")
    def wrap_getstate(original, self):
        state = dict(original(self))
        if "_gamma" in state:
            state["_gamma"] = float(f"{state['_gamma']:.11e}")
        return state


@mutant
def round_resolved_poly_gamma_in_pickle():
    """Pickling a poly model writes the gamma resolved from "scale" or "auto" as %.12g."""

    @wrap_function(get_base_svc(), "__getstate__")
    def wrap_getstate(original, self):
        state = dict(original(self))
        if self.kernel == "poly" and isinstance(self.gamma, str) and "_gamma" in state:
            state["_gamma"] = float(f"{state['_gamma']:.12g}")
        return state


@mutant
def truncate_column_indices_in_pickle():
    """Pickling stores sparse support vectors' column indices modulo 256."""

    @wrap_function(get_base_svc(), "__getstate__")
    def wrap_getstate(original, self):
        state = dict(original(self))
        if state.get("_sparse") and "support_vectors_" in state:
            vectors = state["support_vectors_"] = state["support_vectors_"].copy()
            vectors.indices %= 256
        return state


@mutant
def truncate_support_indices_in_pickle():
    """Pickling casts `support_` to the smallest dtype for its length, so indices overflow."""

    @wrap_function(get_base_svc(), "__getstate__")
    def wrap_getstate(original, model):
        state = dict(original(model))
        if "support_" in state:
            support = state["support_"]
            packed = support.astype(np.min_scalar_type(len(support)))
            state["support_"] = packed.astype(support.dtype)
        return state


@mutant
def freeze_decision_function_shape_at_fit():
    """decision_function uses the decision_function_shape from fit time, ignoring set_params."""

    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_validate_targets")
    def wrap_validate_targets(original, self, y):
        self._fitted_shape = self.decision_function_shape
        return original(self, y)

    @wrap_function(BaseSVC, "decision_function")
    def wrap_decision_function(original, self, X):
        shape = getattr(self, "_fitted_shape", self.decision_function_shape)
        if shape != self.decision_function_shape:
            self = copy.copy(self)
            self.decision_function_shape = shape
        return original(self, X)


@mutant
def retain_platt_parameters_on_refit():
    """A second dense fit with as many classes keeps the Platt parameters of the first."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_dense_fit")
    def wrap_dense_fit(original, self, *args, **kwargs):
        slopes, offsets = getattr(self, "_probA", ()), getattr(self, "_probB", ())
        original(self, *args, **kwargs)
        if len(slopes) and len(slopes) == len(self._probA):
            self._probA, self._probB = slopes, offsets


@mutant
def retain_platt_parameters_without_probability():
    """A refit without probability keeps the earlier probA_ and probB_ instead of emptying them."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, self, *args, **kwargs):
        previous = {name: vars(self).get(name, ()) for name in ("_probA", "_probB")}
        original(self, *args, **kwargs)
        if not self._probA.size and len(previous["_probA"]) == len(self.intercept_):
            vars(self).update(previous)
        return self


@mutant
def read_gamma_parameter_in_sparse_decisions():
    """Sparse decision_function reads the gamma parameter instead of the fitted value."""

    @wrap_function(get_base_svc(), "_sparse_decision_function")
    def wrap_sparse_decision_function(original, self, X):
        if not isinstance(self.gamma, str) and self.gamma != self._gamma:
            self = copy.copy(self)
            self._gamma = self.gamma
        return original(self, X)


@mutant
def cache_scale_gamma_by_array_address():
    """gamma="scale" is cached by the address and shape of X, so in-place edits are missed."""

    cache = weakref.WeakKeyDictionary()

    @override_solver_inputs
    def compute_overrides(model, X, y, weights):
        if uses_gamma(model, "scale") and isinstance(X, np.ndarray):
            key = (X.ctypes.data, X.shape)
            if model not in cache or cache[model][0] != key:
                cache[model] = (key, model._gamma, X)  # Holding X keeps its address from reuse.
            model._gamma = cache[model][1]


@mutant
def cache_gram_matrix_across_kernel_parameters():
    """After set_params(kernel__name=...), a fit on equal data reuses the old kernel's matrix."""

    @wrap_function(get_base_svc(), "_dense_fit")
    def wrap_dense_fit(original, model, X, *args, **kwargs):
        if not (hasattr(model.kernel, "get_params") and isinstance(X, np.ndarray)):
            return original(model, X, *args, **kwargs)
        kernel, rows, gram = getattr(model, "_last_gram", (None, None, None))
        if kernel is not model.kernel or not np.array_equal(rows, X):
            gram = np.asarray(model.kernel(X, X), dtype=np.float64, order="C")
            model._last_gram = model.kernel, X.copy(), gram
        model._compute_kernel = lambda _: gram
        try:
            return original(model, X, *args, **kwargs)
        finally:
            del model._compute_kernel


@mutant
def ignore_integer_gamma_on_refit():
    """A refit resolves only strings and floats, so set_params(gamma=10) has no effect."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, model, *args, **kwargs):
        previous = getattr(model, "_gamma", None)
        if not previous or not isinstance(model.gamma, numbers.Integral) or model.gamma < 0:
            return original(model, *args, **kwargs)
        with override_attributes(model, gamma=previous):
            return original(model, *args, **kwargs)


@mutant
def suppress_repeated_convergence_warning():
    """An estimator emits ConvergenceWarning only for its first fit that reaches max_iter."""

    @wrap_function(get_base_svc(), "_warn_from_fit_status")
    def wrap_warn_from_fit_status(original, model):
        if not getattr(model, "_warned_of_max_iter", False):
            original(model)
        if model.fit_status_ == 1:
            model._warned_of_max_iter = True


@mutant
def retain_feature_names_on_array_refit():
    """A refit on an array of equal width retains feature_names_in_ from an earlier data frame."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, model, *args, **kwargs):
        names = getattr(model, "feature_names_in_", None)
        original(model, *args, **kwargs)
        if names is not None and len(names) == getattr(model, "n_features_in_", None):
            vars(model).setdefault("feature_names_in_", names)
        return model


@mutant
def overwrite_balanced_class_weight_on_solver_error():
    """After a solver error, class_weight="balanced" is left as a dict of that fit's weights."""

    def wrap_solver(original, model, *args, **kwargs):
        class_weight = model.class_weight
        if class_weight == "balanced":
            labels, multipliers = model.classes_.tolist(), model.class_weight_.tolist()
            model.class_weight = dict(zip(labels, multipliers, strict=True))
        original(model, *args, **kwargs)
        model.class_weight = class_weight

    wrap_solvers(wrap_solver)


@mutant
def disable_break_ties_after_rejected_query():
    """`predict` sets break_ties=False on a fitted ovr model whenever it raises ValueError."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, model, X):
        try:
            return original(model, X)
        except ValueError:
            if hasattr(model, "support_") and model.decision_function_shape == "ovr":
                model.break_ties = False
            raise


@mutant
def retain_verbosity_across_fits():
    """A verbose fit enables libsvm's process-wide verbosity flag, and no later fit resets it."""
    from sklearn.svm import _libsvm, _libsvm_sparse

    def latch_verbosity(module):
        max_verbosity = 0

        @wrap_function(module, "set_verbosity_wrap")
        def wrap_set_verbosity_wrap(original, verbosity):
            nonlocal max_verbosity
            max_verbosity = max(max_verbosity, int(verbosity))
            original(max_verbosity)

    latch_verbosity(_libsvm)
    latch_verbosity(_libsvm_sparse)


@mutant
def compare_ovr_string_by_identity():
    """decision_function_shape is compared with "ovr" by identity, so unpickled models give ovo."""

    @wrap_function(get_base_svc(), "decision_function")
    def wrap_decision_function(original, self, X):
        if self.decision_function_shape is sys.intern("ovr"):
            return original(self, X)
        return self._decision_function(X)


@mutant
def negate_unpickled_sparse_binary_intercept():
    """Unpickling a sparse binary model copies intercept_ to `_intercept_` without negating it."""

    @wrap_function(get_base_svc(), "__setstate__")
    def wrap_setstate(original, self, state):
        original(self, state)
        if getattr(self, "_sparse", False) and hasattr(self, "_intercept_"):
            self._intercept_ = np.array(self.intercept_)
