"""TypiClust (Hacohen, Dekel and Weinshall, ICML 2022): a typical sample of an uncovered cluster.

An action is represented by the mean inputs over its patches, scaled to unit length.
"""

from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from alenv.agent import Observation, random_legal
from alenv.errors import validate_integer
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.candidates import CandidateSample
from alenv.parts.similarity import normalize_vectors
from alenv.query.observation import get_picks
from alenv.query.problem import QueryProblem

_MAX_ACTION_COUNT = 4096
_MAX_CLUSTER_COUNT = 500  # in region query
# In region query, k-means++ and convergence with more clusters would take seconds for each batch.
_MAX_EXACT_CLUSTER_COUNT = 50
_APPROXIMATE_OPTIONS: dict[str, Any] = {"init": "random", "max_iter": 5}


class TypiClust(BatchAgent):
    """Selects the most typical action of the largest k-means cluster that contains no pick.

    In image query, the number of clusters is the number of picks plus one. In region query, the
    picks and a sample of at most 4,096 actions are clustered once for each batch. The number of
    clusters then includes the batch and is at most 500, and those with the fewest picks come first.

    Args:
        problem: The query problem.
        rng: The source of the k-means seeds and of tie-breaking.
        neighbours: The most typical action has the least mean distance to this many nearest
            neighbours in its cluster.
    """

    kind = ("query", "region")

    def __init__(
        self, problem: QueryProblem, rng: np.random.Generator, neighbours: int = 20
    ) -> None:
        super().__init__(problem, rng)
        self.neighbor_count = validate_integer("neighbours", neighbours)

    def is_initial_phase(self, observation: Observation) -> bool:
        """Return False, since clustering requires no labels."""
        return False

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return the most typical legal action of each of `count` clusters."""
        problem, mask, picks = self.problem, observation["action_mask"], get_picks(observation)
        sample = CandidateSample.from_pool(
            problem, self.rng, mask, max_action_count=_MAX_ACTION_COUNT
        )
        points = CandidateSample.from_actions(problem, np.union1d(sample.actions, picks))
        means, cluster_count = problem.get_action_means(points.actions), len(picks) + count
        if is_region := problem.kind == "region":
            cluster_count = min(cluster_count, _MAX_CLUSTER_COUNT)
        options = (
            _APPROXIMATE_OPTIONS if is_region and cluster_count > _MAX_EXACT_CLUSTER_COUNT else {}
        )
        embeddings = normalize_vectors(means if is_region else means.astype(float))
        if cluster_count > len(set(map(bytes, embeddings.round(5) + 0))):  # too few are distinct
            return [random_legal(mask, self.rng)]
        kmeans = KMeans(cluster_count, n_init=1, random_state=self.rng.integers(2**31), **options)
        clusters, is_picked = kmeans.fit_predict(embeddings), np.isin(points.actions, picks)
        sizes = np.bincount(clusters)
        pick_counts = np.bincount(clusters[is_picked], minlength=len(sizes))
        order, actions = np.lexsort((-sizes, pick_counts)), []
        for cluster in order[(pick_counts < sizes)[order]][:count]:
            is_member, scores = clusters == cluster, np.full(len(points), -np.inf)
            scores[is_member] = -self._compute_mean_distances(embeddings[is_member])
            actions.append(points.select_best(scores, mask, self.rng))
        return actions

    def _compute_mean_distances(self, points: np.ndarray) -> np.ndarray:
        if len(points) == 1:
            return np.zeros(1)
        index = NearestNeighbors(n_neighbors=min(self.neighbor_count, len(points) - 1))
        distances, _ = index.fit(points).kneighbors()
        return distances.mean(axis=1)
