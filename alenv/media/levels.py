"""The black and white levels with which high-bit-depth frames are converted to 8 bits.

A thermal camera uses a small part of its range. Normalizing each frame separately would also
expand that part, but one temperature would then map to a different gray value in each frame. So a
drive shares one pair of levels, and only a drive or a frame that they would clip gets its own.

A *sample* is a one-dimensional array of the valid raw intensities of one image or one video.
"""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from alenv.media.images import Levels

T = TypeVar("T")

_SAMPLED_PIXEL_COUNT = 20_000  # per frame
_CLIPPED_FRACTION = 0.0005  # at each end, so that a few dead pixels do not determine the levels
_MAX_CLIPPED_FRACTION = 0.25  # of a sample; levels that clip more do not fit it
_OUTLIER_DISTANCE = 4  # from the typical sample's range, in multiples of the drive's spread

# Unlike a mean of the two middle elements, this is always the value of an actual sample.
_compute_low_median = partial(np.quantile, q=0.5, axis=0, method="lower")


def sample_intensities(values: np.ndarray) -> np.ndarray:
    """Sample a frame's raw `values`, of any shape. Zero, NaN and infinity are missing values."""
    stride = values.size // _SAMPLED_PIXEL_COUNT | 1
    is_color = values.ndim == 3
    sample = (values.reshape(-1, 3) if is_color else values.ravel())[::stride].ravel()
    return sample[np.isfinite(sample) & (sample != 0)]


def is_full_range(color_samples: Sequence[np.ndarray]) -> bool:
    """Return True if 16-bit color is scaled for display, unlike 10 or 12 bits stored in 16."""
    maxima = [sample.max() for sample in color_samples if len(sample)]
    return not maxima or bool(_compute_low_median(maxima) >= 2**15)


def resolve_levels(samples: Sequence[np.ndarray], levels: Levels | None = None) -> Levels:
    """Return `levels` if they fit at least half of the samples, and otherwise an estimate.

    Args:
        samples: One sample for each file.
        levels: The levels of an earlier drive, or of the drive that the samples belong to.

    Returns:
        (black, white). Without `levels` and valid values, (0, 1).
    """
    samples = [sample for sample in samples if len(sample)]
    if levels and 2 * sum(_is_within_levels(sample, levels) for sample in samples) >= len(samples):
        return levels[0], levels[1]
    if not samples:
        return 0.0, 1.0
    pooled = np.concatenate(_remove_outliers(samples), dtype=float)
    black, white = np.quantile(pooled, [_CLIPPED_FRACTION, 1 - _CLIPPED_FRACTION]).tolist()
    if black == white:  # in a uniform scene the outliers are the signal, not dead pixels
        black, white = float(pooled.min()), float(pooled.max())
    return (black, white) if black < white else (min(0.0, white), max(0.0, white))


def fit_frame_levels(values: np.ndarray, levels: Levels) -> Levels:
    """Return `levels`, or an estimate if they would clip much of the frame with raw `values`."""
    sample = sample_intensities(values)
    if _is_within_levels(sample, levels) or values.min() == values.max():
        return levels
    black, white = resolve_levels([sample])
    return black, white


def sample_evenly(items: Sequence[T], max_count: int) -> list[T]:
    """Return at most `max_count` evenly spaced elements of `items`, in order."""
    positions = np.linspace(0, len(items) - 1, min(max_count, len(items)))
    return [items[round(position)] for position in positions]


def _is_within_levels(sample: np.ndarray, levels: Levels) -> bool:
    clipped_count = np.count_nonzero((sample < levels[0]) | (sample > levels[1]))
    return bool(clipped_count <= _MAX_CLIPPED_FRACTION * len(sample))


def _remove_outliers(samples: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Drop the samples that lie mostly far outside the typical one, such as another sensor's.

    Only a sample's quartiles are tested, so a frame with a small hot object is not an outlier.
    """
    fractions = [_CLIPPED_FRACTION, 0.25, 0.5, 0.75, 1 - _CLIPPED_FRACTION]
    quantiles = np.array([np.quantile(sample.astype(float), fractions) for sample in samples])
    low, _, median, _, high = _compute_low_median(quantiles)
    drift = _compute_low_median(abs(quantiles[:, 2] - median))
    margin = _OUTLIER_DISTANCE * max(high - low, 2 * drift)
    is_inlier = (quantiles[:, 1] >= low - margin) & (quantiles[:, 3] <= high + margin)
    return [sample for sample, is_kept in zip(samples, is_inlier) if is_kept] or list(samples)
