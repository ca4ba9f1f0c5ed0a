"""The reference reproduces a published walk-through, to its printed digits."""

import pytest

from svc_conformance import reference

# One worker runs all of these tests, since they share an import that takes a second.
pytestmark = [pytest.mark.xdist_group("worked"), pytest.mark.omit_from_smoke]

PUBLISHED_OVO = """
 4.26630481e-04  1.15984298e-11 -9.09090910e-02  1.45700034e-09  1.00000000e-01
 1.00000000e-01  3.20884059e-10 -1.00000000e+00 -9.09094941e-02 -3.93785796e-04
-9.09090910e-02 -3.65702293e-04  9.95395590e-02  9.95395438e-02 -3.93785411e-04
-1.00039376e+00 -9.09093704e-02 -9.09090918e-02  1.54111940e-09  1.00000000e-01
 1.00000000e-01  3.12410279e-10 -1.00000000e+00 -9.09091250e-02  9.09090909e-02
 1.81818182e-01  1.81818182e-01  9.09090922e-02 -9.09090904e-01  4.36981889e-09
 9.99999994e-02  9.99999983e-02  1.11681132e-10 -1.00000000e+00 -9.09090851e-02
-4.46671502e-09 -1.00000006e-01 -9.99414063e-01 -1.81818177e-01 -9.99999995e-02
-9.99414063e-01 -1.81818177e-01 -1.00000000e+00 -9.09090851e-02  9.09090915e-01
"""
PUBLISHED_OVR = """5.83489857 1.83461706 4.83489581 7.97222223 3.83489343
-0.21688867 0.78311133 2.83489581 9.29938003 6.97222241"""


def format_first_decision_row(n_rows, n_classes, shape, format_spec):
    """Return the reference's decision values for the first row of the published example's data.

    The data has `n_rows` rows and `n_classes` classes. `shape` is "ovo" or "ovr", and each value is
    formatted with `format_spec`.
    """
    from sklearn.datasets import make_classification  # here, as it takes a second
    from sklearn.svm import SVC

    X, y = make_classification(n_rows, 20, n_informative=15, n_classes=n_classes, random_state=42)
    model = reference.from_estimator(SVC(kernel="rbf", gamma=0.3).fit(X, y))
    values = reference.decision_function(model, X[:1], shape).value
    return [format(value, format_spec) for value in values.flat]


def test_worked_binary():
    assert format_first_decision_row(1000, 2, "ovr", ".8f") == ["0.99632742"]


def test_worked_one_vs_one():
    assert format_first_decision_row(100, 10, "ovo", ".8e") == PUBLISHED_OVO.split()


def test_worked_one_vs_rest():
    assert format_first_decision_row(100, 10, "ovr", ".8f") == PUBLISHED_OVR.split()
