"""The options of the check of one saved model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import InconclusiveError
from ..subjects.names import is_release
from ..subjects.subject import Subject
from .baseline import Baseline, read_baseline
from .batches import QueryBatch
from .evaluation import ModelComparison
from .model_file import ModelFile
from .predictors.graph import GraphFile
from .project import ModelEntry, get_baseline_role
from .subject_pool import SubjectPool


@dataclass(frozen=True)
class Request:
    subject: Subject  # loads the model, unless an export is checked and another release saved it
    seed: int
    baseline: Subject | Baseline | None = None
    start_release: Callable[[str, ModelFile], Subject] | None = None
    old_model: ModelFile | None = None  # the model that a refit replaces
    data: Path | None = None
    drop_columns: list[str] = field(default_factory=list)
    export: GraphFile | None = None
    new_baseline: Baseline | None = None  # is filled with the subject's outputs
    replaced_baseline: Baseline | None = None  # the baseline that `new_baseline` overwrites
    skip_svc_checks: bool = False  # only the methods of the whole model are compared
    # Is called with each estimator's comparison and query batches, before they are evaluated.
    on_batches: Callable[[ModelComparison, list[QueryBatch]], None] | None = None


class RequestFactory:
    """Creates the Request of each model, so that models share processes and baseline files."""

    def __init__(self, pool: SubjectPool, seed: int, entries: list[ModelEntry]) -> None:
        """Read the baseline files of `entries`, so that a corrupt file fails before any check."""
        self.pool = pool
        self.seed = seed
        paths = {path.resolve(): path for entry in entries if (path := entry.baseline_path)}
        self.stored_baselines = {key: read_baseline(path) for key, path in paths.items()}

    def get_subject(self, name: str | None, entry: ModelEntry, role: str = "") -> Subject:
        """Return the subject `name`, in an environment with the packages that `entry` needs."""
        subject = replace(self.pool, packages=entry.packages).get_subject(name, entry.file, role)
        if subject.profile.adapter_classes:
            raise InconclusiveError(
                "a saved model keeps its own class, so only `run` tests a drop-in"
            )
        return subject

    def get_baseline(
        self, entry: ModelEntry, subject_name: str | None
    ) -> Subject | Baseline | None:
        """Return the baseline of `entry`. It does not share the process of `subject_name`."""
        if not entry.baseline:
            return None
        if path := entry.baseline_path:
            return self.stored_baselines[path.resolve()]
        role = get_baseline_role(entry.baseline, subject_name)
        subject = self.get_subject(entry.baseline, entry, role)
        if not subject.profile.exposes_estimator:
            raise InconclusiveError(
                "a baseline is a release, an interpreter or a file, and not a port"
            )
        return subject

    def create_request(
        self, entry: ModelEntry, subject_name: str | None, old_model: ModelFile | None = None
    ) -> Request:
        """Return the Request that checks `entry` on `subject_name`, against `entry.baseline`.

        If `old_model` is given, the baseline runs that model instead.
        """

        def start_release(release: str, model_file: ModelFile) -> Subject:
            if not is_release(release):
                raise InconclusiveError("that is not a release")
            return self.get_subject(release, replace(entry, file=model_file), role="baseline")

        subject = self.get_subject(subject_name, entry)
        baseline = None
        if subject.profile.exposes_estimator:  # a port is compared only with the reference
            baseline = self.get_baseline(replace(entry, file=old_model or entry.file), subject_name)
        return Request(
            subject, self.seed, baseline, start_release, old_model, entry.data, entry.drop_columns
        )
