"""The held-out evaluators of `Rehearsal`, compared with brute-force implementations."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from alenv.evaluation.rollout import make_env
from alenv.fixation.rehearsal import Rehearsal
from tests.fixation.helpers import compute_soft_accuracies
from tests.fixtures.tasks import make_fixation_task


def test_knn_imputed_score_equals_held_out_score_if_the_scene_is_its_own_donor():
    env = make_env(make_fixation_task(scenes=200, grid=(3, 3)))
    env.reset(seed=0)
    problem = env.get_problem("prior")
    evaluator = Rehearsal(problem).evaluator
    for donor in range(5):
        actual = evaluator.score_imputed_cells(
            (1, 2), problem.prior[donor], np.array([0, 7]), np.array([donor])
        )
        expected = [compute_soft_accuracies(problem, [1, 2, cell])[donor] for cell in (0, 7)]
        assert actual[:, 0] == pytest.approx(expected)


def test_gaussian_imputed_score_equals_posterior_of_the_conditionally_shifted_donor():
    task = make_fixation_task(scenes=300, grid=(3, 3))
    env = make_env(task, learner="linear")
    env.reset(seed=0)
    evaluator, scene = Rehearsal(env.get_problem("prior")).evaluator, task.features[env.scene_index]
    model, labels = evaluator.model, evaluator.labels
    scores = model.held_out_scores[[1, 2, 7]].swapaxes(0, 1).reshape(-1, 9)
    means = np.array([scores[labels == label].mean(axis=0) for label in range(3)])
    covariance = np.cov((scores - means[labels]).T, bias=True)
    covariance += 0.1 * np.diag(covariance.diagonal())
    revealed_scores = np.hstack([model.score_cell(cell, scene[None, cell])[0] for cell in (1, 2)])
    actual = evaluator.score_imputed_cells((1, 2), scene, np.array([7]), np.arange(5))[0]
    for donor in range(5):
        residuals = revealed_scores - scores[donor, :6]
        shift = covariance[6:, :6] @ np.linalg.solve(covariance[:6, :6], residuals)
        imputed_scores = np.hstack([revealed_scores, scores[donor, 6:] + shift])
        densities = [multivariate_normal(mean, covariance).pdf(imputed_scores) for mean in means]
        joint = np.bincount(labels) * densities
        assert actual[donor] == pytest.approx(joint[labels[donor]] / joint.sum(), abs=1e-3)
