"""Prepares scene classification tasks from images that are sorted into classes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alenv.datasets.encoding import encode_frames
from alenv.datasets.options import PrepareOptions
from alenv.datasets.results import PrepareResult, SceneTaskSummary
from alenv.errors import AlenvError
from alenv.features import cache
from alenv.media import files
from alenv.media.account import build_input_account
from alenv.media.image_files import ImageFileFrame, create_image_frames
from alenv.media.source import Frame
from alenv.media.validation import report_unreadable_frames
from alenv.tasks import registry, store
from alenv.tasks.manifest import FixationManifest
from alenv.utils.files import hash_json

DEFAULT_FEATURES = "hog"
SCENE_SIDE = 256  # pixels, before rounding down to a multiple of the grid
_SPLIT_NAME_PATTERN = re.compile(
    r"(.*[_ -])?(train|val|valid|validation|test)(ing)?([_ -]?(set|data))?", re.IGNORECASE
)


class Scene(NamedTuple):
    """One classified image.

    Attributes:
        class_name: The name of its class.
        frame: The image.
    """

    class_name: str
    frame: Frame


def build_scenes(classified_paths: Iterable[tuple[str, Path]]) -> list[Scene]:
    """Convert (class name, image path) pairs to scenes.

    Each file must be a single 8-bit image, as those of the public datasets are.
    """
    return _sort_scenes(Scene(name, ImageFileFrame(path)) for name, path in classified_paths)


def _sort_scenes(scenes: Iterable[Scene]) -> list[Scene]:
    """Sort by class and content, so that neither file names nor the layout affect the task."""
    return sorted(
        scenes, key=lambda scene: (scene.class_name, scene.frame.identity, scene.frame.path)
    )


def hash_scenes(scenes: Sequence[Scene]) -> str:
    """Return a hash of the scenes' classes and file contents."""
    return hash_json([[scene.class_name, scene.frame.identity] for scene in scenes])


def prepare_class_directories(
    name: str, directory: Path, options: PrepareOptions
) -> PrepareResult[SceneTaskSummary]:
    """Prepare one task from the user's images. Every seed uses every scene.

    Args:
        name: The task's name, to which non-default features add a suffix.
        directory: Contains one subdirectory for each class, or splits such as `train` and `val`
            that do. The splits are merged.
        options: The extractor, the grid, and whether to overwrite.

    Returns:
        The task's summary, the images that are in no class directory, and the other unused files.

    Raises:
        AlenvError: If `name` is reserved, `directory` has another layout, or `prepare_scene_task`
            fails.
    """
    registry.validate_user_task_name(name)
    grid = registry.validate_grid(options.grid or registry.DEFAULT_SCENE_GRID)
    class_by_path, unclassified_paths = _find_image_classes(directory)
    frames = create_image_frames(list(class_by_path))
    scenes = _sort_scenes(Scene(class_by_path[frame.file_path], frame) for frame in frames)
    name += options.format_name_suffix(DEFAULT_FEATURES)
    summary = prepare_scene_task(name, scenes, grid, options, balanced=False)
    account = build_input_account(
        str(directory), [*frames, *map(ImageFileFrame, unclassified_paths)]
    )
    return PrepareResult([summary], unclassified_paths=unclassified_paths, input_account=account)


def prepare_scene_task(
    name: str,
    scenes: Sequence[Scene],
    grid: tuple[int, int],
    options: PrepareOptions,
    balanced: bool,
) -> SceneTaskSummary:
    """Store one task, unless it is up to date.

    Args:
        name: The name under which to store the task.
        scenes: The scenes, sorted as by `build_scenes`.
        grid: The rows and columns of cells.
        options: The extractor, and whether to overwrite.
        balanced: Whether each seed subsamples every class to the size of the smallest.

    Returns:
        The summary of the task.

    Raises:
        AlenvError: If there is only one class, a class has only one scene, an image is unreadable,
            or `name` is stored with different data.
    """
    class_sizes = dict(Counter(scene.class_name for scene in scenes))
    if len(class_sizes) < 2 or min(class_sizes.values()) < 2:
        raise AlenvError(
            "Expected two or more class directories with two or more images each; "
            f"found {class_sizes or 'none'}."
        )
    is_imbalanced = len(set(class_sizes.values())) > 1
    keeps_imbalance = is_imbalanced and not balanced
    settings = [hash_scenes(scenes), list(grid), options.extractor.cell_settings]
    fingerprint = hash_json([*settings, "all scenes"] if keeps_imbalance else settings)
    with store.lock_name(name):
        store.check_overwrite(name, fingerprint, options.replace)
        if options.forces_rewrite or not store.is_task_current(name, fingerprint):
            _store_task(name, scenes, grid, options, fingerprint, balanced=not keeps_imbalance)
    sample_size = min(class_sizes.values()) if is_imbalanced and balanced else None
    return SceneTaskSummary(name, class_sizes, sample_size)


