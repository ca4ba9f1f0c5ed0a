"""Subjects get an environment in which they work, regardless of the suite's environment."""

import sys
from contextlib import closing

import pytest
from packaging.version import Version

from selftests.helpers import run_command, run_gate
from svc_conformance.errors import InconclusiveError
from svc_conformance.subjects import resolution, uv
from svc_conformance.subjects.headers import find_port_python, read_header
from svc_conformance.subjects.resolution import launch_onnx_runtime, launch_subject


def get_versions(process):
    with closing(process):
        return process.handshake()["versions"]


def test_header_ends_at_its_last_terminator(tmp_path):
    lines = ["/// script", "[tool.notes]", 'text = """', "///", '"""', "///", "a comment"]
    (tmp_path / "port.py").write_text("".join(f"# {line}\n" for line in lines))
    assert read_header(tmp_path / "port.py") == {"tool": {"notes": {"text": "///\n"}}}


def test_header_ends_before_an_adjacent_block_of_another_type(tmp_path):
    lines = ["/// script", "dependencies = []", "///", "/// other", "not TOML", "///"]
    (tmp_path / "port.py").write_text("".join(f"# {line}\n" for line in lines))
    assert read_header(tmp_path / "port.py") == {"dependencies": []}


@pytest.mark.parametrize(
    ("requirement", "is_met"), [("numpy>=1", True), ("numpy<1", False), ("not-installed", False)]
)
def test_port_uses_the_current_interpreter_only_if_header_requirements_are_met(
    requirement, is_met, tmp_path, monkeypatch
):
    monkeypatch.setattr("svc_conformance.subjects.headers.build_adapter_python", lambda *_: "built")
    (tmp_path / "port.py").write_text(f'# /// script\n# dependencies = ["{requirement}"]\n# ///\n')
    assert find_port_python(tmp_path / "port.py") == (sys.executable if is_met else "built")


def test_free_threaded_suite_requests_a_build_with_a_gil(monkeypatch):
    assert uv.format_python_request(uv.SUITE_PYTHON) == sys.executable
    monkeypatch.setattr(uv, "IS_FREE_THREADED", True)
    assert uv.format_python_request(uv.SUITE_PYTHON) == f"{uv.SUITE_PYTHON}+gil"
    assert uv.format_python_request(Version("3.11")) == "3.11"


@pytest.mark.network
def test_pinned_package_selects_a_python_that_has_its_wheel():
    versions = get_versions(launch_subject("1.4.2", ["numpy==1.24.4"]))
    assert (versions["scikit-learn"], versions["numpy"]) == ("1.4.2", "1.24.4")
    assert Version(versions["python"]) < Version("3.12")


@pytest.mark.network
def test_python_version_selects_the_python_of_a_release():
    versions = get_versions(launch_subject("1.7.2", ["cloudpickle"], python_version="3.11.9"))
    assert versions["python"].startswith("3.11.")
    with pytest.raises(InconclusiveError, match=r"1\.7\.2 has no wheel for Python 3\.8"):
        launch_subject("1.7.2", python_version="3.8")


def test_malformed_python_version_is_rejected():
    with pytest.raises(InconclusiveError, match="'pypy' is not a Python version"):
        launch_subject("1.7.2", python_version="pypy")


@pytest.mark.network
def test_onnx_runtime_is_built_if_this_environment_lacks_a_module(tmp_path, monkeypatch):
    modules = resolution.ONNX_RUNTIME_MODULES
    monkeypatch.setattr(resolution, "ONNX_RUNTIME_MODULES", (*modules, "not_installed"))
    with closing(launch_onnx_runtime()) as process:
        result = run_command(process.command[0], "-c", f"import {', '.join(modules)}", cwd=tmp_path)
    assert result.returncode == 0, result.output


@pytest.mark.slow
@pytest.mark.network
def test_sklearnex_run_is_conclusive(tmp_path):
    result = run_gate("--subject", "sklearnex", cwd=tmp_path, k="binary and ordinary and linear")
    assert result.returncode in (0, 1), result.output
    assert result.report["checks"]["binary"]["decided"] > 0
