"""Changes that keep the contract: other rounding, renamed internals, additions and fixes."""

from .kit import harmless, wrap_function
from .patching import SPARSE_QUERIES

DENSE_QUERIES = ("decision_function", "predict", "predict_proba")


def _wrap_functions(owner, names):
    """Return a decorator that installs one wrapper on each attribute of `owner` in `names`."""

    def install_wrapper(replacement):
        for name in names:
            wrap_function(owner, name)(replacement)

    return install_wrapper


def _argsort_within_classes(counts, key):
    """Return the permutation that sorts the support vectors by `key` within each class.

    `counts` is the number of support vectors in each class.
    """
    import numpy as np

    return np.lexsort((key, np.repeat(np.arange(len(counts)), counts)))


@harmless
def reverse_support_vector_summation():
    """Dense queries sum the support vectors of each class in reverse order."""
    import numpy as np
    from sklearn.svm import _libsvm

    @_wrap_functions(_libsvm, DENSE_QUERIES)
    def wrap_dense_query(original, X, support, support_vectors, counts, dual, *rest, **kwargs):
        if kwargs["svm_type"] < 2 and 0 < len(support) == counts.sum() == dual.shape[1]:
            order = _argsort_within_classes(counts, -np.arange(len(support)))
            support, dual = support[order], dual.take(order, axis=1)
            support_vectors = support_vectors[order] if support_vectors.size else support_vectors
        return original(X, support, support_vectors, counts, dual, *rest, **kwargs)


@harmless
def reverse_feature_summation():
    """Dense queries sum the features in reverse order."""
    from sklearn.svm import _libsvm

    @_wrap_functions(_libsvm, DENSE_QUERIES)
    def wrap_dense_query(original, X, support, support_vectors, *rest, **kwargs):
        if (
            kwargs["kernel"] != "precomputed"
            and support_vectors.size
            and X.shape[1:] == support_vectors.shape[1:]
        ):
            X, support_vectors = (
                X[:, ::-1].copy(order="C"),
                support_vectors[:, ::-1].copy(order="C"),
            )
        return original(X, support, support_vectors, *rest, **kwargs)


@harmless
def shrink_decision_values_by_one_ulp():
    """Pairwise decision values move one ULP toward zero; signs and zeros are preserved."""
    import numpy as np
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_decision_function")
    def wrap_decision_function(original, self, X):
        values = original(self, X)
        normal_mask = np.isfinite(values) & (abs(values) > np.finfo(float).tiny)
        return np.nextafter(values, 0, out=values, where=normal_mask)


@harmless
def compute_variance_in_extended_precision():
    """gamma='scale' takes the variance of dense data in two passes in extended precision."""
    import numpy as np
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_dense_fit")
    def wrap_dense_fit(original, self, X, y, weights, solver_type, kernel, **kwargs):
        if kernel != "precomputed" and self.gamma == "scale":
            with np.errstate(all="ignore"):
                X_extended = X.astype(np.longdouble)
                gamma = float(len(X) / np.square(X_extended - X_extended.mean()).sum())
                # On constant or overflowing data the two disagree, and the original decides.
                if abs(gamma - self._gamma) < 4 * np.spacing(self._gamma):
                    self._gamma = gamma
        return original(self, X, y, weights, solver_type, kernel, **kwargs)


@harmless
def evaluate_queries_in_chunks():
    """Dense and sparse queries reach libsvm 37 rows at a time."""
    import numpy as np
    from sklearn.svm import _libsvm, _libsvm_sparse

    chunk_size = 37

    @_wrap_functions(_libsvm, DENSE_QUERIES)
    def wrap_dense_query(original, X, *rest, **kwargs):
        if len(X) <= chunk_size:
            return original(X, *rest, **kwargs)
        starts = range(0, len(X), chunk_size)
        return np.concatenate([original(X[i : i + chunk_size], *rest, **kwargs) for i in starts])

    @_wrap_functions(_libsvm_sparse, SPARSE_QUERIES)
    def wrap_sparse_query(original, data, indices, indptr, *rest):
        chunks = []
        for start in range(0, len(indptr) - 1, chunk_size):
            bounds = indptr[start : start + chunk_size + 1]
            entries = slice(bounds[0], bounds[-1])
            chunks.append(original(data[entries], indices[entries], bounds - bounds[0], *rest))
        return np.concatenate(chunks)


