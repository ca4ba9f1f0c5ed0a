"""The text in which an exception travels from a subject to the suite."""

# The suite recognizes a MalformedAdapterError by this prefix of its text.
MALFORMED_PREFIX = "Malformed: "


class MalformedAdapterError(Exception):
    """The adapter does not follow its documented interface."""


def serialize_error(error: BaseException) -> str:
    """Return the type and the message of `error` on one line."""
    is_malformed = isinstance(error, MalformedAdapterError)
    prefix = MALFORMED_PREFIX if is_malformed else f"{type(error).__name__}: "
    return " ".join(f"{prefix}{error}".split())
