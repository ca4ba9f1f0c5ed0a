"""The absolute errors with which a correct solver may meet the conditions in `optimality`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..reference.arrays import Mask, Matrix, Vector
from ..reference.bounds.rounding import FLOAT32, FLOAT64, Bounded
from .optimality import compute_curvatures, compute_nu_divisor, compute_upper_bounds
from .problem import Problem


def compute_cache_error(K: Bounded) -> Matrix:
    """Return the absolute error of each value of `K` in libsvm's float32 kernel cache."""
    return FLOAT32.unit_roundoff * np.abs(K.value) + FLOAT32.tiny + K.bound


@dataclass(frozen=True)
class SolverTolerances:
    """The tolerances of one fit, in the units of its fitted attributes.

    A `Matrix` has shape (n_rows, n_pairs), and a `Vector` or `Mask` has shape (n_pairs,).
    """

    problem: Problem
    K: Bounded  # (n_rows, n_rows)
    coef: Matrix
    intercept: Vector
    n_iter: Vector
    converged: Mask
    unit_roundoff: float = FLOAT64.unit_roundoff  # of the solver's arithmetic

    @cached_property
    def step_count(self) -> Vector:
        """The number of rounding updates per pair: `n_iter` plus the rows of nonzero weight."""
        row_count = (self.problem.per_sample_C > 0) @ np.abs(self.problem.pair_labels)
        return np.asarray(self.n_iter + row_count)

    @cached_property
    def stays_convex(self) -> bool:
        """Whether the curvature between any rows of different classes is positive in float32.

        Otherwise, one step can move a multiplier to its upper bound, and a later step back.
        """
        if not self.problem.is_convex:
            return False
        is_between_classes = self.problem.pair_labels @ self.problem.pair_labels.T < 0
        is_positive = compute_curvatures(self.K.value) > 16 * compute_cache_error(self.K)
        return bool(is_positive[is_between_classes].all())

    @cached_property
    def max_multipliers(self) -> Matrix:
        """The largest value that each multiplier can have had in any iteration."""
        problem = self.problem
        upper_bounds = compute_upper_bounds(
            self.coef, problem.pair_labels, problem.per_sample_C, problem.nu
        )
        if problem.nu is not None:
            return upper_bounds
        # The dual objective only rises, which keeps a convex problem's iterates within twice the
        # optimum's sum. That bound is finite even for C=inf.
        convex_bounds = np.minimum(upper_bounds, 4 * np.abs(self.coef).sum(axis=0))
        # A pair with a class of zero weight has its optimum at zero, which bounds no iterate.
        is_bounded_by_optimum = self.converged & self.stays_convex & problem.is_trained
        return np.where(is_bounded_by_optimum, convex_bounds, upper_bounds)

    @cached_property
    def upper_bound_error(self) -> Matrix:
        """The absolute error of each multiplier's upper bound.

        For a NuSVC, the upper bound depends on the sum of all multipliers.
        """
        problem = self.problem
        growth_factor: float | Vector = 1.0
        if problem.nu is not None:
            weights = np.abs(problem.pair_labels) * problem.per_sample_C[:, None]
            max_fraction = weights.max(axis=0) / (problem.nu * weights.sum(axis=0))
            growth_factor = self.step_count * np.maximum(1, max_fraction)
        magnitude = growth_factor * self.max_multipliers + self.max_multipliers.max(axis=0)
        return np.asarray(4 * self.unit_roundoff * magnitude)

    @cached_property
    def equality_error(self) -> Vector:
        """The error of the sum of each pair's coefficients, which is zero in exact arithmetic."""
        magnitude = self.max_multipliers.max(axis=0) + np.abs(self.coef).sum(axis=0)
        return np.asarray(2 * self.unit_roundoff * self.step_count * magnitude)

    @cached_property
    def gradient_error(self) -> Matrix:
        """The error of the solver's gradient, from its float32 cache and incremental updates."""
        is_in_pair = np.abs(self.problem.pair_labels)
        max_kernel_sum = ((np.abs(self.K.value) @ self.max_multipliers) * is_in_pair).max(axis=0)
        magnitude = 1 + np.abs(self.intercept) + max_kernel_sum
        update_error = 4 * self.unit_roundoff * self.step_count * magnitude
        return np.asarray(compute_cache_error(self.K) @ np.abs(self.coef) + update_error)

    @cached_property
    def margin_error(self) -> Matrix:
        """The error of each margin y·f(x): `tol`, scaled like `coef`, plus the gradient's error."""
        problem = self.problem
        divisor = compute_nu_divisor(
            self.coef, problem.pair_labels, problem.per_sample_C, problem.nu
        )
        return problem.tol / divisor + self.gradient_error

    @cached_property
    def intercept_error(self) -> Vector:
        """The error of each pair's intercept: the largest error of the gradient among its rows."""
        return np.asarray((self.gradient_error * np.abs(self.problem.pair_labels)).max(axis=0))
