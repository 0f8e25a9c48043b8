"""Access to the stored features of one seed's images, and their summary statistics."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import gcd
from typing import Any, Self

import numpy as np

from alenv.kernels.features import as_kernel_array, compute_image_moments, standardize_features
from alenv.utils.arrays import as_read_only

_MAX_SAMPLED_PATCHES = 50_000
_COVARIANCE_BLOCK_PATCHES = 2048
_TILE_VALUES = 2**18
_MIN_TILE_PATCHES = 4096  # interpreter overhead dominates on smaller tiles


@dataclass(frozen=True, eq=False, repr=False)
class Pool:
    """A selection of the images of a feature array, read in place.

    Attributes:
        source_features: An array of shape [source images, patches, features], or a reader that
            can be indexed like one.
        source_indices: The source index of each pool image, of shape [images]. None selects all
            images in order.
        shared_cache: Values derived from `source_features`, shared by all of its pools.
    """

    source_features: Any
    source_indices: np.ndarray | None = None
    shared_cache: dict[str, Any] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of images, of patches in an image, and of features."""
        image_count, patch_count, feature_count = self.source_features.shape
        if self.source_indices is not None:
            image_count = len(self.source_indices)
        return image_count, patch_count, feature_count

    def read_features(self, images: Any, patches: Any = None) -> np.ndarray:
        """Read features in their stored dtype.

        Args:
            images: An index, a list or a slice of the pool's images.
            patches: Patch indices that broadcast with `images`, or None for all patches.

        Returns:
            Shape [images, patches, features], or [..., features] if `patches` is set.
        """
        rows = images if self.source_indices is None else self.source_indices[images]
        if patches is None:
            return self.source_features[rows]
        return self.source_features[rows, patches]

    def copy_selection(self) -> "Pool":
        """Return a pool of the same images that exposes neither other images nor source indices.

        A pool without `source_indices` is returned as it is.
        """
        if self.source_indices is None:
            return self
        return Pool(as_read_only(self.source_features[self.source_indices]))

    def iter_tiles(self) -> Iterator[slice]:
        """Yield slices of images that partition the pool, each small enough for the CPU cache."""
        image_count, patch_count, feature_count = self.shape
        step = max(1, max(_TILE_VALUES // feature_count, _MIN_TILE_PATCHES) // patch_count)
        return (np.s_[start : start + step] for start in range(0, image_count, step))

    def compute_covariance(
        self, mean: np.ndarray, factor: Any = 1.0, sampled: bool = False
    ) -> np.ndarray:
        """Compute the covariance of `(features - mean) * factor` over the pool's patches.

        Args:
            mean: The mean of each feature over the pool, of shape [features].
            factor: A scalar, or an array of shape [features].
            sampled: If True, estimate it from at most 50,000 evenly spaced patches.

        Returns:
            Shape [features, features], in float64.
        """
        feature_count, row_count = self.shape[2], 0
        scatter = np.zeros((feature_count, feature_count))
        for features in self._iter_blocks(_MAX_SAMPLED_PATCHES if sampled else None):
            rows = standardize_features(features, mean, factor).reshape(-1, feature_count)
            scatter += rows.T @ rows
            row_count += len(rows)
        return scatter / row_count

    def _iter_blocks(self, max_patches: int | None) -> Iterator[np.ndarray]:
        """Yield the features of all patches, or of at most `max_patches` evenly spaced ones."""
        image_count, patch_count, _ = self.shape
        total_count = image_count * patch_count
        if max_patches is None or total_count <= max_patches:
            step = -(-_COVARIANCE_BLOCK_PATCHES // patch_count)
            starts = range(0, image_count, step)
            return (self.read_features(np.s_[start : start + step]) for start in starts)
        stride = -(-total_count // max_patches)
        while gcd(stride, patch_count) > 1:  # a common factor would skip some patch positions
            stride += 1
        indices = np.arange(0, total_count, stride)
        boundaries = range(_COVARIANCE_BLOCK_PATCHES, len(indices), _COVARIANCE_BLOCK_PATCHES)
        blocks = np.split(indices, boundaries)
        return (self.read_features(*np.divmod(block, patch_count)) for block in blocks)


@dataclass(frozen=True, eq=False)
class FeatureMoments:
    """Per-image statistics, which give the z-scores of any pool without reading its features.

    Attributes:
        means: The mean over each image's patches, of shape [images, features].
        variances: The variance over each image's patches, of shape [images, features].
    """

    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def from_features(cls, features: Any) -> Self:
        """Compute the moments of `features`, of shape [images, patches, features]."""
        means, variances = np.empty((2, len(features), features.shape[2]))
        for tile in Pool(features).iter_tiles():
            compute_image_moments(as_kernel_array(features[tile]), means[tile], variances[tile])
        return cls(means, variances)

    def compute_pool_statistics(self, indices: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Compute the mean and the standard deviation of each feature over a pool's patches.

        Args:
            indices: The images of the pool, or None for all images.

        Returns:
            Two arrays of shape [features]. The deviation of a constant feature is replaced by
            `1 + abs(mean)`, so that its z-score is zero up to rounding.
        """
        means, variances = self.means, self.variances
        if indices is not None:
            means, variances = means[indices], variances[indices]
        mean, deviation = means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0))
        is_constant = deviation <= 1e-12 * abs(mean)
        return mean, np.where(is_constant, 1 + abs(mean), deviation)
