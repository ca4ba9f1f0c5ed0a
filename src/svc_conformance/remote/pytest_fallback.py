"""The functions of pytest that a user's property may call, for a subject that has no pytest."""

import re
import warnings
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any, Iterator

import numpy as np


class Skipped(BaseException):
    pass


def skip(reason: str = "") -> None:
    raise Skipped(reason)


def fail(reason: str = "") -> None:
    raise AssertionError(reason)


class approx:
    """Equals a number, an array or a dict of numbers within pytest's documented tolerances."""

    __array_ufunc__ = None  # so that `array == approx(...)` calls `__eq__` below

    def __init__(self, expected: Any, rel: Any = None, abs: Any = None, nan_ok: bool = False):
        self.expected = expected
        default_relative = 1e-6 if abs is None else 0.0
        self.relative = default_relative if rel is None else rel
        self.absolute = 1e-12 if abs is None else abs
        self.nan_ok = nan_ok

    def __repr__(self) -> str:
        return f"approx({self.expected!r})"

    def __eq__(self, observed: Any) -> bool:
        expected = self.expected
        if isinstance(expected, dict):
            if not isinstance(observed, dict) or observed.keys() != expected.keys():
                return False
            observed = [observed[key] for key in expected]
            expected = list(expected.values())
        observed = np.asarray(observed)
        expected = np.asarray(expected)
        if expected.ndim and observed.shape != expected.shape:
            return False
        if not {observed.dtype.kind, expected.dtype.kind} <= set("iufc"):
            return bool(np.all(observed == expected))
        tolerance = np.maximum(self.relative * np.abs(expected), self.absolute)
        is_close = np.isfinite(expected) & (np.abs(observed - expected) <= tolerance)
        are_nan = np.isnan(observed) & np.isnan(expected) & self.nan_ok
        return bool(np.all(is_close | (observed == expected) | are_nan))


def assert_message_matches(message: str, pattern: str) -> bool:
    """Return True if the regular expression `pattern` occurs in `message`, and otherwise fail."""
    if not re.search(pattern, message):
        fail(f"{pattern!r} does not match {message!r}")
    return True


@contextmanager
def raises(expected_exception: Any, *, match: str = "") -> Iterator[Any]:
    exception_info = SimpleNamespace()
    try:
        yield exception_info
    except expected_exception as error:
        assert_matches = partial(assert_message_matches, str(error))
        vars(exception_info).update(value=error, type=type(error), match=assert_matches)
        assert_matches(match)
    else:
        fail(f"DID NOT RAISE {expected_exception}")


@contextmanager
def warns(expected_warning: Any = Warning, *, match: str = "") -> Iterator[Any]:
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always")
        yield records
    messages = [record.message for record in records]
    if not any(
        isinstance(message, expected_warning) and re.search(match, str(message))
        for message in messages
    ):
        fail(f"DID NOT WARN {expected_warning}")
