"""The import of exports into a project. The newest annotation of a frame is its current one."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from alenv.annotations.account import AnnotationAccount
from alenv.annotations.classes import collect_names
from alenv.annotations.collection import match_annotations, require_annotations_matched
from alenv.annotations.diagnostics import AnnotationWarning, FileCondition, create_file_warnings
from alenv.annotations.model import FRAME_LIST_FORMAT, Annotation, has_objects
from alenv.detection.output_directory import STORE_DIRECTORY, make_output_predicate
from alenv.media.files import (
    IMAGE_SUFFIXES,
    is_existing_location,
    to_absolute_path,
)
from alenv.media.scan import ID_TAG_LENGTH, FrameEntry
from alenv.suggest.annotation_store import (
    AnnotationStore,
    Binding,
    FrameRevision,
    StoredExport,
)
from alenv.suggest.export_binding import (
    ExportBinder,
    ExportEntry,
    FoundExport,
    get_frame_name,
    group_exports,
)
from alenv.suggest.history import History
from alenv.suggest.settings import ClassOptions


@dataclass(frozen=True)
class ImportRequest:
    """The exports to import.

    Attributes:
        locations: Directories, globs, annotation files or zip archives.
        options: The current class options.
        is_explicit: Whether the current command names `locations`. Each must then contain an
            export, and `options` applies even to those that have not changed.
        is_complete: Whether every listed frame was looked at, so that one without a shape is free
            even if no round offered it.
        max_mtime_ns: If set, files that were modified later are skipped.
    """

    locations: Sequence[str]
    options: ClassOptions
    is_explicit: bool = False
    is_complete: bool = False
    max_mtime_ns: int | None = None


@dataclass
class ImportResult:
    """The result of `import_exports`.

    Attributes:
        warnings: The warnings from reading the annotations.
        account: The status of every annotation file, or None if nothing was read.
        revised_frame_ids: The frames that received a new revision.
        replaced_frame_ids: Those of them whose earlier revision, in another export, differs.
        unvisited_frame_ids: The frames that stay unlabelled although a new export lists them.
        earlier_frame_ids: The frames outside the current drive that the exports are bound to.
    """

    warnings: list[AnnotationWarning] = field(default_factory=list)
    account: AnnotationAccount | None = None
    revised_frame_ids: set[str] = field(default_factory=set)
    replaced_frame_ids: set[str] = field(default_factory=set)
    unvisited_frame_ids: set[str] = field(default_factory=set)
    earlier_frame_ids: set[str] = field(default_factory=set)


def import_exports(
    store: AnnotationStore,
    request: ImportRequest,
    drive_entries: Sequence[FrameEntry],
    stored_entries: Sequence[FrameEntry],
    history: History,
    output_directory: Path,
) -> ImportResult:
    """Store the annotations at `request.locations` that are new or have changed.

    Args:
        store: The project's annotations, which are updated.
        request: The locations and options.
        drive_entries: The frames of the current drive.
        stored_entries: The other frames, which only the names of their copies can identify.
        history: The earlier rounds.
        output_directory: The directory whose copies and contact sheets are not annotations.

    Returns:
        The changes and the warnings.

    Raises:
        AlenvError: If an annotation is invalid, matches no frame, or may belong to two drives.
    """
    locations = [
        location
        for location in request.locations
        if request.is_explicit or is_existing_location(location)
    ]
    if not locations:
        return ImportResult()
    binder, exports = ExportBinder(store, drive_entries), list[FoundExport]()
    unbound_entries: dict[int, ExportEntry] = {}

    def select_unbound(annotations: list[Annotation]) -> list[Annotation]:
        exports.extend(group_exports(annotations))
        for export in exports:
            binder.assign_bindings(export)
            unbound_entries.update(
                (id(entry.annotation), entry)
                for entry in export.entries
                if entry.is_matchable and not entry.binding
            )
        return [entry.annotation for entry in unbound_entries.values()]

    frame_entries = [*drive_entries, *stored_entries]
    aliases = _index_copy_names(frame_entries, history)
    collection = match_annotations(
        [entry.frame for entry in frame_entries],
        locations,
        aliases,
        _make_exclusion_predicate(aliases, output_directory, request.max_mtime_ns),
        select_unbound,
        allow_empty=not request.is_explicit,
    )
    require_annotations_matched(collection, frame_entries[0].frame.path)
    for index, annotations in collection.annotations_by_frame.items():
        frame_entry = frame_entries[index]
        for annotation in annotations:
            entry = unbound_entries[id(annotation)]
            names_copy = frame_entry.frame_id[:ID_TAG_LENGTH] in entry.name
            frame_name = "" if names_copy else get_frame_name(frame_entry)
            entry.binding = Binding(frame_entry.frame_id, frame_name, digest="")

    unmatched_paths = [entry.candidate_paths[0] for entry in collection.unmatched_annotations]
    warnings = create_file_warnings(FileCondition.UNMATCHED_EMPTY_ANNOTATION, unmatched_paths)
    result = ImportResult(collection.warnings + warnings, collection.account)
    bindings = [entry.binding for export in exports for entry in export.entries if entry.binding]
    offered_frame_ids = set(history.offered_frame_ids).union(
        binding.frame_id for binding in bindings if not binding.frame_name
    )
    _RevisionRecorder(store, request, offered_frame_ids, result).record_exports(exports)
    named_ids = {binding.frame_id for binding in bindings if binding.frame_name}
    drive_ids = {entry.frame_id for entry in drive_entries}
    result.earlier_frame_ids = named_ids.intersection(store.frame_ids) - drive_ids
    return result


class _RevisionRecorder:
    """Turns bound entries into the revisions of a store."""

    def __init__(
        self,
        store: AnnotationStore,
        request: ImportRequest,
        offered_frame_ids: Collection[str],
        result: ImportResult,
    ) -> None:
        self._store, self._request, self._result = store, request, result
        self._offered_frame_ids = offered_frame_ids
        self._annotated_frame_ids = set(store.frame_ids)
        self._sequence_number = store.last_sequence_number
        self._import_number = 1 + max(
            (item.import_number for item in store.index.exports), default=0
        )

    def record_exports(self, exports: Sequence[FoundExport]) -> None:
        # A frame list only covers the frames that have no annotation file.
        file_frame_ids = {
            entry.binding.frame_id
            for export in exports
            for entry in export.entries
            if entry.binding and entry.annotation.format_name != FRAME_LIST_FORMAT
        }
        original_ids = {id(export.stored) for export in exports if not export.is_copy}
        for export in sorted(exports, key=_get_creation_time):
            entries_by_frame = defaultdict(list)
            for entry in export.entries:
                is_list_entry = entry.annotation.format_name == FRAME_LIST_FORMAT
                if entry.binding and not (
                    is_list_entry and entry.binding.frame_id in file_frame_ids
                ):
                    entries_by_frame[entry.binding.frame_id].append(entry)
            self._record_export(export, entries_by_frame, id(export.stored) in original_ids)
        self._result.unvisited_frame_ids -= self._annotated_frame_ids
        current_exports = self._store.find_current_exports()
        self._result.replaced_frame_ids = {
            frame_id
            for stored in self._store.index.exports
            for frame_id in self._result.revised_frame_ids.intersection(stored.revisions)
            if all(
                stored.revisions[frame_id].digests != current.revisions[frame_id].digests
                for current in current_exports[frame_id]
            )
        }

    def _record_export(
        self,
        export: FoundExport,
        entries_by_frame: dict[str, list[ExportEntry]],
        is_original_present: bool,
    ) -> None:
        earlier, is_unchanged = export.stored, export.is_unchanged
        earlier_revisions = dict(earlier.revisions) if earlier else {}
        stored = self._update_record(export)
        if export.is_copy and is_unchanged and is_original_present:
            # A duplicate beside its original is as old as that, so it reverts no correction.
            shared_ids = filter(entries_by_frame.__contains__, earlier_revisions)
            stored.revisions = {frame_id: earlier_revisions[frame_id] for frame_id in shared_ids}
        for frame_id, entries in entries_by_frame.items():
            position = entries[0].annotation.video_position
            if position and position.is_deleted:  # in the tool, since the last import
                stored.revisions.pop(frame_id, None)
                continue
            digests = sorted({entry.digest for entry in entries})
            if frame_id in stored.revisions and stored.revisions[frame_id].digests == digests:
                continue
            if frame_id not in earlier_revisions and not any(map(_is_drawn, entries)):
                was_listed = bool(earlier and entries[0].name in earlier.bindings)
                if not self._should_accept_empty_frame(frame_id, was_listed, is_unchanged):
                    continue
            for entry in entries:
                self._store.add_annotation(entry.digest, entry.annotation)
            self._sequence_number += 1
            stored.revisions[frame_id] = FrameRevision(digests, self._sequence_number)
            self._annotated_frame_ids.add(frame_id)
            self._result.revised_frame_ids.add(frame_id)
        for entry in export.entries:
            if entry.binding:
                stored.bindings[entry.name] = replace(entry.binding, digest=entry.digest)

    def _should_accept_empty_frame(
        self, frame_id: str, was_listed: bool, is_unchanged: bool
    ) -> bool:
        """Return True if an entry without a shape means that someone found its frame to be free."""
        if frame_id in self._annotated_frame_ids:
            return not was_listed  # an entry from before the frame's annotation does not clear it
        # An unchanged export predates any round that offered the frame since its last import.
        if self._request.is_complete or (frame_id in self._offered_frame_ids and not is_unchanged):
            return True
        if not is_unchanged:
            self._result.unvisited_frame_ids.add(frame_id)
        return False

    def _update_record(self, export: FoundExport) -> StoredExport:
        path, stored = self._store.make_relative_path(export.path), export.stored
        if stored is None or export.is_copy:
            stored = StoredExport(path, self._request.options, self._import_number)
            self._store.index.exports.append(stored)
        elif not self._store.get_export_path(stored).exists():
            stored.path = path
        if self._request.is_explicit or stored.content_digest != export.content_digest:
            stored.options = self._request.options
        stored.content_digest, stored.names_digest = export.content_digest, export.names_digest
        stored.mtime_ns = export.mtime_ns
        declared = {entry.annotation.declared_classes for entry in export.entries}
        names = collect_names(frozenset().union(*declared))
        stored.class_names = sorted(map(str.casefold, names))  # converts a subclass to `str`
        return stored


def _get_creation_time(export: FoundExport) -> int:
    """Return the modification time, or the original's for an exact copy."""
    return export.stored.mtime_ns if export.stored and export.is_unchanged else export.mtime_ns


