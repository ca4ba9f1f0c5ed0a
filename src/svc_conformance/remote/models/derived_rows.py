"""Generating input rows for a model from its fitted attributes, without user data."""

from typing import Any

import numpy as np

from .introspection import find_svcs, flatten_steps, get_nested_objects, is_text_vectorizer


def find_enclosing_pipelines(model: Any, svc: Any) -> list[Any]:
    """Return the pipelines in `model` that contain `svc`, outermost first."""
    return [
        candidate
        for candidate in get_nested_objects(model).values()
        if isinstance(getattr(candidate, "steps", None), list)
        and any(inner is svc for inner in find_svcs(candidate).values())
    ]


def invert_preprocessing(model: Any, svc: Any, rows: Any) -> Any:
    """Apply to `rows` the `inverse_transform` of each step before `svc`, in reverse order.

    Steps of `model` that have no `inverse_transform` are skipped.
    """
    for pipeline in reversed(find_enclosing_pipelines(model, svc)):
        for _, step in reversed(pipeline.steps[:-1]):
            if hasattr(step, "inverse_transform"):
                rows = step.inverse_transform(rows)
    if not isinstance(rows, list):
        return rows
    if isinstance(rows[0], dict):
        raise ValueError("the inverse of a DictVectorizer does not restore its input")
    # A text vectorizer returns the words of each document.
    return [" ".join(np.ravel(words)) for words in rows]


def build_encoder_rows(model: Any) -> Any:
    """Return input for a `model` whose first step is a text vectorizer or a label encoder.

    The input is 64 random documents from the step's `vocabulary_`, or else its `classes_`.
    """
    first = flatten_steps(model)[0]
    words = sorted(getattr(first, "vocabulary_", ()))
    if is_text_vectorizer(first) and words:
        return [" ".join(sample) for sample in np.random.RandomState(0).choice(words, (64, 8))]
    return first.classes_
