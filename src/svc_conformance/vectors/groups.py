"""The groups of test vectors. Each is built to detect one kind of implementation error."""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from ..reference.arrays import Mask, Matrix
from ..reference.decision import (
    compute_one_vs_rest,
    count_votes,
    find_score_winner,
    find_vote_winner,
)
from ..reference.kernels import Kernel
from .generation import (
    Example,
    add_sigmoids,
    draw_example,
    draw_integer_example,
    draw_precomputed_example,
    replace_classes,
    transform_features,
)

type ExampleGenerator = Callable[[Random], Iterator[Example]]

# Each also sets the parameters that its formula must ignore.
LINEAR = Kernel("linear", gamma=0.7, coef0=0.4)
POLY = Kernel("poly", gamma=0.6, coef0=0.9)
RBF = Kernel("rbf", gamma=0.8, coef0=0.4)
SIGMOID = Kernel("sigmoid", gamma=0.3, coef0=-0.2)
KERNELS = (LINEAR, POLY, RBF, SIGMOID)


class GroupDefinition(NamedTuple):
    id: str  # written to the document, and part of the seed of the group's examples
    description: str  # the error that the group detects; written to the document
    generate_examples: ExampleGenerator


GROUP_DEFINITIONS: list[GroupDefinition] = []  # in the order of the document


def register_group(id: str, description: str) -> Callable[[ExampleGenerator], ExampleGenerator]:
    """Return a decorator that adds an example generator to `GROUP_DEFINITIONS` under `id`.

    `description` states the implementation error that the group detects.
    """

    def register_generator(generator: ExampleGenerator) -> ExampleGenerator:
        GROUP_DEFINITIONS.append(GroupDefinition(id, description, generator))
        return generator

    return register_generator


def find_tied_maxima(scores: Matrix) -> Mask:
    """Return a mask of the rows of `scores` whose maximum occurs more than once."""
    return np.asarray((scores == scores.max(axis=1, keepdims=True)).sum(axis=1) > 1)


def find_rows_decided_by_zero(pair_values: Matrix, n_classes: int) -> Mask:
    """Return a mask of the rows of `pair_values` whose winner depends on how a zero votes.

    A zero normally votes for the pair's second class. The alternative is the first class.
    """
    alternative_winners = count_votes(pair_values >= 0, n_classes).argmax(axis=1)
    return np.asarray(find_vote_winner(pair_values, n_classes) != alternative_winners)


def find_vote_ties(pair_values: Matrix, n_classes: int) -> Mask:
    """Return a mask of the rows of `pair_values` with a tied maximum vote count and no zero."""
    is_tied = find_tied_maxima(count_votes(pair_values > 0, n_classes))
    return np.asarray(is_tied & pair_values.all(axis=1))


def find_score_ties(pair_values: Matrix, n_classes: int) -> Mask:
    """Return a mask of the rows of `pair_values` with a tied maximum one-vs-rest score."""
    return find_tied_maxima(compute_one_vs_rest(pair_values, n_classes))


def find_rows_changed_by_break_ties(pair_values: Matrix, n_classes: int) -> Mask:
    """Return a mask of the rows of `pair_values` with a vote tie that `break_ties` changes."""
    differs = find_score_winner(pair_values, n_classes) != find_vote_winner(pair_values, n_classes)
    return np.asarray(differs & find_vote_ties(pair_values, n_classes))


@register_group("binary-sign", "With two classes, a positive value is taken for the first class.")
def generate_binary_sign_examples(rng: Random) -> Iterator[Example]:
    for kernel in KERNELS:
        yield draw_example(rng, kernel, [2, 3])


@register_group("intercept", "The intercept is left out, or subtracted as libsvm's rho is.")
def generate_intercept_examples(rng: Random) -> Iterator[Example]:
    for n_classes in (2, 3):  # the values at the origin are the intercepts
        yield draw_example(rng, LINEAR, [1] * n_classes)


@register_group("pair-order", "The pairs are not in the order (0,1), (0,2), ..., (1,2), ...")
def generate_pair_order_examples(rng: Random) -> Iterator[Example]:
    for n_classes in (3, 4, 5):
        yield draw_example(rng, LINEAR, [1] * n_classes)


@register_group(
    "coefficient-rows", "A pair reads the wrong row of dual_coef, or the wrong support vectors."
)
def generate_coefficient_row_examples(rng: Random) -> Iterator[Example]:
    for kernel in KERNELS:
        yield draw_example(rng, kernel, [3, 1, 4])
        yield draw_example(rng, kernel, [1, 5, 2, 4, 3])


@register_group("labels", "A class's number is returned in place of its label.")
def generate_label_examples(rng: Random) -> Iterator[Example]:
    yield replace_classes(draw_example(rng, LINEAR, [2, 2]), [-1, 1])
    yield replace_classes(draw_example(rng, RBF, [2, 2, 2]), [-7, 3, 100_000])
    yield replace_classes(draw_example(rng, RBF, [2, 2, 2]), ["10", "9", "été"])


@register_group(
    "zero-vote", "A zero does not vote for the second class in predict, and for the first in ovr."
)
def generate_zero_vote_examples(rng: Random) -> Iterator[Example]:
    for n_classes in (2, 2, 3, 3, 4, 5):
        yield draw_integer_example(rng, n_classes, find_rows_decided_by_zero)


