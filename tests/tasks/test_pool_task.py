"""The pools that seeds draw, and the invariance of scores to the scale of the features."""

import numpy as np
import pytest

import alenv
from alenv.query.logistic import Logistic
from tests.fixtures.tasks import make_query_arrays
from tests.query.helpers import make_query_env
from tests.region.helpers import make_region_arrays, make_region_env, run_actions


def scale_features(arrays, factors, dtype=np.float64):
    pool, labels, test, test_labels = arrays
    pool, test = ((features.astype(float) * factors).astype(dtype) for features in (pool, test))
    return pool, labels, test, test_labels


def compute_scores(factors, dtype=np.float64, whiten=False):
    """Return the AUC and the mIoU of fixed picks, with the feature columns times `factors`."""
    arrays = scale_features(make_query_arrays(), factors[:5], dtype)
    query_env = make_query_env(
        alenv.QueryTask.from_arrays(*arrays), learner=Logistic(whiten=whiten)
    )
    query_env.reset(seed=0)
    arrays = scale_features(make_region_arrays(), factors, dtype)
    region_env = make_region_env(
        alenv.RegionTask.from_arrays(*arrays, whiten=whiten), region="image"
    )
    return [run_actions(env, range(5))[1][-1]["score"] for env in (query_env, region_env)]


def test_pool_fraction_draws_a_shuffled_pool_for_each_seed():
    arrays = make_query_arrays()
    task = alenv.QueryTask.from_arrays(*arrays, pool_fraction=0.8)
    first, second = (task.draw_pool(np.random.default_rng(seed)).tolist() for seed in range(2))
    assert len(set(first)) == len(set(second)) == 24
    assert set(first) != set(second)
    assert first != sorted(first)
    whole_pool = alenv.QueryTask.from_arrays(*arrays).draw_pool(np.random.default_rng(0))
    assert whole_pool.tolist() == list(range(30))


@pytest.mark.parametrize("pool_fraction", [0, -0.5, 1.5, 0.001, np.nan, "0.8"])
def test_invalid_pool_fraction_is_rejected(pool_fraction):
    with pytest.raises(alenv.AlenvError, match="pool_fraction"):
        alenv.QueryTask.from_arrays(*make_query_arrays(), pool_fraction=pool_fraction)


@pytest.mark.parametrize(
    ("factor", "dtype"), [(1e-50, np.float64), (1e-300, np.float64), (1e-39, np.float32)]
)
def test_one_tiny_column_does_not_change_the_scores(factor, dtype):
    factors = np.array([factor, 1, 1, 1, 1, 1])
    assert compute_scores(factors, dtype) == pytest.approx(compute_scores(np.ones(6)), abs=1e-4)


def test_scores_on_z_scores_are_invariant_to_random_column_scales():
    expected, rng = compute_scores(np.ones(6)), np.random.default_rng(0)
    for low in (-300, -100, -40, -20, 0):
        assert compute_scores(10 ** rng.uniform(low, 15, 6)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("factor", [1e-200, 1e-25, 1e16])
def test_scores_on_whitened_features_are_invariant_to_a_common_scale(factor):
    expected = compute_scores(np.ones(6), whiten=True)
    assert compute_scores(np.full(6, factor), whiten=True) == pytest.approx(expected, abs=1e-4)


def test_ordinary_features_with_a_zero_column_are_not_copied():
    arrays = make_query_arrays()
    arrays[0][..., 0] = arrays[2][..., 0] = 0
    assert np.shares_memory(alenv.QueryTask.from_arrays(*arrays).pool_features, arrays[0])
