"""The array types of the reference, and conversions to them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Matrix = NDArray[np.float64]
type Vector = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Labels = NDArray[Any]
type Rows = Any  # a Matrix or a SciPy sparse matrix, one sample per row


def to_dense(array: Any) -> Matrix:
    """Return `array`, an array-like or a sparse matrix, as a dense float64 array."""
    return np.asarray(array.toarray() if hasattr(array, "nnz") else array, dtype=np.float64)


def to_rows(array: Any) -> Rows:
    """Return `array` as float64: a CSR copy with duplicates summed if sparse, else an ndarray."""
    if not sparse.issparse(array):
        return to_dense(array)
    rows = sparse.csr_array(array, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    return rows
