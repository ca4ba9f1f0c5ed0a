"""The test case: an estimator, its parameters and its input arrays, as serializable data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .remote.estimators import CALLABLE_IDS

type Array = NDArray[Any]

ARGUMENTS = ("X", "y", "sample_weight", "queries")
ESTIMATORS = ("SVC", "NuSVC")
NOT_A_PARAMETER_OF = {"SVC": "nu", "NuSVC": "C"}

# The documented defaults. They are not read from the subject, so that a change is detected.
DEFAULTS: dict[str, Any] = {
    "C": 1.0,
    "nu": 0.5,
    "kernel": "rbf",
    "degree": 3,
    "gamma": "scale",
    "coef0": 0.0,
    "shrinking": True,
    "probability": False,
    "tol": 1e-3,
    "cache_size": 200,
    "class_weight": None,
    "verbose": False,
    "max_iter": -1,
    "decision_function_shape": "ovr",
    "break_ties": False,
    "random_state": None,
}


@dataclass(frozen=True, eq=False)
class Case:
    """The inputs of `estimator(**params).fit(X, y, sample_weight)`, and its `queries`."""

    estimator: str
    params: dict[str, Any]
    X: Array  # with a precomputed kernel, the kernel matrix
    y: Array
    queries: Array
    sample_weight: Array | None = None
    # The conversion steps for each argument and for "params", and the global "settings" in effect.
    forms: dict[str, tuple[str, ...]] = field(default_factory=dict)
    probes: tuple[str, ...] = ()  # the ids of the expensive properties that also run on this case

    def get_param(self, name: str) -> Any:
        """Return parameter `name`, or its default. A callable kernel is returned as its id."""
        value = self.params.get(name, DEFAULTS[name])
        return CALLABLE_IDS.get(value, value) if callable(value) else value

    def with_params(self, **params: Any) -> Case:
        return replace(self, params=self.params | params)

    def without_params(self, *names: str) -> Case:
        params = {name: value for name, value in self.params.items() if name not in names}
        return replace(self, params=params)

    def get_form(self, argument: str) -> tuple[str, ...]:
        """Return the names of the conversion steps that are applied to `argument`, in order."""
        return self.forms.get(argument, ())

    def is_sparse(self, argument: str = "X") -> bool:
        """Return whether `argument` is passed to the subject as a SciPy sparse matrix or array."""
        return any(step.endswith(("_matrix", "_array")) for step in self.get_form(argument))

    @property
    def kernel(self) -> str:
        return str(self.get_param("kernel"))

    @property
    def is_callable(self) -> bool:
        """Whether the `kernel` parameter is a callable."""
        return callable(self.params.get("kernel"))

    @cached_property
    def classes(self) -> Array:
        return np.unique(self.y)

    @cached_property
    def class_index(self) -> Array:
        """The index in `classes` of each label in `y`."""
        return self.classes.searchsorted(self.y)

    @cached_property
    def weights(self) -> Array:
        """`sample_weight` as float64, or ones if it is None."""
        if self.sample_weight is None:
            return np.ones(len(self.y))
        return self.sample_weight.astype(np.float64)


def drop_absent_class_weights(case: Case) -> Case:
    """Return `case` without the `class_weight` entries of labels that do not occur in `y`."""
    class_weight = case.get_param("class_weight")
    if not isinstance(class_weight, dict):
        return case
    labels = set(case.y.tolist())
    retained = {label: weight for label, weight in class_weight.items() if label in labels}
    return case.with_params(class_weight=retained)


def compute_max_nu(case: Case) -> float:
    """Return the largest feasible `nu` for `case`, which is 2 * min / (min + max).

    min and max are the smallest nonzero and the largest per-class sum of sample weights.
    """
    class_totals = np.bincount(case.class_index, case.weights)
    min_total = class_totals[class_totals > 0].min()
    return float(2 * min_total / (min_total + class_totals.max()))


def compute_digest(case: Case) -> str:
    """Return a 16-digit hexadecimal hash of `case`, which is the same in every process."""
    params = [(name, case.get_param(name)) for name in sorted(case.params)]
    settings = case.estimator, params, sorted(case.forms.items()), case.probes
    digest = blake2b(repr(settings).encode(), digest_size=8)
    for array in (getattr(case, name) for name in ARGUMENTS):
        if array is not None:
            digest.update(f"{array.dtype.kind}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
