"""The picks and labels of a labelling process. Environments and `alenv suggest` share it."""

from typing import Any

import numpy as np

from alenv.labels import has_multiple_classes
from alenv.query.incremental import make_incremental_trainer
from alenv.query.observation import NO_PICK, PENDING, pack_observation
from alenv.query.problem import QueryProblem


class QueryState:
    """Actions are picked one at a time, and their labels are revealed later in the same order.

    Args:
        problem: The pool. The state holds at most `problem.max_pick_count` picks.

    Attributes:
        mask: 1 where an action is legal, of shape [actions].
        picks: The picked actions in order, padded with `NO_PICK`, of shape [rows].
        labels: The labels of each pick, or `PENDING`, of shape [rows, patches].
        pick_count: The number of picks.
        revealed_count: The number of picks whose labels are revealed.
    """

    def __init__(self, problem: QueryProblem) -> None:
        label_shape = problem.max_pick_count, problem.action_patch_count
        self.problem = problem
        self.mask = np.ones(problem.action_count, np.int8)
        self.picks = np.full(problem.max_pick_count, NO_PICK)
        self.labels = np.full(label_shape, PENDING, problem.label_schema.dtype)
        self.pick_count = self.revealed_count = 0
        self._trainer = make_incremental_trainer(problem)

    @property
    def pending_actions(self) -> np.ndarray:
        """The picked actions whose labels are not revealed yet, in order."""
        return self.picks[self.revealed_count : self.pick_count]

    def record_pick(self, action: int) -> bool:
        """Append `action` to the picks and remove it from the mask.

        Returns:
            False, with the state unchanged, if `action` is not in the mask. Otherwise True.
        """
        if not self.mask[action]:
            return False
        self.mask[action], self.picks[self.pick_count] = 0, action
        self.pick_count += 1
        return True

    def exclude_actions(self, actions: Any) -> None:
        """Remove `actions`, an index or a mask, from the legal actions without picking them."""
        self.mask[actions] = 0

    def reveal_labels(self, labels: np.ndarray) -> None:
        """Store the labels of the oldest pending picks.

        Args:
            labels: Class indices or the ignore index, of shape [picks, patches].
        """
        self.labels[self.revealed_count : self.revealed_count + len(labels)] = labels
        self.revealed_count += len(labels)

    def fit_model(self) -> Any:
        """Fit the learner on all revealed labels.

        Returns:
            A `LinearModel` or a fitted classifier, or None if fewer than two classes are revealed.
        """
        if not has_multiple_classes(self.labels):
            return None
        return self._trainer.fit(
            self.picks[: self.revealed_count], self.labels[: self.revealed_count]
        )

    def build_observation(self) -> dict[str, np.ndarray]:
        """Return the agent's observation, which shares no memory with the state."""
        return pack_observation(self.mask, self.picks, self.labels, summary=self.problem.summary)
