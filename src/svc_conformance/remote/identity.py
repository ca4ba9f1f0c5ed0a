"""The subject's versions and features. What it reports can only enable checks."""

import importlib.util
import inspect
import os
import platform
import re
from typing import Any, Dict, Tuple

# The release that added each of these attributes of SVC.
RELEASE_BY_ATTRIBUTE = {
    "break_ties": (0, 22),
    "get_metadata_routing": (1, 3),
    "__sklearn_tags__": (1, 6),
}


def detect_release() -> Tuple[int, ...]:
    """Return the scikit-learn version as a tuple of integers.

    This is `sklearn.__version__`, or a later release if SVC has an attribute added in that release.
    """
    from sklearn import __version__, svm

    releases = [tuple(map(int, re.findall(r"\d+", re.sub("[a-z+].*", "", __version__))))]
    for attribute, release in RELEASE_BY_ATTRIBUTE.items():
        if hasattr(svm.SVC(), attribute):
            releases.append(release)
    return max(releases)


def build_handshake() -> Dict[str, Any]:
    """Return the handshake: versions, release, optional features, platform and install path."""
    import numpy
    import scipy
    import sklearn
    from sklearn.svm import SVC, NuSVC

    release = detect_release()
    takes_probability = any(
        "probability" in inspect.signature(estimator_class).parameters
        for estimator_class in (SVC, NuSVC)
    )
    return {
        "versions": {
            "scikit-learn": sklearn.__version__,
            "numpy": numpy.__version__,
            "scipy": scipy.__version__,
            "python": platform.python_version(),
        },
        "release": release,
        "features": {
            # It may be removed at any time after its deprecation in 1.9.
            "probability": takes_probability or release < (1, 9),
            "data frames": importlib.util.find_spec("pandas") is not None,
        },
        "platform": platform.platform(),
        "directory": os.path.dirname(sklearn.__file__),
    }
