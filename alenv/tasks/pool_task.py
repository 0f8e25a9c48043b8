"""What the tasks of image query and region query share: a pool for each seed, and its scaling."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from alenv.errors import AlenvError
from alenv.tasks.pool import FeatureMoments, Pool
from alenv.tasks.scaling import Scaling, ScalingRule, fit_scaling
from alenv.utils.arrays import (
    as_read_only,
    draw_permutation,
    iter_tile_slices,
    validate_feature_array,
)

_FEATURE_AXES = "[images, patches, features]"
_MAX_CACHED_SCALINGS = 64
# Binary exponents that bound the largest of all features, and from below the largest of a column.
_MAX_ABSOLUTE_EXPONENT, _MIN_COLUMN_EXPONENT = 40, -60


class PoolTask:
    """The base of a frozen dataclass that has the fields annotated here.

    Features whose magnitude is unsafe in float32 are replaced by a rescaled copy.
    """

    pool_features: np.ndarray
    test_features: np.ndarray
    views: Mapping[str, Sequence[int]]
    name: str
    draw: Mapping[str, float]

    def __post_init__(self) -> None:
        exponents = _compute_rescaling_exponents(self.pool_features, self.test_features)
        if exponents.any():
            for name in ("pool_features", "test_features"):
                features = as_read_only(np.ldexp(getattr(self, name), exponents))
                object.__setattr__(self, name, features)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, pool={self.pool_features.shape})"

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # the task is immutable, and Gymnasium deep-copies the arguments of `make`

    @cached_property
    def pool_size(self) -> int:
        """The number of frames in a seed's pool, which is the same for every seed."""
        return len(self.draw_pool(np.random.default_rng(0)))

    @cached_property
    def moments(self) -> FeatureMoments:
        """The per-frame statistics of `pool_features`, from which scalings are fitted."""
        return FeatureMoments.from_features(self.pool_features)

    @cached_property
    def shared_cache(self) -> dict[str, Any]:
        """A cache that all the pools drawn from this task share."""
        return {}

    def draw_pool(self, rng: np.random.Generator) -> np.ndarray:
        """Sample one seed's pool according to `draw`.

        With the keys `share` and `limit`, the pool is that fraction of the frames, up to `limit`.
        It is shuffled, because a frame's index in a drive correlates with its labels. If `draw` is
        empty, the pool is every frame in order.

        Args:
            rng: The seed's random generator.

        Returns:
            Indices into `pool_features`, [pool_size].
        """
        frame_count = len(self.pool_features)
        if not self.draw:
            return np.arange(frame_count)
        pool_size = int(min(round(self.draw["share"] * frame_count), self.draw["limit"]))
        sample = draw_permutation(frame_count, rng)[:pool_size]
        return sample[draw_permutation(pool_size, rng)]

    def get_scaling(self, frames: np.ndarray, rule: ScalingRule) -> Scaling:
        """Return the feature scaling of one pool, cached because agents run on the same seeds.

        Args:
            frames: The pool's indices into `pool_features`. No other frame affects the result.
            rule: The kind of scaling that the learner requires.

        Returns:
            The scaling fitted on `frames`.
        """
        indices = np.sort(frames)
        key = rule, indices.tobytes()
        if key not in self._scaling_cache:
            if len(self._scaling_cache) >= _MAX_CACHED_SCALINGS:
                self._scaling_cache.clear()
            pool = Pool(self.pool_features, indices)
            self._scaling_cache[key] = fit_scaling(pool, self.moments, rule)
        return self._scaling_cache[key]

    @cached_property
    def _scaling_cache(self) -> dict[tuple[ScalingRule, bytes], Scaling]:
        return {}

    def _drop_unused_columns(self) -> Self:
        """Return the task without the feature columns that are in none of `views`."""
        used = sorted(set().union(*self.views.values()))
        if len(used) == self.pool_features.shape[2]:
            return self
        pool = self.pool_features[..., used[0] : used[-1] + 1]  # a slice stays memory-mapped
        if pool.shape[2] > len(used):
            pool = self.pool_features.take(used, axis=2)
        return replace(  # type: ignore[type-var]
            self,
            pool_features=as_read_only(pool),
            test_features=as_read_only(self.test_features.take(used, axis=2)),
            views={view: list(map(used.index, columns)) for view, columns in self.views.items()},
        )


