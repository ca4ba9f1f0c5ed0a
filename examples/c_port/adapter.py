"""The adapter for svc.c: `svc-conformance run --subject examples/c_port/adapter.py`."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np

OUTPUTS = ["ovo", "predict"]
KERNELS = ["linear", "poly", "rbf", "sigmoid"]  # in the order of svc.c's enum
PRECISION = "float64"

with tempfile.TemporaryDirectory() as directory:
    source_path = Path(__file__).with_name("svc.c")
    library_path = f"{directory}/svc.so"
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", source_path, "-o", library_path, "-lm"], check=True
    )
    library = ctypes.CDLL(library_path)


class Model(ctypes.Structure):
    _fields_ = (
        *((n, ctypes.c_int) for n in ("kernel", "degree", "n_classes", "n_features", "n_vectors")),
        *((n, ctypes.c_double) for n in ("gamma", "coef0")),
        *((n, ctypes.c_void_p) for n in ("n_support", "vectors", "dual_coef", "intercept")),
    )


def evaluate(model, queries):
    """Return the OUTPUTS of the fitted `model` on `queries`, as svc.c computes them."""
    n_classes = len(model.classes_)
    n_vectors, n_features = model.support_vectors_.shape
    sign = -1 if n_classes == 2 else 1  # with two classes, scikit-learn negates libsvm's signs
    arrays = [
        np.ascontiguousarray(model.n_support_, dtype=np.intc),
        np.ascontiguousarray(model.support_vectors_),
        np.ascontiguousarray(sign * model.dual_coef_),
        np.ascontiguousarray(sign * model.intercept_),
    ]
    int_fields = KERNELS.index(model.kernel), model.degree, n_classes, n_features, n_vectors
    c_model = Model(
        *int_fields, model._gamma, model.coef0, *(array.ctypes.data for array in arrays)
    )

    values = np.empty((len(queries), len(model.intercept_)))
    winners = [
        library.svc_evaluate(ctypes.byref(c_model), row.ctypes, row_values.ctypes)
        for row, row_values in zip(queries, values, strict=True)
    ]
    return {"ovo": -values[:, 0] if n_classes == 2 else values, "predict": model.classes_[winners]}
