"""Wrappers that give a policy a fixed number of candidates, so it transfers between problems."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from alenv.agent import Observation
from alenv.envs.common import validate_action
from alenv.envs.vector_validation import expand_seeds, parse_reset_mask, validate_actions
from alenv.errors import AlenvError, validate_integer
from alenv.rl.candidate_table import NO_ACTION, ActionStatistics, build_candidate_table
from alenv.rl.fixation_statistics import FixationStatistics, FixationStatisticsCache
from alenv.rl.query_statistics import QueryStatistics, QueryStatisticsCache
from alenv.rl.region_statistics import RegionStatistics, RegionStatisticsCache

_CANDIDATE_STREAM = 2  # separates the wrapper's random stream from the environment's and an agent's
_STATISTICS_CLASSES: dict[str, Any] = {
    "query": QueryStatistics,
    "region": RegionStatistics,
    "fixation": FixationStatistics,
}
_CACHE_CLASSES: dict[str, Any] = {
    "query": QueryStatisticsCache,
    "region": RegionStatisticsCache,
    "fixation": FixationStatisticsCache,
}


class Candidates(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Replaces the actions of an alenv environment by a table of candidates.

    The observation has shape [count, statistics] and values from 0 to 1, and the action is a row
    index. `action_masks()` marks the rows in use; an unused row consumes the step. `info["action"]`
    is the environment's action for that row. In fixation with a `cost`, the last row stops.

    The statistics use no hidden label; those for fixation use the prior's labels. Under this
    wrapper, the query or region tasks of one environment can have different shapes.

    Args:
        env: The environment, with its original observations.
        count: The number of rows, at least 2.

    Raises:
        AlenvError: If `count` is invalid, or another wrapper has changed the observation space.
    """

    def __init__(self, env: gym.Env, count: int = 16) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, count=count)
        super().__init__(env)
        self._state = _CandidateState(env, 1, count)
        self.action_space = self._state.action_space
        self.observation_space = self._state.observation_space

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset the environment, and return the first table. `seed` also seeds the candidates."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._state.set_seed(0, seed)
        return self._state.update_table(0, observation), info

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        """Step the environment with the candidate in row `action`."""
        row = validate_action(action, self._state.row_count)
        env_action = int(self._state.env_actions[0, row])
        observation, reward, terminated, truncated, info = self.env.step(env_action)
        table = self._state.update_table(0, observation)
        return table, reward, terminated, truncated, info | {"action": env_action}

    def action_masks(self) -> np.ndarray:
        """Return a boolean mask of the rows in use, of shape [count]."""
        return self._state.masks[0].copy()


