"""The protocol of fixation classifiers, and its adapter for scikit-learn classifiers."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from alenv.errors import Unfit


@runtime_checkable
class Classifier(Protocol):
    """Classify a batch of scenes incrementally, as their cells are revealed.

    Attributes:
        uses_cell_labels: Whether `fit` takes the cell labels of a search task instead of scene
            labels.
    """

    uses_cell_labels: ClassVar[bool]

    def fit(self, prior: np.ndarray, labels: np.ndarray) -> Self:
        """Fit the classifier.

        Args:
            prior: Training scenes of shape [scenes, cells, features].
            labels: Class indices of shape [scenes], or [scenes, cells] if `uses_cell_labels`.

        Returns:
            The fitted classifier.
        """

    def create_state(self, scene_count: int) -> np.ndarray:
        """Return the state, of shape [scene_count, ...], of scenes with no revealed cell."""

    def reveal_cells(
        self, state: np.ndarray, cells: np.ndarray, features: np.ndarray
    ) -> np.ndarray:
        """Add one new cell of each scene to `state`, and classify the scenes.

        Args:
            state: An array from `create_state`, updated in place.
            cells: Cell indices of shape [scenes].
            features: The features of `cells`, of shape [scenes, features].

        Returns:
            Predicted class indices of shape [scenes].
        """

    def compute_confidence(self, state: np.ndarray) -> np.ndarray:
        """Return the confidence of each prediction in `state`, of shape [scenes], from 0 to 1."""

    def predict_scenes(self, scenes: np.ndarray) -> np.ndarray:
        """Classify fully revealed scenes.

        Args:
            scenes: Features of shape [scenes, cells, features].

        Returns:
            Predicted class indices of shape [scenes].
        """


class ScikitClassifier:
    """A `Classifier` that fits a scikit-learn classifier for each set of revealed cells.

    Args:
        make_model: Returns an unfitted scikit-learn classifier.
    """

    uses_cell_labels: ClassVar[bool] = False

    def __init__(self, make_model: Callable[[], Any]) -> None:
        self._make_model = make_model

    def fit(self, prior: np.ndarray, labels: np.ndarray) -> Self:
        """Store the training data. Each model is fitted at first use, and cached."""

        @lru_cache(maxsize=256)
        def fit_subset(cells: tuple[int, ...]) -> Any:
            return self._make_model().fit(_flatten_cells(prior, cells), labels)

        self._get_model, self._scene_shape = fit_subset, prior.shape[1:]
        return self

    def create_state(self, scene_count: int) -> np.ndarray:
        """Return features of shape [scene_count, cells, features], NaN until a cell is revealed."""
        return np.full((scene_count, *self._scene_shape), np.nan, np.float32)

    def reveal_cells(
        self, state: np.ndarray, cells: np.ndarray, features: np.ndarray
    ) -> np.ndarray:
        """Implement `Classifier.reveal_cells`."""
        state[np.arange(len(state)), cells] = features
        return self.predict_scenes(state)

    def compute_confidence(self, state: np.ndarray) -> np.ndarray:
        """Return the maximum class probability of each scene in `state`, of shape [scenes].

        Raises:
            Unfit: If the model has no `predict_proba` method.
        """
        if not hasattr(model := self._make_model(), "predict_proba"):
            raise Unfit(
                f"the learner {type(model).__name__} has no predict_proba method, "
                "which is required to compute a confidence"
            )
        confidences = np.empty(len(state))
        for cells, rows in group_by_revealed_cells(state):
            probabilities = self._get_model(cells).predict_proba(_flatten_cells(state[rows], cells))
            confidences[rows] = probabilities.max(axis=1)
        return confidences

    def predict_scenes(self, scenes: np.ndarray) -> np.ndarray:
        """Implement `Classifier.predict_scenes`. Cells that are NaN are treated as unrevealed."""
        predictions = np.empty(len(scenes), int)
        for cells, rows in group_by_revealed_cells(scenes):
            predictions[rows] = self._get_model(cells).predict(_flatten_cells(scenes[rows], cells))
        return predictions


def group_by_revealed_cells(state: np.ndarray) -> list[tuple[tuple[int, ...], list[int]]]:
    """Group scenes by their set of revealed cells.

    Args:
        state: An array of shape [scenes, cells, values] that is NaN in unrevealed cells.

    Returns:
        For each group, the sorted indices of the revealed cells and the row indices of its scenes.
    """
    is_revealed = ~np.isnan(state[:, :, 0])
    rows_by_mask: dict[bytes, list[int]] = {}
    for row, mask in enumerate(is_revealed):
        rows_by_mask.setdefault(mask.tobytes(), []).append(row)
    return [
        (tuple(np.flatnonzero(is_revealed[rows[0]]).tolist()), rows)
        for rows in rows_by_mask.values()
    ]


def _flatten_cells(scenes: np.ndarray, cells: tuple[int, ...]) -> np.ndarray:
    return scenes[:, cells].reshape(len(scenes), -1)
