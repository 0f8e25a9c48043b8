"""The obstacle paper's patch features: colour 5, texture 24, laser 4, infrared 2.

The paper specifies only these sizes, so the formulas are our interpretation.
Each function takes tiles, [n, height, width, ...], and returns [n, features].
"""

from functools import cache
from typing import ClassVar

import numpy as np
from scipy import fft

from alenv.media.images import get_patch_grid, split_into_tiles
from alenv.utils.arrays import iter_tile_slices

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_RGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
# Rows give 4X, 9Y and X + 15Y + 3Z: the numerators and the denominator of CIE's u' and v'.
_RGB_TO_UV = (np.array([[4, 0, 0], [0, 9, 0], [1, 15, 3]]) @ _RGB_TO_XYZ).astype(np.float32)
_WHITE_U, _WHITE_V = (_RGB_TO_UV[:2].sum(axis=1) / _RGB_TO_UV[2].sum()).tolist()
_BAND_EDGES = (0.14, 0.26, 0.39)  # cycles per pixel; each band holds all six orientations
_ORIENTATIONS = 6


class PaperFeatures:
    """The paper's 5 color and 24 texture features, as two views."""

    views: ClassVar = {"colour": slice(5), "texture": slice(5, None)}

    def extract_patch_features(self, frames: np.ndarray) -> np.ndarray:
        """Map frames, [n, height, width, 3] uint8, to features, [n, rows, columns, 29]."""
        features = [
            np.hstack([compute_color_features(p), compute_texture_features(compute_luma(p))])
            for p in map(split_into_tiles, frames)
        ]
        return np.reshape(features, (len(frames), *get_patch_grid(frames.shape[2:0:-1]), -1))


def compute_luma(rgb: np.ndarray) -> np.ndarray:
    """Convert RGB, [..., 3], to luma from 0 to 255, [...] float32."""
    pixels = rgb.reshape(-1, 3).astype(np.float32)
    return (pixels @ np.array([0.299, 0.587, 0.114], np.float32)).reshape(rgb.shape[:-1])


def convert_to_luv(rgb: np.ndarray) -> np.ndarray:
    """Convert sRGB tiles, [n, height, width, 3] uint8, to CIE L*u*v*, [3, n, pixels]."""
    linear = _LINEAR.astype(np.float32).take(rgb.reshape(-1, 3))
    x4, y9, total = (_RGB_TO_UV @ linear.T).reshape(3, len(rgb), -1)
    y = y9 / 9
    root = np.exp(np.log(y + 1e-30) / 3)  # np.cbrt is vectorised only where there is AVX-512
    lightness = np.where(y > 0.008856, 116 * root - 16, 903.3 * y)
    total, scale = np.maximum(total, 1e-9), 13 * lightness
    return np.array([lightness, scale * (x4 / total - _WHITE_U), scale * (y9 / total - _WHITE_V)])


def compute_color_features(patches: np.ndarray) -> np.ndarray:
    """Return the means of L, u and v and the standard deviations of u and v, [n, 5]."""
    # A whole frame's temporaries would cost more in page faults than the arithmetic does.
    blocks = (convert_to_luv(patches[tile]) for tile in iter_tile_slices(patches, 2**15))
    return np.vstack([np.vstack([b.mean(axis=2), b[1:].std(axis=2)]).T for b in blocks])


def compute_texture_features(patches: np.ndarray) -> np.ndarray:
    """Return the log Fourier energy of luma tiles in 4 bands by 6 orientations, [n, 24]."""
    window, sectors = _build_sector_weights(patches.shape[1])
    spectrum = fft.rfft2((patches - patches.mean(axis=(1, 2), keepdims=True)) * window)
    power = (spectrum.real**2 + spectrum.imag**2).reshape(len(patches), -1)
    return np.log1p(power @ sectors)


def compute_channel_features(patches: np.ndarray) -> np.ndarray:
    """Return the mean and standard deviation of an extra channel such as infrared, [n, 2].

    NaN pixels, which have no measurement, are excluded. A patch of only NaN gets the mean features
    of the frame, so that it is not an outlier.
    """
    if not np.isnan(patches).any():
        return np.column_stack([patches.mean(axis=(1, 2)), patches.std(axis=(1, 2))])
    valid_pixels = np.ma.masked_invalid(patches.reshape(len(patches), -1))
    features = np.ma.column_stack([valid_pixels.mean(axis=1), valid_pixels.std(axis=1)])
    return np.where(np.ma.getmaskarray(features), features.mean(axis=0).filled(0), features.data)


def compute_laser_features(ranges: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Compute the four laser features of each tile.

    Args:
        ranges: Shape [n, height, width], in meters. 0 marks a beam with no return.
        heights: The same shape, in meters.

    Returns:
        Shape [n, 4]: the mean height, its standard deviation, the standard deviation of the log
        range, and the fraction of beams that returned.
    """
    has_return = (ranges > 0).reshape(len(ranges), -1)
    count = np.maximum(has_return.sum(axis=1), 1)

    def compute_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = values.reshape(has_return.shape) * has_return
        mean = values.sum(axis=1) / count
        return mean, np.sqrt((((values - mean[:, None]) * has_return) ** 2).sum(axis=1) / count)

    return np.column_stack(
        [*compute_moments(heights), compute_moments(np.log1p(ranges))[1], has_return.mean(axis=1)]
    )


@cache
def _build_sector_weights(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a Hann window, and weights of shape [frequencies, 24] that average each sector."""
    frequency_y, frequency_x = np.meshgrid(fft.fftfreq(side), fft.rfftfreq(side), indexing="ij")
    radius = np.hypot(frequency_y, frequency_x).ravel()
    orientation = np.round(
        np.arctan2(frequency_y, frequency_x).ravel() / np.pi * _ORIENTATIONS + 1e-9
    )
    sector = np.digitize(radius, _BAND_EDGES) * _ORIENTATIONS + orientation % _ORIENTATIONS
    members = (sector[:, None] == np.arange(24)) & ((radius > 0) & (radius <= 0.5))[:, None]
    # A real FFT keeps one of each mirrored pair of columns, so those count twice.
    members = members * (1 + (frequency_x % 0.5 > 0)).reshape(-1, 1)
    taper = np.hanning(side + 2)[1:-1]
    window = np.outer(taper, taper)
    weights = members / members.sum(axis=0) / (window**2).sum()
    return window.astype(np.float32), weights.astype(np.float32)
