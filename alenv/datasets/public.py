"""The public datasets. Each file in conf/dataset configures a `PublicDataset` subclass."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.labeled_frames import LabeledFrame, compute_frame_labels
from alenv.config.targets import import_target
from alenv.datasets import archives, downloads, drives, layouts, regions, scenes, splits
from alenv.datasets.options import PrepareOptions
from alenv.datasets.results import PrepareResult, SceneTaskSummary, TaskSummary
from alenv.errors import AlenvError
from alenv.features import cache, siglip
from alenv.features.extractors import Extractor
from alenv.labels import is_positive
from alenv.media import files, images
from alenv.media.image_files import ImageFileFrame
from alenv.media.validation import report_unreadable_frames
from alenv.tasks import registry, store
from alenv.utils.files import get_data_directory

MAX_REGION_FRAME_COUNTS = (400, 150)  # in the pool and in the test set of a region task


@dataclass(frozen=True, kw_only=True)
class PublicDataset(ABC):
    """The settings that every file in conf/dataset has.

    Attributes:
        name: The name of the dataset, which is the stem of its file.
        layout: The import path of a function from the dataset's files to its frames or scenes.
        layout_settings: Further keyword arguments of `layout`.
        expected_layout: A description of the layout, for error messages.
        content_hash: The hash of the complete, pinned dataset.
        download: For each archive URL, a regular expression in the paths of the members to extract.
        megabytes: The sizes of the `archive`, of its extracted `files`, and of the stored tasks by
            extractor name, `search` or `regions` (with DINOv2 features).
        default_features: The extractor that adds no suffix to task names.
    """

    name: str
    layout: str
    layout_settings: Mapping[str, Any] = field(default_factory=dict)
    expected_layout: str
    content_hash: str
    download: Mapping[str, str]
    megabytes: Mapping[str, int]
    default_features: ClassVar[str]

    @abstractmethod
    def prepare_tasks(
        self, paths: Sequence[Path], options: PrepareOptions
    ) -> PrepareResult[TaskSummary]:
        """Store the dataset's tasks, unless they are up to date.

        Args:
            paths: The directories or archives of a local copy. If empty, the dataset is downloaded.
            options: The extractor and the other settings.

        Returns:
            The summaries of the tasks, and whether the files differ from the pinned ones.

        Raises:
            AlenvError: If the files do not have the expected layout, a download differs from the
                pinned content, or an option does not apply to this kind of dataset.
        """

    @property
    def is_downloaded(self) -> bool:
        """Whether the files of every archive are in the download cache."""
        return all(
            downloads.get_download_directory(self.name, url).is_dir() for url in self.download
        )

    def get_stored_megabytes(self, task: registry.PublicTaskRef) -> int:
        """Return the approximate size of what `task.command` stores, or 0 if it is unknown."""
        if task.is_region_task:
            return self.megabytes["regions"] if task.features == "dinov2" else 0
        return self.megabytes.get(task.search or task.features or self.default_features, 0)

    @contextmanager
    def _open_layout(self, paths: Sequence[Path]) -> Iterator[Any]:
        """Yield the result of `layout`. Files extracted from `paths` are deleted afterwards."""
        temporary_directory = get_data_directory() / "unpacking" / self.name
        with store.lock_name(f"unpacking.{self.name}"):
            shutil.rmtree(temporary_directory, ignore_errors=True)  # left by a killed process
            try:
                file_paths = [
                    path
                    for directory in self._resolve_directories(paths, temporary_directory)
                    for path in files.find_files(directory, files.ANNOTATION_SUFFIXES)
                ]
                yield import_target(self.layout)(file_paths, **self.layout_settings)
            finally:
                shutil.rmtree(temporary_directory, ignore_errors=True)

    def _resolve_directories(self, paths: Sequence[Path], temporary_directory: Path) -> list[Path]:
        """Return a directory for each of `paths`, or for each download if there are none."""
        if not paths:
            return [
                downloads.fetch_files(self.name, url, member_pattern, temporary_directory)
                for url, member_pattern in self.download.items()
            ]
        for path in paths:
            if not path.exists():
                raise AlenvError(f"{path} does not exist; expected a directory or an archive.")
        return [
            path if path.is_dir() else archives.extract_archive(path, temporary_directory / str(i))
            for i, path in enumerate(paths)
        ]

    def _require_images(self, *subsets: Sequence[Any]) -> None:
        """Raise `AlenvError` if the layout found no image for one of `subsets`."""
        if not all(subsets):
            raise AlenvError(
                f"The files are not the {self.name} dataset: expected {self.expected_layout}."
            )

    def _verify_content(self, content_hash: str, is_download: bool) -> bool:
        """Return True if the files are the pinned ones. Delete and reject a download that isn't."""
        is_pinned = content_hash == self.content_hash
        if is_download and not is_pinned:
            for url in self.download:
                downloads.delete_download(self.name, url)
            raise AlenvError(
                f"The download of {self.name} has the content hash {content_hash}; expected "
                f"{self.content_hash}. Nothing was prepared. Pass the path of a manual download."
            )
        return is_pinned


