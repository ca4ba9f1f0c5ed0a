# /// script
# requires-python = "==3.8.*"
# dependencies = ["sklearn-porter==0.7.4", "scikit-learn==0.23.2", "numpy<1.20"]
# ///
"""An adapter for the C code that sklearn-porter generates.

sklearn-porter imports modules that scikit-learn 0.24 removed.
"""

from copy import copy
from importlib.metadata import version

from compiled import compile_library
from sklearn_porter import Porter

NAME = "sklearn-porter"
VERSIONS = {"sklearn-porter": version("sklearn-porter")}
OUTPUTS = ["predict"]


def evaluate(model, queries):
    """Compile `model` to C, and return its predicted labels for `queries`."""
    if model.gamma == "scale":  # the C source would contain `scale`, and fail to compile
        model = copy(model).set_params(gamma=model._gamma)
    predict = compile_library(Porter(model, language="c").export()).predict
    return {"predict": model.classes_[[predict(row.ctypes) for row in queries]]}
