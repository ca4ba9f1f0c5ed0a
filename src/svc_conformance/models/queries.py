"""Queries derived from a model: at its support vectors, on its boundaries, and far from both."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.random import Generator
from scipy import sparse

from .. import reference
from ..expressions.expression import Expression, build_remote
from ..reference.api import compute_bounded_pairs
from ..reference.arrays import Rows, to_rows
from ..remote.models.derived_rows import build_encoder_rows, invert_preprocessing
from ..remote.models.prediction import record_kernel_call
from ..subjects.session import ResultUnavailable
from .batches import DERIVED_SOURCES, Origin, QueryBatch, create_batch
from .data import build_table_expression, interpolate_rows
from .predictors.estimator import EstimatorPredictor
from .transfer import fetch_tree

ANCHOR_COUNT = 48
BOUNDARY_COUNT = 12
FAR_COUNT = 12
RANDOM_COUNT = 64


def stack_rows(blocks: list[Rows]) -> Rows:
    if sparse.issparse(blocks[0]):
        return sparse.csr_array(sparse.vstack(blocks))
    return np.vstack(blocks)


def find_boundary_rows(model: reference.Model, first: Rows, second: Rows) -> list[Rows]:
    """Return rows on and near a decision boundary of `model`, between `first` and `second`.

    Bisects each segment from `first[i]` to `second[i]` on which a one-vs-one decision value changes
    sign, up to BOUNDARY_COUNT segments.
    """
    first_signs = compute_bounded_pairs(model, first).value > 0
    is_crossed = first_signs != (compute_bounded_pairs(model, second).value > 0)
    rows = np.flatnonzero(is_crossed.any(axis=1))[:BOUNDARY_COUNT]
    if not len(rows):
        return []
    first = first[rows]
    second = second[rows]
    entries = np.arange(len(rows)), is_crossed[rows].argmax(axis=1)
    low = np.zeros(len(rows))
    step = 1.0
    while (step := step / 2) > 2.0**-50:
        signs = compute_bounded_pairs(model, interpolate_rows(first, second, low + step)).value > 0
        low += step * (signs[entries] == first_signs[rows][entries])
    offsets = (0, -1e-9, 1e-9, -1e-4, 1e-4)
    return [interpolate_rows(first, second, low + offset) for offset in offsets]


def get_anchor_rows(
    model: EstimatorPredictor, svc_path: str, rng: Generator
) -> tuple[Rows, reference.Model | None]:
    """Return rows to interpolate queries from, and the reference model of the SVC `svc_path`.

    The rows are its support vectors, or random rows if it stores none. The reference model is None
    for a callable kernel, an SVC without support vectors, or malformed attributes.
    """
    svc = model.inspect_svc(svc_path)
    if svc.params["is_callable"]:
        kernel_call = build_remote(record_kernel_call)(svc.fitted, None)
        training = fetch_tree(svc.session, kernel_call[0], "training")
        if training.dtype.kind not in "biuf":
            raise ResultUnavailable
        return to_rows(training)[svc.support_.value], None
    if svc.stores_support_vectors:
        rows = vectors = to_rows(svc.get_attribute("support_vectors_").value)
    else:
        rows = rng.random((ANCHOR_COUNT, svc.shape_fit_.value[0]))
        vectors = svc.support_.value
    if not rows.shape[0]:
        return rng.random((ANCHOR_COUNT, svc.shape_fit_.value[1])), None
    with suppress(ResultUnavailable):  # the properties report malformed attributes
        dual_coef, intercept, n_support = (attribute.value for attribute in svc.libsvm_attributes)
        classes = svc.classes_.value
        return rows, reference.Model(svc.kernel, classes, vectors, n_support, dual_coef, intercept)
    return rows, None


def generate_svc_batches(model: EstimatorPredictor, svc_path: str, seed: int) -> list[QueryBatch]:
    """Return two batches for the SVC at `svc_path`: sampled support vectors and synthetic rows.

    Returns [] if the SVC's attributes are unavailable.
    """
    rng = np.random.default_rng(seed % 2**64)
    try:
        anchors, reference_model = get_anchor_rows(model, svc_path, rng)
    except ResultUnavailable:
        return []
    first, second = (anchors[rng.integers(anchors.shape[0], size=ANCHOR_COUNT)] for _ in range(2))
    near = interpolate_rows(first, second, 0.05 * rng.standard_normal(ANCHOR_COUNT))
    between = interpolate_rows(first, second, rng.random(ANCHOR_COUNT))
    far_fractions = rng.choice([-1000.0, -30, -3, 4, 30, 1000], ANCHOR_COUNT)
    far = interpolate_rows(first, second, far_fractions)[:FAR_COUNT]
    boundary = find_boundary_rows(reference_model, first, second) if reference_model else []
    tables = stack_rows([first]), stack_rows([near, between, *boundary, far, 0 * first[:1]])
    return [
        create_batch(source, origin, rows, svc_path)
        for (origin, source), rows in zip(DERIVED_SOURCES.items(), tables, strict=True)
    ]


def is_batch_accepted(model: EstimatorPredictor, batch: QueryBatch) -> bool:
    return not model.predict_batch(batch.sample(model.max_batch_size)).is_rejected


def generate_model_batches(model: EstimatorPredictor, seed: int) -> list[QueryBatch]:
    """Return batches that `model` accepts, generated from its first SVC or else from its schema."""
    for generate in (generate_batches_from_first_svc, generate_batches_from_schema):
        batches = [b for b in generate(model, seed) if is_batch_accepted(model, b)]
        if batches:
            return batches
    return []


def generate_batches_from_first_svc(model: EstimatorPredictor, seed: int) -> Iterator[QueryBatch]:
    for svc_path in list(model.svcs)[:1]:
        for batch in generate_svc_batches(model, svc_path, seed):
            yield from invert_batch(model, batch)


def invert_batch(model: EstimatorPredictor, batch: QueryBatch) -> Iterator[QueryBatch]:
    """Yield `batch`, which is input for an SVC, inverse-transformed into input for `model`.

    Yields nothing if the inverse transform fails.
    """
    svc = model.svcs[batch.svc_path]
    rows = build_remote(invert_preprocessing)(
        model.expression, svc, build_table_expression(batch.rows)
    )
    return fetch_batch(model, rows, batch.origin)


def generate_batches_from_schema(model: EstimatorPredictor, seed: int) -> Iterator[QueryBatch]:
    schema = model.metadata.schema
    if schema.input_format in ("documents", "labels"):
        yield from fetch_batch(model, build_remote(build_encoder_rows)(model.expression), "made up")
    elif schema.n_features and not schema.has_text_columns:
        rng = np.random.default_rng(seed % 2**64)
        rows = rng.standard_normal((RANDOM_COUNT, schema.n_features))
        # Some steps accept no negative number.
        both = create_batch(DERIVED_SOURCES["made up"], "made up", np.vstack([rows, abs(rows)]))
        yield from both.split(RANDOM_COUNT)


def fetch_batch(
    model: EstimatorPredictor, rows: Expression, origin: Origin
) -> Iterator[QueryBatch]:
    """Evaluate `rows` in the subject, and yield a batch if the result suits `model`'s schema."""
    schema = model.metadata.schema
    with suppress(ResultUnavailable):
        table = fetch_tree(model.create_session(), rows, "derived_rows")
        takes_numbers = schema.input_format == "table" and not schema.has_text_columns
        if table.ndim == 1 or (table.dtype.kind in "biuf" and takes_numbers):
            yield create_batch(DERIVED_SOURCES[origin], origin, table)
