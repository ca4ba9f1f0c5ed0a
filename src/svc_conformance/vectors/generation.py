"""Random models with the structure of a fitted SVC, generated without a solver.

A solver's last digits change with its release and its machine, and prediction does not depend on
the coefficients being optimal. Only `Random.random()` is used, since Python guarantees the
sequence of no other method across releases.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations, product
from math import fsum
from random import Random
from typing import NamedTuple

import numpy as np

from ..reference.arrays import Mask, Matrix, Vector, to_dense
from ..reference.kernels import Kernel
from ..reference.model import Model, compute_pair_values

QUERY_COUNT = 8


class Example(NamedTuple):
    """A model and the queries to evaluate it on."""

    model: Model
    queries: Matrix
    is_exact: bool = False  # nothing rounds in its pair values, even in float32


def draw_uniform(rng: Random, low: float, high: float, *shape: int) -> Matrix:
    """Return a uniform random array of `shape` in [`low`, `high`], rounded to four decimals.

    Such values are short in JSON, and are generally not representable in float32.
    """
    values = [round(low + (high - low) * rng.random(), 4) for _ in np.ndindex(shape)]
    return to_dense(values).reshape(shape)


def draw_multipliers(rng: Random, vector_count: int, row: int, row_count: int) -> Vector:
    """Return `vector_count` random non-negative multipliers for one class in one class pair.

    `row` is the pair's index among the `row_count` rows of `dual_coef`. The multipliers sum to 1,
    so that the coefficients of the pair's two classes cancel.
    """
    multipliers: Vector = draw_uniform(rng, -0.5, 1, vector_count).clip(0)
    # Each pair must use a vector of each class, and each vector must be used by some pair.
    for index in {0, *range(row, vector_count, row_count)}:
        multipliers[index] += 0.25
    return multipliers / fsum(multipliers)


def draw_dual_coef(rng: Random, n_support: Sequence[int]) -> Matrix:
    """Return a random `dual_coef` in libsvm's sign convention, for `n_support` vectors per class.

    The shape is (n_classes - 1, n_support_vectors). The coefficients of each class pair sum to
    zero.
    """
    row_count = len(n_support) - 1
    starts = np.cumsum([0, *n_support])
    dual_coef = np.zeros((row_count, starts[-1]))
    for i, j in combinations(range(len(n_support)), 2):
        scale = draw_uniform(rng, 0.5, 3)
        first_multipliers = draw_multipliers(rng, n_support[i], j - 1, row_count)
        second_multipliers = draw_multipliers(rng, n_support[j], i, row_count)
        # Accumulating into zeros avoids -0.0.
        dual_coef[j - 1, starts[i] : starts[i + 1]] += scale * first_multipliers
        dual_coef[i, starts[j] : starts[j + 1]] -= scale * second_multipliers
    return dual_coef


def draw_example(
    rng: Random, kernel: Kernel, n_support: Sequence[int], n_features: int = 3
) -> Example:
    """Return an Example with `kernel` and a cluster of `n_support[c]` vectors for each class c.

    The queries are the origin, one support vector, and random points, each with `n_features`.
    """
    n_classes = len(n_support)
    centres = np.repeat(draw_uniform(rng, -1, 1, n_classes, n_features), n_support, axis=0)
    vectors = (centres + draw_uniform(rng, -0.5, 0.5, *centres.shape)).round(4)
    random_queries = draw_uniform(rng, -1.5, 1.5, QUERY_COUNT - 2, n_features)
    dual_coef = draw_dual_coef(rng, n_support)
    intercept = draw_uniform(rng, -0.3, 0.3, n_classes * (n_classes - 1) // 2)
    model = Model(kernel, np.arange(n_classes), vectors, np.array(n_support), dual_coef, intercept)
    return Example(model, np.vstack([np.zeros(n_features), vectors[-1], random_queries]))


def transform_features(example: Example, scale: float = 1, offset: float = 0) -> Example:
    """Return `example` with each support vector and query x replaced by `scale` * x + `offset`."""
    model = replace(example.model, support_vectors=scale * example.model.support_vectors + offset)
    return Example(model, scale * example.queries + offset)


def replace_classes(example: Example, classes: Sequence[int] | Sequence[str]) -> Example:
    """Return `example` with the labels `classes`."""
    return example._replace(model=replace(example.model, classes=np.array(classes)))


def add_sigmoids(rng: Random, example: Example, slope_scale: float = 1) -> Example:
    """Return `example` with random Platt sigmoids, whose slopes are multiplied by `slope_scale`."""
    n_pairs = len(example.model.intercept)
    slope = slope_scale * draw_uniform(rng, -3, -0.5, n_pairs)
    offset = draw_uniform(rng, -0.5, 0.5, n_pairs)
    return example._replace(model=replace(example.model, sigmoids=(slope, offset)))


def draw_precomputed_example(rng: Random, n_support: Sequence[int]) -> Example:
    """Return an Example with a precomputed kernel and `n_support[c]` vectors for each class c.

    The support vectors are a random half of the training rows.
    """
    n_rows = 2 * sum(n_support)
    permutation = draw_uniform(rng, 0, 1, n_rows).argsort(kind="stable")
    rows_by_class = np.split(permutation, np.cumsum(n_support))[:-1]
    support = np.concatenate([np.sort(rows) for rows in rows_by_class])
    model = draw_example(rng, Kernel("precomputed"), n_support).model
    queries = draw_uniform(rng, -1, 1, QUERY_COUNT, n_rows)
    return Example(replace(model, support_vectors=support), queries)


def draw_integer_example(
    rng: Random, n_classes: int, predicate: Callable[[Matrix, int], Mask]
) -> Example:
    """Return an Example with a linear integer model of `n_classes` and at least two queries.

    The queries are integer points for which `predicate(pair_values, n_classes)` is true.
    """
    lattice = to_dense(list(product(range(-3, 4), repeat=2)))
    while True:
        template = draw_example(rng, Kernel("linear"), [1] * n_classes, n_features=2).model
        model = replace(
            template,
            support_vectors=np.floor(draw_uniform(rng, -2, 3, n_classes, 2)),
            dual_coef=np.sign(template.dual_coef),
            intercept=np.floor(draw_uniform(rng, -3, 4, len(template.intercept))),
        )
        queries = lattice[predicate(compute_pair_values(model, lattice), n_classes)]
        if len(queries) > 1:
            return Example(model, queries[:QUERY_COUNT], is_exact=True)
