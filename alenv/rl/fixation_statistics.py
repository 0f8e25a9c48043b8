"""Statistics of each cell, on scales that do not depend on the grid."""

from collections.abc import Iterable
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from alenv.agent import Observation
from alenv.fixation.problem import FixationProblem, path
from alenv.parts.naive_bayes import NaiveBayesModel


class FixationStatistics:
    """The `ActionStatistics` of a fixation problem. They use the prior's labels.

    The columns are:

    0. The mutual information between the cell and the class, before any fixation.
    1. The same under the current posterior.
    2. The expected norm of the cell's features under the current posterior.
    3. The distance to the nearest revealed cell, on a grid of unit size.
    4. The distance to the center of that grid.

    The first three are relative to their maximum over the cells. The context is the fraction of
    the budget that is used, and the posterior probability of the most likely class.

    Args:
        problem: A fixation problem with the access level "prior".
        rng: The source of the naive Bayes model's codebook.
    """

    column_count: ClassVar[int] = 5
    context_size: ClassVar[int] = 2
    sampled_actions: np.ndarray | None = None

    def __init__(self, problem: FixationProblem, rng: np.random.Generator) -> None:
        self._model, self._budget = NaiveBayesModel(problem, rng), problem.budget
        class_prior = self._model.compute_posterior([], problem.prior[0])
        self._initial_information = self._compute_information(class_prior)
        one_hot_labels = np.eye(problem.prior_labels.max() + 1)[problem.prior_labels]
        class_sizes = one_hot_labels.sum(axis=0).clip(1)
        norms = np.linalg.norm(problem.prior, axis=2)
        self._mean_norms = norms.T @ one_hot_labels / class_sizes  # [cells, classes]
        centers = (problem.positions + 0.5) / problem.grid
        self._pairwise_distances = np.linalg.norm(centers[:, None] - centers, axis=2)
        self._center_distances = np.linalg.norm(centers - 0.5, axis=1)

    def __call__(self, observation: Observation) -> tuple[np.ndarray, list[float]]:
        """Return the statistics, of shape [cells, 5], and the context."""
        revealed_cells = path(observation)
        posterior = self._model.compute_posterior(revealed_cells, observation["features"])
        columns = [
            self._initial_information,
            self._compute_information(posterior),
            _normalize_by_maximum(self._mean_norms @ posterior),
            self._pairwise_distances[revealed_cells].min(axis=0, initial=1),
            self._center_distances,
        ]
        return np.column_stack(columns), [len(revealed_cells) / self._budget, posterior.max()]

    def _compute_information(self, posterior: np.ndarray) -> np.ndarray:
        return _normalize_by_maximum(self._model.compute_mutual_information(posterior))


class FixationStatisticsCache:
    """Holds one `FixationStatistics` for each fold, since the episodes of a seed reuse its folds.

    Args:
        env: An unwrapped fixation environment, single or vector.
    """

    def __init__(self, env: Any) -> None:
        self._env, self._is_vector = env, isinstance(env, gym.vector.VectorEnv)
        self._by_fold: dict[Any, FixationStatistics] = {}

    def get_statistics(self, env_index: int, rng: np.random.Generator) -> FixationStatistics:
        """Return the statistics of an environment's fold, creating them with `rng` if necessary."""
        fold = self._env.state.folds[env_index] if self._is_vector else self._env.fold
        if fold not in self._by_fold:
            self._by_fold[fold] = FixationStatistics(fold.get_problem("prior"), rng)
        return self._by_fold[fold]

    def prepare_batch(self, statistics: Iterable[FixationStatistics]) -> None:
        """Do nothing: fixation statistics have no batched computation."""

    def clear_entries(self) -> None:
        """Discard all entries, because a new seed draws new folds."""
        self._by_fold.clear()


def _normalize_by_maximum(values: np.ndarray) -> np.ndarray:
    return values.clip(0) / max(values.max(), 1e-9)
