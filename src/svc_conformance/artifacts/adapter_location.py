"""Script code that locates the user's adapter, even after the project directory has moved."""

import ast
import os
import re
from pathlib import Path

PATHS_STATEMENT = re.compile(r"(?m)^ADAPTER_PATHS = \[(['\"].*['\"])\]$")
LOOKUP = """\
adapter_path = next(filter(os.path.isfile, ADAPTER_PATHS), None)
if adapter_path is None:
    print('No adapter at %s: edit ADAPTER_PATHS in this script' % ' or '.join(ADAPTER_PATHS))
    sys.exit(2)
adapter_path = os.path.abspath(adapter_path)
sys.path.append(os.path.dirname(adapter_path))"""


def render_adapter_lookup(adapter: Path) -> tuple[tuple[str, str], ...]:
    """Return the (name, source) definitions that set a script's `adapter_path` to `adapter`.

    `make_adapter_path_relative` rewrites the path when the script is saved.
    """
    lookup = f"ADAPTER_PATHS = [{str(adapter)!r}]\n{LOOKUP}"
    return ("os", "import os"), ("sys", "import sys"), ("adapter_path", lookup)


def make_adapter_path_relative(script: str, script_directory: Path) -> str:
    """Return `script` with two relative adapter paths in place of its absolute one.

    The script first tries the path relative to `script_directory`, then the path relative to the
    working directory. The second stays absolute if the adapter is outside that directory.
    """

    def render_paths(match: re.Match[str]) -> str:
        original_path = Path(ast.literal_eval(match[1]))
        working_directory = Path.cwd().resolve()
        adapter = original_path.parent.resolve() / original_path.name
        try:
            relative_path = Path(os.path.relpath(adapter, script_directory.resolve()))
        except ValueError:  # on Windows, no relative path leads to another drive
            relative_path = adapter
        if adapter.is_relative_to(working_directory):
            adapter = adapter.relative_to(working_directory)
        return (
            "script_directory = os.path.dirname(os.path.realpath(sys.argv[0]))\n"
            f"ADAPTER_PATHS = [os.path.join(script_directory, {relative_path.as_posix()!r}), "
            f"{adapter.as_posix()!r}]"
        )

    return PATHS_STATEMENT.sub(render_paths, script, count=1)
