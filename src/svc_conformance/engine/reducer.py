"""Greedy reduction of a failing case, independent of the family that generated it."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..case import Case, compute_digest, drop_absent_class_weights
from ..solver.duration import has_bounded_iterations
from ..validation import KERNELS, find_validation_error
from .minimization import minimize_input
from .simplifications import PASSES, get_numeric_arrays

KERNELS_BY_COMPLEXITY = tuple(dict.fromkeys(["linear", "rbf", *KERNELS]))


def count_nondefault_options(case: Case) -> int:
    """Return the number of non-default parameters, input formats and dtypes in `case`."""
    arrays = get_numeric_arrays(case).values()
    steps = [step for form in case.forms.values() for step in form]
    classes = case.classes
    count = len(steps) + sum(step != "csr_matrix" for step in steps)
    count += len(arrays) + sum(array.dtype != np.float64 for array in arrays)
    count += len(case.params.keys() - {"kernel"})
    count += case.estimator != "SVC"
    count += case.y.dtype != np.int64 or classes.tolist() != list(range(len(classes)))
    count += case.X.min() == case.X.max()  # constant X is an edge case, which misleads the reader
    return int(count)


def compute_complexity(case: Case) -> tuple[float, ...]:
    """Return the sort key of `case` that each reduction step lowers, so reduction terminates.

    The key is (size, kernel rank, option count, digit count, magnitude, inversions in `y`).
    """
    size = sum(case.X.shape) + len(case.queries) + len(case.classes)
    kernel_rank = KERNELS_BY_COMPLEXITY.index(case.kernel)
    arrays = get_numeric_arrays(case).values()
    entries = np.concatenate([array.ravel()[:300] for array in arrays]).astype(float)
    params = [(name, case.get_param(name)) for name in case.params]
    digit_count = len(repr(entries.tolist())) + len(repr(params))
    inversion_count = int((case.y[1:] < case.y[:-1]).sum())
    option_count = count_nondefault_options(case)
    return size, kernel_rank, option_count, digit_count, np.abs(entries).sum(), inversion_count


def generate_simpler_cases(
    simplify: Callable[[Case], Iterator[Case]], case: Case
) -> Iterator[Case]:
    """Yield the valid results of `simplify(case)` with lower complexity and bounded iterations."""
    complexity = compute_complexity(case)
    for candidate in map(repair_class_weight, simplify(case)):
        if find_validation_error(candidate):
            continue
        if compute_complexity(candidate) < complexity and has_bounded_iterations(candidate):
            yield candidate


def reduce_case(case: Case, is_failing: Callable[[Case], bool], max_attempts: int) -> Case:
    """Return the simplest valid case found that satisfies `is_failing`, or else `case` itself.

    `is_failing` is called at most `max_attempts` times, and never twice on equal cases.
    """
    passes = [partial(generate_simpler_cases, simplify) for simplify in PASSES]
    return minimize_input(case, passes, is_failing, compute_digest, max_attempts)


def repair_class_weight(case: Case) -> Case:
    """Return `case` without `class_weight` entries for absent classes, if they are invalid.

    Such entries are valid only if every class in `y` has a weight too.
    """
    weights = case.get_param("class_weight")
    is_complete = isinstance(weights, dict) and weights.keys() >= set(case.y.tolist())
    return case if is_complete else drop_absent_class_weights(case)
