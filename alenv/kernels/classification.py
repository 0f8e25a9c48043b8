"""The best class of each patch, from scores whose first axis is the class."""

import numpy as np

from alenv.kernels.jit import compile_kernel


@compile_kernel
def find_best_rows(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the highest score of each column. Unlike NumPy's `argmax` along axis 0, it vectorizes.

    Args:
        scores: A contiguous float32 array of shape [classes, patches].

    Returns:
        The first row with the highest score, and that score minus the second highest, each of
        shape [patches].
    """
    patch_count = scores.shape[1]
    best_rows = np.zeros(patch_count, np.int32)
    best, second = (
        np.full(patch_count, -np.inf, np.float32),
        np.full(patch_count, -np.inf, np.float32),
    )
    for row in range(len(scores)):
        for patch in range(patch_count):
            score, previous_best = scores[row, patch], best[patch]
            is_better = score > previous_best
            runner_up = previous_best if is_better else score
            second[patch] = runner_up if runner_up > second[patch] else second[patch]
            best[patch] = score if is_better else previous_best
            best_rows[patch] = np.int32(row) if is_better else best_rows[patch]
    for patch in range(patch_count):
        best[patch] -= second[patch]
    return best_rows, best
