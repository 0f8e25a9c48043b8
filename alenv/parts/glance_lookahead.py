"""One-step lookahead for search tasks, which predicts obstacle cells from the glance."""

import numpy as np
from scipy import ndimage

from alenv.agent import Observation
from alenv.datasets.splits import subsample_evenly
from alenv.fixation.detector import Detector
from alenv.fixation.problem import FixationProblem, cell_mask, compute_cell_positions, path
from alenv.labels import NEGATIVE, is_positive

_MAX_NEGATIVE_CELLS = 8000  # in the training set of the glance model


class GlanceLookahead:
    """Estimate, for each cell, the probability that revealing it gives a true detection.

    The estimate is the product of the obstacle probability, from gradient-boosted trees fitted on
    the prior's glances and cell labels, and the detector's held-out recall on the prior.

    Args:
        problem: A search problem with the access level "prior".
        detector: The problem's fitted detector.
    """

    def __init__(self, problem: FixationProblem, detector: Detector) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        assert problem.prior_glances is not None
        self._grid, self._cost, self._detector = problem.grid, problem.cost, detector
        labels = problem.prior_cell_labels.ravel()
        positives = np.flatnonzero(is_positive(labels))
        negatives = np.flatnonzero(labels == NEGATIVE)
        self._recall = np.mean(detector.held_out_margins.flat[positives] > 0)
        selected = np.concatenate([positives, subsample_evenly(negatives, _MAX_NEGATIVE_CELLS)])
        # Subsampling the negatives multiplies the model's odds by this factor.
        self._subsampling_factor = len(negatives) / (len(selected) - len(positives))
        features = compute_glance_features(problem.prior_glances, problem.grid)
        self._glance_model = HistGradientBoostingClassifier(
            max_leaf_nodes=15,
            min_samples_leaf=min(40, 1 + len(positives) // 4),
            l2_regularization=1,
            max_features=0.3,
            max_bins=63,
            early_stopping=False,
            random_state=0,
        ).fit(features.reshape(len(labels), -1)[selected], labels[selected])

    def score_cells(self, observation: Observation) -> np.ndarray | None:
        """Score the next cell. Call once per step, because the method updates state.

        Args:
            observation: The current observation.

        Returns:
            Probabilities of shape [cells], or None if the episode should stop: with a `cost`,
            after a detection or if no legal cell's probability reaches the cost.
        """
        revealed_cells = path(observation)
        if not revealed_cells:
            features = compute_glance_features(observation["glance"][None], self._grid)[0]
            odds = np.exp(self._glance_model.decision_function(features)) / self._subsampling_factor
            self._probabilities = max(self._recall, 1e-3) * odds / (1 + odds)
        elif self._cost is not None:
            margin = self._detector.compute_margins(observation["features"][revealed_cells[-1]])
            if margin > 0 or self._probabilities[cell_mask(observation) == 1].max() < self._cost:
                return None
        return self._probabilities


def compute_glance_features(glances: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Compute the inputs of the glance model.

    They are statistics of each cell's brightness, contrast and edges, the same statistics of its
    3x3 neighborhood and of the frame, and its row and column.

    Args:
        glances: Grayscale pixels of shape [scenes, cells, 8, 8].
        grid: The number of rows and columns.

    Returns:
        Features of shape [scenes, cells, features], float32.
    """
    scene_count, cell_count, cell_size, _ = glances.shape
    row_count, column_count = grid
    frames = glances.reshape(scene_count, *grid, cell_size, cell_size).swapaxes(2, 3)
    frames = frames.reshape(scene_count, row_count * cell_size, column_count * cell_size)
    fine_blur, coarse_blur = (ndimage.uniform_filter(frames, (1, size, size)) for size in (3, 9))
    gradient_y, gradient_x = (np.asarray(np.gradient(frames, axis=axis)) for axis in (1, 2))
    gradient_product = ndimage.uniform_filter(gradient_y * gradient_x, (1, 3, 3))
    channels = (
        frames,
        frames - fine_blur,
        fine_blur - coarse_blur,
        abs(gradient_y),
        abs(gradient_x),
        abs(gradient_product),
    )

    statistics = []  # [channels, 4, scenes, rows, columns]
    for channel in channels:
        blocks = channel.reshape(scene_count, row_count, cell_size, column_count, cell_size)
        pixels = blocks.transpose(2, 4, 0, 1, 3).reshape(cell_size * cell_size, scene_count, *grid)
        statistics.append([reduce(pixels, axis=0) for reduce in (np.min, np.max, np.mean, np.std)])
    minimum, maximum, mean, std = np.swapaxes(statistics, 0, 1)

    def average_over_frame(statistic: np.ndarray) -> np.ndarray:
        return np.broadcast_to(statistic.mean(axis=(2, 3), keepdims=True), statistic.shape)

    absolute = [minimum, maximum, mean, std]
    relative = [maximum - average_over_frame(maximum), std - average_over_frame(std)]
    context = [ndimage.uniform_filter(mean, (1, 1, 3, 3)), average_over_frame(mean)]
    positions = np.broadcast_to(
        compute_cell_positions(grid).T.reshape(2, 1, *grid), (2, scene_count, *grid)
    )
    features = np.concatenate([*absolute, *relative, *context, positions], dtype=np.float32)
    return features.reshape(-1, scene_count, cell_count).transpose(1, 2, 0)
