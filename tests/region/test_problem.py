"""The grouping of patches into regions, compared with slices of the patch grid."""

import numpy as np
import pytest

import alenv
from tests.region.helpers import GRID, make_region_env

SHAPES = {"patch": (1, 1), "2x4": (2, 4), "4x3": (4, 3), "1x99": (1, 8), "image": GRID}


def split_regions(values, shape):
    """Split `values`, [images, patches, ...], into one [patches, ...] array for each action."""
    return [
        image[top : top + shape[0], left : left + shape[1]].reshape(-1, *values.shape[2:])
        for image in values.reshape(len(values), *GRID, *values.shape[2:])
        for top in range(0, GRID[0], shape[0])
        for left in range(0, GRID[1], shape[1])
    ]


@pytest.mark.parametrize(("region", "shape"), SHAPES.items())
def test_action_members_cover_each_patch_once(region, shape):
    problem = make_region_env(region=region).get_problem("oracle")
    inputs, actions = problem.inputs(np.s_[:]), np.arange(problem.action_count)
    expected, has_patch = split_regions(inputs, shape), ~problem.get_action_padding(actions)
    assert (problem.region_shape, problem.action_count) == (shape, len(expected))
    assert np.allclose(problem.get_action_inputs(actions)[has_patch], np.concatenate(expected))
    assert np.allclose(problem.group_by_action(inputs)[has_patch], np.concatenate(expected))
    assert np.allclose(problem.summary, [rows.mean(axis=0) for rows in expected], atol=1e-5)
    assert np.allclose(problem.get_action_means(3), problem.summary[3])
    labels = problem.read_action_labels(problem.hidden.labels, actions)
    assert (labels[~has_patch] == -1).all()
    assert (labels[has_patch] == np.concatenate(split_regions(problem.hidden.labels, shape))).all()


@pytest.mark.parametrize(("region", "shape"), SHAPES.items())
def test_pooling_excludes_padding(region, shape):
    problem = make_region_env(region=region).problem
    scores = np.random.default_rng(0).random(problem.shape[:2])
    expected = [np.sort(values)[-5:].mean() for values in split_regions(scores, shape)]
    pooling, tiles = alenv.Pooling(k=5), [np.s_[:7], np.s_[7:]]
    assert problem.pool_patch_scores(scores, pooling) == pytest.approx(expected)
    assert problem.pool_patch_scores(scores.__getitem__, pooling, tiles) == pytest.approx(expected)


def test_agent_receives_neither_labels_nor_the_source_of_the_pool():
    env = make_region_env()
    problem = env.get_problem("none")
    assert problem.pool.source_indices is None
    assert not np.shares_memory(problem.features, env.task.pool_features)
    assert np.array_equal(problem.features, env.task.pool_features[env.frames])
    with pytest.raises(alenv.AlenvError):
        _ = problem.hidden
    with pytest.raises(alenv.Unfit):
        env.get_problem("prompt")
