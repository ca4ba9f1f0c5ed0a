"""The subject returns from valid calls, and rejects invalid input."""

from contextlib import suppress

import numpy as np

from svc_conformance.checks import assert_equal, assert_returns, build_remote, for_all
from svc_conformance.checks.rejections import assert_no_error, compute_nu_excess, is_rejection_valid
from svc_conformance.checks.variable_names import EXTRA_WEIGHT_OUTCOME, REJECTED_OUTCOME
from svc_conformance.reference.kernels import GAMMA_KERNELS
from svc_conformance.remote.conversions import as_array, as_pandas, convert_like
from svc_conformance.remote.estimators import OUTPUTS, copy_with_params
from svc_conformance.strategies.samples import sample_cases
from svc_conformance.subjects.session import ResultUnavailable

CASES = sample_cases()


def has_default_settings(case):
    return not case.get_form("settings")  # some settings disable input validation


@for_all(CASES, "valid-input", "fit", precondition=True, id="fit_returns")
def test_fit_returns(svc):
    """A fit on valid input is rejected only if it has no solution."""
    with suppress(ResultUnavailable):
        svc.get_attributes(svc.fitted)
    rejection = svc.intended_rejection or svc.session.call_errors.get(svc.fitted.name)
    if rejection is None:
        assert_returns(svc.fitted, None)
    elif rejection.outcome == "raised" and not svc.is_expected_error(rejection):
        assert_no_error(svc, rejection, is_excused=is_rejection_valid(svc, rejection))


@for_all(CASES, "valid-input", precondition=True, id="calls_return")
def test_calls_return(svc):
    """No valid call other than the case's `fit` raises an exception."""
    for error in svc.list_call_errors("raised"):
        if error.call is not svc.fitted:
            assert_no_error(svc, error)
    if svc.outputs:
        assert_returns(svc.fitted, None)


def assert_no_call_has_outcome(svc, outcome):
    errors = svc.list_call_errors(outcome)
    for error in errors:
        assert_returns(error.call, error)
    if not errors:
        assert_returns(svc.fitted, None)


@for_all(CASES, "crash", precondition=True, id="no_crash")
def test_no_crash(svc):
    """No call terminates the subject's process."""
    assert_no_call_has_outcome(svc, "crashed")


@for_all(CASES, "hang", precondition=True, id="no_hang")
def test_no_hang(svc):
    """Every call returns within the timeout."""
    assert_no_call_has_outcome(svc, "hung")


def describe_call_outcome(method, *args, error_type="ValueError"):
    """Return "refused" if `method(*args)` raises `error_type`, else "accepted" or the error."""
    try:
        method(*args)
    except Exception as error:
        is_expected = error_type in [base.__name__ for base in type(error).__mro__]
        return REJECTED_OUTCOME if is_expected else f"{type(error).__name__}: {error}"
    return "accepted"


def assert_rejected(svc, cause, method, *args, **options):
    """Assert that `method(*args)` raises. `cause` names the invalid input in failure files."""
    observed = svc.call_remote(describe_call_outcome, method, *args, name=cause, **options)
    assert_equal(observed, REJECTED_OUTCOME, cause=cause)


@for_all(CASES, "invalid-input", "fit", id="infeasible_nu")
def test_infeasible_nu_is_rejected(svc):
    """A nu above the feasible maximum of some class pair is rejected."""
    if svc.problem.nu is not None and svc.classes_.value.size:
        excess, error_bound = compute_nu_excess(svc)
        if excess > error_bound:
            assert_rejected(svc, "infeasible_nu", svc.unfitted.fit, *svc.build_training_data())


def copy_with_entry(rows, flat_index, value):
    """Return a float copy of `rows`, in the same container, with `value` at `flat_index`."""
    values = as_array(rows)
    values = np.array(values, dtype="f4" if values.dtype == "f4" else "f8")
    values.flat[flat_index] = value
    return convert_like(rows, values)


def copy_with_column_count(rows, n_columns):
    """Return `rows`, in the same container, truncated or padded with zeros to `n_columns`."""
    values = as_array(rows).astype(float)
    return convert_like(rows, np.hstack([values, 0 * values])[:, :n_columns])


