"""Faults in how labels are encoded, decoded and scored."""

import numpy as np

from .kit import mutant, wrap_function
from .patching import (
    get_base_svc,
    is_pandas_type,
)


@mutant
def cast_boolean_predictions_to_integers():
    """predict returns 0 and 1 as integers for a model fitted on boolean labels."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "predict")
    def wrap_predict(original, self, X):
        labels = original(self, X)
        return labels.astype(int) if labels.dtype == bool else labels


@mutant
def widen_multiclass_integer_labels():
    """Multiclass classes_, and so predict, are int64 for labels of a narrower integer dtype."""

    @wrap_function(get_base_svc(), "_validate_targets")
    def wrap_validate_targets(original, self, y):
        encoded = original(self, y)
        dtype = self.classes_.dtype
        if len(self.classes_) > 2 and dtype.kind in "iu" and dtype.itemsize < 8:
            self.classes_ = self.classes_.astype(np.int64)
        return encoded


@mutant
def truncate_string_labels_with_break_ties():
    """Multiclass predict with break_ties truncates string labels to the length of classes_[0]."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, self, X):
        labels = original(self, X)
        if self.break_ties and len(self.classes_) > 2 and labels.dtype.kind == "U":
            return labels.astype(f"U{len(self.classes_[0])}")
        return labels


@mutant
def sort_object_labels_case_insensitively():
    """Labels in an object array are ordered case-insensitively, so classes_ is out of order."""

    @wrap_function(get_base_svc(), "_validate_targets")
    def wrap_validate_targets(original, self, y):
        codes = original(self, y)
        if self.classes_.dtype != object:
            return codes
        order = np.argsort([str(label).lower() for label in self.classes_], kind="stable")
        self.classes_, self.class_weight_ = self.classes_[order], self.class_weight_[order]
        return np.argsort(order)[codes.astype(int)].astype(np.float64)


@mutant
def skip_decoding_of_integer_labels():
    """Multiclass `predict` returns class indices if classes_[-1] == n_classes - 1.

    The labels -1, 1, 2 are an example.
    """

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, model, X):
        labels = original(model, X)
        classes = model.classes_
        if classes.dtype.kind == "i" and len(classes) > 2 and classes[-1] == len(classes) - 1:
            return np.searchsorted(classes, labels).astype(classes.dtype)
        return labels


@mutant
def sort_classes_by_category_order():
    """`classes_` follows a categorical target's own order, while the model uses sorted codes."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, model, X, y, sample_weight=None):
        original(model, X, y, sample_weight)
        categories = getattr(getattr(y, "dtype", None), "categories", None)
        if categories is not None:
            model.classes_ = model.classes_[np.argsort(categories.get_indexer(model.classes_))]
        return model


@mutant
def round_integer_labels_to_float64():
    """`predict` casts integer labels through float64, which rounds those above 2**53."""

    @wrap_function(get_base_svc(), "predict")
    def wrap_predict(original, model, X):
        labels = original(model, X)
        if labels.dtype.kind in "iu":
            with np.errstate(invalid="ignore"):
                return labels.astype(np.float64).astype(labels.dtype)
        return labels


@mutant
def merge_labels_differing_in_trailing_whitespace():
    """String labels that differ only in trailing whitespace are merged into one class."""

    @wrap_function(get_base_svc(), "_validate_targets")
    def wrap_validate_targets(original, model, y):
        labels = np.asarray(y)
        if labels.dtype.kind == "U" and labels.ndim == 1:
            stripped = np.char.rstrip(labels)
            _, first, codes = np.unique(stripped, return_index=True, return_inverse=True)
            y = labels[first][codes]
        return original(model, y)


@mutant
def map_unseen_labels_to_next_class_in_score():
    """`score` encodes y by bisection, so a label absent from the fit can count as correct."""

    @wrap_function(get_base_svc(), "score")
    def wrap_score(original, model, X, y, sample_weight=None):
        result = original(model, X, y, sample_weight)
        labels = np.asarray(y).ravel()
        if np.isin(labels, model.classes_).all():
            return result
        codes = np.searchsorted(model.classes_, labels)
        return original(model, X, model.classes_.take(codes, mode="clip"), sample_weight)


@mutant
def sort_series_weights_by_index_in_score():
    """`score` pairs a Series of weights with the rows by index label, not by position."""

    @wrap_function(get_base_svc(), "score")
    def wrap_score(original, model, X, y, sample_weight=None):
        if is_pandas_type(sample_weight, "Series"):
            sample_weight = sample_weight.sort_index()
        return original(model, X, y, sample_weight)


@mutant
def broadcast_column_labels_in_score():
    """score compares y of shape (n, 1) with every prediction and averages the n by n table."""

    @wrap_function(get_base_svc(), "score")
    def wrap_score(original, model, X, y, sample_weight=None):
        accuracy = original(model, X, y, sample_weight)
        y_true = np.asarray(y)
        if y_true.ndim != 2:
            return accuracy
        match_rates = (y_true == model.predict(X)).mean(axis=1)
        return float(np.average(match_rates, weights=sample_weight))


def _reorder_classes(model, codes, order):
    """Permute the classes of `model` by `order`, and return the class indices `codes` remapped."""
    model.classes_ = model.classes_[order]
    model.class_weight_ = model.class_weight_[order]
    return np.argsort(order)[codes.astype(np.intp)].astype(np.float64)


@mutant
def sort_negative_labels_as_unsigned():
    """With three or more integer classes, classes_ lists the negative ones after the others."""

    @wrap_function(get_base_svc(), "_validate_targets")
    def wrap_validate_targets(original, self, y):
        codes = original(self, y)
        if self.classes_.dtype.kind == "i" and len(self.classes_) > 2:
            return _reorder_classes(self, codes, np.argsort(self.classes_.astype(np.uint64)))
        return codes


@mutant
def divide_weighted_score_by_row_count():
    """score with any sample_weight divides by the row count instead of the total weight."""

    @wrap_function(get_base_svc(), "score")
    def wrap_score(original, self, X, y, sample_weight=None):
        accuracy = original(self, X, y, sample_weight)
        if sample_weight is None:
            return accuracy
        return accuracy * float(np.mean(sample_weight))
