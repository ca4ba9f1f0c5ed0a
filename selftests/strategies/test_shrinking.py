"""The public strategies shrink to the smallest dataset, and take explicit examples."""

import numpy as np
import pytest
from hypothesis import Phase, example, find, given, settings

from svc_conformance.strategies import Dataset, Size, datasets, sizes
from svc_conformance.strategies.small import ordinary

SETTINGS = settings(database=None, deadline=None, derandomize=True)


@pytest.mark.parametrize("family", [ordinary, None])
def test_dataset_shrinks_to_two_rows_of_one_feature(family):
    data = find(datasets(family), lambda _: True, settings=SETTINGS)
    assert (data.X.shape, data.queries.shape) == ((2, 1), (1, 1))


def test_size_shrinks_in_every_field():
    assert find(sizes(), lambda size: size.features > 4, settings=SETTINGS) == Size(2, 1, 5, 1)


@settings(SETTINGS, max_examples=20)
@given(datasets(min_classes=3, max_classes=4))
def test_dataset_has_the_requested_class_count(data):
    assert len(np.unique(data.y)) in (3, 4)


@settings(SETTINGS, phases=[Phase.explicit])
@given(datasets())
@example(Dataset([[0, 1], [2, 3]], [0, 1]))
def test_explicit_example_has_queries(data):
    assert data.queries.shape == (8, 2)
