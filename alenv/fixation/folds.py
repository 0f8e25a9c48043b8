"""The cross-validation folds of one seed, and the order of their test scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from alenv.fixation.learners import Classifier
from alenv.fixation.problem import FixationEnvConfig, FixationProblem
from alenv.tasks.fixation_task import FixationTask
from alenv.utils.arrays import as_read_only, draw_permutation


@dataclass(eq=False)
class Fold:
    """One split of a task into prior (training) scenes and test scenes.

    Attributes:
        task: The task that the indices refer to.
        prior_indices: The scenes on which the classifier is fitted.
        test_indices: The scenes of the episodes, in episode order.
        config: The environment's settings.
    """

    task: FixationTask
    prior_indices: np.ndarray
    test_indices: np.ndarray
    config: FixationEnvConfig

    @cached_property
    def problem(self) -> FixationProblem:
        """The problem without labels."""
        task, config = self.task, self.config
        return FixationProblem(
            as_read_only(task.features[self.prior_indices]),
            task.grid,
            config.budget,
            config.make_learner,
            config.cost,
            as_read_only(task.get_glances(self.prior_indices)) if task.is_search else None,
        )

    @cached_property
    def classifier(self) -> Classifier:
        """The environment's classifier, fitted on the prior at first use."""
        return self.get_problem("prior").fitted_learner()

    def get_problem(self, access: str) -> FixationProblem:
        """Return the problem with the labels that the `access` level permits."""
        task = self.task
        labels: dict[str, Any] = {}
        if access in ("prior", "oracle"):
            labels["_prior_labels"] = as_read_only(task.labels[self.prior_indices])
            if task.cell_labels is not None:
                labels["_prior_cell_labels"] = as_read_only(task.cell_labels[self.prior_indices])
        if access == "oracle":
            labels["_hidden_labels"] = as_read_only(task.labels[self.test_indices])
        return replace(self.problem, **labels)

    def evaluate_full_scenes(self) -> np.ndarray:
        """Classify the test scenes with all cells revealed.

        Returns:
            Whether each prediction is correct, of shape [test scenes].
        """
        predictions = self.classifier.predict_scenes(self.task.features[self.test_indices])
        return predictions == self.task.labels[self.test_indices]

    def __getstate__(self) -> dict[str, Any]:
        """Omit the classifier, whose caches may not be picklable. A copy refits it."""
        return {key: value for key, value in vars(self).items() if key != "classifier"}


class FoldSampler:
    """Cycle through the test scenes fold by fold, reshuffling each fold after it is exhausted.

    Args:
        tasks: The tasks to split into folds.
        config: The environment's settings.
        rng: Samples the folds and the scene orders.

    Attributes:
        folds: The folds of all tasks, in sampling order.
    """

    def __init__(
        self, tasks: Sequence[FixationTask], config: FixationEnvConfig, rng: np.random.Generator
    ) -> None:
        self.folds = [
            Fold(task, prior_indices, test_indices, config)
            for task in tasks
            for prior_indices, test_indices in task.draw_folds(rng)
        ]
        self._rng = rng
        self._fold_index = self._offset = 0

    def sample_scenes(self, scene_count: int) -> tuple[Fold, np.ndarray]:
        """Take the next scenes from a single fold.

        Args:
            scene_count: The number of scenes. If the fold has fewer left, its order wraps around.

        Returns:
            The fold, and indices into its task of shape [scene_count].
        """
        fold = self.folds[self._fold_index]
        if self._offset >= len(fold.test_indices):
            permutation = draw_permutation(len(fold.test_indices), self._rng)
            fold.test_indices = fold.test_indices[permutation]
            self._fold_index, self._offset = (self._fold_index + 1) % len(self.folds), 0
            fold = self.folds[self._fold_index]
        offsets = np.arange(self._offset, self._offset + scene_count)
        self._offset += scene_count
        return fold, fold.test_indices.take(offsets, mode="wrap")
