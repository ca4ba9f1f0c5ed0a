"""Assembly of the test vector document for a seed."""

from decimal import ROUND_UP, Context
from random import Random
from typing import Any

import msgspec
import numpy as np

from ..reference.api import compute_bounded_pairs
from ..reference.arrays import Matrix, Vector
from ..reference.bounds.outputs import LABEL_OUTPUTS, OutputTolerance, cap_bound
from ..reference.bounds.rounding import FLOAT32, FLOAT64, Bounded, Precision
from ..reference.decision import convert_signs
from ..reference.model import Model, format_decisions
from . import portable
from .document import Allowed, Attributes, Document, Group, Query, Test, Values
from .generation import Example
from .groups import GROUP_DEFINITIONS, GroupDefinition

PRECISIONS = (FLOAT64, FLOAT32)  # in the order of the fields of `Values` and `Allowed`
TWO_DIGITS = Context(prec=2, rounding=ROUND_UP)  # a bound's last digits vary with the machine


def build_document(seed: int) -> Document:
    """Return the test vectors of every group for `seed`."""
    groups = [build_group(definition, seed) for definition in GROUP_DEFINITIONS]
    return Document("svc-conformance vectors", 1, seed, groups)


def build_group(definition: GroupDefinition, seed: int) -> Group:
    """Return the tests that `definition` generates for `seed`."""
    rng = Random(f"{definition.id} {seed}")  # one per group, so that a new group changes no other
    tests = [
        Test(export_attributes(example.model), build_queries(example))
        for example in definition.generate_examples(rng)
    ]
    return Group(definition.id, definition.description, tests)


def export_attributes(model: Model) -> Attributes:
    """Return the fitted attributes of `model` as lists, in scikit-learn's sign convention."""
    kernel = model.kernel
    arrays = {
        "classes": model.classes,
        "n_support": model.n_support,
        "dual_coef": convert_signs(model.dual_coef, len(model.classes)),
        "intercept": convert_signs(model.intercept, len(model.classes)),
        "support" if kernel.name == "precomputed" else "support_vectors": model.support_vectors,
    }
    if model.sigmoids is not None:
        arrays["probA"], arrays["probB"] = model.sigmoids
    fields = {
        "kernel": kernel.name,
        "gamma": kernel.gamma,
        "coef0": kernel.coef0,
        "degree": kernel.degree,
        **{name: array.tolist() for name, array in arrays.items()},
    }
    return msgspec.convert(fields, Attributes)


@np.errstate(all="ignore")
def build_queries(example: Example) -> list[Query]:
    """Return each query of `example` with its expected outputs, their bounds and allowed labels."""
    model = example.model
    pair_values = portable.compute_pair_values(model, example.queries)
    tolerances = [build_tolerance(example, pair_values, precision) for precision in PRECISIONS]
    query_fields: list[dict[str, Any]] = [{"x": x} for x in example.queries.tolist()]
    for output, expected in compute_expected_values(model, pair_values).items():
        bounds = [
            tolerance.get_bound_with_flips(output).reshape(expected.shape)
            for tolerance in tolerances
        ]
        for row, fields in enumerate(query_fields):
            row_bounds = (export_bounds(bound[row], expected[row]) for bound in bounds)
            fields[output] = Values(expected[row].tolist(), *row_bounds)
    for output in LABEL_OUTPUTS:
        masks = [tolerance.find_possible_classes(output) for tolerance in tolerances]
        for row, fields in enumerate(query_fields):
            fields[output] = Allowed(*(model.classes[mask[row]].tolist() for mask in masks))
    return [Query(**fields) for fields in query_fields]


def compute_expected_values(model: Model, pair_values: Matrix) -> dict[str, Matrix]:
    """Return {output name: matrix with one row per query} from the one-vs-one `pair_values`.

    The outputs are "ovo" and "ovr", and "proba" if `model` has Platt sigmoids.
    """
    values = {
        shape: format_decisions(pair_values, len(model.classes), shape).reshape(
            len(pair_values), -1
        )
        for shape in ("ovo", "ovr")
    }
    if model.sigmoids is not None:
        values["proba"] = portable.predict_proba(model, pair_values)
    return values


def build_tolerance(example: Example, pair_values: Matrix, precision: Precision) -> OutputTolerance:
    """Return the OutputTolerance at `precision` for the one-vs-one `pair_values` of `example`."""
    model = example.model
    pairs = Bounded(pair_values, compute_bounded_pairs(model, example.queries, precision).bound)
    exact_mask = np.bool_(example.is_exact)
    return OutputTolerance(pairs, model.classes, precision, model.sigmoids, exact_mask)


def export_bounds(bounds: Vector, values: Vector) -> list[float | None]:
    """Return `bounds` rounded up to two significant digits, with None for undecided entries.

    An entry is undecided if its bound exceeds `MAX_ROUNDING * max(1, |values|)`.
    """
    decided_mask = bounds <= cap_bound(values, bounds)
    return [
        float(TWO_DIGITS.create_decimal_from_float(bound)) if is_decided else None
        for bound, is_decided in zip(bounds.tolist(), decided_mask, strict=True)
    ]
