"""Calls do not modify their arguments, earlier results, global state or other threads' results."""

import copy
import os
import tempfile
import threading
from concurrent import futures

import numpy as np
from scipy import sparse

from svc_conformance.checks import assert_equal, build_remote, for_all
from svc_conformance.expressions.cases import build_tuple
from svc_conformance.remote.conversions import as_array, convert_like
from svc_conformance.remote.estimators import (
    copy_with_params,
    fit_and_call_methods,
    get_prediction_methods,
    get_writable_buffer,
    read_attributes,
    to_ndarray,
)
from svc_conformance.strategies.samples import FIXED_SAMPLE, sample_cases


def get_argument_state(argument):
    """Return `(values, dtype, writeable)` of `argument`, or `(values, dtype, mask)` if sparse.

    `mask` marks the stored entries. The result does not depend on whether sparse entries are sorted
    or duplicates summed, which a call may do in place.
    """
    values = as_array(argument)
    if not sparse.issparse(argument):
        return values, values.dtype, values.flags.writeable
    entries = argument.tocoo(copy=False)
    stored_mask = np.zeros(argument.shape, bool)
    stored_mask[entries.row, entries.col] = True
    return values, argument.dtype, stored_mask


def is_argument_preserved(argument, original, attributes):
    """Return whether `argument` equals `original`, and shares no memory with `attributes`."""
    if shares_memory_with_argument(argument, attributes):
        return False
    states = zip(get_argument_state(argument), get_argument_state(original))
    return all(np.all(observed == expected) for observed, expected in states)


def shares_memory_with_argument(argument, arrays):
    buffer = get_writable_buffer(argument)
    return any(np.may_share_memory(array, buffer) for array in arrays)


def find_modified_arguments(model, outputs, *arguments):
    """Return the comma-separated names of the `arguments` that are modified or aliased by `model`.

    Each of `arguments` is `(name, passed object, new object with the original values)`. The name
    "shared outputs" is added if one of `outputs` shares memory with the queries.
    """
    attributes = [value for value in read_attributes(model).values() if value is not None]
    names = []
    for name, argument, original in arguments:
        if not is_argument_preserved(argument, original, attributes):
            names.append(name)
        if name == "queries" and shares_memory_with_argument(argument, outputs):
            names.append("shared outputs")
    return ",".join(names)


@for_all(sample_cases(0.4), "inputs-kept", "fit", id="inputs_kept")
def test_inputs_are_not_modified(svc):
    """The caller's arrays are not modified, stored zeros included."""
    list(svc.iterate_available(svc.get_raw_output, *svc.list_active_outputs()[:3]))
    arguments = [
        build_tuple(name, argument, svc.build_argument(name))
        for argument, name in svc.passed_arguments.items()
        if name == "y" or argument.name in svc.session.executed
    ]
    # One request for all arguments, since a request costs more than these comparisons.
    outputs = build_tuple(*svc.outputs.values())
    modified = svc.call_remote(
        find_modified_arguments, svc.fitted, outputs, *arguments, name="modified_arguments"
    )
    for name in str(modified.value).split(","):
        assert_equal(modified, "", cause=name)


def find_changed_params(model, unfitted, params):
    """Return the space-separated names of the parameters that `fit` has changed in `model`.

    The original values are `params`, and those of the estimator `unfitted`.
    """
    originals = [*params.items(), *unfitted.get_params(deep=False).items()]
    return " ".join(sorted({name for name, value in originals if getattr(model, name) != value}))


@for_all(sample_cases(0.5), "inputs-kept", "fit", id="parameters_kept")
def test_parameters_are_not_modified(svc):
    """`fit` does not modify the parameters, and `max_iter` defaults to -1."""
    # For every other parameter, a changed default would show in the outputs.
    params = build_remote(dict)(**{"max_iter": -1} | svc.requested_case.params)
    changed = svc.call_remote(find_changed_params, svc.fitted, svc.unfitted, params)
    assert_equal(changed, "", cause="parameters")


@for_all(sample_cases(0.04), "inputs-kept", "fit", id="attributes_kept")
def test_attributes_are_not_modified(svc):
    """Calling the output methods modifies none of the model's attributes."""
    before = svc.get_attributes(svc.fitted)
    list(svc.iterate_available(svc.get_raw_output, *svc.list_active_outputs()))
    after = svc.get_attributes(svc.store_remote(copy_with_params, svc.fitted, name="queried"))
    for name in before:
        assert_equal(after[name], before[name], cause="attributes")


def are_results_preserved(model, queries):
    """Return whether each result of `model` for `queries` is unchanged by the next call."""
    values = as_array(queries).astype(float)
    is_preserved = True
    ovo = copy_with_params(model, decision_function_shape="ovo").decision_function
    for rows in (values, values[:1]):
        for method in [ovo, *get_prediction_methods(model)]:
            result = method(convert_like(queries, rows))
            before = repr(result.tolist())
            method(convert_like(queries, 1 - 2 * rows[::-1]))
            is_preserved &= repr(result.tolist()) == before
    return is_preserved


@for_all(sample_cases(0.015, excludes_large=True), "inputs-kept", "fit", probe=True, id="held")
def test_results_are_not_overwritten(svc):
    """The next call of the same shape does not overwrite a result, for a batch or one row."""
    assert_equal(
        svc.call_remote(are_results_preserved, svc.fitted, svc.build_argument("queries")),
        True,
        cause="results",
    )


