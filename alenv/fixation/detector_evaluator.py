"""The `HeldOutEvaluator` of the search detector."""

import numpy as np
from scipy.special import expit

from alenv.fixation.detector import Detector
from alenv.fixation.problem import FixationProblem
from alenv.labels import is_positive

_LOG_ODDS_PER_STD = 4  # of a detection, for each standard deviation of margin


class DetectorEvaluator:
    """Evaluate a `Detector` by its cross-validated margins. This is fast enough for any prior.

    Args:
        model: An unfitted detector, which is fitted in place.
        problem: A search problem with the access level "prior".

    Attributes:
        model: The fitted detector.
        labels: The class indices of the prior, of shape [scenes].
    """

    def __init__(self, model: Detector, problem: FixationProblem) -> None:
        self.model = model.fit(problem.prior, problem.prior_cell_labels)
        self.labels = problem.prior_labels
        margins = self.model.held_out_margins  # [scenes, cells]
        self._cell_probabilities = expit(_LOG_ODDS_PER_STD * margins / (margins.std() + 1e-20))

    def score_cells(self, cells: tuple[int, ...]) -> np.ndarray:
        """Implement `HeldOutEvaluator.score_cells`."""
        probabilities = self._cell_probabilities[:, cells].max(axis=1)
        return np.where(is_positive(self.labels), probabilities, 1 - probabilities)

    def evaluate_cells(self, cells: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Implement `HeldOutEvaluator.evaluate_cells`."""
        max_margins = self.model.held_out_margins[:, cells].max(axis=1)
        is_correct = (max_margins > 0) == is_positive(self.labels)
        return is_correct, self.model.compute_confidence(max_margins)
