"""A base class for query agents that select all actions of a batch at once."""

from abc import ABC, abstractmethod

import numpy as np

from alenv.agent import Agent, Observation, random_legal
from alenv.query.observation import can_fit_learner, count_revealed, get_pending_actions
from alenv.query.problem import QueryProblem


class BatchAgent(ABC):
    """Calls `select_batch` when labels are revealed, and returns its actions one at a time.

    In image query, `select_batch` is called for one action at a time.

    Args:
        problem: The query problem.
        rng: The agent's source of randomness.

    Attributes:
        initial_agent: The agent that acts while `is_initial_phase` is true. None is random.
    """

    initial_agent: Agent | None = None

    def __init__(self, problem: QueryProblem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self._queue: list[int] = []
        self._revealed_count = 0  # when `_queue` was selected

    @abstractmethod
    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return from 1 to `count` distinct legal actions, in the order in which to take them."""

    def is_initial_phase(self, observation: Observation) -> bool:
        """Return True until two classes are labelled. Override it if no model is required."""
        return not can_fit_learner(observation)

    def act(self, observation: Observation) -> int:
        """Return the first action of the current batch that has not been taken."""
        mask = observation["action_mask"]
        if self.is_initial_phase(observation):
            if self.initial_agent is None:
                return random_legal(mask, self.rng)
            return self.initial_agent.act(observation)
        if self.problem.kind == "query":
            return self.select_batch(observation, 1)[0]
        revealed_count = count_revealed(observation)
        self._queue = [action for action in self._queue if mask[action]]
        if revealed_count != self._revealed_count or not self._queue:
            count = max(1, self.problem.batch - len(get_pending_actions(observation)))
            self._queue = self.select_batch(observation, count)
            self._revealed_count = revealed_count
        return self._queue[0]
