"""Scikit-learn estimators with restrictions, as the learner of region query."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import alenv
from alenv.query.learners import compute_class_probabilities

LABELS = np.arange(40) % 4
FEATURES = 3 * np.eye(4)[LABELS] + np.random.default_rng(0).normal(0, 0.1, (40, 4))


def evaluate_learner(learner, batch):
    task = alenv.RegionTask.from_arrays(FEATURES, LABELS, FEATURES, LABELS)
    return alenv.evaluate("random", task, seeds=[1000], budget=32, batch=batch, learner=learner)


@pytest.mark.parametrize("learner", [KNeighborsClassifier(), CalibratedClassifierCV(SVC(), cv=3)])
def test_learner_that_needs_more_patches_raises_an_error_whose_remedy_works(learner):
    with pytest.raises(alenv.AlenvError, match="batch=1"):
        evaluate_learner(learner, batch=1)
    assert evaluate_learner(learner, batch=32).score.iloc[-1] == 1


def test_estimator_without_predict_is_rejected():
    with pytest.raises(alenv.AlenvError, match="learner"):
        evaluate_learner(StandardScaler(), batch=32)


def test_pairwise_decision_values_are_not_read_as_class_scores():
    classifier = SVC(decision_function_shape="ovo").fit(FEATURES, LABELS)
    probabilities = compute_class_probabilities(classifier, FEATURES, 4)
    assert probabilities.argmax(axis=0).tolist() == LABELS.tolist()
