"""Two implementations of the passes over a pool that the query statistics require.

In training, every step of every episode reads the same small feature array, so it is quantized to
int8 once. An array that is too large or has too many features for that is read as stored.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from alenv.kernels.features import compute_block_product, standardize_features
from alenv.kernels.jit import compile_kernel
from alenv.kernels.linear_model import LinearModel
from alenv.query.passes import compute_residuals
from alenv.query.pooling import Pooling
from alenv.query.problem import PrincipalComponents, QueryProblem
from alenv.tasks.pool import FeatureMoments
from alenv.tasks.scaling import compute_principal_axes

TOP_LOGIT_POOLING = Pooling(k=4)  # `_average_top_four` implements the same k

_MAX_FEATURE_COUNT, _MIN_PATCH_COUNT, _MAX_VALUE_COUNT = 64, 64, 2**27  # for quantization
_MAX_QUANTIZED_VALUE = 127
_PATCH_ALIGNMENT = 32  # patches are padded to a multiple, since SIMD remainder loops are slow
_CACHE_KEY = "quantized_features"


class PoolReader(Protocol):
    """Passes over the standardized features of one problem's pool.

    Attributes:
        principal_components: The principal components of the pool's patches.
        image_means: The mean over each image's patches, of shape [images, features].
    """

    principal_components: PrincipalComponents
    image_means: np.ndarray

    def compute_residuals(self, axes: np.ndarray) -> np.ndarray:
        """Compute each patch's squared norm minus the squared norm of its product with `axes`.

        Args:
            axes: Shape [features, components].

        Returns:
            Shape [images, patches].
        """

    def compute_top_logits(self, model: LinearModel) -> np.ndarray:
        """Compute the mean of each image's four highest logits.

        Args:
            model: A model of the learner's inputs, with one output.

        Returns:
            Shape [images].
        """


def create_pool_reader(problem: QueryProblem) -> PoolReader:
    """Return a `QuantizedReader` if the problem's source array suits one, else a `StoredReader`."""
    _, patch_count, feature_count = shape = problem.pool.source_features.shape
    can_quantize = (
        feature_count <= _MAX_FEATURE_COUNT
        and patch_count >= _MIN_PATCH_COUNT
        and np.prod(shape) <= _MAX_VALUE_COUNT
    )
    return QuantizedReader(problem) if can_quantize else StoredReader(problem)


class StoredReader:
    """A `PoolReader` of the features of `problem` in their stored dtype."""

    def __init__(self, problem: QueryProblem) -> None:
        self._problem, self.principal_components = problem, problem.principal_components
        patch_weights = np.full(problem.shape[1], 1 / problem.shape[1], np.float32)
        self.image_means = np.vstack(
            [patch_weights @ problem.standardised(tile) for tile in problem.iter_tiles()]
        )

    def compute_residuals(self, axes: np.ndarray) -> np.ndarray:
        """See `PoolReader.compute_residuals`."""
        return compute_residuals(self._problem.pool, self._problem.scaling, axes)

    def compute_top_logits(self, model: LinearModel) -> np.ndarray:
        """See `PoolReader.compute_top_logits`."""
        predict, tiles = self._problem.make_predictor(model), self._problem.iter_tiles()
        return np.concatenate([TOP_LOGIT_POOLING(predict(tile)[0]) for tile in tiles])


