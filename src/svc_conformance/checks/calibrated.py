"""The models that `CalibratedClassifierCV` fits on a case, with folds that the suite chooses."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..case import Case
from ..expressions.expression import Expression, build_constant, build_remote
from ..reference.arrays import Indices, Matrix
from ..reference.bounds.calibration import compute_bounded_calibration
from ..reference.bounds.rounding import FLOAT32, FLOAT64, Bounded, Precision
from ..remote.calibrated_fits import (
    build_calibration_data,
    compute_fold_responses,
    fit_calibrated_model,
)
from ..remote.calibrators import compute_member_response, read_calibration
from .context import CheckContext
from .traced import reference

FOLD_COUNT = 3  # the mean of two members would equal their median
MAX_QUERY_COUNT = 8
MAX_FOLD_ITERATIONS = 1000  # the case's own fit is known to end, but a fold's is not
# The names of values that known defects correct.
PRIOR_WEIGHTS = "prior_weights"
MAX_SIGMOID_SCORE = "max_sigmoid_score"
MAX_SIGMOID_LOGIT = "max_sigmoid_logit"
HELD_OUT_FIT_DATA = "held_out_fit_data"
TEMPERATURE_FIT_DATA = "temperature_fit_data"


def build_expected_probabilities(
    responses: list[Expression], calibrations: list[Expression], precision: Precision
) -> tuple[Expression, Matrix]:
    """Return the reference's calibrated probabilities, and their error bound at `precision`.

    `responses` and `calibrations` have one entry for each member. The responses count as exact.
    """
    _, bound = compute_bounded_calibration(
        [Bounded(response.value, np.zeros_like(response.value)) for response in responses],
        [calibration.value for calibration in calibrations],
        precision,
    )
    members = map(reference.compute_member_probabilities, responses, calibrations, strict=True)
    return reference.average_probabilities(*members), bound


def count_weighted_rows(case: Case) -> Indices:
    """Return the number of rows of positive weight in each class of `case`."""
    return np.bincount(case.class_index[case.weights > 0], minlength=len(case.classes))


def assign_folds(case: Case, keeps_rare_classes: bool) -> Indices:
    """Return the index of the fold that holds out each row of `case`, or -1 for an omitted row.

    A class with at least two rows of positive weight is in every training set. Other classes are
    omitted, except that `keeps_rare_classes` keeps a class whose only row has positive weight.
    """
    counts = count_weighted_rows(case)
    is_kept = counts > 1
    if keeps_rare_classes:
        is_kept |= (counts == 1) & (np.bincount(case.class_index) == 1)
    order = np.lexsort((case.class_index, case.weights == 0))
    order = order[is_kept[case.class_index[order]]]
    fold_ids = np.full(len(case.y), -1)
    fold_ids[order] = np.arange(len(order)) % FOLD_COUNT
    return fold_ids


@dataclass(frozen=True, eq=False)
class CalibratedFit:
    """`CalibratedClassifierCV(method=method, ensemble=ensemble)` around the case's estimator."""

    svc: CheckContext
    case: Case
    method: str
    ensemble: bool

    @property
    def name(self) -> str:
        return f"{self.method}_{'ensemble' if self.ensemble else 'single'}"

    @property
    def member_indices(self) -> range:
        return range(FOLD_COUNT if self.ensemble else 1)

    @cached_property
    def fold_ids(self) -> Indices:
        """The fold index of each row, or -1 for an omitted row, from `assign_folds`.

        Only one-vs-rest calibrators of an ensemble can use a classifier that lacks a class, and
        they need one with three classes: a binary response has no column for its first class.
        """
        is_multiclass = int((count_weighted_rows(self.case) > 1).sum()) > 2
        return assign_folds(
            self.case, self.ensemble and self.method != "temperature" and is_multiclass
        )

    @cached_property
    def classes(self) -> Indices:
        return np.unique(self.case.y[self.fold_ids >= 0])

    @cached_property
    def data(self) -> Expression:
        """The result of `build_calibration_data`, which stays in the subject."""
        arrays = self.svc.arrays
        container = "sparse" if self.case.is_sparse() else "dense"
        return self.svc.store_remote(
            build_calibration_data,
            arrays["X"],
            arrays["y"],
            arrays.get("sample_weight"),
            arrays["queries"][:MAX_QUERY_COUNT],
            self.fold_ids,
            "precomputed" if self.case.kernel == "precomputed" else container,
            name="data",
        )

    @cached_property
    def estimator(self) -> Expression:
        """The case's estimator, with one decision value per class and a limit on its iterations."""
        params: dict[str, object] = {}
        if self.case.get_param("decision_function_shape") != "ovr":
            params["decision_function_shape"] = "ovr"
        is_limited = 0 <= self.case.get_param("max_iter") <= MAX_FOLD_ITERATIONS
        if "max_iter" in self.svc.profile.features and not is_limited:
            params["max_iter"] = MAX_FOLD_ITERATIONS
        return self.svc.unfitted.set_params(**params) if params else self.svc.unfitted

    @cached_property
    def model(self) -> Expression:
        arguments = self.estimator, self.data, self.method, self.ensemble
        return self.svc.store_remote(fit_calibrated_model, *arguments, name=self.name)

    def fetch_fold_responses(self, *correction_names: str) -> Expression:
        """Return the result of `compute_fold_responses` for `self.estimator` and `self.data`.

        The data first passes through the known defects' corrections named in `correction_names`,
        and for temperature scaling through those named TEMPERATURE_FIT_DATA.
        """
        data = self.data
        if self.method == "temperature":
            data = self.svc.apply_corrections(TEMPERATURE_FIT_DATA, data)
        for name in correction_names:
            data = self.svc.apply_corrections(name, data)
        return self.svc.call_remote(compute_fold_responses, self.estimator, data, name="responses")

    @cached_property
    def expected_responses(self) -> Expression:
        """The responses of direct fits on the training set of each member."""
        return self.fetch_fold_responses()

    @cached_property
    def held_out_responses(self) -> Expression:
        """The responses of direct fits equivalent to the fits that yield the calibration data."""
        if self.ensemble:
            return self.expected_responses
        return self.fetch_fold_responses(HELD_OUT_FIT_DATA)

    @property
    def has_solution(self) -> bool:
        """Whether each direct fit that corresponds to one of this model's fits has a solution."""
        return bool(self.expected_responses.value and self.held_out_responses.value)

    @property
    def precision(self) -> Precision:
        """The precision of the calibrators, which is that of the responses."""
        return FLOAT32 if self.expected_responses.value["queries"].dtype == np.float32 else FLOAT64

    def fetch_output(self, method: str) -> Expression:
        """Return the result of the model's `method` for the queries."""
        call = getattr(self.model, method)
        return self.svc.call_remote(call, self.data["queries"], name=f"{self.name}_{method}")

    def fetch_response(self, index: int) -> Expression:
        """Return the uncalibrated scores of the ensemble member at `index` for the queries."""
        arguments = self.model, index, self.data["queries"]
        name = f"{self.name}_response_{index}"
        return self.svc.call_remote(compute_member_response, *arguments, name=name)

    def fetch_calibration(self, index: int) -> Expression:
        """Return the calibrators of member `index`, as a `reference.calibration.Calibration`."""
        name = f"{self.name}_calibration_{index}"
        return self.svc.call_remote(read_calibration, self.model, index, name=name)

    def fetch_member_count(self) -> Expression:
        members = self.model.calibrated_classifiers_
        return self.svc.call_remote(build_remote("len"), members, name=f"{self.name}_size")

    def select_held_out(self, index: int) -> tuple[list[int], Indices, Expression]:
        """Return the folds, class indices and weights of the calibration rows of member `index`."""
        folds = [index] if self.ensemble else list(range(FOLD_COUNT))
        rows = np.concatenate([np.flatnonzero(self.fold_ids == fold) for fold in folds])
        class_indices = self.classes.searchsorted(self.case.y[rows])
        return folds, class_indices, build_constant(self.case.weights[rows])


def has_index_or_string_labels(case: Case) -> bool:
    """Return whether the labels of `case` are strings, or the class indices 0, 1, ...

    Only classes with at least two rows of positive weight are considered.
    """
    classes = case.classes[count_weighted_rows(case) > 1]
    return classes.dtype.kind == "U" or np.array_equal(classes, range(len(classes)))


@lru_cache(maxsize=1)
def list_calibrated_fits(svc: CheckContext, method: str) -> list[CalibratedFit]:
    """Return each CalibratedFit with `method` that the subject supports on the case of `svc`.

    A fit is omitted unless each of its folds has a solution.
    """
    case = svc.requested_case
    assert case is not None
    features = svc.profile.features
    takes_any_labels = method != "temperature" or "temperature scaling of any labels" in features
    if not (takes_any_labels or has_index_or_string_labels(case)):
        return []
    # An ensemble selects only the rows of a kernel matrix, and not its columns.
    ensembles = [] if case.kernel == "precomputed" else [True]
    if "ensemble=False" in features:
        ensembles.append(False)
    fits = [CalibratedFit(svc, case, method, ensemble) for ensemble in ensembles]
    return [fit for fit in fits if fit.has_solution]
