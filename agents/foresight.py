"""Foresight: a one-step lookahead on the accuracy of the environment's classifier.

The agent maintains a class posterior and samples *donors*: prior scenes of the probable classes
that are similar on the revealed cells. For each unrevealed cell and each donor, it imputes the cell
from the donor, runs the classifier, and estimates how often the prediction equals the donor's
class. It therefore selects corrective evidence when the classifier is wrong, and avoids changing a
correct prediction. In a search task, it predicts from the glance which cell gives a true detection.

The closest published method is AACO ("Acquisition Conditioned Oracle for Nongreedy Active Feature
Acquisition", arXiv 2302.13960), which also evaluates an acquisition on similar training examples.
"""

import numpy as np

from alenv.agent import Observation
from alenv.errors import AlenvError, validate_integer
from alenv.fixation.detector_evaluator import DetectorEvaluator
from alenv.fixation.problem import FixationProblem, best_cell
from alenv.fixation.rehearsal import Rehearsal
from alenv.parts.glance_lookahead import GlanceLookahead
from alenv.parts.neighbor_lookahead import NeighborLookahead


class Foresight:
    """Reveal the cell that maximizes the probability of a correct prediction.

    With a `cost`, the agent stops when the classifier's confidence exceeds a threshold tuned on
    the prior. In a search task, it stops after a detection, or when no cell's probability of a
    true detection reaches the cost.

    Args:
        problem: The fold's problem.
        rng: Breaks ties.
        donors: The number of donors sampled at each step.
        likeness: The approximate fraction of each class, nearest first, that supplies its donors.
        steadying: The weight of the donors' own held-out accuracy with a cell, without imputation.
            That estimate has higher bias and lower variance.

    Raises:
        AlenvError: If `donors` or `likeness` is not positive.
    """

    kind = "fixation"
    access = "prior"

    def __init__(
        self,
        problem: FixationProblem,
        rng: np.random.Generator,
        donors: int = 96,
        likeness: float = 0.25,
        steadying: float = 0.3,
    ) -> None:
        validate_integer("donors", donors)
        if not (isinstance(likeness, int | float) and likeness > 0):
            raise AlenvError(f"likeness must be a positive number, not {likeness!r}.")
        self.rng, self.stop_action = rng, problem.stop
        rehearsal = Rehearsal(problem)
        self.lookahead: NeighborLookahead | GlanceLookahead
        if isinstance(evaluator := rehearsal.evaluator, DetectorEvaluator):
            self.lookahead = GlanceLookahead(problem, evaluator.model)
        else:
            self.lookahead = NeighborLookahead(
                problem, rehearsal, evaluator, donors, likeness, steadying
            )

    def act(self, observation: Observation) -> int:
        """Return the index of the next cell, or the stop action."""
        scores = self.lookahead.score_cells(observation)
        if scores is None:
            assert self.stop_action is not None
            return self.stop_action
        self.scores = scores
        return best_cell(scores, observation, self.rng)

    def explain(self, cell: int) -> np.ndarray:
        """Return the lookahead scores from which the last cell was selected, of shape [cells]."""
        return self.scores
