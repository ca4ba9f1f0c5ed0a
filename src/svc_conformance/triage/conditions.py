"""Learns the simplest conjunction of conditions that separates failing cases from passing ones.

Scores are in nats: the negative logarithm of the probability of a separation by coincidence.
Every mask has one entry for each row of the attribute table.
"""

from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from math import comb, log
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from ..reference.arrays import Mask, Vector
from .attributes import INFINITY_SENTINEL, KERNEL_CATEGORIES, CaseAttributes
from .model_attributes import MODEL_PREFIX
from .records import Origin

MIN_SCORE = 6.0  # corrects for testing a few hundred candidate conditions
# The fraction of passing cases that a condition must exclude, unless it names a code path.
MIN_EXCLUSION = 0.15
MIN_INCIDENTAL_EXCLUSION = 0.6  # extreme magnitudes desensitize any check
CODE_PATH_ATTRIBUTES = ("kernel", "estimator", "X")
COUNT_ATTRIBUTES = ("classes", "features", "rows", "queries", "degree")
# Shrinking changes these together with the fitted model, so its passes do not isolate them.
DATA_ATTRIBUTES = ("rows", "negative entries in X", "negative entries in queries")
MAX_SPECIAL_COUNT = 3  # counts up to this one often have a separate code path
MISSING_LEVEL = "-"  # the value of a categorical attribute that does not apply to a case


class Condition(NamedTuple):
    attribute: str
    operator: str  # "=", ">=" or "<="
    value: Any  # a threshold, or for "=" the sequence of permitted strings

    @property
    def label(self) -> str:
        return self.attribute.removeprefix(MODEL_PREFIX).strip()

    @property
    def is_on_model(self) -> bool:
        return self.attribute.startswith(MODEL_PREFIX)

    @property
    def is_on_data(self) -> bool:
        return self.attribute in DATA_ATTRIBUTES

    @property
    def is_code_path(self) -> bool:
        return self.attribute in CODE_PATH_ATTRIBUTES and len(self.value) == 1

    @property
    def is_incidental(self) -> bool:
        """Whether this condition may reflect a check's sensitivity, and not the fault's cause.

        An example is an upper threshold on the row count.
        """
        if self.attribute == "kernel":  # no branch of the code is for exactly these kernels
            return len(self.value) > 1 and set(self.value) not in KERNEL_CATEGORIES
        if self.attribute in COUNT_ATTRIBUTES:
            return self.operator == "<=" and bool(self.value > MAX_SPECIAL_COUNT)
        return self.operator != "=" or self.is_on_model

    def is_met_by(self, attributes: CaseAttributes) -> bool:
        value = attributes.get(self.attribute)
        if self.operator == "=":
            return value in self.value
        if not isinstance(value, float):
            return False
        return bool(value >= self.value if self.operator == ">=" else value <= self.value)

    def __str__(self) -> str:
        name = self.label
        if self.operator == ">=" and self.value == INFINITY_SENTINEL:
            return f"{name}=inf"
        if self.operator != "=":
            # Rounded outwards, so that the failing cases meet it as printed.
            rounding = ROUND_FLOOR if self.operator == ">=" else ROUND_CEILING
            context = Context(6 if self.value % 1 == 0 else 2, rounding)
            return f"{name} {self.operator} {float(context.create_decimal(str(self.value))):g}"
        return name if self.value == ("",) else f"{name}={' or '.join(self.value)}"


def format_conditions(conditions: Sequence[Condition]) -> str:
    """Return `conditions` as text. Equal lower and upper thresholds become one equality."""

    def format_condition(condition: Condition) -> str:
        thresholds = {condition._replace(operator=operator) for operator in (">=", "<=")}
        if thresholds <= set(conditions):
            return f"{condition.label}={condition.value:g}"
        return str(condition)

    # A threshold on gamma says "gamma=a number" already.
    labels = {condition.label for condition in conditions if condition.operator != "="}
    shown = [each for each in conditions if each.operator != "=" or each.label not in labels]
    return ", ".join(dict.fromkeys(map(format_condition, shown)))


