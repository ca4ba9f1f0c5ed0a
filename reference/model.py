"""A fitted model as plain data, and the steps from a query to each output.

    X --kernel--> K --dual_coef, intercept--> pair values --+--> votes --> predict
                                                            +--> decision_function
                                                            +--> sigmoids --> predict_proba

An SVC is one binary classifier per class pair, in the order (0, 1), (0, 2), ..., (1, 2), ...
So n_pairs = n_classes * (n_classes - 1) / 2. A "pair value" is one classifier's decision value,
in libsvm's signs: positive means that the pair's first class wins.

`X` has shape (n_queries, n_features), or (n_queries, n_training_rows) for a precomputed kernel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Indices, Labels, Matrix, Rows, Vector
from .decision import (
    compute_one_vs_one,
    compute_one_vs_rest,
    convert_signs,
    find_score_winner,
    find_vote_winner,
)
from .kernels import Kernel, compute_kernel
from .probability import compute_probabilities


@dataclass(frozen=True)
class Model:
    """The parameters that prediction needs.

    With two classes, `dual_coef` and `intercept` are the negatives of scikit-learn's attributes.
    """

    kernel: Kernel
    classes: Labels  # (n_classes,), sorted
    # (n_support_vectors, n_features), grouped by class. For a precomputed kernel, it holds the
    # index of each support vector among the training rows.
    support_vectors: Rows
    n_support: Indices  # (n_classes,): the number of support vectors in each class
    dual_coef: Matrix  # (n_classes - 1, n_support_vectors)
    intercept: Vector  # (n_pairs,)
    sigmoids: tuple[Vector, Vector] | None = None  # Platt's slopes and offsets: probA_ and probB_
    decision_function_shape: str = "ovr"  # or "ovo"
    break_ties: bool = False

    # Only `api` reads these, to convert and validate `X`.
    callable_kernel: Callable[[Any], Any] | None = None  # X -> (n_queries, n_training_rows)
    feature_names: tuple[str, ...] | None = None  # if the model was fitted on a data frame
    n_training_rows: int | None = None


def compute_pair_values(model: Model, X: Rows) -> Matrix:
    """Return the one-vs-one decision values of `model` for `X`, of shape (n_queries, n_pairs)."""
    K = compute_kernel(model.kernel, X, model.support_vectors)
    return compute_one_vs_one(K, model.dual_coef, model.intercept, model.n_support)


def predict(model: Model, X: Rows) -> Labels:
    """Return the label of `model` for each row of `X`."""
    return model.classes[find_winner(model, compute_pair_values(model, X))]


def find_winner(model: Model, pair_values: Matrix) -> Indices:
    """Return the class index for each row of `pair_values`.

    It is chosen by votes, or by one-vs-rest score if `model.break_ties` is true.
    """
    choose_class = find_score_winner if model.break_ties else find_vote_winner
    return choose_class(pair_values, len(model.classes))


def decision_function(model: Model, X: Rows) -> Matrix:
    """Return scikit-learn's `decision_function(X)` under `model.decision_function_shape`."""
    pair_values = compute_pair_values(model, X)
    return format_decisions(pair_values, len(model.classes), model.decision_function_shape)


def format_decisions(pair_values: Matrix, n_classes: int, shape: str) -> Matrix:
    """Return `pair_values` in the shape and signs of scikit-learn's `decision_function`.

    That is (n_queries,) for two classes. Otherwise it is (n_queries, n_pairs) if `shape` is "ovo",
    and (n_queries, n_classes) if it is "ovr".
    """
    if n_classes == 2:
        return np.asarray(convert_signs(pair_values[:, 0], n_classes))
    return pair_values if shape == "ovo" else compute_one_vs_rest(pair_values, n_classes)


def predict_proba(model: Model, X: Rows) -> Matrix:
    """Return the class probabilities of `model` for `X`, of shape (n_queries, n_classes)."""
    assert model.sigmoids is not None
    slope, offset = model.sigmoids
    return compute_probabilities(compute_pair_values(model, X), slope, offset, len(model.classes))