def generate_invalid_queries(svc):
    """Yield `(cause, queries)` for queries that a model with a built-in kernel must reject."""
    set_entry = build_remote(copy_with_entry)
    set_column_count = build_remote(copy_with_column_count)
    case = svc.requested_case
    n_rows, n_columns = svc.arrays["queries"].value.shape
    queries = svc.build_argument("queries", slice(0, 8))
    values = build_remote(as_array)(queries)
    yield "with_nan", set_entry(queries, -1, np.nan)
    yield "with_infinity", set_entry(queries, min(n_rows, 8) * n_columns // 2, -np.inf)
    if svc.params["kernel"] == "precomputed":  # the model reads only some of the columns
        for column in np.setdiff1d(range(n_columns), svc.support_.value)[:1]:
            yield "with_nan_unread", set_entry(queries, int(column), np.nan)
    if case and n_rows > 8:  # a saved model's batch can be too large to copy
        all_queries = svc.build_argument("queries")
        yield "with_nan", set_entry(all_queries, -1, np.nan)
        yield "with_infinity", set_entry(all_queries, n_rows * n_columns // 2, -np.inf)
    yield "a_column_too_many", set_column_count(queries, n_columns + 1)
    yield "a_flat_row", values[0]
    if n_columns > 1:
        yield "a_column_too_few", set_column_count(queries, n_columns - 1)
    if case and case.is_sparse():  # only CSR queries reach a sparse model without conversion
        matrix = build_remote("sparse.csr_matrix")(values.astype(float))
        yield "a_column_too_many", set_column_count(matrix, n_columns + 1)
        if n_columns > 1:
            yield "a_column_too_few", set_column_count(matrix, n_columns - 1)
    has_names = svc.get_attribute("feature_names_in_").value is not None
    if has_names and {"enforced column names", "data frames"} <= svc.profile.features:
        frame = build_remote(as_pandas)(values.astype(float))
        yield "other_column_names", frame.add_prefix("other ")
        if n_columns > 1:
            yield "reordered_columns", frame.iloc[:, ::-1]


def predict_proba_enabled_after_fit(model, queries):
    """Return `predict_proba(queries)` of a copy of `model` with `probability=True` and no refit."""
    model_copy = copy_with_params(model, probability=True)
    if not hasattr(model_copy, "predict_proba"):
        raise ValueError("scikit-learn withholds a method that does not apply by hiding it")
    return model_copy.predict_proba(queries)


@for_all(
    sample_cases(0.06, has_default_settings, excludes_large=True),
    "invalid-input",
    "estimator",
    probe=True,
    id="bad_queries",
)
def test_invalid_queries_are_rejected(svc):
    """Output methods raise for non-finite queries, wrong columns and incompatible parameters."""
    queries = svc.build_argument("queries")
    features = svc.profile.features
    # A callable kernel decides which input it accepts.
    if not (svc.requested_case and svc.requested_case.is_callable):
        for cause, rows in generate_invalid_queries(svc):
            for output in svc.list_active_outputs():
                assert_rejected(svc, cause, getattr(svc.fitted, OUTPUTS[output][0]), rows)
    if "break_ties" in features:
        conflicting_model = build_remote(copy_with_params)(
            svc.fitted, break_ties=True, decision_function_shape="ovo"
        )
        assert_rejected(svc, "ties_broken_under_ovo", conflicting_model.predict, queries)
    if {"probability", "fit"} <= features and not svc.params["probability"]:
        assert_rejected(
            svc, "late_probability", predict_proba_enabled_after_fit, svc.fitted, queries
        )
    if "fit" in features:
        for output in svc.list_active_outputs():
            method = getattr(svc.unfitted, OUTPUTS[output][0])
            assert_rejected(svc, "before_the_fit", method, queries, error_type="NotFittedError")


@for_all(
    sample_cases(0.03, has_default_settings, excludes_large=True),
    "invalid-input",
    "fit",
    probe=True,
    id="bad_fits",
)
def test_invalid_fits_are_rejected(svc):
    """`fit` rejects invalid labels, weights, rows and parameters."""
    X, y, _ = svc.build_training_data()
    case = svc.requested_case
    labels = build_remote(as_array)(y).ravel()
    n_rows = len(case.y)

    def assert_fit_rejected(cause, X=X, y=y, sample_weight=None, **params):
        model = svc.unfitted.set_params(max_iter=5, **params)
        assert_rejected(svc, cause, model.fit, X, y, sample_weight)

    assert_fit_rejected("a_label_too_few", y=labels[:-1])
    assert_fit_rejected("one_class", y=labels[:1].repeat(n_rows))
    assert_fit_rejected("continuous_labels", y=np.arange(n_rows) % 2 + 0.5)
    if "sample_weight" in svc.profile.features:
        assert_fit_rejected(EXTRA_WEIGHT_OUTCOME, sample_weight=build_remote(np.ones)(n_rows + 1))
        assert_fit_rejected("a_table_of_weights", sample_weight=build_remote(np.ones)((n_rows, 2)))
    if not case.is_callable:
        assert_fit_rejected("fit_with_nan", build_remote(copy_with_entry)(X, -1, np.nan))
        assert_fit_rejected("fit_with_infinity", build_remote(copy_with_entry)(X, 0, np.inf))
    if case.kernel == "precomputed":
        assert_fit_rejected("an_oblong_kernel", build_remote(as_array)(X)[:, :-1])
    out_of_range = [("kernel", "other"), ("tol", 0)]
    out_of_range += [("nu", 0), ("nu", 1.5)] if case.estimator == "NuSVC" else [("C", 0)]
    if case.kernel in GAMMA_KERNELS:
        out_of_range.append(("gamma", -1.0))
    if case.kernel == "poly":
        out_of_range.append(("degree", -1))
    for name, value in out_of_range:
        assert_fit_rejected(f"{name}_out_of_range", **{name: value})
