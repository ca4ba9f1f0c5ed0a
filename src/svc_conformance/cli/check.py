"""The `check` command, which reports a verdict on each saved model."""

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ..artifacts.files import has_format, validate_replaceable, validate_writable
from ..artifacts.report import reset_reports
from ..errors import InconclusiveError
from ..models.model_file import read_model_file
from ..models.project import (
    MODELS_TABLE,
    ModelEntry,
    find_project_models,
    get_baseline_role,
    require_files,
)
from ..models.subject_pool import SubjectPool
from ..subjects.resolution import is_onnx_path

if TYPE_CHECKING:
    from ..models.request import Request


def list_entries(args: Namespace) -> list[ModelEntry]:
    """Return the models that `args` names, or else those that the project lists."""
    if args.models:
        return [
            ModelEntry(model_file, args.data, args.drop_columns, args.baseline, args.packages)
            for model_file in map(read_model_file, args.models)
        ]
    reset_reports(args.report)  # an error in pyproject.toml must leave no stale verdict
    if args.data or args.drop_columns:
        raise InconclusiveError(
            f"--data and --drop-column need a MODEL; each {MODELS_TABLE} has its own `data`"
        )
    entries = find_project_models(args.packages, args.save_baseline)
    if not entries:
        raise InconclusiveError(f"name a MODEL, or list it as {MODELS_TABLE} in pyproject.toml")
    return [replace(entry, baseline=args.baseline or entry.baseline) for entry in entries]


def validate_outputs(args: Namespace, inputs: list[Path]) -> None:
    """Raise InconclusiveError if an output path in `args` is unwritable or unsafe to overwrite.

    An output must not overwrite one of `inputs`, and a report must not overwrite a baseline.
    """
    baseline_output = args.save_baseline
    report_paths = [Path(path).resolve() for path in args.report]
    for path in [*report_paths, *filter(None, [baseline_output])]:
        validate_writable(path)
        if path.resolve() in map(Path.resolve, inputs):
            raise InconclusiveError(f"{path} is one of the inputs, and would be overwritten")
    if any(
        path and Path(path).resolve() in report_paths for path in (args.baseline, baseline_output)
    ):
        raise InconclusiveError("the report would overwrite the baseline")
    if baseline_output:
        validate_replaceable(baseline_output, "baseline", partial(has_format, "baseline"))
    validate_writable(Path(args.failures), is_directory=True)


def validate_arguments(args: Namespace, export: Path | None, entries: list[ModelEntry]) -> None:
    """Raise InconclusiveError if the options in `args` conflict with each other or `entries`."""
    has_baseline_file = any(entry.baseline_path for entry in entries)
    for path in args.models:
        if is_onnx_path(path):
            raise InconclusiveError(f"{path} is an export: use `check MODEL --subject {path}`")
    has_other_baseline = has_baseline_file or args.save_baseline or args.baseline_model
    if export and (has_other_baseline or len(entries) > 1):
        raise InconclusiveError(
            "an export is checked against one model, which runs on a release or an interpreter"
        )
    if args.drop_columns and not args.data:
        raise InconclusiveError("--drop-column names a column of --data, which is not given")
    if args.baseline_model and (has_baseline_file or len(entries) > 1):
        raise InconclusiveError(
            "--baseline-model is compared with one model, and takes no baseline file"
        )


def validate_subject(args: Namespace, request: Request) -> None:
    """Raise InconclusiveError if `args` names a baseline, and `request.subject` is a port."""
    profile = request.subject.profile
    if not profile.exposes_estimator and (
        args.baseline or args.baseline_model or args.save_baseline
    ):
        raise InconclusiveError(
            f"{profile.name} is compared with the reference, and takes no baseline"
        )


def main(args: Namespace) -> int:
    export = Path(args.subject) if is_onnx_path(args.subject) else None
    entries = list_entries(args)
    baseline_model = args.baseline_model and read_model_file(args.baseline_model)
    inputs = [entry.file.path for entry in entries]
    inputs += filter(None, [baseline_model.path if baseline_model else None, args.data, export])
    validate_outputs(args, inputs + [entry.data for entry in entries if entry.data])
    reset_reports(args.report)
    require_files(inputs, args.data)
    validate_arguments(args, export, entries)
    subject_name = None if export else args.subject

    with ExitStack() as stack:
        # The subjects import scikit-learn while the checks are imported here.
        first = entries[0]
        pool = SubjectPool(stack, first.packages)
        pool.start(subject_name, first.file)
        if first.baseline and not first.baseline_path:
            role = get_baseline_role(first.baseline, subject_name)
            pool.start(first.baseline, baseline_model or first.file, role)
        runtime = pool.start_onnx_runtime() if export else None
        from ..models.command import check_models
        from ..models.predictors.graph import GraphFile
        from ..models.request import RequestFactory

        if first.data:
            import_module("..models.data.formats", __package__)  # imports pandas
        factory = RequestFactory(pool, args.seed, entries)

        def create_request(entry: ModelEntry) -> Request:
            request = factory.create_request(entry, subject_name, baseline_model)
            validate_subject(args, request)
            if export and runtime:
                return replace(request, export=GraphFile(export, pool.connect(runtime)))
            return request

        return check_models(args, entries, create_request, factory.stored_baselines)
