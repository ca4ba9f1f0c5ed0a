"""Fitted attributes agree with the documentation, with each other and with the training data."""

import numpy as np
from scipy import sparse

from svc_conformance.checks import (
    assert_equal,
    assert_within,
    build_call,
    for_all,
    reference,
)
from svc_conformance.checks.copies import get_type_name
from svc_conformance.reference.arrays import to_rows
from svc_conformance.reference.bounds.decision import compute_one_vs_one_error
from svc_conformance.reference.bounds.rounding import Bounded
from svc_conformance.remote.conversions import NAMED_FRAME_STEPS
from svc_conformance.remote.estimators import ATTRIBUTES, copy_with_params, to_ndarray
from svc_conformance.solver.problem import compute_class_weights
from svc_conformance.strategies.samples import FIXED_SAMPLE, sample_cases

CASES = sample_cases()
INTEGER_ATTRIBUTES = ["support_", "n_support_", "n_iter_"]


def get_dtype_code(array):
    """Return the dtype code of `array` without byte order, such as "f8", or "U" for strings."""
    array = array if sparse.issparse(array) else to_ndarray(array)
    return "U" if array.dtype.kind == "U" else array.dtype.str[1:]


def assert_shape_and_dtype(svc, name, value):
    """Assert that `value` has the documented shape and dtype of the attribute or output `name`."""
    assert_equal(build_call(np.shape, value), svc.shapes[name])
    if value.value is None or not svc.profile.exposes_estimator:
        return
    if name in INTEGER_ATTRIBUTES:
        assert_equal(value.dtype.kind, "i")
    elif name in ("classes_", "predict", "break_ties"):
        assert_equal(
            build_call(get_dtype_code, value),
            build_call(get_dtype_code, svc.stored_attributes["classes_"]),
        )
    else:
        assert_float_dtype(svc, value)


def assert_float_dtype(svc, value):
    """Assert that `value` is float64, or float32 if `svc.profile.precision` allows float32."""
    dtype_code = build_call(get_dtype_code, value)
    is_valid_float32 = dtype_code.value == "f4" and svc.profile.precision.storage_error
    assert_equal(dtype_code, "f4" if is_valid_float32 else "f8")


def build_matrix_shape(n_rows, n_columns):
    return n_rows, n_columns


@for_all(CASES, "shapes", "estimator", precondition=True, id="attribute_shapes")
def test_attribute_shapes_match_documentation(svc):
    """Every documented attribute exists, with its documented shape and dtype."""
    assert_equal(build_call(np.ndim, svc.get_attribute("classes_")), 1)
    names = ["support_", "n_support_", "intercept_", "class_weight_"]
    if {"n_iter_", "fit"} <= svc.profile.features:
        names.append("n_iter_")
    if "probA_" in svc.profile.features:
        for name in ("probA_", "probB_"):  # without probabilities, they are empty or absent
            if svc.params["probability"] or svc.get_attribute(name).value is not None:
                names.append(name)
    for name in names:
        assert_shape_and_dtype(svc, name, svc.get_attribute(name))
    # These two depend on the number of support vectors, which another fit may change.
    dual_coef = svc.get_attribute("dual_coef_")
    vectors = svc.get_attribute("support_vectors_")
    assert_equal(
        build_call(np.shape, dual_coef),
        build_call(build_matrix_shape, svc.n_classes - 1, svc.support_.size),
    )
    assert_float_dtype(svc, svc.dual_coef_)
    if svc.stores_support_vectors:
        assert_equal(
            build_call(np.shape, vectors),
            build_call(build_matrix_shape, svc.support_.size, svc.queries.shape[1]),
        )
        assert_float_dtype(svc, svc.support_vectors_)
    else:
        assert_equal(build_call(np.size, vectors), 0)


@for_all(CASES, "shapes", precondition=True, id="output_shapes")
def test_output_shapes_match_documentation(svc):
    """Every fetched output is an ndarray, with its documented shape and dtype."""
    for name, output in list(svc.outputs.items()):
        assert_shape_and_dtype(svc, name, svc.apply_corrections(name, output))
        if svc.profile.exposes_estimator:
            assert_equal(get_type_name(svc, output), "ndarray")


@for_all(CASES, "shapes", precondition=True, id="result_formats")
def test_result_formats_are_valid(svc):
    """Each fetched result has a dtype kind and an ndim that `FORMATS` allows."""
    for format_error in svc.format_errors.values():
        assert_equal(format_error, "")


@for_all(CASES, "signs", "estimator", precondition=True, id="finite")
def test_fitted_values_are_finite(svc):
    """The fitted values are finite. With a NaN, the reference's outputs would be undecided."""
    names = ("dual_coef_", "intercept_", "probA_", "probB_")
    for _, value in svc.iterate_available(svc.__getattr__, *names):
        assert_equal(build_call(np.isfinite, value).all(), True)


