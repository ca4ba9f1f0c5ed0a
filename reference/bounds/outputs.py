"""The tolerance of each output of an SVC, given the error bounds of its pair values.

An output is one of "ovo", "ovr", "predict", "break_ties", "proba" and "log_proba".
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Labels, Mask, Matrix, Vector
from ..decision import compute_confidence, sum_per_class
from .decision import compute_one_vs_rest_error
from .probability import compute_bounded_probabilities
from .rounding import Bounded, Precision
from .votes import compute_vote_range, find_possible_winners

LABEL_OUTPUTS = ("predict", "break_ties")
# The largest change that counts as rounding, however wide its bound, as a fraction of
# `compute_relative_scale`.
MAX_ROUNDING = 1e-3
# libsvm's coupling stops about this far from its limit, and rounding can add one more sweep.
COUPLING_SWEEP_ERROR = 0.005


def compute_relative_scale(values: Matrix) -> Matrix:
    """Return max(1, |`values`|), the denominator of a relative change in decision values.

    The minimum of 1 is the decision value at the SVM's margin.
    """
    return np.asarray(np.fmax(1, np.abs(values)))


def cap_bound(values: Matrix, bound: Matrix) -> Matrix:
    """Return `bound`, limited elementwise to `MAX_ROUNDING * max(1, |values|)`."""
    return np.asarray(np.fmin(bound, MAX_ROUNDING * compute_relative_scale(values)))


def cap_probability_bound(bound: Matrix, max_error: float) -> Matrix:
    """Return the probability error `bound`, limited elementwise to `max_error`.

    A non-finite entry becomes `max_error + COUPLING_SWEEP_ERROR`, to allow one more iteration of
    pairwise coupling.
    """
    return np.where(np.isfinite(bound), np.fmin(bound, max_error), max_error + COUPLING_SWEEP_ERROR)


@dataclass(frozen=True)
class OutputTolerance:
    """The tolerance of each SVC output, derived from the one-vs-one values and bounds `pairs`."""

    pairs: Bounded  # of shape (n_queries, n_pairs), in libsvm's signs
    classes: Labels
    precision: Precision
    sigmoids: tuple[Vector, Vector] | None = None
    exact_mask: Mask | np.bool_ = np.False_  # pair values that no summation order changes
    max_probability_error: float | None = None  # if set, no probability is left undecided

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def ambiguous_mask(self) -> Mask:
        """The (n_queries, n_pairs) mask of one-vs-one values whose sign can change by rounding."""
        return np.asarray(~(np.abs(self.pairs.value) > self.pairs.bound) & ~self.exact_mask)

    @cached_property
    def score_bound(self) -> Matrix:
        """The (n_queries, n_classes) error bound of the one-vs-rest scores, if no vote flips."""
        return compute_one_vs_rest_error(self.pairs, self.n_classes, self.precision)

    def has_votes(self, output: str) -> bool:
        """Return whether `output` includes vote counts, which only multiclass "ovr" does."""
        return output == "ovr" and self.n_classes > 2

    def get_bound(self, output: str) -> Matrix:
        """Return the absolute error bound of the numeric `output`, assuming no vote flips.

        The bound has the same shape as `output`.
        """
        if output in ("proba", "log_proba"):
            return self.get_probability_bound(is_logarithm=output == "log_proba")
        if self.has_votes(output):
            return self.score_bound
        return self.pairs.bound[:, 0] if self.n_classes == 2 else self.pairs.bound

    def get_bound_with_flips(self, output: str) -> Matrix:
        """Return `get_bound(output)`, plus 1 for each vote in `output` that rounding can flip."""
        if not self.has_votes(output):
            return self.get_bound(output)
        flip_count = sum_per_class(self.ambiguous_mask, self.ambiguous_mask, self.n_classes)
        return self.score_bound + flip_count

    def get_probability_bound(self, is_logarithm: bool) -> Matrix:
        """Return the error bound of the probabilities, or of their logs if `is_logarithm`."""
        assert self.sigmoids is not None
        probabilities, bound = compute_bounded_probabilities(
            self.pairs, *self.sigmoids, self.n_classes, self.precision
        )
        if self.max_probability_error is not None:
            bound = cap_probability_bound(bound, self.max_probability_error)
        if not is_logarithm:
            return bound
        logarithm_error = self.precision.library_error * np.abs(np.log(probabilities))
        return np.asarray(bound / probabilities + logarithm_error)

    def find_possible_classes(self, output: str) -> Mask:
        """Return a mask of the classes that `output` can predict within rounding error.

        `output` is "predict" or "break_ties". The mask has shape (n_queries, n_classes).
        """
        values = self.pairs.value
        if output == "predict" or self.n_classes == 2:
            votes = compute_vote_range(values > 0, self.ambiguous_mask, self.n_classes)
            return find_possible_winners(*votes)
        min_votes, max_votes = compute_vote_range(values >= 0, self.ambiguous_mask, self.n_classes)
        confidences = compute_confidence(values, self.n_classes)
        # Equal exact sums give equal scores, so a tie between them follows the tie rule.
        is_exact = np.broadcast_to(self.exact_mask, values.shape).all(axis=1, keepdims=True)
        error = np.where(is_exact, 0, self.score_bound)
        is_unbounded = ~np.isfinite(confidences + error).all(axis=1, keepdims=True)
        possible = find_possible_winners(
            min_votes + confidences - error, max_votes + confidences + error
        )
        return np.asarray(possible | is_unbounded)

    def find_exempt_entries(self, output: str, observed: Labels, expected: Labels) -> Mask:
        """Return a mask of the entries to exclude from comparing `observed` with `expected`.

        Both arrays are values of `output`. An entry is excluded only if votes that rounding can
        flip, or tied scores, explain both its observed and its expected value. Such a vote alone
        does not exclude an entry.
        """
        if output in LABEL_OUTPUTS and observed.shape == expected.shape == self.row_shape:
            possible = self.find_possible_classes(output)
            return find_tied_labels(self.classes, possible, observed, expected)
        if self.has_votes(output) and observed.shape == expected.shape == self.score_bound.shape:
            return self.find_flipped_scores(observed, expected)
        return np.zeros(observed.shape, bool)

    @property
    def row_shape(self) -> tuple[int]:
        return (len(self.pairs.value),)

    def find_flipped_scores(self, observed: Matrix, expected: Matrix) -> Mask:
        """Return a mask of the ovr scores where flipped votes explain `observed - expected`.

        Only the votes in `ambiguous_mask` may flip, and the remaining difference must be within
        `score_bound`.
        """
        if not self.ambiguous_mask.any():
            return np.zeros(observed.shape, bool)
        confidences = compute_confidence(self.pairs.value, self.n_classes)
        vote_range = compute_vote_range(self.pairs.value >= 0, self.ambiguous_mask, self.n_classes)
        observed_votes = np.rint(observed - confidences).clip(*vote_range)
        expected_votes = np.rint(expected - confidences).clip(*vote_range)
        shift = observed_votes - expected_votes
        # A vote that one class gains, another loses. Past an error of 0.5, votes cannot be counted.
        is_countable = (self.score_bound < 0.5).all(axis=1, keepdims=True)
        is_conserved = (shift.sum(axis=1, keepdims=True) == 0) | ~is_countable
        is_within_bound = np.abs(observed - (expected + shift)) <= self.score_bound
        return np.asarray((shift != 0) & is_conserved & is_within_bound)


def find_tied_labels(classes: Labels, possible: Mask, observed: Labels, expected: Labels) -> Mask:
    """Return a mask of the rows where `observed` and `expected` are both among tied classes.

    `possible` has shape (n_queries, n_classes), and marks the `classes` that can win. A row is tied
    if `possible` marks more than one class.
    """
    is_tied = possible.sum(axis=1) > 1
    for labels in (observed, expected):
        if (labels.dtype.kind == "U") != (classes.dtype.kind == "U"):
            return np.zeros(len(labels), bool)
        is_tied &= ((labels[:, None] == classes) & possible).any(axis=1)
    return np.asarray(is_tied)
