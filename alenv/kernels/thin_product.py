"""The product of a few vectors with many rows, which dominates the run time of a committee."""

import numpy as np

from alenv.kernels.features import as_kernel_array, decode_element, standardize_features
from alenv.kernels.jit import compile_kernel
from alenv.utils.arrays import iter_tile_slices

_MIN_KERNEL_COLUMNS = 128  # from this row length, the compiled kernel is faster than BLAS
_CONVERSION_TILE_BYTES = 2**19  # converted rows must still be in the cache for their product


def compute_thin_product(
    vectors: np.ndarray, rows: np.ndarray, mean: np.ndarray | None = None
) -> np.ndarray:
    """Compute `vectors @ (rows - mean).T`.

    Args:
        vectors: Shape [vectors, columns].
        rows: Shape [rows, columns]. The dtype must be float32 if `mean` is None.
        mean: Shape [columns], or None for zeros.

    Returns:
        Shape [vectors, rows], in float32.
    """
    vector_count, column_count = vectors.shape
    if column_count >= _MIN_KERNEL_COLUMNS:
        center = np.zeros(column_count, np.float32) if mean is None else mean
        products = _compute_tiled_product(_pad_vectors(vectors, 3), as_kernel_array(rows), center)
        return products[:vector_count, : len(rows)]
    # BLAS is fastest on a multiple of 8 vectors.
    padded = _pad_vectors(vectors, 8 if vector_count > 4 else 1)
    if mean is None or not len(rows):
        return (padded @ rows.T)[:vector_count]
    tiles = iter_tile_slices(rows, _CONVERSION_TILE_BYTES)
    blocks = (standardize_features(rows[tile], mean) for tile in tiles)
    return np.hstack([(padded @ block.T)[:vector_count] for block in blocks])


def _pad_vectors(vectors: np.ndarray, multiple: int) -> np.ndarray:
    """Return `vectors` in float32, with zero rows appended up to a multiple of `multiple`."""
    padded = np.zeros((-(-len(vectors) // multiple) * multiple, vectors.shape[1]), np.float32)
    padded[: len(vectors)] = vectors
    return padded


@compile_kernel(fastmath=True)
def _compute_tiled_product(vectors: np.ndarray, rows: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Multiply in tiles of 3 vectors by 4 rows, whose 12 accumulators fit in the CPU's registers.

    The last row is repeated to pad the result to a multiple of 4 rows.
    """
    row_count, column_count = rows.shape
    products = np.empty((len(vectors), -(-row_count // 4) * 4), np.float32)
    centered = np.empty((4, column_count), np.float32)
    for first_row in range(0, row_count, 4):
        for offset in range(4):
            row = rows[min(first_row + offset, row_count - 1)]
            for column in range(column_count):
                centered[offset, column] = decode_element(row[column]) - mean[column]
        for u_index in range(0, len(vectors), 3):
            v_index, w_index = u_index + 1, u_index + 2
            u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = w0 = w1 = w2 = w3 = np.float32(0)
            for column in range(column_count):
                u, v, w = (
                    vectors[u_index, column],
                    vectors[v_index, column],
                    vectors[w_index, column],
                )
                x = centered[0, column]
                u0, v0, w0 = u0 + u * x, v0 + v * x, w0 + w * x
                x = centered[1, column]
                u1, v1, w1 = u1 + u * x, v1 + v * x, w1 + w * x
                x = centered[2, column]
                u2, v2, w2 = u2 + u * x, v2 + v * x, w2 + w * x
                x = centered[3, column]
                u3, v3, w3 = u3 + u * x, v3 + v * x, w3 + w * x
            for offset, sums in enumerate(((u0, v0, w0), (u1, v1, w1), (u2, v2, w2), (u3, v3, w3))):
                index = first_row + offset
                products[u_index, index], products[v_index, index], products[w_index, index] = sums
    return products
