"""Tests of temperature scaling."""

import numpy as np
import pytest
from scipy.special import softmax

from alenv.parts.calibration import apply_temperature, select_temperature


@pytest.mark.parametrize("temperature", [0.4, 1, 2.5])
def test_selected_temperature_is_that_which_generated_the_labels(temperature):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4, 5000))
    labels = (logits / temperature + rng.gumbel(size=logits.shape)).argmax(axis=0)
    probabilities = softmax(logits, axis=0)
    assert select_temperature(probabilities, labels) == pytest.approx(temperature, rel=0.05)
    expected = softmax(logits / temperature, axis=0)
    np.testing.assert_allclose(apply_temperature(probabilities, temperature), expected)
