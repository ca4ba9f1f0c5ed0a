"""Families on both sides of the sizes at which blocked and vectorised code changes its path."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from ..reference.arrays import Indices, Matrix
from .clusters import Size, blobs, design_sizes
from .families import Dataset, family
from .prepared import binarize, preprocess
from .sampling import draw_boolean, draw_choice


def resample_classes(rng: Generator, X: Matrix, y: Indices) -> Matrix:
    """Return `X` with the rows of each class in `y` replaced by a bootstrap sample of that class.

    About a third of the resulting rows are duplicates.
    """
    sample = X.copy()
    for label in np.unique(y):
        sample[y == label] = rng.choice(X[y == label], np.sum(y == label))
    return sample


def draw_clusters(rng: Generator, size: Size) -> Dataset:
    """Return a Dataset of Gaussian clusters with the dimensions in `size`.

    Sometimes the feature count is raised to 67 or the query count to 515, and sometimes the rows
    are scaled, shifted, preprocessed or resampled.
    """
    if draw_boolean(rng, 0.12):
        size = replace(size, features=max(size.features, 67))
    if draw_boolean(rng, 0.12):
        size = replace(size, queries=max(size.queries, 515))
    X, y, queries = blobs(rng, size)
    # An optimization for large inputs may be wrong only on ill-conditioned data.
    if draw_boolean(rng, 0.25):
        scale, shift = draw_choice(rng, [(1, 30), (1, 1e3), (1e-6, 0), (1e6, 0), (10, 0), (10, 0)])
        X = X * scale + shift
        queries = queries * scale + shift
    elif size.features > 2 and draw_boolean(rng, 0.15):
        X, queries = preprocess(rng, X, queries)
    if size.rows_per_class > 8 and draw_boolean(rng, 0.35):
        X = resample_classes(rng, X, y)
    return Dataset(X, y, queries)


@family(share=3 / 6)
def large_features(draw: st.DrawFn, rng: Generator) -> Dataset:
    size = draw(design_sizes())
    features = draw(st.sampled_from([65, 131, 64, 67, 100, 128, 257, 259, 515, 1027]))
    return draw_clusters(
        rng, replace(size, features=features, classes=draw_choice(rng, [2, 2, 3, 3, 5]))
    )


@family(share=1 / 6)
def large_bits(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw binary fingerprints, whose Hamming distances overflow a byte."""
    size = replace(draw(design_sizes()), classes=draw_choice(rng, [2, 2, 3, 3, 5]))
    X, y, queries = blobs(rng, replace(size, features=1024, rows_per_class=2))
    queries = queries + rng.standard_normal(queries.shape)
    # Under a gamma that ignores n_features, the kernel is 0 or 1 however the bits are counted.
    gamma = draw_choice(rng, ["scale", "auto", 0.004])
    return Dataset(binarize(X), y, binarize(queries), params={"gamma": gamma})


@family(share=0.1)
def large_width(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw hashed features: few entries, at column indices around 2**8, 2**15 and 2**16."""
    columns = [start + i for start in (0, 2**8, 2**15, 2**16) for i in (0, 1)]
    X, y, queries = blobs(rng, Size(draw(st.sampled_from([2, 3])), 1, len(columns), 2))
    rows = np.zeros((len(X) + len(queries), columns[-1] + 2))
    rows[:, columns] = np.vstack([X, queries])
    return Dataset(
        rows[: len(X)], y, rows[len(X) :], params={"gamma": draw_choice(rng, [0.1, "scale"])}
    )


@family(share=2 / 6)
def large_rows(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw hundreds of rows with few support vectors, in nearly equal or very unequal classes."""
    majority_count = draw(st.sampled_from([140, 170, 200]))
    counts = draw_choice(
        rng,
        [
            [majority_count, majority_count + 1],
            [majority_count + 1, majority_count],
            [2 * majority_count, 3],
            [majority_count, 1, majority_count],
            [9, majority_count, 4],
        ],
    )
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    X = np.eye(3)[y] + 0.15 * rng.standard_normal((len(y), 3))
    params: dict[str, float | str] = {"C": 1, "nu": 0.2 * min(counts) / sum(counts)}
    if draw_boolean(rng, 0.4):
        params["class_weight"] = "balanced"
    return Dataset(resample_classes(rng, X, y) if draw_boolean(rng, 0.35) else X, y, params=params)


@family(share=3 / 6)
def large_queries(draw: st.DrawFn, rng: Generator) -> Dataset:
    size = draw(design_sizes())
    query_count = draw(st.sampled_from([513, 1025, 512, 515, 600, 777, 1024, 1100, 2051, 4099]))
    rows_per_class = min(size.rows_per_class, 4)
    return draw_clusters(
        rng,
        Size(draw_choice(rng, [2, 2, 3, 3, 4]), rows_per_class, min(size.features, 5), query_count),
    )


def draw_many_support_vectors(draw: st.DrawFn, rng: Generator, n_classes: int) -> Dataset:
    """Return a Dataset of `n_classes` classes whose model has hundreds of support vectors.

    The support vector count results from a small C, a large nu or shuffled labels.
    """
    size = draw(design_sizes())
    row_count = draw(st.sampled_from([330, 300, 290, 360, 400, 560]))
    row_count = draw_choice(rng, [1080, 256, 130]) if draw_boolean(rng, 0.12) else row_count
    dataset = draw_clusters(
        rng, Size(n_classes, row_count // n_classes, min(size.features, 9), size.queries)
    )
    y = (
        rng.permutation(len(np.asarray(dataset.y))) % n_classes
        if draw_boolean(rng, 0.4)
        else dataset.y
    )
    _, counts = np.unique(np.asarray(y), return_counts=True)
    nu = 0.97 * 2 * counts.min() / (counts.min() + counts.max())
    params = {"C": draw_choice(rng, [1e-4, 1e-3, 3e-3])} if y is dataset.y else {}
    return replace(dataset, y=y, params=params | {"nu": float(nu)})


@family(share=2 / 6)
def large_support_binary(draw: st.DrawFn, rng: Generator) -> Dataset:
    return draw_many_support_vectors(draw, rng, 2)


@family(share=1 / 6)
def large_support(draw: st.DrawFn, rng: Generator) -> Dataset:
    return draw_many_support_vectors(
        draw, rng, 13 if draw_boolean(rng, 0.08) else draw_choice(rng, [3, 3, 4, 5])
    )


@family(share=3 / 6)
def large_classes(draw: st.DrawFn, rng: Generator) -> Dataset:
    size = draw(design_sizes())
    n_classes = draw(st.sampled_from([13, 17, 12, 13, 14, 15, 16, 18, 24]))
    if draw_boolean(rng, 0.04):
        return draw_clusters(rng, Size(draw_choice(rng, [33, 33, 66]), 1, 3, 3))
    rows_per_class = min(size.rows_per_class, 3)
    return draw_clusters(
        rng, Size(n_classes, rows_per_class, min(size.features + 2, 9), size.queries)
    )


@family(share=0.16)
def large_offset(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw 515 or 1030 queries far from the origin.

    At that offset, distances computed from matrix products suffer catastrophic cancellation.
    """
    n_classes = draw(st.sampled_from([2, 3]))
    shift = draw_choice(rng, [300, 1e3, 1e4])
    X, y, queries = blobs(rng, Size(n_classes, 3, 3, draw_choice(rng, [515, 1030])))
    return Dataset(X + shift, y, queries + shift)
