"""Environments, a scripted agent and scikit-learn references for the image-query tests."""

import gymnasium as gym
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.fixtures.tasks import compute_z_scores


class ScriptedAgent:
    """Returns `actions` in order, without validating them."""

    def __init__(self, actions):
        self.actions = iter(actions)

    def act(self, observation):
        return next(self.actions)


def make_query_env(task, **settings):
    return gym.make("alenv/ImageQuery-v0", task=task, **settings).unwrapped


def make_reference_classifier(C=1.0, tol=1e-10):
    """Return scikit-learn's logistic regression, configured to converge to the optimum."""
    return LogisticRegression(C=C, solver="newton-cholesky", tol=tol, max_iter=500)


def compute_expected_metrics(arrays, images, classifier, scale=None):
    """Fit `classifier` on `images` and evaluate it with scikit-learn."""
    pool_features, pool_labels, test_features, test_labels = arrays
    scale = scale or (lambda features: compute_z_scores(features, pool_features))
    train_mask, test_mask = pool_labels[images] >= 0, test_labels >= 0
    classifier.fit(scale(pool_features[images][train_mask]), pool_labels[images][train_mask])
    probabilities = classifier.predict_proba(scale(test_features[test_mask]))[:, 1]
    return {
        "auc": roc_auc_score(test_labels[test_mask], probabilities),
        "ap": average_precision_score(test_labels[test_mask], probabilities),
    }


def select_metrics(info):
    return {name: info[name] for name in ("auc", "ap")}
