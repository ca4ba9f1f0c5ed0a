"""The registry of properties, and the decorator that adds a function in `tests/` to it."""

import importlib
import inspect
import pkgutil
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ..errors import InconclusiveError, format_one_line
from ..expressions.extraction import parse_top_level
from ..expressions.instrumentation import has_explicit_failure, instrument_function
from ..strategies.plain import PlainCases
from ..strategies.samples import Sample
from ..subjects.capabilities import BASE_FEATURES, OPTIONAL_FEATURES, OUTPUTS
from .context import CheckContext

TESTS_PACKAGE = "svc_conformance.tests"
FEATURES = {*BASE_FEATURES, *OPTIONAL_FEATURES, *OUTPUTS, "estimator", "fit", "sparse"}
NAME_PATTERN = re.compile(r"\w[\w.-]*")  # of an id or a check, which is part of a file name

type PropertyFunction = Callable[[CheckContext], None]


@dataclass(frozen=True)
class Property:
    """A function that makes assertions about a fitted model, and the cases that it runs on."""

    id: str  # stored in users' files, so it never changes
    group: str  # the name of its module, without "test_"
    check: str  # the name under which it is counted and reported
    function: PropertyFunction
    sample: Sample
    # Each entry is a feature of the subject, or several alternatives joined by " or ".
    required_features: frozenset[str]
    is_probe: bool
    is_precondition: bool
    function_name: str
    path: str  # of the file that defines it
    is_external: bool = False  # its file is not in `tests/`, and so comes from `--properties`
    plain_cases: PlainCases | None = None  # set for an estimator property, in place of the design

    @cached_property
    def is_built_in(self) -> bool:
        """Whether this property is defined in a file of the suite, and not in a user's file."""
        return not self.is_external and self.group in get_group_order()

    @cached_property
    def has_explicit_failure(self) -> bool:
        """Whether this is a user's `for_all` property with a statement like `raise AssertionError`.

        Such a property passes whenever it returns, even if it executed no assertion.
        """
        if self.is_built_in or self.plain_cases:
            return False
        definition = parse_top_level(self.path).get(self.function_name)
        return definition is not None and has_explicit_failure(definition)

    @cached_property
    def selection_names(self) -> str:
        """The space-separated names by which `-k` selects this property."""
        return f"tests {Path(self.path).name} test_{self.id} {self.function_name} {self.check}"

    def is_supported_by(self, features: frozenset[str]) -> bool:
        if self.required_features <= features:
            return True
        unmatched = self.required_features - features
        return not any(features.isdisjoint(entry.split(" or ")) for entry in unmatched)

    def applies_to(self, context: CheckContext) -> bool:
        """Return whether `context` has `required_features` and its case passes `sample.where`."""
        case = context.requested_case
        is_selected = case is None or self.sample.where(case)
        return bool(is_selected) and self.is_supported_by(context.profile.features)


PROPERTIES: dict[str, Property] = {}  # by id


def get_group_order() -> list[str]:
    return list(importlib.import_module(TESTS_PACKAGE).GROUP_ORDER)


def validate_function(function: Any) -> None:
    """Raise TypeError unless calling `function` executes its body."""
    if not inspect.isfunction(function):
        raise TypeError(f"a property must be a function, not {function!r}")
    is_lazy = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
    if is_lazy or inspect.iscoroutinefunction(function):
        raise TypeError(f"{function.__name__} must be neither a generator nor a coroutine")


def is_external_function(function: Any) -> bool:
    """Return whether `function` is defined outside `tests/`."""
    directory = Path(str(importlib.import_module(TESTS_PACKAGE).__file__)).resolve().parent
    return Path(function.__code__.co_filename).resolve().parent != directory


