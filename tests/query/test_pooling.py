"""Block pooling, compared with sorting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alenv import Pooling

SCORE_LISTS = st.lists(st.sampled_from([-2, -0.0, 0, 1, 1.5, np.nan, -np.nan]), min_size=1)


@given(SCORE_LISTS, st.integers(1, 9))
def test_top_k_pooling_includes_ties_and_excludes_nan(scores, k):
    valid_scores = sorted(score for score in scores if not np.isnan(score))
    expected = np.mean(valid_scores[-k:]) if valid_scores else -np.inf
    assert Pooling(k=k)(np.float32([scores])) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        (Pooling(), [3, 3]),
        (Pooling(k=2), [4, 3]),
        (Pooling("max"), [6, 4]),
        (Pooling("mean"), [3, 3]),
    ],
)
def test_each_method_excludes_nan_row_by_row(pooling, expected):
    scores = np.array([[1, 2, 6], [np.nan, 2, 4], [np.nan] * 3])
    assert pooling(scores).tolist() == [*expected, -np.inf]
