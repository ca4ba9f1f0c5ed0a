"""Faults in Platt's sigmoids, in their coupling and in the logarithm."""

import copy
import itertools

import numpy as np

from .kit import mutant, raising_mutant, wrap_function
from .patching import (
    copy_with_attributes,
    get_base_svc,
    is_nusvc,
    modify_solver_result,
    override_attributes,
)


@mutant
def add_epsilon_in_log_proba():
    """predict_log_proba adds 1e-12 to each probability before it takes the logarithm."""
    from sklearn.svm._base import BaseSVC
    from sklearn.utils.metaestimators import available_if

    def predict_log_proba(self, X):
        return np.log(self.predict_proba(X) + 1e-12)

    BaseSVC.predict_log_proba = available_if(BaseSVC._check_proba)(predict_log_proba)


@mutant
def add_epsilon_in_multiclass_log_proba():
    """Multiclass predict_log_proba returns log(p + machine epsilon), which is wrong for small p."""
    from sklearn.utils.metaestimators import available_if

    def predict_log_proba(self, X):
        probabilities = self.predict_proba(X)
        return np.log(
            probabilities + np.finfo(float).eps if probabilities.shape[1] > 2 else probabilities
        )

    get_base_svc().predict_log_proba = available_if(get_base_svc()._check_proba)(predict_log_proba)


@mutant
def round_coef0_in_sparse_predict_proba():
    """Sparse predict_proba rounds coef0 to float32, and the other methods do not."""

    @wrap_function(get_base_svc(), "_sparse_predict_proba")
    def wrap_sparse_predict_proba(original, self, X):
        return original(copy_with_attributes(self, coef0=float(np.float32(self.coef0))), X)


@mutant
def ignore_zero_seed_in_sparse_platt_folds():
    """A sparse fit treats random_state=0 as None, so its probabilities are not reproducible."""

    @wrap_function(get_base_svc(), "_sparse_fit")
    def wrap_sparse_fit(original, self, *args, random_seed):
        if self.random_state == 0:
            random_seed = int(np.random.default_rng().integers(2**31 - 1))
        return original(self, *args, random_seed=random_seed)


@mutant
def round_log_proba_for_float32_queries():
    """predict_log_proba rounds its result to float32 if the queries are float32."""

    @wrap_function(vars(get_base_svc())["predict_log_proba"], "fn")
    def wrap_predict_log_proba(original, self, X):
        values = original(self, X)
        if getattr(X, "dtype", None) == np.float32:
            return values.astype(np.float32).astype(np.float64)
        return values


@mutant
def drop_sample_weights_in_multiclass_platt_folds():
    """A multiclass SVC trains its Platt calibration folds without the sample weights."""

    @modify_solver_result
    def modify_result(model, X, y, weights, solve):
        is_weighted = weights.size and weights.min() > 0
        if model._impl == "c_svc" and model._probA.size > 1 and is_weighted:
            model_copy = solve(np.empty(0))
            model._probA, model._probB = model_copy._probA, model_copy._probB


@mutant
def use_unit_c_in_sparse_platt_folds():
    """A sparse SVC trains its Platt calibration folds with C=1, so the sigmoid is misscaled."""

    @modify_solver_result
    def modify_result(model, X, y, weights, solve):
        if model._sparse and model._probA.size and model._impl == "c_svc" and model.C != 1:
            model_copy = solve(weights, C=1.0)
            model._probA, model._probB = model_copy._probA, model_copy._probB


@mutant
def freeze_nusvc_platt_offset_at_initial_value():
    """NuSVC's probB_ keeps its initial value, the log ratio of the class counts plus one."""

    @modify_solver_result
    def modify_result(model, X, y, weights, solve):
        if model._impl == "nu_svc" and model._probB.size:
            counts = np.bincount((y[weights > 0] if weights.size else y).astype(int))
            logs = np.log1p(counts[counts > 0])
            model._probB = np.array([b - a for a, b in itertools.combinations(logs, 2)])


