"""Two-dimensional Gaussian kernel density estimation on a grid."""

import numpy as np

_BANDWIDTHS = 2 ** np.arange(0, 5.01, 0.5)  # in grid steps
_MIN_KERNEL_VALUE = 1e-140  # the product of two such values does not underflow float64


class GridDensity:
    """A kernel density estimator whose points are rounded to the nodes of a square grid.

    Args:
        points: Coordinates of shape [2, images, patches]. The array is overwritten.
        node_count: The number of nodes on each side of the grid, which spans all points.

    Attributes:
        node_indices: The flat index of each point's nearest node, of shape [images, patches].
    """

    def __init__(self, points: np.ndarray, node_count: int) -> None:
        points -= points.min(axis=(1, 2), keepdims=True)
        points *= (node_count - 1) / (points.max() or 1)
        np.rint(points, out=points)
        self.node_indices = (points[0] * node_count + points[1]).astype(np.int32)
        self._node_count = node_count
        squared_distances = np.subtract.outer(np.arange(node_count), np.arange(node_count)) ** 2.0
        kernels = np.exp(-squared_distances / (2 * _BANDWIDTHS[:, None, None] ** 2))
        self._kernels = np.where(kernels < _MIN_KERNEL_VALUE, 0, kernels)

    def compute_negative_log_density(self, sample_nodes: np.ndarray) -> np.ndarray:
        """Fit the density to a sample of points, and evaluate it at every node.

        Args:
            sample_nodes: The entries of `node_indices` that form the sample, of any shape.

        Returns:
            The negative log density in float32, of shape [node_count ** 2]. It is zero everywhere
            if the sample is empty.
        """
        counts = np.bincount(sample_nodes.ravel(), minlength=self._node_count**2).astype(float)
        if not sample_nodes.size:
            return counts.astype(np.float32)
        counts = counts.reshape(self._node_count, self._node_count)
        rows, columns = np.flatnonzero(counts.any(axis=1)), np.flatnonzero(counts.any(axis=0))
        compact_counts = counts[np.ix_(rows, columns)]
        bandwidth_index = self._select_bandwidth(compact_counts, rows, columns)
        kernel, variance = self._kernels[bandwidth_index], _BANDWIDTHS[bandwidth_index] ** 2
        sums = kernel[:, rows] @ compact_counts @ kernel[columns]
        log_sums = np.log(np.maximum(sums, _MIN_KERNEL_VALUE))
        if (is_tail := sums < _MIN_KERNEL_VALUE**0.9).any():
            # Where the sum underflows, its largest term keeps the nodes ordered by distance.
            from scipy.ndimage import distance_transform_edt

            distances = distance_transform_edt(counts == 0)[is_tail]
            log_sums[is_tail] = -(distances**2) / (2 * variance)
        log_normalizer = np.log(2 * np.pi * variance * compact_counts.sum())
        return (log_normalizer - log_sums).astype(np.float32).ravel()

    def _select_bandwidth(self, counts: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> int:
        """Return the index of the bandwidth with the highest leave-one-out likelihood."""
        is_occupied = counts > 0
        sums = (
            self._kernels[:, rows[:, None], rows]
            @ counts
            @ self._kernels[:, columns[:, None], columns]
        )
        leave_one_out_sums = np.maximum(sums[:, is_occupied] - 1, 1e-12)
        log_densities = np.log(leave_one_out_sums / _BANDWIDTHS[:, None] ** 2)
        return int(np.argmax(log_densities @ counts[is_occupied]))
