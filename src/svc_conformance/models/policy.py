"""The tolerances between the outputs of two predictors, for each kind of comparison."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ..case import Array
from ..reference.arrays import Matrix, to_dense, to_rows
from ..reference.bounds.outputs import MAX_ROUNDING, cap_bound, compute_relative_scale
from ..reference.bounds.rounding import FLOAT32, FLOAT64, Precision
from .batches import QueryBatch
from .metadata import ModelMetadata
from .svc_context import SvcContext

# Each fit leaves its rows within `tol` of the margin, and a query sums several such rows. The
# factor is measured: refits on reversed rows differed by up to 3.1 times the sum of their `tol`.
SOLVER_TOL_FACTOR = 5.0
MIN_REFIT_FRACTION = 1e-8  # for fits that have no `tol`
# Differences above this fraction of the outputs' spread never conform, whatever the tolerance.
MAX_REFIT_SPREAD_FRACTION = 0.05
MAX_ROUNDING_SPREAD_FRACTION = 0.01
MIN_ROWS_FOR_RANGE = 20  # fewer rows do not show the range of a regressor's outputs
RANGE_QUANTILE = 0.025  # is excluded at each end of a range, so that no outlier widens it
FLOAT32_NOISE = 128 * FLOAT32.unit_roundoff  # relative; no spread is small enough to resolve this


@dataclass(frozen=True)
class Policy:
    """Tolerances: rounding bounds for an upgrade, a fixed `fraction` for a refit or export."""

    kind: Literal["upgrade", "refit", "export"] = "upgrade"
    fraction: float = 0.0  # of `get_output_scale`
    output_range: tuple[float, float] | None = None  # of a regressor's predictions on real rows
    spreads: dict[str, float] = field(default_factory=dict)  # by method, on real rows

    @property
    def check(self) -> str:
        return "export" if self.kind == "export" else "baseline"

    @property
    def precision(self) -> Precision:
        """The floating-point precision of the less precise predictor: float32 for an export."""
        return FLOAT32 if self.kind == "export" else FLOAT64

    @property
    def probability_noise(self) -> float:
        """The absolute tolerance of a probability: FLOAT32_NOISE for an export, and otherwise 0.

        The ONNX runtime's sigmoid has no relative error bound.
        """
        return FLOAT32_NOISE if self.kind == "export" else 0.0

    def applies_to(self, batch: QueryBatch) -> bool:
        """Return whether the two predictors' outputs are compared on `batch`.

        Direct SVC calls are excluded. So are synthetic rows for a refit or an export, since no
        bound holds far from the data for another fit or for float32 preprocessing.
        """
        return not batch.svc_path and not (self.fraction and batch.is_synthetic)

    def scale_for(self, batch: QueryBatch) -> Policy:
        if self.kind != "refit":  # the factor allows for the solver's `tol`
            return self
        return replace(self, fraction=self.fraction * batch.tolerance_factor)

    def get_output_scale(self, values: Array) -> Array:
        """Return the magnitude of `values` that a relative tolerance is multiplied by.

        For a regressor, it is the width of `output_range` extended to include the value, so that a
        constant offset has no effect.
        """
        if self.output_range is None:
            return compute_relative_scale(values)
        low, high = self.output_range
        return compute_relative_scale(np.fmax(values, high) - np.fmin(values, low))

    def get_pair_bound(self, svc: SvcContext, metadata: ModelMetadata) -> Matrix:
        """Return the tolerance of `svc`'s one-vs-one decision values, as (n_queries, n_pairs)."""
        values = svc.reference_pair_values.value
        if self.fraction:
            return self.fraction * compute_relative_scale(values)
        bound = svc.uncapped_pair_error_bound
        if not metadata.is_standalone:
            bound = bound + estimate_preprocessing_error(svc)
        # A synthetic query may lie where large terms cancel, so a finite bound is not capped.
        is_capped = svc.is_real | ~np.isfinite(bound)
        return np.where(is_capped, cap_bound(values, bound), bound)

    def get_wrapper_bound(self, values: Array, svc_bound: Array, is_synthetic: bool) -> Array:
        """Return the tolerance of a meta-estimator's `values`, given its SVCs' `svc_bound`."""
        scale = self.get_output_scale(values)
        if self.fraction:
            return self.fraction * scale
        bound = svc_bound + get_relative_error(values) * compute_relative_scale(values)
        return bound if is_synthetic else np.asarray(np.fmin(bound, MAX_ROUNDING * scale))

    def get_resolution(self, method: str, values: Array) -> Array:
        """Return the largest difference from `values` that is negligible for `method`.

        It is a fraction of the range of the method's outputs, and at least the rounding noise.
        """
        is_refit = self.kind == "refit"
        fraction = MAX_REFIT_SPREAD_FRACTION if is_refit else MAX_ROUNDING_SPREAD_FRACTION
        spread = np.fmin(self.get_output_scale(values), self.spreads.get(method, np.inf))
        is_float32 = self.kind == "export" or values.dtype == np.float32
        noise = (FLOAT32_NOISE if is_float32 else FLOAT64.sqrt_unit_roundoff) * np.abs(values)
        return np.asarray(np.fmax(fraction * spread, noise))


