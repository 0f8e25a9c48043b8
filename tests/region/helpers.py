"""Small synthetic region tasks."""

import numpy as np

import alenv
from alenv.region.env import RegionQueryEnv

GRID = (6, 8)
VIEWS = {"colour": [0, 1, 2], "texture": [3, 4, 5]}


def make_region_arrays(seed=0, images=30, class_count=4, feature_count=6):
    """Return pool and test arrays. Class frequencies are unequal, and some patches are ignored."""
    rng = np.random.default_rng(seed)
    frequencies = 1 / np.arange(1, class_count + 1)
    blocks = rng.choice(class_count, (2, images, 3, 4), p=frequencies / frequencies.sum())
    labels = blocks.repeat(2, axis=2).repeat(2, axis=3).reshape(2, images, -1)
    centers = rng.normal(size=(class_count, feature_count))
    features = centers[labels] + rng.normal(size=(*labels.shape, feature_count))
    features = (features * rng.uniform(0.5, 3, feature_count) + 5).astype(np.float32)
    labels[rng.random(labels.shape) < 0.05] = -1
    return [features[0], labels[0], features[1], labels[1]]


def make_region_task(seed=0, **shape):
    arrays = make_region_arrays(seed, **shape)
    return alenv.RegionTask.from_arrays(*arrays, grid=GRID, views=VIEWS)


def make_region_env(task=None, seed=0, **arguments):
    """Return an environment that has been reset with `seed`."""
    env = RegionQueryEnv(task or make_region_task(), **arguments)
    env.reset(seed=seed)
    return env


def run_actions(env, actions):
    """Return the last observation, and the `info` of each step, until the episode ends."""
    infos = []
    for action in actions:
        observation, _, terminated, _, info = env.step(action)
        infos.append(info)
        if terminated:
            break
    return observation, infos
