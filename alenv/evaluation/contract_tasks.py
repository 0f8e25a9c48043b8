"""The small synthetic tasks on which `alenv check` runs an agent."""

from dataclasses import replace

import numpy as np

from alenv.labels import IGNORE, POSITIVE
from alenv.tasks.fixation_task import FixationTask
from alenv.tasks.prompt import Prompt
from alenv.tasks.query_task import QueryTask
from alenv.tasks.region_task import RegionTask

IMAGE_COUNT = 17
REGION_CLASS_COUNT = 4
SCENE_COUNT = 60
SCENE_CLASS_COUNT = 3


def make_query_task(
    positive_count: int = 40, patch_count: int = 24, noise: float = 1, ignored_image_count: int = 0
) -> QueryTask:
    """Create a binary query task with `IMAGE_COUNT` pool images, two views and a prompt.

    Args:
        positive_count: The number of positive patches. They fill the last images, four to each.
        patch_count: The number of patches in an image.
        noise: The standard deviation of the features. At 0, all images are identical.
        ignored_image_count: The number of leading images in which every patch is ignored.
    """
    rng = np.random.default_rng(0)
    labels = np.zeros((2, IMAGE_COUNT, patch_count), int)
    pool_labels, test_labels = labels
    test_labels[::2, 0] = POSITIVE
    pool_labels[::-1, :4].flat[:positive_count] = POSITIVE
    features = noise * rng.normal(size=(*labels.shape, 6)) + 2 * labels[..., None] * (noise > 0)
    pool_features, test_features = features
    pool_labels[:ignored_image_count] = IGNORE
    views = {"colour": [0, 1, 2], "texture": [3, 4, 5]}
    patch_matches = pool_features[..., 0].astype(np.float32) / 100  # a weakly informative prompt
    prompt = Prompt(("obstacle",), patch_matches.max(axis=1), patch_matches)
    return QueryTask.from_arrays(
        pool_features, pool_labels, test_features, test_labels, views=views, prompt=prompt
    )


def make_subsampled_task() -> QueryTask:
    """Create a query task whose pools have all 7 negative images and 3 of the 10 positive ones."""
    return replace(make_query_task(), draw={"rarity": 0.3})


def make_region_task(
    grid: tuple[int, int] = (3, 4),
    noise: float = 1,
    pool_class_count: int = REGION_CLASS_COUNT,
    ignored_image_count: int = 0,
) -> RegionTask:
    """Create a region task with `IMAGE_COUNT` images, `REGION_CLASS_COUNT` classes and two views.

    Args:
        grid: The numbers of patch rows and columns in an image.
        noise: The standard deviation of the features. At 0, all patches are identical.
        pool_class_count: The number of classes that occur in the pool.
        ignored_image_count: The number of leading images in which every patch is ignored.
    """
    rng = np.random.default_rng(0)
    labels = rng.integers(REGION_CLASS_COUNT, size=(2, IMAGE_COUNT, grid[0] * grid[1]))
    labels[0] %= pool_class_count
    class_means = 2 * rng.normal(size=(REGION_CLASS_COUNT, 6)) * (noise > 0)
    features = class_means[labels] + noise * rng.normal(size=(*labels.shape, 6))
    labels[0, :ignored_image_count] = IGNORE
    views = {"colour": [0, 1, 2], "texture": [3, 4, 5]}
    task = RegionTask.from_arrays(
        features[0], labels[0], features[1], labels[1], grid=grid, views=views
    )
    return replace(task, learner=("ridge", {"whiten": False}))  # views require z-scores


def make_fixation_task(grid: tuple[int, int] = (3, 3), noise: float = 1) -> FixationTask:
    """Create a classification task with `SCENE_COUNT` scenes of `SCENE_CLASS_COUNT` classes.

    Args:
        grid: The number of rows and columns of cells.
        noise: The scale of the features of every second cell. At 0, those cells are blank.
    """
    rng = np.random.default_rng(0)
    labels, cell_count = np.arange(SCENE_COUNT) % SCENE_CLASS_COUNT, grid[0] * grid[1]
    class_means = rng.random((SCENE_CLASS_COUNT, cell_count, 4))
    features = class_means[labels] + rng.random((SCENE_COUNT, cell_count, 4))
    features[:, ::2] *= noise
    return FixationTask.from_arrays(features, labels, grid)


def make_search_task() -> FixationTask:
    """Create a search task in which every second frame has one obstacle, bright in the glance."""
    rng = np.random.default_rng(0)
    cell_labels = np.zeros((SCENE_COUNT, 6), int)
    cell_labels[np.arange(0, SCENE_COUNT, 2), rng.integers(6, size=SCENE_COUNT // 2)] = POSITIVE
    features = rng.normal(size=(SCENE_COUNT, 6, 4)) + 2 * cell_labels[..., None]
    glances = rng.integers(100, size=(SCENE_COUNT, 6, 8, 8)) + 80 * cell_labels[..., None, None]
    return FixationTask.search_from_arrays(features, cell_labels, glances.astype(np.uint8), (2, 3))
