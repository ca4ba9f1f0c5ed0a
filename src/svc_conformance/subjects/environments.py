"""A cached environment for any release of scikit-learn, built by uv."""

import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from operator import attrgetter
from pathlib import Path
from typing import NoReturn

from filelock import FileLock
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from ..errors import InconclusiveError, format_one_line
from .names import get_cache_directory, get_environment_python
from .releases import (
    OLDEST_RELEASE,
    Wheel,
    find_wheels,
    list_releases,
    validate_release_not_excluded,
)
from .uv import (
    NoSolutionError,
    find_available_pythons,
    format_python_request,
    redact_credentials,
    run_uv,
)
from .wheels import sort_by_missing_wheels

# Dependencies are resolved as of this long after a release: later ones may not work with it.
CUTOFF_DELAY = timedelta(days=14)


def create_cache_error(directory: Path, error: OSError) -> InconclusiveError:
    """Return the user-facing error for `error`, raised on writing to the cache `directory`."""
    hint = "set SVC_CONFORMANCE_CACHE to a writable directory"
    return InconclusiveError(f"cannot build in {directory}: {error}; {hint}")


def build_release_python(
    version: str, packages: Sequence[str] = (), python_version: str = ""
) -> Path:
    """Return the interpreter of an environment with scikit-learn `version` and `packages`.

    The environment is built unless it is cached, in which case no network is needed.
    `python_version`, such as "3.11", selects the Python. The default is the first Python with
    wheels for the release and all `packages`.
    """
    release = Version(version)
    required_python = parse_minor_version(python_version) if python_version else None
    for package in packages:
        validate_requirement(package)
    name = format_environment_name(release, packages, required_python)
    directory = get_cache_directory().absolute() / name
    python = get_environment_python(directory)
    ready_marker = directory / "ready"
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{directory}.lock"):
            if not (ready_marker.exists() and python.exists()):
                ready_marker.unlink(missing_ok=True)
                build_environment(release, directory, packages, required_python)
                ready_marker.touch()  # written last, so that an interrupted build is repeated
    except OSError as error:
        raise create_cache_error(directory.parent, error) from error
    return python


def format_environment_name(
    release: Version, packages: Sequence[str], required_python: Version | None
) -> str:
    """Return the cache directory name for `release`, `packages` and `required_python`.

    Equivalent releases, such as 1.0 and 1.0.0, get the same name.
    """
    suffix = str(release).removeprefix(release.base_version)  # such as "rc1"
    name = "scikit-learn-" + ".".join(map(str, (*release.release, 0)[:3])) + suffix
    if packages:
        name += "-with-" + sha256(repr(sorted(set(packages))).encode()).hexdigest()[:8]
    if required_python:
        name += f"-python-{required_python}"
    return name


def parse_minor_version(python_version: str) -> Version:
    """Return `python_version` without its patch number, which affects no wheel or bytecode."""
    match = re.match(r"3\.\d+", python_version)
    if match is None:
        raise InconclusiveError(f"{python_version!r} is not a Python version, such as 3.11")
    return Version(match[0])


def validate_requirement(text: str) -> None:
    """Raise InconclusiveError unless `text` is a valid PEP 508 requirement."""
    try:
        Requirement(text)
    except InvalidRequirement:
        example = "such as imbalanced-learn or xgboost==2.1.4"
        raise InconclusiveError(f"--with takes a package from the index, {example}") from None


def build_environment(
    release: Version, directory: Path, packages: Sequence[str], required_python: Version | None
) -> None:
    """Create an environment in `directory` with scikit-learn `release` and `packages`.

    It uses `required_python` if given, and otherwise the first Python on which `release` installs.
    """
    if release < OLDEST_RELEASE:
        raise InconclusiveError(
            f"scikit-learn {release} is too old; the oldest supported release is {OLDEST_RELEASE}"
        )
    build_errors = []
    unavailable_pythons = []
    wheels = (wheel for wheel in find_wheels(release) if required_python in (None, wheel.python))
    for wheel, source_only in sort_by_missing_wheels(wheels, packages, attrgetter("python")):
        if wheel.python not in find_available_pythons():
            unavailable_pythons.append(str(wheel.python))
            continue
        try:
            install_release(wheel, directory)
        except InconclusiveError as error:
            build_errors.append(f"on Python {wheel.python} ({error})")
            continue
        if packages:
            install_packages(packages, wheel, directory, only_binary=not source_only)
        return
    hint = "on PATH, or pass the path of an interpreter that has the release"
    if build_errors:
        raise InconclusiveError(
            f"cannot build scikit-learn {release} {build_errors[0]}; "
            f"put a Python version for which it has wheels {hint}"
        )
    if unavailable_pythons:
        raise InconclusiveError(
            f"scikit-learn {release} needs Python {' or '.join(unavailable_pythons)}, "
            f"which uv cannot download; install it with pyenv or put it {hint}"
        )
    raise_missing_wheel_error(release, required_python)


