"""Faults in the problem that the solver is given, its defaults, and when it stops."""

import copy

import numpy as np

from .kit import mutant, wrap_function
from .patching import (
    get_base_svc,
    is_nusvc,
    modify_solver_result,
    override_attributes,
    override_solver_inputs,
    retrain_one_pair,
    wrap_solvers,
)


@mutant
def exceed_nusvc_max_iter_by_one():
    """Dense NuSVC runs one iteration more than max_iter allows."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "fit")
    def wrap_fit(original, *args, **kwargs):
        if kwargs["svm_type"] == 1 and 0 < kwargs["max_iter"] < 2**31 - 1:
            kwargs["max_iter"] += 1
        return original(*args, **kwargs)


@mutant
def clamp_tol_without_shrinking():
    """Dense training with shrinking=False raises any tol below 1e-3 to 1e-3."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "fit")
    def wrap_fit(original, *args, **kwargs):
        if not kwargs["shrinking"]:
            kwargs["tol"] = max(kwargs["tol"], 1e-3)
        return original(*args, **kwargs)


@mutant
def round_precomputed_nu_to_float32():
    """NuSVC with a precomputed or callable kernel trains with nu rounded to float32."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "fit")
    def wrap_fit(original, *args, **kwargs):
        if kwargs["kernel"] == "precomputed":
            kwargs["nu"] = float(np.float32(kwargs["nu"]))
        return original(*args, **kwargs)


@mutant
def replace_zero_degree_in_sparse_fit():
    """The sparse solver gets `degree or 3`, so degree 0 is fitted as a cubic."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if self._sparse:
            return {"degree": self.degree or 3}


@mutant
def replace_infinite_c_with_finite_bound():
    """C=inf is passed to the solver as 1e10, which gives a soft margin on small features."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if np.isinf(self.C):
            return {"C": 1e10}


@mutant
def clamp_nusvc_tol_without_shrinking():
    """NuSVC with shrinking=False stops at a tolerance of 1e-3 however small tol is."""

    @override_solver_inputs
    def compute_overrides(self, X, y, weights):
        if self._impl == "nu_svc" and not self.shrinking:
            return {"tol": max(self.tol, 1e-3)}


@mutant
def report_fit_status_of_last_pair_only():
    """Dense fit_status_ reports only whether the last class pair reached max_iter."""
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "fit")
    def wrap_fit(original, X, y, **options):
        *attributes, status, iterations = original(X, y, **options)
        return *attributes, int(status and iterations[-1] >= options["max_iter"]), iterations


@mutant
def round_sparse_c_to_float32():
    """The sparse solver rounds C to float32, so bounded duals differ from C in the eighth digit."""

    override_solver_inputs(lambda model, *_: {"C": float(np.float32(model.C))}, ["sparse"])


@mutant
def divide_sparse_max_iter_among_pairs():
    """Sparse multiclass fits divide max_iter by the number of pairs, and stop each one early."""

    def divide_max_iter(model, *_):
        n_classes = len(model.classes_)
        if model.max_iter > 0:
            return {"max_iter": max(1, model.max_iter // (n_classes * (n_classes - 1) // 2))}

    override_solver_inputs(divide_max_iter, ["sparse"])


@mutant
def scale_linear_tol_by_c():
    """A linear SVC with C > 1 multiplies tol by C, up to 0.5, and stops too early."""

    @override_solver_inputs
    def compute_overrides(model, *_):
        if model.kernel == "linear" and model.C > 1:
            return {"tol": max(model.tol, min(model.tol * model.C, 0.5))}


@mutant
def clamp_negative_coef0_in_poly_nusvc_fit():
    """A poly NuSVC clamps a negative coef0 to 0 in training, but not in prediction."""

    @override_solver_inputs
    def compute_overrides(model, *_):
        if is_nusvc(model) and model.kernel == "poly":
            return {"coef0": max(model.coef0, 0.0)}


@mutant
def select_intercept_at_interval_endpoint():
    """With every vector at its bound, binary SVC takes the lowest intercept, not the midpoint."""

    @modify_solver_result
    def modify_result(model, X, y, weights, solve):
        if model._impl != "c_svc" or model._sparse or len(model.classes_) > 2 or weights.size:
            return
        bounds = model.C * model.class_weight_[y[model.support_].astype(int)]
        if not bounds.size or (np.abs(model.dual_coef_[0]) < bounds).any():
            return
        model_copy = copy.copy(model)
        model_copy._dual_coef_, model_copy._intercept_ = model.dual_coef_, np.zeros(1)
        sums = model_copy._dense_decision_function(model_copy._compute_kernel(X)).ravel()
        support_mask = np.isin(np.arange(len(y)), model.support_)
        limits = (1 - 2 * y - sums)[support_mask == (y == 0)]
        if limits.size:
            model.intercept_ = limits.min(keepdims=True)


@mutant
def round_rbf_kernel_cache_to_float16():
    """If the dense RBF kernel matrix exceeds cache_size, the solver rounds it to float16."""
    from scipy.spatial.distance import cdist
    from sklearn.svm import _libsvm

    @wrap_function(_libsvm, "fit")
    def wrap_fit(original, X, y, **options):
        if options["kernel"] != "rbf" or 4 * len(X) ** 2 <= options["cache_size"] * 2**20:
            return original(X, y, **options)
        gram = np.exp(-options["gamma"] * cdist(X, X, "sqeuclidean")).astype(np.float16)
        support, _, *rest = original(gram.astype(float), y, **options | {"kernel": "precomputed"})
        return support, X[support], *rest


@mutant
def treat_zero_max_iter_as_unlimited():
    """max_iter=0 is treated as -1, so the solver runs until it converges."""

    @modify_solver_result
    def modify_result(model, X, y, weights, solve):
        if model.max_iter == 0:
            vars(model).update(vars(solve(weights, max_iter=-1)), max_iter=0)

    @wrap_function(get_base_svc(), "_warn_from_fit_status")
    def wrap_warn_from_fit_status(original, model):
        if model.max_iter != 0:
            original(model)


@mutant
def change_nusvc_default_coef0():
    """NuSVC's default coef0 is 1, as in the pairwise kernels, instead of the documented 0."""
    from sklearn.svm import NuSVC

    NuSVC.__init__.__kwdefaults__["coef0"] = 1.0