def add_property(property_: Property) -> str:
    """Register `property_` and return its id. Raises ValueError for an invalid or duplicate id.

    An external property is marked as a probe, and gets the prefix "user." if its name collides with
    that of a built-in property.
    """
    for name in (property_.id, property_.check):
        if not (isinstance(name, str) and NAME_PATTERN.fullmatch(name)):
            raise ValueError(f"an id or a check must match {NAME_PATTERN.pattern}, not {name!r}")
    if property_.is_external:
        built_ins = [other for other in load_properties() if not other.is_external]
        reserved_names = {"known"}.union(
            *((other.id, other.check, other.group) for other in built_ins)
        )
        names = ["id", "group", "check"] if property_.plain_cases else ["id", "group"]
        values = {name: getattr(property_, name) for name in names}
        renamed: dict[str, Any] = {
            name: f"user.{value}" for name, value in values.items() if value in reserved_names
        }
        property_ = replace(property_, is_probe=True, **renamed)
        load_properties.cache_clear()
    # pytest and `load_properties` may each import the module. The two copies are equivalent.
    registered = PROPERTIES.setdefault(property_.id, property_)
    if not Path(registered.path).samefile(property_.path):
        raise ValueError(f"{Path(registered.path).name} has a test_{property_.id} already")
    return property_.id


def for_all(
    cases: Sample,
    check: str,
    *required_features: str,
    probe: bool = False,
    precondition: bool = False,
    id: str = "",
) -> Callable[[PropertyFunction], Callable[..., None]]:
    """Return a decorator that registers `test(svc)` as a property, and makes it a pytest test.

    The test runs on `cases` if the subject has `required_features`, and reports under `check`.
    `probe` marks a test that is too expensive for every case: a saved case replays it only if
    `Case.probes` lists it. `precondition` marks a test that the other properties assume, so it runs
    after them on their cases. `id` is stored in failure files and determines the sampled cases. It
    defaults to the function's name without "test_".
    """
    if not isinstance(cases, Sample):
        raise TypeError(f"cases must be a result of sample_cases(), not {cases!r}")
    for entry in required_features:
        if unknown := set(entry.split(" or ")) - FEATURES:
            raise ValueError(f"unknown feature {min(unknown)!r}; choose from {sorted(FEATURES)}")

    def register_property(function: PropertyFunction) -> Callable[..., None]:
        validate_function(function)
        path = function.__code__.co_filename
        property_ = Property(
            id=id or function.__name__.removeprefix("test_"),
            group=Path(path).stem.removeprefix("test_"),
            check=check,
            function=function,
            sample=cases,
            required_features=frozenset(required_features),
            is_probe=probe,
            is_precondition=precondition,
            function_name=function.__name__,
            path=path,
            is_external=is_external_function(function),
        )
        property_id = add_property(property_)

        def test_property(gate: Any, batch: int) -> None:
            gate.verify_property(PROPERTIES[property_id], batch)

        test_property.__doc__ = function.__doc__
        vars(test_property)["property"] = property_id
        # The gate collects an external property through `test_user_properties.py`.
        vars(test_property)["__test__"] = not property_.is_external
        return test_property

    return register_property


def import_test_module(name: str) -> None:
    """Import the module `name` of `tests/`. Raises InconclusiveError if the import fails."""
    full_name = f"{TESTS_PACKAGE}.{name}"
    try:
        importlib.import_module(full_name)
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_globals.get("__name__") == full_name]
        location = f" (line {lines[-1]})" if lines else ""  # a SyntaxError's message has its line
        reason = f"tests/{name}.py is broken: {format_one_line(error)}{location}"
        raise InconclusiveError(reason) from error


@cache
def load_properties() -> list[Property]:
    """Import the modules in `tests/`, and return all properties in `tests.GROUP_ORDER`."""
    package = importlib.import_module(TESTS_PACKAGE)
    for module in pkgutil.iter_modules(package.__path__):
        import_test_module(module.name)
    for property_ in PROPERTIES.values():
        if not property_.plain_cases:
            instrument_function(property_.function)
    groups = [*package.GROUP_ORDER, *sorted(property_.group for property_ in PROPERTIES.values())]
    return sorted(PROPERTIES.values(), key=lambda property_: groups.index(property_.group))


def list_supported_properties(features: frozenset[str]) -> list[Property]:
    return [property_ for property_ in load_properties() if property_.is_supported_by(features)]
