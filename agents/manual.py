"""MANUAL (Dima and Hebert, section IV-C): random draws from a person's list of obstacle close-ups.

The list is simulated from the hidden labels: it holds the actions with the most obstacle patches.
"""

import math

import numpy as np

from alenv.agent import Observation, masked_argmax
from alenv.errors import validate_integer
from alenv.labels import is_positive
from alenv.query.problem import QueryProblem


class Manual:
    """Draws uniformly from the list, and from all legal actions once the list is exhausted.

    Args:
        problem: The query problem, with oracle access.
        rng: The source of the draws.
        share: The fraction of the actions with an obstacle that is listed.
        least: The minimum length of the list, if that many actions have an obstacle.
    """

    kind = "query"
    access = "oracle"

    def __init__(
        self, problem: QueryProblem, rng: np.random.Generator, share: float = 0.25, least: int = 20
    ) -> None:
        self.rng = rng
        positive_counts = problem.group_by_action(is_positive(problem.hidden.labels)).sum(axis=1)
        positive_actions = rng.permutation(np.flatnonzero(positive_counts))  # breaks ties randomly
        order = np.argsort(-positive_counts[positive_actions], kind="stable")
        length = max(math.ceil(share * len(positive_actions)), validate_integer("least", least))
        self.scores = np.zeros(problem.action_count)
        self.scores[positive_actions[order[:length]]] = 1

    def act(self, observation: Observation) -> int:
        """Return a random legal action, from the list if possible."""
        return masked_argmax(self.scores, observation["action_mask"], self.rng)
