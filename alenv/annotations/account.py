"""The account of the annotation input: every file, entry and shape, and whether it was used."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import NamedTuple, TypeVar

from alenv.utils.text import escape_text

_MAX_FORMATTED_CLASS_COUNT = 12


class FileStatus(Enum):
    """What a file at an annotation location was read as. The value follows a count in messages."""

    USED = "used"
    IMPORTED = "imported earlier"
    DUPLICATE = "duplicate"
    UNMATCHED = "without a matching frame"
    METADATA = "with class names, frame lists or metadata"
    FRAME = "with a photo or a copy of a frame"
    PREVIEW = "with an instance mask or a preview"
    NO_ANNOTATIONS = "without a completed annotation"
    UNRECOGNIZED = "in an unrecognized format"
    UNSUPPORTED = "of an unsupported file type"


class EntryStatus(Enum):
    """What became of an entry of a file. The value follows a count in messages."""

    USED = "used"
    UNMATCHED = "without a matching frame"
    NOT_SUBMITTED = "skipped or not submitted in the tool"
    DELETED = "deleted in the tool"
    PART = "nested in another object"
    NO_GEOMETRY = "without a region, such as a tag"


class SkippedEntry(NamedTuple):
    """A frame or shape that a file contains, but that labels no pixel.

    Attributes:
        path: Identifies the entry, as a virtual path below its file.
        status: The reason.
    """

    path: Path
    status: EntryStatus


_Status = TypeVar("_Status", FileStatus, EntryStatus)


@dataclass(frozen=True)
class AnnotationAccount:
    """Everything that was found at the annotation locations.

    Attributes:
        file_statuses: The status of every file, including the members of zip archives.
        entry_statuses: The status of each frame in a multi-frame file, and of each skipped shape.
        shape_counts: The number of used shapes of each class. A mask counts once for each class.
    """

    file_statuses: Mapping[Path, FileStatus] = field(default_factory=dict)
    entry_statuses: Mapping[Path, EntryStatus] = field(default_factory=dict)
    shape_counts: Mapping[str, int] = field(default_factory=dict)

    def count_files(self) -> dict[FileStatus, int]:
        """Count the files of each status that occurs, in the order of `FileStatus`."""
        counts = Counter(self.file_statuses.values())
        return {status: counts[status] for status in FileStatus if counts[status]}

    def count_skipped_entries(self) -> dict[EntryStatus, int]:
        """Count the entries of each status that occurs, except `EntryStatus.USED`."""
        counts = Counter(self.entry_statuses.values())
        del counts[EntryStatus.USED]
        return {status: counts[status] for status in EntryStatus if counts[status]}

    def merge_account(self, other: "AnnotationAccount") -> "AnnotationAccount":
        """Combine two accounts. An input that both contain has the status that is defined first."""
        return AnnotationAccount(
            _merge_statuses(self.file_statuses, other.file_statuses, list(FileStatus)),
            _merge_statuses(self.entry_statuses, other.entry_statuses, list(EntryStatus)),
            dict(Counter(self.shape_counts) + Counter(other.shape_counts)),
        )

    def __str__(self) -> str:
        class_counts = Counter(self.shape_counts).most_common()
        shapes = [f"{count:,} of {escape_text(name)}" for name, count in class_counts]
        if len(shapes) > _MAX_FORMATTED_CLASS_COUNT:
            shapes[_MAX_FORMATTED_CLASS_COUNT:] = [f"... ({len(shapes):,} classes)"]
        sections = {
            "Annotation files": [
                f"{count:,} {status.value}" for status, count in self.count_files().items()
            ],
            "Skipped entries": [
                f"{count:,} {status.value}"
                for status, count in self.count_skipped_entries().items()
            ],
            "Shapes": shapes,
        }
        return " ".join(
            f"{title}: {'; '.join(items)}." for title, items in sections.items() if items
        )


def _merge_statuses(
    first: Mapping[Path, _Status], second: Mapping[Path, _Status], order: list[_Status]
) -> dict[Path, _Status]:
    merged = dict(first)
    for path, status in second.items():
        merged[path] = min(status, merged.get(path, status), key=order.index)
    return merged
