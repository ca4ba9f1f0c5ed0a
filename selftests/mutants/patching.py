"""Hooks into scikit-learn, and parts of its arithmetic, that several mutant modules share."""

import copy
import itertools
from contextlib import contextmanager

import numpy as np
import scipy.sparse as sp

from .kit import wrap_function

# Indices into the arguments of the sparse extension's functions.
QUERY_INDPTR, QUERY_DUAL, QUERY_INTERCEPT, QUERY_COUNTS = 2, 6, 7, 20
QUERY_KERNEL, QUERY_DEGREE, QUERY_GAMMA = 9, 10, 11
TRAIN_DEGREE, TRAIN_SAMPLE_WEIGHT = 7, 13

SPARSE_SIGMOID = 3
SPARSE_QUERIES = (
    "libsvm_sparse_decision_function",
    "libsvm_sparse_predict",
    "libsvm_sparse_predict_proba",
)


# Models and data.


def get_base_svc():
    """Return BaseSVC, the base class of SVC and NuSVC, importing scikit-learn lazily."""
    from sklearn.svm._base import BaseSVC

    return BaseSVC


def is_nusvc(model):
    return model._impl == "nu_svc"


def uses_gamma(model, gamma):
    """Return whether the kernel of `model` has a gamma, and `model.gamma` equals `gamma`."""
    return model.kernel in ("rbf", "poly", "sigmoid") and model.gamma == gamma


@contextmanager
def override_attributes(model, **attributes):
    """Set `attributes` on `model` inside the context, and restore the previous values on exit."""
    previous = {name: getattr(model, name) for name in attributes}
    vars(model).update(attributes)
    try:
        yield
    finally:
        vars(model).update(previous)


def copy_with_attributes(model, **attributes):
    """Return a shallow copy of `model` with `attributes` replaced."""
    model_copy = object.__new__(type(model))
    vars(model_copy).update(vars(model), **attributes)
    return model_copy


def is_csr(X):
    return sp.issparse(X) and X.format == "csr"


def is_pandas_type(value, type_name):
    """Return whether the type of `value` is pandas' `type_name`, without importing pandas."""
    value_type = type(value)
    return value_type.__module__.startswith("pandas") and value_type.__name__ == type_name


def to_dense(array):
    return array.toarray() if sp.issparse(array) else array


def get_row_weights(y, weights):
    """Return `weights`, or a one for each row of `y` if `weights` is empty."""
    return weights if weights.size else np.ones(len(y))


def count_rows_per_class(y, weights):
    """Return the number of rows of positive weight for each class index in `y`."""
    return np.bincount(y.astype(int), get_row_weights(y, weights) > 0)


# Rounding.


def round_to_float32(value):
    """Return `value` rounded to float32, as float64."""
    with np.errstate(over="ignore"):
        return np.float32(value).astype(np.float64)


def round_to_24_bits(values):
    """Return `values` rounded to float32's 24-bit mantissa, without its exponent limits."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(mantissa, 24)), exponent - 24)


def round_to_38_bits(values):
    """Return `values` rounded to a 38-bit mantissa, which changes the twelfth significant digit."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(mantissa, 38)), exponent - 38)


# Pairs of classes.


def list_class_pairs(model):
    """Return the class index pairs of `model` in libsvm's order: (0, 1), (0, 2), ..., (1, 2)."""
    return list(itertools.combinations(range(len(model._n_support)), 2))


def build_pair_indicators(n_classes):
    """Return two (n_pairs, n_classes) one-hot matrices: each pair's first class, and its second."""
    first, second = np.triu_indices(n_classes, 1)
    return np.eye(n_classes)[first], np.eye(n_classes)[second]


def compute_pair_duals(model):
    """Return libsvm's dual coefficients of `model`, of shape (n_support_vectors, n_pairs)."""
    duals = model._dual_coef_.toarray() if model._sparse else model._dual_coef_
    classes = range(len(model.classes_))
    vector_classes = np.repeat(classes, model._n_support)
    return np.column_stack(
        [
            np.where(vector_classes == i, duals[j - 1], 0)
            + np.where(vector_classes == j, duals[i], 0)
            for i, j in itertools.combinations(classes, 2)
        ]
    )


def compute_pair_values(model, gram):
    """Return the (n_queries, n_pairs) decision values of the dense `model`, in libsvm's sign.

    `gram` holds the kernel values, and has shape (n_queries, n_support_vectors).
    """
    vector_classes = np.repeat(np.arange(len(model._n_support)), model._n_support)
    duals = model._dual_coef_
    columns = [
        gram
        @ (
            duals[second - 1] * (vector_classes == first)
            + duals[first] * (vector_classes == second)
        )
        for first, second in list_class_pairs(model)
    ]
    return np.column_stack(columns) + model._intercept_


def count_votes(model, values):
    """Return the (n_queries, n_classes) vote counts of `model` for its one-vs-one `values`.

    `values` are in libsvm's sign convention.
    """
    votes = np.zeros((len(values), len(model._n_support)))
    for column, (first, second) in zip(values.T, list_class_pairs(model), strict=True):
        votes[:, first] += column > 0
        votes[:, second] += column <= 0
    return votes


# Training hooks.


def wrap_solvers(replacement):
    """Replace `_dense_fit` and `_sparse_fit` by `replacement(original, model, X, y, ...)`."""
    wrap_function(get_base_svc(), "_dense_fit")(replacement)
    wrap_function(get_base_svc(), "_sparse_fit")(replacement)


