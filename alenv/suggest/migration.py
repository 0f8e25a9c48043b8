"""Migration of the output directories of alenv 0.1 and 0.2, which have no store.

Version 0.1 stored only the offered frames. Version 0.2 added their copies, the settings and binary
patch labels, which stay in `labelled.json` until an annotation of the frame replaces them.
"""

import csv
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from alenv.detection.output_directory import LABELS_FILE
from alenv.errors import AlenvError
from alenv.media.files import to_absolute_path
from alenv.media.image_files import ImageFileFrame, ImageFileSource
from alenv.media.images import Size
from alenv.media.scan import FrameEntry
from alenv.media.source import Timestamp
from alenv.suggest.frame_store import FrameOrigin
from alenv.suggest.label_import import ImportRequest
from alenv.suggest.project import Project
from alenv.suggest.training_labels import decode_patch_labels, derive_labels, hash_labels


def migrate_project(project: Project) -> None:
    """Fill the store of a 0.2 project from its drive, exports, exclude list and round directories.

    This uses the stored settings, so it also works if the current command names another drive.
    """
    settings, store = project.settings, project.annotation_store
    if store.format_version != 1 or not settings.size:
        return
    options = (labels.obstacle_option for labels in store.index.patch_labels.values())
    store.index.equivalent_options = sorted(set(options) - {settings.obstacle})
    store.index.label_digests = hash_labels(decode_patch_labels(store.index, settings.size))
    entries, dropped_entries = list[FrameEntry](), list[FrameEntry]()
    with suppress(AlenvError):  # if the drive is gone, only the rounds' copies remain
        frame_index = project.load_drive(settings)
        entries = project.list_drive_entries(frame_index)
        dropped_entries = list(frame_index.dropped_entries)
    project.store_known_frames(entries)
    _store_round_copies(project)
    if project.frame_store.frames:
        _import_stored_exports(project, entries, settings.size)
    if settings.exclude:
        with suppress(AlenvError):  # the round reports an invalid list, unless it replaces it
            project.frame_store.apply_exclude_list(
                Path(settings.exclude).expanduser(), entries + dropped_entries
            )


def _store_round_copies(project: Project) -> None:
    """Add the offered frames that the store lacks from their copies in the round directories."""
    directory = project.output_directory
    copy_paths = {
        frame_id: copy_path
        for copy_path, frame_id in project.history.frame_ids_by_copy_path.items()
        if frame_id not in project.frame_store.frames and (directory / copy_path).is_file()
    }
    frames = [ImageFileFrame(to_absolute_path(directory / path)) for path in copy_paths.values()]
    entries = ImageFileSource(frames).scan_files(project.scan_cache)
    project.frame_store.add_frames(
        [replace(entry, frame_id=frame_id) for frame_id, entry in zip(copy_paths, entries)],
        {frame_id: _read_origin(directory, path) for frame_id, path in copy_paths.items()},
    )


def _import_stored_exports(project: Project, entries: Sequence[FrameEntry], size: Size) -> None:
    """Recover the geometry from the exports that the last round read, if they still exist.

    A later export may be meant for another drive. Copying a project changes modification times, so
    they decide only if the exports together do not reproduce the stored labels.
    """
    settings, store, frames = project.settings, project.annotation_store, project.frame_store.frames
    options = settings.class_options
    for max_mtime_ns in (None, (project.output_directory / LABELS_FILE).stat().st_mtime_ns):
        with suppress(AlenvError):
            request = ImportRequest(settings.masks, options, max_mtime_ns=max_mtime_ns)
            project.import_labels(request, entries)
            labels = derive_labels(store, frames, frames.keys(), options, settings.cover, size)
            digests = hash_labels(labels.patch_labels)
            if max_mtime_ns or digests.items() <= store.index.label_digests.items():
                return
        store.index.exports.clear()


def _read_origin(output_directory: Path, copy_path: str) -> FrameOrigin:
    """Return a copy's original location from its round's CSV file, or else its own location."""
    table_path = output_directory / f"{Path(copy_path).parent}.csv"
    with (
        suppress(OSError, KeyError, TypeError, ValueError),
        table_path.open(encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        (row,) = (row for row in csv.DictReader(file) if row["copy"] == copy_path)
        timestamp = Timestamp(float(row["seconds"]), int(row["number"])) if row["number"] else None
        return FrameOrigin(row["frame"], row["frame"], timestamp)
    return FrameOrigin(copy_path, copy_path)
