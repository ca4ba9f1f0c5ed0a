"""The attributes of a case, to which the conditions of a fault refer.

Their names and values are stored in acceptance records, so they must keep their spelling.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..case import Array, Case, compute_max_nu
from ..reference.kernels import FEATURE_KERNELS, GAMMA_KERNELS
from ..remote.conversions import NAMED_FRAME_STEPS, PANDAS_STEPS, SCALAR_STEPS, SPARSE_CONTAINERS

# Strings are categorical, and floats are ordered. A flag has the value "". An attribute that does
# not apply to a case is omitted. If a name has both forms, the categorical one ends in a space.
type CaseAttributes = dict[str, str | float]
KERNELS_BY_PARAMETER = {"gamma": GAMMA_KERNELS, "coef0": ("poly", "sigmoid"), "degree": ("poly",)}
# Kernels that share a branch of the code.
KERNEL_CATEGORIES = [
    {*map(repr, GAMMA_KERNELS)},
    {*map(repr, KERNELS_BY_PARAMETER["coef0"])},
    {*map(repr, FEATURE_KERNELS)},
    {*map(repr, FEATURE_KERNELS), "'precomputed'"},
    {*map(repr, FEATURE_KERNELS), "a callable"},
    {"'precomputed'", "a callable"},
]
# Input formats that tend to fail together.
FORM_CATEGORIES = {
    "any pandas object": PANDAS_STEPS,
    "any frame with named columns": NAMED_FRAME_STEPS,
    "any NumPy scalars": set(SCALAR_STEPS),
    "any sparse array": {name for name in SPARSE_CONTAINERS if name.endswith("_array")},
    "any sparse matrix": {name for name in SPARSE_CONTAINERS if name.endswith("_matrix")},
    "any array that is not C-contiguous": {"fortran", "strided", "backwards"},
}
INFINITY_SENTINEL = 1e308  # JSON has no infinity


def format_dtype_category(array: Array) -> str:
    return {"i": "integer", "u": "integer", "U": "str"}.get(array.dtype.kind, array.dtype.name)


def compute_max_magnitude(array: Array) -> float:
    return max(abs(float(array.min())), abs(float(array.max())))


@np.errstate(over="ignore")
def is_exact_in_float32(value: float) -> bool:
    return float(np.float32(value)) == value


def compute_parameter_attributes(case: Case) -> CaseAttributes:
    gamma = case.get_param("gamma")
    weights = case.get_param("class_weight")
    has_iteration_limit = case.get_param("max_iter") >= 0
    names = ["probability", "break_ties", "decision_function_shape", "shrinking", "verbose"]
    attributes: CaseAttributes = {name: repr(case.get_param(name)) for name in names}
    attributes["class_weight"] = "a dict" if isinstance(weights, dict) else repr(weights)
    numeric_names = ["C" if case.estimator == "SVC" else "nu", "tol", "cache_size"]
    attributes["max_iter "] = "a limit" if has_iteration_limit else "-1"
    numeric_names += [
        name for name in ("degree", "coef0") if case.kernel in KERNELS_BY_PARAMETER[name]
    ]
    if has_iteration_limit:
        numeric_names.append("max_iter")
    if case.get_param("probability"):
        numeric_names.append("random_state")
    if case.kernel in GAMMA_KERNELS:
        attributes["gamma "] = repr(gamma) if isinstance(gamma, str) else "a number"
        if not isinstance(gamma, str):
            numeric_names.append("gamma")
    if "coef0" in numeric_names:
        attributes["coef0 "] = ["0", "positive", "negative"][int(np.sign(case.get_param("coef0")))]
    return attributes | {
        name: min(float(case.get_param(name)), INFINITY_SENTINEL) for name in numeric_names
    }


def compute_attributes(case: Case) -> CaseAttributes:
    """Return the attributes of `case` by name, ordered by priority for `learn_conditions`."""
    sample_weight = case.sample_weight
    attributes: CaseAttributes = {
        "kernel": "a callable" if case.is_callable else repr(case.kernel),
        "estimator": case.estimator,
        "X": "sparse" if case.is_sparse() else "dense",
        "queries ": "sparse" if case.is_sparse("queries") else "dense",
        "sample_weight": "None" if sample_weight is None else "given",
        "classes": float(len(case.classes)),
        "features": float(case.X.shape[1]),
        "rows": float(len(case.X)),
        "queries": float(len(case.queries)),
        **compute_parameter_attributes(case),
        "X.dtype": format_dtype_category(case.X),
        "queries.dtype": format_dtype_category(case.queries),
        "y.dtype": format_dtype_category(case.y),
        "rows in the smallest class": float(np.bincount(case.class_index).min()),
        "max |X|": compute_max_magnitude(case.X),
        "max |queries|": compute_max_magnitude(case.queries),
        "the range of X": min(float(case.X.max()) - float(case.X.min()), INFINITY_SENTINEL),
    }
    for name, rows in [("X", case.X), ("queries", case.queries)]:
        if rows.any():
            magnitudes = np.abs(rows[rows != 0].astype(float))
            attributes[f"least nonzero |{name}|"] = float(magnitudes.min())
    if case.y.dtype.kind != "U":
        attributes["least label"] = float(case.classes[0])
        attributes["greatest label"] = float(case.classes[-1])
    if sample_weight is not None:
        attributes["least weight"] = float(sample_weight.min())
        attributes["greatest weight"] = float(sample_weight.max())
        attributes["sample_weight.dtype"] = format_dtype_category(sample_weight)
    return attributes | dict.fromkeys([*generate_format_flags(case), *find_case_patterns(case)], "")


def generate_format_flags(case: Case) -> Iterator[str]:
    """Yield a flag for each input format, global setting and probe of `case`."""
    for name, form in case.forms.items():
        for step in form:
            format_name = step.removeprefix("as_").removesuffix("_matrix").removesuffix("_array")
            yield f"the setting {step}" if name == "settings" else f"{name} as {format_name}"
        for category, steps in FORM_CATEGORIES.items():
            if not steps.isdisjoint(form):
                yield f"{name} as {category}"
    yield from (f"the probe {name}" for name in case.probes)


def find_case_patterns(case: Case) -> list[str]:
    """Return a flag for each special pattern in `case`, such as repeated rows or a zero weight.

    Fast paths and bugs can depend on such patterns.
    """
    finders = [
        find_parameter_patterns,
        find_data_patterns,
        find_label_patterns,
        find_weight_patterns,
    ]
    return [pattern for find in finders for pattern in find(case)]


def find_data_patterns(case: Case) -> Iterator[str]:
    X = case.X
    for name, rows in [("X", X), ("queries", case.queries)]:
        if not rows.any(axis=1).all():
            yield f"a row of zeros in {name}"
        if rows.min() < 0:
            yield f"negative entries in {name}"
    if len({row.tobytes() for row in X}) < len(X):
        yield "repeated rows in X"
    if (X[0] == X).all(axis=0).any():
        yield "a constant column in X"
    if len(case.queries) == len(X):
        yield "as many queries as rows"
    if not X.any(axis=0).all():
        yield "a column of zeros in X"
    if len({row.tobytes() for row in case.queries}) < len(case.queries):
        yield "repeated queries"


def find_label_patterns(case: Case) -> Iterator[str]:
    if not is_sorted(list(dict.fromkeys(case.y.tolist()))):
        yield "classes that first appear out of order"
    if case.y.dtype.kind != "U":
        return
    if any(label != label.strip() for label in case.classes):
        yield "a label that begins or ends with a blank"
    if len({label.rstrip() for label in case.classes}) < len(case.classes):
        yield "labels that differ only in trailing blanks"
    if not is_sorted([label.lower() for label in case.classes]):
        yield "labels whose order depends on letter case"
    if {"as_objects", *PANDAS_STEPS} & set(case.forms.get("y", ())):
        yield "string labels held as objects"


def is_sorted(labels: list[Any]) -> bool:
    return labels == sorted(labels)


def find_weight_patterns(case: Case) -> Iterator[str]:
    if case.sample_weight is not None:
        if case.weights.all():
            yield "only positive sample weights"
        if not np.ptp(case.weights):
            yield "equal sample weights"
        if np.isclose(case.weights.sum(), 1):
            yield "sample weights that sum to 1"
        if not np.bincount(case.class_index, case.weights).all():
            yield "a class whose sample weights are all zero"
    if isinstance(weights := case.get_param("class_weight"), dict):
        if not all(weights.values()):
            yield "a class weight of zero"
        if weights.keys() - set(case.classes.tolist()):
            yield "a weight for an absent class"
        if weights.keys() >= set(case.classes.tolist()):
            yield "a weight for every class"
        if not is_sorted([label for label in weights if label in case.classes.tolist()]):
            yield "class weights given out of order"


def find_parameter_patterns(case: Case) -> Iterator[str]:
    # scikit-learn takes sparse data down its dense path if the kernel is a callable.
    is_sparse = case.is_sparse() and not case.is_callable
    yield "X=sparse (but no callable kernel)" if is_sparse else "X=dense (or a callable kernel)"
    if case.estimator == "NuSVC" and case.get_param("nu") > compute_max_nu(case):
        yield "an infeasible nu"
    if case.estimator == "SVC" and not is_exact_in_float32(case.get_param("C")):
        yield "a C that float32 cannot hold"
    for name, kernels in KERNELS_BY_PARAMETER.items():
        if case.kernel not in kernels and not isinstance(case.params.get(name, ""), str):
            yield f"a {name} that the kernel ignores"
