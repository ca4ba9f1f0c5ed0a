"""Runs a saved failure again, and reports whether it still occurs."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..artifacts.failure import Failure, create_failure
from ..artifacts.message import format_failed_call, format_failure_message
from ..case import Case
from ..checks.assertions import AssertionResult
from ..checks.evaluation import CaseResult
from ..checks.registry import Property, list_supported_properties, load_properties
from ..errors import InconclusiveError
from ..strategies.samples import sample_cases
from ..subjects.capabilities import adapt_case
from ..subjects.subject import DEFAULT_TIMEOUT, Subject
from ..triage.accepted import AcceptedFailure, get_failed_assertions
from ..triage.error_size import exceeds_saved_error
from .runner import list_case_properties, run_case_with_retry

# These hold for every case, and the gate restricts them only to save time. Earlier releases ran
# them on every case, so a saved failure can need one without naming it or meeting its filter.
ALWAYS_REPLAYED = ("no_coef", "tie_breaking", "early_stop_warns")
# Assertions that earlier releases saved under another check: by `Failure.what`, their check today.
MOVED_ASSERTIONS = {"has coef_": "coef", "max_iter": "inputs-kept", "rebuffed/model": "second-fit"}

type ReplayState = Literal["fails", "fails otherwise", "passes", "undecided", "unsupported"]


@dataclass(frozen=True)
class ReplayResult:
    state: ReplayState
    case_result: CaseResult | None = None  # None if the subject cannot run the case
    # Those that match the saved failure come first.
    failed_assertions: list[AssertionResult] = field(default_factory=list)

    @property
    def messages(self) -> list[str]:
        """The failure message of each failed assertion."""
        if self.case_result is None:
            return []
        context = self.case_result.context
        return [
            format_failure_message(
                create_failure(assertion, context.profile, seed=None),
                *format_failed_call(context, assertion),
            )
            for assertion in self.failed_assertions
        ]


def find_json_files(directory: Path) -> list[Path]:
    return [path for path in sorted(directory.rglob("*")) if path.suffix.lower() == ".json"]


def find_failure_files(paths: Iterable[Path]) -> list[Path]:
    """Return the distinct failure files that `paths` name: files, scripts or directories."""
    files = []
    for path in paths:
        json_files = find_json_files(path)
        if path.suffix == ".py" and path.with_suffix(".json").is_file():
            json_files = [path.with_suffix(".json")]  # the file that was saved with this script
        if path.is_dir() and not json_files:
            raise InconclusiveError(f"{path}: no saved failure (.json) in this directory")
        files += json_files or [path]
    return list(dict.fromkeys(files))


def select_replay_properties(case: Case) -> list[Property]:
    """Return the properties of `case`, and those of ALWAYS_REPLAYED without their filters."""
    ids = {property_.id for property_ in list_case_properties(case)}.union(ALWAYS_REPLAYED)
    return [
        replace(property_, sample=sample_cases()) if property_.id in ALWAYS_REPLAYED else property_
        for property_ in load_properties()
        if property_.id in ids
    ]


def list_equivalent_checks(failure: Failure) -> list[str]:
    """Return the names of the current checks that can report the assertion of `failure`."""
    if failure.check == "valid-input" and failure.cause.endswith(", not an array"):
        return [failure.check, "shapes", "pickle", "memory-map", "late-parameters", "second-fit"]
    return [failure.check, MOVED_ASSERTIONS.get(failure.what, failure.check)]


def match_saved_failure(
    failure: Failure, failed_assertions: list[AssertionResult]
) -> tuple[ReplayState, list[AssertionResult]]:
    """Return the replay state of `failure`, and `failed_assertions` sorted with matches first.

    The state is "fails" if an assertion matches `failure`, and otherwise "fails otherwise".
    """
    checks = list_equivalent_checks(failure)

    def is_unrelated(assertion: AssertionResult) -> bool:
        return assertion.failure_key != failure.failure_key and assertion.check not in checks

    sorted_assertions = sorted(failed_assertions, key=is_unrelated)
    return "fails otherwise" if is_unrelated(sorted_assertions[0]) else "fails", sorted_assertions


def decide_passing_state(
    check: str, assertions: Iterable[AssertionResult], is_settled: bool
) -> ReplayState:
    """Return the state of a replay in which none of `assertions` failed.

    The state is "passes" if an assertion decided `check`, or if `is_settled` (no assertion is
    required), and otherwise "undecided".
    """
    is_decided = any(
        assertion.check == check and assertion.error_ratio is not None for assertion in assertions
    )
    return "passes" if is_decided or is_settled else "undecided"


def has_same_arguments(first: Case, second: Case) -> bool:
    """Return whether `first` and `second` agree in parameters, formats and use of weights."""
    names = first.params | second.params
    return (
        all(first.get_param(name) == second.get_param(name) for name in names)
        and (first.sample_weight is None) == (second.sample_weight is None)
        and first.forms == second.forms
    )


def replay_failure(
    subject: Subject,
    failure: Failure,
    saved_case: Case,
    counted_defects: Collection[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
) -> ReplayResult:
    """Run `saved_case` in a new process of `subject`, and return the ReplayResult of `failure`.

    A known defect counts as a failure only if it is `failure.defect` or in `counted_defects`.
    """
    profile = subject.profile
    case = adapt_case(saved_case, profile)
    if not profile.can_run(case):
        return ReplayResult("unsupported")
    subject.process.restart()
    result = run_case_with_retry(subject, case, select_replay_properties(case), timeout)
    if assertions := result.get_failures({failure.defect, *counted_defects}):
        state, sorted_assertions = match_saved_failure(failure, assertions)
        return ReplayResult(state, result, sorted_assertions)
    # A pass on a case that had to be adapted to the subject says nothing about the saved one.
    is_adapted = profile.exposes_estimator and not has_same_arguments(case, saved_case)
    properties = list_supported_properties(profile.features)
    if is_adapted or failure.check not in {property_.check for property_ in properties}:
        return ReplayResult("unsupported", result)
    ratios = result.error_ratios
    # A fit that was wrongly accepted leaves nothing to check once it is correctly rejected.
    is_rejected = "shapes" not in ratios and "valid-input" in ratios and not failure.details
    is_settled = is_rejected or failure.check in result.excused_checks
    return ReplayResult(decide_passing_state(failure.check, result.assertions, is_settled), result)


def replay_accepted_failure(
    subject: Subject, accepted: AcceptedFailure, counted_defects: Collection[str]
) -> str:
    """Replay `accepted` on `subject`, and return its state, or "fails worse" if its error grew.

    `counted_defects` are the known defects that count as failures. `--accept` applies `accepted`
    only if the state is "fails".
    """
    replay = replay_failure(subject, accepted.failure, accepted.case, counted_defects)
    if replay.state != "fails" or replay.case_result is None:
        return replay.state
    assertions = get_failed_assertions(replay.case_result, accepted.failure.failure_key)
    failures = [create_failure(assertion, subject.profile, seed=None) for assertion in assertions]
    # The file holds one of these assertions, and does not identify it across releases.
    is_worse = failures and all(exceeds_saved_error(new, accepted.failure) for new in failures)
    return "fails worse" if is_worse else "fails"
