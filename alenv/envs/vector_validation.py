"""Validation of the arguments of vector environments and their wrappers."""

from typing import Any

import numpy as np

from alenv.errors import AlenvError, validate_integer


def parse_reset_mask(options: dict[str, Any] | None, env_count: int) -> np.ndarray:
    """Return the mask of the environments to reset.

    Args:
        options: The `options` argument of `reset`. Without a "reset_mask" key, all are reset.
        env_count: The number of environments.

    Returns:
        A boolean array of shape [envs].

    Raises:
        AlenvError: If the mask has another type or shape.
    """
    mask = np.asarray((options or {}).get("reset_mask", np.ones(env_count, bool)))
    if mask.dtype != bool or mask.shape != (env_count,):
        raise AlenvError(f"reset_mask must be {env_count} booleans, got {mask!r:.80}.")
    return mask


def expand_seeds(seed: Any, env_count: int) -> list[int | None]:
    """Return a seed or None for each environment.

    Args:
        seed: None, a sequence with an entry for each environment, or an integer n, which expands
            to n, n + 1, ... as in Gymnasium.
        env_count: The number of environments.

    Raises:
        AlenvError: If a seed is not a non-negative integer, or the sequence has another length.
    """
    if seed is None:
        return [None] * env_count
    if np.ndim(seed) == 0:
        return [validate_integer("seed", seed, 0) + index for index in range(env_count)]
    if len(seed) != env_count:
        raise AlenvError(
            f"seed must be one integer or a list of {env_count}, got a list of {len(seed)}."
        )
    return [None if value is None else validate_integer("seed", value, 0) for value in seed]


def validate_actions(actions: Any, action_counts: np.ndarray) -> np.ndarray:
    """Convert the actions of a vector environment to an int64 array.

    Args:
        actions: An integer for each environment.
        action_counts: The size of each environment's action space, of shape [envs].

    Returns:
        The actions, of shape [envs].

    Raises:
        AlenvError: If `actions` has another type or shape, or an action is out of range.
    """
    array = np.asarray(actions)
    has_valid_type = array.dtype.kind in "iu" and array.shape == action_counts.shape
    if not has_valid_type or array.min() < 0 or (array >= action_counts).any():
        raise AlenvError(
            f"actions must be {len(action_counts)} integers from 0 to {action_counts.max() - 1}, "
            f"got {actions!r:.80}."
        )
    return array.astype(np.int64)
