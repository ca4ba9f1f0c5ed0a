"""Measure the gate's power: `python -m selftests.mutants [--seeds ...] [--peer] [NAME ...]`.

Each mutant runs on the cases and properties of the default gate. To save time, a run stops at its
first detection and shrinks nothing. Harmless variants run on every case. For each seed, it prints
CHECK@CASE_NUMBER, or "green" if no case fails. ERROR means that the mutant's own code is broken.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections import Counter
from functools import cache, partial
from typing import NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from selftests.mutants.kit import HARMLESS, MUTANTS, RAISING_MUTANTS
from selftests.mutants.planting import ROOT, create_mutant_python, get_topic
from selftests.mutants.runner import BrokenMutantError, MutantHost, build_gate_cases, find_catch

# The interpreter's arguments that run scikit-learn's own tests of SVC and NuSVC.
PEER_TEST_ARGUMENTS = [
    *("-m", "pytest", "-q", "-p", "no:cacheprovider", "-c", os.devnull, "--pyargs"),
    "sklearn.svm.tests.test_svm",
    "sklearn.svm.tests.test_sparse",
    "sklearn.tests.test_multiclass",
    str(ROOT / "selftests" / "peer_estimator_checks.py"),
]
CACHE_DIRECTORY = ROOT / ".mutants_cache"  # the tags of earlier catches, which only order the cases
TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
CASES_BY_SEED = {}  # filled before the pool forks


class Measurement(NamedTuple):
    name: str
    status: str  # "ok", "WRONG" or "ERROR"
    details: str
    is_caught_by_peer: bool = False


def is_caught_by_peer(name):
    """Return whether scikit-learn's own tests fail on the mutant `name`."""
    with tempfile.TemporaryDirectory() as directory:
        command = [create_mutant_python(name, directory), *PEER_TEST_ARGUMENTS, "-x"]
        status = subprocess.run(command, cwd=directory, capture_output=True).returncode
    assert status in (0, 1), f"scikit-learn's tests did not run: status {status}"
    return status == 1


@cache
def get_host():
    """Return this worker process's MutantHost, and start it on the first call."""
    return MutantHost(tempfile.mkdtemp(dir=TEMPORARY_DIRECTORY.name))


def format_catch(catch):
    """Return "CHECK@CASE_NUMBER" for the first detection `catch`, or "green" if it is None."""
    if catch is None:
        return "green"
    suffix = f"(discarded:{catch.discarded_count})" if catch.discarded_count else ""
    return f"{catch.check}@{catch.case_number}{suffix}"


def measure_mutant(name, with_peer):
    """Return the Measurement of the mutant or harmless variant `name`, on all seeds.

    If `with_peer`, a mutant also runs under scikit-learn's own tests.
    """
    cache_path = CACHE_DIRECTORY / f"{name}.json"
    catch_counts = Counter(json.loads(cache_path.read_text()) if cache_path.exists() else {})
    try:
        catches = [
            find_catch(get_host(), name, gate_cases, catch_counts)
            for gate_cases in CASES_BY_SEED.values()
        ]
    except BrokenMutantError as error:
        return Measurement(name, "ERROR", str(error))
    cache_path.write_text(json.dumps(catch_counts))

    is_correct = all(catches) if name in MUTANTS else not any(catches)
    details = " ".join(map(format_catch, catches))
    if name in RAISING_MUTANTS:
        details += " (raising)"
    is_caught = with_peer and name in MUTANTS and is_caught_by_peer(name)
    if is_caught:
        details += " (peer)"
    return Measurement(name, "ok" if is_correct else "WRONG", details, is_caught)


def print_summary(topic, measurements, seeds, with_peer):
    """Print one line that counts the `measurements` of `topic` on `seeds` by status.

    If `with_peer`, the line includes the number that scikit-learn's own tests detect.
    """
    counts = Counter(measurement.status for measurement in measurements)
    line = f"{topic}: {counts['ok']} of {len(measurements)} right on seeds {seeds}"
    if counts["ERROR"]:
        line += f"; {counts['ERROR']} broken"
    if with_peer and topic != "harmless":
        peer_count = sum(measurement.is_caught_by_peer for measurement in measurements)
        line += f"; scikit-learn's tests catch {peer_count}"
    print(line)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="mutants, topics, 'mutants' or 'harmless'")
    parser.add_argument("--seeds", nargs="*", type=int, default=[0])
    parser.add_argument("--peer", action="store_true", help="also run scikit-learn's own tests")
    args = parser.parse_args()
    topics = {name: get_topic(name) for name in MUTANTS} | dict.fromkeys(HARMLESS, "harmless")
    requested = set(args.names)
    if "mutants" in requested:
        requested.update(MUTANTS)
    names = [name for name, topic in topics.items() if not requested or {name, topic} & requested]
    if not names:
        parser.error("no such mutant or topic")

    CACHE_DIRECTORY.mkdir(exist_ok=True)
    CASES_BY_SEED.update({seed: build_gate_cases(seed) for seed in args.seeds})
    measurements_by_topic = {}
    exit_status = 0
    with multiprocessing.get_context("fork").Pool() as pool:
        for measurement in pool.imap_unordered(partial(measure_mutant, with_peer=args.peer), names):
            print(f"{measurement.status:5} {measurement.name} {measurement.details}", flush=True)
            measurements_by_topic.setdefault(topics[measurement.name], []).append(measurement)
            if measurement.status != "ok":
                exit_status = 1
    for topic, measurements in measurements_by_topic.items():
        print_summary(topic, measurements, args.seeds, args.peer)
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
