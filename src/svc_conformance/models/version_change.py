"""The package versions that differ between a model's two environments, and the suggested fix."""

from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from ..remote.calibrators import PREFERS_PROBABILITIES_SINCE
from ..remote.models.interception import get_step_package
from .loading import LoadError

PROBABILITY_REPLACEMENT = "CalibratedClassifierCV(SVC(), ensemble=False)"
RESPONSE_CHANGE = (
    "CalibratedClassifierCV reads an SVC's predict_proba from scikit-learn 1.10 on, "
    "and its decision_function before"
)


@dataclass(frozen=True)
class VersionChange:
    subject_name: str
    new_versions: dict[str, str]
    old_versions: dict[str, str]  # as far as they are known
    loses_probability: bool = False  # the model has `probability=True`, which the subject lacks

    @property
    def changed_versions(self) -> dict[str, str]:
        """The old version of each package whose version differs."""
        return {
            name: self.old_versions[name]
            for name, version in self.new_versions.items()
            if self.old_versions.get(name, version) != version
        }

    @property
    def changes_response(self) -> bool:
        """Whether exactly one of the two releases is at least PREFERS_PROBABILITIES_SINCE.

        If so, their calibrators prefer different response methods of a classifier.
        """
        releases = [v.get("scikit-learn", "") for v in (self.old_versions, self.new_versions)]
        try:
            old, new = (Version(text).release >= PREFERS_PROBABILITIES_SINCE for text in releases)
        except InvalidVersion:  # a release is unknown
            return False
        return old != new

    def describe(self) -> str:
        changes = [
            f"{name} {old} -> {self.new_versions[name]}"
            for name, old in self.changed_versions.items()
        ]
        return f"packages that differ: {', '.join(changes) or 'none'}"

    def suggest_refit(self, old_release: str | None) -> str:
        old = f"scikit-learn {old_release}" if old_release else "the release that saved it"
        if self.loses_probability:
            return (
                f"{self.subject_name} has no probability=True: move to {PROBABILITY_REPLACEMENT}, "
                f"or stay on {old}"
            )
        return f"refit the model on {self.subject_name}, or stay on {old}"

    def suggest_fix(self, step: str) -> str:
        """Return advice for the user. `step` names the first step that differs or raises."""
        changed = self.changed_versions
        package = get_step_package(step)
        old_pins = ", ".join(f"{name} {version}" for name, version in changed.items())
        if package in changed:
            return f"refit the model, or stay on {package} {changed[package]}"
        if package and old_pins:
            return f"look at the code of {package}, or go back to {old_pins}"
        if package:
            return f"look at the code of {package}"
        if "scikit-learn" in changed or self.loses_probability:
            return self.suggest_refit(changed.get("scikit-learn"))
        if old_pins:
            return f"scikit-learn is the same, so refit the model or go back to {old_pins}"
        return "scikit-learn's version is the same, so look for a patch or another build of it"

    def suggest_load_fix(self, error: LoadError) -> str:
        if error.package == "sklearn":
            return self.suggest_refit(
                error.saved_release or self.changed_versions.get("scikit-learn")
            )
        installed = f"{error.package} {self.new_versions.get(error.package, '')}".strip()
        required = "NumPy 2" if "numpy._core" in str(error) else f"another {error.package}"
        return (
            f"it was saved under {required}, and this is {installed}: "
            "install that, or save it under this"
        )
