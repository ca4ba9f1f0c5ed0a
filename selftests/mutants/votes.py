"""Faults in how `predict` counts votes and breaks ties."""

import numpy as np

from .kit import mutant, wrap_function
from .patching import (
    build_pair_indicators,
    copy_with_attributes,
    count_votes,
    get_base_svc,
    list_class_pairs,
)


@mutant
def predict_first_class_on_sparse_boundary():
    """Sparse binary predict gives the first class where the decision value is exactly zero."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_sparse_predict")
    def wrap_sparse_predict(original, self, X):
        winners = original(self, X)
        if len(self.classes_) == 2:
            winners[self._sparse_decision_function(X).ravel() == 0] = 0
        return winners


@mutant
def resolve_precomputed_vote_tie_to_last_class():
    """With a precomputed or callable kernel, predict gives the last of the tied classes."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "predict")
    def wrap_predict(original, *args, **kwargs):
        n_classes = len(args[3])
        if (
            kwargs["kernel"] != "precomputed"
            or kwargs["svm_type"] > 1
            or n_classes < 3
            or not args[1].size
        ):
            return original(*args, **kwargs)
        winners = np.where(
            _libsvm.decision_function(*args, **kwargs) > 0, *np.triu_indices(n_classes, 1)
        )
        votes = (winners[:, :, None] == np.arange(n_classes)).sum(1)
        return n_classes - 1.0 - votes[:, ::-1].argmax(1)


@mutant
def ignore_break_ties_in_sparse_nusvc():
    """NuSVC fitted on sparse data predicts by plain votes although break_ties is set."""
    from sklearn.svm import NuSVC
    from sklearn.svm._base import BaseLibSVM

    @wrap_function(NuSVC, "predict")
    def wrap_predict(original, self, X):
        labels = original(self, X)
        if self._sparse and self.break_ties:
            return self.classes_[BaseLibSVM.predict(self, X).astype(int)]
        return labels


@mutant
def break_ties_in_float32():
    """With break_ties, predict takes the argmax of scores rounded to float32, which adds ties."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, self, X):
        labels = original(self, X)
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[self.decision_function(X).astype(np.float32).argmax(1)]
        return labels


@mutant
def ignore_numpy_boolean_break_ties():
    """predict tests `break_ties is True`, so np.True_ from a parameter grid breaks no ties."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, self, X):
        if isinstance(self.break_ties, np.bool_):
            self = copy_with_attributes(self, break_ties=False)
        return original(self, X)


@mutant
def resolve_sparse_vote_tie_by_pair_value():
    """Sparse predict resolves a two-class tie by that pair's decision value, not by class order."""

    @wrap_function(get_base_svc(), "_sparse_predict")
    def wrap_sparse_predict(original, self, X):
        winners, n_classes = original(self, X), len(self._n_support)
        if n_classes < 4:
            return winners
        wins = self._sparse_decision_function(X) > 0
        first, second = build_pair_indicators(n_classes)
        votes = wins @ first + ~wins @ second
        top_vote_mask = votes == votes.max(1, keepdims=True)
        for row in np.flatnonzero(top_vote_mask.sum(1) == 2):
            i, j = np.flatnonzero(top_vote_mask[row])
            winners[row] = i if wins[row, np.argmax(first[:, i] * second[:, j])] else j
        return winners


@mutant
def apply_break_ties_to_binary_model():
    """Binary predict with break_ties=True returns the first class for a decision value of zero."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, self, X):
        labels = original(self, X)
        if self.break_ties and len(self.classes_) == 2:
            return self.classes_[(self.decision_function(X) > 0).astype(int)]
        return labels


@mutant
def predict_sparse_labels_from_probabilities():
    """A sparse multiclass model with sigmoids predicts the argmax of predict_proba."""

    @wrap_function(get_base_svc(), "_sparse_predict")
    def wrap_sparse_predict(original, model, X):
        if model._probA.size > 1:
            return model._sparse_predict_proba(X).argmax(axis=1)
        return original(model, X)


@mutant
def predict_by_sequential_elimination():
    """With five or more classes, dense predict eliminates the loser of each pair in sequence.

    This can eliminate the class with the most votes, if that class loses one pair.
    """

    @wrap_function(get_base_svc(), "_dense_predict")
    def wrap_dense_predict(original, model, X):
        winners = original(model, X)
        n_classes = len(model._n_support)
        if n_classes < 5:
            return winners
        values = model._dense_decision_function(model._compute_kernel(X))
        survivors = np.zeros(len(values), dtype=int)
        for column, (first, second) in zip(values.T, list_class_pairs(model), strict=True):
            survivors[(survivors == first) & (column <= 0)] = second
        ranked = np.sort(count_votes(model, values), axis=1)
        return np.where(ranked[:, -1] > ranked[:, -2], survivors, winners)


@mutant
def repeat_stale_label_above_256_queries():
    """Multiclass break_ties returns labels[-257] as the last label of over 256 queries.

    Applies unless the query count is a multiple of 256.
    """

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, model, X):
        labels = original(model, X)
        has_partial_block = len(labels) > 256 and len(labels) % 256
        if model.break_ties and len(model.classes_) > 2 and has_partial_block:
            labels[-1] = labels[-257]
        return labels


@mutant
def force_last_pair_vote_in_dense_nusvc():
    """With nine or more classes, dense NuSVC.predict makes the last class lose its last pair."""

    @wrap_function(get_base_svc(), "_dense_predict")
    def wrap_dense_predict(original, model, X):
        if model._impl == "nu_svc" and len(model._intercept_) > 32:
            model = copy_with_attributes(
                model, _intercept_=np.append(model._intercept_[:-1], np.inf)
            )
        return original(model, X)


@mutant
def normalize_ovr_confidences_by_batch_maximum():
    """Multiclass ovr confidences are normalised by the batch's largest sum instead of their own."""
    from sklearn.svm import _base

    @wrap_function(_base, "_ovr_decision_function")
    def wrap_ovr_decision_function(original, predictions, confidences, n_classes):
        first, second = build_pair_indicators(n_classes)
        votes = ~predictions @ first + predictions @ second
        sums = confidences @ (second - first)
        return votes + sums / (3 * (np.abs(sums).max() + 1))
