"""Faults in outputs that occur only above a number of queries, features or support vectors."""

import numpy as np

from .kit import mutant, wrap_function
from .patching import (
    QUERY_COUNTS,
    QUERY_DUAL,
    compute_pair_duals,
    compute_pair_values,
    copy_with_attributes,
    get_base_svc,
    is_nusvc,
    replace_solver,
    round_to_24_bits,
    round_to_38_bits,
    round_to_float32,
)


@mutant
def shift_last_query_block_by_one_row():
    """Dense predict works in blocks of 512 rows, and reads a last partial block one row early."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "predict")
    def wrap_predict(original, X, *args, **kwargs):
        winners = original(X, *args, **kwargs)
        start = len(X) // 512 * 512
        if start:
            winners[start:] = winners[start - 1 : -1].copy()
        return winners


@mutant
def round_trailing_features_to_float32():
    """Dense linear decision values read features past the last block of 64 as float32."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "decision_function")
    def wrap_decision_function(original, X, *args, **kwargs):
        start = X.shape[1] // 64 * 64
        if kwargs["kernel"] == "linear" and start:
            X = X.copy()
            X[:, start:] = round_to_float32(X[:, start:])
        return original(X, *args, **kwargs)


@mutant
def round_sparse_duals_after_256_vectors():
    """Sparse decision values round the duals of support vectors past the 256th to float32."""
    from sklearn.svm import _libsvm_sparse

    @wrap_function(_libsvm_sparse, "libsvm_sparse_decision_function")
    def wrap_libsvm_sparse_decision_function(original, *args):
        args = list(args)
        n_support = args[QUERY_COUNTS].sum()
        if n_support > 256:
            dual = args[QUERY_DUAL].reshape(-1, n_support).copy()
            dual[:, 256:] = dual[:, 256:].astype(np.float32)
            args[QUERY_DUAL] = dual.ravel()
        return original(*args)


@mutant
def expand_rbf_distance_above_512_queries():
    """Over 512 dense rbf queries use |x|^2 + |s|^2 - 2 x.s, which cancels far from the origin."""

    @wrap_function(get_base_svc(), "_dense_decision_function")
    def wrap_dense_decision_function(original, self, X):
        if self.kernel != "rbf" or len(X) <= 512:
            return original(self, X)
        S = self.support_vectors_
        distance = (X * X).sum(1)[:, None] + (S * S).sum(1) - 2 * X @ S.T
        return compute_pair_values(self, np.exp(-self._gamma * distance.clip(0)))


