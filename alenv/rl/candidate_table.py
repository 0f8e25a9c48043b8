"""Selection of a fixed number of candidate actions, each described by a row of statistics."""

from typing import ClassVar, Protocol

import numpy as np

from alenv.agent import Observation
from alenv.kernels.jit import compile_kernel

NO_ACTION = -1  # the action of an unused row


class ActionStatistics(Protocol):
    """Describes the actions of one problem, on scales that do not depend on the problem's size.

    Attributes:
        column_count: The number of statistics of each action.
        context_size: The number of statistics of the episode, which all actions share.
        sampled_actions: The actions that the last call described, or None for all of them.
    """

    column_count: ClassVar[int]
    context_size: ClassVar[int]
    sampled_actions: np.ndarray | None

    def __call__(self, observation: Observation) -> tuple[np.ndarray, list[float]]:
        """Return the statistics, [actions, column_count] without a stop action, and the context."""


def build_candidate_table(
    statistics: ActionStatistics, observation: Observation, row_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Select the candidates for one step, in random order.

    Half of them have the highest values of some statistic, and the others are random. If the
    environment has a stop action, the last row is reserved for it, and its statistics are zero.

    Args:
        statistics: The statistics of the problem's actions.
        observation: The current observation.
        row_count: The number of rows in the table.
        rng: The source of the random candidates, of their order and of tie-breaking.

    Returns:
        The action of each row, of shape [row_count] and `NO_ACTION` where a row is unused; and the
        float32 table, of shape [row_count, column_count + context_size], clipped to [0, 1].
    """
    values, context = statistics(observation)
    mask, (action_count, column_count) = observation["action_mask"], values.shape
    sample = statistics.sampled_actions
    has_stop_action = sample is None and len(mask) > action_count
    is_legal = mask[:action_count] if sample is None else mask[sample]
    candidates = _select_candidates(values, is_legal, row_count - has_stop_action, rng)
    actions = np.full(row_count, NO_ACTION)
    actions[: len(candidates)] = candidates if sample is None else sample[candidates]
    if has_stop_action and mask[action_count]:
        actions[-1] = action_count
    table = np.zeros((row_count, column_count + len(context)), np.float32)
    table[: len(candidates), :column_count], table[:, column_count:] = values[candidates], context
    return actions, np.minimum(np.maximum(table, 0), 1)


def _select_candidates(
    values: np.ndarray, mask: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Take each column's best legal action in round-robin order, and fill up at random."""
    is_available, top_actions = mask.astype(bool), []
    columns = np.ascontiguousarray(values.T, np.float64)
    for index in range(count // 2 if np.count_nonzero(is_available) > count else 0):
        ties = _find_maxima(columns, index % len(columns), is_available)
        top_actions.append(ties[rng.integers(len(ties)) if len(ties) > 1 else 0])
        is_available[top_actions[-1]] = False
    other_actions = is_available.nonzero()[0]
    rng.shuffle(other_actions)
    candidates = np.array(top_actions + other_actions[: count - len(top_actions)].tolist(), int)
    rng.shuffle(candidates)
    return candidates


@compile_kernel
def _find_maxima(columns: np.ndarray, column: int, is_legal: np.ndarray) -> np.ndarray:
    """Return the legal actions that attain the maximum of `columns[column]`. NaN counts as -inf."""
    ties, tie_count, maximum = np.empty(len(is_legal), np.int64), 0, -np.inf
    for action in range(len(is_legal)):
        value = columns[column, action] if columns[column, action] > -np.inf else -np.inf
        if value >= maximum and is_legal[action]:
            tie_count = tie_count if value == maximum else 0
            ties[tie_count], maximum = action, value
            tie_count += 1
    return ties[:tie_count]