def write_scene_task(
    writer: store.TaskWriter,
    scenes: Iterable[tuple[np.ndarray, bytes]],
    labels: Sequence[str],
    grid: tuple[int, int],
    fingerprint: str,
) -> FixationManifest:
    """Write the files of a scene classification task.

    Args:
        writer: The writer of the task.
        scenes: For each scene, its features, [cells, features], and its JPEG thumbnail.
        labels: The class name of each scene.
        grid: The rows and columns of cells.
        fingerprint: The fingerprint of the task.

    Returns:
        The manifest of the task, with `balanced` set.
    """
    for features, thumbnail in scenes:
        writer.append_row("features", len(labels), features)
        writer.append_thumbnail(thumbnail)
    writer.save_array("labels", np.array(labels))
    arrays = {"features": "features", "labels": "labels"}
    return FixationManifest(grid=grid, arrays=arrays, fingerprint=fingerprint, balanced=True)


def _find_image_classes(directory: Path) -> tuple[dict[Path, str], list[Path]]:
    """Return the class of each image in a class subdirectory, and the images that are in none.

    A subdirectory with a name such as `train` is a split only if it has subdirectories itself.
    """
    if not directory.is_dir():
        raise AlenvError(f"{directory} is not a directory.")
    root = files.to_absolute_path(directory)
    parents = {path: path.relative_to(root).parts[:-1] for path in files.find_images(directory)}
    if any(len(parts) > 1 and _is_split_name(parts[0]) for parts in parents.values()):
        top_level_names = {parts[0] for parts in parents.values() if parts}
        if other_names := sorted(name for name in top_level_names if not _is_split_name(name)):
            raise AlenvError(
                f"{directory} contains both a split, such as train/CLASS, and the directory "
                f"{other_names[0]!r}; expected only splits or only classes."
            )
        parents = {path: parts[1:] for path, parts in parents.items()}
    class_by_path = {path: parts[0] for path, parts in parents.items() if parts}
    return class_by_path, [path for path, parts in parents.items() if not parts]


def _is_split_name(name: str) -> bool:
    return _SPLIT_NAME_PATTERN.fullmatch(name) is not None


def _store_task(
    name: str,
    scenes: Sequence[Scene],
    grid: tuple[int, int],
    options: PrepareOptions,
    fingerprint: str,
    balanced: bool,
) -> None:
    """Compute the features of `scenes`, and publish the task."""
    extractor = options.extractor
    frames, labels = [scene.frame for scene in scenes], [scene.class_name for scene in scenes]
    size = SCENE_SIDE - SCENE_SIDE % grid[1], SCENE_SIDE - SCENE_SIDE % grid[0]
    feature_cache = cache.open_cell_cache(extractor, size, grid)
    if not extractor.is_built_in:
        feature_cache.clear_if_stale(frames)
    with report_unreadable_frames(frames), store.open_task_writer(name, options.replace) as writer:
        encoded_frames = encode_frames(frames, feature_cache)
        encoded_scenes = ((views["cells"], thumbnail) for views, thumbnail in encoded_frames)
        manifest = write_scene_task(writer, encoded_scenes, labels, grid, fingerprint)
        writer.manifests[name] = replace(manifest, balanced=balanced)
    # Cached cell features are only needed to resume an interrupted preparation.
    feature_cache.select_entries([frame.identity for frame in frames]).delete_files()
