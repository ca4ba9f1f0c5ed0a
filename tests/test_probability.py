"""Probabilities follow from the decision values, through a sigmoid that was fitted correctly."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from svc_conformance.checks import (
    assert_equal,
    assert_within,
    build_call,
    for_all,
    reference,
    solver,
)
from svc_conformance.checks.solution import build_solution
from svc_conformance.reference.arrays import to_dense
from svc_conformance.reference.bounds.probability import compute_bounded_probabilities
from svc_conformance.reference.probability import MIN_PROBABILITY
from svc_conformance.remote.conversions import convert_like
from svc_conformance.solver.calibration import (
    MAX_SINGLE_STEP,
    compute_gradient_tolerance,
    compute_held_out_values,
    compute_likelihood_gradient,
    compute_three_row_held_out_values,
)
from svc_conformance.solver.guarantees import iterate_pair_rows
from svc_conformance.strategies.samples import FIXED_SAMPLE, sample_cases

CASES = sample_cases(where=lambda case: case.get_param("probability"))
TARGET_PAIR_COUNT = 15  # about this many evenly spaced class pairs are checked for one model


@for_all(CASES, "probability", "proba", id="probability")
def test_probability_matches_reference(svc):
    """`predict_proba` equals the pairwise coupling of Platt's sigmoid of the one-vs-one values."""
    if "coupling sweeps" not in svc.profile.features:
        assert_coupling_is_optimal(svc)
        return
    observed = svc.predict_proba()
    expected = reference.compute_probabilities(
        svc.pair_values, svc.probA_, svc.probB_, svc.n_classes
    )
    assert_within(observed, expected, compute_probability_bound(svc))


def compute_probability_bound(svc):
    """Return the rounding error bound of `predict_proba`, of shape (n_queries, n_classes)."""
    sigmoids = svc.probA_.value, svc.probB_.value
    precision = svc.profile.precision
    return compute_bounded_probabilities(
        svc.bounded_pair_values, *sigmoids, svc.n_classes, precision
    ).bound


def compute_coupling_gradient(p, pair_probabilities):
    """Return Qp - p'Qp, which is zero where the distribution `p` minimises p'Qp.

    Q is Wu, Lin and Weng's matrix for `pair_probabilities`, of shape (n_queries, n_pairs). `p` and
    the result have shape (n_queries, n_classes).
    """
    first, second = np.triu_indices(p.shape[1], 1)
    complements = 1 - pair_probabilities
    residuals = complements * p[:, first] - pair_probabilities * p[:, second]
    one_hot = np.eye(p.shape[1])
    Qp = (residuals * complements) @ one_hot[first]
    Qp = Qp - (residuals * pair_probabilities) @ one_hot[second]
    return Qp - (p * Qp).sum(axis=1, keepdims=True)


def assert_coupling_is_optimal(svc):
    """Assert that `svc.predict_proba()` is a distribution that solves the coupling problem.

    The gradient tolerance is libsvm's stopping threshold, 0.005 / n_classes, plus rounding error.
    """
    p = build_call(to_dense, svc.predict_proba())
    n_classes = svc.n_classes
    sum_bound = svc.profile.precision.accumulate_error(8.0 * n_classes)
    assert_within(p, p.clip(0, 1), sum_bound)
    assert_within(p.sum(axis=1), np.ones(len(p.value)), sum_bound)
    bound = 0.005 / n_classes + n_classes * compute_probability_bound(svc)
    pair_probabilities = reference.compute_pair_probabilities(
        svc.pair_values, svc.probA_, svc.probB_
    )
    pair_probabilities = pair_probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    gradient = build_call(compute_coupling_gradient, p, pair_probabilities)
    assert_within(gradient, np.zeros(p.value.shape), bound)


@for_all(CASES, "log-probability", "proba", "log_proba", id="log_probability")
def test_log_probability_is_log_of_proba(svc):
    """`predict_log_proba` is the logarithm of `predict_proba`."""
    expected = build_call(np.log, build_call(to_dense, svc.predict_proba()))
    bound = svc.profile.precision.library_error * (1 + np.abs(expected.value))
    assert_within(svc.predict_log_proba(), expected, bound)


