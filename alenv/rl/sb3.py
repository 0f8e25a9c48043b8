"""An adapter from the native vector environments to Stable-Baselines3. Requires the `rl` extra."""

from typing import Any

import gymnasium as gym
import numpy as np

from alenv.errors import import_extra

VecEnv: Any = import_extra("stable_baselines3.common.vec_env", "rl").VecEnv


class SB3VecEnv(VecEnv):
    """Presents a native vector environment as a Stable-Baselines3 `VecEnv`.

    Gymnasium resets an environment on the step after its last, whereas Stable-Baselines3 expects
    the reset on the same step. The adapter therefore resets immediately, through `reset_mask`.

    Args:
        envs: A native query or fixation vector environment, with or without wrappers.
    """

    def __init__(self, envs: gym.vector.VectorEnv) -> None:
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        """Reset all environments, and return their observations."""
        # Stable-Baselines3's seeds are consecutive, and a single seed is faster for fixation.
        observations, info = self.envs.reset(seed=self._seeds[0])
        self.reset_infos = self._split_info(info)
        self._reset_seeds()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        """Store `actions`, of shape [envs], for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """Step all environments, and reset those whose episode ended.

        Returns:
            The observations, rewards, done flags and info dicts. The last observation of an episode
            is in its info dict, as `terminal_observation`.
        """
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        dones, infos = terminated | truncated, self._split_info(info)
        done_indices = np.flatnonzero(dones).tolist()
        for index in done_indices:
            infos[index]["terminal_observation"] = _index_batch(observations, index)
            infos[index]["TimeLimit.truncated"] = bool(truncated[index] and not terminated[index])
        if done_indices:
            observations, info = self.envs.reset(options={"reset_mask": dones.copy()})
            for index in done_indices:
                self.reset_infos[index] = _extract_info(info, index)
        return observations, rewards.astype(np.float32), dones, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """Return an attribute, which all environments share, once for each of `indices`."""
        return [getattr(self._find_owner(attr_name), attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Set an attribute. All environments share it, so `indices` has no effect."""
        setattr(self._find_owner(attr_name), attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list:
        """Call a batched method, such as `action_masks`, and return its rows at `indices`."""
        batch = getattr(self._find_owner(method_name), method_name)(*args, **kwargs)
        return [batch[index] for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """Return False for each of `indices`: a native vector has no per-environment wrappers."""
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Any:
        """Return a rendered frame for each environment."""
        return self.envs.render()

    def close(self) -> None:
        """Close the vector environment."""
        self.envs.close()

    def _find_owner(self, attribute_name: str) -> Any:
        """Return the outermost wrapper that has the attribute, or else the base environment."""
        envs: Any = self.envs
        while not hasattr(envs, attribute_name) and isinstance(envs, gym.vector.VectorWrapper):
            envs = envs.env
        return envs

    def _split_info(self, info: dict[str, Any]) -> list[dict[str, Any]]:
        return [_extract_info(info, index) for index in range(self.num_envs)]


def _extract_info(info: dict[str, Any], index: int) -> dict[str, Any]:
    """Return one environment's info. `info["_key"]` masks the environments that have `key`."""
    keys = [key for key in info if f"_{key}" in info and info[f"_{key}"][index]]
    return {key: _index_batch(info[key], index) for key in keys}


def _index_batch(batch: Any, index: int) -> Any:
    if isinstance(batch, dict):
        return {key: values[index] for key, values in batch.items()}
    return batch[index]
