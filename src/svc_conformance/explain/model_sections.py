"""Assembling the document of a trace, with the sections on the model around its SVCs."""

from dataclasses import replace

import numpy as np

from ..errors import InconclusiveError
from .comparison import Step
from .document import (
    COMPARISON_HEADERS,
    Document,
    Row,
    Section,
    Table,
    create_compared_row,
    format_conjunction,
    format_name,
    format_number,
    list_comparison_headers,
)
from .svc_sections import (
    build_input_section,
    build_label_section,
    build_pair_section,
    build_probability_section,
    build_score_section,
    build_vector_section,
    describe_subject_label,
    describe_svc,
    format_class_name,
    format_pair_name,
    select_pair,
)
from .trace import CalibrationTrace, Departure, SvcTrace, Trace
from .verdict import Verdict

MAX_SVCS = 12
MAX_MEMBER_COLUMNS = 5
MAX_OUTPUT_VALUES = 10
CALIBRATORS = {
    "sigmoid": "A fitted sigmoid maps each input to a weight, and the weights are normalised.",
    "isotonic": "A fitted curve maps each input to a weight, and the weights are normalised.",
    "temperature": "The inputs are divided by a fitted temperature, and go through a softmax.",
}


def get_model_label(trace: Trace) -> str | None:
    """Return the label that the calibrated model or meta-estimator in `trace` predicts.

    Returns None for a standalone SVC, or if the label is unavailable or not a scalar.
    """
    if calibration := trace.calibration:
        return str(calibration.comparisons["label"].expected[0])
    label = trace.unchecked_outputs.get("predict")
    return None if label is None or np.ndim(label) else str(label)


def find_departing_step(svc: SvcTrace) -> Step | None:
    return next((step for step, c in svc.comparisons.items() if c.departs.any()), None)


def rank_svcs(trace: Trace) -> list[int]:
    """Return the indices of `trace.svcs`, most relevant first.

    SVCs that depart from the reference come first, in index order. Next come SVCs whose classes
    include the model's label, and then the rest. These two groups are each sorted by the absolute
    decision value of the pair that `select_pair` returns.
    """
    label = get_model_label(trace)

    def compute_rank(index: int) -> tuple[int, float]:
        svc = trace.svcs[index]
        if find_departing_step(svc):
            return 0, index
        distance = abs(svc.steps.pair_values.value[select_pair(svc)])
        return 1 if label in svc.names.class_names else 2, distance

    return sorted(range(len(trace.svcs)), key=compute_rank)


def build_overview_section(trace: Trace, ranking: list[int], selected: int) -> Section:
    """Return a table of the SVCs in `trace`, of which the one at index `selected` is detailed."""
    rows = []
    for index, svc in enumerate(trace.svcs):
        pair = select_pair(svc)
        cells = [
            str(index + 1),
            format_name(svc.path),
            format_class_name(svc, svc.steps.class_index),
        ]
        cells += [format_pair_name(svc, pair), format_number(svc.steps.pair_values.value[pair])]
        mark = "shown below" if index == selected else ""
        row = create_compared_row(cells, svc.comparisons.get("pair values"), pair, mark)
        rows.append(row._replace(departs=find_departing_step(svc) is not None))
    headers = ["SVC", "path", "label", "closest pair", "value"]
    width = len(headers)
    if any(len(row.cells) > width for row in rows):
        headers += COMPARISON_HEADERS
    rows = [row._replace(cells=row.cells + [""] * (len(headers) - len(row.cells))) for row in rows]
    shown = {selected, *ranking[:MAX_SVCS]}
    text = f"The row reaches {len(rows):,} SVCs, and each is recomputed and compared."
    if len(shown) < len(rows):
        text += f" These {len(shown)} bear most on the label or the verdict."
    table = Table(
        headers,
        [rows[index] for index in sorted(shown)],
        width - 1,
        [row for index, row in enumerate(rows) if index not in shown],
    )
    return Section("The SVCs", [f"{text} --svc N shows the steps of another.", table])


def build_calibration_section(calibration: CalibrationTrace) -> Section:
    member_count = len(calibration.member_probabilities)
    text = f"Each calibrator's input comes from its SVC's {calibration.response_method}. "
    text += CALIBRATORS[calibration.method]
    columns: dict[str, list[str]] = {}
    if member_count == 1:
        scores = [format_number(score, 6) for score in calibration.member_scores[0]]
        if len(calibration.classes) == 2:  # the only calibrator is the second class's
            scores.insert(0, "")
        if len(scores) == len(calibration.classes):
            columns["input"] = scores
    else:
        text += f" The probability is the mean over the {member_count} SVCs."
        for index, values in enumerate(calibration.member_probabilities[:MAX_MEMBER_COLUMNS]):
            columns[f"SVC {index + 1}"] = [format_number(value, 4) for value in values]
    columns["probability"] = list(map(format_number, calibration.probabilities.value))
    comparison = calibration.comparisons["calibration"]
    most_probable = calibration.probabilities.value.argmax()
    rows = [
        create_compared_row(
            [format_name(label), *(column[index] for column in columns.values())],
            comparison,
            index,
            "label" if index == most_probable else "",
        )
        for index, label in enumerate(calibration.classes)
    ]
    table = Table(["class", *columns, *list_comparison_headers(comparison)], rows)
    return Section(f"Calibration ({calibration.method})", [text, table])


