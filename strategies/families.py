"""The registry of families, which are named dataset generators, and their discovery."""

import importlib
import pkgutil
import runpy
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

import numpy as np
from hypothesis.strategies import DrawFn
from numpy.random import Generator, default_rng
from numpy.typing import ArrayLike

from ..errors import InconclusiveError, format_one_line
from ..reference.arrays import to_dense
from .clusters import draw_queries

DEFAULT_QUERY_COUNT = 8


@dataclass(frozen=True)
class Dataset:
    """Training data, with optional queries, weights and parameters. Omitted values are drawn."""

    X: ArrayLike
    y: ArrayLike
    queries: ArrayLike | None = None
    sample_weight: ArrayLike | None = None
    params: dict[str, Any] = field(default_factory=dict)  # C is for SVC only, and nu for NuSVC
    has_default_queries: bool = field(default=False, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        """Make `queries` from the rows of `X`, if they are omitted."""
        if self.queries is None:
            object.__setattr__(self, "has_default_queries", True)
            # An invalid `X` is reported by whatever uses it, with a more specific message.
            with suppress(ValueError, TypeError, IndexError), np.errstate(all="ignore"):
                queries = draw_queries(default_rng(0), to_dense(self.X), DEFAULT_QUERY_COUNT)
                object.__setattr__(self, "queries", queries)


DatasetFactory = Callable[[DrawFn, Generator], Dataset]


@dataclass(frozen=True)
class Family:
    name: str
    draw_dataset: DatasetFactory
    share: float  # the number of cases, relative to the default

    @property
    def is_large(self) -> bool:
        return self.name.startswith("large_")

    @property
    def is_user_defined(self) -> bool:
        return not self.draw_dataset.__module__.startswith(f"{__package__}.")


FAMILIES: dict[str, Family] = {}


@overload
def family(draw_dataset: DatasetFactory, /) -> DatasetFactory: ...
@overload
def family(*, share: float) -> Callable[[DatasetFactory], DatasetFactory]: ...
def family(draw_dataset: DatasetFactory | None = None, /, *, share: float = 1.0) -> Any:
    """Register `draw_dataset(draw, rng) -> Dataset` under its function name, as a decorator.

    `share` scales the number of cases that the family gets.
    """

    def register_family(draw_dataset: DatasetFactory) -> DatasetFactory:
        name = draw_dataset.__name__
        file = get_source_path(draw_dataset)
        registered_file = get_source_path(FAMILIES[name].draw_dataset) if name in FAMILIES else file
        if registered_file != file:
            raise ValueError(f"{registered_file.name} has a family named {name!r} already")
        if not share > 0:
            raise ValueError(f"the share of family {name!r} must be positive")
        FAMILIES[name] = Family(name, draw_dataset, share)
        return draw_dataset

    return register_family if draw_dataset is None else register_family(draw_dataset)


def load_families(files: Sequence[Path] = ()) -> dict[str, Family]:
    """Return the families of this package and of the user's `files`, by name."""
    directory = Path(__file__).parent
    for module in pkgutil.iter_modules([str(directory)]):
        try:
            namespace = vars(importlib.import_module(f"{__package__}.{module.name}"))
        except Exception as error:
            raise create_family_error(f"strategies file {module.name}.py", error) from error
        if "Dataset" in namespace and module.name not in ("cases", "families"):
            require_family(f"{module.name}.py", namespace)
    for file in files:
        if not file.is_file():
            raise InconclusiveError(f"no strategies file at {file}")
        try:
            namespace = runpy.run_path(str(file))
        except (Exception, SystemExit) as error:
            raise create_family_error(f"strategies file {file.name}", error) from error
        require_family(file.name, namespace)
    # The families of `files` come last, so that they do not change the cases of the others.
    user_files = {file.resolve() for file in files}
    return dict(
        sorted(
            FAMILIES.items(),
            key=lambda item: (get_source_path(item[1].draw_dataset) in user_files, item[0]),
        )
    )


def get_source_path(draw_dataset: DatasetFactory) -> Path:
    return Path(draw_dataset.__code__.co_filename).resolve()


def require_family(file: str, namespace: dict[str, Any]) -> None:
    """Raise InconclusiveError if `namespace`, the globals of `file`, has no registered family."""
    if not any(
        registered.draw_dataset is value
        for registered in FAMILIES.values()
        for value in namespace.values()
    ):
        raise InconclusiveError(f"{file} defines no family: decorate a function with @family")


def create_family_error(source_name: str, error: BaseException) -> InconclusiveError:
    """Return an InconclusiveError that reports `error` as raised by `source_name`.

    The message includes the file and line of the innermost frame outside site-packages.
    """
    user_frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if "site-packages" not in frame.filename and Path(frame.filename).is_file()
    ]
    location = ""
    if user_frames and not isinstance(error, SyntaxError):  # whose message has the line number
        location = f" ({Path(user_frames[-1].filename).name}, line {user_frames[-1].lineno})"
    return InconclusiveError(f"{source_name} is broken: {format_one_line(error)}{location}")
