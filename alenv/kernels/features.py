"""Compiled passes over stored features in float16, float32 or float64.

NumPy converts float16 one value at a time, and numba does not support the dtype. These kernels
therefore read its bits as uint16 and convert them with a shift, which LLVM vectorizes.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from alenv.kernels.jit import compile_kernel, start_prefetch
from alenv.utils.arrays import as_read_only

_SIGN_AND_MAGNITUDE_MASK = np.uint32(0x8FFFE000).view(np.int32)
_EXPONENT_CORRECTION = np.float32(2.0**112)  # the exponent bias is 127 in float32, 15 in float16
_MIN_PREFETCH_COLUMNS, _PREFETCH_DISTANCE_ROWS = 128, 4


def as_kernel_array(features: np.ndarray) -> np.ndarray:
    """Return `features` as a contiguous read-only array, with float16 viewed as uint16.

    numba specializes on writability, so passing only read-only arrays halves the compilations.
    """
    features = np.ascontiguousarray(features)
    return as_read_only(features.view(np.uint16) if features.dtype == np.float16 else features)


def decode_element(element: Any) -> Any:
    """Return the value of a finite element of `as_kernel_array(features)` or of an int8 array.

    Kernels use the overload below. This body runs only if compilation is disabled.
    """
    return np.float32(element.view(np.float16)) if element.dtype == np.uint16 else element


@overload(decode_element, inline="always", strict=False)
def _select_element_decoder(element: Any) -> Any:
    def decode_float16(element: Any) -> Any:
        bits = np.int32((np.int32(np.int16(element)) << 13) & _SIGN_AND_MAGNITUDE_MASK)
        return bits.view(np.float32) * _EXPONENT_CORRECTION

    def decode_int8(element: Any) -> Any:
        return np.float32(element)

    def decode_float(element: Any) -> Any:
        return element

    return {types.uint16: decode_float16, types.int8: decode_int8}.get(element, decode_float)


def standardize_features(
    features: np.ndarray, mean: Any = 0.0, factor: Any = 1.0, dtype: Any = np.float32
) -> np.ndarray:
    """Compute `(features - mean) * factor`.

    Only the result is rounded to `dtype`, so a large offset in float64 features loses no precision.

    Args:
        features: Shape [..., features].
        mean: A scalar, or an array of shape [features].
        factor: A scalar, or an array of shape [features].
        dtype: The dtype of the result, `np.float32` or `np.float64`.

    Returns:
        A new array in the shape of `features`.
    """
    feature_count = features.shape[-1]
    parameters = np.empty((2, feature_count), np.result_type(features.dtype, dtype))
    parameters[0], parameters[1] = mean, factor
    result = np.empty(features.shape, dtype)
    rows = as_kernel_array(features).reshape(-1, feature_count)
    _standardize_rows(rows, *parameters, result.reshape(-1, feature_count))
    return result


@compile_kernel
def _standardize_rows(
    rows: np.ndarray, mean: np.ndarray, factor: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            out[row, column] = (decode_element(rows[row, column]) - mean[column]) * factor[column]


@compile_kernel
def compute_image_moments(images: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
    """Compute the mean and the variance of each feature over each image's patches.

    Args:
        images: A kernel array of shape [images, patches, features].
        means: The output for the means, of shape [images, features].
        variances: The output for the variances, of shape [images, features].
    """
    image_count, patch_count, feature_count = images.shape
    for image in range(image_count):
        mean, variance = np.zeros(feature_count), np.zeros(feature_count)
        for patch in range(patch_count):
            for column in range(feature_count):
                mean[column] += decode_element(images[image, patch, column])
        mean /= patch_count
        for patch in range(patch_count):
            for column in range(feature_count):
                deviation = decode_element(images[image, patch, column]) - mean[column]
                variance[column] += deviation**2
        for column in range(feature_count):
            means[image, column] = mean[column]
            variances[image, column] = variance[column] / patch_count


@compile_kernel(inline="always")
def _fetch_upcoming_row(rows: np.ndarray, row: int) -> None:
    """Prefetch a later row. This speeds up reading long rows only."""
    if rows.shape[1] >= _MIN_PREFETCH_COLUMNS:
        start_prefetch(rows[min(row + _PREFETCH_DISTANCE_ROWS, len(rows) - 1)])


@compile_kernel(fastmath=True)
def compute_row_products(
    rows: np.ndarray, mean: np.ndarray, vector: np.ndarray, out: np.ndarray
) -> None:
    """Compute `(rows - mean) @ vector`, reading each row once.

    Args:
        rows: A kernel array of shape [rows, features].
        mean: Shape [features].
        vector: Shape [features]. Sums are accumulated in its dtype.
        out: The output, of shape [rows].
    """
    for row in range(len(rows)):
        _fetch_upcoming_row(rows, row)
        total = vector.dtype.type(0)
        for column in range(rows.shape[1]):
            total += (decode_element(rows[row, column]) - mean[column]) * vector[column]
        out[row] = total


@compile_kernel(fastmath=True)
def add_centered_rows(
    rows: np.ndarray, mean: np.ndarray, weights: np.ndarray, total: np.ndarray
) -> None:
    """Add `weights @ (rows - mean)` to `total`.

    Args:
        rows: A kernel array of shape [rows, features].
        mean: Shape [features].
        weights: Shape [rows].
        total: The accumulator, of shape [features].
    """
    for row in range(len(rows)):
        _fetch_upcoming_row(rows, row)
        weight = weights[row]
        for column in range(rows.shape[1]):
            total[column] += weight * (decode_element(rows[row, column]) - mean[column])


@compile_kernel
def compute_block_products(vector: np.ndarray, blocks: np.ndarray, out: np.ndarray) -> None:
    """Compute `vector @ block` for each block.

    Args:
        vector: Shape [features].
        blocks: A kernel array of shape [blocks, features, patches].
        out: The output, of shape [blocks, patches].
    """
    for index in range(len(blocks)):
        compute_block_product(vector, blocks[index], out[index])


@compile_kernel(fastmath={"contract"})
def compute_block_product(
    vector: np.ndarray, block: np.ndarray, out: np.ndarray, next_block: np.ndarray | None = None
) -> None:
    """Compute `vector @ block`. Patches are the last axis, so any feature count vectorizes.

    Args:
        vector: Shape [features].
        block: A kernel array or an int8 array of shape [features, patches].
        out: The output, of shape [patches].
        next_block: A block of the same shape to prefetch during the computation.
    """
    for patch in range(len(out)):
        out[patch] = 0
    unrolled_count = len(vector) - len(vector) % 4
    for row in range(0, unrolled_count, 4):  # four features share each load and store of a sum
        if next_block is not None:
            start_prefetch(next_block[row : row + 4])
        w0, w1, w2, w3 = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        for patch in range(len(out)):
            out[patch] = (
                out[patch]
                + w0 * decode_element(block[row, patch])
                + w1 * decode_element(block[row + 1, patch])
                + w2 * decode_element(block[row + 2, patch])
                + w3 * decode_element(block[row + 3, patch])
            )
    for row in range(unrolled_count, len(vector)):
        if next_block is not None:
            start_prefetch(next_block[row])
        weight = vector[row]
        for patch in range(len(out)):
            out[patch] += weight * decode_element(block[row, patch])
