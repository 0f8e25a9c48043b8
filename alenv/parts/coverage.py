"""Greedy maximization of kernel coverage, which is a facility location function."""

import numpy as np

_REFRESH_COUNT = 16  # the gains that are recomputed first, for a lower bound on the best gain


class KernelCoverage:
    """The mean over targets of each target's largest similarity to a selected candidate.

    Args:
        kernel: Non-negative similarities, of shape [candidates, targets].
    """

    def __init__(self, kernel: np.ndarray) -> None:
        self.kernel = kernel
        self._coverage = np.zeros(kernel.shape[1], kernel.dtype)
        self._gains: np.ndarray | None = None

    def add_similarities(self, similarities: np.ndarray) -> None:
        """Cover the targets by picks with `similarities`, of shape [picks, targets]."""
        self._coverage = np.maximum(self._coverage, similarities.max(axis=0, initial=0))

    def compute_gains(self, is_legal: np.ndarray) -> np.ndarray:
        """Compute the increase in coverage from each candidate.

        A gain never increases, so only those that can be the largest are recomputed.

        Args:
            is_legal: A boolean mask of shape [candidates].

        Returns:
            Shape [candidates]. The largest legal values are exact, and the rest are upper bounds.
        """
        if self._gains is None:
            self._gains = self._compute_exact_gains(np.s_[:])
            return self._gains
        legal = np.flatnonzero(is_legal)
        count = min(_REFRESH_COUNT, len(legal))
        top = legal[np.argpartition(self._gains[legal], -count)[-count:]]
        stale = legal[self._gains[legal] >= self._compute_exact_gains(top).max()]
        self._gains[stale] = self._compute_exact_gains(stale)
        return self._gains

    def _compute_exact_gains(self, candidates: np.ndarray | slice) -> np.ndarray:
        increases = self.kernel[candidates] - self._coverage
        return np.maximum(increases, 0, out=increases).mean(axis=1)
