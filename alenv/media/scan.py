"""The inputs and results of `FrameSource.scan_frames`, and the cache that avoids rescanning."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from alenv.media import screening
from alenv.media.files import UnreadableFileError
from alenv.media.images import Levels, Size
from alenv.media.skipped import SkippedInput, format_frame_name, get_location_columns
from alenv.media.source import Frame
from alenv.utils.files import hash_json

ID_TAG_LENGTH = 8  # characters of a frame id that end the file name of the frame's copy
_CACHE_FORMAT = 3


@dataclass(frozen=True)
class ScanOptions:
    """The parameters of a scan.

    Attributes:
        min_change: The difference, in gray levels, below which a frame is a near-duplicate.
        fps: The maximum number of frames kept per second of a timestamped source.
        levels: The black and white levels of high-bit-depth frames, or None to estimate them.
        detects_faults: Whether black, blank and half-decoded frames are faults.
    """

    min_change: float = screening.DEFAULT_MIN_CHANGE
    fps: float = screening.DEFAULT_FPS
    levels: Levels | None = None
    detects_faults: bool = True

    def create_screener(self, thumbnails: Iterable[np.ndarray]) -> screening.FrameScreener:
        """Create the screener of a sequence of frames, given a sample of their `thumbnails`."""
        baseline_row_count = None
        if self.detects_faults:
            baseline_row_count = screening.estimate_baseline_filled_rows(thumbnails)
        return screening.FrameScreener(self.min_change, self.fps, baseline_row_count)


@dataclass(frozen=True, eq=False)
class FrameEntry:
    """A frame and the result of screening it. Entries compare and hash by object identity.

    Attributes:
        frame: The frame.
        frame_id: A content digest that does not depend on the file's name or directory.
        cache_key: `frame.identity`, stored so that the file need not be hashed again.
        size: The full upright (width, height).
        thumbnail: [48, 64, layers] uint8, or None for a faulty or dropped frame.
        fault: The reason that the frame is unusable, or an empty string.
        is_duplicate: True for a copy of another frame, or a near-duplicate of the last one kept.
        part: The page or stream, such as `page 2`, or empty for the file's main content.
        rescaled_levels: The frame's black and white levels, if they are not the drive's.
    """

    frame: Frame
    frame_id: str
    cache_key: str
    size: Size
    thumbnail: np.ndarray | None
    fault: str = ""
    is_duplicate: bool = False
    part: str = ""
    rescaled_levels: Levels | None = None

    @property
    def display_name(self) -> str:
        """The file path, followed by the part and the time if there are any."""
        return format_frame_name(self.frame.file_path, self.part, self.frame.timestamp)

    @property
    def copy_stem(self) -> str:
        """A unique file stem that identifies the frame, in characters that uploads preserve."""
        ascii_stem = unicodedata.normalize("NFKD", self.frame.path.stem).encode("ascii", "ignore")
        safe_stem = re.sub(r"[^\w-]+", "_", ascii_stem.decode())[-60:].strip("_-")
        return f"{safe_stem or 'frame'}-{self.frame_id[:ID_TAG_LENGTH]}"

    @property
    def csv_columns(self) -> dict[str, str | int]:
        """The `frame`, `part`, `seconds` and `number` columns that locate the frame."""
        return get_location_columns(self.frame.file_path, self.part, self.frame.timestamp)


@dataclass(frozen=True)
class SourceScan:
    """The result of scanning one source.

    Attributes:
        entries: The frames in source order, including the faulty ones.
        skipped: Everything else in the source: other streams, and counts of dropped frames.
        list_dropped_entries: Creates the entries of the frames that subsampling dropped. A long
            video has many, and most callers need none.
    """

    entries: list[FrameEntry]
    skipped: list[SkippedInput] = field(default_factory=list)
    list_dropped_entries: Callable[[], list[FrameEntry]] = list


class CachedFrameScan(Struct, array_like=True):
    """The cached form of one frame. Fields are stored by position.

    Attributes:
        fault: The reason that the frame is unusable, or an empty string.
        size: The full upright (width, height).
        thumbnail_bytes: The raw thumbnail, or empty.
        frame_number: The index of the frame in its container.
        seconds: The time since the start of the container.
        pts: The presentation timestamp to seek to, or None if seeking is unreliable.
        key_frame_number: The index of the key frame from which the frame can be decoded.
        levels: The black and white levels with which the frame is read, if any.
        geometry_tag: A description of any mirroring or stretching for display.
        is_tone_mapped: True if the frame has a high dynamic range.
        skip_reason: The reason for which subsampling dropped the frame, or an empty string.
    """

    fault: str = ""
    size: Size = (0, 0)
    thumbnail_bytes: bytes = b""
    frame_number: int = 0
    seconds: float = 0.0
    pts: int | None = None
    key_frame_number: int = 0
    levels: Levels | None = None
    geometry_tag: str = ""
    is_tone_mapped: bool = False
    skip_reason: str = ""

    @property
    def thumbnail(self) -> np.ndarray | None:
        """The thumbnail as a read-only [48, 64, layers] uint8 array, or None."""
        if not self.thumbnail_bytes:
            return None
        width, height = screening.THUMBNAIL_SIZE
        return np.frombuffer(self.thumbnail_bytes, np.uint8).reshape(height, width, -1)

    def create_entry(
        self, frame: Frame, frame_id: str, cache_key: str, part: str, drive_levels: Levels | None
    ) -> FrameEntry:
        """Create the entry of `frame`. It counts as rescaled unless it uses `drive_levels`."""
        return FrameEntry(
            frame,
            frame_id,
            cache_key,
            self.size,
            self.thumbnail,
            str(self.fault),
            is_duplicate=bool(self.skip_reason),
            part=part,
            rescaled_levels=None if self.levels == drive_levels else self.levels,
        )


class CachedFileScan(Struct, array_like=True):
    """The cached form of one image page or video stream. Fields are stored by position.

    Attributes:
        file_digest: The digest of the file's content, or of its path if it is unreadable.
        frames: The frames that were kept and those with a fault.
        cache_key: The feature cache key of a single image.
        dropped: The frames that subsampling dropped.
    """

    file_digest: str
    frames: list[CachedFrameScan]
    cache_key: str = ""
    dropped: list[CachedFrameScan] = []

    @classmethod
    def from_error(cls, path: Path, error: UnreadableFileError) -> "CachedFileScan":
        """Describe the file at `path` as one frame whose fault is the reason of `error`."""
        # The failing file is named only if it is another one, such as a channel of the frame.
        fault = error.reason if error.path == path else f"{error.path} {error.reason}"
        # MessagePack cannot store the surrogate escapes of a file name that is not UTF-8.
        fault = fault.replace(f" {str(path)!r}", "").encode(errors="backslashreplace").decode()
        return cls(hash_json(str(path)), [CachedFrameScan(fault)])


class ScanCache:
    """File scans by the key from `compute_scan_key`, optionally persisted as MessagePack.

    Args:
        path: The cache file, or None to persist nothing. A corrupt file counts as empty.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._stored_scans: dict[str, CachedFileScan] = {}
        self._used_scans: dict[str, CachedFileScan] = {}
        if path and path.is_file():
            with suppress(msgspec.DecodeError):
                self._stored_scans = msgspec.msgpack.decode(
                    path.read_bytes(), type=dict[str, CachedFileScan]
                )

    def __contains__(self, key: str) -> bool:
        return key in self._used_scans or key in self._stored_scans

    def __getitem__(self, key: str) -> CachedFileScan:
        if key not in self._used_scans:
            self._used_scans[key] = self._stored_scans[key]
        return self._used_scans[key]

    def __setitem__(self, key: str, scan: CachedFileScan) -> None:
        self._used_scans[key] = scan

    def save_scans(self) -> None:
        """Write the scans that were read or set, if they differ from the file's. Drop the rest."""
        if self._path and self._used_scans.keys() != self._stored_scans.keys():
            self._path.parent.mkdir(exist_ok=True)
            self._path.write_bytes(msgspec.msgpack.encode(self._used_scans))


def compute_scan_key(paths: Sequence[Path], parameters: object) -> str:
    """Compute a `ScanCache` key from file metadata, without reading the files.

    Args:
        paths: The files that the scan reads. Each contributes its path, size, mtime and ctime.
        parameters: Any other JSON-serializable input of the scan.
    """
    file_states = [
        (str(path), (status := path.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns)
        for path in paths
    ]
    return hash_json([_CACHE_FORMAT, file_states, parameters])
