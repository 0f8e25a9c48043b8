"""The image-query task: the frames of a drive, their hidden patch labels, and a test set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from alenv.errors import AlenvError, validate_integer
from alenv.labels import (
    BINARY_SCHEMA,
    IGNORE,
    NEGATIVE,
    POSITIVE,
    LabelSchema,
    has_multiple_classes,
    is_positive,
)
from alenv.tasks.evaluator import BinaryEvaluator
from alenv.tasks.label_arrays import convert_label_array
from alenv.tasks.manifest import QueryManifest
from alenv.tasks.pool_task import (
    PoolTask,
    make_pool_draw,
    resolve_grid,
    resolve_views,
    validate_feature_pair,
)
from alenv.tasks.prompt import Prompt
from alenv.tasks.store import StoredTask, ThumbnailArchive
from alenv.utils.arrays import as_read_only, draw_permutation

_ARRAY_FIELDS = ("pool_features", "pool_labels", "test_features", "test_labels")


@dataclass(frozen=True, eq=False, repr=False)
class QueryTask(PoolTask):
    """An immutable task for image query. Create one with `from_arrays` or `alenv.load_task`.

    Attributes:
        pool_features: The frames from which each seed draws its pool, [images, patches, features].
        pool_labels: Their labels, [images, patches] int8: a class index or `IGNORE`.
        test_features: The frames on which the learner is scored, [images, patches, features].
        test_labels: Their labels, [images, patches] int8.
        views: The feature columns of each sensor view.
        grid: The rows and columns of patches in a frame.
        name: The task's name in tables and figures.
        learner: The name of the default learner, and its parameter overrides.
        draw: How a seed samples its pool; see `draw_pool`.
        fingerprint: The hash that identifies a stored task. Empty for a task from arrays.
        thumbnails: The thumbnails of the pool frames, if the task was prepared from images.
        prompt: The description of the target class and its match scores, if there is one.
        kind: The task type, which selects the environment.
        label_schema: The classes that the labels index: free and obstacle.
    """

    pool_features: np.ndarray
    pool_labels: np.ndarray
    test_features: np.ndarray
    test_labels: np.ndarray
    views: Mapping[str, Sequence[int]]
    grid: tuple[int, int]
    name: str = "arrays"
    learner: tuple[str, Mapping[str, Any]] = ("logistic", {})
    draw: Mapping[str, float] = field(default_factory=dict)
    fingerprint: str = ""
    thumbnails: ThumbnailArchive | None = None
    prompt: Prompt | None = None
    kind: ClassVar[str] = QueryManifest.kind
    label_schema: ClassVar[LabelSchema] = BINARY_SCHEMA

    @classmethod
    def from_arrays(
        cls,
        pool_features: Any,
        pool_labels: Any,
        test_features: Any,
        test_labels: Any,
        *,
        views: Mapping[str, Any] | None = None,
        grid: tuple[int, int] | None = None,
        ignore: int = IGNORE,
        components: int | None = None,
        C: float | None = None,
        learner: str = "logistic",
        prompt: Prompt | None = None,
        name: str = "arrays",
        pool_fraction: float | None = None,
    ) -> "QueryTask":
        """Create a task from features and binary patch labels.

        Args:
            pool_features: Finite values, [images, patches, features].
            pool_labels: 0, 1 or `ignore`, [images, patches].
            test_features: Finite values, [images, patches, features].
            test_labels: 0, 1 or `ignore`, [images, patches]. Both classes must occur.
            views: Named groups of feature columns, as lists or slices. Default: one view of all.
            grid: The rows and columns of patches. Default: the factorization closest to a square.
            ignore: The label value that excludes a patch from training and scoring.
            components: Overrides the default learner's number of principal components.
            C: Overrides the default learner's inverse regularization strength.
            learner: The name of the task's default learner.
            prompt: A description of the target class, with match scores for the pool.
            name: The task's name in tables and figures.
            pool_fraction: The fraction of the images that each seed draws as its pool, shuffled.
                With None, every seed uses all images in order.

        Returns:
            The task. Contiguous float feature arrays are referenced, not copied.

        Raises:
            AlenvError: If a shape or a value is invalid.
        """
        pool, test = validate_feature_pair("pool_features", pool_features, test_features)
        patch_count, feature_count = pool.shape[1:]
        test_labels = _validate_labels("test_labels", test_labels, test.shape[:2], ignore)
        if not has_multiple_classes(test_labels):
            raise AlenvError(
                "test_labels must contain both 0 and 1 for the AUC to be defined; "
                f"got the counts {cls.label_schema.count_labels(test_labels).tolist()}."
            )
        if components is not None:
            components = validate_integer("components", components, 1, feature_count)
        if prompt:
            _validate_prompt(prompt, pool.shape[:2])
        overrides = {"components": components, "C": C}
        return cls(
            pool_features=pool,
            pool_labels=_validate_labels("pool_labels", pool_labels, pool.shape[:2], ignore),
            test_features=test,
            test_labels=test_labels,
            views=resolve_views(views, feature_count),
            grid=resolve_grid(grid, patch_count),
            draw={} if pool_fraction is None else make_pool_draw(pool_fraction, len(pool)),
            name=name,
            learner=(
                learner,
                {key: value for key, value in overrides.items() if value is not None},
            ),
            prompt=prompt,
        )

    @classmethod
    def from_stored(cls, name: str, stored: StoredTask) -> "QueryTask":
        """Open `stored` as a task called `name`, with memory-mapped arrays."""
        manifest = stored.manifest
        assert isinstance(manifest, QueryManifest)
        arrays: dict[str, Any] = {key: stored.load_array(key) for key in manifest.arrays}
        phrases = manifest.find
        task = cls(
            **arrays,
            views=manifest.views,
            grid=manifest.grid,
            name=name,
            learner=manifest.learner,
            draw=manifest.draw,
            fingerprint=manifest.fingerprint,
            thumbnails=stored.thumbnails,
            prompt=Prompt(phrases, *stored.load_matches(phrases)) if phrases else None,
        )
        return task._drop_unused_columns() if manifest.only_views else task

    def to_stored(self) -> tuple[QueryManifest, dict[str, np.ndarray]]:
        """Return the manifest, without a fingerprint, and the arrays by their file stem."""
        manifest = QueryManifest(
            grid=self.grid,
            arrays={key: key for key in _ARRAY_FIELDS},
            views=self.views,
            learner=self.learner,
            draw=self.draw,
            find=tuple(self.prompt.words) if self.prompt else (),
        )
        return manifest, {key: getattr(self, key) for key in _ARRAY_FIELDS}

    @property
    def action_count(self) -> int:
        """The number of actions: one for each frame of a pool."""
        return self.pool_size

    @cached_property
    def has_obstacle(self) -> np.ndarray:
        """Whether each frame has a positive patch, [images] bool."""
        return is_positive(self.pool_labels).any(axis=1)

    @property
    def rarity(self) -> float:
        """The fraction of a pool's frames that have a positive patch."""
        return float(self.draw.get("rarity", self.has_obstacle.mean()))

    @cached_property
    def evaluator(self) -> BinaryEvaluator:
        """The evaluator of learners on the test set."""
        return BinaryEvaluator(self.test_features, self.test_labels)

    def draw_pool(self, rng: np.random.Generator) -> np.ndarray:
        """Sample one seed's pool according to `draw`.

        With the key `rarity`, the pool is every frame without an obstacle, and enough of the others
        to make up that fraction, shuffled. See `PoolTask.draw_pool` for the other keys.

        Args:
            rng: The seed's random generator.

        Returns:
            Indices into `pool_features`, [pool_size].
        """
        if not (rarity := self.draw.get("rarity")):
            return super().draw_pool(rng)
        order = draw_permutation(len(self.pool_labels), rng)
        negatives, positives = order[~self.has_obstacle[order]], order[self.has_obstacle[order]]
        positive_count = max(1, round(len(negatives) * rarity / (1 - rarity)))
        sample = np.concatenate([negatives, positives[:positive_count]])
        return sample[draw_permutation(len(sample), rng)]


