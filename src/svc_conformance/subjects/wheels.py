"""Ranks Python versions by the number of requirements that have no wheel for them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.version import Version

from .uv import NoSolutionError, compile_lock_file


def has_wheels(requirement: str, python: Version) -> bool:
    """Return whether `requirement` and its dependencies install on `python` without a compiler."""
    with TemporaryDirectory() as directory:
        try:
            compile_lock_file(requirement, python, Path(directory))
        except NoSolutionError:
            return False
    return True


def sort_by_missing_wheels[T](
    candidates: Iterable[T], requirements: Sequence[str], get_python: Callable[[T], Version]
) -> Iterator[tuple[T, list[str]]]:
    """Yield (candidate, missing requirements) for all `candidates`, fewest missing first.

    One of `requirements` is missing if it has no wheel for `get_python(candidate)`. The sort is
    stable. Candidates with nothing missing are yielded lazily, since each lookup queries the
    package index.
    """
    incomplete = []
    for candidate in candidates:
        missing = [text for text in requirements if not has_wheels(text, get_python(candidate))]
        if missing:
            incomplete.append((candidate, missing))
        else:
            yield candidate, missing
    yield from sorted(incomplete, key=lambda entry: len(entry[1]))