class VectorCandidates(gym.vector.VectorWrapper):
    """`Candidates` for a native vector environment. Every array has a leading environment axis.

    Args:
        envs: A native query or fixation vector environment, with its original observations.
        count: The number of rows, at least 2.

    Raises:
        AlenvError: If `envs` is one of Gymnasium's generic vector environments, or as `Candidates`.
    """

    def __init__(self, envs: gym.vector.VectorEnv, count: int = 16) -> None:
        super().__init__(envs)
        if not hasattr(envs.unwrapped, "kind"):  # `envs` can be any library's vector environment
            raise AlenvError(
                f"envs is a {type(envs.unwrapped).__name__}; expected a native vector environment. "
                "For others, pass wrappers=[Candidates] to make_vec."
            )
        self._state = _CandidateState(envs, self.num_envs, count)
        self.single_action_space = self._state.action_space
        self.single_observation_space = self._state.observation_space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset all environments, or those in `options["reset_mask"]`, and return all tables."""
        env_indices = np.flatnonzero(parse_reset_mask(options, self.num_envs)).tolist()
        observations, info = self.env.reset(seed=seed, options=options)
        seeds = expand_seeds(seed, self.num_envs)
        for env_index in env_indices:
            self._state.set_seed(env_index, seeds[env_index])
        return self._state.update_tables(env_indices, observations), info

    def step(self, actions: Any) -> tuple[np.ndarray, Any, Any, Any, dict[str, Any]]:
        """Step each environment with the candidate in its row of `actions`, of shape [envs]."""
        rows = validate_actions(actions, np.full(self.num_envs, self._state.row_count))
        env_actions = self._state.env_actions[np.arange(self.num_envs), rows]
        observations, rewards, terminated, truncated, info = self.env.step(env_actions)
        info = info | {"action": env_actions, "_action": np.ones(self.num_envs, bool)}
        tables = self._state.update_tables(range(self.num_envs), observations)
        return tables, rewards, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """Return a boolean mask of the rows in use, of shape [envs, count]."""
        return self._state.masks.copy()


class Shortlist:
    """Computes the table of `Candidates` inside an agent, to run a policy that was trained on it.

    Args:
        problem: A query or region problem, or a fixation problem with the access level "prior".
        rng: The source of the random candidates, of their order and of tie-breaking.
        count: The number of rows.
    """

    def __init__(self, problem: Any, rng: np.random.Generator, count: int = 16) -> None:
        self._statistics: ActionStatistics = _STATISTICS_CLASSES[problem.kind](problem, rng)
        self._rng, self._row_count = rng, count

    def __call__(self, observation: Observation) -> tuple[np.ndarray, np.ndarray]:
        """Select the candidates for one step.

        Args:
            observation: The observation that the agent received.

        Returns:
            The action of each row, of shape [count] and -1 where a row is unused; and the float32
            table, of shape [count, statistics].
        """
        return build_candidate_table(self._statistics, observation, self._row_count, self._rng)


class _StatisticsCache(Protocol):
    """Holds the statistics of each environment's current problem."""

    def get_statistics(self, env_index: int, rng: np.random.Generator) -> ActionStatistics:
        """Return the statistics of one environment, creating them with `rng` if necessary."""

    def prepare_batch(self, statistics: Iterable[Any]) -> None:
        """Do the work that several environments share, before their statistics are called."""

    def clear_entries(self) -> None:
        """Discard the entries that depend on an earlier seed."""


class _CandidateState:
    """The current candidates of each of the `env_count` environments in `env`."""

    def __init__(self, env: Any, env_count: int, row_count: int) -> None:
        base_env = env.unwrapped
        self.row_count = validate_integer("count", row_count, 2)
        if env.observation_space != base_env.observation_space:
            raise AlenvError(
                f"env is a {type(env).__name__} with a changed observation space; expected the "
                "original observations. Apply Candidates before other wrappers."
            )
        statistics_class = _STATISTICS_CLASSES[base_env.kind]
        shape = (row_count, statistics_class.column_count + statistics_class.context_size)
        self.action_space: gym.Space = gym.spaces.Discrete(row_count)
        self.observation_space = gym.spaces.Box(0, 1, shape, np.float32)
        self.masks = np.zeros((env_count, row_count), bool)
        self.env_actions = np.zeros((env_count, row_count), int)
        self._tables = np.zeros((env_count, *shape), np.float32)
        self._rngs = [np.random.default_rng() for _ in range(env_count)]
        self._cache: _StatisticsCache = _CACHE_CLASSES[base_env.kind](base_env)

    def set_seed(self, env_index: int, seed: int | None) -> None:
        if seed is not None:
            self._rngs[env_index] = np.random.default_rng([seed, _CANDIDATE_STREAM])
            self._cache.clear_entries()

    def update_table(self, env_index: int, observation: Observation) -> np.ndarray:
        """Select new candidates for one environment, and return its table."""
        rng = self._rngs[env_index]
        statistics = self._cache.get_statistics(env_index, rng)
        actions, table = build_candidate_table(statistics, observation, self.row_count, rng)
        self._tables[env_index], self.masks[env_index] = table, actions != NO_ACTION
        illegal_action = observation["action_mask"].argmin()  # makes an unused row a no-op step
        self.env_actions[env_index] = np.where(self.masks[env_index], actions, illegal_action)
        return table

    def update_tables(self, env_indices: Sequence[int], observations: Any) -> np.ndarray:
        """Select new candidates for `env_indices`, and return the tables of all environments."""
        self._cache.prepare_batch(
            self._cache.get_statistics(index, self._rngs[index]) for index in env_indices
        )
        for index in env_indices:
            self.update_table(index, {key: values[index] for key, values in observations.items()})
        return self._tables.copy()
