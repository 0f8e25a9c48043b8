"""Prepares image-query tasks from the labeled frames of a drive."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.labeled_frames import LabeledFrame
from alenv.annotations.labeling import LabeledDrive
from alenv.datasets import feature_reuse, splits
from alenv.datasets.encoding import EncodedFrame, encode_frames
from alenv.datasets.options import PrepareOptions
from alenv.datasets.results import PrepareResult, QueryTaskSummary
from alenv.errors import AlenvError
from alenv.features import cache, siglip
from alenv.features.extractors import Extractor
from alenv.labels import has_multiple_classes, is_positive
from alenv.media import images
from alenv.media.source import Frame
from alenv.media.validation import report_unreadable_frames
from alenv.tasks import descriptions, store
from alenv.tasks.manifest import QueryManifest
from alenv.utils.files import hash_json

DEFAULT_FEATURES = "paper"
DEFAULT_POOL_SAMPLING = {"share": 0.8, "limit": 400}  # see `QueryTask.draw_pool`
_POOL_STEM, _TEST_STEM = "pool", "test"  # the feature arrays, which a drive's tasks share


@dataclass(frozen=True)
class Drive:
    """The frames of a drive.

    Attributes:
        frames: The frames in order, with their annotations.
        test_count: The number of final frames that are the test set, or 0 if there is no split yet.
        size: The (width, height) at which the frames are read, in pixels.
    """

    frames: Sequence[LabeledFrame]
    test_count: int
    size: images.Size

    @property
    def content_hash(self) -> str:
        """A hash of the split and of the files' contents, independent of their paths."""
        return hash_json([[frame.digests for frame in self.frames], self.test_count])

    @property
    def test_indices(self) -> np.ndarray:
        """The indices of the last `test_count` frames."""
        return np.arange(len(self.frames) - self.test_count, len(self.frames))

    def select_pool(self, test_indices: np.ndarray) -> np.ndarray:
        """Return the indices of the frames that are neither test frames nor exact copies of one."""
        digests = [labeled.frame.pixel_digests[0] for labeled in self.frames]
        return splits.select_pool(digests, test_indices)


@dataclass(frozen=True)
class TaskDefinition:
    """One query task on a drive.

    Attributes:
        class_mapping: The annotation classes that count as obstacles.
        labels: The patch labels under `class_mapping`, [frames, patches].
        find: The phrases of the task's description.
        draw: How a seed samples its pool; see `QueryTask.draw_pool`.
    """

    class_mapping: ClassMapping
    labels: np.ndarray
    find: Sequence[str] = ()
    draw: Mapping[str, float] = field(default_factory=lambda: DEFAULT_POOL_SAMPLING)


def prepare_labeled_drive(
    name: str, labeled_drive: LabeledDrive, options: PrepareOptions
) -> PrepareResult[QueryTaskSummary]:
    """Prepare one query task from the user's files.

    Args:
        name: The task's name, to which non-default features add a suffix.
        labeled_drive: The frames and labels. If it has no test frames, a contiguous block of its
            pool is held out.
        options: The extractor, the description, and whether to overwrite.

    Returns:
        The task's summary.

    Raises:
        AlenvError: If there is no valid test set, or `name` is stored with different data.
    """
    name += options.format_name_suffix(DEFAULT_FEATURES)
    frames = [*labeled_drive.pool, *labeled_drive.test]
    drive = Drive(frames, len(labeled_drive.test), labeled_drive.size)
    definition = TaskDefinition(labeled_drive.mapping, labeled_drive.labels, options.find)
    try:
        return prepare_query_tasks(name, drive, {name: definition}, drive.content_hash, options)
    except splits.InvalidTestSetError as error:
        # A warning may state the cause, such as obstacles that are thinner than a patch.
        warnings = " ".join(map(str, labeled_drive.warnings))
        raise AlenvError(f"{error}\n{warnings}".strip()) from error


