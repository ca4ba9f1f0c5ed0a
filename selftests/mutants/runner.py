"""Run the gate's cases on one mutant, and distinguish a caught fault from a broken mutant."""

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from svc_conformance.case import Case
from svc_conformance.checks.known import DEFECTS
from svc_conformance.checks.registry import load_properties
from svc_conformance.engine.runner import adapt_witness, run_case
from svc_conformance.strategies.drawing import draw_case
from svc_conformance.strategies.efforts import build_rows
from svc_conformance.strategies.families import load_families
from svc_conformance.subjects.capabilities import adapt_case, build_profile
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject
from svc_conformance.triage.attributes import compute_attributes

from .kit import HARMLESS, RAISING_MUTANTS
from .planting import create_python

# No input can cause these, so a single one shows that the mutant's code is broken.
FATAL_ERROR_TYPES = frozenset({"NameError", "ImportError", "SyntaxError"})
MAX_DISCARDED_CASES = 50  # a mutant that raises on every case is reported without running them all


class BrokenMutantError(Exception):
    """The mutant's code has an unintended error, so its failures do not measure the gate."""


class GateCase(NamedTuple):
    case: Case
    properties: list
    tags: set  # strings that describe the case and its properties, for ordering


class Catch(NamedTuple):
    """The first detection of a mutant: the failed check, and the number of the case."""

    check: str
    case_number: int  # counted from 1, in the order of execution
    discarded_count: int  # the earlier cases whose failures were not the intended fault


class MutantHost:
    """A subject process that is shared by all mutants, so that scikit-learn is imported once.

    Each mutant is applied in a new fork. The process's files are written to `directory`, and
    `setup_source` runs at its start-up.
    """

    def __init__(self, directory, setup_source=""):
        self.name_path = Path(directory, "name")
        self.log_path = Path(directory, "errors.jsonl")
        self.name_path.write_text("")
        self.log_path.write_text("")
        source = (
            f"{setup_source}\nfrom selftests.mutants import planting\n"
            f"planting.plant_in_forks({str(self.name_path)!r}, {str(self.log_path)!r})\n"
        )
        self.process = launch_subject(str(create_python(directory, source)))
        # Wait for the first fork, which would otherwise race with `plant_mutant` for the name.
        self.process.call("identity.build_handshake", timeout=60)

    def plant_mutant(self, name):
        """Return a Subject with the mutant `name` applied, or raise BrokenMutantError."""
        self.name_path.write_text(name)
        self.log_path.write_text("")
        self.process.restart()
        identity = self.process.call("identity.build_handshake", timeout=60)
        for message in self.pop_errors():
            if message.startswith("planting:"):
                raise BrokenMutantError(message)
        return Subject(self.process, build_profile(identity))

    def pop_errors(self, allowed_types=frozenset()):
        """Return and clear the messages of the exceptions that originated in the mutant's code.

        Omits exceptions with a class name in `allowed_types`. Raises BrokenMutantError if an
        exception has a class name in FATAL_ERROR_TYPES.
        """
        records = [json.loads(line) for line in self.log_path.read_text().splitlines()]
        if records:
            self.log_path.write_text("")
        for record in records:
            if FATAL_ERROR_TYPES.intersection(record["types"]):
                raise BrokenMutantError(record["message"])
        return [
            record["message"] for record in records if allowed_types.isdisjoint(record["types"])
        ]


def build_gate_cases(seed):
    """Return a GateCase for each case that the default gate draws from `seed`."""
    rows = build_rows(load_families().values(), seed, "quick")
    gate_cases = []
    for row in rows:
        case = draw_case(row)
        properties = [
            property_
            for property_ in load_properties()
            if property_.sample.includes(row, property_.id)
        ]
        attributes = compute_attributes(case)
        tags = {row.family.name, row.selection_id}
        tags |= {f"{name}={value}" for name, value in attributes.items() if isinstance(value, str)}
        tags |= {f"{name}={value}" for name, value in row.options.items()}
        tags |= {property_.id for property_ in properties}
        gate_cases.append(GateCase(case, properties, tags))
    return gate_cases


