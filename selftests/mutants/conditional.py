"""Faults that occur only for some inputs. Each docstring states the fault, then its trigger."""

import numpy as np
import scipy.sparse as sp

from .kit import mutant, wrap_function
from .patching import (
    copy_with_attributes,
    get_base_svc,
    is_nusvc,
    modify_fitted_model,
    override_solver_inputs,
    round_to_24_bits,
    to_dense,
    uses_gamma,
    wrap_solvers,
)


def count_classes(model):
    return len(model.classes_)


def patch_method(name, where, compute_result):
    """Patch the method `name` of SVC and NuSVC to return `compute_result(original, model, X)`.

    The patch applies only if `where(model, X)` is true. `original` is the unpatched method.
    """

    @wrap_function(get_base_svc(), name)
    def call_method(original, model, X):
        result = original(model, X)
        return compute_result(original, model, X) if where(model, X) else result


def patch_decisions(where, compute_result):
    """Apply `patch_method` with `where` and `compute_result` to both decision backends.

    These are the dense and the sparse private methods, which receive validated queries.
    """
    patch_method("_dense_decision_function", where, compute_result)
    patch_method("_sparse_decision_function", where, compute_result)


def override_decision_state(where, get_overrides):
    """Compute decision values with the attributes `get_overrides(model)` if `where(model, X)`."""
    patch_decisions(where, lambda f, m, X: f(copy_with_attributes(m, **get_overrides(m)), X))


def override_training(where, get_overrides):
    """Patch the solver to use the inputs in the dict `get_overrides(model, y, weights)`.

    The patch applies only if `where(model, X, weights)` is true.
    """
    override_solver_inputs(lambda m, X, y, w: get_overrides(m, y, w) if where(m, X, w) else None)


def override_gamma(where, compute_gamma):
    """Patch `fit` to resolve gamma to `compute_gamma(dense_X)` if `where(model, X, weights)`."""

    def train_model(original, model, X, y, weights, *args, **kwargs):
        if where(model, X, weights):
            model._gamma = float(compute_gamma(to_dense(X)))
        return original(model, X, y, weights, *args, **kwargs)

    wrap_solvers(train_model)


def patch_probabilities(where, compute_result):
    """Apply `patch_method` with `where` and `compute_result` to both probability backends."""
    patch_method("_dense_predict_proba", where, compute_result)
    patch_method("_sparse_predict_proba", where, compute_result)


def patch_coef(where, transform):
    """Patch `coef_` to be `transform(model, dense_coef)` if `where(model)`.

    A sparse `coef_` keeps its sparse type.
    """

    @wrap_function(get_base_svc(), "_get_coef")
    def get_coef(original, model):
        coef = original(model)
        if not where(model):
            return coef
        values = transform(model, np.array(to_dense(coef)))
        return type(coef)(values) if sp.issparse(coef) else values


def transform_intercepts(where, transform):
    """Replace the public and private intercepts by `transform(intercepts)` if `where(model)`."""

    def modify_model(model):
        model.intercept_ = transform(model.intercept_)
        model._intercept_ = model.intercept_ * (-1 if count_classes(model) == 2 else 1)

    modify_fitted_model(modify_model, where)


def transform_duals(where, transform):
    """Patch `fit` to set the public `dual_coef_` to `transform(model, values)` if `where(model)`.

    `values` is the array of its stored entries.
    """

    def modify_model(model):
        duals = model.dual_coef_.copy()
        values = duals.data if sp.issparse(duals) else duals
        values[...] = transform(model, values)
        model.dual_coef_ = duals

    modify_fitted_model(modify_model, where)


def get_absolute_duals(model):
    return np.abs(to_dense(model._dual_coef_))


def get_shape(X):
    return X.shape if hasattr(X, "shape") else (len(X),)


def has_dtype(X, dtype):
    return (isinstance(X, np.ndarray) or sp.issparse(X)) and X.dtype == dtype


