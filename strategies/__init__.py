"""Hypothesis strategies for an SVC's parameters, its data and whole cases, with real values."""

from .cases import cases, datasets
from .clusters import Size, blobs, class_counts, sizes
from .families import Dataset, family
from .parameters import decision_shapes, gammas, kernels

__all__ = [
    "Dataset",
    "Size",
    "blobs",
    "cases",
    "class_counts",
    "datasets",
    "decision_shapes",
    "family",
    "gammas",
    "kernels",
    "sizes",
]
