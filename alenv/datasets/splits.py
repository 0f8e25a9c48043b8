"""Splits a drive into a pool and a test set, and subsamples them."""

from collections.abc import Sequence

import numpy as np

from alenv.errors import AlenvError

_BLOCK_COUNT = 5  # contiguous blocks, of which one becomes the default test set
_MIN_POSITIVE_TEST_FRAMES = 30  # per task in a subsampled test set, if that many exist


class InvalidTestSetError(AlenvError):
    """The labels allow no test set with both obstacle and free patches."""


def select_pool(image_digests: Sequence[str], test_indices: np.ndarray) -> np.ndarray:
    """Return the indices of the frames whose image is not in the test set.

    Args:
        image_digests: The digest of each frame's image.
        test_indices: The frames of the test set.

    Raises:
        AlenvError: If the pool would be empty.
    """
    digests = np.array(image_digests)
    pool_indices = np.flatnonzero(~np.isin(digests, digests[test_indices]))
    if not len(pool_indices):
        raise AlenvError("The pool is empty, because every image is identical to a test image.")
    return pool_indices


def subsample_evenly(items: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced elements of `items`, starting with the first."""
    if len(items) <= max_count:
        return items
    return items[np.arange(max_count) * len(items) // max(max_count, 1)]


def subsample_test_set(has_obstacle: np.ndarray, max_count: int) -> np.ndarray:
    """Select evenly spaced test frames, keeping enough positive frames for every task.

    If the sample has fewer than 30 positive frames for a task, more of them, evenly spaced, replace
    evenly spaced frames that are negative for every task.

    Args:
        has_obstacle: Whether each frame is positive for each task, [tasks, frames] bool.
        max_count: The maximum number of frames to select.

    Returns:
        The sorted indices of the selected frames.
    """
    selected = subsample_evenly(np.arange(has_obstacle.shape[1]), max_count)
    for task_has_obstacle in has_obstacle:
        unselected_positives = np.setdiff1d(np.flatnonzero(task_has_obstacle), selected)
        selected_negatives = selected[~has_obstacle[:, selected].any(axis=0)]
        deficit = max(0, _MIN_POSITIVE_TEST_FRAMES - task_has_obstacle[selected].sum())
        swap_count = min(deficit, len(unselected_positives), len(selected_negatives))
        selected = np.setdiff1d(selected, subsample_evenly(selected_negatives, swap_count))
        selected = np.union1d(selected, subsample_evenly(unselected_positives, swap_count))
    return selected


def select_obstacle_block(has_obstacle: np.ndarray) -> np.ndarray:
    """Return the contiguous fifth whose number of positive frames is closest to a fifth of all.

    Consecutive frames are near duplicates, so a random split would leak training data into the test
    set. Ties go to the later block.

    Args:
        has_obstacle: Whether each frame has an obstacle patch, [frames] bool.

    Raises:
        InvalidTestSetError: If no fifth has some but not all of the obstacle frames.
    """
    positive_count = has_obstacle.sum()
    blocks = [
        block
        for block in np.array_split(np.arange(len(has_obstacle)), _BLOCK_COUNT)
        if 0 < has_obstacle[block].sum() < positive_count
    ]
    if not blocks:
        raise InvalidTestSetError(
            f"{positive_count} frames have an obstacle patch; a split needs some in at least two "
            "fifths of the drive. Label more frames, or pass --test-images."
        )
    target_count = positive_count / _BLOCK_COUNT
    return min(blocks[::-1], key=lambda block: abs(has_obstacle[block].sum() - target_count))


def select_class_block(has_class: np.ndarray) -> np.ndarray:
    """Return the contiguous fifth that has the most classes in common with the other frames.

    Ties go to the later block.

    Args:
        has_class: Whether each frame has a patch of each class, [frames, classes] bool.

    Raises:
        InvalidTestSetError: If there is only one frame.
    """
    if len(has_class) < 2:
        raise InvalidTestSetError(
            "--images has 1 frame; a split needs at least 2. Add frames, or pass --test-images."
        )
    blocks = np.array_split(np.arange(len(has_class)), min(_BLOCK_COUNT, len(has_class)))

    def count_common_classes(block: np.ndarray) -> int:
        return (has_class[block].any(axis=0) & np.delete(has_class, block, 0).any(axis=0)).sum()

    return max(blocks[::-1], key=count_common_classes)