def is_probabilistic(model):
    return bool(model._effective_probability)


# Training.


@mutant
def square_sample_weights_in_sigmoid_fit():
    """Sample weights are applied twice.

    Trigger: sigmoid kernel; sample_weight with a value other than 0 or 1.
    """
    override_training(
        lambda m, X, w: m.kernel == "sigmoid", lambda m, y, w: {"sample_weight": w * w}
    )


@mutant
def reset_last_sample_weight_for_odd_row_count():
    """An unrolled loop leaves the last sample weight at 1.

    Trigger: sample_weight; odd row count; more than 20 rows.
    """
    override_training(
        lambda m, X, w: w.size > 20 and w.size % 2,
        lambda m, y, w: {"sample_weight": np.append(w[:-1], 1.0)},
    )


@mutant
def normalize_class_weights_without_shrinking():
    """The solver divides the class weights by their maximum.

    Trigger: SVC; shrinking=False; a largest class weight other than 1.
    """
    override_training(
        lambda m, X, w: not is_nusvc(m) and not m.shrinking and m.class_weight_.max() > 0,
        lambda m, y, w: {"class_weight_": m.class_weight_ / m.class_weight_.max()},
    )


@mutant
def rotate_class_weights_above_five_sparse_classes():
    """The solver reads each class weight from the preceding index.

    Trigger: sparse X; at least 6 classes; SVC with unequal positive class weights.
    """
    override_training(
        lambda m, X, w: m._sparse and count_classes(m) > 5 and m.class_weight_.min() > 0,
        lambda m, y, w: {"class_weight_": np.roll(m.class_weight_, 1)},
    )


@mutant
def truncate_c_in_poly_fit():
    """The solver truncates C to an integer.

    Trigger: SVC; poly kernel; non-integer C above 1.
    """
    override_training(
        lambda m, X, w: not is_nusvc(m) and m.kernel == "poly" and 1 < m.C < 1e15,
        lambda m, y, w: {"C": float(int(m.C))},
    )


@mutant
def clamp_small_c_in_multiclass_fit():
    """The solver raises C to 0.05.

    Trigger: SVC with C < 0.05; at least 3 classes.
    """
    override_training(
        lambda m, X, w: not is_nusvc(m) and m.C < 0.05 and count_classes(m) > 2,
        lambda m, y, w: {"C": 0.05},
    )


@mutant
def scale_nu_by_row_count_minus_one():
    """The solver multiplies nu by (n - 1) / n.

    Trigger: NuSVC; linear kernel; more than 30 rows.
    """
    override_training(
        lambda m, X, w: is_nusvc(m) and m.kernel == "linear" and X.shape[0] > 30,
        lambda m, y, w: {"nu": m.nu * (len(y) - 1) / len(y)},
    )


@mutant
def cap_training_degree_at_four():
    """The solver uses degree 4, while queries use the requested degree.

    Trigger: poly kernel with degree >= 5; dense X.
    """
    override_training(
        lambda m, X, w: m.kernel == "poly" and m.degree > 4 and not m._sparse,
        lambda m, y, w: {"degree": 4},
    )


@mutant
def drop_coef0_in_wide_sigmoid_fit():
    """The solver uses coef0=0.

    Trigger: sigmoid kernel; nonzero coef0; more features than rows.
    """
    override_training(
        lambda m, X, w: m.kernel == "sigmoid" and X.shape[1] > X.shape[0],
        lambda m, y, w: {"coef0": 0.0},
    )


@mutant
def decrement_max_iter_in_weighted_fit():
    """The solver stops one iteration before max_iter.

    Trigger: sample_weight; max_iter >= 2 that the solver reaches.
    """
    override_training(
        lambda m, X, w: w.size and m.max_iter > 1, lambda m, y, w: {"max_iter": m.max_iter - 1}
    )


