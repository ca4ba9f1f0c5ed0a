"""The failure file: a failed assertion, the subject, and the input that reproduces it."""

import shlex
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

import msgspec
import numpy as np

from ..case import Case
from ..checks.assertions import AssertionResult, compute_error_ratios
from ..checks.registry import PROPERTIES, load_properties
from ..errors import InconclusiveError, format_one_line
from ..expressions.expression import get_value
from ..expressions.programs import get_display_path
from ..expressions.rendering import render_expression
from ..subjects.capabilities import Profile
from ..validation import find_validation_error
from .acceptance_record import Scopes
from .codec import StoredArray, StoredCase, StoredTable, convert_to_jsonable, load_case
from .files import MAX_REASON_LENGTH, format_error_reason, read_versioned_json

VERSION = 1
MAX_BYTES = 50 * 10**6  # a shrunk case takes a few kilobytes, and the largest drawn one 25 MB
MAX_STORED_ENTRIES = 24  # a result with more entries is reduced to its worst entry
MAX_TEXT_LENGTH = 10_000
# Limits on `observed`, `expected` and the parameters.
MAX_VALUE_DEPTH = 8
MAX_VALUE_ENTRIES = 100_000

type Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH)]


class ModelQuery(msgspec.Struct):
    """The rows on which a user's saved model fails."""

    file: Text  # the model's file name, for display only: `replay` takes the model from --model
    sha256: Text
    part: Text  # the nested SVC that was queried, or empty for the whole model
    rows: StoredTable
    baseline: StoredArray | None = None  # the baseline's output, if the failure is a difference
    estimator: Text = ""  # its path in the file, or empty for the first that contains an SVC
    # Against `baseline`, if more than rounding is allowed.
    tolerance: Annotated[float, msgspec.Meta(ge=0, le=1e308)] = 0.0
    output_range: tuple[float, float] | None = None  # of a regressor, which `tolerance` scales


class Failure(msgspec.Struct, kw_only=True):
    format: str = "svc-conformance failure"
    version: int = VERSION
    check: Text
    what: Text  # the source of the observed expression
    cause: Text
    defect: Text
    at: Annotated[list[int], msgspec.Meta(max_length=64)]  # the index of the worst entry
    observed: Any
    expected: Any
    bound: float | None
    hint: Text = ""
    seed: int | None
    subject: Text
    versions: Annotated[dict[Text, Text], msgspec.Meta(max_length=1000)]
    platform: Text
    case: StoredCase | None = None
    model: ModelQuery | None = None
    # The message's lines for a plain assertion, which replace `what`, `observed` and `expected`.
    details: list[str] | msgspec.UnsetType = msgspec.UNSET
    # For each property of the case that came from `--properties`, its file. It is never executed.
    properties: dict[Text, Text] | msgspec.UnsetType = msgspec.UNSET
    # Only read: files of earlier releases hold here what is now in the acceptance record.
    scopes: Scopes | msgspec.UnsetType = msgspec.UNSET

    @property
    def failure_key(self) -> tuple[str, str]:
        return ("known", self.defect) if self.defect else (self.check, self.cause)


@np.errstate(all="ignore")
def find_worst_entry(assertion: AssertionResult) -> tuple[int, ...]:
    """Return the index of the largest error in `assertion`, or () if no entry is comparable."""
    observed = assertion.observed.value
    expected = get_value(assertion.expected)
    if assertion.call_error or np.shape(observed) != np.shape(expected) or type(observed) is tuple:
        return ()
    if assertion.bound is None:
        mismatch_mask = np.not_equal(np.array(observed, object), np.array(expected, object))
        errors = np.asarray(mismatch_mask & ~np.asarray(assertion.exempt_mask))
    else:
        errors = np.asarray(compute_error_ratios(observed, expected, assertion.bound))
    return tuple(map(int, np.unravel_index(errors.argmax(), errors.shape))) if errors.size else ()


