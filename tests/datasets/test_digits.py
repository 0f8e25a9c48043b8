"""The `digits-pool` task."""

import numpy as np
from sklearn.datasets import load_digits

from alenv.datasets.digits import generate_pool_task


def test_pool_and_test_set_partition_the_digits():
    stored, dataset = generate_pool_task(), load_digits()
    features, labels = (
        np.vstack([stored.load_array(f"{part}_{key}") for part in ("pool", "test")])
        for key in ("features", "labels")
    )
    assert np.array_equal(features, dataset.data[:, None])
    assert np.array_equal(labels, dataset.target[:, None])
    assert len(stored.load_array("test_labels")) == 500
