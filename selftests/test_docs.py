"""The examples in the docs run, and their lists match the code."""

import doctest
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
import yaml
from uv import find_uv_bin

from selftests.helpers import (
    ROOT,
    SMALL_SELECTION,
    copy_checkout,
    get_release_python,
    run_cli,
    run_command,
    run_gate,
)
from svc_conformance.checks.registry import load_properties
from svc_conformance.cli.main import build_parser
from svc_conformance.models.project import read_tool_table
from svc_conformance.strategies.families import load_families

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CREATE_PROJECT_SCRIPT = """
import joblib, scipy.sparse
from sklearn.datasets import load_iris
from sklearn.svm import SVC

X, y = load_iris(return_X_y=True)
joblib.dump(SVC(probability=True, random_state=0).fit(X, y), "churn.joblib")
joblib.dump(SVC().fit(scipy.sparse.csr_matrix(X), y), "topics.joblib")
with open("pyproject.toml", "w") as project:
    for name in ("churn", "topics"):
        print("[[tool.svc-conformance.models]]", f"path = '{name}.joblib'", sep="\\n", file=project)
"""


def read_page(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def extract_code_blocks(page, language):
    """Return the source of each fenced code block of `language` in `page`, a file in docs/."""
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", read_page(page))


def test_decision_function_examples_pass_as_doctests():
    result = doctest.testfile(str(ROOT / "docs/decision-functions.md"), False, encoding="utf-8")
    assert result.attempted > 15
    assert not result.failed


@pytest.mark.slow
def test_custom_property_runs_without_the_plugin(tmp_path):
    source = extract_code_blocks("strategies.md", "python")[0]
    for test_source, exit_status in [(source, 0), (source.replace("- value", "- value - 1e-9"), 1)]:
        (tmp_path / "test_mine.py").write_text(test_source)
        result = run_command(
            sys.executable, "-m", "pytest", "--disable-plugin-autoload", cwd=tmp_path
        )
        assert result.returncode == exit_status, result.output


@pytest.mark.slow
def test_custom_family_runs_from_a_file_and_from_the_checkout(tmp_path):
    _, source = extract_code_blocks("strategies.md", "python")
    (command,) = extract_code_blocks("strategies.md", "console")
    (tmp_path / "my_families.py").write_text(source)
    result = run_cli(*shlex.split(command)[1:], "-n", "0", cwd=tmp_path)
    assert re.search(r"conforms \(\d{3} distinct cases", result.output), result.output
    assert result.returncode == 0

    checkout = copy_checkout(tmp_path / "copy")
    (checkout / "strategies/heavy.py").write_text(source)
    result = run_command(sys.executable, "-m", "pytest", "-k", "heavy_tailed and rbf", cwd=checkout)
    assert re.search(r"conforms \(\d{2} distinct cases", result.output), result.output


@pytest.mark.slow
def test_failure_reproduction_commands_run_offline(tmp_path):
    offline_env = {"UV_OFFLINE": "1", "SVC_CONFORMANCE_CACHE": str(tmp_path / "cache")}
    for line in extract_code_blocks("failures.md", "console")[0].splitlines():
        result = run_cli(*shlex.split(line, comments=True)[1:], cwd=tmp_path, env=offline_env)
        assert result.returncode == int(line[-1]), result.output
        assert "FAILED" in result.stdout


@pytest.mark.slow
def test_readme_failure_matches_the_command_output(tmp_path):
    def strip_versions_and_digests(output):
        return re.sub(r"scikit-learn \S+|-\w+\.json", "", output)

    example = r"(?s)A failure, from `svc-conformance (.*?)`.*?```\n(.*?)```"
    command, documented_output = re.search(example, read_page("../README.md")).groups()
    result = run_cli(*shlex.split(command), cwd=tmp_path)
    assert result.returncode == 1
    assert strip_versions_and_digests(documented_output) in strip_versions_and_digests(
        result.stdout
    )


@pytest.mark.slow
def test_documented_adapter_conforms(tmp_path):
    (tmp_path / "my_port.py").write_text(extract_code_blocks("ports.md", "python")[0])
    result = run_gate("--subject", "my_port.py", cwd=tmp_path, k="")
    assert result.returncode == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_link_targets_exist(page):
    content = page.read_text("utf-8")
    for line in re.findall(r"(?m)^svc-conformance (\w.*)$", content):
        args, unknown_arguments = build_parser().parse_known_args(shlex.split(line, comments=True))
        assert args.command == "run" or not unknown_arguments
    for target in re.findall(r"\]\((?!http)([^)#]+)", content):
        assert (page.parent / target).exists()


def read_ci_steps():
    return yaml.safe_load(extract_code_blocks("releases.md", "yaml")[0])


def test_ci_recipe_uploads_no_user_data():
    steps = read_ci_steps()
    (command,) = [step["run"] for step in steps if step.get("run", "").startswith("svc-")]
    args = build_parser().parse_args(shlex.split(command)[1:])
    assert set(steps[-1]["with"]["path"].split()) <= set(args.report)


def commit_files(repository):
    """Commit all files in the directory `repository`, initialising a git repository if needed."""
    identity = "-c user.name=test -c user.email=test@example.invalid"
    command = f"git init -q && git add . && git {identity} commit -qm test"
    result = run_command("sh", "-c", command, cwd=repository)
    assert result.returncode == 0, result.output


@pytest.mark.slow
@pytest.mark.network
def test_ci_recipe_fails_on_the_documented_version_upgrade(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    training = run_command(get_release_python("1.8.0"), "-c", CREATE_PROJECT_SCRIPT, cwd=project)
    assert training.returncode == 0, training.output
    (project / ".python-version").write_text("3.14\n")
    (project / "requirements.txt").write_text("scikit-learn==1.8.0\n")
    commit_files(project)
    run_command("git", "update-ref", "refs/remotes/origin/main", "HEAD", cwd=project)
    (project / "requirements.txt").write_text("scikit-learn==1.10.0\n")
    commit_files(copy_checkout(tmp_path / "suite"))

    # The commands run unchanged. This wrapper only narrows the gates, which would take minutes.
    wrapper = tmp_path / "wrapper/svc-conformance"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\nexec "$UV_TOOL_BIN_DIR/svc-conformance" "$@" -k "{SMALL_SELECTION}"\n'
    )
    wrapper.chmod(0o755)
    env = {
        "PATH": f"{wrapper.parent}:{Path(find_uv_bin()).parent}:{os.environ['PATH']}",
        "SUITE": (tmp_path / "suite").as_uri(),
        "GITHUB_BASE_REF": "main",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "UV_TOOL_DIR": str(tmp_path / "tools"),
        "UV_TOOL_BIN_DIR": str(tmp_path / "bin"),
        "UV_PYTHON": sys.executable,
        "PYTEST_XDIST_AUTO_NUM_WORKERS": "1",
    }
    steps = read_ci_steps()
    for command in [step["run"] for step in steps if "run" in step]:
        result = run_command("bash", "-ec", command, cwd=project, env=env)
        is_matrix = command.startswith("svc-conformance matrix")
        assert result.returncode == int(is_matrix), result.output
        if is_matrix:
            output = re.sub(r" at (old|new)\b|\(\S+ distinct cases\)", "", result.stdout)
    documented_output = extract_code_blocks("releases.md", "text")[0]
    assert output.startswith(re.sub(r"\(\S+ distinct cases\)", "", documented_output)), output
    assert (tmp_path / "summary").read_text().startswith("## svc-conformance: NO-GO")
    assert (project / steps[-1]["with"]["path"]).is_file()


def test_documented_model_tables_decode(tmp_path):
    (tmp_path / "pyproject.toml").write_text(extract_code_blocks("saved-models.md", "toml")[0])
    first, second = read_tool_table(tmp_path / "pyproject.toml").models
    assert (first.drop_columns, second.packages) == (["churned"], ["imbalanced-learn"])


def test_every_check_and_family_is_documented():
    assert all(
        f"`{name}`" in read_page("failures.md")
        for name in {property_.check for property_ in load_properties()}
    )
    assert all(f"`{name}`" in read_page("strategies.md") for name in load_families())
