"""A wheel and a git URL each install a working command and a single top-level package."""

import shutil
import sys
import sysconfig
import tomllib
import zipfile

import pytest
from uv import find_uv_bin

from selftests.helpers import ROOT, SMALL_SELECTION, copy_checkout, run_command, run_gate

UV = find_uv_bin()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


@pytest.fixture(scope="module")
def project_copy(tmp_path_factory):
    """Return a clean copy of the repository: a stale build directory would ship deleted files."""
    return copy_checkout(tmp_path_factory.mktemp("source") / "project")


def install_requirement(requirement, directory):
    """Install `requirement` under `directory`, without its dependencies.

    Return the environment variables that put it on the import path, and the path of the
    `svc-conformance` command.
    """
    target = directory / "site"
    arguments = ["--python", sys.executable, "--no-deps", "--target", target, requirement]
    result = run_command(UV, "pip", "install", *arguments, cwd=directory)
    assert result.returncode == 0, result.output
    return {"PYTHONPATH": str(target)}, target / "bin/svc-conformance"


@pytest.mark.slow
@pytest.mark.network
def test_wheel_contains_the_package_and_runs_the_gate(project_copy, tmp_path):
    build_result = run_command(
        UV, "build", "--python", sys.executable, "--out-dir", tmp_path, project_copy, cwd=tmp_path
    )
    assert build_result.returncode == 0, build_result.output
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    packaged_names = {name for name in names if ".dist-info/" not in name}
    package = project_copy / "src/svc_conformance"
    package_directories = [
        package,
        *(package / name for name in ("reference", "strategies", "tests")),
    ]
    files = {
        path for directory in package_directories for path in directory.rglob("*") if path.is_file()
    }
    assert packaged_names == {str(path.relative_to(package.parent)) for path in files}

    # A user's project, with pytest settings that would break the gate.
    project = tmp_path / "project"
    project.mkdir()
    (project / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    (project / "conftest.py").write_text("raise SystemExit('the wrong conftest')")
    env, command = install_requirement(wheel, tmp_path)
    env |= {"PYTEST_ADDOPTS": "--no-such-option", "CI": "1"}
    result = run_command(command, "run", "-k", SMALL_SELECTION, cwd=project, env=env)
    assert result.returncode == 0, result.output
    assert str(tmp_path / "site") in result.output
    assert {path.name for path in project.iterdir()} == {"pytest.ini", "conftest.py"}
    wheel_checks = run_gate(cwd=tmp_path, env=env).report["checks"]
    assert wheel_checks == run_gate(cwd=tmp_path).report["checks"]


def resolve_distribution_names(requirements, python_version, directory):
    """Return the names of the distributions that `requirements` resolve to on `python_version`."""
    (directory / "requirements.in").write_text("\n".join(requirements))
    options = ["--python", sys.executable, "--python-version", python_version]
    options += ["--no-header", "--no-annotate"]
    result = run_command(UV, "pip", "compile", "requirements.in", *options, cwd=directory)
    assert result.returncode == 0, result.output
    return {line.partition("==")[0] for line in result.stdout.splitlines()}


@pytest.mark.network
@pytest.mark.parametrize("python_version", ["3.14", "3.15"])
def test_install_without_extras_resolves_without_pyarrow(python_version, tmp_path):
    names = resolve_distribution_names(PROJECT["dependencies"], python_version, tmp_path)
    assert {"pandas", "scikit-learn"} <= names
    assert "pyarrow" not in names


@pytest.mark.network
@pytest.mark.parametrize("python_version", ["3.14", "3.15"])
def test_every_extra_resolves(python_version, tmp_path):
    extras = PROJECT["optional-dependencies"].values()
    requirements = [text for extra in extras for text in extra if "svc-conformance" not in text]
    assert {"pyarrow", "m2cgen"} <= resolve_distribution_names(
        requirements, python_version, tmp_path
    )


def create_git_repository(directory):
    author_options = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", "all"]):
        run_command("git", *author_options, *arguments, cwd=directory)


@pytest.mark.slow
@pytest.mark.network
def test_install_from_a_git_url_runs_the_gate(project_copy, tmp_path):
    create_git_repository(project_copy)
    env, command = install_requirement(f"git+{project_copy.as_uri()}", tmp_path)
    shutil.rmtree(project_copy / ".git")
    result = run_command(
        command, "run", "-k", f"({SMALL_SELECTION}) or witness", cwd=tmp_path, env=env
    )
    assert result.returncode == 0, result.output
    assert str(tmp_path / "site") in result.output


@pytest.mark.slow
@pytest.mark.network
def test_editable_clone_without_symlinks_runs_the_gate(project_copy, tmp_path):
    origin = shutil.copytree(project_copy, tmp_path / "origin", symlinks=True)
    clone = tmp_path / "clone"
    create_git_repository(origin)
    run_command("git", "clone", "-c", "core.symlinks=false", origin, clone, cwd=tmp_path)
    assert (clone / "src/svc_conformance/tests").is_file()

    # A path in a .pth file exposes this environment's packages, but not its editable install.
    run_command(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    python = tmp_path / "env/bin/python"
    result = run_command(
        UV, "pip", "install", "--python", python, "--no-deps", "-e", clone, cwd=tmp_path
    )
    assert result.returncode == 0, result.output
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "shared.pth").write_text(sysconfig.get_path("purelib"))

    cli_result = run_command(
        python.with_name("svc-conformance"), "run", "-n", "0", "-k", SMALL_SELECTION, cwd=tmp_path
    )
    pytest_result = run_command(python, "-m", "pytest", "-k", SMALL_SELECTION, cwd=clone)
    for result in (cli_result, pytest_result):
        assert result.returncode == 0, result.output
        assert f"rootdir: {clone}" in result.output
        assert ": conforms" in result.output


@pytest.mark.slow
@pytest.mark.network
def test_gate_runs_with_hypothesis_older_than_declared(tmp_path):
    install_requirement("attrs", tmp_path)  # a dependency of Hypothesis 6.131.0
    env, _ = install_requirement("hypothesis==6.131.0", tmp_path)
    result = run_gate(cwd=tmp_path, env=env)
    assert result.returncode == 0, result.output
    assert result.report["suite"]["hypothesis"] == "6.131.0"
