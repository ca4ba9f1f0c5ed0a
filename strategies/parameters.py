"""Values of each parameter over its documented range, mostly scaled to the data."""

from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from ..reference.arrays import Matrix
from ..reference.kernels import FEATURE_KERNELS
from .options import Options
from .sampling import draw_boolean, draw_choice, draw_log_uniform


def kernels() -> st.SearchStrategy[str]:
    """Return a strategy for the names of the built-in kernels, except "precomputed"."""
    return st.sampled_from(FEATURE_KERNELS)


def gammas() -> st.SearchStrategy[float | str]:
    """Return a strategy for "scale", "auto" and numbers that suit data of magnitude about 1."""
    # `st.floats` would mix in constants from the loaded modules, which differ between processes.
    numbers = st.integers(0, 60).map(lambda step: 10 ** (-step / 20))
    return st.sampled_from(["scale", "auto"]) | numbers


def decision_shapes() -> st.SearchStrategy[str]:
    return st.sampled_from(["ovr", "ovo"])


def drop_none_values(**params: Any) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}


def get_output_parameters(options: Options) -> dict[str, Any]:
    shape = options["shape"]
    return (
        {"break_ties": True}
        if shape == "break_ties"
        else drop_none_values(decision_function_shape=shape)
    )


def draw_gamma(rng: Generator, level: str | None, kernel: str, X: Matrix) -> float | str | None:
    """Return a gamma for `kernel` on `X`, or None to use the default.

    `level` is a level of the option "gamma": for example, "fitting" scales gamma to `X`.
    """
    squared_scale = float(X.var(axis=0).sum() if kernel == "rbf" else (X * X).sum() / len(X)) or 1.0
    if (
        kernel == "poly"
        and level not in ("fitting", "wide", "zero")
        and squared_scale > 1e4
        and draw_boolean(rng, 0.8)
    ):
        # Any other gamma would overflow the kernel.
        level = "scale" if X.var() * X.shape[1] > squared_scale / 10 else "fitting"
    scaled_value = draw_log_uniform(rng, 0.05, 40 if kernel == "rbf" else 3) / squared_scale
    values: dict[str | None, float] = {
        "fitting": scaled_value,
        "wide": scaled_value * draw_log_uniform(rng, 1e-9, 1e-4),  # exposes a truncated series
        "zero": draw_choice(rng, [0, 0.0]),
        "any": draw_choice(rng, [1, 2, 1, 0.1, 1e-12, 1e3, draw_log_uniform(rng, 1e-12, 1e12)]),
    }
    return values.get(level, level)


def draw_kernel_parameters(
    rng: Generator, options: Options, kernel: str, X: Matrix
) -> dict[str, Any]:
    """Return gamma, coef0 and degree for `X`, at the levels in `options`.

    Default values are omitted. A parameter that `kernel` ignores is sometimes included.
    """
    coef0 = {
        None: None,
        "zero": 0.0,
        "positive": draw_choice(rng, [1, 0.1, rng.random(), 2 * rng.random()]),
        "negative": -draw_choice(rng, [1, 0.5, rng.random(), 2 * rng.random()]),
        "tiny": draw_choice(rng, [1e-12, 1e-9]),
        "large": draw_choice(rng, [20.0, -20.0, 1e3]),
    }[options["coef0"]]
    degree = (
        draw_choice(rng, [8, 9, 11, 16, 17]) if options["degree"] == "high" else options["degree"]
    )
    return drop_none_values(
        gamma=draw_gamma(rng, options["gamma"], kernel, X),
        coef0=coef0 if kernel in ("poly", "sigmoid") or draw_boolean(rng, 0.2) else None,
        degree=degree if kernel == "poly" or draw_boolean(rng, 0.2) else None,
    )


def draw_C(rng: Generator, level: str, kernel_scale: float) -> float | None:
    """Return a C for `level`, a level of the option "strength", or None to use the default.

    Usually C times `kernel_scale` is moderate, so that some multipliers are free and some bounded.
    """
    scaled_value = draw_log_uniform(rng, 0.02, 300) / kernel_scale
    return {
        "fitting": scaled_value,
        "round": draw_choice(rng, [None, None, 0.1, 2, 10])
        if 0.01 < kernel_scale < 100
        else scaled_value,
        "tiny": draw_choice(rng, [1e-12, 1e-12, draw_log_uniform(rng, 1e-12, 1e-3)]),
        "huge": draw_choice(rng, [1e12, 10, draw_log_uniform(rng, 1e3, 1e12)]),
        "limit": np.inf,
        "beyond": 1,  # independent of `kernel_scale`
    }[level]


def draw_nu(rng: Generator, level: str, max_nu: float) -> float | None:
    """Return a nu for `level`, a level of the option "strength", or None to use the default.

    The levels range from 0.001 times `max_nu`, the feasible maximum, to infeasible values above it.
    """
    scaled_value = max_nu * rng.uniform(0.2, 0.98)
    return {
        "fitting": scaled_value,
        "round": draw_choice(rng, [None, 0.5, 0.25]) if max_nu > 0.55 else scaled_value,
        "tiny": max_nu * draw_choice(rng, [1e-3, 0.02]),
        "huge": max_nu * draw_choice(rng, [0.999, 1 - 1e-9]),
        "limit": draw_choice(rng, [max_nu, scaled_value]),
        "beyond": min(draw_choice(rng, [1.001 * max_nu, 1.1 * max_nu, 1]), 1),
    }[level]


def draw_solver_parameters(
    rng: Generator, options: Options, gradient_scale: float
) -> dict[str, Any]:
    """Return tol, max_iter and the other solver parameters at the levels in `options`.

    A numeric tol level is multiplied by `gradient_scale`. Parameters that are None are omitted.
    """
    tol = options["tol"]
    if tol == "huge":
        tol = draw_choice(rng, [0.5, 1, 3.0])
    elif tol is not None or not 0.1 < gradient_scale < 100:
        tol = gradient_scale * (tol or 1e-3)
    max_iter_by_level = {
        "ample": draw_choice(rng, [2000, 3000]),
        "few": draw_choice(rng, [1, 1, 2, 3, 5, 10]),
    }
    cache_size_by_level = {
        "tiny": draw_choice(rng, [1e-6, 1e-6, 1e-4]),
        "other": draw_choice(rng, [0.01, 0.5, 1, 5000]),
    }
    return drop_none_values(
        tol=tol,
        max_iter=max_iter_by_level.get(options["max_iter"], options["max_iter"]),
        shrinking=options["shrinking"],
        cache_size=cache_size_by_level.get(options["cache_size"]),
        verbose=options["verbose"],
        probability=options["probability"],
    )


def draw_random_state(rng: Generator, level: int | str) -> int:
    return int(rng.integers(2**31) if level == "any" else level)
