# /// script
# requires-python = ">=3.11"
# # skl2onnx 1.20 imports a class that scikit-learn 1.10 removed.
# dependencies = ["skl2onnx>=1.20", "onnxruntime>=1.20", "scikit-learn<1.10", "pandas"]
# ///
"""skl2onnx's export, run by onnxruntime."""

from importlib.metadata import version
from typing import Any

import numpy as np
from skl2onnx import to_onnx

from svc_conformance.remote.onnx_graphs import (
    build_feed,
    create_inference_session,
    name_graph_outputs,
)

NAME = "onnx"
VERSIONS = {name: version(name) for name in ("skl2onnx", "onnxruntime")}
OUTPUTS = ["ovo", "ovr", "predict", "break_ties", "proba"]
PRECISION = "float32"  # the operator holds coefficients in float32, whatever the input's type
SPARSE = True


def evaluate(model: Any, queries: Any) -> dict[str, Any]:
    graph = to_onnx(model, queries[:1].astype(np.float32), options={"zipmap": False})
    session = create_inference_session(graph)
    return name_graph_outputs(model, graph, *session.run(None, build_feed(session, queries)))
