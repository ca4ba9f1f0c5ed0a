"""The input that a fitted model takes, and how it uses each column."""

import numbers
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .introspection import (
    find_estimators,
    flatten_steps,
    get_nested_objects,
    get_package_name,
    has_fitted_attributes,
    is_estimator,
    is_svc,
    is_text_vectorizer,
)

ColumnSchemas: TypeAlias = dict[str, dict[str, Any]]  # by column name
# `describe_columns` passes itself down, since mutually recursive source cannot be extracted.
ColumnDescriber: TypeAlias = Callable[[Any, list[str]], ColumnSchemas]
UNUSED_COLUMN = {"role": "unused"}


def describe_input(model: Any) -> dict[str, Any]:
    """Return the fields of the `InputSchema` of `model`, as JSON-compatible values."""
    names = getattr(model, "feature_names_in_", None)
    n_features = count_input_features(model)
    first_step = flatten_steps(model)[0]
    return {
        "input_format": "documents" if takes_documents(model) else get_step_format(first_step),
        "feature_names": None if names is None else [str(name) for name in names],
        "n_features": None if n_features is None else int(n_features),
        "columns": describe_columns(model, [str(index) for index in range(n_features or 0)]),
    }


def count_input_features(model: Any) -> Any:
    if is_svc(model) and not callable(model.kernel):
        return model.shape_fit_[1]
    return getattr(model, "n_features_in_", None)


def takes_documents(model: Any) -> bool:
    if getattr(model, "feature_names_in_", None) is not None:
        return False
    estimators = list(filter(is_estimator, get_nested_objects(model).values()))
    if any(hasattr(estimator, "transformers_") for estimator in estimators):
        return False
    has_text_kernel = is_svc(model) and len(model.shape_fit_) == 1
    return has_text_kernel or any(map(is_text_vectorizer, estimators))


def get_step_format(step: Any) -> str:
    if hasattr(step, "separator"):  # DictVectorizer
        return "records"
    is_label_encoder = hasattr(step, "classes_") and not hasattr(step, "predict")
    return "labels" if is_label_encoder else "table"


def describe_columns(step: Any, names: list[str]) -> ColumnSchemas:
    """Return the schema (role and categories) of each of `step`'s input columns `names`.

    A column that is omitted from the result has an unknown role.
    """
    names = [str(name) for name in getattr(step, "feature_names_in_", names)]
    if len(names) == 1 and any(map(is_text_vectorizer, flatten_steps(step))):
        return {names[0]: {"role": "document"}}
    if hasattr(step, "steps"):
        return describe_pipeline_columns(step, names, describe_columns)
    if hasattr(step, "transformers_"):
        return describe_transformer_columns(step, names, describe_columns)
    if get_package_name(step) != "sklearn" or hasattr(step, "func") or is_imputer(step):
        return {}
    if hasattr(step, "categories_"):
        return dict(zip(names, map(describe_categories, step.categories_)))
    if get_step_format(step) == "records":
        return describe_record_keys(step)
    members = list(find_estimators(vars(step)).values())
    if members:
        return describe_wrapper_columns(members, names, describe_columns)
    return {name: {"role": "number"} for name in names}


def is_imputer(step: Any) -> bool:
    return hasattr(step, "statistics_")


def preserves_columns(step: Any) -> bool:
    is_passthrough = step is None or isinstance(step, str)
    return is_passthrough or hasattr(step, "fit_resample") or is_imputer(step)


def describe_pipeline_columns(
    pipeline: Any, names: list[str], describe: ColumnDescriber
) -> ColumnSchemas:
    """Return the schemas of `pipeline`'s input columns `names`, calling `describe` on each step.

    The first step that describes a column determines its role.
    """
    columns: ColumnSchemas = {}
    is_unchanged = True
    for _, step in pipeline.steps:
        if is_unchanged:
            described = describe(step, names)
        else:  # an earlier step may have converted the column, so only its categories apply
            described = {
                name: dict(column, role="unknown") for name, column in describe(step, []).items()
            }
        columns = dict(described, **columns)
        is_unchanged = is_unchanged and preserves_columns(step)
    return columns


def describe_transformer_columns(
    transformer: Any, names: list[str], describe: ColumnDescriber
) -> ColumnSchemas:
    """Return the schemas of the input columns `names` of the ColumnTransformer `transformer`.

    The first step that selects a column determines its role. `describe` is called on each step.
    """
    columns: ColumnSchemas = {}
    for _, step, selector in reversed(transformer.transformers_):
        selected = resolve_column_selector(selector, names)
        unused = [name for name in selected if columns.get(name, UNUSED_COLUMN) == UNUSED_COLUMN]
        default = UNUSED_COLUMN if step == "drop" else {"role": "unknown"}
        columns.update(dict.fromkeys(unused, default))
        columns.update(describe(step, selected))
    return columns


def describe_wrapper_columns(
    members: list[Any], names: list[str], describe: ColumnDescriber
) -> ColumnSchemas:
    """Return the schemas of the columns `names`, merged over a meta-estimator's `members`.

    Unfitted members are skipped. So are predictors other than pipelines, since a meta-learner
    receives no input column.
    """
    columns: ColumnSchemas = {}
    for member in members:
        is_fitted = any(map(has_fitted_attributes, get_nested_objects(member).values()))
        is_learner = hasattr(member, "predict") and not hasattr(member, "steps")
        if is_learner or not is_fitted:
            continue
        for name, column in describe(member, names).items():
            previous = columns.setdefault(name, column)
            if column != UNUSED_COLUMN and previous["role"] in ("unused", "number"):
                columns[name] = column
    return columns


def describe_record_keys(vectorizer: Any) -> ColumnSchemas:
    """Return the schema of each input key of the DictVectorizer `vectorizer`.

    A feature named "key=value" gives a category of that key, and a feature named "key" a number.
    """
    categories_by_key: dict[str, list[str]] = {}
    for feature in vectorizer.feature_names_:
        key, separator, category = str(feature).partition(vectorizer.separator)
        categories_by_key.setdefault(key, []).extend([category] if separator else [])
    return {
        key: {"role": "category" if categories else "number", "categories": categories}
        for key, categories in categories_by_key.items()
    }


def resolve_column_selector(selector: Any, names: list[str]) -> list[str]:
    """Return the `names` that a ColumnTransformer's `selector` selects."""
    if isinstance(selector, slice):
        start = names.index(selector.start) if selector.start in names else selector.start
        # A slice of names includes its end.
        stop = names.index(selector.stop) + 1 if selector.stop in names else selector.stop
        return names[start : stop : selector.step]
    selector = np.ravel(selector)
    if selector.dtype.kind in "biu":
        return [str(name) for name in np.array(names)[selector]] if names else []
    return [str(name) for name in selector]


def describe_categories(categories: Any) -> dict[str, Any]:
    strings = [str(category) for category in categories if isinstance(category, str)]
    if strings:
        role = "category"
    elif categories.dtype.kind == "M":
        role = "date"
    elif all(isinstance(category, numbers.Real) for category in categories):
        role = "number"
    else:
        role = "unknown"
    has_none = any(category is None for category in categories)
    return {"role": role, "categories": strings, "has_none_category": has_none}
