"""The Gymnasium interface that image query and region query share."""

from typing import Any

import gymnasium as gym
import numpy as np

from alenv.envs.common import validate_action
from alenv.envs.spec import ENV_SPECS
from alenv.query.config import PoolEnvConfig
from alenv.query.problem import QueryProblem


class PoolEnv(gym.Env):
    """Runs the episodes that a config creates.

    Args:
        config: The validated arguments.
        render_mode: None or "rgb_array".

    Attributes:
        settings: The settings, with their defaults resolved.
        task: The task of the current episode.
        active_episodes: The current episode as a list, as in a vector environment. It is empty
            before the first reset.
        episode_count: The number of episodes for each seed.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012
    kind: str
    episode_count = 1

    def __init__(self, config: PoolEnvConfig, render_mode: str | None) -> None:
        self.config, self.settings, self.render_mode = config, config.settings, render_mode
        self.budget, self.batch = self.settings.budget, self.settings.batch
        self.task = config.tasks[0]
        self.action_space, self.observation_space = config.spaces[self.task]
        self.active_episodes: list[Any] = []
        self._heatmap: np.ndarray | None = None

    @property
    def episode(self) -> Any:
        """The current episode. It can read hidden labels, so agents must not receive it."""
        if not self.active_episodes:
            raise gym.error.ResetNeeded("No episode is running. Call reset().")
        return self.active_episodes[0]

    @property
    def frames(self) -> np.ndarray:
        """The task's frame index of each image of the pool, of shape [images]."""
        return self.episode.frames

    @property
    def problem(self) -> QueryProblem:
        """The pool of the current episode, without labels or prompt."""
        return self.episode.problem

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Draw a task and a pool, and return the first observation and `info`."""
        super().reset(seed=seed)
        episode = self.config.start_episode(self.np_random)
        self.active_episodes, self.task, self._heatmap = [episode], episode.task, None
        if self.config.has_mixed_shapes:
            self.action_space, self.observation_space = self.config.spaces[self.task]
        return episode.state.build_observation(), episode.build_info()

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        """Pick `action`.

        Returns:
            The observation, the reward, `terminated`, `truncated` (always False) and `info`.

        Raises:
            AlenvError: If `action` is not in the action space.
            gymnasium.error.ResetNeeded: If no episode is running.
        """
        episode = self.episode
        if episode.is_terminated:
            raise gym.error.ResetNeeded("The episode has ended. Call reset().")
        valid_action, previous_score = (
            validate_action(action, len(episode.state.mask)),
            episode.score,
        )
        episode.step(valid_action)
        self._heatmap = None
        reward = self.config.compute_reward(episode, previous_score)
        observation = episode.state.build_observation()
        return observation, reward, episode.is_terminated, False, episode.build_info()

    def action_masks(self) -> np.ndarray:
        """Return the boolean mask of legal actions, of shape [actions], for MaskablePPO."""
        return self.episode.state.mask.astype(bool)

    def get_problem(self, access: str) -> QueryProblem:
        """Return the problem, with the additional data that the access level `access` permits."""
        return self.episode.get_problem(access)

    def reference(self) -> dict[str, float] | None:
        """Return the metrics with the whole pool labelled, or None if too large."""
        metrics = self.episode.compute_reference()
        return metrics and {name: metrics[name] for name in ENV_SPECS[self.kind].metric_names}

    def show(self, patch_scores: np.ndarray) -> None:
        """Render `patch_scores`, [patches], as a heat map on the last pick's image for one step."""
        self._heatmap = np.reshape(patch_scores, self.task.grid)