@mutant
def loosen_tol_with_finite_max_iter():
    """The solver multiplies tol by 100.

    Trigger: max_iter > 0; rbf kernel; sparse X.
    """
    override_training(
        lambda m, X, w: m.max_iter > 0 and m.kernel == "rbf" and m._sparse,
        lambda m, y, w: {"tol": m.tol * 100},
    )


@mutant
def inflate_c_in_balanced_probability_fit():
    """The solver multiplies C by 1 + 1e-6.

    Trigger: SVC; class_weight="balanced"; probability=True.
    """
    override_training(
        lambda m, X, w: not is_nusvc(m) and m.class_weight == "balanced" and is_probabilistic(m),
        lambda m, y, w: {"C": m.C * (1 + 1e-6)},
    )


# Gamma.


@mutant
def cap_feature_count_in_auto_gamma():
    """The resolved gamma is 1 / 12.

    Trigger: gamma="auto" with rbf, poly or sigmoid; more than 12 features.
    """
    override_gamma(lambda m, X, w: uses_gamma(m, "auto") and X.shape[1] > 12, lambda X: 1 / 12)


@mutant
def average_column_variances_in_poly_scale_gamma():
    """The resolved gamma uses the mean column variance instead of the global variance.

    Trigger: gamma="scale"; poly kernel; at least 5 features.
    """
    override_gamma(
        lambda m, X, w: m.kernel == "poly" and m.gamma == "scale" and X.shape[1] > 4,
        lambda X: 1 / (X.var(axis=0).sum() or 1),
    )


@mutant
def use_standard_deviation_for_single_feature_gamma():
    """The resolved gamma uses the standard deviation instead of the variance.

    Trigger: gamma="scale" with rbf, poly or sigmoid; one feature; NuSVC.
    """
    override_gamma(
        lambda m, X, w: uses_gamma(m, "scale") and X.shape[1] == 1 and is_nusvc(m),
        lambda X: 1 / (X.std() or 1),
    )


@mutant
def clamp_large_gamma_in_rbf_decisions():
    """decision_function caps gamma at 4.

    Trigger: rbf kernel; resolved gamma > 4; at least 3 classes.
    """
    override_decision_state(
        lambda m, X: m.kernel == "rbf" and m._gamma > 4 and count_classes(m) > 2,
        lambda m: {"_gamma": 4.0},
    )


# Decision values.


@mutant
def drop_intercept_for_single_precomputed_query():
    """decision_function omits the intercept.

    Trigger: kernel="precomputed"; exactly one query.
    """
    override_decision_state(
        lambda m, X: m.kernel == "precomputed" and X.shape[0] == 1,
        lambda m: {"_intercept_": np.zeros_like(m._intercept_)},
    )


@mutant
def negate_coef0_in_sparse_quartic_decisions():
    """decision_function negates coef0.

    Trigger: sparse X; poly kernel with degree 4; nonzero coef0.
    """
    override_decision_state(
        lambda m, X: m._sparse and m.kernel == "poly" and m.degree == 4,
        lambda m: {"coef0": -m.coef0},
    )


@mutant
def round_decisions_for_float32_sparse_queries():
    """decision_function rounds its values to float32 precision.

    Trigger: sparse float32 queries.
    """
    patch_method(
        "decision_function",
        lambda m, X: sp.issparse(X) and X.dtype == np.float32,
        lambda f, m, X: round_to_24_bits(f(m, X)),
    )


@mutant
def truncate_linear_decisions_for_integer_queries():
    """decision_function truncates its values to integers.

    Trigger: linear kernel; int64 array or sparse queries; 2 classes.
    """
    patch_method(
        "decision_function",
        lambda m, X: m.kernel == "linear" and has_dtype(X, np.int64) and count_classes(m) == 2,
        lambda f, m, X: np.trunc(f(m, X)),
    )


