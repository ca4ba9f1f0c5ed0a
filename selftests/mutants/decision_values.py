"""Faults in the sums over support vectors, and in the one-vs-one and one-vs-rest values."""

import numpy as np

from .kit import mutant, wrap_function
from .patching import build_pair_indicators, compute_pair_duals, copy_with_attributes, get_base_svc


@mutant
def assign_zero_ovr_vote_to_later_class():
    """In ovr scores, a class pair with a decision value of zero votes for its second class."""
    from sklearn.svm import _base

    @wrap_function(_base, "_ovr_decision_function")
    def wrap_ovr_decision_function(original, later_wins, confidences, n_classes):
        return original(confidences >= 0, confidences, n_classes)


@mutant
def squeeze_single_row_ovo_values():
    """Multiclass ovo decision values of a single row are returned as a 1-D array."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "decision_function")
    def wrap_decision_function(original, self, X):
        values = original(self, X)
        if self.decision_function_shape == "ovo" and values.ndim == 2:
            return values.squeeze()
        return values


@mutant
def split_ovr_vote_on_zero_value():
    """The ovr votes come from (1 + sign) / 2, so an exactly zero pair splits its vote."""
    from sklearn.svm import _base

    @wrap_function(_base, "_ovr_decision_function")
    def wrap_ovr_decision_function(original, predictions, confidences, n_classes):
        first, second = build_pair_indicators(n_classes)
        shift = (confidences == 0) @ (second - first) / 2
        return original(predictions, confidences, n_classes) + shift


@mutant
def flush_small_binary_decision_values_to_zero():
    """Binary decision_function sets values of magnitude below 1e-12 to zero."""

    @wrap_function(get_base_svc(), "decision_function")
    def wrap_decision_function(original, self, X):
        values = original(self, X)
        if values.ndim == 1:
            values[abs(values) < 1e-12] = 0.0
        return values


@mutant
def clip_ovr_pair_values():
    """The ovr scores clip each pair's value to [-1e6, 1e6], which alters large sums."""
    from sklearn.svm import _base

    @wrap_function(_base, "_ovr_decision_function")
    def wrap_ovr_decision_function(original, predictions, confidences, n_classes):
        return original(predictions, confidences.clip(-1e6, 1e6), n_classes)


@mutant
def reuse_decision_values_of_adjacent_queries():
    """Dense decision_function reuses the previous row's output if the rows match to rtol=1e-9."""

    @wrap_function(get_base_svc(), "_dense_decision_function")
    def wrap_dense_decision_function(original, self, X):
        values = original(self, X)
        repeats = np.isclose(X[1:], X[:-1], rtol=1e-9, atol=1e-12).all(axis=1)
        for row in np.flatnonzero(repeats):
            values[row + 1] = values[row]
        return values


@mutant
def add_first_chunk_votes_to_later_chunks():
    """When `working_memory` splits the queries, later chunks add the first chunk's ovr votes."""
    from sklearn import get_config

    @wrap_function(get_base_svc(), "decision_function")
    def wrap_decision_function(original, model, X):
        scores = original(model, X)
        if scores.ndim == 2 and model.decision_function_shape == "ovr":
            row_bytes = 8 * max(len(model.support_), 1)
            chunk_size = max(int(get_config()["working_memory"] * 2**20 // row_bytes), 1)
            if len(scores) > chunk_size:
                scores[chunk_size:] += np.rint(
                    scores[np.arange(chunk_size, len(scores)) % chunk_size]
                )
        return scores


@mutant
def drop_duplicate_support_vectors_in_dense_poly():
    """Dense poly decision values keep only the first of a class's equal support vectors."""

    @wrap_function(get_base_svc(), "_dense_decision_function")
    def wrap_dense_decision_function(original, model, X):
        if model.kernel == "poly" and len(model.support_):
            vector_classes = np.repeat(np.arange(len(model._n_support)), model._n_support)
            rows = np.column_stack([vector_classes, model.support_vectors_])
            first = np.unique(rows, axis=0, return_index=True)[1]
            duals = np.zeros_like(model._dual_coef_)
            duals[:, first] = model._dual_coef_[:, first]
            model = copy_with_attributes(model, _dual_coef_=duals)
        return original(model, X)


@mutant
def transpose_square_ovr_confidences():
    """With four or more classes, ovr transposes the confidences if n_queries equals n_pairs."""
    from sklearn.svm import _base

    @wrap_function(_base, "_ovr_decision_function")
    def wrap_ovr_decision_function(original, predictions, confidences, n_classes):
        if n_classes > 3 and confidences.shape[0] == confidences.shape[1]:
            confidences = confidences.T
        return original(predictions, confidences, n_classes)


@mutant
def round_primal_weights_of_linear_nusvc():
    """Dense linear NuSVC rounds its primal weights to 12 decimals if a feature exceeds 1000."""

    @wrap_function(get_base_svc(), "_dense_decision_function")
    def wrap_dense_decision_function(original, model, X):
        values = original(model, X)
        is_linear_nusvc = model._impl == "nu_svc" and model.kernel == "linear"
        if is_linear_nusvc and np.abs(model.support_vectors_).max(initial=0) > 1000:
            weights = model.support_vectors_.T @ compute_pair_duals(model)
            values += X @ (np.round(weights, 12) - weights)
        return values


@mutant
def permute_sparse_ovo_columns_above_12_classes():
    """With over 12 classes, sparse ovo output orders the pairs by their second class."""

    @wrap_function(get_base_svc(), "decision_function")
    def wrap_decision_function(original, self, X):
        values = original(self, X)
        if self._sparse and self.decision_function_shape == "ovo" and len(self.classes_) > 12:
            return values[:, np.lexsort(np.triu_indices(len(self.classes_), 1))]
        return values


@mutant
def drop_ovr_confidences_after_128_pairs():
    """In ovr decision values, pairs past the 128th vote but add no confidence."""
    from sklearn.svm import _base

    @wrap_function(_base, "_ovr_decision_function")
    def wrap_ovr_decision_function(original, later_wins, confidences, n_classes):
        confidences = confidences.copy()
        confidences[:, 128:] = 0
        return original(later_wins, confidences, n_classes)


@mutant
def overflow_ovr_pair_index_in_int8():
    """The ovr reduction indexes the pairs with int8, so pairs past the 128th read other columns."""
    from sklearn.svm import _base

    @wrap_function(_base, "_ovr_decision_function")
    def wrap_ovr_decision_function(original, predictions, confidences, n_classes):
        pair = np.arange(confidences.shape[1]).astype(np.int8)
        return original(predictions[:, pair], confidences[:, pair], n_classes)
