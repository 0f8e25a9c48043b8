"""The classifier of search tasks: a binary cell detector, max-pooled over the revealed cells."""

from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np

from alenv.datasets.splits import subsample_evenly
from alenv.errors import Unfit, validate_integer
from alenv.labels import NEGATIVE, POSITIVE, is_positive

_INNER_FOLD_COUNT = 3


class Detector:
    """A `Classifier` that predicts an obstacle if any revealed cell scores above a threshold.

    The score does not depend on the cell's position. The threshold maximizes the balanced accuracy
    of the prior's frames, each scored by its maximum cross-validated cell score.

    Args:
        model: A scikit-learn classifier, which is fitted on the standardized features of cells.
        free_cells: The maximum number of negative cells in a fit. All positive cells are used.

    Attributes:
        threshold: The decision threshold on the score of `model`. Set by `fit`.
        held_out_margins: The cross-validated scores of the prior minus `threshold`, of shape
            [scenes, cells]. A positive margin is a detection. Set by `fit`.
    """

    kind: ClassVar[str] = "fixation"
    uses_cell_labels: ClassVar[bool] = True

    def __init__(self, model: Any, free_cells: int = 5000) -> None:
        self.model, self.free_cells = model, validate_integer("free_cells", free_cells)

    def fit(self, prior: np.ndarray, labels: np.ndarray) -> Self:
        """Fit the cell model and select the threshold.

        Args:
            prior: Training frames of shape [scenes, cells, features].
            labels: Cell labels of shape [scenes, cells]: `POSITIVE`, `NEGATIVE` or `IGNORE`.

        Returns:
            The fitted detector.

        Raises:
            Unfit: If `labels` has another shape, or a training split lacks one of the classes.
        """
        if np.shape(labels) != prior.shape[:2]:
            raise Unfit(
                f"Detector.fit requires labels of shape {prior.shape[:2]}, such as "
                f"problem.prior_cell_labels, not {np.shape(labels)}"
            )
        has_obstacle = is_positive(labels).any(axis=1)
        self._cell_model = _CellModel(self.model, prior, labels, self.free_cells)
        ranks = np.argsort(np.argsort(has_obstacle, kind="stable"))  # by class, to stratify
        inner_folds, held_out_scores = ranks % _INNER_FOLD_COUNT, np.empty(labels.shape)
        for fold in np.unique(inner_folds):
            is_train = inner_folds != fold
            fold_model = _CellModel(self.model, prior[is_train], labels[is_train], self.free_cells)
            held_out_scores[~is_train] = fold_model.score_cells(prior[~is_train])
        self.threshold = _select_threshold(held_out_scores.max(axis=1), has_obstacle)
        self.held_out_margins = held_out_scores - self.threshold
        return self

    def create_state(self, scene_count: int) -> np.ndarray:
        """Return the running maximum margin of each scene, of shape [scene_count]."""
        return np.full(scene_count, -np.inf)

    def reveal_cells(
        self, state: np.ndarray, cells: np.ndarray, features: np.ndarray
    ) -> np.ndarray:
        """Implement `Classifier.reveal_cells`."""
        np.maximum(state, self.compute_margins(features), out=state)
        return (state > 0).astype(np.int64)

    def compute_confidence(self, state: np.ndarray) -> np.ndarray:
        """Return 1 after a detection, which is final, and otherwise 0.5, of shape [scenes].

        Without a detection, an unrevealed cell may still contain the obstacle.
        """
        return np.where(state > 0, 1.0, 0.5)

    def predict_scenes(self, scenes: np.ndarray) -> np.ndarray:
        """Implement `Classifier.predict_scenes`."""
        return (self.compute_margins(scenes).max(axis=1) > 0).astype(np.int64)

    def compute_margins(self, features: np.ndarray) -> np.ndarray:
        """Map [..., features] to each cell's score minus `threshold`, of shape [...]."""
        return self._cell_model.score_cells(features) - self.threshold


class _CellModel:
    """A copy of `model` fitted on the standardized cells of `scenes`."""

    def __init__(
        self, model: Any, scenes: np.ndarray, labels: np.ndarray, max_negative_count: int
    ) -> None:
        positives = np.flatnonzero(is_positive(labels))
        negatives = np.flatnonzero(labels == NEGATIVE)
        if not len(positives) or not len(negatives):
            raise Unfit(
                f"a training split has {len(positives)} obstacle cells and {len(negatives)} free "
                "cells, but the detector requires both classes; add more varied frames"
            )
        selected = np.concatenate([positives, subsample_evenly(negatives, max_negative_count)])
        features = scenes.reshape(labels.size, -1)[selected]
        self._mean = features.mean(axis=0)
        self._scale = features.std(axis=0) + 1e-3 * features.std() + 1e-20
        inputs = (features - self._mean) / self._scale
        self._model = deepcopy(model).fit(inputs, labels.flat[selected])

    def score_cells(self, features: np.ndarray) -> np.ndarray:
        """Map [..., features] to obstacle scores of shape [...]."""
        inputs = (features.reshape(-1, features.shape[-1]) - self._mean) / self._scale
        if hasattr(self._model, "decision_function"):
            scores = self._model.decision_function(inputs)
        else:
            scores = self._model.predict_proba(inputs)[:, POSITIVE]
        return scores.reshape(features.shape[:-1])


def _select_threshold(frame_scores: np.ndarray, has_obstacle: np.ndarray) -> float:
    """Return the midpoint of two consecutive `frame_scores` that maximizes balanced accuracy."""
    unique_scores, score_indices = np.unique(frame_scores, return_inverse=True)
    weights = np.where(has_obstacle, -1 / has_obstacle.sum(), 1 / max(1, (~has_obstacle).sum()))
    # Specificity minus miss rate, if all frames up to each score are predicted negative.
    youden_indices = np.bincount(score_indices, weights).cumsum()
    best_index = int(youden_indices.round(9).argmax())
    return float(unique_scores[best_index : best_index + 2].mean())
