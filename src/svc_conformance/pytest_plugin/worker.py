"""The worker role of a pytest process: it owns a subject, and collects and runs the tests."""

import gc
import warnings
from collections.abc import Generator
from itertools import filterfalse
from pathlib import Path
from typing import Any

import hypothesis
import msgspec
import pytest

from ..checks.known import DEFECTS
from ..checks.outcomes import PropertyError
from ..checks.property_files import load_property_files
from ..checks.registry import PROPERTIES, Property, load_properties
from ..engine.replay import find_json_files, replay_accepted_failure
from ..engine.search import Search, get_suite_versions
from ..engine.selection import KeywordSelection
from ..errors import InconclusiveError
from ..strategies.drawing import draw_case
from ..strategies.efforts import build_rows
from ..strategies.families import Family, load_families
from ..subjects.process import Process
from ..subjects.subject import Subject
from ..triage.accepted import load_accepted_failures
from . import fixtures
from .channel import (
    BATCH_REPORT_KEY,
    CHECK_KEY,
    ERROR_KEY,
    GROUP_KEY,
    SHARED_DIRECTORY_KEY,
    USER_PROPERTY_KEY,
)
from .gate import Gate
from .given import ExampleRunner
from .options import EFFORTS
from .stop_signal import StopSignal


class Worker:
    def __init__(self, config: pytest.Config, process: Process, seed: int) -> None:
        self.config = config
        self.process = process
        self.seed = seed
        effort = config.getoption("effort")
        directory = config.invocation_params.dir
        families = load_families([directory / file for file in config.getoption("strategies")])
        load_property_files(directory / file for file in config.getoption("properties"))
        self.is_smoke_run = effort == "smoke"
        rows = build_rows(families.values(), seed, effort)
        batch_count, plain_case_count = EFFORTS[effort]
        self.batches = [rows[start::batch_count] for start in range(batch_count)]
        self.plain_families = select_plain_families(families)
        self.plain_case_count = plain_case_count // batch_count
        self.selection = KeywordSelection(
            config.getoption("keyword"), {row.selection_id for row in rows}
        )
        self.properties_by_batch: dict[int, list[Property]] = {}  # filled during collection
        # These are drawn while the subject imports scikit-learn, which takes longer.
        self.drawn_cases = {row.seed: draw_case(row) for row in rows if self.is_smoke_run}
        self.connected_gate = self.create_gate()
        config.stash[fixtures.GATE_KEY] = self.connected_gate
        config.pluginmanager.register(fixtures)

    def create_gate(self) -> Gate:
        """Connect to the subject, replay the files of `--accept`, and return the gate.

        Raises InconclusiveError if the subject cannot start, which is reported before any test.
        """
        counted_defects = DEFECTS.keys() if self.config.getoption("ignore_known") else ()
        search = Search(Subject.connect(self.process), self.seed, counted_defects)
        search.report.run.suite = get_suite_versions()
        if accept_directory := self.config.getoption("accept"):
            for accepted in load_accepted_failures(Path(accept_directory)):
                state = replay_accepted_failure(search.subject, accepted, counted_defects)
                search.report.run.accepted[str(accepted.path)] = state
                if state == "fails":
                    search.accepted.append(accepted)
        gc.freeze()  # or every full collection traverses all imported objects
        shared_directory = getattr(self.config, "workerinput", {}).get(SHARED_DIRECTORY_KEY)
        stop_signal = StopSignal(
            is_enabled=self.config.getoption("maxfail") == 1,
            flag_path=Path(shared_directory, "stop") if shared_directory else None,
        )
        return Gate(
            search,
            self.batches,
            self.properties_by_batch,
            self.selection,
            stop_signal,
            self.plain_families,
            self.plain_case_count,
            self.is_smoke_run,
            self.drawn_cases,
        )

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        """Seed a `@given` test that uses `examples`, and save the failure that it finds."""
        runner = pyfuncitem.funcargs.get("examples")
        if not isinstance(runner, ExampleRunner):
            return (yield)
        seed = self.config.getoption("hypothesis_seed", None) or self.seed
        hypothesis.seed(f"{seed} {pyfuncitem.name}")(pyfuncitem.obj)
        with runner.report_failures(), warnings.catch_warnings():
            # Hypothesis finds no referrer of its own generator among the objects of `gc.freeze`.
            warnings.filterwarnings("ignore", "It looks like `register_random`")
            return (yield)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "gate" not in metafunc.fixturenames:
            return
        if "batch" in metafunc.fixturenames:
            # One worker gets all tests of a batch.
            parameters = [
                pytest.param(index, marks=pytest.mark.xdist_group(f"batch{index}"))
                for index in range(len(self.batches))
            ]
            metafunc.parametrize("batch", parameters)
        if "user_property" in metafunc.fixturenames:
            ids = [
                property_.id
                for property_ in load_properties()
                if property_.is_external or property_.plain_cases
            ]
            metafunc.parametrize("user_property", [PROPERTIES[name] for name in ids], ids=ids)
        if "defect" in metafunc.fixturenames:
            profile = self.connected_gate.search.subject.profile
            defects = {
                name: defect
                for name, defect in DEFECTS.items()
                if defect.belongs_to_library(profile)
            }
            metafunc.parametrize("defect", defects.values(), ids=defects.keys())
        if "saved" in metafunc.fixturenames:
            files = find_json_files(Path(metafunc.module.__file__).with_name("regressions"))
            metafunc.parametrize("saved", files, ids=[path.stem for path in files])

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        """Remove gate tests without cases from `items`, and sort by batch and property rank."""
        items[:] = filterfalse(self.is_omitted_from_smoke_run, list(items))
        items[:] = [item for item in items if not is_gate_test(item) or self.has_cases(item)]
        yield
        ranks = {property_.id: rank for rank, property_ in enumerate(load_properties())}
        property_items = sorted(
            filter(get_property_id, items),
            key=lambda item: (get_batch_index(item), ranks[get_property_id(item)]),
        )
        items[:] = [*property_items, *(item for item in items if not get_property_id(item))]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Fill `properties_by_batch` from the tests that remain after `-k` and `--lf`."""
        item_keys = {
            (get_batch_index(item), get_property_id(item))
            for item in filter(get_property_id, session.items)
        }
        for index in {index for index, _ in item_keys}:
            self.properties_by_batch[index] = [
                property_ for property_ in load_properties() if (index, property_.id) in item_keys
            ]

    def has_cases(self, item: pytest.Item) -> bool:
        """Return whether the gate test `item` has a case to run.

        If `-k` selects one of its cases, the matching keywords are added to `item`, so that pytest
        does not deselect the test.
        """
        if not get_property_id(item):
            # pytest marks a test as skipped if it has no saved failure or defect as a parameter.
            return item.get_closest_marker("skip") is None
        property_ = PROPERTIES[get_property_id(item)]
        if not (property_.is_built_in or self.selection.expression):
            return True  # so that the run reports a user's property that no case reaches
        for cell in self.connected_gate.iterate_cells(property_, get_batch_index(item)):
            if self.selection.is_selected(property_, cell):
                keywords = self.selection.match_keywords(property_, cell)
                item.extra_keyword_matches.update(keywords)
                return True
        return False

    def is_omitted_from_smoke_run(self, item: pytest.Item) -> bool:
        """Return whether the test `item` is omitted because this is a smoke run without `-k`.

        The tests of known defects' saved cases are kept only with `--ignore-known`.
        """
        if not self.is_smoke_run or self.selection.expression:
            return False
        fixture_names = getattr(item, "fixturenames", ())
        if "defect" in fixture_names:
            return not self.config.getoption("ignore_known")
        return "examples" in fixture_names or bool(item.get_closest_marker("omit_from_smoke"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Attach the new results to the report of the gate test `item`, for the controller."""
        report = yield
        if not is_gate_test(item) or not (call.when == "call" or report.failed):
            return report
        fields = {BATCH_REPORT_KEY: self.encode_batch_report(item), CHECK_KEY: "", ERROR_KEY: ""}
        error = call.excinfo and call.excinfo.value
        is_gate_failure = isinstance(error, pytest.fail.Exception) and not error.pytrace
        property_ = PROPERTIES.get(get_property_id(item))
        fields[USER_PROPERTY_KEY] = property_.id if property_ and not property_.is_built_in else ""
        group_marker = item.get_closest_marker("xdist_group")
        fields[GROUP_KEY] = group_marker.args[0] if group_marker else ""
        if isinstance(error, PropertyError):  # the other properties can still be checked
            report.longrepr = fields[ERROR_KEY] = str(error)
        elif isinstance(error, InconclusiveError):
            report.longrepr = fields[ERROR_KEY] = item.session.shouldstop = str(error)
        elif report.failed and not is_gate_failure:
            fields[ERROR_KEY] = f"{item.name} did not finish: {report.longreprtext}"
        elif property_:
            fields[CHECK_KEY] = property_.check
        vars(report).update(fields)
        return report

    def encode_batch_report(self, item: pytest.Item) -> str:
        """Return the results since the last test as JSON, or "" if `item` has added none."""
        search = self.connected_gate.search
        if get_property_id(item) and not (search.report.cases or search.report.run.suite):
            return ""
        profile = search.subject.profile
        report = search.flush_report()
        report.is_complete = self.is_complete_batch(item)
        report.run.declared = list(profile.declarations)
        report.expects_many_faults = profile.limits.expects_many_faults
        report.has_missing_features = profile.has_missing_features
        return msgspec.json.encode(report).decode()

    def is_complete_batch(self, item: pytest.Item) -> bool:
        """Return whether the batch of `item` finished, in a run of every property without `-k`."""
        if not get_property_id(item) or self.config.getoption("keyword"):
            return False
        if PROPERTIES[get_property_id(item)].plain_cases:
            return False  # it runs after the batch, which another test has reported
        has_finished = self.connected_gate.batch_results.get(get_batch_index(item)) is not None
        selected_ids = {
            property_.id
            for properties in self.properties_by_batch.values()
            for property_ in properties
        }
        return has_finished and len(selected_ids) == len(load_properties())


def select_plain_families(families: dict[str, Family]) -> dict[str, list[Family]]:
    """Return the entries of `families` that each estimator property draws from, by its id."""
    selected = {}
    for property_ in load_properties():
        if property_.plain_cases:
            try:
                selected[property_.id] = property_.plain_cases.select_families(families)
            except ValueError as error:
                raise PropertyError(str(error), property_.id) from error
    return selected


def is_gate_test(item: pytest.Item) -> bool:
    return "gate" in getattr(item, "fixturenames", ())


def get_property_id(item: pytest.Item) -> str:
    """Return the id of the property that `item` tests, or "" for any other test."""
    parameter = getattr(getattr(item, "callspec", None), "params", {}).get("user_property")
    if isinstance(parameter, Property):
        return parameter.id
    return str(getattr(getattr(item, "function", None), "property", ""))


def get_batch_index(item: Any) -> int:
    return int(item.callspec.params["batch"])
