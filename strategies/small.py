"""Families of small datasets, from typical to ill-conditioned."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from ..reference.arrays import Matrix
from .clusters import blobs, design_sizes, draw_labels, draw_queries
from .families import Dataset, family
from .sampling import draw_boolean, draw_choice, draw_log_uniform


@family(share=8 / 6)
def ordinary(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw clusters of magnitude about 1."""
    X, y, queries = blobs(rng, draw(design_sizes()))
    return Dataset(X, y, queries)


@family(share=7 / 6)
def badly_scaled(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw magnitudes from 1e-12 to 1e12, shared by all features or different for each."""
    X, y, queries = blobs(rng, draw(design_sizes()))
    scale = np.full(X.shape[1], 10.0 ** draw(st.sampled_from([3, -12, 12, -9, 9, -6, 6, -3, 2])))
    if draw_boolean(rng, 0.25):
        scale[:] = 10.0 ** rng.integers(-12, 13, X.shape[1])
    elif draw_boolean(rng, 0.1):
        queries = queries * draw_log_uniform(rng, 1e-12, 1e12) / scale
    # gamma="scale" should compensate for the scale.
    params = {"gamma": "scale"} if draw_boolean(rng, 0.3) else {}
    return Dataset(X * scale, y, queries * scale, params=params)


@family(share=3 / 6)
def offset(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw clusters shifted from the origin by 10 to 1e9.

    The shift causes cancellation in expanded squared distances and in one-pass variances.
    """
    X, y, queries = blobs(rng, draw(design_sizes()))
    shift = draw(st.sampled_from([1e2, 10.0, 30.0, -1e3, 1e4, 1e6, 2.0**24, 1e9]))
    params = {"gamma": "scale"} if draw_boolean(rng, 0.4) else {}
    return Dataset(X + shift, y, queries + shift, params=params)


@family(share=1 / 6)
def slight(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw clusters with gamma="scale" and a low variance, absolute or relative to the mean.

    The scale is 1e-9 or 1e-12, or at most 1e-5 times the mean.
    """
    X, y, queries = blobs(rng, draw(design_sizes()))
    scale, shift = draw_choice(rng, [(1e-9, 0), (1e-12, 0), (1, 1e5), (1e-3, 1e4)])
    return Dataset(X * scale + shift, y, queries * scale + shift, params={"gamma": "scale"})


@family(share=2 / 6)
def amounts(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw integers, such as cents or seconds, with more digits than float32 holds."""
    X, y, queries = blobs(rng, draw(design_sizes()))
    unit = draw(st.sampled_from([1e8, 1e10]))  # below and above the range of int32
    X = np.rint(unit * X) + 0.0
    queries = np.rint(unit * queries) + 0.0
    return Dataset(X, y, queries, params={"gamma": draw_choice(rng, ["scale", 0.1 / unit**2])})


@family(share=3 / 6)
def duplicated(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw repeated features, or repeated rows within a class or across classes."""
    X, y, queries = blobs(rng, draw(design_sizes()))
    duplication = draw(st.sampled_from(["in class", "across", "features"]))
    if duplication == "features":
        columns = rng.integers(X.shape[1], size=X.shape[1] + 1)
        X = X[:, columns]
        queries = queries[:, columns]
        X[:, 0] = draw_choice(rng, [0, 1, 0.1])
    else:
        rows = rng.integers(len(X), size=len(X) // 2 + 1)
        X = np.vstack([X, X[rows]])
        y = np.append(y, y[rows] if duplication == "in class" else rng.permutation(y)[: len(rows)])
    return Dataset(X, y, np.vstack([queries, queries[:1]]))


@family(share=2 / 6)
def constant(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw a constant `X`, whose computed variance is zero or only rounding error."""
    X, y, queries = blobs(rng, draw(design_sizes()))
    value = draw_choice(rng, [0, 1, 3, -2.5, 0.1, 0.7, rng.normal()])
    return Dataset(
        np.full_like(X, value),
        y,
        queries,
        params={"gamma": "scale"} if draw_boolean(rng, 0.9) else {},
    )


@family(share=4 / 6)
def mostly_zero(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw sparse rows, like word counts, with queries that use columns that are zero in `X`."""
    size = draw(design_sizes())
    y = draw_labels(rng, size)
    n_features = size.features + size.classes + 3

    def draw_sparse_rows(row_count: int) -> Matrix:
        shape = row_count, n_features
        return (rng.random(shape) < 0.25) * rng.uniform(0.2, 2, shape)

    X = draw_sparse_rows(len(y))
    queries = draw_sparse_rows(size.queries + 2)
    X[np.arange(len(y)), 1 + y] += 1
    X[:, draw_choice(rng, [[-1], [-1, -2], [0, -1], [0]])] = 0
    queries[draw_choice(rng, [0, -1, 1])] = 0
    if draw_boolean(rng, 0.3):
        X[draw_choice(rng, [0, -1, 1])] = 0
    if draw_boolean(rng, 0.3):
        X = np.ceil(X)
        queries = np.ceil(queries)
    if draw_boolean(rng, 0.25):
        X, queries = (matrix * rng.choice([-1, 1], matrix.shape) for matrix in (X, queries))
    return Dataset(X, y, queries)


@family(share=2 / 6)
def hard_margin(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw separable classes with C >= 1e12 or nu <= 0.02, so that large multipliers stay free."""
    size = draw(design_sizes())
    y = draw_labels(rng, size)
    X = np.eye(size.classes)[y] + 0.1 * rng.standard_normal((len(y), size.classes))
    X *= draw(st.sampled_from([1e-6, 1, 1e-9, 1e-12, 1e-3, 1e3]))
    params = {
        "C": draw_choice(rng, [np.inf, np.inf, 1e12, 1e30]),
        "nu": draw_choice(rng, [1e-3, 0.02]),
    }
    return Dataset(X, y, draw_queries(rng, X, size.queries), params=params)


@family(share=1 / 6)
def weightless(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw sample weights that are zero for one class, as in a bootstrap sample."""
    size = draw(design_sizes())
    X, y, queries = blobs(rng, replace(size, classes=max(size.classes, 3)))
    sample_weight = rng.integers(1, 4, len(y)) * (y != draw_choice(rng, [0, 1, y.max(), y.max()]))
    return Dataset(X, y.astype(float), np.vstack([queries, X]), sample_weight)


def fixed(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Return a constant 4-row dataset, for the properties that generate their own data."""
    return Dataset([[0, 1], [1, 0], [2, 3], [3, 1]], [0, 0, 1, 1], params={"gamma": "auto"})


@family(share=0.1)
def stubborn(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw interleaved classes for which the solver takes more than 2**16 iterations."""
    X = 100 * (np.arange(8)[:, None] + draw(st.sampled_from([0.1, 0.3])) * rng.random((8, 2)))
    params = {"C": 1e6, "tol": 1e-300, "max_iter": 70_000, "probability": False}
    return Dataset(X, np.arange(8) % 2, params=params)
