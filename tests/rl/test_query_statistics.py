"""Compares the query statistics with SciPy's ranks."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.linear_model import RidgeClassifier

from alenv.rl.query_statistics import QueryStatistics, compute_log_ranks
from tests.fixtures.tasks import make_query_task
from tests.rl.helpers import QUERY_ID


def compute_reference_log_ranks(scores):
    return -np.log((rankdata(-scores) - 0.5) / len(scores)) / 6


def test_log_ranks_average_ties_and_are_capped_at_one():
    scores = np.append(np.random.default_rng(0).integers(40, size=500), 99)
    expected = np.minimum(1, compute_reference_log_ranks(scores))
    assert compute_log_ranks(scores) == pytest.approx(expected)
    assert expected.max() == 1


@pytest.mark.parametrize("learner", [None, RidgeClassifier()], ids=["linear", "generic"])
def test_last_column_ranks_images_by_their_four_highest_logits(learner):
    env = gym.make(QUERY_ID, task=make_query_task(), learner=learner).unwrapped
    env.reset(seed=0)
    observation, *_ = env.step(0)
    values, context = QueryStatistics(env.problem, None)(observation)
    model = env.problem.make_learner().fit(*env.problem.labelled(observation))
    logits = [model.decision_function(env.problem.inputs(image)) for image in range(30)]
    expected = compute_reference_log_ranks(np.sort(logits)[:, -4:].sum(axis=1))
    assert values[:, 3] == pytest.approx(expected)
    assert context == [1 / 20, 1, 1]