def raise_missing_wheel_error(release: Version, required_python: Version | None) -> NoReturn:
    """Raise InconclusiveError with the reason why uv finds no suitable wheel of `release`."""
    validate_release_not_excluded(release)
    if required_python and any(find_wheels(release)):
        raise InconclusiveError(f"scikit-learn {release} has no wheel for Python {required_python}")
    releases = list_releases()
    same_minor = [other for other in releases if other.release[:2] == release.release[:2]]
    raise InconclusiveError(
        f"scikit-learn has no release {release} with a wheel for this platform; "
        f"try {', '.join(map(str, same_minor or releases[-3:]))}"
    )


def install_release(wheel: Wheel, directory: Path) -> None:
    """Create an environment in `directory` with `wheel`, NumPy, SciPy and, if possible, pandas."""
    print_progress(f"building scikit-learn {wheel.release} on Python {wheel.python} ...")
    shutil.rmtree(directory, ignore_errors=True)
    python_request = format_python_request(wheel.python)
    run_uv("venv", "--quiet", "--no-project", "--python", python_request, str(directory))
    python = str(get_environment_python(directory))
    command = ["pip", "install", "--quiet", "--python", python, "--only-binary", ":all:"]
    command += [f"scikit-learn=={wheel.release}", "numpy", "scipy"]
    if wheel.upload_time:
        print_progress("  installing the NumPy and SciPy of the release date")
        command += ["--resolution", "highest"]
        command += ["--exclude-newer", f"{wheel.upload_time + CUTOFF_DELAY:%Y-%m-%d}"]
    else:
        # A release states the oldest versions that it works with, but cannot know the newest.
        print_progress("  no upload time in the index: installing the oldest NumPy and SciPy")
        command += ["--resolution", "lowest-direct"]
    try:
        run_uv(*command, "pandas")
    except NoSolutionError:
        run_uv(*command)  # pandas had no wheel at that date: data frames will be unsupported
    verify_sklearn_import(python)


def verify_sklearn_import(python: str) -> None:
    """Raise InconclusiveError unless the interpreter `python` can import `sklearn.svm`."""
    result = subprocess.run([python, "-Ic", "import sklearn.svm"], capture_output=True, text=True)
    if result.returncode:
        raise InconclusiveError(f"import failed: {format_one_line(result.stderr)[-240:]}")


def install_packages(
    packages: Sequence[str], wheel: Wheel, directory: Path, only_binary: bool
) -> None:
    """Install `packages` in the environment `directory`, which already has `wheel`.

    Versions uploaded up to CUTOFF_DELAY after `wheel` are preferred, and later ones are allowed if
    that resolution fails. `only_binary` forbids all source builds.
    """
    print_progress(f"  adding {redact_credentials(' '.join(packages))}")
    python = str(get_environment_python(directory))
    command = ["pip", "install", "--quiet", "--python", python]
    command += ["--only-binary", ":all:" if only_binary else "numpy,scipy,pandas"]
    command += [f"scikit-learn=={wheel.release}", *packages]
    # uv only keeps an installed package compatible with a pinned NumPy if the package is named.
    if "pandas" in run_uv("pip", "list", "--quiet", "--python", python).split():
        command.append("pandas")
    try:
        if wheel.upload_time:
            with suppress(NoSolutionError):
                run_uv(*command, "--exclude-newer", f"{wheel.upload_time + CUTOFF_DELAY:%Y-%m-%d}")
                return
        run_uv(*command)
    except InconclusiveError as error:
        raise InconclusiveError(
            f"cannot add packages to scikit-learn {wheel.release}: {error}"
        ) from None


def print_progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