@harmless
def compute_rbf_from_exact_differences():
    """Dense rbf decision values and votes are computed in NumPy from exact differences."""
    import numpy as np
    from sklearn.svm import _libsvm

    def is_applicable(X, support_vectors, kwargs):
        is_rbf = kwargs["kernel"] == "rbf" and kwargs["svm_type"] < 2
        return is_rbf and support_vectors.size and X.shape[1:] == support_vectors.shape[1:]

    def compute_pair_values(X, support_vectors, counts, dual, intercept, gamma):
        ends = np.cumsum(counts)
        blocks = [slice(end - count, end) for end, count in zip(ends, counts, strict=True)]
        step = max(1, 2**20 // support_vectors.size)
        with np.errstate(all="ignore"):
            chunks = (X[i : i + step, None] - support_vectors for i in range(0, len(X), step))
            gram = np.exp(-float(gamma) * np.concatenate([(d * d).sum(2) for d in chunks]))
            columns = [
                (gram[:, blocks[i]] * dual[j - 1, blocks[i]]).sum(1)
                + (gram[:, blocks[j]] * dual[i, blocks[j]]).sum(1)
                for i, j in zip(*np.triu_indices(len(counts), 1), strict=True)
            ]
            return np.column_stack(columns) + np.asarray(intercept)

    @wrap_function(_libsvm, "decision_function")
    def wrap_decision_function(
        original, X, support, support_vectors, counts, dual, intercept, *rest, **kwargs
    ):
        if not is_applicable(X, support_vectors, kwargs):
            return original(X, support, support_vectors, counts, dual, intercept, *rest, **kwargs)
        return compute_pair_values(X, support_vectors, counts, dual, intercept, kwargs["gamma"])

    @wrap_function(_libsvm, "predict")
    def wrap_predict(
        original, X, support, support_vectors, counts, dual, intercept, *rest, **kwargs
    ):
        if not is_applicable(X, support_vectors, kwargs):
            return original(X, support, support_vectors, counts, dual, intercept, *rest, **kwargs)
        values = compute_pair_values(X, support_vectors, counts, dual, intercept, kwargs["gamma"])
        winners = np.where(values > 0, *np.triu_indices(len(counts), 1))
        votes = [(winners == label).sum(1) for label in range(len(counts))]
        return np.argmax(votes, axis=0).astype(float)


@harmless
def reverse_training_rows():
    """The solver sees the training rows in reverse order, and the model is mapped back.

    With an indefinite kernel the solver may stop at another stationary point, equally valid.
    """
    import numpy as np
    import scipy.sparse as sp
    from sklearn.svm import _libsvm, _libsvm_sparse

    def is_applicable(svm_type, weights):
        # libsvm renumbers the rows once it has dropped those without a positive weight.
        return (
            svm_type < 2 and weights.ndim == 1 and weights.flags.c_contiguous and all(weights > 0)
        )

    def reverse_rows(array):
        return array[::-1].copy(order="C")

    def restore_support(n_rows, support, counts):
        support = (n_rows - 1 - support).astype(support.dtype)
        order = _argsort_within_classes(counts, support)
        return support[order], order

    @wrap_function(_libsvm, "fit")
    def wrap_fit(original, X, y, **kwargs):
        if not is_applicable(kwargs["svm_type"], kwargs["sample_weight"]) or X.shape[0] != len(y):
            return original(X, y, **kwargs)
        kwargs["sample_weight"] = reverse_rows(kwargs["sample_weight"])
        X = X[:, ::-1] if kwargs["kernel"] == "precomputed" else X
        support, support_vectors, counts, dual, *rest = original(
            reverse_rows(X), reverse_rows(y), **kwargs
        )
        support, order = restore_support(len(y), support, counts)
        return (
            support,
            support_vectors[order] if support_vectors.size else support_vectors,
            counts,
            dual.take(order, axis=1),
            *rest,
        )

    @wrap_function(_libsvm_sparse, "libsvm_sparse_train")
    def wrap_libsvm_sparse_train(original, n_features, data, indices, indptr, y, *params):
        params, weights_index = list(params), 8
        if not is_applicable(params[0], params[weights_index]):
            return original(n_features, data, indices, indptr, y, *params)
        params[weights_index] = reverse_rows(params[weights_index])
        X = sp.csr_array((data, indices, indptr), shape=(len(y), n_features))[
            np.arange(len(y))[::-1]
        ]
        csr_arrays = X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)
        support, support_vectors, dual, intercept, counts, *rest = original(
            n_features, *csr_arrays, reverse_rows(y), *params
        )
        if len(support):
            support, order = restore_support(len(y), support, counts)
            support_vectors, dual = (
                support_vectors[order],
                dual.reshape(-1, len(order)).take(order, axis=1).ravel(),
            )
        return support, support_vectors, dual, intercept, counts, *rest


