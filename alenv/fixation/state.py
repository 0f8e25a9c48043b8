"""The state and dynamics of a batch of episodes, shared by the single and vector environments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces

from alenv.config.learners import DEFAULT_LEARNER, create_learner_factory
from alenv.envs.common import RewardFunction, make_finite_box
from alenv.errors import AlenvError, Unfit, validate_integer
from alenv.fixation.detector import Detector
from alenv.fixation.folds import Fold, FoldSampler
from alenv.fixation.learners import Classifier, ScikitClassifier
from alenv.fixation.problem import FixationEnvConfig, compute_cell_positions
from alenv.kernels.jit import compile_kernel
from alenv.tasks.fixation_task import GLANCE_SIZE, FixationTask
from alenv.tasks.loading import resolve_task_list

# The outcome of an action. INACTIVE means that the episode had already terminated.
# REVEALED must be 0, because `_update_episodes` tests the outcomes with `any()`.
REVEALED, REPEATED, OUT_OF_REACH, STOPPED, INACTIVE = range(5)


@dataclass
class _EpisodeGroup:
    """Episodes that started together on one fold, so that one call classifies all their scenes."""

    fold: Fold
    env_indices: np.ndarray
    classifier_state: np.ndarray  # one row per entry of env_indices


class FixationBatchState:
    """The independent episodes of `env_count` environments. Arrays have one row per environment.

    Args:
        env_count: The number of environments.
        task: See `FixationEnv`.
        budget: See `FixationEnv`.
        learner: See `FixationEnv`.
        reach: See `FixationEnv`.
        reward: See `FixationEnv`.
        cost: See `FixationEnv`.

    Attributes:
        tasks: The tasks from which folds are sampled.
        config: The settings that all folds share.
        action_space: The action space of one environment.
        observation_space: The observation space of one environment.
        observations: The batched observation arrays, updated in place.
        folds: The `Fold` of each episode, or None before the first episode.
        scene_indices: The index of each episode's scene in its task.
        predictions: The predicted class indices, or -1 before a cell is revealed.
        step_counts: The number of steps taken in each episode.
        accuracies: 1 where the prediction is correct, otherwise 0.
        scores: The accuracies minus the cost of the revealed cells.
        terminated: True where no episode is running.
    """

    def __init__(
        self,
        env_count: int,
        task: Any,
        budget: int,
        learner: Any,
        reach: int | None,
        reward: str,
        cost: float | None,
    ) -> None:
        self.tasks = resolve_task_list(task, "fixation", _get_task_shape)
        first_task = self.tasks[0]
        _, cell_count, feature_count = first_task.features.shape
        if validate_integer("budget", budget) > cell_count:
            raise AlenvError(f"budget must be at most the task's {cell_count} cells, not {budget}.")
        self.config = FixationEnvConfig(
            budget, _create_classifier_factory(learner, first_task), _validate_cost(cost)
        )
        self._reward_function = RewardFunction(reward, budget)
        if cost is not None:  # the ranking metric is then the final score: the sum of the gains
            self._reward_function = RewardFunction("gain", budget)
        positions = compute_cell_positions(first_task.grid)
        distances = abs(positions[:, None] - positions).max(axis=2)
        max_distance = cell_count if reach is None else validate_integer("reach", reach)
        self._is_reachable = distances <= max_distance

        action_count = cell_count + (cost is not None)
        self._initial_mask = np.arange(action_count) < cell_count
        self.action_space = spaces.Discrete(action_count)
        self.observation_space = spaces.Dict(
            features=make_finite_box(cell_count, feature_count),
            action_mask=spaces.MultiBinary(action_count),
            path=spaces.Box(-1, cell_count - 1, (budget,), np.int64),
        )
        if first_task.is_search:
            glance_shape = (cell_count, GLANCE_SIZE, GLANCE_SIZE)
            self.observation_space["glance"] = spaces.Box(0, 1, glance_shape)
        self.observations = {
            key: np.zeros((env_count, *space.shape), space.dtype)  # type: ignore[misc]
            for key, space in self.observation_space.items()
        }
        self.folds = np.full(env_count, None)
        self.scene_indices, self.predictions, self.step_counts, self._labels = np.zeros(
            (4, env_count), np.int64
        )
        self.accuracies, self.scores = np.zeros((2, env_count))
        self.terminated = np.ones(env_count, bool)
        self._scene_features = np.zeros((env_count, cell_count, feature_count), np.float32)
        self._groups: list[_EpisodeGroup] = []

    def create_sampler(self, rng: np.random.Generator) -> FoldSampler:
        """Sample new folds of `tasks` with `rng`, and return their sampler."""
        return FoldSampler(self.tasks, self.config, rng)

    def start_episodes(self, env_indices: np.ndarray, sampler: FoldSampler) -> None:
        """Start new episodes.

        Args:
            env_indices: The environments to restart, in ascending order.
            sampler: Provides the next scenes.
        """
        fold, scene_indices = sampler.sample_scenes(len(env_indices))
        group = _EpisodeGroup(fold, env_indices, fold.classifier.create_state(len(env_indices)))
        is_full_batch = len(env_indices) == len(self.terminated)
        self._groups = [group] if is_full_batch else [*self._filter_groups(env_indices), group]
        rows = slice(None) if is_full_batch else env_indices  # a slice is faster than an array
        self.folds[rows], self.scene_indices[rows] = fold, scene_indices
        self._scene_features[rows] = fold.task.features[scene_indices]
        self._labels[rows], self.predictions[rows] = fold.task.labels[scene_indices], -1
        self.step_counts[rows] = self.accuracies[rows] = self.scores[rows] = 0
        self.terminated[rows] = False
        self.observations["features"][rows] = 0
        self.observations["action_mask"][rows] = self._initial_mask
        self.observations["path"][rows] = -1
        if "glance" in self.observations:
            self.observations["glance"][rows] = fold.task.get_glances(scene_indices)

    def apply_actions(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Advance every running episode by one step.

        Args:
            actions: Valid action indices of shape [envs]. Terminated episodes ignore theirs.

        Returns:
            The rewards and the outcomes (`REVEALED`, `REPEATED`, ...), each of shape [envs].
        """
        observations = self.observations
        outcomes, cell_features, all_revealed = _update_episodes(
            actions,
            self._scene_features,
            self._is_reachable,
            observations["features"],
            observations["action_mask"],
            observations["path"],
            self.step_counts,
            self.terminated,
        )
        if all_revealed and len(self._groups) == 1:
            group = self._groups[0]
            self.predictions = group.fold.classifier.reveal_cells(
                group.classifier_state, actions, cell_features
            )
        else:
            for group in self._groups:
                has_revealed = outcomes[group.env_indices] == REVEALED
                self._update_predictions(group, actions, cell_features, has_revealed)
        previous_scores = self.scores
        self.accuracies = self.scores = (self.predictions == self._labels).astype(np.float64)
        if self.config.cost:
            revealed_counts = (observations["path"] >= 0).sum(axis=1)
            self.scores = self.accuracies - self.config.cost * revealed_counts
        return self._reward_function(self.step_counts, previous_scores, self.scores), outcomes

    def get_observation(self, env_index: int | slice) -> dict[str, np.ndarray]:
        """Return a copy of one environment's observation, or a batch if `env_index` is a slice."""
        return {key: array[env_index].copy() for key, array in self.observations.items()}

    def render_episode(self, env_index: int, heatmap: np.ndarray | None = None) -> np.ndarray:
        """Render one environment's episode.

        Args:
            env_index: The environment to render.
            heatmap: Optional cell scores of shape [rows, columns].

        Returns:
            An RGB image of shape [384, 672, 3], uint8.
        """
        from alenv.fixation.rendering import render_episode

        return render_episode(
            self.folds[env_index].task,
            int(self.scene_indices[env_index]),
            self.get_observation(env_index),
            self.predictions[env_index],
            heatmap,
        )

    def _update_predictions(
        self,
        group: _EpisodeGroup,
        cells: np.ndarray,
        cell_features: np.ndarray,
        has_revealed: np.ndarray,
    ) -> None:
        """Classify the episodes of `group` that revealed a cell, as marked by `has_revealed`."""
        rows, reveal_cells = group.env_indices[has_revealed], group.fold.classifier.reveal_cells
        if len(rows) == len(group.env_indices):
            state = group.classifier_state
            self.predictions[rows] = reveal_cells(state, cells[rows], cell_features[rows])
        elif len(rows):
            state = group.classifier_state[has_revealed]  # a copy, which must be written back
            self.predictions[rows] = reveal_cells(state, cells[rows], cell_features[rows])
            group.classifier_state[has_revealed] = state

    def _filter_groups(self, excluded_indices: np.ndarray) -> list[_EpisodeGroup]:
        """Return the non-empty groups that remain without the environments `excluded_indices`."""
        is_included = np.ones(len(self.terminated), bool)
        is_included[excluded_indices] = False
        groups = []
        for group in self._groups:
            mask = is_included[group.env_indices]
            if mask.all():
                groups.append(group)
            elif mask.any():
                groups.append(
                    _EpisodeGroup(group.fold, group.env_indices[mask], group.classifier_state[mask])
                )
        return groups


