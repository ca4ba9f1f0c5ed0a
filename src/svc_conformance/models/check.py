"""Checking one model file and deciding its verdict."""

from ..artifacts.results import Difference, ModelRun, decide_verdict
from ..errors import InconclusiveError
from ..subjects.subject import Subject
from .baseline import Baseline, StoredBatch, store_batches
from .batch_selection import read_data_batches, select_batches
from .batches import QueryBatch
from .diagnostics import list_limitations
from .evaluation import ModelComparison
from .inspection import Inspection
from .loading import LoadError
from .model_file import ModelFile
from .pairing import PairedFile, pair_file
from .predictors.port import PortPredictor
from .request import Request
from .version_change import VersionChange


def check_model(model_file: ModelFile, request: Request) -> ModelRun:
    subject_name = request.export.path.name if request.export else request.subject.profile.name
    run = ModelRun(model=str(model_file.path), sha256=model_file.sha256, subject=subject_name)
    try:
        check_file(model_file, request, run)
    except LoadError as error:
        report_load_error(error, request, run)
    if not run.problems and any(method.verdict == "unchecked" for method in run.methods):
        run.problems.append("some methods are unchecked")
    run.verdict = (
        "does not conform"
        if has_changed_or_raising_method(run)
        else decide_verdict(run.failures, run.problems)
    )
    run.notes = list(dict.fromkeys(run.notes))
    return run


def has_changed_or_raising_method(run: ModelRun) -> bool:
    return any(method.verdict in ("changed", "raises") for method in run.methods)


def report_load_error(error: LoadError, request: Request, run: ModelRun) -> None:
    profile = request.subject.profile
    if not profile.exposes_estimator:
        release = profile.versions["scikit-learn"]
        reason = f"scikit-learn {release} cannot load it for {run.subject}: {error}"
        raise InconclusiveError(reason) from None
    old = request.baseline.profile if isinstance(request.baseline, Subject) else request.baseline
    change = VersionChange(run.subject, profile.versions, old.versions if old else {})
    run.methods = [Difference("load", "raises", f"{error}; {change.suggest_load_fix(error)}")]
    if old:
        run.notes.append(change.describe())


def get_version_change(paired: PairedFile, request: Request) -> VersionChange:
    profile = request.subject.profile
    has_probability = any(m.metadata.has_svc_probability for m in paired.file.models.values())
    loses_probability = has_probability and "probability" not in profile.features
    return VersionChange(profile.name, paired.file.versions, paired.old_versions, loses_probability)


def check_file(model_file: ModelFile, request: Request, run: ModelRun) -> None:
    if isinstance(request.baseline, Baseline) and run.sha256 not in request.baseline.models:
        raise InconclusiveError(
            "the baseline was saved for a different model; save one for this file"
        )
    paired = pair_file(model_file, request, run)
    file = paired.file
    has_svc = any(model.svcs for model in file.models.values())
    if not (has_svc or run.baseline or run.problems or request.new_baseline):
        reason = f"there is no SVC or NuSVC in this {file.type_name}"
        raise InconclusiveError(
            f"{model_file.path}: {reason}; it can be compared with a --baseline"
        )
    data = read_data_batches(request.data, request, paired.comparisons, run) if request.data else {}
    stored = []
    for comparison in paired.comparisons:
        data_batches = data.get(comparison.model.name, [])
        stored += check_estimator(comparison, paired, data_batches, request, run)
    if paired.old_versions and has_changed_or_raising_method(run):
        run.notes.append(get_version_change(paired, request).describe())
    if request.new_baseline and stored:
        request.new_baseline.models[run.sha256] = stored
        request.new_baseline.versions = file.versions | request.new_baseline.versions


def check_estimator(
    comparison: ModelComparison,
    paired: PairedFile,
    data: list[QueryBatch],
    request: Request,
    run: ModelRun,
) -> list[StoredBatch]:
    """Check `comparison.model` and record the results in `run`.

    Returns the serialized batches for `request.new_baseline`, or [] if that is None.
    """
    model = comparison.model
    is_only_estimator = len(paired.comparisons) == 1
    prefix = "" if is_only_estimator else f"{model.name}: "
    if isinstance(model, PortPredictor):
        model.require_support()
    batches = select_batches(comparison, paired.file, data, request, run)
    if not batches and (model.svcs or run.baseline or request.new_baseline):
        run.problems.append(f"{prefix}no rows that the model takes can be derived: pass --data")

    if request.on_batches:
        request.on_batches(comparison, batches)
    comparison = comparison.measure_spread(batches)
    change = get_version_change(paired, request)
    inspection = Inspection(comparison, run, request.seed, change, prefix)
    outputs = inspection.inspect_model(batches, keep_outputs=bool(request.new_baseline))
    stored = store_batches(model, outputs)
    if not request.skip_svc_checks:
        inspection.inspect_svcs()
    inspection.finish()

    if is_only_estimator and run.baseline and batches and not inspection.methods:
        methods = model.metadata.methods
        run.methods += [Difference(method, "unchecked", "nothing to compare") for method in methods]
    if comparison.profile.exposes_estimator:
        run.notes += list_limitations(model, bool(run.baseline))
    return stored