@harmless
def compute_coef_in_extended_precision():
    """coef_ of a dense model is accumulated in extended precision and rounded once."""
    import copy

    import numpy as np
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_get_coef")
    def wrap_get_coef(original, self):
        if not isinstance(self.dual_coef_, np.ndarray) or not self.support_vectors_.size:
            return original(self)
        model_copy = copy.copy(self)
        model_copy.dual_coef_ = self.dual_coef_.astype(np.longdouble)
        return original(model_copy).astype(np.float64)


@harmless
def rename_private_attributes():
    """The private fitted attributes, such as `_gamma` and `_probB`, are renamed."""
    import inspect

    from sklearn.svm import OneClassSVM
    from sklearn.svm._base import BaseLibSVM, BaseSVC

    new_names = {
        "_dual_coef_": "_solver_alpha",
        "_effective_probability": "_is_calibrated",
        "_gamma": "_kernel_scale",
        "_intercept_": "_solver_bias",
        "_n_support": "_block_sizes",
        "_num_iter": "_solver_steps",
        "_probA": "_platt_slope",
        "_probB": "_platt_offset",
        "_sparse": "_fitted_on_csr",
    }
    for owner in (BaseLibSVM, BaseSVC, OneClassSVM):
        for member in vars(owner).values():
            # A property keeps its function in `fget`, and `available_if` keeps it in `fn`.
            function = inspect.unwrap(getattr(member, "fget", getattr(member, "fn", member)))
            if inspect.isfunction(function):
                names = tuple(new_names.get(name, name) for name in function.__code__.co_names)
                function.__code__ = function.__code__.replace(co_names=names)


@harmless
def reword_error_messages():
    """The SVM's error and ConvergenceWarning messages change; their types are preserved."""
    import warnings

    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm._base import BaseSVC

    # The new messages keep the words that scikit-learn's common estimator checks look for.
    messages_by_prefix = {
        "specified nu is infeasible": "nu is too large for the balance of the classes.",
        "The number of classes has to be": "y holds only 1 class, and two or more are needed.",
        "The dual coefficients or intercepts": "The solver overflowed. Try rescaling X.",
        "Precomputed matrix must be": "A Gram matrix needs one column per training sample.",
        "Sparse precomputed kernels": "A Gram matrix must be dense, but a sparse one was passed.",
        "sample_weight and X have": "sample_weight needs one entry per row of X.",
        "Invalid input - all samples have": "Every sample weight is zero or below.",
        "Invalid input - all samples with": "Only one class is left after weighting.",
        "cannot use sparse input": "A model fitted on a dense array takes no sparse queries.",
        "break_ties must be False": "Ties can be broken only with the 'ovr' decision function.",
        "X.shape[1] = ": "The kernel matrix needs one column per training sample.",
        "X.shape[0] should be equal": "The kernel function must return a square matrix.",
        "The internal representation": "The fitted attributes contradict each other.",
    }

    def replace_message(original, *args, **kwargs):
        try:
            return original(*args, **kwargs)
        except (TypeError, ValueError) as error:
            for prefix, message in messages_by_prefix.items():
                if str(error).startswith(prefix):
                    error.args = (message,)
                    break
            raise

    for name in ("fit", "predict", "_validate_for_predict"):
        wrap_function(BaseSVC, name)(replace_message)

    @wrap_function(BaseSVC, "_warn_from_fit_status")
    def wrap_warn_from_fit_status(original, self):
        if self.fit_status_:
            message = f"No convergence within {self.max_iter} iterations. Try rescaling X."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)