def select_pairs(pairs):
    """Return an evenly spaced subset of `pairs`, a list of `(pair_index, row_indices)`.

    Up to three pairs with 3 or 2 rows are added, preferring 3, since their held-out values have a
    closed form.
    """
    closed_form = [(pair, rows) for count in (3, 2) for pair, rows in pairs if len(rows) == count]
    return dict(pairs[:: -max(len(pairs) // TARGET_PAIR_COUNT, 1)] + closed_form[:3]).items()


@for_all(CASES, "calibration", "fit", "proba", "probA_", "Platt's folds", id="calibration")
def test_calibration_maximises_likelihood(svc):
    """Platt's sigmoid maximises the likelihood, for pairs whose held-out values are known."""
    problem = svc.problem
    build_solution(svc)  # raises ResultUnavailable for an unusable model
    has_duplicate_rows = problem.point_ids.max() + 1 < len(problem.point_ids)
    folds_converged = svc.fit_status_.value == 0  # the check `convergence` verifies that
    # One SMO step solves a fold of two rows, so only max_iter=0 stops such a fold early.
    takes_smo_step = "SMO steps" in svc.profile.features and svc.params["max_iter"] != 0
    if folds_converged and has_duplicate_rows:
        max_row_count = np.inf
    else:
        max_row_count = 3 if folds_converged or takes_smo_step else 2
    max_alpha = np.inf if folds_converged else MAX_SINGLE_STEP
    pairs = [
        (pair, rows) for pair, rows in iterate_pair_rows(problem) if len(rows) <= max_row_count
    ]
    for pair, rows in select_pairs(pairs):
        if len(rows) == 3:
            values = compute_three_row_held_out_values(
                problem, svc.gram, pair, rows, svc.case.weights, max_alpha
            )
        else:
            values = compute_held_out_values(problem, svc.gram, pair, rows)
        if values:
            y = problem.pair_labels[rows, pair]
            slope = svc.probA_[pair]
            offset = svc.probB_[pair]
            gradient = solver.compute_likelihood_gradient(values.value, y, slope, offset)
            storage_error = svc.training_precision.storage_error
            bound = compute_gradient_tolerance(values, y, slope.value, offset.value, storage_error)
            assert_within(gradient, np.zeros(2), bound)


def is_sigmoid_seed_dependent(model, template):
    """Return whether `probA_` varies over three seeds, for the class and kernel of `model`.

    The training data has two overlapping classes, in the same container type as `template`.
    """
    y = np.arange(20) % 2
    X = np.sin(np.arange(60.0).reshape(20, 3) ** 2) + y[:, None] / 2
    X = X @ X.T if model.kernel == "precomputed" else convert_like(template, X)
    model = type(model)(kernel=model.kernel, probability=True, gamma=0.3, max_iter=2000)
    slopes = [model.set_params(random_state=seed).fit(X, y).probA_[0] for seed in range(3)]
    return np.ptp(slopes) > 1e-4


@for_all(
    FIXED_SAMPLE,
    "calibration",
    "fit",
    "proba",
    "probA_",
    "Platt's folds",
    probe=True,
    id="shuffled",
)
def test_folds_depend_on_random_state(svc):
    """`random_state` controls how the rows are shuffled into the sigmoid's folds."""
    assert_equal(
        svc.call_remote(is_sigmoid_seed_dependent, svc.unfitted, svc.build_argument("X")),
        True,
        cause="seed",
    )


def compute_split_values(model, X, y, template):
    """Return the held-out decision values of `model` for each 5-fold split of the 6 rows of `X`.

    One fold holds two rows and the others one, so there are 15 splits. The values are in libsvm's
    signs. Rows are passed in the same container type as `template`.
    """

    def predict_fold(fold):
        is_training = ~np.isin(np.arange(len(y)), fold)
        model.fit(convert_like(template, X[is_training]), y[is_training])
        return -model.decision_function(convert_like(template, X[fold]))

    single_row_values = np.concatenate([predict_fold([row]) for row in range(len(y))])
    splits = []
    for fold in map(list, combinations(range(len(y)), 2)):
        splits.append(single_row_values.copy())
        splits[-1][fold] = predict_fold(fold)
    return splits


def find_fold_error(model, template):
    """Return an error message if the Platt folds of `model`'s class are not random splits, or "".

    Over up to 300 seeds, each sigmoid must match one of the 15 splits of 6 rows into 5 folds, and
    each split must occur. Rows are passed in the same container type as `template`.
    """
    X = np.array([[0.0, 0.3], [0.9, 1.7], [2.1, 0.2], [1.1, 0.8], [2.6, 1.9], [3.4, 0.1]])
    y = np.array([0, 0, 0, 1, 1, 1])
    regularization = {"nu": 0.4} if "nu" in model.get_params() else {"C": 3.0}
    model = type(model)(gamma=0.4, tol=1e-7, **regularization)
    splits = compute_split_values(model, X, y, template)
    unmatched_splits = set(range(len(splits)))
    # A uniform shuffle misses a split in 300 seeds with a probability of 15 * (14/15)^300 = 2e-8.
    for seed in range(300):
        model.set_params(probability=True, random_state=seed).fit(convert_like(template, X), y)
        sigmoid = model.probA_[0], model.probB_[0]
        gradients = [compute_likelihood_gradient(values, 1 - 2 * y, *sigmoid) for values in splits]
        # libsvm stops at 1e-5, and solves each fold on a float32 kernel.
        matches = np.flatnonzero(np.abs(gradients).max(axis=1) < 1e-4)
        if not len(matches):
            return f"the sigmoid of random_state={seed} is that of no split into five folds"
        unmatched_splits.difference_update(matches)
        if not unmatched_splits:
            return ""
    return f"{len(unmatched_splits)} of the 15 splits into five folds never occur"


@for_all(
    replace(FIXED_SAMPLE, where=lambda case: case.kernel == "rbf"),
    "calibration",
    "fit",
    "proba",
    "probA_",
    "Platt's folds",
    probe=True,
    id="folds_are_a_permutation",
)
def test_folds_are_a_permutation(svc):
    """Each seed splits the rows into folds, and any two rows can share a fold."""
    if not svc.profile.always_trains_in_float32:  # the threshold on the gradient is for float64
        error = svc.call_remote(find_fold_error, svc.unfitted, svc.build_argument("X", slice(0, 1)))
        assert_equal(error, "", cause="folds")
