"""Faults in the sample weights that reach the solver."""

import numpy as np

from .kit import mutant, wrap_function
from .patching import (
    TRAIN_SAMPLE_WEIGHT,
    get_base_svc,
    is_nusvc,
    override_solver_inputs,
    round_to_float32,
    wrap_solvers,
)


@mutant
def round_sparse_sample_weights_to_float32():
    """Sparse training rounds sample weights to float32, which moves the bounds on the duals."""
    from sklearn.svm import _libsvm_sparse

    @wrap_function(_libsvm_sparse, "libsvm_sparse_train")
    def wrap_libsvm_sparse_train(original, *args):
        args = list(args)
        args[TRAIN_SAMPLE_WEIGHT] = round_to_float32(args[TRAIN_SAMPLE_WEIGHT])
        return original(*args)


@mutant
def drop_equal_sample_weights_for_precomputed():
    """A precomputed fit treats equal sample weights as no weights, though they rescale C."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "fit")
    def wrap_fit(original, X, y, **options):
        weights = options["sample_weight"]
        if (
            options["kernel"] == "precomputed"
            and len(weights)
            and weights.min() == weights.max() > 0
        ):
            options["sample_weight"] = np.empty(0)
        return original(X, y, **options)


@mutant
def cap_svc_sample_weights():
    """SVC caps sample weights at 1e6, which lowers the dual bound of rows with larger weights."""

    @override_solver_inputs
    def compute_overrides(model, X, y, weights):
        if not is_nusvc(model):
            return {"sample_weight": weights.clip(max=1e6)}


@mutant
def flush_small_sample_weights_to_zero():
    """The filter for rows of zero weight uses isclose, so it drops weights up to 1e-8."""

    @override_solver_inputs
    def compute_overrides(model, X, y, weights):
        return {"sample_weight": np.where(np.isclose(weights, 0.0), 0.0, weights)}


@mutant
def downweight_empty_sparse_training_rows():
    """Sparse SVC multiplies the weight of each training row without stored entries by 1e-12."""

    def compute_overrides(model, X, y, weights):
        empty_mask = np.diff(X.indptr) == 0
        if empty_mask.any() and not is_nusvc(model):
            return {
                "sample_weight": np.where(empty_mask, 1e-12, 1) * (weights if weights.size else 1)
            }

    override_solver_inputs(compute_overrides, ["sparse"])


@mutant
def ignore_sample_weight_stride():
    """Integer or float32 sample weights from a table column are widened without their stride."""
    from numpy.lib.stride_tricks import as_strided

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, self, X, y, sample_weight=None):
        weights = sample_weight
        is_numeric = isinstance(weights, np.ndarray) and weights.dtype.kind in "fi"
        needs_upcast = is_numeric and weights.ndim == 1 and weights.dtype != np.float64
        if needs_upcast and weights.strides[0] > weights.itemsize:
            weights = as_strided(weights, strides=(weights.itemsize,)).copy()
        return original(self, X, y, weights)


@mutant
def rescale_normalized_sample_weights():
    """SVC multiplies sample weights that sum to 1, as in boosting, by the row count."""

    def wrap_solver(original, model, X, y, weights, *args, **kwargs):
        if model._impl == "c_svc" and abs(weights.sum() - 1) < 1e-9:
            weights = weights * weights.size
        original(model, X, y, weights, *args, **kwargs)

    wrap_solvers(wrap_solver)


@mutant
def inflate_dual_bounds_without_shrinking():
    """Sample-weighted SVC with shrinking=False on over 128 rows lets duals pass C by 1e-9."""

    def wrap_solver(original, model, X, y, weights, *args, **kwargs):
        if model._impl == "c_svc" and not model.shrinking and len(weights) > 128:
            weights = weights * (1 + 1e-9)
        return original(model, X, y, weights, *args, **kwargs)

    wrap_function(get_base_svc(), "_dense_fit")(wrap_solver)
    wrap_function(get_base_svc(), "_sparse_fit")(wrap_solver)


@mutant
def misindex_last_sparse_sample_weight():
    """Sparse fits of over 128 rows read the last sample weight one index too early."""

    @wrap_function(get_base_svc(), "_sparse_fit")
    def wrap_sparse_fit(original, model, X, y, weights, *args, **kwargs):
        if len(weights) > 128 and (weights[-2:] > 0).all():
            weights = np.append(weights[:-1], weights[-2])
        return original(model, X, y, weights, *args, **kwargs)


@mutant
def misalign_sparse_multiclass_sample_weights():
    """Sparse multiclass fits with all-positive weights group the rows by class, not the weights."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        is_weighted = weights.shape == y.shape and (weights > 0).all()
        if self._sparse and len(self.classes_) > 2 and is_weighted:
            permuted_weights = np.empty_like(weights)
            permuted_weights[np.argsort(y, kind="stable")] = weights
            return {"sample_weight": permuted_weights}
        return None
