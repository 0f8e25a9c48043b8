"""Tests of when a batch agent selects its actions."""

import numpy as np

from alenv.parts.batch_agent import BatchAgent
from tests.region.helpers import make_region_env


class FirstLegalAgent(BatchAgent):
    def __init__(self, problem, rng):
        super().__init__(problem, rng)
        self.counts = []

    def is_initial_phase(self, observation):
        return False

    def select_batch(self, observation, count):
        self.counts.append(count)
        return np.flatnonzero(observation["action_mask"])[:count].tolist()


def test_batch_is_selected_once_and_again_after_labels_are_revealed():
    env = make_region_env(budget=12, batch=4)
    agent = FirstLegalAgent(env.problem, np.random.default_rng(0))
    observation, *_ = env.step(100)
    for step in range(11):
        action = agent.act(observation)
        observation, *_ = env.step(101 if step == 1 else action)  # a pick by another agent
    assert observation["picks"].tolist() == [100, 0, 101, *range(1, 10)]
    assert agent.counts == [3, 4, 4]
