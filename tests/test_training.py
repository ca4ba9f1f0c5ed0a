"""The coefficients solve the case's problem. Output checks cannot detect a wrong optimum."""

import numpy as np

from svc_conformance.checks import (
    assert_equal,
    assert_within,
    build_call,
    build_remote,
    for_all,
    solver,
)
from svc_conformance.checks.solution import build_solution
from svc_conformance.remote.estimators import copy_with_params, fit_and_detect_warning
from svc_conformance.solver.guarantees import compute_max_iterations, compute_max_multiplier_sums
from svc_conformance.solver.optimality import compute_curvatures
from svc_conformance.strategies.samples import sample_cases

CASES = sample_cases()


@for_all(CASES, "box", "fit", id="box")
def test_multipliers_satisfy_box_constraint(svc):
    """No multiplier exceeds C times its row's weight and its class's weight."""
    solution = build_solution(svc)
    alpha = solution.coef * solution.pair_labels * solution.sign
    bound = np.where(alpha.value > 0, solution.tolerances.upper_bound_error, 0)
    assert_within(
        alpha, alpha.clip(0, solution.upper_bound), bound, where=solution.pair_labels.value != 0
    )


@for_all(CASES, "equality", "fit", id="equality")
def test_multipliers_satisfy_equality_constraint(svc):
    """Each pair's coefficients sum to zero."""
    solution = build_solution(svc)
    total = solution.coef.sum(axis=0)
    assert_within(total, np.zeros_like(total.value), solution.tolerances.equality_error)


@for_all(CASES, "kkt", "fit", id="kkt")
def test_kkt_conditions_hold(svc):
    """Each training row of a converged pair satisfies the KKT conditions within `tol`."""
    solution = build_solution(svc)
    margin = solver.compute_margins(
        solution.K, solution.pair_labels, solution.coef, solution.intercept
    )
    min_upper_bound = solution.upper_bound - solution.tolerances.upper_bound_error
    bound = solution.tolerances.margin_error
    optimal_margin = solver.compute_optimal_margins(
        margin, solution.coef, min_upper_bound, solution.sign
    )
    checked_mask = (
        solution.converged
        & solution.fits_float32
        & svc.problem.is_trained
        & (solution.pair_labels.value != 0)
    )
    # A tolerance as large as the margin itself decides nothing.
    assert_within(margin, optimal_margin, bound, where=checked_mask & (bound < 1))
    # The tolerance grows with the subject's multipliers, so large ones must be justified.
    max_bounds = np.where(checked_mask, bound, 0).max(axis=0)
    if not max_bounds.max() < 0.01:
        pair = int(max_bounds.argmax())
        (max_total,) = compute_max_multiplier_sums(svc.problem.select_pair(pair), svc.gram)
        total = build_call(np.abs, solution.coef[:, pair]).sum()
        assert_equal(total, total.clip(0, max_total), exempt_mask=np.isinf(max_total))


@for_all(CASES, "intercept", "fit", "middle intercept", id="intercept")
def test_intercept_is_interval_midpoint(svc):
    """If a whole interval of intercepts is optimal for an SVC, the intercept is its midpoint."""
    # With weights, whether a multiplier equals its upper bound can depend on rounding.
    if svc.problem.nu is not None or np.ptp(svc.problem.per_sample_C) or np.ptp(svc.case.weights):
        return
    solution = build_solution(svc)
    alpha = np.abs(solution.coef.value)
    is_at_bound = (alpha == 0) | (alpha == solution.upper_bound.value)
    is_interval = solution.converged & is_at_bound.all(axis=0)
    if is_interval.any() and solution.fits_float32:
        midpoint = solver.compute_middle_intercept(solution.K, solution.pair_labels, solution.coef)
        assert_within(
            solution.intercept, midpoint, solution.tolerances.intercept_error, where=is_interval
        )


@for_all(CASES, "convergence", "fit", id="convergence")
def test_convergence_within_step_bound(svc):
    """A well-posed fit converges within its step bound if `max_iter` exceeds that bound."""
    solution = build_solution(svc)
    problem = svc.problem
    if svc.fit_status_.value == 0 or svc.must_converge:
        assert_equal(svc.fit_status_, 0)
    nonzero_counts = build_call(np.count_nonzero, solution.coef, axis=0)
    if problem.nu is not None:
        assert_equal(build_call(np.greater, nonzero_counts, 0), problem.is_trained)
    if "SMO steps" not in svc.profile.features:
        return
    n_iter = svc.n_iter_
    if problem.nu is None:  # an SVC starts from zero, and each step moves two multipliers
        assert_equal(nonzero_counts, nonzero_counts.clip(0, n_iter * 2.0))
    # The step bound is at least twice the row count, so it is computed only above that.
    pair = int(np.where(problem.is_trained, n_iter.value, -1).argmax())
    if n_iter.value[pair] > 2 * (problem.per_sample_C > 0) @ np.abs(problem.pair_labels[:, pair]):
        max_iterations = np.floor(
            compute_max_iterations(problem.select_pair(pair), svc.gram, svc.training_precision)
        )
        assert_equal(
            n_iter[pair], n_iter[pair].clip(0, max_iterations), exempt_mask=np.isinf(max_iterations)
        )


@for_all(CASES, "convergence", "fit", "SMO steps", id="early_stop")
def test_early_stop_makes_progress(svc):
    """A fit that reaches `max_iter` has a feasible intercept and has improved the objective."""
    solution = build_solution(svc)
    problem = svc.problem
    stopped = problem.is_trained & ~solution.converged
    if not (stopped.any() and solution.tolerances.stays_convex):
        return
    feasible_intercept = solver.clip_intercept(
        solution.K, solution.pair_labels, solution.coef, solution.intercept
    )
    assert_within(
        solution.intercept, feasible_intercept, solution.tolerances.intercept_error, where=stopped
    )
    if problem.nu is None and svc.params["max_iter"] != 0 and problem.tol <= 2:
        # The first step moves two multipliers to their upper bound, or to their optimum.
        min_step = min(
            problem.per_sample_C[problem.per_sample_C > 0].min(),
            2 / compute_curvatures(svc.gram.value).max(),
        )
        objective = solver.compute_dual_objective(solution.K, solution.coef)
        bound = (np.abs(solution.coef.value) * solution.tolerances.gradient_error).sum(axis=0)
        assert_within(objective, objective.clip(min_step / 2, None), bound, where=stopped)


@for_all(
    sample_cases(where=lambda case: 0 <= case.get_param("max_iter") <= 100),
    "fit-record",
    "fit",
    id="early_stop_warns",
)
def test_early_stop_warns(svc):
    """A fit issues a convergence warning if and only if it stops early."""
    stopped_early = build_call(bool, svc.fit_status_)
    for model in (build_remote(copy_with_params)(svc.fitted), svc.unfitted):
        assert_equal(
            svc.call_remote(fit_and_detect_warning, model, *svc.build_training_data()),
            stopped_early,
        )
