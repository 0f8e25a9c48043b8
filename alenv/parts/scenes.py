"""Similarity between whole images, which is high for frames of one location and lighting."""

from functools import cached_property

import numpy as np

from alenv.parts.similarity import normalize_vectors
from alenv.query.problem import QueryProblem

_MAX_TARGET_COUNT = 400  # a larger pool is represented by this many evenly spaced actions


class Scenes:
    """Compares actions by the cosine between their mean inputs, `problem.summary`.

    Args:
        problem: The problem whose pool is compared.
    """

    def __init__(self, problem: QueryProblem) -> None:
        self._embeddings = normalize_vectors(problem.summary)

    def compute_max_similarity(self, picks: np.ndarray) -> np.ndarray:
        """Compute each action's cosine with the most similar pick.

        Args:
            picks: The actions taken so far, of shape [picks].

        Returns:
            Similarities from 0 to 1, of shape [actions]. They are 0 if `picks` is empty.
        """
        cosines = self._embeddings @ self._embeddings[picks].T
        return cosines.max(axis=1, initial=0)

    def compute_coverage_gain(self, picks: np.ndarray) -> np.ndarray:
        """Compute how much each action would increase the mean coverage of the pool.

        This is the gain of MaxHerding (Bae, Noh and Sutherland, ECCV 2024) on mean inputs.

        Args:
            picks: The actions taken so far, of shape [picks].

        Returns:
            Gains from 0 to 1, of shape [actions].
        """
        coverage = self._kernel[picks].max(axis=0, initial=0)
        return np.maximum(self._kernel - coverage, 0).mean(axis=1)

    @cached_property
    def _kernel(self) -> np.ndarray:
        """The Gaussian kernel exp(-squared distance), of shape [actions, targets]."""
        stride = -(-len(self._embeddings) // _MAX_TARGET_COUNT)
        return np.exp(2 * self._embeddings @ self._embeddings[::stride].T - 2)
