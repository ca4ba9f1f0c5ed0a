"""Faults in the fitted attributes: `coef_`, duals, intercepts, support and iteration counts."""

import numpy as np

from .kit import mutant, wrap_function
from .patching import (
    copy_with_attributes,
    get_base_svc,
    is_nusvc,
    modify_fitted_model,
    modify_solver_result,
    round_to_24_bits,
    round_to_38_bits,
)


@mutant
def negate_dual_coef_of_callable_nusvc():
    """Binary NuSVC with a callable kernel publishes dual_coef_ with libsvm's opposite sign."""
    from sklearn.svm import NuSVC

    @wrap_function(NuSVC, "fit")
    def wrap_fit(original, self, *args, **kwargs):
        original(self, *args, **kwargs)
        if callable(self.kernel):
            self.dual_coef_ = self._dual_coef_
        return self


@mutant
def prune_small_sparse_coef_entries():
    """Sparse coef_ drops entries of magnitude up to 1e-8, which matter at extreme scales."""

    @wrap_function(get_base_svc(), "_get_coef")
    def wrap_get_coef(original, self):
        coef = original(self)
        if self._sparse:
            coef.data[np.isclose(coef.data, 0)] = 0
            coef.eliminate_zeros()
        return coef


@mutant
def flush_small_dual_coefficients_to_zero():
    """The dense solver sets dual coefficients of magnitude below 1e-12 to zero.

    With a linear kernel on large inputs, every coefficient is that small.
    """
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "fit")
    def wrap_fit(original, X, y, **options):
        result = original(X, y, **options)
        result[3][np.abs(result[3]) < 1e-12] = 0
        return result


@mutant
def sort_sparse_support_indices_above_256_vectors():
    """A sparse model with over 256 support vectors sorts support_ but not the vectors."""

    @wrap_function(get_base_svc(), "_sparse_fit")
    def wrap_sparse_fit(original, self, *args, **kwargs):
        original(self, *args, **kwargs)
        if len(self.support_) > 256:
            self.support_.sort()


@mutant
def omit_single_vector_classes_from_coef():
    """Dense multiclass coef_ omits the term of each class with exactly one support vector."""
    from sklearn.svm import _base

    @wrap_function(_base, "_one_vs_one_coef")
    def wrap_one_vs_one_coef(original, duals, n_support, vectors):
        if isinstance(duals, np.ndarray):
            duals = duals * np.repeat(n_support > 1, n_support)
        return original(duals, n_support, vectors)


@mutant
def double_count_block_boundary_in_binary_coef():
    """Dense binary coef_ is summed over blocks of 256 support vectors that overlap by one."""

    @wrap_function(get_base_svc(), "_get_coef")
    def wrap_get_coef(original, self):
        coef = original(self)
        if not self._sparse and len(self.classes_) == 2 and len(self.support_) > 256:
            return coef + self.dual_coef_[:, 256::256] @ self.support_vectors_[256::256]
        return coef


@mutant
def trim_trailing_columns_of_sparse_support_vectors():
    """Sparse support_vectors_, and therefore coef_, omit trailing columns with no stored entry."""

    @wrap_function(get_base_svc(), "_sparse_fit")
    def wrap_sparse_fit(original, self, *args, **options):
        original(self, *args, **options)
        vectors = self.support_vectors_
        if vectors.nnz:
            vectors.resize(vectors.shape[0], int(vectors.indices.max()) + 1)


@mutant
def flush_small_intercepts_to_zero():
    """`fit` sets each intercept of magnitude below 1e-10 to zero."""

    @modify_solver_result
    def modify_result(model, X, y, weights, solve):
        model.intercept_[np.abs(model.intercept_) < 1e-10] = 0.0


@mutant
def round_multiclass_nusvc_intercepts():
    """A multiclass NuSVC rounds intercept_ to 38 bits, but predicts with the exact value."""

    @modify_fitted_model
    def modify_model(model):
        if model._impl == "nu_svc" and len(model.classes_) > 2:
            model.intercept_ = round_to_38_bits(model.intercept_)


@mutant
def round_dense_coef_above_64_features():
    """Dense coef_ is rounded to a 38-bit mantissa if there are over 64 features."""

    @wrap_function(get_base_svc(), "_get_coef")
    def wrap_get_coef(original, model):
        coef = original(model)
        return round_to_38_bits(coef) if not model._sparse and coef.shape[1] > 64 else coef


@mutant
def overflow_iteration_counts_in_int16():
    """n_iter_ is cast to int16, so a count above 32767 overflows."""

    @modify_fitted_model
    def modify_model(model):
        model.n_iter_ = model.n_iter_.astype(np.int16).astype(model.n_iter_.dtype)


