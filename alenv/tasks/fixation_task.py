"""The fixation task: scenes divided into a grid of cells, and the class of each scene."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from alenv.errors import AlenvError, validate_integer
from alenv.labels import BINARY_SCHEMA, IGNORE, NEGATIVE, POSITIVE, LabelSchema, is_positive
from alenv.tasks.label_arrays import convert_label_array
from alenv.tasks.manifest import FixationManifest
from alenv.tasks.store import StoredTask, ThumbnailArchive
from alenv.utils.arrays import as_read_only, draw_permutation, validate_feature_array

FOLD_COUNT = 10
GLANCE_SIZE = 8  # the side of a cell's glance, in pixels
_MAX_ABSOLUTE_EXPONENT = 40  # binary; within it, float32 holds sums of squared features
_OPTIONAL_ARRAY_FIELDS = ("glances", "cell_labels", "groups")


@dataclass(frozen=True, eq=False, repr=False)
class FixationTask:
    """An immutable task for fixation: scene classification, or a search for an obstacle.

    Create one with `from_arrays`, `search_from_arrays` or `alenv.load_task`.

    Attributes:
        features: [scenes, cells, features] float32, with the cells in row-major order.
        labels: The class index of each scene, [scenes].
        grid: The rows and columns of cells.
        name: The task's name in tables and figures.
        balanced: Whether a seed samples the same number of scenes from each class.
        fingerprint: The hash that identifies a stored task. Empty for a task from arrays.
        thumbnails: The thumbnails of the scenes, if the task was prepared from images.
        classes: The name of each class, in index order.
        glances: In a search, the low-resolution grayscale cells, [scenes, cells, 8, 8] uint8.
        cell_labels: In a search, [scenes, cells] int8: a `BINARY_SCHEMA` class or `IGNORE`.
        groups: The group index of each scene, [scenes]. A group's scenes share a fold.
        kind: The task type, which selects the environment.
    """

    features: np.ndarray
    labels: np.ndarray
    grid: tuple[int, int]
    name: str = "arrays"
    balanced: bool = False
    fingerprint: str = ""
    thumbnails: ThumbnailArchive | None = None
    classes: tuple[str, ...] = ()
    glances: np.ndarray | None = None
    cell_labels: np.ndarray | None = None
    groups: np.ndarray | None = None
    kind: ClassVar[str] = FixationManifest.kind

    @classmethod
    def from_arrays(
        cls,
        features: Any,
        labels: Any,
        grid: tuple[int, int] = (4, 4),
        *,
        name: str = "arrays",
        groups: Any = None,
    ) -> "FixationTask":
        """Create a scene classification task.

        Args:
            features: Finite values, [scenes, cells, features], with the cells in row-major order.
            labels: The class of each scene as a number or a name, [scenes].
            grid: The rows and columns of cells.
            name: The task's name in tables and figures.
            groups: The group of each scene as a number or a name, [scenes]. The scenes of a group,
                such as the frames of one clip, share a fold.

        Returns:
            The task. Its classes are the distinct `labels` in sorted order. If the largest feature
            magnitude is outside 2**-40 to 2**40, all features are multiplied by one power of two.

        Raises:
            AlenvError: If a shape or a value is invalid, there is only one class, or a class has
                only one scene.
        """
        features = validate_feature_array("features", features, "[scenes, cells, features]")
        scene_count, cell_count = features.shape[:2]
        sides = [validate_integer("Each side of grid", side) for side in np.ravel(grid).tolist()]
        if len(sides) != 2 or sides[0] * sides[1] != cell_count:
            raise AlenvError(f"grid must be rows and columns of {cell_count} cells; got {grid}.")
        class_names, class_indices = _encode_categories("labels", labels, scene_count)
        smallest_class_size = np.bincount(class_indices).min()
        if len(class_names) < 2 or smallest_class_size < 2:
            raise AlenvError(
                "labels must have two or more classes of two or more scenes for cross-validation; "
                f"the class count is {len(class_names)}, and the smallest class size is "
                f"{smallest_class_size}."
            )
        return cls(
            as_read_only(_convert_to_float32(features)),
            class_indices,
            (sides[0], sides[1]),
            name,
            classes=class_names,
            groups=None if groups is None else _encode_categories("groups", groups, scene_count)[1],
        )

    @classmethod
    def search_from_arrays(
        cls,
        features: Any,
        cell_labels: Any,
        glances: Any,
        grid: tuple[int, int] = (6, 8),
        *,
        name: str = "arrays",
        groups: Any = None,
    ) -> "FixationTask":
        """Create a search task: deciding whether any cell of a frame contains an obstacle.

        Args:
            features: Finite values, [frames, cells, features], with the cells in row-major order.
            cell_labels: [frames, cells]: 1 for an obstacle, 0 for none, or -1 to exclude the cell
                from the detector's training data.
            glances: Grayscale pixels, [frames, cells, 8, 8] uint8.
            grid: The rows and columns of cells.
            name: The task's name in tables and figures.
            groups: The group of each frame, as in `from_arrays`.

        Returns:
            The task, with the classes "free" and "obstacle".

        Raises:
            AlenvError: If a shape or a value is invalid, or either class has fewer than two frames.
        """
        cell_labels, glances = convert_label_array("cell_labels", cell_labels), np.asarray(glances)
        shape = validate_feature_array("features", features, "[frames, cells, features]").shape[:2]
        if cell_labels.shape != shape:
            raise AlenvError(f"cell_labels must have shape {shape}; got {cell_labels.shape}.")
        invalid_labels = cell_labels[~np.isin(cell_labels, (IGNORE, NEGATIVE, POSITIVE))]
        if invalid_labels.size:
            raise AlenvError(f"cell_labels must contain only 1, 0 and -1; got {invalid_labels[0]}.")
        glance_shape = (*shape, GLANCE_SIZE, GLANCE_SIZE)
        if glances.shape != glance_shape or glances.dtype != np.uint8:
            raise AlenvError(
                f"glances must be uint8 with shape {glance_shape}; "
                f"got {glances.dtype} with shape {glances.shape}."
            )
        frame_classes = compute_frame_classes(cell_labels)
        return replace(
            cls.from_arrays(features, frame_classes, grid, name=name, groups=groups),
            glances=as_read_only(glances),
            cell_labels=as_read_only(cell_labels.astype(BINARY_SCHEMA.dtype)),
        )

    @classmethod
    def from_stored(cls, name: str, stored: StoredTask) -> "FixationTask":
        """Open `stored` as a task called `name`, with memory-mapped arrays."""
        manifest = stored.manifest
        assert isinstance(manifest, FixationManifest)
        label_values, class_indices = np.unique(stored.load_array("labels"), return_inverse=True)
        return cls(
            stored.load_array("features"),
            as_read_only(class_indices),
            manifest.grid,
            name,
            manifest.balanced,
            manifest.fingerprint,
            stored.thumbnails,
            manifest.classes or tuple(map(str, label_values)),
            **{
                key: stored.load_array(key)
                for key in _OPTIONAL_ARRAY_FIELDS
                if key in manifest.arrays
            },
        )

    def to_stored(self) -> tuple[FixationManifest, dict[str, np.ndarray]]:
        """Return the manifest, without a fingerprint, and the arrays by their file stem."""
        arrays = {
            key: array
            for key in ("features", "labels", *_OPTIONAL_ARRAY_FIELDS)
            if (array := getattr(self, key)) is not None
        }
        has_class_names = any(name != str(index) for index, name in enumerate(self.classes))
        manifest = FixationManifest(
            grid=self.grid,
            arrays={key: key for key in arrays},
            balanced=self.balanced,
            classes=self.classes if has_class_names else (),
        )
        return manifest, arrays

    @property
    def label_schema(self) -> LabelSchema:
        """The classes that `labels` indexes."""
        return LabelSchema(self.classes)

    @property
    def is_search(self) -> bool:
        """Whether this is a search task, which has `glances` and `cell_labels`."""
        return self.glances is not None

    @property
    def action_count(self) -> int:
        """The number of cells. An environment with a `cost` has one more action."""
        return self.features.shape[1]

    @property
    def learner(self) -> tuple[str, dict[str, Any]]:
        """The name of the default learner, and its parameter overrides."""
        return "detector" if self.is_search else "knn", {}

    def get_glances(self, scenes: np.ndarray) -> np.ndarray:
        """Return the glances at the indices `scenes`: [scenes, cells, 8, 8] float32 in [0, 1]."""
        assert self.glances is not None
        return self.glances[scenes] / np.float32(255)

    def __repr__(self) -> str:
        return f"FixationTask({self.name!r}, features={self.features.shape})"

    def __deepcopy__(self, memo: Any) -> "FixationTask":
        return self  # the task is immutable, and Gymnasium deep-copies the arguments of `make`

    def draw_folds(self, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
        """Sample one seed's stratified cross-validation folds.

        Identical scenes share a fold, as do the scenes of a group, so that no scene is classified
        with its own duplicate in the prior.

        Args:
            rng: The seed's random generator.

        Returns:
            For each of at most `FOLD_COUNT` folds, the prior's scene indices and the test scene
            indices, both in random order.

        Raises:
            AlenvError: If all the scenes are identical or in one group.
        """
        order = draw_permutation(len(self.labels), rng)
        class_limit = np.bincount(self.labels).min() if self.balanced else len(order)
        sample = np.concatenate(
            [order[self.labels[order] == label][:class_limit] for label in np.unique(self.labels)]
        )
        ranks: dict[int, int] = {}  # groups are assigned round-robin, in order of first appearance
        groups = self._merged_groups[sample].tolist()
        folds = np.array([ranks.setdefault(group, len(ranks)) for group in groups]) % FOLD_COUNT
        if not folds.any():
            raise AlenvError(
                f"All {len(sample)} scenes of task {self.name} are identical or in one group; "
                "cross-validation needs two or more groups."
            )
        permutation = draw_permutation(len(sample), rng)
        sample, folds = sample[permutation], folds[permutation]
        return [(sample[folds != fold], sample[folds == fold]) for fold in np.unique(folds)]

    @cached_property
    def _merged_groups(self) -> np.ndarray:
        """`groups`, [scenes], after merging the groups that contain identical scenes."""
        groups = np.arange(len(self.labels)) if self.groups is None else np.array(self.groups)
        first_indices: dict[bytes, int] = {}
        for index, scene in enumerate(self.features):
            first_index = first_indices.setdefault(hashlib.sha256(scene.tobytes()).digest(), index)
            if first_index != index:
                groups[groups == groups[index]] = groups[first_index]
        return groups


def compute_frame_classes(cell_labels: np.ndarray) -> np.ndarray:
    """Classify the frames of a search: a frame is positive if any of its cells is.

    Args:
        cell_labels: Binary labels, [frames, cells].

    Returns:
        The `BINARY_SCHEMA` class name of each frame, [frames].
    """
    names = BINARY_SCHEMA.class_names
    return np.where(is_positive(cell_labels).any(axis=1), names[POSITIVE], names[NEGATIVE])


def _convert_to_float32(features: np.ndarray) -> np.ndarray:
    """Convert `features`, after rescaling them if their squares would underflow or overflow."""
    exponent = np.frexp(max(features.max(), -features.min()))[1]
    if exponent < -_MAX_ABSOLUTE_EXPONENT:
        features = np.ldexp(features, -exponent)
    elif exponent > _MAX_ABSOLUTE_EXPONENT:  # only to the bound, in case the maximum is an outlier
        features = np.ldexp(features, _MAX_ABSOLUTE_EXPONENT - exponent)
    return features.astype(np.float32, copy=False)


def _encode_categories(
    name: str, values: Any, scene_count: int
) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the distinct values of the argument `name` as text, and each scene's index in them."""
    values = convert_label_array(name, values)
    if values.shape != (scene_count,):
        raise AlenvError(f"{name} must have shape {(scene_count,)}; got {values.shape}.")
    for index, value in enumerate(values.tolist()):  # `pandas.NA` compares to `pandas.NA`
        if value is None or not isinstance(value == value, bool | np.bool_) or value != value:
            raise AlenvError(f"{name}[{index}] is {value}; expected a number or a name.")
    try:
        categories, indices = np.unique(values, return_inverse=True)
    except TypeError as error:
        type_names = sorted({type(value).__name__ for value in values})
        raise AlenvError(f"{name} must be all numbers or all names; got {type_names}.") from error
    return tuple(map(str, categories)), as_read_only(indices)
