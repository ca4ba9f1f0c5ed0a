# /// script
# dependencies = ["micromlgen==1.1.28", "scikit-learn==1.10.0"]
# ///
"""An adapter for the C++ code that micromlgen generates."""

from copy import copy
from importlib.metadata import version

import micromlgen
import numpy as np
from compiled import compile_library

NAME = "micromlgen"
VERSIONS = {"micromlgen": version("micromlgen")}
ESTIMATORS = ["SVC"]
OUTPUTS = ["predict"]
PRECISION = "float32"

INCLUDES = "#include <math.h>\n#include <stdint.h>\n"  # the headers that Arduino.h includes
ENTRY_POINT = '\nextern "C" int predict(float *x) { return Eloquent::ML::Port::SVM().predict(x); }'


def evaluate(model, queries):
    """Compile `model` to C++, and return its predicted labels for `queries`."""
    # micromlgen rejects gamma="scale" and gamma="auto".
    model = copy(model).set_params(gamma=float(model._gamma))
    source = INCLUDES + micromlgen.port(model) + ENTRY_POINT
    predict = compile_library(source, "c++", "c++").predict
    return {"predict": model.classes_[[predict(row.ctypes) for row in queries.astype(np.float32)]]}
