# /// script
# # ml2json 1.0.0 requires scikit-learn<1.10.
# dependencies = ["ml2json==1.0.0", "scikit-learn==1.9.1"]
# ///
"""An adapter for a model that ml2json has serialized and deserialized."""

from importlib.metadata import version
from tempfile import TemporaryDirectory

import ml2json
import restored

NAME = "ml2json"
VERSIONS = {"ml2json": version("ml2json")}
OUTPUTS = restored.OUTPUTS
KERNELS = restored.KERNELS
SPARSE = True


def evaluate(model, queries):
    """Return the outputs on `queries` of `model` after a round trip through a JSON file."""
    with TemporaryDirectory() as directory:
        ml2json.to_json(model, f"{directory}/model.json")
        return restored.compute_outputs(
            model, ml2json.from_json(f"{directory}/model.json"), queries
        )
