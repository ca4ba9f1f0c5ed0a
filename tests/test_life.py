"""Operations on a fitted model that must leave its attributes and outputs exactly the same."""

import copy
import os
import pickle
import tempfile
from contextlib import suppress

import numpy as np
from scipy import sparse

from svc_conformance.checks import for_all
from svc_conformance.checks.copies import assert_same_model
from svc_conformance.checks.variable_names import MEMORY_MAPPED_MODEL
from svc_conformance.remote.estimators import (
    fit_and_call_methods,
    get_output_methods,
    get_writable_buffer,
    import_joblib,
)
from svc_conformance.strategies.samples import sample_cases


def copy_through_pickle(model):
    return pickle.loads(pickle.dumps(copy.deepcopy(model)))


@for_all(sample_cases(0.14), "pickle", "estimator", probe=True, id="pickled")
def test_pickle_preserves_model(svc):
    """A deep copy that is pickled and loaded equals the model."""
    assert_same_model(svc, svc.store_remote(copy_through_pickle, svc.fitted, name="loaded"))


def align_mapped_arrays(model):
    """Return `model` with its memory-mapped arrays aligned to 16 bytes, as joblib >= 1.2 does.

    On unaligned arrays, OpenBLAS's kernels for old processors crash or change the summation order.
    """
    for owner in [model, *filter(sparse.issparse, vars(model).values())]:
        for name, value in list(vars(owner).items()):
            if isinstance(value, np.memmap) and value.ctypes.data % 16:
                vars(owner)[name] = np.array(value)
                vars(owner)[name].flags.writeable = False
    return model


def copy_through_memory_map(model):
    """Return a copy of `model` whose arrays are read-only maps of a temporary joblib file."""
    descriptor, path = tempfile.mkstemp()
    os.close(descriptor)
    try:
        import_joblib().dump(model, path)
        return align_mapped_arrays(import_joblib().load(path, mmap_mode="r"))
    finally:
        with suppress(PermissionError):  # Windows cannot remove a mapped file
            os.remove(path)


@for_all(sample_cases(0.03), "memory-map", "fit", probe=True, id="memory_mapped")
def test_memory_map_preserves_model(svc):
    """A copy that joblib saves and maps into read-only memory equals the model."""
    assert_same_model(
        svc, svc.store_remote(copy_through_memory_map, svc.fitted, name=MEMORY_MAPPED_MODEL)
    )


def copy_with_other_fit_params(model):
    other_model = copy.copy(model).set_params(gamma=0.321, tol=0.5, max_iter=1, cache_size=1)
    other_model.set_params(shrinking=not model.shrinking, class_weight="balanced", random_state=7)
    return other_model.set_params(**{"nu": 0.123} if "nu" in model.get_params() else {"C": 12.3})


@for_all(sample_cases(0.04), "late-parameters", "fit", probe=True, id="switched")
def test_set_params_after_fit_preserves_model(svc):
    """Setting training-only parameters after `fit` does not change attributes or outputs."""
    assert_same_model(
        svc, svc.store_remote(copy_with_other_fit_params, svc.fitted, name="modified")
    )


def fit_with_reused_buffers(model, X, y, sample_weight, queries, dtype):
    """Fit and return `model`, overwriting argument and result arrays between calls.

    A dense `X` is copied to `dtype` and used in two fits with different values. `queries` ends with
    its original values. A second estimator is fitted last, to expose shared state.
    """
    max_iter = model.max_iter
    if isinstance(X, np.ndarray):
        X = np.array(X, dtype, order="C") * 2  # the layout that is used without a copy
        with suppress(ValueError):
            model.set_params(max_iter=1).fit(X, y)
        X /= 2
    model.set_params(max_iter=max_iter).fit(X, y, sample_weight)
    # A callable kernel is documented to keep the caller's X.
    arguments = [y, sample_weight] if callable(model.kernel) else [y, sample_weight, X]
    for array in arguments:
        get_writable_buffer(array)[...] = 1
    if not sparse.issparse(queries):  # its entries may be sorted in place meanwhile
        original_values = get_writable_buffer(queries).copy()
        get_writable_buffer(queries)[...] = 1
        for method in get_output_methods(model):
            get_writable_buffer(method(queries))[...] = 0
        get_writable_buffer(queries)[...] = original_values
    fit_and_call_methods(type(model)(gamma=3.0), np.eye(2), [0, 1])
    return model


@for_all(
    sample_cases(0.03, excludes_large=True),
    "shared-state",
    "fit",
    "repeatable fits",
    probe=True,
    id="reused",
)
def test_buffer_reuse_preserves_model(svc):
    """Overwriting arguments and results, or fitting another estimator, does not affect a model."""
    queries = svc.session.store_remote(svc.build_argument("queries"), "buffer")
    is_float32 = svc.profile.keeps_float32 and svc.requested_case.X.dtype == np.float32
    arguments = *svc.build_training_data(), queries, "float32" if is_float32 else "float64"
    other_model = svc.store_remote(fit_with_reused_buffers, svc.unfitted, *arguments, name="reused")
    assert_same_model(svc, other_model, queries)
