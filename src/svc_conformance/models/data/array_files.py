"""Readers for NumPy, SciPy and libsvm files."""

import io
import re
from pathlib import Path

import numpy as np
from scipy import sparse

from ...errors import InconclusiveError
from .tables import Table
from .text_files import TextFile

LIBSVM_LINE = re.compile(
    r"[-+\d.,e]*(\s+qid:\d+)?(?P<features>(\s+\d+:[-+\w.]+)*)\s*", re.IGNORECASE
)


def read_numpy(path: Path) -> Table:
    """Return the array or sparse matrix in the `.npy` or `.npz` file `path`, without unpickling."""
    try:
        if path.suffix.lower() == ".npz":
            return read_npz(path)
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise InconclusiveError(
            "truncated, not a NumPy file, or an array of Python objects, which is never unpickled"
        ) from error


def read_npz(path: Path) -> Table:
    """Return the sparse matrix in the archive `path` as CSR, or else its only array.

    Of several arrays, the 2-D one is returned. Raises InconclusiveError unless it is unique.
    """
    with np.load(path, allow_pickle=False) as arrays:
        if "format" in arrays:
            stored = sparse.load_npz(path)
            if hasattr(stored, "check_format"):  # converting invalid indices can crash
                stored.check_format()
            return sparse.csr_array(stored)
        names = list(arrays)
        matrices = names if len(names) == 1 else [n for n in names if arrays[n].ndim == 2]
        if len(matrices) != 1:
            raise InconclusiveError(
                f"the archive contains {len(matrices)} matrices; save only the matrix of rows"
            )
        return arrays[matrices[0]]


def is_libsvm(head: str) -> bool:
    """Return whether `head`, the first lines of a file, has libsvm's `index:value` format.

    The first line that contains more than a label determines the result.
    """
    for line in head.splitlines():
        match = LIBSVM_LINE.fullmatch(line.partition("#")[0])
        if match is None or match["features"]:
            return match is not None
    return False


def read_libsvm(file: TextFile, n_features: int | None) -> Table:
    """Return the rows of the libsvm `file` as a CSR matrix with `n_features` columns.

    If `n_features` is None, the largest feature index determines it. Raises InconclusiveError
    unless exactly one of 0-based and 1-based indexing is consistent with `n_features`.
    """
    from sklearn.datasets import load_svmlight_file

    stream = io.BytesIO(file.read_text().encode())
    rows = load_svmlight_file(stream, zero_based=True, multilabel=True)[0]
    if not rows.nnz:
        return sparse.csr_array((rows.shape[0], n_features or 1))
    first = rows.indices.min()
    last = rows.shape[1] - 1
    n_features = n_features or (last if first else last + 1)
    bases = [base for base in (0, 1) if first >= base and last - base < n_features]
    if not bases:
        raise InconclusiveError(
            f"the largest feature index is {last}, but the model has {n_features} features"
        )
    if len(bases) > 1:
        tiny = f"{np.finfo(float).tiny:.0e}"  # a zero would not be stored
        raise InconclusiveError(
            "the feature indices are ambiguous: they could start from 0 or from 1; "
            f"add 0:{tiny} or {n_features}:{tiny} to a line"
        )
    arrays = rows.data, (rows.indices - bases[0]).astype("int32"), rows.indptr.astype("int32")
    return sparse.csr_array(arrays, (rows.shape[0], n_features))
