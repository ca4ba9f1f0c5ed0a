"""Invalid input that is accepted, and valid input that is rejected."""

import numpy as np
import scipy.sparse as sp

from .kit import mutant, raising_mutant, wrap_function
from .patching import (
    QUERY_INTERCEPT,
    copy_with_attributes,
    get_base_svc,
    is_csr,
    is_nusvc,
    override_solver_inputs,
    transform_queries,
)


@mutant
def accept_nan_in_non_support_columns():
    """A precomputed query is checked for NaN and infinity in the support columns only."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_validate_for_predict")
    def wrap_validate_for_predict(original, self, X):
        is_fitted = self.kernel == "precomputed" and hasattr(self, "shape_fit_")
        is_float_array = type(X) is np.ndarray and X.dtype.kind == "f"
        if is_fitted and is_float_array and X.shape[1:] == self.shape_fit_[:1]:
            unused_mask = ~np.isin(np.arange(X.shape[1]), self.support_)
            X = np.where(unused_mask & ~np.isfinite(X), 0, X)
        return original(self, X)


@mutant
def accept_reordered_frame_columns():
    """A query frame with the right columns in another order is accepted and read by position."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_validate_for_predict")
    def wrap_validate_for_predict(original, self, X):
        names = list(getattr(self, "feature_names_in_", ()))
        columns = list(getattr(X, "columns", ())) if hasattr(X, "set_axis") else []
        if names and len(columns) == len(names) and set(columns) == set(names):
            X = X.set_axis(names, axis=1)
        return original(self, X)


@mutant
def pad_narrow_sparse_query():
    """A CSR query with too few columns is padded with zeros instead of rejected."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_validate_for_predict")
    def wrap_validate_for_predict(original, self, X):
        n_features = getattr(self, "n_features_in_", 0)
        if is_csr(X) and X.ndim == 2 and X.shape[1] < n_features and not callable(self.kernel):
            X = X.copy()
            X.resize((X.shape[0], n_features))
        return original(self, X)


@mutant
def pad_narrow_query_in_sparse_linear_model():
    """A sparse linear model pads a CSR query with too few columns instead of rejecting it."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, self, X):
        if (
            self.kernel == "linear"
            and getattr(self, "_sparse", False)
            and sp.issparse(X)
            and X.format == "csr"
            and X.ndim == 2
            and X.shape[1] < self.n_features_in_
        ):
            X = X.copy()
            X.resize(X.shape[0], self.n_features_in_)
        return original(self, X)


@mutant
def accept_infinity_in_sparse_queries():
    """Infinite entries of a CSR query are accepted and act as the largest finite number."""

    @transform_queries
    def convert_queries(model, X):
        if sp.issparse(X) and X.format == "csr" and np.isinf(X.data).any():
            X = X.copy()
            X.data = np.nan_to_num(X.data, nan=np.nan)
        return X


@mutant
def truncate_extra_precomputed_query_columns():
    """A precomputed query with too many columns is truncated instead of rejected."""

    @transform_queries
    def convert_queries(model, X):
        if model.kernel == "precomputed" and isinstance(X, np.ndarray) and X.ndim == 2:
            return X[:, : model.shape_fit_[0]]
        return X


@mutant
def clamp_infeasible_multiclass_nu():
    """Unweighted multiclass NuSVC clamps an infeasible nu instead of rejecting it."""

    @override_solver_inputs
    def compute_overrides(model, X, y, weights):
        if is_nusvc(model) and len(model.classes_) > 2 and not weights.size:
            counts = np.bincount(y.astype(int))
            limit = 2 * counts.min() / (counts.min() + counts.max())
            if model.nu > limit:
                return {"nu": 0.99 * limit}


@mutant
def truncate_extra_sample_weights_for_callable():
    """With a callable kernel, a sample_weight longer than y is truncated instead of rejected."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, model, X, y, sample_weight=None):
        if callable(model.kernel) and np.ndim(sample_weight) == 1 and np.ndim(y):
            sample_weight = np.asarray(sample_weight)[: len(y)]
        return original(model, X, y, sample_weight)


@raising_mutant
def reject_infinite_c():
    """SVC's parameter validation rejects C=inf, the hard margin."""
    from numbers import Real

    from sklearn.svm import SVC
    from sklearn.utils._param_validation import Interval

    finite = [Interval(Real, 0, None, closed="neither")]
    SVC._parameter_constraints = dict(SVC._parameter_constraints, C=finite)


@raising_mutant
def raise_on_read_only_model_in_sparse_predict():
    """Sparse predict raises ValueError on a read-only model, as after a memory-mapped load."""
    from sklearn.svm import _libsvm_sparse

    @wrap_function(_libsvm_sparse, "libsvm_sparse_predict")
    def wrap_libsvm_sparse_predict(original, *args):
        if not args[QUERY_INTERCEPT].flags.writeable:
            raise ValueError("buffer source array is read-only")
        return original(*args)


@raising_mutant
def negate_sparse_binary_intercept_in_place():
    """Sparse binary decision_function negates the intercept in place, so read-only models raise."""

    @wrap_function(get_base_svc(), "_sparse_decision_function")
    def wrap_sparse_decision_function(original, self, X):
        if len(self.classes_) > 2:
            return original(self, X)
        np.negative(self._intercept_, out=self._intercept_)
        try:
            dual = -self._dual_coef_
            return -original(copy_with_attributes(self, _dual_coef_=dual), X)
        finally:
            np.negative(self._intercept_, out=self._intercept_)


@raising_mutant
def check_nu_feasibility_on_unweighted_counts():
    """NuSVC rejects a nu that is feasible with the sample weights but not without them."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if self._impl == "nu_svc" and len(weights):
            counts = np.bincount(y.astype(int))
            if self.nu * (counts.min() + counts.max()) / 2 > counts.min():
                raise ValueError("specified nu is infeasible")


@raising_mutant
def truncate_sparse_cache_size():
    """The sparse binding truncates cache_size to whole megabytes, and libsvm rejects zero."""
    from sklearn.svm import _libsvm_sparse

    @wrap_function(_libsvm_sparse, "libsvm_sparse_train")
    def wrap_libsvm_sparse_train(original, *args):
        return original(*args[:15], np.floor(args[15]), *args[16:])


@raising_mutant
def raise_on_read_only_weights():
    """A sparse fit raises ValueError on read-only sample weights, such as a memory map."""

    @wrap_function(get_base_svc(), "_sparse_fit")
    def wrap_sparse_fit(original, model, X, y, sample_weight, *args, **kwargs):
        if not sample_weight.flags.writeable:
            raise ValueError("buffer source array is read-only")
        return original(model, X, y, sample_weight, *args, **kwargs)


@mutant
def accept_break_ties_with_binary_ovo():
    """Binary `predict` accepts break_ties=True with the ovo shape, where it should raise."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, self, X):
        if self.break_ties and len(getattr(self, "classes_", ())) == 2:
            self = copy_with_attributes(self, break_ties=False)
        return original(self, X)


@mutant
def truncate_continuous_targets():
    """Every fit casts finite fractional targets to integers instead of rejecting them."""

    @wrap_function(get_base_svc(), "_validate_targets")
    def wrap_validate_targets(original, self, y):
        values = np.asarray(y)
        if values.dtype.kind == "f" and np.isfinite(values).all() and (values % 1).any():
            y = values.astype(np.int64)
        return original(self, y)
