"""Recognition of exports that were imported before, so that each entry keeps its first frame.

Exports identify frames only by name, and two drives often use the same names. An export is
recognized by its path, by its content, or by the annotations that it shares with an earlier one.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from alenv.annotations.model import Annotation, get_source_path, has_objects
from alenv.annotations.serialization import hash_annotation
from alenv.errors import AlenvError
from alenv.media.scan import FrameEntry
from alenv.suggest.annotation_store import AnnotationStore, Binding, StoredExport
from alenv.utils.files import hash_file, hash_json


@dataclass(eq=False)
class ExportEntry:
    """One annotation of an export.

    Attributes:
        name: Identifies the entry within the export, wherever the export is.
        annotation: The annotation.
        digest: Its hash.
        binding: Its frame, and its digest when it was last imported; or None if it has no frame.
        is_matchable: Whether, without a binding, it may be matched to the current drive.
    """

    name: str
    annotation: Annotation
    digest: str
    binding: Binding | None = None
    is_matchable: bool = True


@dataclass(eq=False)
class FoundExport:
    """An export as it is on disk.

    Attributes:
        path: One annotation file, one zip archive, or one directory of per-frame files.
        entries: Its annotations.
        stored: The earlier import that this export continues, if there is one.
        is_copy: Whether it is a separate copy of `stored`, which therefore keeps its revisions.
    """

    path: Path
    entries: list[ExportEntry]
    stored: StoredExport | None = None
    is_copy: bool = False

    @cached_property
    def content_digest(self) -> str:
        """A hash of the entries and, unless the export is a directory, of its file."""
        file_digest = "" if self.path.is_dir() else hash_file(self.path)
        return hash_json(
            [file_digest, sorted((entry.name, entry.digest) for entry in self.entries)]
        )

    @cached_property
    def names_digest(self) -> str:
        """A hash of the entries' names."""
        return hash_json(sorted(entry.name for entry in self.entries))

    @cached_property
    def mtime_ns(self) -> int:
        """The latest modification time of its files."""
        paths = {get_source_path(entry.annotation) for entry in self.entries}
        return max(path.stat().st_mtime_ns for path in paths)

    @property
    def is_unchanged(self) -> bool:
        """Whether the content is that of `stored`."""
        return self.stored is not None and self.stored.content_digest == self.content_digest


def group_exports(annotations: Iterable[Annotation]) -> list[FoundExport]:
    """Group annotations by their export. An entry that two locations both contain counts once."""
    entries_by_path: dict[Path, dict[tuple[str, str], ExportEntry]] = defaultdict(dict)
    for annotation in annotations:
        source_path, entry_path = get_source_path(annotation), annotation.candidate_paths[0]
        path = source_path.parent if entry_path == source_path else source_path
        roots = filter(entry_path.is_relative_to, (path, path.with_suffix(""), path.parent))
        name = entry_path.relative_to(next(roots, entry_path.parent)).as_posix()
        digest = hash_annotation(annotation)
        entries_by_path[path].setdefault((name, digest), ExportEntry(name, annotation, digest))
    return [FoundExport(path, list(entries.values())) for path, entries in entries_by_path.items()]


