"""Finds the line of a drop-in's source at which an exception was raised."""

import inspect
import os
import re
import traceback
from contextlib import suppress
from typing import Any, Iterable, Set

LOCATION_SUFFIX = re.compile(r" \((?:[^()]+\.pyx?, )?line \d+\)$")


def find_source_files(estimator_classes: Iterable[Any]) -> Set[str]:
    """Return the files that define `estimator_classes` and their bases, except scikit-learn's."""
    paths = set()
    for estimator_class in estimator_classes:
        for base_class in estimator_class.__mro__:
            if base_class.__module__.partition(".")[0] != "sklearn":
                with suppress(TypeError, OSError):  # a built-in class has no file
                    paths.add(inspect.getfile(base_class))
    return paths


def format_location(error: BaseException, adapter_path: str, source_files: Set[str]) -> str:
    """Return a suffix such as " (line 12)" for the traceback of `error`.

    It names the innermost frame in `adapter_path` or `source_files`, and is "" if there is none.
    """
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        path = frame.f_code.co_filename
        if path == adapter_path:
            return f" (line {line})"
        if path in source_files:
            return f" ({os.path.basename(path)}, line {line})"
    return ""


def strip_location(message: str) -> str:
    """Return `message` without the suffix from `format_location`."""
    return LOCATION_SUFFIX.sub("", message)
