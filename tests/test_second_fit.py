"""A fit gives the same model regardless of earlier calls on the estimator."""

import copy
from contextlib import suppress

import numpy as np
from scipy import sparse

from svc_conformance.checks import assert_equal, build_remote, for_all
from svc_conformance.checks.copies import assert_same_model
from svc_conformance.checks.variable_names import EARLIER_MODEL, RECONFIGURED_MODEL
from svc_conformance.remote.conversions import as_array, as_pandas, convert_like
from svc_conformance.remote.estimators import (
    copy_with_params,
    fit_and_call_methods,
    fit_and_detect_warning,
    get_output_methods,
)
from svc_conformance.strategies.samples import sample_cases

CASES = sample_cases(0.03, excludes_large=True)
REQUIRED_FEATURES = ("fit", "repeatable fits")


def refit_with_params(model, params, X, y, sample_weight):
    """Return `model` after `set_params(**params)` and `fit(X, y, sample_weight)`.

    Raises RuntimeError if the fit's convergence warning is inconsistent with `fit_status_`.
    """
    has_warned = fit_and_detect_warning(model.set_params(**params), X, y, sample_weight)
    if has_warned != bool(model.fit_status_):
        raise RuntimeError("a later fit's warning does not match its fit_status_")
    return model


def assert_refit_matches(svc, estimator, name, params=None, data=None):
    """Assert that a fit of `estimator`, stored as the variable `name`, equals `svc.fitted`.

    `params` are set before the fit, and default to all of the case's parameters. Passing a subset
    exposes a stale cache that `set_params` would clear. `data` is `[X, y, sample_weight]`, and
    defaults to new copies of the case's arrays.
    """
    svc.get_attributes(svc.fitted)
    params = svc.unfitted.get_params() if params is None else build_remote(dict)(**params)
    data = data or svc.build_training_data()
    assert_same_model(svc, svc.store_remote(refit_with_params, estimator, params, *data, name=name))


def fit_on_scaled_data(model, X, y, sample_weight, factor, max_iter):
    """Return `model` after a fit on `X * factor`, and a call of each output method."""
    scaled = convert_like(X, as_array(X).astype(float) * factor)
    fit_and_call_methods(model.set_params(max_iter=max_iter), scaled, y, sample_weight)
    return model


@for_all(CASES, "second-fit", *REQUIRED_FEATURES, probe=True, id="refitted")
def test_refit_after_other_X(svc):
    """An earlier fit on other data of the same shape affects no refit, also after a deep copy."""
    X, y, _ = svc.build_training_data()
    earlier = build_remote(fit_on_scaled_data)(
        svc.unfitted, X, build_remote(np.roll)(y, 1), None, 3, 20
    )
    assert_refit_matches(svc, build_remote("copy.deepcopy")(earlier), "refitted_copy")
    assert_refit_matches(svc, earlier, "refitted_model", {"max_iter": svc.unfitted.max_iter})


def assert_refit_matches_after_perturbation(svc):
    """Assert that an earlier fit on `X * 1.001` has no effect, and return that fit's expression."""
    earlier = build_remote(fit_on_scaled_data)(svc.unfitted, *svc.build_training_data(), 1.001, 200)
    assert_refit_matches(svc, earlier, "refitted_with_all_params")
    return earlier


@for_all(CASES, "second-fit", *REQUIRED_FEATURES, probe=True, id="nudged")
def test_refit_after_perturbed_X(svc):
    """An earlier fit on `X * 1.001`, which keeps the support vectors, does not affect a refit."""
    earlier = assert_refit_matches_after_perturbation(svc)
    assert_refit_matches(
        svc, earlier, "refitted_with_max_iter", {"max_iter": svc.unfitted.max_iter}
    )


@for_all(
    sample_cases(0.08, lambda case: case.kernel == "linear", excludes_large=True),
    "second-fit",
    *REQUIRED_FEATURES,
    probe=True,
    id="nudged_linear",
)
def test_linear_refit_after_perturbed_X(svc):
    """An earlier fit on `X * 1.001` does not affect a refit with a linear kernel.

    Linear models are sampled more often, since `coef_` may be cached.
    """
    assert_refit_matches_after_perturbation(svc)


