"""The registry of known defects, and the adjustments that describe them.

A defect does not skip a case. It adjusts the context to what the subject behaves as if it had
received. All properties then run on that, so that any other fault on the same input still fails.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from packaging.specifiers import SpecifierSet

from ...case import Case
from ...reference.arrays import to_dense
from ...reference.kernels import FEATURE_KERNELS
from ...remote.estimators import CALLABLES
from ...solver.duration import ensure_termination
from ...subjects.capabilities import Profile
from ...validation import find_validation_error
from ..context import CheckContext
from ..remote_estimator import Correction

WITNESS_DIRECTORY = Path(__file__).with_name("witnesses")

type ContextAdjuster = Callable[[CheckContext, Case], Iterator[CheckContext]]


@dataclass(frozen=True)
class Defect:
    name: str
    summary: str  # the first line of the docstring of `adjust_context`, shown to users
    adjust_context: ContextAdjuster  # yields nothing for a case that the defect cannot affect
    releases: SpecifierSet
    port: str = ""
    link: str = ""
    # `adjust_context` yields only if the model's state shows the defect, whatever its outputs.
    is_evident: bool = False
    is_silent: bool = False  # it gives wrong values or a wrong model, and raises no error

    @property
    def witness_path(self) -> Path:
        """The failure file of a minimal case that shows the defect."""
        return WITNESS_DIRECTORY / f"{self.name}.json"

    def belongs_to_library(self, profile: Profile) -> bool:
        """Return whether the defect belongs to the library of `profile`, in any release.

        A scikit-learn defect also applies to a drop-in, if the drop-in reproduces the defect's
        witness case.
        """
        return self.port == profile.defect_owner

    def affects_release(self, profile: Profile) -> bool:
        """Return whether the defect belongs to the library and the release of `profile`."""
        return self.belongs_to_library(profile) and profile.release in self.releases


DEFECTS: dict[str, Defect] = {}


def register_defect(
    name: str,
    releases: str = "",
    port: str = "",
    link: str = "",
    is_evident: bool = False,
    is_silent: bool = False,
) -> Callable[[ContextAdjuster], ContextAdjuster]:
    """Return a decorator that registers a context adjuster as the defect with the id `name`.

    `releases` is a version specifier, empty for all releases. The other parameters are fields of
    Defect. Defects apply in the order of registration.
    """

    def register_adjuster(adjust_context: ContextAdjuster) -> ContextAdjuster:
        summary = (adjust_context.__doc__ or "").partition("\n")[0]
        DEFECTS[name] = Defect(
            name, summary, adjust_context, SpecifierSet(releases), port, link, is_evident, is_silent
        )
        return adjust_context

    return register_adjuster


def generate_witness_variants(witness: Case) -> Iterator[Case]:
    """Yield `witness`, and then its valid variants for the other code paths of a library.

    A release can fix the fit or the queries, dense or sparse input, and SVC or NuSVC separately.
    """
    csr_form = ("csr_matrix",)
    if witness.is_sparse():
        changed_forms = {
            "X": witness.get_form("queries") or csr_form,
            "queries": witness.forms["X"],
        }
    else:
        changed_forms = {"X": csr_form}
    forms = witness.forms | changed_forms
    other_estimator = "SVC" if witness.estimator == "NuSVC" else "NuSVC"
    other_case = replace(witness.without_params("C", "nu"), estimator=other_estimator)
    yield witness
    for variant in (replace(witness, forms=forms), other_case, replace(other_case, forms=forms)):
        if not find_validation_error(variant):
            yield ensure_termination(variant)


@np.errstate(all="ignore")
def adapt_witness_kernel(witness: Case, profile: Profile) -> list[Case]:
    """Return `[witness]` if `profile` supports the kernel of the case `witness`.

    Otherwise return the valid copies of `witness` with each built-in, callable or precomputed
    kernel.
    """
    if profile.supports_kernel(witness.kernel, witness.is_sparse()):
        return [witness]
    kernels = [*FEATURE_KERNELS, CALLABLES["callable_linear"]]
    variants = [witness.with_params(kernel=kernel) for kernel in kernels]
    X = to_dense(witness.X)
    gram_case = replace(witness, X=X @ X.T, queries=to_dense(witness.queries) @ X.T)
    variants.append(gram_case.with_params(kernel="precomputed"))
    return [ensure_termination(case) for case in variants if not find_validation_error(case)]


def replace_case(context: CheckContext, **changes: Any) -> CheckContext:
    """Return a copy of `context` with `changes` applied to the fields of `context.case`.

    `changes["params"]` is merged into the existing parameters.
    """
    assert context.case is not None
    params = changes.pop("params", {})
    case = replace(context.case.with_params(**params), **changes)
    return replace(context, case=case, params=context.params | params)


def add_corrections(context: CheckContext, corrections: dict[str, Correction]) -> CheckContext:
    """Return a copy of `context` with `corrections` added.

    `corrections` maps an attribute, output or variable name to a function that reverses a known
    defect's effect on that value.
    """
    return replace(context, corrections=(*context.corrections, *corrections.items()))


def add_expected_error(
    context: CheckContext, call_pattern: str, message_pattern: str
) -> CheckContext:
    """Return a copy of `context` that ignores exceptions matching two regular expressions.

    `call_pattern` must match the call's whole variable name, and `message_pattern` the start of
    "ExceptionType: message".
    """
    expected_errors = (*context.expected_errors, (call_pattern, message_pattern))
    return replace(context, expected_errors=expected_errors)


def expect_existing_errors(
    context: CheckContext, call_pattern: str, message_pattern: str
) -> Iterator[CheckContext]:
    """Yield a copy of `context` that ignores matching exceptions, if a call has raised one.

    `call_pattern` and `message_pattern` are regular expressions, as in `add_expected_error`.
    """
    adjusted = add_expected_error(context, call_pattern, message_pattern)
    if len(adjusted.list_call_errors("raised")) < len(context.list_call_errors("raised")):
        yield adjusted


def get_estimator_state(context: CheckContext, function: Callable[..., Any], *args: Any) -> Any:
    """Return `function(context.estimator, *args)`, run in the subject even if the fit raised."""
    return context.call_remote(function, context.estimator, *args).value
