"""The formats in which callers pass an array. Each step changes the format and keeps the values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse


class Document(str):
    """A row written as text, which only a callable kernel can read."""


def is_document_list(value: Any) -> bool:
    return isinstance(value, list) and isinstance(value[0], Document)


def as_array(value: Any) -> Any:
    """Return `value`, which may be in any of this module's formats, as a dense ndarray."""
    if is_document_list(value):
        return np.array([list(map(float, row.split())) for row in value])
    return value.toarray() if sparse.issparse(value) else np.asarray(value)


def as_list(array: Any) -> Any:
    return array.tolist()


def as_documents(array: Any) -> Any:
    return [Document(" ".join(map(repr, row))) for row in array.astype(float).tolist()]


def as_objects(array: Any) -> Any:
    return array.astype(object)


def as_column(array: Any) -> Any:
    return array[:, None]


def as_pandas(array: Any) -> Any:
    """Return `array` as a Series or DataFrame with an unsorted index, which must be ignored."""
    import pandas

    index = np.arange(len(array))[::-1]
    if array.ndim == 1:
        return pandas.Series(array, index=np.roll(index, 1))
    return pandas.DataFrame(array, index=index, columns=[f"x{-i}" for i in range(array.shape[1])])


def as_mixed_pandas(array: Any) -> Any:
    """Return `array` as a DataFrame, with each column cast to bool or int64 if that is exact."""
    import pandas

    frame = as_pandas(array)
    is_integer = (np.abs(array.astype(float)) < 2**31).all(axis=0) & (array % 1 == 0).all(axis=0)
    is_boolean = ((array == 0) | (array == 1)).all(axis=0)
    groups = [(is_boolean, "bool"), (is_integer & ~is_boolean, "int64"), (~is_integer, array.dtype)]
    blocks = [
        pandas.DataFrame(array[:, mask].astype(dtype), frame.index, frame.columns[mask])
        for mask, dtype in groups
        if mask.any()
    ]
    return pandas.concat(blocks, axis=1)[frame.columns]


def as_numbered_pandas(array: Any) -> Any:
    """Return `array` as a DataFrame with descending integer labels, which are not feature names."""
    return as_pandas(array).rename(columns=lambda name: int(name[1:]) + array.shape[1] - 1)


def as_categories(array: Any) -> Any:
    """Return `array` as a categorical Series whose categories are in descending order."""
    import pandas

    return pandas.Series(pandas.Categorical(array, categories=np.unique(array)[::-1]))


def as_fortran_order(array: Any) -> Any:
    return np.asfortranarray(array)


def as_strided_view(array: Any) -> Any:
    return np.stack([array, np.zeros_like(array)], axis=-1)[..., 0]


def as_negative_stride_view(array: Any) -> Any:
    return array[::-1].copy()[::-1]


def as_byte_swapped(array: Any) -> Any:
    return array.astype(array.dtype.newbyteorder())


def mark_read_only(array: Any) -> Any:
    """Return `array`, dense or sparse, after making its buffers read-only in place."""
    for buffer in vars(array).values() if sparse.issparse(array) else [array]:
        if isinstance(buffer, np.ndarray):
            buffer.flags.writeable = False
    return array


def store_explicit_zeros(array: Any) -> Any:
    """Return a COO matrix that also stores the zeros of `array` in a checkerboard pattern."""
    rows, columns = np.nonzero((array != 0) | (np.indices(array.shape).sum(axis=0) % 2 == 0))
    indices = rows.astype("i4"), columns.astype("i4")
    return sparse.coo_matrix((array[rows, columns], indices), shape=array.shape)


def split_into_duplicates(array: Any) -> Any:
    """Return a COO matrix that stores each entry of `array` as two halves."""
    matrix = sparse.coo_matrix(array)
    indices = matrix.row.repeat(2), matrix.col.repeat(2)
    return sparse.coo_matrix((matrix.data.repeat(2) / 2, indices), shape=matrix.shape)


