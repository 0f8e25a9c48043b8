"""Center-first baseline, which exploits the center bias of photographs."""

import numpy as np

from alenv.agent import Observation
from alenv.fixation.problem import FixationProblem, best_cell


class CentreFirst:
    """Reveal the legal cell nearest to the center of the grid.

    Args:
        problem: The fold's problem.
        rng: Breaks ties.
    """

    kind = "fixation"

    def __init__(self, problem: FixationProblem, rng: np.random.Generator) -> None:
        self.rng = rng
        self.scores = -np.square(problem.positions - problem.positions.mean(axis=0)).sum(axis=1)

    def act(self, observation: Observation) -> int:
        """Return the index of the next cell."""
        return best_cell(self.scores, observation, self.rng)

    def explain(self, cell: int) -> np.ndarray:
        """Return each cell's negative squared distance from the center, of shape [cells]."""
        return self.scores
