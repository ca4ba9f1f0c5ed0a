"""The fixtures of the gate's tests. A worker registers this module as a plugin."""

import pytest

from .gate import Gate
from .given import ExampleRunner

GATE_KEY = pytest.StashKey[Gate]()


@pytest.fixture(scope="session")
def gate(pytestconfig: pytest.Config) -> Gate:
    return pytestconfig.stash[GATE_KEY]


@pytest.fixture(scope="session")
def examples(gate: Gate) -> ExampleRunner:
    """The fixture through which a `@given` test fits its examples in the subject."""
    return ExampleRunner(gate)
