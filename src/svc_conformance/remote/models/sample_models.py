"""Sample models of each common type, for testing that the next release can load and run them."""

import os
import pickle
from contextlib import suppress

import numpy as np
from scipy import sparse


def save_sample_models(output_directory: str) -> dict[str, str]:
    """Fit each sample model, pickle it in `output_directory`, and return the paths by name."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.model_selection import GridSearchCV
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC, NuSVC

    y = np.arange(60) % 3
    X = np.random.RandomState(0).randn(60, 4) + y[:, None]
    models = {
        "SVC": SVC(),
        "sparse SVC": SVC(),
        "NuSVC": NuSVC(),
        "Pipeline": make_pipeline(StandardScaler(), SVC()),
        "GridSearchCV": GridSearchCV(SVC(), {"C": [1, 10]}, cv=3),
        "CalibratedClassifierCV": CalibratedClassifierCV(SVC(), cv=3),
        "OneVsRestClassifier": OneVsRestClassifier(SVC()),
    }
    with suppress(ImportError):  # before 0.20
        from sklearn.compose import ColumnTransformer

        # A mask is stored as column names are, unlike indices, and needs no pandas.
        steps = [("scaler", StandardScaler(), [True, True, False, False])]
        transformer = ColumnTransformer(steps, remainder="passthrough")
        models["ColumnTransformer"] = make_pipeline(transformer, SVC())
    if "probability" in SVC().get_params():
        models["SVC with probability"] = SVC(probability=True, random_state=0)
        models["CalibratedClassifierCV of an SVC with probability"] = CalibratedClassifierCV(
            SVC(probability=True, random_state=0), cv=3
        )
    paths = {name: os.path.join(output_directory, name + ".pkl") for name in models}
    for name, model in models.items():
        model.fit(sparse.csr_matrix(X) if "sparse" in name else X, y)
        with open(paths[name], "wb") as file:
            pickle.dump(model, file, protocol=3)
    return paths
