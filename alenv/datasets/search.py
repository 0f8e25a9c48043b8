"""Prepares search tasks from labeled frames: deciding whether a frame contains an obstacle."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.labeled_frames import LabeledFrame
from alenv.datasets import public, splits
from alenv.datasets.encoding import cache_features
from alenv.datasets.near_duplicates import group_frames
from alenv.datasets.options import PrepareOptions
from alenv.datasets.results import PrepareResult, SearchFrameCounts, SearchTaskSummary
from alenv.errors import AlenvError, validate_choice, validate_integer
from alenv.features import cache
from alenv.labels import BINARY_SCHEMA, IGNORE, NEGATIVE, POSITIVE, is_positive
from alenv.media import images
from alenv.media.source import Frame, read_frames
from alenv.media.validation import report_unreadable_frames
from alenv.tasks import registry, store
from alenv.tasks.fixation_task import GLANCE_SIZE, compute_frame_classes
from alenv.tasks.manifest import FixationManifest
from alenv.utils.files import hash_json
from alenv.utils.parallel import map_parallel

DEFAULT_FEATURES = "rich"
DEFAULT_MAX_FRAMES = 600
DEFAULT_COVER = 0.01  # the fraction of a cell that an obstacle must cover for it to be positive
_CELL_SIDE = 64  # pixels
_MIN_FRAMES_PER_CLASS = 5
_MIN_GROUPS_PER_CLASS = 3
_FRAME_LIMIT = 5000  # grouping compares all pairs of frames
_VERSION = 1  # part of each fingerprint: increment it if the same files would give another task


class SearchFrame(NamedTuple):
    """What a search task stores for one frame.

    Attributes:
        features: [cells, features].
        cell_labels: [cells] int8: a `BINARY_SCHEMA` class or `IGNORE`.
        glance: The low-resolution grayscale cells, [cells, 8, 8] uint8.
        thumbnail: The frame as a small JPEG.
    """

    features: np.ndarray
    cell_labels: np.ndarray
    glance: np.ndarray
    thumbnail: bytes


def prepare_public_search(
    task: str, paths: Sequence[Path], options: PrepareOptions, max_frames: int = DEFAULT_MAX_FRAMES
) -> PrepareResult[SearchTaskSummary]:
    """Prepare the search for a public task's obstacle, from all the frames of its dataset.

    Args:
        task: The name of a public query task.
        paths: The directories or archives of a local copy. If empty, the dataset is downloaded.
        options: The extractor, the grid, and whether to overwrite.
        max_frames: The maximum number of frames in the task.

    Returns:
        The task's summary, and whether the files differ from the pinned ones.

    Raises:
        AlenvError: If `task` is not a public query task, or `prepare_search` fails.
    """
    drive_tasks = {
        name: dataset
        for name, dataset in registry.list_public_tasks().items()
        if isinstance(public.load_public_dataset(dataset), public.DriveDataset)
        and not registry.PublicTaskRef(dataset, name).is_region_task
    }
    dataset = drive_tasks[validate_choice("--public", task, drive_tasks)]
    grid = registry.validate_grid(options.grid or registry.DEFAULT_SEARCH_GRID)
    name = registry.PublicTaskRef(dataset, task, search="search").replace_grid(grid).name
    with public.open_public_drive(dataset, paths) as drive:
        summary = prepare_search(
            name, drive.frames, drive.class_mappings[task], options, max_frames
        )
    return PrepareResult([summary], unpinned_dataset=None if drive.is_pinned else dataset)


def prepare_search(
    name: str,
    frames: Sequence[LabeledFrame],
    class_mapping: ClassMapping,
    options: PrepareOptions,
    max_frames: int = DEFAULT_MAX_FRAMES,
    cover: float = DEFAULT_COVER,
) -> SearchTaskSummary:
    """Store a search task in which half of the frames are positive, unless it is up to date.

    Args:
        name: The task's name, to which non-default features add a suffix.
        frames: The candidate frames, in drive order.
        class_mapping: The annotation classes that count as obstacles.
        options: The extractor, the grid, and whether to overwrite.
        max_frames: The maximum number of frames in the task.
        cover: The fraction of a cell that an obstacle must cover for the cell to be positive.

    Returns:
        The summary of the task.

    Raises:
        AlenvError: If a class has too few frames or groups, a frame is unreadable, or `name` is
            stored with different data.
    """
    grid = registry.validate_grid(options.grid or registry.DEFAULT_SEARCH_GRID)
    name += options.format_name_suffix(DEFAULT_FEATURES)
    validate_integer("--frames", max_frames, 2 * _MIN_FRAMES_PER_CLASS, _FRAME_LIMIT)
    with report_unreadable_frames([labeled.frame for labeled in frames]):
        label_frame = partial(_rasterize_cells, class_mapping=class_mapping, grid=grid, cover=cover)
        results = list(map_parallel(label_frame, frames, "Labelling cells"))
        cell_labels, has_obstacle_pixel = map(np.array, zip(*results))
        indices, input_counts = _select_frames(cell_labels, has_obstacle_pixel, max_frames)
        digests = [frames[index].digests for index in indices]
        settings = [grid, cover, class_mapping.settings, options.extractor.cell_settings]
        fingerprint = hash_json(["search", _VERSION, digests, *settings])
        with store.lock_name(name):
            store.check_overwrite(name, fingerprint, options.replace)
            if options.forces_rewrite or not store.is_task_current(name, fingerprint):
                selected_frames = [frames[index].frame for index in indices]
                _store_task(name, selected_frames, cell_labels[indices], grid, options, fingerprint)
    group_count = len(np.unique(store.read_task(name).load_array("groups")))
    return SearchTaskSummary(name, len(indices), group_count, input_counts)


def compute_cell_labels(
    obstacle_mask: np.ndarray,
    grid: tuple[int, int],
    cover: float = DEFAULT_COVER,
    ignore_mask: np.ndarray | None = None,
) -> np.ndarray:
    """Convert pixel masks to cell labels.

    Args:
        obstacle_mask: The obstacle pixels, [height, width] bool.
        grid: The rows and columns of cells.
        cover: The fraction of a cell that an obstacle must cover for the cell to be positive.
        ignore_mask: The ignored pixels, [height, width] bool.

    Returns:
        [cells] int8. A cell that is not positive is `IGNORE` if it has any obstacle pixel, or if
        more than half of its pixels are ignored.
    """
    obstacle_fractions = _split_into_cells(obstacle_mask, grid).mean(axis=(1, 2))
    is_ambiguous = obstacle_fractions > 0
    if ignore_mask is not None:
        is_ambiguous |= _split_into_cells(ignore_mask, grid).mean(axis=(1, 2)) > 0.5
    labels = np.select([obstacle_fractions >= cover, is_ambiguous], [POSITIVE, IGNORE], NEGATIVE)
    return labels.astype(BINARY_SCHEMA.dtype)


def build_search_frame(
    rgb: np.ndarray, features: np.ndarray, cell_labels: np.ndarray, grid: tuple[int, int]
) -> SearchFrame:
    """Combine a frame's features and labels with its glance and thumbnail.

    Args:
        rgb: The frame, [height, width, 3] uint8, with square cells whose side is a multiple of 8.
        features: [cells, features].
        cell_labels: [cells].
        grid: The rows and columns of cells.

    Returns:
        The values to store for the frame.
    """
    gray = Image.fromarray(rgb).convert("L")
    downsampled = np.asarray(gray.reduce(gray.width // (GLANCE_SIZE * grid[1])))
    glance = _split_into_cells(downsampled, grid)
    return SearchFrame(features, cell_labels, glance, images.encode_thumbnail(rgb))


def write_search_task(
    writer: store.TaskWriter,
    frames: Iterable[SearchFrame],
    frame_count: int,
    grid: tuple[int, int],
    fingerprint: str,
) -> FixationManifest:
    """Write the files of a search task without groups.

    Args:
        writer: The writer of the task.
        frames: The frames, which are consumed one at a time.
        frame_count: The number of frames.
        grid: The rows and columns of cells.
        fingerprint: The fingerprint of the task.

    Returns:
        The manifest of the task.
    """
    cell_labels = []
    for frame in frames:
        writer.append_row("features", frame_count, frame.features)
        writer.append_row("cell_labels", frame_count, frame.cell_labels)
        writer.append_row("glances", frame_count, frame.glance)
        writer.append_thumbnail(frame.thumbnail)
        cell_labels.append(frame.cell_labels)
    writer.save_array("labels", compute_frame_classes(np.array(cell_labels)))
    arrays = {key: key for key in ("features", "labels", "cell_labels", "glances")}
    return FixationManifest(grid=grid, arrays=arrays, fingerprint=fingerprint, balanced=True)


def _rasterize_cells(
    frame: LabeledFrame, class_mapping: ClassMapping, grid: tuple[int, int], cover: float
) -> tuple[np.ndarray, bool]:
    """Return a frame's cell labels, and whether it has any obstacle pixel."""
    raster = frame.rasterize_labels(class_mapping, _get_frame_size(grid))
    obstacle_mask = is_positive(raster.labels)
    cell_labels = compute_cell_labels(obstacle_mask, grid, cover, raster.ignore_mask)
    return cell_labels, bool(obstacle_mask.any())


