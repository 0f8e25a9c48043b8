"""The tasks that benchmarks/speed.py runs its workloads on."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import alenv
from alenv import FixationTask, QueryTask, RegionTask
from alenv.tasks.registry import list_prepared_tasks

ALL_VIEWS = ["colour", "texture", "laser", "infrared"]
DINOV2_TASK_NAMES = {"ycor-obstacle-dinov2", "camvid-rare-dinov2", "potholes-dinov2"}
SOURCE_FRAME_COUNT = 2000  # of sim-drive's pool


@cache
def make_paired_task() -> QueryTask:
    """Concatenate sim-drive's frames in pairs: a pool of 1,000 x 600 x 35, and 300 test images."""
    task = alenv.load_task("sim-drive", views=ALL_VIEWS)
    arrays = [
        task.pool_features[:SOURCE_FRAME_COUNT],
        task.pool_labels[:SOURCE_FRAME_COUNT],
        task.test_features[:600],
        task.test_labels[:600],
    ]
    paired_arrays = (array.reshape(-1, 600, *array.shape[2:]) for array in arrays)
    return QueryTask.from_arrays(*paired_arrays, views=task.views, name="sim-drive in pairs")


def make_gaussian_task(
    name: str,
    shape: tuple[int, int, int],
    positive_fraction: float,
    separation: float,
    is_wide: bool = False,
) -> QueryTask:
    """Create a task with Gaussian features and 250 test images.

    Args:
        name: The task's name.
        shape: The pool's numbers of images, patches and features.
        positive_fraction: The probability that a patch is an obstacle.
        separation: The distance between the class means, in standard deviations.
        is_wide: Whether to imitate DINOv2: float16, decaying variances and the `wide` learner.
    """
    rng, (image_count, patch_count, feature_count) = np.random.default_rng(0), shape
    labels = rng.random((image_count + 250, patch_count)) < positive_fraction
    features = np.empty((*labels.shape, feature_count), np.float16 if is_wide else np.float32)
    deviations = np.arange(1, feature_count + 1) ** -0.5 if is_wide else np.ones(feature_count)
    for image, image_labels in enumerate(labels):
        patch_noise = rng.standard_normal((patch_count, feature_count), np.float32)
        noise = patch_noise + 0.3 * rng.normal(size=feature_count)
        class_means = image_labels[:, None] * separation / feature_count**0.5
        features[image] = (noise + class_means) * deviations
    return QueryTask.from_arrays(
        features[:image_count],
        labels[:image_count],
        features[image_count:],
        labels[image_count:],
        learner="wide" if is_wide else "logistic",
        name=name,
    )


def iter_committee_tasks() -> Iterator[QueryTask]:
    """Yield tasks that differ in shape, in class balance and in a committee's agreement."""
    yield make_paired_task()
    yield replace(alenv.load_task("sim-meadow"), draw={})
    yield make_gaussian_task("rare and overlapping", (2000, 150, 20), 0.005, 1.0)
    yield make_gaussian_task("common and separated", (300, 1200, 64), 0.2, 4.0)
    yield make_gaussian_task("many small images", (10_000, 48, 12), 0.05, 2.0)


def make_wide_task() -> QueryTask:
    """Create a synthetic task with the feature count and dtype of DINOv2."""
    return make_gaussian_task("synthetic features", (400, 600, 384), 0.01, 3.0, is_wide=True)


def make_region_task() -> RegionTask:
    """Create a pool of 400 x 768 x 384 in float16, with 11 classes and 150 test images.

    Class frequencies fall as 1 / rank, and the features' variances decay as DINOv2's do.
    """
    rng, class_count, feature_count = np.random.default_rng(0), 11, 384
    frequencies = 1 / np.arange(1, class_count + 1)
    blocks = rng.choice(class_count, (550, 6, 8), p=frequencies / frequencies.sum())
    labels = blocks.repeat(4, axis=1).repeat(4, axis=2).reshape(len(blocks), -1)
    class_means = 0.15 * rng.standard_normal((class_count, feature_count), np.float32)
    deviations = np.arange(1, feature_count + 1, dtype=np.float32) ** -0.5
    features = np.empty((*labels.shape, feature_count), np.float16)
    for image, image_labels in enumerate(labels):
        noise = rng.standard_normal(features.shape[1:], np.float32)
        features[image] = (noise + class_means[image_labels]) * deviations
    arrays = features[:400], labels[:400], features[400:], labels[400:]
    return RegionTask.from_arrays(*arrays, grid=(24, 32), pool_fraction=1)


def load_dinov2_tasks() -> list[QueryTask]:
    """Load those of `DINOV2_TASK_NAMES` that are prepared, or else one synthetic task."""
    names = sorted(DINOV2_TASK_NAMES & set(list_prepared_tasks()))
    return [alenv.load_task(name) for name in names] or [make_wide_task()]


def load_fixation_task() -> FixationTask:
    """Load the arrays of scenes8 into memory if it is prepared, or else those of sim-scenes."""
    if "scenes8" in list_prepared_tasks():
        task = alenv.load_task("scenes8")
    else:
        task = alenv.load_task("sim-scenes", per_class=260)
    return FixationTask.from_arrays(np.array(task.features), np.array(task.labels), (4, 4))


def make_long_tasks(path: Path, image_counts: tuple[int, ...]) -> list[QueryTask]:
    """Repeat sim-drive's frames, with 5% multiplicative noise, into a memory-mapped file.

    Args:
        path: The .npy file to create.
        image_counts: The pool size of each task. The largest must be a multiple of 2,000.

    Returns:
        A task for each of `image_counts`, whose pool is a prefix of the file.
    """
    task, rng = alenv.load_task("sim-drive", views=ALL_VIEWS), np.random.default_rng(0)
    repeat_count = max(image_counts) // SOURCE_FRAME_COUNT
    shape = (SOURCE_FRAME_COUNT * repeat_count, 300, 35)
    features = np.lib.format.open_memmap(path, "w+", np.float32, shape)
    for block in np.split(features, repeat_count):
        noise = 1 + 0.05 * rng.standard_normal((SOURCE_FRAME_COUNT, 1, 35), np.float32)
        np.multiply(task.pool_features[:SOURCE_FRAME_COUNT], noise, out=block)
    labels = np.tile(task.pool_labels[:SOURCE_FRAME_COUNT], (repeat_count, 1))
    return [
        QueryTask.from_arrays(
            features[:count], labels[:count], task.test_features, task.test_labels
        )
        for count in image_counts
    ]
