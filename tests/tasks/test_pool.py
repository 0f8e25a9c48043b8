"""Selection of images from a feature array, and the statistics of a pool."""

import numpy as np
import pytest

from alenv.tasks.pool import FeatureMoments, Pool


def test_statistics_of_a_selection_match_numpy():
    features = np.random.default_rng(0).normal(3, 2, (9, 11, 4))
    indices = np.array([7, 2, 4])
    pool, rows = Pool(features, indices), features[indices].reshape(-1, 4)
    mean, deviation = FeatureMoments.from_features(features).compute_pool_statistics(indices)
    assert pool.shape == (3, 11, 4)
    assert np.array_equal(pool.read_features(np.s_[:]), features[indices])
    assert mean == pytest.approx(rows.mean(axis=0))
    assert deviation == pytest.approx(rows.std(axis=0))
    assert pool.compute_covariance(mean) == pytest.approx(np.cov(rows.T, ddof=0), abs=1e-5)
