"""Faults in `class_weight`, alone or together with sample weights."""

import numbers

import numpy as np

from .kit import mutant, wrap_function
from .patching import (
    get_base_svc,
    override_attributes,
    override_solver_inputs,
    retrain_one_pair,
    wrap_solvers,
)


@mutant
def read_class_weights_in_insertion_order():
    """A class_weight dict that names every class is read by position instead of by label."""
    from sklearn.svm import _base

    @wrap_function(_base, "compute_class_weight")
    def wrap_compute_class_weight(original, class_weight, *, classes, y):
        weights = original(class_weight, classes=classes, y=y)
        if isinstance(class_weight, dict) and set(class_weight) == set(classes.tolist()):
            return np.array(list(class_weight.values()), dtype=float)
        return weights


@mutant
def omit_zero_weight_rows_from_balanced_weights():
    """class_weight='balanced' counts only the rows whose sample weight is positive."""
    from sklearn.svm._base import BaseSVC

    def wrap_solver(original, self, X, y, weights, *args, **kwargs):
        if self.class_weight == "balanced" and weights.shape == y.shape:
            counts = np.bincount(y[weights > 0].astype(int), minlength=len(self.classes_))
            if counts.all():
                self.class_weight_ = counts.sum() / (len(counts) * counts)
        return original(self, X, y, weights, *args, **kwargs)

    wrap_function(BaseSVC, "_dense_fit")(wrap_solver)
    wrap_function(BaseSVC, "_sparse_fit")(wrap_solver)


