"""The code that runs in a subject compiles on Python 3.6, and has no name conflicts."""

import ast
import json
import os
from collections import defaultdict

import pytest

from selftests.helpers import ROOT, run_command
from svc_conformance.errors import InconclusiveError
from svc_conformance.expressions.extraction import extract_definition, parse_top_level
from svc_conformance.reference.kernels import KERNEL_NAMES
from svc_conformance.remote import adapter
from svc_conformance.subjects.adapters import estimator_shell
from svc_conformance.subjects.environments import build_release_python
from svc_conformance.subjects.session import IMPORTS

SOURCE_DIRECTORY = ROOT / "src"
PACKAGE = SOURCE_DIRECTORY / "svc_conformance"
REMOTE_FILES = sorted((PACKAGE / "remote").rglob("*.py"))
REFERENCE_FILES = [
    *sorted((PACKAGE / "reference").rglob("*.py")),
    PACKAGE / "solver/optimality.py",
    PACKAGE / "solver/calibration.py",
    PACKAGE / "solver/calibrators.py",
]
# The public API, which runs only in the caller's process.
REFERENCE_API_FILES = {PACKAGE / "reference/api.py", PACKAGE / "reference/estimator.py"}
PROPERTY_FILES = sorted((PACKAGE / "tests").glob("test_*.py"))
# The subject imports these as modules, each with its own namespace.
IMPORTED_MODULES = {
    PACKAGE / f"remote/{name}.py"
    for name in (
        "adapter",
        "errors",
        "features",
        "identity",
        "interpreter",
        "locations",
        "protocol",
        "server",
    )
}
# The source of the first argument of these functions is sent to a subject, or put in a script.
EXPRESSION_BUILDERS = {"build_call", "build_remote", "call_remote", "store_remote"}
# Prints the label and the error of each source that does not compile.
COMPILE_SCRIPT = """
import json, sys
assert sys.version_info[:2] == (3, 6), sys.version
with open("sources.json") as file:
    for label, source in json.load(file):
        try:
            compile(source, label, "exec")
        except SyntaxError as error:
            print(label, ascii(error))
"""


def list_functions(path):
    statements = parse_top_level(str(path))
    return [name for name, node in statements.items() if isinstance(node, ast.FunctionDef)]


def list_functions_used_as_values(path):
    """Return the names of the functions in `path` that are referenced other than by a call.

    A function must be passed or stored as a value to be sent to a subject.
    """
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = {node.id for node in nodes if isinstance(node, ast.Name) and node not in callees}
    return [name for name in list_functions(path) if name in names]


def list_builder_arguments(path):
    """Return the names that `path` passes as the first argument of EXPRESSION_BUILDERS."""
    names = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.Call(
                func=ast.Name(id=callee) | ast.Attribute(attr=callee), args=[ast.Name(id=name), *_]
            ) if callee in EXPRESSION_BUILDERS:
                names.append(name)
    return names


def extract_definitions(paths, list_names):
    """Yield (label, name, source) for the names `list_names(path)` of each of `paths`.

    The transitive dependencies of those names are included.
    """
    for path in paths:
        relative_path = path.relative_to(SOURCE_DIRECTORY)
        package = ".".join(relative_path.parent.parts)
        for root_name in list_names(path):
            for name, source in extract_definition(root_name, str(path), package):
                yield f"{name} (for {root_name} in {relative_path})", name, source


def extract_sendable_definitions():
    """Yield (label, name, source) for each definition that may be sent to a subject or script."""
    remote_files = [path for path in REMOTE_FILES if path not in IMPORTED_MODULES]
    yield from extract_definitions(remote_files, list_functions)
    yield from extract_definitions(PROPERTY_FILES, list_functions_used_as_values)
    all_files = sorted(PACKAGE.rglob("*.py", recurse_symlinks=True))
    yield from extract_definitions(all_files, list_builder_arguments)
    reference_files = [path for path in REFERENCE_FILES if path not in REFERENCE_API_FILES]
    yield from extract_definitions(reference_files, list_functions)


@pytest.fixture
def python_3_6():
    try:
        return build_release_python("0.19.2", python_version="3.6")
    except InconclusiveError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.mark.slow
@pytest.mark.network
def test_remote_files_and_extracted_definitions_compile_on_python_3_6(python_3_6, tmp_path):
    label_by_source = {path.read_text("utf-8"): str(path) for path in REMOTE_FILES}
    definitions = [
        *extract_definitions([*REMOTE_FILES, *REFERENCE_FILES], list_functions),
        *extract_sendable_definitions(),
    ]
    label_by_source |= {source: label for label, _, source in definitions}
    assert len(label_by_source) > 200
    # `ast.parse(feature_version=(3, 6))` accepts this, so it shows that the check is stricter.
    label_by_source["def f(x): return 1, *x"] = "control"
    sources = [(label, source) for source, label in label_by_source.items()]
    (tmp_path / "sources.json").write_text(json.dumps(sources))
    result = run_command(python_3_6, "-c", COMPILE_SCRIPT, cwd=tmp_path)
    assert result.returncode == 0, result.output
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["control"], result.stdout


def test_remote_definitions_have_no_name_conflicts():
    labels = defaultdict(dict, {name: {source: "IMPORTS"} for name, source in IMPORTS.items()})
    for label, name, source in extract_sendable_definitions():
        labels[name].setdefault(source, label)
    assert len(labels) > 200
    conflicts = [list(by_source.values()) for by_source in labels.values() if len(by_source) > 1]
    assert conflicts == []


def test_no_remote_definition_passes_strict_to_zip_or_map():
    """`strict=` compiles on Python 3.6 but raises TypeError, and ruff's autofix inserts it."""
    labels = [label for label, _, source in extract_sendable_definitions() if "strict=" in source]
    assert labels == []


@pytest.mark.parametrize("module", [adapter, estimator_shell], ids=lambda module: module.__name__)
def test_adapter_kernel_list_equals_the_reference_kernel_names(module):
    assert tuple(module.KERNELS) == KERNEL_NAMES
