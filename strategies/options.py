"""The options that vary between cases, each with its levels and their relative frequencies."""

from itertools import product
from typing import Any

from ..reference.kernels import KERNEL_NAMES

type Options = dict[str, Any]  # a level for each option, and a kernel, container and dtype

KERNELS = (*KERNEL_NAMES, "callable")
# scikit-learn documents that it takes no sparse precomputed kernel.
SETUPS = [
    setup for setup in product(KERNELS, ["dense", "sparse"]) if setup != ("precomputed", "sparse")
]

LAYOUTS = {
    "": 11,
    **dict.fromkeys(["as_list", "fortran", "strided", "backwards", "read_only", "as_pandas"], 3),
    **dict.fromkeys(["fortran read_only", "byte_swapped", "as_objects"], 1),
}
MATRIX_LAYOUTS = LAYOUTS | {"as_mixed_pandas": 2, "as_numbered_pandas": 1, "as_documents": 2}
SPARSE_FORMATS = {
    **dict.fromkeys(["csr_matrix", "csr_array"], 11),
    **dict.fromkeys(["csc_matrix", "csc_array", "coo_matrix", "coo_array"], 3),
    **dict.fromkeys(["lil_matrix", "csr_matrix read_only", "csr_array read_only"], 1),
}
NONCANONICAL_STORAGE = {
    "": 20,
    "stored_zeros": 6,
    "unsorted": 7,
    "stored_zeros unsorted": 2,
    "duplicates": 2,
}

# The level None omits the parameter.
LEVELS: dict[str, dict[Any, int]] = {
    "estimator": {"SVC": 19, "NuSVC": 18},
    "gamma": {"fitting": 9, "scale": 8, "auto": 6, None: 5, "any": 3, "wide": 4, "zero": 2},
    "coef0": {None: 10, "zero": 1, "positive": 11, "negative": 11, "tiny": 2, "large": 2},
    "degree": {None: 6, 0: 3, 1: 4, 2: 9, 3: 2, 4: 3, 5: 4, 6: 1, 7: 2, "high": 3},
    "shape": {None: 9, "ovo": 12, "ovr": 5, "break_ties": 11},
    "strength": {"fitting": 23, "round": 8, "tiny": 2, "huge": 2, "limit": 1, "beyond": 1},
    "tol": {None: 16, 0.03: 2, 1e-4: 3, 1e-5: 3, 1e-7: 5, 1e-9: 4, 1e-12: 3, "huge": 1},
    "max_iter": {None: 14, "ample": 20, "few": 2, 0: 1},
    "shrinking": {None: 24, False: 11, True: 2},
    "cache_size": {None: 26, "tiny": 7, "other": 4},
    "verbose": {None: 36, True: 1},
    "probability": {None: 24, True: 12, False: 1},
    "random_state": {0: 10, 1: 7, 2**32 - 1: 6, "any": 14},
    "sample_weight": {
        None: 21,
        **dict.fromkeys(["fractions", "float32", "whole", "equal", "normalised"], 2),
        **dict.fromkeys(["by class", "spread", "scaled"], 2),
    },
    "odd weights": {None: 22, "zeros": 4, "last zeros": 6, "weightless class": 2, "outlier": 3},
    "class_weight": {
        None: 22,
        "balanced": 5,
        "all": 4,
        "some": 3,
        "absent": 1,
        "extreme": 1,
        "zero": 1,
    },
    "labels": {
        "as given": 5,
        **dict.fromkeys(["from one", "odd", "negative", "scattered", "past 2**53", "floats"], 3),
        **dict.fromkeys(["narrow", "booleans", "words"], 3),
        **dict.fromkeys(["blanks", "numbered words"], 2),
        "digits": 1,
    },
    "query count": {None: 26, "rows": 4, "features": 3, "classes": 1, "pairs": 2, "X itself": 1},
    "X layout": MATRIX_LAYOUTS,
    "X format": SPARSE_FORMATS,
    "X quirks": NONCANONICAL_STORAGE,
    "queries layout": MATRIX_LAYOUTS | {"as X": 9},
    "queries format": SPARSE_FORMATS | {"dense": 12},
    "queries quirks": NONCANONICAL_STORAGE,
    "queries dtype": {"as X": 18, "float64": 11, "float32": 4, "integer": 4},
    "y layout": LAYOUTS | {"as_column": 2, "as_categories": 3},
    "weight layout": LAYOUTS | {"strided": 1, "backwards": 1},
    "scalars": {"": 27, "numpy_scalars": 5, "narrow_scalars": 5},
    "settings": {"default": 29, "all": 4, "some": 4},
}

# The first level of each option, which gives an ordinary case.
DEFAULT_OPTIONS: Options = {name: next(iter(levels)) for name, levels in LEVELS.items()}
