"""scikit-learn's estimator checks on SVC and NuSVC, as its own test suite runs them."""

from sklearn.svm import SVC, NuSVC
from sklearn.utils._test_common.instance_generator import _get_expected_failed_checks
from sklearn.utils.estimator_checks import parametrize_with_checks


@parametrize_with_checks([SVC(), NuSVC()], expected_failed_checks=_get_expected_failed_checks)
def test_estimator_passes_common_check(estimator, check):
    check(estimator)
