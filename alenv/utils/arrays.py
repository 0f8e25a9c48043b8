"""Array utilities, and validation of user-supplied feature arrays."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from alenv.errors import AlenvError

_TILE_BYTES = 2**20  # a tile and its temporaries fit in the L2 cache
_FLOAT16_EXPONENT_MASK = 0x7C00  # all of these bits are set in infinities and NaNs
_MAX_MAGNITUDE = 1e18  # the square of a feature must fit in float32


class ScratchBuffer:
    """Reusable float32 memory, which avoids the page faults of allocating large arrays."""

    def __init__(self) -> None:
        self._values = np.empty(0, np.float32)

    def get_array(self, *shape: int) -> np.ndarray:
        """Return an uninitialized array of `shape` that is valid until the next call."""
        size = prod(shape)
        if len(self._values) < size:
            self._values = np.empty(max(size, 2 * len(self._values)), np.float32)
        return self._values[:size].reshape(shape)


def as_read_only(array: np.ndarray) -> np.ndarray:
    """Return a non-writeable view of `array`."""
    view = array.view()
    view.flags.writeable = False
    return view


def iter_tile_slices(array: np.ndarray, tile_bytes: int = _TILE_BYTES) -> Iterator[slice]:
    """Yield slices that partition the first axis of `array` into about `tile_bytes` each."""
    step = max(1, tile_bytes // (array[0].size * array.itemsize))
    return (slice(start, start + step) for start in range(0, len(array), step))


def draw_permutation(count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a permutation of `range(count)`.

    It uses only uniform floats, the stream that is least likely to change between NumPy versions.
    """
    return np.argsort(rng.random(count), kind="stable")


def validate_feature_array(
    name: str, value: Any, axes: str, allow_float16: bool = False
) -> np.ndarray:
    """Convert `value` to a read-only, contiguous, three-dimensional array of finite floats.

    Args:
        name: The parameter's name, for error messages.
        value: An array-like. A contiguous float array, memory-mapped or not, is not copied.
        axes: A description of the three axes, for error messages.
        allow_float16: Whether to keep float16 instead of converting it to float64.

    Raises:
        AlenvError: If `value` is not real-valued, has another rank or an empty axis, or contains a
            value that is not finite or has a magnitude of 1e18 or more.
    """
    try:
        array = np.asarray(value)
        is_supported = array.dtype in (np.float32, np.float64) or (
            allow_float16 and array.dtype == np.float16
        )
        array = array if is_supported or np.iscomplexobj(array) else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise AlenvError(f"{name} must be one array of numbers, shaped {axes}.") from error
    if np.iscomplexobj(array):
        raise AlenvError(f"{name} has dtype {array.dtype}; expected real numbers.")
    if array.ndim != 3 or not array.size:
        raise AlenvError(f"{name} must be shaped {axes}, with no empty axis; not {array.shape}.")
    for tile in iter_tile_slices(array):
        if not _is_in_range(array[tile]):
            is_invalid = ~(abs(array[tile].astype(float)) < _MAX_MAGNITUDE)
            row, *other_indices = np.argwhere(is_invalid)[0].tolist()
            index = [tile.start + row, *other_indices]
            raise AlenvError(
                f"{name}{index} is {array[*index]}. Features must be finite, below 1e18."
            )
    return as_read_only(np.ascontiguousarray(array))


def _is_in_range(values: np.ndarray) -> bool:
    if values.dtype == np.float16:  # NumPy compares float16 much more slowly than its bits
        exponents = values.view(np.uint16) & _FLOAT16_EXPONENT_MASK
        return bool(exponents.max() < _FLOAT16_EXPONENT_MASK)
    return bool(-_MAX_MAGNITUDE < values.min() <= values.max() < _MAX_MAGNITUDE)