def are_attribute_arrays_preserved(model, X, y):
    """Return whether a refit of a copy of `model` on `X * 3` preserves its old attribute arrays."""
    model_copy = copy.deepcopy(model).set_params(max_iter=20)
    values = [*read_attributes(model_copy).values(), getattr(model_copy, "coef_", None)]
    arrays = [to_ndarray(value) for value in values if value is not None]
    before = [value.tobytes() for value in arrays]
    fit_and_call_methods(model_copy, convert_like(X, as_array(X).astype(float) * 3), np.roll(y, 1))
    return [value.tobytes() for value in arrays] == before


@for_all(
    sample_cases(0.015, excludes_large=True), "inputs-kept", "fit", probe=True, id="held_over_a_fit"
)
def test_refit_does_not_overwrite_earlier_arrays(svc):
    """A fit on other data of the same shape does not overwrite the earlier attribute arrays."""
    is_preserved = svc.call_remote(
        are_attribute_arrays_preserved, svc.fitted, svc.build_argument("X"), svc.build_argument("y")
    )
    assert_equal(is_preserved, True, cause="held attributes")


def is_numpy_state_preserved(model, X, y):
    """Return whether a seeded fit of `model` preserves NumPy's global RNG and error settings."""
    np.random.random()  # advances the state, in case the first fit set the same seed
    random_state = np.random.get_state()
    error_settings = np.geterr()
    model_copy = copy.deepcopy(model).set_params(max_iter=20, random_state=0)
    fit_and_call_methods(model_copy, convert_like(X, as_array(X).astype(float)), y)
    is_same_state = all(np.all(a == b) for a, b in zip(np.random.get_state(), random_state))
    return is_same_state and np.geterr() == error_settings


@for_all(
    sample_cases(0.015, excludes_large=True), "inputs-kept", "fit", probe=True, id="global_state"
)
def test_global_state_is_not_modified(svc):
    """A seeded fit does not modify NumPy's global random state or error settings."""
    is_preserved = svc.call_remote(
        is_numpy_state_preserved, svc.fitted, svc.build_argument("X"), svc.build_argument("y")
    )
    assert_equal(is_preserved, True, cause="global state")


def is_method_thread_safe(model, method_name, queries):
    """Return whether `method_name` of `model` gives its serial results when two threads call it.

    The second thread runs whenever the main thread reads an attribute of the model, so the
    interleaving is deterministic. `sys.settrace` would be finer-grained, but with it some Cython
    builds corrupt NumPy on Python 3.10.
    """
    rows = as_array(queries)[:2].astype(float)
    shared_model = copy_with_params(model)
    main_thread_id = threading.get_ident()
    other_calls = []

    def format_output(rows):
        return repr(getattr(shared_model, method_name)(convert_like(queries, rows)).tolist())

    def get_attribute_after_other_call(self, attribute):
        if threading.get_ident() == main_thread_id and not attribute.startswith("__"):
            other_calls.append(pool.submit(format_output, 1 - 2 * rows))
            futures.wait(other_calls[-1:], timeout=0.02)  # a correct lock may block that call
        return object.__getattribute__(self, attribute)

    expected = format_output(rows)
    other_expected = format_output(1 - 2 * rows)
    overrides = {"__getattribute__": get_attribute_after_other_call}
    shared_model.__class__ = type(type(model).__name__, (type(model),), overrides)
    with futures.ThreadPoolExecutor(1) as pool:
        observed = format_output(rows)
    return observed == expected and all(call.result() == other_expected for call in other_calls)


# scikit-learn's settings hold for one thread only.
@for_all(
    sample_cases(0.008, lambda case: not case.get_form("settings"), excludes_large=True),
    "inputs-kept",
    "fit",
    probe=True,
    id="threads",
)
def test_concurrent_calls_match_serial_calls(svc):
    """Two threads that call one model get the same results as serial calls do."""
    names = ["decision_function", "predict"]
    if svc.params["probability"]:
        names.append("predict_proba")
    for name in names:
        is_safe = svc.call_remote(
            is_method_thread_safe, svc.fitted, name, svc.build_argument("queries")
        )
        assert_equal(is_safe, True, cause="threads")


def count_bytes_printed_by_fit(model, X, y):
    """Return the number of bytes that `model.fit(X, y)` writes to stdout, including from C code."""
    with tempfile.TemporaryFile() as file:
        stdout_descriptor = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            model.fit(X, y)
        finally:
            os.dup2(stdout_descriptor, 1)
            os.close(stdout_descriptor)
        return os.fstat(file.fileno()).st_size


def is_verbose_output_disabled(model, X, y):
    """Return whether `model.fit(X, y)` prints at least 10% less after `verbose` is set to False.

    The baseline is a preceding verbose fit. Other code may also print, so the output need not be
    empty.
    """
    verbose_byte_count = count_bytes_printed_by_fit(model.set_params(verbose=True), X, y)
    return (
        count_bytes_printed_by_fit(model.set_params(verbose=False), X, y)
        <= 0.9 * verbose_byte_count
    )


@for_all(FIXED_SAMPLE, "inputs-kept", "fit", probe=True, id="quiet")
def test_verbose_false_disables_output(svc):
    """With `verbose=False` the solver prints nothing, even after a verbose fit."""
    svc.get_attributes(svc.fitted)  # skips the property if the fit is rejected
    is_disabled = svc.call_remote(
        is_verbose_output_disabled, svc.unfitted, svc.build_argument("X"), svc.build_argument("y")
    )
    assert_equal(is_disabled, True, cause="printing")
