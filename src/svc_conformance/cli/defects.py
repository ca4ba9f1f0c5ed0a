"""The `defects` command, which lists the known defects that the gate excuses."""

from argparse import Namespace

from tabulate import tabulate

from ..checks.known import DEFECTS, Defect


def build_defect_row(defect: Defect) -> tuple[str, str, str, str]:
    """Return the table row of `defect`: (name, affected releases or port, is silent, summary)."""
    releases = ", ".join(sorted(map(str, defect.releases), reverse=True)) or "all"
    scope = f"the port {defect.port}" if defect.port else releases
    return defect.name, scope, "yes" if defect.is_silent else "no", defect.summary


def main(args: Namespace) -> int:
    rows = sorted(map(build_defect_row, DEFECTS.values()))
    headers = ["defect", "releases", "silent", "summary"]
    print(tabulate(rows, headers, tablefmt="plain", disable_numparse=True))
    print("\nsilent: it gives wrong values, and raises no error")
    print("for an example and its script: svc-conformance run --ignore-known -k DEFECT")
    return 0