def _select_frames(
    cell_labels: np.ndarray, has_obstacle_pixel: np.ndarray, max_frames: int
) -> tuple[np.ndarray, SearchFrameCounts]:
    """Return the sorted indices of equally many, evenly spaced frames of each class, and counts."""
    has_obstacle = is_positive(cell_labels).any(axis=1)
    positives = np.flatnonzero(has_obstacle)
    negatives = np.flatnonzero(~has_obstacle_pixel & (cell_labels == NEGATIVE).any(axis=1))
    below_cover_count = int(np.sum(has_obstacle_pixel & ~has_obstacle))
    counts = SearchFrameCounts(len(cell_labels), len(positives), len(negatives), below_cover_count)
    class_size = min(counts.positive, counts.negative, max_frames // 2)
    if class_size < _MIN_FRAMES_PER_CLASS:
        raise AlenvError(
            f"Of {counts.total} frames, {counts.positive} have an obstacle, {counts.negative} have "
            f"none, and {counts.below_cover} are excluded by --cover. A search needs at least "
            f"{_MIN_FRAMES_PER_CLASS} of each class."
        )
    samples = [splits.subsample_evenly(indices, class_size) for indices in (positives, negatives)]
    return np.sort(np.concatenate(samples)), counts


def _store_task(
    name: str,
    frames: Sequence[Frame],
    cell_labels: np.ndarray,
    grid: tuple[int, int],
    options: PrepareOptions,
    fingerprint: str,
) -> None:
    """Compute the features, glances and groups of `frames`, and publish the task."""
    size = _get_frame_size(grid)
    feature_cache = cache.open_cell_cache(options.extractor, size, grid)
    if not options.extractor.is_built_in:
        feature_cache.clear_if_stale(frames)
    features = cache_features(frames, feature_cache)
    search_frames = [
        build_search_frame(pixels.color, features[index], cell_labels[index], grid)
        for index, pixels in enumerate(read_frames(frames, size))
    ]
    groups = group_frames(np.array([frame.glance for frame in search_frames]), grid)
    _validate_groups(groups, is_positive(cell_labels).any(axis=1))
    with store.open_task_writer(name, options.replace) as writer:
        manifest = write_search_task(writer, search_frames, len(frames), grid, fingerprint)
        writer.save_array("groups", groups)
        writer.manifests[name] = replace(manifest, arrays={**manifest.arrays, "groups": "groups"})
    features.delete_files()  # they are only needed to resume an interrupted preparation


def _validate_groups(groups: np.ndarray, has_obstacle: np.ndarray) -> None:
    """Check that each class spans enough groups for cross-validation."""
    positive_count, negative_count = len(set(groups[has_obstacle])), len(set(groups[~has_obstacle]))
    if min(positive_count, negative_count) < _MIN_GROUPS_PER_CLASS:
        raise AlenvError(
            f"The frames with an obstacle form {positive_count} groups of consecutive frames and "
            f"near duplicates, and those without form {negative_count}; cross-validation needs "
            f"{_MIN_GROUPS_PER_CLASS} of each. Add frames from other locations."
        )


def _get_frame_size(grid: tuple[int, int]) -> images.Size:
    return _CELL_SIDE * grid[1], _CELL_SIDE * grid[0]


def _split_into_cells(pixels: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    return images.split_into_tiles(pixels, pixels.shape[0] // grid[0], pixels.shape[1] // grid[1])
