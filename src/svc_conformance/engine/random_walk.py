"""Draws more cases around a fault that few of the run's cases triggered.

A small sample shares many attributes by coincidence. A random walk that moves only to failing cases
soon varies every attribute that the fault does not need, while its passing steps identify the rest.
"""

from collections.abc import Callable

import numpy as np

from ..case import Case
from ..errors import InconclusiveError
from ..strategies.design import DesignRow, mutate_row
from ..strategies.drawing import draw_case
from ..strategies.families import FAMILIES

MAX_STEPS = 200
MAX_FAILURES = 40


def run_random_walk(
    row: DesignRow, is_failing: Callable[[Case], bool], max_steps: int = MAX_STEPS
) -> None:
    """Call `is_failing` on random variations of `row`, continuing from each one that fails.

    Stops after `max_steps` or MAX_STEPS cases, or MAX_FAILURES failures. The callback must record
    the results.
    """
    rng = np.random.default_rng(row.seed)
    families = [family for family in FAMILIES.values() if not family.is_large]
    failure_count = 0
    for _ in range(min(max_steps, MAX_STEPS)):
        next_row = mutate_row(row, families, rng)
        try:
            case = draw_case(next_row)
        except InconclusiveError:
            return  # an error in a user's family must not prevent saving the current failure
        if is_failing(case):
            row = next_row
            failure_count += 1
        if failure_count == MAX_FAILURES:
            return
