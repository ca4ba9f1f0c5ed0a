"""Faults in the value of a kernel between a query and a support vector."""

import copy

import numpy as np

from .kit import mutant, wrap_function
from .patching import (
    QUERY_DEGREE,
    QUERY_GAMMA,
    QUERY_INDPTR,
    QUERY_INTERCEPT,
    QUERY_KERNEL,
    SPARSE_QUERIES,
    SPARSE_SIGMOID,
    TRAIN_DEGREE,
    copy_with_attributes,
    get_base_svc,
    replace_dense_kernel,
    round_to_float32,
)


def _compute_pair_sums(gram, n_support, duals, intercepts):
    """Return libsvm's decision values, of shape (n_queries, n_pairs).

    `gram` holds the kernel values, of shape (n_queries, n_support_vectors). `n_support`, `duals`
    and `intercepts` are in libsvm's layout.
    """

    vector_classes = np.repeat(np.arange(len(n_support)), n_support)
    sums = np.stack(
        [
            gram[:, vector_classes == c] @ duals[:, vector_classes == c].T
            for c in range(len(n_support))
        ]
    )
    first, second = np.triu_indices(len(n_support), 1)
    return (sums[first, :, second - 1] + sums[second, :, first]).T + intercepts


@mutant
def round_poly_coef0_to_float32():
    """Dense poly decision values use coef0 rounded to float32."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "decision_function")
    def wrap_decision_function(original, *args, **kwargs):
        if kwargs["kernel"] == "poly":
            kwargs["coef0"] = round_to_float32(kwargs["coef0"])
        return original(*args, **kwargs)


@mutant
def round_sparse_sigmoid_gamma():
    """Sparse sigmoid decision values use gamma rounded to eleven significant digits."""
    from sklearn.svm import _libsvm_sparse

    @wrap_function(_libsvm_sparse, "libsvm_sparse_decision_function")
    def wrap_libsvm_sparse_decision_function(original, *args):
        args = list(args)
        if args[QUERY_KERNEL] == SPARSE_SIGMOID:
            args[QUERY_GAMMA] = float(f"{args[QUERY_GAMMA]:.10e}")
        return original(*args)


@mutant
def expand_squared_distance_in_binary_rbf():
    """Dense binary rbf decision values expand |x - s|^2, which cancels far from the origin."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "decision_function")
    def wrap_decision_function(
        original, X, support, support_vectors, counts, dual, intercept, *rest, **kwargs
    ):
        if kwargs["kernel"] != "rbf" or len(counts) != 2 or not support_vectors.size:
            return original(X, support, support_vectors, counts, dual, intercept, *rest, **kwargs)
        squares = (
            (X * X).sum(1)[:, None]
            + (support_vectors * support_vectors).sum(1)
            - 2 * np.einsum("if,sf->is", X, support_vectors)
        )
        gram = np.exp(-kwargs["gamma"] * np.maximum(squares, 0))
        return (gram * dual[0]).sum(1)[:, None] + intercept


@mutant
def return_intercept_for_empty_sparse_row():
    """The decision value of a sparse row without entries is the intercept, whatever the kernel."""
    from sklearn.svm import _libsvm_sparse

    @wrap_function(_libsvm_sparse, "libsvm_sparse_decision_function")
    def wrap_libsvm_sparse_decision_function(original, *args):
        values = original(*args)
        empty = np.diff(args[QUERY_INDPTR]) == 0
        values.reshape(len(empty), -1)[empty] = args[QUERY_INTERCEPT]
        return values


@mutant
def clamp_sparse_poly_degree_to_one():
    """The sparse poly kernel of degree 0 is evaluated with degree 1, in training and prediction."""
    from sklearn.svm import _libsvm_sparse

    def create_degree_clamp(degree_index):
        def clamp_degree(original, *args):
            return original(
                *args[:degree_index], max(args[degree_index], 1), *args[degree_index + 1 :]
            )

        return clamp_degree

    wrap_function(_libsvm_sparse, "libsvm_sparse_train")(create_degree_clamp(TRAIN_DEGREE))
    for name in SPARSE_QUERIES:
        wrap_function(_libsvm_sparse, name)(create_degree_clamp(QUERY_DEGREE))


