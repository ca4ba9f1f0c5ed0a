"""Random values of `sample_weight` and `class_weight`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from ..case import Array, Case
from .sampling import draw_choice


def draw_sample_weight(rng: Generator, level: str, case: Case) -> Array:
    row_count = len(case.y)
    generators: dict[str, Callable[[], Array]] = {
        "fractions": lambda: rng.uniform(0.1, 3, row_count),
        "float32": lambda: rng.uniform(0.1, 1, row_count).astype(np.float32),
        "whole": lambda: rng.integers(1, 5, row_count),
        "equal": lambda: np.full(row_count, draw_choice(rng, [1, 0.3, 2, 1 / row_count])),
        "normalised": lambda: (
            rng.dirichlet(np.full(row_count, 3)) * draw_choice(rng, [1, 1, row_count])
        ),
        "by class": lambda: rng.uniform(0.3, 3, len(case.classes))[case.class_index],
        "spread": lambda: 10 ** rng.uniform(-2, 2, row_count),
        "scaled": lambda: (
            rng.uniform(0.5, 2, row_count) * draw_choice(rng, [1e-12, 1e-9, 1e-6, 1e3, 1e6, 1e12])
        ),
    }
    return generators[level]().astype(np.float64)


def apply_weight_edge_case(
    rng: Generator, level: str | None, sample_weight: Array, case: Case
) -> Array:
    """Return `sample_weight` with the zeros or the outlier that `level` names, if any."""
    row_count = len(sample_weight)
    factor = np.ones(row_count)
    if level == "outlier":
        factor[rng.integers(row_count)] = draw_choice(rng, [1e-12, 1e-9, 1e4])
    elif level == "weightless class" and len(case.classes) > 2:
        factor[case.y == rng.choice(case.classes)] = 0
    elif level is not None:
        # Trailing zeros shift no row index, and so trigger no known defect.
        is_trailing = np.arange(row_count) >= 0.7 * row_count - 1
        factor[is_trailing if level == "last zeros" else rng.random(row_count) < 0.3] = 0
        factor[np.unique(case.y, return_index=True)[1]] = 1
    return sample_weight * factor


def draw_class_weight(rng: Generator, level: str, classes: list[Any]) -> Any:
    """Return a `class_weight` for `level`: "balanced", or a dict with keys in random order.

    The keys are all of `classes`, a subset for "some", or include an extra label for "absent".
    """
    if level == "balanced":
        return level
    labels = [classes[i] for i in rng.permutation(len(classes))]
    if level == "some":
        labels = labels[: draw_choice(rng, [1, len(labels) - 1])]
    if level == "absent" and type(classes[0]) is not bool:
        absent_label = "absent" if isinstance(classes[0], str) else classes[0] - 1
        labels = list(dict.fromkeys([*labels, absent_label]))
    weights = [draw_choice(rng, [2, 10, 0.3, 0.5, rng.uniform(0.1, 5)]) for _ in labels]
    if level == "extreme" or (level == "zero" and len(classes) > 2):
        weights[0] = draw_choice(rng, [1e-6, 1e3, 1e6]) if level == "extreme" else 0
    return dict(zip(labels, weights, strict=True))
