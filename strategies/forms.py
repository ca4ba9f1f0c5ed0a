"""The types and containers in which a case's arrays are passed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from ..case import Array, Case
from ..remote.conversions import SETTINGS
from .options import Options
from .sampling import draw_boolean, draw_choice

INTEGER_DTYPES = ["i8", "i4", "i2", "i1", "u1", "u2", "?"]
MAX_TABLE_COLUMNS = 2000  # lists and data frames take seconds beyond this


def round_to_dtype(rows: Array, dtype: str) -> Array:
    """Return `rows` rounded to the precision of `dtype`: "float64", "float32" or "integer".

    Rows that are unsuitable for integers, such as small ones, are rounded to float32 instead.
    """
    if dtype == "float64":
        return rows
    if dtype == "integer" and rows.std() > 0.5 and rows.shape[1] > 1 and np.abs(rows).max() < 2**53:
        return np.rint(rows) + 0.0
    return rows.astype(np.float32).astype(np.float64) if np.abs(rows).max() < 1e38 else rows


def round_first_column(rows: Array) -> Array:
    """Return `rows` with the first column rounded to integers, for a mixed-dtype data frame.

    `rows` is unchanged if it has under 3 columns, or that column's standard deviation is <= 0.3.
    """
    first_column = rows[:, :1]
    if rows.shape[1] > 2 and first_column.std() > 0.3:
        return np.hstack([np.rint(first_column) + 0.0, rows[:, 1:]])
    return rows


def downcast(rng: Generator, array: Array, dtype: str, is_sparse: bool = False) -> Array:
    """Return `array` in a random narrower dtype that represents its values exactly, if one exists.

    `dtype` is the option's level: "float64" disables the cast, and only "integer" allows integer
    dtypes. `is_sparse` excludes float16.
    """
    if dtype == "float64":
        return array
    exact_dtypes = [
        name
        for name in INTEGER_DTYPES
        if dtype == "integer" and (array.astype(name) == array).all()
    ]
    if exact_dtypes:  # arithmetic in the smallest type overflows soonest
        smallest = min(exact_dtypes, key=lambda name: np.dtype(name).itemsize)
        return array.astype(draw_choice(rng, [smallest, draw_choice(rng, exact_dtypes)]))
    float_dtypes = ["f4"] if is_sparse else ["f4", "f4", "f2"]  # SciPy has no float16
    return array.astype(
        draw_choice(
            rng, [name for name in float_dtypes if (array.astype(name) == array).all()] or ["f8"]
        )
    )


def get_dense_form(level: str, array: Array) -> tuple[str, ...]:
    """Return the conversion steps for the layout `level`, or () if it does not suit `array`."""
    if level == "as_documents" or (array.shape[1] > MAX_TABLE_COLUMNS and level.startswith("as_")):
        return ()
    return tuple(level.split())


def get_sparse_form(noncanonical_storage: str, level: str, array: Array) -> tuple[str, ...]:
    """Return the conversion steps to the sparse format `level`, for `array`.

    The steps in `noncanonical_storage` come first, if the format and the dtype support them.
    """
    if level == "lil_matrix" or (
        noncanonical_storage == "duplicates" and array.dtype != np.float64
    ):
        noncanonical_storage = ""
    return (*noncanonical_storage.split(), *level.split())


def draw_forms(rng: Generator, options: Options, case: Case) -> dict[str, tuple[str, ...]]:
    """Return the value of `Case.forms` for `case`, with the layouts and formats in `options`."""
    X_layout = options["X layout"]
    queries_layout = options["queries layout"]
    weight_layout = "" if case.sample_weight is None else options["weight layout"]
    forms = {
        "X": get_dense_form(X_layout, case.X),
        "queries": get_dense_form(
            X_layout if queries_layout == "as X" else queries_layout, case.queries
        ),
        "y": tuple(options["y layout"].split()),
        "sample_weight": tuple(weight_layout.split()),
        "params": tuple(options["scalars"].split()),
        "settings": draw_settings(rng, options["settings"]),
    }
    if options["container"] == "sparse":
        for name in ["X"] if options["queries format"] == "dense" else ["X", "queries"]:
            noncanonical_storage = options[f"{name} quirks"]
            level = options[f"{name} format"]
            forms[name] = get_sparse_form(noncanonical_storage, level, getattr(case, name))
    elif (
        case.is_callable
        and "as_documents" in (X_layout, queries_layout)
        and case.X.size < MAX_TABLE_COLUMNS
    ):
        forms["X"] = forms["queries"] = ("as_documents",)
    elif X_layout.endswith("pandas") and draw_boolean(rng, 0.5):
        forms["queries"] = forms["X"]  # a frame's columns are only compared with a frame's
    if forms["y"] == ("as_objects",) and case.y.dtype.kind != "U":
        forms["y"] = ()  # only strings are labels when held as objects
    return {name: form for name, form in forms.items() if form}


def draw_settings(rng: Generator, level: str) -> tuple[str, ...]:
    return tuple(
        name for name in SETTINGS if level == "all" or (level == "some" and draw_boolean(rng, 0.5))
    )


def encode_labels(rng: Generator, level: str, case: Case) -> Array:
    """Return `case.y` with its labels in the encoding that `level` names, such as "floats".

    The encoding may change the sort order of the classes.
    """
    n_classes = len(case.classes)
    codes = rng.permutation(n_classes) if draw_boolean(rng, 0.7) else np.arange(n_classes)
    encoders: dict[str, Callable[[], Any]] = {
        "as given": lambda: case.classes,
        "from one": lambda: codes + 1,
        "odd": lambda: 2 * codes - 1,
        "negative": lambda: (codes - n_classes) * 7,
        "scattered": lambda: rng.permutation(n_classes + 3)[:n_classes] - 2,
        "past 2**53": lambda: codes * 2**33 + 2**53 - 1,
        "floats": lambda: (3.0 * codes - 3).astype(draw_choice(rng, ["f8", "f4"])),
        "narrow": lambda: codes.astype(draw_choice(rng, ["u1", "i1", "i2", "i4"])),
        "booleans": lambda: codes > 0 if n_classes == 2 else codes.astype("f4"),
        "words": lambda: [f"{'bAcé Z'[i % 6] * (1 + i % 3)}{i}" for i in codes],
        "blanks": lambda: [" " * (i // 4) + "aA"[i // 2 % 2] + " " * (i % 2) for i in codes],
        "numbered words": lambda: [f"class {i}" for i in 5 * codes],
        "digits": lambda: [str(i) for i in 4 * codes + 2],  # "10" sorts before "2"
    }
    return np.asarray(encoders[level]())[case.class_index]
