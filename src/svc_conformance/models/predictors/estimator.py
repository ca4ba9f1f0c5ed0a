"""An estimator that a subject has loaded from a file."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from ...case import DEFAULTS, Array
from ...errors import InconclusiveError
from ...expressions.expression import Expression, build_constant, build_remote
from ...remote.calibrators import read_calibration
from ...remote.estimators import OUTPUTS
from ...remote.models.batch_prediction import call_methods
from ...remote.models.diagnostics import compute_step_checksums
from ...remote.models.introspection import find_estimators, find_svcs, flatten_steps
from ...remote.models.prediction import (
    apply_callable_kernel,
    call_method,
    call_with_svc_outputs,
    get_svc_input,
    record_kernel_call,
)
from ...subjects.capabilities import Profile
from ...subjects.process import Process
from ...subjects.session import CallError, ResultUnavailable, Session
from ...subjects.subject import Subject
from ..batches import QueryBatch
from ..data import build_table_expression
from ..metadata import ModelMetadata
from ..model_file import ModelFile
from ..redaction import redact_message
from ..svc_context import SvcContext, restrict_profile_to_outputs
from ..transfer import REQUEST_TIMEOUT, fetch_tree
from .base import Predictions, Predictor

# One thread predicts the next batch while another compares, and a process serves one at a time.
PROCESS_LOCKS: WeakKeyDictionary[Process, RLock] = WeakKeyDictionary()
MAX_VOTE_ENTRIES = 2**22
BYTECODE_HINT = (
    "it holds Python bytecode, which runs only on the Python version that saved it; "
    "pass an interpreter of that version as --subject"
)


@dataclass(eq=False)
class EstimatorPredictor(Predictor):
    subject: Subject
    model_file: ModelFile
    loaded: Expression  # the object in the file
    name: str  # the estimator's path in that object
    metadata: ModelMetadata
    state_cache: dict[Expression, Any] = field(default_factory=dict)
    last_call: tuple[QueryBatch, Predictions] | None = None

    def __post_init__(self) -> None:
        self.lock = PROCESS_LOCKS.setdefault(self.subject.process, RLock())

    @cached_property
    def expression(self) -> Expression:
        return build_remote(find_estimators)(self.loaded)[self.name].with_name("model")

    @cached_property
    def svcs(self) -> dict[str, Expression]:
        """Each fitted SVC in the estimator, by its path."""
        svcs = build_remote(find_svcs)(self.expression)
        return {
            path: svcs[path].with_name(f"svc_{index}" if index else "svc")
            for index, path in enumerate(self.metadata.svc_params)
        }

    @cached_property
    def last_step(self) -> Expression:
        return build_remote(flatten_steps)(self.expression)[-1].with_name("last_step")

    @cached_property
    def calibrations(self) -> list[Expression]:
        """The Calibration of each of `metadata.calibrated_svcs`, or [] if one cannot be read."""
        calls = [
            build_remote(read_calibration)(self.last_step, index)
            for index in range(len(self.metadata.calibrated_svcs))
        ]
        with self.lock, suppress(ResultUnavailable):
            session = self.create_session()
            return [call.with_value(fetch_tree(session, call, "calibration")) for call in calls]
        return []

    @cached_property
    def profile(self) -> Profile:
        """The subject's profile, without the checks of training."""
        profile = self.subject.profile
        return replace(profile, features=profile.features - {"fit"})

    def list_attribute_sizes(self, attribute: str) -> list[int]:
        """Return the size of `attribute` in each SVC that has it."""
        sizes = []
        for svc_path in self.svcs:
            with suppress(ResultUnavailable):
                sizes.append(
                    int(np.size(self.inspect_svc(svc_path).get_attribute(attribute).value))
                )
        return sizes

    @cached_property
    def support_vector_count(self) -> int:
        return sum(self.list_attribute_sizes("support_"))

    @cached_property
    def max_batch_size(self) -> int:
        """The largest row count whose (n_classes, n_classes) arrays fit in MAX_VOTE_ENTRIES."""
        entries_per_row = sum(n_classes**2 for n_classes in self.list_attribute_sizes("classes_"))
        return max(MAX_VOTE_ENTRIES // max(entries_per_row, 1), 1)

    def has_sparse_vectors(self, svc_path: str) -> bool:
        with suppress(ResultUnavailable):  # the check `shapes` reports why
            return bool(
                sparse.issparse(
                    self.inspect_svc(svc_path).stored_attributes["support_vectors_"].value
                )
            )
        return False

    def create_session(self, row_count: int = 0) -> Session:
        """Return a session whose timeout allows for the kernel values of `row_count` rows."""
        n_features = min(self.metadata.schema.n_features or 1000, 1000)
        work = row_count and row_count * self.support_vector_count * (n_features + 20)
        return Session(self.subject.process, REQUEST_TIMEOUT + 1e-6 * work)

    def create_context(self, svc_path: str, queries: Expression, session: Session) -> SvcContext:
        """Return the context of one SVC, or of the whole estimator if `svc_path` is empty."""
        params = {name: value for name, value in DEFAULTS.items() if name != "nu"}
        return SvcContext(
            session=session,
            profile=self.profile if svc_path else replace(self.profile, features=frozenset()),
            params=params | self.metadata.svc_params.get(svc_path, {}),
            fitted=self.svcs.get(svc_path, self.expression),
            arrays={"queries": queries},
            state_cache=self.state_cache,
        )

    def inspect_svc(self, svc_path: str) -> SvcContext:
        """Return a context for the SVC at `svc_path`, valid only for reading attributes."""
        return self.create_context(
            svc_path, build_table_expression(np.zeros((1, 1))), self.create_session()
        )

    def predict_batch(self, batch: QueryBatch) -> Predictions:
        with self.lock:
            if self.last_call is None or self.last_call[0] is not batch:
                self.last_call = batch, self.call_subject(batch)
            return self.last_call[1]

    def call_subject(self, batch: QueryBatch) -> Predictions:
        session = self.create_session(len(batch))
        context = self.create_context("", build_table_expression(batch.rows), session)
        try:
            if batch.svc_path:
                return self.predict_with_svc(batch, context)
            return self.predict_with_model(batch, context)
        except ResultUnavailable:
            (call_error, *_) = session.call_errors.values()
        if call_error.outcome == "raised" and "No module named 'pandas'" in call_error.message:
            raise InconclusiveError(f"{self.profile.name} needs pandas for these rows")
        self.require_runnable_bytecode(call_error.outcome == "crashed")
        error = redact_message(call_error.message, batch.rows)
        return Predictions(errors=dict.fromkeys(self.metadata.methods, error), context=context)

    def require_runnable_bytecode(self, has_interpreter_failed: bool) -> None:
        """Raise InconclusiveError if `has_interpreter_failed` and bytecode may be the cause.

        That applies if the model file contains bytecode and records no Python version.
        """
        is_unverified = self.model_file.has_bytecode and not self.model_file.python_version
        if has_interpreter_failed and is_unverified:
            raise InconclusiveError(f"{self.model_file.path}: {BYTECODE_HINT}")

    def predict_with_svc(self, batch: QueryBatch, context: SvcContext) -> Predictions:
        """Return Predictions with a context for `batch.svc_path`, and no outputs.

        The properties call the SVC's methods later, through that context.
        """
        svc = self.create_context(batch.svc_path, context.queries, context.session)
        svc = replace(svc, is_real=not batch.is_synthetic)
        if svc.params["is_callable"]:
            gram = build_remote(record_kernel_call)(svc.fitted, svc.queries)[1]
            try:
                svc = replace(svc, kernel_rows=svc.session.call_remote(gram, "gram"))
            except ResultUnavailable:  # the user's kernel decides which rows it accepts
                return Predictions(context=context, is_rejected=True)
        return Predictions(context=context, svc_contexts={batch.svc_path: svc})

    def predict_with_model(self, batch: QueryBatch, context: SvcContext) -> Predictions:
        methods = self.metadata.methods
        request = build_remote(call_methods)(self.expression, methods, context.queries, len(batch))
        reply = fetch_tree(context.session, request, "predictions")
        calls = {m: build_remote(call_method)(self.expression, m, context.queries) for m in methods}
        outputs = {
            m: calls[m].with_value(v).with_name(m) for m, v in reply.get("outputs", {}).items()
        }
        reports = reply.get("errors", {})
        errors = {m: redact_message(report["message"], batch.rows) for m, report in reports.items()}
        self.require_runnable_bytecode(any(e.startswith("SystemError") for e in errors.values()))
        for method, error in errors.items():
            context.session.call_errors[method] = CallError(
                calls[method].with_name(method), "raised", error
            )
        svc_contexts = {}
        for svc_path, svc_calls in reply.get("svc_calls", {}).items():
            svc = self.create_recorded_context(svc_path, svc_calls, context, outputs)
            svc_contexts[svc_path] = svc = replace(svc, is_real=not batch.is_synthetic)
            with suppress(
                ResultUnavailable
            ):  # fetched now, as the subject is busy when they are checked
                svc.get_state(svc.fitted)
                dict(svc.iterate_available(svc.get_raw_output, *OUTPUTS))
        is_rejected = not outputs and all(is_rejection(r, batch) for r in reports.values())
        step = next((report["step"] for report in reports.values()), "")
        return Predictions(
            outputs, errors, context, svc_contexts, reply["classes"], is_rejected, step
        )

    def create_svc_input_expressions(
        self, svc_path: str, svc_calls: dict[str, Any], context: SvcContext
    ) -> tuple[Expression, Expression]:
        """Return expressions for the input of the SVC at `svc_path`, and for its queries.

        The queries are the kernel values if the kernel is callable, and otherwise equal the input.
        """
        svc = self.svcs[svc_path]
        svc_rows = build_remote(get_svc_input)(svc, self.expression, context.queries).with_name(
            "svc_rows"
        )
        queries = build_remote(apply_callable_kernel)(svc, svc_rows).with_value(svc_calls["rows"])
        return svc_rows, queries

    def create_recorded_context(
        self,
        svc_path: str,
        svc_calls: dict[str, Any],
        context: SvcContext,
        model_outputs: dict[str, Expression],
    ) -> SvcContext:
        """Return the context of the SVC at `svc_path`, with the rows and outputs in `svc_calls`.

        If the model returns that SVC's outputs unchanged, `model_outputs` are used as the outputs.
        """
        svc_rows, queries = self.create_svc_input_expressions(svc_path, svc_calls, context)
        svc = self.create_context(svc_path, queries, context.session)
        outputs = model_outputs  # a pipeline or a search must pass the SVC's outputs on
        if not self.metadata.is_passthrough:
            outputs = {
                method: getattr(svc.fitted, method)(svc_rows).with_value(value)
                for method, value in svc_calls.items()
                if method != "rows"
            }
        profile = restrict_profile_to_outputs(self.profile)
        return replace(svc, recorded_outputs=svc.key_by_output(outputs), profile=profile)

    def predict_with_svc_outputs(
        self, batch: QueryBatch, replacements: dict[str, dict[str, Array]], methods: list[str]
    ) -> dict[str, Array]:
        """Return the outputs of `methods` on `batch` with the SVCs' outputs replaced.

        `replacements` maps each SVC path to its substitute outputs. Returns {} on an error.
        """
        entries = [
            build_remote(dict)(
                **{
                    key: build_constant(array, f"{key}_{index}")
                    for key, array in replacement.items()
                }
            )
            for index, replacement in enumerate(replacements.values())
        ]
        template = "dict(zip({}, [" + ", ".join(["{}"] * len(entries)) + "]))"
        argument = Expression(self.expression.value, template, list(replacements), *entries)
        rows = build_table_expression(batch.rows)
        request = build_remote(call_with_svc_outputs)(self.expression, methods, rows, argument)
        with self.lock, suppress(ResultUnavailable):
            return dict(fetch_tree(self.create_session(len(batch)), request, "outputs"))
        return {}

    def compute_step_checksums(self, batch: QueryBatch) -> dict[str, Array]:
        method = self.metadata.methods[-1]
        rows = build_table_expression(batch.rows)
        request = build_remote(compute_step_checksums)(self.expression, method, rows, len(batch))
        with self.lock, suppress(ResultUnavailable):
            return dict(fetch_tree(self.create_session(len(batch)), request, "checksums"))
        return {}


def is_rejection(error_report: dict[str, str], batch: QueryBatch) -> bool:
    """Return whether `error_report` means that `batch` is invalid input.

    An error of unknown category counts only for generated rows, and only if a step other than an
    SVC raised it, since only an SVC is guaranteed to accept those rows.
    """
    if error_report["category"] != "unknown":
        return error_report["category"] == "input"
    is_from_svc = error_report["step"].partition(" ")[0] in ("SVC", "NuSVC")
    return batch.origin != "data" and not is_from_svc