@harmless
def widen_indices_to_int64():
    """support_, n_iter_ and sparse attributes use int64, and sparse input may use it too."""
    import numpy as np
    import scipy.sparse as sp
    from sklearn.svm import _base, _libsvm, _libsvm_sparse

    def cast_indices(matrix, dtype):
        matrix.indices, matrix.indptr = matrix.indices.astype(dtype), matrix.indptr.astype(dtype)
        return matrix

    def downcast_indices(X):
        if sp.issparse(X) and not X.indices.dtype == X.indptr.dtype == np.int32:
            if max(*X.shape, X.nnz) > np.iinfo(np.int32).max:
                raise ValueError("The sparse input is too large for libsvm.")
            return cast_indices(X.copy(), np.int32)
        return X

    @wrap_function(_base, "validate_data")
    def wrap_validate_data(original, *args, **kwargs):
        validated = original(*args, **{**kwargs, "accept_large_sparse": True})
        return (
            tuple(map(downcast_indices, validated))
            if isinstance(validated, tuple)
            else downcast_indices(validated)
        )

    @wrap_function(_base.BaseSVC, "fit")
    def wrap_fit(original, self, *args, **kwargs):
        original(self, *args, **kwargs)
        # n_support_ is documented as int32, so it stays.
        self.support_, self.n_iter_ = self.support_.astype(np.int64), self.n_iter_.astype(np.int64)
        if sp.issparse(self.support_vectors_):
            cast_indices(self.support_vectors_, np.int64)
            cast_indices(self.dual_coef_, np.int64)
        return self

    def wrap_dense_query(original, X, support, *rest, **kwargs):
        return original(X, support.astype(np.int32), *rest, **kwargs)

    def wrap_sparse_query(original, data, indices, indptr, sv_data, sv_indices, sv_indptr, *rest):
        support_arrays = sv_data, sv_indices.astype(np.int32), sv_indptr.astype(np.int32)
        return original(data, indices, indptr, *support_arrays, *rest)

    for name in DENSE_QUERIES:
        wrap_function(_libsvm, name)(wrap_dense_query)
        wrap_function(_libsvm_sparse, f"libsvm_sparse_{name}")(wrap_sparse_query)


@harmless
def default_sparse_interface_to_sparray():
    """The setting `sparse_interface` defaults to 'sparray', so sparse attributes are arrays."""
    from sklearn import _config

    # New threads copy the global settings; this one may already hold its own copy.
    _config._global_config["sparse_interface"] = "sparray"
    _config.set_config(sparse_interface="sparray")


@harmless
def store_attributes_read_only_in_fortran_order():
    """Dense fitted arrays are read-only and column-major; decision values are column-major too."""
    import numpy as np
    from sklearn.svm import _libsvm
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "fit")
    def wrap_fit(original, self, *args, **kwargs):
        original(self, *args, **kwargs)
        for name in ("support_", "support_vectors_", "dual_coef_", "intercept_", "class_weight_"):
            value = getattr(self, name)
            if isinstance(value, np.ndarray):
                read_only_copy = value.copy(order="F")
                read_only_copy.flags.writeable = False
                setattr(self, name, read_only_copy)
        return self

    @wrap_function(BaseSVC, "decision_function")
    def wrap_decision_function(original, *args, **kwargs):
        return np.asfortranarray(original(*args, **kwargs))

    def wrap_query(original, X, support, support_vectors, *rest, **kwargs):
        return original(X, support, np.ascontiguousarray(support_vectors), *rest, **kwargs)

    for name in DENSE_QUERIES:
        wrap_function(_libsvm, name)(wrap_query)


