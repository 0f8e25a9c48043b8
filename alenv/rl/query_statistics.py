"""Statistics of each query action, on scales that do not depend on the pool."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from alenv.agent import Observation
from alenv.kernels.jit import compile_kernel
from alenv.kernels.linear_model import LinearModel
from alenv.labels import is_positive
from alenv.query.episode import Episode
from alenv.query.learners import WarmStartTrainer, compute_logits
from alenv.query.observation import can_fit_learner, get_pick_labels, get_picks
from alenv.query.problem import QueryProblem
from alenv.rl.episode_cache import EpisodeCache
from alenv.rl.novelty import compute_patch_novelty, compute_scene_embeddings
from alenv.rl.pool_readers import TOP_LOGIT_POOLING, QuantizedReader, create_pool_reader

_NOVEL_PATCH_COUNTS = (2, 16)


class QueryStatistics:
    """The `ActionStatistics` of a query problem. An action has the statistics of its image.

    The columns are:

    0. The log rank of the mean novelty of the 2 most novel patches.
    1. The same for 16 patches.
    2. The cosine distance to the nearest picked image, at most 1.
    3. The log rank of the mean of the 4 highest logits, or 0 until the learner can be fitted.

    The context is the fraction of the budget that is used, whether an obstacle is labelled, and the
    fraction of the picks that have one.

    Args:
        problem: The query problem.
        rng: Unused, since these statistics are deterministic.

    Attributes:
        reader: The reader of the problem's pool.
    """

    column_count: ClassVar[int] = 4
    context_size: ClassVar[int] = 3
    sampled_actions: np.ndarray | None = None

    def __init__(self, problem: QueryProblem, rng: np.random.Generator) -> None:
        self._problem, self.reader = problem, create_pool_reader(problem)
        self._trainer = WarmStartTrainer(problem.make_learner)
        self._action_images = problem.get_action_images(np.arange(problem.action_count))
        self._embeddings = compute_scene_embeddings(self.reader)
        novelty = np.sort(compute_patch_novelty(self.reader, problem.grid), axis=1)
        self._novelty_ranks = [
            compute_log_ranks(novelty[:, -count:].mean(axis=1)) for count in _NOVEL_PATCH_COUNTS
        ]

    def __call__(self, observation: Observation) -> tuple[np.ndarray, list[float]]:
        """Return the statistics, of shape [actions, 4], and the context."""
        problem, picks, model = self._problem, get_picks(observation), self._get_model(observation)
        columns = np.zeros((self.column_count, problem.shape[0]))
        columns[:2] = self._novelty_ranks
        cosines = self._embeddings[problem.get_action_images(picks)] @ self._embeddings.T
        columns[2] = 1 - cosines.max(axis=0, initial=0)
        if model is not None:
            columns[3] = compute_log_ranks(self._compute_top_logits(model))
        positive_count = np.count_nonzero(is_positive(get_pick_labels(observation)).any(axis=1))
        budget_fraction = (len(picks) - problem.examples) / problem.budget
        context = [budget_fraction, float(positive_count > 0), positive_count / max(1, len(picks))]
        return columns.take(self._action_images, axis=1).T, context

    def _get_model(self, observation: Observation) -> Any:
        """Return the learner fitted on the revealed labels, or None if they have one class."""
        if not can_fit_learner(observation):
            return None
        return self._trainer.fit(*self._problem.labelled(observation, np.float32))

    def _compute_top_logits(self, model: Any) -> np.ndarray:
        if isinstance(model, LinearModel):
            return self.reader.compute_top_logits(model)
        top_logits = []
        for tile in self._problem.iter_tiles():
            inputs = self._problem.inputs(tile, np.float32)
            logits = compute_logits(model, inputs.reshape(-1, inputs.shape[2]))
            top_logits.append(TOP_LOGIT_POOLING(logits.reshape(inputs.shape[:2])))
        return np.concatenate(top_logits)


class EpisodeStatistics(QueryStatistics):
    """`QueryStatistics` that reuse the learner that the environment has already fitted.

    Args:
        episode: The environment's current episode.
        rng: Unused.

    Attributes:
        episode: The same episode.
        scored_model: The model that `top_logits` were computed with.
        top_logits: The mean of each image's four highest logits, of shape [images].
    """

    def __init__(self, episode: Episode, rng: np.random.Generator) -> None:
        super().__init__(episode.state.problem, rng)
        self.episode = episode
        self.scored_model: Any = None
        self.top_logits = np.empty(0)

    def _get_model(self, observation: Observation) -> Any:
        return self.episode.model

    def _compute_top_logits(self, model: Any) -> np.ndarray:
        if model is not self.scored_model:
            self.scored_model, self.top_logits = model, super()._compute_top_logits(model)
        return self.top_logits


class QueryStatisticsCache(EpisodeCache):
    """Holds the `EpisodeStatistics` of each image-query environment's current episode."""

    def create_statistics(self, episode: Episode, rng: np.random.Generator) -> EpisodeStatistics:
        """Return the statistics of a new episode."""
        return EpisodeStatistics(episode, rng)

    def prepare_batch(self, statistics: Iterable[EpisodeStatistics]) -> None:
        """Compute the top logits of all new linear models in one pass over each quantized array."""
        by_source = defaultdict(list)
        for entry in statistics:
            model, reader = entry.episode.model, entry.reader
            is_new = isinstance(model, LinearModel) and model is not entry.scored_model
            if is_new and isinstance(reader, QuantizedReader):
                by_source[reader.source].append((entry, reader, model))
        for group in by_source.values():
            entries, readers, models = zip(*group)
            results = QuantizedReader.compute_batch_top_logits(readers, models)
            for entry, model, top_logits in zip(entries, models, results):
                entry.scored_model, entry.top_logits = model, top_logits


def compute_log_ranks(scores: np.ndarray) -> np.ndarray:
    """Map scores to min(1, -log(q) / 6), where q is the fraction of the scores that are higher.

    The logarithm resolves the top ranks, which hold the rare images: the top 1% is above 0.75.
    Equal scores have their average rank.

    Args:
        scores: Shape [images].

    Returns:
        Values from 0 to 1, of shape [images].
    """
    scores = scores.astype(np.float64, copy=False)
    return _assign_log_ranks(scores, np.argsort(-scores))


@compile_kernel
def _assign_log_ranks(scores: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Implement `compute_log_ranks`, given the `order` that sorts `scores` in descending order."""
    ranks, start = np.empty(len(scores)), 0
    for end in range(1, len(scores) + 1):
        if end < len(scores) and scores[order[end]] == scores[order[start]]:
            continue
        higher_fraction = (start + end) / (2 * len(scores))
        for position in range(start, end):
            ranks[order[position]] = min(1.0, -np.log(higher_fraction) / 6)
        start = end
    return ranks
