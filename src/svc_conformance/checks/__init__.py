"""The API for writing a property, and the code that runs them."""

from ..expressions.expression import build_call, build_remote
from ..strategies.samples import sample_cases
from .assertions import assert_equal, assert_returns, assert_within
from .estimator_properties import estimator_property
from .registry import for_all
from .traced import reference, solver

__all__ = [
    "assert_equal",
    "assert_returns",
    "assert_within",
    "build_call",
    "build_remote",
    "estimator_property",
    "for_all",
    "reference",
    "sample_cases",
    "solver",
]