@mutant
def drop_trailing_query_columns_in_sparse_rbf():
    """Sparse rbf distances omit query entries to the right of every stored support entry."""

    @wrap_function(get_base_svc(), "_sparse_decision_function")
    def wrap_sparse_decision_function(original, self, X):
        if self.kernel == "rbf" and self.support_vectors_.nnz:
            X = X.copy()
            X.data[X.indices > self.support_vectors_.indices.max()] = 0
        return original(self, X)


@mutant
def skip_rbf_kernel_for_empty_sparse_rows():
    """Sparse rbf `predict` uses kernel values of zero for query rows with no stored entry."""

    @wrap_function(get_base_svc(), "_sparse_predict")
    def wrap_sparse_predict(original, self, X):
        winners, empty = original(self, X), np.diff(X.indptr) == 0
        if self.kernel == "rbf" and empty.any():
            winners[empty] = original(copy_with_attributes(self, kernel="linear"), X)[empty]
        return winners


@mutant
def overflow_exp_in_sigmoid_kernel():
    """The dense sigmoid kernel is (e^2t - 1) / (e^2t + 1), which is NaN once e^2t overflows."""

    @wrap_function(get_base_svc(), "_dense_decision_function")
    def wrap_dense_decision_function(original, self, X):
        values = original(self, X)
        if self.kernel == "sigmoid":
            with np.errstate(all="ignore"):
                power = np.exp(2 * (self._gamma * (X @ self.support_vectors_.T) + self.coef0))
            values[np.isinf(power).any(1)] = np.nan
        return values


@mutant
def omit_small_rbf_kernel_terms():
    """Dense rbf decision_function omits the terms whose kernel value is below 1e-10."""
    from scipy.spatial.distance import cdist
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "decision_function")
    def wrap_decision_function(original, X, support, vectors, n_support, duals, *rest, **options):
        values = original(X, support, vectors, n_support, duals, *rest, **options)
        if options["kernel"] != "rbf" or not len(vectors):
            return values
        gram = np.exp(-float(options["gamma"]) * cdist(X, vectors, "sqeuclidean"))
        return values - _compute_pair_sums(np.where(gram < 1e-10, gram, 0.0), n_support, duals, 0.0)


@mutant
def drop_base_sign_for_odd_poly_degrees():
    """Dense poly decision_function uses abs(base) ** degree for odd degrees above 3."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "decision_function")
    def wrap_decision_function(
        original, X, support, vectors, n_support, duals, intercepts, *rest, **options
    ):
        degree = options["degree"]
        if options["kernel"] == "poly" and degree > 3 and degree % 2 and len(vectors):
            base = options["gamma"] * (X @ vectors.T) + options["coef0"]
            return _compute_pair_sums(np.abs(base) ** degree, n_support, duals, intercepts)
        return original(X, support, vectors, n_support, duals, intercepts, *rest, **options)


@mutant
def omit_constant_support_features_in_dense_rbf():
    """Dense rbf distances omit the features that are constant across the support vectors."""

    def wrap_query(original, model, X):
        vectors = model.support_vectors_
        if model.kernel == "rbf" and len(vectors):
            constant_mask = (vectors == vectors[0]).all(axis=0)
            X = np.ascontiguousarray(np.where(constant_mask, vectors[0], X))
        return original(model, X)

    wrap_function(get_base_svc(), "_dense_predict")(wrap_query)
    wrap_function(get_base_svc(), "_dense_decision_function")(wrap_query)
    wrap_function(get_base_svc(), "_dense_predict_proba")(wrap_query)


@mutant
def assume_unit_norm_rbf_queries():
    """With unit-norm support vectors, dense rbf uses 2 - 2 x.v as any query's squared distance."""

    def compute_gram(model, X):
        vectors = model.support_vectors_
        if not np.allclose(np.linalg.norm(vectors, axis=1), 1, rtol=0, atol=1e-12):
            return None
        if np.allclose(np.linalg.norm(X, axis=1), 1, rtol=0, atol=1e-12):
            return None
        return np.exp(-model._gamma * np.maximum(2 - 2 * X @ vectors.T, 0))

    replace_dense_kernel("rbf", compute_gram)


