"""Compares the quantized pool reader with the exact one."""

import gymnasium as gym
import numpy as np
import pytest

from alenv.kernels.linear_model import LinearModel
from alenv.rl.pool_readers import QuantizedReader, StoredReader
from tests.rl.helpers import QUERY_ID, make_sampled_task


@pytest.mark.parametrize("learner", ["logistic", "wide"])
def test_quantized_reader_equals_stored_reader_up_to_rounding(learner):
    env = gym.make(QUERY_ID, task=make_sampled_task(patches=70), learner=learner).unwrapped
    env.reset(seed=0)
    quantized, stored = QuantizedReader(env.episode.state.problem), StoredReader(env.problem)
    variances, axes = stored.principal_components
    axes, model = axes[:, :1] / 2, LinearModel.from_coefficients(np.array([1, -2, 0.5, 0, 1, -9]))
    residuals, top_logits = stored.compute_residuals(axes), stored.compute_top_logits(model)
    assert quantized.image_means == pytest.approx(stored.image_means, abs=1e-4)
    assert quantized.principal_components.variances == pytest.approx(variances, rel=1e-4)
    assert quantized.compute_residuals(axes) == pytest.approx(residuals, rel=0.1, abs=0.5)
    assert quantized.compute_top_logits(model) == pytest.approx(top_logits, abs=0.04)
