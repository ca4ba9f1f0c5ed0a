"""A sequence of statements that a subject runs, with the result or the error of each."""

import weakref
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any, Literal, NamedTuple

from ..errors import InconclusiveError
from ..expressions.expression import UNKNOWN, Expression, is_constant
from ..expressions.extraction import add_new_definitions, extract_source
from ..expressions.rendering import (
    collect_operands,
    needs_extraction,
    render_expression,
    select_statements,
)
from ..remote.errors import MALFORMED_PREFIX
from ..remote.estimators import serialize_result
from .process import Process, SubjectCrashError, SubjectRequestError, SubjectTimeoutError

SESSION_IDS = count()
# The names that any statement may use without defining them.
IMPORTS = {
    "np": "import numpy as np",
    "copy": "import copy",
    "sparse": "from scipy import sparse",
    "SVC": "from sklearn.svm import SVC",
    "NuSVC": "from sklearn.svm import NuSVC",
}


class ResultUnavailable(Exception):
    """A call that a property needs has failed. Another property reports whether that is a fault."""


class CallError(NamedTuple):
    call: Expression
    outcome: Literal["raised", "crashed", "hung"]
    message: str


@dataclass(eq=False)
class Session:
    """Its variables exist in the subject for as long as this object is referenced."""

    process: Process
    timeout: float  # in seconds, for each request
    settings: Expression | None = None  # scikit-learn's global settings, as a dict
    imports: dict[str, str] = field(default_factory=IMPORTS.copy)
    executed: dict[str, Expression] = field(default_factory=dict)  # by name, in order
    call_errors: dict[str, CallError] = field(default_factory=dict)
    result_types: dict[str, str] = field(default_factory=dict)  # of the values that were fetched
    # By requested name, and then by source.
    statements: dict[str, dict[str, Expression]] = field(default_factory=dict)
    id: int = field(default_factory=SESSION_IDS.__next__)
    is_aborted: bool = False  # one of its calls crashed or timed out
    generation: int = 0  # of the process, when this session last ran a statement

    def __post_init__(self) -> None:
        weakref.finalize(self, self.process.released_sessions.append, self.id)

    def store_remote(self, call: Expression, name: str) -> Expression:
        """Return `call` as a statement that the subject evaluates lazily, at most once.

        The value is not fetched. It is assigned to the variable `name`, with a numeric suffix if
        another call has that name.
        """
        source = render_expression(call)
        statements = self.statements.setdefault(name, {})
        if source not in statements:
            variable = f"{name}_{len(statements) + 1}" if statements else name
            statements[source] = call.with_name(variable)
        return statements[source]

    def call_remote(self, call: Expression, name: str) -> Expression:
        """Return `store_remote(call, name)` with its value fetched from the subject."""
        statement = self.store_remote(call, name)
        if statement.name not in self.result_types:
            self.result_types[statement.name], statement.value = self.fetch_result(statement)
        return statement

    def fetch_result(self, statement: Expression) -> Any:
        """Run `statement` and its pending dependencies, and return its type name and value.

        If any of these calls fails, records the error in `call_errors` and raises
        ResultUnavailable.
        """
        serialization = Expression(
            UNKNOWN, "{}({})", serialize_result, statement, name="exported_value"
        )
        executed = self.executed  # a closure over `self` would join a cycle, and delay its release
        nodes = collect_operands([serialization], is_excluded=lambda node: node.name in executed)
        pending = select_statements(nodes)
        if self.is_aborted or any(node.name in self.call_errors for node in pending):
            raise ResultUnavailable
        self.process.handshake()  # which may restart the process, and so clear its definitions
        if self.generation != self.process.generation:
            # A crash in another session destroyed this one's variables, so they are recomputed.
            self.generation = self.process.generation
            nodes = [*collect_operands(executed.values()), *nodes]
            pending = [*executed.values(), *pending]
        constants = [node for node in pending if is_constant(node)]
        calls = [node for node in pending if not is_constant(node)]
        try:
            failed_name, result = self.run_statements(nodes, constants, calls)
        except (SubjectCrashError, SubjectTimeoutError) as error:
            is_timeout = isinstance(error, SubjectTimeoutError)
            call_error = CallError(statement, "hung" if is_timeout else "crashed", str(error))
            self.call_errors[statement.name] = call_error
            self.is_aborted = True
            raise ResultUnavailable from None
        executed.update({constant.name: constant for constant in constants})
        for call in calls:
            if call.name == failed_name:
                failed_call = statement if call is serialization else call
                executed.pop(failed_call.name, None)
                self.call_errors[failed_call.name] = CallError(failed_call, "raised", result)
                raise ResultUnavailable
            if call is not serialization:
                executed[call.name] = call
        return result

    def run_statements(
        self, nodes: list[Any], constants: list[Expression], calls: list[Expression]
    ) -> tuple[str, Any]:
        """Send `constants` and the source of the functions among `nodes`, and run `calls`.

        Returns (name, error message) of the first call that raises, or else ("", value of the last
        call).
        """
        functions = filter(needs_extraction, [*nodes, *collect_operands([self.settings])])
        definitions = [*self.imports.items(), *chain.from_iterable(map(extract_source, functions))]
        try:
            failed_name, result = self.process.call(
                "interpreter.run_statements",
                self.id,
                list(add_new_definitions(self.process.sent_definitions, definitions)),
                {constant.name: constant.value for constant in constants},
                [(call.name, render_expression(call)) for call in calls],
                None if self.settings is None else render_expression(self.settings),
                self.process.pop_released_sessions(),
                timeout=self.timeout,
            )
        except SubjectRequestError as error:  # the errors of `calls` are returned, not raised
            raise InconclusiveError(
                f"{self.process.name} cannot run the suite's calls: {error}"
            ) from None
        if failed_name and result.startswith(MALFORMED_PREFIX):
            raise self.process.create_malformed_error(result.removeprefix(MALFORMED_PREFIX))
        return failed_name, result
