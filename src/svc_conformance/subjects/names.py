"""The syntax of a release number, and the paths of the cache and of an environment."""

import os
import re
from pathlib import Path

from platformdirs import user_cache_path


def is_release(text: str) -> bool:
    """Return whether `text` has the syntax of a release number, such as "1.4.2" or "v1.8.0rc1"."""
    return bool(re.fullmatch(r"v?\d+(\.\d+)+(\.?(post|rc|a|b)\d+)?", text))


def get_cache_directory() -> Path:
    return Path(os.environ.get("SVC_CONFORMANCE_CACHE") or user_cache_path("svc-conformance"))


def get_environment_python(environment: Path) -> Path:
    """Return the path of the interpreter in the virtual environment directory `environment`."""
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
