"""The known defects of the built-in ports. docs/ports.md distinguishes them from conventions."""

from collections.abc import Iterator

from ...case import Case
from ..context import CheckContext
from ..outputs import build_tolerance
from ..traced import reference
from .defect import add_corrections, register_defect


@register_defect("onnx-break-ties", port="onnx", is_silent=True)
def adjust_for_onnx_break_ties(context: CheckContext, case: Case) -> Iterator[CheckContext]:
    """The export ignores `break_ties=True`: its label is that of the plain vote."""
    labels = context.predict(break_ties=True)
    classes = context.classes_
    n_classes = context.n_classes
    vote_labels = classes[reference.find_vote_winner(context.pair_values, n_classes)]
    exempt_mask = build_tolerance(context).find_exempt_entries(
        "predict", labels.value, vote_labels.value
    )
    if ((labels.value == vote_labels.value) | exempt_mask).all():
        score_labels = classes[reference.find_score_winner(context.pair_values, n_classes)]
        if n_classes > 2:
            # `break_ties` is compared with the port's scores, which float32 may order differently.
            for _, scores in context.iterate_available(context.decision_function, "ovr"):
                score_labels = classes[scores.argmax(axis=1)]
        yield add_corrections(context, {"break_ties": lambda _: score_labels})
