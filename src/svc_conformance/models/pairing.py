"""Pairing each estimator of a file with the predictor that it is compared with."""

from typing import NamedTuple

from ..artifacts.results import Difference, ModelRun
from ..errors import InconclusiveError
from ..subjects.subject import Subject
from .baseline import Baseline
from .evaluation import ModelComparison, compare_with_export
from .loading import LoadedFile, LoadError, load_file
from .model_file import ModelFile
from .policy import Policy, create_refit_policy
from .predictors.base import StoredPredictor
from .predictors.estimator import EstimatorPredictor
from .predictors.graph import GraphFile
from .request import Request


class PairedFile(NamedTuple):
    file: LoadedFile
    comparisons: list[ModelComparison]
    old_versions: dict[str, str]  # of the packages under which the model worked, as far as known


def pair_file(model_file: ModelFile, request: Request, run: ModelRun) -> PairedFile:
    """Load `model_file`, and pair each estimator in it with its baseline or with the export.

    Records in `run` the name of the baseline, or the reason why it is unavailable.
    """
    if request.export:
        return pair_with_export(model_file, request.export, request, run)
    file = load_file(request.subject, model_file)
    old_file = load_baseline_file(model_file, file, request, run)
    comparisons = [pair_model(m, file, old_file, request, run) for m in file.models.values()]
    if old_file and len(old_file.models) > 1:
        run.methods += [
            Difference(name, "changed", "the file no longer holds it")
            for name in old_file.models
            if name not in file.models
        ]
    old_versions = {"scikit-learn": file.saved_release} if file.saved_release else {}
    if old_file:
        old_versions = old_file.versions
    elif isinstance(request.baseline, Baseline):
        old_versions = request.baseline.versions
    return PairedFile(file, comparisons, old_versions)


def pair_with_export(
    model_file: ModelFile, export: GraphFile, request: Request, run: ModelRun
) -> PairedFile:
    subject, file = load_in_compatible_subject(model_file, request, run)
    if len(file.models) > 1:
        reason = "holds several estimators; save the one that was exported"
        raise InconclusiveError(f"{model_file.path} {reason}")
    run.baseline = f"the model on {subject.profile.name}"
    comparisons = [compare_with_export(model, export) for model in file.models.values()]
    return PairedFile(file, [] if run.problems else comparisons, {})


def start_original_release(
    release: str, model_file: ModelFile, request: Request, run: ModelRun
) -> Subject | None:
    """Start a subject for `release`, the scikit-learn version that saved `model_file`.

    Returns None if `release` is empty or cannot be started. A startup error is recorded in `run`.
    """
    if not release or request.start_release is None:
        return None
    run.saved_in = release
    try:
        return request.start_release(release, model_file)
    except InconclusiveError as error:
        reason = f"it was saved by scikit-learn {release}, which is its baseline"
        run.problems.append(f"{reason}: {error}; or name another with --baseline")
        return None


def load_in_compatible_subject(
    model_file: ModelFile, request: Request, run: ModelRun
) -> tuple[Subject, LoadedFile]:
    """Load `model_file` in a compatible subject, and return that subject and the loaded file.

    The subject is `request.baseline` if that is a Subject, else the release that saved the file if
    it can be started, else `request.subject`.
    """
    subject = request.baseline if isinstance(request.baseline, Subject) else request.subject
    try:
        if subject is request.baseline:
            return subject, load_file(subject, model_file)
        if model_file.required_python and model_file.release:
            file, release = None, model_file.release  # the subject's Python may not load it
        else:
            file = load_file(subject, model_file)
            release = file.saved_release
        if saving_subject := start_original_release(release, model_file, request, run):
            subject, file = saving_subject, None
        return subject, file or load_file(subject, model_file)
    except LoadError as error:
        reason = f"{subject.profile.name} cannot load {model_file.path} ({error})"
        raise InconclusiveError(
            f"{reason}; name the release that saved it with --baseline"
        ) from None


def choose_baseline(
    model_file: ModelFile, file: LoadedFile, request: Request, run: ModelRun
) -> Subject | Baseline | None:
    """Return `request.baseline`, or by default a subject for the release that saved `file`.

    The default applies only if an estimator in `file` has steps that the reference cannot check.
    """
    needs_baseline = any(model.metadata.needs_baseline for model in file.models.values())
    if request.baseline or not needs_baseline or not request.subject.profile.exposes_estimator:
        return request.baseline
    if subject := start_original_release(file.saved_release, model_file, request, run):
        run.notes.append("the baseline is the release that saved the model")
    return subject


def load_baseline_file(
    model_file: ModelFile, file: LoadedFile, request: Request, run: ModelRun
) -> LoadedFile | None:
    """Load `request.old_model`, or else `model_file`, in the baseline subject.

    Returns None if there is no baseline subject, or if a problem is recorded in `run`.
    """
    if request.old_model:
        subject, old_file = load_in_compatible_subject(request.old_model, request, run)
        run.baseline = f"{request.old_model.path} on {subject.profile.name}"
        return None if run.problems else old_file
    baseline = choose_baseline(model_file, file, request, run)
    if not isinstance(baseline, Subject):
        run.baseline = baseline.subject if baseline else ""
        return None
    run.baseline = baseline.profile.name
    try:
        return load_file(baseline, model_file)
    except (LoadError, InconclusiveError) as error:
        run.problems.append(f"the baseline, {run.baseline}, cannot load the model: {error}")
        return None


def pair_model(
    model: EstimatorPredictor,
    file: LoadedFile,
    old_file: LoadedFile | None,
    request: Request,
    run: ModelRun,
) -> ModelComparison:
    """Return the comparison of `model` with its counterpart in `old_file` or the baseline file.

    Estimators are matched by path, unless `file` and `old_file` each contain exactly one.
    """
    if old_file is None:
        stored = StoredPredictor() if isinstance(request.baseline, Baseline) else None
        return ModelComparison(model, model, stored, Policy())
    old_model = old_file.models.get(model.name)
    if len(file.models) == len(old_file.models) == 1:
        (old_model,) = old_file.models.values()
    if old_model is None:
        run.problems.append(f"the baseline has no {model.name}")
    elif request.old_model:
        policy = create_refit_policy(model.metadata, old_model.metadata)
        return ModelComparison(model, model, old_model, policy)
    return ModelComparison(model, model, old_model, Policy())
