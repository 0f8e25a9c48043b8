"""Refitting of the learner as labels are revealed, in which each pick is read only once."""

from typing import Any

import numpy as np

from alenv.kernels.linear_model import LinearModel
from alenv.query.learners import WarmStartTrainer
from alenv.query.problem import QueryProblem
from alenv.query.ridge import RidgeSums, is_ridge


class RowTrainer:
    """Refits any learner on a training set that grows in place.

    Args:
        problem: The pool and its learner.
    """

    def __init__(self, problem: QueryProblem) -> None:
        self._problem, self._trainer = problem, WarmStartTrainer(problem.make_learner)
        # Memory is committed only when it is written. The linear solver accumulates in float64, so
        # float32 inputs are sufficient for it.
        input_dtype = np.float32 if self._trainer.is_linear else np.float64
        capacity = problem.max_pick_count * problem.action_patch_count
        self._inputs = np.empty((capacity, problem.scaling.input_count), input_dtype)
        self._labels = np.empty(capacity, problem.label_schema.dtype)
        self._pick_count = self._patch_count = 0

    def fit(self, actions: np.ndarray, labels: np.ndarray) -> Any:
        """Fit the learner on the patches that are not ignored.

        Args:
            actions: All revealed picks, of shape [picks]. They begin with those of the last call.
            labels: Their labels, of shape [picks, patches], with at least two classes.

        Returns:
            A `LinearModel` or a fitted classifier.
        """
        for action, row in zip(actions[self._pick_count :], labels[self._pick_count :]):
            offsets = np.flatnonzero(row >= 0)
            target = slice(self._patch_count, self._patch_count + len(offsets))
            features = self._problem.read_action_features(action)[offsets]
            self._inputs[target] = self._problem.scaling(features, self._inputs.dtype)
            self._labels[target], self._patch_count = row[offsets], target.stop
        self._pick_count, rows = len(actions), slice(self._patch_count)
        return self._trainer.fit(self._inputs[rows], self._labels[rows])


class RidgeTrainer:
    """Refits `Ridge` from sums that are updated.

    Args:
        problem: The pool and its learner.

    Attributes:
        sums: The statistics of the last `fit`.
    """

    _actions: np.ndarray
    _labels: np.ndarray

    def __init__(self, problem: QueryProblem) -> None:
        self._problem, self._ridge = problem, problem.make_learner()
        self._class_count = problem.label_schema.class_count
        self._clear_sums()

    def fit(self, actions: np.ndarray, labels: np.ndarray) -> LinearModel:
        """Fit a model as `RowTrainer.fit` does. The picks need not extend the last call's."""
        start = len(self._actions)
        if not (
            np.array_equal(actions[:start], self._actions)
            and np.array_equal(labels[:start], self._labels)
        ):
            self._clear_sums()
            start = 0
        rows, offsets = np.nonzero(labels[start:] >= 0)
        images, patches = self._problem.get_patch_indices(actions[start + rows], offsets)
        self.sums.add_patches(
            self._problem.get_patch_inputs(images, patches), labels[start + rows, offsets]
        )
        self._actions, self._labels = actions.copy(), labels.copy()
        return self._ridge.fit_sums(self.sums)

    def fit_rows(
        self, inputs: np.ndarray, labels: np.ndarray, counts: np.ndarray | None = None
    ) -> LinearModel:
        """Return `Ridge.fit_rows` with the problem's classes. It does not change `sums`."""
        return self._ridge.fit_rows(inputs, labels, self._class_count, counts)

    def _clear_sums(self) -> None:
        self.sums = RidgeSums(self._problem.scaling.input_count, self._class_count)
        self._actions, self._labels = np.empty(0), np.empty((0, self._problem.action_patch_count))


def make_incremental_trainer(problem: QueryProblem) -> RowTrainer | RidgeTrainer:
    """Create the trainer that suits the learner of `problem`."""
    return RidgeTrainer(problem) if is_ridge(problem.make_learner()) else RowTrainer(problem)