def fit_with_other_params(model, X, y, has_probability):
    """Return `model` after changing its parameters, fitting `X`, `y` and calling its methods.

    `probability` is toggled only if `has_probability`, which means that the subject supports it.
    """
    model.set_params(gamma=0.321, degree=2, coef0=0.7, tol=0.5, max_iter=1, random_state=7)
    model.set_params(class_weight="balanced", shrinking=not model.shrinking)
    model.set_params(**{"nu": 0.123} if "nu" in model.get_params() else {"C": 12.3})
    if has_probability:
        model.set_params(probability=not hasattr(model, "predict_proba"))
    # A fit may reorder a sparse matrix in place, and with it the sum behind gamma.
    fit_and_call_methods(model, X.copy() if sparse.issparse(X) else X, y)
    return model


@for_all(CASES, "second-fit", *REQUIRED_FEATURES, "class_weight", probe=True, id="retuned")
def test_refit_after_other_params(svc):
    """An earlier fit on the same array objects with other parameters has no effect."""
    X, y, sample_weight = svc.build_training_data()
    X = svc.session.store_remote(X, "same_X")
    y = svc.session.store_remote(y, "same_y")
    earlier = build_remote(fit_with_other_params)(
        svc.unfitted, X, y, "probability" in svc.profile.features
    )
    assert_refit_matches(svc, earlier, "retuned", data=[X, y, sample_weight])


def fit_on_unrelated_problem(estimator_class, n_classes, n_features, is_sparse, has_probability):
    """Return a new `estimator_class` after a fit and output calls on 8 fixed rows.

    The rows have `n_features` features and `n_classes` classes, and form a CSR matrix if
    `is_sparse`, else a data frame if pandas is installed. `has_probability` enables `probability`.
    """
    model = estimator_class(kernel="linear", gamma=0.7, class_weight={10: 3.0}, random_state=1)
    if has_probability:
        model.set_params(probability=True)
    X = np.arange(56.0).reshape(8, 7)[:, np.arange(n_features) % 7] % 11
    with suppress(ImportError):
        X = sparse.csr_matrix(X) if is_sparse else as_pandas(X)
    fit_and_call_methods(model, X, 10 + np.arange(8) % n_classes, np.arange(8.0) + 9)
    return model


@for_all(
    CASES,
    "second-fit",
    *REQUIRED_FEATURES,
    "sample_weight",
    "class_weight",
    "sparse",
    probe=True,
    id="reconfigured",
)
def test_refit_after_unrelated_problem(svc):
    """An earlier fit with other parameters, classes, container and feature count has no effect."""
    case = svc.requested_case
    n_rows, n_features = case.X.shape
    uses_same_feature_count = n_rows % 2 == 0 and n_features > 2 and not case.is_callable
    earlier_class_count = 4 if len(case.classes) == 2 else 2
    for earlier_feature_count in {7, n_features} if uses_same_feature_count else {7}:
        earlier = svc.store_remote(
            fit_on_unrelated_problem,
            build_remote(case.estimator),
            earlier_class_count,
            earlier_feature_count,
            not case.is_sparse(),
            "probability" in svc.profile.features,
            name=EARLIER_MODEL,
        )
        svc.get_attributes(earlier)  # a known defect compares with this snapshot
        assert_refit_matches(svc, earlier, RECONFIGURED_MODEL)


# Error messages can contain this class's name, and failure files store them as causes.
class Scaled:
    """A kernel object with a nested parameter, like those of `sklearn.gaussian_process`."""

    def __init__(self, kernel, factor):
        self.kernel = kernel
        self.factor = factor

    def __call__(self, A, B):
        return self.kernel(A, B) * self.factor

    def get_params(self, deep=True):
        return dict(vars(self))

    def set_params(self, **params):
        vars(self).update(params)
        return self


def refit_with_kernel_factor(model, X, y, sample_weight):
    """Return `model` after a fit with `kernel__factor=3`, and another with `kernel__factor=1`."""
    max_iter = model.max_iter
    fit_and_call_methods(
        model.set_params(kernel=Scaled(model.kernel, 3.0), max_iter=20), X, y, sample_weight
    )
    return refit_with_params(
        model, {"kernel__factor": 1.0, "max_iter": max_iter}, X, y, sample_weight
    )


@for_all(
    sample_cases(0.03, lambda case: case.is_callable, excludes_large=True),
    "second-fit",
    *REQUIRED_FEATURES,
    probe=True,
    id="rescaled",
)
def test_refit_after_nested_param_update(svc):
    """An earlier fit with the same kernel object and another nested parameter has no effect."""
    assert_same_model(
        svc,
        svc.store_remote(
            refit_with_kernel_factor, svc.unfitted, *svc.build_training_data(), name="rescaled"
        ),
    )


