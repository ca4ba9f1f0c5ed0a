"""Slices of the datasets that scikit-learn bundles."""

import importlib.util
from functools import cache
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from ..reference.arrays import Matrix
from .clusters import design_sizes
from .families import Dataset, family
from .sampling import draw_boolean

HEADER_LINE_COUNTS = {"iris.csv": 1, "wine_data.csv": 1, "breast_cancer.csv": 1, "digits.csv.gz": 0}


@cache
def load_bundled_dataset(name: str) -> Matrix:
    """Return scikit-learn's data file `name` as a matrix whose last column is the class.

    The file is read directly, since importing scikit-learn's loaders takes a second.
    """
    package = importlib.util.find_spec("sklearn")
    assert package is not None
    assert package.origin is not None
    path = Path(package.origin).parent / "datasets" / "data" / name
    return np.loadtxt(path, delimiter=",", skiprows=HEADER_LINE_COUNTS[name])


@family(share=3 / 6)
def real_data(draw: st.DrawFn, rng: Generator) -> Dataset:
    """Draw rows and columns of iris, wine, breast cancer or digits, raw or standardised."""
    table = load_bundled_dataset(draw(st.sampled_from(list(HEADER_LINE_COUNTS))))
    size = draw(design_sizes())
    X = table[:, :-1]
    y = table[:, -1].astype(int)
    classes = rng.permutation(y.max() + 1)[: size.classes]
    row_indices = np.concatenate(
        [
            rng.choice(np.flatnonzero(y == label), size.rows_per_class + label % 2)
            for label in classes
        ]
    )
    row_indices = rng.permutation(row_indices)
    query_indices = rng.integers(len(X), size=size.queries)
    columns = rng.permutation(X.shape[1])[: None if draw_boolean(rng, 0.5) else size.features + 1]
    centre, scale = (X.mean(axis=0), X.std(axis=0) + 1e-3) if draw_boolean(rng, 0.4) else (0, 1)
    train, test = (
        ((X[indices] - centre) / scale)[:, columns] for indices in (row_indices, query_indices)
    )
    return Dataset(train, y[row_indices], test)
