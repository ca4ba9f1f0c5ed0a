"""The result records that workers exchange, and that summaries and reports are built from."""

from math import floor, isfinite, log10
from typing import Literal

from msgspec import Struct, field

HISTOGRAM_BIN_COUNT = 8  # one for each decade of error / bound

Verdict = Literal["conforms", "does not conform", "could not tell"]
EXIT_STATUS: dict[Verdict, int] = {"conforms": 0, "does not conform": 1, "could not tell": 2}


class CheckStatistics(Struct):
    """The case counts and error ratios of one check."""

    decided: int = 0
    undecided: int = 0
    excused: int = 0  # failed only through a known defect
    failed: int = 0  # of the decided ones
    worst: float = 0.0  # the largest error / bound that passed
    worst_failed: float = 0.0  # the largest finite one that failed
    # Passed cases by error / bound: below 1e-7, then each decade up to 1. Exact ones are left out.
    histogram: list[int] = field(default_factory=lambda: [0] * HISTOGRAM_BIN_COUNT)

    def record_case(self, ratio: float | None) -> None:
        """Record one case with error / bound `ratio`, which is None if the case is undecided."""
        if ratio is None:
            self.undecided += 1
            return
        self.decided += 1
        if ratio > 1:
            self.failed += 1
            self.worst_failed = max(self.worst_failed, ratio if isfinite(ratio) else 0.0)
        elif ratio > 0:
            self.worst = max(self.worst, ratio)
            bin_index = HISTOGRAM_BIN_COUNT + floor(log10(ratio))
            self.histogram[min(max(bin_index, 0), HISTOGRAM_BIN_COUNT - 1)] += 1

    def merge(self, other: CheckStatistics) -> None:
        """Merge `other` into these statistics."""
        self.decided += other.decided
        self.undecided += other.undecided
        self.excused += other.excused
        self.failed += other.failed
        self.worst = max(self.worst, other.worst)
        self.worst_failed = max(self.worst_failed, other.worst_failed)
        self.histogram = [a + b for a, b in zip(self.histogram, other.histogram, strict=True)]


class FailureReport(Struct):
    """One fault, with the message, failure file and script of a representative failure."""

    check: str
    kind: tuple[str, str]  # the check and the cause, or "known" and the defect
    traits: list[str]  # the case attributes that shrinking could not remove
    name: str
    message: str
    json: str = ""
    script: str = ""
    path: str = ""  # where it is saved
    when: str = ""  # the conditions under which it occurs, with their case counts
    also: list[str] = []  # the other checks that it fails


class Run(Struct, kw_only=True):
    """The results of the gate on one subject."""

    subject: str
    versions: dict[str, str]
    platform: str
    seed: int
    effort: str
    verdict: Verdict = "could not tell"
    cases: int = 0
    distinct_cases: int = 0
    checks: dict[str, CheckStatistics] = {}
    groups: dict[str, CheckStatistics] = {}  # the sums of `checks`, by test module
    coverage: str = ""
    suite: dict[str, str] = {}  # the versions on which a seed's cases depend
    declared: list[str] = []  # the limitations and guarantees that an adapter declares
    unsupported_checks: list[str] = []
    unsupported_features: list[str] = []
    accepted: dict[str, str] = {}  # the replay state of each file of `--accept`
    known_defects: dict[str, str] = {}  # the state of each defect, from its witness case
    known_defect_summaries: dict[str, str] = {}  # of those that are present
    silent_known_defects: list[str] = []  # those present that give wrong values and no error
    known_defect_cases: dict[str, int] = {}
    failures: list[FailureReport] = []
    problems: list[str] = []  # the reasons why the run is inconclusive


ChangeVerdict = Literal["identical", "rounding", "changed", "raises", "unchecked"]


class Difference(Struct):
    """The comparison of one method's outputs between two subjects."""

    method: str
    verdict: ChangeVerdict
    detail: str = ""


class ModelRun(Struct, kw_only=True):
    """The results of `check` on one saved model."""

    model: str
    sha256: str
    subject: str
    baseline: str = ""
    saved_in: str = ""  # the release that saved the model; `check` sets it only for a baseline
    verdict: Verdict = "could not tell"
    queries: int = 0
    checks: dict[str, CheckStatistics] = {}
    methods: list[Difference] = []
    notes: list[str] = []
    failures: list[FailureReport] = []
    problems: list[str] = []
    advice: str = ""  # what to do if a method changes or raises
    earlier_failure: str = ""  # in a matrix, what fails on the previous subject too


ApiKind = Literal["class", "parameter", "value", "warning", "default", "attribute"]
ApiDirection = Literal["added", "removed", "changed"]


class ApiChange(Struct):
    """One difference between two releases in the interface of a class, or in its warnings."""

    estimator: str  # the name of the class, or "" for a whole saved model
    kind: ApiKind
    change: ApiDirection
    name: str  # a parameter, an attribute, or the arguments of a call, such as "probability=True"
    detail: str = ""  # the old and the new default, or a category and the calls that issue it
    message: str = ""  # of the warning or the error, on generated data
    models: list[str] = []  # the paths of the project's models that use it


class Step(Struct, kw_only=True):
    """The changes between two consecutive subjects of a matrix."""

    before: str
    after: str
    defects_gained: list[str]
    defects_lost: list[str]
    features_gained: list[str]
    features_lost: list[str]
    drift: list[Difference]
    saved_models: list[Difference]  # here `method` is the name of the sample model
    api_changes: list[ApiChange] = []
    models: list[ModelRun] = []  # the project's models, on `after`
    notes: list[str] = []  # what could not be compared
    decision: Literal["go", "no-go"] = "no-go"
    reasons: list[str] = []  # for `decision`
    actions: list[str] = []  # what to do


class Report(Struct, kw_only=True):
    format: str = "svc-conformance report"
    version: int = 1
    verdict: Verdict
    runs: list[Run] = []
    steps: list[Step] = []
    models: list[ModelRun] = []


def combine_verdicts(verdicts: list[Verdict]) -> Verdict:
    """Return the overall verdict of `verdicts`.

    It is "does not conform" if any entry has that value, "conforms" if all entries have that value,
    and otherwise "could not tell".
    """
    if "does not conform" in verdicts:
        return "does not conform"
    return "conforms" if set(verdicts) == {"conforms"} else "could not tell"


def decide_verdict(failures: list[FailureReport], problems: list[str]) -> Verdict:
    if failures:
        return "does not conform"
    return "could not tell" if problems else "conforms"


def describe_case_count(run: Run) -> str:
    """Return the number of distinct cases of `run` as text, which also marks a smoke run."""
    prefix = "smoke run, " if run.effort == "smoke" else ""
    noun = "case" if run.distinct_cases == 1 else "cases"
    return f"{prefix}{run.distinct_cases:,} distinct {noun}"
