"""The gate's options, the same under pytest and on the command line."""

import argparse
import secrets
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, override

TESTS_DIRECTORY = Path(str(find_spec("svc_conformance.tests").origin)).resolve().parent  # type: ignore[union-attr]
DEFAULT_SEED = 0  # fixed, so that the verdict changes only if the subject does


class Effort(NamedTuple):
    """The amount of work that a value of `--effort` selects."""

    batch_count: int  # a batch is one worker's unit of work, and takes every n-th design row
    plain_case_count: int  # for each estimator property


EFFORTS = {"smoke": Effort(1, 40), "quick": Effort(8, 400), "thorough": Effort(64, 8000)}


class StoreOnce(argparse.Action):
    """Replaces argparse's `store` action, which silently keeps only the last of repeated values."""

    @override
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        # The list is replaced, since pytest parses again into shallow copies of a namespace.
        stored_names = getattr(namespace, "stored_names", [])
        if self.dest in stored_names:
            raise argparse.ArgumentError(self, "may be given only once")
        vars(namespace).update({"stored_names": [*stored_names, self.dest], self.dest: values})


def parse_seed(text: str) -> int:
    if text.lower() == "random":
        return secrets.randbelow(10**9)
    try:
        return int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither an integer nor 'random'") from None


def validate_report_path(text: str) -> str:
    if not text.lower().endswith((".json", ".html", ".md")):
        raise argparse.ArgumentTypeError(f"{text!r} must end in .json, .html or .md")
    return text


OPTIONS: dict[str, dict[str, Any]] = {
    "--subject": {
        "metavar": "S",
        "help": "what is tested: a release (1.8.0), a Python interpreter's path, onnx, m2cgen, "
        "sklearnex, libsvm or an adapter .py file (default: the installed scikit-learn)",
    },
    "--seed": {
        "type": parse_seed,
        "default": DEFAULT_SEED,
        "metavar": "N",
        "help": f"an integer, or 'random' (default: {DEFAULT_SEED})",
    },
    "--effort": {
        "type": str.lower,
        "choices": list(EFFORTS),
        "default": "quick",
        "help": "smoke runs about 110 cases, quick 3,000 and thorough 60,000 (default: quick)",
    },
    "--failures": {
        "default": "failures",
        "metavar": "DIR",
        "help": "where failures are saved (default: failures)",
    },
    "--accept": {
        "metavar": "DIR",
        "help": "saved failures that are known, and do not fail the run",
    },
    "--ignore-known": {"action": "store_true", "help": "count known upstream defects as failures"},
    "--strategies": {
        "action": "append",
        "default": [],
        "metavar": "FILE",
        "help": "more families, from your own file; may be repeated",
    },
    "--properties": {
        "action": "append",
        "default": [],
        "metavar": "FILE",
        "help": "more properties, from your own file; may be repeated",
    },
    "--report": {
        "type": validate_report_path,
        "action": "append",
        "default": [],
        "metavar": "FILE",
        "help": "write a .json, .html or .md report; may be repeated",
    },
}


def add_options(add_option: Callable[..., Any], *names: str) -> None:
    """Call `add_option` for each option in `names` (default: all of OPTIONS).

    `add_option` is argparse's `add_argument` or pytest's `addoption`.
    """
    for name in names or OPTIONS:
        add_option(name, **{"action": StoreOnce} | OPTIONS[name])
