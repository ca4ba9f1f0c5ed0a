"""Evidence that a flipped vote explains a jump in a wrapper's outputs.

A wrapper can compute anything from the outputs of its SVCs, so the wrapper itself is called with
the outputs that they would give if some ambiguous votes went the other way.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..case import Array
from ..reference.arrays import Mask, Matrix
from ..reference.bounds.outputs import OutputTolerance
from ..reference.model import format_decisions
from ..subjects.session import ResultUnavailable
from .batches import QueryBatch
from .predictors.estimator import EstimatorPredictor
from .svc_context import SvcContext

MAX_ENUMERATED_VOTES = 6  # every assignment of this many votes, those nearest to zero, is tried
FIRST_CHUNK_SIZE = 8  # rows searched first, so that a changed model ends the search early
TINY = 1e-300  # a pair value that casts a vote and adds no confidence


class WrapperOutputs(NamedTuple):
    """The outputs of a meta-estimator for some rows of a batch."""

    values: dict[str, Array]  # by method
    rows: Array  # the indices in the batch
    flipped_pairs: dict[str, Matrix]  # by path, the pair values that replaced an SVC's own


@dataclass(frozen=True)
class VoteFlipSearch:
    """A search for flips of ambiguous one-vs-one votes that explain differing outputs.

    The arrays have one row per query, and one column per class pair of each SVC.
    """

    model: EstimatorPredictor
    batch: QueryBatch
    svc_contexts: dict[str, SvcContext]
    other_svc_contexts: dict[str, SvcContext]  # the other predictor's, if available
    tolerances: dict[str, OutputTolerance]  # by SVC path
    methods: list[str]
    find_mismatches: Callable[[WrapperOutputs], Mask]

    @cached_property
    def pair_values(self) -> Matrix:
        return np.hstack([tolerance.pairs.value for tolerance in self.tolerances.values()])

    @cached_property
    def ambiguous_mask(self) -> Mask:
        return np.hstack([tolerance.ambiguous_mask for tolerance in self.tolerances.values()])

    @cached_property
    def other_pair_values(self) -> Matrix:
        """The other predictor's one-vs-one decision values if available, or else the model's."""
        blocks = []
        for svc_path, tolerance in self.tolerances.items():
            block = tolerance.pairs.value
            with suppress(ResultUnavailable, KeyError):
                other = self.other_svc_contexts[svc_path].reference_pair_values.value
                block = other if other.shape == block.shape else block
            blocks.append(block)
        return np.hstack(blocks)

    def find_explained_rows(self, is_mismatch: Mask) -> Mask:
        """Return a mask of the rows in `is_mismatch` that flipped votes explain.

        The search ends early after an unexplained row.
        """
        is_explained = np.zeros_like(is_mismatch)
        rows = np.flatnonzero(is_mismatch)
        if not (self.tolerances and self.ambiguous_mask[rows].any(axis=1).all()):
            return is_explained
        for chunk in (rows[:FIRST_CHUNK_SIZE], rows[FIRST_CHUNK_SIZE:]):
            is_explained[chunk] = self.search_rows(chunk)
            if not is_explained[chunk].all():
                break
        return is_explained

    def search_rows(self, rows: Array) -> Mask:
        is_explained = np.zeros(len(rows), bool)
        for candidate, is_new in self.generate_candidates(rows):
            pending = np.flatnonzero(is_new & ~is_explained)
            if len(pending):
                outputs = self.predict_with_pairs(rows[pending], candidate[pending])
                is_explained[pending] = ~self.find_mismatches(outputs)
            if is_explained.all():
                break
        return is_explained

    def generate_candidates(self, rows: Array) -> Iterator[tuple[Matrix, Mask]]:
        """Yield decision values for `rows` with flipped ambiguous votes, and a row mask.

        The mask selects the rows for which this combination of votes has not been tried.
        """
        values = self.pair_values[rows]
        is_ambiguous = self.ambiguous_mask[rows]
        other = self.other_pair_values[rows]
        is_flipped = is_ambiguous & (np.sign(other) != np.sign(values))
        yield np.where(is_flipped, np.sign(other) * TINY, values), is_flipped.any(axis=1)

        distances = np.where(is_ambiguous, np.abs(values), np.inf)
        ranks = distances.argsort(axis=1, kind="stable").argsort(axis=1)
        is_varied = is_ambiguous & (ranks < MAX_ENUMERATED_VOTES)
        varied_counts = is_varied.sum(axis=1)
        signs = np.where(values < 0, -1.0, 1.0)
        for bits in range(2 ** int(varied_counts.max(initial=0))):
            is_flipped = (bits >> ranks.clip(max=MAX_ENUMERATED_VOTES)) & 1 == 1
            flipped = np.where(is_flipped, -signs * TINY, signs * np.fmax(np.abs(values), TINY))
            yield np.where(is_varied, flipped, values), bits < 2**varied_counts

    def predict_with_pairs(self, rows: Array, pair_values: Matrix) -> WrapperOutputs:
        """Return the model's outputs at `rows`, with `pair_values` as its SVCs' decision values."""
        replacements = {}
        flipped_pairs = {}
        start = 0
        for svc_path, tolerance in self.tolerances.items():
            svc = self.svc_contexts[svc_path]
            stop = start + tolerance.pairs.value.shape[1]
            # An SVC without an ambiguous vote keeps its outputs, as they may depend on another's.
            mask = tolerance.ambiguous_mask[rows].any(axis=1)
            values = pair_values[mask, start:stop]
            shape = svc.params["decision_function_shape"]
            if mask.any():
                flipped_pairs[svc_path] = pair_values[:, start:stop]
                replacements[svc_path] = {
                    "mask": mask,
                    "predict": svc.compute_labels(values),
                    "decision_function": format_decisions(values, svc.n_classes, shape),
                }
            start = stop
        batch = self.batch.take(rows)
        outputs = self.model.predict_with_svc_outputs(batch, replacements, self.methods)
        return WrapperOutputs(outputs, rows, flipped_pairs)
