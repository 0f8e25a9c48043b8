"""Validation of the arguments of a query environment, and creation of episodes from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from alenv.envs.common import RewardFunction, make_finite_box
from alenv.envs.settings import EnvSettings
from alenv.envs.spec import QUERY_SPEC, EnvSpec
from alenv.errors import AlenvError, validate_choice, validate_integer
from alenv.query.episode import Episode
from alenv.query.image_episode import ImageQueryEpisode
from alenv.query.learners import resolve_query_learner
from alenv.query.observation import make_observation_space
from alenv.tasks.loading import resolve_task_list
from alenv.tasks.query_task import QueryTask


class PoolEnvConfig(ABC):
    """The validated arguments that image query and region query share.

    Args:
        spec: The environment.
        tasks: The tasks from which each episode draws one.
        settings: Validated settings.
        learner: A learner as `resolve_query_learner` accepts it.
        metric: The metric that `info["score"]` and the reward follow.

    Attributes:
        episode_class: The type of the episodes.
        spaces: The action space and the observation space of each task.
        has_mixed_shapes: Whether the spaces differ between tasks.
        allows_mixed_shapes: Set by a wrapper whose own spaces do not depend on the task.

    Raises:
        AlenvError: If an argument is invalid.
        Unfit: If the learner is for another environment.
    """

    episode_class: Callable[..., Episode]

    def __init__(
        self, spec: EnvSpec, tasks: list[Any], settings: EnvSettings, learner: Any, metric: str
    ) -> None:
        self.tasks, self.settings = tasks, settings
        self.metric = validate_choice("metric", metric, spec.metric_names)
        self._learners = {
            task: resolve_query_learner(learner, task.learner, spec.name) for task in tasks
        }
        self.spaces = {task: self._make_spaces(task) for task in tasks}
        self.has_mixed_shapes = any(
            self.spaces[task] != self.spaces[tasks[0]] for task in tasks[1:]
        )
        self.allows_mixed_shapes = False

    def start_episode(self, rng: np.random.Generator) -> Any:
        """Draw a task and a pool with `rng`, and return the new episode.

        Raises:
            AlenvError: If the tasks differ in shape and `allows_mixed_shapes` is False.
        """
        if self.has_mixed_shapes and not self.allows_mixed_shapes:
            shapes = sorted(
                {(task.pool_size, *task.pool_features.shape[1:]) for task in self.tasks}
            )
            raise AlenvError(
                f"task must list tasks with the same shape and input count, got pools of {shapes}. "
                "Wrap the environment in Candidates to mix shapes."
            )
        task = self.tasks[rng.integers(len(self.tasks)) if len(self.tasks) > 1 else 0]
        return self.episode_class(task, self._learners[task], self.settings, self.metric, rng)

    @abstractmethod
    def compute_reward(self, episode: Any, previous_score: float) -> float:
        """Return the reward of the last step of `episode`."""

    @abstractmethod
    def _make_spaces(self, task: Any) -> tuple[spaces.Discrete, spaces.Dict]:
        """Return the action space and the observation space of `task`."""


class QueryEnvConfig(PoolEnvConfig):
    """The validated arguments of `ImageQueryEnv` or its vector form, which documents them.

    Attributes:
        reward_function: Computes the reward of a step.

    Raises:
        AlenvError: If an argument is invalid, or `budget + examples` exceeds the size of a pool.
        Unfit: If a task or the learner is for another environment.
    """

    episode_class = ImageQueryEpisode

    def __init__(
        self,
        task: Any,
        budget: int,
        batch: int,
        learner: Any,
        reward: str,
        examples: int,
        metric: str,
    ) -> None:
        settings = EnvSettings(
            budget=validate_integer("budget", budget),
            batch=validate_integer("batch", batch),
            examples=validate_integer("examples", examples, 0),
        )
        tasks = resolve_task_list(task, QUERY_SPEC.name, lambda _: None)
        super().__init__(QUERY_SPEC, tasks, settings, learner, metric)
        self.reward_function = RewardFunction(reward, budget, batch)

    def compute_reward(self, episode: Episode, previous_score: float) -> float:
        """Return the reward of the last step of `episode`."""
        return self.reward_function(episode.step_count, previous_score, episode.score)

    def _make_spaces(self, task: QueryTask) -> tuple[spaces.Discrete, spaces.Dict]:
        budget, examples = self.settings.budget, self.settings.examples
        image_count, (_, patch_count, feature_count) = task.pool_size, task.pool_features.shape
        if examples + budget > image_count:
            requested = f"budget={budget}" + (f" plus examples={examples}" if examples else "")
            raise AlenvError(f"{requested} must not exceed the pool's {image_count} images.")
        input_count = self._learners[task].scaling_rule.count_inputs(feature_count)
        label_shape = (examples + budget, patch_count)
        summary = make_finite_box(image_count, input_count)
        return spaces.Discrete(image_count), make_observation_space(
            image_count, label_shape, task.label_schema, summary=summary
        )
