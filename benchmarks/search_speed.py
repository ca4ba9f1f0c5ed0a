"""Compare the search with a plain Hypothesis test that draws each float and fits in process.

Both run the same checks, on cases of the same size and options.
"""

import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.timing import measure_seconds
from selftests.mutants.kit import MUTANTS
from selftests.mutants.planting import create_mutant_python
from svc_conformance.artifacts.saving import save_failure
from svc_conformance.case import Case, compute_digest
from svc_conformance.engine.runner import list_case_properties, run_case
from svc_conformance.engine.search import Search
from svc_conformance.remote import interpreter
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

ROW_COUNT = 30
FEATURE_COUNT = 5
QUERY_COUNT = 8
CASE_COUNT = 600
MUTANT_NAME = "round_poly_coef0_to_float32"
SETTINGS = settings(
    max_examples=CASE_COUNT, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def build_case(rows, n_classes):
    """Return a Case with `n_classes` classes, whose queries are the last QUERY_COUNT of `rows`."""
    params = {"kernel": "poly", "coef0": 0.1, "gamma": 0.2, "max_iter": 2000}
    X = rows[:-QUERY_COUNT]
    queries = rows[-QUERY_COUNT:]
    return Case("SVC", params, X, np.arange(len(X)) % n_classes, queries)


def build_elementwise_strategy(row_counts):
    """Return a Case strategy that draws each element, and the row count from `row_counts`."""
    shapes = st.tuples(row_counts.map(lambda count: count + QUERY_COUNT), st.just(FEATURE_COUNT))
    matrices = arrays(float, shapes, elements=st.floats(-3, 3), fill=st.nothing())
    return st.builds(build_case, matrices, st.sampled_from([2, 3]))


def build_seeded_strategy():
    """Return a Case strategy that draws 8 bytes as the seed that generates the elements."""

    def generate_rows(seed_bytes):
        return np.random.default_rng(list(seed_bytes)).uniform(
            -3, 3, (ROW_COUNT + QUERY_COUNT, FEATURE_COUNT)
        )

    return st.builds(
        build_case, st.binary(min_size=8, max_size=8).map(generate_rows), st.sampled_from([2, 3])
    )


class InProcessStub:
    """A substitute for a subject's Process that runs its calls in the current process."""

    def __init__(self):
        self.defined = {}
        self.generation = 1
        self.released_sessions = []

    def handshake(self):
        pass

    def pop_released_sessions(self):
        return [self.released_sessions.pop() for _ in range(len(self.released_sessions))]

    def call(self, function, *args, timeout):
        return getattr(interpreter, function.removeprefix("interpreter."))(*args)


def run_search_on_case(search, case):
    search.run_and_record(case, list_case_properties(case))


def shrink_and_save_failure(search, case, directory):
    run_search_on_case(search, case)
    search.shrink_new_faults()
    save_failure(search.report.shrunk_failures[0].report, directory)


def measure_case_rate(cases, check_case):
    """Return the distinct cases per second that `check_case` runs, from the strategy `cases`."""
    digests = set()

    @seed(0)
    @SETTINGS
    @given(cases)
    def run_test(case):
        digests.add(compute_digest(case))
        check_case(case)

    elapsed = measure_seconds(run_test)
    return len(digests) / elapsed


def measure_plain_shrink(local_subject):
    """Return Hypothesis's shrink time in seconds, and its first and last failing cases.

    The cases run on `local_subject`, which must have a fault.
    """
    failing_cases = []

    @seed(0)
    @SETTINGS
    @given(build_elementwise_strategy(st.sampled_from([3, 4, 6, 12, ROW_COUNT])))
    def run_test(case):
        failures = run_case(local_subject, case).get_failures()
        if failures:
            failing_cases.append((time.perf_counter(), case))
        assert not failures

    try:
        run_test()
    except AssertionError:
        return time.perf_counter() - failing_cases[0][0], failing_cases[0][1], failing_cases[-1][1]
    raise SystemExit("the plain test did not find the fault")


def main(directory):
    with Subject.connect(launch_subject(None)) as subject:
        local_subject = Subject(InProcessStub(), subject.profile)
        plain_rate = measure_case_rate(
            build_elementwise_strategy(st.just(ROW_COUNT)), partial(run_case, local_subject)
        )
        search_rate = measure_case_rate(
            build_seeded_strategy(), partial(run_search_on_case, Search(subject, 0))
        )
    ratio = search_rate / plain_rate
    print(f"distinct cases a second: {search_rate:.0f} / {plain_rate:.0f} = {ratio:.1f}")

    MUTANTS[MUTANT_NAME]()
    plain_seconds, first_case, last_case = measure_plain_shrink(local_subject)
    with Subject.connect(
        launch_subject(str(create_mutant_python(MUTANT_NAME, directory)))
    ) as subject:
        search = Search(subject, 0)
        elapsed = measure_seconds(partial(shrink_and_save_failure, search, first_case, directory))
    ratio = plain_seconds / elapsed
    print(f"first failure to saved file: {plain_seconds:.2f} s / {elapsed:.2f} s = {ratio:.1f}")
    print(f"plain: X of {last_case.X.shape} and {len(last_case.queries)} queries; ours:")
    print(search.report.shrunk_failures[0].report.message)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
