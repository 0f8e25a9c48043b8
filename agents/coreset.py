"""Core-set (Sener and Savarese, 2018): greedy k-center selection.

An action is represented by the mean inputs over its patches.
"""

import numpy as np

from alenv.agent import Observation
from alenv.parts.candidates import CandidateSample
from alenv.query.observation import get_picks
from alenv.query.problem import QueryProblem

_MAX_ACTION_COUNT = 4096


class CoreSet:
    """Selects the action that is farthest from its nearest pick. The first action is random.

    In region query, the candidates are one sample of at most 4,096 actions for the whole episode.

    Args:
        problem: The query problem.
        rng: The source of the sample and of tie-breaking.
    """

    kind = ("query", "region")

    def __init__(self, problem: QueryProblem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.candidates = CandidateSample.from_pool(
            problem, rng, max_action_count=_MAX_ACTION_COUNT
        )
        self.means = problem.get_action_means(self.candidates.actions)
        self.distances = np.full(len(self.candidates), np.inf)
        self.compared_count = 0  # picks that `distances` accounts for

    def act(self, observation: Observation) -> int:
        """Return the legal candidate with the largest Euclidean distance to its nearest pick."""
        picks = get_picks(observation)
        for index in range(self.compared_count, len(picks)):
            differences = self.means - self.problem.get_action_means(picks[[index]])
            self.distances = np.minimum(self.distances, np.linalg.norm(differences, axis=1))
        self.compared_count = len(picks)
        return self.candidates.select_best(self.distances, observation["action_mask"], self.rng)