class AttributeTable:
    """The attributes of many cases, with one row for each case, and the origin of each row."""

    def __init__(self, rows: Sequence[CaseAttributes], origins: Sequence[Origin]) -> None:
        self.origins = np.array(origins)
        self.is_run_case: Mask = self.origins == "run"
        # An array for each attribute, with MISSING_LEVEL or NaN where it does not apply.
        self.columns: dict[str, Any] = {}
        self.levels: dict[str, list[str]] = {}  # of each categorical attribute
        examples = {name: value for row in rows for name, value in row.items()}
        for name, example in examples.items():
            missing_value = MISSING_LEVEL if isinstance(example, str) else np.nan
            self.columns[name] = np.array([row.get(name, missing_value) for row in rows])
            if isinstance(example, str):
                self.levels[name] = np.unique(self.columns[name]).tolist()

    def match_rows(self, *conditions: Condition) -> Mask:
        """Return the mask of the rows that meet all `conditions`."""
        mask = np.ones(len(self.origins), bool)
        for attribute, operator, value in conditions:
            column = self.columns[attribute]
            if operator == "=":
                mask &= np.logical_or.reduce([column == level for level in value])
            else:
                mask &= column >= value if operator == ">=" else column <= value
        return mask

    def generate_candidates(self, failing: Mask) -> Iterator[tuple[Condition, float]]:
        """Yield (condition, complexity penalty) for the tightest conditions on `failing` rows."""
        for name, column in self.columns.items():
            values = column[failing]
            if name in self.levels:
                levels = tuple(sorted(set(values.tolist())))
                # Listing every level says only that the attribute applies. Another says it better.
                is_vacuous = len(levels) > 1 and {*levels, MISSING_LEVEL} >= {*self.levels[name]}
                if MISSING_LEVEL not in levels and not is_vacuous:
                    level_count = len(self.levels[name])
                    penalty = log(comb(level_count, len(levels)) / level_count)
                    yield Condition(name, "=", levels), penalty
            elif not np.isnan(values).any():
                # Every sample has a minimum and a maximum, so a threshold needs more evidence.
                penalty = 1.0 if name in COUNT_ATTRIBUTES else 3.0
                yield Condition(name, ">=", values.min()), penalty
                yield Condition(name, "<=", values.max()), penalty


def compute_separation_scores(failed_count: int, passed_count: int, matched_counts: Any) -> Vector:
    """Return -log P(`failed_count` failures all meet a condition by chance), for each condition.

    Of `passed_count` passing rows, `matched_counts[i]` meet condition i.
    """
    all_orders = gammaln(passed_count + failed_count + 1) - gammaln(passed_count + 1)
    matching_orders = gammaln(matched_counts + failed_count + 1) - gammaln(matched_counts + 1)
    return np.asarray(all_orders - matching_orders)


def learn_conditions(
    table: AttributeTable, failing: Mask, passing: Mask, uses_model: bool = False
) -> list[Condition]:
    """Return conditions on `table` that all `failing` rows meet and that exclude `passing` rows.

    Conditions on the inputs are added greedily, while the negative log probability that one
    separates the rows by coincidence is at least MIN_SCORE. With `uses_model`, conditions on the
    fitted model are added next. One of those may be an effect of the fault, so it can make only a
    numeric input condition redundant. Conditions on DATA_ATTRIBUTES, which determine the model,
    then need the same minimum score as conditions on the model.
    """
    penalties = dict(table.generate_candidates(failing))
    candidates = [condition for condition in penalties if uses_model or not condition.is_on_model]
    if not candidates:
        return []
    # These have one row for each candidate, and one column for each passing row of `table`.
    matches = np.array([table.match_rows(condition)[passing] for condition in candidates])
    violations = ~matches
    for index, (attribute, operator, _) in enumerate(candidates):
        if operator != "=":  # so that a threshold on the degree does not replace kernel='poly'
            violations[index] &= ~np.isnan(table.columns[attribute][passing])
    origins = table.origins[passing]
    is_on_model = np.array([condition.is_on_model for condition in candidates])
    is_incidental = np.array(
        [each.is_incidental or (uses_model and each.is_on_data) for each in candidates]
    )
    is_code_path = np.array([condition.is_code_path for condition in candidates])
    min_fractions = np.where(is_incidental, MIN_INCIDENTAL_EXCLUSION, MIN_EXCLUSION * ~is_code_path)
    # A few degenerate models pass under any fault, and must not give rise to a condition.
    min_counts = np.maximum(is_on_model * MIN_EXCLUSION * (failing & table.is_run_case).sum(), 1)

    def score_candidates(selected: list[int]) -> Vector:
        """Return each candidate's score on the passing rows that `selected` do not exclude."""
        remaining = ~violations[selected].any(axis=0)
        scores = -np.array([penalties[condition] for condition in candidates])
        for origin in ("run", "walk"):  # two samples, with different failure rates
            sample = remaining & (origins == origin)
            failed_count = int((failing & (table.origins == origin)).sum())
            matched_counts = (~violations[:, sample]).sum(axis=1)
            scores += compute_separation_scores(failed_count, sample.sum(), matched_counts)
        # A neighbour differs from a failing case in one part, so its pass shows a cause.
        is_confirmed = violations[:, remaining & (origins == "neighbour")].any(axis=1)
        scores += MIN_SCORE * (is_confirmed & ~is_incidental)
        sample = remaining & (origins == "run")
        required_counts = np.maximum(min_fractions * sample.sum(), min_counts)
        return np.where(violations[:, sample].sum(axis=1) >= required_counts, scores, -np.inf)

    selected: list[int] = []
    for is_eligible in (~is_on_model, is_on_model):
        while (scores := np.where(is_eligible, score_candidates(selected), 0)).max() >= MIN_SCORE:
            # The condition on the earliest attribute wins, unless another is clearly better.
            selected.append(int(np.argmax(scores >= max(0.97 * scores.max(), MIN_SCORE))))
        for index in list(selected):  # a later condition may have made it redundant
            others = [other for other in selected if other != index]
            is_removable = is_eligible[index] or candidates[index].operator != "="
            if is_removable and score_candidates(others)[index] < MIN_SCORE:
                selected = others
    return [candidates[index] for index in sorted(selected)]
