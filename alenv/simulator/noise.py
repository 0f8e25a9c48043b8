"""Fixed, periodic 2D noise fields. Worlds differ by their offset into the fields.

The fields are generated in float64 and only indexed in float32, so that frames do not depend on a
machine's float32 approximations.
"""

from functools import cache

import numpy as np
from scipy import fft

FIELD_SIZE = 1024  # cells on a side
# The amplitude of each noise type is proportional to 1 / frequency ** exponent. The order of the
# keys determines the seeds.
_SPECTRAL_EXPONENTS = {"white": 0.0, "rough": 1.0, "cloudy": 1.5, "smooth": 2.1}


def sample_field(noise_type: str, x: np.ndarray, z: np.ndarray, cell_size: float) -> np.ndarray:
    """Sample a noise field, which has mean 0 and standard deviation 1, without interpolation.

    Args:
        noise_type: "white", "rough", "cloudy" or "smooth".
        x: Coordinates in meters.
        z: Coordinates in meters, with the shape of `x`.
        cell_size: The side of one cell of the field, in meters.

    Returns:
        Values with the shape of `x`, float32.
    """
    indices = (z * np.float32(1 / cell_size)).astype(np.int32) & FIELD_SIZE - 1
    indices *= FIELD_SIZE
    indices += (x * np.float32(1 / cell_size)).astype(np.int32) & FIELD_SIZE - 1
    return _generate_field(noise_type).take(indices)


def crop_field(noise_type: str, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return a view of a noise field with the size `shape[:2]`, at a random offset."""
    top, left = (int(rng.random() * (FIELD_SIZE - length)) for length in shape[:2])
    return _generate_field(noise_type)[top : top + shape[0], left : left + shape[1]]


def apply_ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """Map `values` linearly from 0 at `start` to 1 at `end`, and clip the result to that range."""
    return np.clip((values - start) * (1 / (end - start)), 0, 1)


@cache
def _generate_field(noise_type: str) -> np.ndarray:
    """Return a standardized square field whose largest structures span about 100 cells."""
    rng = np.random.default_rng(list(_SPECTRAL_EXPONENTS).index(noise_type))
    values = rng.random((FIELD_SIZE, FIELD_SIZE)) - 0.5
    if exponent := _SPECTRAL_EXPONENTS[noise_type]:
        frequency = np.hypot(fft.fftfreq(FIELD_SIZE)[:, None], fft.rfftfreq(FIELD_SIZE))
        values = fft.irfft2(fft.rfft2(values) / np.hypot(frequency, 0.006) ** exponent)
    return ((values - values.mean()) / values.std()).astype(np.float32)
