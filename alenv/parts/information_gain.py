"""The information gain (eq. 7) and the prior pruning of Lee, Jeong and Chong."""

import numpy as np

from alenv.fixation.neighbours import add_dot_products, compute_similarity_scores
from alenv.kernels.jit import compile_kernel

_EPSILON = 1e-30
_MIN_VARIANCE_RATIO = 0.5  # a cell is near-constant below this fraction of the mean cell variance


class InformationGainModel:
    """The information gain of each cell over a subset of the prior, updated incrementally.

    Args:
        prior: Scenes of shape [scenes, cells, features]. Each cell is extended by its constant
            from `compute_padding_features`.

    Attributes:
        retained_indices: The indices of the prior scenes that are not pruned, in ascending order.
    """

    def __init__(self, prior: np.ndarray) -> None:
        self._padding = compute_padding_features(prior)
        if self._padding.any():
            prior = np.dstack([prior, np.broadcast_to(self._padding, prior.shape[:2])])
        # Two memory layouts, so that each kernel's inner loop is contiguous.
        self._prior_cells_last = np.ascontiguousarray(prior.swapaxes(1, 2), np.float32)
        self._prior_scenes_last = np.ascontiguousarray(prior.transpose(1, 2, 0), np.float32)
        self._squared_norms = np.square(self._prior_scenes_last, dtype=np.float64).sum(axis=1)
        self._all_indices = np.arange(len(prior))
        self.reset()

    def reset(self) -> None:
        """Start a new scene, with no revealed cell and the full prior."""
        self.retained_indices = self._all_indices
        self._revealed_mask = np.zeros(len(self._prior_scenes_last))
        # Over the revealed cells: each prior scene's dot product with this scene, and squared norm.
        self._running_sums = np.zeros((2, len(self.retained_indices)))

    def reveal_cell(self, cell: int, features: np.ndarray, retained_count: int) -> None:
        """Add a revealed cell, and prune the prior.

        Args:
            cell: The cell index.
            features: Its features, of shape [features].
            retained_count: The maximum number of scenes to retain, selected by their cosine with
                the current scene on all revealed cells.
        """
        if len(features) < self._prior_scenes_last.shape[1]:
            features = np.append(features, self._padding[cell])
        self._revealed_mask[cell] = 1
        scores = _update_similarities(
            self._prior_scenes_last[cell],
            self._squared_norms[cell],
            features,
            self._running_sums,
            self.retained_indices,
        )
        if retained_count < len(scores):
            # Outside the kernel, because numba takes seconds to compile np.partition.
            min_score = np.partition(scores, -retained_count)[-retained_count]
            self.retained_indices = _select_top_scenes(
                self.retained_indices, scores, min_score, retained_count
            )

    def compute_gains(self) -> np.ndarray:
        """Compute the information gain of revealing each cell next.

        Returns:
            For each cell, the mean cosine distance between a retained scene and the mean of the
            retained scenes, on the revealed cells and that cell. The shape is [cells].
        """
        return _compute_gains(self._prior_cells_last, self.retained_indices, self._revealed_mask)


def compute_padding_features(prior: np.ndarray) -> np.ndarray:
    """Compute one constant feature per cell that removes the gain of near-constant cells.

    The cosine depends only on direction, and a cell that is near zero in all scenes has an
    arbitrary direction, so eq. 7 alone ranks it first. If the prior has a near-constant cell, the
    constants equalize the mean squared norm of all cells, so that gain comes only from variance.
    Otherwise they are 0, and the gain is exactly the paper's.

    Args:
        prior: Scenes of shape [scenes, cells, features].

    Returns:
        The constants, of shape [cells].
    """
    variances = prior.var(axis=0, dtype=np.float64).sum(axis=1)
    if variances.min() >= _MIN_VARIANCE_RATIO * variances.mean():
        return np.zeros(len(variances), np.float32)
    squared_norms = np.square(prior, dtype=np.float64).sum(axis=2).mean(axis=0)
    return np.sqrt(squared_norms.max() - squared_norms).astype(np.float32)


