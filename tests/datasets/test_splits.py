"""The subsampling of a test set."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from alenv.datasets.splits import subsample_test_set


def test_positive_frames_between_the_even_samples_are_swapped_in():
    has_obstacle = np.arange(100) % 10 == 1
    selected = subsample_test_set(has_obstacle[None], 20)
    assert selected.tolist() == sorted([*range(5, 100, 10), *range(1, 100, 10)])


@given(st.integers(0, 10**6), st.integers(1, 900), st.floats(0, 0.4))
def test_sample_keeps_thirty_positive_frames_for_each_task(seed, frame_count, fraction):
    rng = np.random.default_rng(seed)
    has_obstacle = rng.random((2, frame_count)) < [[fraction], [fraction / 4]]
    selected = subsample_test_set(has_obstacle, 250)
    assert selected.tolist() == sorted(set(selected))
    assert len(selected) == min(frame_count, 250)
    expected_minimum = np.minimum(has_obstacle.sum(axis=1), 30)
    assert (has_obstacle[:, selected].sum(axis=1) >= expected_minimum).all()
