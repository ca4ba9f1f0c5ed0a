"""The profile of a subject, which lists what it supports, and the adaptation of a case to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from packaging.version import Version

from ..case import ESTIMATORS, Case, drop_absent_class_weights
from ..reference.bounds.rounding import FLOAT32, FLOAT64, Precision
from ..reference.kernels import GAMMA_KERNELS, KERNEL_NAMES
from ..remote import estimators
from ..remote.adapter import DOCUMENTED_FEATURES, HABITS
from ..remote.conversions import PANDAS_STEPS
from ..remote.features import RELEASE_BY_FEATURE
from ..solver.duration import ensure_termination, has_bounded_iterations
from ..solver.problem import compute_row_weights
from .limits import DROP_IN_LIMITS, PORT_LIMITS, SCIKIT_LEARN_LIMITS, RunLimits

OPTIONAL_FEATURES = ("probability", "data frames", *RELEASE_BY_FEATURE)
# Behavior of scikit-learn's solver that is required of no drop-in: the text of its errors, and
# that a fit which reaches `max_iter` never reports convergence.
SOLVER_CONVENTIONS = ("error messages", "strict max_iter")
# The feature that each optional attribute belongs to.
ATTRIBUTE_FEATURES = {
    "n_iter_": "n_iter_",
    "probA_": "probA_",
    "probB_": "probA_",
    "feature_names_in_": "feature_names_in_",
}
# The features of every release. A drop-in may lack some, and has only the HABITS that it declares.
BASE_FEATURES = {*DOCUMENTED_FEATURES, *HABITS, *SOLVER_CONVENTIONS} - {
    *OPTIONAL_FEATURES,
    "sparse",
}
PROBABILITY_OUTPUTS = ("proba", "log_proba")
# The features that a drop-in also lacks if it lacks the key.
DEPENDENT_FEATURES = {
    "probability": PROBABILITY_OUTPUTS,
    "feature_names_in_": ("enforced column names",),
}
OUTPUTS = tuple(estimators.OUTPUTS)
DROP_IN_MAX_ITER = 20
# On so few rows, the iterations of any solver are fast.
TINY_CASE_ROW_COUNT = 4
TINY_CASE_MAX_ITER = 1000
# Beyond this, all-zero columns are dropped: a port may generate code for every entry, zero or not.
MAX_PORT_FEATURES = 4000


@dataclass(frozen=True)
class Profile:
    name: str
    versions: dict[str, str]
    platform: str
    release: Version  # of scikit-learn, which also fits the models that a port evaluates
    # A subset of OPTIONAL_FEATURES, BASE_FEATURES and OUTPUTS, and of: "sparse"; "estimator" if it
    # has scikit-learn's attributes and methods; "fit" if it trains on the case's data.
    features: frozenset[str]
    kernels: frozenset[str] | None = None  # None: all
    precision: Precision = FLOAT64
    estimators: tuple[str, ...] = ESTIMATORS
    limits: RunLimits = SCIKIT_LEARN_LIMITS
    adapter_classes: tuple[str, ...] = ()  # the estimators that come from the adapter
    undefined_attributes: frozenset[str] = frozenset()  # declared as lacking, and so not read
    # Whose known defects it may have: "" for scikit-learn's, a built-in port's name, or None.
    defect_owner: str | None = ""
    # A port's `precision` covers only its predictions, since scikit-learn fits its models.
    always_trains_in_float32: bool = False
    has_missing_features: bool = False  # its adapter lacks something, and so it may get few cases
    keeps_float32: bool = False  # it computes float32 input in float32
    declarations: tuple[str, ...] = ()  # its adapter's declarations, as phrases for reports

    @property
    def exposes_estimator(self) -> bool:
        """Whether the subject has scikit-learn's attributes and methods, not only outputs."""
        return "estimator" in self.features

    @property
    def is_scikit_learn(self) -> bool:
        return self.exposes_estimator and not self.adapter_classes

    @property
    def missing_features(self) -> list[str]:
        expected = OPTIONAL_FEATURES if self.exposes_estimator else (*OUTPUTS, "sparse")
        return [feature for feature in expected if feature not in self.features]

    def supports_kernel(self, kernel: str, is_sparse: bool) -> bool:
        is_declared = self.kernels is None or kernel.partition("_")[0] in self.kernels
        return is_declared and (not is_sparse or "sparse" in self.features)

    def can_run(self, case: Case) -> bool:
        """Return whether the subject can run `case` after `adapt_case`."""
        if case.estimator not in self.estimators:
            return False
        if not self.supports_kernel(case.kernel, case.is_sparse()):
            return False
        if self.always_trains_in_float32 and not is_in_float32_range(case):
            return False
        return "max_iter" in self.features or has_bounded_iterations(adapt_case(case, self))

    def with_case_precision(self, case: Case) -> Profile:
        """Return this profile with the precision in which the subject computes `case`."""
        if self.keeps_float32 and "float32" in (case.X.dtype.name, case.queries.dtype.name):
            return replace(self, precision=FLOAT32)
        return self


