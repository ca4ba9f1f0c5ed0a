"""The `replay` command, which reports a verdict on each saved failure."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InconclusiveError, format_one_line
from ..models.model_file import ModelFile, read_model_file
from ..models.subject_pool import SubjectPool
from ..subjects.resolution import is_onnx_path

if TYPE_CHECKING:
    from ..artifacts.failure import Failure
    from ..case import Case
    from ..models.predictors.graph import GraphFile
    from ..subjects.subject import Subject


def replay_saved_failure(
    subject: Subject,
    failure: Failure,
    case: Case | None,
    model: ModelFile | None = None,
    export: GraphFile | None = None,
) -> tuple[str, list[str]]:
    """Return the replay state of `failure` on `subject`, and a message per failed assertion.

    For the failure of a saved model, `case` is None and `model` is required.
    """
    if case is None:
        from ..models.replay import replay_model

        return replay_model(subject, failure, model, export)
    from ..engine.replay import replay_failure

    result = replay_failure(subject, failure, case)
    return result.state, result.messages


def main(args: Namespace) -> int:
    model = args.model and read_model_file(args.model)
    is_exported = model and is_onnx_path(args.subject)
    if args.baseline and not is_exported:
        raise InconclusiveError("--baseline says where the --model of an .onnx subject runs")
    with ExitStack() as stack:
        pool = SubjectPool(stack, args.packages)
        process = pool.start(args.baseline if is_exported else args.subject, model)
        # Imported here, while the subject imports scikit-learn.
        from ..artifacts.failure import load_failure
        from ..checks.property_files import load_property_files
        from ..engine.replay import find_failure_files

        load_property_files(args.properties)
        files = find_failure_files(args.paths)
        subject = pool.connect(process)
        states = set()
        export = None
        if is_exported:
            from ..models.predictors.graph import GraphFile

            export = GraphFile(Path(args.subject), pool.connect(pool.start_onnx_runtime()))
        for path in files:
            try:
                failure, case = load_failure(path)
                state, messages = replay_saved_failure(subject, failure, case, model, export)
            except InconclusiveError as error:
                reason = str(error).removeprefix(f"{path}: ")
                print(f"svc-conformance: {path}: {reason}", file=sys.stderr)
                states.add("unreadable")
            else:
                subject_name = export.path.name if export else subject.profile.name
                if state != "fails" and subject_name != failure.subject:
                    subject_name += f" (it was found on {format_one_line(failure.subject)})"
                print(f"{path}: {state} on {subject_name}", *messages, sep="\n")
                states.add(state)
    if states & {"fails", "fails otherwise"}:
        return 1
    return 0 if "passes" in states and "unreadable" not in states else 2
