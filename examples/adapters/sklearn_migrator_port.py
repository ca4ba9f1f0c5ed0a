# /// script
# dependencies = ["sklearn-migrator==1.0.0", "scikit-learn==1.10.0"]
# ///
"""An adapter for sklearn-migrator's round trip through JSON."""

import json
from importlib.metadata import version

from sklearn_migrator import deserialize, serialize

NAME = "sklearn-migrator"
VERSIONS = {"sklearn-migrator": version("sklearn-migrator")}
ESTIMATORS = ["SVC"]
OUTPUTS = ["ovo", "predict", "proba"]


def evaluate(model, queries):
    """Return the outputs on `queries` of `model` after a round trip through JSON."""
    migrated = deserialize(json.loads(json.dumps(serialize(model))))
    outputs = {"ovo": migrated.decision_function(queries), "predict": migrated.predict(queries)}
    if hasattr(model, "predict_proba"):
        outputs["proba"] = migrated.predict_proba(queries)
    return outputs