def order_cases(subject, gate_cases, catch_counts):
    """Return `gate_cases` and the known defects' witness cases, most likely to fail first.

    `catch_counts` maps each tag to the number of earlier detections whose case had that tag. The
    witness cases are adapted to `subject`.
    """
    properties = [property_ for property_ in load_properties() if not property_.sample.is_fixed]
    witnesses = [
        GateCase(adapt_witness(name, subject), properties, {name})
        for name, defect in DEFECTS.items()
        if not defect.port
    ]
    tag_counts = Counter(tag for gate_case in gate_cases for tag in gate_case.tags)
    tag_scores = {tag: count**2 / (tag_counts[tag] + 30) for tag, count in catch_counts.items()}

    def compute_score(gate_case):
        return sum(tag_scores.get(tag, 0) for tag in gate_case.tags)

    def has_fixed_property(gate_case):
        return any(property_.sample.is_fixed for property_ in gate_case.properties)

    ordered = sorted([*gate_cases, *witnesses], key=compute_score, reverse=True)
    if not catch_counts:
        ordered.sort(key=has_fixed_property, reverse=True)

    # The property of an earlier catch first runs alone, which takes a third of the time.
    reduced_cases = []
    for case, properties, tags in ordered:
        selected = [property_ for property_ in properties if f"by {property_.id}" in catch_counts]
        if selected:
            reduced_cases.append(GateCase(case, selected, tags))
    return [*reduced_cases, *ordered]


def run_mutant_case(host, subject, name, case, properties):
    """Run `properties` on `case` in `subject`, to which `host` has applied the mutant `name`.

    Returns (failure, discard_reason). `failure` is the first failed assertion that detects the
    intended fault, and `discard_reason` says why the failures were discarded. Either can be None.
    For a harmless variant, no failure is discarded.
    """
    failures = run_case(subject, case, properties).get_failures()
    is_raising = name in RAISING_MUTANTS
    # A raising mutant may leave its ValueError to NumPy, as by writing to a read-only array.
    errors = host.pop_errors({"ValueError"} if is_raising else frozenset())
    if not failures:
        return None, None
    if name in HARMLESS:
        return failures[0], None
    if errors:
        # The exception may belong to another property than the one that detects the fault.
        for property_ in properties if len(properties) > 1 else []:
            failure, _ = run_mutant_case(host, subject, name, case, [property_])
            if failure:
                return failure, None
        return None, errors[0]
    for failure in failures:
        if failure.check in ("crash", "hang") or (
            failure.check == "valid-input" and not is_raising
        ):
            # A call without a result can fail other checks too, so none of them counts.
            return None, f"unintended {failure.check} failure: {failure.cause}"
    return failures[0], None


def find_catch(host, name, gate_cases, catch_counts):
    """Return the first detection of the mutant `name` on `gate_cases`, or None if all pass.

    The mutant runs in `host`. Adds the tags of the failing case to the Counter `catch_counts`.
    Raises BrokenMutantError if the mutant cannot be applied, or fails only through unintended
    exceptions, crashes or hangs.
    """
    subject = host.plant_mutant(name)
    preconditions = {property_.id for property_ in load_properties() if property_.is_precondition}
    discard_reasons = []
    ordered = order_cases(subject, gate_cases, catch_counts)
    for case_number, (case, properties, tags) in enumerate(ordered, 1):
        adapted_case = adapt_case(case, subject.profile)
        failure, discard_reason = run_mutant_case(host, subject, name, adapted_case, properties)
        if failure:
            catch_counts.update(tags)
            if failure.property_id not in preconditions:
                catch_counts[f"by {failure.property_id}"] += 1
            return Catch(failure.check, case_number, len(discard_reasons))
        if discard_reason:
            discard_reasons.append(discard_reason)
        if len(discard_reasons) == MAX_DISCARDED_CASES:
            break
    if discard_reasons:
        raise BrokenMutantError(discard_reasons[0])
    return None
