"""A self-trained teacher for a ridge model, and the gain from moving the model toward it.

With few labels, the penalty shrinks a ridge model toward the class means. One round of
self-training removes the shrinkage, because it adds thousands of pseudo-labelled patches.
"""

from functools import cached_property

import numpy as np

from alenv.agent import Observation
from alenv.kernels.linear_model import LinearModel
from alenv.parts.posterior import CandidatePosterior
from alenv.query.problem import QueryProblem
from alenv.query.ridge import compute_softmax

_PSEUDO_LABEL_COUNT = 4096
_TEMPERATURE = 0.1  # of the softmax of ridge outputs


class TeacherObjective:
    """The cross-entropy from a teacher's predictions to a student's at a set of targets.

    A candidate's expected label is the teacher's prediction.

    Args:
        student: Coefficients of shape [columns, classes].
        teacher: Coefficients of the same shape.
        candidates: Design vectors of shape [candidates, patches, columns].
        targets: Design vectors of shape [targets, columns].
    """

    def __init__(
        self, student: np.ndarray, teacher: np.ndarray, candidates: np.ndarray, targets: np.ndarray
    ) -> None:
        self._student, self._targets = student.copy(), targets
        self._rows = candidates.reshape(-1, len(student))
        self._target_labels = _predict_probabilities(targets, teacher)
        labels = _predict_probabilities(self._rows, teacher).T
        self._candidate_labels = labels.reshape(*candidates.shape[:2], -1)

    def compute_gains(self, posterior: CandidatePosterior) -> np.ndarray:
        """Return each candidate's first-order decrease of the loss, of shape [candidates]."""
        errors = _predict_probabilities(self._targets, self._student) - self._target_labels
        outputs = (self._rows @ self._student).reshape(self._candidate_labels.shape)
        self._residuals = self._candidate_labels - outputs
        return posterior.compute_loss_reductions(self._residuals, (errors @ self._targets).T)

    def add_candidate(self, posterior: CandidatePosterior, index: int) -> None:
        """Update the student after `compute_gains`, before `posterior` adds the candidate."""
        self._student += posterior.compute_coefficient_change(index, self._residuals[index])


class Teacher:
    """Refits the ridge learner on the labels and on its own predictions for 4,096 random patches.

    Args:
        problem: A problem whose learner is `Ridge`.
        rng: The source of the random patches, which are drawn on first use.
    """

    def __init__(self, problem: QueryProblem, rng: np.random.Generator) -> None:
        self._problem, self._rng = problem, rng

    def create_objective(
        self,
        observation: Observation,
        model: LinearModel,
        candidates: np.ndarray,
        targets: np.ndarray,
    ) -> TeacherObjective:
        """Fit a teacher for `model`, the learner on the labels of `observation`.

        `candidates` and `targets` are as in `TeacherObjective`.
        """
        inputs, labels = self._problem.labelled(observation, np.float32)
        classes, labels = np.unique(labels, return_inverse=True)
        student = model.coefficients[classes].T.astype(np.float32)
        pseudo_labels = (self._pool_inputs @ student[:-1] + student[-1]).argmax(axis=1)
        teacher = self._problem.make_learner().fit_rows(
            np.vstack([inputs, self._pool_inputs]), np.append(labels, pseudo_labels), len(classes)
        )
        return TeacherObjective(
            student, teacher.coefficients.T.astype(np.float32), candidates, targets
        )

    @cached_property
    def _pool_inputs(self) -> np.ndarray:
        image_count, patch_count, _ = self._problem.shape
        pool_size = image_count * patch_count
        indices = self._rng.choice(pool_size, min(_PSEUDO_LABEL_COUNT, pool_size), replace=False)
        return self._problem.get_patch_inputs(*np.divmod(indices, patch_count))


def _predict_probabilities(design: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return probabilities of shape [classes, rows] for `design`, of shape [rows, columns]."""
    return compute_softmax(coefficients.T @ design.T / _TEMPERATURE, axis=0)
