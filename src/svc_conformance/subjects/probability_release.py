"""Keeps a port's probabilities checked when the installed scikit-learn cannot fit them."""

import sys
from typing import Any

from ..errors import InconclusiveError
from .process import Process

PROBABILITY_RELEASE = "1.10.0"  # of the last minor release that has `probability=True`
HEADER_ADVICE = 'list "scikit-learn<1.11" among the dependencies in its PEP 723 header'


def has_unchecked_probabilities(handshake: dict[str, Any]) -> bool:
    """Return whether `handshake` is of a port with probabilities, on a release without them."""
    is_declared = "proba" in handshake.get("port", {}).get("outputs", ())
    return is_declared and not handshake["features"]["probability"]


def ensure_probability_release(process: Process) -> None:
    """Restart `process` on a release with `probability=True`, if its port needs one.

    Raises InconclusiveError if the port's own header selects a release without that parameter, or
    if the port does not start on PROBABILITY_RELEASE.
    """
    if not (process.adapter and has_unchecked_probabilities(process.handshake())):
        return
    from .environments import build_release_python
    from .headers import build_adapter_python, read_header

    reason = f'{process.name} has the output "proba", and its scikit-learn has no probability=True'
    if process.command[0] == sys.executable:
        try:
            if read_header(process.adapter) is None:
                python = str(build_release_python(PROBABILITY_RELEASE))
            else:  # a built-in port, which runs in the installed environment where it can
                python = build_adapter_python(process.adapter)
            process.close()
            process.command[0] = python
            process.start()
            if not has_unchecked_probabilities(process.handshake()):
                return
        except InconclusiveError as error:
            reason += f" (on an earlier release: {error})"
    raise InconclusiveError(f"{reason}: {HEADER_ADVICE}")
