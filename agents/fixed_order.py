"""Greedy forward selection of one cell order for all scenes, independent of their content."""

import numpy as np

from alenv.agent import Observation
from alenv.fixation.problem import FixationProblem, best_cell, path
from alenv.fixation.rehearsal import Rehearsal


class FixedOrder:
    """Reveal the cell that maximizes the classifier's held-out soft accuracy on the prior.

    With a `cost`, every episode stops after the same number of cells, which maximizes the accuracy
    minus cost on the prior.

    Args:
        problem: The fold's problem.
        rng: Breaks ties.
    """

    kind = "fixation"
    access = "prior"

    def __init__(self, problem: FixationProblem, rng: np.random.Generator) -> None:
        self.rng, self.rehearsal, self.stop_action = rng, Rehearsal(problem), problem.stop
        self.path_length = (
            self._select_path_length(problem.budget, problem.cost) if problem.cost else None
        )

    def act(self, observation: Observation) -> int:
        """Return the index of the next cell, or the stop action."""
        revealed_cells = path(observation)
        if self.stop_action is not None and len(revealed_cells) == self.path_length:
            return self.stop_action
        self.scores = self.rehearsal.score_next_cells(frozenset(revealed_cells)).mean(axis=1)
        return best_cell(self.scores, observation, self.rng)

    def explain(self, cell: int) -> np.ndarray:
        """Return the mean soft accuracies at the last step, of shape [cells]."""
        return self.scores

    def _select_path_length(self, budget: int, cost: float) -> int:
        is_correct, _ = self.rehearsal.evaluate_order(self.rehearsal.find_greedy_order(budget))
        lengths = np.arange(1, budget + 1)
        return int(lengths[np.argmax(is_correct.mean(axis=1) - cost * lengths)])
