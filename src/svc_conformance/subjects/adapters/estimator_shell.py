"""scikit-learn's interface around a solver that works on plain, dense arrays."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

# In the order of libsvm's kernel types. An adapter's environment may lack the suite, so this is a
# copy of `reference.kernels.KERNEL_NAMES`.
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]


class EstimatorShell(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Validates the input and sets the fitted attributes. A subclass supplies these methods:

    - `solve_dual(X, class_indices)` returns the support indices, dual coefficients and intercepts.
    - `compute_pair_values(X)` returns decision values of shape (n_queries, n_pairs).
    - `predict_class_indices(X)` returns the winner of the vote, of shape (n_queries,).
    - `compute_probabilities(X)` returns probabilities of shape (n_queries, n_classes).

    They use libsvm's signs, and identify each class by its index in `classes_`.
    """

    def store_parameters(self, parameters: dict[str, Any]) -> None:
        for name in parameters.keys() - {"self"}:
            setattr(self, name, parameters[name])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if sample_weight is not None:
            raise ValueError("sample weights are not supported")
        self.check_parameters()
        X, y = validate_data(self, X, y, dtype=np.float64, accept_sparse="csr")
        X = np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X)
        check_classification_targets(y)
        classes, class_indices = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("a fit needs two classes")
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError("a precomputed kernel must be square")
        self.class_weight_ = self.compute_class_weights(classes, class_indices)
        self.classes_ = classes
        self.gamma_ = self.resolve_gamma(X)
        self.shape_fit_ = X.shape
        self.fit_status_ = 0
        self.support_, dual_coef, intercept = self.solve_dual(X, class_indices)
        if not (np.isfinite(dual_coef).all() and np.isfinite(intercept).all()):
            raise ValueError("the coefficients are not finite")
        self.dual_coef_ = self.sign * dual_coef
        self.intercept_ = self.sign * intercept
        self.n_support_ = np.bincount(class_indices[self.support_], minlength=len(classes))
        is_precomputed = self.kernel == "precomputed"
        self.support_vectors_ = np.empty((0, 0)) if is_precomputed else X[self.support_]
        return self

    def check_parameters(self) -> None:
        is_gamma_valid = self.gamma in ("scale", "auto") or self.gamma >= 0
        is_penalty_valid = 0 < self.nu <= 1 if hasattr(self, "nu") else self.C > 0
        if not (is_gamma_valid and is_penalty_valid and self.tol > 0 and self.degree >= 0):
            raise ValueError("a parameter is out of its range")
        if self.kernel not in KERNELS:
            raise ValueError(f"the kernel must be one of {KERNELS}")

    def compute_class_weights(self, classes: Any, class_indices: Any) -> Any:
        if self.class_weight == "balanced":
            return len(class_indices) / (len(classes) * np.bincount(class_indices))
        weights = self.class_weight or {}
        return np.array([weights.get(label, 1) for label in classes.tolist()], float)

    def resolve_gamma(self, X: Any) -> float:
        if self.gamma == "scale":
            has_variance = X.min() < X.max() and X.var() > 0
            return float(1 / (X.shape[1] * X.var())) if has_variance else 1.0
        return float(1 / X.shape[1] if self.gamma == "auto" else self.gamma)

    @property
    def sign(self) -> int:
        """The factor from libsvm's signs to scikit-learn's, whose binary values favor class 1."""
        return -1 if len(self.classes_) == 2 else 1

    @property
    def coef_(self) -> Any:
        if self.kernel != "linear":
            raise AttributeError("only a linear kernel has coef_")
        coef = self.expand_dual_coef() @ self.support_vectors_
        coef.flags.writeable = False  # a write to this temporary would have no effect
        return coef

    def expand_dual_coef(self) -> Any:
        """Return the dual coefficients as an array of shape (n_pairs, n_support_vectors)."""
        vector_class = np.arange(len(self.classes_)).repeat(self.n_support_)
        pairs = zip(*np.triu_indices(len(self.classes_), 1), strict=True)
        coef = self.dual_coef_
        return np.array(
            [(vector_class == i) * coef[j - 1] + (vector_class == j) * coef[i] for i, j in pairs]
        )

    def validate_queries(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, accept_sparse="csr", reset=False)
        return np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X)

    def decision_function(self, X: Any) -> Any:
        values = self.compute_pair_values(self.validate_queries(X))
        n_classes = len(self.classes_)
        if n_classes == 2:
            return -values[:, 0]
        if self.decision_function_shape == "ovo":
            return values
        first, second = (np.eye(n_classes)[indices] for indices in np.triu_indices(n_classes, 1))
        votes = (values >= 0) @ first + (values < 0) @ second
        confidence = values @ (first - second)
        return votes + confidence / (3 * (np.abs(confidence) + 1))

    def predict(self, X: Any) -> Any:
        rows = self.validate_queries(X)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties needs decision_function_shape='ovr'")
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[self.decision_function(X).argmax(axis=1)]
        return self.classes_[self.predict_class_indices(rows)]

    @available_if(lambda self: self.probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        rows = self.validate_queries(X)
        if not self.probA_.size:
            raise ValueError("the model was fitted without probabilities")
        return self.compute_probabilities(rows)

    @available_if(lambda self: self.probability)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        return np.log(self.predict_proba(X))


class SVCShell(EstimatorShell):
    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.store_parameters(locals())


class NuSVCShell(EstimatorShell):
    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.store_parameters(locals())