@mutant
def overflow_hamming_distance_in_uint8():
    """On dense 0/1 data, rbf computes squared distances in uint8, which overflows above 255."""

    def compute_gram(model, X):
        vectors = model.support_vectors_
        if X.shape[1] < 256 or not (np.isin(X, (0, 1)).all() and np.isin(vectors, (0, 1)).all()):
            return None
        distances = X @ (1 - vectors).T + (1 - X) @ vectors.T
        return np.exp(-model._gamma * (distances % 256))

    replace_dense_kernel("rbf", compute_gram)


@mutant
def drop_coef0_sign_in_quadratic_kernel():
    """A dense degree-2 kernel uses abs(coef0) if support vectors outnumber expanded features."""

    def compute_gram(model, X):
        vectors = model.support_vectors_
        n_expanded_features = (X.shape[1] + 1) * (X.shape[1] + 2) // 2
        if model.degree != 2 or model.coef0 >= 0 or len(vectors) <= n_expanded_features:
            return None
        return (model._gamma * (X @ vectors.T) + abs(model.coef0)) ** 2

    replace_dense_kernel("poly", compute_gram)


@mutant
def linearize_rbf_for_small_exponents():
    """When gamma times every squared distance of a batch is below 1e-4, exp(-t) becomes 1 - t."""
    from scipy.spatial.distance import cdist

    def compute_gram(model, X):
        exponents = model._gamma * cdist(X, model.support_vectors_, "sqeuclidean")
        return 1 - exponents if 0 < exponents.max() < 1e-4 else None

    replace_dense_kernel("rbf", compute_gram)


@mutant
def truncate_sparse_column_indices_to_16_bits():
    """Sparse prediction truncates column indices to 16 bits, so distinct features collide."""

    def truncate_indices(matrix):
        matrix = matrix.copy()
        arrays = matrix.data, matrix.indices & 0xFFFF, matrix.indptr
        matrix = type(matrix)(arrays, shape=matrix.shape)
        matrix.sum_duplicates()
        return matrix

    def wrap_query(original, model, X):
        if X.shape[1] <= 0x10000:
            return original(model, X)
        model_copy = copy.copy(model)
        model_copy.support_vectors_ = truncate_indices(model.support_vectors_)
        return original(model_copy, truncate_indices(X))

    for name in ("_sparse_predict", "_sparse_decision_function", "_sparse_predict_proba"):
        wrap_function(get_base_svc(), name)(wrap_query)


@mutant
def scale_coef0_by_gamma_in_sparse_sigmoid():
    """decision_function of a sparse sigmoid model uses tanh(gamma * (dot + coef0))."""

    @wrap_function(get_base_svc(), "_sparse_decision_function")
    def wrap_sparse_decision_function(original, self, X):
        if self.kernel == "sigmoid":
            self = copy_with_attributes(self, coef0=self._gamma * self.coef0)
        return original(self, X)


@mutant
def symmetrize_square_callable_query_kernel():
    """A square query matrix from a callable kernel is mirrored from its upper triangle."""

    @wrap_function(get_base_svc(), "_compute_kernel")
    def wrap_compute_kernel(original, self, X):
        gram = original(self, X)
        if not callable(self.kernel) or X is self._BaseLibSVM__Xfit:
            return gram
        if gram.ndim == 2 and gram.shape[0] == gram.shape[1]:
            return np.ascontiguousarray(np.triu(gram) + np.triu(gram, 1).T)
        return gram
