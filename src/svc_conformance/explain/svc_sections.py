"""The sections that show the steps of one SVC."""

import numpy as np

from ..reference.arrays import Indices, Vector, to_dense
from ..reference.kernels import GAMMA_KERNELS
from .comparison import Comparison
from .document import (
    Row,
    Section,
    Table,
    create_compared_row,
    format_conjunction,
    format_name,
    format_number,
    list_comparison_headers,
    list_comparison_remarks,
)
from .trace import SvcTrace

MAX_FEATURES = 10
MAX_VECTORS = 5
MAX_PAIRS = 45  # all pairs of 10 classes
MAX_DEPARTING_PAIRS = 10
KERNEL_FORMULAS = {
    "linear": "K = x.v",
    "poly": "K = (gamma * x.v + coef0) ** degree",
    "rbf": "K = exp(-gamma * |x - v| ** 2)",
    "sigmoid": "K = tanh(gamma * x.v + coef0)",
    "precomputed": "K is the kernel value that belongs to v",
}


def format_class_name(svc: SvcTrace, index: int | np.integer) -> str:
    return format_name(svc.names.class_names[index])


def format_pair_name(svc: SvcTrace, pair: int | np.integer) -> str:
    first, second = svc.steps.pairs[pair]
    return f"{format_class_name(svc, first)} vs {format_class_name(svc, second)}"


def format_feature_name(svc: SvcTrace, index: int | np.integer) -> str:
    names = svc.names.feature_names
    return format_name(names[index]) if len(names) == len(svc.steps.features) else f"x{index}"


def describe_svc(svc: SvcTrace) -> str:
    """Return a description of `svc`: its estimator class, kernel parameters and size."""
    kernel = svc.model.kernel
    params = ["kernel=<callable>" if svc.params.get("is_callable") else f"kernel={kernel.name!r}"]
    if kernel.name in GAMMA_KERNELS:
        params.append(f"gamma={format_number(kernel.gamma)}")
    if kernel.name in ("poly", "sigmoid"):
        params.append(f"coef0={format_number(kernel.coef0)}")
    if kernel.name == "poly":
        params.append(f"degree={kernel.degree}")
    if svc.model.break_ties:
        params.append("break_ties=True")
    size = f"{len(svc.model.classes)} classes and {len(svc.support):,} support vectors"
    return f"{svc.names.type_name}({', '.join(params)}) with {size}"


def find_winner_pairs(svc: SvcTrace) -> Indices:
    """Return the indices of the pairs that include the predicted class of `svc`."""
    return np.flatnonzero((svc.steps.pairs == svc.steps.class_index).any(axis=1))


def select_pair(svc: SvcTrace) -> int:
    """Return the index of the class pair of `svc` whose kernel terms are displayed.

    It is the first pair that departs from the reference, else `svc.steps.closest_pair`, else the
    pair of the predicted class whose decision value is nearest to zero.
    """
    comparison = svc.comparisons.get("pair values")
    if comparison and not comparison.error and comparison.departs.any():
        return int(comparison.departs.argmax())
    if svc.steps.closest_pair is not None:
        return svc.steps.closest_pair
    candidates = find_winner_pairs(svc)
    return int(candidates[np.abs(svc.steps.pair_values.value[candidates]).argmin()])


def compute_pair_coefficients(svc: SvcTrace, pair: int) -> tuple[Indices, Vector]:
    """Return `(support vector indices, dual coefficients)` of `svc` for the pair index `pair`.

    Support vectors whose coefficient is zero are omitted.
    """
    steps = svc.steps
    first, second = steps.pairs[pair]
    coefficients = np.where(steps.vector_classes == first, steps.coefficients[second], 0)
    coefficients += np.where(steps.vector_classes == second, steps.coefficients[first], 0)
    vectors = np.flatnonzero(coefficients)
    return vectors, coefficients[vectors]


def find_largest_indices(values: Vector, count: int) -> Indices:
    """Return the indices of the `count` entries of `values` with the largest magnitudes."""
    return np.argsort(-np.abs(values), kind="stable")[:count]


def build_input_section(svc: SvcTrace) -> Section:
    features = svc.steps.features
    if svc.model.kernel.name == "precomputed":
        source = "the kernel function returns" if svc.params.get("is_callable") else "the row holds"
        text = f"For each of the {len(features):,} training rows, {source} one kernel value."
        return Section("The row as the SVC gets it", [text])
    headers = ["feature", "value"]
    columns = [features]
    criterion = "largest"
    blocks: list[str | Table] = []
    if svc.model.kernel.name == "linear":
        pair = select_pair(svc)
        vectors, coefficients = compute_pair_coefficients(svc, pair)
        weights = to_dense(svc.model.support_vectors[vectors].T @ coefficients)
        headers += ["weight", "term"]
        columns += [weights, weights * features]
        criterion = "with the largest terms"
        blocks.append(
            "The kernel is linear, so each feature adds value * weight to "
            f"{format_pair_name(svc, pair)}."
        )
    indices = np.arange(len(features))
    if len(features) > MAX_FEATURES:
        nonzero = np.flatnonzero(features)
        indices = nonzero[find_largest_indices(columns[-1][nonzero], MAX_FEATURES)]
        text = f"Of {len(features):,} features, {len(nonzero):,} are nonzero."
        if len(nonzero) > MAX_FEATURES:
            text += f" These are the {MAX_FEATURES} {criterion}."
        blocks.append(text)
    rows = [
        Row(
            [
                format_feature_name(svc, index),
                *(format_number(column[index], 6) for column in columns),
            ]
        )
        for index in indices
    ]
    if rows:
        blocks.append(Table(headers, rows))
    return Section("The row as the SVC gets it", blocks, "regions")


