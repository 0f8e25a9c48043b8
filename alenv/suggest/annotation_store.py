"""The annotations of a project, each stored whole and bound to the content of its frame.

`labelled.json` lists every imported export and what it states about each frame. The annotations
themselves are immutable files in the store, named by their hashes. Nothing here depends on the
classes that are being trained.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.classes import is_name
from alenv.annotations.model import Annotation
from alenv.annotations.serialization import decode_annotation, encode_annotation
from alenv.detection.output_directory import LABELS_FILE, write_struct
from alenv.errors import AlenvError
from alenv.media.files import to_absolute_path
from alenv.suggest.frame_store import Digest, StoreLocation
from alenv.suggest.settings import ClassOptions
from alenv.utils.files import read_json, read_versioned_json, write_json

_FORMAT_VERSION = 2

PatchIndex = Annotated[int, Meta(ge=0)]


class Binding(Struct, frozen=True):
    """The frame that one entry of an export first matched.

    Attributes:
        frame_id: The frame.
        frame_name: The frame's name at that time, or empty if the entry names a copy.
        digest: The hash of the entry's latest annotation.
    """

    frame_id: Digest
    frame_name: str
    digest: str


class FrameRevision(Struct, frozen=True):
    """What one export states about one frame.

    Attributes:
        digests: The hashes of the annotations, which are merged.
        sequence_number: The position among all revisions of the project. The highest is current.
    """

    digests: list[Digest]
    sequence_number: int


class StoredExport(Struct):
    """An export: one annotation file, one zip archive, or one directory of per-frame files.

    Attributes:
        path: Its location, relative to the output directory.
        options: The class options with which it was last imported.
        import_number: Shared by the exports that one command imported first.
        content_digest: A hash of its content when it was last imported.
        names_digest: A hash of its entries' names then.
        mtime_ns: Its modification time then.
        class_names: The class names that it declares.
        bindings: The frame of each entry, by the entry's name within the export.
        revisions: Its statement about each frame, by frame id. A frame that it merely lists has a
            binding, but no revision.
    """

    path: str
    options: ClassOptions
    import_number: int
    content_digest: str = ""
    names_digest: str = ""
    mtime_ns: int = 0
    class_names: list[str] = []
    bindings: dict[str, Binding] = {}
    revisions: dict[Digest, FrameRevision] = {}

    def is_complement_of(self, newer: "StoredExport") -> bool:
        """Return True if `newer` annotates other classes, and so does not replace this export.

        A later import does replace it if its `--obstacle` may denote one class in both.
        """
        names, newer_names = set(self.class_names), set(newer.class_names)
        if not (names and newer_names and names.isdisjoint(newer_names)):
            return False
        if self.import_number == newer.import_number:
            return True
        keys = ClassMapping.from_obstacle_options(newer.options.obstacle).foreground_keys
        return all(map(is_name, keys)) and not (keys & names and keys & newer_names)


class StoredPatchLabels(Struct):
    """The binary labels that format 1 stored in place of a frame's annotations.

    Attributes:
        obstacle_option: The value of `--obstacle` with which the labels were imported.
        obstacle_patches: The row-major indices of the obstacle patches.
        ignored_patches: Those of the ignored patches. All other patches are free.
    """

    obstacle_option: str = field(name="read_with")
    obstacle_patches: list[PatchIndex] = field(name="obstacle")
    ignored_patches: list[PatchIndex] = field(name="ignored")


class AnnotationIndex(Struct):
    """The content of `labelled.json`. Format 1 has only `grid` and `patch_labels`.

    Attributes:
        grid: The (rows, columns) of `patch_labels`.
        patch_labels: The labels from format 1, by frame id. A revision of the frame replaces them.
        exports: Every imported export, oldest first.
        equivalent_options: Earlier values of `--obstacle` that denote the current class in another
            way, such as the name `pothole` beside the mask value 255.
        label_digests: A hash of each frame's patch labels in the last round, by frame id.
    """

    grid: tuple[int, int] | None = None
    patch_labels: dict[Digest, StoredPatchLabels] = field(name="frames", default_factory=dict)
    exports: list[StoredExport] = []
    equivalent_options: list[str] = []
    label_digests: dict[Digest, str] = {}


class AnnotationStore:
    """The stored annotations. Changes are staged, and take effect with the commit.

    Args:
        location: The project's directories.

    Attributes:
        index: The content of `labelled.json`.
        format_version: The format in which that file was read, or None if there is none.

    Raises:
        AlenvError: If `labelled.json` is invalid.
    """

    def __init__(self, location: StoreLocation) -> None:
        self._location = location
        self._annotations: dict[str, Annotation] = {}
        self.index, self.format_version = AnnotationIndex(), None
        path = location.output_directory / LABELS_FILE
        if path.exists():
            document = read_versioned_json(path, (1, _FORMAT_VERSION))
            try:
                self.index = msgspec.convert(document, AnnotationIndex)
            except msgspec.ValidationError as error:
                raise AlenvError(f"{path} is invalid ({error}). Restore it.") from None
            self.format_version = document["format"]

    @property
    def frame_ids(self) -> list[str]:
        """The frames that have a revision or patch labels, in the order of their first import."""
        revised_ids = (frame_id for export in self.index.exports for frame_id in export.revisions)
        return list(dict.fromkeys([*self.index.patch_labels, *revised_ids]))

    @property
    def last_sequence_number(self) -> int:
        """The highest sequence number of any revision, or 0."""
        revisions = (item for export in self.index.exports for item in export.revisions.values())
        return max((revision.sequence_number for revision in revisions), default=0)

    def find_current_exports(self) -> dict[str, list[StoredExport]]:
        """Return, for each frame id, the export with its newest revision, then any complements."""
        exports_by_frame = defaultdict(list)
        for export in self.index.exports:
            for frame_id in export.revisions:
                exports_by_frame[frame_id].append(export)
        current_exports: dict[str, list[StoredExport]] = {}
        for frame_id, exports in exports_by_frame.items():
            exports.sort(key=lambda export: export.revisions[frame_id].sequence_number)
            exports.reverse()
            current_exports[frame_id] = [
                export
                for index, export in enumerate(exports)
                if all(map(export.is_complement_of, exports[:index]))
            ]
        return current_exports

    def load_annotations(self, frame_id: str, exports: Sequence[StoredExport]) -> list[Annotation]:
        """Return the annotations of a frame in `exports`, with their geometry and all classes.

        Raises:
            AlenvError: If a file of the store is missing or invalid.
        """
        digests = [digest for export in exports for digest in export.revisions[frame_id].digests]
        for digest in set(digests) - self._annotations.keys():
            path = self._location.find_file("annotations", f"{digest}.json")
            if not path.is_file():
                raise AlenvError(
                    f"{path} is missing. Restore it, or pass --forget "
                    f"{self.get_export_path(exports[0])} and import that export again."
                )
            self._annotations[digest] = decode_annotation(read_json(path))
        return [self._annotations[digest] for digest in digests]

    def add_annotation(self, digest: str, annotation: Annotation) -> None:
        """Stage `annotation`, whose hash is `digest`, unless it is already stored."""
        if not self._location.find_file("annotations", f"{digest}.json").is_file():
            path = self._location.stage_file("annotations", f"{digest}.json")
            write_json(path, encode_annotation(annotation))

    def remove_exports(self, path: Path) -> None:
        """Remove the exports that were imported from `path` or below it, with their bindings.

        Raises:
            AlenvError: If there is no such export.
        """
        exports = self.index.exports
        self.index.exports = [
            export
            for export in exports
            if not self.get_export_path(export).is_relative_to(to_absolute_path(path))
        ]
        if len(self.index.exports) == len(exports):
            example = f", such as {self.get_export_path(exports[-1])}" if exports else ""
            raise AlenvError(f"--forget={path} was never imported; expected an export{example}.")

    def get_export_path(self, export: StoredExport) -> Path:
        """Return the absolute path from which `export` was imported."""
        return to_absolute_path(self._location.output_directory / export.path)

    def make_relative_path(self, path: Path) -> str:
        """Convert an absolute `path` to the form of `StoredExport.path`."""
        try:
            return Path(os.path.relpath(path, self._location.output_directory)).as_posix()
        except ValueError:  # another Windows drive
            return str(path)

    def stage_index(self) -> None:
        """Write `labelled.json` into the staging directory."""
        write_struct(self._location.staging_directory / LABELS_FILE, self.index, _FORMAT_VERSION)
