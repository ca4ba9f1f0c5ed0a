"""The controller role of a pytest process: it saves failures, and reports the verdict."""

from collections.abc import Generator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import pytest

from ..artifacts.files import validate_writable
from ..artifacts.junit import finalize_junit
from ..artifacts.report import write_reports
from ..artifacts.results import EXIT_STATUS, Report, Run, decide_verdict
from ..artifacts.summary import format_run_summary
from ..errors import InconclusiveError
from ..triage.aggregator import ResultAggregator
from ..triage.records import BatchReport
from .channel import (
    BATCH_REPORT_KEY,
    CHECK_KEY,
    ERROR_KEY,
    GROUP_KEY,
    SEED_KEY,
    SHARED_DIRECTORY_KEY,
    STARTUP_ERROR_KEY,
    UNDECIDED_REASON,
    USER_PROPERTY_KEY,
)
from .options import EFFORTS

SELECTION_OPTIONS = ("keyword", "markexpr", "deselect", "lf", "maxfail")
LAST_FAILED_KEY = "cache/lastfailed"  # in pytest's cache


class Controller:
    def __init__(self, config: pytest.Config, junit_path: Path | None) -> None:
        self.config = config
        output_directory = Path(config.getoption("failures"))
        accept_directory = config.getoption("accept")
        if accept_directory and Path(accept_directory).resolve() == output_directory.resolve():
            output_directory /= "new"  # or the next run would accept this run's failures
        validate_writable(output_directory, is_directory=True)
        subject_option = config.getoption("subject")
        effort = config.getoption("effort")
        self.run = Run(
            subject=subject_option or "the installed scikit-learn",
            versions={},
            platform="",
            seed=config.getoption("seed"),
            effort=effort,
        )
        self.aggregator = ResultAggregator(
            self.run,
            output_directory,
            EFFORTS[effort].batch_count,
            subject_option,
            accept_directory,
        )
        self.gate_test_count = 0
        self.other_test_count = 0
        self.startup_error = ""  # why a worker could not start
        self.shared_directory = TemporaryDirectory()  # for the stop signal of local workers
        config.add_cleanup(self.shared_directory.cleanup)
        self.junit_path = junit_path
        self.checks_by_failure_text: dict[str, set[str]] = {}
        self.is_finalized = False
        self.user_property_reports: dict[str, list[pytest.TestReport]] = {}  # by property id
        self.has_failed_by_id: dict[str, bool] = {}  # for each test, with and without its group

    @property
    def has_verdict(self) -> bool:
        """False if the session only collected tests, or ran only tests that are not the gate's."""
        has_only_other_tests = (
            self.other_test_count and not self.gate_test_count and not self.run.problems
        )
        return not (self.config.getoption("collectonly") or has_only_other_tests)

    def record_error(self, message: str) -> None:
        """Append `message` to `run.problems`, unless it is empty or a duplicate."""
        if message and message not in self.run.problems:
            self.run.problems.append(message)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[SEED_KEY] = self.run.seed
        node.workerinput[SHARED_DIRECTORY_KEY] = self.shared_directory.name

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        startup_error = getattr(node, "workeroutput", {}).get(STARTUP_ERROR_KEY, "")
        self.startup_error = self.startup_error or startup_error
        self.record_error(startup_error or (f"a worker ended early: {error}" if error else ""))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        fields = vars(report)
        if BATCH_REPORT_KEY not in fields:
            self.other_test_count += report.when == "call"
            return
        self.gate_test_count += 1
        if group := fields[GROUP_KEY]:
            test_id = report.nodeid.removesuffix(f"@{group}")
            self.has_failed_by_id |= dict.fromkeys([test_id, f"{test_id}@{group}"], report.failed)
        earlier_reports = []
        if property_id := fields[USER_PROPERTY_KEY]:
            earlier_reports = self.user_property_reports.get(property_id, [])
            self.user_property_reports[property_id] = [*earlier_reports, report]
        # Each worker meets a property's mistake on another case, and one message is enough.
        if not any(vars(earlier)[ERROR_KEY] for earlier in earlier_reports):
            self.record_error(fields[ERROR_KEY])
        try:
            if encoded_report := fields[BATCH_REPORT_KEY]:
                self.add_batch_report(msgspec.json.decode(encoded_report, type=BatchReport))
        except InconclusiveError as error:
            self.record_error(str(error))
        fields[BATCH_REPORT_KEY] = ""  # frees the memory, since pytest keeps every report
        if report.failed and not fields[ERROR_KEY]:
            report.longrepr = text = f"fails {report.longreprtext}"
            self.checks_by_failure_text.setdefault(text, set()).add(fields[CHECK_KEY])

    def add_batch_report(self, batch_report: BatchReport) -> None:
        """Merge `batch_report` into the run, and print a line for each newly saved failure."""
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        has_failures = any(case.errors for case in batch_report.cases)
        if has_failures or batch_report.run.accepted:  # only then are the properties needed
            from ..checks.property_files import load_property_files

            load_property_files(self.config.getoption("properties"))
        for failure in self.aggregator.add_report(batch_report):
            if terminal:
                call_source = failure.message.splitlines()[1].strip()
                terminal.write_line(f"\nsaved {failure.path}: {call_source}")

    def record_unchecked_properties(self) -> None:
        """Record an error for each user's property that was selected, and that no case decided."""
        for property_id, reports in self.user_property_reports.items():
            if all(report.skipped for report in reports):
                reasons = {
                    str(report.longrepr[2]).removeprefix("Skipped: ")
                    for report in reports
                    if isinstance(report.longrepr, tuple)
                }
                if UNDECIDED_REASON in reasons:
                    reasons = {"no case met its options and reached one of its assertions"}
                self.record_error(f"property {property_id!r} was not checked: {min(reasons)}")
        is_narrowed = any(self.config.getoption(name, None) for name in SELECTION_OPTIONS)
        has_files = self.config.getoption("properties")
        if has_files and not (self.user_property_reports or is_narrowed or self.run.problems):
            self.record_error("the tests of --properties did not run: name no other test file")

    @pytest.hookimpl(specname="pytest_sessionfinish", trylast=True)
    def pytest_update_last_failed(self) -> None:
        """Make `--lf` find a failed test whether or not xdist appends the group to its id."""
        if cache := getattr(self.config, "cache", None):
            has_failed = cache.get(LAST_FAILED_KEY, {}) | self.has_failed_by_id
            cache.set(LAST_FAILED_KEY, {name: True for name in has_failed if has_failed[name]})

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if not self.has_verdict:
            return
        run = self.run
        self.is_finalized = True
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and not run.problems:
            self.record_error("no case was decided: the selection matches no test")
        if exitstatus not in (0, 1) and not (self.aggregator.shrunk_failures or run.problems):
            self.record_error("the run did not finish")
        self.record_unchecked_properties()
        try:
            self.aggregator.finalize_run()
            write_reports(Report(verdict=run.verdict, runs=[run]), self.config.getoption("report"))
        except InconclusiveError as error:
            self.record_error(str(error))
            run.verdict = decide_verdict(run.failures, run.problems)
        # If the subject conforms, the other tests of the session determine the exit status.
        session.exitstatus = EXIT_STATUS[run.verdict] or exitstatus

    @pytest.hookimpl(specname="pytest_sessionfinish", trylast=True)
    def pytest_exit_on_startup_error(self) -> None:
        """Exit with status 2 if a worker failed to start and no gate test ran.

        This prints one error line instead of a summary, as a run without workers does.
        """
        if self.startup_error and not self.gate_test_count:
            pytest.exit(self.startup_error, returncode=2)

    def pytest_unconfigure(self) -> None:
        """Add the verdict to the JUnit file.

        This hook runs after pytest has written the file, even after `pytest.exit`.
        """
        if self.junit_path and self.is_finalized:
            finalize_junit(self.junit_path, self.run, self.checks_by_failure_text)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """Print the run summary, and suppress pytest's section for each failed gate test."""
        stats = terminalreporter.stats
        original_stats: dict[str, list[Any]] = {
            outcome: stats[outcome] for outcome in ("failed", "error") if outcome in stats
        }
        for outcome, reports in original_stats.items():
            stats[outcome] = [report for report in reports if BATCH_REPORT_KEY not in vars(report)]
        try:
            yield
        finally:
            stats |= original_stats
        if self.has_verdict:
            terminalreporter.section("svc-conformance")
            is_verbose = self.config.get_verbosity() > 0
            terminalreporter.write_line(format_run_summary(self.run, is_verbose))
