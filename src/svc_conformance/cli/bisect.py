"""The `bisect` command, which finds the releases on which a saved failure occurs.

A defect can be fixed and then regress, so the last patch of every minor release is run. Where two
consecutive results differ, the patch releases between them are run too.
"""

import os
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

from packaging.version import Version

from ..artifacts.failure import load_failure
from ..checks.property_files import load_property_files
from ..errors import InconclusiveError
from ..models.model_file import read_model_file
from ..models.subject_pool import SubjectPool
from ..subjects.names import is_release
from ..subjects.releases import list_latest_patch_releases, list_releases
from .replay import replay_saved_failure

CONCLUSIVE_STATES = {"fails", "passes"}


def main(args: Namespace) -> int:
    load_property_files(args.properties)
    failure, case = load_failure(args.failure)
    if case is None and args.model is None:
        raise InconclusiveError(
            f"{args.failure} is about a saved model: name that file with --model"
        )
    for release_name in args.releases or ():
        if not is_release(release_name):
            raise InconclusiveError(f"{release_name!r} is not a release number, such as 1.8.0")
    model = args.model and read_model_file(args.model)

    def replay_on_release(release: Version) -> str:
        try:
            with ExitStack() as stack:
                subject = SubjectPool(stack, args.packages).get_subject(str(release), model)
                return replay_saved_failure(subject, failure, case, model)[0]
        except InconclusiveError as error:
            return f"not run ({error})"

    def replay_on_releases(releases: list[Version]) -> dict[Version, str]:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            return dict(zip(releases, pool.map(replay_on_release, releases), strict=True))

    if args.releases:
        states = replay_on_releases(sorted(set(map(Version, args.releases))))
    else:
        states = replay_on_releases(list_latest_patch_releases())
        states |= replay_on_releases(
            [
                release
                for old, new in find_transitions(states)
                for release in list_releases()
                if old < release < new and release not in states
            ]
        )
    for release, state in sorted(states.items()):
        print(f"{release!s:14}{state}")
    print(*format_conclusions(states), sep="\n")
    return 0 if CONCLUSIVE_STATES.intersection(states.values()) else 2


def find_transitions(states: dict[Version, str]) -> list[tuple[Version, Version]]:
    """Return the (old, new) pairs of consecutive releases whose replay `states` differ.

    Releases whose state is neither "fails" nor "passes" are skipped.
    """
    conclusive_releases = sorted(
        release for release, state in states.items() if state in CONCLUSIVE_STATES
    )
    return [(old, new) for old, new in pairwise(conclusive_releases) if states[old] != states[new]]


def format_conclusions(states: dict[Version, str]) -> Iterator[str]:
    failing = [str(release) for release in sorted(states) if states[release] == "fails"]
    yield f"\noccurs on: {', '.join(failing) or 'none of these'}"
    for old, new in find_transitions(states):
        verb = "begins" if states[new] == "fails" else "ends"
        yield f"{verb} after {old}, by {new}"
    yield "releases that are not listed were not run"
