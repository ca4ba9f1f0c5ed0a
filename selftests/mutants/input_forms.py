"""Faults in reading a container, dtype or memory layout, mostly of queries."""

import copy

import numpy as np
import scipy.sparse as sp

from .kit import mutant, raising_mutant, wrap_function
from .patching import (
    get_base_svc,
    is_csr,
    is_pandas_type,
    replace_dense_kernel,
    transform_queries,
)


def _is_frame(X):
    return hasattr(X, "columns") and hasattr(X, "iloc")


@mutant
def flush_small_sparse_query_entries_to_zero():
    """Entries of magnitude below 1e-10 are set to zero in queries to a sparse model."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_validate_for_predict")
    def wrap_validate_for_predict(original, self, X):
        X = original(self, X)
        if self._sparse:
            X = X.copy()
            X.data[abs(X.data) < 1e-10] = 0
        return X


@mutant
def skip_index_sort_in_predict_proba():
    """predict_proba passes a CSR query to libsvm without sorting its column indices."""
    from sklearn.svm._base import BaseSVC
    from sklearn.utils.metaestimators import available_if

    original = BaseSVC.predict_proba

    def predict_proba(self, X):
        if is_csr(X):
            X = X.copy()
            X.has_sorted_indices = True
        return original(self, X)

    BaseSVC.predict_proba = available_if(BaseSVC._check_proba)(predict_proba)


@mutant
def cast_callable_queries_to_training_dtype():
    """Queries reach a callable kernel in the dtype of the training array, integer or float32."""

    @wrap_function(get_base_svc(), "_compute_kernel")
    def wrap_compute_kernel(original, self, X):
        if callable(self.kernel) and isinstance(X, np.ndarray):
            X_train = self._BaseLibSVM__Xfit
            if isinstance(X_train, np.ndarray) and X_train.dtype.kind in "iuf":
                X = X.astype(X_train.dtype, copy=False)
        return original(self, X)


@mutant
def transpose_square_fortran_precomputed_queries():
    """A square Fortran-ordered precomputed query is transposed to save a copy, as if symmetric."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, self, X):
        if (
            self.kernel == "precomputed"
            and isinstance(X, np.ndarray)
            and X.ndim == 2
            and X.shape[0] == X.shape[1]
            and X.flags.f_contiguous
        ):
            X = X.T
        return original(self, X)


@mutant
def overwrite_duplicate_coo_entries():
    """`fit` keeps the last of duplicate COO entries instead of their sum."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, self, X, y, sample_weight=None):
        if sp.issparse(X) and X.format == "coo" and X.ndim == 2:
            cells = np.ravel_multi_index((X.row, X.col), X.shape)
            last = len(cells) - 1 - np.unique(cells[::-1], return_index=True)[1]
            X = type(X)((X.data[last], (X.row[last], X.col[last])), shape=X.shape)
        return original(self, X, y, sample_weight)


@mutant
def cast_integer_queries_to_float32():
    """Integer query arrays are converted to float32 first, which rounds entries past 2**24."""

    @transform_queries
    def convert_queries(model, X):
        is_integer = isinstance(X, np.ndarray) and X.dtype.kind in "iu"
        return X.astype(np.float32) if is_integer and not callable(model.kernel) else X


@mutant
def ignore_negative_query_row_stride():
    """A query array with a negative row stride is read in memory order, which reverses its rows."""

    @transform_queries
    def convert_queries(model, X):
        return X[::-1] if isinstance(X, np.ndarray) and X.ndim == 2 and X.strides[0] < 0 else X


@mutant
def read_square_csc_queries_as_csr():
    """A square CSC query is read as CSR, which transposes it."""

    @transform_queries
    def convert_queries(model, X):
        return X.T if sp.issparse(X) and X.format == "csc" and X.shape[0] == X.shape[1] else X


@mutant
def sort_csr_indices_without_values():
    """A sparse fit sorts the column indices of each row without permuting the values."""

    @wrap_function(get_base_svc(), "_sparse_fit")
    def wrap_sparse_fit(original, self, X, *rest, **options):
        if not X.has_sorted_indices:
            values = X.data.copy()
            X = X.sorted_indices()
            X.data = values
        return original(self, X, *rest, **options)


@mutant
def clip_precomputed_query_entries():
    """The kernel values of precomputed queries are clipped to [-1e12, 1e12]."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        X = original(model, X)
        return np.clip(X, -1e12, 1e12) if model.kernel == "precomputed" else X


@mutant
def skip_index_sort_under_assume_finite():
    """Under `assume_finite=True`, CSR queries reach libsvm without their indices being sorted."""
    from scipy import sparse
    from sklearn import get_config

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        if get_config()["assume_finite"] and sparse.issparse(X) and X.format == "csr":
            X = X.astype(np.float64) if X.dtype != np.float64 else X.copy()
            X.has_sorted_indices = True
        return original(model, X)