def count_distinct_indices(support, n_rows):
    """Return the number of distinct indices in `support` that are in `range(n_rows)`."""
    return len({row for row in support.tolist() if 0 <= row < n_rows})


@for_all(CASES, "support", "estimator", precondition=True, id="support_counts")
def test_support_counts_match_indices(svc):
    """`support_` holds `n_support_.sum()` distinct indices of training rows."""
    n_rows = np.inf if svc.case is None else len(svc.case.X)
    assert_equal(build_call(np.abs, svc.n_support_).sum(), svc.support_.size)
    assert_equal(svc.n_support_.sum(), svc.support_.size)
    assert_equal(build_call(count_distinct_indices, svc.support_, n_rows), svc.support_.size)


def requires_class_order(svc):
    """Return whether the support vectors must be ordered by class.

    The documented layout of `dual_coef_` needs that order only for more than two classes.
    """
    return svc.n_classes > 2 or "ordered support" in svc.profile.features


@for_all(CASES, "support", "estimator", id="support")
def test_support_vectors_match_X(svc):
    """The support vectors equal `X[support_]`, in class order, each with a nonzero coefficient."""
    dual_coef, _, n_support = svc.libsvm_attributes
    assert_equal(dual_coef.any(axis=0).all(), True)
    if svc.case is not None:
        labels = svc.y[svc.support_]
        labels = labels if requires_class_order(svc) else build_call(np.sort, labels)
        assert_equal(labels, build_call(to_ndarray, svc.classes_).repeat(n_support))
        if svc.stores_support_vectors:
            observed = svc.support_vectors_
            expected = svc.X[svc.support_]
            if svc.profile.always_trains_in_float32:
                observed = observed.astype("f4")
                expected = expected.astype("f4")
            assert_equal(observed, expected)


@for_all(sample_cases(0.6), "classes", "estimator", id="classes")
def test_classes_are_sorted_labels(svc):
    """`classes_` holds the sorted labels in the dtype of y, and `class_weight_` their weights."""
    classes = build_call(to_ndarray, svc.classes_)
    if svc.case is None:
        assert_equal(classes, build_call(np.unique, classes))
        return
    assert_equal(classes, build_call(np.unique, svc.y))
    if {"as_list", "as_categories"} & set(svc.case.get_form("y")):  # these may widen numbers
        assert_equal(*(labels.dtype.kind.replace("u", "i") for labels in (classes, svc.y)))
    else:
        assert_equal(build_call(get_dtype_code, classes), build_call(get_dtype_code, svc.y))
    weights = compute_class_weights(svc.case)
    assert_within(svc.class_weight_, weights, 6 * svc.training_precision.unit_roundoff * weights)


def count_wrong_signs(dual_coef, n_support, may_flip):
    """Return the number of entries of `dual_coef`, in libsvm's signs, with the wrong sign.

    `may_flip` allows all signs of a pair to be reversed, as a NuSVC's negative margin does.
    """
    classes = np.arange(len(n_support)).repeat(n_support)
    rows = np.arange(len(dual_coef))[:, None]
    opponents = rows + (rows >= classes)
    aligned = np.where(opponents > classes, dual_coef, -dual_coef)
    if may_flip:
        pair_ids = np.minimum(classes, opponents) * len(n_support) + np.maximum(classes, opponents)
        aligned = aligned * np.sign(np.bincount(pair_ids.ravel(), aligned.ravel()))[pair_ids]
    return (aligned < 0).sum()


@for_all(sample_cases(0.1), "signs", "estimator", id="signs")
def test_signs_match_class_order(svc):
    """In each pair, the first class's coefficients are positive and the second's negative."""
    if not requires_class_order(svc):
        return
    dual_coef, _, n_support = svc.libsvm_attributes
    assert_equal(build_call(count_wrong_signs, dual_coef, n_support, "nu" in svc.params), 0)


@for_all(CASES, "coef", "estimator", id="coef")
def test_coef_is_weighted_sum_of_vectors(svc):
    """With a linear kernel, `coef_` is each pair's weighted sum of support vectors."""
    if svc.params["kernel"] == "linear":
        assert_shape_and_dtype(svc, "coef_", svc.get_attribute("coef_"))
        # `coef_` is the one-vs-one formula, with one feature's values as each row of the kernel.
        features = svc.support_vectors.T
        attributes = (svc.dual_coef_, svc.intercept_ * 0, svc.n_support_)
        feature_rows = to_rows(features.value)
        bound = compute_one_vs_one_error(
            Bounded(feature_rows, 0 * feature_rows),
            *(attribute.value for attribute in attributes),
            svc.profile.precision,
        )
        assert_within(svc.coef_, reference.compute_one_vs_one(features, *attributes).T, bound.T)


