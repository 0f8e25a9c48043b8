"""RANDOM: uniform sampling of the legal actions, which is the baseline of both papers."""

from typing import Any

import numpy as np

from alenv.agent import Observation, random_legal


class Random:
    """Selects a legal action uniformly at random, in any environment.

    Args:
        problem: Unused.
        rng: The source of the actions.
    """

    def __init__(self, problem: Any, rng: np.random.Generator) -> None:
        self.rng = rng

    def act(self, observation: Observation) -> int:
        """Return a random legal action."""
        return random_legal(observation["action_mask"], self.rng)
