"""The `ImputingEvaluator` of the Gaussian classifiers."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from alenv.fixation.gaussian import GaussianScores
from alenv.fixation.problem import FixationProblem


class _ConditionalDiscriminant(NamedTuple):
    """The log-likelihood that each additional cell contributes, given the revealed cells."""

    regression: np.ndarray  # [revealed scores, all scores]: predicts all from the revealed scores
    weights: np.ndarray  # [cells, scores, classes]: applied to the residuals of that prediction
    intercepts: np.ndarray  # [cells, 1, classes]


class GaussianEvaluator:
    """Evaluate a `GaussianScores` classifier by its leave-one-out scores.

    Args:
        model: An unfitted classifier, which is fitted in place.
        problem: A problem with the access level "prior".
        max_scene_count: The length of the prefix of the prior that is fitted and evaluated.

    Attributes:
        model: The fitted classifier.
        labels: The index in `model.classes` of each evaluated scene's class, of shape [scenes].
    """

    def __init__(
        self, model: GaussianScores, problem: FixationProblem, max_scene_count: int
    ) -> None:
        self.model = model.fit(
            problem.prior[:max_scene_count], problem.prior_labels[:max_scene_count]
        )
        self.labels = self.model.class_indices
        # [scenes, cells, classes]
        self._scores = np.ascontiguousarray(self.model.held_out_scores.swapaxes(0, 1))
        self._all_cells = tuple(range(self._scores.shape[1]))
        self._get_discriminant = lru_cache(maxsize=128)(self._compute_discriminant)
        self._get_cross_covariance = lru_cache(maxsize=64)(self._compute_cross_covariance)

    def score_cells(self, cells: tuple[int, ...]) -> np.ndarray:
        """Return each scene's posterior of its true class given `cells`, of shape [scenes]."""
        return self._compute_posteriors(cells)[np.arange(len(self.labels)), self.labels]

    def evaluate_cells(self, cells: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Implement `HeldOutEvaluator.evaluate_cells`."""
        posteriors = self._compute_posteriors(cells)
        return posteriors.argmax(axis=1) == self.labels, posteriors.max(axis=1)

    def score_imputed_cells(
        self,
        revealed_cells: tuple[int, ...],
        features: np.ndarray,
        candidate_cells: np.ndarray,
        donor_indices: np.ndarray,
    ) -> np.ndarray:
        """Implement `ImputingEvaluator.score_imputed_cells`.

        The imputed log posterior is the new scene's current one plus the conditional
        log-likelihood that the candidate cell contributes in the donor.
        """
        revealed_scores = np.hstack(
            [self.model.score_cell(cell, features[None, cell]) for cell in revealed_cells]
        )
        regression, weights, intercepts = self._get_discriminant(revealed_cells)
        donor_scores, donor_count = self._scores[donor_indices], len(donor_indices)
        predicted_scores = donor_scores[:, revealed_cells].reshape(donor_count, -1) @ regression
        residuals = donor_scores - predicted_scores.reshape(donor_scores.shape)
        residuals = residuals.swapaxes(0, 1)[candidate_cells]
        # [candidates, donors, classes]
        log_posteriors = residuals @ weights[candidate_cells] + intercepts[candidate_cells]
        log_posteriors += self.model.compute_subset_log_posteriors(revealed_cells, revealed_scores)
        posteriors = softmax(log_posteriors, axis=2)
        return posteriors[:, np.arange(donor_count), self.labels[donor_indices]]

    def _compute_posteriors(self, cells: tuple[int, ...]) -> np.ndarray:
        log_posteriors = self.model.compute_subset_log_posteriors(cells, self._scores[:, cells])
        return softmax(log_posteriors, axis=1)

    def _compute_discriminant(self, revealed_cells: tuple[int, ...]) -> _ConditionalDiscriminant:
        means, class_count = self.model.class_means, len(self.model.classes)
        cross_covariance = np.vstack([self._get_cross_covariance(cell) for cell in revealed_cells])
        regression = np.linalg.inv(self.model.compute_covariance(revealed_cells)) @ cross_covariance
        block_shape = (len(cross_covariance), len(self._all_cells), class_count)
        cross_blocks = cross_covariance.reshape(block_shape).transpose(1, 2, 0)
        explained_covariances = cross_blocks @ regression.reshape(block_shape).swapaxes(0, 1)
        predicted_means = means[:, revealed_cells].reshape(class_count, -1) @ regression
        # [cells, scores, classes]: the mean residual of each class
        residual_means = (means - predicted_means.reshape(means.shape)).transpose(1, 2, 0)
        weights = np.linalg.solve(self._cell_covariances - explained_covariances, residual_means)
        intercepts = -(residual_means * weights).sum(axis=1, keepdims=True) / 2
        return _ConditionalDiscriminant(
            *(array.astype(np.float32) for array in (regression, weights, intercepts))
        )

    def _compute_cross_covariance(self, cell: int) -> np.ndarray:
        """Return the covariance of shape [scores of `cell`, scores of all cells]."""
        return self.model.compute_covariance_factors((cell,))[0].T @ self._deviations

    @cached_property
    def _deviations(self) -> np.ndarray:
        return self.model.compute_covariance_factors(self._all_cells)[0]

    @cached_property
    def _cell_covariances(self) -> np.ndarray:
        return np.array([self.model.compute_covariance((cell,)) for cell in self._all_cells])
