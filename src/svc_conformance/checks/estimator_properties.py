"""`estimator_property`: ordinary code that runs in the subject, on a real estimator and arrays."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, overload

import msgspec

from ..expressions.expression import build_constant, build_remote
from ..expressions.programs import extract_program
from ..remote.properties import format_operand, run_estimator_property
from ..strategies.plain import PlainCases
from ..strategies.samples import sample_cases
from ..subjects.session import ResultUnavailable
from .context import CheckContext
from .outcomes import PropertyError, PropertyOutcome, record_outcome
from .registry import Property, add_property, is_external_function, validate_function

ARGUMENT_NAMES = ("model", "X", "y", "queries", "sample_weight")
OUTCOME_VARIABLE = "property_outcome"
SEQUENCE_OPTIONS = ("estimator", "kernel", "family")  # each takes one name, or several
SCALAR_OPTIONS = ("min_classes", "max_classes", "labels", "sparse", "weighted")
# pytest never calls a property itself, so ignoring one of these marks would change the verdict.
UNSUPPORTED_MARKS = {
    "skip": "call pytest.skip() in the function",
    "skipif": "call pytest.skip() in the function",
    "xfail": "remove it, and use --accept for the saved failure",
    "filterwarnings": "call warnings.simplefilter() in the function",
}


def list_argument_names(function: Any) -> list[str]:
    """Return the parameter names of `function` that are in ARGUMENT_NAMES.

    Raises TypeError if `function` has any other parameter without a default.
    """
    names = []
    for name, parameter in inspect.signature(function).parameters.items():
        if name in ARGUMENT_NAMES and parameter.kind != parameter.POSITIONAL_ONLY:
            names.append(name)
        elif parameter.default is parameter.empty:
            raise TypeError(
                f"{function.__name__} has the unknown argument {str(parameter)!r}; "
                f"choose from {', '.join(ARGUMENT_NAMES)}"
            )
    return names


def validate_marks(function: Any) -> None:
    """Raise PropertyError if `function` has one of the UNSUPPORTED_MARKS."""
    for mark in getattr(function, "pytestmark", ()):
        if alternative := UNSUPPORTED_MARKS.get(mark.name):
            raise PropertyError(f"pytest.mark.{mark.name} is not supported; {alternative}")


def run_property_in_subject(
    function: Any, argument_names: Sequence[str], svc: CheckContext
) -> None:
    """Call `function` in the subject with the case of `svc`, and record the outcome.

    `function` receives a new model or array for each of `argument_names`, so that it cannot affect
    another property. Raises PropertyError if `function` crashes, times out, or raises an exception
    other than a failed assertion.
    """
    validate_marks(function)  # not at registration, which precedes an outer decorator
    if svc.get_attribute("fit_status_").value and svc.params["max_iter"] < 0:
        return  # the fit did not converge
    program = extract_program(function)
    values = {name: svc.build_argument(name) for name in argument_names}
    if "model" in values:
        values["model"] = svc.unfitted.fit(*svc.build_training_data())
    # The name is unique, or two properties with equal arguments would share the objects.
    arguments = svc.store_remote(dict, name=f"arguments_of_{function.__name__}", **values)
    payload = build_constant(program.payload, f"program_{function.__name__}")
    call = build_remote(run_estimator_property)(payload, arguments)
    try:
        result = svc.session.call_remote(call, OUTCOME_VARIABLE)
    except ResultUnavailable:
        statement = svc.session.store_remote(call, OUTCOME_VARIABLE)
        if not (error := svc.session.call_errors.pop(statement.name, None)):
            raise  # the fit failed, which the preconditions report
        location = f"{program.main.path}, line {function.__code__.co_firstlineno}"
        raise PropertyError(f"it {error.outcome}: {error.message} ({location})") from None
    outcome = msgspec.json.decode(result.value.item(), type=PropertyOutcome)
    if outcome.status == "no assertion" and program.has_explicit_failure:
        outcome.status = "passed"
    shown_arguments = {}
    if outcome.status == "failed" and "queries" in values:
        shown_arguments["queries"] = format_operand(svc.arrays["queries"].value)
    record_outcome(outcome, arguments, program, shown_arguments)


def parse_options(options: dict[str, Any]) -> PlainCases:
    """Return the PlainCases for the keyword arguments `options` of `estimator_property`."""
    params = dict(options)
    fields = {name: params.pop(name) for name in SCALAR_OPTIONS if name in params}
    for name in filter(options.__contains__, SEQUENCE_OPTIONS):
        value = params.pop(name)
        fields[name] = (value,) if isinstance(value, str) else tuple(value)
    return PlainCases(**fields, params=params)


@overload
def estimator_property[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def estimator_property[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]: ...
def estimator_property(function: Any = None, /, **options: Any) -> Any:
    """Register the top-level `function` as a property that runs in the subject, as a decorator.

    `function` names the arguments that it needs: `model` (fitted), `X`, `y`, `queries` and
    `sample_weight`. It gets plain cases: dense float64 data, integer labels, a built-in kernel, no
    weights and a fit that converges. These `options` change that:

    - `estimator`, `kernel`, `family`: one name or several, such as `kernel=["rbf", "poly"]`
    - `min_classes`, `max_classes`, `labels="string"`, `sparse=True`, `weighted=True`
    - any other parameter of the estimator, such as `probability=True`, which fixes its value
    """
    plain_cases = parse_options(options)

    def register_property(function: Any) -> Any:
        original = inspect.unwrap(function)  # its other decorators are applied in the subject
        validate_function(original)
        name = original.__name__
        if original.__qualname__ != name:
            raise TypeError(f"{original.__qualname__} must be defined at the top level of a file")
        property_id = name.removeprefix("test_")
        add_property(
            Property(
                id=property_id,
                group=property_id,
                check=property_id,
                function=partial(run_property_in_subject, original, list_argument_names(function)),
                sample=sample_cases(0.0, plain_cases.contains),
                required_features=plain_cases.required_features,
                is_probe=True,
                is_precondition=False,
                function_name=name,
                path=original.__code__.co_filename,
                is_external=is_external_function(original),
                plain_cases=plain_cases,
            )
        )
        function.__test__ = False  # or pytest would take its arguments for fixtures
        return function

    return register_property if function is None else register_property(function)
