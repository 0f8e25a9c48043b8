"""The problem that a fixation agent receives, and functions that read an observation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from alenv.agent import Observation, masked_argmax, require_access
from alenv.errors import Unfit
from alenv.fixation.learners import Classifier


@dataclass(frozen=True)
class FixationEnvConfig:
    """The environment settings that all folds share.

    Attributes:
        budget: The maximum number of steps in an episode.
        make_learner: Returns a new, unfitted classifier.
        cost: The accuracy subtracted for each revealed cell, or None without a stop action.
    """

    budget: int
    make_learner: Callable[[], Classifier]
    cost: float | None


@dataclass(frozen=True, eq=False, repr=False)
class FixationProblem:
    """The read-only data of one fold, with the labels that the agent's access level permits.

    Attributes:
        prior: The training scenes in random order, of shape [scenes, cells, features].
        grid: The number of rows and columns. Cell `i` is in row `i // columns`.
        budget: The maximum number of steps in an episode.
        make_learner: Returns an unfitted classifier configured like the environment's.
        cost: The accuracy subtracted for each revealed cell, or None without a stop action.
        prior_glances: In a search task, the glances of `prior`, of shape [scenes, cells, 8, 8],
            from 0 to 1. Otherwise None.
    """

    prior: np.ndarray
    grid: tuple[int, int]
    budget: int
    make_learner: Callable[[], Classifier]
    cost: float | None = None
    prior_glances: np.ndarray | None = None
    _prior_labels: np.ndarray | None = None
    _prior_cell_labels: np.ndarray | None = None
    _hidden_labels: np.ndarray | None = None
    kind: ClassVar[str] = "fixation"

    @property
    def is_search(self) -> bool:
        """Whether observations contain a `glance` and the prior has cell labels."""
        return self.prior_glances is not None

    @property
    def stop(self) -> int | None:
        """The index of the stop action, or None if `cost` is None."""
        return None if self.cost is None else self.prior.shape[1]

    @property
    def prior_labels(self) -> np.ndarray:
        """The class indices of `prior`, of shape [scenes]. Requires the access level "prior".

        In a search task, 1 means that the frame contains an obstacle.
        """
        return require_access(self._prior_labels, "prior_labels", "prior")

    @property
    def prior_cell_labels(self) -> np.ndarray:
        """The cell labels of `prior`, of shape [scenes, cells]: 1 obstacle, 0 free, -1 ignored.

        Requires the access level "prior". Raises `Unfit` if the task is not a search task.
        """
        if not self.is_search:
            raise Unfit("prior_cell_labels requires a search task; this task has no cell labels")
        return require_access(self._prior_cell_labels, "prior_cell_labels", "prior")

    @property
    def hidden_labels(self) -> np.ndarray:
        """The class indices of the fold's test scenes in episode order. Requires "oracle"."""
        return require_access(self._hidden_labels, "hidden_labels", "oracle")

    @property
    def positions(self) -> np.ndarray:
        """The row and column of each cell, of shape [cells, 2]."""
        return compute_cell_positions(self.grid)

    def fitted_learner(self) -> Classifier:
        """Fit and return a classifier equal to the environment's.

        Raises:
            AlenvError: If the agent's access level is neither "prior" nor "oracle".
        """
        learner = self.make_learner()
        labels = self.prior_cell_labels if learner.uses_cell_labels else self.prior_labels
        return learner.fit(self.prior, labels)


def compute_cell_positions(grid: tuple[int, int]) -> np.ndarray:
    """Return the row and column of each cell of `grid` in row-major order, of shape [cells, 2]."""
    return np.indices(grid).reshape(2, -1).T


def path(observation: Observation) -> list[int]:
    """Return the revealed cells in order. The list is empty at the start of an episode."""
    return [cell for cell in observation["path"].tolist() if cell >= 0]


def cell_mask(observation: Observation) -> np.ndarray:
    """Return the action mask without the stop action, of shape [cells]."""
    return observation["action_mask"][: len(observation["features"])]


def best_cell(scores: np.ndarray, observation: Observation, rng: np.random.Generator) -> int:
    """Select the legal cell with the highest score.

    Args:
        scores: Scores of shape [cells].
        observation: The current observation.
        rng: Breaks ties.

    Returns:
        A cell index, never the stop action.
    """
    return masked_argmax(scores, cell_mask(observation), rng)
