"""The `AnnotationReader` protocol, and its implementation for JSON and XML documents."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from alenv.annotations.account import FileStatus, SkippedEntry
from alenv.annotations.model import Annotation, create_format_error
from alenv.errors import AlenvError
from alenv.media import files

# What parsing and indexing a malformed document can raise.
_DOCUMENT_ERRORS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
)


@dataclass
class Export:
    """The result of reading the files at one location.

    Attributes:
        annotations: One annotation for each frame that a file annotates or lists.
        deferred_errors: The error of each file that is invalid but may be unrelated, such as a
            README among YOLO files. It is raised only if the file is named after a frame.
        file_statuses: The status of every file. It is `UNRECOGNIZED` or `UNSUPPORTED` until a
            reader sets another, or adds an annotation that has the file's path.
        skipped_entries: The frames and shapes that the files contain, but that label no pixel.
    """

    annotations: list[Annotation] = field(default_factory=list)
    deferred_errors: dict[Path, AlenvError] = field(default_factory=dict)
    file_statuses: dict[Path, FileStatus] = field(default_factory=dict)
    skipped_entries: list[SkippedEntry] = field(default_factory=list)
    _listings: dict[Path, dict[str, Path]] = field(default_factory=dict, repr=False)

    def set_status(self, paths: Iterable[Path], status: FileStatus) -> None:
        """Set the status of each of `paths`."""
        self.file_statuses.update(dict.fromkeys(paths, status))

    def list_directory(self, directory: Path) -> dict[str, Path]:
        """Return the files in a directory, on disk or in a zip archive, by lowercase name."""
        if directory not in self._listings:
            paths = sorted(directory.glob("*.*")) if directory.is_dir() else []
            paths = paths or self._paths_by_directory.get(directory, [])
            self._listings[directory] = {path.name.lower(): path for path in paths}
        return self._listings[directory]

    @cached_property
    def _paths_by_directory(self) -> dict[Path, list[Path]]:
        return group_by_directory(self.file_statuses)


class AnnotationReader(Protocol):
    """Reads the annotation files that have certain suffixes."""

    @property
    def format_names(self) -> Sequence[str]:
        """The names of the formats that it reads, for error messages."""

    @property
    def suffixes(self) -> Set[str]:
        """The lowercase file suffixes that it reads, with the leading dot."""

    def read_files(self, paths: Sequence[Path], export: Export) -> None:
        """Read the files of one location, together with the class lists beside them.

        Args:
            paths: The location's files that have one of `suffixes`, in natural sort order. They may
                be members of a zip archive.
            export: Receives the results. It already contains those of the preceding readers.

        Raises:
            AlenvError: If a file is recognized but invalid.
        """

    def read_single_file(self, path: Path) -> Annotation:
        """Read a file that annotates exactly one frame, without any class list beside it.

        Raises:
            AlenvError: If the file is invalid, or annotates another number of frames.
        """


@dataclass(frozen=True)
class DocumentFormat:
    """One schema of JSON or XML document.

    Attributes:
        name: The name of the format.
        is_match: Returns True if a parsed document has this schema.
        read_annotations: Converts a file's path and parsed document to annotations and skipped
            entries. It need not validate: `DocumentReader` converts errors such as `KeyError` to
            `AlenvError`.
        check_export: Raises `AlenvError` if the files of a location are inconsistent.
    """

    name: str
    is_match: Callable[[Any], bool]
    read_annotations: Callable[[Path, Any], Iterable[Annotation | SkippedEntry]]
    check_export: Callable[[Export], None] | None = None


@dataclass(frozen=True)
class DocumentReader:
    """The `AnnotationReader` of all formats with one syntax, so that each file is parsed once.

    Attributes:
        suffix: The lowercase file suffix, with the leading dot.
        parse_document: Parses a file's content.
        formats: The formats to try, in order.
        metadata_file_names: The names of files that exports contain but that are not annotations.
    """

    suffix: str
    parse_document: Callable[[bytes], Any]
    formats: Sequence[DocumentFormat]
    metadata_file_names: Set[str] = frozenset()

    @property
    def format_names(self) -> list[str]:
        """The names of `formats`."""
        return [document_format.name for document_format in self.formats]

    @property
    def suffixes(self) -> set[str]:
        """The set that contains `suffix`."""
        return {self.suffix}

    def read_files(self, paths: Sequence[Path], export: Export) -> None:
        """Add the annotations of each document to `export`."""
        for path in paths:
            annotation_count = len(export.annotations)
            if self._read_document(path, export):
                is_used = len(export.annotations) > annotation_count
                export.set_status([path], FileStatus.USED if is_used else FileStatus.NO_ANNOTATIONS)
            elif path.name.lower() in self.metadata_file_names:
                export.set_status([path], FileStatus.METADATA)
        for document_format in self.formats:
            if document_format.check_export:
                document_format.check_export(export)

    def read_single_file(self, path: Path) -> Annotation:
        """Read a document that annotates exactly one frame."""
        export = Export()
        self._read_document(path, export)
        annotations = export.annotations
        if len(annotations) != 1:
            raise AlenvError(
                f"{path} annotates {len(annotations)} frames; expected 1. Restore the file."
            )
        return annotations[0]

    def _read_document(self, path: Path, export: Export) -> bool:
        """Add the content of a file to `export`. Return False if it matches no format."""
        format_name, content = self.suffix[1:].upper(), files.read_bytes(path)
        try:
            document = self.parse_document(content)
            for document_format in self.formats:
                if document_format.is_match(document):
                    format_name = document_format.name
                    for entry in document_format.read_annotations(path, document):
                        if isinstance(entry, SkippedEntry):
                            export.skipped_entries.append(entry)
                        else:
                            export.annotations.append(entry)
                    return True
        except AlenvError:
            raise
        except _DOCUMENT_ERRORS as error:
            raise create_format_error(path, format_name, error) from error
        return False


def group_by_directory(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """Group `paths` by parent directory, preserving their order."""
    paths_by_directory = defaultdict(list)
    for path in paths:
        paths_by_directory[path.parent].append(path)
    return paths_by_directory