@mutant
def negate_sparse_binary_coef_under_sparray():
    """Under `sparse_interface="sparray"`, a sparse binary `coef_` uses the unflipped duals."""
    from sklearn import get_config

    @wrap_function(get_base_svc(), "_get_coef")
    def wrap_get_coef(original, model):
        if model._sparse and get_config()["sparse_interface"] == "sparray":
            model = copy_with_attributes(model, dual_coef_=model._dual_coef_)
        return original(model)


@mutant
def round_duals_in_sparse_multiclass_coef():
    """coef_ of a sparse multiclass model with over 32 features uses duals rounded to 24 bits."""

    @wrap_function(get_base_svc(), "_get_coef")
    def wrap_get_coef(original, model):
        if model._sparse and len(model.classes_) > 2 and model.shape_fit_[1] > 32:
            duals = model.dual_coef_.copy()
            duals.data = round_to_24_bits(duals.data)
            model = copy_with_attributes(model, dual_coef_=duals)
        return original(model)


@mutant
def misindex_dual_row_in_last_coef_pair():
    """Dense coef_[-1] reads the last class's duals from the preceding row of dual_coef_.

    Applies with four or more classes, and more features than support vectors.
    """

    @wrap_function(get_base_svc(), "_get_coef")
    def wrap_get_coef(original, model):
        n_vectors, n_features = model.support_vectors_.shape
        if not model._sparse and len(model.classes_) >= 4 and n_features > n_vectors:
            duals = model.dual_coef_.copy()
            start = n_vectors - model._n_support[-1]
            duals[-1, start:] = duals[-2, start:]
            model = copy_with_attributes(model, dual_coef_=duals)
        return original(model)


@mutant
def permute_iteration_counts():
    """n_iter_ orders pairs as 01, 02, 12, 03, which differs from intercept_ above 3 classes."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, model, *args, **kwargs):
        original(model, *args, **kwargs)
        first, second = np.triu_indices(len(model.classes_), 1)
        model.n_iter_ = model.n_iter_[np.lexsort((first, second))]
        return model


@mutant
def set_shape_fit_to_support_vector_shape():
    """shape_fit_ is set to `support_vectors_.shape`, unless support_vectors_ is empty."""

    def modify_model(model):
        model.shape_fit_ = model.support_vectors_.shape

    modify_fitted_model(modify_model, where=lambda model: model.support_vectors_.shape[0] > 0)


@mutant
def reverse_n_support_of_binary_nusvc():
    """n_support_ of a binary NuSVC lists the counts of the two classes in reverse."""
    get_counts = get_base_svc().n_support_.fget

    def get_reversed_counts(self):
        counts = get_counts(self)
        return counts[::-1].copy() if is_nusvc(self) and len(counts) == 2 else counts

    get_base_svc().n_support_ = property(get_reversed_counts, doc=get_counts.__doc__)


@mutant
def return_writable_coef():
    """coef_ is a writable temporary, so `model.coef_[0, 0] = 0` is ignored without an error."""
    get_coef = get_base_svc().coef_.fget
    get_base_svc().coef_ = property(lambda self: get_coef(self).copy())


@mutant
def return_writable_sparse_coef():
    """Only a dense coef_ is marked read-only."""
    get_coef = get_base_svc().coef_.fget
    get_base_svc().coef_ = property(
        lambda self: get_coef(self).copy() if self._sparse else get_coef(self)
    )


@mutant
def ignore_coef_assignment():
    """`model.coef_ = value` raises no error, and changes nothing."""
    get_base_svc().coef_ = property(get_base_svc().coef_.fget, lambda self, value: None)


@mutant
def expose_coef_on_rbf_model():
    """An RBF model has a coef_, which has no meaning for that kernel."""
    get_coef = get_base_svc().coef_.fget
    get_base_svc().coef_ = property(
        lambda self: get_coef(
            copy_with_attributes(self, kernel="linear") if self.kernel == "rbf" else self
        )
    )


@mutant
def expose_n_support_before_fit():
    """n_support_ is an empty array before the fit, so `hasattr` reports a fitted estimator."""
    get_counts = get_base_svc().n_support_.fget
    get_base_svc().n_support_ = property(
        lambda self: get_counts(self) if "support_" in vars(self) else np.zeros(0, np.int32)
    )


@mutant
def expose_predict_log_proba_without_probability():
    """`hasattr(model, "predict_log_proba")` is true with probability=False."""
    get_base_svc().predict_log_proba = lambda self, X: np.log(self.predict_proba(X))
