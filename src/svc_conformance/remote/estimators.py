"""Operations on an estimator that many properties run inside the subject."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from .conversions import as_array

ATTRIBUTES = (
    "classes_ class_weight_ support_ support_vectors_ n_support_ dual_coef_ intercept_"
    " probA_ probB_ fit_status_ n_iter_ shape_fit_ n_features_in_ feature_names_in_"
)

# Each output is a method, called with these parameters.
OUTPUTS: dict[str, tuple[str, dict[str, Any]]] = {
    "ovo": ("decision_function", {"decision_function_shape": "ovo"}),
    "ovr": ("decision_function", {"decision_function_shape": "ovr"}),
    "predict": ("predict", {"break_ties": False}),
    "break_ties": ("predict", {"break_ties": True, "decision_function_shape": "ovr"}),
    "proba": ("predict_proba", {}),
    "log_proba": ("predict_log_proba", {}),
}


def callable_linear(A: Any, B: Any) -> Any:
    """Return the linear kernel matrix, of shape (len(A), len(B)). It is sparse if `A` is."""
    K = np.array(as_array(A), float, order="C") @ np.array(as_array(B), float, order="C").T
    return type(A)(K) if sparse.issparse(A) else K


def callable_rbf(A: Any, B: Any) -> Any:
    """Return the RBF kernel matrix for gamma=0.25, of shape (len(A), len(B)), in Fortran order."""
    from scipy.spatial.distance import cdist

    A = np.array(as_array(A), float, order="C")
    B = np.array(as_array(B), float, order="C")
    return np.asfortranarray(np.exp(-0.25 * cdist(A, B, "sqeuclidean")))


# The keys are ids, which failure files store.
CALLABLES = {"callable_linear": callable_linear, "callable_rbf": callable_rbf}
CALLABLE_IDS = {kernel: kernel_id for kernel_id, kernel in CALLABLES.items()}


def to_ndarray(value: Any) -> Any:
    """Return `value` as a dense ndarray of a non-object dtype, or None if `value` is None.

    The data is copied only if necessary.
    """
    if value is None:
        return None
    try:
        array = value.toarray() if sparse.issparse(value) else np.asarray(value)
        if array.dtype == object:
            array = np.array(array.tolist())
        return array.astype(str) if array.dtype == object else array
    except ValueError:  # a ragged sequence
        return np.array(repr(value))


def serialize_result(value: Any) -> Any:
    """Return the type name of `value`, and `value` as arrays that any version of NumPy can read."""
    if isinstance(value, dict):
        return "dict", {name: to_ndarray(entry) for name, entry in value.items()}
    return type(value).__name__, to_ndarray(value)


def read_attributes(model: Any) -> dict[str, Any]:
    """Return the ATTRIBUTES of `model` by name, with None for each missing attribute.

    `coef_` is omitted, since it is computed on access.
    """
    return {name: getattr(model, name, None) for name in ATTRIBUTES.split()}


def copy_with_params(model: Any, **params: Any) -> Any:
    """Return a shallow copy of `model` with `params` set, without calling its pickling hooks."""
    model_copy = object.__new__(type(model))
    vars(model_copy).update(vars(model), **params)
    return model_copy


def get_prediction_methods(model: Any) -> list[Any]:
    """Return `decision_function`, `predict`, and `predict_proba` if `model` has it."""
    methods = [model.decision_function, model.predict]
    if hasattr(model, "predict_proba"):
        methods.append(model.predict_proba)
    return methods


def get_output_methods(model: Any) -> list[Any]:
    """Return `get_prediction_methods(model)`, and `predict_log_proba` if `model` has it."""
    has_log_proba = hasattr(model, "predict_log_proba")
    return get_prediction_methods(model) + ([model.predict_log_proba] if has_log_proba else [])


def fit_and_detect_warning(model: Any, X: Any, y: Any, sample_weight: Any = None) -> bool:
    """Fit `model`, and return whether that issued a ConvergenceWarning."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        fit_result = model.fit(X, y, sample_weight)
    if fit_result is not model:
        raise TypeError("fit did not return the estimator")
    return any(issubclass(warning.category, ConvergenceWarning) for warning in caught_warnings)


def fit_and_call_methods(model: Any, X: Any, y: Any, sample_weight: Any = None) -> None:
    """Fit `model` and call its prediction methods, to fill any cache that could become stale."""
    try:
        model.fit(X, y, sample_weight)
    except (ValueError, ZeroDivisionError):  # this data may have no solution
        return
    for method in get_prediction_methods(model):
        method(X)
    if len(model.classes_) <= 4:  # a sparse coef_ takes a millisecond for each pair
        getattr(model, "coef_", None)


def get_writable_buffer(value: Any) -> Any:
    """Return the array of `value` that a caller could overwrite in place, or an empty array."""
    buffer = value.data if sparse.issparse(value) else value
    is_writable = isinstance(buffer, np.ndarray) and buffer.flags.writeable
    return buffer if is_writable and buffer.dtype != object else np.zeros(0)


def get_resolved_gamma(model: Any) -> Any:
    """Return the numeric gamma of the fitted `model`, or None if it is not found.

    Falls back to other attributes, since the private `_gamma` may be renamed.
    """
    if hasattr(model, "_gamma"):
        return model._gamma
    private_values = (value for name, value in vars(model).items() if name.startswith("_"))
    if isinstance(model.gamma, str):
        return next((value for value in private_values if isinstance(value, float)), None)
    return model.gamma


def import_joblib() -> Any:
    try:
        import joblib
    except ImportError:  # scikit-learn vendored it until 0.21
        from sklearn.externals import joblib
    return joblib
