"""Choices made by a seeded NumPy generator.

Hypothesis draws a case's structure and a seed, and the seed expands into the numbers and the many
small options. That is faster than a draw for each, and crosses the options evenly.
"""

from collections.abc import Sequence

from numpy.random import Generator


def draw_boolean(rng: Generator, probability: float) -> bool:
    return rng.random() < probability


def draw_choice[T](rng: Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.random() * len(choices))]


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Return a log-uniform number from `low` to `high`, with more digits than float32 holds."""
    return float(low * (high / low) ** rng.random())
