"""The rows of `--data`, in the first representation that the model accepts."""

import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from compression import zstd
from pathlib import Path

from scipy import sparse

from ...errors import InconclusiveError
from .pandas_options import use_python_strings
from .schema import InputSchema
from .tables import Table, count_rows, take_rows

SAMPLE_ROW_COUNT = 20  # rows used to test whether the model accepts a candidate
FORMAT_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    OverflowError,
    EOFError,
    RecursionError,
    NotImplementedError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)


def read_data(
    path: Path,
    schema: InputSchema,
    drop_columns: Sequence[str],
    is_accepted: Callable[[Table], bool],
    max_rows: int | None = None,
) -> tuple[Table, list[str]]:
    """Return the rows in `path` without `drop_columns`, and notes on how they were parsed.

    The rows are in the first representation (array, DataFrame, etc.) whose sample satisfies
    `is_accepted`, or in the default representation if none does. Raises InconclusiveError if the
    file cannot be read, or does not match `schema`.

    The rows after the first `max_rows` of a CSV file are not read.
    """
    from .formats import generate_candidates  # imports pandas

    notes: list[str] = []
    candidates = translate_errors(
        path, generate_candidates(path, schema, drop_columns, notes, max_rows)
    )
    with use_python_strings():
        try:
            table = select_candidate(candidates, is_accepted)
        except MemoryError as error:
            raise InconclusiveError(
                f"{path}: out of memory; pass a file with fewer rows"
            ) from error
    return table, list(dict.fromkeys(notes))


def translate_errors(path: Path, candidates: Iterator[Table]) -> Iterator[Table]:
    """Yield `candidates`, and re-raise read errors as an InconclusiveError that names `path`.

    A candidate without rows is also an error.
    """
    try:
        for table in candidates:
            if not count_rows(table):
                raise InconclusiveError("the file has no rows")
            yield table
    except InconclusiveError as error:
        raise InconclusiveError(f"{path}: {error}") from error
    except (OSError, *FORMAT_ERRORS) as error:
        # A library's own message may quote a cell.
        reason = f"truncated or in an unexpected format ({type(error).__name__})"
        raise InconclusiveError(f"{path}: {getattr(error, 'strerror', None) or reason}") from error


def select_candidate(candidates: Iterator[Table], is_accepted: Callable[[Table], bool]) -> Table:
    """Return the first of `candidates` whose first SAMPLE_ROW_COUNT rows satisfy `is_accepted`.

    A sparse candidate is also tried as a dense array. Returns the first candidate if all fail.
    """
    first = None
    for table in candidates:
        first = table if first is None else first
        sample = take_rows(table, slice(SAMPLE_ROW_COUNT))
        if is_accepted(sample):
            return table
        if sparse.issparse(table) and is_accepted(sample.toarray()):
            return table.toarray()
    return first
