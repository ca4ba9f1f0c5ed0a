"""Families in which the arithmetic is exact, so that exact zeros and ties occur."""

from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from .clusters import design_sizes, draw_labels
from .families import Dataset, family
from .sampling import draw_boolean, draw_choice


def draw_dyadic_parameters(rng: Generator) -> dict[str, Any]:
    """Return C, gamma, coef0 and degree with few significant bits, so that arithmetic is exact.

    C is at most 1, since a small C keeps the multipliers exactly at their upper bound.
    """
    return {
        "C": draw_choice(rng, [2.0**-8, 2.0**-6, 2.0**-4, 0.25, 1]),
        "gamma": draw_choice(rng, [0.125, 0.25, 0.5, 1]),
        "coef0": draw_choice(rng, [0, 0, 1, 0.5]),
        "degree": draw_choice(rng, [1, 2, 3]),
    }


@family(share=5 / 6)
def lattice(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw rows of integers from -100 to 255: signed values, counts or booleans."""
    size = draw(design_sizes())
    size = replace(size, features=min(size.features, 6), queries=size.queries + 8)
    low, high = draw(st.sampled_from([(-2, 2), (0, 1), (-1, 1), (0, 4), (0, 255), (-100, 100)]))
    y = draw_labels(rng, size)
    centres = rng.integers(low, high + 1, (size.classes, size.features))
    noise = rng.integers(low, high + 1, (len(y), size.features))
    X = np.where(rng.random(noise.shape) < 0.4, noise, centres[y])
    queries = rng.integers(low, high + 1, (size.queries, size.features))
    # The squares of the larger values overflow a byte, for instance in computing a variance.
    wide_range_params = {"gamma": "scale"} if draw_boolean(rng, 0.5) else {}
    return Dataset(
        X, y, queries, params=draw_dyadic_parameters(rng) if high < 100 else wide_range_params
    )


@family(share=5 / 6)
def ties(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw classes that are cyclic shifts of each other, and queries at the axis of symmetry.

    On the axis, two classes have a decision of zero, and more classes tie in votes and confidence.
    """
    n_classes = draw(st.sampled_from([3, 2, 3, 2, 4, 5]))
    pattern = rng.integers(-1, 3, (draw(st.sampled_from([2, 1, 3])), n_classes))
    pattern[:, 0] += 2
    X = np.vstack([np.roll(pattern, shift, axis=1) for shift in range(n_classes)])
    y = rng.permutation(n_classes).repeat(len(pattern))
    axis_points = np.array([[0.0], [1], [-1], [2], [0.5]]) * np.ones(n_classes)
    midpoints = (X[rng.integers(len(X), size=4)] + X[rng.integers(len(X), size=4)]) / 2
    queries = np.vstack([axis_points, midpoints])
    if draw_boolean(rng, 0.7):
        distance = 10.0 ** -rng.integers(2, 16, (len(queries), 1))
        queries = np.vstack([queries + distance * rng.standard_normal(queries.shape), queries])
    sample_weight = np.ones(len(y)) if draw_boolean(rng, 0.5) else None
    params = draw_dyadic_parameters(rng) | (
        {"class_weight": None} if sample_weight is not None else {}
    )
    return Dataset(X, y, rng.permutation(queries), sample_weight, params)
