"""Families of preprocessed data, whose structure can trigger incorrect fast paths."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from ..reference.arrays import Matrix, to_dense
from .clusters import blobs, design_sizes
from .families import Dataset, family
from .sampling import draw_boolean, draw_choice

Transform = Callable[[Matrix], Matrix]


def divide_safely(rows: Matrix, divisor: Matrix) -> Matrix:
    return rows / np.where(divisor == 0, 1, divisor)


def normalize_l2(rows: Matrix) -> Matrix:
    return divide_safely(rows, np.linalg.norm(rows, axis=1, keepdims=True))


def normalize_l1(rows: Matrix) -> Matrix:
    return divide_safely(np.abs(rows), np.abs(rows).sum(axis=1, keepdims=True))


def standardize(rows: Matrix) -> Matrix:
    return divide_safely(rows - rows.mean(axis=0), rows.std(axis=0))


def scale_to_unit_range(rows: Matrix) -> Matrix:
    return divide_safely(rows - rows.min(axis=0), np.ptp(rows, axis=0))


def make_negative(rows: Matrix) -> Matrix:
    return -np.abs(rows)


def binarize(rows: Matrix) -> Matrix:
    return to_dense(rows > 0)


def binarize_and_scale(rows: Matrix) -> Matrix:
    return 0.75 * binarize(rows)


def keep_row_maxima(rows: Matrix) -> Matrix:
    """Return `rows` with zeros except for each row's entries of the largest magnitude."""
    return np.where(np.abs(rows) == np.abs(rows).max(axis=1, keepdims=True), rows, 0)


def add_bias_column(rows: Matrix) -> Matrix:
    return np.column_stack([rows[:, 1:], np.ones(len(rows))])


def mix_column_types(rows: Matrix) -> Matrix:
    """Return `rows` with an integer first column and a boolean last column."""
    return np.column_stack([np.rint(2 * rows[:, 0]), rows[:, 1:-1], rows[:, -1] > 0])


SCALINGS = [
    normalize_l2,
    normalize_l2,
    normalize_l1,
    standardize,
    scale_to_unit_range,
    make_negative,
    add_bias_column,
    mix_column_types,
]
ENCODINGS = [binarize, binarize_and_scale, keep_row_maxima]


def preprocess(
    rng: Generator,
    X: Matrix,
    queries: Matrix,
    transforms: Sequence[Transform] = (*SCALINGS, *ENCODINGS),
) -> tuple[Matrix, Matrix]:
    """Return `(X, queries)` after applying a randomly chosen function from `transforms`.

    Sometimes only `X` or only `queries` is transformed, since a fast path may inspect only one of
    the two arrays.
    """
    transform = draw_choice(rng, transforms)
    rows = np.vstack([X, queries])
    new_X = transform(X) if draw_boolean(rng, 0.9) else X
    if new_X is not X and draw_boolean(rng, 0.3):
        return new_X, queries
    return new_X, transform(rows)[len(X) :]


def draw_preprocessed(transforms: Sequence[Transform], draw: st.DrawFn, rng: Generator) -> Dataset:
    size = draw(design_sizes())
    X, y, queries = blobs(rng, replace(size, features=size.features + size.classes + 1))
    X, queries = preprocess(rng, X, queries, transforms)
    # Most pipelines use gamma="scale".
    return Dataset(X, y, queries, params={"gamma": "scale"} if draw_boolean(rng, 0.35) else {})


@family(share=5 / 6)
def prepared(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw normalised rows, rows with a bias column, or columns of mixed types."""
    return draw_preprocessed(SCALINGS, draw, rng)


@family(share=5 / 6)
def coded(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw binarised or one-hot rows, scaled or not."""
    return draw_preprocessed(ENCODINGS, draw, rng)
