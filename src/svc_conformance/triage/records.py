"""The messages that a worker sends to the controller."""

from typing import Literal

from msgspec import Struct

from ..artifacts.results import FailureReport, Run
from .output_coverage import OutputResult

type FailureKey = tuple[str, str]  # the check and the cause, or "known" and the defect
# The source of a case: the run's design, a random walk, or one change to a failing case.
type Origin = Literal["run", "walk", "neighbour"]


class FailureRecord(Struct, array_like=True):
    failure_key: FailureKey
    property_id: str  # the property that made the call
    test_file: str  # the group of that property, such as "decisions"
    rank: int  # of that property; the most basic has the lowest


class CaseRecord(Struct, array_like=True):
    """The results of one case, without its data."""

    digest: str
    attributes: dict[str, str | float]
    decided_properties: list[str]  # the ids of those that passed or failed
    failures: list[FailureRecord]
    data_combination: str = ""  # its family, kernel, container and dtype
    # The failures that `--accept` accepted by their conditions, having no result for this case.
    accepted_keys: list[FailureKey] = []
    case_keys: tuple[str, str] = ("", "")  # of the case alone, and with its selected properties
    # The key, the property id and the error size of each failure.
    errors: list[tuple[FailureKey, str, tuple[float, float]]] = []
    outputs: list[OutputResult] = []  # those that the subject had to return

    def has_failure(self, key: FailureKey) -> bool:
        return any(failure.failure_key == key for failure in self.failures)


class VariantResult(Struct, array_like=True):
    """A case that was run while a failure was being shrunk."""

    attributes: dict[str, str | float]
    is_failure: bool
    origin: Origin = "neighbour"


class ShrunkFailure(Struct):
    original_digest: str  # of the case before shrinking; empty for a replayed failure file
    report: FailureReport
    variants: list[VariantResult] = []
    attributes: dict[str, str | float] = {}  # of the case that was saved


class BatchReport(Struct):
    """The results of one batch of cases, one witness or one saved failure."""

    run: Run
    cases: list[CaseRecord] = []
    shrunk_failures: list[ShrunkFailure] = []
    coverage_masks: list[str] = []  # for each option level, those in a row with it, in hexadecimal
    level_pair_count: int = 0  # the pairs of option levels that a design can cover
    is_complete: bool = False  # the batch ran every case and every property
    expects_many_faults: bool = False
    has_missing_features: bool = False  # the subject lacks a feature that some cases need
