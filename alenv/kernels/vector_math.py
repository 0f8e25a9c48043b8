"""Polynomial approximations of exponentials and logarithms, for use inside kernels.

A call to the C math library prevents the vectorization of a loop, which makes it about ten times
slower.
"""

from typing import Any

import numpy as np

from alenv.kernels.jit import compile_kernel

_LOG2_E = 1.4426950408889634
MAX_LOGIT = 60  # kernels clip the magnitude of a logit to this value


@compile_kernel(fastmath={"contract", "nnan", "nsz"}, error_model="numpy", inline="always")
def compute_smaller_probability(logit: Any, dtype: Any) -> Any:
    """Compute `sigmoid(-abs(logit))` in `dtype`, the type of `logit`, to within 1e-12 in float64.

    It evaluates the Taylor series of `expm1(abs(logit) / 64)` and doubles the exponent six times.
    """
    x = min(abs(logit), dtype(MAX_LOGIT)) * dtype(1 / 64)
    series = dtype(1 / 120) + x * (dtype(1 / 720) + x * dtype(1 / 5040))
    series = dtype(1 / 2) + x * (dtype(1 / 6) + x * (dtype(1 / 24) + x * series))
    expm1 = x + x * x * series
    for _ in range(6):
        expm1 *= expm1 + dtype(2)
    return dtype(1) / (dtype(2) + expm1)


@compile_kernel(fastmath={"contract"}, inline="always")
def compute_negative_exp(x: np.float32) -> np.float32:
    """Compute `exp(-x)` for `x` in [0, 80], as a Taylor series times a power of two.

    The power of two is constructed from its exponent bits.
    """
    dtype = np.float32
    exponent = np.floor(x * dtype(_LOG2_E) + dtype(0.5))
    remainder = exponent * dtype(1 / _LOG2_E) - x
    series = dtype(1 / 24) + remainder * (dtype(1 / 120) + remainder * dtype(1 / 720))
    series = dtype(1) + remainder * (
        dtype(1) + remainder * (dtype(1 / 2) + remainder * (dtype(1 / 6) + remainder * series))
    )
    return series * np.int32(np.int32(dtype(127) - exponent) << 23).view(np.float32)


@compile_kernel(fastmath={"contract"}, error_model="numpy", inline="always")
def compute_complement_log_loss(probability: np.float32) -> np.float32:
    """Compute `-log(1 - probability)` for a probability in [0, 0.5], by the series of 2 atanh."""
    dtype = np.float32
    ratio = probability / (dtype(2) - probability)
    square = ratio * ratio
    series = dtype(2 / 9) + square * (dtype(2 / 11) + square * dtype(2 / 13))
    series = dtype(2 / 3) + square * (dtype(2 / 5) + square * (dtype(2 / 7) + square * series))
    return ratio * (dtype(2) + square * series)
