"""Faults that write to the caller's data, or share memory between calls."""

import copy
import numbers
import weakref

import numpy as np

from .kit import mutant, wrap_function
from .patching import (
    get_base_svc,
    is_nusvc,
    modify_fitted_model,
    override_solver_inputs,
)


@mutant
def scale_dense_sample_weights_in_place():
    """Dense SVC multiplies the caller's float64 sample_weight by the class weights in place."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "fit")
    def wrap_fit(original, X, y, **kwargs):
        result = original(X, y, **kwargs)
        weights = kwargs["sample_weight"]
        if kwargs["svm_type"] == 0 and weights.size and weights.flags.writeable:
            weights *= kwargs["class_weight"][y.astype(np.intp)]
        return result


@mutant
def scale_sparse_sample_weights_in_place():
    """A sparse SVC fit multiplies the caller's float64 sample weights by the class weights."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if (
            self._sparse
            and self._impl == "c_svc"
            and len(weights)
            and weights.flags.writeable
            and self.class_weight is not None
            and self.class_weight_.all()
        ):
            weights *= self.class_weight_[y.astype(int)]
            return {"class_weight_": np.ones_like(self.class_weight_)}


@mutant
def eliminate_stored_zeros_in_place():
    """Sparse fit removes the stored zeros from the caller's CSR matrix."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_sparse_fit")
    def wrap_sparse_fit(original, self, X, *args, **kwargs):
        if all(part.flags.writeable for part in (X.data, X.indices, X.indptr)):
            X.eliminate_zeros()
        return original(self, X, *args, **kwargs)


@mutant
def flush_precomputed_query_entries_in_place():
    """Precomputed predict_proba flushes kernel values below 1e-12 to zero, in place."""

    @wrap_function(get_base_svc(), "_dense_predict_proba")
    def wrap_dense_predict_proba(original, self, X):
        probabilities = original(self, X)
        if self.kernel == "precomputed" and X.flags.writeable:
            X[abs(X) < 1e-12] = 0.0
        return probabilities


@mutant
def add_ridge_to_gram_matrix_in_place():
    """Precomputed NuSVC stabilises the solver with a relative 1e-12 ridge, added in place."""

    @override_solver_inputs
    def compute_overrides(model, X, y, weights):
        if is_nusvc(model) and model.kernel == "precomputed" and X.flags.writeable:
            np.fill_diagonal(X, X.diagonal() * (1 + 1e-12))


@mutant
def delete_absent_class_weight_keys():
    """`fit` deletes the keys of classes absent from y from the caller's class_weight dict."""

    @wrap_function(get_base_svc(), "_validate_targets")
    def wrap_validate_targets(original, model, y):
        codes = original(model, y)
        if isinstance(model.class_weight, dict):
            for label in set(model.class_weight) - set(model.classes_.tolist()):
                del model.class_weight[label]
        return codes


@mutant
def cache_callable_kernel_by_query_identity():
    """A callable kernel's result is cached by query identity, so in-place edits are ignored."""

    from sklearn.svm._base import BaseSVC

    cache = weakref.WeakKeyDictionary()

    @wrap_function(BaseSVC, "_compute_kernel")
    def wrap_compute_kernel(original, self, X):
        if not callable(self.kernel):
            return original(self, X)
        key = (X, self.kernel, getattr(self, "support_", None), self._BaseLibSVM__Xfit)
        if self not in cache or any(a is not b for a, b in zip(key, cache[self][0], strict=True)):
            cache[self] = key, original(self, X)
        return cache[self][1]


@mutant
def reuse_single_row_ovo_buffer():
    """One-row multiclass ovo results reuse a buffer, so the next call overwrites the last one."""
    buffers = {}

    @wrap_function(get_base_svc(), "decision_function")
    def wrap_decision_function(original, self, X):
        values = original(self, X)
        if self.decision_function_shape != "ovo" or values.ndim == 1 or len(values) > 1:
            return values
        out = buffers.setdefault((id(self), values.shape), values)
        out[:] = values
        return out


@mutant
def alias_support_vectors_to_training_array():
    """A dense fit skips the copy when the support is all rows in order, and shares X."""

    @wrap_function(get_base_svc(), "_dense_fit")
    def wrap_dense_fit(original, self, X, *rest, **options):
        original(self, X, *rest, **options)
        if self.support_vectors_.size and np.array_equal(self.support_, np.arange(len(X))):
            self.support_vectors_ = X


@mutant
def overwrite_previous_intercept_on_refit():
    """A refit with the same class count overwrites the previous `intercept_` array in place."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, model, *args, **kwargs):
        previous = vars(model).get("intercept_")
        original(model, *args, **kwargs)
        current = model.intercept_
        if previous is not None and previous.shape == current.shape and previous.flags.writeable:
            previous[:] = current
            model.intercept_ = previous
        return model


@mutant
def compact_sparse_duals_on_coef_access():
    """Reading `coef_` removes the stored zeros from the duals that libsvm reads by position."""

    @wrap_function(get_base_svc(), "_get_coef")
    def wrap_get_coef(original, model):
        coef = original(model)
        if model._sparse and len(model.classes_) > 2:
            duals = copy.deepcopy(model._dual_coef_)
            nonzero_duals = duals.data[duals.data != 0]
            # The tail stays in place, so that libsvm never reads past the buffer.
            duals.data[: len(nonzero_duals)] = nonzero_duals
            model._dual_coef_ = duals
        return coef


@mutant
def share_query_buffer_between_threads():
    """Dense queries are staged in one buffer per model, which concurrent calls overwrite."""
    buffers = weakref.WeakKeyDictionary()

    def wrap_query(original, model, X):
        if callable(model.kernel):
            return original(model, X)
        buffer = buffers.get(model)
        if buffer is None or buffer.shape != X.shape:
            buffer = buffers[model] = np.empty(X.shape)
        buffer[:] = X
        return original(model, buffer)

    wrap_function(get_base_svc(), "_dense_predict")(wrap_query)
    wrap_function(get_base_svc(), "_dense_decision_function")(wrap_query)


@mutant
def reseed_global_generator_in_probability_fit():
    """A probability=True fit with an integer random_state reseeds NumPy's global generator."""

    def seed_global_generator(model):
        if model._probA.size and isinstance(model.random_state, numbers.Integral):
            np.random.seed(model.random_state)

    modify_fitted_model(seed_global_generator)
