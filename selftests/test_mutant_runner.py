"""The mutant runner reports an intended fault as detected, and a broken mutant as an error."""

from collections import Counter

import numpy as np
import pytest

from selftests.mutants.runner import BrokenMutantError, GateCase, MutantHost, find_catch
from svc_conformance.case import Case
from svc_conformance.engine.runner import list_case_properties

pytestmark = pytest.mark.slow

# Each statement runs at the start of `predict`, in a mutant that is named by its key.
STATEMENTS = {
    "name_error": "undefined_name",
    "import_error": "import undefined_module",
    "attribute_error": "model.undefined_attribute",
    "explicit_raise": "raise RuntimeError('injected')",
    "crash": "import ctypes; ctypes.string_at(0)",
    "wrong_labels": "return 1 - original(model, X)",
}
MUTANT_TEMPLATE = """
@mutant
def {name}():
    @wrap_function(BaseSVC, "predict")
    def wrap_predict(original, model, X):
        {statement}
"""
SETUP_SOURCE = """
from sklearn.svm._base import BaseSVC
from selftests.mutants.kit import wrap_function, mutant

@mutant
def planting_error():
    BaseSVC.undefined_method
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    source = SETUP_SOURCE + "".join(
        MUTANT_TEMPLATE.format(name=name, statement=statement)
        for name, statement in STATEMENTS.items()
    )
    host = MutantHost(tmp_path_factory.mktemp("host"), source)
    yield host
    host.process.close()


@pytest.fixture
def gate_cases(monkeypatch):
    monkeypatch.setattr("selftests.mutants.runner.DEFECTS", {})  # witnesses would only add time
    X = np.array([[0.0], [1.0], [3.0], [4.0]])
    case = Case("SVC", {"kernel": "linear"}, X, np.array([0, 0, 1, 1]), X)
    return [GateCase(case, list_case_properties(case), {"tag"})]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("planting_error", "planting: AttributeError"),
        ("name_error", r"sitecustomize.py:\d+: NameError"),
        ("import_error", r"sitecustomize.py:\d+: ModuleNotFoundError"),
        ("attribute_error", r"sitecustomize.py:\d+: AttributeError"),
        ("explicit_raise", "unintended valid-input failure: RuntimeError: injected"),
        ("crash", "unintended crash failure"),
    ],
)
def test_broken_mutant_raises_broken_mutant_error(name, message, host, gate_cases):
    with pytest.raises(BrokenMutantError, match=message):
        find_catch(host, name, gate_cases, Counter())


def test_mutant_with_wrong_output_is_detected(host, gate_cases):
    catch_counts = Counter()
    assert find_catch(host, "wrong_labels", gate_cases, catch_counts) == ("predict", 1, 0)
    assert catch_counts["tag"] == 1


def test_raising_mutant_is_detected_only_by_its_intended_exception(host, gate_cases, monkeypatch):
    raising_mutants = {"explicit_raise", "attribute_error"}
    monkeypatch.setattr("selftests.mutants.runner.RAISING_MUTANTS", raising_mutants)
    assert find_catch(host, "explicit_raise", gate_cases, Counter()).check == "valid-input"
    with pytest.raises(BrokenMutantError, match="AttributeError"):
        find_catch(host, "attribute_error", gate_cases, Counter())
