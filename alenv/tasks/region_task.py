"""The region-query task: images with hidden patch labels of many classes, and a test set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from alenv.errors import AlenvError
from alenv.labels import IGNORE, LabelSchema, has_multiple_classes
from alenv.tasks.label_arrays import convert_label_array
from alenv.tasks.manifest import RegionManifest
from alenv.tasks.pixel_evaluator import PixelEvaluator
from alenv.tasks.pool_task import (
    PoolTask,
    make_pool_draw,
    resolve_grid,
    resolve_views,
    validate_feature_pair,
)
from alenv.tasks.store import StoredTask, ThumbnailArchive
from alenv.utils.arrays import as_read_only

_ARRAY_FIELDS = (
    *("pool_features", "pool_labels", "test_features", "test_labels"),
    *("test_pixel_counts", "pool_pixel_labels"),
)
_MAX_CLASS_COUNT = 10_000
_MASK_VOID_VALUE = 255  # marks unlabelled pixels in most segmentation masks
_PENALTY_PER_FEATURE = 0.25  # the penalty that suits hundreds of features underfits a few


@dataclass(frozen=True, eq=False, repr=False)
class RegionTask(PoolTask):
    """An immutable task for region query. Create one with `from_arrays` or `alenv.load_task`.

    Attributes:
        pool_features: The images from which each seed draws its pool, [images, patches, features].
        pool_labels: The dominant class of each of their patches or `IGNORE`, [images, patches].
        test_features: The images on which the learner is scored, [images, patches, features].
        test_labels: Their patch labels, [images, patches].
        class_names: The name of each class, in index order.
        views: The feature columns of each sensor view.
        grid: The rows and columns of patches in an image.
        test_pixel_counts: The pixels of each class in each test patch, [images, patches, classes].
            If None, each test patch that is not ignored counts as one pixel.
        pool_pixel_labels: The pool's pixel labels for the click model, [images, height, width].
            If None, every pixel has the label of its patch.
        name: The task's name in tables and figures.
        learner: The name of the default learner, and its parameter overrides.
        draw: How a seed samples its pool; see `draw_pool`.
        fingerprint: The hash that identifies a stored task. Empty for a task from arrays.
        thumbnails: The thumbnails of the pool images, if the task was prepared from images.
        prompt: Always None, because a region task has no description.
        kind: The task type, which selects the environment.

    Raises:
        AlenvError: If the pool or the test set has fewer than two classes.
    """

    pool_features: np.ndarray
    pool_labels: np.ndarray
    test_features: np.ndarray
    test_labels: np.ndarray
    class_names: tuple[str, ...]
    views: Mapping[str, Sequence[int]]
    grid: tuple[int, int]
    test_pixel_counts: np.ndarray | None = None
    pool_pixel_labels: np.ndarray | None = None
    name: str = "arrays"
    learner: tuple[str, Mapping[str, Any]] = ("ridge", {})
    draw: Mapping[str, float] = field(default_factory=dict)
    fingerprint: str = ""
    thumbnails: ThumbnailArchive | None = None
    prompt: ClassVar[None] = None
    kind: ClassVar[str] = RegionManifest.kind

    def __post_init__(self) -> None:
        super().__post_init__()
        for part, labels in (("pool", self.pool_labels), ("test set", self.test_labels)):
            if not has_multiple_classes(labels):
                names = [self.class_names[label] for label in np.unique(labels[labels >= 0])]
                raise AlenvError(
                    f"The labels of the {part} must contain two or more classes; got {names}."
                )

    @classmethod
    def from_arrays(
        cls,
        features: Any,
        labels: Any,
        test_features: Any,
        test_labels: Any,
        class_names: Sequence[str] | None = None,
        grid: tuple[int, int] | None = None,
        *,
        views: Mapping[str, Any] | None = None,
        ignore: int = IGNORE,
        pool_fraction: float = 0.8,
        whiten: bool = False,
        name: str = "arrays",
    ) -> "RegionTask":
        """Create a task from features and class indices. Each seed draws its own pool.

        Its default learner is `Ridge`, with a quarter of the number of features as `alpha`.

        Args:
            features: Finite values, [samples, features] or [images, patches, features]. A sample
                is an image with one patch.
            labels: Class indices, or -1 to ignore, [samples] or [images, patches].
            test_features: The test set, like `features`.
            test_labels: Its labels, like `labels`.
            class_names: A distinct name for each class index. By default, the classes are the
                label values that occur, renumbered from 0 in increasing order and named by value.
            grid: The rows and columns of patches. Default: the factorization closest to a square.
            views: Named groups of feature columns, as lists or slices. Default: one view of all.
            ignore: A label value that is ignored in addition to -1, such as 255.
            pool_fraction: The fraction of the images that each seed draws as its pool.
            whiten: Whether the default learner whitens the features, which suits embeddings whose
                columns share one unit. Otherwise it takes z-scores.
            name: The task's name in tables and figures.

        Returns:
            The task. Contiguous float feature arrays are referenced, not copied.

        Raises:
            AlenvError: If a shape or a value is invalid, the pool or the test set has fewer than
                two classes, or a label of 255 could be either a class or an ignored value.
        """
        pool, test = validate_feature_pair("features", features, test_features, allow_samples=True)
        names = None if class_names is None else _validate_class_names(class_names)
        class_limit = _MAX_CLASS_COUNT if names is None else len(names)
        if not isinstance(ignore, Integral):
            raise AlenvError(f"ignore must be one integer label value; got {ignore!r:.80}.")
        labels = _validate_labels("labels", labels, pool.shape[:2], class_limit, ignore)
        test_labels = _validate_labels(
            "test_labels", test_labels, test.shape[:2], class_limit, ignore
        )
        if names is None:
            names, labels, test_labels = _encode_classes(labels, test_labels)
        label_dtype = LabelSchema(names).dtype
        return cls(
            pool_features=pool,
            pool_labels=as_read_only(labels.astype(label_dtype)),
            test_features=test,
            test_labels=as_read_only(test_labels.astype(label_dtype)),
            class_names=names,
            views=resolve_views(views, pool.shape[2]),
            grid=resolve_grid(grid, pool.shape[1]),
            name=name,
            learner=(
                "ridge",
                {"alpha": _PENALTY_PER_FEATURE * pool.shape[2], "whiten": bool(whiten)},
            ),
            draw=make_pool_draw(pool_fraction, len(pool)),
        )

    @classmethod
    def from_stored(cls, name: str, stored: StoredTask) -> "RegionTask":
        """Open `stored` as a task called `name`, with memory-mapped arrays."""
        manifest = stored.manifest
        assert isinstance(manifest, RegionManifest)
        arrays: dict[str, Any] = {key: stored.load_array(key) for key in manifest.arrays}
        task = cls(
            **arrays,
            class_names=tuple(manifest.classes),
            views=manifest.views,
            grid=manifest.grid,
            name=name,
            learner=manifest.learner,
            draw=manifest.draw,
            fingerprint=manifest.fingerprint,
            thumbnails=stored.thumbnails,
        )
        return task._drop_unused_columns() if manifest.only_views else task

    def to_stored(self) -> tuple[RegionManifest, dict[str, np.ndarray]]:
        """Return the manifest, without a fingerprint, and the arrays by their file stem."""
        arrays = {key: array for key in _ARRAY_FIELDS if (array := getattr(self, key)) is not None}
        manifest = RegionManifest(
            grid=self.grid,
            arrays={key: key for key in arrays},
            classes=self.class_names,
            views=self.views,
            learner=self.learner,
            draw=self.draw,
        )
        return manifest, arrays

    @cached_property
    def label_schema(self) -> LabelSchema:
        """The classes that the labels index."""
        return LabelSchema(self.class_names)

    @property
    def action_count(self) -> int:
        """The number of actions if each labels one patch."""
        return self.pool_size * self.pool_features.shape[1]

    @cached_property
    def evaluator(self) -> PixelEvaluator:
        """The evaluator of learners on the test set."""
        return PixelEvaluator(
            self.test_features, self.test_labels, self.test_pixel_counts, self.class_names
        )


def _validate_class_names(class_names: Any) -> tuple[str, ...]:
    names = tuple(map(str, class_names)) if np.ndim(class_names) == 1 else ()
    if not 2 <= len(set(names)) == len(names):
        raise AlenvError(
            f"class_names must list two or more distinct names; got {class_names!r:.80}."
        )
    return names


def _validate_labels(
    name: str, value: Any, shape: tuple[int, ...], class_count: int, ignore: int
) -> np.ndarray:
    """Return the argument `name` as integers of `shape`, from `IGNORE` to `class_count - 1`."""
    values = convert_label_array(name, value)
    expected_shape = shape[:1] if shape[1] == 1 else shape
    if values.shape not in (shape, expected_shape):
        raise AlenvError(
            f"{name} must have shape {expected_shape}, like its features; got {values.shape}."
        )
    is_invalid = np.ones(values.shape, bool)
    if values.dtype.kind in "biuf":
        is_invalid = ~np.isin(values, np.r_[IGNORE:class_count, ignore])
    if is_invalid.any():
        index = np.argwhere(is_invalid)[0].tolist()
        raise AlenvError(
            f"{name}{index} is {values.item(*index)!r}; expected a class index from 0 to "
            f"{class_count - 1}, or ignore={ignore}, in a numeric array."
        )
    labels = values.astype(int).reshape(shape)
    return np.where(labels == ignore, IGNORE, labels)


def _encode_classes(
    labels: np.ndarray, test_labels: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """Return the label values that occur as text, and both arrays as indices into them.

    A value that never occurs must not be a class, because label noise would draw it.
    """
    values = np.setdiff1d(np.union1d(labels, test_labels), IGNORE)
    if _MASK_VOID_VALUE in values and _MASK_VOID_VALUE - 1 not in values:
        raise AlenvError(
            f"labels or test_labels has the value {_MASK_VOID_VALUE}, which usually means "
            f"unlabelled. Pass ignore={_MASK_VOID_VALUE}, or number the classes from 0."
        )
    labels, test_labels = (
        np.where(array == IGNORE, IGNORE, np.searchsorted(values, array))
        for array in (labels, test_labels)
    )
    return tuple(map(str, values)), labels, test_labels