def _create_classifier_factory(learner: Any, task: FixationTask) -> Callable[[], Classifier]:
    """Resolve `learner`. A scikit-learn model classifies scenes, or cells in a search task."""
    is_default = learner is None or (isinstance(learner, str) and learner == DEFAULT_LEARNER)
    make_model = create_learner_factory("fixation", task.learner if is_default else learner)
    model = make_model()
    if not isinstance(model, Classifier):
        return partial(Detector, model) if task.is_search else partial(ScikitClassifier, make_model)
    if model.uses_cell_labels and not task.is_search:
        raise Unfit(
            f"the learner {type(model).__name__} requires a search task, "
            f"but task {task.name!r} has no cell labels"
        )
    return make_model


def _get_task_shape(task: FixationTask) -> tuple[Any, ...]:
    """Return the properties that must be equal for all tasks of one environment."""
    return task.grid, task.features.shape[2], task.is_search


def _validate_cost(cost: Any) -> float | None:
    if cost is None:
        return None
    if isinstance(cost, bool) or not isinstance(cost, Real) or not 0 <= float(cost) <= 1:
        raise AlenvError(f"cost must be a number from 0 to 1 (accuracy per cell), not {cost!r}.")
    return float(cost)


@compile_kernel
def _update_episodes(
    actions: np.ndarray,
    scene_features: np.ndarray,
    is_reachable: np.ndarray,
    observed_features: np.ndarray,
    action_masks: np.ndarray,
    paths: np.ndarray,
    step_counts: np.ndarray,
    terminated: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Apply `actions`, updating the last five arguments in place.

    Returns:
        The outcomes, of shape [envs]; the features of the newly revealed cells, of shape
        [envs, features] and uninitialized for other outcomes; and whether all are `REVEALED`.
    """
    _, cell_count, feature_count = scene_features.shape
    stop_action = cell_count
    outcomes = np.full(len(actions), REVEALED)
    cell_features = np.empty((len(actions), feature_count), scene_features.dtype)
    for row, action in enumerate(actions):
        if terminated[row]:
            outcomes[row] = INACTIVE
            continue
        step_counts[row] += 1
        terminated[row] = step_counts[row] == paths.shape[1] or action == stop_action
        path_length, is_repeated = 0, False
        while paths[row, path_length] >= 0:
            is_repeated |= paths[row, path_length] == action
            path_length += 1
        if not action_masks[row, action]:
            outcomes[row] = REPEATED if is_repeated else OUT_OF_REACH
        elif action == stop_action:
            outcomes[row] = STOPPED
        else:
            paths[row, path_length] = action
            for feature in range(feature_count):
                value = scene_features[row, action, feature]
                cell_features[row, feature] = observed_features[row, action, feature] = value
            _update_action_mask(
                action_masks[row], is_reachable[action], paths[row, : path_length + 1]
            )
    return outcomes, cell_features, not outcomes.any()


@compile_kernel
def _update_action_mask(
    action_mask: np.ndarray, is_reachable: np.ndarray, revealed_cells: np.ndarray
) -> None:
    """Overwrite `action_mask` after a cell is revealed. `is_reachable` is relative to that cell."""
    cell_count = len(is_reachable)
    for action in range(len(action_mask)):
        action_mask[action] = action == cell_count or is_reachable[action]
    for cell in revealed_cells:
        action_mask[cell] = 0
    if not action_mask[:cell_count].any():  # no reachable cell remains: allow all unrevealed cells
        action_mask[:] = 1
        for cell in revealed_cells:
            action_mask[cell] = 0