@for_all(sample_cases(0.03), "coef", "estimator", probe=True, id="no_coef")
def test_no_coef_for_other_kernels(svc):
    """A model with a non-linear kernel has no attribute `coef_`."""
    if svc.params["kernel"] != "linear":
        assert_equal(svc.call_remote(hasattr, svc.fitted, "coef_"), False)


def has_writable_coef(model):
    coef = model.coef_
    return (coef.data if sparse.issparse(coef) else np.asarray(coef)).flags.writeable


def accepts_coef_assignment(model):
    model_copy = copy_with_params(model)
    coef = model.coef_
    try:
        model_copy.coef_ = coef
    except AttributeError:
        return False
    return True


@for_all(
    sample_cases(0.1, lambda case: case.kernel == "linear", excludes_large=True),
    "coef",
    "fit",
    id="coef_is_read_only",
)
def test_coef_is_read_only(svc):
    """`coef_` is computed from other attributes, so assignment and in-place writes must raise."""
    if svc.coef_.value.size:
        assert_equal(svc.call_remote(has_writable_coef, svc.fitted), False, cause="writable")
    assert_equal(svc.call_remote(accepts_coef_assignment, svc.fitted), False, cause="assignable")


def find_present_attributes(model, names):
    """Return the subset of `names` that are attributes of `model`. Both are space-separated."""
    return " ".join(name for name in names.split() if hasattr(model, name))


@for_all(FIXED_SAMPLE, "fit-record", "fit", probe=True, id="no_attributes_before_fit")
def test_no_attributes_before_fit(svc):
    """An unfitted estimator has no fitted attribute, since callers detect a fit with `hasattr`."""
    present = svc.call_remote(find_present_attributes, svc.unfitted, f"{ATTRIBUTES} coef_")
    assert_equal(present, "", cause="attributes before fit")


@for_all(
    sample_cases(0.05), "shapes", "fit", "probability", id="probability_methods_match_parameter"
)
def test_probability_methods_match_parameter(svc):
    """The probability methods exist only if `probability` is set, before the fit and after it."""
    names = "predict_proba predict_log_proba"
    for model in (svc.fitted, svc.unfitted):
        present = svc.call_remote(find_present_attributes, model, names)
        assert_equal(present, names if svc.params["probability"] else "", cause="methods")


@for_all(sample_cases(where=lambda case: not case.is_callable), "fit-record", "fit", id="data_seen")
def test_input_metadata_is_recorded(svc):
    """The model records the shape of X, and the column names if X is a data frame."""
    n_features = svc.case.X.shape[1]
    assert_equal(svc.get_attribute("shape_fit_"), np.array(svc.case.X.shape))
    if "n_features_in_" in svc.profile.features:
        assert_equal(svc.get_attribute("n_features_in_"), n_features)
    if "feature_names_in_" in svc.profile.features:
        is_frame = NAMED_FRAME_STEPS.intersection(svc.case.get_form("X"))
        names = np.array([f"x{-i}" for i in range(n_features)]) if is_frame else None
        assert_equal(svc.get_attribute("feature_names_in_"), names)


@for_all(CASES, "fit-record", "fit", "n_iter_", "max_iter", id="iterations")
def test_iterations_respect_max_iter(svc):
    """`n_iter_` is at most `max_iter`, and `fit_status_` is 1 exactly if `max_iter` is reached."""
    max_iter = svc.params["max_iter"]
    n_iter = svc.n_iter_
    assert_equal(n_iter, n_iter.clip(0, max_iter if max_iter >= 0 else None))
    reached_max_iter = build_call(np.equal, n_iter, max_iter).any()
    is_strict = "strict max_iter" in svc.profile.features
    if not is_strict and svc.get_attribute("fit_status_").value == 0:
        return  # the solver may have converged on its last step, which the check `kkt` verifies
    # The folds behind the probabilities can stop early too, and `n_iter_` does not count them.
    if reached_max_iter.value or max_iter < 0 or not svc.params["probability"]:
        assert_equal(svc.get_attribute("fit_status_"), build_call(int, reached_max_iter))


@for_all(sample_cases(0.05), "binary", "fit", "estimator", id="binary_with_other_shape")
def test_binary_with_other_shape_matches_reference(svc):
    """With two classes, the unselected `decision_function_shape` also matches the reference."""
    if svc.n_classes == 2:
        K = svc.kernel_values
        expected = reference.compute_one_vs_one(K, svc.dual_coef_, svc.intercept_, svc.n_support_)
        other_shape = "ovr" if svc.params["decision_function_shape"] == "ovo" else "ovo"
        assert_within(
            svc.decision_function(other_shape), expected[:, 0], svc.pair_error_bound[:, 0]
        )
