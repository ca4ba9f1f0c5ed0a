"""Runs an ONNX export, and converts its outputs to scikit-learn's conventions."""

import re
from typing import Any

import numpy as np

LOADED_GRAPHS: dict[str, tuple[Any, Any]] = {}  # by path
DTYPE_BY_ONNX_TYPE = {"float": "f4", "double": "f8", "float16": "f2", "string": "O"}


def create_inference_session(graph: Any) -> Any:
    """Return a single-threaded CPU session that runs `graph` without optimizing it."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # fatal errors only
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(
        graph.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def convert_to_graph_input(values: Any, graph_input: Any) -> Any:
    """Return `values` as an array with the dtype and number of dimensions of `graph_input`."""
    onnx_type = graph_input.type[len("tensor(") : -1]
    values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
    if onnx_type == "string":  # ONNX has no missing string, and its converters take an empty one
        cells = ["" if cell is None or cell != cell else str(cell) for cell in values.flat]
        values = np.array(cells, object).reshape(values.shape)
    shape = (len(values),) if len(graph_input.shape) == 1 else (len(values), -1)
    return values.astype(DTYPE_BY_ONNX_TYPE.get(onnx_type, onnx_type)).reshape(shape)


def build_feed(session: Any, rows: Any) -> dict[str, Any]:
    """Return an array for each input of `session`, by name.

    The columns of `rows` are matched by name if each input names one, and else by position.
    """
    inputs = session.get_inputs()
    # A converter replaces the characters that an identifier cannot contain.
    columns = {re.sub(r"[\W_]", "", name): name for name in getattr(rows, "columns", ())}
    columns.update({name: name for name in columns.values()})
    column_names = [
        columns.get(graph_input.name) or columns.get(re.sub(r"[\W_]", "", graph_input.name))
        for graph_input in inputs
    ]
    if all(column_names):
        blocks = [rows[name] for name in column_names]
    elif len(inputs) == 1:
        blocks = [rows]
    else:
        column_counts = [entry.shape[1] if entry.shape[1:] else 1 for entry in inputs]
        matrix = rows.toarray() if hasattr(rows, "toarray") else np.asarray(rows)
        blocks = np.split(matrix, np.cumsum(column_counts)[:-1], axis=1)
    return {
        graph_input.name: convert_to_graph_input(block, graph_input)
        for graph_input, block in zip(inputs, blocks)
    }


def convert_graph_output(output: Any) -> Any:
    """Return the ONNX `output` as an array, also if `zipmap` made it a dict for each row."""
    if isinstance(output, list) and isinstance(output[0], dict):
        return np.array([[row[label] for label in sorted(row)] for row in output])
    return np.hstack(output) if isinstance(output, list) else output


def has_raw_scores(graph: Any) -> bool:
    return any("RawScores" in node.name for node in graph.graph.node)


def name_graph_outputs(model: Any, graph: Any, labels: Any, scores: Any) -> dict[str, Any]:
    """Return `labels` and `scores` of `graph`, keyed by output name, such as "predict" or "ovr".

    The names depend on the parameters of the exported `model`.
    """
    outputs = {"break_ties" if model.break_ties else "predict": np.array(labels.tolist())}
    if hasattr(model, "predict_proba"):
        return dict(outputs, proba=scores)
    if len(model.classes_) == 2:
        # The first column is the decision and the second its negative. `raw_scores` swaps them.
        scores = scores[:, int(has_raw_scores(graph))]
    return dict(outputs, **{model.decision_function_shape: scores})


def load_onnx_graph(path: str) -> tuple[Any, Any]:
    """Return the graph in the file `path` and its session, both cached.

    If the graph has exactly one SVC, that node's input becomes the last output, "svc rows".
    """
    import onnx

    if path not in LOADED_GRAPHS:
        graph = onnx.load(path)
        nodes = [node for node in graph.graph.node if node.op_type == "SVMClassifier"]
        if len(nodes) == 1:
            graph.graph.node.append(onnx.helper.make_node("Identity", nodes[0].input, ["svc rows"]))
            graph.graph.output.add().name = "svc rows"
        LOADED_GRAPHS[path] = graph, create_inference_session(graph)
    return LOADED_GRAPHS[path]


def read_graph_metadata(path: str) -> dict[str, Any]:
    """Return {"types": input types, "has raw scores": bool} for the ONNX graph in `path`."""
    graph, session = load_onnx_graph(path)
    input_types = [graph_input.type for graph_input in session.get_inputs()]
    return {"types": input_types, "has raw scores": has_raw_scores(graph)}


def build_batch_feeds(session: Any, rows: Any) -> list[dict[str, Any]]:
    """Split `rows` into input dicts of the batch size of `session`, padding the last batch."""
    first_input = session.get_inputs()[0]
    if first_input.type.startswith("map"):  # it takes one record at a time
        return [{first_input.name: record} for record in rows]
    feed = build_feed(session, rows)
    row_count = len(feed[first_input.name])
    has_fixed_size = first_input.shape and isinstance(first_input.shape[0], int)
    batch_size = first_input.shape[0] if has_fixed_size else row_count
    starts = range(0, row_count, batch_size)
    batches = (np.arange(start, start + batch_size) % row_count for start in starts)
    return [{name: values[batch] for name, values in feed.items()} for batch in batches]


def run_graph(path: str, rows: Any) -> dict[str, Any]:
    """Run the ONNX graph in `path` on `rows`, and return its outputs by name.

    The keys are "predictions" and, if the graph has them, "scores" and "svc rows".
    """
    _, session = load_onnx_graph(path)
    row_count = rows.shape[0] if hasattr(rows, "shape") else len(rows)
    feeds = build_batch_feeds(session, rows)
    batches = [map(convert_graph_output, session.run(None, feed)) for feed in feeds]
    outputs = [np.concatenate(blocks)[:row_count] for blocks in zip(*batches)]
    has_svc_rows = session.get_outputs()[-1].name == "svc rows"
    svc_rows = {"svc rows": outputs.pop()} if has_svc_rows else {}
    if len(outputs) > 2 and all(output.size == row_count for output in outputs[1:]):
        outputs[1] = np.column_stack(outputs[1:])  # the graph has an output for each class
    return dict(zip(["predictions", "scores"], outputs), **svc_rows)
