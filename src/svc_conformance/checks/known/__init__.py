"""Confirmed defects of the subjects, which the gate excuses."""

from . import calibration, ports, scikit_learn
from .defect import DEFECTS, Defect

__all__ = ["DEFECTS", "Defect", "calibration", "ports", "scikit_learn"]
