"""Print the `when` lines of mutants: `python -m selftests.triage.print_when_lines NAME ...`.

Each mutant gets one whole gate. Its docstring, which states its true conditions, is printed first.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from selftests.helpers import run_gate
from selftests.mutants.kit import MUTANTS
from selftests.mutants.planting import create_mutant_python

if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(f"{name}: {MUTANTS[name].__doc__}")
        with TemporaryDirectory() as directory:
            python = create_mutant_python(name, directory)
            for failure in run_gate("--subject", python, cwd=Path(directory), k="").report[
                "failures"
            ]:
                print(f"  {failure['check']}: {failure['when']}")
