"""A helper for the adapters whose ports save a model and load it as a scikit-learn estimator."""

OUTPUTS = ["ovo", "ovr", "predict", "break_ties", "proba", "log_proba"]
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]


def compute_outputs(model, restored, queries):
    """Return the outputs of `restored`, the deserialized copy of `model`, on `queries`.

    The parameters of `model` determine the output names. No parameter is set on `restored`, so a
    parameter lost in serialization causes a failure.
    """
    outputs = {
        model.decision_function_shape: restored.decision_function(queries),
        "break_ties" if model.break_ties else "predict": restored.predict(queries),
    }
    if hasattr(model, "predict_proba"):
        outputs["proba"] = restored.predict_proba(queries)
        outputs["log_proba"] = restored.predict_log_proba(queries)
    return outputs
