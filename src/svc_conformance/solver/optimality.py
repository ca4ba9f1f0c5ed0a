"""The Karush-Kuhn-Tucker (KKT) conditions, which hold at the optimum for any solver.

`K` is the kernel between all training rows. Other matrices have shape (n_rows, n_pairs), and are in
libsvm's signs. `pair_labels` is y: +1 for a pair's first class, -1 for its second, and 0 for other
rows. `coef` is y times the multiplier. `nu` is None for an SVC.
"""

import numpy as np

from ..reference.arrays import Indices, Labels, Matrix, Vector
from ..reference.decision import get_class_pairs


def compute_pair_labels(y: Labels) -> Matrix:
    """Return +1, -1 or 0 for each label in `y` and each class pair, of shape (n_rows, n_pairs)."""
    classes, class_index = np.unique(y, return_inverse=True)
    first, second = get_class_pairs(len(classes))
    pair_labels: Matrix = (class_index[:, None] == first) * 1.0 - (class_index[:, None] == second)
    return pair_labels


def expand_dual_coef(
    dual_coef: Matrix, support: Indices, n_support: Indices, n_rows: int
) -> Matrix:
    """Return the coefficient of each training row in each pair, of shape (n_rows, n_pairs).

    `dual_coef` has one column for each training row in `support`. The other rows get zero.
    """
    first, second = get_class_pairs(len(n_support))
    class_index = np.repeat(np.arange(len(n_support)), n_support)[:, None]
    second_class_coef = np.where(class_index == second, dual_coef[first].T, 0)
    coef = np.zeros((n_rows, len(first)))
    coef[support] = np.where(class_index == first, dual_coef[second - 1].T, second_class_coef)
    return coef


def compute_orientation(coef: Matrix, pair_labels: Matrix, nu: float | None) -> Vector:
    """Return the sign of each class pair's margin, from `coef` and `pair_labels`.

    The sign is +1 if `nu` is None. A NuSVC's can be -1, which negates all of the pair's `coef`.
    """
    return np.ones(coef.shape[1]) if nu is None else np.sign((coef * pair_labels).sum(axis=0))


def compute_nu_divisor(
    coef: Matrix, pair_labels: Matrix, per_sample_C: Vector, nu: float | None
) -> Vector:
    """Return the margin by which libsvm divided each pair's multipliers, or 1 for an SVC.

    Before that division, a NuSVC's multipliers sum to `nu` times the pair's total weight.
    """
    if nu is None:
        return np.ones(coef.shape[1])
    divisor: Vector = nu * (per_sample_C @ np.abs(pair_labels)) / np.abs(coef).sum(axis=0)
    return divisor


def compute_upper_bounds(
    coef: Matrix, pair_labels: Matrix, per_sample_C: Vector, nu: float | None
) -> Matrix:
    """Return each multiplier's upper bound: `per_sample_C`, divided by the margin for a NuSVC.

    The shape is (n_rows, n_pairs), with 0 where `pair_labels` excludes the row from the pair.
    """
    divisor = compute_nu_divisor(coef, pair_labels, per_sample_C, nu)
    return np.where(pair_labels != 0, per_sample_C[:, None], 0) / divisor


def compute_margins(K: Matrix, pair_labels: Matrix, coef: Matrix, intercept: Vector) -> Matrix:
    """Return the functional margins `pair_labels * (K @ coef + intercept)`, per row and pair."""
    margins: Matrix = pair_labels * (K @ coef + intercept)
    return margins


def compute_optimal_margins(
    margins: Matrix, coef: Matrix, upper_bounds: Matrix, orientation: Vector
) -> Matrix:
    """Return the values nearest to `margins` that satisfy the KKT conditions.

    A margin is at least 1 if its multiplier is below `upper_bounds`, and at most 1 if its
    multiplier is nonzero. Both inequalities reverse where `orientation` is -1.
    """
    minimum = np.where(np.abs(coef) < upper_bounds, orientation, -np.inf)
    maximum = np.where(coef != 0, orientation, np.inf)
    optimal_margins: Matrix = (margins * orientation).clip(minimum, maximum) * orientation
    return optimal_margins


def compute_middle_intercept(K: Matrix, pair_labels: Matrix, coef: Matrix) -> Vector:
    """Return the midpoint of each pair's optimal intercepts, assuming no multiplier is free."""
    margin_intercepts = pair_labels - K @ coef  # each puts one row exactly on its margin
    is_in_pair = pair_labels != 0
    is_lower_bound = (coef != 0) == (pair_labels < 0)
    minimum = np.where(is_in_pair & is_lower_bound, margin_intercepts, -np.inf).max(axis=0)
    maximum = np.where(is_in_pair & ~is_lower_bound, margin_intercepts, np.inf).min(axis=0)
    midpoint: Vector = (minimum + maximum) / 2
    return midpoint


def clip_intercept(K: Matrix, pair_labels: Matrix, coef: Matrix, intercept: Vector) -> Vector:
    """Return `intercept`, clipped per class pair to the range of `pair_labels - K @ coef`.

    Each value of that expression is the intercept that puts one training row on its margin.
    """
    margin_intercepts = pair_labels - K @ coef
    minimum = np.where(pair_labels != 0, margin_intercepts, np.inf).min(axis=0)
    maximum = np.where(pair_labels != 0, margin_intercepts, -np.inf).max(axis=0)
    return intercept.clip(minimum, maximum)


def compute_dual_objective(K: Matrix, coef: Matrix) -> Vector:
    """Return the dual objective Σ|coef| - coef'K coef / 2 of each class pair.

    Every step of an SVC's solver increases this value.
    """
    objective: Vector = np.abs(coef).sum(axis=0) - (coef * (K @ coef)).sum(axis=0) / 2
    return objective


def compute_curvatures(K: Matrix) -> Matrix:
    """Return K[i, i] + K[j, j] - 2K[i, j]: the squared distance of two rows in feature space."""
    curvatures: Matrix = K.diagonal()[:, None] + K.diagonal() - 2 * K
    return curvatures
