"""Generation of the standalone script that repeats a failure's calls and its comparison."""

import ast
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..checks.assertions import AssertionResult
from ..checks.variable_names import INLINED_VARIABLE_PREFIXES
from ..errors import format_one_line
from ..expressions.expression import Expression, is_constant
from ..expressions.extraction import (
    add_new_definitions,
    extract_definition,
    extract_source,
    find_free_names,
    parse_top_level,
)
from ..expressions.programs import Program
from ..expressions.rendering import (
    collect_operands,
    needs_extraction,
    render_expression,
    render_value,
    select_statements,
)
from ..remote.adapter import MODULE_NAME
from ..remote.properties import install_modules
from ..subjects.process import ADAPTERS_DIRECTORY
from ..subjects.session import IMPORTS, Session
from ..subjects.subject import DEFAULT_TIMEOUT
from .adapter_location import render_adapter_lookup
from .failure import Failure

SCRIPT_IMPORTS = {name: f"import {name}" for name in ("faulthandler", "runpy", "sys", "warnings")}
SCRIPT_IMPORTS["set_config"] = "from sklearn import set_config"


def generate_script(
    failure: Failure,
    assertion: AssertionResult,
    session: Session,
    extra_calls: Iterable[Expression] = (),
    arguments: Sequence[str] = (),
) -> str:
    """Return a script that reproduces `failure`, and exits nonzero while `assertion` fails.

    `extra_calls` are earlier calls whose side effects the failure needs, though their results are
    unused. The variables named in `arguments` are read from the script's command line.
    """
    title = format_one_line(
        f"{failure.subject} fails the check {failure.check}, in {failure.what}."
    )
    header = f"# {title}\n# This script exits with an error for as long as the fault is there."
    program = assertion.plain and assertion.plain.program
    if assertion.plain and not program:
        return f"{header}\n{render_replay_command(failure, session.process.adapter)}"
    is_comparison = not (assertion.call_error or program)
    compared_values = [assertion.observed, *([assertion.expected] if is_comparison else [])]
    operands = collect_operands([*extra_calls, *compared_values, session.settings])
    use_counts = Counter(operand.name for operand in operands if type(operand) is Expression)

    def is_statement(expression: Expression) -> bool:
        return bool(expression.name) and not (
            expression.name.startswith(INLINED_VARIABLE_PREFIXES)
            and use_counts[expression.name] == 1
        )

    def render_compared_value(value: Any) -> str:
        if type(value) is not Expression:
            return render_value(value)
        return value.name if is_statement(value) else render_expression(value, is_statement)

    # A faulty call may mutate an array, so each call gets a copy of an array that is used again.
    shared_array_names = {
        id(constant.value): constant.name
        for constant in select_statements(operands)
        if is_constant(constant) and use_counts[constant.name] > 1
    }

    def is_referenced_by_name(expression: Expression) -> bool:
        return is_statement(expression) and not (
            is_constant(expression) and id(expression.value) in shared_array_names
        )

    def render_copy(value: Any) -> str:
        name = shared_array_names.get(id(value))
        return render_value(value) if name is None else f"{name}.copy()"

    def render_assigned_value(expression: Expression) -> str:
        is_remote = expression.name in (*session.executed, *session.call_errors)
        if is_remote and not is_constant(expression):
            return render_expression(expression, is_referenced_by_name, render_copy)
        return render_expression(expression, is_statement)

    call_indices = {name: index for index, name in enumerate(session.executed)}
    statements = sorted(
        filter(is_statement, select_statements(operands)),
        key=lambda expression: get_statement_sort_key(expression, call_indices),
    )
    statements = [expression for expression in statements if expression.name not in arguments]
    lines = [*render_argument_parsing(arguments), "warnings.simplefilter('ignore')"]
    if session.settings is not None:
        lines.append(f"set_config(**{render_expression(session.settings)})")
    if assertion.call_error and assertion.call_error.outcome == "hung":
        lines.append(f"faulthandler.dump_traceback_later({DEFAULT_TIMEOUT:g}, exit=True)")
    lines += [
        f"{expression.name} = {render_assigned_value(expression)}" for expression in statements
    ]
    if is_comparison:
        lines += render_comparison(
            assertion, tuple(failure.at), *map(render_compared_value, compared_values)
        )
    definitions = [
        definition
        for function in filter(needs_extraction, operands)
        for definition in extract_source(function)
    ]
    if program:
        if program.modules:
            definitions += extract_source(install_modules)
            lines.append(render_module_installation(program))
        lines.append("np.random.seed(0)")  # as in the subject, before the import and the call
    adapter_path = session.process.adapter
    adapter_classes = [name for name, line in session.imports.items() if line != IMPORTS[name]]
    if adapter_path and adapter_classes:
        loader = render_drop_in_loader(adapter_path, adapter_classes)
    else:
        loader = render_port_loader(adapter_path)
    script = assemble_script(header, [*definitions, *loader], lines)
    # The user's code comes last, since it may rebind any name of the lines before it.
    return script + render_program(program, assertion.observed) if program else script


def render_module_installation(program: Program) -> str:
    """Return the statement that makes the local modules of `program` importable in a script."""
    entries = [
        f"    {name!r}: ({module.path!r}, {ast.unparse(module.tree)!r}),"
        for name, module in program.modules.items()
    ]
    return "\n".join(["install_modules({", *entries, "}, {})"])


