"""The selection of the cases that a property runs on."""

from collections.abc import Callable
from dataclasses import dataclass
from zlib import crc32

from ..case import Case
from .design import DesignRow


@dataclass(frozen=True)
class Sample:
    fraction: float
    where: Callable[[Case], bool]
    excludes_large: bool = False
    is_fixed: bool = False

    def admits(self, row: DesignRow) -> bool:
        """Return whether `row` would be in this sample if `fraction` were 1, ignoring `where`."""
        is_fixed_row = row.sampling_offset is None
        return is_fixed_row == self.is_fixed and not (self.excludes_large and row.family.is_large)

    def includes(self, row: DesignRow, property_id: str) -> bool:
        """Return whether the property `property_id` samples `row`, ignoring the `where` predicate.

        Each `property_id` hashes to a different offset, which spreads expensive properties evenly.
        """
        if self.fraction < 1 and row.sampling_offset is not None:
            position = (row.sampling_offset + crc32(property_id.encode()) / 2**32) % 1
            if position >= self.fraction:
                return False
        return self.admits(row)


def sample_cases(
    fraction: float = 1.0,
    where: Callable[[Case], bool] = lambda case: True,
    excludes_large: bool = False,
) -> Sample:
    """Return a Sample of `fraction` of the cases, filtered by the predicate `where`.

    `excludes_large` omits the families of large cases.
    """
    return Sample(fraction, where, excludes_large)


# For a property that supplies its data itself: each estimator, kernel and container once.
FIXED_SAMPLE = Sample(1.0, lambda case: True, is_fixed=True)
