"""Query rows that distinguish a model from another fit, or from an export of another fit.

A free support vector has the decision value ±1 in any fit that contains it, so different models may
agree on one model's support vectors or training rows. Two fits with the same kernel are equal if
they agree on the support vectors of both. Rows interpolated between those support vectors detect a
different kernel or preprocessing.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..case import Array
from ..reference.arrays import Rows, to_dense, to_rows
from ..subjects.session import ResultUnavailable
from .batches import QueryBatch, create_batch, get_evenly_spaced_indices
from .comparison import reduce_mask_by_row
from .data import Table, mix_rows
from .predictors.estimator import EstimatorPredictor
from .queries import invert_batch, is_batch_accepted, stack_rows

MAX_SUPPORT_VECTORS = 500  # of each model
MAX_SVCS = 10
MAX_DATA_BATCHES = 2  # of the user's, from which rows are mixed
MIXED_ROW_COUNT = 200  # from each batch
BISECTION_STEP_COUNT = 6  # towards a boundary; more would end within rounding of a tie
# The solver's `tol` constrains only the training rows, so mixed rows get a larger tolerance.
MIXED_TOLERANCE_FACTOR = 2.0
ROUND_TRIP_RTOL = 1e-5  # allows for steps in float32


def generate_support_batches(model: EstimatorPredictor, source: str) -> Iterator[QueryBatch]:
    """Yield, for each SVC in `model`, input rows that preprocessing maps to its support vectors.

    `source` is the name of the batches in messages.
    """
    svc_paths = list(model.svcs)[:MAX_SVCS]
    for svc_path in svc_paths:
        with suppress(ResultUnavailable):
            svc = model.inspect_svc(svc_path)
            if not (svc.stores_support_vectors and svc.support_.value.size):
                continue
            vectors = to_rows(svc.get_attribute("support_vectors_").value)
            indices = get_evenly_spaced_indices(
                vectors.shape[0], MAX_SUPPORT_VECTORS // len(svc_paths)
            )
            vectors = stack_rows([vectors[indices]])
            svc_batch = create_batch(source, "support vectors", vectors, svc_path)
            for batch in invert_batch(model, svc_batch):
                sample = get_evenly_spaced_indices(len(batch), model.max_batch_size)
                reached = model.predict_batch(batch.take(sample)).svc_contexts.get(svc_path)
                is_restored = reached and is_close(reached.queries.value, vectors[sample])
                if batch.rows.ndim == 2 and is_restored:
                    yield replace(batch, source=source)


def is_close(rows: Rows, expected: Rows) -> bool:
    if rows.shape != expected.shape:
        return False
    return bool(
        abs(to_rows(rows) - to_rows(expected)).max() <= ROUND_TRIP_RTOL * abs(expected).max()
    )


def create_mixed_batch(rows: Table, batch_index: int) -> QueryBatch:
    row_indices = batch_index * MIXED_ROW_COUNT + np.arange(MIXED_ROW_COUNT)
    return QueryBatch(
        "mixed", "support vectors", rows, row_indices, tolerance_factor=MIXED_TOLERANCE_FACTOR
    )


def generate_mixed_batches(
    models: list[EstimatorPredictor], batches: list[QueryBatch], seed: int
) -> list[QueryBatch]:
    """Return a batch of rows interpolated between random row pairs for each of `batches`.

    A batch that any of `models` rejects is omitted.
    """
    rng = np.random.default_rng(seed % 2**64)
    schema = models[0].metadata.schema
    mixed_batches = []
    for index, batch in enumerate(batches):
        # The distances span several orders of magnitude, so that some suit any kernel width.
        fractions = 0.5 * 10 ** rng.uniform(-2, 0, MIXED_ROW_COUNT)
        mixed = create_mixed_batch(mix_rows(batch.rows, schema, fractions, seed + index), index)
        if all(is_batch_accepted(model, mixed) for model in models):
            mixed_batches.append(mixed)
    return mixed_batches


def generate_boundary_batches(
    model: EstimatorPredictor, batch: QueryBatch, seed: int
) -> list[QueryBatch]:
    """Return rows near a decision boundary of `model`, by bisection between rows of `batch`.

    Far from a boundary, probabilities may saturate at 0 or 1 for any SVC. Returns [] if `model`
    predicts no labels for the rows.
    """

    def mix_batch(fractions: Array) -> QueryBatch:
        rows = mix_rows(batch.rows, model.metadata.schema, fractions, seed)
        return create_mixed_batch(rows, MAX_DATA_BATCHES)

    def predict_labels(fractions: Array) -> Array:
        labels = model.predict_batch(mix_batch(fractions)).values.get("predict")
        if labels is None:
            raise ResultUnavailable
        return labels

    fractions = np.zeros(MIXED_ROW_COUNT)
    try:
        start_labels = predict_labels(fractions)
        for step in 0.5 ** np.arange(1, BISECTION_STEP_COUNT + 1):
            is_changed = reduce_mask_by_row(predict_labels(fractions + step) != start_labels)
            fractions = np.where(is_changed, fractions, fractions + step)
    except ResultUnavailable:
        return []
    return [mix_batch(fractions)]


def generate_export_batches(
    model: EstimatorPredictor, data: list[QueryBatch], seed: int
) -> list[QueryBatch]:
    """Return batches, mixed from `data`, that distinguish `model` from an export of another fit."""
    batches = generate_mixed_batches([model], data[:MAX_DATA_BATCHES], seed)
    if batches and model.metadata.is_classifier:
        batches += generate_boundary_batches(model, data[0], seed)
    return batches


def generate_refit_batches(
    new: EstimatorPredictor, old: EstimatorPredictor, data: list[QueryBatch], seed: int
) -> tuple[list[QueryBatch], bool]:
    """Return `(batches, is_conclusive)` for comparing the fits `new` and `old`.

    `batches` contain support vectors and interpolated rows. `is_conclusive` is whether `batches`
    and `data` together can distinguish the two fits.
    """
    support_batches = []
    # A derived matrix has no column names, so it suits only models with the same columns.
    if new.metadata.schema.feature_names == old.metadata.schema.feature_names:
        for model, source in [(old, "old support vector"), (new, "new support vector")]:
            accepted = [
                batch
                for batch in generate_support_batches(model, source)
                if is_batch_accepted(old, batch) and is_batch_accepted(new, batch)
            ]
            support_batches += [merge_batches(accepted)] if accepted else []
    mixed = generate_mixed_batches([old, new], [*support_batches, *data[:MAX_DATA_BATCHES]], seed)
    if data:
        is_conclusive = bool(mixed) or is_off_margin(new, data[0])
    else:
        is_passthrough = new.metadata.is_passthrough and old.metadata.is_passthrough
        is_conclusive = is_passthrough and len(support_batches) == 2 and bool(mixed)
    return support_batches + mixed, is_conclusive


def merge_batches(batches: list[QueryBatch]) -> QueryBatch:
    rows = stack_rows([batch.rows for batch in batches])
    return create_batch(batches[0].source, batches[0].origin, rows)


def is_off_margin(model: EstimatorPredictor, batch: QueryBatch) -> bool:
    """Return whether a row of `batch` has no decision value near ±1 in some SVC of `model`.

    Such a row is not a free support vector. Also returns True if `model` contains no SVC.
    """
    for svc in model.predict_batch(batch).svc_contexts.values():
        with suppress(ResultUnavailable):
            distances = np.abs(np.abs(to_dense(svc.reference_pair_values.value)) - 1).min(axis=1)
            if (distances > 10 * model.metadata.solver_tol).any():
                return True
    return not model.svcs