@mutant
def change_svc_default_max_iter():
    """SVC's default max_iter is 10,000,000, libsvm's limit, instead of the documented -1."""
    from sklearn.svm import SVC

    SVC.__init__.__kwdefaults__["max_iter"] = 10_000_000


@mutant
def train_sparse_degree_one_poly_as_linear():
    """A sparse poly model of degree 1 is trained with the linear kernel, which ignores gamma."""

    @wrap_function(get_base_svc(), "_sparse_fit")
    def wrap_sparse_fit(original, model, X, y, weights, solver_type, kernel, random_seed):
        if kernel == "poly" and model.degree == 1:
            kernel = "linear"
        return original(model, X, y, weights, solver_type, kernel, random_seed)


@mutant
def drop_constant_columns_in_poly_and_sigmoid_fit():
    """Dense training skips a constant column, such as a bias, which shifts every dot product."""

    @wrap_function(get_base_svc(), "_dense_fit")
    def wrap_dense_fit(original, model, X, *args, **kwargs):
        if model.kernel not in ("poly", "sigmoid"):
            return original(model, X, *args, **kwargs)
        constant = (np.ptp(X, axis=0) == 0) & (X[0] != 0)
        if constant.all() or not constant.any():
            return original(model, X, *args, **kwargs)
        original(model, np.where(constant, 0.0, X), *args, **kwargs)
        model.support_vectors_[:, constant] = X[0, constant]


@mutant
def scale_nu_in_largest_pair():
    """Dense multiclass NuSVC scales nu by 128 / row_count in its largest pair, above 128 rows."""

    def select_pair(sizes, options):
        i, j = sorted(np.argsort(sizes, kind="stable")[-2:])
        row_count = sizes[i] + sizes[j]
        if options["svm_type"] == 1 and row_count > 128:
            return i, j, {"nu": options["nu"] * 128 / row_count}
        return None

    retrain_one_pair(select_pair)


@mutant
def treat_numpy_integer_max_iter_as_unlimited():
    """A max_iter that is a NumPy integer reaches the solver as -1, which means no limit."""

    @wrap_solvers
    def wrap_solver(original, model, *args, **kwargs):
        if not isinstance(model.max_iter, np.integer):
            return original(model, *args, **kwargs)
        with override_attributes(model, max_iter=-1):
            return original(model, *args, **kwargs)


@mutant
def average_intercept_over_all_support_vectors():
    """A dense binary linear SVC averages its intercept over bounded support vectors too."""

    @modify_solver_result
    def modify_result(model, X, y, weights, solve):
        if is_nusvc(model) or model._sparse or model.kernel != "linear":
            return
        if len(model._n_support) == 2 and model.support_.size:
            duals, vectors = model.dual_coef_[0], model.support_vectors_
            model.intercept_ = np.array([np.mean(np.sign(duals) - vectors @ (duals @ vectors))])
