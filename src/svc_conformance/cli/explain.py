"""The `explain` command, which shows how one row gets its label."""

from argparse import Namespace
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from ..artifacts.files import read_head, validate_replaceable, write_text_atomically
from ..errors import InconclusiveError
from ..models.model_file import ModelFile, read_model_file
from ..models.project import require_files
from ..models.subject_pool import SubjectPool

PAGE_MARKER = '<meta name="generator" content="svc-conformance explain">'


def is_failure_path(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def validate_arguments(args: Namespace) -> None:
    """Raise InconclusiveError if an option in `args` is missing, or invalid for `args.file`."""
    for option, number in (("--row", args.row), ("--svc", args.svc)):
        if number is not None and number < 1:
            raise InconclusiveError(f"{option} counts from 1, so it cannot be {number}")
    if is_failure_path(args.file):
        if args.data or args.drop_columns:
            raise InconclusiveError(
                "a saved failure holds its own rows, and takes no --data or --drop-column"
            )
    elif args.model or args.properties:
        option = "--model" if args.model else "--properties"
        raise InconclusiveError(f"{option} is for a saved failure, whose name ends in .json")
    elif args.data is None or args.row is None:
        raise InconclusiveError("name the row to explain, with --data FILE --row N")


def validate_report(path: Path, inputs: list[Path]) -> None:
    """Raise InconclusiveError unless `path` is a writable `.html` path that is safe to replace.

    `path` must not be one of `inputs`, or a nonempty file other than a page from `explain`.
    """
    if path.suffix.lower() != ".html":
        raise InconclusiveError(f"--report {path}: the name must end in .html")
    if path.resolve() in map(Path.resolve, inputs):
        raise InconclusiveError(f"{path} is one of the inputs, and would be overwritten")
    validate_replaceable(path, "page from `explain`", lambda page: PAGE_MARKER in read_head(page))


def main(args: Namespace) -> int:
    is_failure = is_failure_path(args.file)
    model_path = args.model if is_failure else args.file
    model_file: ModelFile | None = model_path and read_model_file(model_path)
    inputs = [args.file] if is_failure else []
    inputs += filter(None, [model_file and model_file.path, args.data])
    require_files(inputs, args.data)
    validate_arguments(args)
    if args.report:
        validate_report(args.report, inputs)
    with ExitStack() as stack:
        pool = SubjectPool(stack, args.packages)
        process = pool.start(args.subject, model_file)
        # Imported here, while the subject imports scikit-learn.
        from ..explain.model_sections import build_document
        from ..explain.saved_model import load_predictor, read_row, trace_batch
        from ..explain.text import render_text
        from ..explain.verdict import decide_failure_verdict, decide_trace_verdict

        if is_failure:
            from ..checks.property_files import load_property_files
            from ..explain.saved_failure import trace_failure

            load_property_files(args.properties)
            trace, replay = trace_failure(pool.connect(process), args.file, model_file, args.row)
            verdict = decide_failure_verdict(trace, replay)
        else:
            assert model_file is not None
            import_module("..models.data.formats", __package__)  # imports pandas
            model, load_notes = load_predictor(pool.connect(process), model_file)
            batch, data_notes = read_row(model, args.data, args.row, args.drop_columns)
            trace = trace_batch(model, batch, 0, load_notes + data_notes)
            verdict = decide_trace_verdict(trace)
    document = build_document(trace, verdict, args.svc)
    if args.report:
        from ..explain.page import render_page

        write_text_atomically(args.report, render_page(document), private=True)
    print(render_text(document))
    return verdict.exit_status
