"""scikit-learn's bundled 8x8 handwritten digits, as a fixation task and as a region task."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from alenv.datasets import drives
from alenv.datasets.scenes import write_scene_task
from alenv.errors import validate_choice
from alenv.media import images
from alenv.tasks import store
from alenv.tasks.manifest import FixationManifest, RegionManifest
from alenv.tasks.registry import GENERATED_PREFIX, validate_grid
from alenv.utils.files import hash_json

_IMAGE_SIDE = 8  # pixels
_THUMBNAIL_SCALE = 8
_TEST_COUNT = 500  # the last digits of the 1,797


def generate_task(grid: Sequence[int] = (4, 4)) -> store.StoredTask:
    """Store the digits task unless it is cached. The features of a cell are its pixel values.

    Args:
        grid: The rows and columns of cells, each of which is 1, 2, 4 or 8.

    Returns:
        The stored task.
    """
    rows, columns = (
        validate_choice("Each side of grid", side, (1, 2, 4, 8)) for side in validate_grid(grid)
    )
    name = f"{GENERATED_PREFIX}digits-{rows}x{columns}"
    store.ensure_task(name, partial(_write_task, grid=(rows, columns)))
    return store.read_task(name)


def generate_pool_task() -> store.StoredTask:
    """Store the `digits-pool` task unless it is cached. A digit is one patch of 64 pixel values."""
    name = f"{GENERATED_PREFIX}digits-pool"
    store.ensure_task(name, _write_pool_task)
    return store.read_task(name)


def _load_digits() -> tuple[np.ndarray, np.ndarray]:
    """Return the images, [digits, 8, 8] uint8, and their classes, [digits]."""
    from sklearn.datasets import load_digits

    dataset = load_digits()
    return dataset.images.astype(np.uint8), dataset.target


def _write_pool_task(writer: store.TaskWriter) -> RegionManifest:
    digit_images, targets = _load_digits()
    pool_count, grid = len(targets) - _TEST_COUNT, (1, 1)
    encoded_digits = (_encode_digit(image, grid) for image in digit_images)
    frames = (({"pixels": features}, thumbnail) for features, thumbnail in encoded_digits)
    views = drives.write_frame_features(writer, frames, pool_count, _TEST_COUNT)
    pool_labels, test_labels = np.split(targets.astype(np.int8)[:, None], [pool_count])
    draw = {**drives.DEFAULT_POOL_SAMPLING, "limit": pool_count}
    return RegionManifest(
        grid=grid,
        arrays=drives.write_patch_labels(writer, "classes", pool_labels, test_labels),
        fingerprint=hash_json([digit_images.tolist(), targets.tolist(), _TEST_COUNT, draw]),
        classes=tuple("0123456789"),
        views=views,
        learner=("ridge", {"whiten": False}),
        draw=draw,
    )


def _write_task(writer: store.TaskWriter, grid: tuple[int, int]) -> FixationManifest:
    digit_images, targets = _load_digits()
    fingerprint = hash_json([digit_images.tolist(), targets.tolist(), list(grid)])
    scenes = (_encode_digit(image, grid) for image in digit_images)
    return write_scene_task(writer, scenes, list(map(str, targets)), grid, fingerprint)


def _encode_digit(image: np.ndarray, grid: tuple[int, int]) -> tuple[np.ndarray, bytes]:
    """Return the cell features and the thumbnail of an [8, 8] image with values from 0 to 16."""
    rows, columns = grid
    cells = images.split_into_tiles(image, _IMAGE_SIDE // rows, _IMAGE_SIDE // columns)
    enlarged = np.kron(255 - 15 * image, np.ones((_THUMBNAIL_SCALE, _THUMBNAIL_SCALE), np.uint8))
    return cells.reshape(rows * columns, -1).astype(np.float32), images.encode_thumbnail(enlarged)
