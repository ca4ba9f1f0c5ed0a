"""Each layer imports only lower layers, as docs/architecture.md describes."""

import ast
import sys
from importlib.util import resolve_name

import pytest

from selftests.helpers import ROOT, SMALL_SELECTION, run_command

PACKAGE = ROOT / "src/svc_conformance"
TOP_LEVEL_PACKAGES = ("reference", "strategies", "tests")  # those outside src/
# Each may import only those before it.
LAYERS = ["reference", "remote", "case", "errors", "expressions", "solver", "validation"]
LAYERS += ["strategies", "subjects", "checks", "vectors", "tests", "artifacts", "triage", "engine"]
LAYERS += ["pytest_plugin", "models", "explain", "cli"]
# The layers that import no other layer, and the libraries that each must not import either.
STANDALONE_LAYERS = {
    "reference": {"sklearn", "hypothesis", "pytest"},
    "remote": {"hypothesis", "pytest"},
}
# A pytest plugin that prints, in the controller only, whether NumPy was imported.
NUMPY_REPORTER = """
import sys

def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        print("controller imported numpy:", "numpy" in sys.modules)
"""


def parse_modules(layer):
    """Yield the package name and the syntax tree of each file of `layer`."""
    parent = ROOT if layer in TOP_LEVEL_PACKAGES else PACKAGE
    for path in [*(parent / layer).rglob("*.py"), *parent.glob(f"{layer}.py")]:
        package = ".".join([PACKAGE.name, *path.relative_to(parent).parent.parts])
        yield package, ast.parse(path.read_text("utf-8"))


def find_imports(layer, top_level_only=False):
    """Return the absolute dotted names that the files of `layer` import."""
    names = set()
    for package, tree in parse_modules(layer):
        for node in tree.body if top_level_only else ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                names.update(f"{module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
    return names


def find_imported_layers(layer):
    names = find_imports(layer)
    return {name.split(".")[1] for name in names if name.startswith("svc_conformance.")}


def list_loaded_modules(code, directory):
    """Return the keys of `sys.modules` after a new interpreter has run `code`."""
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    process = run_command(sys.executable, "-c", script, cwd=directory)
    assert process.returncode == 0, process.output
    return process.stdout.split()


def test_every_package_and_module_belongs_to_a_layer():
    entries = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("[a-z]*.py")}
    assert {name.removesuffix(".py") for name in entries} | {*TOP_LEVEL_PACKAGES} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_no_higher_layer(layer):
    assert list(parse_modules(layer))
    assert find_imported_layers(layer) <= {"__version__", *LAYERS[: LAYERS.index(layer) + 1]}


@pytest.mark.parametrize("layer", STANDALONE_LAYERS)
def test_standalone_layer_imports_no_other_layer_or_test_library(layer):
    libraries = {name.split(".")[0] for name in find_imports(layer)}
    assert libraries
    assert not libraries & STANDALONE_LAYERS[layer]
    assert find_imported_layers(layer) <= {layer}


@pytest.mark.parametrize("layer", ["engine", "triage"])
def test_layer_does_not_import_pytest(layer):
    libraries = {name.split(".")[0] for name in find_imports(layer)}
    assert libraries
    assert not libraries & {"pytest", "_pytest", "xdist"}


@pytest.mark.slow
def test_engine_and_triage_can_be_imported_without_pytest(tmp_path):
    """pytest is blocked, since SciPy imports it through `numpy.testing` if it is installed."""
    modules = [
        f"svc_conformance.{layer}.{path.stem}"
        for layer in ("engine", "triage")
        for path in (PACKAGE / layer).glob("[a-z]*.py")
    ]
    code = f"import sys\nsys.modules['pytest'] = None\nimport {', '.join(modules)}"
    assert "svc_conformance.engine.search" in list_loaded_modules(code, tmp_path)


def test_only_the_subject_imports_scikit_learn(tmp_path):
    """Outside `subjects`, only functions whose source is sent to a subject import scikit-learn."""
    for layer in set(LAYERS) - {"subjects"}:
        names = find_imports(layer, top_level_only=True)
        assert not any(name.startswith("sklearn") for name in names), layer
    code = "from svc_conformance.pytest_plugin import worker\nworker.load_properties()"
    loaded_modules = list_loaded_modules(code, tmp_path)
    assert "svc_conformance.tests.test_decisions" in loaded_modules
    assert "sklearn" not in loaded_modules


@pytest.mark.slow
def test_controller_of_a_passing_run_does_not_import_numpy(tmp_path):
    (tmp_path / "numpy_reporter.py").write_text(NUMPY_REPORTER)
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-p", "numpy_reporter"]
    arguments = ["-n", "1", "-k", SMALL_SELECTION, f"--failures={tmp_path / 'failures'}"]
    process = run_command(*command, *arguments, cwd=ROOT, env={"PYTHONPATH": str(tmp_path)})
    assert process.returncode == 0, process.output
    assert "controller imported numpy: False" in process.stdout
