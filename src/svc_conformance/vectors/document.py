"""The JSON format of the test vectors.

docs/vectors.schema.json is generated from these classes, and publishes their names and docstrings.
"""

import json
import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

Numbers = list[float]
Label = int | str


class Values(Struct):
    """Expected values, and the absolute error allowed for each in float64 and in float32.

    A bound is null where rounding at that precision leaves the value undecided.
    """

    expected: Numbers
    float64: list[float | None]
    float32: list[float | None]


class Allowed(Struct):
    """The labels that an implementation of either precision may return."""

    float64: Annotated[list[Label], Meta(min_length=1)]
    float32: Annotated[list[Label], Meta(min_length=1)]


class Query(Struct, omit_defaults=True):
    """One row and its expected outputs. With two classes, ovo and ovr hold the same one value."""

    x: Numbers
    ovo: Values
    ovr: Values
    predict: Allowed
    break_ties: Allowed
    proba: Values | None = None


class Attributes(Struct, omit_defaults=True):
    """A model, with the names, shapes and signs of scikit-learn's fitted attributes.

    A precomputed kernel has support in place of support_vectors.
    """

    kernel: Literal["linear", "poly", "rbf", "sigmoid", "precomputed"]
    gamma: float
    coef0: float
    degree: int
    classes: list[Label]
    n_support: list[int]
    dual_coef: list[Numbers]
    intercept: Numbers
    support_vectors: list[Numbers] | None = None
    support: list[int] | None = None
    probA: Numbers | None = None
    probB: Numbers | None = None


class Test(Struct):
    """A model and its queries."""

    model: Attributes
    queries: list[Query]


class Group(Struct):
    """Tests that detect one kind of implementation error, which catches describes."""

    id: str = field(name="name")
    description: str = field(name="catches")
    tests: list[Test]


class Document(Struct):
    """Test vectors for implementations of scikit-learn's SVC and NuSVC."""

    format: Literal["svc-conformance vectors"]
    version: Literal[1]
    seed: int
    groups: list[Group]


def format_document(document: Document) -> str:
    """Return `document` as JSON text, with a line for each group, model and query."""
    # The standard library formats a float the same way in every release.
    text = json.dumps(msgspec.to_builtins(document), separators=(",", ":"), allow_nan=False)
    return re.sub(r'(?=\{"(name|model|x)":)', "\n", text) + "\n"
