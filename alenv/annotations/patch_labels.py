"""Reducing pixel labels to patch labels."""

import numpy as np

from alenv.labels import IGNORE
from alenv.media.images import PATCH_SIZE

DEFAULT_MIN_COVERAGE = 0.5

_MIN_IGNORE_COVERAGE = 0.5


def compute_patch_labels(
    pixel_labels: np.ndarray,
    ignore_mask: np.ndarray | None = None,
    min_coverage: float = DEFAULT_MIN_COVERAGE,
    patch_size: int = PATCH_SIZE,
    has_background: bool = True,
) -> np.ndarray:
    """Compute the label of each complete patch.

    If foreground classes together cover at least `min_coverage` of a patch, its label is the one
    with the most pixels; the lowest index wins a tie. Any other patch is background, or `IGNORE`
    if `ignore_mask` covers at least half of it or there is no background class.

    Args:
        pixel_labels: Class indices or `IGNORE`, of shape [height, width]. A boolean mask is read as
            classes 0 and 1.
        ignore_mask: Boolean mask of the pixels of ignored classes, of shape [height, width].
        min_coverage: A fraction in (0, 1].
        patch_size: The side of a patch in pixels, at most 255.
        has_background: Whether class 0 is the background. All other classes are foreground.

    Returns:
        Labels of shape [patches], in row-major order, with the smallest signed integer type that
        holds the type of `pixel_labels`.
    """
    dtype = np.promote_types(pixel_labels.dtype, np.int8)
    pixel_labels = pixel_labels.astype(dtype, copy=False)
    first_index, last_index = int(has_background), int(pixel_labels.max(initial=0))
    coverage = compute_patch_coverage(pixel_labels >= first_index, patch_size).ravel()
    labels = np.full(coverage.shape, first_index, dtype)
    if last_index > first_index:  # with one foreground class, counting is unnecessary
        pixel_counts = count_patch_pixels(pixel_labels, last_index + 1, patch_size)
        labels[:] = first_index + pixel_counts[:, first_index:].argmax(axis=1)
    is_uncovered = coverage < min_coverage
    labels[is_uncovered] = 0 if has_background else IGNORE
    if ignore_mask is not None:
        ignore_coverage = compute_patch_coverage(ignore_mask, patch_size).ravel()
        labels[is_uncovered & (ignore_coverage >= _MIN_IGNORE_COVERAGE)] = IGNORE
    return labels


def count_patch_pixels(
    pixel_labels: np.ndarray, class_count: int, patch_size: int = PATCH_SIZE
) -> np.ndarray:
    """Count the pixels of each class in each complete patch.

    Args:
        pixel_labels: Class indices below `class_count`, of shape [height, width]. Negative labels
            are not counted.
        class_count: The number of classes.
        patch_size: The side of a patch in pixels.

    Returns:
        Counts of shape [patches, classes], with patches in row-major order.
    """
    row_count, column_count = (side // patch_size for side in pixel_labels.shape)
    offsets = np.repeat(np.arange(column_count) * class_count, patch_size)
    counts = np.zeros((row_count, column_count * class_count), np.int64)
    for row in range(
        row_count
    ):  # one row of patches at a time bounds the memory of the bin indices
        strip = pixel_labels[row * patch_size : (row + 1) * patch_size, : len(offsets)]
        counts[row] = np.bincount((strip + offsets)[strip >= 0], minlength=counts.shape[1])
    return counts.reshape(row_count * column_count, class_count)


def compute_patch_coverage(mask: np.ndarray, patch_size: int = PATCH_SIZE) -> np.ndarray:
    """Compute the fraction of each complete patch that `mask` covers.

    Args:
        mask: Boolean mask of shape [height, width].
        patch_size: The side of a patch in pixels, at most 255.

    Returns:
        Fractions of shape [rows, columns].
    """
    row_count, column_count = (side // patch_size for side in mask.shape)
    cropped = mask[: row_count * patch_size, : column_count * patch_size]
    strips = cropped.reshape(row_count, patch_size, -1).view(np.uint8)
    column_sums = strips.sum(axis=1, dtype=np.uint8)
    return column_sums.reshape(row_count, column_count, patch_size).sum(axis=2) / patch_size**2
