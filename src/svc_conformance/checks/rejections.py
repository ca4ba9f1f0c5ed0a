"""The two reasons for which a fit on valid input may be rejected, and when each is justified."""

from typing import Any

import numpy as np

from ..expressions.expression import build_remote
from ..reference.bounds.rounding import FLOAT32
from ..remote.locations import strip_location
from ..solver.guarantees import compute_max_feasible_nu, compute_max_multiplier_sums, is_clustered
from ..subjects.session import CallError
from .assertions import ASSERTION_RESULTS, assert_returns, normalize_message
from .context import CheckContext

# The reasons, as substrings of scikit-learn's error messages.
INFEASIBLE = "nu is infeasible"
NOT_FINITE = "not finite"


def assert_no_error(
    context: CheckContext, error: CallError, is_excused: bool | None = False
) -> None:
    """Record `error` as a failure, a pass if `is_excused`, or undecided if `is_excused` is None.

    A drop-in's source location is stripped from the failure's cause, which failure files store.
    """
    message = strip_location(error.message) if context.profile.adapter_classes else error.message
    assert_returns(error.call, error._replace(message=message), is_excused)
    ASSERTION_RESULTS.get()[-1].call_error = error


def collect_rejection_messages(SVC: Any, NuSVC: Any) -> list[str]:
    """Return the ValueError messages of four example fits with the classes `SVC` and `NuSVC`.

    The first has an infeasible nu, the second a non-finite solution, and the last two are solvable.
    The message is "" for a fit that succeeds.
    """
    examples = [
        (NuSVC(nu=0.9, max_iter=9), [[0], [1], [2]], [0, 0, 1]),
        (SVC(kernel="linear", max_iter=9), [[-1e200], [1e200]], [0, 1]),
        (NuSVC(max_iter=9), [[0], [1]], [0, 1]),
        (SVC(kernel="linear", max_iter=9), [[0], [1]], [0, 1]),
    ]
    messages = [""] * len(examples)
    for index, (model, X, y) in enumerate(examples):
        try:
            model.fit(X, y)
        except ValueError as error:
            messages[index] = " ".join(str(error).split())
    return messages


def classify_rejection(context: CheckContext, rejection: CallError) -> str:
    """Return the reason for `rejection`: INFEASIBLE, NOT_FINITE, or "" for any other."""
    error_type, _, message = rejection.message.partition(": ")
    if error_type != "ValueError":
        return ""
    for reason in (INFEASIBLE, NOT_FINITE):
        if reason in message:
            return reason
    if "error messages" not in context.profile.features:
        return ""  # the subject may lack the features that the example fits need
    # A release may reword the messages, so compare with those that it gives on known examples.
    example_messages = context.call_remote(
        collect_rejection_messages, build_remote("SVC"), build_remote("NuSVC")
    )
    normalized_messages = map(normalize_message, example_messages.value.tolist())
    reasons = dict(zip(normalized_messages, [INFEASIBLE, NOT_FINITE, "", ""], strict=True))
    # The sparse solver's messages come as the `repr` of bytes.
    return reasons.get(normalize_message(message.removeprefix("b'").removesuffix("'")), "")


def compute_nu_excess(context: CheckContext) -> tuple[float, float]:
    """Return `nu / max_feasible_nu - 1`, and a bound on its rounding error."""
    problem = context.problem
    assert problem.nu is not None
    error_bound = 4 * context.training_precision.accumulate_error(len(problem.per_sample_C) + 2.0)
    return problem.nu / compute_max_feasible_nu(problem) - 1, error_bound


def is_rejection_valid(context: CheckContext, rejection: CallError) -> bool | None:
    """Return whether `context.problem` justifies the fit's `rejection`, or None if undecided."""
    reason = classify_rejection(context, rejection)
    is_value_error = rejection.message.startswith("ValueError")
    if is_value_error and "error messages" not in context.profile.features:
        if not context.problem.is_trained.all():
            return None  # a class without weight leaves its pairs without a problem to solve
        # No message is documented, so either reason is accepted.
        is_valid = False if context.problem.nu is None else is_nu_infeasible(context)
        return None if is_valid is False and not has_finite_solution(context) else is_valid
    if reason == INFEASIBLE and context.problem.nu is not None:
        return is_nu_infeasible(context)
    return None if reason == NOT_FINITE and not has_finite_solution(context) else False


def is_nu_infeasible(context: CheckContext) -> bool | None:
    """Return whether `context.problem.nu` is infeasible, or None if that depends on rounding."""
    problem = context.problem
    assert problem.nu is not None
    excess, error_bound = compute_nu_excess(context)
    if excess > error_bound or not problem.is_trained.all():  # a class may have no weight at all
        return True
    # With integer weights and nu a multiple of 1/64, nothing rounds, and the maximum is feasible.
    is_exact = (problem.per_sample_C % 1 == 0).all() and problem.nu * 64 % 1 == 0
    return None if excess > -error_bound and not is_exact else False


def has_finite_solution(context: CheckContext) -> bool:
    """Return whether every correct solver returns finite coefficients for `context.problem`."""
    problem = context.problem
    K = context.gram

    def has_bounded_multipliers() -> bool:
        # Each pair takes an eigendecomposition, so this stops at the first unbounded one.
        pairs = map(problem.select_pair, np.flatnonzero(problem.is_trained).tolist())
        return all(compute_max_multiplier_sums(pair, K)[0] < np.inf for pair in pairs)

    if not (np.abs(K.value) + K.bound).max() < FLOAT32.huge:  # libsvm caches kernels in float32
        return False
    if problem.nu is None:  # C=inf has no optimum on overlapping classes
        return bool(np.isfinite(problem.per_sample_C).all()) or has_bounded_multipliers()
    excess, error_bound = compute_nu_excess(context)
    if abs(excess) <= error_bound:  # at the maximum nu, the constraints leave no free choice
        return has_bounded_multipliers()
    # NuSVC divides by its margin, which can be zero for overlapping classes or an early stop.
    approaches_optimum = context.params["max_iter"] >= 1000 or context.must_converge
    return bool((approaches_optimum and has_bounded_multipliers()) or is_clustered(problem, K))
