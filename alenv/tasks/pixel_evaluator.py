"""Exact pixel metrics of a classifier that predicts one class for each patch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alenv.errors import AlenvError
from alenv.kernels.classification import find_best_rows
from alenv.kernels.linear_model import LinearModel
from alenv.kernels.thin_product import compute_thin_product
from alenv.tasks.evaluator import Metrics
from alenv.tasks.scaling import Scaling
from alenv.utils.arrays import ScratchBuffer, iter_tile_slices

_BLOCK_PATCHES = 4096


class PixelEvaluator:
    """The `Evaluator` of a region task.

    It computes `miou`, `accuracy` and `balanced_accuracy` over the pixels that are not ignored, and
    `class_iou` by class name. Means and `class_iou` cover the classes that occur in the test set.

    Args:
        features: Shape [images, patches, features].
        labels: Shape [images, patches].
        pixel_counts: The pixels of each class in each patch, [images, patches, classes]. None
            counts one pixel of its label for each patch.
        class_names: The name of each class.
    """

    def __init__(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        pixel_counts: np.ndarray | None,
        class_names: Sequence[str],
    ) -> None:
        self._features = features.reshape(-1, features.shape[2])
        self._center = np.median(self._features[:: 1 + len(self._features) // 99].astype(float), 0)
        # The nonzero pixel counts, as the patch, the class and the count of each.
        if pixel_counts is None:
            self._patches = np.flatnonzero(labels >= 0)
            self._classes, self._counts = labels.ravel()[self._patches], np.ones(len(self._patches))
        else:
            counts = pixel_counts.reshape(len(self._features), -1)
            self._patches, self._classes = counts.nonzero()
            self._counts = counts[self._patches, self._classes].astype(float)
        self._class_totals = self._count_pixels(self._classes, len(class_names))
        self._test_classes = np.flatnonzero(self._class_totals)
        self._test_class_names = [class_names[label] for label in self._test_classes.tolist()]

    def evaluate_untrained(self) -> Metrics:
        """Return the metrics of a model that predicts no class, which are all 0."""
        return self._compute_metrics(*np.zeros((2, len(self._class_totals))))

    def evaluate_linear_models(
        self, models: Sequence[LinearModel], scratch: ScratchBuffer
    ) -> list[Metrics]:
        """Evaluate models with one output for each class. See `Evaluator`."""
        return [self.evaluate_predictions(self._predict_classes(model)) for model in models]

    def compute_inputs(self, scaling: Scaling) -> np.ndarray:
        """Return the scaled test patches, [patches, inputs] in float32."""
        inputs = np.empty((len(self._features), scaling.input_count), np.float32)
        for tile in iter_tile_slices(inputs):
            inputs[tile] = scaling(self._features[tile], np.float32)
        return inputs

    def evaluate_classifier(self, classifier: Any, inputs: np.ndarray) -> Metrics:
        """Evaluate a fitted scikit-learn classifier on the result of `compute_inputs`.

        Raises:
            AlenvError: If a prediction is not a class index.
        """
        predictions = np.ravel(classifier.predict(inputs))
        is_class = np.isin(predictions, np.arange(len(self._class_totals)))
        if len(predictions) != len(inputs) or not is_class.all():
            raise AlenvError(
                f"The learner {type(classifier).__name__} must predict a class index for each test "
                f"patch; got {predictions!r:.60}. Use a classifier."
            )
        return self.evaluate_predictions(predictions.astype(int))

    def evaluate_predictions(self, predictions: np.ndarray) -> Metrics:
        """Compute the metrics from the predicted class of each test patch, of shape [patches]."""
        predicted, class_count = predictions[self._patches], len(self._class_totals)
        correct = self._count_pixels(
            np.where(predicted == self._classes, predicted, class_count), class_count
        )
        return self._compute_metrics(correct, self._count_pixels(predicted, class_count))

    def _count_pixels(self, classes: np.ndarray, class_count: int) -> np.ndarray:
        return np.bincount(classes, self._counts, class_count)[:class_count]

    def _compute_metrics(self, correct_counts: np.ndarray, predicted_counts: np.ndarray) -> Metrics:
        correct, predicted, totals = (
            counts[self._test_classes]
            for counts in (correct_counts, predicted_counts, self._class_totals)
        )
        ious = correct / (totals + predicted - correct)
        return {
            "miou": float(ious.mean()),
            "accuracy": float(correct.sum() / totals.sum()),
            "balanced_accuracy": float((correct / totals).mean()),
            "class_iou": dict(zip(self._test_class_names, ious.tolist())),
        }

    def _predict_classes(self, model: LinearModel) -> np.ndarray:
        """Return the best output of each test patch, among the outputs that are not all zero."""
        classes = np.flatnonzero(model.coefficients.any(axis=1))
        center = self._center.astype(np.result_type(self._features.dtype, np.float32))
        weights = model.weights[classes]
        intercepts = (model.intercepts[classes] + weights @ center).astype(np.float32)[:, None]
        predictions = np.empty(len(self._features), np.intp)
        for start in range(0, len(predictions), _BLOCK_PATCHES):
            block = np.s_[start : start + _BLOCK_PATCHES]
            outputs = compute_thin_product(weights, self._features[block], center) + intercepts
            predictions[block] = find_best_rows(outputs)[0]
        return classes[predictions]
