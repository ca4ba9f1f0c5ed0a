"""Compare `check` with the model's own methods, and its CSV reader with pandas.

python -m benchmarks.check_speed VECTORS QUERIES [sparse]
python -m benchmarks.check_speed small
python -m benchmarks.check_speed csv ROWS
"""

import resource
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from scipy import sparse
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.explain_speed import REPEATS, SCENARIOS, save_scenario
from benchmarks.timing import CLI, create_command_action, measure_interleaved, measure_seconds

PREDICT_SCRIPT = """
import joblib, pandas
joblib.load("model.joblib").predict(pandas.read_csv("rows.csv"))
"""


def generate_rows(rng, row_count, is_sparse):
    """Return `row_count` random rows of 20 dense features.

    If `is_sparse`, return a CSR matrix of 50,000 features with up to 20 nonzeros in each row.
    """
    if not is_sparse:
        return rng.standard_normal((row_count, 20))
    values = rng.random(row_count * 20)
    row_indices = np.arange(row_count).repeat(20)
    column_indices = rng.integers(50_000, size=row_count * 20)
    return sparse.csr_matrix((values, (row_indices, column_indices)), shape=(row_count, 50_000))


def benchmark_check(directory, vector_count=20_000, query_count=100_000, is_sparse=False):
    rng = np.random.default_rng(0)
    # With a tiny C and labels that ignore the data, every row is a support vector.
    X = generate_rows(rng, vector_count, is_sparse)
    model = SVC(C=1e-3).fit(X, np.arange(vector_count) % 2)
    joblib.dump(model, directory / "model.joblib")
    queries = generate_rows(rng, query_count, is_sparse)
    if is_sparse:
        data_path = directory / "X.npz"
        sparse.save_npz(data_path, queries)
    else:
        data_path = directory / "X.npy"
        np.save(data_path, queries)

    check_seconds = measure_seconds(
        create_command_action(*CLI, "check", "model.joblib", "--data", data_path, cwd=directory)
    )
    peak_megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    with threadpool_limits(1):
        model_seconds = measure_seconds(
            lambda: [model.predict(queries), model.decision_function(queries)]
        )
    ratio = check_seconds / model_seconds
    print(f"{len(model.support_):,} vectors, {query_count:,} queries, sparse: {is_sparse}")
    print(f"check / own calls: {check_seconds:.1f} s / {model_seconds:.1f} s = {ratio:.2f}")
    print(f"peak memory of the largest process: {peak_megabytes:.0f} MB")


def benchmark_small_model(directory):
    """Compare `check` with a new Python that loads a small model and predicts its rows."""
    save_scenario(directory, *SCENARIOS["3 classes, 150 rows"])
    check_seconds, predict_seconds = measure_interleaved(
        create_command_action(*CLI, "check", "model.joblib", "--data", "rows.csv", cwd=directory),
        create_command_action(sys.executable, "-c", PREDICT_SCRIPT, cwd=directory),
        repeats=REPEATS,
    )
    ratio = check_seconds / predict_seconds
    print(f"check / predict: {check_seconds:.2f} s / {predict_seconds:.2f} s = {ratio:.2f}")


def measure_cpu_seconds(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def measure_peak_megabytes(action):
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def benchmark_csv(directory, row_count=1_000_000):
    import pandas as pd

    from svc_conformance.models.data import ColumnSchema, InputSchema, read_data

    rng = np.random.default_rng(0)
    block = pd.DataFrame(rng.standard_normal((10_000, 8)).round(6)).add_prefix("x")
    block = block.assign(age=rng.integers(90, size=10_000), plan=rng.choice(["a", "bb"], 10_000))
    names = list(block)
    column_schemas = dict.fromkeys(names, ColumnSchema("number"))
    column_schemas["plan"] = ColumnSchema("category", frozenset(["a", "bb"]))
    with_missing = block.assign(plan=block["plan"].mask(block["age"] == 0))
    scenarios = {
        "column types known": (block, column_schemas),
        "column types unknown": (block, {}),
        "empty cells in the last column": (with_missing, column_schemas),
    }
    path = directory / "rows.csv"
    for title, (frame, columns) in scenarios.items():
        header, _, body = frame.to_csv(index=False).partition("\n")
        path.write_text(f"{header}\n{body * (row_count // 10_000)}")
        schema = InputSchema("table", names, len(names), columns)
        readers = partial(read_data, path, schema, (), lambda _: True), partial(pd.read_csv, path)
        times = [list(map(measure_cpu_seconds, readers)) for _ in range(3)]
        seconds, pandas_seconds = np.median(times, axis=0)
        ratio = seconds / pandas_seconds
        peak, pandas_peak = map(measure_peak_megabytes, readers)
        print(f"{title}: {row_count:,} rows, {path.stat().st_size / 2**20:.0f} MB")
        print(f"  CPU time / pandas: {seconds:.2f} s / {pandas_seconds:.2f} s = {ratio:.2f}")
        print(f"  peak allocation / pandas: {peak:.0f} MB / {pandas_peak:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        if sys.argv[1:2] == ["csv"]:
            benchmark_csv(Path(directory), *map(int, sys.argv[2:]))
        elif sys.argv[1:] == ["small"]:
            benchmark_small_model(Path(directory))
        else:
            benchmark_check(
                Path(directory), *map(int, sys.argv[1:3]), is_sparse="sparse" in sys.argv
            )
