"""The reducer and its passes, with predicates on the case instead of a subject."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from selftests.helpers import build_case
from svc_conformance.case import compute_digest
from svc_conformance.engine.reducer import compute_complexity, reduce_case, repair_class_weight
from svc_conformance.engine.simplifications import (
    PASSES,
    encode_labels,
    generate_neighbours,
    generate_subsets,
    round_arrays,
    round_entries,
    round_params,
    select_rows,
)
from svc_conformance.validation import find_validation_error


@pytest.fixture
def case():
    """A sparse, weighted case with 12 rows, 3 features, 3 classes and 4 queries."""
    rng = np.random.default_rng(0)
    return build_case(
        rng.normal(size=(12, 3)),
        ["c", "a", "b"] * 4,
        rng.normal(size=(4, 3)),
        rng.uniform(0.5, 2, 12),
        forms={"X": ("csc_matrix",), "queries": ("csr_matrix",)},
        kernel="poly",
        degree=2,
        C=1.2345,
        max_iter=1000,
        class_weight={"a": 1.5, "c": 0.25},
    )


@pytest.fixture
def precomputed_case():
    X = np.array([[1.5], [2.5], [3.5], [4.5]])
    return build_case(X @ X.T, [0, 1, 0, 1], X.T, [1, 2, 3, 4], kernel="precomputed")


def record_attempts(case, is_failing, max_attempts):
    """Return the candidates that `reduce_case(case, is_failing, max_attempts)` evaluates."""
    attempts = []

    def record_attempt(candidate):
        attempts.append(candidate)
        return is_failing(candidate)

    reduce_case(case, record_attempt, max_attempts)
    return attempts


def test_unconditional_failure_reduces_to_two_rows_and_default_options(case):
    reduced = reduce_case(case, lambda _: True, 500)
    assert reduced.X.tolist() == [[0], [1]]
    assert reduced.y.tolist() == [0, 1]
    assert reduced.queries.tolist() == [[0]]
    assert reduced.params.keys() <= {"kernel", "max_iter"}
    assert reduced.kernel == "linear"
    assert reduced.sample_weight is None
    assert reduced.forms == {}


def test_reduced_case_is_minimal_for_the_failure_predicate(case):
    def is_failing(candidate):
        return candidate.kernel == "poly" and candidate.is_sparse() and len(candidate.y) >= 5

    reduced = reduce_case(case, is_failing, 500)
    assert reduced.kernel == "poly"
    assert reduced.forms["X"] == ("csr_matrix",)
    assert reduced.X.shape == (5, 1)
    assert len(reduced.queries) == 1
    assert reduced.sample_weight is None


def test_case_is_returned_unchanged_if_no_candidate_fails(case):
    assert reduce_case(case, lambda _: False, 500) is case


@pytest.mark.parametrize("max_attempts", [0, 1, 7])
def test_reduction_stops_after_max_attempts(case, max_attempts):
    assert len(record_attempts(case, lambda _: False, max_attempts)) == max_attempts


def test_attempts_are_valid_distinct_and_simpler_than_the_original(case):
    attempts = record_attempts(case, lambda candidate: len(candidate.classes) == 3, 500)
    assert len(set(map(compute_digest, attempts))) == len(attempts) > 10
    assert not any(map(find_validation_error, attempts))
    assert max(map(compute_complexity, attempts)) < compute_complexity(case)


def test_complexity_ranks_size_before_kernel_before_options_before_digits():
    cases = [
        build_case([0, 1], [0, 1], kernel="linear"),
        build_case([0, 1.2345], [0, 1], kernel="linear"),
        build_case([0, 1], [0, 1], kernel="linear", C=2),
        build_case([0, 1], [0, 1], kernel="poly"),
        build_case([0, 1, 2], [0, 1, 1], kernel="linear"),
    ]
    complexities = list(map(compute_complexity, cases))
    assert all(first < second for first, second in pairwise(complexities))


@pytest.mark.parametrize(
    ("weights", "expected"),
    [({0: 2, 5: 3}, {0: 2}), ({0: 2, 1: 1, 5: 3}, {0: 2, 1: 1, 5: 3}), ("balanced", "balanced")],
)
def test_absent_class_weight_is_kept_only_if_all_present_classes_are_weighted(weights, expected):
    case = build_case([0, 1], [0, 1], class_weight=weights)
    assert repair_class_weight(case).get_param("class_weight") == expected


@pytest.mark.parametrize("simplify", PASSES)
def test_reduction_pass_yields_candidates_without_mutating_its_input(case, simplify):
    original_digest = compute_digest(case)
    assert set(map(compute_digest, simplify(case))) - {original_digest}
    assert compute_digest(case) == original_digest


def test_subsets_are_single_indices_and_then_complements_of_halving_chunks():
    subsets = [subset.tolist() for subset in generate_subsets(4)]
    assert subsets == [[0], [3], [2, 3], [0, 1], [1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]]
    assert list(generate_subsets(1)) == []


def test_subset_count_is_logarithmic_for_large_inputs():
    assert len(list(generate_subsets(10_000))) < 100


def test_selecting_rows_of_a_precomputed_kernel_selects_its_columns_too(precomputed_case):
    selected = select_rows(precomputed_case, np.array([0, 3]))
    assert selected.X.tolist() == [[1.5 * 1.5, 1.5 * 4.5], [4.5 * 1.5, 4.5 * 4.5]]
    assert selected.queries.tolist() == [[1.5, 4.5]]
    assert selected.y.tolist() == [0, 1]
    assert selected.sample_weight.tolist() == [1, 4]


def test_rounding_an_entry_keeps_a_precomputed_kernel_symmetric(precomputed_case):
    matrices = [candidate.X for candidate in round_entries(precomputed_case)]
    assert any(X[0, 1] == 0 for X in matrices)
    assert all(np.array_equal(X, X.T) for X in matrices)


def test_rounding_arrays_keeps_their_dtype_and_yields_no_negative_zero():
    case = build_case([-0.2, 1.3], [0, 1])
    case = replace(case, X=case.X.astype(np.float32))
    entries = np.concatenate([candidate.X for candidate in round_arrays(case)])
    assert entries.dtype == np.float32
    assert set(np.signbit(entries[entries == 0]).tolist()) == {False}


def test_rounding_never_sets_max_iter_below_100(case):
    assert {candidate.get_param("max_iter") for candidate in round_params(case)} == {100, 1000}


def test_encoding_labels_renames_the_keys_of_class_weight(case):
    (encoded,) = encode_labels(case)
    assert encoded.y.tolist() == [2, 0, 1] * 4
    assert encoded.get_param("class_weight") == {0: 1.5, 2: 0.25}


def test_neighbours_are_valid_and_vary_kernel_estimator_and_sparsity(case):
    neighbours = list(generate_neighbours(case))
    assert not any(map(find_validation_error, neighbours))
    assert {other.kernel for other in neighbours} == {"linear", "poly", "rbf", "sigmoid"}
    assert {other.estimator for other in neighbours} == {"SVC", "NuSVC"}
    assert {other.is_sparse() for other in neighbours} == {False, True}
