"""A vote that could flip exempts only the outputs that its flip produces."""

import numpy as np
import pytest

from svc_conformance.reference import FLOAT64, Bounded
from svc_conformance.reference.bounds.outputs import OutputTolerance
from svc_conformance.reference.decision import compute_one_vs_rest

CLASSES = np.array(["a", "b", "c"])


def create_tolerance(pair_values, **options):
    """Return the tolerance of one query whose three `pair_values` each have a bound of 1e-6."""
    values = np.array([pair_values], float)
    return OutputTolerance(Bounded(values, np.full_like(values, 1e-6)), CLASSES, FLOAT64, **options)


@pytest.mark.parametrize("output", ["predict", "break_ties"])
@pytest.mark.parametrize(
    ("pair_values", "observed", "is_exempt"),
    [
        ([1e-9, 1, 1], "b", True),
        ([1e-9, 1, 1], "c", False),
        ([1e-9, 1, 1], "unknown", False),
        ([1, 1, 1e-9], "b", False),  # the ambiguous pair does not involve the winner
        ([1e-3, 1, 1], "b", False),
    ],
)
def test_label_is_exempt_only_if_it_is_a_possible_prediction(
    output, pair_values, observed, is_exempt
):
    exempt = create_tolerance(pair_values).find_exempt_entries(
        output, np.array([observed]), CLASSES[:1]
    )
    assert exempt.tolist() == [is_exempt]


@pytest.mark.parametrize(
    ("shift", "expected_mask"),
    [
        ([-1, 1, 0], [True, True, False]),
        ([-1, 0, 0], [False, False, False]),  # the vote is lost
        ([1, -1, 0], [False, False, False]),  # the second class never had it
        ([-1, 0, 1], [False, False, False]),
        ([-1.01, 1, 0], [False, True, False]),
    ],
)
def test_score_is_exempt_only_if_explained_by_an_ambiguous_vote(shift, expected_mask):
    tolerance = create_tolerance([1e-9, 1, 1])
    scores = compute_one_vs_rest(tolerance.pairs.value, 3)
    assert tolerance.find_exempt_entries("ovr", scores + shift, scores).tolist() == [expected_mask]


def test_exact_zero_follows_the_tie_breaking_rule():
    tolerance = create_tolerance([0, 1, 1], exact_mask=np.True_)
    assert tolerance.find_possible_classes("predict").tolist() == [[False, True, False]]
    assert tolerance.find_possible_classes("break_ties").tolist() == [[True, False, False]]
