"""Held-out evaluation of the environment's classifier on the labeled prior."""

from functools import cache
from typing import Protocol

import numpy as np

from alenv.fixation.detector import Detector
from alenv.fixation.detector_evaluator import DetectorEvaluator
from alenv.fixation.gaussian import GaussianScores
from alenv.fixation.gaussian_evaluator import GaussianEvaluator
from alenv.fixation.learners import Classifier
from alenv.fixation.neighbor_evaluator import NeighborEvaluator
from alenv.fixation.neighbours import CosineNeighbours
from alenv.fixation.problem import FixationProblem

MAX_HELD_OUT_SCENES = 3000  # the prior is in random order, so a prefix is a random sample


class HeldOutEvaluator(Protocol):
    """Evaluate one type of classifier on prior scenes, each excluded from its own prediction.

    A *soft accuracy* ranges from 0 (confidently wrong) to 1 (confidently correct). It has lower
    variance than 0/1 accuracy. Every `cells` argument is a sorted tuple of revealed cell indices.
    """

    @property
    def model(self) -> Classifier:
        """The fitted classifier."""

    def score_cells(self, cells: tuple[int, ...]) -> np.ndarray:
        """Return the soft accuracy of each scene with `cells` revealed, of shape [scenes]."""

    def evaluate_cells(self, cells: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Classify each scene with `cells` revealed.

        Returns:
            Whether each prediction is correct, and its confidence, each of shape [scenes].
        """


class ImputingEvaluator(HeldOutEvaluator, Protocol):
    """A `HeldOutEvaluator` that also evaluates a new scene with one cell imputed from the prior."""

    def score_imputed_cells(
        self,
        revealed_cells: tuple[int, ...],
        features: np.ndarray,
        candidate_cells: np.ndarray,
        donor_indices: np.ndarray,
    ) -> np.ndarray:
        """Score a new scene, assuming that its class and its next cell are those of a donor.

        Args:
            revealed_cells: The sorted indices of the new scene's revealed cells.
            features: The new scene, of shape [cells, features]. Only `revealed_cells` are read.
            candidate_cells: The indices of the possible next cells, of shape [candidates].
            donor_indices: The prior scenes to impute from, of shape [donors].

        Returns:
            Soft accuracies of shape [candidates, donors].
        """


class Rehearsal:
    """Held-out results of the problem's classifier on the prior, for any set of revealed cells.

    A learner without a `HeldOutEvaluator`, such as a scikit-learn classifier of scenes, would need
    a refit for each scene and each set of cells. The `gaussian` learner is evaluated instead.

    Args:
        problem: A problem with the access level "prior".

    Attributes:
        evaluator: The `HeldOutEvaluator` of the classifier. Except for a `Detector`, it is also an
            `ImputingEvaluator`.
    """

    def __init__(self, problem: FixationProblem) -> None:
        self.evaluator = _create_evaluator(problem)
        self._cell_count = problem.prior.shape[1]
        self._get_next_cell_scores = cache(self._compute_next_cell_scores)

    def score_next_cells(self, revealed_cells: frozenset[int]) -> np.ndarray:
        """Score each extension of `revealed_cells` by one cell. The result is cached.

        Returns:
            The soft accuracy of each prior scene, from 0 to 1, of shape [cells, scenes].
        """
        return self._get_next_cell_scores(revealed_cells)

    def find_greedy_order(self, length: int) -> list[int]:
        """Select `length` cells, each maximizing the mean soft accuracy given the earlier ones."""
        order: list[int] = []
        for _ in range(length):
            mean_scores = self.score_next_cells(frozenset(order)).mean(axis=1)
            mean_scores[order] = -np.inf
            order.append(int(mean_scores.argmax()))
        return order

    def evaluate_order(self, order: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Classify the prior scenes after each cell of `order`.

        Returns:
            Whether each prediction is correct, and its confidence, each of shape [steps, scenes].
        """
        prefixes = (tuple(sorted(order[: step + 1])) for step in range(len(order)))
        is_correct, confidences = zip(*map(self.evaluator.evaluate_cells, prefixes))
        return np.array(is_correct), np.array(confidences)

    def _compute_next_cell_scores(self, revealed_cells: frozenset[int]) -> np.ndarray:
        subsets = (tuple(sorted(revealed_cells | {cell})) for cell in range(self._cell_count))
        return np.array([self.evaluator.score_cells(cells) for cells in subsets], np.float32)


def _create_evaluator(
    problem: FixationProblem,
) -> DetectorEvaluator | GaussianEvaluator | NeighborEvaluator:
    model = problem.make_learner()
    if isinstance(model, Detector):
        return DetectorEvaluator(model, problem)
    if isinstance(model, CosineNeighbours):
        return NeighborEvaluator(model, problem, MAX_HELD_OUT_SCENES)
    gaussian_model = model if isinstance(model, GaussianScores) else GaussianScores()
    return GaussianEvaluator(gaussian_model, problem, MAX_HELD_OUT_SCENES)
