"""The array view of the feature cache."""

import numpy as np

from alenv.detection.cached_features import CachedFeatureArray
from alenv.features.cache import FrameCache


def test_indexing_matches_numpy(tmp_path):
    array = np.random.default_rng(0).normal(size=(5, 6, 3)).astype(np.float16)
    cache = FrameCache(tmp_path, (48, 32), lambda batch: [{"view": row} for row in batch])
    for key, row in zip("abcde", array):
        cache.get_or_compute(key, row)
    features, frames = CachedFeatureArray(cache, "abcde"), np.array([4, 0, 4])
    for index in (
        *np.s_[2, -1, 1:4, :, [3, 1], frames, frames[:0], array[:, 0, 0] > 0],
        *((frames, [5, 0, 1]), (frames[:, None], np.arange(6).reshape(3, 2)), (1, 2), (1, [0, 3])),
        *((frames[:0], frames[:0]), np.s_[1:3, [0, 2]], np.s_[frames, 1:3]),
    ):
        assert np.array_equal(features[index], array[index])
