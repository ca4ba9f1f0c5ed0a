"""Redaction removes the values of the user's data, and keeps the text that identifies an error."""

import msgspec
import numpy as np
import pandas as pd
import pytest

from svc_conformance.artifacts.failure import Failure
from svc_conformance.checks.assertions import AssertionResult
from svc_conformance.expressions.expression import build_constant
from svc_conformance.models.redaction import (
    NOT_SHOWN,
    redact_failure,
    redact_message,
    redact_result,
)
from svc_conformance.subjects.session import CallError

ROWS = pd.DataFrame({"name": ["Ada Quillfeather"], "salary": [4242.5]})


def build_call_result(outcome, message, error_ratio=np.inf):
    """Return the `AssertionResult` of a call that ended with `outcome` and `message`."""
    call = build_constant(0)
    call_error = CallError(call, outcome, message)
    return AssertionResult(call, "a result", error_ratio, cause=message, call_error=call_error)


def build_failure(check, cause=""):
    return Failure(
        check=check,
        what="output",
        cause=cause,
        defect="",
        at=[0],
        observed=[4242.5],
        expected=[4242.0],
        bound=0.25,
        seed=0,
        subject="scikit-learn",
        versions={},
        platform="",
    )


@pytest.mark.parametrize(
    "value",
    ["'Ada'", '"Ada"', "b'Ada'", "['Ada', 'Bo']", "[[1.5, 2], [3, 4]]", "{'Ada': 1}", "[1.5, Ad"],
)
def test_quoted_text_and_containers_are_removed(value):
    assert redact_message(f"ValueError: got {value}") == "ValueError: got ..."


@pytest.mark.parametrize("number", ["4242", "-4242.5", "+.5", "4.2e-07", "0x1f", "2024-01-31"])
def test_number_is_removed_in_any_notation(number):
    assert redact_message(f"ValueError: {number} is invalid") == "ValueError: ... is invalid"


@pytest.mark.parametrize(
    "message",
    [
        "ValueError: X has 3 features, but SVC is expecting 13 features as input",
        "ValueError: unknown categories in column 2 during transform",
        "TypeError: cannot cast float64 to int32",
        "ValueError: the step doesn't accept the model's input",
        "InvalidParameterError: The 'kernel' parameter of SVC is invalid",
    ],
)
def test_message_without_data_is_unchanged(message):
    assert redact_message(message, ROWS) == message


@pytest.mark.parametrize(
    "message",
    [
        "AttributeError: 'SVC' object has no attribute 'name'",
        "TypeError: SVC.fit() got an unexpected keyword argument 'name'",
        "ModuleNotFoundError: No module named 'sklearn.svm.classes'",
        "no answer within 20 s",
        "exit status 3",
    ],
)
def test_data_independent_message_is_unchanged_even_if_a_cell_shares_its_words(message):
    assert redact_message(message, np.array(["no name status"])) == message


def test_text_after_a_data_independent_message_is_redacted():
    message = "AttributeError: 'SVC' object has no attribute 'x' at Ada 4242"
    assert redact_message(message, ROWS).endswith("has no attribute 'x' at ... ...")


@pytest.mark.parametrize("rows", [ROWS, ROWS["name"], ROWS["name"].to_numpy(str)])
def test_unquoted_words_of_the_rows_are_removed_in_any_letter_case(rows):
    message = "RuntimeError: unreadable: ADA_quillfeather"
    assert redact_message(message, rows) == "RuntimeError: unreadable: ..._..."


def test_exception_type_is_preserved_even_if_equal_to_a_cell_value():
    assert redact_message("KeyError: keyerror", np.array(["KeyError"])) == "KeyError: ..."


def test_message_and_cause_of_a_raised_error_are_redacted():
    redacted = redact_result(build_call_result("raised", "ValueError: Ada earns 4242.5"), ROWS)
    assert redacted.call_error.message == "ValueError: ... earns ..."
    assert redacted.cause == "ValueError: ... earns ..."
    assert redacted.is_failure


def test_observed_error_of_an_invalid_input_failure_is_redacted():
    observed = build_constant("KeyError: Ada earns 4242.5")
    result = AssertionResult(observed, "ValueError", np.inf, check="invalid-input")
    assert redact_result(result, ROWS).observed.value == "KeyError: ... earns ..."


def test_result_without_a_failing_exception_is_unchanged():
    for result in (
        build_call_result("raised", "ValueError: Ada", error_ratio=0.0),
        build_call_result("crashed", "signal 11"),
        AssertionResult(build_constant(1.5), 2.5, np.inf, check="binary"),
    ):
        assert redact_result(result, ROWS) is result


@pytest.mark.parametrize("check", ["binary", "predict", "probability", "baseline"])
def test_failure_that_compares_outputs_keeps_its_values(check):
    failure = build_failure(check, "decision_function")
    assert redact_failure(failure) == failure


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("support", ""),
        ("pickle", ""),
        ("preprocessing", ""),
        ("unknown-check", ""),
        ("baseline", "transform"),
        ("baseline", "transform raises"),
    ],
)
def test_failure_that_may_contain_rows_has_only_values_and_bound_redacted(check, cause):
    failure = build_failure(check, cause)
    expected = msgspec.structs.replace(failure, observed=NOT_SHOWN, expected=NOT_SHOWN, bound=None)
    assert redact_failure(failure) == expected
    assert failure.observed == [4242.5]  # the failure file is written from the original
