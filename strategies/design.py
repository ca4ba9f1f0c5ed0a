"""The assignment of option levels to cases, by an orthogonal array.

Take a prime p, and give each option p slots, which its levels share by weight. In row (a, b, c),
option number f gets the slot a + b·f + c·f² mod p. Two points fix a line and three a parabola. So
for one c every two slots of any two options share a row, and over all c every three do.

A block is the p rows of one (b, c), and uses one family. Option 0 is the kernel with the
container and the dtype, so each block crosses its family with all of those.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, cycle, islice, product
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.random import Generator

from ..case import ESTIMATORS
from .families import Family
from .options import DEFAULT_OPTIONS, LEVELS, SETUPS, Options
from .sampling import draw_boolean, draw_choice

BLOCK_SIZE = 37  # the prime p
BLOCKS_PER_SHARE = 6
MUTATION_PROBABILITY = 0.2  # that `mutate_row` redraws a given option

# Each kernel and container comes first, for the families that are too expensive for a full block.
BLOCK_SETUPS = [
    (*setup, precision) for precision in ("float64", "narrow", "float64") for setup in SETUPS
]
BLOCK_SETUPS += [
    ("precomputed", "dense", precision) for precision in ("float64", "narrow", "float64")
]
BLOCK_SETUPS += [("poly", "dense", "float64")]  # the kernel with the most parameters


class DesignRow(NamedTuple):
    """The inputs that determine one case."""

    family: Family
    options: Options
    seed: tuple[int, ...]
    sampling_offset: float | None  # between 0 and 1, crossed like an option. None for a fixed case

    @property
    def selection_id(self) -> str:
        """The row's id for `-k`, as "family-estimator-kernel-container"."""
        setup = (self.options[name] for name in ("estimator", "kernel", "container"))
        return "-".join([self.family.name, *setup])


def allocate_slots(levels: dict[Any, int]) -> list[Any]:
    """Return a list of BLOCK_SIZE keys of `levels`, which maps each level to its weight.

    Each level occurs at least once. The remaining slots are allocated in proportion to the weights.
    """
    counts = dict.fromkeys(levels, 1)
    for _ in range(BLOCK_SIZE - len(levels)):
        counts[max(levels, key=lambda level: levels[level] / (counts[level] + 0.5))] += 1
    return [level for level, slot_count in counts.items() for _ in range(slot_count)]


SLOTS = {name: allocate_slots(levels) for name, levels in LEVELS.items()}


def build_design(families: Iterable[Family], seed: int, rounds: int = 1) -> list[DesignRow]:
    """Return the design rows of a run over `families`, shuffled with `seed`.

    The row count of each family is proportional to its share and to `rounds`.
    """
    rng = np.random.default_rng(seed % 2**64)
    columns = SLOTS | {"sampling offset": list(range(BLOCK_SIZE))}
    columns = {
        name: [levels[i] for i in rng.permutation(BLOCK_SIZE)] for name, levels in columns.items()
    }
    # A kernel and container recur in a block at an odd distance, and so get both estimators.
    columns["estimator"] = list(islice(cycle(LEVELS["estimator"]), BLOCK_SIZE))
    rows: list[DesignRow] = []
    block_indices = count()
    for family in families:
        row_count = max(round(family.share * BLOCKS_PER_SHARE * BLOCK_SIZE * rounds), 1)
        for index, start in enumerate(range(0, row_count, BLOCK_SIZE)):
            is_full_block = row_count - start >= BLOCK_SIZE
            block_index = next(block_indices) if is_full_block else int(rng.integers(BLOCK_SIZE**2))
            c, b = divmod(block_index, BLOCK_SIZE)
            for a in range(min(row_count - start, BLOCK_SIZE)):
                slot_indices = [
                    (a + b * f + c * f * f) % BLOCK_SIZE for f in range(1, len(columns) + 1)
                ]
                options = {
                    name: levels[slot_index]
                    for (name, levels), slot_index in zip(
                        columns.items(), slot_indices, strict=True
                    )
                }
                kernel, container, precision = BLOCK_SETUPS[a]
                dtype = precision if precision == "float64" else ("float32", "integer")[index % 2]
                sampling_offset = (options.pop("sampling offset") + (b + c) % 4 / 4) / BLOCK_SIZE
                options |= {"kernel": kernel, "container": container, "dtype": dtype}
                row_seed = seed % 2**64, crc32(family.name.encode()), index, a
                rows.append(DesignRow(family, options, row_seed, sampling_offset))
    return [rows[i] for i in rng.permutation(len(rows))]


def mutate_row(row: DesignRow, families: Sequence[Family], rng: Generator) -> DesignRow:
    """Return a copy of `row` with some options redrawn, and sometimes a new seed or family.

    A new family is chosen from `families`.
    """
    new_levels = {name: draw_choice(rng, levels) for name, levels in SLOTS.items()}
    new_levels["dtype"] = draw_choice(rng, ["float64", "float64", "float32", "integer"])
    options = row.options | {
        name: level for name, level in new_levels.items() if draw_boolean(rng, MUTATION_PROBABILITY)
    }
    for name, level in zip(["kernel", "container"], draw_choice(rng, SETUPS), strict=True):
        candidate = options | {name: level}
        if (
            draw_boolean(rng, 1.5 * MUTATION_PROBABILITY)
            and (candidate["kernel"], candidate["container"]) in SETUPS
        ):
            options = candidate
    family = draw_choice(rng, families) if draw_boolean(rng, MUTATION_PROBABILITY) else row.family
    seed = (int(rng.integers(2**63)),) if draw_boolean(rng, MUTATION_PROBABILITY) else row.seed
    return DesignRow(family, options, seed, row.sampling_offset)


def build_fixed_rows(family: Family) -> Iterator[DesignRow]:
    """Yield a row of `family` with default options for each estimator, kernel and container."""
    for index, (estimator, (kernel, container)) in enumerate(product(ESTIMATORS, SETUPS)):
        setup = {
            "estimator": estimator,
            "kernel": kernel,
            "container": container,
            "dtype": "float64",
        }
        yield DesignRow(family, DEFAULT_OPTIONS | setup, (index,), None)
