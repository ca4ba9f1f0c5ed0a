"""The parameters, defaults, attributes and warnings that differ between two releases."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from ..artifacts.results import ApiChange, ApiDirection, ApiKind
from ..case import ESTIMATORS
from ..errors import format_one_line
from ..expressions.expression import Expression, build_remote
from ..remote.api_probes import (
    DATA_SETTINGS,
    INPUT_SETTING,
    LABEL_SETTING,
    describe_class,
    run_api_probes,
)
from ..subjects.session import ResultUnavailable, Session
from ..subjects.subject import Subject

PROBE_TIMEOUT = 120  # seconds, for all probes of one class
SVC_CLASS_PATHS = [f"sklearn.svm.{name}" for name in ESTIMATORS]
# scikit-learn makes one of these the default while it phases a parameter or a default out.
SENTINEL_DEFAULTS = ("'deprecated'", "'warn'")

type Probe = frozenset[tuple[str, str]]  # the name and the source of each argument


class IssuedWarning(NamedTuple):
    call: str
    category: str
    message: str = ""

    @property
    def key(self) -> tuple[str, ...]:
        """The tuple of `call`, `category` and the words of `message`.

        Numbers are omitted, since they may depend on the data.
        """
        return self.call, self.category, *re.findall(r"[A-Za-z_]{2,}", self.message)


class EstimatorUsage(msgspec.Struct):
    """What one estimator inside a saved model uses of its class."""

    class_path: str
    settings: dict[str, str]  # the source of each non-default argument, or "" if it is private
    attributes: list[str]  # those that it stores, and its prediction methods

    @property
    def probe(self) -> Probe:
        return frozenset((name, source) for name, source in self.settings.items() if source)


class ClassInterface(msgspec.Struct):
    exists: bool = True
    defaults: dict[str, str] = {}  # the `repr` of each parameter's default
    sample_values: dict[str, list[str]] = {}  # the source of values to try for each parameter
    attributes: list[str] = []


class ProbeResult(msgspec.Struct):
    """The outcome of constructing, fitting, calling and unpickling one estimator."""

    warnings: list[IssuedWarning]
    error: str = ""
    attributes: list[str] = []
    attribute_warnings: list[IssuedWarning] = []  # here `call` is the attribute


def fetch_json[T](session: Session, call: Expression, result_type: type[T]) -> T:
    """Evaluate `call`, which returns JSON text, in `session`, and decode it as `result_type`."""
    return msgspec.convert(json.loads(session.call_remote(call, "text").value.item()), result_type)


def deduplicate_names(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def compare_warnings(
    estimator: str, name: str, old: list[IssuedWarning], new: list[IssuedWarning], models: list[str]
) -> Iterator[ApiChange]:
    """Yield the changes from the warnings `old` to `new`, one for each category and direction.

    `estimator`, `name` and `models` are stored in each ApiChange.
    """
    common_keys = {warning.key for warning in old} & {warning.key for warning in new}
    for category in deduplicate_names(warning.category for warning in [*new, *old]):
        gained = [w for w in new if w.category == category and w.key not in common_keys]
        lost = [w for w in old if w.category == category and w.key not in common_keys]
        # A call that loses one message and gains another has probably only been reworded.
        reworded_calls = {warning.call for warning in gained} & {warning.call for warning in lost}
        warnings_by_change: dict[ApiDirection, list[IssuedWarning]] = {
            "added": [warning for warning in gained if warning.call not in reworded_calls],
            "changed": [warning for warning in gained if warning.call in reworded_calls],
            "removed": [warning for warning in lost if warning.call not in reworded_calls],
        }
        for change, warnings in warnings_by_change.items():
            if warnings:
                detail = f"{category} on {', '.join(deduplicate_names(w.call for w in warnings))}"
                message = format_one_line(warnings[0].message)
                yield ApiChange(estimator, "warning", change, name, detail, message, models)


def group_attribute_warnings(results: Iterable[ProbeResult]) -> dict[str, list[IssuedWarning]]:
    """Return the warnings that reading each attribute issues in `results`, by attribute."""
    warnings = defaultdict(list)
    for result in results:
        for warning in result.attribute_warnings:
            warnings[warning.call].append(warning._replace(call="access"))
    return warnings


def format_probe(probe: Probe) -> str:
    """Return `probe` as text, such as "probability=True" or "sparse X"."""
    phrases = [
        f"{source} {name}" if name in DATA_SETTINGS else f"{name}={source}"
        for name, source in sorted(probe)
    ]
    return " with ".join(phrases) or "the default instance"


def list_probe_specific_warnings(
    probe: Probe, results: dict[Probe, ProbeResult]
) -> list[IssuedWarning]:
    """Return the warnings of `probe`, except those issued for a proper subset of its arguments.

    `results` maps each probe to its result. A ConvergenceWarning is omitted, since it depends on
    the probe's data and not on the interface.
    """
    inherited = {
        w.key for other, result in results.items() if other < probe for w in result.warnings
    }
    return [
        warning
        for warning in results[probe].warnings
        if warning.key not in inherited and warning.category != "ConvergenceWarning"
    ]


def is_newly_rejected(old: ProbeResult, new: ProbeResult) -> bool:
    """Return whether the result `new` has an error or InvalidParameterError that `old` lacks."""
    # The probe's data may not suit the estimator, but its arguments are validated first.
    was_invalid, is_invalid = (r.error.startswith("InvalidParameterError") for r in (old, new))
    return bool(new.error and not old.error) or (is_invalid and not was_invalid)


def add_affected_models(
    change: ApiChange, usages: list[tuple[str, EstimatorUsage]], results: dict[Probe, ProbeResult]
) -> ApiChange:
    """Return a copy of `change`, a warning or an error, listing the affected models of `usages`.

    A model is omitted if its entry in `results` has no error and no warning of that category.
    """

    def is_avoided(result: ProbeResult | None) -> bool:
        if result is None or result.error:
            return False
        return change.detail.partition(" ")[0] not in {w.category for w in result.warnings}

    models = (model for model, usage in usages if not is_avoided(results.get(usage.probe)))
    return msgspec.structs.replace(change, models=deduplicate_names(models))


@dataclass(frozen=True)
class ClassComparison:
    """Compares one class between two subjects, and marks the changes that saved models use."""

    class_path: str
    subjects: tuple[Subject, Subject]  # the old and the new one
    usages: list[tuple[str, EstimatorUsage]]  # of this class, each with its model's path

    @property
    def class_name(self) -> str:
        return self.class_path.rpartition(".")[2]

    def fetch_from_both[T](self, call: Expression, result_type: type[T]) -> list[T]:
        sessions = [Session(subject.process, PROBE_TIMEOUT) for subject in self.subjects]
        return [fetch_json(session, call, result_type) for session in sessions]

    def list_models_using(self, name: str) -> list[str]:
        """Return the models that set the parameter `name`, or that have the attribute `name`."""
        return deduplicate_names(
            model for model, usage in self.usages if name in (*usage.settings, *usage.attributes)
        )

    def compare_names(self, kind: ApiKind, old: set[str], new: set[str]) -> Iterator[ApiChange]:
        """Yield an ApiChange of `kind` for each name that is in only one of `old` and `new`."""
        for name in sorted(old - new):
            models = self.list_models_using(name)
            yield ApiChange(self.class_name, kind, "removed", name, models=models)
        for name in sorted(new - old):
            yield ApiChange(self.class_name, kind, "added", name)

    def compare_defaults(self, old: dict[str, str], new: dict[str, str]) -> Iterator[ApiChange]:
        for name, old_default in old.items():
            if (new_default := new.get(name, old_default)) == old_default:
                continue
            models = deduplicate_names(
                model for model, usage in self.usages if name not in usage.settings
            )
            if new_default in SENTINEL_DEFAULTS:  # it keeps the behavior of the old default
                models = []
            detail = f"{old_default} -> {new_default}"
            yield ApiChange(self.class_name, "default", "changed", name, detail, models=models)

    def list_probes(self, old: ClassInterface, new: ClassInterface) -> list[Probe]:
        """Return the argument sets to test for the interfaces `old` and `new`.

        These are the defaults and each single setting, with 2 and 3 classes, and the arguments of
        each entry of `usages`.
        """
        settings = {setting for _, usage in self.usages for setting in usage.probe}
        if self.class_path in SVC_CLASS_PATHS:
            settings |= {(INPUT_SETTING, "sparse"), (INPUT_SETTING, "frame")}
            settings |= {
                (name, source)
                for interface in (old, new)
                for name, sources in interface.sample_values.items()
                for source in sources
                if source not in SENTINEL_DEFAULTS
            }
        probes = {frozenset(), *(frozenset([setting]) for setting in settings)}
        probes |= {probe | {(LABEL_SETTING, "multiclass")} for probe in probes}
        probes |= {usage.probe for _, usage in self.usages}
        if not all("data frames" in subject.profile.features for subject in self.subjects):
            probes = {probe - {(INPUT_SETTING, "frame")} for probe in probes}
        return sorted(probes, key=sorted)

    def compare_calls(
        self, old: dict[Probe, ProbeResult], new: dict[Probe, ProbeResult], shared_names: set[str]
    ) -> Iterator[ApiChange]:
        """Yield the changed warnings and new errors of the probes that set only `shared_names`."""
        rejected = [probe for probe in old if is_newly_rejected(old[probe], new[probe])]
        for probe in old:
            is_new_value = old[probe].error and not new[probe].error
            is_implied = any(other < probe for other in rejected)
            if is_new_value or is_implied or not dict(probe).keys() <= shared_names:
                continue
            name = format_probe(probe)
            usages = [(model, usage) for model, usage in self.usages if probe <= usage.probe]
            if probe in rejected:
                category, _, message = new[probe].error.partition(": ")
                change = ApiChange(self.class_name, "value", "removed", name, category, message)
                yield add_affected_models(change, usages, new)
                continue
            warnings = (
                list_probe_specific_warnings(probe, old),
                list_probe_specific_warnings(probe, new),
            )
            for change in compare_warnings(self.class_name, name, *warnings, models=[]):
                yield add_affected_models(
                    change, usages, old if change.change == "removed" else new
                )

    def compare_attribute_warnings(
        self, old: Iterable[ProbeResult], new: Iterable[ProbeResult], names: set[str]
    ) -> Iterator[ApiChange]:
        old_warnings, new_warnings = map(group_attribute_warnings, (old, new))
        for name in sorted(names):
            warnings = old_warnings[name], new_warnings[name]
            models = self.list_models_using(name)
            yield from compare_warnings(self.class_name, name, *warnings, models)

    def list_changes(self) -> Iterator[ApiChange]:
        """Yield every change of the class. Raises ResultUnavailable if a subject fails."""
        description = build_remote(describe_class)(self.class_path)
        old, new = self.fetch_from_both(description, ClassInterface)
        if not (old.exists and new.exists):
            if old.exists:
                models = deduplicate_names(model for model, _ in self.usages)
                yield ApiChange(self.class_name, "class", "removed", self.class_path, models=models)
            return
        yield from self.compare_names("parameter", set(old.defaults), set(new.defaults))
        yield from self.compare_defaults(old.defaults, new.defaults)

        probes = self.list_probes(old, new)
        call = build_remote(run_api_probes)(self.class_path, json.dumps(list(map(dict, probes))))
        old_results, new_results = (
            dict(zip(probes, results, strict=True))
            for results in self.fetch_from_both(call, list[ProbeResult])
        )
        shared_names = {*DATA_SETTINGS, *(old.defaults.keys() & new.defaults.keys())}
        yield from self.compare_calls(old_results, new_results, shared_names)

        # A fit that raises in one release says nothing about the attributes that it would set.
        fitted = [p for p in probes if not (old_results[p].error or new_results[p].error)]
        parameters = {*old.defaults, *new.defaults}
        old_names, new_names = (
            set(interface.attributes).union(*(results[p].attributes for p in fitted)) - parameters
            for interface, results in ((old, old_results), (new, new_results))
        )
        yield from self.compare_names("attribute", old_names, new_names)
        yield from self.compare_attribute_warnings(
            old_results.values(), new_results.values(), old_names & new_names
        )


def compare_interfaces(
    old: Subject, new: Subject, usages: list[tuple[str, EstimatorUsage]]
) -> tuple[list[ApiChange], list[str]]:
    """Return the changes from `old` to `new`, and a note for each class that could not be read.

    The classes are SVC, NuSVC and those of `usages`, which pairs a model's path with each of its
    estimators.
    """
    changes: list[ApiChange] = []
    notes = []
    for subject in (old, new):
        subject.process.restart()  # the modules of a saved model may have patched scikit-learn
    for class_path in deduplicate_names([*SVC_CLASS_PATHS, *(u.class_path for _, u in usages)]):
        class_usages = [(model, usage) for model, usage in usages if usage.class_path == class_path]
        try:
            changes.extend(ClassComparison(class_path, (old, new), class_usages).list_changes())
        except ResultUnavailable:
            notes.append(f"the changes of {class_path} could not all be read")
    return changes, notes
