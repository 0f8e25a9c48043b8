"""Detection of faulty and redundant frames from thumbnails, before feature extraction.

A thumbnail is [48, 64, layers] uint8, where the layers are RGB and then the extra channels.
Thumbnails are compared in 768 regions of 2x2 pixels, each about the size of a patch. Sensor noise
averages out at that size, and a small obstacle does not.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import binary_dilation, uniform_filter

from alenv.media.images import FramePixels
from alenv.media.levels import sample_evenly
from alenv.media.skipped import SkipReason

THUMBNAIL_SIZE = (64, 48)  # width, height
DEFAULT_MIN_CHANGE = 10.0  # gray levels, of 255
DEFAULT_FPS = 2.0
REDUNDANCY_REASONS = (SkipReason.NEAR_DUPLICATE, SkipReason.FRAME_RATE)

_BLACK_THRESHOLD = 12  # gray levels
_MIN_FILLED_ROW_COUNT = 4  # of the thumbnail's 48
_FILL_COLORS = np.array([(128, 128, 128), (0, 135, 0), (0, 154, 0)])  # empty JPEG blocks; zero YUV
_FILL_TOLERANCE = 2  # gray levels
_MIN_EDGE_FRACTION = 0.75  # of the width, over which the image ends where a decoder's fill begins
_EDGE_ROW_COUNT = 16  # thumbnail rows above the band in which that end is sought
_OVERLAY_ROW_COUNT = 4  # of the 24 rows of regions, at the top and at the bottom
_MAX_OVERLAY_REGION_COUNT = 8  # that a tick of a time overlay changes
_OVERLAY_PAIR_COUNT = 200  # evenly spaced pairs of consecutive frames that locate an overlay
_CUT_CORRELATION = 0.4  # of high-pass detail; consecutive dash-camera frames have about 0.95
_TIMESTAMP_TOLERANCE_SECONDS = 2e-3  # containers round timestamps to a millisecond
_BATCH_SIZE = 64  # thumbnails


def make_thumbnail(pixels: FramePixels) -> np.ndarray:
    """Stack a frame's color and its extra channels, each min-max scaled to 0-255.

    Args:
        pixels: A frame that was read at `THUMBNAIL_SIZE`.

    Returns:
        [48, 64, 3 + extra channels] uint8.
    """
    layers = [pixels.color]
    for channel in map(np.nan_to_num, pixels.channels.values()):
        scaled = (channel - channel.min()) * (255 / (np.ptp(channel) or 1))
        layers.append(scaled.astype(np.uint8)[..., None])
    return np.concatenate(layers, axis=-1)


def find_changed_regions(
    reference: np.ndarray, thumbnail: np.ndarray, min_change: float
) -> np.ndarray:
    """Find the regions in which a thumbnail differs from a reference.

    The mean difference is subtracted first, so a change of exposure does not count.

    Args:
        reference: [48, 64, layers].
        thumbnail: [48, 64, layers].
        min_change: The mean absolute difference, in gray levels, from which a region counts. It
            also counts if one pixel differs by twice as much, as for a very small object.

    Returns:
        [24, 32] bool.
    """
    difference = np.subtract(thumbnail, reference, dtype=np.float32)
    difference -= difference.mean()
    layer_count = difference.shape[-1]
    pixel_means = abs(difference) @ np.full(layer_count, 1 / layer_count, np.float32)
    corners = np.array([pixel_means[row::2, column::2] for row in (0, 1) for column in (0, 1)])
    return np.maximum(corners.mean(axis=0), corners.max(axis=0) / 2) >= min_change


def count_filled_rows(thumbnail: np.ndarray) -> int:
    """Return the height, in thumbnail rows, of a band at the bottom that a decoder may have filled.

    A decoder fills truncated data with gray, with green or with copies of the last row, across the
    whole width. Darkness, even ground and the background below an object count as 0.
    """
    color = thumbnail[..., :3].astype(np.int16)
    last_row = color[-1]
    differences = abs(color - last_row).max(axis=-1)
    row_count = int(np.cumprod(differences.max(axis=1)[::-1] <= 1).sum())
    if row_count < _MIN_FILLED_ROW_COUNT:
        return 0
    is_fill_color = abs(last_row - _FILL_COLORS[:, None]).max(axis=(1, 2)).min() <= _FILL_TOLERANCE
    is_streaked = np.mean(np.diff(last_row, axis=0).any(axis=-1)) >= 0.5
    # The band may begin inside a row of 16-pixel blocks, so several rows above it are compared.
    rows_above = differences[: len(color) - row_count][-_EDGE_ROW_COUNT:]
    has_edge = np.mean((rows_above > 1).any(axis=0)) >= _MIN_EDGE_FRACTION
    return row_count if has_edge and (is_fill_color or is_streaked) else 0


def is_black(thumbnail: np.ndarray) -> bool:
    """Return True if no value of `thumbnail` exceeds gray level 12."""
    return bool(thumbnail.max() <= _BLACK_THRESHOLD)


def estimate_baseline_filled_rows(thumbnails: Iterable[np.ndarray]) -> int:
    """Return the median `count_filled_rows` of the thumbnails that are not black.

    A band that most frames have, such as a masked hood, is not a fault.
    """
    row_counts = sorted(
        count_filled_rows(thumbnail) for thumbnail in thumbnails if not is_black(thumbnail)
    )
    return row_counts[(len(row_counts) - 1) // 2] if row_counts else 0


def detect_fault(thumbnail: np.ndarray, baseline_row_count: int) -> SkipReason | None:
    """Classify an unusable frame.

    Args:
        thumbnail: [48, 64, layers] uint8.
        baseline_row_count: The result of `estimate_baseline_filled_rows` for the frame's source.

    Returns:
        `BLACK`, `BLANK` or `HALF_DECODED`; None if the frame is usable.
    """
    if is_black(thumbnail):
        return SkipReason.BLACK
    if np.ptp(thumbnail, axis=(0, 1)).max() <= 1:
        return SkipReason.BLANK
    if count_filled_rows(thumbnail) >= baseline_row_count + _MIN_FILLED_ROW_COUNT:
        return SkipReason.HALF_DECODED
    return None


@dataclass
class FrameScreener:
    """A stateful filter that keeps the usable frames that differ from the last one kept.

    Attributes:
        min_change: The difference, in gray levels, that at least one region must reach.
        fps: The maximum number of timestamped frames kept per second. A frame that follows a
            scene cut is exempt from this limit.
        baseline_row_count: The argument of `detect_fault`, or None to detect no faults.
    """

    min_change: float = DEFAULT_MIN_CHANGE
    fps: float = DEFAULT_FPS
    baseline_row_count: int | None = 0

    def __post_init__(self) -> None:
        self._kept_thumbnail: np.ndarray | None = None
        self._kept_seconds = 0.0
        self._previous_thumbnail: np.ndarray | None = None

    def check_frame(self, thumbnail: np.ndarray, seconds: float | None = None) -> SkipReason | None:
        """Process the next frame of the sequence.

        Args:
            thumbnail: [48, 64, layers] uint8.
            seconds: The frame's timestamp, or None to apply no rate limit.

        Returns:
            The reason to skip the frame, or None if it is kept.
        """
        if self.baseline_row_count is not None and (
            fault := detect_fault(thumbnail, self.baseline_row_count)
        ):
            return fault
        previous_thumbnail, self._previous_thumbnail = self._previous_thumbnail, thumbnail
        if self._kept_thumbnail is not None and previous_thumbnail is not None:
            min_interval = 1 / self.fps - _TIMESTAMP_TOLERANCE_SECONDS
            is_early = seconds is not None and seconds - self._kept_seconds < min_interval
            if is_early and not _is_scene_cut(previous_thumbnail, thumbnail):
                return SkipReason.FRAME_RATE
            if not find_changed_regions(self._kept_thumbnail, thumbnail, self.min_change).any():
                return SkipReason.NEAR_DUPLICATE
        self._kept_thumbnail, self._kept_seconds = thumbnail, seconds or 0.0
        return None


class NearDuplicateIndex:
    """A search for near-duplicates among all thumbnails, not only consecutive ones.

    Args:
        thumbnails: Each [48, 64, layers] uint8, in recording order.
        min_change: The difference, in gray levels, from which a region counts as changed.
    """

    def __init__(self, thumbnails: list[np.ndarray], min_change: float) -> None:
        self._thumbnails, self._min_change = thumbnails, min_change
        starts = range(0, len(thumbnails), _BATCH_SIZE)
        batches = (np.array(thumbnails[start : start + _BATCH_SIZE]) for start in starts)
        self._block_means = np.vstack(list(map(_compute_block_means, batches)))

    def find_duplicates(self, index: int, max_changed_regions: int = 0) -> list[int]:
        """Find the near-duplicates of one thumbnail.

        Args:
            index: The index of the reference thumbnail.
            max_changed_regions: The number of regions in which a near-duplicate may differ, if
                they all belong to a time overlay. A change anywhere else may be a small object.

        Returns:
            Thumbnail indices in ascending order.
        """
        # A block's mean changes only if one of its regions does, so this count is a lower bound.
        block_differences = abs(self._block_means - self._block_means[index])
        changed_block_counts = np.sum(block_differences >= self._min_change + 1, axis=1)
        duplicates = []
        for candidate in np.flatnonzero(changed_block_counts <= max_changed_regions).tolist():
            is_changed = self._compare_thumbnails(index, candidate)
            if not is_changed.any() or (
                is_changed.sum() <= max_changed_regions and self._is_overlay[is_changed].all()
            ):
                duplicates.append(candidate)
        return duplicates

    def _compare_thumbnails(self, first_index: int, second_index: int) -> np.ndarray:
        first, second = self._thumbnails[first_index], self._thumbnails[second_index]
        return find_changed_regions(first, second, self._min_change)

    @cached_property
    def _is_overlay(self) -> np.ndarray:
        """[24, 32] bool: regions near the top or bottom that keep changing in a static scene."""
        indices = sample_evenly(range(1, len(self._thumbnails)), _OVERLAY_PAIR_COUNT)
        changes = (self._compare_thumbnails(index - 1, index) for index in indices)
        small_changes = [c for c in changes if 0 < c.sum() <= _MAX_OVERLAY_REGION_COUNT]
        change_counts = sum(small_changes, np.zeros((24, 32), int))
        is_overlay = change_counts >= max(3, len(small_changes) / 2)
        is_overlay[_OVERLAY_ROW_COUNT:-_OVERLAY_ROW_COUNT] = False
        # The minutes and hours of a clock are beside its seconds, and rarely change.
        return binary_dilation(is_overlay, np.ones((3, 9), bool))


def _compute_block_means(thumbnails: np.ndarray) -> np.ndarray:
    """Return [thumbnails, 192]: the mean of each 4x4 block minus the mean of its thumbnail."""
    count, height, width, layer_count = thumbnails.shape
    strip_sums = thumbnails.reshape(count * height // 4, 4, -1).sum(axis=1, dtype=np.float32)
    weights = np.full(4 * layer_count, 1 / (16 * layer_count), np.float32)
    means = (strip_sums.reshape(-1, 4 * layer_count) @ weights).reshape(count, height * width // 16)
    return means - means.mean(axis=1, keepdims=True)


def _is_scene_cut(previous_thumbnail: np.ndarray, thumbnail: np.ndarray) -> bool:
    first, second = _apply_high_pass(previous_thumbnail), _apply_high_pass(thumbnail)
    return bool(first @ second < _CUT_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second))


def _apply_high_pass(thumbnail: np.ndarray) -> np.ndarray:
    green = thumbnail[..., 1].astype(np.float32)
    return (green - uniform_filter(green, 7)).ravel()