def build_vector_section(svc: SvcTrace) -> Section:
    steps = svc.steps
    pair = select_pair(svc)
    vectors, coefficients = compute_pair_coefficients(svc, pair)
    terms = coefficients * steps.kernel_values[vectors]
    largest = find_largest_indices(terms, MAX_VECTORS)
    rows = []
    for index in largest:
        vector = vectors[index]
        factors = (coefficients[index], steps.kernel_values[vector], terms[index])
        names = [f"X[{svc.support[vector]}]", format_class_name(svc, steps.vector_classes[vector])]
        rows.append(Row([*names, *(format_number(factor, 6) for factor in factors)]))
    totals = {"intercept": steps.intercepts[pair], "pair value": steps.pair_values.value[pair]}
    if other_count := len(vectors) - len(largest):
        totals = {f"{other_count:,} more": np.delete(terms, largest).sum()} | totals
    rows += [Row([name, "", "", "", format_number(total, 6)]) for name, total in totals.items()]
    blocks: list[str | Table] = [
        "Each support vector v, a row of the SVC's training data X, adds coefficient * K.",
        f"For the row x, {KERNEL_FORMULAS[svc.model.kernel.name]}.",
        Table(["vector", "class", "coefficient", "K", "term"], rows, 2),
    ]
    if np.abs(terms).sum() < 1e-3 * abs(steps.intercepts[pair]):
        blocks.append("The terms are tiny, so the intercept alone decides this pair.")
    return Section(
        f"Support vectors that contribute most to {format_pair_name(svc, pair)}",
        blocks,
        "contributions",
    )


def build_pair_section(svc: SvcTrace) -> Section:
    steps = svc.steps
    comparison = svc.comparisons.get("pair values")
    rows = []
    for pair, (first, second) in enumerate(steps.pairs):
        parts = (steps.kernel_sums[first, second], steps.kernel_sums[second, first])
        cells = [format_pair_name(svc, pair), format_class_name(svc, steps.pair_winners[pair])]
        cells += [format_number(part, 4) for part in (*parts, steps.intercepts[pair])]
        cells.append(format_number(steps.pair_values.value[pair]))
        is_closest = pair == steps.closest_pair and len(steps.pairs) > 1
        rows.append(create_compared_row(cells, comparison, pair, "closest" if is_closest else ""))
    blocks: list[str | Table] = [
        "The value of a vs b is the sum of a's terms, the sum of b's terms and the intercept. "
        "A positive value votes for a."
    ]
    shown = set(range(len(rows)))
    if len(rows) > MAX_PAIRS:
        departing = [pair for pair, row in enumerate(rows) if row.departs]
        shown = {
            *find_winner_pairs(svc).tolist(),
            select_pair(svc),
            *departing[:MAX_DEPARTING_PAIRS],
        }
        text = f"Of {len(rows):,} pairs, these include the SVC's label or are marked."
        blocks.append(f"{text} In all, {len(departing):,} depart." if departing else text)
    headers = ["pair", "vote", "sum a", "sum b", "intercept", "value"]
    headers += list_comparison_headers(comparison)
    extra_rows = [row for pair, row in enumerate(rows) if pair not in shown]
    blocks.append(Table(headers, [rows[pair] for pair in sorted(shown)], 2, extra_rows))
    blocks += list_comparison_remarks(comparison)
    if len(zeros := np.flatnonzero(steps.pair_values.value == 0)):
        pairs = format_conjunction([format_pair_name(svc, pair) for pair in zeros])
        rule = "for b in predict, and for a in the scores" if len(rows) > 1 else "for a"
        blocks.append(f"The value of {pairs} is exactly zero, which votes {rule}.")
    return Section("Pair values", blocks, "pair matrix")


def build_score_section(svc: SvcTrace) -> Section:
    steps = svc.steps
    assert steps.scores is not None
    comparison = svc.comparisons.get("one-vs-rest scores")
    rows = []
    for index, (score, confidence) in enumerate(
        zip(steps.scores.value, steps.confidences, strict=True)
    ):
        numbers = (np.rint(score - confidence), confidence, score)
        cells = [format_class_name(svc, index), *map(format_number, numbers)]
        mark = "label" if index == steps.class_index else ""
        rows.append(create_compared_row(cells, comparison, index, mark))
    text = (
        "A score is the votes plus a confidence s / (3 * (|s| + 1)), where s sums the class's pair "
        "values, each signed in its favour."
    )
    headers = ["class", "votes", "confidence", "score", *list_comparison_headers(comparison)]
    return Section(
        "One-vs-rest scores", [text, Table(headers, rows), *list_comparison_remarks(comparison)]
    )


