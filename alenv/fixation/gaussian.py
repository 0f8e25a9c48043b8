"""Fixation classifiers that combine per-cell class scores by linear discriminant analysis."""

from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from scipy.special import softmax

from alenv.errors import AlenvError
from alenv.fixation.learners import group_by_revealed_cells
from alenv.fixation.ridge import KernelRidge, LinearRidge

_MAX_CACHED_SUBSET_SIZE = 8  # larger cell subsets rarely recur, and their weights use more memory


@dataclass
class GaussianScores:
    """A `Classifier` that maps each cell to class scores by RBF kernel ridge regression.

    The scores of all cells are modeled as one Gaussian with class-specific means and a shared
    covariance, both estimated from leave-one-out scores. Unrevealed cells are marginalized out.

    Args:
        ridge: The L2 penalty of the regressions.
        shrinkage: The fraction of each variance that is added to the covariance's diagonal.

    Attributes:
        classes: The distinct training labels, of shape [classes]. Set by `fit`, like the following.
        class_indices: The index in `classes` of each training label, of shape [scenes].
        held_out_scores: Leave-one-out scores of shape [cells, scenes, classes].
        class_means: The mean scores of each class, of shape [classes, cells, classes].

    Raises:
        AlenvError: If `ridge` or `shrinkage` is not a positive number.
    """

    ridge: float = 0.3
    shrinkage: float = 0.1
    kind: ClassVar[str] = "fixation"
    uses_cell_labels: ClassVar[bool] = False
    regression_class: ClassVar[type[KernelRidge | LinearRidge]] = KernelRidge

    def __post_init__(self) -> None:
        for name, value in (("ridge", self.ridge), ("shrinkage", self.shrinkage)):
            if not (isinstance(value, Real) and value > 0):
                raise AlenvError(f"{name} must be a positive number, not {value!r}.")

    def fit(self, prior: np.ndarray, labels: np.ndarray) -> Self:
        """Implement `Classifier.fit`."""
        self.classes, self.class_indices, class_sizes = np.unique(
            labels, return_inverse=True, return_counts=True
        )
        class_count = len(class_sizes)
        one_hot = np.eye(class_count)[self.class_indices]
        targets = (one_hot - class_sizes / len(labels)).astype(np.float32)
        self._regression = self.regression_class(prior, targets, self.ridge)
        self.held_out_scores = self._regression.held_out_scores
        self.class_means = np.array(
            [
                self.held_out_scores[:, self.class_indices == index].mean(axis=1, dtype=np.float64)
                for index in range(class_count)
            ]
        )
        self._log_class_sizes = np.log(class_sizes)
        self._get_cached_discriminant = lru_cache(maxsize=1024)(self._compute_discriminant)
        self._full_covariance = None
        all_cells = tuple(range(prior.shape[1]))
        # Store the full covariance only if it is no larger than `held_out_scores`.
        if len(all_cells) * class_count <= len(prior):
            self._full_covariance = self.compute_covariance(all_cells)
        return self

    def create_state(self, scene_count: int) -> np.ndarray:
        """Return scores of shape [scene_count, cells, classes], NaN until a cell is revealed."""
        return np.full((scene_count, *self.class_means.shape[1:]), np.nan)

    def reveal_cells(
        self, state: np.ndarray, cells: np.ndarray, features: np.ndarray
    ) -> np.ndarray:
        """Implement `Classifier.reveal_cells`."""
        for cell in set(cells.tolist()):
            rows = np.flatnonzero(cells == cell)
            state[rows, cell] = self.score_cell(cell, features[rows])
        return self.classes[self.compute_log_posteriors(state).argmax(axis=1)]

    def compute_confidence(self, state: np.ndarray) -> np.ndarray:
        """Return the maximum posterior probability of each scene in `state`, of shape [scenes]."""
        return softmax(self.compute_log_posteriors(state), axis=1).max(axis=1)

    def predict_scenes(self, scenes: np.ndarray) -> np.ndarray:
        """Implement `Classifier.predict_scenes`."""
        scores = [self.score_cell(cell, scenes[:, cell]) for cell in range(scenes.shape[1])]
        return self.classes[self.compute_log_posteriors(np.stack(scores, axis=1)).argmax(axis=1)]

    def score_cell(self, cell: int, features: np.ndarray) -> np.ndarray:
        """Map the [scenes, features] `features` of `cell` to scores of shape [scenes, classes]."""
        return self._regression.score_cell(cell, features)

    def compute_log_posteriors(self, state: np.ndarray) -> np.ndarray:
        """Return the unnormalized log posteriors of `state`, of shape [scenes, classes]."""
        log_posteriors = np.empty((len(state), len(self.classes)))
        for cells, rows in group_by_revealed_cells(state):
            log_posteriors[rows] = self.compute_subset_log_posteriors(cells, state[rows][:, cells])
        return log_posteriors

    def compute_subset_log_posteriors(
        self, cells: tuple[int, ...], scores: np.ndarray
    ) -> np.ndarray:
        """Compute the log posteriors of scenes that have the same revealed cells.

        Args:
            cells: The indices of the revealed cells.
            scores: Their class scores, of shape [scenes, len(cells), classes].

        Returns:
            Unnormalized log posteriors of shape [scenes, classes].
        """
        if len(cells) <= _MAX_CACHED_SUBSET_SIZE:
            weights, intercepts = self._get_cached_discriminant(cells)
        else:
            weights, intercepts = self._compute_discriminant(cells)
        return scores.reshape(len(scores), -1) @ weights + intercepts

    def compute_covariance(self, cells: tuple[int, ...]) -> np.ndarray:
        """Compute the within-class covariance of the concatenated scores of `cells`.

        Returns:
            A square matrix of size `len(cells) * classes`, including the shrinkage.
        """
        if self._full_covariance is not None:
            indices = self._compute_score_indices(cells)
            return self._full_covariance[np.ix_(indices, indices)]
        deviations, diagonal = self.compute_covariance_factors(cells)
        return deviations.T @ deviations + np.diag(diagonal)

    def compute_covariance_factors(self, cells: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Express the covariance of `cells` as `D.T @ D + diag(d)`.

        Returns:
            D, of shape [scenes, len(cells) * classes], and d, of shape [len(cells) * classes].
        """
        scores = self.held_out_scores[list(cells)].swapaxes(0, 1)
        deviations = scores - self.class_means[:, cells][self.class_indices]
        deviations = deviations.reshape(len(scores), -1)
        deviations /= len(scores) ** 0.5
        return deviations, self.shrinkage * np.square(deviations).sum(axis=0) + 1e-9

    def _compute_discriminant(self, cells: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and intercepts that map the scores of `cells` to log posteriors."""
        means = self.class_means[:, cells].reshape(len(self.classes), -1)
        if means.shape[1] <= len(self.class_indices):
            weights = np.linalg.solve(self.compute_covariance(cells), means.T)
        else:  # with more scores than scenes, the Woodbury identity gives a smaller system
            deviations, diagonal = self.compute_covariance_factors(cells)
            scaled = deviations / diagonal
            capacitance = np.eye(len(deviations)) + scaled @ deviations.T
            correction = scaled.T @ np.linalg.solve(capacitance, scaled @ means.T)
            weights = (means / diagonal).T - correction
        return weights, self._log_class_sizes - np.vecdot(means, weights.T) / 2

    def _compute_score_indices(self, cells: tuple[int, ...]) -> np.ndarray:
        """Return the indices of the scores of `cells` in the concatenated scores of all cells."""
        class_count = len(self.classes)
        return (np.array(cells)[:, None] * class_count + np.arange(class_count)).ravel()


@dataclass
class LinearScores(GaussianScores):
    """`GaussianScores` with linear regressions, which are much faster and suit network features.

    The arguments and attributes are those of `GaussianScores`.
    """

    regression_class: ClassVar[type[KernelRidge | LinearRidge]] = LinearRidge