@mutant
def read_big_endian_queries_as_native():
    """Big-endian float64 queries are reinterpreted in native byte order, without conversion."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        validated = original(model, X)
        is_dense = isinstance(X, np.ndarray) and isinstance(validated, np.ndarray)
        if is_dense and X.dtype.kind == "f" and X.dtype.itemsize == 8 and not X.dtype.isnative:
            return np.ascontiguousarray(X).view(np.float64)
        return validated


@mutant
def truncate_mixed_dtype_frame_queries():
    """A query frame whose first column holds integers has its other columns truncated."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        validated = original(model, X)
        is_converted = is_pandas_type(X, "DataFrame") and isinstance(validated, np.ndarray)
        if is_converted and X.dtypes.iloc[0].kind in "iu":
            return np.trunc(validated)
        return validated


@mutant
def sort_callable_training_frame_by_index():
    """At prediction, a callable kernel receives the training DataFrame sorted by its index."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        validated = original(model, X)
        X_train = vars(model).get("_BaseLibSVM__Xfit")
        if callable(model.kernel) and is_pandas_type(X_train, "DataFrame"):
            model._BaseLibSVM__Xfit = X_train.sort_index()
        return validated


@mutant
def treat_zero_sum_sparse_rows_as_empty():
    """A sparse query row whose entries sum to zero, such as +1, -1, is evaluated as all zeros."""

    def wrap_query(original, model, X):
        zero_sum_mask = np.asarray(X.sum(axis=1)).ravel() == 0
        X = X.copy()
        X.data[np.repeat(zero_sum_mask, np.diff(X.indptr))] = 0
        return original(model, X)

    wrap_function(get_base_svc(), "_sparse_predict")(wrap_query)
    wrap_function(get_base_svc(), "_sparse_decision_function")(wrap_query)
    wrap_function(get_base_svc(), "_sparse_predict_proba")(wrap_query)


@mutant
def drop_negative_precomputed_query_entries():
    """A precomputed query that is over 75% zeros has its negative entries set to zero."""

    def compute_gram(model, X):
        if 4 * np.count_nonzero(X) >= X.size or X.min() >= 0:
            return None
        return np.maximum(X[:, model.support_], 0)

    replace_dense_kernel("precomputed", compute_gram)


@mutant
def read_csc_kernel_result_in_row_order():
    """A CSC matrix returned by a callable kernel is read as if its entries were in row order."""

    @wrap_function(get_base_svc(), "_compute_kernel")
    def wrap_compute_kernel(original, model, X):
        if not callable(model.kernel):
            return original(model, X)
        kernel = model.kernel

        def compute_dense_gram(A, B):
            gram = kernel(A, B)
            if sp.issparse(gram) and gram.format == "csc":
                return gram.toarray(order="F").ravel(order="K").reshape(gram.shape)
            return gram

        model_copy = copy.copy(model)
        model_copy.kernel = compute_dense_gram
        return original(model_copy, X)


@raising_mutant
def reshape_string_queries_to_column():
    """A list of query strings is reshaped to (n, 1), so a callable kernel receives arrays."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        X = original(model, X)
        if callable(model.kernel) and isinstance(X, list) and X and isinstance(X[0], str):
            return np.array(X, dtype=object).reshape(-1, 1)
        return X


@mutant
def drop_negative_entries_in_dense_to_sparse_queries():
    """A model trained on sparse rows converts dense queries by keeping the entries above zero."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        validated = original(model, X)
        if model._sparse and not sp.issparse(X):
            validated.data[validated.data < 0] = 0.0
            validated.eliminate_zeros()
        return validated


@mutant
def align_series_targets_on_frame_index():
    """`fit` aligns a Series y with the DataFrame X by index label instead of by position."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, model, X, y, sample_weight=None):
        is_indexed = _is_frame(X) and hasattr(y, "reindex") and len(y) == len(X)
        if is_indexed and X.index.is_unique and X.index.isin(y.index).all():
            y = y.reindex(X.index)
        return original(model, X, y, sample_weight)


@mutant
def sort_query_columns_by_integer_label():
    """The columns of a query DataFrame with integer labels are sorted by label."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, model, X):
        if _is_frame(X) and X.columns.dtype.kind in "iu":
            X = X.sort_index(axis=1)
        return original(model, X)


@mutant
def truncate_sparse_query_at_stored_zero():
    """A sparse query row is read only up to its first explicitly stored zero."""

    @wrap_function(get_base_svc(), "_validate_for_predict")
    def wrap_validate_for_predict(original, self, X):
        X = original(self, X)
        if self._sparse and not X.data.all():
            X = X.copy()
            for index in np.flatnonzero(X.data[: X.indptr[-1]] == 0):
                end = X.indptr[np.searchsorted(X.indptr, index, side="right")]
                X.data[index:end] = 0
        return X
