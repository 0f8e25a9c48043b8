"""A labelling project: its rounds, frames and annotations, which change in one transaction."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from alenv.detection.frame_loading import load_frame_index
from alenv.detection.output_directory import (
    INDEX_DIRECTORY,
    lock_directory,
    make_output_predicate,
    stage_outputs,
)
from alenv.media.files import is_existing_location
from alenv.media.frame_index import FrameIndex
from alenv.media.scan import ID_TAG_LENGTH, FrameEntry, ScanCache, ScanOptions
from alenv.suggest.annotation_store import AnnotationStore
from alenv.suggest.frame_store import FrameStore, StoreLocation
from alenv.suggest.history import History
from alenv.suggest.label_import import ImportRequest, ImportResult, import_exports
from alenv.suggest.settings import Settings
from alenv.suggest.workspace import OUTPUT_SET

_ID_TAG_PATTERN = re.compile(rf"-([0-9a-f]{{{ID_TAG_LENGTH}}})")


class Project:
    """The state of an output directory, within a transaction from `open_transaction`.

    Args:
        location: The project's directories.

    Attributes:
        output_directory: The committed state.
        staging_directory: The directory for the files that the transaction writes.
        history: The rounds.
        settings: The stored options.
        frame_store: The copies of the known frames, and the exclusions.
        annotation_store: The annotations.
        scan_cache: The scans of the drive and of the copies.

    Raises:
        AlenvError: If a state file is invalid.
    """

    def __init__(self, location: StoreLocation) -> None:
        self.output_directory = location.output_directory
        self.staging_directory = location.staging_directory
        self.history = History.from_directory(self.output_directory)
        self.settings = Settings.from_directory(self.output_directory)
        self.frame_store = FrameStore(location)
        self.annotation_store = AnnotationStore(location)
        self.scan_cache = ScanCache(self.output_directory / INDEX_DIRECTORY / "scans")

    @property
    def known_frame_ids(self) -> set[str]:
        """The frames that any round offered, or that are annotated."""
        return self.history.all_frame_ids.union(self.annotation_store.frame_ids)

    def load_drive(self, settings: Settings) -> FrameIndex:
        """Find and screen the frames that `settings` locates.

        Raises:
            AlenvError: If there is no usable frame.
        """
        return load_frame_index(
            settings.frames,
            self.scan_cache,
            ScanOptions(settings.min_change, settings.fps, settings.levels),
            settings.channel,
            self.make_output_predicate(),
            list(filter(is_existing_location, settings.masks)),
        )

    def make_output_predicate(self) -> Callable[[Path], bool]:
        """Create a test for alenv's outputs, and for exported files named after its copies."""
        is_output = make_output_predicate(self.output_directory)
        frame_ids = self.history.frame_ids_by_copy_path.values()
        tags = {frame_id[:ID_TAG_LENGTH] for frame_id in frame_ids}
        return lambda path: (
            is_output(path) or not tags.isdisjoint(_ID_TAG_PATTERN.findall(path.stem))
        )

    def list_drive_entries(self, frame_index: FrameIndex) -> list[FrameEntry]:
        """Return the entries of a drive, then its known frames that subsampling dropped."""
        absent_ids = self.known_frame_ids - {entry.frame_id for entry in frame_index.entries}
        return [*frame_index.entries, *frame_index.restore_entries(absent_ids)]

    def load_stored_entries(
        self, drive_entries: Iterable[FrameEntry], channel_names: Sequence[str]
    ) -> list[FrameEntry]:
        """Return entries for the copies of the known frames that `drive_entries` cannot provide."""
        usable_ids = {entry.frame_id for entry in drive_entries if not entry.fault}
        absent_ids = self.known_frame_ids - usable_ids
        return self.frame_store.load_entries(absent_ids, channel_names, self.scan_cache)

    def import_labels(
        self, request: ImportRequest, drive_entries: Sequence[FrameEntry]
    ) -> ImportResult:
        """Store the requested annotations, and a copy of each known frame of the drive.

        Args:
            request: The exports, which may be none.
            drive_entries: The result of `list_drive_entries`.

        Raises:
            AlenvError: As `import_exports` does.
        """
        drive_ids = {entry.frame_id for entry in drive_entries}
        stored_entries = self.frame_store.load_entries(
            self.known_frame_ids - drive_ids, (), self.scan_cache
        )
        result = import_exports(
            self.annotation_store,
            request,
            drive_entries,
            stored_entries,
            self.history,
            self.output_directory,
        )
        self.store_known_frames(drive_entries)
        return result

    def store_known_frames(self, entries: Iterable[FrameEntry]) -> None:
        """Copy the frames of `entries` that are offered or annotated into the store."""
        known_ids = self.known_frame_ids
        self.frame_store.add_frames(entry for entry in entries if entry.frame_id in known_ids)


@contextmanager
def open_transaction(output_directory: Path) -> Iterator[Project]:
    """Lock a project, and commit its changes and staged files together if the block succeeds.

    Args:
        output_directory: The project's directory, which is created if necessary.

    Yields:
        The project.

    Raises:
        AlenvError: If a state file is invalid, or a file of the user would be overwritten.
    """
    with lock_directory(output_directory), stage_outputs(output_directory, OUTPUT_SET) as staging:
        project = Project(StoreLocation(output_directory, staging))
        yield project
        project.frame_store.stage_index()
        project.annotation_store.stage_index()
        project.history.write_json(staging)
        project.settings.write_json(staging, output_directory)
