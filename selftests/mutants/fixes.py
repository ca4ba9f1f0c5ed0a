"""Variants that fix a known defect. The gate excuses such a defect, but must not require it."""

import copy
from functools import partial

import numpy as np
import scipy.sparse as sp

from .kit import harmless, wrap_function
from .patching import (
    count_rows_per_class,
    get_base_svc,
    get_row_weights,
    is_nusvc,
    override_attributes,
    replace_solver,
    to_dense,
)


def mask_zero_weight_classes(model, y, weights):
    """Return the sample `weights`, set to zero where the class in `y` has class weight zero."""
    return get_row_weights(y, weights) * (model.class_weight_[y.astype(int)] > 0)


def sum_duplicate_entries(X):
    """Return a copy of the sparse matrix `X` in which duplicate entries are summed."""
    X = X.copy()
    X.sum_duplicates()
    return X


def solve_and_remap_support(solve, model, X, y, weights):
    """Train, and make `support_` index all rows of `X`, including those of weight zero."""
    solve(X, y, weights)
    kept_rows = np.flatnonzero(get_row_weights(y, weights) > 0)
    model.support_ = kept_rows[model.support_].astype(np.int32)


def solve_with_class_weights(solve, model, X, y, weights):
    """Call `solve` with each of `weights` multiplied by the weight of its class in `y`."""
    if model.class_weight:
        weights = get_row_weights(y, weights) * model.class_weight_[y.astype(int)]
    solve(X, y, weights)


def solve_preserving_all_classes(solve, model, X, y, weights):
    """Call `solve` on the classes of positive weight, then reinsert the others into `model`."""
    row_counts = count_rows_per_class(y, weights)
    weighted_mask = row_counts > 0
    if weighted_mask.all() or weighted_mask.sum() < 2:
        solve_and_remap_support(solve, model, X, y, weights)
        return
    # A zero-weight row may have any of the remaining labels.
    class_ranks = (weighted_mask.cumsum() - 1.0).clip(0)
    with override_attributes(
        model,
        classes_=model.classes_[weighted_mask],
        class_weight_=model.class_weight_[weighted_mask],
    ):
        solve_and_remap_support(solve, model, X, class_ranks[y.astype(int)], weights)
    expand_dual_coef(model, weighted_mask)
    expand_pair_attributes(model, row_counts)


def expand_dual_coef(model, weighted_mask):
    """Add zeros to `dual_coef_` and `_n_support` for the classes outside `weighted_mask`."""
    counts = np.zeros(len(weighted_mask), np.int32)
    counts[weighted_mask] = model._n_support
    vector_classes = np.repeat(np.arange(len(weighted_mask)), counts)
    expanded = np.zeros((len(weighted_mask) - 1, len(vector_classes)))
    for label in np.unique(vector_classes):
        opponents = np.delete(weighted_mask, label)
        expanded[np.ix_(opponents, vector_classes == label)] = to_dense(model.dual_coef_)[
            :, vector_classes == label
        ]
    if model._sparse:  # libsvm reads the stored entries as a full table, so the zeros are stored
        columns, indptr = (
            np.indices(expanded.shape)[1].ravel(),
            len(vector_classes) * np.arange(len(weighted_mask)),
        )
        expanded = type(model.dual_coef_)((expanded.ravel(), columns, indptr), shape=expanded.shape)
    model._n_support, model.dual_coef_ = counts, expanded


def expand_pair_attributes(model, row_counts):
    """Add entries for pairs with a zero-weight class to the per-pair attributes of `model`.

    `row_counts` is each class's number of rows of positive weight. A class has a decision value of
    1 against a zero-weight class, and two zero-weight classes tie.
    """
    first_counts, second_counts = (
        row_counts[class_indices] for class_indices in np.triu_indices(len(row_counts), 1)
    )
    defaults = {
        "intercept_": np.sign(first_counts) - np.sign(second_counts),
        "_num_iter": np.zeros(len(first_counts), np.int32),
    }
    if model._probA.size:  # Platt's prior, which is optimal if one class has no rows
        defaults |= {
            "_probA": np.zeros(len(first_counts)),
            "_probB": np.log((second_counts + 1) / (first_counts + 1)),
        }
    for name, values in defaults.items():
        values[(first_counts > 0) & (second_counts > 0)] = getattr(model, name)
        setattr(model, name, values)


def uses_scale_gamma(model):
    return model.gamma == "scale" and model.kernel in ("linear", "poly", "rbf", "sigmoid")


