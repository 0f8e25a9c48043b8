"""The cell detector of search tasks."""

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from alenv import Unfit
from alenv.evaluation.rollout import make_env
from alenv.fixation.detector import Detector
from alenv.labels import IGNORE
from tests.fixation.helpers import make_search_task
from tests.fixtures.tasks import make_fixation_task

TASK = make_search_task()
NOISY_FEATURES = TASK.features + np.random.default_rng(1).normal(0, 3, TASK.features.shape)


def test_threshold_maximizes_held_out_frame_accuracy():
    detector = Detector(GaussianNB()).fit(NOISY_FEATURES, TASK.cell_labels)
    max_margins = detector.held_out_margins.max(axis=1)
    accuracies = [np.mean((max_margins > threshold) == TASK.labels) for threshold in max_margins]
    assert np.mean((max_margins > 0) == TASK.labels) == max(accuracies) < 1


def test_ignored_cells_do_not_affect_the_cell_model():
    labels, corrupted_features = TASK.cell_labels.copy(), NOISY_FEATURES.copy()
    labels[:, 0], corrupted_features[:, 0] = IGNORE, -NOISY_FEATURES[:, 0]
    detectors = [
        Detector(GaussianNB()).fit(features, labels)
        for features in (NOISY_FEATURES, corrupted_features)
    ]
    expected, actual = (
        detector.compute_margins(NOISY_FEATURES) + detector.threshold for detector in detectors
    )
    assert actual == pytest.approx(expected)


def test_fit_rejects_scene_labels():
    env = make_env(TASK)
    env.reset(seed=0)
    problem = env.get_problem("prior")
    with pytest.raises(Unfit, match="prior_cell_labels"):
        problem.make_learner().fit(problem.prior, problem.prior_labels)


def test_detector_requires_a_search_task():
    with pytest.raises(Unfit, match="Detector"):
        make_env(make_fixation_task(), learner="detector")
