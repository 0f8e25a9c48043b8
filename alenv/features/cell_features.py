"""Hand-crafted tile extractors: [n, height, width, 3] uint8 to [n, features], tile by tile."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from alenv.features.patch_features import compute_luma, convert_to_luv

_GABOR_FREQUENCIES = (0.32, 0.16, 0.08, 0.04)  # cycles per pixel
_GABOR_ORIENTATIONS = 6
_NEIGHBOR_OFFSETS = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))


@dataclass(frozen=True)
class Hog:
    """One histogram of unsigned gradient orientation, as mean magnitude per pixel.

    Attributes:
        bins: The number of orientation bins.
        floor: Added to every bin. Without it, a uniform cell such as sky has an arbitrary
            direction under cosine similarity, and the paper's planners select it first.
    """

    bins: int = 9
    floor: float = 0.135

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        """Map tiles, [n, height, width, 3] uint8, to histograms, [n, bins]."""
        dy, dx = np.gradient(compute_luma(tiles), axis=(1, 2))
        magnitude = np.hypot(dy, dx)
        position = np.arctan2(dy, dx) % np.pi * (self.bins / np.pi) - 0.5
        lower = np.floor(position)
        upper_weight = position - lower
        histogram = sum(
            _compute_histograms(
                (lower.astype(int) + step) % self.bins, self.bins, magnitude * fraction
            )
            for step, fraction in enumerate((1 - upper_weight, upper_weight))
        )
        return np.asarray(histogram) + self.floor


class Rich:
    """Gabor energy (48), colour statistics (15) and local binary patterns (30)."""

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        """Map tiles, [n, height, width, 3] uint8, to features, [n, 93]."""
        luma = compute_luma(tiles)
        patterns = [_compute_binary_patterns(luma, radius) for radius in (1, 2, 3)]
        return np.hstack([_compute_gabor_energy(luma), _compute_color_statistics(tiles), *patterns])


def _compute_histograms(
    codes: np.ndarray, bins: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return each tile's histogram of `codes` divided by its pixel count, [n, bins]."""
    shifted = codes + bins * np.arange(len(codes))[:, None, None]
    flat = None if weights is None else weights.ravel()
    counts = np.bincount(shifted.ravel(), flat, minlength=bins * len(codes))
    return counts.reshape(-1, bins) / codes[0].size


def _compute_gabor_energy(luma: np.ndarray) -> np.ndarray:
    spectrum = fft.fft2(luma - luma.mean(axis=(1, 2), keepdims=True))
    statistics = []
    for response in _build_gabor_bank(luma.shape[1], luma.shape[2]):
        energy = np.abs(fft.ifft2(spectrum * response, overwrite_x=True))
        statistics += [energy.mean(axis=(1, 2)), energy.std(axis=(1, 2))]
    return np.log(np.column_stack(statistics) + 0.05)


@cache
def _build_gabor_bank(height: int, width: int) -> np.ndarray:
    frequency_y, frequency_x = np.meshgrid(fft.fftfreq(height), fft.fftfreq(width), indexing="ij")
    angles = np.arange(_GABOR_ORIENTATIONS) * np.pi / _GABOR_ORIENTATIONS
    bank = [
        np.exp(
            -((frequency_x - f * np.cos(a)) ** 2 + (frequency_y - f * np.sin(a)) ** 2)
            / (2 * (0.3 * f) ** 2)
        )
        for f in _GABOR_FREQUENCIES
        for a in angles
    ]
    return np.array(bank, np.float32)


def _compute_color_statistics(tiles: np.ndarray) -> np.ndarray:
    planes = np.sort(convert_to_luv(tiles), axis=2)
    quantiles = [planes[:, :, int(fraction * planes.shape[2])] for fraction in (0.1, 0.5, 0.9)]
    return np.vstack([planes.mean(axis=2), np.log1p(planes.std(axis=2)), *quantiles]).T


def _compute_binary_patterns(luma: np.ndarray, radius: int) -> np.ndarray:
    """Histogram local binary patterns: the count of brighter neighbors, or 9 if non-uniform."""
    _, height, width = luma.shape
    padded = np.pad(luma, ((0, 0), (radius, radius), (radius, radius)), mode="reflect")
    corners = [(radius * (1 + dy), radius * (1 + dx)) for dy, dx in _NEIGHBOR_OFFSETS]
    brighter = np.array([padded[:, y : y + height, x : x + width] > luma + 0.5 for y, x in corners])
    changes = (brighter != np.roll(brighter, 1, axis=0)).sum(axis=0, dtype=np.uint8)
    return np.sqrt(
        _compute_histograms(np.where(changes <= 2, brighter.sum(0, dtype=np.uint8), 9), 10)
    )
