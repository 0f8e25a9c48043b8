"""The Proactive Unsupervised Attention-path Planner (Lee, Jeong and Chong, section III-C).

It computes one path for all scenes from the unlabeled prior. Algorithm 1 adds the cell that
maximizes the information gain of the selected cells. This implementation differs from eq. 7 only
if a cell is near-constant: see `alenv.parts.information_gain.compute_padding_features`.
"""

import numpy as np

from alenv.agent import Observation
from alenv.fixation.problem import FixationProblem, best_cell, path
from alenv.parts.information_gain import InformationGainModel


class Puap:
    """Reveal the cell with the highest information gain over the full prior.

    Args:
        problem: The fold's problem.
        rng: Breaks ties.
        greedy: If True, condition the gain on the revealed cells, as in Algorithm 1. If False,
            rank the cells by their individual gain, as section IV-B describes.
    """

    kind = "fixation"

    def __init__(
        self, problem: FixationProblem, rng: np.random.Generator, greedy: bool = True
    ) -> None:
        self.scene_count, self.rng, self.greedy = len(problem.prior), rng, greedy
        self.model = InformationGainModel(problem.prior)
        self.gain_cache: dict[frozenset[int], np.ndarray] = {}

    def act(self, observation: Observation) -> int:
        """Return the index of the next cell."""
        revealed_cells = frozenset(path(observation) if self.greedy else ())
        if revealed_cells not in self.gain_cache:
            self.model.reset()
            for cell in revealed_cells:
                self.model.reveal_cell(cell, observation["features"][cell], self.scene_count)
            self.gain_cache[revealed_cells] = self.model.compute_gains()
        self.gains = self.gain_cache[revealed_cells]
        return best_cell(self.gains, observation, self.rng)

    def explain(self, cell: int) -> np.ndarray:
        """Return the information gains at the last step, of shape [cells]."""
        return self.gains
