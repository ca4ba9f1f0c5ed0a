"""An explanation as sections of sentences and tables, which the text and HTML forms both show."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .comparison import Comparison
from .trace import SvcTrace
from .verdict import Verdict

MAX_NAME_LENGTH = 40
COMPARISON_HEADERS = ["subject", "error", "bound"]


class Row(NamedTuple):
    cells: list[str]
    mark: str = ""  # such as "closest"
    departs: bool = False


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[Row]
    name_count: int = 1  # the leading columns that hold names. The others hold numbers
    extra_rows: list[Row] = field(default_factory=list)  # shown only in HTML


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[str | Table]  # a string is a paragraph
    figure: Literal["", "regions", "contributions", "pair matrix"] = ""
    is_first_departure: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    introduction: list[str]
    sections: list[Section]
    notes: list[str]
    verdict: Verdict
    svc: SvcTrace | None  # the SVC that the figures show


def format_name(name: Any) -> str:
    """Return a label or a feature `name` as short printable text."""
    text = str(name)
    if not (text.isprintable() and text.strip()):
        text = repr(text)
    half = MAX_NAME_LENGTH // 2 - 2
    return text if len(text) <= MAX_NAME_LENGTH else f"{text[:half]}...{text[-half:]}"


def format_number(value: Any, digits: int = 9) -> str:
    """Return `value` with at most `digits` significant digits, and no negative zero."""
    return f"{value + 0.0:.{digits}g}"


def format_conjunction(names: list[str], max_count: int = 8) -> str:
    """Return `names` joined for use in a sentence. Names beyond `max_count` are only counted."""
    if len(names) > max_count:
        names = [*names[:max_count], f"{len(names) - max_count} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def list_comparison_headers(comparison: Comparison | None) -> list[str]:
    return COMPARISON_HEADERS if comparison and not comparison.error else []


def create_compared_row(
    cells: list[str], comparison: Comparison | None, index: int, mark: str = ""
) -> Row:
    """Return a row of `cells`, followed by the subject's value at `index` in `comparison`."""
    if comparison is None or comparison.error:
        return Row(cells, mark)
    observed = float(comparison.observed[index])
    error = abs(observed - float(comparison.expected[index]))
    bound = "none" if comparison.is_undecided[index] else format_number(comparison.bound[index], 2)
    cells = [*cells, format_number(observed), format_number(error, 2), bound]
    return Row(cells, mark, bool(comparison.departs[index]))


def list_comparison_remarks(comparison: Comparison | None) -> list[str]:
    """Return the error and the remark of `comparison`, as notes for its table.

    If `comparison` is None, the only note says that the step is not compared.
    """
    if comparison is None:
        return ["The subject's values of this step are not compared."]
    error = comparison.error and f"The subject gives no values: {comparison.error}."
    return list(filter(None, [error, comparison.remark]))
