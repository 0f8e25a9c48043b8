"""The layout of a query observation. Other modules read `picks` and `labels` through this one.

An observation is a dict of arrays, where `rows` is the maximum number of picks:

- `action_mask`, [actions]: 1 where the action is legal.
- `picks`, [rows]: the actions picked so far in order, padded with `NO_PICK`.
- `labels`, [rows, patches]: the labels of each pick's patches. A label is a class index or the
  ignore index. A row is entirely `PENDING` until it is revealed, and rows are revealed in order.

Image query adds `summary`, and region query adds `costs`.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from alenv.agent import Observation
from alenv.labels import LabelSchema, has_multiple_classes

NO_PICK = -1
PENDING = -2


def make_observation_space(
    action_count: int, label_shape: tuple[int, int], label_schema: LabelSchema, **extra: Any
) -> spaces.Dict:
    """Create the observation space.

    Args:
        action_count: The size of the action space.
        label_shape: The maximum number of picks, and the number of patches that an action labels.
        label_schema: The classes of the task.
        **extra: The spaces of the environment's additional keys.
    """
    max_label = label_schema.class_count - 1
    return spaces.Dict(
        **extra,
        action_mask=spaces.MultiBinary(action_count),
        picks=spaces.Box(NO_PICK, action_count - 1, label_shape[:1], np.int64),
        labels=spaces.Box(PENDING, max_label, label_shape, label_schema.dtype.type),
    )


def pack_observation(
    action_mask: np.ndarray, picks: np.ndarray, labels: np.ndarray, **extra: np.ndarray
) -> dict[str, np.ndarray]:
    """Create an observation from copies of the arrays, so that no two observations share memory."""
    arrays = {"action_mask": action_mask, "picks": picks, "labels": labels, **extra}
    return {key: array.copy() for key, array in arrays.items()}


def get_picks(observation: Observation) -> np.ndarray:
    """Return the actions picked so far, revealed or pending, in order: shape [picks]."""
    return observation["picks"][observation["picks"] != NO_PICK]


def get_pick_labels(observation: Observation) -> np.ndarray:
    """Return the label rows of `get_picks`, including `PENDING` rows: shape [picks, patches]."""
    return observation["labels"][: np.count_nonzero(observation["picks"] != NO_PICK)]


def get_pending_actions(observation: Observation) -> np.ndarray:
    """Return the picked actions whose labels are not revealed yet, in order: shape [pending]."""
    return get_picks(observation)[count_revealed(observation) :]


def count_revealed(observation: Observation) -> int:
    """Count the picks whose labels are revealed."""
    return int(np.count_nonzero(observation["labels"][:, 0] != PENDING))


def get_revealed(observation: Observation) -> tuple[np.ndarray, np.ndarray]:
    """Return the revealed actions, of shape [revealed], and their labels, [revealed, patches]."""
    revealed_count = count_revealed(observation)
    return observation["picks"][:revealed_count], observation["labels"][:revealed_count]


def can_fit_learner(observation: Observation) -> bool:
    """Return True if the revealed labels contain at least two classes."""
    return has_multiple_classes(observation["labels"])