def replace_solver(replacement, where=lambda model: True):
    """Train with `replacement(solve, model, X, y, weights)` if `where(model)` is true.

    `solve(X, y, weights)` calls libsvm's dense or sparse training. `y` holds class indices, and
    `weights` is empty if the caller passed no sample weights.
    """

    def train_model(original, model, X, y, weights, *args, **options):
        def solve(X, y, weights, **overrides):
            original(model, X, y, weights, *args, **options | overrides)

        if where(model):
            replacement(solve, model, X, y, weights)
        else:
            solve(X, y, weights)

    wrap_solvers(train_model)


def override_solver_inputs(compute_overrides, containers=("dense", "sparse")):
    """Override the solver's inputs with the result of `compute_overrides(model, X, y, weights)`.

    That result is None, or a dict of `sample_weight` and of model attributes to set during the
    call. `containers` selects the dense solver, the sparse solver, or both.
    """

    def wrap_solver(original, self, X, y, weights, *rest, **options):
        overrides = compute_overrides(self, X, y, weights) or {}
        weights = overrides.pop("sample_weight", weights)
        with override_attributes(self, **overrides):
            return original(self, X, y, weights, *rest, **options)

    for container in containers:
        wrap_function(get_base_svc(), f"_{container}_fit")(wrap_solver)


def modify_solver_result(modify_result):
    """Call `modify_result(model, X, y, weights, solve)` on libsvm's raw result.

    `solve(weights, **attributes)` returns a copy of the model, retrained with the same seed.
    """

    def wrap_solver(original, model, X, y, weights, *args, **kwargs):
        def solve(other_weights, **attributes):
            model_copy = copy.copy(model)
            vars(model_copy).update(attributes)
            original(model_copy, X, y, other_weights, *args, **kwargs)
            return model_copy

        original(model, X, y, weights, *args, **kwargs)
        modify_result(model, X, y, weights, solve)

    wrap_solvers(wrap_solver)


def modify_fitted_model(modify_model, where=lambda model: True):
    """Call `modify_model(model)` after `fit` and its own validation, if `where(model)` is true."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, model, *args, **kwargs):
        original(model, *args, **kwargs)
        if where(model):
            modify_model(model)
        return model


def retrain_one_pair(select_pair):
    """Retrain one class pair of a dense multiclass fit with other options, and merge the result.

    `select_pair(class_sizes, options)` returns None, or the two class indices and a dict of the
    `_libsvm.fit` options to override.
    """
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "fit")
    def wrap_fit(original, X, y, **options):
        result = original(X, y, **options)
        support, _, n_support, duals, intercepts, *rest = result
        weights = options["sample_weight"]
        if len(n_support) < 3 or options["kernel"] == "precomputed":
            return result
        if (weights <= 0).any() or (options["class_weight"] <= 0).any():
            return result
        codes = y.astype(np.intp)
        selection = select_pair(np.bincount(codes), options)
        if selection is None:
            return result

        i, j, overrides = selection
        rows = np.flatnonzero((codes == i) | (codes == j))
        options["sample_weight"] = weights[rows] if weights.size else weights
        options["class_weight"] = options["class_weight"][[i, j]]
        pair_support, _, _, alphas, intercept, *_ = original(
            X[rows], (codes[rows] == j).astype(np.float64), **(options | overrides)
        )

        dense_duals = np.zeros((len(duals), len(y)))
        dense_duals[:, support] = duals
        dual_rows = np.where(codes[rows] == i, j - 1, i)
        dense_duals[dual_rows, rows] = 0
        dense_duals[dual_rows[pair_support], rows[pair_support]] = alphas[0]
        support = np.flatnonzero(dense_duals.any(axis=0))
        support = support[np.argsort(codes[support], kind="stable")].astype(np.int32)
        pairs = list(itertools.combinations(range(len(n_support)), 2))
        intercepts[pairs.index((i, j))] = intercept[0]
        n_support = np.bincount(codes[support], minlength=len(n_support)).astype(np.int32)
        duals = np.ascontiguousarray(dense_duals[:, support])
        return (support, X[support], n_support, duals, intercepts, *rest)


# Prediction hooks.


def transform_queries(convert_queries):
    """Make fitted models replace each `X` by `convert_queries(model, X)` before validation."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, self, X):
        return original(self, convert_queries(self, X) if hasattr(self, "support_") else X)


def replace_dense_kernel(kernel, compute_gram):
    """Compute the dense decision values and votes for `kernel` from `compute_gram(model, X)`.

    `compute_gram` returns the (n_queries, n_support_vectors) kernel values, or None to use libsvm.
    """

    def get_gram(model, X):
        return compute_gram(model, X) if model.kernel == kernel and model.support_.size else None

    @wrap_function(get_base_svc(), "_dense_decision_function")
    def wrap_dense_decision_function(original, model, X):
        gram = get_gram(model, X)
        return original(model, X) if gram is None else compute_pair_values(model, gram)

    @wrap_function(get_base_svc(), "_dense_predict")
    def wrap_dense_predict(original, model, X):
        gram = get_gram(model, X)
        if gram is None:
            return original(model, X)
        return count_votes(model, compute_pair_values(model, gram)).argmax(axis=1)
