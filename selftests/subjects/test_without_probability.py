"""On a release without `probability=True`, probabilities are still checked."""

import sys

import pytest

from selftests.helpers import ROOT, run_cli, run_gate
from selftests.mutants.planting import create_mutant_python
from svc_conformance.errors import InconclusiveError
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

pytestmark = pytest.mark.slow
PORT_SOURCE = """
OUTPUTS = ["predict", "proba"]
def evaluate(model, queries):
    return {"predict": model.predict(queries)}
"""
# Only the interpreter of the self-tests loses the parameter, and no environment that they build.
CONDITIONAL_REMOVAL = f"""
import sys
if sys.executable == {sys.executable!r}:
    from selftests.mutants.harmless import remove_probability
    remove_probability()
"""


def test_gate_conforms_with_calibrated_probabilities_decided(tmp_path):
    python = create_mutant_python("remove_probability", tmp_path)
    result = run_gate("--subject", python, cwd=tmp_path, k="calibrator and ordinary")
    assert result.returncode == 0, result.output
    assert "probability" in result.report["unsupported_checks"]
    assert result.report["checks"]["calibrator-proba"]["decided"] > 0


def test_saved_failure_that_needs_the_parameter_does_not_pass(tmp_path):
    python = create_mutant_python("remove_probability", tmp_path)
    failure = ROOT / "selftests/released/gate/4746b5c/negate_platt_slope.json"
    result = run_cli("replay", failure, "--subject", python, cwd=tmp_path)
    assert (result.returncode, "unsupported" in result.output) == (2, True), result.output


def install_start_up_hook(source, directory, monkeypatch):
    (directory / "sitecustomize.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", f"{directory}:{ROOT}")
    (directory / "port.py").write_text(PORT_SOURCE)


@pytest.mark.network
def test_port_with_probabilities_moves_to_a_release_that_fits_them(tmp_path, monkeypatch):
    install_start_up_hook(CONDITIONAL_REMOVAL, tmp_path, monkeypatch)
    for fits_models in (True, False):
        with Subject.connect(launch_subject(str(tmp_path / "port.py")), fits_models) as subject:
            assert ("proba" in subject.profile.features) == fits_models


@pytest.mark.network
def test_port_is_refused_if_its_probabilities_cannot_be_checked(tmp_path, monkeypatch):
    source = CONDITIONAL_REMOVAL.replace("if sys.executable ==", "if")
    install_start_up_hook(source, tmp_path, monkeypatch)
    with pytest.raises(InconclusiveError, match=r"scikit-learn<1\.11"):
        Subject.connect(launch_subject(str(tmp_path / "port.py")))
