"""The dtype kinds and dimensions that a subject's result needs before the suite computes with it.

These hold under every known defect. The sizes, which some defects change, are in
`RemoteEstimator.shapes`.
"""

from typing import Any

import numpy as np
from scipy import sparse

from ..remote.estimators import to_ndarray

NUMERIC_KINDS = "iuf"
LABEL_KINDS = "biufSUMmO"

# By the result's name: its allowed values of `dtype.kind`, and of `ndim`.
FORMATS: dict[str, tuple[str, tuple[int, ...]]] = {
    "classes_": (LABEL_KINDS, (1,)),
    "class_weight_": (NUMERIC_KINDS, (1,)),
    "support_": ("i", (1,)),
    "support_vectors_": (NUMERIC_KINDS, (1, 2)),  # it is any empty array for a precomputed kernel
    "n_support_": ("i", (1,)),
    "dual_coef_": (NUMERIC_KINDS, (2,)),
    "intercept_": (NUMERIC_KINDS, (1,)),
    "coef_": (NUMERIC_KINDS, (2,)),
    "probA_": (NUMERIC_KINDS, (1,)),
    "probB_": (NUMERIC_KINDS, (1,)),
    "fit_status_": ("b" + NUMERIC_KINDS, (0,)),
    "n_iter_": ("i", (1,)),
    "shape_fit_": (NUMERIC_KINDS, (1,)),
    "n_features_in_": (NUMERIC_KINDS, (0,)),
    "feature_names_in_": ("U", (1,)),
    # An output that loses an axis for a single row is left to the check that compares it.
    **dict.fromkeys(["ovo", "ovr", "proba", "log_proba", "score"], (NUMERIC_KINDS, (0, 1, 2))),
    **dict.fromkeys(["predict", "break_ties"], (LABEL_KINDS, (0, 1, 2))),
}


def find_format_error(
    value: Any, dtype_kinds: str, ndims: tuple[int, ...], size: int | None = None
) -> str:
    """Return a message on how `value` violates `dtype_kinds`, `ndims` or `size`, or "" if valid."""
    is_array = type(value) is np.ndarray and value.dtype != object
    array = value if is_array or sparse.issparse(value) else to_ndarray(value)
    if array is None or isinstance(value, dict):
        return f"{type(value).__name__}, expected an array"
    if array.dtype.kind not in dtype_kinds:
        return f"dtype {array.dtype}, expected a dtype.kind in {dtype_kinds!r}"
    if array.ndim not in ndims:
        return f"shape {array.shape}, expected ndim in {ndims}"
    if size is not None and np.size(array) != size:
        return f"shape {array.shape}, expected {size} entries"
    return ""