def is_in_float32_range(case: Case) -> bool:
    """Return whether the data, weights and parameters of `case` are within the float32 range.

    Nonzero weights, C, gamma and tol must be normal numbers, since their underflow changes the
    optimization problem. Data may underflow, which the error bounds cover.
    """
    limits = np.finfo(np.float32)
    scales = [case.get_param(name) for name in ("C", "gamma", "tol")]
    factors = np.append(
        compute_row_weights(case), [value for value in scales if not isinstance(value, str)]
    )
    factors = factors[(factors > 0) & np.isfinite(factors)]
    values = (case.X, case.queries, factors, case.get_param("coef0"))
    max_magnitude = max(np.abs(np.asarray(value, float)).max() for value in values)
    is_normal = factors.min() >= float(limits.smallest_normal)
    return bool(max_magnitude <= float(limits.max) and is_normal)


def build_profile(
    handshake: dict[str, Any], interpreter_path: str = "", built_in_name: str = ""
) -> Profile:
    """Return the profile of the subject that sent `handshake`.

    `interpreter_path` is the interpreter that the user named, whose scikit-learn may be modified.
    `built_in_name` is the name of the subject's adapter, if that is a built-in one.
    """
    versions = handshake["versions"]
    release = Version(".".join(map(str, handshake["release"])))
    features = {*BASE_FEATURES, "ovo", "ovr", "predict"}
    features |= {name for name, is_present in handshake["features"].items() if is_present}
    features |= {name for name, added in RELEASE_BY_FEATURE.items() if release.release >= added}
    if "probability" in features:
        features.update(PROBABILITY_OUTPUTS)
    is_installed = Path(handshake["directory"]).parent.name in ("site-packages", "dist-packages")
    location = interpreter_path or ("" if is_installed else handshake["directory"])
    name = f"scikit-learn {versions['scikit-learn']}" + (f" at {location}" if location else "")
    profile = Profile(name, versions, handshake["platform"], release, frozenset(features))
    if "port" in handshake:
        return build_port_profile(profile, handshake["port"], built_in_name)
    profile = replace(profile, features=profile.features | {"estimator", "fit", "sparse"})
    if "drop-in" in handshake:
        return build_drop_in_profile(profile, handshake["drop-in"])
    return profile


def build_port_profile(base: Profile, declarations: dict[str, Any], built_in_name: str) -> Profile:
    """Return the profile of a port: `base` restricted by the adapter's `declarations`.

    `base` is the profile of the scikit-learn release that fits the models. `built_in_name` is ""
    for a user's adapter.
    """
    features = base.features - set(OUTPUTS).difference(declarations["outputs"])
    if "proba" not in features:
        features -= {"probability"}
    if declarations["sparse"]:
        features |= {"sparse"}
    is_float32 = declarations["precision"] == "float32"
    kernels = frozenset(declarations["kernels"])
    profile = replace(
        base,
        name=declarations["name"],
        features=features,
        kernels=kernels,
        precision=FLOAT32 if is_float32 else FLOAT64,
        estimators=tuple(declarations["estimators"]),
        limits=PORT_LIMITS,
        defect_owner=built_in_name or None,
    )
    missing = [name for name in ESTIMATORS if name not in profile.estimators]
    missing += [*profile.missing_features, *list_missing_kernels(KERNEL_NAMES, kernels)]
    phrases = [f"lacks {', '.join(missing)}"] if missing else []
    if is_float32:
        phrases.append("computes in float32")
    return replace(profile, has_missing_features=bool(missing), declarations=tuple(phrases))