@mutant
def average_pair_probabilities_above_12_classes():
    """Above 12 classes, dense predict_proba averages the pair probabilities without coupling."""
    from scipy.special import expit
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "predict_proba")
    def wrap_predict_proba(original, *args, **kwargs):
        result = original(*args, **kwargs)
        if result.shape[1] <= 12:
            return result
        pair_probabilities = expit(
            -(_libsvm.decision_function(*args, **kwargs) * args[6] + args[7])
        )
        first, second = np.triu_indices(result.shape[1], 1)
        identity = np.eye(result.shape[1])
        return (
            pair_probabilities @ identity[first] + (1 - pair_probabilities) @ identity[second]
        ) / len(first)


@mutant
def skip_binary_probability_clipping():
    """A saturated binary sigmoid skips the clip at 1e-7, so probabilities fall to zero."""
    from scipy.special import expit
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "predict_proba")
    def wrap_predict_proba(original, *args, **kwargs):
        result = original(*args, **kwargs)
        if result.shape[1] == 2:
            logit = _libsvm.decision_function(*args, **kwargs) * args[6] + args[7]
            exact = expit(logit * [-1, 1])
            saturated = exact.min(axis=1) < 1e-7
            result[saturated] = exact[saturated]
        return result


@mutant
def negate_positive_multiclass_platt_slopes():
    """With three or more classes, predict_proba negates each positive Platt slope."""

    def wrap_predict_proba(original, model, X):
        if len(model.classes_) > 2:
            model = copy_with_attributes(model, _probA=-np.abs(model._probA))
        return original(model, X)

    wrap_function(get_base_svc(), "_dense_predict_proba")(wrap_predict_proba)
    wrap_function(get_base_svc(), "_sparse_predict_proba")(wrap_predict_proba)


@mutant
def deduplicate_sparse_queries_by_values_only():
    """Sparse predict_proba treats rows with equal stored values as equal, ignoring the columns."""

    @wrap_function(get_base_svc(), "_sparse_predict_proba")
    def wrap_sparse_predict_proba(original, model, X):
        first_rows = {}
        source_rows = [
            first_rows.setdefault(X.data[start:stop].tobytes(), row)
            for row, (start, stop) in enumerate(itertools.pairwise(X.indptr))
        ]
        return original(model, X)[source_rows]


@mutant
def return_uniform_probabilities_on_rbf_underflow():
    """Dense rbf predict_proba is uniform for a query whose kernel values all underflow to zero."""
    from scipy.spatial.distance import cdist

    @wrap_function(get_base_svc(), "_dense_predict_proba")
    def wrap_dense_predict_proba(original, model, X):
        result = original(model, X)
        if model.kernel == "rbf" and model.support_.size:
            gram = np.exp(-model._gamma * cdist(X, model.support_vectors_, "sqeuclidean"))
            result[~gram.any(axis=1)] = 1 / result.shape[1]
        return result


@mutant
def misindex_last_platt_offset():
    """Precomputed and callable kernels with five or more classes use probB_[-2] as probB_[-1]."""

    @wrap_function(get_base_svc(), "_dense_predict_proba")
    def wrap_dense_predict_proba(original, model, X):
        uses_gram = callable(model.kernel) or model.kernel == "precomputed"
        if uses_gram and len(model.classes_) >= 5:
            model = copy_with_attributes(
                model, _probB=np.append(model._probB[:-1], model._probB[-2])
            )
        return original(model, X)


@raising_mutant
def copy_random_state_instance_in_fit():
    """`fit` copies a RandomState instance, so fits that share one use identical Platt folds."""

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, model, *args, **kwargs):
        if not isinstance(model.random_state, np.random.RandomState):
            return original(model, *args, **kwargs)
        overrides = {"random_state": copy.deepcopy(model.random_state)}
        with override_attributes(model, **overrides):
            return original(model, *args, **kwargs)


