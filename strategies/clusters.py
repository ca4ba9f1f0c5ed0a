"""Building blocks for families: sizes, labels, clusters and queries."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from ..reference.arrays import Indices, Matrix
from .sampling import draw_boolean, draw_choice


@dataclass(frozen=True)
class Size:
    classes: int
    rows_per_class: int  # on average
    features: int
    queries: int


# The choices for each field of Size. Low counts are the most frequent, since small models have the
# tightest error bounds. The order determines the gate's cases.
CLASS_COUNTS = [3, 2, 4] * 5 + [2, 3, 5, 5, 6, 7, 9, 11, 13]
DIMENSION_CHOICES = (
    [3, 1, 2, 2, 4, 5, 8, 12],  # rows per class
    [2, 1, 3, 3, 4, 5, 8, 9, 17, 33],  # features
    [5, 1, 2, 3, 4, 7, 9, 16, 33],  # queries
)


@cache
def class_counts(min_classes: int = 2, max_classes: int | None = None) -> st.SearchStrategy[int]:
    """Return a strategy for class counts, by default from 2 to 13, that shrinks to the lowest."""
    upper_limit = max(min_classes, *CLASS_COUNTS) if max_classes is None else max_classes
    if not 2 <= min_classes <= upper_limit:
        raise ValueError(f"there is no class count from {min_classes=} to {max_classes=}")
    counts = [count for count in CLASS_COUNTS if min_classes < count <= upper_limit]
    return st.sampled_from([min_classes] * max(CLASS_COUNTS.count(min_classes), 1) + sorted(counts))


@cache
def sizes(min_classes: int = 2, max_classes: int | None = None) -> st.SearchStrategy[Size]:
    """Return a strategy for a Size with at most 12 rows per class, 33 features and 33 queries.

    It shrinks to `min_classes` classes, and to 1 in every other field.
    """
    dimensions = (st.sampled_from(sorted(choices)) for choices in DIMENSION_CHOICES)
    return st.builds(Size, class_counts(min_classes, max_classes), *dimensions)


@cache
def design_sizes() -> st.SearchStrategy[Size]:
    """Return a strategy for the Size of a built-in family's dataset.

    Unlike `sizes()`, it shrinks to a typical Size and not to the smallest. Only the `large_`
    families exceed the block sizes that optimised code commonly uses.
    """
    return st.builds(Size, *map(st.sampled_from, (CLASS_COUNTS, *DIMENSION_CHOICES)))


def draw_labels(rng: Generator, size: Size) -> Indices:
    """Return the class index of each training row, for the class and row counts in `size`.

    The classes are randomly balanced or imbalanced, and the indices sorted or shuffled.
    """
    row_count = size.classes * size.rows_per_class
    y = np.arange(row_count) % size.classes
    if draw_boolean(rng, 0.6):
        y = np.append(
            y[: size.classes], rng.integers(size.classes, size=row_count - size.classes or 1)
        )
    return np.sort(y) if draw_boolean(rng, 0.25) else rng.permutation(y)


def blobs(rng: Generator, size: Size) -> tuple[Matrix, Indices, Matrix]:
    """Return `(X, y, queries)` with the dimensions in `size` and one Gaussian cluster per class.

    The feature values have a magnitude of about 1.
    """
    y = draw_labels(rng, size)
    centres = rng.standard_normal((size.classes, size.features))
    cluster_std = draw_choice(rng, [0.1, 0.3, 0.6, 1.0])
    X = centres[y] + cluster_std * rng.standard_normal((len(y), size.features))
    queries = draw_queries(rng, X, size.queries)
    if draw_boolean(rng, 0.45):
        X = insert_zeros(rng, X)
        queries = insert_zeros(rng, queries)
    return X, y, queries


def draw_queries(rng: Generator, X: Matrix, query_count: int) -> Matrix:
    """Return `query_count` queries that interpolate or extrapolate random pairs of rows of `X`.

    About half of the queries have Gaussian noise added.
    """
    first, second = X[rng.integers(len(X), size=(2, query_count))]
    positions = np.array([0, 0.5, 0.5, 0.3, -0.7, 4])[rng.integers(6, size=query_count), None]
    # A factor of 300 moves one query to where an rbf kernel underflows.
    positions[rng.integers(query_count)] *= 300 if draw_boolean(rng, 0.1) else 1
    noise = (rng.random((query_count, 1)) < 0.5) * rng.standard_normal(first.shape) * X.std(axis=0)
    queries: Matrix = first + positions * (second - first) + 0.3 * noise
    return queries


def insert_zeros(rng: Generator, rows: Matrix) -> Matrix:
    """Return a copy of `rows` with random entries set to zero.

    Sometimes a whole row, or the first or last column, is set to zero too.
    """
    keep_scores = rng.random(rows.shape)
    # Several empty rows in different classes would give a NuSVC a zero margin, and no model.
    inner_column_range = (1, rows.shape[1] - 1) if rows.shape[1] > 2 else (0, rows.shape[1])
    keep_scores[np.arange(len(rows)), rng.integers(*inner_column_range, size=len(rows))] = 1
    rows = np.where(keep_scores < draw_choice(rng, [0.3, 0.5, 0.9]), 0.0, rows)
    if draw_boolean(rng, 0.4):
        rows[draw_choice(rng, [0, -1, len(rows) // 2])] = 0
    if draw_boolean(rng, 0.35) and rows.shape[1] > 2:
        rows[:, draw_choice(rng, [-1, -1, 0])] = 0
    return rows