def _validate_labels(name: str, value: Any, shape: tuple[int, ...], ignore: int) -> np.ndarray:
    """Return the argument `name` as read-only int8 binary labels, with `ignore` as `IGNORE`."""
    values = convert_label_array(name, value)
    if ignore in (NEGATIVE, POSITIVE):
        raise AlenvError(f"ignore must differ from the class indices 0 and 1; got {ignore}.")
    if values.shape != shape:
        raise AlenvError(f"{name} must have shape {shape}, like its features; got {values.shape}.")
    labels = is_positive(values).astype(BINARY_SCHEMA.dtype)
    labels[values == ignore] = IGNORE
    is_invalid = (labels == NEGATIVE) & (values != NEGATIVE)
    if is_invalid.any():
        index = np.argwhere(is_invalid)[0].tolist()
        raise AlenvError(f"{name}{index} is {values[*index]}; expected 0, 1 or ignore={ignore}.")
    return as_read_only(labels)


def _validate_prompt(prompt: Prompt, label_shape: tuple[int, ...]) -> None:
    """Check that `prompt` has a score for each pool image and each patch."""
    expected, actual = (label_shape[:1], label_shape), (prompt.frames.shape, prompt.patches.shape)
    if actual != expected:
        raise AlenvError(
            f"prompt.frames and prompt.patches must have the shapes {expected}; got {actual}."
        )
