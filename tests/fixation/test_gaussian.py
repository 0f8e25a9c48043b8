"""The Gaussian classifiers, compared with scikit-learn and SciPy."""

import tracemalloc

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from alenv import AlenvError
from alenv.fixation.gaussian import GaussianScores, LinearScores
from tests.fixtures.tasks import make_fixation_task

TASK = make_fixation_task()


def standardize_features(prior):
    return (prior - prior.mean(axis=0)) / (prior.std(axis=0) + 1e-3 * prior.std())


def test_gaussian_scores_match_leave_one_out_kernel_ridge():
    prior, labels = TASK.features[:60], TASK.labels[:60]
    inputs, targets = standardize_features(prior)[:, 2], np.eye(3)[labels] - 1 / 3
    ridge = KernelRidge(alpha=0.3, kernel="rbf", gamma=1 / 8).fit(inputs[1:], targets[1:])
    actual = GaussianScores().fit(prior, labels).held_out_scores[2, 0]
    assert actual == pytest.approx(ridge.predict(inputs[:1])[0], abs=1e-3)


def test_linear_scores_match_leave_one_out_ridge():
    prior, labels = TASK.features[:60], TASK.labels[:60]
    inputs, targets = standardize_features(prior)[:, 2] / 2, np.eye(3)[labels] - 1 / 3
    model = LinearScores(ridge=3).fit(prior, labels)
    expected_held_out = Ridge(alpha=3).fit(inputs[1:], targets[1:]).predict(inputs[:1])
    assert model.held_out_scores[2, :1] == pytest.approx(expected_held_out, abs=1e-4)
    expected_in_sample = Ridge(alpha=3).fit(inputs, targets).predict(inputs)
    assert model.score_cell(2, prior[:, 2]) == pytest.approx(expected_in_sample, abs=1e-4)


@pytest.mark.parametrize(
    ("scene_count", "cells"),
    [(60, (1, 4)), (15, (1, 4)), (15, (0, 1, 2, 3, 4, 5))],
    ids=["stored_covariance", "computed_covariance", "woodbury"],
)
def test_log_posterior_matches_marginal_gaussian(scene_count, cells):
    labels = TASK.labels[:scene_count]
    model = GaussianScores(shrinkage=0.1).fit(TASK.features[:scene_count], labels)
    scores = model.held_out_scores[list(cells)].swapaxes(0, 1).reshape(scene_count, -1)
    scores = scores.astype(float)
    means = np.array([scores[labels == label].mean(axis=0) for label in range(3)])
    covariance = np.cov((scores - means[labels]).T, bias=True)
    covariance += 0.1 * np.diag(covariance.diagonal())
    expected = np.array([multivariate_normal(mean, covariance).logpdf(scores[5]) for mean in means])
    actual = model.compute_subset_log_posteriors(cells, scores[5:6])[0]
    assert actual - actual[0] == pytest.approx(expected - expected[0], abs=1e-4)


def test_memory_is_linear_in_the_prior_with_many_cells_and_classes():
    """The full covariance matrix would require 231 MB."""
    prior = np.random.default_rng(0).random((105, 256, 9), np.float32)
    tracemalloc.start()
    GaussianScores().fit(prior, np.arange(105) % 21).predict_scenes(prior[:5])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 30 * prior.nbytes


@pytest.mark.parametrize("name", ["ridge", "shrinkage"])
def test_negative_parameter_raises_with_its_name_and_value(name):
    with pytest.raises(AlenvError, match=f"{name}.*-2"):
        GaussianScores(**{name: -2})
