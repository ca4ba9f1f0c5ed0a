"""The last lines of an explanation, and the exit status."""

from typing import TYPE_CHECKING, NamedTuple

from .trace import Trace

if TYPE_CHECKING:
    from .saved_failure import Replay

# The checks that compare one of the steps with the reference.
STEP_CHECKS = ("binary", "one-vs-one", "one-vs-rest", "predict", "break-ties", "probability")


class Verdict(NamedTuple):
    exit_status: int
    text: str
    details: str = ""  # preformatted


def decide_trace_verdict(trace: Trace) -> Verdict:
    """Return the Verdict on whether the subject matches the reference at each step of `trace`.

    The exit status is 0 for a match, 1 for a departure from the reference, and 2 if inconclusive.
    """
    if departure := trace.first_departure:
        location = f" of {departure.path}" if len(trace.svcs) > 1 and departure.path else ""
        step = f"the {departure.step}{location}"
        return Verdict(1, f"{trace.subject} departs from the reference, first at {step}")
    comparisons = list(trace.iterate_comparisons())
    undecided = [at.step for at, comparison in comparisons if comparison.is_undecided.any()]
    if undecided:
        return Verdict(2, f"could not tell: rounding leaves the {undecided[0]} without a bound")
    if not comparisons:
        return Verdict(2, f"could not tell: {trace.subject} gives the value of no step")
    is_partial = trace.unchecked_outputs or any(svc.has_uncompared_values for svc in trace.svcs)
    scope = "every step that is compared" if is_partial else "every step"
    return Verdict(0, f"{trace.subject} agrees with the reference at {scope}")


def decide_failure_verdict(trace: Trace, replay: Replay) -> Verdict:
    """Return the Verdict on a saved failure, from its `trace` and its `replay` result.

    The exit status is never 0 unless `replay.check` is one of STEP_CHECKS.
    """
    verdict = decide_trace_verdict(trace)
    is_failing = replay.state in ("fails", "fails otherwise")
    is_about_steps = replay.check in STEP_CHECKS
    if is_about_steps and (verdict.exit_status == 1 or replay.state == "passes"):
        return verdict
    state = f"is {replay.state}" if replay.state in ("undecided", "unsupported") else replay.state
    outcome = f"the saved case {state}"
    if is_about_steps:
        text = f"{outcome} on {trace.subject}, but no step of this query shows a departure"
    else:
        text = (
            f"the check `{replay.check}` is not about the steps of a decision, so they cannot "
            f"explain it; {outcome} on {trace.subject}"
        )
    if verdict.exit_status == 1:
        text += f". Besides, {verdict.text}"
    elif not is_failing:
        text += ". `svc-conformance replay` gives the verdict on it"
    status = 1 if is_failing or verdict.exit_status == 1 else 2
    return Verdict(status, text, "\n".join(replay.messages))
