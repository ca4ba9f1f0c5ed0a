"""The `matrix` command, which runs the gate on several subjects and compares consecutive ones."""

import os
import re
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from threading import Event

import msgspec

from ..artifacts.decision import decide_step
from ..artifacts.files import validate_writable
from ..artifacts.matrix_summary import format_matrix_summary
from ..artifacts.progress import create_progress_bar
from ..artifacts.report import reset_reports, write_reports
from ..artifacts.results import (
    EXIT_STATUS,
    Difference,
    ModelRun,
    Report,
    Run,
    Step,
    combine_verdicts,
)
from ..artifacts.summary import format_names, list_defects_in_state
from ..case import Case
from ..engine.api_changes import compare_interfaces
from ..engine.drift import SubjectPair, draw_drift_cases
from ..errors import InconclusiveError
from ..expressions.expression import build_remote
from ..models.check import check_model
from ..models.command import list_replay_options, save_model_failures
from ..models.model_file import ModelFile
from ..models.project import ModelEntry, find_project_models, get_baseline_role
from ..models.request import Request, RequestFactory
from ..models.statistics import SEVERITY
from ..models.subject_pool import SubjectPool
from ..models.transfer import fetch_tree
from ..models.upgrade import ModelUpgrade
from ..remote.models.sample_models import save_sample_models
from ..strategies.families import load_families
from ..subjects.session import ResultUnavailable, Session
from ..subjects.subject import Subject
from .run import list_gate_options

POLL_INTERVAL = 0.1  # seconds
SAMPLE_FIT_TIMEOUT = 120  # seconds
PYTEST_PERCENTAGE = re.compile(rb"\[ *(\d+)%\]")


def main(args: Namespace) -> int:
    reset_reports(args.report)
    entries = find_project_models(args.packages)
    validate_writable(Path(args.failures), is_directory=True)
    families = load_families(list(map(Path, args.strategies))).values()
    with ExitStack() as stack:
        subject_pool = SubjectPool(stack, packages=[])
        factory = RequestFactory(subject_pool, args.seed, entries)
        # Every subject is started first, so that an invalid name fails before any gate runs.
        for process in [subject_pool.start(name, None) for name in args.subjects]:
            subject_pool.connect(process)
        temporary_directory = Path(
            stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        )
        # The comparisons fill the time in which a gate starts, ends or waits for one worker.
        pool = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(pool.shutdown, cancel_futures=True)
        cancelled = Event()
        stack.callback(cancelled.set)
        gate_futures = [
            pool.submit(run_gate, name, args, temporary_directory, cancelled)
            for name in args.subjects
        ]
        name_pairs = list(pairwise(args.subjects))
        cases = draw_drift_cases(families, args.seed, args.effort, args.k) if name_pairs else []
        comparer = StepComparer(args, factory, entries, cases, temporary_directory)
        comparisons = [comparer.compare_subjects(*names) for names in name_pairs]
        runs = [future.result() for future in gate_futures]
    steps = [
        complete_step(step, *pair) for step, pair in zip(comparisons, pairwise(runs), strict=True)
    ]
    verdicts = [run.verdict for run in runs]
    verdicts += [run.verdict for step in steps for run in step.models]
    report = Report(verdict=combine_verdicts(verdicts), runs=runs, steps=steps)
    print(format_matrix_summary(report, args.verbose))
    write_reports(report, args.report)
    return EXIT_STATUS[report.verdict]


def format_directory_name(subject: str) -> str:
    """Return `subject` as a directory name of at most 80 characters, for its failure files.

    Each subject has a separate directory, since one case can fail on several subjects.
    """
    return re.sub(r"[^\w.]+", "-", subject).strip("-.")[-80:]


def list_missing_data_notes(entries: list[ModelEntry]) -> list[str]:
    """Return one note that names the `entries` without data or a baseline file, or [] if none."""
    names = format_names(str(e.file.path) for e in entries if not (e.data or e.baseline_path))
    return [f"listed without `data`, so not checked on your rows: {names}"] if names else []


