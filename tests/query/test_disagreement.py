"""The compiled KL divergence, compared with SciPy in float64."""

import numpy as np
import pytest
from scipy.special import expit, rel_entr

from alenv.query.disagreement import compute_kl_to_mean, compute_vote_entropy


def compute_expected_kl(logits):
    probabilities = expit(np.double([logits, -logits]))
    mean = probabilities.mean(axis=1, keepdims=True)
    return rel_entr(probabilities, mean).sum(axis=0).mean(axis=0)


@pytest.mark.parametrize("mean", [-25, -6, 0, 9])
@pytest.mark.parametrize("deviation", [0.2, 8])
def test_kl_has_small_relative_error_at_any_confidence(mean, deviation):
    logits = np.float32(np.random.default_rng(0).normal(mean, deviation, (15, 3, 400)))
    expected = compute_expected_kl(logits)
    assert compute_kl_to_mean(logits) == pytest.approx(expected, rel=5e-3, abs=1e-20)


def test_kl_does_not_overflow_with_1000_members():
    logits = np.float32(np.random.default_rng(0).normal(0, 0.3, (1000, 5)))
    assert compute_kl_to_mean(logits) == pytest.approx(compute_expected_kl(logits), rel=1e-3)


def test_measures_of_saturated_members_equal_analytic_values():
    logits = np.float32([[1e4, 1e4, 0], [-1e4, 1e4, 0]])
    for measure in (compute_kl_to_mean, compute_vote_entropy):
        assert measure(logits) == pytest.approx([np.log(2), 0, 0], abs=1e-6)
