"""The reference's formulas, evaluated with bit-identical results on every machine.

IEEE 754 specifies the result of each +, -, × and /. It specifies neither the summation order of a
BLAS, nor the last digit of `exp` and `tanh`, so those operations are replaced.
"""

from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from typing import Any

import numpy as np
from scipy.special import expit

from ..reference.arrays import Matrix, to_dense
from ..reference.decision import compute_one_vs_one
from ..reference.kernels import get_formula
from ..reference.model import Model
from ..reference.probability import compute_probabilities

DECIMAL_CONTEXT = Context(prec=40, traps=[])  # without traps, an overflow gives infinity


def vectorize_decimal(function: Callable[[Decimal], Decimal]) -> Callable[[Matrix], Matrix]:
    """Return a function that applies `function` to each entry of a matrix, in `DECIMAL_CONTEXT`."""

    def apply_elementwise(values: Matrix) -> Matrix:
        with localcontext(DECIMAL_CONTEXT):
            return to_dense([[function(Decimal(x)) for x in row] for row in values.tolist()])

    return apply_elementwise


def multiply_matrices(left: Matrix, right: Matrix) -> Matrix:
    """Return `left @ right`, adding the terms of each entry in index order."""
    return to_dense(sum(map(np.outer, left.T, right, strict=True)))


UFUNC_REPLACEMENTS: dict[np.ufunc, Callable[..., Matrix]] = {
    np.matmul: multiply_matrices,
    np.exp: vectorize_decimal(Decimal.exp),
    np.tanh: vectorize_decimal(lambda x: 1 - 2 / ((2 * x).exp() + 1)),
    expit: vectorize_decimal(lambda x: 1 / (1 + (-x).exp())),
}


class PortableArray(np.ndarray[Any, Any]):
    """An ndarray whose ufuncs dispatch to `UFUNC_REPLACEMENTS`, and return a PortableArray."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        function = UFUNC_REPLACEMENTS.get(ufunc, getattr(ufunc, method))
        return function(*map(np.asarray, inputs), **options).view(PortableArray)


def compute_pair_values(model: Model, X: Matrix) -> Matrix:
    """Return the one-vs-one values of `model` for queries `X`, of shape (n_queries, n_pairs)."""
    compute_pairwise, transform, parameters = get_formula(model.kernel)
    if model.kernel.name == "precomputed":
        pairwise = compute_pairwise(X, model.support_vectors)
    else:  # dot products and squared distances are both sums over the features
        columns = zip(X.T, model.support_vectors.T, strict=True)
        pairwise = to_dense(sum(compute_pairwise(x[:, None], v[:, None]) for x, v in columns))
    K = transform(pairwise.view(PortableArray), *parameters).view(PortableArray)
    return compute_one_vs_one(K, model.dual_coef, model.intercept, model.n_support)


def predict_proba(model: Model, pair_values: Matrix) -> Matrix:
    """Return the (n_queries, n_classes) probabilities of `model` for one-vs-one `pair_values`."""
    assert model.sigmoids is not None
    slope, offset = model.sigmoids
    return compute_probabilities(pair_values.view(PortableArray), slope, offset, len(model.classes))
