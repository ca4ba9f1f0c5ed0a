"""Families with a guaranteed outcome, so that their checks are decided on every subject."""

from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from .families import Dataset, family
from .sampling import draw_boolean, draw_choice


def draw_definite_kernel_parameters(rng: Generator) -> dict[str, Any]:
    """Return gamma, coef0 and degree that make every kernel positive definite, even sigmoid.

    This holds only for the rows that the families in this module generate.
    """
    return {
        "gamma": rng.uniform(0.25, 0.4),
        "coef0": draw_choice(rng, [0.0, 0.3]),
        "degree": draw_choice(rng, [1, 2, 3]),
    }


@family(share=3 / 6)
def well_posed(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw compact classes of linearly independent rows, for which the step count is bounded.

    The fit must converge whenever `max_iter` exceeds that bound.
    """
    n_classes = draw(st.sampled_from([3, 2, 4]))
    max_class_size = draw(st.sampled_from([6, 2, 3, 8]))
    class_sizes = rng.integers(max_class_size - 1, max_class_size + 1, n_classes)
    y = rng.permutation(np.repeat(np.arange(n_classes), class_sizes))
    X = np.hstack([np.eye(n_classes)[y], np.eye(len(y))])
    X += 0.02 * rng.standard_normal(X.shape)
    params = {
        "C": draw_choice(rng, [np.inf, np.inf, 0.05, 0.3, 1, 1e3]),
        "nu": rng.uniform(0.1, 0.6),
        "tol": draw_choice(rng, [1e-3, 1e-3, 1e-6]),
        "max_iter": draw_choice(
            rng, [-1, -1, 3, 120 * max_class_size, 120 * max_class_size, 1000, 2000, 3000, 10**6]
        ),
    }
    return Dataset(X, y, params=draw_definite_kernel_parameters(rng) | params)


@family(share=3 / 6)
def oblique(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw linearly independent, and therefore separable, rows.

    The classes overlap when projected onto the line between the class means.
    """
    y = rng.permutation(draw(st.sampled_from([8, 6, 12]))) % draw(st.sampled_from([2, 3]))
    X = np.column_stack([2 * rng.standard_normal(len(y)) + y, 0.5 * np.eye(len(y))])
    params = {"C": draw_choice(rng, [np.inf, 1e3]), "nu": rng.uniform(0.1, 0.3), "tol": 1e-5}
    params |= {"max_iter": draw_choice(rng, [3000, 10**5])}
    return Dataset(X, y, params=params | {"class_weight": None})


@family(share=3 / 6)
def calibrated(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw many copies of one support vector per class, so that all Platt folds fit one model."""
    n_classes = draw(st.sampled_from([3, 2, 5]))
    copy_count = draw(st.sampled_from([6, 3, 9, 25]))
    support_labels = np.repeat(
        np.arange(n_classes), rng.integers(copy_count, copy_count * 3 // 2 + 1, n_classes)
    )
    outer_labels = np.repeat(
        np.arange(n_classes), rng.integers(copy_count // 3 + 1, size=n_classes).clip(max=3)
    )
    y = np.append(support_labels, outer_labels)
    scale = draw_choice(rng, [1, 0.2])
    distances = np.append(np.ones(len(support_labels)), rng.uniform(1.5, 2, len(outer_labels)))
    outer_features = 0.5 * np.eye(len(y))[:, len(support_labels) :]
    X = scale * np.hstack([distances[:, None] * np.eye(n_classes)[y], outer_features])
    params = draw_definite_kernel_parameters(rng) | {
        "probability": True,
        "nu": rng.uniform(0.05, 0.25),
        "coef0": 0.5,
    }
    params |= {
        "tol": draw_choice(rng, [1e-8, 1e-8, 1e-5]),
        "max_iter": draw_choice(rng, [-1, 50_000]),
    }

    # The margin is hard only at the full effective C, which exposes a fold that omits a factor.
    effective_C = rng.uniform(8, 20) / copy_count / scale**2
    sample_weight = None
    weight_source = draw_choice(rng, ["C", "C", "sample_weight", "class_weight"])
    params |= {"C": effective_C if weight_source == "C" else 0.1, "class_weight": None}
    if weight_source == "sample_weight":
        sample_weight = 10 * effective_C * rng.uniform(1, 1.5, len(y))
    if weight_source == "class_weight":
        params["class_weight"] = {
            label: 10 * effective_C * (1 + label) for label in range(n_classes)
        }
    order = np.argsort(y) if draw_boolean(rng, 0.2) else rng.permutation(len(y))
    if sample_weight is not None:
        sample_weight = sample_weight[order]
    return Dataset(X[order], y[order], sample_weight=sample_weight, params=params)
