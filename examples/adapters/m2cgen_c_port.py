# /// script
# dependencies = ["m2cgen==0.10.0", "scikit-learn==1.10.0"]
# ///
"""An adapter for the C code that m2cgen generates."""

import ctypes
import sys
from importlib.metadata import version

import m2cgen
import numpy as np
from compiled import compile_library

NAME = "m2cgen in C"
VERSIONS = {"m2cgen": version("m2cgen")}
OUTPUTS = ["ovo"]  # whatever the model's decision_function_shape

sys.setrecursionlimit(20_000)  # m2cgen recurses once for each term of a sum


def evaluate(model, queries):
    """Compile `model` to C, and return its one-vs-one decision values on `queries`."""
    score = compile_library(m2cgen.export_to_c(model)).score
    if len(model.classes_) == 2:
        score.restype = ctypes.c_double
        return {"ovo": np.array([score(row.ctypes) for row in queries])}
    values = np.empty((len(queries), len(model.intercept_)))
    for row, row_values in zip(queries, values, strict=True):
        score(row.ctypes, row_values.ctypes)
    return {"ovo": values}
