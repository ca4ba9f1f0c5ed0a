"""`--accept`: accepted failures do not fail the run, and mask no other failure."""

import json
import shutil

import pytest

from selftests.helpers import ROOT, assert_rejected, run_cli, run_gate

pytestmark = pytest.mark.slow

SELECTION = "test_binary and (ordinary or ties or clusters) and dense"
PORT = """
OUTPUTS = ["ovo"]

def evaluate(model, queries):
    model.decision_function_shape = "ovo"
    d = model.decision_function(queries)
    return {{"ovo": {}}}
"""
RBF = "model.kernel == 'rbf'"
TINY_ERROR = f"d + 1e-9 * ({RBF})"
# No condition on a case describes these models, so the saved fault has none.
SCATTERED = "(len(model.support_) % 3 == 0)"


def run_port(directory, expression, *arguments):
    """Run the gate in `directory` with `arguments`, on a port that returns `expression`.

    In `expression`, `d` is the array of correct decision values.
    """
    (directory / "port.py").write_text(PORT.format(expression))
    return run_gate("--subject", "port.py", *arguments, cwd=directory, k=SELECTION)


def run_offset_port(directory, condition, *arguments):
    """Call `run_port` with a port that adds 0.01 for the models that satisfy `condition`."""
    return run_port(directory, f"d + 0.01 * ({condition})", *arguments)


def save_fault(directory, expression):
    assert run_port(directory, expression).returncode == 1
    return directory / "failures"


@pytest.fixture(scope="module")
def tiny_error(tmp_path_factory):
    return save_fault(tmp_path_factory.mktemp("tiny"), TINY_ERROR)


@pytest.fixture(scope="module")
def scattered_error(tmp_path_factory):
    return save_fault(tmp_path_factory.mktemp("scattered"), f"d * (1 + 1e-7 * {SCATTERED})")


@pytest.fixture(scope="module")
def rbf_error(tmp_path_factory):
    return save_fault(tmp_path_factory.mktemp("rbf"), f"d + 0.01 * ({RBF})")


@pytest.fixture
def accept_directory(rbf_error, tmp_path):
    """A copy of `rbf_error` that a test may modify."""
    return shutil.copytree(rbf_error, tmp_path / "accepted")


def test_accepted_fault_passes_on_another_seed(tmp_path, accept_directory):
    process = run_offset_port(tmp_path, RBF, "--accept", accept_directory, "--seed", 1)
    assert process.returncode == 0, process.output
    assert "; accepted failures that still fail: 1" in process.stdout
    assert process.report["checks"]["binary"]["failed"]
    assert not (tmp_path / "failures").exists()


def test_fixed_fault_is_listed_as_passing(tmp_path, accept_directory):
    process = run_offset_port(tmp_path, "False", "--accept", accept_directory)
    assert process.returncode == 0, process.output
    assert (
        f"accepted failures that now pass: {next(accept_directory.glob('*.json'))}"
        in process.stdout
    )


def test_new_fault_is_saved_outside_the_accepted_files(tmp_path, accept_directory):
    original_files = sorted(accept_directory.glob("*.json"))
    condition = f"{RBF} or model.kernel == 'poly'"
    process = run_offset_port(
        tmp_path, condition, "--accept", accept_directory, "--failures", accept_directory
    )
    (fault,) = process.report["failures"]
    assert process.returncode == 1
    assert "poly" in fault["traits"]
    assert fault["path"].startswith(str(accept_directory / "new"))
    assert sorted(accept_directory.glob("*.json")) == original_files


def test_higher_failure_rate_on_another_seed_is_a_new_fault(tmp_path, accept_directory):
    for path in accept_directory.glob("*.accept"):
        record = json.loads(path.read_text())
        for scope in record["scopes"]:
            scope.update(conditions=[], counts={"in all": [1, 60]})
        path.write_text(json.dumps(record))
    process = run_offset_port(tmp_path, "True", "--accept", accept_directory, "--seed", 1)
    assert process.returncode == 1, process.output
    assert "FAILED binary   more often than" in process.stdout


