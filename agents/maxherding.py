"""MaxHerding (Bae, Noh and Sutherland, ECCV 2024): greedy maximization of kernel coverage.

A patch's coverage is exp(-d^2), where d is its distance to the nearest picked patch, with features
of unit length. An action adds all of its patches at once.
"""

from typing import Any

import numpy as np

from alenv.agent import Observation
from alenv.errors import validate_integer
from alenv.parts.candidates import CandidateSample
from alenv.parts.coverage import KernelCoverage
from alenv.parts.similarity import compute_max_cosines, normalize_vectors
from alenv.query.observation import get_picks
from alenv.query.problem import QueryProblem

_MAX_ACTION_COUNT = 4096
_TARGETS_PER_PICK, _MAX_TARGET_COUNT = 4, 4096


class MaxHerding:
    """Selects the action that most increases the mean coverage of the pool's patches.

    In region query, the candidates are one sample of at most 4,096 actions for the whole episode.

    Args:
        problem: The query problem.
        rng: The source of the sample and of tie-breaking.
        sample: The number of random patches over which the mean is taken. In region query, it is
            raised to four times the budget, up to 4,096.
    """

    kind = ("query", "region")

    def __init__(self, problem: QueryProblem, rng: np.random.Generator, sample: int = 512) -> None:
        self.problem, self.rng = problem, rng
        image_count, patch_count, _ = problem.shape
        target_count = validate_integer("sample", sample)
        if problem.kind == "region":
            required_count = min(_TARGETS_PER_PICK * problem.budget, _MAX_TARGET_COUNT)
            target_count = max(target_count, required_count)
        pool_size = image_count * patch_count
        indices = rng.choice(pool_size, min(target_count, pool_size), replace=False)
        self.targets = normalize_vectors(problem.standardised(*np.divmod(indices, patch_count)))
        self.candidates = CandidateSample.from_pool(
            problem, rng, max_action_count=_MAX_ACTION_COUNT
        )
        self.coverage = KernelCoverage(self.candidates.map_tiles(self._compute_kernel))
        self.covered_count = 0  # picks that `coverage` accounts for

    def act(self, observation: Observation) -> int:
        """Return the legal candidate with the largest coverage gain."""
        mask, picks = observation["action_mask"], get_picks(observation)
        if len(picks) > self.covered_count:
            new_picks = CandidateSample.from_actions(self.problem, picks[self.covered_count :])
            self.coverage.add_similarities(new_picks.map_tiles(self._compute_kernel))
            self.covered_count = len(picks)
        gains = self.coverage.compute_gains(mask[self.candidates.actions] != 0)
        return self.candidates.select_best(gains, mask, self.rng)

    def _compute_kernel(self, images: Any, patches: Any) -> np.ndarray:
        """Return each action's coverage of each target, of shape [actions, targets]."""
        features = normalize_vectors(self.problem.standardised(images, patches))
        squared_distances = 2 - 2 * compute_max_cosines(features, self.targets)
        return np.exp(-squared_distances)
