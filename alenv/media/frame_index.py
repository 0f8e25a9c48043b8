"""The index of all frames in a drive, which may span several sources."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from PIL import Image

from alenv.errors import AlenvError
from alenv.media import screening
from alenv.media.account import InputAccount, find_unused_inputs
from alenv.media.images import Levels, Size, choose_working_size
from alenv.media.levels import resolve_levels
from alenv.media.scan import FrameEntry, ScanCache, ScanOptions, SourceScan
from alenv.media.skipped import SkippedInput, SkipReason
from alenv.media.source import FrameSource, read_frames


@dataclass(frozen=True)
class FrameIndex:
    """The screened frames of a drive.

    Attributes:
        entries: The entries of every source, in order.
        levels: The black and white levels that high-bit-depth frames share, if any.
        scans: The scan of each source.
    """

    entries: list[FrameEntry]
    levels: Levels | None
    scans: Sequence[SourceScan] = ()

    @property
    def usable_entries(self) -> list[FrameEntry]:
        """The entries without a fault, including duplicates."""
        return [entry for entry in self.entries if not entry.fault]

    @property
    def dropped_frame_count(self) -> int:
        """The number of frames that subsampling dropped without an entry."""
        return sum(item.frame_count for scan in self.scans for item in scan.skipped)

    @property
    def working_size(self) -> Size:
        """The commonest working (width, height) of the usable frames, which must exist."""
        return choose_working_size(entry.size for entry in self.usable_entries)

    @cached_property
    def dropped_entries(self) -> list[FrameEntry]:
        """The frames that subsampling dropped, as duplicates without a thumbnail."""
        return [entry for scan in self.scans for entry in scan.list_dropped_entries()]

    def restore_entries(self, frame_ids: Collection[str]) -> list[FrameEntry]:
        """Decode the dropped frames among `frame_ids`, and return their entries with thumbnails."""
        missing_ids = set(frame_ids) - {entry.frame_id for entry in self.entries}
        if not missing_ids:
            return []
        entries = [entry for entry in self.dropped_entries if entry.frame_id in missing_ids]
        pixels = read_frames((entry.frame for entry in entries), screening.THUMBNAIL_SIZE)
        return [
            replace(entry, thumbnail=thumbnail)
            for entry, thumbnail in zip(entries, map(screening.make_thumbnail, pixels))
        ]

    def validate_fps(self, fps: float | None) -> None:
        """Check that a frame rate that the user specified has an effect.

        Raises:
            AlenvError: If `fps` is not None and no frame has a timestamp.
        """
        if fps is not None and all(entry.frame.timestamp is None for entry in self.usable_entries):
            raise AlenvError(
                f"--fps={fps:g} requires a video, but the frames are images without timestamps. "
                "Omit --fps."
            )

    def build_account(
        self,
        location: str,
        is_output: Callable[[Path], bool] | None = None,
        uses_duplicates: bool = False,
    ) -> InputAccount:
        """Account for every file, page, stream and frame of the drive.

        Args:
            location: The directory, file or glob pattern in which the sources were found.
            is_output: Returns True for the files that alenv wrote.
            uses_duplicates: Whether the caller uses the entries that are marked as duplicates.
        """
        skipped_frames = [
            _describe_skipped_entry(entry)
            for entry in self.entries
            if entry.fault or (entry.is_duplicate and not uses_duplicates)
        ]
        frames = [entry.frame for entry in self.entries]
        file_count, unused_inputs = find_unused_inputs(location, frames, is_output)
        skipped_parts = (item for scan in self.scans for item in scan.skipped)
        rescaled = {
            entry.frame.file_path: entry.rescaled_levels
            for entry in reversed(self.entries)
            if entry.rescaled_levels
        }
        return InputAccount(
            file_count,
            len(self.entries) - len(skipped_frames),
            [*skipped_frames, *skipped_parts, *unused_inputs],
            rescaled,
        )


def build_frame_index(
    sources: Sequence[FrameSource], cache: ScanCache, options: ScanOptions
) -> FrameIndex:
    """Scan sources in order, and mark the frames that are exact copies of earlier ones.

    Args:
        sources: The sources of one drive.
        cache: Earlier scans, which the sources read and update.
        options: The scan parameters. If `options.levels` is None, they are estimated from all
            sources together.

    Returns:
        The index.
    """
    if not options.levels:
        samples = [sample for source in sources for sample in source.sample_intensities()]
        options = replace(options, levels=resolve_levels(samples) if samples else None)
    scans = [source.scan_frames(cache, options) for source in sources]
    entries = _mark_exact_copies([entry for scan in scans for entry in scan.entries])
    return FrameIndex(entries, options.levels, scans)


def read_full_size_images(
    entries: Sequence[FrameEntry],
) -> Iterator[tuple[FrameEntry, Image.Image]]:
    """Decode entries at full size, sorted by file and frame number, which is the fastest order.

    Args:
        entries: Entries without a fault, in any order.

    Yields:
        Each entry with its upright RGB image.
    """
    sorted_entries = sorted(entries, key=_get_storage_position)
    for entry, pixels in zip(sorted_entries, read_frames(entry.frame for entry in sorted_entries)):
        yield entry, Image.fromarray(pixels.color)


def _get_storage_position(entry: FrameEntry) -> tuple[Path, str, int]:
    timestamp = entry.frame.timestamp
    return entry.frame.file_path, entry.part, 0 if timestamp is None else timestamp.frame_number


def _describe_skipped_entry(entry: FrameEntry) -> SkippedInput:
    path, fault = entry.frame.file_path, entry.fault or SkipReason.NEAR_DUPLICATE
    if fault in list(SkipReason):
        return SkippedInput(path, SkipReason(fault), entry.part, 1, "", entry.frame.timestamp)
    return SkippedInput(path, SkipReason.UNREADABLE, entry.part, 1, fault)


def _mark_exact_copies(entries: list[FrameEntry]) -> list[FrameEntry]:
    """Among the kept entries that share a frame id, mark all but the first as duplicates."""
    first_entries = {entry.frame_id: entry for entry in reversed(entries) if not entry.is_duplicate}
    return [
        entry
        if entry.fault or first_entries.get(entry.frame_id) is entry
        else replace(entry, is_duplicate=True)
        for entry in entries
    ]
