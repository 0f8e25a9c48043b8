"""Imputation of a scene's unrevealed cells from prior scenes, which are called donors."""

from functools import cache, lru_cache

import numpy as np


class ConditionalImputer:
    """Shift donors to match the revealed cells, using the within-class regression between cells.

    Args:
        scenes: The possible donors, of shape [scenes, cells, features].
        labels: Their class indices, of shape [scenes].
    """

    def __init__(self, scenes: np.ndarray, labels: np.ndarray) -> None:
        self._scenes = scenes
        self._deviations = scenes.copy()
        for label in np.unique(labels):
            self._deviations[labels == label] -= scenes[labels == label].mean(axis=0)
        self._get_scatter = cache(self._compute_scatter)
        self._get_inverse_scatter = lru_cache(maxsize=256)(self._compute_inverse_scatter)

    def fill_unrevealed_cells(
        self, revealed_cells: tuple[int, ...], values: np.ndarray, donor_indices: np.ndarray
    ) -> np.ndarray:
        """Complete a partially revealed scene once for each donor.

        Args:
            revealed_cells: The indices of the revealed cells.
            values: Their features, of shape [len(revealed_cells), features].
            donor_indices: Indices into `scenes`, of shape [donors].

        Returns:
            Imputed scenes of shape [donors, cells, features].
        """
        donors = self._scenes[donor_indices]
        residuals = (values - donors[:, revealed_cells]).reshape(len(donor_indices), -1)
        scatter = np.vstack([self._get_scatter(cell) for cell in revealed_cells])
        shifts = residuals @ self._get_inverse_scatter(revealed_cells) @ scatter
        return donors + shifts.reshape(donors.shape)

    def _compute_scatter(self, cell: int) -> np.ndarray:
        """Return the within-class scatter of shape [features of `cell`, features of all cells]."""
        return self._deviations[:, cell].T @ self._deviations.reshape(len(self._scenes), -1)

    def _compute_inverse_scatter(self, cells: tuple[int, ...]) -> np.ndarray:
        """Return the regularized inverse of the within-class scatter matrix of `cells`."""
        rows = np.vstack([self._get_scatter(cell) for cell in cells])
        scatter = rows.reshape(len(rows), *self._scenes.shape[1:])[:, cells].reshape(len(rows), -1)
        shrinkage = 0.05 + len(rows) / len(self._scenes)
        penalty = shrinkage * scatter.diagonal() + 1e-4 * scatter.diagonal().mean() + 1e-12
        return np.linalg.inv(scatter + np.diag(penalty)).astype(np.float32)


class ArcsinhTransform:
    """A log-like transform, suited to energies and histograms, that is defined for all reals.

    Args:
        prior: Features of any shape, which determine the scale and the range of the inverse.
    """

    def __init__(self, prior: np.ndarray) -> None:
        self._scale = np.float32(0.05 * abs(prior).mean() + 1e-20)
        self._bounds = self.transform(prior.min()), self.transform(prior.max())

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Apply the transform elementwise."""
        return np.arcsinh(features / self._scale)

    def restore_features(self, values: np.ndarray) -> np.ndarray:
        """Invert `transform`, clipping the result to the range of `prior`."""
        return np.sinh(np.clip(values, *self._bounds)) * self._scale
