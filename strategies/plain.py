"""The plain cases of an estimator property: design rows without their unusual levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from ..case import DEFAULTS, ESTIMATORS, NOT_A_PARAMETER_OF, Case
from ..reference.kernels import FEATURE_KERNELS
from ..solver.duration import has_bounded_iterations
from ..validation import find_validation_error
from .design import DesignRow
from .drawing import draw_case
from .families import Family
from .options import DEFAULT_OPTIONS, KERNELS, SETUPS
from .sampling import draw_choice

# These families have values of magnitude about 1, so default tolerances suit their outputs.
PLAIN_FAMILIES = ("ordinary", "mostly_zero")
# The levels that vary. Every other option has its first level.
PLAIN_LEVELS: dict[str, Sequence[Any]] = {
    "gamma": ["fitting", "scale", "auto", None],
    "coef0": [None, "zero", "positive", "negative"],
    "degree": [None, 1, 2, 3, 4],
    "shape": [None, "ovo", "ovr", "break_ties"],
    "strength": ["fitting", "round"],
    "shrinking": [None, False, True],
    "random_state": [0, 1, "any"],
    "query count": [None, "rows", "features", "classes", "pairs", "X itself"],
}
LABEL_LEVELS = {
    "integer": ["as given", "from one", "odd", "negative", "scattered"],
    "string": ["words", "numbered words"],
}
WEIGHT_LEVELS = ["fractions", "whole", "by class"]
# A case has these parameters only if the property fixes them.
UNUSUAL_PARAMETERS = ("class_weight", "max_iter", "probability")


@dataclass(frozen=True)
class PlainCases:
    """The options of `estimator_property`. docs/properties.md describes each field."""

    estimator: Sequence[str] = ESTIMATORS
    kernel: Sequence[str] = FEATURE_KERNELS
    family: Sequence[str] = ()  # empty for PLAIN_FAMILIES and the user's families
    min_classes: int = 2
    max_classes: int | None = None
    labels: str = "integer"
    sparse: bool = False
    weighted: bool = False
    params: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Raise ValueError if an option, or the combination of options, is invalid."""
        for name, values, allowed in [
            ("estimator", self.estimator, ESTIMATORS),
            ("kernel", self.kernel, KERNELS),
            ("labels", [self.labels], LABEL_LEVELS),
        ]:
            if not values or any(value not in allowed for value in values):
                raise ValueError(f"{name} must be among {list(allowed)}, not {list(values)}")
        if unknown := self.params.keys() - DEFAULTS.keys():
            options = [name for name in vars(self) if name != "params"]
            raise ValueError(f"{min(unknown)!r} is neither a parameter of SVC nor among {options}")
        if not (type(self.min_classes) is int and type(self.max_classes) in (int, type(None))):
            raise ValueError("min_classes and max_classes must be integers")
        if self.max_classes is not None and self.max_classes < max(self.min_classes, 2):
            raise ValueError("max_classes must be at least 2, and at least min_classes")
        if not (self.estimators and self.kernels):
            raise ValueError("no estimator and kernel accept this combination of options")
        X = np.eye(4)
        for estimator in self.estimators:
            sample = Case(estimator, {"random_state": 0} | self.params, X, np.arange(4) % 2, X)
            # A dict of class weights is valid or not according to the labels of each case.
            if reason := find_validation_error(sample.without_params("class_weight")):
                raise ValueError(reason)

    @property
    def container(self) -> str:
        return "sparse" if self.sparse else "dense"

    @cached_property
    def estimators(self) -> list[str]:
        """The entries of `estimator` that have every parameter in `params`."""
        return [name for name in self.estimator if NOT_A_PARAMETER_OF[name] not in self.params]

    @cached_property
    def kernels(self) -> list[str]:
        """The entries of `kernel` that support `container`."""
        return [name for name in self.kernel if (name, self.container) in SETUPS]

    @property
    def required_features(self) -> frozenset[str]:
        """The names of the subject features, such as "sparse", that these cases require."""
        is_required = {"estimator": True, "sparse": self.sparse, "sample_weight": self.weighted}
        for name in (*UNUSUAL_PARAMETERS, "break_ties"):
            is_required[name] = self.params.get(name, DEFAULTS[name]) != DEFAULTS[name]
        return frozenset(name for name, value in is_required.items() if value)

    @property
    def forms(self) -> dict[str, tuple[str, ...]]:
        return dict.fromkeys(["X", "queries"], ("csr_matrix",)) if self.sparse else {}

    def contains(self, case: Case) -> bool:
        """Return whether `case` satisfies every option, and so is a valid input of the property."""
        params = {name: DEFAULTS[name] for name in UNUSUAL_PARAMETERS} | self.params
        has_weights = case.sample_weight is not None and bool(case.sample_weight.all())
        return bool(
            case.estimator in self.estimators
            and case.kernel.partition("_")[0] in self.kernels
            and all(case.get_param(name) == value for name, value in params.items())
            and {name: form for name, form in case.forms.items() if form} == self.forms
            and case.X.dtype == case.queries.dtype == np.float64
            and (case.y.dtype == np.int64 if self.labels == "integer" else case.y.dtype.kind == "U")
            and (has_weights if self.weighted else case.sample_weight is None)
            and self.min_classes <= len(case.classes) <= (self.max_classes or len(case.classes))
            and case.X.min() < case.X.max()  # a known defect affects gamma on constant data
        )

    def select_families(self, families: dict[str, Family]) -> list[Family]:
        """Return the entries of `families` that `self.family` names.

        The default is PLAIN_FAMILIES plus the user-defined families. Raises ValueError for an
        unknown name.
        """
        if unknown := set(self.family) - families.keys():
            raise ValueError(f"there is no family {min(unknown)!r}; choose from {list(families)}")
        user_names = [name for name, family in families.items() if family.is_user_defined]
        return [families[name] for name in self.family or (*PLAIN_FAMILIES, *user_names)]

    def iterate_cells(self, families: list[Family]) -> Iterator[str]:
        """Yield the `selection_id` of each combination of `families`, estimators and kernels.

        These are the ids that a row from `restrict_rows` can have.
        """
        for family, estimator, kernel in product(families, self.estimators, self.kernels):
            options = {"estimator": estimator, "kernel": kernel, "container": self.container}
            yield DesignRow(family, options, (), None).selection_id

    def restrict_rows(self, rows: list[DesignRow], families: list[Family]) -> Iterator[DesignRow]:
        """Yield a copy of each of `rows`, restricted to `families` and the allowed option levels.

        A family or level that is not allowed is replaced by a random allowed one. Rows without a
        `sampling_offset` are skipped.
        """
        levels = {name: [level] for name, level in DEFAULT_OPTIONS.items()} | PLAIN_LEVELS
        levels |= {
            "estimator": self.estimators,
            "kernel": self.kernels,
            "container": [self.container],
            "dtype": ["float64"],
            "labels": LABEL_LEVELS[self.labels],
            "sample_weight": WEIGHT_LEVELS if self.weighted else [None],
            "probability": [self.params.get("probability")],
        }
        if self.params.keys() & {"decision_function_shape", "break_ties"}:
            levels["shape"] = [None]
        weighted_families = [
            family for family in families for _ in range(max(round(6 * family.share), 1))
        ]
        for row in rows:
            if row.sampling_offset is None:
                continue
            rng = np.random.default_rng([*row.seed, 1])  # independent of the case's generator
            options = {
                name: level if level in levels[name] else draw_choice(rng, levels[name])
                for name, level in row.options.items()
            }
            family = row.family if row.family in families else draw_choice(rng, weighted_families)
            yield row._replace(family=family, options=options)

    @np.errstate(all="ignore")
    def draw_case(self, row: DesignRow) -> Case | None:
        """Return the case for `row`, which is a row from `restrict_rows`.

        Returns None if the case fails `contains`, is invalid, or has no bound on its iteration
        count.
        """
        drawn = draw_case(row)
        case = replace(
            drawn.without_params("max_iter").with_params(**self.params),
            X=drawn.X.astype(float),
            queries=drawn.queries.astype(float),
            sample_weight=None if drawn.sample_weight is None else drawn.weights,
            forms=self.forms,
        )
        is_valid = self.contains(case) and not find_validation_error(case)
        return case if is_valid and has_bounded_iterations(case) else None
