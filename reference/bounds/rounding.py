"""The standard model of floating-point arithmetic."""

from dataclasses import dataclass
from typing import NamedTuple

from ..arrays import Matrix


@dataclass(frozen=True)
class Precision:
    """The floating-point arithmetic of an implementation."""

    unit_roundoff: float  # the unit roundoff: the relative error of one operation
    tiny: float  # the smallest subnormal: the absolute error of one operation that underflows
    huge: float  # the magnitude from which an intermediate result may overflow
    storage_error: float = 0.0  # the relative error of stored inputs and coefficients

    def accumulate_error[Count: (float, Matrix)](self, operation_count: Count) -> Count:
        """Return the relative error of `operation_count` successive operations (Higham's gamma)."""
        return operation_count * self.unit_roundoff / (1 - operation_count * self.unit_roundoff)

    @property
    def library_error(self) -> float:
        """The relative error allowed for `exp` and `tanh`, assumed since no standard bounds it."""
        return 8 * self.unit_roundoff

    @property
    def sqrt_unit_roundoff(self) -> float:
        """The relative tolerance for preprocessing and refits, which have no derived bound."""
        return float(self.unit_roundoff**0.5)


FLOAT64 = Precision(unit_roundoff=2.0**-53, tiny=2.0**-1074, huge=2.0**1022)
FLOAT32 = Precision(unit_roundoff=2.0**-24, tiny=2.0**-149, huge=2.0**126, storage_error=2.0**-24)


class Bounded(NamedTuple):
    """An array of values, and the absolute error that a correct implementation may have in each."""

    value: Matrix
    bound: Matrix
