"""Pairwise coverage: which pairs of option levels occurred together in the cases that ran."""

from collections.abc import Iterable
from itertools import combinations

from ..strategies.design import DesignRow
from ..strategies.options import LEVELS

OPTION_LEVELS = [(option, level) for option, levels in LEVELS.items() for level in levels]
BIT_INDICES = {option_level: index for index, option_level in enumerate(OPTION_LEVELS)}
LEVEL_PAIR_COUNT = sum(
    len(first) * len(second) for first, second in combinations(LEVELS.values(), 2)
)


def compute_coverage_masks(rows: Iterable[DesignRow]) -> list[str]:
    """Return a hexadecimal bit mask for each option level.

    A bit is set for each other level that occurs with that level in one of `rows`.
    """
    masks = [0] * len(BIT_INDICES)
    for row in rows:
        indices = [BIT_INDICES[option, row.options[option]] for option in LEVELS]
        row_mask = sum(1 << index for index in indices)
        for index in indices:
            masks[index] |= row_mask ^ (1 << index)
    return [f"{mask:x}" for mask in masks]
