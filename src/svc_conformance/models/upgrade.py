"""Checking one of a project's models across a step from one subject to the next."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from packaging.version import InvalidVersion, Version

from ..artifacts.results import ApiChange, ModelRun, decide_verdict
from ..artifacts.summary import format_names, list_failed_checks
from ..engine.api_changes import EstimatorUsage, IssuedWarning, compare_warnings, fetch_json
from ..errors import InconclusiveError
from ..expressions.expression import build_remote
from ..remote.models.loading import load_model, try_load_model
from ..remote.models.usage import describe_inspection_errors, describe_usage, list_call_warnings
from ..subjects.names import is_release
from ..subjects.session import ResultUnavailable, Session
from ..subjects.subject import Subject
from .batches import QueryBatch
from .check import check_model, has_changed_or_raising_method
from .data import build_table_expression
from .evaluation import ModelComparison
from .model_file import ModelFile, is_same_release
from .predictors.estimator import EstimatorPredictor
from .project import ModelEntry
from .request import RequestFactory
from .transfer import REQUEST_TIMEOUT, create_path_expression, fetch_tree

WARNING_ROW_COUNT = 20  # the rows on which each method is called to record its warnings


@dataclass
class LoadRecord:
    """What loading a model in one subject shows."""

    version: str  # of the subject's scikit-learn
    is_loaded: bool = False
    saved_release: str = ""  # if the subject reports that another release saved the model
    usages: list[EstimatorUsage] = field(default_factory=list)
    warnings: list[IssuedWarning] = field(default_factory=list)
    inspection_errors: dict[str, str] = field(default_factory=dict)  # exception names, by call


def record_load(subject: Subject, model_file: ModelFile) -> LoadRecord:
    """Load `model_file` in a restarted `subject`, and return the LoadRecord.

    A load failure only leaves `is_loaded` False, since `check_model` reports the cause.
    """
    record = LoadRecord(subject.profile.versions["scikit-learn"])
    subject.process.restart()
    session = Session(subject.process, REQUEST_TIMEOUT)
    arguments = create_path_expression(model_file.path, "model_path"), model_file.trusted_types
    with suppress(ResultUnavailable):
        attempt = fetch_tree(session, build_remote(try_load_model)(*arguments), "attempt")
        record.saved_release = attempt["release"]
        record.is_loaded = "error" not in attempt
        if record.is_loaded:
            record.warnings = [IssuedWarning("load", name) for name in attempt["warnings"].split()]
            loaded = build_remote(load_model)(*arguments)
            call = build_remote(describe_usage)(loaded)
            record.usages = fetch_json(session, call, list[EstimatorUsage])
            call = build_remote(describe_inspection_errors)(loaded)
            record.inspection_errors = fetch_json(session, call, dict[str, str])
    return record


def find_saved_release(old: LoadRecord, new: LoadRecord) -> str:
    """Return the scikit-learn release that saved a model, from the load records `old` and `new`.

    If neither reports one, returns the version of the first that loaded the model, or else "".
    """
    reported = (record.saved_release for record in (old, new))
    matching = (record.version for record in (old, new) if record.is_loaded)
    return next(filter(None, [*reported, *matching]), "")


def is_saved_after_old(saved_release: str, old_version: str, new_version: str) -> bool:
    """Return whether both `saved_release` and `new_version` are later than `old_version`."""
    with suppress(InvalidVersion):
        return Version(old_version) < min(Version(saved_release), Version(new_version))
    return False


def fetch_call_warnings(model: EstimatorPredictor, batch: QueryBatch) -> list[IssuedWarning]:
    """Return the warnings that the methods of `model` issue on the rows of `batch`."""
    rows = build_table_expression(batch.rows)
    call = build_remote(list_call_warnings)(model.expression, model.metadata.methods, rows)
    with suppress(ResultUnavailable):  # the check of the model reports a crash
        return fetch_json(model.create_session(len(batch)), call, list[IssuedWarning])
    return []


@dataclass
class ModelUpgrade:
    """The check of `entry` across the step from the subject `old_name` to `new_name`."""

    entry: ModelEntry
    old_name: str
    new_name: str
    factory: RequestFactory
    # `check` fills these.
    usages: list[EstimatorUsage] = field(default_factory=list)
    old_warnings: list[IssuedWarning] = field(default_factory=list)
    new_warnings: list[IssuedWarning] = field(default_factory=list)
    new_errors: dict[str, str] = field(default_factory=dict)  # `inspection_errors` that are new

    def check(self) -> ModelRun:
        """Return the model's result on the new subject. An error gives an inconclusive result."""
        try:
            old = self.load_in(self.old_name)
            new = self.load_in(self.new_name)
        except InconclusiveError as error:
            return self.create_inconclusive_run(error)
        if old.is_loaded and new.is_loaded:
            self.old_warnings += old.warnings
            self.new_warnings += new.warnings
            self.new_errors = {
                call: error
                for call, error in new.inspection_errors.items()
                if call not in old.inspection_errors
            }
        saved_release = find_saved_release(old, new)
        saving_name = self.old_name
        self.usages = old.usages
        if saved_release and not is_same_release(saved_release, old.version):
            if is_same_release(saved_release, new.version):
                saving_name = self.new_name
            elif is_release(saved_release):  # the file's text must not name a program to start
                saving_name = saved_release
            # Only the release that saved the model can tell its arguments from their defaults.
            with suppress(InconclusiveError):
                self.usages = self.load_in(saving_name).usages or old.usages

        # A model that was saved after the old release has never run on that release.
        is_later = is_saved_after_old(saved_release, old.version, new.version)
        run = self.check_against_baselines(saving_name if is_later else self.old_name, saving_name)
        run.saved_in = saved_release
        return run

    def load_in(self, subject_name: str) -> LoadRecord:
        subject = self.factory.get_subject(subject_name, self.entry)
        if not subject.profile.is_scikit_learn:
            raise InconclusiveError(f"{subject_name} is a port: run `check --subject` with it")
        return record_load(subject, self.entry.file)

    def create_inconclusive_run(self, error: InconclusiveError) -> ModelRun:
        path = str(self.entry.file.path)
        return ModelRun(model=path, sha256="", subject=self.new_name, problems=[str(error)])

    def check_against_baselines(self, baseline_name: str, saving_name: str) -> ModelRun:
        """Compare the model with the subject `baseline_name`, and with `entry.baseline`.

        If the comparison with `baseline_name` is inconclusive, it is repeated with `saving_name`,
        the subject that saved the model. Returns the result for `entry.baseline` if it does not
        conform or is inconclusive, or if only its file has rows for the model. Otherwise returns
        the first result. `entry.baseline` is skipped if the first result is "does not conform".
        """
        entry = self.entry
        run = self.check_against(baseline_name)
        if run.verdict == "could not tell" and saving_name != baseline_name:
            run = self.check_against(saving_name)
        if entry.baseline in (None, baseline_name) or run.verdict == "does not conform":
            return run
        entry_run = self.check_against(entry.baseline)
        # Without `data`, the baseline file may hold the only rows that the model accepts.
        has_only_rows = run.verdict == "could not tell" and entry.baseline_path and not entry.data
        return entry_run if entry_run.verdict != "conforms" or has_only_rows else run

    def check_against(self, baseline: str | None) -> ModelRun:
        """Check the model on the new subject, against the subject or the file `baseline`."""
        entry = replace(self.entry, baseline=baseline)
        try:
            request = self.factory.create_request(entry, self.new_name)
            run = check_model(entry.file, replace(request, on_batches=self.record_call_warnings))
        except InconclusiveError as error:
            return self.create_inconclusive_run(error)
        if run.failures and not has_changed_or_raising_method(run):
            with suppress(InconclusiveError):  # then no failure is shown to predate the step
                request = self.factory.create_request(entry, self.old_name)
                drop_earlier_failures(run, check_model(entry.file, request))
        return run

    def record_call_warnings(self, comparison: ModelComparison, batches: list[QueryBatch]) -> None:
        """Record the warnings of both models of `comparison`, on a sample of `batches`."""
        if batches and isinstance(comparison.baseline, EstimatorPredictor):
            batch = next((batch for batch in batches if batch.origin == "data"), batches[0])
            sample = batch.sample(WARNING_ROW_COUNT)
            self.old_warnings += fetch_call_warnings(comparison.baseline, sample)
            self.new_warnings += fetch_call_warnings(comparison.model, sample)

    def list_api_changes(self) -> list[ApiChange]:
        """Return an ApiChange for each changed warning of the model, and one for `new_errors`."""
        models = [str(self.entry.file.path)]
        warnings = self.old_warnings, self.new_warnings
        changes = list(compare_warnings("", "the saved model", *warnings, models))
        if errors := self.new_errors:
            detail = f"{format_names(errors.values())} on {format_names(errors)}"
            changes.append(ApiChange("", "value", "removed", "the saved model", detail, "", models))
        return changes


def drop_earlier_failures(run: ModelRun, old_run: ModelRun) -> None:
    """Remove the failures of `run` if `old_run` has every failure kind, and update the verdict.

    Such failures, as from a known training defect, are not caused by the upgrade. They are
    summarized in `run.earlier_failure` if all methods are identical, and otherwise in
    `run.problems`.
    """
    if not {failure.kind for failure in run.failures} <= {f.kind for f in old_run.failures}:
        return
    note = (
        f"fails {', '.join(list_failed_checks(run))} on {old_run.subject} too: "
        "see `svc-conformance check`"
    )
    # A failure suppresses the reasons for which a difference within rounding is inconclusive.
    is_identical = run.methods and all(method.verdict == "identical" for method in run.methods)
    if is_identical:
        run.earlier_failure = note
    else:
        run.problems.append(note)
    run.failures = []
    run.verdict = decide_verdict(run.failures, run.problems)
