"""Loading a model's file in a subject."""

from dataclasses import dataclass

import msgspec

from ..errors import InconclusiveError
from ..expressions.expression import build_remote
from ..remote.models.loading import load_model, try_load_model
from ..remote.models.metadata import describe_file
from ..subjects.session import ResultUnavailable, Session
from ..subjects.subject import Subject
from .metadata import FileMetadata
from .model_file import ModelFile
from .predictors.estimator import BYTECODE_HINT, EstimatorPredictor
from .predictors.port import PortPredictor
from .redaction import redact_message
from .transfer import REQUEST_TIMEOUT, create_path_expression, fetch_tree

# Messages for the load errors that the subject does not cause, by cause.
LOAD_HINTS = {
    "file": "truncated, or not a pickle, joblib or skops file ({error})",
    "import": "it needs code that {subject} cannot import ({error}); install that, add it to a "
    "release with --with, or set PYTHONPATH",
    "script": "it needs code from the script that saved it ({error}); move that to a module",
    "untrusted": "skops does not trust all that is in it ({error}); if you do, load it with "
    "`trusted` and check a joblib copy",
    "bytecode": BYTECODE_HINT,
}


class LoadError(Exception):
    """The subject cannot load a valid model file. This is a failure, not an inconclusive result."""

    def __init__(self, message: str, package: str, saved_release: str = "") -> None:
        super().__init__(message)
        self.package = package  # whose version is the cause
        self.saved_release = saved_release


@dataclass(frozen=True)
class LoadedFile:
    type_name: str
    models: dict[str, EstimatorPredictor]  # the fitted estimators, by path
    versions: dict[str, str]  # of the subject's packages that they use
    saved_release: str  # the scikit-learn that saved the file, if it is not the subject's

    def get_model(self, name: str) -> EstimatorPredictor | None:
        """Return the estimator at the path `name`, or for "" the first that holds an SVC."""
        first = next((model for model in self.models.values() if model.svcs), None)
        return self.models.get(name) if name else first


def require_python_version(subject: Subject, model_file: ModelFile) -> None:
    """Raise InconclusiveError if `model_file` has bytecode for a Python other than `subject`'s."""
    required = model_file.required_python
    actual = subject.profile.versions["python"]
    if required and not actual.startswith(f"{required}."):
        raise InconclusiveError(
            f"{model_file.path}: it holds bytecode of Python {required}, and "
            f"{subject.profile.name} runs on {actual}; pass a release, such as "
            f"--subject {model_file.release or '1.8.0'}, which is then built on Python {required}"
        )


def raise_load_error(attempt: dict[str, str], model_file: ModelFile, subject_name: str) -> None:
    error = attempt["error"]
    cause = attempt["cause"]
    if cause not in LOAD_HINTS:
        raise LoadError(error, cause, attempt["release"])
    if cause == "file":  # it may be the data file, named in place of the model
        error = redact_message(error)
    hint = LOAD_HINTS[cause].format(error=error, subject=subject_name)
    raise InconclusiveError(f"{model_file.path}: {hint}")


def load_file(subject: Subject, model_file: ModelFile) -> LoadedFile:
    """Restart the process of `subject`, and load `model_file` in it.

    Raises LoadError if `subject` causes the load to fail, and InconclusiveError for other causes.
    """
    require_python_version(subject, model_file)
    subject.process.restart()
    session = Session(subject.process, REQUEST_TIMEOUT)
    path = model_file.path
    arguments = create_path_expression(path, "model_path"), model_file.trusted_types
    loaded = build_remote(load_model)(*arguments)
    try:
        attempt = fetch_tree(session, build_remote(try_load_model)(*arguments), "attempt")
        if "error" in attempt:
            raise_load_error(attempt, model_file, subject.profile.name)
        description = fetch_tree(session, build_remote(describe_file)(loaded), "description")
    except ResultUnavailable:
        (call_error,) = session.call_errors.values()
        if call_error.outcome == "raised":
            reason = f"it loads, but cannot be inspected ({call_error.message})"
            raise InconclusiveError(f"{path}: {reason}") from None
        if model_file.has_bytecode and not model_file.python_version:
            raise InconclusiveError(f"{path}: {BYTECODE_HINT}") from None
        raise LoadError(call_error.message, "sklearn") from None
    metadata = msgspec.json.decode(description, type=FileMetadata)
    if not metadata.estimators:
        raise InconclusiveError(f"{path}: there is no model in this {metadata.type_name}")
    predictor_class = EstimatorPredictor if subject.profile.exposes_estimator else PortPredictor
    models = {
        name: predictor_class(subject, model_file, loaded, name, estimator)
        for name, estimator in metadata.estimators.items()
        if estimator.is_fitted
    }
    if not models:
        raise InconclusiveError(f"{path}: the model is not fitted")
    versions = metadata.versions | subject.profile.versions
    return LoadedFile(metadata.type_name, models, versions, attempt["release"])