def build_calibrated_label_section(calibration: CalibrationTrace, svcs: list[SvcTrace]) -> Section:
    probabilities = calibration.probabilities.value
    best, second = np.argsort(-probabilities, kind="stable")[:2]
    label = format_name(calibration.classes[best])
    runner_up = format_name(calibration.classes[second])
    text = f"The label is {label}, the most probable class. "
    if gap := probabilities[best] - probabilities[second]:
        text += f"It leads {runner_up} by {format_number(gap, 4)}."
    else:
        text += f"It ties with {runner_up}, and the first of them wins."
    blocks: list[str | Table] = [text]
    others = [
        name for svc in svcs if (name := format_class_name(svc, svc.steps.class_index)) != label
    ]
    if others:
        source = "the SVC" if len(svcs) == 1 else f"{len(others)} of the {len(svcs)} SVCs"
        names = format_conjunction(list(dict.fromkeys(others)))
        blocks.append(f"Calibration overrules {source}, whose own votes give {names}.")
    blocks.append(describe_subject_label(calibration.comparisons["label"], {}))
    return Section("Label", blocks)


def build_unchecked_section(trace: Trace) -> Section:
    rows = []
    for method, output in trace.unchecked_outputs.items():
        is_numeric = output.dtype.kind == "f"
        values = np.ravel(output)
        cells = [
            format_number(value, 6) if is_numeric else format_name(value)
            for value in values[:MAX_OUTPUT_VALUES]
        ]
        if len(values) > MAX_OUTPUT_VALUES:
            cells.append(f"and {len(values) - MAX_OUTPUT_VALUES:,} more")
        rows.append(Row([method, ", ".join(cells)]))
    text = (
        f"How {format_name(trace.step_names[-1])} derives its outputs from the steps above is not "
        "recomputed. These are the subject's values, unchecked."
    )
    return Section("The model's outputs", [text, Table(["method", "subject"], rows, 2)])


def list_svc_sections(
    svc: SvcTrace, label_title: str, departure: Departure | None
) -> list[Section]:
    """Return the document sections of `svc`, and mark the section that `departure` names."""
    sections: dict[Step, Section] = {"pair values": build_pair_section(svc)}
    if svc.steps.scores is not None:
        sections["one-vs-rest scores"] = build_score_section(svc)
    if svc.steps.probabilities is not None:
        sections["probabilities"] = build_probability_section(svc)
    sections["label"] = build_label_section(svc, label_title)
    marked = mark_departure(sections, svc.path, departure)
    return [build_input_section(svc), build_vector_section(svc), *marked]


def mark_departure(
    sections: dict[Step, Section], path: str, departure: Departure | None
) -> list[Section]:
    """Return the `sections` of the SVC at `path`, with the one that `departure` names marked."""
    return [
        replace(section, is_first_departure=departure == (step, path))
        for step, section in sections.items()
    ]


@np.errstate(all="ignore")
def build_document(trace: Trace, verdict: Verdict, svc_number: int | None = None) -> Document:
    """Return the document of `trace`, with the steps of the SVC `svc_number`, counted from 1.

    The default is the first SVC of `rank_svcs`.
    """
    title = f"{trace.title}, on {trace.subject}"
    if not trace.svcs:
        text = "The subject gives no fitted model and outputs, so there are no steps to show."
        return Document(title, [text], [], trace.notes, verdict, None)
    if svc_number is not None and svc_number > len(trace.svcs):
        raise InconclusiveError(f"--svc {svc_number}: the row reaches {len(trace.svcs)} SVC(s)")
    ranking = rank_svcs(trace)
    selected = ranking[0] if svc_number is None else svc_number - 1
    svc = trace.svcs[selected]
    introduction = []
    if len(trace.step_names) > 1:
        introduction.append(" -> ".join(map(format_name, trace.step_names)))
    notes = trace.notes
    if len(trace.step_names) > 1:
        notes = [*notes, "the steps before the SVC run in the subject, and are not recomputed"]
    departure = trace.first_departure
    is_final = not (trace.calibration or trace.unchecked_outputs)
    sections = list_svc_sections(svc, "Label" if is_final else "The SVC's own label", departure)
    if len(trace.svcs) > 1:
        introduction.append(f"SVC {selected + 1} is {describe_svc(svc)}")
        sections.insert(0, build_overview_section(trace, ranking, selected))
    else:
        introduction.append(describe_svc(svc))
    if calibration := trace.calibration:
        calibration_sections: dict[Step, Section] = {
            "calibration": build_calibration_section(calibration),
            "label": build_calibrated_label_section(calibration, trace.svcs),
        }
        sections += mark_departure(calibration_sections, "", departure)
    if trace.unchecked_outputs:
        sections.append(build_unchecked_section(trace))
    return Document(title, introduction, sections, notes, verdict, svc)