@harmless
def fix_zero_and_strided_sample_weights():
    """support_ indexes the input rows despite zero weights, and strided weights are accepted."""
    import numpy as np
    from sklearn.svm._base import BaseSVC

    def wrap_solver(original, self, X, y, weights, *rest, **kwargs):
        original(self, X, y, np.ascontiguousarray(weights), *rest, **kwargs)
        if weights.size:
            # libsvm numbers only the rows that have a positive weight.
            kept_rows = np.flatnonzero(weights > 0)
            self.support_ = kept_rows[self.support_].astype(self.support_.dtype)

    for name in ("_dense_fit", "_sparse_fit"):
        wrap_function(BaseSVC, name)(wrap_solver)


@harmless
def canonicalize_copy_of_sparse_input():
    """Duplicate entries of sparse input are summed, and the caller's indices stay unsorted."""
    import scipy.sparse as sp
    from sklearn.svm import _base

    @wrap_function(_base, "validate_data")
    def wrap_validate_data(original, estimator, X, *rest, **kwargs):
        if sp.issparse(X) and X.format in ("bsr", "csc", "csr"):
            X = X.copy()
            X.sum_duplicates()
        return original(estimator, X, *rest, **kwargs)


@harmless
def add_attributes_and_scaling_warning():
    """`fit` sets gamma_ and n_samples_fit_, and warns if a feature's magnitude exceeds 1e6."""
    import warnings

    from sklearn.svm._base import BaseSVC

    def wrap_solver(original, self, X, y, weights, solver_type, kernel, **kwargs):
        original(self, X, y, weights, solver_type, kernel, **kwargs)
        self.gamma_ = None if kernel in ("linear", "precomputed") else float(self._gamma)
        self.n_samples_fit_ = len(y)
        if kernel != "precomputed":
            values = X.data if self._sparse else X
            if abs(values).max(initial=0) > 1e6:
                message = "X holds very large values. Consider scaling it with StandardScaler."
                warnings.warn(message, UserWarning, stacklevel=2)

    for name in ("_dense_fit", "_sparse_fit"):
        wrap_function(BaseSVC, name)(wrap_solver)


@harmless
def remove_probability():
    """The removals announced for 1.11: `probability`, `probA_`, `probB_` and the two methods.

    `sklearn.__version__` stays. This prints an interpreter to pass as `--subject`, or to `matrix`:

        python -c "from selftests.mutants.planting import create_mutant_python as create
        print(create('remove_probability', 'variants'))"
    """
    import inspect

    from sklearn.svm import SVC, NuSVC
    from sklearn.svm._base import BaseLibSVM, BaseSVC

    del BaseSVC.predict_proba, BaseSVC.predict_log_proba, BaseSVC.probA_, BaseSVC.probB_
    # The base class also serves SVR, so it keeps the value, under a private name.
    BaseLibSVM._probability = "deprecated"  # for a model that an earlier release saved
    for function in (BaseLibSVM.__init__, inspect.unwrap(BaseLibSVM.fit)):
        names = function.__code__.co_names
        names = tuple("_probability" if name == "probability" else name for name in names)
        function.__code__ = function.__code__.replace(co_names=names)

    def remove_parameter(estimator_class):
        signature = inspect.signature(estimator_class.__init__)
        retained = [value for name, value in signature.parameters.items() if name != "probability"]

        @wrap_function(estimator_class, "__init__")
        def wrap_init(original, self, **params):
            if "probability" in params:
                name = original.__qualname__
                raise TypeError(f"{name}() got an unexpected keyword argument 'probability'")
            original(self, **params)

        estimator_class.__init__.__signature__ = signature.replace(parameters=retained)

    remove_parameter(SVC)
    remove_parameter(NuSVC)
