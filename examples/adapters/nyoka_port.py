# /// script
# dependencies = ["nyoka==5.5.0", "jpmml-evaluator==0.16.0", "scikit-learn==1.10.0"]
# ///
"""An adapter for the PMML that Nyoka exports, run by JPMML-Evaluator. It needs Java."""

from importlib.metadata import version
from tempfile import NamedTemporaryFile

import numpy as np
from jpmml_evaluator import make_evaluator
from nyoka import skl_to_pmml
from sklearn.pipeline import make_pipeline

NAME = "Nyoka with JPMML"
VERSIONS = {name: version(name) for name in ("nyoka", "jpmml-evaluator")}
ESTIMATORS = ["SVC"]
OUTPUTS = ["predict"]  # the PMML's "probability" fields are fractions of the votes


def get_label(result, classes):
    """Return the label in JPMML's `result`, or the first tied one of `classes` if the votes tie."""
    # PMML gives a tie to the "first category", which for JPMML is the first to receive a vote.
    votes = [result[f"probability_{label!s}"] for label in classes]
    return classes[np.argmax(votes)] if votes.count(max(votes)) > 1 else result["y"]


def evaluate(model, queries):
    """Export `model` to PMML, and return its predicted labels for `queries`."""
    fields = [f"x{index}" for index in range(queries.shape[1])]
    with NamedTemporaryFile(suffix=".pmml") as pmml_file:
        skl_to_pmml(make_pipeline(model), fields, "y", pmml_file.name)
        # The default schema check rejects a model with more than 1,000 features.
        evaluator = make_evaluator(pmml_file.name, lax=True)
    results = (evaluator.evaluate(dict(zip(fields, row, strict=True))) for row in queries.tolist())
    return {"predict": np.array([get_label(result, model.classes_) for result in results])}
