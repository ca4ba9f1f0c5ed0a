"""The three decision functions agree with the reference, as ordinary Hypothesis tests.

`examples.fit` fits an SVC in the subject that `--subject` names. `svc.model` holds its fitted
attributes, from which the reference recomputes the decision values.
"""

import numpy as np
from hypothesis import HealthCheck, Phase, example, given, settings

from svc_conformance import reference
from svc_conformance.strategies import Dataset, datasets, gammas, kernels
from svc_conformance.strategies.small import ordinary

HAS_DEFAULT_COUNT = settings().max_examples == settings.get_profile("default").max_examples
SETTINGS = settings(
    max_examples=40 if HAS_DEFAULT_COUNT else settings().max_examples,  # a profile can set it
    # The gate's reducer shrinks a failure, since it can simplify each number too.
    phases=[Phase.explicit, Phase.generate],
    report_multiple_bugs=False,
    # The subject has its own timeout, and a port may reject most kernels.
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.filter_too_much],
)


@SETTINGS
@given(data=datasets(ordinary, max_classes=2), kernel=kernels(), gamma=gammas())
@example(data=Dataset([[0], [1]], [0, 1]), kernel="linear", gamma="scale")
def test_binary_agreement(examples, data, kernel, gamma):
    """Two classes give one value for each query, which is positive for the second class."""
    with examples.fit(data, kernel=kernel, gamma=gamma) as svc:
        observed = svc.compute_decisions()
        expected = reference.decision_function(svc.model, data.queries, "ovr").value
        assert observed.shape == (len(data.queries),)
        assert np.all(np.abs(observed - expected) <= svc.compute_error_bound())


@SETTINGS
@given(data=datasets(ordinary, min_classes=3), kernel=kernels(), gamma=gammas())
def test_one_vs_one_agreement(examples, data, kernel, gamma):
    """Each pair of classes gives one column: its kernel sum plus its intercept."""
    with examples.fit(data, kernel=kernel, gamma=gamma, decision_function_shape="ovo") as svc:
        observed = svc.compute_decisions()
        expected = reference.decision_function(svc.model, data.queries, "ovo").value
        n_classes = len(np.unique(data.y))
        assert observed.shape == (len(data.queries), n_classes * (n_classes - 1) // 2)
        assert np.all(np.abs(observed - expected) <= svc.compute_error_bound())


@SETTINGS
@given(data=datasets(ordinary, min_classes=3), kernel=kernels(), gamma=gammas())
def test_one_vs_rest_agreement(examples, data, kernel, gamma):
    """Each class gives one column: its vote count plus its scaled confidence."""
    with examples.fit(data, kernel=kernel, gamma=gamma, decision_function_shape="ovr") as svc:
        observed = svc.compute_decisions()
        expected = reference.decision_function(svc.model, data.queries, "ovr").value
        assert observed.shape == (len(data.queries), len(np.unique(data.y)))
        assert np.all(np.abs(observed - expected) <= svc.compute_error_bound())