def test_file_without_record_accepts_only_similar_cases(tmp_path, accept_directory):
    for path in accept_directory.glob("*.accept"):
        path.unlink()
    process = run_offset_port(
        tmp_path, f"{RBF} or model.kernel == 'poly'", "--accept", accept_directory
    )
    (fault,) = process.report["failures"]
    assert "poly" in fault["traits"]


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_unchanged_fault_is_accepted(tmp_path, scattered_error, seed):
    expression = f"d * (1 + 1e-7 * {SCATTERED})"
    process = run_port(tmp_path, expression, "--accept", scattered_error, "--seed", seed)
    assert process.returncode == 0, process.output
    assert process.report["checks"]["binary"]["failed"]


def test_previously_passing_case_is_a_new_fault_even_with_the_accepted_error(
    tmp_path, scattered_error
):
    expression = f"d * (1 + 1e-7 * ({SCATTERED} or len(model.support_) == 4))"
    process = run_port(tmp_path, expression, "--accept", scattered_error)
    assert process.returncode == 1, process.output
    assert "new       a case fails that passed when" in process.stdout
    # Accepting the new failure too makes the run pass again.
    shutil.copytree(scattered_error, tmp_path / "failures", dirs_exist_ok=True)
    assert run_port(tmp_path, expression, "--accept", "failures").returncode == 0


@pytest.mark.parametrize("seed", [0, 1])
def test_negation_of_larger_models_is_a_new_fault(tmp_path, scattered_error, seed):
    expression = f"d * (1 + 1e-7 * {SCATTERED}) * (-1 if len(model.support_) > 9 else 1)"
    process = run_port(tmp_path, expression, "--accept", scattered_error, "--seed", seed)
    assert process.returncode == 1, process.output
    assert "fails" in process.report["accepted"].values()


@pytest.mark.parametrize("seed", [0, 1])
def test_saved_case_with_over_ten_times_its_error_is_not_accepted(tmp_path, tiny_error, seed):
    process = run_port(
        tmp_path, f"-d + 1000 if {RBF} else d", "--accept", tiny_error, "--seed", seed
    )
    assert process.returncode == 1, process.output
    assert set(process.report["accepted"].values()) == {"fails worse"}
    assert "error is now over 10 times larger" in process.stdout


@pytest.mark.parametrize(("factor", "exit_status"), [(0.5, 0), (3, 0), (30, 1)])
def test_recorded_case_is_accepted_only_within_an_order_of_magnitude_of_its_error(
    tmp_path, tiny_error, factor, exit_status
):
    expression = f"d + 1e-9 * ({RBF}) * ({factor} if len(model.support_) > 4 else 1)"
    process = run_port(tmp_path, expression, "--accept", tiny_error)
    assert process.returncode == exit_status, process.output
    assert set(process.report["accepted"].values()) == {"fails"}


def test_failure_file_is_small_and_replay_ignores_its_record(tmp_path, accept_directory):
    (path,) = accept_directory.glob("*.json")
    assert path.stat().st_size < 4000
    assert "scopes" not in json.loads(path.read_text())
    assert path.with_suffix(".accept").is_file()
    process = run_cli("replay", accept_directory, cwd=tmp_path)
    assert process.returncode == 0, process.output
    assert process.stdout.count(": passes on") == 1


@pytest.mark.parametrize("release", ["without-scopes", "with-scopes"])
@pytest.mark.parametrize(
    ("expression", "exit_status"), [(TINY_ERROR, 0), (f"-d + 1000 if {RBF} else d", 1)]
)
def test_files_of_earlier_releases_accept_only_the_same_error(
    tmp_path, release, expression, exit_status
):
    directory = ROOT / "selftests/released/accept" / release
    process = run_port(tmp_path, expression, "--accept", directory)
    assert process.returncode == exit_status, process.output
    assert process.report["checks"]["binary"]["failed"]


def test_truncated_record_is_rejected(tmp_path, accept_directory):
    (path,) = accept_directory.glob("*.accept")
    path.write_text(path.read_text()[:100])
    assert_rejected(
        run_offset_port(tmp_path, RBF, "--accept", accept_directory), path.name, "truncated, or"
    )


def test_missing_directory_is_rejected(tmp_path):
    assert_rejected(run_gate("--accept", "absent", cwd=tmp_path), "absent is not a directory")
