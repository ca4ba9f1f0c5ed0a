"""The outputs of SVC and NuSVC, recomputed in NumPy from their fitted attributes.

To port an SVC, read these four modules in order:

1. `model`: the fitted parameters, and the steps from a query to each output.
2. `kernels`: queries and support vectors -> kernel values.
3. `decision`: kernel values -> one decision value per class pair -> votes and scores.
4. `probability`: decision values -> class probabilities.

A port needs nothing else. `estimator` reads a model from scikit-learn, `api` validates input,
`explanation` collects the intermediate values of one query, and `bounds` gives the rounding error
that a correct implementation may have.
"""

from .api import coef, decision_function, explain_decision, predict, predict_proba
from .bounds.rounding import FLOAT32, FLOAT64, Bounded, Precision
from .estimator import from_estimator
from .explanation import Explanation
from .kernels import Kernel
from .model import Model

__all__ = [
    "FLOAT32",
    "FLOAT64",
    "Bounded",
    "Explanation",
    "Kernel",
    "Model",
    "Precision",
    "coef",
    "decision_function",
    "explain_decision",
    "from_estimator",
    "predict",
    "predict_proba",
]