class ExportBinder:
    """Gives the entries of an export the frames that they matched in an earlier import.

    Args:
        store: The earlier imports.
        drive_entries: The frames of the current drive.
    """

    def __init__(self, store: AnnotationStore, drive_entries: Sequence[FrameEntry]) -> None:
        self._store = store
        self._drive_frames = {(entry.frame_id, get_frame_name(entry)) for entry in drive_entries}
        self._drive_names = {name for _, name in self._drive_frames}
        self._exports_by_path = {export.path: export for export in store.index.exports}
        self._exports_by_digest: dict[str, list[StoredExport]] = defaultdict(list)
        self._frame_ids_by_digest: dict[str, set[str]] = defaultdict(set)
        self._exports_by_content = {export.content_digest: export for export in store.index.exports}
        for export in store.index.exports:
            for binding in export.bindings.values():
                self._exports_by_digest[binding.digest].append(export)
                self._frame_ids_by_digest[binding.digest].add(binding.frame_id)

    def assign_bindings(self, export: FoundExport) -> None:
        """Set `export.stored`, `export.is_copy` and the bindings of its entries.

        Raises:
            AlenvError: If a changed entry may belong to its earlier frame or to a current one.
        """
        stored = self._exports_by_path.get(self._store.make_relative_path(export.path))
        if not (stored and self._is_continuation(export, stored)):
            stored = self._find_original(export)
            if stored is None:
                return
            export.is_copy = not self._is_moved(export, stored)
        export.stored = stored
        shared_bindings = self._find_shared_bindings(export, stored)
        # One file belongs to one drive, whereas a directory may collect the files of several.
        is_from_other_drive = export.path.is_file() and any(
            map(self._is_name_reused, shared_bindings)
        )
        for entry in export.entries:
            binding = stored.bindings.get(entry.name)
            if binding:
                # A copy's own directory may select another frame of the same name in this drive.
                entry.binding = None if export.is_copy and self._is_in_drive(binding) else binding
            elif export.is_unchanged and not export.is_copy:
                entry.is_matchable = False
            elif is_from_other_drive and Path(entry.name).stem.casefold() in self._drive_names:
                if has_objects(entry.annotation):
                    raise _create_ambiguity_error(export, entry)
                entry.is_matchable = False

    def _is_moved(self, export: FoundExport, stored: StoredExport) -> bool:
        """Return True if `export` is `stored` under another path, and so states nothing new."""
        is_second_directory = export.path.is_dir() and self._store.get_export_path(stored).exists()
        is_same_content = stored.content_digest == export.content_digest
        return is_same_content and stored.mtime_ns == export.mtime_ns and not is_second_directory

    def _is_continuation(self, export: FoundExport, stored: StoredExport) -> bool:
        """Return True if `export` revises `stored`, and False if it labels the current drive."""
        conflicts = [
            entry
            for entry in self._find_changed_entries(export, stored)
            if self._is_name_reused(stored.bindings[entry.name])
        ]
        has_shared_entries = bool(self._find_shared_bindings(export, stored))
        # The files of a directory can be overwritten one at a time, so they prove nothing.
        if not conflicts or (has_shared_entries and not export.path.is_dir()):
            return True
        if not has_shared_entries and export.names_digest != stored.names_digest:
            return False
        raise _create_ambiguity_error(export, conflicts[0])

    def _find_original(self, export: FoundExport) -> StoredExport | None:
        """Return the earlier import, from any path, of which `export` is a copy or a revision."""
        entries = [entry for entry in export.entries if has_objects(entry.annotation)]
        if entries and export.content_digest in self._exports_by_content:
            return self._exports_by_content[export.content_digest]
        candidates = {
            id(stored): stored
            for entry in entries
            if len(self._frame_ids_by_digest[entry.digest]) == 1
            for stored in self._exports_by_digest[entry.digest]
        }
        for stored in sorted(candidates.values(), key=lambda stored: -stored.import_number):
            shared_count = len(self._find_shared_bindings(export, stored))
            changed_count = len(self._find_changed_entries(export, stored))
            is_related = shared_count >= (max(1, changed_count) if export.path.is_dir() else 1)
            if is_related and self._is_continuation(export, stored):
                return stored
        return None

    def _find_shared_bindings(self, export: FoundExport, stored: StoredExport) -> list[Binding]:
        """Return the bindings of the unchanged entries with objects that only one frame has."""
        return [
            binding
            for entry in export.entries
            if (binding := stored.bindings.get(entry.name))
            and binding.digest == entry.digest
            and len(self._frame_ids_by_digest[entry.digest]) == 1
            and has_objects(entry.annotation)
        ]

    def _find_changed_entries(self, export: FoundExport, stored: StoredExport) -> list[ExportEntry]:
        return [
            entry
            for entry in export.entries
            if (binding := stored.bindings.get(entry.name)) and binding.digest != entry.digest
        ]

    def _is_in_drive(self, binding: Binding) -> bool:
        return (binding.frame_id, binding.frame_name) in self._drive_frames

    def _is_name_reused(self, binding: Binding) -> bool:
        """Return True if the name of the bound frame now denotes only other frames."""
        return binding.frame_name in self._drive_names and not self._is_in_drive(binding)


def get_frame_name(entry: FrameEntry) -> str:
    """Return the part of a frame's path that every annotation format uses to identify it."""
    return entry.frame.path.stem.casefold()


def _create_ambiguity_error(export: FoundExport, entry: ExportEntry) -> AlenvError:
    return AlenvError(
        f"--masks: {export.path} labelled other frames with the same names as those of FRAMES, and "
        f"its {entry.name} has changed.\nTo correct those frames, pass their drive as FRAMES. To "
        "label this drive, save only its annotations under a new path."
    )