@dataclass(frozen=True)
class StepComparer:
    """Compares consecutive subjects in everything that needs no gate."""

    args: Namespace
    factory: RequestFactory
    entries: list[ModelEntry]
    drift_cases: list[Case]
    temporary_directory: Path

    def compare_subjects(self, old_name: str, new_name: str) -> Step:
        """Return the Step from `old_name` to `new_name`, without the fields of `complete_step`.

        Drift, sample models and interfaces are compared only if both subjects are scikit-learn.
        """
        old = self.factory.pool.get_subject(old_name, None, get_baseline_role(old_name, new_name))
        new = self.factory.pool.get_subject(new_name, None)
        step = Step(
            before=old.profile.name,
            after=new.profile.name,
            defects_gained=[],
            defects_lost=[],
            features_gained=[],
            features_lost=[],
            drift=[],
            saved_models=[],
        )
        upgrades = [ModelUpgrade(entry, old_name, new_name, self.factory) for entry in self.entries]
        # The three further stages are drift, the sample models and the interfaces.
        with create_progress_bar(f"{old_name} -> {new_name}", len(upgrades) + 3) as progress:
            for upgrade in upgrades:
                step.models.append(self.check_model(upgrade))
                step.api_changes += upgrade.list_api_changes()
                progress.update()
            if not (old.profile.is_scikit_learn and new.profile.is_scikit_learn):
                return step
            usages = [
                (run.model, usage)
                for run, upgrade in zip(step.models, upgrades, strict=True)
                for usage in upgrade.usages
            ]
            class_changes, notes = compare_interfaces(old, new, usages)
            step.notes = list_missing_data_notes(self.entries) + notes
            step.api_changes = class_changes + step.api_changes
            progress.update()
            step.drift = SubjectPair(old, new).compare_cases(self.drift_cases)
            progress.update()
            seed = self.args.seed
            step.saved_models = compare_saved_models(old, new, seed, self.temporary_directory)
        return step

    def check_model(self, upgrade: ModelUpgrade) -> ModelRun:
        """Run `upgrade`, save its failures under `models/`, and return its ModelRun.

        The directory is separate from that of the gate's failures, since these files contain user
        data.
        """
        run = upgrade.check()
        directory = Path(self.args.failures, "models", format_directory_name(upgrade.new_name))
        save_model_failures(run, directory, list_replay_options(upgrade.entry, upgrade.new_name))
        return run


def run_cancellable_command(
    command: list[str],
    temporary_directory: Path,
    cancelled: Event,
    on_poll: Callable[[bytes], object],
) -> str:
    """Run `command` until it exits or `cancelled` is set, and return its stdout and stderr.

    `on_poll` is called with the output so far, every POLL_INTERVAL. TMPDIR is set to
    `temporary_directory`, since a terminated adapter deletes no temporary files.
    """
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=os.environ | {"TMPDIR": str(temporary_directory)},
    ) as child:
        while not cancelled.is_set():
            try:
                return child.communicate(timeout=POLL_INTERVAL)[0]
            except subprocess.TimeoutExpired as timeout:
                on_poll(timeout.output or b"")
        child.terminate()
        return child.communicate()[0]


def run_gate(subject: str, args: Namespace, temporary_directory: Path, cancelled: Event) -> Run:
    """Run the gate on `subject` in a child process, and return its results."""
    report_path = temporary_directory / "report.json"
    report_path.unlink(missing_ok=True)
    failure_directory = Path(args.failures) / format_directory_name(subject)
    gate_args = Namespace(
        **vars(args) | {"subject": subject, "report": [report_path], "failures": failure_directory}
    )
    command = [sys.executable, "-P", "-m", "svc_conformance", "run", *list_gate_options(gate_args)]
    command += ["-k", args.k]
    with create_progress_bar(f"the gate on {subject}", total=100) as progress:

        def update_progress(output: bytes) -> None:
            percentages = PYTEST_PERCENTAGE.findall(output) or [0]
            progress.update(int(percentages[-1]) - progress.n)

        output = run_cancellable_command(command, temporary_directory, cancelled, update_progress)
    if not report_path.exists():
        last_line = output.strip().rpartition("\n")[2]
        raise InconclusiveError(f"the gate did not run on {subject}: {last_line}")
    return msgspec.json.decode(report_path.read_bytes(), type=Report).runs[0]


def complete_step(step: Step, old: Run, new: Run) -> Step:
    """Return `step` with its decision, and the defects and features gained and lost.

    `old` and `new` are the conformance runs of the subjects before and after `step`.
    """
    old_defects = set(list_defects_in_state(old, "present"))
    new_defects = set(list_defects_in_state(new, "present"))
    old_unsupported = set(old.unsupported_features)
    new_unsupported = set(new.unsupported_features)
    step = msgspec.structs.replace(
        step,
        defects_gained=sorted(new_defects - old_defects),
        defects_lost=sorted(old_defects - new_defects),
        features_gained=sorted(old_unsupported - new_unsupported),
        features_lost=sorted(new_unsupported - old_unsupported),
    )
    return decide_step(step, old, new)


def compare_saved_models(
    old: Subject, new: Subject, seed: int, temporary_directory: Path
) -> list[Difference]:
    """Return the most severe Difference of each sample model that `old` saves and `new` loads."""
    try:
        samples = fetch_tree(
            Session(old.process, SAMPLE_FIT_TIMEOUT),
            build_remote(save_sample_models)(str(temporary_directory)),
            "paths",
        )
    except ResultUnavailable:
        return [Difference("models", "unchecked", f"{old.profile.name} could not fit them")]
    differences = []
    for model_name, path in samples.items():
        try:
            request = Request(new, seed, old, skip_svc_checks=True)
            methods = check_model(ModelFile(Path(path)), request).methods
        except InconclusiveError as error:
            methods = [Difference(model_name, "unchecked", str(error).replace(path, "the file"))]
        worst = max(methods, key=lambda difference: SEVERITY.index(difference.verdict))
        differences.append(Difference(model_name, worst.verdict, worst.detail))
    return differences