@mutant
def repeat_decision_row_after_32_queries():
    """decision_function copies row 31 to row 32.

    Trigger: more than 32 queries; NuSVC.
    """

    def repeat_row(original, model, X):
        values = original(model, X)
        values[32] = values[31]
        return values

    patch_decisions(lambda m, X: X.shape[0] > 32 and is_nusvc(m), repeat_row)


@mutant
def swap_ovo_columns_for_four_classes():
    """decision_function swaps the columns of pairs (0, 3) and (1, 2).

    Trigger: decision_function_shape="ovo"; exactly 4 classes.
    """
    patch_method(
        "decision_function",
        lambda m, X: m.decision_function_shape == "ovo" and count_classes(m) == 4,
        lambda f, m, X: f(m, X)[:, [0, 1, 3, 2, 4, 5]],
    )


@mutant
def rescale_ovr_confidences_above_eight_classes():
    """decision_function divides the confidences by 4 instead of 3.

    Trigger: decision_function_shape="ovr"; at least 9 classes.
    """

    def rescale_confidences(original, model, X):
        values = original(model, X)
        return np.rint(values) + (values - np.rint(values)) * 0.75

    patch_method(
        "decision_function",
        lambda m, X: m.decision_function_shape == "ovr" and count_classes(m) > 8,
        rescale_confidences,
    )


@mutant
def drop_remainder_feature_in_dense_rbf_queries():
    """decision_function reads the last query feature as zero.

    Trigger: rbf kernel; dense X; feature count of 9, 17, ... (8k + 1, k >= 1).
    """
    patch_method(
        "_dense_decision_function",
        lambda m, X: m.kernel == "rbf" and X.shape[1] > 8 and X.shape[1] % 8 == 1,
        lambda f, m, X: f(m, np.column_stack([X[:, :-1], np.zeros(len(X))])),
    )


@mutant
def round_callable_query_kernel_in_nusvc():
    """decision_function rounds the kernel values to float32 precision.

    Trigger: callable kernel; NuSVC.
    """
    patch_decisions(
        lambda m, X: callable(m.kernel) and is_nusvc(m), lambda f, m, X: f(m, round_to_24_bits(X))
    )


@mutant
def transpose_ovo_values_for_square_output():
    """decision_function transposes its result.

    Trigger: decision_function_shape="ovo"; at least 3 classes; query count equal to pair count.
    """
    patch_method(
        "decision_function",
        lambda m, X: (
            m.decision_function_shape == "ovo" and get_shape(X)[0] == len(m.intercept_) > 1
        ),
        lambda f, m, X: f(m, X).T.copy(),
    )


@mutant
def inflate_sigmoid_gamma_with_negative_coef0():
    """decision_function multiplies gamma by 1 + 1e-6.

    Trigger: sigmoid kernel; coef0 < 0.
    """
    override_decision_state(
        lambda m, X: m.kernel == "sigmoid" and m.coef0 < 0,
        lambda m: {"_gamma": m._gamma * (1 + 1e-6)},
    )


# Labels.


@mutant
def shift_last_string_label_above_six_classes():
    """predict returns the penultimate class instead of the last class.

    Trigger: string or object labels; at least 7 classes; a query of the last class.
    """

    def shift_label(original, model, X):
        labels = original(model, X)
        labels[labels == model.classes_[-1]] = model.classes_[-2]
        return labels

    patch_method(
        "predict", lambda m, X: m.classes_.dtype.kind in "UO" and count_classes(m) > 6, shift_label
    )


@mutant
def invert_boolean_predictions_of_sparse_models():
    """predict negates its labels.

    Trigger: boolean labels; sparse X; dense queries.
    """
    patch_method(
        "predict",
        lambda m, X: m.classes_.dtype == bool and m._sparse and not sp.issparse(X),
        lambda f, m, X: ~f(m, X),
    )


@mutant
def skip_float_label_decoding_with_break_ties():
    """predict returns class indices instead of labels.

    Trigger: break_ties=True; at least 3 classes; float labels other than 0, 1, 2, ...
    """
    patch_method(
        "predict",
        lambda m, X: m.break_ties and count_classes(m) > 2 and m.classes_.dtype.kind == "f",
        lambda f, m, X: np.searchsorted(m.classes_, f(m, X)).astype(m.classes_.dtype),
    )


