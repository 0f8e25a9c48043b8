"""Errors in the episode loop."""

import numpy as np
import pytest

import alenv
from alenv import AlenvError, masked_argmax
from tests.fixtures.tasks import make_query_task


@pytest.mark.parametrize("scores", [[np.nan] * 3, [1, 2], [[1], [2], [3]]])
def test_invalid_scores_raise_instead_of_giving_a_random_action(scores):
    with pytest.raises(AlenvError):
        masked_argmax(scores, np.ones(3), np.random.default_rng(0))


def test_all_nan_patch_scores_raise_with_the_agent_and_the_step():
    class UndefinedScoreAgent:
        def __init__(self, problem, rng):
            self.patch_scores, self.rng = np.full(problem.shape[:2], np.nan), rng

        def act(self, observation):
            scores = alenv.Pooling()(self.patch_scores)
            return masked_argmax(scores, observation["action_mask"], self.rng)

    with pytest.raises(AlenvError, match=r"UndefinedScoreAgent, step 1:.*NaN"):
        alenv.evaluate(UndefinedScoreAgent, make_query_task(), 1)
