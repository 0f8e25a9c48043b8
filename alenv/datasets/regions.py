"""Prepares region tasks from frames whose pixels are labeled with many classes."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.labeled_frames import LabeledFrame
from alenv.annotations.labeling import LabeledDrive
from alenv.annotations.patch_labels import compute_patch_labels, count_patch_pixels
from alenv.datasets import drives, splits
from alenv.datasets.options import PrepareOptions
from alenv.datasets.results import PrepareResult, RegionTaskSummary
from alenv.errors import AlenvError
from alenv.labels import LabelSchema
from alenv.media.images import PATCH_SIZE, Size, get_patch_grid
from alenv.media.validation import report_unreadable_frames
from alenv.tasks import store
from alenv.tasks.manifest import RegionManifest
from alenv.utils.files import hash_json
from alenv.utils.parallel import map_parallel

_PIXEL_LABELS_STEM, _PIXEL_COUNTS_STEM = "pool_pixel_labels", "test_pixel_counts"


@dataclass(frozen=True)
class RegionLabels:
    """The labels of one frame. Its pixels are compressed, so that a long drive fits in memory.

    Attributes:
        patch_labels: The dominant class of each patch, or `IGNORE` if more than half of its pixels
            are ignored, [patches].
        grid: The rows and columns of patches.
        compressed_pixels: The labels of the pixels that the patches cover.
    """

    patch_labels: np.ndarray
    grid: tuple[int, int]
    compressed_pixels: bytes

    @classmethod
    def from_pixels(cls, pixel_labels: np.ndarray, schema: LabelSchema) -> "RegionLabels":
        """Convert class indices or `IGNORE`, [height, width]. Partial patches are cropped."""
        rows, columns = (side // PATCH_SIZE for side in pixel_labels.shape)
        pixels = pixel_labels[: rows * PATCH_SIZE, : columns * PATCH_SIZE].astype(schema.dtype)
        patch_labels = compute_patch_labels(pixels, has_background=False)
        return cls(patch_labels, (rows, columns), zlib.compress(pixels.tobytes(), 1))

    def decode_pixels(self) -> np.ndarray:
        """Return the pixel labels, [rows * 16, columns * 16]."""
        pixels = np.frombuffer(zlib.decompress(self.compressed_pixels), self.patch_labels.dtype)
        return pixels.reshape(self.grid[0] * PATCH_SIZE, -1)


def prepare_labeled_drive(
    name: str, labeled_drive: LabeledDrive, options: PrepareOptions
) -> PrepareResult[RegionTaskSummary]:
    """Prepare a region task from the user's files.

    Args:
        name: The task's name, to which non-default features add a suffix.
        labeled_drive: The frames and their classes. If it has no test frames, a contiguous block
            of its pool is held out.
        options: The extractor, and whether to overwrite.

    Returns:
        The task's summary.
    """
    name += options.format_name_suffix(drives.DEFAULT_FEATURES)
    frames = [*labeled_drive.pool, *labeled_drive.test]
    drive = drives.Drive(frames, len(labeled_drive.test), labeled_drive.size)
    summary = prepare_region_task(name, drive, labeled_drive.mapping, options)
    return PrepareResult([summary])


def prepare_region_task(
    name: str, drive: drives.Drive, mapping: ClassMapping, options: PrepareOptions
) -> RegionTaskSummary:
    """Store a region task, unless it is up to date.

    The fingerprint covers the pixel labels themselves, so it does not depend on the format of the
    annotations, and it changes whenever a label or a click cost does.

    Args:
        name: The name under which the task is stored.
        drive: The frames. If it has no split, the labels determine one.
        mapping: The classes, already resolved against the annotations.
        options: The extractor, and whether to overwrite.

    Raises:
        AlenvError: If the pool or the test set has fewer than two classes, a frame is unreadable,
            or `name` is stored with different data.
    """
    extractor, schema = options.extractor, mapping.schema
    frames = [labeled.frame for labeled in drive.frames]
    with report_unreadable_frames(frames):
        compute_labels = partial(_compute_frame_labels, mapping=mapping, size=drive.size)
        labels = list(map_parallel(compute_labels, drive.frames, "Labelling patches"))
    patch_counts = np.array([schema.count_labels(frame.patch_labels) for frame in labels])
    _require_two_classes("The frames", patch_counts.sum(axis=0), schema)
    test = drive.test_indices if drive.test_count else splits.select_class_block(patch_counts > 0)
    pool = drive.select_pool(test)
    pool_counts, test_counts = patch_counts[pool].sum(axis=0), patch_counts[test].sum(axis=0)
    _require_two_classes("The pool frames", pool_counts, schema)
    _require_two_classes("The test frames", test_counts, schema)
    fingerprint = hash_json(
        [
            [[frames[index].identity for index in indices] for indices in (pool, test)],
            _hash_pixel_labels(labels[index] for index in (*pool, *test)),
            schema.class_names,
            drive.size,
            extractor.settings,
            drives.DEFAULT_POOL_SAMPLING,
        ]
    )
    with store.lock_name(name):
        store.check_overwrite(name, fingerprint, options.replace)
        if options.forces_rewrite or not store.is_task_current(name, fingerprint):
            with store.open_task_writer(name, options.replace) as writer:
                pool_frames, test_frames = [frames[i] for i in pool], [frames[i] for i in test]
                views = drives.extract_features(
                    writer, pool_frames, test_frames, drive.size, extractor
                )
                writer.manifests[name] = write_region_labels(
                    writer,
                    [labels[index] for index in pool],
                    [labels[index] for index in test],
                    schema,
                    views,
                    fingerprint,
                    whiten=not extractor.supports_channels,
                )
    return RegionTaskSummary(
        name,
        pool_count=len(pool),
        test_count=len(test),
        grid=get_patch_grid(drive.size),
        pool_patch_counts=dict(zip(schema.class_names, pool_counts.tolist())),
        test_patch_counts=dict(zip(schema.class_names, test_counts.tolist())),
        duplicate_count=len(frames) - len(pool) - len(test),
    )


def write_region_labels(
    writer: store.TaskWriter,
    pool: Sequence[RegionLabels],
    test: Sequence[RegionLabels],
    schema: LabelSchema,
    views: dict[str, list[int]],
    fingerprint: str,
    whiten: bool = False,
) -> RegionManifest:
    """Write a region task's labels beside the features from `drives.write_frame_features`.

    Args:
        writer: The writer of the dataset.
        pool: The labels of the pool frames, whose pixels are stored for the click model.
        test: The labels of the test frames, whose pixels are counted for exact metrics.
        schema: The classes.
        views: The feature columns of each view.
        fingerprint: The task's fingerprint.
        whiten: Whether the learner whitens the features. Otherwise it z-scores each of them, which
            keeps the views apart.

    Returns:
        The task's manifest.
    """
    pool_labels, test_labels = (
        np.array([frame.patch_labels for frame in frames]) for frames in (pool, test)
    )
    arrays = drives.write_patch_labels(writer, "classes", pool_labels, test_labels)
    for frame in pool:
        writer.append_row(_PIXEL_LABELS_STEM, len(pool), frame.decode_pixels())
    for frame in test:
        pixel_counts = count_patch_pixels(frame.decode_pixels(), schema.class_count)
        writer.append_row(_PIXEL_COUNTS_STEM, len(test), pixel_counts.astype(np.uint16))
    return RegionManifest(
        grid=pool[0].grid,
        arrays=arrays | {stem: stem for stem in (_PIXEL_LABELS_STEM, _PIXEL_COUNTS_STEM)},
        fingerprint=fingerprint,
        classes=schema.class_names,
        views=views,
        learner=("ridge", {} if whiten else {"whiten": False}),
        draw=drives.DEFAULT_POOL_SAMPLING,
    )


def _compute_frame_labels(labeled: LabeledFrame, mapping: ClassMapping, size: Size) -> RegionLabels:
    return RegionLabels.from_pixels(labeled.rasterize_labels(mapping, size).labels, mapping.schema)


def _hash_pixel_labels(labels: Iterable[RegionLabels]) -> str:
    digest = hashlib.sha256()
    for frame in labels:
        digest.update(frame.decode_pixels().data)
    return digest.hexdigest()


def _require_two_classes(subject: str, patch_counts: np.ndarray, schema: LabelSchema) -> None:
    """Raise `AlenvError` unless two entries of `patch_counts`, [classes], are positive."""
    class_names = [schema.class_names[index] for index in np.flatnonzero(patch_counts)]
    if len(class_names) < 2:
        raise AlenvError(
            f"{subject} have patches of the classes {class_names}; expected at least two classes. "
            "Add one to --classes, such as background, or use other frames."
        )
