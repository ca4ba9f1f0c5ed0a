"""Detects the features of a drop-in that the installed scikit-learn does not document."""

import inspect
from typing import Any, Callable, Dict, Iterable, List, Sequence

import numpy as np
from scipy import sparse

# The release whose documentation first specifies each feature.
RELEASE_BY_FEATURE = {
    "gamma='scale'": (0, 20),
    "gamma='scale' by default": (0, 22),
    "break_ties": (0, 22),
    "kernels on text": (0, 23),
    "n_features_in_": (0, 24),
    "ensemble=False": (0, 24),
    "feature_names_in_": (1, 0),
    "n_iter_": (1, 1),
    "sparse arrays": (1, 1),
    "weights for absent classes": (1, 1),
    "gamma=0": (1, 2),
    "enforced column names": (1, 2),
    "metadata routing": (1, 3),
    "temperature scaling": (1, 8),
    # Earlier releases use a numeric label as a column index, and so read out of bounds.
    "temperature scaling of any labels": (1, 10),
}
# Valid as rows and as a kernel matrix.
SAMPLE_X = [[2.0, 1.0, 0.0, 0.0], [1.0, 2.0, 0.0, 0.0], [0.0, 0.0, 2.0, 1.0], [0.0, 0.0, 1.0, 2.0]]
SAMPLE_Y = [0, 0, 1, 1]
KERNEL_PREFERENCE = ["rbf", "poly", "sigmoid", "linear", "precomputed", "callable"]


def accepts_parameter(estimator_class: Any, name: str) -> bool:
    """Return whether `estimator_class` accepts the parameter `name`, also through `**kwargs`."""
    if name in inspect.signature(estimator_class).parameters:
        return True
    return getattr(estimator_class(**{name: True}), name) is True


def fit_sample_estimator(estimator_class: Any, kernel: Any, X: Any = None, **params: Any) -> Any:
    X = np.array(SAMPLE_X) if X is None else X
    return estimator_class(kernel=kernel, **params).fit(X, np.array(SAMPLE_Y))


def create_sample_frame() -> Any:
    import pandas

    return pandas.DataFrame(SAMPLE_X, columns=["a", "b", "c", "d"])


def rejects_other_column_names(model: Any) -> bool:
    model.predict(create_sample_frame())
    try:
        model.predict(create_sample_frame().add_prefix("other "))
    except ValueError:
        return True
    return False


def compute_text_kernel(A: Any, B: Any) -> Any:
    return np.array([[float(a == b) for b in B] for a in A])


def compute_linear_kernel(A: Any, B: Any) -> Any:
    return A @ B.T


def create_detectors(estimator_class: Any, kernel: Any) -> Dict[str, Callable[[], bool]]:
    """Return predicates, by feature name, that test `estimator_class` with `kernel`.

    A predicate returns False or raises if its feature is absent. Metadata routing has no predicate:
    it is checked through a Pipeline of the installed scikit-learn.
    """

    def fit(X: Any = None, **params: Any) -> Any:
        return fit_sample_estimator(estimator_class, params.pop("kernel", kernel), X, **params)

    def can_fit_sample(X: Any = None, **params: Any) -> bool:
        return hasattr(fit(X, **params), "classes_")

    return {
        "probability": lambda: accepts_parameter(estimator_class, "probability"),
        "break_ties": lambda: accepts_parameter(estimator_class, "break_ties"),
        "gamma='scale'": lambda: can_fit_sample(gamma="scale"),
        "gamma='scale' by default": lambda: estimator_class().gamma == "scale",
        "gamma=0": lambda: can_fit_sample(gamma=0.0),
        "kernels on text": lambda: can_fit_sample(["a", "b", "c", "d"], kernel=compute_text_kernel),
        "n_features_in_": lambda: hasattr(fit(), "n_features_in_"),
        "n_iter_": lambda: hasattr(fit(), "n_iter_"),
        "feature_names_in_": lambda: hasattr(fit(create_sample_frame()), "feature_names_in_"),
        "enforced column names": lambda: rejects_other_column_names(fit(create_sample_frame())),
        "sparse arrays": lambda: can_fit_sample(sparse.csr_array(SAMPLE_X)),
        "weights for absent classes": lambda: can_fit_sample(class_weight={0: 1, 1: 1, 2: 1}),
    }


def has_feature(estimator_class: Any, kernel: Any, feature: str) -> bool:
    detector = create_detectors(estimator_class, kernel).get(feature)
    try:
        return detector is not None and bool(detector())
    except Exception:
        return False


def detect_features(
    estimator_classes: Dict[str, Any], kernels: Sequence[str], candidates: Iterable[str]
) -> List[str]:
    """Return the features in `candidates` that any of `estimator_classes` implements.

    One of `kernels` is used, chosen by KERNEL_PREFERENCE. A feature that a subclass inherits from a
    scikit-learn release that does not yet document it is not counted.
    """
    from sklearn import svm

    kernel_name = min(kernels, key=KERNEL_PREFERENCE.index)
    kernel = compute_linear_kernel if kernel_name == "callable" else kernel_name

    def implements_feature(name: str, feature: str) -> bool:
        estimator_class = estimator_classes[name]
        base_class = getattr(svm, name)
        if not has_feature(estimator_class, kernel, feature):
            return False
        is_subclass = issubclass(estimator_class, base_class)
        # A constructor's parameter is public, whichever class defines it.
        is_parameter = feature in ("probability", "break_ties")
        return is_parameter or not (is_subclass and has_feature(base_class, kernel, feature))

    return [
        feature
        for feature in candidates
        if any(implements_feature(name, feature) for name in estimator_classes)
    ]


def list_undocumented_features(handshake: Dict[str, Any]) -> List[str]:
    """Return the features that the installed scikit-learn does not document, or has removed."""
    removed = [] if handshake["features"]["probability"] else ["probability"]
    release = handshake["release"]
    return removed + [feature for feature, added in RELEASE_BY_FEATURE.items() if release < added]
