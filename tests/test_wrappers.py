"""The estimator interface that searches, pipelines and calibrators rely on."""

import numpy as np

from svc_conformance.checks import assert_equal, for_all
from svc_conformance.strategies.samples import FIXED_SAMPLE


def is_classifier_with_sample_weight(model):
    from sklearn.base import is_classifier
    from sklearn.utils.validation import has_fit_parameter

    return is_classifier(model) and has_fit_parameter(model, "sample_weight")


def has_finite_cross_val_score(model):
    """Return whether `cross_val_score` is finite for the class and kernel of `model`.

    With a precomputed kernel, cross-validation must slice the columns as well as the rows.
    """
    from sklearn.model_selection import cross_val_score

    estimator = type(model)(kernel=model.kernel, gamma="auto")
    return np.isfinite(
        cross_val_score(estimator, np.eye(4), [0, 1, 0, 1], cv=[([0, 1], [2, 3])])
    ).all()


def has_routed_score_weights(model):
    """Return whether a pipeline with metadata routing passes `sample_weight` on to `score`."""
    from sklearn import config_context
    from sklearn.pipeline import make_pipeline

    estimator = type(model)(kernel=model.kernel, gamma="auto").fit(np.eye(4), [0, 1, 0, 1])
    labels = [0, 1, 0, 0]
    weights = [1, 2, 4, 8]
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(estimator.set_score_request(sample_weight=True))
        routed_score = pipeline.score(np.eye(4), labels, sample_weight=weights)
    return routed_score == estimator.score(np.eye(4), labels, weights)


@for_all(FIXED_SAMPLE, "in-wrappers", "fit", probe=True, id="wrapped")
def test_meta_estimators_can_use_model(svc):
    """The estimator supports classifier detection, cross-validation and metadata routing.

    Meta-estimators stratify only for a classifier, and pass `sample_weight` only if `fit` declares
    that parameter.
    """

    def assert_holds(predicate, cause):
        assert_equal(svc.call_remote(predicate, svc.unfitted), True, cause=cause)

    if "sample_weight" in svc.profile.features:
        assert_holds(is_classifier_with_sample_weight, cause="declares_itself")
    assert_holds(has_finite_cross_val_score, cause="cross_validates")
    if "metadata routing" in svc.profile.features:
        assert_holds(has_routed_score_weights, cause="gets_routed_weights")
