"""Action validation, rewards and spaces that all environments share."""

import operator
from typing import Any

import numpy as np
from gymnasium import spaces

from alenv.envs.settings import EnvSettings
from alenv.errors import AlenvError, validate_choice


def validate_action(action: Any, action_count: int) -> int:
    """Convert an action to a Python integer.

    Args:
        action: A Python or NumPy integer, or a 0-d integer array. Booleans are invalid.
        action_count: The size of the action space.

    Returns:
        The action, from 0 to `action_count - 1`.

    Raises:
        AlenvError: If `action` has another type or is out of range.
    """
    try:
        index = -1 if isinstance(action, bool | np.bool_) else operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < action_count:
        raise AlenvError(
            f"action must be an integer from 0 to {action_count - 1}, got {action!r:.80}."
        )
    return index


class RewardFunction:
    """Computes the reward of a step from the scores before and after it.

    Args:
        name: "gain" for the change in score, or "mean" for rewards that sum to the mean score by
            which agents are ranked.
        budget: The number of steps in an episode.
        batch: The number of picks after which their labels are revealed.

    Raises:
        AlenvError: If `name` is unknown.
    """

    def __init__(self, name: str, budget: int, batch: int = 1) -> None:
        self._is_gain = validate_choice("reward", name, ("gain", "mean")) == "gain"
        scored_steps = EnvSettings(budget, batch).get_scored_steps()
        self._step_weights = np.bincount(scored_steps, minlength=budget + 1) / len(scored_steps)

    def __call__(self, step: Any, previous_score: Any, score: Any) -> Any:
        """Return the reward of the 1-based `step`. Arguments are scalars or of shape [envs]."""
        return score - previous_score if self._is_gain else score * self._step_weights[step]


def make_finite_box(*shape: int) -> spaces.Box:
    """Return the space of all finite float32 arrays of `shape`."""
    maximum = float(np.finfo(np.float32).max)
    return spaces.Box(-maximum, maximum, shape, np.float32)
