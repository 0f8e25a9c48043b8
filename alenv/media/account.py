"""The account of the input: each file, page and stream is either used, or skipped for a reason.

Skipped files and pages are the difference between what a location contains and what its frames
refer to, so a reader cannot omit one without it being counted.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from alenv.media import files
from alenv.media.image_files import format_page
from alenv.media.images import Levels
from alenv.media.skipped import SkippedInput, SkipReason
from alenv.media.source import Frame

_TEXT_SUFFIXES = {".csv", ".json", ".md", ".names", ".txt", ".xml", ".yaml", ".yml"}


@dataclass(frozen=True)
class InputAccount:
    """What was found at the location of the frames, and what became of it.

    Attributes:
        file_count: The number of files that were found. Hidden files are not searched.
        used_frame_count: The number of frames that are not skipped.
        skipped: The skipped frames, streams, pages and files.
        rescaled: For each file with frames outside the drive's black and white levels, the levels
            with which the first of those frames is read instead.
    """

    file_count: int
    used_frame_count: int
    skipped: list[SkippedInput]
    rescaled: dict[Path, Levels]

    @property
    def skipped_frame_count(self) -> int:
        """The number of frames that were read and then skipped. An unreadable file counts as 1."""
        return sum(item.frame_count for item in self.skipped)

    @property
    def csv_rows(self) -> list[dict[str, str | int]]:
        """The rows of `skipped.csv`."""
        return [item.csv_columns for item in self.skipped]


def build_input_account(locations: str | Sequence[str], frames: Sequence[Frame]) -> InputAccount:
    """Account for locations whose frames are all used, without screening.

    Args:
        locations: The directories, files or glob patterns that were searched for frames.
        frames: The frames that were found there.
    """
    file_count, skipped = find_unused_inputs(locations, frames)
    rescaled = {
        frame.file_path: frame.rescaled_levels
        for frame in reversed(frames)
        if frame.rescaled_levels
    }
    return InputAccount(file_count, len(frames), skipped, rescaled)


def find_unused_inputs(
    locations: str | Sequence[str],
    frames: Sequence[Frame],
    is_output: Callable[[Path], bool] | None = None,
) -> tuple[int, list[SkippedInput]]:
    """List the files and image pages that no frame refers to.

    Args:
        locations: The directories, files or glob patterns that were searched for frames.
        frames: Every frame that was found there, including faulty ones.
        is_output: Returns True for the files that alenv wrote.

    Returns:
        The number of files at `locations`, and the unused pages and files.
    """
    found_paths = dict.fromkeys(
        path
        for location in files.normalize_locations(locations)
        for path in files.list_location(location)
    )
    used_paths = {
        files.to_absolute_path(path)
        for path in {p for frame in frames for p in (frame.file_path, *frame.channels.values())}
    }
    unused_files = (
        _get_file_category(path, is_output) for path in found_paths if path not in used_paths
    )
    return len(found_paths), [*_iter_unused_pages(frames), *unused_files]


def _iter_unused_pages(frames: Sequence[Frame]) -> Iterator[SkippedInput]:
    used_pages = {(frame.file_path, frame.page) for frame in frames}
    for path, page_count in {frame.file_path: frame.page_count for frame in frames}.items():
        for page in range(page_count):
            if (path, page) not in used_pages:
                yield SkippedInput(path, SkipReason.PREVIEW, format_page(page, page_count))


def _get_file_category(path: Path, is_output: Callable[[Path], bool] | None) -> SkippedInput:
    suffix = path.suffix.lower()
    if not (path.is_file() and os.access(path, os.R_OK)):
        detail = "is a broken link, a special file or not accessible"
        return SkippedInput(path, SkipReason.UNREADABLE, detail=detail)
    if is_output and is_output(path):
        return SkippedInput(path, SkipReason.OUTPUT)
    if suffix in files.IMAGE_SUFFIXES:
        return SkippedInput(path, SkipReason.MASK)
    if suffix in files.BAG_SUFFIXES:
        return SkippedInput(path, SkipReason.ROS_BAG)
    if suffix in _TEXT_SUFFIXES:
        return SkippedInput(path, SkipReason.ANNOTATION)
    return SkippedInput(path, SkipReason.UNSUPPORTED_FORMAT)