def prepare_query_tasks(
    dataset_name: str,
    drive: Drive,
    definitions: Mapping[str, TaskDefinition],
    content_hash: str,
    options: PrepareOptions,
) -> PrepareResult[QueryTaskSummary]:
    """Store query tasks that share one copy of a drive's features, unless they are up to date.

    Args:
        dataset_name: The name under which the shared arrays are stored.
        drive: The frames. If it has no split, the labels of the first definition determine one.
        definitions: The tasks, by name.
        content_hash: The hash of the source files, which enters each fingerprint.
        options: The extractor, and whether to overwrite.

    Returns:
        The stored tasks, and those that were skipped because their test frames lack a class.

    Raises:
        InvalidTestSetError: If no task has a valid test set.
        AlenvError: If a frame is unreadable, or a name is stored with different data.
    """
    extractor = options.extractor
    frames = [labeled.frame for labeled in drive.frames]
    has_obstacle = is_positive(next(iter(definitions.values())).labels).any(axis=1)
    test = drive.test_indices if drive.test_count else splits.select_obstacle_block(has_obstacle)
    pool = drive.select_pool(test)
    tasks = {
        name: task for name, task in definitions.items() if has_multiple_classes(task.labels[test])
    }
    skipped_tasks = [name for name in definitions if name not in tasks]
    if not tasks:
        raise splits.InvalidTestSetError(
            f"The test frames of {skipped_tasks[0]} need both obstacle and free patches. "
            "Check --obstacle, or use other test frames."
        )
    fingerprints = {
        name: _compute_fingerprint(
            content_hash, drive.size, extractor, task.class_mapping, task.draw
        )
        for name, task in tasks.items()
    }
    phrases = {
        name: task.find or _read_stored_description(name, fingerprints[name])
        for name, task in tasks.items()
    }
    needs_embeddings = any(phrases.values())
    for phrase in chain(*phrases.values()):
        siglip.embed_phrase(phrase)  # fails before feature extraction if the model is unavailable
    with store.lock_name(dataset_name):
        for name, fingerprint in fingerprints.items():
            store.check_overwrite(name, fingerprint, options.replace)
        if options.forces_rewrite or not _is_up_to_date(fingerprints, needs_embeddings):
            with store.open_task_writer(dataset_name, options.replace) as writer:
                pool_frames, test_frames = [frames[i] for i in pool], [frames[i] for i in test]
                views = extract_features(writer, pool_frames, test_frames, drive.size, extractor)
                if needs_embeddings:
                    _write_embeddings(writer, pool_frames, drive.size)
                learner_name, learner_overrides = extractor.learner
                for name, task in tasks.items():
                    arrays = write_patch_labels(writer, name, task.labels[pool], task.labels[test])
                    writer.manifests[name] = QueryManifest(
                        grid=images.get_patch_grid(drive.size),
                        arrays=arrays,
                        fingerprint=fingerprints[name],
                        views=views,
                        learner=(learner_name, learner_overrides),
                        draw=task.draw,
                    )
        for name in filter(phrases.get, phrases):
            descriptions.set_description(name, phrases[name])
    summaries = [_summarize_task(name, task.labels, pool, test) for name, task in tasks.items()]
    return PrepareResult(summaries, skipped_tasks)


def write_frame_features(
    writer: store.TaskWriter, frames: Iterable[EncodedFrame], pool_count: int, test_count: int
) -> dict[str, list[int]]:
    """Write the features of a drive, and the thumbnails of its pool.

    Args:
        writer: The writer of the dataset.
        frames: The pool frames, followed by the test frames.
        pool_count: The number of pool frames.
        test_count: The number of test frames.

    Returns:
        The feature columns of each view, for `QueryManifest.views`.
    """
    for index, (views, thumbnail) in enumerate(frames):
        features = np.hstack(list(views.values()))
        if index < pool_count:
            writer.append_row(_POOL_STEM, pool_count, features)
            writer.append_thumbnail(thumbnail)
        else:
            writer.append_row(_TEST_STEM, test_count, features)
    return cache.compute_view_columns(views)


def write_patch_labels(
    writer: store.TaskWriter, task_name: str, pool_labels: np.ndarray, test_labels: np.ndarray
) -> dict[str, str]:
    """Write one task's labels beside the features from `write_frame_features`.

    Args:
        writer: The writer of the dataset.
        task_name: The prefix of the label files.
        pool_labels: [pool frames, patches].
        test_labels: [test frames, patches].

    Returns:
        The file stems of the task's features and labels, for `QueryManifest.arrays`.
    """
    arrays = {"pool_features": _POOL_STEM, "test_features": _TEST_STEM}
    for field_name, labels in (("pool_labels", pool_labels), ("test_labels", test_labels)):
        arrays[field_name] = f"{task_name}.{field_name}"
        writer.save_array(arrays[field_name], labels)
    return arrays


