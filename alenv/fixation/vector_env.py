"""The vectorized fixation environment, which `gymnasium.make_vec` creates."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import error
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from alenv.envs.vector_validation import expand_seeds, parse_reset_mask, validate_actions
from alenv.errors import AlenvError, validate_integer
from alenv.fixation.env import FixationEnv
from alenv.fixation.folds import FoldSampler
from alenv.fixation.problem import FixationProblem
from alenv.fixation.state import INACTIVE, OUT_OF_REACH, REPEATED, FixationBatchState


class FixationVectorEnv(VectorEnv):
    """Run `num_envs` episodes with the dynamics of `FixationEnv`.

    `reset(seed=n)` samples one set of folds and distributes its scenes over all environments. This
    mode is the fastest, because the environments share each fold's classifier. With a list of
    seeds, each environment has its own folds and behaves exactly like a `FixationEnv` with its
    seed.

    Episodes can terminate at different steps. The step after a termination starts the next episode
    and ignores that environment's action.

    Args:
        num_envs: The number of environments.
        task: See `FixationEnv`.
        budget: See `FixationEnv`.
        learner: See `FixationEnv`.
        reach: See `FixationEnv`.
        reward: See `FixationEnv`.
        render_mode: See `FixationEnv`.
        cost: See `FixationEnv`.

    Attributes:
        state: The state of all episodes.
    """

    metadata = FixationEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    kind = "fixation"

    def __init__(
        self,
        num_envs: int = 1,
        task: Any = "digits",
        budget: int = 4,
        learner: Any = None,
        reach: int | None = None,
        reward: str = "gain",
        render_mode: str | None = None,
        cost: float | None = None,
    ) -> None:
        self.num_envs, self.render_mode = validate_integer("num_envs", num_envs), render_mode
        self.state = FixationBatchState(num_envs, task, budget, learner, reach, reward, cost)
        self.single_action_space = self.state.action_space
        self.single_observation_space = self.state.observation_space
        self.action_space: Any = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._samplers = np.full(num_envs, None)

    @property
    def problems(self) -> list[FixationProblem]:
        """The problem of each environment. Environments on the same fold share one object."""
        return [fold.problem for fold in self.state.folds]

    @property
    def problem(self) -> FixationProblem:
        """The problem shared by all environments. Raises `AlenvError` if their folds differ."""
        if (fold_count := len(set(self.state.folds))) > 1:
            raise AlenvError(
                f"`problem` requires one shared fold, but the environments are on {fold_count} "
                "different folds. Use `problems`."
            )
        return self.state.folds[0].problem

    def get_problem(self, access: str, index: int = 0) -> FixationProblem:
        """Return environment `index`'s problem with the labels that the `access` level permits."""
        return self.state.folds[index].get_problem(access)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Start an episode in all environments, or in a subset.

        Args:
            seed: One seed for shared folds, or a seed for each environment. None keeps the
                current folds.
            options: `{"reset_mask": mask}` resets only the environments where `mask`, a boolean
                array of shape [num_envs], is True.

        Returns:
            The batched observations and info dict.

        Raises:
            AlenvError: If `seed` or the reset mask is invalid.
            ResetNeeded: If the first reset excludes an environment.
        """
        reset_mask = parse_reset_mask(options, self.num_envs)
        if not reset_mask.all():
            self._require_started()
        self._reset_samplers(seed, reset_mask)
        self._start_episodes(np.flatnonzero(reset_mask))
        outcomes = np.full(self.num_envs, INACTIVE)
        return self.state.get_observation(np.s_[:]), self._build_info(outcomes, reset_mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Apply one action in each running episode, and restart the terminated episodes.

        Args:
            actions: Integers of shape [num_envs].

        Returns:
            The batched observations, rewards, `terminated`, `truncated` and info dict.

        Raises:
            AlenvError: If `actions` is not in `action_space`.
            ResetNeeded: If `reset` has not been called.
        """
        self._require_started()
        state, autoreset_indices = self.state, np.flatnonzero(self.state.terminated)
        if len(autoreset_indices) == self.num_envs:
            rewards, outcomes = np.zeros(self.num_envs), np.full(self.num_envs, INACTIVE)
        else:
            actions = validate_actions(actions, self.action_space.nvec)
            rewards, outcomes = state.apply_actions(actions)
            rewards[autoreset_indices] = 0
        self._start_episodes(autoreset_indices)
        info, truncated = self._build_info(outcomes, True), np.zeros(self.num_envs, bool)
        return state.get_observation(np.s_[:]), rewards, state.terminated.copy(), truncated, info

    def action_masks(self) -> np.ndarray:
        """Return the boolean action masks of shape [num_envs, actions]."""
        return self.state.observations["action_mask"].astype(bool)

    def render(self) -> Any:
        """Return a tuple of one RGB image per environment, or None if `render_mode` is None."""
        if not self.render_mode:
            return None
        return tuple(map(self.state.render_episode, range(self.num_envs)))

    def _reset_samplers(self, seed: Any, reset_mask: np.ndarray) -> None:
        """Sample new folds for the environments in `reset_mask` that have a seed or no sampler."""
        if seed is not None and np.ndim(seed) == 0:
            super().reset(seed=validate_integer("seed", seed, 0))
            self._samplers[reset_mask] = self.state.create_sampler(self.np_random)
        else:
            for env_index, env_seed in enumerate(expand_seeds(seed, self.num_envs)):
                if reset_mask[env_index] and env_seed is not None:
                    self._samplers[env_index] = self.state.create_sampler(np_random(env_seed)[0])
        if unseeded := [index for index, sampler in enumerate(self._samplers) if sampler is None]:
            self._samplers[unseeded] = self.state.create_sampler(self.np_random)

    def _start_episodes(self, env_indices: np.ndarray) -> None:
        indices_by_sampler: dict[FoldSampler, list[int]] = defaultdict(list)
        for env_index, sampler in zip(env_indices.tolist(), self._samplers[env_indices]):
            indices_by_sampler[sampler].append(env_index)
        for sampler, sampler_env_indices in indices_by_sampler.items():
            self.state.start_episodes(np.array(sampler_env_indices), sampler)

    def _require_started(self) -> None:
        if self.state.folds[-1] is None:
            raise error.ResetNeeded("No episode is running. Call reset() without a reset_mask.")

    def _build_info(self, outcomes: np.ndarray, info_mask: np.ndarray | bool) -> dict[str, Any]:
        """Build the info dict, with Gymnasium's `_key` masks set to `info_mask`."""
        info = {
            "score": self.state.scores.copy(),
            "accuracy": self.state.accuracies.copy(),
            "repeated": outcomes == REPEATED,
            "out_of_reach": outcomes == OUT_OF_REACH,
        }
        return info | {f"_{key}": np.full(self.num_envs, info_mask) for key in info}
