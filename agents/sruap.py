"""The semi-Reactive Unsupervised Attention Planner (Lee, Jeong and Chong, section III-D).

After each fixation, it discards the prior scenes that are least similar on the revealed cells and
recomputes PUAP's information gain on the remainder. The environment's classifier still uses the
full prior. The discard schedule is this implementation's interpretation of the paper.
"""

import numpy as np

from alenv.agent import Observation
from alenv.errors import validate_choice, validate_integer
from alenv.fixation.problem import FixationProblem, best_cell, path
from alenv.parts.information_gain import InformationGainModel


class Sruap:
    """Reveal the cell with the highest information gain over the retained prior scenes.

    The time per scene is linear in the size of the prior.

    Args:
        problem: The fold's problem.
        rng: Breaks ties.
        discard: "halving" retains half of the scenes after each cell. "geometric" retains the
            constant fraction that leaves `least` scenes at the end of the budget.
        least: The minimum number of retained scenes.

    Attributes:
        retained_counts: The number of scenes retained after 0 to `budget` revealed cells.
    """

    kind = "fixation"

    def __init__(
        self,
        problem: FixationProblem,
        rng: np.random.Generator,
        discard: str = "halving",
        least: int = 10,
    ) -> None:
        self.rng, self.model = rng, InformationGainModel(problem.prior)
        scene_count, min_count = len(problem.prior), validate_integer("least", least)
        rates = {"halving": 0.5, "geometric": (min_count / scene_count) ** (1 / problem.budget)}
        retention_rate = rates[validate_choice("discard", discard, rates)]
        self.retained_counts = [
            max(min_count, round(scene_count * retention_rate**step))
            for step in range(problem.budget + 1)
        ]
        self.initial_gains = self.model.compute_gains()

    def act(self, observation: Observation) -> int:
        """Return the index of the next cell. Call exactly once per step."""
        if revealed_cells := path(observation):
            cell, retained_count = revealed_cells[-1], self.retained_counts[len(revealed_cells)]
            self.model.reveal_cell(cell, observation["features"][cell], retained_count)
            self.gains = self.model.compute_gains()
        else:
            self.model.reset()
            self.gains = self.initial_gains
        return best_cell(self.gains, observation, self.rng)

    def explain(self, cell: int) -> np.ndarray:
        """Return the information gains at the last step, of shape [cells]."""
        return self.gains