@register_group("vote-tie", "Of the classes with the most votes, another than the first wins.")
def generate_vote_tie_examples(rng: Random) -> Iterator[Example]:
    for n_classes in (3, 4, 5):
        yield draw_integer_example(rng, n_classes, find_vote_ties)


@register_group(
    "break-ties",
    "predict follows the ovr scores, or break_ties does not take the first of the highest.",
)
def generate_break_ties_examples(rng: Random) -> Iterator[Example]:
    for n_classes in (3, 4, 5):
        yield draw_integer_example(rng, n_classes, find_rows_changed_by_break_ties)
    yield draw_integer_example(rng, 3, find_score_ties)


@register_group(
    "one-vs-rest-scores", "The confidence is not s / (3(|s| + 1)), or depends on other queries."
)
def generate_one_vs_rest_examples(rng: Random) -> Iterator[Example]:
    for scale in (0.125, 1, 16):
        yield transform_features(draw_example(rng, LINEAR, [2, 2, 2, 2]), scale)


@register_group(
    "linear-kernel",
    "Features are dropped, small values are flushed, or gamma and coef0 are applied.",
)
def generate_linear_kernel_examples(rng: Random) -> Iterator[Example]:
    for n_features in (1, 2, 17, 67):
        yield draw_example(rng, LINEAR, [2, 1, 2], n_features)
    for scale in (2**-14, 2**20):
        yield transform_features(draw_example(rng, LINEAR, [2, 2]), scale)


@register_group(
    "poly-kernel", "The degree is fixed, a negative base or 0^0 goes wrong, or coef0 is misplaced."
)
def generate_poly_kernel_examples(rng: Random) -> Iterator[Example]:
    for degree in (0, 1, 2, 3, 4, 7):
        for coef0 in (-0.8, 0.0, 1.1):
            yield draw_example(rng, POLY._replace(degree=degree, coef0=coef0), [2, 3])


@register_group(
    "rbf-kernel",
    "Gamma is read as a width, the distance is not squared, or exp goes wrong far out.",
)
def generate_rbf_kernel_examples(rng: Random) -> Iterator[Example]:
    for gamma in (1e-6, 0.03, 7.0, 900.0):
        yield draw_example(rng, RBF._replace(gamma=gamma), [3, 2, 3])
    for n_features in (1, 67):
        yield draw_example(rng, RBF._replace(gamma=1 / n_features), [2, 2], n_features)


@register_group(
    "rbf-far-from-origin", "The distance is expanded to |x|^2 - 2 x.v + |v|^2, which cancels."
)
def generate_rbf_offset_examples(rng: Random) -> Iterator[Example]:
    for offset in (100, -1e4, 1e8):
        yield transform_features(draw_example(rng, RBF, [2, 2, 2]), offset=offset)


@register_group(
    "sigmoid-kernel",
    "coef0 is misplaced, or tanh is the logistic function, overflows or is approximated.",
)
def generate_sigmoid_kernel_examples(rng: Random) -> Iterator[Example]:
    for gamma, coef0 in [(0.5, 0.0), (0.5, 1.3), (2.0, -2.5), (1e-5, 0.0), (900.0, 0.7)]:
        yield draw_example(rng, Kernel("sigmoid", gamma, coef0), [3, 2, 3])


@register_group(
    "precomputed-kernel", "A query's columns are read in order, and not through support."
)
def generate_precomputed_kernel_examples(rng: Random) -> Iterator[Example]:
    for n_support in ([2, 3], [3, 1, 2, 2]):
        yield draw_precomputed_example(rng, n_support)


@register_group(
    "binary-probabilities",
    "The sigmoid gets scikit-learn's sign in place of libsvm's, or the coupling is skipped.",
)
def generate_binary_probability_examples(rng: Random) -> Iterator[Example]:
    for kernel in KERNELS:
        yield add_sigmoids(rng, draw_example(rng, kernel, [2, 3]))


@register_group(
    "coupled-probabilities",
    "The pairs are averaged, or the coupling stops by another rule than libsvm's.",
)
def generate_coupled_probability_examples(rng: Random) -> Iterator[Example]:
    for kernel, n_classes in zip(KERNELS, (3, 4, 5, 7), strict=True):
        yield add_sigmoids(rng, draw_example(rng, kernel, [2] * n_classes))


@register_group(
    "extreme-probabilities", "The sigmoid overflows, or is not clipped to [1e-7, 1 - 1e-7]."
)
def generate_extreme_probability_examples(rng: Random) -> Iterator[Example]:
    for n_classes in (2, 3, 4):
        for slope_scale in (16, 1024):
            yield add_sigmoids(rng, draw_example(rng, LINEAR, [2] * n_classes), slope_scale)


@register_group(
    "sizes", "A buffer or a counter is too small for the classes, support vectors or features."
)
def generate_large_model_examples(rng: Random) -> Iterator[Example]:
    yield draw_example(rng, RBF, [1, 2] * 9)
    yield draw_example(rng, RBF, [270, 31, 2])
    yield draw_example(rng, RBF._replace(gamma=0.004), [2, 2], n_features=300)
