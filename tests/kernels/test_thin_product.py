"""The thin matrix product, compared with NumPy."""

import numpy as np
import pytest

from alenv.kernels.thin_product import compute_thin_product


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("column_count", [5, 131])
def test_thin_product_matches_matmul_for_unaligned_shapes(dtype, column_count):
    rng = np.random.default_rng(0)
    mean = rng.normal(size=column_count).astype(np.result_type(dtype, np.float32))
    for vector_count, row_count in [(2, 0), (2, 1), (3, 4), (7, 6), (15, 103)]:
        vectors = rng.normal(size=(vector_count, column_count))
        rows = rng.normal(size=(row_count, column_count)).astype(dtype)
        expected = vectors @ (rows.astype(float) - mean).T
        assert compute_thin_product(vectors, rows, mean) == pytest.approx(expected, abs=1e-4)
