"""Faults that show only inside a meta-estimator."""

import inspect

from .kit import mutant, raising_mutant, wrap_function


@mutant
def hide_sample_weight_in_nusvc_signature():
    """NuSVC.fit's signature is (X, y, **fit_params), so meta-estimators omit sample_weight."""
    from sklearn.svm import NuSVC

    @wrap_function(NuSVC, "fit")
    def wrap_fit(original, model, *args, **kwargs):
        return original(model, *args, **kwargs)

    signature = inspect.signature(NuSVC.fit)
    parameters = [p for p in signature.parameters.values() if p.name != "sample_weight"]
    parameters.append(inspect.Parameter("fit_params", inspect.Parameter.VAR_KEYWORD))
    NuSVC.fit.__signature__ = signature.replace(parameters=parameters)


@raising_mutant
def disable_sample_weight_routing_to_score():
    """set_score_request(sample_weight=True) is recorded as False: routed scores are unweighted."""
    from sklearn.svm import SVC, NuSVC

    def install_wrapper(estimator_class):
        descriptor = inspect.getattr_static(estimator_class, "set_score_request")

        def set_score_request(self, **requests):
            if requests.get("sample_weight") is True:
                requests["sample_weight"] = False
            return descriptor.__get__(self, estimator_class)(**requests)

        estimator_class.set_score_request = set_score_request

    install_wrapper(SVC)
    install_wrapper(NuSVC)


@raising_mutant
def clear_nusvc_pairwise_tag():
    """NuSVC's pairwise tag is False, so cross-validation slices only a Gram matrix's rows."""
    from sklearn.svm import NuSVC

    @wrap_function(NuSVC, "__sklearn_tags__")
    def wrap_sklearn_tags(original, model):
        estimator_tags = original(model)
        estimator_tags.input_tags.pairwise = False
        return estimator_tags