@dataclass(frozen=True)
class PublicDrive:
    """The frames of an open public drive.

    Attributes:
        frames: All the frames in file name order, including those in neither `pool` nor `test`.
        pool: The pool frames, before subsampling.
        test: The test frames, before subsampling.
        size: The (width, height) at which the frames are read, in pixels.
        class_mappings: The obstacle classes of each task, by task name.
        is_pinned: Whether the files are the complete, pinned dataset.
    """

    frames: list[LabeledFrame]
    pool: list[LabeledFrame]
    test: list[LabeledFrame]
    size: images.Size
    class_mappings: dict[str, ClassMapping]
    is_pinned: bool


@dataclass(frozen=True, kw_only=True)
class DriveDataset(PublicDataset):
    """A dataset of annotated frames, for query, search and region tasks.

    Attributes:
        tasks: For each image-query task, its `obstacle` classes, and optionally `find` and `draw`.
        classes: For each class of the region task, the mask value or values that it comprises.
            Other pixels are ignored. Empty if there is no region task.
        size: The width and height at which the frames are read, in pixels.
        max_frame_counts: The maximum number of pool frames and of test frames in a query task.
    """

    tasks: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    classes: Mapping[str, Any] = field(default_factory=dict)
    size: Sequence[int]
    max_frame_counts: Sequence[int] = (files.MAX_FILE_COUNT, files.MAX_FILE_COUNT)
    default_features: ClassVar[str] = drives.DEFAULT_FEATURES

    @contextmanager
    def open_drive(self, paths: Sequence[Path]) -> Iterator[PublicDrive]:
        """Find and verify the dataset's frames.

        Args:
            paths: The directories or archives of a local copy. If empty, the dataset is downloaded.

        Yields:
            The frames. Those from an archive are readable only inside the block.
        """
        with self._open_layout(paths) as (pool, test, unused):
            self._require_images(pool, test)
            frames, size = [*unused, *pool, *test], (self.size[0], self.size[1])
            content_hash = drives.Drive(frames, len(test), size).content_hash
            class_mappings = {
                name: ClassMapping.from_obstacle_keys(settings["obstacle"])
                for name, settings in self.tasks.items()
            }
            is_pinned = self._verify_content(content_hash, is_download=not paths)
            frames = layouts.sort_frames(frames)
            yield PublicDrive(frames, pool, test, size, class_mappings, is_pinned)

    def prepare_tasks(
        self, paths: Sequence[Path], options: PrepareOptions
    ) -> PrepareResult[TaskSummary]:
        """Store the image-query tasks, or the region task. See `PublicDataset.prepare_tasks`."""
        is_region_task = options.regions or not self.tasks
        if options.grid:
            raise AlenvError(
                f"--grid applies only to scene datasets; {self.name} has 16-pixel patches."
            )
        if is_region_task and not self.classes:
            raise AlenvError(f"{self.name} has no region task. Omit --regions.")
        if is_region_task and options.find:
            raise AlenvError("--find applies only to image-query tasks, not to a region task.")
        with self.open_drive(paths) as public_drive:
            drive = self._subsample_drive(public_drive)
            if is_region_task:
                result = self._prepare_region_task(drive, public_drive.class_mappings, options)
            else:
                result = self._prepare_query_tasks(drive, public_drive.class_mappings, options)
        return replace(result, unpinned_dataset=None if public_drive.is_pinned else self.name)

    def _prepare_query_tasks(
        self, drive: drives.Drive, mappings: Mapping[str, ClassMapping], options: PrepareOptions
    ) -> PrepareResult[TaskSummary]:
        extractor, suffix = options.extractor, options.format_name_suffix(self.default_features)
        # Scoring a description needs torch, so only DINOv2 tasks get theirs by default.
        has_torch = extractor.name.startswith("dinov2")
        labels = _compute_labels(drive.frames, mappings, drive.size)
        definitions = {
            name + suffix: drives.TaskDefinition(
                mappings[name],
                task_labels,
                options.find or (settings.get("find", []) if has_torch else []),
                settings.get("draw", drives.DEFAULT_POOL_SAMPLING),
            )
            for (name, settings), task_labels in zip(self.tasks.items(), labels)
        }
        content_hash = drive.content_hash  # covers the channels even if they are unused
        drive = _drop_unsupported_channels(drive, extractor)
        result = drives.prepare_query_tasks(
            self.name + suffix, drive, definitions, content_hash, options
        )
        _delete_cache_entries(drive, extractor)
        return result

    def _prepare_region_task(
        self, drive: drives.Drive, mappings: Mapping[str, ClassMapping], options: PrepareOptions
    ) -> PrepareResult[TaskSummary]:
        """Store the region task, whose frames are evenly spaced among those of `drive`."""
        extractor, suffix = options.extractor, options.format_name_suffix(self.default_features)
        content_hash, drive = drive.content_hash, _drop_unsupported_channels(drive, extractor)
        for name, settings in self.tasks.items():
            draw = settings.get("draw", drives.DEFAULT_POOL_SAMPLING)
            drives.record_stored_frames(
                name + suffix, drive, content_hash, extractor, mappings[name], draw
            )
        pool_count = len(drive.frames) - drive.test_count
        pool, test = (
            [frames[index] for index in splits.subsample_evenly(np.arange(len(frames)), max_count)]
            for frames, max_count in zip(
                (drive.frames[:pool_count], drive.frames[pool_count:]), MAX_REGION_FRAME_COUNTS
            )
        )
        drive = drives.Drive([*pool, *test], len(test), drive.size)
        mapping = ClassMapping.from_classes(
            {
                name: keys if isinstance(keys, list) else [keys]
                for name, keys in self.classes.items()
            }
        )
        name = self.name + registry.REGION_SUFFIX + suffix
        summary = regions.prepare_region_task(name, drive, mapping, options)
        _delete_cache_entries(drive, extractor)
        return PrepareResult([summary])

    def _subsample_drive(self, drive: PublicDrive) -> drives.Drive:
        """Return the frames within `max_frame_counts`."""
        max_pool_count, max_test_count = self.max_frame_counts
        pool_indices = splits.subsample_evenly(np.arange(len(drive.pool)), max_pool_count)
        pool, test = [drive.pool[index] for index in pool_indices], drive.test
        if len(test) > max_test_count:
            labels = _compute_labels(test, drive.class_mappings, drive.size)
            indices = splits.subsample_test_set(is_positive(labels).any(axis=2), max_test_count)
            test = [test[index] for index in indices]
        return drives.Drive([*pool, *test], len(test), drive.size)


