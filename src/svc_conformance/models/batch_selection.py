"""Selecting each estimator's query rows: from `--data`, a baseline file, or the model itself."""

from dataclasses import replace
from pathlib import Path

from scipy import sparse

from ..artifacts.results import ModelRun
from ..errors import InconclusiveError
from .baseline import Baseline, load_batches
from .batches import QueryBatch, create_batch
from .data import Table, merge_schemas, read_data
from .discriminating_queries import generate_export_batches, generate_refit_batches
from .evaluation import ModelComparison
from .loading import LoadedFile
from .predictors.estimator import EstimatorPredictor
from .queries import generate_model_batches, is_batch_accepted
from .request import Request

MAX_BATCH_ENTRIES = 2**21  # kernel values or features, so that memory does not grow with the data
MAX_BATCH_ROWS = 5000
MIN_BATCH_ROWS = 100  # unless the class pairs need smaller batches
MAX_SAMPLE_ROWS = 20  # rows used to test whether a model accepts a data file


def split_batches(batches: list[QueryBatch], comparison: ModelComparison) -> list[QueryBatch]:
    """Split `batches` to limit the kernel values and one-vs-one decision values in memory."""
    model = comparison.model
    parts = []
    for batch in batches:
        # A port or a preprocessing step may densify sparse rows, so `n_features` affects memory.
        is_direct = model.metadata.is_standalone and comparison.profile.exposes_estimator
        stays_sparse = is_direct and sparse.issparse(batch.rows)
        n_features = 1 if stays_sparse else model.metadata.schema.n_features or 1
        size = MAX_BATCH_ENTRIES // max(model.support_vector_count, n_features)
        size = min(max(size, MIN_BATCH_ROWS), MAX_BATCH_ROWS, model.max_batch_size)
        parts += batch.split(size)
    return parts


def read_data_batch(
    path: Path, request: Request, comparison: ModelComparison, run: ModelRun, must_accept: bool
) -> QueryBatch:
    trusted = comparison.trusted_model

    def is_accepted(rows: Table) -> bool:
        batch = create_batch(str(path), "data", rows).take(slice(MAX_SAMPLE_ROWS))
        return is_batch_accepted(trusted, batch)

    schema = merge_schemas(comparison.model.metadata.schema, trusted.metadata.schema)
    rows, notes = read_data(path, schema, request.drop_columns, is_accepted)
    if must_accept and not is_accepted(rows):
        raise InconclusiveError(f"{path}: it rejects these rows")
    run.notes += notes
    return create_batch(str(path), "data", rows)


def read_data_batches(
    path: Path, request: Request, comparisons: list[ModelComparison], run: ModelRun
) -> dict[str, list[QueryBatch]]:
    """Read the data file `path`, and return its batches by the name of each accepting estimator.

    Each rejection is recorded in `run`. Raises InconclusiveError if every estimator in
    `comparisons` rejects the file.
    """
    batches = {}
    errors = {}
    models = {comparison.model.name: comparison.model for comparison in comparisons}
    for comparison in comparisons:
        try:
            batch = read_data_batch(path, request, comparison, run, must_accept=len(models) > 1)
            batches[comparison.model.name] = split_batches([batch], comparison)
        except InconclusiveError as error:
            errors[comparison.model.name] = error
    if errors and not batches:
        raise next(iter(errors.values()))
    has_reached_svc = any(models[name].svcs for name in batches)
    for name, reason in errors.items():
        # A standalone SVC may take another estimator's output, so it need not accept `--data`.
        metadata = models[name].metadata
        takes_data = metadata.svc_params and metadata.has_preprocessing
        is_required = takes_data and metadata.schema.feature_names and not has_reached_svc
        (run.problems if is_required else run.notes).append(
            f"{name} does not take --data: {reason}"
        )
    return batches


def load_stored_batches(
    baseline: Baseline, file: LoadedFile, model: EstimatorPredictor
) -> list[QueryBatch]:
    stored = baseline.models.get(model.model_file.sha256, [])
    matching = [batch for batch in stored if file.get_model(batch.estimator) is model]
    return load_batches(matching, model.metadata)


def select_baseline_batches(
    baseline: Baseline, file: LoadedFile, model: EstimatorPredictor, run: ModelRun
) -> list[QueryBatch]:
    batches = load_stored_batches(baseline, file, model)
    if not batches:
        # A file whose batches name no estimator holds only the first that has an SVC.
        is_complete = any(batch.estimator for batch in baseline.models[run.sha256])
        remarks = run.problems if is_complete else run.notes
        remarks.append(f"the baseline has no outputs of {model.name}")
    return batches


def select_refit_batches(
    comparison: ModelComparison, data: list[QueryBatch], seed: int, run: ModelRun
) -> list[QueryBatch]:
    new = comparison.model
    old = comparison.trusted_model
    batches, is_conclusive = generate_refit_batches(new, old, data, seed)
    if not (batches or data):
        batches = [batch for batch in generate_model_batches(old, seed) if not batch.is_synthetic]
        batches = [batch for batch in batches if is_batch_accepted(new, batch)]
    if is_conclusive or not (batches or data) or new.model_file.sha256 == old.model_file.sha256:
        return batches
    if data:
        reason = "every row scores ±1, as a support vector does in any fit"
        run.problems.append(f"{reason}: pass --data with rows that the model was not trained on")
    else:
        reason = f"the rows derived from the {new.name} cannot show that two fits are alike"
        run.problems.append(f"{reason}: pass --data")
    return batches


def select_derived_batches(comparison: ModelComparison, seed: int) -> list[QueryBatch]:
    batches = generate_model_batches(comparison.trusted_model, seed)
    if not any(map(comparison.policy.applies_to, batches)):
        return []
    return list(map(comparison.candidate.adapt_batch, batches))


def select_batches(
    comparison: ModelComparison,
    file: LoadedFile,
    data: list[QueryBatch],
    request: Request,
    run: ModelRun,
) -> list[QueryBatch]:
    """Return the query batches for `comparison.model` as a whole, as opposed to its inner SVCs.

    They are the baseline file's batches or batches derived from the model, followed by `data`.
    """
    model = comparison.model
    batches = []
    if isinstance(request.baseline, Baseline):
        batches = select_baseline_batches(request.baseline, file, model, run)
    if batches and data:
        note = "the baseline is compared on its own rows, and --data only with the reference"
        run.notes.append(note)
    if comparison.policy.kind == "refit":
        batches = select_refit_batches(comparison, data, request.seed, run)
    elif not batches:
        batches = select_derived_batches(comparison, request.seed)
    if comparison.policy.kind == "export":
        mixed = generate_export_batches(model, data, request.seed)
        batches += map(comparison.candidate.adapt_batch, mixed)
    replaced = request.replaced_baseline
    if replaced and replaced is not request.baseline:  # the user's rows stay in the new file
        data = data + [
            replace(batch, source="earlier baseline", stored=None)
            for batch in load_stored_batches(replaced, file, model)
            if batch.origin == "data"
        ]
    return split_batches(batches + data, comparison)