@mutant
def reverse_poly_predictions_with_break_ties():
    """predict returns its labels in reverse query order.

    Trigger: break_ties=True; poly kernel; more than 16 queries.
    """
    patch_method(
        "predict",
        lambda m, X: m.break_ties and m.kernel == "poly" and get_shape(X)[0] > 16,
        lambda f, m, X: f(m, X)[::-1].copy(),
    )


@mutant
def ignore_score_weights_with_class_weight():
    """score ignores its sample_weight.

    Trigger: class_weight is set; unequal sample_weight in score, with some misclassified rows.
    """

    @wrap_function(get_base_svc(), "score")
    def compute_score(original, model, X, y, sample_weight=None):
        score = original(model, X, y, sample_weight)
        return score if model.class_weight is None else original(model, X, y)


# Probabilities.


@mutant
def swap_probability_columns_for_single_binary_query():
    """predict_proba swaps its two columns.

    Trigger: probability=True; 2 classes; exactly one query.
    """
    patch_probabilities(
        lambda m, X: count_classes(m) == 2 and get_shape(X)[0] == 1,
        lambda f, m, X: f(m, X)[:, ::-1].copy(),
    )


@mutant
def round_multiclass_linear_probabilities():
    """predict_proba rounds its values to float32 precision.

    Trigger: probability=True; linear kernel; at least 4 classes.
    """
    patch_probabilities(
        lambda m, X: m.kernel == "linear" and count_classes(m) > 3,
        lambda f, m, X: round_to_24_bits(f(m, X)),
    )


@mutant
def negate_platt_offsets_in_ovo_nusvc():
    """predict_proba negates the Platt offsets.

    Trigger: probability=True; NuSVC; decision_function_shape="ovo".
    """
    patch_probabilities(
        lambda m, X: is_nusvc(m) and m.decision_function_shape == "ovo",
        lambda f, m, X: f(copy_with_attributes(m, _probB=-m._probB), X),
    )


# Fitted attributes.


@mutant
def round_support_vectors_in_wide_nusvc():
    """support_vectors_ is rounded to float32 precision.

    Trigger: NuSVC; dense X with a built-in kernel; more than 10 features, not exact in float32.
    """
    modify_fitted_model(
        lambda m: setattr(m, "support_vectors_", round_to_24_bits(m.support_vectors_)),
        lambda m: is_nusvc(m) and not m._sparse and m.support_vectors_.shape[1] > 10,
    )


@mutant
def divide_coef_by_large_c():
    """coef_ is divided by C.

    Trigger: linear SVC; finite C > 10; sparse X.
    """
    patch_coef(lambda m: m._sparse and 10 < m.C < np.inf, lambda m, coef: coef / m.C)


@mutant
def round_intercepts_for_small_integer_labels():
    """intercept_ and the decision offsets are rounded to float32 precision.

    Trigger: integer labels of 1 or 2 bytes.
    """
    transform_intercepts(
        lambda m: m.classes_.dtype.kind in "iu" and m.classes_.dtype.itemsize < 4, round_to_24_bits
    )


@mutant
def accumulate_iteration_counts_without_shrinking():
    """n_iter_ holds cumulative counts.

    Trigger: shrinking=False; at least 3 classes; NuSVC.
    """
    modify_fitted_model(
        lambda m: setattr(m, "n_iter_", np.cumsum(m.n_iter_, dtype=m.n_iter_.dtype)),
        lambda m: is_nusvc(m) and not m.shrinking,
    )


# Conditions on the fitted model.