def validate_feature_pair(
    pool_name: str, pool_features: Any, test_features: Any, allow_samples: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Validate the features of a pool and of its test set.

    Args:
        pool_name: The name of the parameter `pool_features`, for error messages.
        pool_features: An array-like of shape [images, patches, features].
        test_features: The same for the test set.
        allow_samples: Whether the shape [samples, features] is accepted, as one patch an image.

    Returns:
        Both as `validate_feature_array` returns them.

    Raises:
        AlenvError: If a shape or a value is invalid, or the numbers of features differ, or both
            are data frames and their column names differ.
    """
    pool = _validate_features(pool_name, pool_features, allow_samples)
    test = _validate_features("test_features", test_features, allow_samples)
    if test.shape[2] != pool.shape[2]:
        raise AlenvError(
            f"test_features has {test.shape[2]} features; expected {pool.shape[2]}, "
            f"as in {pool_name}."
        )
    column_names = (getattr(table, "columns", ()) for table in (pool_features, test_features))
    for index, (pool_column, test_column) in enumerate(zip(*column_names)):
        if pool_column != test_column:
            raise AlenvError(
                f"Column {index} of test_features is {test_column!r}; expected {pool_column!r}, "
                f"as in {pool_name}. Select the same columns in the same order."
            )
    return pool, test


def make_pool_draw(pool_fraction: Any, image_count: int) -> dict[str, float]:
    """Return the `draw` with which a seed samples `pool_fraction` of `image_count` images.

    Raises:
        AlenvError: If `pool_fraction` is not in (0, 1], or selects no image.
    """
    is_valid = isinstance(pool_fraction, Real) and 0 < float(pool_fraction) <= 1
    if not is_valid or not round(pool_fraction * image_count):
        raise AlenvError(
            f"pool_fraction must be at most 1, and select one or more of the {image_count} images; "
            f"got {pool_fraction!r}."
        )
    return {"share": float(pool_fraction), "limit": image_count}


def resolve_grid(grid: Any, patch_count: int) -> tuple[int, int]:
    """Validate `grid`. None selects the factorization of `patch_count` closest to a square.

    Raises:
        AlenvError: If `grid` is not two positive integers whose product is `patch_count`.
    """
    if grid is None:
        rows = max(n for n in range(1, int(patch_count**0.5) + 1) if patch_count % n == 0)
        return rows, patch_count // rows
    is_pair = np.shape(grid) == (2,) and all(isinstance(n, Integral) and int(n) > 0 for n in grid)
    if not is_pair or grid[0] * grid[1] != patch_count:
        raise AlenvError(f"grid must be rows and columns of {patch_count} patches; got {grid}.")
    return int(grid[0]), int(grid[1])


def resolve_views(views: Mapping[str, Any] | None, feature_count: int) -> dict[str, list[int]]:
    """Convert each view's slice or list of columns to indices. None selects one view of all.

    Raises:
        AlenvError: If `views` is not a mapping, or a view selects no column or a missing one.
    """
    if not isinstance(views, Mapping | None):
        raise AlenvError(f"views must map each view's name to its columns; got {views!r:.80}.")
    return {
        view: _resolve_view_columns(view, columns, feature_count)
        for view, columns in (views or {"all": np.s_[:]}).items()
    }


def _compute_rescaling_exponents(
    pool_features: np.ndarray, test_features: np.ndarray
) -> np.ndarray:
    """Return the power of two, [features], that keeps each column's squares within float32's range.

    Z-scores do not change. All columns share one factor, which principal components do not depend
    on, except those that are negligible beside the largest both before and after.
    """
    magnitudes = abs(pool_features[0].astype(float)).max(axis=0)
    is_safe = (magnitudes > 0) & (abs(np.frexp(magnitudes)[1]) <= _MAX_ABSOLUTE_EXPONENT)
    if is_safe.all() or pool_features.dtype == np.float16:
        return np.zeros(len(magnitudes), int)
    for features in (pool_features, test_features):
        for tile in iter_tile_slices(features):
            magnitudes = np.fmax(magnitudes, abs(features[tile]).max(axis=(0, 1)))
    largest_exponent = np.frexp(magnitudes.max())[1]
    shared = -largest_exponent if abs(largest_exponent) > _MAX_ABSOLUTE_EXPONENT else 0
    return np.maximum(shared, _MIN_COLUMN_EXPONENT - np.frexp(magnitudes)[1])


def _validate_features(name: str, value: Any, allow_samples: bool) -> np.ndarray:
    if not allow_samples:
        return validate_feature_array(name, value, _FEATURE_AXES, allow_float16=True)
    with suppress(ValueError):  # `validate_feature_array` reports a ragged list
        value = np.asarray(value)[:, None] if np.ndim(value) == 2 else value
    axes = f"[samples, features] or {_FEATURE_AXES}"
    return validate_feature_array(name, value, axes, allow_float16=True)


def _resolve_view_columns(view: str, columns: Any, feature_count: int) -> list[int]:
    try:
        indices = np.arange(feature_count)[columns if isinstance(columns, slice) else list(columns)]
    except (IndexError, TypeError):
        indices = np.empty(0, int)
    if not len(indices):
        raise AlenvError(
            f"views[{view!r}] must select one or more of the {feature_count} feature columns; "
            f"got {columns}."
        )
    return indices.tolist()