@harmless
def preserve_zero_weight_classes_in_svc():
    """An SVC's zero-weight class is in every attribute, has no support vectors, and never wins."""
    replace_solver(solve_preserving_all_classes, where=lambda model: not is_nusvc(model))
    replace_solver(solve_and_remap_support, where=is_nusvc)


@harmless
def preserve_zero_weight_classes_in_svc_and_nusvc():
    """NuSVC keeps zero-weight classes too, and checks nu only on pairs of weighted classes."""
    replace_solver(solve_preserving_all_classes)


@harmless
def remap_support_to_input_rows():
    """support_ indexes all input rows, even of weight zero, as precomputed kernels require."""
    replace_solver(solve_and_remap_support)


@harmless
def apply_class_weights_in_nusvc():
    """NuSVC trains with each sample weight multiplied by the weight of its class."""
    replace_solver(solve_with_class_weights, where=is_nusvc)


@harmless
def accept_zero_class_weight():
    """An SVC's class of weight zero keeps its index, has no support vectors, and never wins."""

    def train_model(solve, model, X, y, weights):
        solve_preserving_all_classes(
            solve, model, X, y, mask_zero_weight_classes(model, y, weights)
        )

    replace_solver(
        train_model, where=lambda model: not is_nusvc(model) and not model.class_weight_.all()
    )


@harmless
def sum_sparse_duplicates_before_libsvm():
    """libsvm gets a copy of sparse rows in which duplicate entries are summed."""
    replace_solver(
        lambda solve, model, X, y, weights: solve(sum_duplicate_entries(X), y, weights),
        where=lambda model: model._sparse,
    )

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        X = original(model, X)
        return sum_duplicate_entries(X) if model._sparse else X


@harmless
def compute_sparse_variance_in_two_passes():
    """gamma='scale' subtracts the mean of sparse data before it squares."""

    def train_model(solve, model, X, y, weights):
        stored, entry_count = sum_duplicate_entries(X).data, X.shape[0] * X.shape[1]
        mean = stored.sum() / entry_count
        sum_of_squares = ((stored - mean) ** 2).sum() + (entry_count - len(stored)) * mean**2
        model._gamma = (
            1 / (X.shape[1] * (sum_of_squares / entry_count))
            if sum_of_squares / entry_count
            else 1.0
        )
        solve(X, y, weights)

    replace_solver(train_model, where=lambda model: model._sparse and uses_scale_gamma(model))


@harmless
def set_unit_gamma_for_constant_data():
    """gamma='scale' resolves to 1 if X.min() == X.max(), a test without rounding error."""

    def train_model(solve, model, X, y, weights):
        values = sum_duplicate_entries(X) if sp.issparse(X) else X
        if values.min() == values.max():
            model._gamma = 1.0
        solve(X, y, weights)

    replace_solver(train_model, where=uses_scale_gamma)


@harmless
def copy_read_only_model_in_predict_proba():
    """predict_proba passes libsvm a writable copy if the model's arrays are read-only."""

    def predict_proba(original, model, X):
        return original(model if model._probA.flags.writeable else copy.deepcopy(model), X)

    wrap_function(get_base_svc(), "_dense_predict_proba")(predict_proba)
    wrap_function(get_base_svc(), "_sparse_predict_proba")(predict_proba)


@harmless
def accept_digit_strings_as_class_weight_keys():
    """String labels are looked up in a class_weight dict unconverted, even if they are digits."""
    from sklearn.svm import _base

    @wrap_function(_base, "compute_class_weight")
    def wrap_compute_class_weight(original, class_weight, *, classes, y):
        if not isinstance(class_weight, dict) or not isinstance(classes[0], str):
            return original(class_weight, classes=classes, y=y)
        prefixed_weights = {f"label {label}": weight for label, weight in class_weight.items()}
        add_prefix = partial(np.char.add, "label ")
        return original(
            prefixed_weights, classes=add_prefix(classes.astype(str)), y=add_prefix(y.astype(str))
        )


@harmless
def apply_all_fixes():
    """Apply all the fixes in this module together."""
    # Each patch wraps the earlier ones, so the last patch preprocesses the solver input first.
    preserve_zero_weight_classes_in_svc_and_nusvc()
    apply_class_weights_in_nusvc()
    replace_solver(
        lambda solve, model, X, y, weights: solve(
            X, y, mask_zero_weight_classes(model, y, weights)
        ),
        where=lambda model: not model.class_weight_.all(),
    )
    sum_sparse_duplicates_before_libsvm()
    set_unit_gamma_for_constant_data()
    compute_sparse_variance_in_two_passes()
    copy_read_only_model_in_predict_proba()
    accept_digit_strings_as_class_weight_keys()