class QuantizedFeatures:
    """An int8 approximation of a feature array: `features = means + scales * values`.

    The precision suffices for statistics that are ranks; no test score is computed from it. Each
    image is quantized separately, so a pool's statistics do not depend on images outside the pool.

    Args:
        features: Shape [images, patches, features].

    Attributes:
        means: Shape [images, features].
        scales: Shape [images, features].
        values: Shape [images, features, padded patches], in int8.
        covariances: The exact covariance within each image, of shape [images, features, features].
    """

    def __init__(self, features: np.ndarray) -> None:
        image_count, patch_count, feature_count = features.shape
        padded_count = -(-patch_count // _PATCH_ALIGNMENT) * _PATCH_ALIGNMENT
        self.means = FeatureMoments.from_features(features).means
        self.scales = np.empty((image_count, feature_count))
        self.values = np.zeros((image_count, feature_count, padded_count), np.int8)
        self.covariances = np.empty((image_count, feature_count, feature_count))
        for image in range(image_count):
            centered = standardize_features(features[image], self.means[image])
            centered = np.ascontiguousarray(centered.T)
            self.covariances[image] = centered @ centered.T / patch_count
            scales = np.maximum(abs(centered).max(axis=1), 1e-30) / _MAX_QUANTIZED_VALUE
            self.scales[image] = scales
            self.values[image, :, :patch_count] = np.rint(centered / scales[:, None])


class QuantizedReader:
    """A `PoolReader` that equals `StoredReader` up to the quantization error.

    Args:
        problem: The problem whose pool is read.

    Attributes:
        source: The quantized source array, which all pools that are drawn from it share.
    """

    def __init__(self, problem: QueryProblem) -> None:
        pool, scaling = problem.pool, problem.scaling
        if _CACHE_KEY not in pool.shared_cache:
            pool.shared_cache[_CACHE_KEY] = QuantizedFeatures(pool.source_features)
        self.source = source = pool.shared_cache[_CACHE_KEY]
        if pool.source_indices is None:
            indices = np.arange(len(source.values))
        else:
            indices = pool.source_indices.copy()  # numba would recompile for a read-only array
        self._source_indices, self._scaling, self._patch_count = indices, scaling, problem.shape[1]
        self._scales = (source.scales[indices] * scaling.factor).astype(np.float32)
        means = standardize_features(source.means[indices], scaling.mean, scaling.factor)
        factor_products = np.outer(scaling.factor, scaling.factor)
        within_covariance = source.covariances[indices].mean(axis=0) * factor_products
        covariance = within_covariance + means.T @ means / len(indices)
        self.image_means = means
        self.principal_components = PrincipalComponents(
            *compute_principal_axes(covariance, len(covariance))
        )

    def compute_residuals(self, axes: np.ndarray) -> np.ndarray:
        """See `PoolReader.compute_residuals`."""
        axis_rows = np.ascontiguousarray(axes.T, np.float32)
        padded_residuals = _compute_quantized_residuals(
            self.source.values, self._source_indices, self.image_means, self._scales, axis_rows
        )
        return padded_residuals[:, : self._patch_count]

    def compute_top_logits(self, model: LinearModel) -> np.ndarray:
        """See `PoolReader.compute_top_logits`."""
        return self.compute_batch_top_logits([self], [model])[0]

    @staticmethod
    def compute_batch_top_logits(
        readers: Sequence["QuantizedReader"], models: Sequence[LinearModel]
    ) -> list[np.ndarray]:
        """Compute the top logits of several pools, reading each source image from memory once.

        Args:
            readers: Readers with the same `source` and pool size.
            models: A model with one output for each reader.

        Returns:
            An array of shape [images] for each reader.
        """
        weights, intercepts = zip(
            *(reader._to_quantized_model(model) for reader, model in zip(readers, models))
        )
        indices = np.concatenate([reader._source_indices for reader in readers])
        values, patch_count = readers[0].source.values, readers[0]._patch_count
        top_products = _compute_top_products(
            values, indices, np.argsort(indices), np.vstack(weights), patch_count
        )
        return list(top_products.reshape(len(readers), -1) + intercepts)

    def _to_quantized_model(self, model: LinearModel) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights, [images, features], and intercepts, [images], for `source.values`."""
        feature_model = self._scaling.to_feature_model(model)
        weights = (feature_model.weights[0] / self._scaling.factor).astype(np.float32)
        return self._scales * weights, self.image_means @ weights + feature_model.intercepts


@compile_kernel(fastmath=True)
def _compute_quantized_residuals(
    values: np.ndarray,
    source_indices: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
    axes: np.ndarray,
) -> np.ndarray:
    """Dequantize each image, and subtract its squared products with `axes` from its norms."""
    _, feature_count, patch_count = values.shape
    residuals = np.zeros((len(source_indices), patch_count), np.float32)
    block = np.empty((feature_count, patch_count), np.float32)
    products = np.empty(patch_count, np.float32)
    for image, source_index in enumerate(source_indices):
        image_residuals = residuals[image]
        for feature in range(feature_count):
            mean, scale = means[image, feature], scales[image, feature]
            quantized = values[source_index, feature]
            for patch in range(patch_count):
                block[feature, patch] = value = mean + scale * np.float32(quantized[patch])
                image_residuals[patch] += value * value
        for axis in range(len(axes)):
            compute_block_product(axes[axis], block, products)
            for patch in range(patch_count):
                image_residuals[patch] -= products[patch] * products[patch]
    return residuals


@compile_kernel
def _compute_top_products(
    values: np.ndarray,
    source_indices: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    patch_count: int,
) -> np.ndarray:
    """Average the top four of each `weights[i] @ values[source_indices[i]]`, for i in `order`."""
    averages, products = np.empty(len(source_indices)), np.empty(values.shape[2], np.float32)
    for position, index in enumerate(order):
        image = source_indices[index]
        next_image = source_indices[order[min(position + 1, len(order) - 1)]]
        if next_image == image:
            compute_block_product(weights[index], values[image], products)
        else:  # the last argument is prefetched
            compute_block_product(weights[index], values[image], products, values[next_image])
        averages[index] = _average_top_four(products[:patch_count])
    return averages


@compile_kernel(fastmath={"nnan", "nsz"})
def _average_top_four(values: np.ndarray) -> float:
    first = second = third = fourth = np.float32(-np.inf)
    for index in range(len(values)):
        value = values[index]
        if value > fourth:
            fourth = min(third, value)
            third = max(third, min(second, value))
            second = max(second, min(first, value))
            first = max(first, value)
    return (np.float64(first) + second + third + fourth) / 4
