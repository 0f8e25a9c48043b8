"""Conversion of PQ and HLG video to standard dynamic range.

The transfer functions are those of ITU-R BT.2100. Reference white is 203 cd/m² (BT.2408), and the
output has BT.709 primaries and the gamma of BT.1886. PyAV's wheels have no `zscale` filter, and
`scale` converts transfer functions only from FFmpeg 8.
"""

from functools import cache

import numpy as np

PQ_TRANSFER, HLG_TRANSFER = 16, 18  # the code points of ITU-T H.273, which FFmpeg reports
BT2020_PRIMARIES = 9

_REFERENCE_WHITE_NITS = 203
_HLG_PEAK_NITS, _HLG_SYSTEM_GAMMA = 1000, 1.2
_KNEE = 0.7  # of reference white; brighter values are compressed instead of clipped
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def apply_tone_mapping(signal: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """Convert a high-dynamic-range frame for an ordinary display.

    Args:
        signal: Non-linear full-range RGB, [height, width, 3] uint16.
        transfer: `PQ_TRANSFER` or `HLG_TRANSFER`.
        primaries: The H.273 code of the color primaries. Only BT.2020 is converted.

    Returns:
        [height, width, 3] uint8.
    """
    light = _build_linearization_table(transfer)[signal]
    if transfer == HLG_TRANSFER:
        light *= (light @ _BT2020_LUMINANCE)[..., None] ** (_HLG_SYSTEM_GAMMA - 1)
        light *= _HLG_PEAK_NITS
    light /= _REFERENCE_WHITE_NITS
    if primaries == BT2020_PRIMARIES:
        light = (light @ _BT2020_TO_BT709.T).clip(0)
    # One factor for all three channels preserves the hue.
    peak = np.maximum(light.max(axis=-1, keepdims=True), _KNEE)
    excess = (peak - _KNEE) / (1 - _KNEE)
    light *= (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / peak
    return (255 * light ** (1 / 2.4)).round().astype(np.uint8)


@cache
def _build_linearization_table(transfer: int) -> np.ndarray:
    """Return [65536] float32: cd/m² for PQ, and scene light from 0 to 1 for HLG."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == PQ_TRANSFER:
        power = signal ** (32 / 2523)
        ratio = (power - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * power)
        return (10_000 * ratio ** (8192 / 1305)).astype(np.float32)
    highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, highlights).astype(np.float32)