def reverse_stored_entries(array: Any) -> Any:
    """Return a COO matrix that stores the entries of `array` in reverse order."""
    matrix = sparse.coo_matrix(array)
    indices = matrix.row[::-1].copy(), matrix.col[::-1].copy()
    return sparse.coo_matrix((matrix.data[::-1].copy(), indices), shape=matrix.shape)


def to_compressed(array: Any, class_name: str) -> Any:
    """Return `array` as the CSR or CSC class `class_name`, such as "csr_matrix".

    Unlike SciPy's conversions, this neither sorts nor sums the entries.
    """
    matrix = sparse.coo_matrix(array)
    axis = 0 if "csr" in class_name else 1
    major, minor = (matrix.row, matrix.col) if axis == 0 else (matrix.col, matrix.row)
    order = major.argsort(kind="mergesort")
    indptr = np.searchsorted(major[order], np.arange(matrix.shape[axis] + 1)).astype("i4")
    sparse_class = getattr(sparse, class_name)
    return sparse_class((matrix.data[order], minor[order], indptr), shape=matrix.shape)


def as_numpy_scalars(params: dict[str, Any]) -> dict[str, Any]:
    """Return `params` with numbers as NumPy scalars, as a grid built with NumPy yields them."""
    return {
        name: np.array(value)[()] if isinstance(value, (int, float)) else value
        for name, value in params.items()
    }


def as_32_bit_scalars(params: dict[str, Any]) -> dict[str, Any]:
    """Return `params` with each number cast to int32 or float32 if the cast is exact."""

    def downcast_scalar(value: Any) -> Any:
        if type(value) is int:
            return np.int32(value) if value < 2**31 else value
        is_exact = type(value) is float and float(np.float32(value)) == value
        return np.float32(value) if is_exact else value

    return {name: downcast_scalar(value) for name, value in params.items()}


# Non-default values of scikit-learn's global settings. None of them may change a result.
SETTINGS = {
    "assume_finite": True,
    "skip_parameter_validation": True,
    "working_memory": 2.0**-15,
    "sparse_interface": "sparray",
    "enable_metadata_routing": True,
    "transform_output": "pandas",
}


def select_settings(names: Sequence[str]) -> dict[str, Any]:
    """Return the entries of SETTINGS that are in `names` and that this release supports."""
    from inspect import signature

    from sklearn import set_config

    return {name: SETTINGS[name] for name in names if name in signature(set_config).parameters}


# The keys are ids, which failure files store.
SCALAR_STEPS = {"numpy_scalars": as_numpy_scalars, "narrow_scalars": as_32_bit_scalars}
STEPS: dict[str, Callable[[Any], Any]] = {
    "stored_zeros": store_explicit_zeros,
    "duplicates": split_into_duplicates,
    "unsorted": reverse_stored_entries,
    "fortran": as_fortran_order,
    "strided": as_strided_view,
    "backwards": as_negative_stride_view,
    "byte_swapped": as_byte_swapped,
    "read_only": mark_read_only,
    "as_list": as_list,
    "as_documents": as_documents,
    "as_objects": as_objects,
    "as_column": as_column,
    "as_pandas": as_pandas,
    "as_mixed_pandas": as_mixed_pandas,
    "as_numbered_pandas": as_numbered_pandas,
    "as_categories": as_categories,
}
NAMED_FRAME_STEPS = {"as_pandas", "as_mixed_pandas"}
PANDAS_STEPS = {*NAMED_FRAME_STEPS, "as_numbered_pandas", "as_categories"}
NONCANONICAL_STEPS = {"stored_zeros", "duplicates", "unsorted"}
LAYOUT_STEPS = {"fortran", "strided", "backwards", "byte_swapped", "read_only"}
SPARSE_CONTAINERS = [
    sparse_format + suffix
    for sparse_format in ("csr", "csc", "coo", "lil")
    for suffix in ("_matrix", "_array")
]


def convert_like(original: Any, values: Any) -> Any:
    """Return the ndarray `values` in the same type of container as `original`."""
    if sparse.issparse(original):
        return type(original)(values)
    if isinstance(original, list):
        return as_documents(values) if is_document_list(original) else values.tolist()
    return as_pandas(values) if hasattr(original, "columns") else values
