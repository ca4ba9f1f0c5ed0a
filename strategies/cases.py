"""Construction of a complete case from a family's dataset and a level of each option."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from hypothesis.errors import HypothesisException
from numpy.random import Generator

from ..case import NOT_A_PARAMETER_OF, Case, compute_max_nu
from ..errors import InconclusiveError
from ..reference.arrays import Matrix, to_dense
from ..reference.kernels import Kernel, compute_kernel
from ..remote.estimators import CALLABLES
from ..solver.duration import ensure_termination
from ..solver.problem import build_kernel
from ..validation import find_array_errors, find_validation_error
from . import forms, parameters, weights
from .clusters import Size, design_sizes, draw_queries, sizes
from .families import (
    DEFAULT_QUERY_COUNT,
    Dataset,
    DatasetFactory,
    Family,
    create_family_error,
    load_families,
)
from .options import LEVELS, SETUPS, Options
from .prepared import keep_row_maxima
from .sampling import draw_boolean, draw_choice

# Hypothesis mixes constants from the loaded modules into large integers, so the seed is drawn in
# small digits. One `--seed` then gives the same data in every process.
GENERATORS = st.tuples(*[st.integers(0, 63)] * 4).map(np.random.default_rng)


def resolve_family(draw: st.DrawFn, family: DatasetFactory | None) -> Family:
    """Return `family` as a Family, or if it is None draw a small one that shrinks to "ordinary"."""
    if family is not None:
        return Family(family.__name__, family, 1.0)
    small_families = [candidate for candidate in load_families().values() if not candidate.is_large]
    small_families.sort(key=lambda candidate: candidate.name != "ordinary")
    return draw(st.sampled_from(small_families))


def substitute_size(draw: st.DrawFn, size: Size) -> st.DrawFn:
    """Return a `draw` that gives `size` to a family that draws a Size.

    The caller draws `size` for every family, or Hypothesis would shrink towards a family that makes
    fewer draws, whatever the size of its data.
    """

    def draw_value(strategy: st.SearchStrategy[Any], label: object = None) -> Any:
        is_size = strategy is design_sizes() or strategy is sizes()
        return size if is_size else draw(strategy)

    return cast(st.DrawFn, draw_value)


@st.composite
def datasets(
    draw: st.DrawFn,
    family: DatasetFactory | None = None,
    min_classes: int = 2,
    max_classes: int | None = None,
) -> Dataset:
    """Draw a Dataset with `X`, `y` and `queries` from `family`, or from any small family.

    `y` has from `min_classes` to `max_classes` classes.
    """
    rng = draw(GENERATORS)
    draw_value = substitute_size(draw, draw(sizes(min_classes, max_classes)))
    case = draw_base_case(resolve_family(draw, family), draw_value, rng)
    assume(min_classes <= len(case.classes) <= (max_classes or len(case.classes)))
    return Dataset(case.X, case.y, case.queries, case.sample_weight, case.params)


@st.composite
def cases(
    draw: st.DrawFn,
    family: DatasetFactory | None = None,
    estimator: str | None = None,
    kernel: str | None = None,
    container: str | None = None,
) -> Case:
    """Draw a complete Case, like those of the gate.

    `family`, `estimator`, `kernel` and `container` are each drawn if None.
    """
    setups = [
        setup for setup in SETUPS if kernel in (None, setup[0]) and container in (None, setup[1])
    ]
    if not setups or estimator not in (None, *LEVELS["estimator"]):
        raise ValueError(f"there is no case of {estimator=}, {kernel=} and {container=}")
    options = {name: draw(st.sampled_from(list(levels))) for name, levels in LEVELS.items()}
    options["kernel"], options["container"] = draw(st.sampled_from(setups))
    options["dtype"] = draw(st.sampled_from(["float64", "float32", "integer"]))
    options["estimator"] = estimator or options["estimator"]
    draw_value = substitute_size(draw, draw(sizes()))
    return build_case(resolve_family(draw, family), options, draw_value, draw(GENERATORS))


@np.errstate(all="ignore")
def build_case(family: Family, options: Options, draw: st.DrawFn, rng: Generator) -> Case:
    """Return a valid case of `family` with the levels in `options`.

    `draw` chooses the structure of the data, and `rng` generates the values.
    """
    base_case = replace(draw_base_case(family, draw, rng), estimator=options["estimator"])
    fixed_params = base_case.params
    if base_case.y.dtype.kind == "i" and not isinstance(fixed_params.get("class_weight"), dict):
        base_case = replace(base_case, y=forms.encode_labels(rng, options["labels"], base_case))
    base_case = apply_precision(options, apply_query_count(rng, options["query count"], base_case))
    case = apply_kernel(rng, options, base_case)
    if case.estimator == "NuSVC" and is_kernel_constant(case) and draw_boolean(rng, 0.85):
        # A constant kernel gives a NuSVC a zero margin, and so no model to check.
        case = apply_kernel(rng, options | {"gamma": "fitting"}, base_case)
    case = apply_forms(rng, options, apply_training_options(rng, options, case))
    if reason := find_validation_error(case):
        raise InconclusiveError(f"family {family.name!r} is broken: {reason}")
    return ensure_termination(case)


def draw_base_case(family: Family, draw: st.DrawFn, rng: Generator) -> Case:
    """Return a dataset of `family` as an SVC case, with only the parameters that the family fixes.

    Raises InconclusiveError if the family raises or returns invalid data.
    """
    try:
        dataset = family.draw_dataset(draw, rng)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"it returned a {type(dataset).__name__}, not a Dataset")
        X = to_dense(dataset.X)
        y = np.array(np.asarray(dataset.y).tolist())
        queries = X if dataset.has_default_queries else to_dense(dataset.queries)
        sample_weight = None if dataset.sample_weight is None else to_dense(dataset.sample_weight)
        params = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in dataset.params.items()
        }
        case = Case("SVC", params, X, y, queries, sample_weight)
    except HypothesisException:
        raise
    except Exception as error:
        raise create_family_error(f"family {family.name!r}", error) from error
    if "kernel" in params:
        raise InconclusiveError(
            f"family {family.name!r} is broken: every family runs on every kernel"
        )
    # The family determines only the arrays and the fixed parameters, so only they are validated.
    family_case = case.with_params(random_state=params.get("random_state", 0)).without_params("nu")
    if reason := next(find_array_errors(case), None) or find_validation_error(family_case):
        raise InconclusiveError(f"family {family.name!r} is broken: {reason}")
    if dataset.has_default_queries:
        return replace(case, queries=draw_queries(rng, X, DEFAULT_QUERY_COUNT))
    return case


def apply_query_count(rng: Generator, level: str | None, case: Case) -> Case:
    """Return `case` with a query count equal to the dimension that `level` names, such as "rows".

    Equal dimensions expose a transposition, which raises no error on a square matrix. `case` is
    unchanged if `level` is None, or if the old or new query count exceeds 60.
    """
    X = case.X
    n_classes = len(case.classes)
    dimensions = {
        "rows": len(X),
        "features": X.shape[1],
        "classes": n_classes,
        "pairs": n_classes * (n_classes - 1) // 2,
    }
    query_count = dimensions.get(level or "", len(X))
    if level is None or max(query_count, len(case.queries)) > 60:
        return case
    extra_queries = X if draw_boolean(rng, 0.3) else draw_queries(rng, X, query_count)
    if level == "X itself":
        return replace(case, queries=X)
    return replace(case, queries=np.vstack([case.queries, extra_queries])[:query_count])


def get_dtypes(options: Options) -> tuple[str, str]:
    """Return the dtype levels that `options` selects for `X` and for `queries`."""
    queries_dtype = options["queries dtype"]
    return options["dtype"], options["dtype"] if queries_dtype == "as X" else queries_dtype


def apply_precision(options: Options, case: Case) -> Case:
    """Return `case` with `X` and `queries` rounded to the dtypes and layouts in `options`."""
    X_dtype, queries_dtype = get_dtypes(options)
    X = forms.round_to_dtype(case.X, X_dtype)
    queries = forms.round_to_dtype(case.queries, queries_dtype)
    if "as_mixed_pandas" in (options["X layout"], options["queries layout"]):
        X = forms.round_first_column(X)
        queries = forms.round_first_column(queries)
    return replace(case, X=X, queries=queries)


def apply_kernel(rng: Generator, options: Options, case: Case) -> Case:
    """Return `case` with the kernel and output parameters that `options` selects.

    For a precomputed kernel, `X` and `queries` are replaced by kernel matrices.
    """
    name = options["kernel"]
    X = case.X
    kernel: Any = name
    if name == "callable":  # the rbf one has a fixed gamma, which suits only data of order 1
        is_rbf = draw_boolean(rng, 0.5) and 0.01 < X.var(axis=0).sum() < 100
        kernel = CALLABLES["callable_rbf" if is_rbf else "callable_linear"]
    drawn_params = parameters.draw_kernel_parameters(rng, options, name, X)
    uses_default_kernel = name == "rbf" and draw_boolean(rng, 0.5)
    if not uses_default_kernel:
        drawn_params["kernel"] = kernel
    if not {"decision_function_shape", "break_ties"} & set(case.params):
        drawn_params |= parameters.get_output_parameters(options)
    case = replace(case, params=drawn_params | case.params).without_params(
        NOT_A_PARAMETER_OF[case.estimator]
    )
    if name != "precomputed":
        return case
    K, queries = precompute_kernel(rng, X, case.queries)
    # Rounding a kernel matrix to integers would turn it into a different kernel.
    K, queries = (
        forms.round_to_dtype(matrix, dtype.replace("integer", "float32"))
        for matrix, dtype in zip((K, queries), get_dtypes(options), strict=True)
    )
    return replace(case, X=K, queries=queries)


def precompute_kernel(rng: Generator, X: Matrix, queries: Matrix) -> tuple[Matrix, Matrix]:
    """Return the matrices K(`X`, `X`) and K(`queries`, `X`) for a randomly chosen kernel K.

    The shapes are (n_rows, n_rows) and (n_queries, n_rows).
    """
    mean_squared_norm = float((X * X).sum() / len(X)) or 1.0
    linear = Kernel("linear")
    rbf = Kernel("rbf", 1 / (float(X.var(axis=0).sum()) or 1.0))
    kernel = draw_choice(
        rng, [linear, linear, linear, rbf, rbf, Kernel("sigmoid", 1 / mean_squared_norm)]
    )
    if kernel is not rbf and X.shape[1] > 3 and draw_boolean(rng, 0.15):
        # These rows give a kernel matrix that is mostly zero.
        X = keep_row_maxima(X)
        queries = keep_row_maxima(queries)
    # Copies of a row get equal kernel values, which a blocked matrix product does not guarantee.
    index_by_row: dict[bytes, int] = {}
    first_indices = [index_by_row.setdefault(row.tobytes(), index) for index, row in enumerate(X)]
    K, queries = (compute_kernel(kernel, rows, X) for rows in (X, queries))
    K = np.triu(K) + np.triu(K, 1).T
    return K[np.ix_(first_indices, first_indices)], queries[:, first_indices]


def compute_kernel_sample(case: Case) -> Matrix:
    """Return the kernel matrix of the first 12 training rows of `case`."""
    kernel = build_kernel(case)
    X = case.X[:12]
    return X[:, :12] if kernel.name == "precomputed" else compute_kernel(kernel, X, X)


def is_kernel_constant(case: Case) -> bool:
    K = compute_kernel_sample(case)
    return not np.ptp(np.abs(K)) > 1e-4 * np.abs(K).max()


def estimate_kernel_scale(case: Case) -> float:
    """Return the largest deviation from a column mean in a sample of the kernel matrix of `case`.

    This scale determines the useful range of C and tol. For constant columns it is the largest
    absolute entry, and outside (1e-100, 1e100) it is replaced by 1.
    """
    K = compute_kernel_sample(case)
    scale = float(np.abs(K - K.mean(axis=0)).max() or np.abs(K).max())
    return scale if 1e-100 < scale < 1e100 else 1.0


def apply_training_options(rng: Generator, options: Options, case: Case) -> Case:
    """Return `case` with weights, C or nu, and solver parameters at the levels in `options`.

    Parameters and sample weights that `case` already specifies are not overwritten.
    """
    is_nu = case.estimator == "NuSVC"
    drawn_params = {}
    # Weights could make a fixed nu infeasible, and NuSVC's class weights are a known defect.
    if (
        options["sample_weight"]
        and case.sample_weight is None
        and ("nu" not in case.params or draw_boolean(rng, 0.3))
    ):
        sample_weight = weights.draw_sample_weight(rng, options["sample_weight"], case)
        case = replace(
            case,
            sample_weight=weights.apply_weight_edge_case(
                rng, options["odd weights"], sample_weight, case
            ),
        )
    if options["class_weight"] and (not is_nu or draw_boolean(rng, 0.15)):
        drawn_params["class_weight"] = weights.draw_class_weight(
            rng, options["class_weight"], case.classes.tolist()
        )
    scale = estimate_kernel_scale(case) * float(case.weights.mean())
    if is_nu:
        nu = parameters.draw_nu(rng, options["strength"], compute_max_nu(case))
        drawn_params |= parameters.drop_none_values(nu=nu)
    else:
        drawn_params |= parameters.drop_none_values(
            C=parameters.draw_C(rng, options["strength"], scale)
        )
    drawn_params |= parameters.draw_solver_parameters(rng, options, scale if is_nu else 1.0)
    if (drawn_params | case.params).get("probability") or draw_boolean(rng, 0.1):
        drawn_params["random_state"] = parameters.draw_random_state(rng, options["random_state"])
    candidate = replace(case, params=drawn_params | case.params)
    is_invalid = (
        options["class_weight"] == "zero"
        and "class_weight" in drawn_params
        and find_validation_error(candidate)
    )
    if is_invalid:
        return candidate.with_params(class_weight=case.params.get("class_weight"))
    return candidate


def apply_forms(rng: Generator, options: Options, case: Case) -> Case:
    """Return `case` with its arrays downcast and its `forms` set, as `options` selects.

    `forms` lists the conversion steps, such as "csr_matrix", that are applied to each argument.
    """
    is_sparse = options["container"] == "sparse"
    sample_weight = case.sample_weight
    X, queries = (
        forms.downcast(rng, array, dtype, is_sparse)
        for array, dtype in zip((case.X, case.queries), get_dtypes(options), strict=True)
    )
    if sample_weight is not None and draw_boolean(rng, 0.7):
        sample_weight = forms.downcast(rng, sample_weight, "integer")
    case = replace(case, X=X, queries=queries, sample_weight=sample_weight)
    return replace(case, forms=forms.draw_forms(rng, options, case))