@compile_kernel(error_model="numpy")
def _update_similarities(
    prior_features: np.ndarray,
    cell_squared_norms: np.ndarray,
    features: np.ndarray,
    running_sums: np.ndarray,
    retained_indices: np.ndarray,
) -> np.ndarray:
    """Add one cell to `running_sums`, and return the similarity score of each retained scene."""
    retained_count = len(retained_indices)
    if retained_count < running_sums.shape[1] // 8:  # few scenes remain: skip the pruned ones
        for scene in retained_indices:
            running_sums[1, scene] += cell_squared_norms[scene]
            for feature in range(len(features)):
                value = np.float64(features[feature])
                running_sums[0, scene] += value * prior_features[feature, scene]
    else:
        add_dot_products(prior_features, features, running_sums[0])
        for scene in range(len(cell_squared_norms)):
            running_sums[1, scene] += cell_squared_norms[scene]
    dot_products, squared_norms = np.empty(retained_count), np.empty(retained_count)
    for index, scene in enumerate(retained_indices):
        dot_products[index], squared_norms[index] = running_sums[0, scene], running_sums[1, scene]
    scores = np.empty(retained_count)
    compute_similarity_scores(dot_products, squared_norms, scores)
    return scores


@compile_kernel
def _select_top_scenes(
    scene_indices: np.ndarray, scores: np.ndarray, min_score: float, count: int
) -> np.ndarray:
    """Return the `count` entries of `scene_indices` with the highest `scores`, in input order.

    `min_score` is the lowest selected score. Ties at that score go to the earlier entries.
    """
    selected, remaining_ties, selected_count = np.empty(count, scene_indices.dtype), count, 0
    for score in scores:
        remaining_ties -= score > min_score
    for index, score in enumerate(scores):
        if score > min_score or (score == min_score and remaining_ties > 0):
            remaining_ties -= score == min_score
            selected[selected_count] = scene_indices[index]
            selected_count += 1
    return selected


@compile_kernel(error_model="numpy", fastmath={"reassoc", "contract"})
def _compute_gains(
    prior: np.ndarray, retained_indices: np.ndarray, revealed_mask: np.ndarray
) -> np.ndarray:
    """Compute eq. 7 from `prior` [scenes, features, cells] and a 0/1 `revealed_mask` [cells]."""
    _, feature_count, cell_count = prior.shape
    # The sum replaces the mean, because the cosine is invariant to scale.
    centroid = np.zeros((feature_count, cell_count))
    for scene in retained_indices:
        for feature in range(feature_count):
            for cell in range(cell_count):
                centroid[feature, cell] += prior[scene, feature, cell]
    centroid_squared_norms, revealed_centroid_squared_norm = np.zeros(cell_count), 0.0
    for cell in range(cell_count):
        for feature in range(feature_count):
            centroid_squared_norms[cell] += centroid[feature, cell] * centroid[feature, cell]
        revealed_centroid_squared_norm += centroid_squared_norms[cell] * revealed_mask[cell]
    projection_sums = np.zeros(cell_count)
    dot_products, squared_norms = np.empty(cell_count), np.empty(cell_count)
    for scene in retained_indices:
        dot_products[:], squared_norms[:] = 0, 0
        for feature in range(feature_count):
            for cell in range(cell_count):
                value = np.float64(prior[scene, feature, cell])
                dot_products[cell] += value * centroid[feature, cell]
                squared_norms[cell] += value * value
        revealed_dot_product = revealed_squared_norm = 0.0
        for cell in range(cell_count):
            revealed_dot_product += dot_products[cell] * revealed_mask[cell]
            revealed_squared_norm += squared_norms[cell] * revealed_mask[cell]
        for cell in range(cell_count):
            norm = np.sqrt(revealed_squared_norm + squared_norms[cell] + _EPSILON)
            projection_sums[cell] += (revealed_dot_product + dot_products[cell]) / norm
    gains = np.empty(cell_count)
    for cell in range(cell_count):
        norm = np.sqrt(centroid_squared_norms[cell] + revealed_centroid_squared_norm + _EPSILON)
        gains[cell] = 1 - projection_sums[cell] / norm / len(retained_indices)
    return gains
