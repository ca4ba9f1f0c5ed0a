"""The optimisation problem that a case defines, derived without any fitted attribute."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..case import Case
from ..reference.arrays import Indices, Mask, Matrix, Vector, to_dense
from ..reference.bounds.gamma import resolve_kernel
from ..reference.bounds.kernels import compute_bounded_kernel
from ..reference.bounds.rounding import FLOAT32, FLOAT64, Bounded, Precision
from ..reference.kernels import Kernel
from .optimality import compute_pair_labels

# For the id of each callable kernel that cases use, the built-in kernel that it must match.
EQUIVALENT_KERNELS = {
    "callable_linear": Kernel("linear"),
    "callable_rbf": Kernel("rbf", gamma=0.25),
}


@dataclass(frozen=True)
class Problem:
    """The solver's input: one binary problem for each class pair."""

    X: Matrix
    pair_labels: Matrix  # (n_rows, n_pairs): +1 in the first class, -1 in the second, else 0
    per_sample_C: Vector  # (n_rows,): sample weight * class weight, times C for an SVC
    tol: float
    nu: float | None  # None for an SVC
    is_convex: bool  # the kernel is known to be positive semidefinite

    def select_pair(self, pair: int) -> Problem:
        """Return this problem, restricted to the class pair with index `pair`."""
        return replace(self, pair_labels=self.pair_labels[:, [pair]])

    @cached_property
    def is_trained(self) -> Mask:
        """For each pair, whether both of its classes have nonzero weight."""
        labels = self.pair_labels[self.per_sample_C > 0]
        return np.asarray((labels.max(axis=0) > 0) & (labels.min(axis=0) < 0))

    @cached_property
    def point_ids(self) -> Indices:
        """For each row, an id that it shares only with identical rows of the same class."""
        ids: dict[bytes, int] = {}
        rows = zip(self.X, self.pair_labels, strict=True)
        keys = (features.tobytes() + labels.tobytes() for features, labels in rows)
        return np.array([ids.setdefault(key, len(ids)) for key in keys])


def build_kernel(case: Case, precision: Precision = FLOAT64) -> Kernel:
    """Return the Kernel of `case`, with a numeric gamma and its error bound at `precision`."""
    if case.kernel == "precomputed":
        return Kernel(case.kernel)
    if case.kernel in EQUIVALENT_KERNELS:
        return EQUIVALENT_KERNELS[case.kernel]
    X = to_dense(case.X)
    gamma = case.get_param("gamma")
    kernel = resolve_kernel(
        case.kernel, gamma, case.get_param("coef0"), case.get_param("degree"), X, case.is_sparse()
    )
    if precision is FLOAT64:
        return kernel
    gamma_error = kernel.gamma_error * precision.unit_roundoff / FLOAT64.unit_roundoff
    if gamma == "scale" and gamma_error:
        gamma_error += compute_float32_scale_error(X)
    return kernel._replace(gamma_error=gamma_error)


@np.errstate(all="ignore")
def compute_float32_scale_error(X: Matrix) -> float:
    """Return the relative error of gamma="scale" from storing `X` and its mean in float32.

    The result is infinite if the variance can overflow, or is within twice its error of zero.
    """
    variance = X.var()
    input_error = np.sqrt(np.mean((X - X.astype(np.float32)) ** 2))
    mean_error = FLOAT32.accumulate_error(float(X.size)) * np.abs(X).mean()
    error = 2 * input_error * np.sqrt(variance) + input_error**2 + mean_error**2 + 2 * FLOAT32.tiny
    is_in_range = max(X.size * variance, 1 / variance) < FLOAT32.huge
    return float(error / (variance - error)) if is_in_range and variance > 2 * error else np.inf


def compute_gram(case: Case, kernel: Kernel, precision: Precision = FLOAT64) -> Bounded:
    """Return the Gram matrix of `case.X` under `kernel`, with its error bound at `precision`.

    Both have shape (n_rows, n_rows).
    """
    X = to_dense(case.X)
    vectors = np.arange(len(X)) if kernel.name == "precomputed" else X
    # In training, libsvm computes a squared distance as |x|² + |v|² - 2x·v.
    return compute_bounded_kernel(kernel, X, vectors, precision, expanded=True)


def compute_class_weights(case: Case) -> Vector:
    """Return the weight that the `class_weight` of `case` gives each class, in sorted order."""
    class_weight = case.get_param("class_weight")
    if class_weight == "balanced":
        return to_dense(len(case.y) / (len(case.classes) * np.bincount(case.class_index)))
    return to_dense([(class_weight or {}).get(label, 1) for label in case.classes.tolist()])


def compute_row_weights(case: Case) -> Vector:
    """Return sample weight times class weight for each training row of `case`."""
    return to_dense(case.weights * compute_class_weights(case)[case.class_index])


def build_problem(case: Case, kernel: Kernel) -> Problem:
    """Return the dual Problem of `case`. `kernel` is the case's kernel with a numeric gamma."""
    is_convex = kernel.name in ("linear", "rbf") or (kernel.name == "poly" and kernel.coef0 >= 0)
    nu = case.get_param("nu") if case.estimator == "NuSVC" else None
    per_sample_C = compute_row_weights(case)
    if nu is None:  # `where` keeps C=inf times a zero weight from being NaN
        per_sample_C = np.where(per_sample_C > 0, case.get_param("C"), 0) * per_sample_C
    pair_labels = compute_pair_labels(case.y)
    return Problem(case.X, pair_labels, per_sample_C, case.get_param("tol"), nu, is_convex)