def _is_drawn(entry: ExportEntry) -> bool:
    """Return False for what a tool also writes for a frame that nobody opened.

    An empty mask counts as drawn, unless it has the class list of a tool's export.
    """
    annotation = entry.annotation
    return has_objects(annotation) or (annotation.is_raster and not annotation.declared_classes)


def _index_copy_names(entries: Sequence[FrameEntry], history: History) -> dict[str, int]:
    """Map each file name that a frame's copy has, or would have, to the frame's first entry."""
    indices = {entry.frame_id: index for index, entry in reversed(list(enumerate(entries)))}
    derived_names = {
        f"{entry.copy_stem}.png": indices[entry.frame_id] for entry in entries if not entry.fault
    }
    return derived_names | {
        Path(copy_path).name: indices[frame_id]
        for copy_path, frame_id in history.frame_ids_by_copy_path.items()
        if frame_id in indices
    }


def _make_exclusion_predicate(
    copy_names: Iterable[str], output_directory: Path, max_mtime_ns: int | None
) -> Callable[[Path], bool]:
    """Exclude only the store, copies and sheets: some tools save annotations next to the copies."""
    is_output = make_output_predicate(output_directory)
    tag_slice = slice(-ID_TAG_LENGTH - 1, None)  # includes the hyphen
    tags = {Path(name).stem[tag_slice] for name in copy_names}

    def is_excluded(path: Path) -> bool:
        if max_mtime_ns and path.is_file() and path.stat().st_mtime_ns > max_mtime_ns:
            return True
        is_copy = path.parent.name.startswith("round-") and path.stem[tag_slice] in tags
        is_sheet = path.parent == to_absolute_path(output_directory)
        is_image = path.suffix.lower() in IMAGE_SUFFIXES and (is_copy or is_sheet)
        return STORE_DIRECTORY in path.parts or (is_image and is_output(path))

    return is_excluded