@mutant
def round_balanced_weights_in_solver():
    """The solver gets "balanced" multipliers rounded to 12 decimals; class_weight_ stays exact."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if self.class_weight == "balanced":
            return {"class_weight_": self.class_weight_.round(12)}


@mutant
def read_string_class_weights_in_insertion_order():
    """A class_weight dict that names every string label is read by position instead of by key."""
    from sklearn.svm import _base

    @wrap_function(_base, "compute_class_weight")
    def wrap_compute_class_weight(original, class_weight, *, classes, y):
        weights = original(class_weight, classes=classes, y=y)
        if (
            isinstance(class_weight, dict)
            and classes.dtype.kind in "OU"
            and set(class_weight) == set(classes)
        ):
            return np.array(list(class_weight.values()), dtype=float)
        return weights


@mutant
def drop_class_weights_in_weighted_callable_fit():
    """With a callable kernel, sample weights replace the class weights instead of scaling them."""

    @override_solver_inputs
    def compute_overrides(model, X, y, weights):
        if callable(model.kernel) and weights.size:
            return {"class_weight_": np.ones(len(model.classes_))}


@mutant
def index_class_weights_by_negative_label():
    """A negative label in a class_weight dict is used as an index into the weight array."""
    from sklearn.svm import _base

    @wrap_function(_base, "compute_class_weight")
    def wrap_compute_class_weight(original, class_weight, *, classes, y):
        weights = original(class_weight, classes=classes, y=y)
        if isinstance(class_weight, dict) and classes.dtype.kind == "i":
            for index in np.flatnonzero((classes < 0) & (classes >= -len(classes))):
                if classes[index] in class_weight:
                    weights[index] = 1.0
                    weights[classes[index]] = class_weight[classes[index]]
        return weights


@mutant
def round_class_weights_for_float32_labels():
    """The class weights are rounded to float32 if the labels are float32."""
    from sklearn.svm import _base

    @wrap_function(_base, "compute_class_weight")
    def wrap_compute_class_weight(original, class_weight, *, classes, y):
        weights = original(class_weight, classes=classes, y=y)
        if classes.dtype == np.float32:
            return weights.astype(np.float32).astype(np.float64)
        return weights


@mutant
def replace_class_weights_with_sample_weights():
    """In SVC, sample weights that are constant within each class replace the class weights."""

    def wrap_solver(original, model, X, y, weights, *args, **kwargs):
        multipliers = model.class_weight_
        if model._impl == "c_svc" and weights.ndim == 1 and weights.size:
            _, first_rows, codes = np.unique(y, return_index=True, return_inverse=True)
            class_sample_weights = weights[first_rows]
            is_per_class = np.array_equal(class_sample_weights[codes], weights)
            if (
                is_per_class
                and class_sample_weights.min() > 0
                and np.ptp(class_sample_weights) > 0
                and np.any(multipliers != 1)
            ):
                model.class_weight_, weights = class_sample_weights, np.empty(0)
        try:
            original(model, X, y, weights, *args, **kwargs)
        finally:
            model.class_weight_ = multipliers

    wrap_solvers(wrap_solver)


@mutant
def skip_balanced_weights_near_one():
    """class_weight="balanced" is ignored if every class weight is within 1% of 1."""

    @wrap_function(get_base_svc(), "_validate_targets")
    def wrap_validate_targets(original, model, y):
        codes = original(model, y)
        if model.class_weight == "balanced" and np.allclose(model.class_weight_, 1, rtol=0.01):
            model.class_weight_ = np.ones_like(model.class_weight_)
        return codes


@mutant
def drop_class_weights_in_last_pair():
    """Dense SVC with six or more classes ignores class_weight in its last pair."""

    def select_pair(sizes, options):
        is_weighted = (options["class_weight"][-2:] != 1).any()
        if options["svm_type"] == 0 and len(sizes) >= 6 and is_weighted:
            return len(sizes) - 2, len(sizes) - 1, {"class_weight": np.ones(2)}
        return None

    retrain_one_pair(select_pair)


@mutant
def cap_largest_balanced_weight():
    """class_weight="balanced" with three or more classes caps the largest multiplier at 10."""

    @wrap_function(get_base_svc(), "_validate_targets")
    def wrap_validate_targets(original, model, y):
        codes = original(model, y)
        if model.class_weight == "balanced" and len(model.classes_) > 2:
            rarest = model.class_weight_.argmax()
            model.class_weight_[rarest] = min(model.class_weight_[rarest], 10)
        return codes


@mutant
def truncate_class_weights_after_integer_value():
    """A class_weight dict that starts with an integer is truncated: {0: 1, 1: 2.5} gives 1, 2."""

    @wrap_function(get_base_svc(), "_validate_targets")
    def wrap_validate_targets(original, model, y):
        codes = original(model, y)
        if isinstance(model.class_weight, dict):
            first_value = next(iter(model.class_weight.values()), None)
            if isinstance(first_value, numbers.Integral):
                model.class_weight_ = np.trunc(model.class_weight_)
        return codes


@mutant
def truncate_integer_weight_products():
    """SVC truncates the product of integer sample weights and class weights to an integer."""
    from sklearn.svm import SVC
    from sklearn.utils.class_weight import compute_sample_weight

    @wrap_function(SVC, "fit")
    def wrap_fit(original, model, X, y, sample_weight=None):
        original(model, X, y, sample_weight)
        counts = np.asarray(sample_weight)
        if model.class_weight is None or counts.dtype.kind not in "iu" or not counts.size:
            return model
        multipliers = model.class_weight_
        by_label = dict(zip(model.classes_, multipliers, strict=True))
        factors = compute_sample_weight(by_label, np.ravel(y))
        truncated_weights = np.maximum((counts * factors).astype(np.int64), counts > 0)
        with override_attributes(model, class_weight=None):
            original(model, X, y, truncated_weights)
        model.class_weight_ = multipliers
        return model


@mutant
def default_missing_class_weights_to_mean():
    """Classes that a class_weight dict omits get the mean of the given weights in place of 1."""

    @wrap_function(get_base_svc(), "_validate_targets")
    def wrap_validate_targets(original, self, y):
        codes = original(self, y)
        if isinstance(self.class_weight, dict):
            listed_mask = np.array([label in self.class_weight for label in self.classes_.tolist()])
            if listed_mask.any():
                self.class_weight_[~listed_mask] = self.class_weight_[listed_mask].mean()
        return codes
