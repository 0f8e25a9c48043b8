"""The scaling from features to inputs."""

import numpy as np
import pytest

from alenv.kernels.linear_model import LinearModel
from alenv.tasks.pool import FeatureMoments, Pool
from alenv.tasks.scaling import ScalingRule, fit_scaling


def fit_on_features(features, rule):
    return fit_scaling(Pool(features), FeatureMoments.from_features(features), rule)


@pytest.mark.parametrize("rule", [ScalingRule(), ScalingRule(2), ScalingRule(whiten=True)])
def test_feature_model_has_the_outputs_of_the_input_model(rule):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(9, 11, 4)) * [1, 2, 3, 4] + 5
    scaling = fit_on_features(features, rule)
    model = LinearModel.from_coefficients(rng.normal(size=(3, scaling.input_count + 1)))
    actual = scaling.to_feature_model(model).decision_function(features - scaling.mean)
    assert actual == pytest.approx(model.decision_function(scaling(features)))


def test_sampled_components_cover_every_patch_position():
    """A stride of 2 would skip the odd positions, where alone the first feature varies."""
    features = np.random.default_rng(0).standard_normal((1000, 100, 2), np.float32)
    features[:, :, 0] *= np.arange(100) % 2 * 4
    scaling = fit_on_features(features, ScalingRule(whiten=True))
    assert scaling.variances == pytest.approx([8, 1], rel=0.05)
