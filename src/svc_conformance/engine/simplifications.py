"""The passes of the reducer. Each yields simplified copies of a case, largest reduction first.

A candidate may be invalid, or no simpler than its source: the reducer filters those out.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ..case import Array, Case, drop_absent_class_weights
from ..reference.kernels import FEATURE_KERNELS
from ..solver.duration import ensure_termination
from ..validation import find_validation_error

NUMERIC_ARGUMENTS = ("X", "queries", "sample_weight")
MAX_ENTRYWISE_SIZE = 24  # larger arrays are simplified only as a whole


def get_numeric_arrays(case: Case) -> dict[str, Any]:
    """Return X, queries and, unless it is None, sample_weight of `case`, by argument name."""
    return {name: array for name in NUMERIC_ARGUMENTS if (array := getattr(case, name)) is not None}


def generate_subsets(count: int) -> Iterator[Array]:
    """Yield subsets of `range(count)`, as index arrays.

    First come the first and the last index alone, then all indices except one contiguous chunk. The
    chunk size starts at `count // 2` and is halved until it is 1.
    """
    indices = np.arange(count)
    if count > 1:
        yield indices[:1]
        yield indices[-1:]
    chunk_size = count // 2
    while chunk_size:
        starts = list(range(0, count, chunk_size))
        # A case that stays large is at a size threshold, where all chunks are equivalent.
        for start in starts if len(starts) <= 16 else [*starts[:2], *starts[-2:]]:
            yield np.delete(indices, slice(start, start + chunk_size))
        chunk_size //= 2


def select_rows(case: Case, indices: Array) -> Case:
    """Return `case` with only the training rows at `indices`, in that order."""
    X = case.X[indices]
    queries = case.queries
    if case.kernel == "precomputed":
        X = X[:, indices]
        queries = queries[:, indices]
    sample_weight = None if case.sample_weight is None else case.sample_weight[indices]
    return replace(case, X=X, y=case.y[indices], queries=queries, sample_weight=sample_weight)


def simplify_arguments(case: Case) -> Iterator[Case]:
    """Yield copies of `case` with fewer conversion steps, float64 arrays, or fewer weights."""
    float_arrays = {name: array.astype(float) for name, array in get_numeric_arrays(case).items()}
    yield replace(case, forms={}, **float_arrays)
    for name, form in case.forms.items():
        other_forms = {other: steps for other, steps in case.forms.items() if other != name}
        yield replace(case, forms=other_forms)
        if case.is_sparse(name):
            csr_form = tuple(
                "csr_matrix" if step.endswith(("_matrix", "_array")) else step for step in form
            )
            yield replace(case, forms=other_forms | {name: csr_form})
        if len(form) > 1:
            for removed_step in form:
                shorter_form = tuple(step for step in form if step != removed_step)
                yield replace(case, forms=other_forms | {name: shorter_form})
    for name, array in float_arrays.items():
        yield replace(case, **{name: array})
    yield replace(case, sample_weight=None)
    yield drop_absent_class_weights(case)


def reset_params(case: Case) -> Iterator[Case]:
    """Yield copies of `case` with default parameters, a simpler kernel, or SVC instead of NuSVC."""
    svc_case = replace(case.without_params("nu"), estimator="SVC")
    yield svc_case.without_params(*case.params.keys() - {"kernel", "max_iter"})
    yield svc_case
    for kernel in ("linear", "rbf"):
        yield case.with_params(kernel=kernel)
    yield case.without_params("probability", "random_state")
    for name in case.params:
        yield case.without_params(name)
    if case.estimator == "NuSVC":
        # Fewer rows could make the drawn nu infeasible.
        yield from (case.with_params(nu=nu) for nu in (0.5, 0.1))


def substitute_minimal_data(case: Case) -> Iterator[Case]:
    """Yield copies of `case` with fixed data of 2 to 4 rows. Many faults occur on any data."""
    for class_indices in ([0, 1], [0, 1, 2], [0, 1, 0, 1]):
        row_count = len(class_indices)
        X = np.arange(row_count, dtype=float)[:, None]
        queries = np.array([[2.0]])
        if case.kernel == "precomputed":
            queries = queries @ X.T
            X = X @ X.T
        weights = case.sample_weight
        yield replace(
            case,
            X=X.astype(case.X.dtype),
            y=case.classes.take(class_indices, mode="clip"),
            queries=queries.astype(case.queries.dtype),
            sample_weight=None if weights is None else np.resize(weights, row_count),
        )


def remove_queries(case: Case) -> Iterator[Case]:
    for indices in generate_subsets(len(case.queries)):
        yield replace(case, queries=case.queries[indices])


def remove_classes(case: Case) -> Iterator[Case]:
    classes = case.classes
    if len(classes) > 2:
        for indices in [np.arange(2), np.array([0, 1, -1]), *generate_subsets(len(classes))]:
            yield select_rows(case, np.flatnonzero(np.isin(case.y, classes[indices])))


def remove_rows(case: Case) -> Iterator[Case]:
    """Yield copies of `case` with one row per class, with row subsets, then sorted by label."""
    yield select_rows(case, np.unique(case.y, return_index=True)[1])
    for indices in generate_subsets(len(case.y)):
        yield select_rows(case, indices)
    yield select_rows(case, case.y.argsort(kind="stable"))


def remove_features(case: Case) -> Iterator[Case]:
    if case.kernel != "precomputed":
        for columns in generate_subsets(case.X.shape[1]):
            yield replace(case, X=case.X[:, columns], queries=case.queries[:, columns])


def encode_labels(case: Case) -> Iterator[Case]:
    """Yield `case` with the labels 0, 1, ..., in both `y` and `class_weight`."""
    classes, y = np.unique(case.y, return_inverse=True)
    weights = case.get_param("class_weight")
    if isinstance(weights, dict):
        labels = list(dict.fromkeys([*classes.tolist(), *weights]))
        class_weight = {labels.index(label): weight for label, weight in weights.items()}
        case = case.with_params(class_weight=class_weight)
    yield replace(case, y=y.astype(np.int64))


def round_to_significant_digits(value: float, digits: int) -> float:
    """Return `value` rounded to `digits` significant digits."""
    return float(f"{value:.{digits}g}")


@np.errstate(all="ignore")
def transform_arrays(case: Case, transform: Callable[[Array], Array], *names: str) -> Case:
    """Return `case` with `transform` applied to the arrays `names`, which keep their dtypes."""
    arrays: dict[str, Any] = {
        name: (transform(array.astype(float)) + 0.0).astype(array.dtype)  # -0.0 + 0.0 is 0.0
        for name, array in get_numeric_arrays(case).items()
        if name in names
    }
    return replace(case, **arrays)


def round_arrays(case: Case) -> Iterator[Case]:
    """Yield copies of `case` with the data quantized to integers, or with one array rounded."""
    minimum = float(case.X.min())
    value_range = float(np.ptp(case.X.astype(float))) or 1.0

    def quantize_array(step_count: int, array: Array) -> Array:
        return np.asarray(np.rint((array - minimum) / value_range * step_count))

    for step_count in (2, 5, 20):
        yield transform_arrays(case, partial(quantize_array, step_count), "X", "queries")
    for name in NUMERIC_ARGUMENTS:
        for transform in (np.ones_like, np.sign, np.rint):
            yield transform_arrays(case, transform, name)
        for digits in (1, 2, 4, 8):
            round_array = np.vectorize(partial(round_to_significant_digits, digits=digits))
            yield transform_arrays(case, round_array, name)


def round_entries(case: Case) -> Iterator[Case]:
    """Yield copies of `case` with one array entry replaced by a number with fewer digits.

    Arrays with more than MAX_ENTRYWISE_SIZE entries are skipped.
    """
    for name, array in get_numeric_arrays(case).items():
        if array.size > MAX_ENTRYWISE_SIZE:
            continue
        for index in np.ndindex(array.shape):
            value = float(array[index])
            integers = 0, 1, 2, round(value / 2), round(value)
            for new_value in (
                *integers,
                round_to_significant_digits(value, 1),
                round_to_significant_digits(value, 3),
            ):
                new_array = array.copy()
                new_array[index] = np.array(float(new_value)).astype(array.dtype)
                if name == "X" and case.kernel == "precomputed":
                    new_array[index[::-1]] = new_array[index]  # a kernel matrix is symmetric
                yield replace(case, **{name: new_array})


def round_params(case: Case) -> Iterator[Case]:
    """Yield copies of `case` with one numeric parameter or class weight simplified."""
    for name, value in case.params.items():
        if isinstance(value, dict):
            for label in value:
                other_weights = {other: weight for other, weight in value.items() if other != label}
                yield case.with_params(**{name: other_weights})
                yield case.with_params(**{name: value | {label: 2}})
        elif name == "max_iter":  # a lower limit would look like the cause of the failure
            yield case.with_params(max_iter=100)
        elif type(value) in (int, float):
            rounded_values = (
                round_to_significant_digits(value, 1),
                round_to_significant_digits(value, 3),
            )
            for new_value in (0, 1, 2, 10, 0.1, *rounded_values):
                yield case.with_params(**{name: new_value})


PASSES = (
    remove_queries,
    simplify_arguments,
    reset_params,
    substitute_minimal_data,  # if it succeeds, it saves most of the later steps
    remove_classes,
    remove_rows,
    remove_features,
    encode_labels,
    round_arrays,
    round_params,
    round_entries,
)


def generate_neighbours(case: Case) -> Iterator[Case]:
    """Yield valid copies of `case` with one option changed, to find a failure's conditions."""
    dense_forms = {name: form for name, form in case.forms.items() if name not in ("X", "queries")}
    sparse_forms = dense_forms | dict.fromkeys(["X", "queries"], ("csr_matrix",))
    other_estimator = "SVC" if case.estimator == "NuSVC" else "NuSVC"
    other_weights = np.full(len(case.y), 2.0) if case.sample_weight is None else None
    candidates = [
        replace(case, forms=dense_forms if case.is_sparse() else sparse_forms),
        replace(case.without_params("C", "nu"), estimator=other_estimator),
        *(case.with_params(kernel=kernel) for kernel in FEATURE_KERNELS),
        *(case.with_params(gamma=gamma) for gamma in ("scale", "auto", 0.3)),
        *(case.with_params(coef0=coef0) for coef0 in {0.0, -case.get_param("coef0")}),
        *(case.with_params(degree=case.get_param("degree") + step) for step in (-1, 1)),
        case.with_params(probability=not case.get_param("probability"), random_state=0),
        case.with_params(shrinking=not case.get_param("shrinking")),
        replace(case, sample_weight=other_weights),
        *islice(simplify_arguments(case), 12),
    ]
    for candidate in candidates:
        if not find_validation_error(candidate):
            yield ensure_termination(candidate)
