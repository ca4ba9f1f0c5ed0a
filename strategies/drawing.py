"""Deterministic generation of the case for a design row."""

from collections.abc import Callable
from functools import cache
from typing import cast

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import HypothesisException

from ..case import Case
from ..errors import InconclusiveError
from .cases import build_case
from .design import DesignRow
from .families import create_family_error

BUFFER_SIZE = 8192  # bytes of choices for one case, which is also the limit in Hypothesis
MAX_ATTEMPTS = 200  # for a family that rejects draws


@cache
def create_case_generator() -> Callable[[DesignRow, np.random.Generator], list[Case]]:
    """Return a function that maps `(row, rng)` to `[case]`, or to `[]` for a rejected draw.

    Hypothesis takes its choices from bytes of `rng`, and not from its search. That search would
    spend most cases on variations of earlier ones, and would mix in constants from the loaded
    modules, so that one seed would give different cases in each worker.
    """
    pending_inputs: list[tuple[DesignRow, np.random.Generator]] = []
    drawn_cases: list[Case] = []

    @hypothesis.settings(hypothesis.settings.get_profile("default"), database=None, deadline=None)
    @hypothesis.given(st.data())
    def build_pending_case(data: st.DataObject) -> None:
        row, rng = pending_inputs[0]
        drawn_cases.append(build_case(row.family, row.options, cast(st.DrawFn, data.draw), rng))

    def generate_case(row: DesignRow, rng: np.random.Generator) -> list[Case]:
        pending_inputs[:] = [(row, rng)]
        drawn_cases.clear()
        build_pending_case.hypothesis.fuzz_one_input(rng.bytes(BUFFER_SIZE))  # type: ignore[attr-defined]
        return drawn_cases

    return generate_case


def draw_case(row: DesignRow) -> Case:
    """Return the case for `row`. Raises InconclusiveError if its family cannot produce one."""
    rng = np.random.default_rng(row.seed)
    try:
        for _ in range(MAX_ATTEMPTS):
            if drawn_cases := create_case_generator()(row, rng):
                return drawn_cases[0]
    except HypothesisException as error:
        raise create_family_error(f"family {row.family.name!r}", error) from error
    raise InconclusiveError(
        f"family {row.family.name!r} is broken: it rejected {MAX_ATTEMPTS} draws in a row"
    )
