"""Block pooling: the reduction of an action's patch scores to one score."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from alenv.errors import validate_choice, validate_integer

if TYPE_CHECKING:
    from alenv.query.problem import QueryProblem


@dataclass(frozen=True)
class Pooling:
    """The mean of the highest patch scores.

    NaN excludes a patch. An action is scored on its remaining patches, and is -inf if it has none.

    Attributes:
        method: "topk" for the `k` highest scores, "max" for the highest, or "mean" for all.
        k: The number of scores that "topk" averages.

    Raises:
        AlenvError: If `method` is unknown or `k` is not a positive integer.
    """

    method: str = "topk"
    k: int = 8

    def __post_init__(self) -> None:
        validate_choice("pooling", self.method, ("topk", "max", "mean"))
        validate_integer("k", self.k)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Reduce `scores` from the shape [..., patches] to [...]."""
        if scores.shape[-1] == 1:
            return np.fmax(scores[..., 0], -np.inf)
        k = self.count_pooled_patches(scores.shape[-1])
        pooled_scores = _select_top_k(scores, k).mean(axis=-1)
        if not np.isnan(pooled_scores).any():
            return pooled_scores
        top_scores = _select_top_k(np.fmax(scores, -np.inf), k)
        is_valid = top_scores > -np.inf
        valid_counts = is_valid.sum(axis=-1)
        totals = np.where(is_valid, top_scores, 0).sum(axis=-1)
        return np.where(valid_counts, totals / np.maximum(valid_counts, 1), -np.inf)

    def count_pooled_patches(self, patch_count: int) -> int:
        """Return how many of an action's `patch_count` scores are averaged."""
        return min({"topk": self.k, "max": 1, "mean": patch_count}[self.method], patch_count)

    def over(
        self, problem: "QueryProblem", patch_scores: Callable[[Any], np.ndarray]
    ) -> np.ndarray:
        """Score every action of a problem, one tile of images at a time.

        Args:
            problem: The pool.
            patch_scores: Returns scores of shape [images, patches] for a slice of images.

        Returns:
            Shape [actions].
        """
        return problem.pool_patch_scores(patch_scores, self)


def _select_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    return np.partition(scores, -k, axis=-1)[..., -k:]
