"""The releases of scikit-learn that have wheels for this platform, as uv finds them."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.version import Version

from ..errors import InconclusiveError
from .uv import NoSolutionError, compile_lock_file, rank_pythons

OLDEST_RELEASE = Version("0.19")
# uv's settings that can exclude a release, by the keyword for each in uv's error messages.
FILTER_VARIABLES = {
    "exclude-newer": "UV_EXCLUDE_NEWER",
    "network was disabled": "UV_OFFLINE",
    "index-strategy": "UV_INDEX",
    "no-index": "UV_NO_INDEX",
}


@dataclass(frozen=True)
class Wheel:
    """A wheel of the scikit-learn `release` for the minor version `python`."""

    release: Version
    python: Version
    upload_time: datetime | None  # not every index reports it


def resolve_wheel(specifier: str, python: Version, *options: str) -> Wheel:
    """Return the scikit-learn wheel that uv selects for the version `specifier` on `python`.

    `python` need not be installed, and `options` are passed to `uv pip compile`. Raises
    NoSolutionError if no wheel matches, and InconclusiveError if uv fails otherwise.
    """
    with TemporaryDirectory() as directory:
        try:
            requirement = f"scikit-learn{specifier}"
            lock_file = compile_lock_file(
                requirement, python, Path(directory), "--no-deps", *options
            )
        except NoSolutionError:
            raise
        except InconclusiveError as error:
            raise create_index_error(error) from None
        (package,) = tomllib.loads(lock_file.read_text("utf-8"))["packages"]
    upload_times = [file["upload-time"] for file in package["wheels"] if "upload-time" in file]
    return Wheel(Version(package["version"]), python, max(upload_times, default=None))


def find_wheels(release: Version) -> Iterator[Wheel]:
    """Yield a wheel of `release` for each Python that has one, in the order of `rank_pythons`."""
    for python in rank_pythons():
        with suppress(NoSolutionError):
            yield resolve_wheel(f"=={release}", python)


def validate_release_not_excluded(release: Version) -> None:
    """Raise InconclusiveError if a uv setting in FILTER_VARIABLES excludes `release`."""
    try:
        resolve_wheel(f"=={release}", rank_pythons()[0])
    except NoSolutionError as error:
        for keyword, variable in FILTER_VARIABLES.items():
            if keyword in str(error):
                setting = variable if variable in os.environ else "a setting of uv"
                raise InconclusiveError(
                    f"{setting} excludes scikit-learn {release}; {error}"
                ) from None


@cache
def list_releases() -> list[Version]:
    """Return the releases since OLDEST_RELEASE that have wheels, in ascending order.

    Pre-releases and yanked releases are omitted.
    """
    # uv has no command that lists versions, so each one found is excluded until none resolves.
    releases: list[Version] = []
    resolution_errors = []
    for python in rank_pythons():
        try:
            while True:
                exclusions = [f"!={release}" for release in releases]
                specifier = ",".join([f">={OLDEST_RELEASE}", *exclusions])
                wheel = resolve_wheel(specifier, python, "--prerelease", "disallow")
                releases.append(wheel.release)
        except NoSolutionError as error:
            resolution_errors.append(error)
    if not releases:
        raise create_index_error(resolution_errors[0])
    return sorted(releases)


def list_latest_patch_releases() -> list[Version]:
    """Return the latest patch release of each minor version, oldest first."""
    return list({release.release[:2]: release for release in list_releases()}.values())


def create_index_error(error: InconclusiveError) -> InconclusiveError:
    """Return the user-facing error for `error`, a failed uv query of the package index."""
    return InconclusiveError(
        f"cannot read the releases from the package index ({error}); check the network and uv's "
        "settings, or pass the path of an interpreter as the subject"
    )
