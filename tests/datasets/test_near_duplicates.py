"""The grouping of a search's frames."""

import numpy as np

from alenv.datasets.near_duplicates import group_frames
from alenv.media.images import split_into_tiles


def test_similar_consecutive_frames_and_revisited_locations_share_a_group():
    rng, locations = np.random.default_rng(0), np.arange(200) // 2
    frames = rng.normal(size=(100, 48, 48))[locations] + rng.normal(0, 0.7, (200, 48, 48))
    frames[151] = np.roll(frames[15], (4, -6), axis=(0, 1))  # a shifted view of the same location
    groups = group_frames(np.array([split_into_tiles(frame, 8, 8) for frame in frames]), (6, 6))
    assert groups[151] == groups[15]
    assert (groups[:150:2] == groups[1:150:2]).all()
    assert len(set(groups)) == 39
