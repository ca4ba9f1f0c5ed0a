"""The sidecar file of a saved failure, with the results of the run that `--accept` needs."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from .files import read_versioned_json, write_text_atomically

FORMAT_NAME = "acceptance record"
SUFFIX = ".accept"  # not .json, which `replay` and tests/regressions would read as a failure
VERSION = 1
MAX_BYTES = 100 * 10**6  # a default run writes up to 0.1 MB for each check that a fault fails
MAX_CASES = 10**7

type Name = Annotated[str, Meta(max_length=200)]
type CaseCount = Annotated[int, Meta(ge=0, le=MAX_CASES)]
type Magnitude = Annotated[float, Meta(ge=0, le=1e308)]
type Levels = Annotated[list[Name], Meta(max_length=100)]
type StoredCondition = tuple[Name, Literal["=", ">=", "<="], Levels | float]

ALL_CASES = "in all"


class PropertyResults(Struct):
    """The results of one property, by case key."""

    passed: set[Name] = set()
    failed: dict[Name, tuple[Magnitude, Magnitude]] = {}  # the absolute error, and error / bound


class Scope(Struct):
    """The cases of a run in which a fault caused failures with one failure key."""

    kind: tuple[Name, Name]  # the failure key
    conditions: Annotated[list[StoredCondition], Meta(max_length=100)]  # on case attributes
    tests: Annotated[list[Name], Meta(max_length=1000)] = []  # the ids of the failed properties
    # Failed and decided cases. Only ALL_CASES is read; older failure files have further keys.
    counts: dict[Name, tuple[CaseCount, CaseCount]] = {}
    results: dict[Name, PropertyResults] = {}  # by property, for the cases that meet `conditions`

    def __post_init__(self) -> None:
        for attribute, relation, value in self.conditions:
            if (relation == "=") != isinstance(value, list):
                raise ValueError(
                    f"the condition on {attribute!r} has the wrong type for {relation!r}"
                )
        if any(failed > decided for failed, decided in self.counts.values()):
            raise ValueError("counts has more failed cases than decided ones")


type Scopes = Annotated[list[Scope], Meta(max_length=1000)]


class AcceptanceRecord(Struct, kw_only=True):
    format: str = f"svc-conformance {FORMAT_NAME}"
    version: int = VERSION
    scopes: Scopes


def get_record_path(failure_path: Path) -> Path:
    return failure_path.with_suffix(SUFFIX)


def write_record(failure_path: Path, scopes: list[Scope]) -> None:
    # Sorted, so that saving the same run again changes nothing under version control.
    encoded = msgspec.json.encode(AcceptanceRecord(scopes=scopes), order="deterministic")
    write_text_atomically(get_record_path(failure_path), encoded.decode() + "\n")


def read_record(failure_path: Path) -> list[Scope]:
    """Return the scopes in the acceptance record of `failure_path`, or [] if none exists."""
    path = get_record_path(failure_path)
    if not path.exists():
        return []
    return read_versioned_json(path, FORMAT_NAME, VERSION, AcceptanceRecord, MAX_BYTES).scopes
