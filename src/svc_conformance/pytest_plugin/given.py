"""The `examples` fixture, through which a `@given` test fits its examples in the subject."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from hypothesis import assume, reject
from hypothesis.errors import Unsatisfiable

from ..case import Case, compute_digest
from ..checks.context import CheckContext
from ..checks.evaluation import CaseResult
from ..checks.outputs import build_reference_model, build_reference_tolerance
from ..checks.registry import PROPERTIES
from ..reference.arrays import Matrix, to_dense
from ..reference.model import Model
from ..solver.duration import ensure_termination
from ..strategies import Dataset
from ..subjects.session import ResultUnavailable
from ..validation import find_validation_error
from .gate import Gate, format_failure_key

# By `decision_function_shape`, the properties that also run on each example, since a failure file
# must name a check that `replay` can run. Wrong pair values give wrong one-vs-rest scores too.
REPLAYABLE_PROPERTY_IDS = {
    "ovo": ("binary", "one_vs_one"),
    "ovr": ("binary", "one_vs_one", "one_vs_rest"),
}
# Hypothesis would try hundreds of examples on a port that omits an output.
MAX_UNAVAILABLE_COUNT = 40


@dataclass(frozen=True)
class FittedExample:
    """An SVC that the subject has fitted on one example."""

    context: CheckContext

    @property
    def model(self) -> Model:
        """The subject's fitted attributes, as input for the reference."""
        return build_reference_model(self.context)

    def compute_decisions(self) -> Matrix:
        """Return the subject's `decision_function` for the example's queries."""
        shapes = [self.context.params["decision_function_shape"]]
        if self.context.n_classes == 2:
            shapes += ["ovo", "ovr"]  # they are equal, and a port may have only one
        for _, output in self.context.iterate_available(self.context.decision_function, *shapes):
            return to_dense(output.value)
        raise ResultUnavailable

    def compute_error_bound(self) -> Matrix:
        """Return the elementwise bound on |`compute_decisions()` - reference value|."""
        shape = self.context.params["decision_function_shape"]
        bound = build_reference_tolerance(self.context).get_bound_with_flips(shape)
        return np.where(np.isnan(bound), np.inf, bound)


# Hypothesis prints the arguments of a failed test, and of a dataclass it would print every field.
class ExampleRunner:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        # By case digest, since Hypothesis repeats a failing example, which must be counted once.
        self.results: dict[str, CaseResult] = {}
        self.unavailable_count = 0  # of this test's examples for which the subject gave no output

    @contextmanager
    def fit(self, data: Dataset, **params: Any) -> Iterator[FittedExample]:
        """Fit `SVC(**params)` on `data` in the subject, and yield the result.

        The example is rejected if the subject does not support it, or has a known defect on it.
        """
        search = self.gate.search
        profile = search.subject.profile
        weights = None if data.sample_weight is None else to_dense(data.sample_weight)
        arrays = to_dense(data.X), np.asarray(data.y), to_dense(data.queries), weights
        case = Case("SVC", data.params | params, *arrays).without_params("nu")
        if reason := find_validation_error(case):
            raise ValueError(f"the example is invalid: {reason}")
        case = ensure_termination(case)
        shape = case.get_param("decision_function_shape")
        if profile.features.isdisjoint([shape] if len(case.classes) > 2 else ["ovo", "ovr"]):
            pytest.skip(f"unsupported by {profile.name}")
        if self.gate.stop_signal.is_set():
            pytest.skip("the run has failed already")
        assume(profile.can_run(case))
        if (digest := compute_digest(case)) not in self.results:
            properties = [PROPERTIES[name] for name in REPLAYABLE_PROPERTY_IDS[shape]]
            supported = [other for other in properties if other.is_supported_by(profile.features)]
            self.results[digest] = search.run_and_record(case, supported)
        result = self.results[digest]
        # A failure that `--accept` covers is not pending, and must not fail the test.
        is_pending = any(result is pending for pending, *_ in search.pending_cases.values())
        assume(is_pending or not (result.get_failures() or result.known_defects))
        try:
            yield FittedExample(result.context)
        except ResultUnavailable:
            self.unavailable_count += 1
            if not is_pending:
                if self.unavailable_count > MAX_UNAVAILABLE_COUNT:
                    pytest.skip(f"{profile.name} returned no {shape} for too many examples")
                reject()
        assert not is_pending, "a check of the gate fails on this example"

    @contextmanager
    def report_failures(self) -> Iterator[None]:
        """Wrap one test, and on exit shrink and report the checks that failed on its examples.

        The test is skipped if the subject supports none of its examples.
        """
        search = self.gate.search
        first_index = len(search.cases)
        self.results.clear()
        self.unavailable_count = 0
        try:
            yield
        except Unsatisfiable:
            pytest.skip(f"unsupported by {search.subject.profile.name}")
        except AssertionError:
            if not search.pending_cases:
                raise
        search.shrink_new_faults()
        failures = [failure for case in search.cases[first_index:] for failure in case.failures]
        if failures:
            pytest.fail(", ".join(dict.fromkeys(map(format_failure_key, failures))), pytrace=False)
