"""Timing helpers. Each benchmark prints ratios of times that it measures in the same run."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parents[1]
CLI = [sys.executable, "-m", "svc_conformance"]


def measure_seconds(action):
    """Return the wall time of `action()`, in seconds."""
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure_interleaved(*actions, repeats=3):
    """Return the median wall time of each of `actions` over `repeats` calls, in seconds.

    The calls are interleaved, so that load on the machine slows all actions equally.
    """
    rounds = [[measure_seconds(action) for action in actions] for _ in range(repeats)]
    return [median(times) for times in zip(*rounds, strict=True)]


def create_command_action(*arguments, expected_status=0, cwd=None):
    """Return a function that runs `arguments` in `cwd`, and asserts `expected_status`."""

    def run_command():
        result = subprocess.run([*map(str, arguments)], capture_output=True, text=True, cwd=cwd)
        assert result.returncode == expected_status, result.stdout[-2000:] + result.stderr[-2000:]

    return run_command