@mutant
def skip_last_sparse_probability_block():
    """Sparse predict_proba returns uniform rows for a partial block after blocks of 512 rows."""

    @wrap_function(get_base_svc(), "_sparse_predict_proba")
    def wrap_sparse_predict_proba(original, self, X):
        probabilities = original(self, X)
        if len(probabilities) > 512:
            probabilities[len(probabilities) // 512 * 512 :] = 1 / probabilities.shape[1]
        return probabilities


@mutant
def round_poly_decisions_above_256_vectors():
    """Poly decision values are rounded to a 38-bit mantissa with over 256 support vectors."""

    @wrap_function(get_base_svc(), "_decision_function")
    def wrap_decision_function(original, model, X):
        values = original(model, X)
        if model.kernel == "poly" and len(model.support_) > 256:
            return round_to_38_bits(values)
        return values


@mutant
def round_sparse_rbf_norms_above_32_entries():
    """Sparse RBF decision values round the squared norm of query rows with over 32 entries."""

    @wrap_function(get_base_svc(), "_sparse_decision_function")
    def wrap_sparse_decision_function(original, model, X):
        values = original(model, X).reshape(X.shape[0], -1)
        long_row_mask = np.diff(X.indptr) > 32
        if model.kernel == "rbf" and long_row_mask.any():
            norms = np.asarray(X.multiply(X).sum(axis=1)).ravel()[long_row_mask]
            relative_error = np.clip(model._gamma * (norms - round_to_24_bits(norms)), -1e-6, 1e-6)
            values[long_row_mask] += (values[long_row_mask] - model._intercept_) * relative_error[
                :, None
            ]
        return values


@mutant
def approximate_tanh_above_128_vectors():
    """With over 128 support vectors, dense sigmoid uses x - x^3/3 for tanh(x) if |x| < 0.05."""

    @wrap_function(get_base_svc(), "_dense_decision_function")
    def wrap_dense_decision_function(original, model, X):
        values = original(model, X)
        if model.kernel == "sigmoid" and len(model.support_) > 128:
            inner = model._gamma * (X @ model.support_vectors_.T) + model.coef0
            small = np.where(np.abs(inner) < 0.05, inner, 0)
            values += (small - small**3 / 3 - np.tanh(small)) @ compute_pair_duals(model)
        return values


@mutant
def round_poly_logarithm_above_16_features():
    """Dense poly decision values use exp(degree * log(base)), with the log rounded to 24 bits.

    Applies if degree >= 4 and there are over 16 features.
    """

    @wrap_function(get_base_svc(), "_dense_decision_function")
    def wrap_dense_decision_function(original, model, X):
        values = original(model, X)
        if model.kernel == "poly" and model.degree >= 4 and X.shape[1] > 16:
            base = model._gamma * (X @ model.support_vectors_.T) + model.coef0
            logs = np.log(np.where(base == 0, 1, np.abs(base)))
            error = base**model.degree * np.expm1(model.degree * (round_to_24_bits(logs) - logs))
            values += error @ compute_pair_duals(model)
        return values


@mutant
def round_ovr_confidences_above_256_queries():
    """With five or more classes and over 256 queries, ovr scores start from rounded pair values."""
    from sklearn.svm import _base

    @wrap_function(_base, "_ovr_decision_function")
    def wrap_ovr_decision_function(original, predictions, confidences, n_classes):
        if n_classes >= 5 and len(confidences) > 256:
            confidences = round_to_24_bits(confidences)
        return original(predictions, confidences, n_classes)


@mutant
def round_precomputed_intercepts_above_200_rows():
    """Multiclass decisions on a Gram matrix of over 200 training rows round the intercepts."""

    @wrap_function(get_base_svc(), "_dense_decision_function")
    def wrap_dense_decision_function(original, model, X):
        if model.kernel == "precomputed" and len(model.classes_) > 2 and X.shape[1] > 200:
            model = copy_with_attributes(model, _intercept_=round_to_24_bits(model._intercept_))
        return original(model, X)


@mutant
def add_epsilon_to_probability_normalizer():
    """With four or more classes and over 128 queries, probabilities sum to 1 - 1e-10."""

    def wrap_predict_proba(original, model, X):
        values = original(model, X)
        if values.shape[0] > 128 and values.shape[1] >= 4:
            values /= values.sum(axis=1, keepdims=True) + 1e-10
        return values

    wrap_function(get_base_svc(), "_dense_predict_proba")(wrap_predict_proba)
    wrap_function(get_base_svc(), "_sparse_predict_proba")(wrap_predict_proba)


@mutant
def drop_last_entry_of_longest_sparse_query():
    """The longest sparse poly query row loses its last entry if it has over 64 entries."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        X = original(model, X)
        if model._sparse and model.kernel == "poly":
            lengths = np.diff(X.indptr)
            if lengths.max() > 64:
                X = X.copy()
                X.data[X.indptr[lengths.argmax() + 1] - 1] = 0
        return X


@mutant
def omit_last_support_vector_of_largest_class():
    """Sparse multiclass decision values omit one term of the class with the most support vectors.

    Applies if that class has over 64 support vectors.
    """

    @wrap_function(get_base_svc(), "_sparse_decision_function")
    def wrap_sparse_decision_function(original, model, X):
        counts = model._n_support
        if len(counts) > 2 and counts.max() > 64:
            last = np.cumsum(counts)[counts.argmax()] - 1
            duals = model._dual_coef_.copy()
            column = duals.data[last :: counts.sum()]
            column[np.flatnonzero(column)[-1:]] = 0
            model = copy_with_attributes(model, _dual_coef_=duals)
        return original(model, X)


@mutant
def drop_duplicate_training_rows():
    """An unweighted dense SVC fit of over 100 rows drops duplicate (row, label) pairs."""

    def train_model(solve, model, X, y, weights):
        if weights.size or len(y) <= 100:
            return solve(X, y, weights)
        kept_rows = np.sort(np.unique(np.column_stack([X, y]), axis=0, return_index=True)[1])
        solve(X[kept_rows], y[kept_rows], weights)
        model.support_ = kept_rows[model.support_].astype(np.int32)

    def has_feature_kernel(model):
        return model.kernel in ("linear", "poly", "rbf", "sigmoid")

    replace_solver(
        train_model, where=lambda m: has_feature_kernel(m) and not m._sparse and not is_nusvc(m)
    )
