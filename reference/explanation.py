"""The intermediate values by which one query gets its label."""

from typing import Any, NamedTuple

import numpy as np

from .arrays import Indices, Labels, Matrix, Vector
from .bounds.outputs import OutputTolerance
from .bounds.rounding import FLOAT64, Bounded
from .decision import compute_confidence, compute_one_vs_rest, convert_signs, get_class_pairs
from .model import Model, find_winner
from .probability import compute_pair_probabilities, compute_probabilities


class Explanation(NamedTuple):
    """The steps of one decision, in order. A class is given by its index in `classes`.

    The signs are scikit-learn's: a positive value of pair p votes for `pairs[p, 0]`. With two
    classes, the only pair is therefore (1, 0).
    """

    classes: Labels  # (n_classes,)
    features: Vector  # (n_features,): the query. For a callable kernel, its kernel values
    kernel_values: Vector  # (n_support_vectors,)
    vector_classes: Indices  # (n_support_vectors,)
    # (n_classes, n_support_vectors): [j, s] is the coefficient of vector s in the pair of its own
    # class and class j. It is 0 where j is that class.
    coefficients: Matrix
    # (n_classes, n_classes): [i, j] sums coefficient * kernel value over class i's vectors, in the
    # pair of classes i and j.
    kernel_sums: Matrix
    pairs: Indices  # (n_pairs, 2)
    intercepts: Vector  # (n_pairs,)
    pair_values: Bounded  # (n_pairs,): the pair's two kernel sums plus its intercept
    pair_winners: Indices  # (n_pairs,)
    votes: Indices  # (n_classes,), as `predict` counts them
    confidences: Vector  # (n_classes,): what a one-vs-rest score adds to the votes
    scores: Bounded | None  # (n_classes,): one-vs-rest. None with two classes
    tied_classes: Indices  # those that share the most votes, or empty if one class has the most
    pair_probabilities: Vector | None  # (n_pairs,): of `pairs[:, 0]`. None without sigmoids
    probabilities: Bounded | None  # (n_classes,)
    class_index: int
    label: Any
    # Of the pairs whose vote alone would change the label, the one with the value nearest to zero,
    # and the class that would then win. Both are None if there is no such pair.
    closest_pair: int | None
    alternative_class: int | None


def build_explanation(
    model: Model, features: Vector, kernel_values: Vector, tolerance: OutputTolerance
) -> Explanation:
    """Return the `Explanation` of the prediction of `model` for the query vector `features`.

    `kernel_values` has the query's kernel value for each support vector. `tolerance.pairs` has its
    one-vs-one values and their bounds, of shape (1, n_pairs).
    """
    n_classes = len(model.classes)
    values = tolerance.pairs.value
    first, second = get_class_pairs(n_classes)
    vector_classes = np.repeat(np.arange(n_classes), model.n_support)
    coefficients = convert_signs(expand_coefficients(model.dual_coef, vector_classes), n_classes)
    terms = np.split(coefficients * kernel_values, model.n_support.cumsum()[:-1], axis=1)
    pair_winners = np.where(values[0] > 0, first, second)
    votes = np.bincount(pair_winners, minlength=n_classes)
    leaders = np.flatnonzero(votes == votes.max())
    scores = None
    if n_classes > 2:
        score_bound = tolerance.get_bound_with_flips("ovr")
        scores = Bounded(compute_one_vs_rest(values, n_classes)[0], score_bound[0])
    pair_probabilities = probabilities = None
    if model.sigmoids is not None:
        slope, offset = model.sigmoids
        pair_probabilities = compute_pair_probabilities(values, slope, offset)[0]
        pair_probabilities = 1 - pair_probabilities if n_classes == 2 else pair_probabilities
        coupled = compute_probabilities(values, slope, offset, n_classes)
        probabilities = Bounded(coupled[0], tolerance.get_bound("proba")[0])
    class_index = int(find_winner(model, values)[0])
    closest_pair, alternative_class = find_closest_pair(model, values[0], votes)
    return Explanation(
        classes=model.classes,
        features=features,
        kernel_values=kernel_values,
        vector_classes=vector_classes,
        coefficients=coefficients,
        kernel_sums=np.array([class_terms.sum(axis=1) for class_terms in terms]),
        pairs=np.column_stack([second, first] if n_classes == 2 else [first, second]),
        intercepts=convert_signs(model.intercept, n_classes),
        pair_values=Bounded(convert_signs(values[0], n_classes), tolerance.pairs.bound[0]),
        pair_winners=pair_winners,
        votes=votes,
        confidences=compute_confidence(values, n_classes)[0],
        scores=scores,
        tied_classes=leaders if len(leaders) > 1 else leaders[:0],
        pair_probabilities=pair_probabilities,
        probabilities=probabilities,
        class_index=class_index,
        label=model.classes[class_index],
        closest_pair=closest_pair,
        alternative_class=alternative_class,
    )


def expand_coefficients(dual_coef: Matrix, vector_classes: Indices) -> Matrix:
    """Return `dual_coef` expanded to the shape (n_classes, n_support_vectors).

    `vector_classes` is the class index of each support vector, whose entry in that row is 0.
    """
    is_opponent = np.arange(len(dual_coef) + 1) != vector_classes[:, None]
    coefficients = np.zeros(is_opponent.shape)
    coefficients[is_opponent] = dual_coef.T.ravel()
    return coefficients.T


def find_closest_pair(
    model: Model, pair_values: Vector, votes: Indices
) -> tuple[int, int] | tuple[None, None]:
    """Return the index of the pair nearest to changing the label, and the class that then wins.

    `pair_values` has one query's one-vs-one values in libsvm's signs, and `votes` its vote counts.
    In ascending order of magnitude, each value is replaced by a tiny value of the opposite sign.
    Returns `(None, None)` if no such replacement changes the prediction of `model`.
    """
    first, second = get_class_pairs(len(votes))
    winner = find_winner(model, pair_values[None])[0]
    # One vote moves two classes by 1 each. A zero votes differently under `break_ties`.
    is_contender = (votes >= votes.max() - 1) | (pair_values == 0).any()
    candidates = np.flatnonzero(is_contender[first] | is_contender[second])
    for pair in candidates[np.argsort(np.abs(pair_values[candidates]), kind="stable")]:
        for new_value in (-FLOAT64.tiny, FLOAT64.tiny):
            if np.sign(new_value) != np.sign(pair_values[pair]):
                changed = pair_values.copy()
                changed[pair] = new_value
                new_winner = find_winner(model, changed[None])[0]
                if new_winner != winner:
                    return int(pair), int(new_winner)
    return None, None
