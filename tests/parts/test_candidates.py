"""Tests of the sampling and the ranking of candidate actions."""

import numpy as np
import pytest

from alenv import RegionTask
from alenv.agent import RandomPick
from alenv.evaluation.rollout import make_env
from alenv.parts.candidates import CandidateSample
from alenv.query.pooling import Pooling
from tests.fixtures.tasks import make_query_task
from tests.region.helpers import make_region_env


def make_problem(region, **arguments):
    """Return a problem on 8 images of 12 x 20 patches."""
    features = np.random.default_rng(0).normal(size=(10, 240, 2))
    labels = np.arange(2400).reshape(10, 240) % 3
    task = RegionTask.from_arrays(features, labels, features, labels, grid=(12, 20))
    return make_region_env(task, region=region, **{"budget": 4, "batch": 2} | arguments).problem


def test_image_query_has_all_actions_and_does_not_advance_the_generator():
    env, rng = make_env(make_query_task()), np.random.default_rng(0)
    env.reset(seed=0)
    sample = CandidateSample.from_pool(env.problem, rng, np.arange(30) > 4, max_patch_count=10)
    assert sample.actions.tolist() == list(range(30))
    assert rng.random() == np.random.default_rng(0).random()


@pytest.mark.parametrize(
    ("region", "max_patch_count", "expected_shape"),
    [
        ("patch", 100, (100, 1)),
        ("patch", 1, (2, 1)),  # at least one batch
        ("4x4", 100, (6, 16)),
        ("image", 400, (4, 100)),
        ("image", 130, (2, 64)),
        ("image", 5000, (4, 240)),
    ],
)
def test_sample_has_distinct_legal_patches_within_the_limit(
    region, max_patch_count, expected_shape
):
    problem, rng = make_problem(region), np.random.default_rng(0)
    mask = np.arange(problem.action_count) % 2
    sample = CandidateSample.from_pool(problem, rng, mask, max_patch_count)
    assert sample.patches.shape == expected_shape
    assert mask[sample.actions].all()
    assert len(np.unique(240 * sample.images + sample.patches)) == sample.patches.size
    for action, patches in zip(sample.actions, sample.patches):
        assert np.isin(patches, problem.get_action_patches(action)[1]).all()


def test_sample_for_an_episode_has_an_action_for_each_pick():
    problem = make_problem("patch", budget=50, initial_region_count=7)
    sample = CandidateSample.from_pool(problem, np.random.default_rng(0), max_action_count=10)
    assert len(sample) == 57


def test_padding_is_sampled_last_and_is_not_pooled():
    problem = make_problem("10x18")  # regions of 180, 20, 36 and 4 patches
    mask = np.ones(problem.action_count)
    sample = CandidateSample.from_pool(problem, np.random.default_rng(0), mask, 64 * len(mask))
    assert (~sample.is_padding).sum(axis=1)[:4].tolist() == [64, 20, 36, 4]
    scores = sample.compute_scores(lambda _, patches: patches * 1.0, Pooling("topk", 8))
    assert scores[3] == np.mean([218, 219, 238, 239])


def test_select_top_skips_illegal_actions_and_breaks_ties_at_random():
    sample = CandidateSample.from_actions(make_problem("patch"), np.arange(10, 16))
    mask, rng = np.arange(20) != 10, np.random.default_rng(0)
    scores = np.array([9, 1, np.nan, 5, 1, 0])
    batches = {tuple(sample.select_top(scores, mask, rng, 2)) for _ in range(20)}
    assert batches == {(13, 11), (13, 14)}
    assert sample.select_top(scores, mask, rng, 9)[3:] == [15, 12]
    assert {type(action) for action in sample.select_top(scores, mask, rng, 2)} == {int}
    assert {type(action) for action in sample.select_top(np.ones(6), mask, rng, 2)} == {RandomPick}