@mutant
def return_identity_support_when_all_rows_are_vectors():
    """support_ is 0, 1, ..., n - 1 instead of being grouped by class.

    Trigger: every row is a support vector; a built-in kernel; rows not sorted by class.
    """
    modify_fitted_model(
        lambda m: setattr(m, "support_", np.sort(m.support_)),
        lambda m: m.support_vectors_.shape[0] == m.shape_fit_[0],
    )


@mutant
def halve_intercept_with_two_support_vectors():
    """intercept_ and the decision offset are halved.

    Trigger: exactly 2 support vectors; nonzero intercept.
    """
    transform_intercepts(lambda m: len(m.support_) == 2, lambda values: values / 2)


@mutant
def skip_single_vector_class_in_multiclass_decisions():
    """decision_function omits the support vector of each class that has only one.

    Trigger: at least 3 classes; a class with a single support vector; dense X.
    """
    override_decision_state(
        lambda m, X: not m._sparse and count_classes(m) > 2 and (m._n_support == 1).any(),
        lambda m: {"_dual_coef_": m._dual_coef_ * np.repeat(m._n_support > 1, m._n_support)},
    )


@mutant
def shrink_bounded_duals_in_linear_svc():
    """dual_coef_ entries of magnitude C are multiplied by 1 - 1e-6.

    Trigger: SVC; linear kernel; a multiplier equal to C.
    """
    transform_duals(
        lambda m: not is_nusvc(m) and m.kernel == "linear",
        lambda m, values: np.where(np.abs(values) == m.C, values * (1 - 1e-6), values),
    )


@mutant
def negate_intercept_when_all_duals_are_bounded():
    """intercept_ and the decision offset are negated.

    Trigger: SVC; 2 classes; every multiplier equals C (and the intercept is nonzero).
    """
    transform_intercepts(
        lambda m: (
            not is_nusvc(m) and count_classes(m) == 2 and np.all(get_absolute_duals(m) == m.C)
        ),
        np.negative,
    )


@mutant
def replace_zero_intercept_with_tol():
    """An intercept of exactly zero is treated as missing and becomes 1e-3, the default tol.

    Trigger: an intercept equal to 0.
    """
    transform_intercepts(
        lambda m: (m.intercept_ == 0).any(), lambda values: np.where(values == 0, 1e-3, values)
    )


@mutant
def saturate_iteration_counts_in_int8():
    """n_iter_ saturates at 127.

    Trigger: a pair with more than 127 iterations.
    """
    modify_fitted_model(lambda m: setattr(m, "n_iter_", np.minimum(m.n_iter_, 127)))


@mutant
def drop_last_vector_at_multiples_of_eight():
    """decision_function omits the last support vector.

    Trigger: support vector count divisible by 8; dense X; rbf kernel.
    """
    override_decision_state(
        lambda m, X: not m._sparse and m.kernel == "rbf" and len(m.support_) % 8 == 0,
        lambda m: {"_dual_coef_": m._dual_coef_ * (np.arange(len(m.support_))[::-1] > 0)},
    )


@mutant
def round_sparse_decisions_above_40_vectors():
    """decision_function rounds the pair values to float32 precision.

    Trigger: more than 40 support vectors; sparse X.
    """
    patch_decisions(
        lambda m, X: m._sparse and len(m.support_) > 40, lambda f, m, X: round_to_24_bits(f(m, X))
    )


@mutant
def inflate_coef_with_fewer_vectors_than_features():
    """coef_ is multiplied by 1 + 1e-6.

    Trigger: linear kernel; fewer support vectors than features.
    """
    patch_coef(lambda m: len(m.support_) < m.shape_fit_[1], lambda m, coef: coef * (1 + 1e-6))


@mutant
def negate_public_duals_for_equal_support_counts():
    """dual_coef_ keeps libsvm's sign.

    Trigger: 2 classes with equal support vector counts; poly kernel.
    """
    transform_duals(
        lambda m: m.kernel == "poly" and count_classes(m) == 2 and np.ptp(m._n_support) == 0,
        lambda m, values: -values,
    )
