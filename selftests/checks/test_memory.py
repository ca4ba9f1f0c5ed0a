"""A context's arrays are freed by reference counting, since garbage collections are rare."""

import gc
import weakref

from selftests.helpers import build_case
from svc_conformance.checks.context import create_context
from svc_conformance.checks.evaluation import run_properties
from svc_conformance.engine.runner import list_case_properties


def test_context_with_an_unavailable_result_is_in_no_reference_cycle(subject):
    case = build_case([0, 1, 2], [0, 0, 1], estimator="NuSVC", nu=0.9)  # the fit raises
    gc.disable()
    try:
        context = create_context(case, subject)
        run_properties(context, list_case_properties(case))
        context_reference = weakref.ref(context)
        del context
        assert context_reference() is None
    finally:
        gc.enable()
