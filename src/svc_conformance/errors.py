"""The exception for a run that reaches no verdict, and single-line error formatting."""


class InconclusiveError(Exception):
    """A usage or input error, which the command line prints as one line, with exit status 2."""


def format_one_line(error: BaseException | str) -> str:
    """Return `error` on one line, prefixed with its type name if it is an exception."""
    text = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())
