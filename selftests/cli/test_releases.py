"""Real releases as subjects: their environments, `matrix` and `bisect`."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from selftests.helpers import assert_rejected, build_case, get_release_python, run_cli, run_gate
from svc_conformance.checks.known import DEFECTS
from svc_conformance.engine.drift import SubjectPair, draw_drift_cases
from svc_conformance.engine.runner import run_case
from svc_conformance.strategies.families import load_families
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

MEMORY_MAP_WITNESS = DEFECTS["memory-mapped-probability"].witness_path


def build_unreachable_index_env():
    """Return environment variables that point uv at a local port that has just been closed."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return {"UV_DEFAULT_INDEX": f"http://127.0.0.1:{server.getsockname()[1]}/simple"}


@pytest.mark.slow
@pytest.mark.network
def test_old_ovr_formula_fails_and_its_script_runs_on_that_release(tmp_path):
    python = get_release_python("0.20.4")
    result = run_gate("--subject", "0.20.4", cwd=tmp_path)
    assert result.returncode == 1
    assert "break-ties" in result.report["unsupported_checks"]
    script = next(tmp_path.glob("failures/one-vs-rest-*.py"))
    assert b"off by" in subprocess.run([python, script], capture_output=True).stderr
    assert run_cli("replay", "failures", cwd=tmp_path).returncode == 0


@pytest.mark.slow
@pytest.mark.network
def test_unavailable_releases_are_rejected(tmp_path):
    empty_cache_env = {"SVC_CONFORMANCE_CACHE": str(tmp_path / "cache")}
    offline_result = run_gate(
        "--subject", "1.8.0", cwd=tmp_path, env=empty_cache_env | build_unreachable_index_env()
    )
    assert_rejected(offline_result, "package index", "path of an interpreter")
    get_release_python("1.8.0")
    assert_rejected(run_gate("--subject", "1.8.7", cwd=tmp_path), "no release 1.8.7", "1.8.0")
    assert_rejected(run_gate("--subject", "0.17", cwd=tmp_path), "too old")


@pytest.mark.slow
@pytest.mark.network
def test_partial_environment_is_rebuilt_once_concurrently_and_reused_offline(tmp_path):
    get_release_python("1.2.2")
    env = {"SVC_CONFORMANCE_CACHE": str(tmp_path / "cache")}
    partial_environment = tmp_path / "cache/scikit-learn-1.2.2/bin"
    partial_environment.mkdir(parents=True)
    (partial_environment / "python").write_text("cut short")

    def run_replay(extra_env):
        return run_cli(
            "replay", MEMORY_MAP_WITNESS, "--subject", "1.2.2", cwd=tmp_path, env=env | extra_env
        )

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run_replay, [{}, {}]))
    assert [result.returncode for result in results] == [0, 0], results[0].output
    assert sum("building" in result.stderr for result in results) == 1
    assert run_replay(build_unreachable_index_env()).returncode == 0


@pytest.mark.slow
@pytest.mark.network
def test_bisect_finds_the_first_release_with_a_defect(tmp_path):
    versions = ["1.2.2", "1.3.0", "1.8.0"]
    for version in versions:
        get_release_python(version)
    result = run_cli("bisect", MEMORY_MAP_WITNESS, "--releases", *versions, cwd=tmp_path)
    assert result.returncode == 0, result.output
    assert "occurs on: 1.3.0, 1.8.0" in result.stdout
    assert "begins after 1.2.2, by 1.3.0" in result.stdout


@pytest.mark.slow
@pytest.mark.network
def test_bisect_runs_minor_releases_then_patches_at_each_transition(tmp_path):
    get_release_python("1.2.2")
    result = run_cli("bisect", DEFECTS["infinite-c"].witness_path, cwd=tmp_path)
    assert result.returncode == 0, result.output
    assert "begins after 1.1.3, by 1.2.0" in result.stdout
    assert "ends after 1.5.1, by 1.5.2" in result.stdout
    assert "1.3.1" not in result.stdout


@pytest.mark.slow
@pytest.mark.network
def test_release_shadowed_by_pythonpath_is_rejected(tmp_path):
    get_release_python("1.8.0")
    (tmp_path / "sitecustomize.py").write_text("import sklearn; sklearn.__version__ = '1.7.0'")
    result = run_gate("--subject", "1.8.0", cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})
    assert_rejected(result, "imports 1.7.0 instead")


@pytest.mark.slow
@pytest.mark.network
def test_seeded_probabilities_drift_from_0_22_to_0_23():
    old_python, new_python = (
        str(get_release_python(version)) for version in ("0.22.2.post1", "0.23.2")
    )
    cases = draw_drift_cases([load_families()["real_data"]], 0, "quick")
    cases += draw_drift_cases([load_families()["ordinary"]], 0, "quick")
    with (
        Subject.connect(launch_subject(old_python)) as old_subject,
        Subject.connect(launch_subject(new_python)) as new_subject,
    ):
        drift = {
            difference.method: difference
            for difference in SubjectPair(old_subject, new_subject).compare_cases(cases)
        }
    assert drift["proba"].verdict == "changed"
    assert ").predict_proba([[" in drift["proba"].detail


@pytest.mark.slow
@pytest.mark.network
def test_matrix_reports_the_saved_model_that_raises(tmp_path):
    get_release_python("1.8.0")
    get_release_python("1.9.1")
    arguments = ["-k", "ties or witness", "--report=m.json", "--report=m.html"]
    result = run_cli("matrix", "1.8.0", "1.9.1", *arguments, cwd=tmp_path)
    assert result.returncode == 0, result.output
    (step,) = json.loads((tmp_path / "m.json").read_text())["steps"]
    saved_model_verdicts = {
        difference["method"]: difference["verdict"] for difference in step["saved_models"]
    }
    assert saved_model_verdicts.pop("sparse SVC") == "raises"
    assert set(saved_model_verdicts.values()) <= {"identical", "rounding"}
    assert step["defects_gained"] == ["numeric-string-class-weight"]
    assert "saved sparse SVC" in result.stdout
    assert "saved sparse SVC" in (tmp_path / "m.html").read_text()


def test_keyword_expression_selects_drift_cases():
    cases = draw_drift_cases(load_families().values(), 0, "quick", "NuSVC and poly and not sparse")
    assert {(case.estimator, case.kernel, case.is_sparse()) for case in cases} == {
        ("NuSVC", "poly", False)
    }


@pytest.mark.slow
@pytest.mark.network
def test_matrix_reports_the_defect_introduced_in_1_3(tmp_path):
    get_release_python("1.2.2")
    result = run_cli("matrix", "1.2.2", "1.3.2", "-k", "witness", cwd=tmp_path)
    assert result.returncode == 0, result.output
    assert "known defects gained: memory-mapped-probability\n" in result.stdout


@pytest.mark.slow
@pytest.mark.network
def test_thread_probe_has_no_side_effects_on_an_old_release():
    rows = [[0, 0.5], [1, 2.5]]
    threaded_case = build_case(
        rows, [0, 1], rows, forms={"queries": ("as_mixed_pandas",)}, probes=("threads", "cloned")
    )
    with Subject.connect(launch_subject(str(get_release_python("1.0.2")))) as subject:
        assert not run_case(subject, threaded_case).get_failures()
