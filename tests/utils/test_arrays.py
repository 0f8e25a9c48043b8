"""Validation of feature arrays."""

import numpy as np
import pytest

from alenv import AlenvError
from alenv.utils.arrays import validate_feature_array


def test_complex_features_are_rejected_instead_of_truncated():
    with pytest.raises(AlenvError, match="complex128"):
        validate_feature_array("features", np.full((1, 1, 1), 1j), "[a, b, c]")
