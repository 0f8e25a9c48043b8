"""The native vector form of the image-query environment, for `gymnasium.make_vec`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import error
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from alenv.envs.settings import EnvSettings
from alenv.envs.spec import QUERY_SPEC
from alenv.envs.vector_validation import expand_seeds, parse_reset_mask, validate_actions
from alenv.errors import validate_integer
from alenv.query.config import QueryEnvConfig
from alenv.query.env import ImageQueryEnv
from alenv.query.episode import evaluate_episodes
from alenv.query.image_episode import ImageQueryEpisode
from alenv.query.problem import QueryProblem
from alenv.utils.arrays import ScratchBuffer


class ImageQueryVectorEnv(VectorEnv):
    """Runs `num_envs` image-query episodes. The other arguments are those of `ImageQueryEnv`.

    Each environment behaves exactly like an `ImageQueryEnv` with the same seed. Their models are
    evaluated together, so that several share one pass over a test set. The step after the end of
    an episode starts the next episode and ignores that environment's action.

    Attributes:
        config: The validated arguments.
        active_episodes: The current episode of each environment, or an empty list before the first
            reset. Episodes can read hidden labels, so agents must not receive them.
    """

    metadata = ImageQueryEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    kind = QUERY_SPEC.name

    def __init__(
        self,
        num_envs: int = 1,
        task: Any = "sim-course",
        budget: int = QUERY_SPEC.default_budget,
        batch: int = EnvSettings.batch,
        learner: Any = None,
        reward: str = "gain",
        render_mode: str | None = None,
        examples: int = EnvSettings.examples,
        metric: str = QUERY_SPEC.default_metric,
    ) -> None:
        self.num_envs, self.render_mode = validate_integer("num_envs", num_envs), render_mode
        self.config = QueryEnvConfig(task, budget, batch, learner, reward, examples, metric)
        first_task = self.config.tasks[0]
        self.single_action_space, self.single_observation_space = self.config.spaces[first_task]
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.active_episodes: list[ImageQueryEpisode] = []
        self._rngs = [np_random()[0] for _ in range(num_envs)]
        self._scratch = ScratchBuffer()

    def get_problem(self, access: str, index: int = 0) -> QueryProblem:
        """Return the problem of environment `index`, with the data that `access` permits."""
        return self._require_episodes()[index].get_problem(access)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Start new episodes.

        Args:
            seed: An integer n for the seeds n, n + 1, ..., or a seed or None for each environment.
            options: With `{"reset_mask": mask}`, only the environments in `mask` are reset.

        Returns:
            The batched observation and `info`.

        Raises:
            AlenvError: If `seed` or the mask is invalid.
            gymnasium.error.ResetNeeded: If the first reset excludes an environment.
        """
        mask, seeds = parse_reset_mask(options, self.num_envs), expand_seeds(seed, self.num_envs)
        episodes = dict(enumerate(self.active_episodes if mask.all() else self._require_episodes()))
        for index in np.flatnonzero(mask).tolist():
            if seeds[index] is not None:
                self._rngs[index] = np_random(seeds[index])[0]
            episodes[index] = self.config.start_episode(self._rngs[index])
        self.active_episodes = list(episodes.values())
        return self._build_observation(), self._build_info(mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Apply `actions`, of shape [envs].

        Returns:
            The batched observation, rewards, `terminated`, `truncated` (all False) and `info`.

        Raises:
            AlenvError: If an action is not in its action space.
            gymnasium.error.ResetNeeded: Before the first reset.
        """
        episodes = self._require_episodes()
        action_counts = np.array([len(episode.frames) for episode in episodes])
        valid_actions = validate_actions(actions, action_counts)
        previous_scores = np.array([episode.score for episode in episodes])
        for index, action in enumerate(valid_actions.tolist()):
            if episodes[index].is_terminated:
                episodes[index] = self.config.start_episode(self._rngs[index])
            else:
                episodes[index].step(action)
        info = self._build_info(True)
        steps = np.array([episode.step_count for episode in episodes])
        rewards = self.config.reward_function(steps, previous_scores, info["score"])
        rewards = np.where(steps > 0, rewards, 0.0)
        terminated = np.array([episode.is_terminated for episode in episodes])
        return self._build_observation(), rewards, terminated, np.zeros(self.num_envs, bool), info

    def action_masks(self) -> np.ndarray:
        """Return the boolean mask of legal actions, of shape [envs, actions]."""
        return np.array([episode.state.mask for episode in self._require_episodes()], bool)

    def render(self) -> Any:
        """Return an RGB image of each episode, or None if `render_mode` is None."""
        if self.render_mode is None:
            return None
        from alenv.query.rendering import render_episode

        return tuple(render_episode(episode, None) for episode in self._require_episodes())

    def _require_episodes(self) -> list[ImageQueryEpisode]:
        if not self.active_episodes:
            raise error.ResetNeeded("No episode is running. Call reset() without a reset_mask.")
        return self.active_episodes

    def _build_observation(self) -> dict[str, Any]:
        """Stack the observations, or collect them in lists if the tasks differ in shape."""
        rows = [episode.state.build_observation() for episode in self.active_episodes]
        combine = list if self.config.has_mixed_shapes else np.stack
        return {key: combine([row[key] for row in rows]) for key in rows[0]}

    def _build_info(self, is_present: np.ndarray | bool) -> dict[str, Any]:
        """Stack the `info` dicts, and add Gymnasium's `_key` presence mask for each key."""
        evaluate_episodes(self.active_episodes, self._scratch)
        rows = [episode.build_info() for episode in self.active_episodes]
        info = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        return info | {f"_{key}": np.full(self.num_envs, is_present) for key in info}
