# /// script
# requires-python = ">=3.11"
# dependencies = ["m2cgen>=0.10", "scikit-learn<1.11", "pandas"]
# ///
"""The Python code that m2cgen generates."""

import sys
from functools import lru_cache
from importlib.metadata import version
from typing import Any

import m2cgen
import numpy as np

NAME = "m2cgen"
VERSIONS = {"m2cgen": version("m2cgen")}
OUTPUTS = ["ovo"]  # whatever the model's decision_function_shape


# A model may be evaluated twice, and generating its code takes most of the time.
@lru_cache(maxsize=1)
def compile_score_function(model: Any) -> Any:
    sys.setrecursionlimit(20_000)  # m2cgen recurses once for each term of a sum
    namespace: dict[str, Any] = {}
    exec(m2cgen.export_to_python(model), namespace)
    return namespace["score"]


def evaluate(model: Any, queries: Any) -> dict[str, Any]:
    return {"ovo": np.array(list(map(compile_score_function(model), queries.tolist())))}
