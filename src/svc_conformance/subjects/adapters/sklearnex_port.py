# /// script
# requires-python = ">=3.11"
# dependencies = ["scikit-learn-intelex", "scikit-learn<1.11", "pandas"]
# ///
"""scikit-learn-intelex, which trains with oneDAL."""

from importlib.metadata import version

from sklearnex.svm import SVC, NuSVC

__all__ = ["SVC", "NuSVC"]

NAME = "sklearnex"
VERSIONS = {"scikit-learn-intelex": version("scikit-learn-intelex")}
PRECISION = "as input"
# By design, `n_iter_` repeats the limit, and the probabilities come from a calibrator of its own,
# which leaves zeros in `probA_`.
LACKS = ["n_iter_", "probA_"]
