"""Unlabeled Data Filtering (Dima and Hebert, section III-A).

Two details that the paper leaves open: the bandwidth is chosen from a geometric series by its
leave-one-out likelihood, and every patch is rounded to the nearest node of a grid.
"""

from typing import Any

import numpy as np

from alenv.agent import Observation, random_legal
from alenv.errors import validate_integer
from alenv.kernels.linear_model import LinearModel
from alenv.parts.candidates import CandidateSample
from alenv.parts.density import GridDensity
from alenv.query.observation import get_picks
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem
from alenv.tasks.scaling import compute_principal_axes


class Udf:
    """Selects the action whose patches are least likely under the density of the picked patches.

    The density is a Gaussian kernel estimate on the pool's first two principal components. The
    first action is random. In region query, the candidates are one sample for the whole episode.

    Args:
        problem: The query problem.
        rng: The source of the first action and of tie-breaking.
        pooling: How patch scores are pooled: "topk", "max" or "mean".
        k: The number of patches that "topk" averages.
        nodes: The number of nodes on each side of the density's grid, from 8 to 1,000.
    """

    kind = ("query", "region")

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        pooling: str = "topk",
        k: int = 8,
        nodes: int = 160,
    ) -> None:
        self.problem, self.rng, self.pooling = problem, rng, Pooling(pooling, k)
        _, axes = compute_principal_axes(problem.covariance, 2)
        weights = np.zeros((2, len(axes)))  # the second row stays zero if there is only one input
        weights[: axes.shape[1]] = axes.T
        project = problem.make_predictor(LinearModel.from_weights(weights))
        points = np.concatenate([project(tile) for tile in problem.iter_tiles()], axis=1)
        self.density = GridDensity(points, validate_integer("nodes", nodes, 8, 1000))
        self.candidates = CandidateSample.from_pool(problem, rng)

    def act(self, observation: Observation) -> int:
        """Return the legal action with the highest pooled negative log density."""
        mask, picks = observation["action_mask"], get_picks(observation)
        picked_nodes = self.density.node_indices[self.problem.get_action_patches(picks)]
        self.node_scores = self.density.compute_negative_log_density(picked_nodes)
        if not len(picks):
            return random_legal(mask, self.rng)
        scores = self.candidates.compute_scores(self._score_patches, self.pooling)
        return self.candidates.select_best(scores, mask, self.rng)

    def explain(self, action: int) -> np.ndarray:
        """Return the last negative log density of each patch in the image of `action`."""
        return self._score_patches(self.problem.get_action_images(action))

    def _score_patches(self, images: Any, patches: Any = None) -> np.ndarray:
        nodes = self.density.node_indices
        return self.node_scores.take(nodes[images] if patches is None else nodes[images, patches])
