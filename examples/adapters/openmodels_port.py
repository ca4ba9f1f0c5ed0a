# /// script
# dependencies = ["openmodels==0.2.3", "scikit-learn==1.10.0"]
# ///
"""An adapter for a model that openmodels has serialized as JSON and deserialized."""

from importlib.metadata import version

import restored
from openmodels import SerializationManager, SklearnSerializer

NAME = "openmodels"
VERSIONS = {"openmodels": version("openmodels")}
OUTPUTS = restored.OUTPUTS
KERNELS = restored.KERNELS
SPARSE = True

manager = SerializationManager(SklearnSerializer())


def evaluate(model, queries):
    """Return the outputs on `queries` of `model` after a round trip through JSON."""
    return restored.compute_outputs(model, manager.deserialize(manager.serialize(model)), queries)
