"""The command line. Each command's module is imported only when it runs, to keep `--help` quick."""

import argparse
import importlib
import io
import os
import sys
import traceback
from pathlib import Path

from .. import __version__
from ..errors import InconclusiveError
from ..pytest_plugin.options import StoreOnce, add_options
from .signals import interrupt_on_termination

EXIT_STATUS_HELP = "Exit status: 0 conforms, 1 does not conform, 2 could not tell."
PICKLE_WARNING = "Loading a pickle runs its code: name only models that you trust."


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="svc-conformance",
        description="Checks scikit-learn's SVC and NuSVC against a NumPy reference.",
        epilog=EXIT_STATUS_HELP,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str, details: str = "") -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}. {details}"
        subparser = commands.add_parser(
            name, help=summary, description=description, epilog=EXIT_STATUS_HELP, allow_abbrev=False
        )
        subparser.register("action", None, StoreOnce)
        return subparser

    run = add_command(
        "run", "run the gate", "Other options, such as -k, -n and --junitxml, go to pytest."
    )
    add_options(run.add_argument)

    def add_packages_option(subparser: argparse.ArgumentParser) -> None:
        subparser.add_argument(
            "--with",
            dest="packages",
            action="append",
            default=[],
            metavar="REQUIREMENT",
            help="one more package in each release's environment; may be repeated",
        )

    def add_verbose_option(subparser: argparse.ArgumentParser) -> None:
        subparser.add_argument("-v", "--verbose", action="store_true", help="print the full tables")

    def add_drop_column_option(subparser: argparse.ArgumentParser) -> None:
        subparser.add_argument(
            "--drop-column",
            dest="drop_columns",
            action="append",
            default=[],
            metavar="NAME",
            help="leave this column of --data out, such as the label; may be repeated",
        )

    replay = add_command("replay", "run saved failures again")
    replay.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or directories")
    replay.add_argument(
        "--model", type=Path, help=f"for failures that `check` saved. {PICKLE_WARNING}"
    )
    replay.add_argument("--baseline", metavar="B", help="where the model of an .onnx subject runs")
    add_options(replay.add_argument, "--subject", "--properties")
    add_packages_option(replay)

    matrix = add_command(
        "matrix",
        "decide on a version bump: run the gate on each subject, and say what changes",
        f"The models that pyproject.toml lists are checked across each step. {PICKLE_WARNING}",
    )
    matrix.add_argument("subjects", nargs="+", metavar="SUBJECT", help="as for --subject, in order")
    matrix.add_argument("-k", default="", metavar="EXPR", help="select tests, as pytest does")
    gate_options = [
        "--seed",
        "--effort",
        "--failures",
        "--ignore-known",
        "--strategies",
        "--properties",
        "--report",
    ]
    add_options(matrix.add_argument, *gate_options)
    add_packages_option(matrix)
    add_verbose_option(matrix)

    bisect = add_command("bisect", "find the releases on which a saved failure occurs")
    bisect.add_argument("failure", type=Path, metavar="FAILURE")
    bisect.add_argument(
        "--releases", nargs="+", metavar="R", help="try just these (default: from 0.19 on)"
    )
    bisect.add_argument(
        "--model", type=Path, help=f"for a failure that `check` saved. {PICKLE_WARNING}"
    )
    add_options(bisect.add_argument, "--properties")
    add_packages_option(bisect)

    check = add_command(
        "check", "check saved models, and compare them with a baseline", PICKLE_WARNING
    )
    check.add_argument(
        "models",
        nargs="*",
        type=Path,
        metavar="MODEL",
        help="a pickle, joblib or skops file, or an MLflow directory "
        "(default: each [[tool.svc-conformance.models]] of pyproject.toml)",
    )
    check.add_argument(
        "--data",
        type=Path,
        metavar="FILE",
        help="queries: CSV, Excel, Parquet, JSON, libsvm's format, NumPy's .npy or .npz, or "
        "documents",
    )
    add_drop_column_option(check)
    check.add_argument(
        "--subject",
        metavar="S",
        help="a release, an interpreter's path, an exported .onnx file, onnx, m2cgen or an "
        "adapter .py file (default: the installed scikit-learn)",
    )
    check.add_argument(
        "--baseline",
        metavar="B",
        help="a release, an interpreter, or a file from --save-baseline "
        "(default: the release that saved the model, if it has steps around its SVC)",
    )
    check.add_argument(
        "--baseline-model", type=Path, metavar="OLD", help="the model that a retrained one replaces"
    )
    add_packages_option(check)
    check.add_argument(
        "--save-baseline",
        type=Path,
        metavar="FILE",
        help="save the subject's predictions and the queries",
    )
    add_options(check.add_argument, "--seed", "--failures", "--report")
    add_verbose_option(check)

    explain = add_command("explain", "show step by step how one row gets its label", PICKLE_WARNING)
    explain.epilog = (
        "Exit status: 0 agrees with the reference, 1 departs from it, 2 could not tell."
    )
    explain.add_argument(
        "file", type=Path, metavar="MODEL|FAILURE", help="a saved model, or a failure's .json file"
    )
    explain.add_argument("--data", type=Path, metavar="FILE", help="the rows, as for `check`")
    explain.add_argument(
        "--row",
        type=int,
        metavar="N",
        help="the data row, from 1 (default for a failure: its first query that departs)",
    )
    add_drop_column_option(explain)
    explain.add_argument(
        "--svc", type=int, metavar="N", help="of several SVCs, the one whose steps are shown"
    )
    explain.add_argument("--model", type=Path, help="for a failure that `check` saved")
    add_options(explain.add_argument, "--subject", "--properties")
    add_packages_option(explain)
    explain.add_argument(
        "--report",
        type=Path,
        metavar="FILE.html",
        help="also write a page with figures, which holds values from the model and the row",
    )

    add_command("defects", "list the known defects, which the gate excuses").epilog = None

    vectors = add_command("vectors", "write test vectors, for a port in any language")
    vectors.epilog = "Exit status: 0 written, 2 not written."
    vectors.add_argument("file", type=Path, metavar="FILE", help="the JSON file to write")
    add_options(vectors.add_argument, "--seed")
    return parser


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # File names and labels may not be encodable. Python already escapes them on stderr.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    args, pytest_options = parser.parse_known_args(argv)
    args.pytest_options = pytest_options
    if args.pytest_options and args.command != "run":
        parser.error(f"unrecognized arguments: {' '.join(args.pytest_options)}")
    from ..subjects.process import configure_runtime

    configure_runtime()
    try:
        with interrupt_on_termination():
            status: int = importlib.import_module(f".{args.command}", __package__).main(args)
    except InconclusiveError as error:
        print(f"svc-conformance: {error}", file=sys.stderr)
    except BrokenPipeError:  # the reader closed the pipe, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print("svc-conformance: interrupted", file=sys.stderr)
    except Exception:  # Python would exit with status 1, which means "does not conform"
        traceback.print_exc()
    else:
        return status
    return 2
