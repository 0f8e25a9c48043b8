"""Statistics of a sample of region-query actions, on scales that do not depend on the task."""

from typing import ClassVar

import numpy as np

from alenv.agent import Observation
from alenv.parts.similarity import normalize_vectors
from alenv.query.committee import Committee, Trainer
from alenv.query.episode import Episode
from alenv.query.observation import can_fit_learner, count_revealed, get_picks
from alenv.query.problem import QueryProblem
from alenv.rl.episode_cache import EpisodeCache
from alenv.rl.query_statistics import compute_log_ranks
from alenv.utils.arrays import draw_permutation

_MAX_SAMPLED_ACTIONS, _MAX_SAMPLED_PATCHES = 1024, 8192
_ANCHOR_COUNT, _NEIGHBOR_COUNT = 256, 4


class RegionStatistics:
    """The `ActionStatistics` of a region problem.

    A pool can have hundreds of thousands of actions, so each batch describes a new random sample of
    at most 1,024 legal ones, by at most 8,192 random patches in all. The columns are:

    0. The log rank of the region's typicality: its mean cosine to its nearest sampled regions.
    1. The cosine distance to the nearest pick, revealed or pending, at most 1.
    2. The log rank of the learner's uncertainty: the mean margin, negated.
    3. The rarity of the predicted classes among the revealed labels, relative to the rarest.
    4. The Gini impurity of the predicted classes, which indicates the cost in clicks.

    The last three are 0 until the learner can be fitted. The context is the fraction of the budget
    that is spent, of the batch that is picked, and of the classes that are revealed.

    Args:
        problem: The region problem.
        rng: The source of the samples.
    """

    column_count: ClassVar[int] = 5
    context_size: ClassVar[int] = 3

    def __init__(self, problem: QueryProblem, rng: np.random.Generator) -> None:
        self._problem, self._rng, self._trainer = problem, rng, Trainer(problem)
        self.sampled_actions: np.ndarray | None = None
        self._sample_revealed_count = self._compared_count = 0
        self._pick_embeddings = np.empty((0, problem.scaling.input_count), np.float32)

    def __call__(self, observation: Observation) -> tuple[np.ndarray, list[float]]:
        """Return the statistics of `sampled_actions`, of shape [actions, 5], and the context."""
        problem, picks = self._problem, get_picks(observation)
        class_counts = problem.label_schema.count_labels(observation["labels"])
        if self._is_sample_stale(observation):
            self._describe_new_sample(observation, class_counts)
        if len(new_picks := picks[len(self._pick_embeddings) :]):
            new_embeddings = normalize_vectors(problem.get_action_means(new_picks))
            self._pick_embeddings = np.concatenate([self._pick_embeddings, new_embeddings])
        cosines = self._pick_embeddings[self._compared_count :] @ self._embeddings.T
        self._columns[1] = np.minimum(self._columns[1], 1 - cosines.max(axis=0, initial=0))
        self._compared_count = len(picks)
        context = [
            observation["costs"].sum() / problem.budget,
            (len(picks) - count_revealed(observation)) / problem.batch,
            np.count_nonzero(class_counts) / len(class_counts),
        ]
        return self._columns.T, context

    def _is_sample_stale(self, observation: Observation) -> bool:
        """Return True if labels have arrived, or half of a partial sample has been picked."""
        if self.sampled_actions is None:
            return True
        legal_count = int(np.count_nonzero(observation["action_mask"][self.sampled_actions]))
        is_depleted = len(self.sampled_actions) == _MAX_SAMPLED_ACTIONS >= 2 * legal_count
        return is_depleted or count_revealed(observation) != self._sample_revealed_count

    def _describe_new_sample(self, observation: Observation, class_counts: np.ndarray) -> None:
        problem, legal_actions = self._problem, np.flatnonzero(observation["action_mask"] != 0)
        if not len(legal_actions):  # the last observation of an episode that labels the whole pool
            legal_actions = np.zeros(1, int)
        sample_size = min(len(legal_actions), _MAX_SAMPLED_ACTIONS)
        self.sampled_actions = actions = self._rng.choice(legal_actions, sample_size, replace=False)
        self._sample_revealed_count, self._compared_count = count_revealed(observation), 0
        self._embeddings = normalize_vectors(problem.get_action_means(actions))
        self._columns = np.zeros((self.column_count, sample_size))
        cosines = np.sort(self._embeddings @ self._embeddings[:_ANCHOR_COUNT].T, axis=1)
        # The highest cosine is skipped, because that of an anchor is the one to itself.
        self._columns[0] = compute_log_ranks(cosines[:, -_NEIGHBOR_COUNT - 1 : -1].sum(axis=1))
        self._columns[1] = 1
        if can_fit_learner(observation):
            model = self._trainer.fit_observed(observation)
            self._columns[2:] = self._describe_predictions(model, actions, class_counts)

    def _describe_predictions(
        self, model: Committee, actions: np.ndarray, class_counts: np.ndarray
    ) -> list[np.ndarray]:
        """Return the last three columns."""
        offsets = draw_permutation(self._problem.action_patch_count, self._rng)
        offsets = offsets[: _MAX_SAMPLED_PATCHES // len(actions)]
        patch_indices = self._problem.get_patch_indices(actions[:, None], offsets)
        classes = model.compute_class_scores(*patch_indices)[0].argmax(axis=0)
        rarities = (1 + class_counts[classes]) ** -0.5
        shares = np.array([(classes == label).mean(axis=1) for label in np.unique(classes)])
        return [
            compute_log_ranks(-model.compute_margins(*patch_indices).mean(axis=1)),
            rarities.mean(axis=1) / rarities.max(),
            1 - (shares**2).sum(axis=0),
        ]


class RegionStatisticsCache(EpisodeCache):
    """Holds the `RegionStatistics` of a region-query environment's current episode."""

    def create_statistics(self, episode: Episode, rng: np.random.Generator) -> RegionStatistics:
        """Return the statistics of a new episode."""
        return RegionStatistics(episode.state.problem, rng)
