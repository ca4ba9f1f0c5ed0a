"""Conditions that bound the iteration count of a fit, so that a timeout means a hang."""

import numpy as np

from ..case import Case
from ..reference.arrays import to_dense
from ..reference.bounds.gamma import compute_variance_errors
from ..reference.bounds.rounding import FLOAT32
from ..reference.kernels import compute_variance
from .guarantees import compute_max_iterations
from .problem import build_kernel, build_problem, compute_gram

FALLBACK_MAX_ITER = 2000


@np.errstate(all="ignore")
def has_bounded_iterations(case: Case) -> bool:
    """Return whether `case` sets `max_iter`, or is scaled so that its iteration count is small.

    Without `max_iter`, libsvm can run for hours on a badly scaled problem.
    """
    if case.get_param("max_iter") >= 0:
        return True
    if len(case.y) > 200:
        return False
    if case.get_param("gamma") == "scale":
        X = to_dense(case.X)
        if not compute_variance(X) > 100 * sum(compute_variance_errors(X)):
            return False  # known defects can give gamma any value here
    kernel = build_kernel(case)
    problem = build_problem(case, kernel)
    K = compute_gram(case, kernel)
    max_kernel = (np.abs(K.value) + K.bound / FLOAT32.unit_roundoff).max()
    max_weight = max(problem.per_sample_C.max(), 0 if problem.nu is None else case.weights.max())
    # Their product bounds the change of the gradient in one step, and the number of steps grows
    # with it. Each factor is limited too: kernels are cached in float32, and at zero curvature the
    # solver takes steps of a fixed length.
    max_gradient_change = min(1e3, (1e5 if problem.nu is None else 1e4) * problem.tol)
    is_well_scaled = (
        len(case.y) <= 100 and problem.tol >= 1e-6 and max_kernel <= 1e30 and max_weight <= 1e8
    )
    if is_well_scaled and max_weight * max_kernel <= max_gradient_change:
        return True
    # Known defects change a NuSVC's weights, and the kernel of a sparse matrix.
    return problem.nu is None and problem.is_convex and compute_max_iterations(problem, K) < 10**5


def ensure_termination(case: Case) -> Case:
    """Return `case` if its iteration count is bounded, else with `max_iter=FALLBACK_MAX_ITER`."""
    return case if has_bounded_iterations(case) else case.with_params(max_iter=FALLBACK_MAX_ITER)