def build_drop_in_profile(base: Profile, declarations: dict[str, Any]) -> Profile:
    """Return the profile of a drop-in: `base` updated with the adapter's `declarations`.

    `base` is the profile of the installed scikit-learn release. Features declared as missing are
    removed, and detected features that the release does not document are added.
    """
    features = base.features.union(declarations["features"])
    if "probability" in features:
        features = features.union(PROBABILITY_OUTPUTS)
    for feature in declarations["lacks"]:
        features -= {feature, *DEPENDENT_FEATURES.get(feature, ())}
    features = features.difference(HABITS, SOLVER_CONVENTIONS).union(declarations["habits"])
    is_float32 = declarations["precision"] == "float32"
    keeps_float32 = declarations["precision"] == "as input"
    kernels = frozenset(declarations["kernels"])
    estimator_names = tuple(declarations["estimators"])
    missing = [name for name in ESTIMATORS if name not in estimator_names]
    missing += [*list_missing_kernels([*KERNEL_NAMES, "callable"], kernels), *declarations["lacks"]]
    phrases = [f"lacks {', '.join(missing)}"] if missing else []
    if keeps_float32:
        phrases.append("computes float32 input in float32")
    if is_float32:
        phrases.append("computes in float32")
    if declarations["habits"]:
        phrases.append(f"claims libsvm's {', '.join(declarations['habits'])}")
    return replace(
        base,
        name=declarations["name"],
        features=features,
        kernels=kernels,
        precision=FLOAT32 if is_float32 else FLOAT64,
        estimators=estimator_names,
        limits=DROP_IN_LIMITS,
        adapter_classes=estimator_names,
        undefined_attributes=frozenset(
            name for name, feature in ATTRIBUTE_FEATURES.items() if feature not in features
        ),
        always_trains_in_float32=is_float32,
        has_missing_features=bool(missing),
        keeps_float32=keeps_float32,
        declarations=tuple(phrases),
    )


def list_missing_kernels(all_kernels: Sequence[str], supported: frozenset[str]) -> list[str]:
    return [f"{kernel} kernels" for kernel in all_kernels if kernel not in supported]


def adapt_case(case: Case, profile: Profile) -> Case:
    """Return the case closest to `case` that uses only the features of `profile`."""
    features = profile.features
    params = adapt_params(case, features)
    adapted = replace(case, params=params, forms=adapt_forms(case, features))
    if "sample_weight" not in features:
        adapted = replace(adapted, sample_weight=None)
    if "max_iter" not in features:
        return adapted  # its iterations cannot be limited, so `Profile.can_run` checks that it ends
    if profile.adapter_classes:
        return ensure_termination(adapted) if "SMO steps" in features else limit_iterations(adapted)
    if not profile.exposes_estimator:
        return ensure_termination(simplify_case_for_port(adapted))
    return ensure_termination(adapted) if params != case.params else adapted


def adapt_params(case: Case, features: frozenset[str]) -> dict[str, Any]:
    """Return the parameters of `case`, with those that `features` lacks removed or replaced."""
    params = dict(case.params)
    for name in {"probability", "break_ties", "class_weight", "max_iter"} - features:
        params.pop(name, None)
    if "gamma='scale' by default" not in features and case.kernel in GAMMA_KERNELS:
        params.setdefault("gamma", "scale")
    gamma_feature = {"scale": "gamma='scale'", 0: "gamma=0"}.get(params.get("gamma", "auto"))
    if gamma_feature and gamma_feature not in features:
        params["gamma"] = "auto"
    if "weights for absent classes" not in features:
        return drop_absent_class_weights(replace(case, params=params)).params
    return params


def adapt_forms(case: Case, features: frozenset[str]) -> dict[str, tuple[str, ...]]:
    """Return the conversion steps of `case` by argument, restricted to the supported `features`."""
    unsupported_steps = set()
    if "data frames" not in features:
        unsupported_steps |= PANDAS_STEPS
    if "kernels on text" not in features:
        unsupported_steps.add("as_documents")
    forms = {}
    for argument, steps in case.forms.items():
        if "sparse arrays" not in features:
            steps = tuple(step.replace("_array", "_matrix") for step in steps)
        forms[argument] = tuple(step for step in steps if step not in unsupported_steps)
    if "sample_weight" not in features:
        forms.pop("sample_weight", None)
    return forms


def limit_iterations(case: Case) -> Case:
    """Return `case` with `max_iter=DROP_IN_MAX_ITER`, or unchanged if it terminates quickly.

    One iteration of another solver may take as long as thousands of libsvm's, and must not be
    reported as a hang.
    """
    max_iterations = TINY_CASE_MAX_ITER if len(case.y) <= TINY_CASE_ROW_COUNT else DROP_IN_MAX_ITER
    is_limited = 0 <= case.get_param("max_iter") <= max_iterations
    if is_limited or has_bounded_iterations(case.without_params("max_iter")):
        return case
    return case.with_params(max_iter=DROP_IN_MAX_ITER)


def simplify_case_for_port(case: Case) -> Case:
    """Return `case` without training-only options, since a port only predicts.

    All-zero columns are dropped too, if `case` has more than MAX_PORT_FEATURES columns.
    """
    weights = case.sample_weight
    is_used = case.X.any(axis=0) | case.queries.any(axis=0)
    columns = is_used if case.X.shape[1] > MAX_PORT_FEATURES and is_used.any() else slice(None)
    return replace(
        case,
        X=case.X[:, columns],
        queries=case.queries[:, columns],
        params=case.without_params("class_weight").params,
        sample_weight=weights if weights is not None and weights.all() else None,
        forms={"X": ("csr_matrix",)} if case.is_sparse() else {},
    )