def create_failure(assertion: AssertionResult, profile: Profile, **details: Any) -> Failure:
    """Return the Failure record of the failed `assertion`. `details` are additional fields."""
    index = find_worst_entry(assertion)
    observed = assertion.call_error.message if assertion.call_error else assertion.observed.value
    bound = None
    if assertion.bound is not None:
        bound = float(np.broadcast_to(assertion.bound, np.shape(observed))[index])

    def summarize_value(value: Any) -> Any:
        if np.size(value) <= MAX_STORED_ENTRIES:
            return convert_to_jsonable(value)
        return convert_to_jsonable(value[index]) if index else f"an array of shape {value.shape}"

    what = shorten(render_expression(assertion.observed), 150, placeholder=" ...")
    if assertion.plain:
        what = assertion.plain.location
        details["details"] = [
            f"  {'' if index else label:10}{line}"
            for label, lines in assertion.plain.sections.items()
            for index, line in enumerate(lines)
        ]
    if case := details.get("case"):
        probes = [PROPERTIES[probe] for probe in case.probes]
        paths = {probe.id: Path(probe.path) for probe in probes if probe.is_external}
        details["properties"] = {
            name: get_display_path(path) for name, path in paths.items()
        } or msgspec.UNSET
    return Failure(
        check=assertion.check,
        what=what,
        cause=assertion.cause,
        defect=assertion.defect,
        at=list(index),
        observed=summarize_value(observed),
        expected=summarize_value(get_value(assertion.expected)),
        bound=bound,
        subject=profile.name,
        versions=profile.versions,
        platform=profile.platform,
        **details,
    )


def validate_value_size(name: str, value: Any) -> None:
    """Raise ValueError if the JSON `value` exceeds MAX_VALUE_DEPTH or MAX_VALUE_ENTRIES.

    `name` identifies the field in the error message. The traversal uses no recursion.
    """
    level = [value]
    entry_count = 0
    for _ in range(MAX_VALUE_DEPTH + 1):
        children: list[Any] = []
        for item in level:
            if isinstance(item, list | dict):
                entry_count += len(item)
                if entry_count > MAX_VALUE_ENTRIES:
                    raise ValueError(f"{name} is limited to {MAX_VALUE_ENTRIES:,} entries")
                children += item.values() if isinstance(item, dict) else item
        if not (level := children):
            return
    raise ValueError(f"{name} is limited to {MAX_VALUE_DEPTH} levels of nesting")


def validate_probes(probes: tuple[str, ...]) -> None:
    property_ids = {property_.id for property_ in load_properties()}
    if len(probes) > len(property_ids):
        raise ValueError(f"probes is limited to {len(property_ids)} names")
    if unknown := [probe for probe in probes if probe not in property_ids]:
        raise ValueError(f"unknown probe {unknown[0]!r}")


def require_external_properties(path: Path, failure: Failure) -> None:
    """Raise InconclusiveError if `failure`, from `path`, needs a property that is not loaded."""
    for property_id, file in (failure.properties or {}).items():
        if property_id not in PROPERTIES:
            raise InconclusiveError(
                f"{path}: it needs the property {property_id[:MAX_REASON_LENGTH]!r}: "
                f"add --properties {format_one_line(shlex.quote(file))[:MAX_REASON_LENGTH]}"
            )


def load_failure(path: Path) -> tuple[Failure, Case | None]:
    """Return the failure saved at `path` and its case, which is None for a saved model's failure.

    Raises InconclusiveError if the file is unreadable or invalid.
    """
    failure = read_versioned_json(path, "failure", VERSION, Failure, MAX_BYTES)
    require_external_properties(path, failure)
    try:
        validate_value_size("observed", failure.observed)
        validate_value_size("expected", failure.expected)
        if failure.case is not None:
            validate_value_size("params", failure.case.params)
            validate_probes(failure.case.probes)
            case = load_case(failure.case)
            if reason := find_validation_error(case):
                raise ValueError(reason)
            return failure, case
        if failure.model is None:
            raise ValueError("it holds no case")
        return failure, None
    except (ValueError, TypeError, OverflowError) as error:
        raise InconclusiveError(
            f"{path}: corrupt failure ({format_error_reason(error)})"
        ) from error