def build_probability_section(svc: SvcTrace) -> Section:
    steps = svc.steps
    assert steps.probabilities is not None
    assert steps.pair_probabilities is not None
    assert svc.model.sigmoids is not None
    comparison = svc.comparisons.get("probabilities")
    most_probable = int(steps.probabilities.value.argmax())
    rows = [
        create_compared_row(
            [format_class_name(svc, index), format_number(probability)],
            comparison,
            index,
            "most probable" if index == most_probable else "",
        )
        for index, probability in enumerate(steps.probabilities.value)
    ]
    pair = select_pair(svc)
    if most_probable != steps.class_index:
        pair = int(np.isin(steps.pairs, [most_probable, steps.class_index]).all(axis=1).argmax())
    value = format_number(steps.pair_values.value[pair], 4)
    probability = format_number(steps.pair_probabilities[pair], 4)
    text = (
        "Each pair's sigmoid turns its value into a probability, and an iteration couples those. "
        f"For {format_pair_name(svc, pair)}, the value {value} gives "
        f"{format_class_name(svc, steps.pairs[pair, 0])} a probability of {probability}."
    )
    headers = ["class", "probability", *list_comparison_headers(comparison)]
    return Section(
        "Probabilities", [text, Table(headers, rows), *list_comparison_remarks(comparison)]
    )


def describe_vote(svc: SvcTrace) -> str:
    """Return text on how the votes of `svc` determine its label, with any tie-breaking rule."""
    steps = svc.steps
    label = format_class_name(svc, steps.class_index)
    if steps.scores is None:
        value = steps.pair_values.value[0]
        sign = "positive" if value > 0 else "negative" if value < 0 else "zero"
        reason = f"the only pair's value, {format_number(value, 4)}, is {sign}"
        return f"The label is {label}, since {reason}."
    vote_count = steps.votes[steps.class_index]
    text = f"The label is {label}, with {vote_count} of {len(steps.votes) - 1} possible votes."
    if len(steps.tied_classes):
        tied = format_conjunction([format_class_name(svc, index) for index in steps.tied_classes])
        text = f"The label is {label}. The classes {tied} tie with {steps.votes.max()} vote(s)."
    if svc.model.break_ties:
        return f"{text} With break_ties=True, the highest score wins."
    if len(steps.tied_classes):
        text += " With break_ties=False, the first of them wins."
    best_scoring = int(steps.scores.value.argmax())
    if best_scoring != steps.class_index:
        rival = format_class_name(svc, best_scoring)
        text += f" The highest score is that of {rival}, which break_ties=True would predict."
        if not len(steps.tied_classes):
            text += " A pair value of exactly zero votes differently in predict and in the scores."
    return text


def describe_closest_pair(svc: SvcTrace) -> str:
    steps = svc.steps
    if steps.closest_pair is None or steps.alternative_class is None:
        return "No single pair's vote can change the label."
    value = format_number(steps.pair_values.value[steps.closest_pair], 4)
    return (
        f"The pair closest to changing it is {format_pair_name(svc, steps.closest_pair)}, "
        f"at {value}: its opposite vote would give "
        f"{format_class_name(svc, steps.alternative_class)}."
    )


def describe_subject_label(comparison: Comparison | None, names: dict[object, str]) -> str:
    """Return a sentence on the subject's label in `comparison`.

    `names` maps a label to its display name.
    """
    if comparison is None or comparison.error:
        return list_comparison_remarks(comparison)[0]
    (observed,) = comparison.observed.tolist()
    label = format_name(names.get(observed, observed))
    if comparison.departs.any():
        return f"The subject predicts {label}, which departs from the reference."
    if observed != comparison.expected[0]:
        return f"The subject predicts {label}, which is correct too: rounding decides this tie."
    return f"The subject also predicts {label}."


def build_label_section(svc: SvcTrace, title: str) -> Section:
    steps = svc.steps
    blocks: list[str | Table] = [describe_vote(svc)]
    if len(steps.pairs) > 1:
        blocks.append(describe_closest_pair(svc))
    if steps.probabilities is not None:
        most_probable = steps.probabilities.value.argmax()
        if most_probable != steps.class_index:
            blocks.append(
                f"The most probable class is {format_class_name(svc, most_probable)}, but predict "
                "ignores the probabilities. Their sigmoids are fitted separately, by "
                "cross-validation, and need not cross 0.5 where a pair's value is zero."
            )
    if "label" in svc.comparisons:
        names = dict(zip(steps.classes.tolist(), svc.names.class_names, strict=True))
        blocks.append(describe_subject_label(svc.comparisons["label"], names))
    return Section(title, blocks)
