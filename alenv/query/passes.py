"""Fast passes over the patches of a pool, which `QueryProblem` exposes to agents."""

from collections.abc import Callable
from typing import Any

import numpy as np

from alenv.kernels.features import as_kernel_array, compute_row_products, standardize_features
from alenv.kernels.linear_model import LinearModel
from alenv.kernels.thin_product import compute_thin_product
from alenv.tasks.pool import Pool
from alenv.tasks.scaling import Scaling
from alenv.utils.arrays import as_read_only

Predictor = Callable[..., np.ndarray]  # (images, patches=None) -> [outputs, ...] in float32


def make_pool_predictor(pool: Pool, mean: np.ndarray, model: LinearModel) -> Predictor:
    """Create a function that applies a linear model to images of a pool.

    Args:
        pool: The features.
        mean: Shape [features].
        model: A model of `features - mean`.

    Returns:
        A function with the arguments of `Pool.read_features`. Its result is in float32, and has
        the shape [outputs, images, patches], or [outputs, ...] if `patches` is set.
    """
    output_count, stored_dtype = model.output_count, pool.source_features.dtype
    # BLAS reads float32 in place, so the mean moves into the intercepts. Other dtypes are centered
    # during their conversion.
    is_zero_copy = output_count > 1 and stored_dtype == np.float32
    intercepts = model.intercepts - model.weights @ mean if is_zero_copy else model.intercepts
    intercept_column = intercepts.astype(np.float32)[:, None]
    dtype = np.result_type(stored_dtype, np.float32)
    mean, weights = mean.astype(dtype), model.weights.astype(dtype)

    def predict(images: Any, patches: Any = None) -> np.ndarray:
        features = pool.read_features(images, patches)
        rows = features.reshape(-1, len(mean))
        if output_count == 1:
            outputs = np.empty((1, len(rows)), np.float32)
            compute_row_products(as_kernel_array(rows), mean, weights[0], outputs[0])
        else:
            outputs = compute_thin_product(weights, rows, None if is_zero_copy else mean)
        outputs += intercept_column
        return outputs.reshape(output_count, *features.shape[:-1])

    return predict


def compute_residuals(pool: Pool, scaling: Scaling, axes: np.ndarray) -> np.ndarray:
    """Compute `|x|^2 - |x @ axes|^2`, clipped at 0, for the standardized features x of each patch.

    Args:
        pool: The features.
        scaling: Defines the standardization.
        axes: Shape [features, components].

    Returns:
        A read-only array of shape [images, patches], in float32.
    """
    axes = np.ascontiguousarray(axes, np.float32)
    residuals = []
    for tile in pool.iter_tiles():
        features = standardize_features(pool.read_features(tile), scaling.mean, scaling.factor)
        rows = features.reshape(-1, len(axes))
        projections = rows @ axes
        residuals.append(np.maximum(np.vecdot(rows, rows) - np.vecdot(projections, projections), 0))
    return as_read_only(np.concatenate(residuals).reshape(pool.shape[:2]))
