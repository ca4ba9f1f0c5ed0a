"""The metadata of an estimator in a saved model, as `remote.models.metadata` reports it."""

from typing import Any

import msgspec

from .data import InputSchema


class ModelMetadata(msgspec.Struct):
    is_fitted: bool
    methods: list[str]
    svc_params: dict[str, dict[str, Any]]  # by the path of each SVC in the estimator
    is_passthrough: bool  # it returns the outputs of its only SVC unchanged
    # If it ends in a CalibratedClassifierCV of SVCs, the path of the SVC in each member.
    calibrated_svcs: list[str]
    has_preprocessing: bool
    is_classifier: bool
    schema: InputSchema
    solver_tol: float  # the largest `tol` of its solvers
    is_tol_absolute: bool  # `solver_tol` is in the unit of the outputs, as libsvm's is

    @property
    def is_standalone(self) -> bool:
        """Whether the reference covers every step from the rows to the outputs."""
        return (self.is_passthrough or bool(self.calibrated_svcs)) and not self.has_preprocessing

    @property
    def needs_baseline(self) -> bool:
        """Whether the estimator computes anything that the reference cannot check.

        Which output of an SVC with probabilities is calibrated depends on the release.
        """
        has_callable = any(params["is_callable"] for params in self.svc_params.values())
        depends_on_release = bool(self.calibrated_svcs) and self.has_svc_probability
        return not self.is_standalone or has_callable or depends_on_release

    @property
    def has_svc_probability(self) -> bool:
        return any(params["probability"] for params in self.svc_params.values())


class FileMetadata(msgspec.Struct):
    type_name: str
    estimators: dict[str, ModelMetadata]  # by path
    versions: dict[str, str]  # of the packages that the file uses
