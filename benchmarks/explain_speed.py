"""Compare `explain` with a new Python that loads the model and predicts the same row.

python -m benchmarks.explain_speed
"""

import resource
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.timing import CLI, create_command_action, measure_interleaved

REPEATS = 5
ROW_NUMBER = 7
PREDICT_SCRIPT = f"""
import joblib, pandas
row = pandas.read_csv("rows.csv", nrows={ROW_NUMBER}).tail(1)
print(joblib.load("model.joblib").predict(row))
"""
# Each has an estimator, and the counts of training rows, features, classes and rows in the file.
# With a tiny C, every training row is a support vector.
SCENARIOS = {
    "3 classes, 150 rows": (make_pipeline(StandardScaler(), SVC()), 150, 4, 3, 150),
    "30 classes, 10,000 vectors of 200 features": (SVC(C=1e-3), 10_000, 200, 30, 1000),
    "a CSV file of 200,000 rows": (SVC(), 150, 20, 3, 200_000),
    "OneVsOneClassifier of 45 SVCs": (OneVsOneClassifier(SVC()), 500, 20, 10, 500),
}


def save_scenario(directory, estimator, training_count, n_features, n_classes, row_count):
    """Write the fitted `estimator` to `model.joblib`, and queries to `rows.csv`, in `directory`.

    The training data has `training_count` rows, `n_features` features and `n_classes` classes. The
    CSV file has `row_count` rows.
    """
    X, y = make_blobs(training_count, n_features, centers=n_classes, random_state=0)
    frame = pd.DataFrame(X.round(4)).add_prefix("feature_")
    joblib.dump(estimator.fit(frame, y), directory / "model.joblib")
    frame.iloc[np.arange(row_count) % training_count].to_csv(directory / "rows.csv", index=False)


def measure_cpu_seconds(action):
    """Return the CPU time of the child processes that `action()` waits for, in seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    action()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def benchmark_scenario(name, directory):
    save_scenario(directory, *SCENARIOS[name])
    options = ["--data", "rows.csv", "--row", ROW_NUMBER]
    actions = [
        create_command_action(sys.executable, "-c", PREDICT_SCRIPT, cwd=directory),
        create_command_action(*CLI, "explain", "model.joblib", *options, cwd=directory),
    ]
    predict_cpu, explain_cpu = map(measure_cpu_seconds, actions)
    predict, explain = measure_interleaved(*actions, repeats=REPEATS)
    print(
        f"{name}: predict {predict:.2f} s, explain {explain:.2f} s, ratio {explain / predict:.2f} "
        f"(CPU {predict_cpu:.2f} s and {explain_cpu:.2f} s)"
    )


if __name__ == "__main__":
    for scenario_name in SCENARIOS:
        with tempfile.TemporaryDirectory() as temporary_directory:
            benchmark_scenario(scenario_name, Path(temporary_directory))
