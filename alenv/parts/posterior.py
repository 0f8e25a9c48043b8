"""The effect of one more label on Bayesian linear regression, for greedy batch selection."""

import numpy as np


class CandidatePosterior:
    """Evaluates candidates under a Gaussian posterior over the coefficients of a linear model.

    A candidate is a group of patches that are labelled together. A design vector is a patch's
    inputs followed by 1.

    Args:
        covariance: The covariance of one output's coefficients, of shape [columns, columns].
        candidates: Design vectors of shape [candidates, patches, columns].
        targets: The design vectors at which predictions matter, of shape [targets, columns].
        noise_variance: The variance of a candidate's label, in the unit of `covariance`.
    """

    def __init__(
        self,
        covariance: np.ndarray,
        candidates: np.ndarray,
        targets: np.ndarray,
        noise_variance: float,
    ) -> None:
        self._candidates, self._target_scatter = candidates, targets.T @ targets
        self._noise = noise_variance * np.eye(candidates.shape[1], dtype=candidates.dtype)
        self._cross_covariances = _apply_matrix(
            candidates, covariance
        )  # of labels and coefficients
        self._scattered = _apply_matrix(self._cross_covariances, self._target_scatter)
        self._update_label_precisions()

    def compute_variance_reductions(self) -> np.ndarray:
        """Return each candidate's decrease of the total variance at the targets: [candidates]."""
        products = _compute_grams(self._scattered, self._cross_covariances)
        return (self._label_precisions * products).sum(axis=(1, 2))

    def compute_loss_reductions(self, residuals: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Return each candidate's first-order decrease of a loss, of shape [candidates].

        Args:
            residuals: Labels minus predictions, of shape [candidates, patches, outputs].
            gradient: The loss's gradient for the coefficients, of shape [columns, outputs].
        """
        slopes = _apply_matrix(self._cross_covariances, gradient)
        return -(self._label_precisions * _compute_grams(slopes, residuals)).sum(axis=(1, 2))

    def compute_coefficient_change(self, index: int, residuals: np.ndarray) -> np.ndarray:
        """Return the change of the mean, [columns, outputs], from one candidate's `residuals`."""
        return self._cross_covariances[index].T @ (self._label_precisions[index] @ residuals)

    def add_candidate(self, index: int) -> None:
        """Condition the covariance on the labels of the candidate `index`."""
        cross_covariance = self._cross_covariances[index].copy()
        gains = _apply_matrix(self._candidates, cross_covariance.T @ self._label_precisions[index])
        self._cross_covariances -= _apply_matrix(gains, cross_covariance)
        self._scattered -= _apply_matrix(gains, cross_covariance @ self._target_scatter)
        self._update_label_precisions()

    def _update_label_precisions(self) -> None:
        covariances = _compute_grams(self._cross_covariances, self._candidates) + self._noise
        is_scalar = covariances.shape[1] == 1
        self._label_precisions = 1 / covariances if is_scalar else np.linalg.inv(covariances)


def _apply_matrix(groups: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Compute `groups @ matrix` for [groups, rows, columns] as one BLAS call."""
    return np.dot(groups.reshape(-1, len(matrix)), matrix).reshape(*groups.shape[:2], -1)


def _compute_grams(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the dot products between the rows of each group, of shape [groups, rows, rows]."""
    return left @ right.swapaxes(1, 2)
