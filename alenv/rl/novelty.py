"""Label-free descriptions of a pool: the novelty of patches, and embeddings of images."""

import numpy as np

from alenv.rl.pool_readers import PoolReader

_FEATURES_PER_COMPONENT = 6  # the PCA model keeps 64 components of DINOv2's 384 features
_TOP_ROW_PENALTY = 1.5  # standard deviations


def compute_patch_novelty(reader: PoolReader, grid: tuple[int, int]) -> np.ndarray:
    """Score each patch by its log Mahalanobis distance under probabilistic PCA of the pool.

    The distance is dominated by the residual outside the leading components. The score is
    standardized within each row of the patch grid. Half of the image's median is subtracted, so an
    unusual object scores higher than unusual lighting. A linear penalty applies above the middle
    row, where an object is less likely to obstruct a vehicle.

    Args:
        reader: The reader of the pool.
        grid: The numbers of patch rows and columns in an image.

    Returns:
        Scores in standard deviations, of shape [images, patches].
    """
    variances, axes = reader.principal_components
    component_count = len(variances) // _FEATURES_PER_COMPONENT
    noise_variance = variances[component_count:].mean() + 1e-20
    signal_fractions = 1 - noise_variance / np.maximum(variances[:component_count], noise_variance)
    residuals = reader.compute_residuals(axes[:, :component_count] * signal_fractions**0.5)
    scores = np.log(np.maximum(residuals, 1e-9))
    patch_count, (row_count, column_count) = scores.shape[1], grid

    def average_by_row(values: np.ndarray) -> np.ndarray:
        return values.mean(axis=0).reshape(grid).mean(axis=1).repeat(column_count)

    scores -= average_by_row(scores)
    scores /= np.sqrt(average_by_row(scores**2)) + 1e-6
    # A sort is faster than np.median here.
    middle_values = np.sort(scores, axis=1)[:, (patch_count - 1) // 2 : patch_count // 2 + 1]
    scores -= middle_values.mean(axis=1, keepdims=True) / 2
    scores /= scores.std() + 1e-6
    if row_count > 1:
        heights = np.linspace(1, -1, row_count, dtype=np.float32).clip(0)
        scores -= _TOP_ROW_PENALTY * heights.repeat(column_count)
    return scores


def compute_scene_embeddings(reader: PoolReader) -> np.ndarray:
    """Embed the images so that frames of one location have a high cosine.

    Args:
        reader: The reader of the pool.

    Returns:
        Unit vectors of shape [images, features].
    """
    variances, axes = reader.principal_components
    # Adding the mean variance limits the amplification of noise in low-variance components.
    whitening = axes / np.sqrt(variances + variances.mean() + 1e-20)
    embeddings = reader.image_means @ whitening.astype(np.float32)
    return embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-20)