def get_relative_error(array: Array) -> float:
    """Return the relative tolerance for a step's output `array`: sqrt of its unit roundoff."""
    return (FLOAT32 if array.dtype == np.float32 else FLOAT64).sqrt_unit_roundoff


def estimate_preprocessing_error(svc: SvcContext) -> Matrix:
    """Return the error that preprocessing may add to the one-vs-one decision values of `svc`."""
    rows = svc.queries.value
    scale = compute_relative_scale(svc.reference_pair_values.value)
    if not svc.is_real and svc.stores_support_vectors and svc.support_vectors.value.size:
        # A row n times as long as the support vectors has n times their error.
        lengths = to_dense(abs(to_rows(rows)).max(axis=1)).reshape(-1, 1)
        scale = np.fmax(scale, lengths / (abs(svc.support_vectors.value).max() or 1))
    return get_relative_error(rows) * scale


def create_refit_policy(new: ModelMetadata, old: ModelMetadata) -> Policy:
    fraction = SOLVER_TOL_FACTOR * (new.solver_tol + old.solver_tol)
    return Policy("refit", max(fraction, MIN_REFIT_FRACTION))


def create_export_policy() -> Policy:
    return Policy("export", MAX_ROUNDING)


def compute_range(values: Array) -> tuple[Array, Array]:
    """Return the minimum and maximum of each column of `values`, excluding outliers."""
    quantile = RANGE_QUANTILE if len(values) >= MIN_ROWS_FOR_RANGE else 0
    low = np.quantile(values, quantile, axis=0, method="higher")
    return low, np.quantile(values, 1 - quantile, axis=0, method="lower")


@np.errstate(all="ignore")
def calibrate_policy(policy: Policy, metadata: ModelMetadata, samples: dict[str, Array]) -> Policy:
    """Return a copy of `policy` with `spreads` and `output_range` measured on `samples`.

    `samples` maps each method to its outputs on non-synthetic rows. For a refitted regressor whose
    `tol` is absolute, `fraction` is rescaled by the output range.
    """
    spreads = {}
    for method, values in samples.items():
        if values.dtype.kind != "f" or not np.isfinite(values).all():
            continue
        if method == "decision_function" and has_votes(metadata) and values.ndim == 2:
            values = values - np.rint(values)  # votes span 0 to n_classes - 1 in any model
        low, high = compute_range(values)
        spreads[method] = float(np.max(high - low, initial=0))
    policy = replace(policy, spreads=spreads)
    is_regressor = not metadata.is_classifier and "predict" in spreads
    if not is_regressor or len(samples["predict"]) < MIN_ROWS_FOR_RANGE:
        return policy
    min_value, max_value = map(float, compute_range(samples["predict"].ravel()))
    fraction = policy.fraction
    if policy.kind == "refit" and metadata.is_tol_absolute:
        fraction /= max(max_value - min_value, 1)
    return replace(policy, fraction=fraction, output_range=(min_value, max_value))


def has_votes(metadata: ModelMetadata) -> bool:
    shapes = [params["decision_function_shape"] for params in metadata.svc_params.values()]
    return metadata.is_passthrough and shapes == ["ovr"]
