"""Greedy k-center on patches, with the score of AnomalyDINO (Damm and others, WACV 2025).

AnomalyDINO scores a patch by its cosine distance to the nearest patch in a memory bank of normal
images. Here the memory bank holds the picks, and features are centered on the pool's mean.
"""

from typing import Any

import numpy as np

from alenv.agent import Observation, masked_argmax, random_legal
from alenv.parts.candidates import CandidateSample
from alenv.parts.similarity import normalize_vectors
from alenv.query.observation import get_picks
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem

_MAX_COSINE_DISTANCE = 2
# Each iteration of the lazy evaluation updates this many top patches of this many top actions.
_UPDATE_PATCH_COUNT, _UPDATE_ACTION_COUNT = 32, 64
_MAX_ACTION_COUNT = 4096


class KCentre:
    """Selects the action whose patches are farthest from all picked patches. The first is random.

    In region query, the candidates are one sample of at most 4,096 actions for the whole episode.

    Args:
        problem: The query problem.
        rng: The source of the first action and of tie-breaking.
        pooling: How patch scores are pooled: "topk", "max" or "mean".
        k: The number of patches that "topk" averages.
    """

    kind = ("query", "region")

    def __init__(
        self, problem: QueryProblem, rng: np.random.Generator, pooling: str = "topk", k: int = 8
    ) -> None:
        self.problem, self.rng, self.pooling = problem, rng, Pooling(pooling, k)
        self.memory_bank: list[np.ndarray] = []  # the unit features of each pick's patches
        # A patch's distance is to the first `compared_counts` entries of the memory bank, so it is
        # an upper bound on its true distance.
        self.candidates = CandidateSample.from_pool(
            problem, rng, max_action_count=_MAX_ACTION_COUNT
        )
        shape = len(self.candidates), self.candidates.patches.shape[1]
        # With hundreds of small picks, updating all candidates at each step is the faster method.
        is_small = problem.kind == "region" and shape[1] <= _UPDATE_PATCH_COUNT
        self.update_count = shape[0] if is_small else _UPDATE_ACTION_COUNT
        self.distances = np.full(shape, _MAX_COSINE_DISTANCE, np.float32)
        self.compared_counts = np.zeros(shape, int)
        self.scores = np.full(shape[0], np.inf)

    def act(self, observation: Observation) -> int:
        """Return the legal action with the highest pooled cosine distance."""
        mask, picks = observation["action_mask"], get_picks(observation)
        if not len(picks):
            return random_legal(mask, self.rng)
        self.memory_bank += [
            self._compute_unit_features(*self.problem.get_action_patches(picks[[index]]))[0]
            for index in range(len(self.memory_bank), len(picks))
        ]
        pooled_count = self.pooling.count_pooled_patches(self.distances.shape[1])
        is_legal = mask[self.candidates.actions] != 0
        legal_rows = np.flatnonzero(is_legal)
        # Lazy greedy evaluation: a distance only decreases, so only the top bounds need updating.
        while True:
            best_row = masked_argmax(self.scores, is_legal, self.rng)
            pooled_offsets = self._find_farthest_offsets(best_row, pooled_count)
            if (self.compared_counts[best_row, pooled_offsets] == len(picks)).all():
                return type(best_row)(self.candidates.actions[best_row])
            order = np.argsort(-self.scores[legal_rows])
            rows = np.union1d(best_row, legal_rows[order[: self.update_count]])
            offsets = self._find_farthest_offsets(rows, max(pooled_count, _UPDATE_PATCH_COUNT))
            self._update_distances(rows.repeat(offsets.shape[1]), offsets.ravel())
            self.scores[rows] = self.pooling(self.distances[rows])

    def explain(self, action: int) -> np.ndarray:
        """Return the exact cosine distance of each patch in the image of `action`."""
        if not self.memory_bank:
            return np.full(self.problem.shape[1], _MAX_COSINE_DISTANCE, np.float32)
        features = self._compute_unit_features(self.problem.get_action_images(action))
        return 1 - (np.vstack(self.memory_bank) @ features.T).max(axis=0)

    def _find_farthest_offsets(self, rows: int | np.ndarray, count: int) -> np.ndarray:
        """Return the offsets of the `count` largest distance bounds in each of `rows`."""
        return np.argsort(-self.distances[rows])[..., :count]

    def _update_distances(self, rows: np.ndarray, offsets: np.ndarray) -> None:
        """Compare each patch with its next entry of the memory bank, if there is one."""
        counts, candidates = self.compared_counts[rows, offsets], self.candidates
        for index in np.unique(counts[counts < len(self.memory_bank)]):
            stale = rows[counts == index], offsets[counts == index]
            images, patches = candidates.images[stale[0], 0], candidates.patches[stale]
            cosines = self.memory_bank[index] @ self._compute_unit_features(images, patches).T
            self.distances[stale] = np.minimum(self.distances[stale], 1 - cosines.max(axis=0))
            self.compared_counts[stale] += 1

    def _compute_unit_features(self, images: Any, patches: Any = None) -> np.ndarray:
        return normalize_vectors(self.problem.standardised(images, patches))