def _read_stored_description(name: str, fingerprint: str) -> Sequence[str]:
    """Return the description of task `name` if it is stored with `fingerprint`, to preserve it."""
    if store.has_task(name):
        with suppress(AlenvError):  # an invalid manifest must not prevent --replace
            manifest = store.read_task(name).manifest
            if isinstance(manifest, QueryManifest) and manifest.fingerprint == fingerprint:
                return manifest.find
    return ()


def _is_up_to_date(fingerprints: Mapping[str, str], needs_embeddings: bool) -> bool:
    """Return True if every task is stored with its fingerprint, and with embeddings if needed."""
    return all(
        store.is_task_current(name, fingerprint)
        and (not needs_embeddings or store.read_task(name).embeddings_path.is_file())
        for name, fingerprint in fingerprints.items()
    )


def extract_features(
    writer: store.TaskWriter,
    pool_frames: Sequence[Frame],
    test_frames: Sequence[Frame],
    size: images.Size,
    extractor: Extractor,
) -> dict[str, list[int]]:
    """Compute and write the features of a drive, and the thumbnails of its pool.

    Args:
        writer: The writer of the dataset.
        pool_frames: The pool frames.
        test_frames: The test frames.
        size: The (width, height) at which the frames are read, in pixels.
        extractor: Computes the features that neither the cache nor a stored task contains.

    Returns:
        The feature columns of each view.
    """
    frames = [*pool_frames, *test_frames]
    feature_cache = cache.open_patch_cache(extractor, size, frames[0].channels)
    if extractor.is_built_in:
        feature_reuse.restore_cache_entries(feature_cache, frames)
    else:  # its stored features may come from other weights, which no setting names
        feature_cache.clear_if_stale(frames)
    with report_unreadable_frames(frames):
        encoded_frames = encode_frames(frames, feature_cache)
        views = write_frame_features(writer, encoded_frames, len(pool_frames), len(test_frames))
    frames_by_stem = {_POOL_STEM: pool_frames, _TEST_STEM: test_frames}
    feature_reuse.record_frames(writer.directory, feature_cache, views, frames_by_stem)
    return views


def record_stored_frames(
    name: str,
    drive: Drive,
    content_hash: str,
    extractor: Extractor,
    class_mapping: ClassMapping,
    draw: Mapping[str, float],
) -> None:
    """Make the features of query task `name` reusable, if it was prepared from these arguments.

    Tasks that alenv 0.2.0 stored do not record their frames. `drive` must have a test set; the
    other arguments are as in `prepare_query_tasks` and `TaskDefinition`.
    """
    fingerprint = _compute_fingerprint(content_hash, drive.size, extractor, class_mapping, draw)
    if not store.is_task_current(name, fingerprint):
        return
    frames, stored = [labeled.frame for labeled in drive.frames], store.read_task(name)
    assert isinstance(stored.manifest, QueryManifest)
    pool, test = drive.select_pool(drive.test_indices), drive.test_indices
    feature_reuse.record_frames(
        stored.directory,
        cache.open_patch_cache(extractor, drive.size, frames[0].channels),
        stored.manifest.views,
        {_POOL_STEM: [frames[i] for i in pool], _TEST_STEM: [frames[i] for i in test]},
    )


def _compute_fingerprint(
    content_hash: str,
    size: images.Size,
    extractor: Extractor,
    class_mapping: ClassMapping,
    draw: Mapping[str, float],
) -> str:
    return hash_json([content_hash, size, extractor.settings, class_mapping.settings, draw])


def _write_embeddings(writer: store.TaskWriter, frames: Sequence[Frame], size: images.Size) -> None:
    embeddings = siglip.embed_frames(frames, size)
    for index in range(len(frames)):
        writer.append_row(store.EMBEDDINGS_STEM, len(frames), embeddings[index])


def _summarize_task(
    name: str, labels: np.ndarray, pool: np.ndarray, test: np.ndarray
) -> QueryTaskSummary:
    pool_labels, test_labels = labels[pool], labels[test]
    return QueryTaskSummary(
        name,
        pool_count=len(pool_labels),
        positive_pool_count=int(is_positive(pool_labels).any(axis=1).sum()),
        test_count=len(test_labels),
        positive_test_count=int(is_positive(test_labels).any(axis=1).sum()),
        positive_patch_fraction=float(is_positive(pool_labels).mean()),
        duplicate_count=len(labels) - len(pool) - len(test),
    )
