# /// script
# dependencies = ["opencv-contrib-python-headless==5.1.0.95", "scikit-learn==1.10.0"]
# ///
"""An adapter for OpenCV's `cv2.ml.SVM`, given each model in OpenCV's JSON format."""

import json
import sys
from itertools import combinations
from tempfile import NamedTemporaryFile

import cv2
import numpy as np

NAME = "OpenCV"
VERSIONS = {"opencv": cv2.__version__}
OUTPUTS = ["ovo", "predict"]
PRECISION = "float32"


def build_decision_function(model, pair, first, second):
    """Return OpenCV's record for the class indices `first` < `second`, whose index is `pair`."""
    sign = -1 if len(model.classes_) == 2 else 1  # OpenCV keeps libsvm's signs
    vector_class = np.arange(len(model.classes_)).repeat(model.n_support_)
    indices = np.flatnonzero(np.isin(vector_class, [first, second]))
    rows = np.where(vector_class[indices] == first, second - 1, first)
    return {
        "sv_count": len(indices),
        "rho": -sign * model.intercept_[pair],
        "alpha": (sign * model.dual_coef_[rows, indices]).tolist(),
        "index": indices.tolist(),
    }


def load_svm(model, decision_functions, n_classes):
    """Return a `cv2.ml.SVM` with `model`'s kernel and support vectors, and `decision_functions`."""
    labels = list(range(n_classes))
    record = {
        "svmType": "C_SVC",
        "C": 1.0,  # required, but unused in prediction
        "kernel": {
            "type": model.kernel.upper(),
            # OpenCV rejects 0 for both. The smallest normal float gives the same kernel values.
            "degree": max(float(model.degree), sys.float_info.min),
            "gamma": max(float(model._gamma), sys.float_info.min),
            "coef0": float(model.coef0),
        },
        "var_count": model.n_features_in_,
        "class_count": n_classes,
        "class_labels": {"sizes": [n_classes], "dt": "i", "data": labels},
        "sv_total": len(model.support_),
        "support_vectors": model.support_vectors_.tolist(),
        "decision_functions": decision_functions,
    }
    with NamedTemporaryFile("w", suffix=".json") as model_file:
        print(json.dumps({"opencv_ml_svm": record}, indent=0), file=model_file, flush=True)
        return cv2.ml.SVM.load(model_file.name)


def evaluate(model, queries):
    """Return OpenCV's labels and one-vs-one decision values for `model` on `queries`."""
    queries = queries.astype(np.float32)
    n_classes = len(model.classes_)
    pairs = enumerate(combinations(range(n_classes), 2))
    functions = [build_decision_function(model, pair, *classes) for pair, classes in pairs]
    winners = load_svm(model, functions, n_classes).predict(queries)[1].ravel().astype(int)
    # RAW_OUTPUT applies only to two classes, so each pair is loaded as a separate model.
    pair_svms = (load_svm(model, [function], 2) for function in functions)
    values = np.column_stack(
        [svm.predict(queries, flags=cv2.ml.STAT_MODEL_RAW_OUTPUT)[1] for svm in pair_svms]
    )
    return {"predict": model.classes_[winners], "ovo": -values[:, 0] if n_classes == 2 else values}
