"""The label schema."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alenv.labels import LabelSchema, has_multiple_classes


@pytest.mark.parametrize(
    ("class_count", "dtype"), [(2, np.int8), (128, np.int8), (129, np.int16), (40_000, np.int32)]
)
def test_dtype_is_the_smallest_that_holds_every_label(class_count, dtype):
    assert LabelSchema(tuple(map(str, range(class_count)))).dtype == dtype


@given(st.lists(st.integers(-2, 3)))
def test_class_counts_exclude_negative_labels(values):
    labels = np.array(values, np.int8)
    expected = [values.count(index) for index in range(4)]
    assert LabelSchema(tuple("abcd")).count_labels(labels).tolist() == expected
    assert has_multiple_classes(labels) == (np.count_nonzero(expected) > 1)
