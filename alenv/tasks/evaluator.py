"""Evaluation of fitted models on a task's test patches."""

from collections.abc import Sequence
from functools import cached_property
from math import ceil
from typing import Any, Protocol

import numpy as np

from alenv.errors import AlenvError
from alenv.kernels.features import as_kernel_array, compute_block_products, standardize_features
from alenv.kernels.linear_model import LinearModel
from alenv.kernels.ranking import compute_ranking_metrics
from alenv.labels import NEGATIVE, POSITIVE, is_positive
from alenv.tasks.scaling import Scaling
from alenv.utils.arrays import ScratchBuffer, iter_tile_slices

Metrics = dict[str, Any]  # a float for each metric name, and further entries of `info`

# BLAS rounds every patch identically if the block size is a multiple of this, so ties are kept.
_BLOCK_ALIGNMENT = 96
_MIN_BLOCK_PATCHES, _BLOCK_VALUES = 4096, 2**19  # long sequential reads are the fastest
_MAX_SCORES_PER_PASS = 2**25  # of all the models that share one pass over the features
_TRANSPOSE_PATCHES = 256
_MAX_ABSOLUTE_SCORE = 1e200


class Evaluator(Protocol):
    """A task's test set, with the metrics that are computed on it."""

    def evaluate_untrained(self) -> Metrics:
        """Return the metrics to report while too few classes are labelled to fit a model."""

    def evaluate_linear_models(
        self, models: Sequence[LinearModel], scratch: ScratchBuffer
    ) -> list[Metrics]:
        """Evaluate linear models, sharing passes over the test features.

        Args:
            models: Models of the stored features, from `Scaling.to_uncentered_model`.
            scratch: Reusable memory for the models' outputs.

        Returns:
            The metrics of each model.
        """

    def compute_inputs(self, scaling: Scaling) -> np.ndarray:
        """Return the scaled test patches, [patches, inputs] in float32, for the caller to cache."""

    def evaluate_classifier(self, classifier: Any, inputs: np.ndarray) -> Metrics:
        """Evaluate a fitted scikit-learn classifier on the result of `compute_inputs`."""


class BinaryEvaluator:
    """The `Evaluator` for `BINARY_SCHEMA`. It computes the exact `auc` and `ap`.

    Args:
        features: Shape [images, patches, features].
        labels: Shape [images, patches], with both classes. Ignored patches are excluded.
    """

    def __init__(self, features: np.ndarray, labels: np.ndarray) -> None:
        self._features = features.reshape(-1, features.shape[2])
        negatives = np.flatnonzero(labels == NEGATIVE)
        self._patch_order = np.concatenate([negatives, np.flatnonzero(is_positive(labels))])
        self._negative_count = len(negatives)

    def evaluate_untrained(self) -> Metrics:
        """Return the metrics of a model that gives every patch the same score."""
        return {"auc": 0.5, "ap": 1 - self._negative_count / len(self._patch_order)}

    def evaluate_linear_models(
        self, models: Sequence[LinearModel], scratch: ScratchBuffer
    ) -> list[Metrics]:
        """Evaluate models that have one output each. See `Evaluator`."""
        # The metrics depend only on the ranking. So intercepts are dropped, and weights are scaled
        # to at most 1, which prevents overflow.
        weights = np.concatenate([model.weights for model in models])
        magnitudes = abs(weights).max(axis=1, keepdims=True)
        vectors = (weights / np.where(magnitudes > 0, magnitudes, 1)).astype(np.float32)
        patch_count = len(self._patch_order)
        step = max(1, _MAX_SCORES_PER_PASS // patch_count)
        return [
            self._evaluate_scores(scores.ravel()[:patch_count])
            for start in range(0, len(vectors), step)
            for scores in self._compute_scores(vectors[start : start + step], scratch)
        ]

    def compute_inputs(self, scaling: Scaling) -> np.ndarray:
        """Return the scaled test patches, [patches, inputs] in float32, with negatives first."""
        inputs = np.empty((len(self._patch_order), scaling.input_count), np.float32)
        for tile in iter_tile_slices(inputs):
            inputs[tile] = scaling(self._features[self._patch_order[tile]], np.float32)
        return inputs

    def evaluate_classifier(self, classifier: Any, inputs: np.ndarray) -> Metrics:
        """Evaluate a fitted scikit-learn classifier on the result of `compute_inputs`.

        Raises:
            AlenvError: If the classifier returns NaN for a patch.
        """
        scores = np.asarray(compute_ranking_scores(classifier, inputs), float)
        if nan_count := np.isnan(scores).sum():
            raise AlenvError(
                f"The learner {type(classifier).__name__} returned NaN for {nan_count} of "
                f"{len(scores)} test patches; expected a number for each."
            )
        return self._evaluate_scores(scores.clip(-_MAX_ABSOLUTE_SCORE, _MAX_ABSOLUTE_SCORE))

    def _evaluate_scores(self, scores: np.ndarray) -> Metrics:
        boundary = self._negative_count
        return compute_ranking_metrics(scores[:boundary], scores[boundary:])

    def _compute_scores(self, vectors: np.ndarray, scratch: ScratchBuffer) -> np.ndarray:
        """Return the product of each vector with each patch: [vectors, blocks, block size]."""
        blocks = self._feature_blocks
        scores = scratch.get_array(len(vectors), len(blocks), blocks.shape[2])
        if len(vectors) == 1:
            compute_block_products(vectors[0], as_kernel_array(blocks), scores[0])
            return scores
        for index, block in enumerate(blocks):
            float32_block = standardize_features(block) if block.dtype == np.float16 else block
            np.matmul(vectors, float32_block, out=scores[:, index])
        return scores

    @cached_property
    def _feature_blocks(self) -> np.ndarray:
        """The transposed test features, zero-padded to the shape [blocks, features, block size].

        Float16 is not converted, because memory bandwidth limits the speed. Other dtypes are
        centered first, so that a large offset loses no precision in float32.
        """
        is_float16 = self._features.dtype == np.float16
        patch_count, feature_count = len(self._patch_order), self._features.shape[1]
        block_count = ceil(patch_count / max(_MIN_BLOCK_PATCHES, _BLOCK_VALUES // feature_count))
        block_size = ceil(patch_count / block_count / _BLOCK_ALIGNMENT) * _BLOCK_ALIGNMENT
        shape = (ceil(patch_count / block_size), feature_count, block_size)
        blocks = np.zeros(shape, np.float16 if is_float16 else np.float32)
        center = np.median(self._features[:: 1 + len(self._features) // 99], axis=0)
        for index, block in enumerate(blocks):
            patches = self._patch_order[index * block_size : (index + 1) * block_size]
            for start in range(0, len(patches), _TRANSPOSE_PATCHES):
                rows = self._features[patches[start : start + _TRANSPOSE_PATCHES]]
                rows = rows if is_float16 else standardize_features(rows, center)
                block[:, start : start + len(rows)] = rows.T
        return blocks


def compute_ranking_scores(classifier: Any, inputs: np.ndarray) -> np.ndarray:
    """Score patches with the finest-grained output that a binary classifier has.

    Args:
        classifier: A fitted classifier. The first that it has of `decision_function`,
            `predict_proba` and `predict` is used.
        inputs: Shape [patches, inputs].

    Returns:
        Shape [patches]. Higher scores indicate the positive class.
    """
    if hasattr(classifier, "decision_function"):
        return classifier.decision_function(inputs)
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(inputs)[:, POSITIVE]
    return classifier.predict(inputs)
