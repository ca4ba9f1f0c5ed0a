"""Count the mutants that a smoke run catches, and those that scikit-learn's own tests catch.

Usage: `python -m selftests.mutants_smoke TOPIC FIRST_SEED`. Each mutant gets the next seed.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

from selftests.helpers import run_cli
from selftests.mutants.__main__ import is_caught_by_peer
from selftests.mutants.kit import MUTANTS
from selftests.mutants.planting import create_mutant_python, get_topic


def measure_mutant(name, seed):
    """Return two booleans: whether a smoke run, and whether scikit-learn's tests, detect a mutant.

    `name` is the mutant's name, and `seed` is the seed of the smoke run.
    """
    with tempfile.TemporaryDirectory() as directory:
        options = ["--subject", create_mutant_python(name, directory), "--seed", seed, "-x"]
        status = run_cli("run", "--effort", "smoke", *options, cwd=directory).returncode
    is_caught = is_caught_by_peer(name)
    print(f"{name}: smoke exit status {status}{', peer' if is_caught else ''}", flush=True)
    return status == 1, is_caught


if __name__ == "__main__":
    names = [name for name in MUTANTS if get_topic(name) == sys.argv[1]]
    seeds = range(int(sys.argv[2]), int(sys.argv[2]) + len(names))
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(measure_mutant, names, seeds))
    smoke_count, peer_count = map(sum, zip(*results, strict=True))
    print(f"of {len(names)}, a smoke run catches {smoke_count}, and the peer {peer_count}")