def render_program(program: Program, arguments: Expression) -> str:
    """Return the main module of `program`, and the call of its function with `arguments`."""
    source = ast.unparse(program.main.tree)
    if "__file__" in source:
        source = f"__file__ = {program.main.path!r}\n{source}"
    call = f"{program.name}(**{render_expression(arguments)})"
    return f"\n{source}\n\nimport numpy\nnumpy.random.seed(0)\n{call}\n"


def render_replay_command(failure: Failure, adapter_path: Path | None) -> str:
    """Return the body of a script that replays the failure file next to it.

    A plain assertion in a `for_all` property runs in the suite, so no standalone script has it.
    """
    files = dict.fromkeys((failure.properties or {}).values())
    options = [f"--properties={file}" for file in files]
    if adapter_path:
        options.append(f"--subject={adapter_path}")
    return (
        "# It needs svc-conformance, in which this assertion runs.\n\n"
        "import subprocess\nimport sys\n\n"
        f"command = [sys.executable, '-m', 'svc_conformance', 'replay', __file__, *{options!r}]\n"
        "sys.exit(subprocess.call(command))\n"
    )


def render_argument_parsing(arguments: Sequence[str]) -> list[str]:
    """Return the lines that assign `sys.argv` to the variables named in `arguments`."""
    if not arguments:
        return []
    usage = f"Run this script with these arguments: {' '.join(arguments)}"
    return [
        f"if len(sys.argv) != {len(arguments) + 1}:",
        f"    print({usage!r})",
        "    sys.exit(2)",
        *(f"{name} = sys.argv[{index}]" for index, name in enumerate(arguments, 1)),
    ]


def get_statement_sort_key(expression: Expression, call_indices: dict[str, int]) -> tuple[int, int]:
    """Return the sort key of `expression`: constants first, then remote calls, then local calls.

    `call_indices` gives the execution order of the remote calls, by name.
    """
    if is_constant(expression):
        return 0, 0
    return (1, call_indices[expression.name]) if expression.name in call_indices else (2, 0)


def render_port_loader(path: Path | None) -> tuple[tuple[str, str], ...]:
    """Return the (name, source) definitions that provide `evaluate` from the adapter at `path`."""
    if path is None:
        return ()
    if path.parent == ADAPTERS_DIRECTORY:
        return extract_definition("evaluate", str(path), "")
    load = "evaluate = runpy.run_path(adapter_path)['evaluate']"
    return (*render_adapter_lookup(path), ("runpy", "import runpy"), ("evaluate", load))


def render_drop_in_loader(path: Path, estimators: list[str]) -> tuple[tuple[str, str], ...]:
    """Return the (name, source) definitions that load `estimators` from the adapter at `path`."""
    file = str(path)
    if path.parent == ADAPTERS_DIRECTORY and isinstance(
        parse_top_level(file)["SVC"], ast.ImportFrom
    ):
        return tuple(item for name in estimators for item in extract_definition(name, file, ""))
    load = [
        f"adapter = sys.modules[{MODULE_NAME!r}] = types.ModuleType({MODULE_NAME!r})  # for pickle",
        f"vars(adapter).update(runpy.run_path(adapter_path, run_name={MODULE_NAME!r}))",
    ]
    return (
        *((name, f"import {name}") for name in ("runpy", "sys", "types")),
        *render_adapter_lookup(path),
        ("adapter", "\n".join(load)),
        *((name, f"{name} = adapter.{name}") for name in estimators),
    )


def render_comparison(
    assertion: AssertionResult, index: tuple[int, ...], observed: str, expected: str
) -> list[str]:
    """Return the lines that compare the source texts `observed` and `expected` at entry `index`."""
    lines = [f"observed = {observed}", f"expected = {expected}"]
    lines += ["print('observed', observed)", "print('expected', expected)"]
    lines.append("assert np.shape(observed) == np.shape(expected)")
    if assertion.bound is None:
        # With an exempt mask, the other entries may differ through rounding.
        subscript = "" if assertion.exempt_mask is False else f"[{index}]"
        return [*lines, f"np.testing.assert_array_equal(observed{subscript}, expected{subscript})"]
    bound = float(np.broadcast_to(assertion.bound, np.shape(assertion.observed.value))[index])
    # The threshold has a margin, since a fit with corrections has a slightly different bound.
    threshold = bound * min(2.0, (1 + (assertion.error_ratio or 1)) / 2)
    return [
        *lines,
        f"error = np.abs(np.subtract(observed, expected))[{index}]",
        f"assert error <= {threshold!r}, 'off by %g, where {bound:.3g} was allowed' % error",
    ]


def assemble_script(header: str, definitions: list[tuple[str, str]], lines: list[str]) -> str:
    """Return the script text: `header`, the required imports, `definitions`, then `lines`."""
    body = "\n".join(lines)
    # A definition overrides the default import of the same name.
    imports = {
        name: line
        for name, line in (IMPORTS | SCRIPT_IMPORTS).items()
        if dict(definitions).get(name, line) == line
    }
    required_imports = [
        (name, imports[name]) for name in find_free_names(ast.parse(body)) if name in imports
    ]
    sources = list(add_new_definitions({}, [*required_imports, *definitions]))
    import_lines = [source for source in sources if source.startswith(("import ", "from "))]
    import_lines.sort(key=lambda line: (line.startswith("from"), line))
    definition_sources = [source for source in sources if source not in import_lines]
    return "\n\n".join([header, "\n".join(import_lines), *definition_sources, body]) + "\n"
