"""Helpers for the tests of data files, and the test of `merge_schemas`."""

import json

import msgspec
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from svc_conformance.artifacts.script import assemble_script
from svc_conformance.expressions.extraction import extract_source
from svc_conformance.expressions.rendering import (
    collect_operands,
    needs_extraction,
    render_expression,
    select_statements,
)
from svc_conformance.models.data import (
    InputSchema,
    build_table_expression,
    merge_schemas,
    read_data,
)
from svc_conformance.remote.models.frames import prepare_input
from svc_conformance.remote.models.input_schema import describe_input


def get_schema(model):
    return msgspec.json.decode(json.dumps(describe_input(model)), type=InputSchema)


def render_script(table):
    """Return the source of a standalone script that assigns `table` to the variable `rows`."""
    operands = collect_operands([build_table_expression(table)])
    definitions = [
        definition
        for function in filter(needs_extraction, operands)
        for definition in extract_source(function)
    ]
    return assemble_script(
        "",
        definitions,
        [
            f"{statement.name} = {render_expression(statement)}"
            for statement in select_statements(operands)
        ],
    )


def rebuild_rows(table):
    """Execute the script from `render_script(table)`, and return its variable `rows`."""
    namespace = {}
    exec(render_script(table), namespace)
    return namespace["rows"]


def compute_decision_values(model, table):
    """Return the decision values of `model` on `table`, as a failure script rebuilds it."""
    return model.decision_function(prepare_input(model, rebuild_rows(table)))


def read_table_for_model(path, model, drop_columns=()):
    """Return the table that `read_data` reads from `path` for `model`, and its list of notes."""

    def is_accepted(table):
        try:
            compute_decision_values(model, table)
        except ValueError, TypeError, AttributeError, LookupError:
            return False
        return True

    return read_data(path, get_schema(model), drop_columns, is_accepted)


def assert_decision_values_match(path, model, expected_input, drop_columns=()):
    """Assert that `model` has equal decision values on the file `path` and on `expected_input`."""
    table, _ = read_table_for_model(path, model, drop_columns)
    expected = model.decision_function(expected_input)
    np.testing.assert_allclose(
        compute_decision_values(model, table), expected, atol=1e-12, err_msg=path
    )


def test_merged_schema_has_the_columns_of_both_models():
    frame = pd.DataFrame({"plan": ["a", "b"], "age": [1, 2], "size": [3, 4]})
    old = make_pipeline(make_column_transformer((StandardScaler(), ["age"])), SVC())
    new = make_pipeline(make_column_transformer((OneHotEncoder(), ["plan"])), SVC())
    old_schema = get_schema(old.fit(frame[["age", "plan"]], [0, 1]))
    merged = merge_schemas(get_schema(new.fit(frame, [0, 1])), old_schema)
    roles = {name: merged.get_column(name).role for name in merged.feature_names}
    assert roles == {"age": "number", "plan": "category", "size": "unused"}
    assert merged.n_features == 3
    assert merged.has_text_columns
    assert not old_schema.has_text_columns
