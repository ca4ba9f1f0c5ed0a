"""A model file and its recorded environment, which are read without running the model's code."""

import hashlib
import json
import mmap
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ..errors import InconclusiveError, format_one_line

LZ4_MAGIC = b"\x04\x22\x4d\x18"
# Each release's environment has the versions of these that suit it.
RELEASE_PACKAGES = {"numpy", "scipy", "pandas", "joblib", "threadpoolctl"}


@dataclass(frozen=True)
class ModelFile:
    """A pickle, joblib or skops file. Only MLflow records the fields after `path`."""

    path: Path
    release: str = ""  # of the scikit-learn that saved it
    python_version: str = ""  # such as "3.11"
    requirements: list[Requirement] = field(default_factory=list)
    trusted_types: list[str] = field(default_factory=list)  # for skops

    @cached_property
    def sha256(self) -> str:
        try:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InconclusiveError(f"{self.path}: {error.strerror}") from error

    @cached_property
    def has_bytecode(self) -> bool:
        """Whether cloudpickle or dill stored a function, which only one Python version can run."""
        with (
            suppress(OSError, ValueError),
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            return content.find(b"CodeType") >= 0 or content.find(b"_create_code") >= 0
        return False

    @property
    def required_python(self) -> str:
        return self.python_version if self.has_bytecode else ""

    def list_packages(self, release: str, overrides: list[str]) -> list[str]:
        """Return the requirement strings to install with scikit-learn `release` to load this file.

        Each of `overrides` replaces the recorded requirement for the same package.
        """
        if is_same_release(release, self.release):
            recorded = list(map(str, self.requirements))
        else:  # the recorded pins suit only the recorded release
            names = map(get_requirement_name, map(str, self.requirements))
            recorded = [name for name in names if name not in RELEASE_PACKAGES]
        by_name = {get_requirement_name(text): text for text in list_format_packages(self.path)}
        by_name |= {get_requirement_name(text): text for text in recorded if text not in by_name}
        overridden = set(map(get_requirement_name, overrides))
        return [*overrides, *(text for name, text in by_name.items() if name not in overridden)]


def is_same_release(first: str, second: str) -> bool:
    with suppress(InvalidVersion):
        return Version(first) == Version(second)
    return False


def get_requirement_name(text: str) -> str:
    with suppress(InvalidRequirement):
        return canonicalize_name(Requirement(text).name)
    return text


def list_format_packages(path: Path) -> list[str]:
    """Return the requirements (skops or lz4) for reading the file format of `path`.

    Returns [] for an unreadable or corrupt file, since loading the model reports that error.
    """
    with suppress(OSError, zipfile.BadZipFile, KeyError, ValueError):
        if path.suffix.lower() == ".skops":  # skops cannot read the files of a later skops
            with zipfile.ZipFile(path) as archive:
                return [f"skops>={json.loads(archive.read('schema.json'))['_skops_version']}"]
        with path.open("rb") as file:
            return ["lz4"] if file.read(len(LZ4_MAGIC)) == LZ4_MAGIC else []
    return []


def read_model_file(path: Path) -> ModelFile:
    """Return the ModelFile for `path`: a file, an MLflow directory, or that directory's model."""
    if (path / "MLmodel").is_file():
        return read_mlflow_directory(path)
    if (path.parent / "MLmodel").is_file():
        with suppress(InconclusiveError):
            if (logged := read_mlflow_directory(path.parent)).path == path:
                return logged
    return ModelFile(path)


def read_mlflow_directory(directory: Path) -> ModelFile:
    import yaml

    try:
        flavors: dict[str, Any] = yaml.safe_load((directory / "MLmodel").read_bytes())["flavors"]
        flavor = flavors["sklearn"]
        python_version = str(flavors.get("python_function", {}).get("python_version", ""))
        return ModelFile(
            directory / flavor["pickled_model"],
            str(flavor.get("sklearn_version", "")),
            ".".join(python_version.split(".")[:2]),
            read_requirements(directory / "requirements.txt"),
            list(map(str, flavor.get("skops_trusted_types") or ())),
        )
    except (OSError, yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
        reason = f"its MLmodel names no scikit-learn model ({format_one_line(error)})"
        raise InconclusiveError(f"{directory}: {reason}") from error


def read_requirements(path: Path) -> list[Requirement]:
    """Parse the requirements file `path`, omitting URLs, local paths, MLflow and scikit-learn."""
    requirements = []
    for line in path.read_text("utf-8", "replace").splitlines() if path.is_file() else ():
        with suppress(InvalidRequirement):  # an option, a comment or a local path
            requirement = Requirement(line.partition(" #")[0].strip())
            name = canonicalize_name(requirement.name)
            if not (requirement.url or name.startswith("mlflow") or name == "scikit-learn"):
                requirements.append(requirement)
    return requirements
