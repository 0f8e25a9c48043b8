"""The single fixation environment, `alenv/Fixation-v0`."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from alenv.envs.common import validate_action
from alenv.fixation.folds import Fold, FoldSampler
from alenv.fixation.problem import FixationProblem
from alenv.fixation.state import OUT_OF_REACH, REPEATED, FixationBatchState
from alenv.tasks.fixation_task import FixationTask

_SINGLE_ENV_INDICES = np.array([0])
_STOP_ACTION_ID = -1  # independent of the grid size


class FixationEnv(gym.Env):
    """Reveal one cell of a scene per step; a classifier predicts the class from the revealed cells.

    **Action**: a cell index in row-major order. An action outside the mask consumes the step,
    reveals nothing and sets `info["repeated"]` or `info["out_of_reach"]`. With `cost`, one more
    action, the last, stops the episode. It has no cost and always terminates, but the mask
    includes it only after a cell is revealed, because the classifier has no prediction before.

    **Observation**: a dict of

    - `features` [cells, features]: the features of the revealed cells, and zero elsewhere
    - `action_mask` [actions]: 1 where the cell is unrevealed and within `reach`
    - `path` [budget]: the revealed cells in order, padded with -1
    - `glance` [cells, 8, 8], in a search task: low-resolution grayscale pixels, from 0 to 1

    The training scenes are in `problem`, which is constant within a fold.

    **Reward**: the change in `info["score"]`. The score is `info["accuracy"]`, which is 1 while
    the scene is classified correctly and 0 otherwise, minus `cost` for each revealed cell.

    **Termination**: after `budget` steps, or on the stop action.

    `reset(seed=...)` samples the scenes, splits them into ten folds and starts the first scene.
    Each `reset()` starts the next scene; after `episode_count` episodes, the cycle repeats.

    Args:
        task: A task name, a `FixationTask`, or a list of tasks of equal shape, used in sequence.
        budget: The maximum number of steps in an episode.
        learner: A learner name or a scikit-learn classifier. None selects the task's default.
        reach: The maximum number of rows and columns between consecutive cells, or None for no
            limit. If no unrevealed cell is within reach, every unrevealed cell is legal.
        reward: "gain", or "mean" to make the return equal the ranking metric, which is the mean
            score over the whole budget. With `cost`, the ranking metric is the final score, so
            both values give the same reward.
        render_mode: "rgb_array" to enable `render`.
        cost: The accuracy subtracted for each revealed cell, from 0 to 1. None omits the stop
            action.

    Attributes:
        state: The episode state, as a batch of size 1.
        action_ids: The id that a record stores for each action, of shape [actions]: the cell
            index, or -1 for the stop action.

    Raises:
        AlenvError: If an argument is invalid.
        Unfit: If `learner` does not support `task`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012
    kind = "fixation"

    def __init__(
        self,
        task: str | FixationTask | Sequence[str | FixationTask] = "digits",
        budget: int = 4,
        learner: Any = None,
        reach: int | None = None,
        reward: str = "gain",
        render_mode: str | None = None,
        cost: float | None = None,
    ) -> None:
        self.state = FixationBatchState(1, task, budget, learner, reach, reward, cost)
        self.budget, self.cost, self.render_mode = budget, cost, render_mode
        self.action_space = self.state.action_space
        self.observation_space = self.state.observation_space
        self.action_ids = np.arange(self.state.action_space.n)
        if cost is not None:
            self.action_ids[-1] = _STOP_ACTION_ID
        self._sampler: FoldSampler | None = None
        self._heatmap: np.ndarray | None = None

    @property
    def folds(self) -> list[Fold]:
        """The folds of the current seed. Raises `ResetNeeded` before the first `reset`."""
        if self._sampler is None:
            raise gym.error.ResetNeeded("The folds have not been sampled. Call reset() first.")
        return self._sampler.folds

    @property
    def fold(self) -> Fold:
        """The fold of the current scene."""
        return self.state.folds[0] or self.folds[0]

    @property
    def episode_count(self) -> int:
        """The number of episodes that cover each scene of the current seed once."""
        return sum(len(fold.test_indices) for fold in self.folds)

    @property
    def problem(self) -> FixationProblem:
        """The problem of the current fold, without labels."""
        return self.fold.problem

    @property
    def scene_index(self) -> int:
        """The index of the current scene in its task."""
        return int(self.state.scene_indices[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Start an episode on the next scene.

        Args:
            seed: If not None, sample new folds with this seed and start at their first scene.
            options: Unused.

        Returns:
            The observation and the info dict.
        """
        super().reset(seed=seed)
        if seed is not None or self._sampler is None:
            self._sampler = self.state.create_sampler(self.np_random)
        self.state.start_episodes(_SINGLE_ENV_INDICES, self._sampler)
        self._heatmap = None
        return self.state.get_observation(0), self._build_info(None)

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        """Reveal a cell, or stop the episode.

        Args:
            action: An integer in `action_space`.

        Returns:
            The observation, the reward, `terminated`, `truncated` (always False) and the info dict.

        Raises:
            AlenvError: If `action` is not in `action_space`.
            ResetNeeded: If no episode is running.
        """
        state, action_index = self.state, validate_action(action, len(self.action_ids))
        if state.terminated.item():
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        rewards, outcomes = state.apply_actions(np.array([action_index]))
        self._heatmap, info = None, self._build_info(outcomes.item())
        return state.get_observation(0), rewards.item(), state.terminated.item(), False, info

    def action_masks(self) -> np.ndarray:
        """Return the boolean action mask of shape [actions], as sb3-contrib requires."""
        return self.state.observations["action_mask"][0].astype(bool)

    def get_problem(self, access: str) -> FixationProblem:
        """Return the current fold's problem with the labels that the `access` level permits."""
        return self.fold.get_problem(access)

    def reference(self) -> dict[str, float]:
        """Return `{"accuracy": ...}` over the current seed's scenes with all cells revealed."""
        is_correct = np.concatenate([fold.evaluate_full_scenes() for fold in self.folds])
        return {"accuracy": float(is_correct.mean())}

    def show(self, cell_scores: np.ndarray) -> None:
        """Add a heatmap to the output of `render` until the next step or reset.

        Args:
            cell_scores: Scores of shape [cells] or [rows, columns].
        """
        self._heatmap = np.reshape(cell_scores, self.problem.grid)

    def render(self) -> Any:
        """Return an RGB image of shape [384, 672, 3], or None if `render_mode` is None."""
        return self.state.render_episode(0, self._heatmap) if self.render_mode else None

    def _build_info(self, outcome: int | None) -> dict[str, Any]:
        return {
            "score": self.state.scores.item(),
            "accuracy": self.state.accuracies.item(),
            "repeated": outcome == REPEATED,
            "out_of_reach": outcome == OUT_OF_REACH,
        }
