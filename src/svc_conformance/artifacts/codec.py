"""Lossless JSON encoding of arrays and cases, which preserves dtypes, -0.0, infinities and NaN."""

from contextlib import suppress
from itertools import chain
from math import isfinite
from typing import Any, Literal

import msgspec
import numpy as np
from scipy import sparse

from ..case import ARGUMENTS, Case
from ..remote.estimators import CALLABLES

MAX_DIMENSIONS = 4
MAX_SPARSE_COLUMNS = 2**31 - 1
# NumPy pads every string of an array to the longest, so a small file can describe a huge array.
SMALL_TEXT_CHARACTERS = 2**24  # up to this many characters, any padding is allowed
MAX_TEXT_CHARACTERS = 2**29
MAX_PADDING_FACTOR = 100
NUMERIC_DTYPES = frozenset(np.dtype(code).name for code in "?bhiqBHIQefdg")


class StoredArray(msgspec.Struct, omit_defaults=True):
    dtype: str
    values: list[Any]
    csr: tuple[list[int], list[int], int] | None = None  # if sparse: indices, indptr, n_columns
    # The other fields occur only in tables.
    is_tagged: bool = False  # a list among `values` is a type tag followed by its fields
    unit: Literal["s", "ms", "us", "ns"] | None = None  # `values` are ticks of this unit
    timezone: str | int | None = None  # an IANA key, or an offset from UTC in seconds
    categories: StoredArray | None = None  # `values` are codes into these
    ordered: bool = False
    label: tuple[Any] | None = None  # the encoded label, if the column's name does not give it
    is_index: bool = False  # a level of the index, and not a column


type StoredTable = StoredArray | list[tuple[str, StoredArray]]  # or columns by name


class StoredCase(msgspec.Struct):
    estimator: str
    params: dict[str, Any]
    X: StoredArray
    y: StoredArray
    queries: StoredArray
    sample_weight: StoredArray | None
    forms: dict[str, tuple[str, ...]]
    probes: tuple[str, ...]


def convert_to_jsonable(value: Any) -> Any:
    """Return `value` as JSON data, with infinities and NaN as strings that `float` parses."""
    if isinstance(value, np.ndarray) and (value.dtype.kind != "f" or np.isfinite(value).all()):
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [convert_to_jsonable(item) for item in value]
    return repr(value) if isinstance(value, float) and not isfinite(value) else value


def store_array(array: Any) -> StoredArray:
    if sparse.issparse(array):
        structure = array.indices.tolist(), array.indptr.tolist(), array.shape[1]
        return StoredArray(array.dtype.name, convert_to_jsonable(array.data), structure)
    return StoredArray(
        "str" if array.dtype.kind == "U" else array.dtype.name, convert_to_jsonable(array)
    )


def flatten_values(values: list[Any]) -> list[Any]:
    """Return the entries of the nested list `values`, which must be rectangular."""
    for _ in range(MAX_DIMENSIONS):
        entry_types = set(map(type, values))
        if list not in entry_types:
            return values
        if entry_types != {list} or len(set(map(len, values))) > 1:
            raise ValueError("the rows of an array differ in length")
        values = list(chain.from_iterable(values))
    raise ValueError(f"an array has more than {MAX_DIMENSIONS} dimensions")


def validate_strings(strings: list[Any]) -> None:
    """Raise ValueError if `strings` has a non-string, or would make too large an array.

    NumPy pads each entry to the longest, so the size limit applies to the padded length.
    """
    if not set(map(type, strings)) <= {str}:
        raise ValueError("an array of type 'str' holds an entry that is not a string")
    max_length = max(map(len, strings), default=0)
    unpadded_size = sum(map(len, strings)) + len(strings)
    limit = min(MAX_TEXT_CHARACTERS, max(SMALL_TEXT_CHARACTERS, MAX_PADDING_FACTOR * unpadded_size))
    if max_length * len(strings) > limit:
        raise ValueError(
            f"{len(strings):,} strings, padded to the longest of {max_length:,} characters, "
            f"exceed the limit of {limit:,} characters"
        )


def load_dense_array(dtype: str, values: list[Any]) -> Any:
    if dtype != "str" and dtype not in NUMERIC_DTYPES:
        raise ValueError(f"an array cannot have the type {dtype[:40]!r}")
    entries = flatten_values(values)
    if dtype == "str":
        validate_strings(entries)
        return np.array(values, str)
    # NumPy would truncate a fraction to an integer, and take any string for True.
    entry_types = {bool, int, float, str} if dtype.startswith("float") else {bool, int}
    if set(map(type, entries)) <= entry_types:
        with suppress(ValueError, OverflowError):  # NumPy's message would quote the entry
            return np.array(values, dtype)
    raise ValueError(f"an array of type {dtype!r} holds an entry of another type or range")


def load_array(stored: StoredArray) -> Any:
    """Return `stored` as an ndarray or a CSR array.

    Raises ValueError if `stored` is corrupt or exceeds a size limit.
    """
    values = load_dense_array(stored.dtype, stored.values)
    if stored.csr is None:
        return values
    indices, indptr, column_count = stored.csr
    if not 0 <= column_count <= MAX_SPARSE_COLUMNS:
        raise ValueError(f"a sparse matrix must have 0 to {MAX_SPARSE_COLUMNS:,} columns")
    if stored.dtype == "str" or not indptr or indptr[-1] != len(values) or indptr != sorted(indptr):
        raise ValueError("the entries of a sparse matrix do not match its type or its `indptr`")
    structure = load_dense_array("int32", indices), load_dense_array("int32", indptr)
    matrix = sparse.csr_array((values, *structure), shape=(len(indptr) - 1, column_count))
    matrix.check_format()
    return matrix


def store_case(case: Case) -> StoredCase:
    params = {}
    for name in case.params:
        value = case.get_param(name)
        # The keys of a JSON object are strings, so `class_weight` is stored as a list of pairs.
        params[name] = convert_to_jsonable(list(value.items()) if type(value) is dict else value)
    return StoredCase(
        estimator=case.estimator,
        params=params,
        X=store_array(case.X),
        y=store_array(case.y),
        queries=store_array(case.queries),
        sample_weight=None if case.sample_weight is None else store_array(case.sample_weight),
        forms=case.forms,
        probes=case.probes,
    )


def load_case(stored: StoredCase) -> Case:
    fields = msgspec.structs.asdict(stored)
    if any(fields[name] and fields[name].csr for name in ARGUMENTS):
        raise ValueError("a case holds dense values; its forms make them sparse")
    arrays = {name: load_array(fields[name]) for name in ARGUMENTS if fields[name]}
    params: dict[str, Any] = {
        name: dict(value) if type(value) is list else value for name, value in stored.params.items()
    }
    if params.get("C") == "inf":
        params["C"] = np.inf
    if isinstance(params.get("kernel"), str):
        params["kernel"] = CALLABLES.get(params["kernel"], params["kernel"])
    fields.update(arrays, params=params)
    return Case(**fields)
