"""Checking models in the test's own process, and exporting them to ONNX."""

import json
import pickle

import joblib
import numpy as np
import pandas as pd

from selftests.helpers import get_onnx_python, run_command
from svc_conformance.artifacts.summary import format_model_summary
from svc_conformance.models.check import check_model
from svc_conformance.models.model_file import ModelFile
from svc_conformance.models.request import Request

EXPORT_SCRIPT = """
import json, pickle, sys
import onnxruntime, pandas, skl2onnx
from skl2onnx.common import data_types

onnxruntime.disable_telemetry_events()
model, rows, inputs, options = pickle.load(open(sys.argv[1], "rb"))
if isinstance(rows, dict):
    rows = pandas.DataFrame({name: pandas.Series(v, dtype=v.dtype) for name, v in rows.items()})
if inputs:
    types = [(name, getattr(data_types, type_name)(shape)) for name, type_name, shape in inputs]
    graph = skl2onnx.to_onnx(model, initial_types=types, options=options)
else:
    graph = skl2onnx.to_onnx(model, rows, options=options)
open(sys.argv[2], "wb").write(graph.SerializeToString())
if not inputs and getattr(rows, "dtype", None) == "float32":
    labels = onnxruntime.InferenceSession(sys.argv[2]).run(None, {"X": rows})[0]
    print(json.dumps(labels.tolist()))
"""


def export_model(model, rows, directory, inputs=None, options=None):
    """Export `model` to `model.onnx` in `directory`, with the skl2onnx `options`.

    `inputs` are (name, skl2onnx tensor type name, shape) triples. Without `inputs`, the input
    types are inferred from `rows`, and if `rows` is a float32 matrix, the graph's predicted labels
    are returned. Otherwise the result is None.
    """
    if isinstance(rows, pd.DataFrame):  # its pickle would need pyarrow
        rows = {name: np.asarray(column) for name, column in rows.items()}
    (directory / "export.pkl").write_bytes(pickle.dumps((model, rows, inputs, options)))
    done = run_command(
        get_onnx_python(), "-c", EXPORT_SCRIPT, "export.pkl", "model.onnx", cwd=directory
    )
    assert done.returncode == 0, done.output
    return np.array(json.loads(done.stdout)) if done.stdout else None


def save_model(model, path):
    joblib.dump(model, path)
    return ModelFile(path)


def check_model_in_process(subject, directory, model, rows=None, old_model=None, **options):
    """Save `model` and `rows` in `directory`, check them on `subject`, and return the `ModelRun`.

    `old_model` is the baseline model, and `options` are passed to `Request`.
    """
    data = None
    if isinstance(rows, pd.DataFrame):
        rows.to_csv(data := directory / "rows.csv")
    elif rows is not None:
        np.save(data := directory / "rows.npy", rows)
    if old_model is not None:
        options["old_model"] = save_model(old_model, directory / "old.joblib")
    request = Request(subject, 0, data=data, **options)
    return check_model(save_model(model, directory / "model.joblib"), request)


def assert_verdict(model_run, verdict, *phrases):
    summary = format_model_summary(model_run)
    assert model_run.verdict == verdict, summary
    assert all(phrase in summary for phrase in phrases), summary
