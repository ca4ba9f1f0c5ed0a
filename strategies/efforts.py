"""The design rows of a run, for each value of `--effort`."""

from collections.abc import Collection
from itertools import chain, cycle
from math import ceil

from .design import BLOCK_SIZE, BLOCKS_PER_SHARE, DesignRow, build_design, build_fixed_rows
from .families import Family
from .small import fixed

FIXED_FAMILY = Family("fixed", fixed, 0)
THOROUGH_ROUNDS = 20
# One block has every level of every option. In three, each kernel and container has every dtype.
SMOKE_BLOCK_COUNT = 3
SMOKE_FIXED_ROW_IDS = ("fixed-SVC-linear-sparse", "fixed-NuSVC-rbf-dense")


def build_rows(families: Collection[Family], seed: int, effort: str) -> list[DesignRow]:
    """Return the design rows for `families` and `seed`, followed by the rows of FIXED_FAMILY.

    `effort`, the value of `--effort`, determines the row count.
    """
    if effort == "smoke":
        return build_smoke_rows(families, seed)
    rounds = THOROUGH_ROUNDS if effort == "thorough" else 1
    return [*build_design(families, seed, rounds), *build_fixed_rows(FIXED_FAMILY)]


def build_smoke_rows(families: Collection[Family], seed: int) -> list[DesignRow]:
    """Return the design rows of `--effort smoke` for `families` and `seed`.

    The design has at least SMOKE_BLOCK_COUNT blocks. Each family gets one row, and the remaining
    rows are assigned round-robin to the families that are not large, in descending order of
    `share`. The rows in SMOKE_FIXED_ROW_IDS come last.
    """
    block_count = max(SMOKE_BLOCK_COUNT, ceil(len(families) / BLOCK_SIZE))
    rows = build_design([Family("smoke", fixed, block_count / BLOCKS_PER_SHARE)], seed)
    by_share = sorted(families, key=lambda family: -family.share)
    rotation = chain(by_share, cycle(family for family in by_share if not family.is_large))
    fixed_rows = build_fixed_rows(FIXED_FAMILY)
    return [
        *(row._replace(family=family) for row, family in zip(rows, rotation, strict=False)),
        *(row for row in fixed_rows if row.selection_id in SMOKE_FIXED_ROW_IDS),
    ]
