"""Compare the reference, bound included, with `SVC.decision_function`, on one thread each."""

from functools import partial
from itertools import product

import numpy as np
from sklearn.svm import SVC
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.timing import measure_interleaved
from svc_conformance import reference

VECTOR_COUNT = 2500
QUERY_COUNT = 5000


def measure_speedup(kernel, n_features, n_classes):
    """Return a table cell with the reference's speedup over scikit-learn, and its time in seconds.

    The model is an SVC with `kernel`, `n_features` and `n_classes`.
    """
    rng = np.random.default_rng(0)
    X = rng.standard_normal((VECTOR_COUNT, n_features))
    queries = rng.standard_normal((QUERY_COUNT, n_features))
    if kernel == "precomputed":
        queries = queries @ X.T
        X = X @ X.T
    # Labels that ignore the data, and a tiny C, make every row a support vector.
    svc = SVC(kernel=kernel, C=1e-6).fit(X, np.arange(VECTOR_COUNT) % n_classes)
    assert len(svc.support_) == VECTOR_COUNT
    svc_seconds, reference_seconds = measure_interleaved(
        partial(svc.decision_function, queries),
        partial(reference.decision_function, reference.from_estimator(svc, X), queries),
    )
    return f"{svc_seconds / reference_seconds:.1f}x ({reference_seconds:.2f} s)"


if __name__ == "__main__":
    sizes = list(product([20, 200], [2, 10]))
    with threadpool_limits(1):
        kernels = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
        rows = [[kernel, *(measure_speedup(kernel, *size) for size in sizes)] for kernel in kernels]
    headers = [f"{n_features} features, {n_classes} classes" for n_features, n_classes in sizes]
    print(tabulate(rows, ["kernel", *headers], "github"))
