"""Early stopping of a fixation episode by a threshold on the classifier's confidence."""

from typing import Self

import numpy as np

from alenv.agent import Observation
from alenv.fixation.learners import Classifier
from alenv.fixation.problem import FixationProblem, path
from alenv.fixation.rehearsal import Rehearsal

_CANDIDATE_THRESHOLD_COUNT = 50
_NET_SCORE_TOLERANCE = 0.1  # as a fraction of the cost of one cell


class ConfidenceStoppingRule:
    """Stop an episode when the classifier's confidence exceeds a threshold.

    Args:
        classifier: A fitted classifier.
        threshold: The confidence above which to stop, from 0 to 1.
    """

    def __init__(self, classifier: Classifier, threshold: float) -> None:
        self._classifier, self.threshold = classifier, threshold

    @classmethod
    def from_prior(cls, problem: FixationProblem, rehearsal: Rehearsal) -> Self:
        """Tune the threshold on the prior, with the cells revealed in the greedy fixed order.

        Args:
            problem: A problem with the access level "prior".
            rehearsal: The held-out results of `problem`.

        Returns:
            A rule with the threshold from `select_confidence_threshold`.
        """
        order = rehearsal.find_greedy_order(problem.budget)
        threshold = select_confidence_threshold(*rehearsal.evaluate_order(order), problem.cost or 0)
        return cls(rehearsal.evaluator.model, threshold)

    def should_stop(self, observation: Observation) -> bool:
        """Return True if the confidence given `observation` exceeds `threshold`.

        Call exactly once per step, because each call adds the last revealed cell to the state.
        """
        last_cell = np.array(path(observation)[-1:])
        if not len(last_cell):
            self._state = self._classifier.create_state(1)
            return False
        self._classifier.reveal_cells(self._state, last_cell, observation["features"][last_cell])
        return bool(self._classifier.compute_confidence(self._state)[0] > self.threshold)


def select_confidence_threshold(
    is_correct: np.ndarray, confidences: np.ndarray, cost: float
) -> float:
    """Select the confidence above which to stop.

    The net score (accuracy minus cost) is nearly flat around its maximum. Among the thresholds
    whose net score is within `0.1 * cost` of the maximum, the most accurate is selected.

    Args:
        is_correct: Whether each prediction is correct, of shape [steps, scenes].
        confidences: The confidence of each prediction, of shape [steps, scenes].
        cost: The accuracy subtracted for each revealed cell.

    Returns:
        One of the quantiles of the confidences after the first step.
    """
    quantiles = np.linspace(0, 1, _CANDIDATE_THRESHOLD_COUNT)
    thresholds = np.unique(np.quantile(confidences[0], quantiles, method="lower"))
    stop_mask = confidences > thresholds[:, None, None]  # [thresholds, steps, scenes]
    stop_mask[:, -1] = True
    stop_steps = stop_mask.argmax(axis=1)
    accuracies = np.take_along_axis(is_correct, stop_steps, axis=0).mean(axis=1)
    net_scores = accuracies - cost * (stop_steps + 1).mean(axis=1)
    is_near_optimal = net_scores >= net_scores.max() - _NET_SCORE_TOLERANCE * cost
    return float(thresholds[np.where(is_near_optimal, accuracies, -1).argmax()])
