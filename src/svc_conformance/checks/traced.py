"""The functions of `reference` and `solver`, wrapped so that a script can include their calls."""

from functools import partial
from types import ModuleType, SimpleNamespace

from ..expressions.expression import build_call
from ..reference import calibration as calibration_reference
from ..reference import decision, kernels, probability
from ..solver import calibration, calibrators, optimality


def trace_functions(*modules: ModuleType) -> SimpleNamespace:
    """Return a namespace of the functions in `modules`, each taking and returning Expressions."""
    members = {name: member for module in modules for name, member in vars(module).items()}
    functions = {name: member for name, member in members.items() if callable(member)}
    return SimpleNamespace(
        **{name: partial(build_call, function) for name, function in functions.items()}
    )


reference = trace_functions(kernels, decision, probability, calibration_reference)
solver = trace_functions(optimality, calibration, calibrators)
