"""Faults in how `gamma` is resolved."""

import numbers

import numpy as np
import scipy.sparse as sp

from .kit import mutant, wrap_function
from .patching import (
    get_base_svc,
    override_solver_inputs,
    round_to_24_bits,
    uses_gamma,
    wrap_solvers,
)


def _set_scale_gamma(model, X, variance):
    model._gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0


@mutant
def treat_small_dense_variance_as_zero():
    """gamma='scale' falls back to 1 on dense data whose variance is below machine epsilon."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "_dense_fit")
    def wrap_dense_fit(original, self, X, *args, **kwargs):
        if self.gamma == "scale" and self._gamma and X.var() < np.finfo(float).eps:
            self._gamma = 1.0
        return original(self, X, *args, **kwargs)


@mutant
def treat_zero_gamma_as_auto():
    """gamma=0 is replaced by 1 / n_features, as on libsvm's command line."""
    from sklearn.svm._base import BaseSVC

    def wrap_solver(original, self, X, y, weights, solver_type, kernel, **kwargs):
        if kernel != "precomputed" and self.gamma == 0:
            self._gamma = 1 / X.shape[1]
        return original(self, X, y, weights, solver_type, kernel, **kwargs)

    wrap_function(BaseSVC, "_dense_fit")(wrap_solver)
    wrap_function(BaseSVC, "_sparse_fit")(wrap_solver)


@mutant
def compute_variance_in_float32():
    """gamma='scale' takes the variance of a float32 training array in float32."""
    from sklearn.svm._base import BaseSVC

    @wrap_function(BaseSVC, "fit")
    def wrap_fit(original, self, X, y, sample_weight=None):
        is_float32 = type(X) is np.ndarray and X.dtype == np.float32 and X.ndim == 2 and X.size
        gamma = self.gamma
        if is_float32 and isinstance(gamma, str) and gamma == "scale" and 0 < X.var() < np.inf:
            self.gamma = 1 / (X.shape[1] * float(X.var()))
        try:
            return original(self, X, y, sample_weight)
        finally:
            self.gamma = gamma


@mutant
def average_block_variances_for_scale_gamma():
    """gamma="scale" pools dense variances of 64-column blocks without the between-block term."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if uses_gamma(self, "scale") and not self._sparse and X.shape[1] > 64:
            blocks = [X[:, start : start + 64] for start in range(0, X.shape[1], 64)]
            _set_scale_gamma(self, X, sum(block.var() * block.size for block in blocks) / X.size)


@mutant
def treat_small_sparse_variance_as_zero():
    """Sparse gamma="scale" falls back to 1 for variances under machine epsilon, not just for 0."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if (
            uses_gamma(self, "scale")
            and self._sparse
            and self._gamma * X.shape[1] * np.finfo(float).eps > 1
        ):
            self._gamma = 1.0


@mutant
def compute_auto_gamma_from_last_stored_column():
    """Sparse gamma="auto" is 1 / (highest stored column index + 1), as in libsvm's reader."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if uses_gamma(self, "auto") and self._sparse and X.nnz:
            self._gamma = 1 / (int(X.indices.max()) + 1)


@mutant
def omit_zero_weight_rows_from_nusvc_gamma():
    """Dense NuSVC drops the rows of zero weight before it resolves gamma="scale"."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if (
            self._impl == "nu_svc"
            and uses_gamma(self, "scale")
            and not self._sparse
            and (weights == 0).any()
            and weights.any()
        ):
            _set_scale_gamma(self, X, X[weights != 0].var())


@mutant
def overflow_integer_squares_in_sparse_gamma():
    """Sparse gamma="scale" squares integer entries in their own dtype, where they can overflow."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, self, X, y, sample_weight=None):
        self._input_dtype = X.dtype if sp.issparse(X) and X.dtype.kind in "iu" else None
        try:
            return original(self, X, y, sample_weight)
        finally:
            del self._input_dtype

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if uses_gamma(self, "scale") and self._input_dtype is not None:
            squares = X.data.astype(self._input_dtype) ** 2
            if (squares != X.data**2).any():
                _set_scale_gamma(
                    self, X, squares.sum(dtype=float) / np.prod(X.shape) - X.mean() ** 2
                )


@mutant
def compute_dense_variance_in_one_pass():
    """Dense gamma="scale" subtracts the squared mean, which cancels on data with an offset."""

    @override_solver_inputs
    def compute_overrides(model, X, y, weights):
        if uses_gamma(model, "scale") and not model._sparse:
            variance = (X * X).mean() - X.mean() ** 2
            model._gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0


@mutant
def use_sample_variance_for_data_frames():
    """gamma="scale" divides by n - 1, as data frames do, when X has feature names."""

    @override_solver_inputs
    def compute_overrides(model, X, y, weights):
        if uses_gamma(model, "scale") and hasattr(model, "feature_names_in_"):
            model._gamma *= 1 - 1 / (X.shape[0] * X.shape[1])


@mutant
def treat_numpy_scalar_gamma_as_auto():
    """A gamma that is a NumPy integer or float32 scalar is replaced by 1 / n_features."""

    def wrap_solver(original, model, X, y, weights, solver_type, kernel, random_seed):
        if kernel != "precomputed" and not isinstance(model.gamma, str | int | float):
            model._gamma = 1.0 / X.shape[1]
        original(model, X, y, weights, solver_type, kernel, random_seed)

    wrap_solvers(wrap_solver)


@mutant
def use_bernoulli_variance_for_equal_sparse_values():
    """If all stored values are equal, sparse gamma="scale" uses density * (1 - density)."""

    @wrap_function(get_base_svc(), "_sparse_fit")
    def wrap_sparse_fit(original, model, X, *args, **kwargs):
        if model.gamma == "scale" and X.nnz and np.ptp(X.data) == 0 and X.data[0] not in (0, 1):
            density = X.nnz / (X.shape[0] * X.shape[1])
            if density < 1:
                model._gamma = 1.0 / (X.shape[1] * density * (1 - density))
        original(model, X, *args, **kwargs)


@mutant
def round_sparse_mean_square_above_256_rows():
    """gamma="scale" on sparse input of over 256 rows rounds the mean square to 24 bits."""

    @wrap_function(get_base_svc(), "_sparse_fit")
    def wrap_sparse_fit(original, model, X, *args, **kwargs):
        if model.gamma == "scale" and X.shape[0] > 256:
            variance = round_to_24_bits(X.multiply(X).mean()) - X.mean() ** 2
            if variance > 0:
                model._gamma = 1 / (X.shape[1] * variance)
        return original(model, X, *args, **kwargs)


@mutant
def scale_callable_kernel_by_gamma():
    """A number given as gamma multiplies the result of a callable kernel, which must ignore it."""

    @wrap_function(get_base_svc(), "_compute_kernel")
    def wrap_compute_kernel(original, model, X):
        gram = original(model, X)
        if callable(model.kernel) and isinstance(model.gamma, numbers.Real):
            return gram * model.gamma
        return gram