@dataclass(frozen=True, kw_only=True)
class SceneDataset(PublicDataset):
    """A dataset of classified images, for a scene classification task.

    Attributes:
        tasks: The name of its single task.
    """

    tasks: Sequence[str]
    default_features: ClassVar[str] = scenes.DEFAULT_FEATURES

    def prepare_tasks(
        self, paths: Sequence[Path], options: PrepareOptions
    ) -> PrepareResult[SceneTaskSummary]:
        """Store the dataset's task, with balanced classes. See `PublicDataset.prepare_tasks`."""
        if options.find:
            raise AlenvError(f"--find applies only to drives; {self.name} is a scene dataset.")
        if options.regions:
            raise AlenvError(f"--regions requires pixel labels; {self.name} is a scene dataset.")
        grid = registry.validate_grid(options.grid or registry.DEFAULT_SCENE_GRID)
        name = registry.PublicTaskRef(self.name, self.tasks[0]).replace_grid(grid).name
        name += options.format_name_suffix(self.default_features)
        with self._open_layout(paths) as all_scenes:
            self._require_images(all_scenes)
            is_pinned = self._verify_content(scenes.hash_scenes(all_scenes), is_download=not paths)
            summary = scenes.prepare_scene_task(name, all_scenes, grid, options, balanced=True)
        return PrepareResult([summary], unpinned_dataset=None if is_pinned else self.name)


def load_public_dataset(name: str) -> PublicDataset:
    """Instantiate the dataset that `conf/dataset/<name>.yaml` configures."""
    settings = dict(registry.read_dataset_config(name))
    return import_target(settings.pop("_target_"))(name=name, **settings)


def open_public_drive(name: str, paths: Sequence[Path]) -> AbstractContextManager[PublicDrive]:
    """Call `DriveDataset.open_drive` on the dataset `name`, which must be a drive."""
    dataset = load_public_dataset(name)
    assert isinstance(dataset, DriveDataset)
    return dataset.open_drive(paths)


def _compute_labels(
    frames: Sequence[LabeledFrame], mappings: Mapping[str, ClassMapping], size: images.Size
) -> np.ndarray:
    """Return the patch labels of each image-query task, [tasks, frames, patches]."""
    with report_unreadable_frames([labeled.frame for labeled in frames]):
        return compute_frame_labels(frames, list(mappings.values()), size)


def _drop_unsupported_channels(drive: drives.Drive, extractor: Extractor) -> drives.Drive:
    if extractor.supports_channels:
        return drive
    frames = [
        replace(labeled, frame=ImageFileFrame(labeled.frame.path, levels=labeled.frame.levels))
        for labeled in drive.frames
    ]
    return replace(drive, frames=frames)


def _delete_cache_entries(drive: drives.Drive, extractor: Extractor) -> None:
    """Delete the cached features and embeddings of `drive`, which a stored task now contains."""
    keys = [labeled.frame.identity for labeled in drive.frames]
    for frame_cache in (
        cache.open_patch_cache(extractor, drive.size, drive.frames[0].frame.channels),
        siglip.open_frame_cache(drive.size),
    ):
        frame_cache.select_entries(keys).delete_files()