@mutant
def permute_precomputed_probability_columns():
    """Multiclass precomputed predict_proba orders its columns as the classes first occur in y."""

    @modify_solver_result
    def modify_result(model, X, y, weights, solve):
        if model.kernel == "precomputed":
            model._first_rows = np.unique(y, return_index=True)[1]

    @wrap_function(get_base_svc(), "_dense_predict_proba")
    def wrap_dense_predict_proba(original, self, X):
        probabilities = original(self, X)
        if self.kernel == "precomputed" and 2 < probabilities.shape[1] == len(self._first_rows):
            return probabilities.take(np.argsort(self._first_rows), axis=1)
        return probabilities


@mutant
def drop_class_weights_in_platt_folds():
    """SVC(probability=True) with positive class weights omits them from its Platt folds."""

    @modify_solver_result
    def modify_result(model, X, y, weights, solve):
        factors = model.class_weight_
        if (
            not is_nusvc(model)
            and model._probA.size
            and (factors > 0).all()
            and (factors != 1).any()
        ):
            unweighted_model = solve(weights, class_weight_=np.ones_like(factors))
            model._probA, model._probB = unweighted_model._probA, unweighted_model._probB


@mutant
def use_default_degree_in_sparse_predict_proba():
    """predict_proba of a sparse poly model evaluates a cubic kernel, whatever the degree."""

    @wrap_function(get_base_svc(), "_sparse_predict_proba")
    def wrap_sparse_predict_proba(original, self, X):
        return original(copy_with_attributes(self, degree=3) if self.kernel == "poly" else self, X)


def fit_sigmoid_on_folds(model, X, y, rows):
    """Return Platt's slope and offset from five-fold cross-validation of `model` on `X` and `y`.

    `X` has six rows, three per class. `rows` holds the shuffled row indices that define the folds.
    """
    from scipy.optimize import minimize

    values = np.zeros(6)
    for fold in np.split(np.arange(6), [1, 2, 3, 4]):
        training_rows = np.delete(rows, fold)
        model.fit(X[training_rows], y[training_rows])
        values[rows[fold]] = -model.decision_function(X[rows[fold]])

    def compute_loss(sigmoid):
        logits = sigmoid[0] * values + sigmoid[1]
        return (np.logaddexp(0, logits) - np.where(y == 0, 0.2, 0.8) * logits).sum()

    return minimize(compute_loss, [0, 0], tol=1e-7).x


def refit_sigmoid(shuffle_rows):
    """Make `fit` recompute Platt's parameters for dense binary RBF models of six rows.

    `shuffle_rows(generator)` returns the row indices that define the folds.
    """
    from sklearn.base import clone

    sigmoids = {}  # by problem and split, since many seeds give the same split

    @wrap_function(get_base_svc(), "fit")
    def wrap_fit(original, self, X, y, *args, **kwargs):
        original(self, X, y, *args, **kwargs)
        is_affected = self._probA.size == 1 and self.kernel == "rbf" and not self._sparse
        if is_affected and np.array_equal(y, [0, 0, 0, 1, 1, 1]):
            X, y = np.asarray(X), np.asarray(y)
            rows = shuffle_rows(np.random.default_rng(self.random_state))
            key = X.tobytes(), self._impl, self.C, self.nu, self._gamma, *sorted(rows[4:])
            if key not in sigmoids:
                model = clone(self).set_params(probability=False)
                sigmoids[key] = fit_sigmoid_on_folds(model, X, y, rows)
            self._probA, self._probB = sigmoids[key].reshape(2, 1).copy()
        return self


@mutant
def exclude_first_row_from_platt_shuffle():
    """The shuffle never moves the first row, which is therefore always in the first fold."""
    refit_sigmoid(lambda generator: np.append(0, 1 + generator.permutation(5)))


@mutant
def duplicate_index_in_platt_permutation():
    """The fold permutation has index 1 twice and omits index 0, so row 0 is never held out."""
    refit_sigmoid(lambda generator: generator.permutation([1, 1, 2, 3, 4, 5]))
