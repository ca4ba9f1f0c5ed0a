"""Post-processing of pytest's JUnit file, to add the gate's verdict, which belongs to no test."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ..errors import InconclusiveError
from .files import validate_replaceable, write_text_atomically
from .results import Run

ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def resolve_junit_path(name: str) -> Path:
    return Path(os.path.expandvars(name)).expanduser().resolve()  # expanded as pytest does


def is_junit_file(path: Path) -> bool:
    try:
        return ElementTree.parse(path).getroot().tag in ("testsuites", "testsuite")
    except OSError, ElementTree.ParseError, ValueError, LookupError:
        return False


def validate_junit_path(path: Path, reports: list[str]) -> None:
    """Raise InconclusiveError if `path` is one of `reports`, or an existing file of another type.

    pytest would overwrite it without checking.
    """
    if path in (Path(report).resolve() for report in reports):
        raise InconclusiveError(f"{path} is named for both the report and the JUnit file")
    if path.is_file():
        validate_replaceable(path, "JUnit file", is_junit_file)


def set_message(element: Element, message: str) -> None:
    element.text = ILLEGAL_IN_XML.sub(lambda match: ascii(match[0])[1:-1], message)
    element.set("message", element.text)


def add_verdict_case(suite: Element, tag: str, message: str) -> None:
    """Add a "verdict" test case to `suite`, with `message` in a child element named `tag`.

    `tag` is "error" or "failure".
    """
    testcase = SubElement(suite, "testcase", classname="svc-conformance", name="verdict")
    set_message(SubElement(testcase, tag), message)
    for counter in ("tests", f"{tag}s"):
        suite.set(counter, str(int(suite.get(counter, "0")) + 1))


def write_xml(path: Path, root: Element) -> None:
    declaration = '<?xml version="1.0" encoding="utf-8"?>'
    write_text_atomically(path, declaration + ElementTree.tostring(root, encoding="unicode"))


def write_junit_error(path: Path, message: str) -> None:
    """Write a JUnit file with the single error `message` to `path`, replacing stale results."""
    if path.exists() and not path.is_file():  # a device, such as /dev/null
        return
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="pytest", failures="0", skipped="0")
    add_verdict_case(suite, "error", message)
    write_xml(path, root)


def finalize_junit(path: Path, run: Run, checks_by_text: Mapping[str, Collection[str]]) -> None:
    """Add the failure messages and errors of `run` to the JUnit file at `path`.

    `checks_by_text` maps the text of a failed test to its checks. Messages are added only after the
    run, because until then a failure file may still be deleted as a duplicate.
    """
    if not (path.is_file() and (run.failures or run.problems) and is_junit_file(path)):
        return
    root = ElementTree.parse(path).getroot()
    suite = next(root.iter("testsuite"))
    for element in suite.iter("failure"):
        if checks := checks_by_text.get(element.text or ""):
            matching_failures = [
                failure
                for failure in run.failures
                if any(check in checks for check in (failure.check, *failure.also))
            ]
            messages = [failure.message for failure in matching_failures or run.failures]
            set_message(element, "\n\n".join([element.text or "", *messages]))
    if run.failures and suite.find(".//failure") is None:
        add_verdict_case(suite, "failure", "\n\n".join(failure.message for failure in run.failures))
    if run.problems:
        add_verdict_case(suite, "error", "\n".join(run.problems))
    write_xml(path, root)
