"""The compiled float16 conversion, compared with NumPy."""

import numpy as np

from alenv.kernels.features import standardize_features


def test_every_finite_float16_is_converted_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)].reshape(-1, 64)
    assert np.array_equal(standardize_features(values), values.astype(np.float32))