def send_invalid_queries(model, queries):
    """Return `model` after calling each output method on copies of `queries` that contain NaN.

    One copy has a single NaN, and one is all NaN. Exceptions are suppressed, since the property
    `bad_queries` checks them.
    """
    values = np.array(as_array(queries), dtype="f4" if as_array(queries).dtype == "f4" else "f8")
    values.flat[0] = np.nan
    for method in get_output_methods(model):
        for invalid_values in (values, values * np.nan):
            with suppress(Exception):
                method(convert_like(queries, invalid_values))
    return model


def send_invalid_fits(model, X, y):
    """Return `model` after fits on `X * 3` with too few labels, and with invalid weights."""
    labels = np.ravel(as_array(y))
    scaled = convert_like(X, as_array(X).astype(float) * 3)
    invalid_arguments = [(labels[:-1], None), (np.roll(labels, 1), np.ones((len(labels), 2)))]
    for fit_labels, weight in invalid_arguments:
        with suppress(Exception):
            model.fit(scaled, fit_labels, weight)
    return model


def find_params_modified_by_errors(model, X, y, queries):
    """Return the space-separated parameters of `model` that invalid queries and fits modify."""
    original_params = copy.deepcopy(model.get_params())
    send_invalid_fits(send_invalid_queries(model, queries), X, y)
    return " ".join(
        name for name, value in model.get_params().items() if value != original_params[name]
    )


@for_all(
    sample_cases(0.03, lambda case: not case.get_form("settings"), excludes_large=True),
    "second-fit",
    *REQUIRED_FEATURES,
    probe=True,
    id="rebuffed",
)
def test_refit_after_invalid_input(svc):
    """Rejected queries and rejected fits have no effect, before the first fit or after it."""
    earlier = svc.store_remote(copy_with_params, svc.fitted, name="fitted_copy")
    X, y, _ = svc.build_training_data()
    modified_params = svc.call_remote(
        find_params_modified_by_errors, earlier, X, y, svc.build_argument("queries")
    )
    assert_equal(modified_params, "")
    assert_refit_matches(svc, earlier, "refit_after_errors")
    rejected = build_remote(send_invalid_fits)(svc.unfitted, X, y)
    assert_refit_matches(svc, rejected, "first_fit_after_errors", params={})
    # No fit follows these queries, since it would repair the state that they corrupt.
    refitted = svc.unfitted.fit(*svc.build_training_data())
    queried = svc.store_remote(
        send_invalid_queries, refitted, svc.build_argument("queries"), name="after_errors"
    )
    assert_same_model(svc, queried)


def fit_with_random_state_instance(model, X, y, sample_weight):
    """Return `model` after a fit with `random_state=RandomState(model.random_state)`.

    Raises RuntimeError if the fit does not advance that generator.
    """
    generator = np.random.RandomState(model.random_state)
    unused_generator = np.random.RandomState(model.random_state)
    refit_with_params(model, {"random_state": generator}, X, y, sample_weight)
    if generator.rand() == unused_generator.rand():
        raise RuntimeError("the fit did not advance its RandomState")
    return model


@for_all(
    sample_cases(0.03, lambda case: case.get_param("probability"), excludes_large=True),
    "second-fit",
    *REQUIRED_FEATURES,
    "Platt's folds",
    probe=True,
    id="reseeded",
)
def test_random_state_instance_matches_seed(svc):
    """A RandomState gives the same model as its seed, and the probability folds draw from it."""
    other_model = svc.store_remote(
        fit_with_random_state_instance, svc.unfitted, *svc.build_training_data(), name="reseeded"
    )
    assert_same_model(svc, other_model)


def clone_with_sklearn(model):
    from sklearn.base import clone

    return clone(model)


@for_all(
    sample_cases(0.015, excludes_large=True),
    "second-fit",
    *REQUIRED_FEATURES,
    probe=True,
    id="cloned",
)
def test_fit_of_clone_matches_original(svc):
    """A clone of a fitted estimator gives the same model, with or without `set_params`."""
    assert_refit_matches(svc, build_remote(clone_with_sklearn)(svc.fitted), "clone_with_all_params")
    assert_refit_matches(
        svc, build_remote(clone_with_sklearn)(svc.fitted), "cloned_model", params={}
    )
