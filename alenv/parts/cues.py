"""Cues: label-free patch scores that are higher where an obstacle is more likely.

A cue has shape [images, patches] and is a z-score over the pool, so cues can be added.
"""

import numpy as np

from alenv.query.problem import QueryProblem

_OUTLIER_THRESHOLD = 6  # standard deviations along a principal component


def standardize_scores(scores: np.ndarray) -> np.ndarray:
    """Return the z-scores of `scores` over all axes, or zeros if `scores` is constant."""
    if scores.min() == scores.max():
        return np.zeros_like(scores)
    return (scores - scores.mean()) / scores.std()


def novelty(problem: QueryProblem) -> np.ndarray:
    """Score each patch by its residual outside the leading third of the principal components.

    The log residual is centered on its mean at the same patch position over all images. This
    cancels fixed artifacts of the camera, such as a visible hood, a timestamp or vignetting.

    Args:
        problem: The problem whose pool is scored.

    Returns:
        Z-scores of shape [images, patches].
    """
    component_count = problem.shape[2] // 3
    residuals = problem.residual(component_count)
    if problem.scaling.axes is None:
        residuals = residuals + _compute_outlier_excess(problem, component_count)
    log_residuals = np.log(residuals + 1e-12)
    return standardize_scores(log_residuals - log_residuals.mean(axis=0))


def _compute_outlier_excess(problem: QueryProblem, component_count: int) -> np.ndarray:
    """Return each patch's squared distance beyond `_OUTLIER_THRESHOLD` on the leading components.

    Z-scoring amplifies a feature that is nonzero only for a rare object. That object can then
    define a leading component of its own, which reduces its residual to zero.
    """
    variances, axes = problem.principal_components
    limits = _OUTLIER_THRESHOLD * np.sqrt(variances[:component_count])
    leading_axes = axes[:, :component_count]
    excesses = (
        abs(problem.standardised(tile) @ leading_axes) - limits for tile in problem.iter_tiles()
    )
    return np.vstack(
        [np.square(excess.clip(0)).sum(axis=2, dtype=np.float32) for excess in excesses]
    )
