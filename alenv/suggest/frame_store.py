"""The frames of a project: a copy of each one that was offered or annotated, and the exclusions.

Frames are keyed by their content, so they outlive the drive, its file names and the round
directories.
"""

import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, NamedTuple, cast

from msgspec import Meta, Struct
from PIL import Image

from alenv.detection.output_directory import STORE_DIRECTORY, read_struct, write_struct
from alenv.media.exclusion import ExclusionResult, match_exclude_list
from alenv.media.files import to_absolute_path
from alenv.media.frame_index import read_full_size_images
from alenv.media.image_files import ImageFileFrame, ImageFileSource
from alenv.media.images import Geometry, Levels, Size
from alenv.media.scan import FrameEntry, ScanCache
from alenv.media.source import Frame, Timestamp

_INDEX_FILE = "frames.json"
_FORMAT_VERSION = 1

Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]+$")]
FileName = Annotated[str, Meta(pattern=r"^[\w-]+\.\w+$")]


class FrameOrigin(Struct, frozen=True):
    """Where a frame was when it was stored.

    Attributes:
        path: The frame's `Frame.path`.
        file_path: The image or container file.
        timestamp: The position in a container.
        part: The page or stream of the file, as in `FrameEntry.part`.
    """

    path: str
    file_path: str
    timestamp: Timestamp | None = None
    part: str = ""

    @classmethod
    def from_entry(cls, entry: FrameEntry) -> "FrameOrigin":
        """Return the current location of `entry`."""
        frame = entry.frame
        return cls(str(frame.path), str(frame.file_path), frame.timestamp, entry.part)


class StoredFrame(Struct, frozen=True):
    """One frame, whose files are in `frames/<frame id>/`.

    Attributes:
        origin: Its original location.
        file_name: The copy: the image file's own bytes, or an upright PNG of a container's frame.
        size: The full upright (width, height).
        orientation: The original's EXIF orientation.
        levels: The black and white levels of a high-bit-depth copy.
        channel_file_names: The copy of each extra channel, by channel name.
    """

    origin: FrameOrigin
    file_name: FileName
    size: Size
    orientation: int = 1
    levels: Levels | None = None
    channel_file_names: dict[str, FileName] = {}

    @property
    def geometry(self) -> Geometry:
        """The geometry that annotations of the frame are aligned with."""
        return Geometry(self.size, self.orientation)


class _FrameStoreIndex(Struct):
    frames: dict[Digest, StoredFrame] = {}
    exclusions: dict[str, list[Digest]] = {}  # the frames that each line has ever matched


class _OriginalFrame(NamedTuple):
    """The attributes of a `Frame` that the exclude list matches."""

    path: Path
    file_path: Path
    timestamp: Timestamp | None


@dataclass(frozen=True)
class StoreLocation:
    """The directories of a project during a transaction.

    Attributes:
        output_directory: The committed state.
        staging_directory: The files that the transaction has written so far.
    """

    output_directory: Path
    staging_directory: Path

    def find_file(self, *parts: str) -> Path:
        """Return the path of a file in the store: the staged version, or else the committed one."""
        staged_path = self.staging_directory.joinpath(STORE_DIRECTORY, *parts)
        committed_path = self.output_directory.joinpath(STORE_DIRECTORY, *parts)
        return to_absolute_path(staged_path if staged_path.exists() else committed_path)

    def stage_file(self, *parts: str) -> Path:
        """Return the path to which a file of the store is written, after creating its directory."""
        path = self.staging_directory.joinpath(STORE_DIRECTORY, *parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


class FrameStore:
    """The stored frames and exclusions. Changes are staged, and take effect with the commit.

    Args:
        location: The project's directories.

    Raises:
        AlenvError: If the index file is invalid.
    """

    def __init__(self, location: StoreLocation) -> None:
        path = location.find_file(_INDEX_FILE)
        self._location = location
        self._index = _FrameStoreIndex()
        if path.exists():
            self._index = read_struct(path, _FrameStoreIndex, _FORMAT_VERSION)

    @property
    def frames(self) -> Mapping[str, StoredFrame]:
        """The stored frames, by frame id."""
        return self._index.frames

    def add_frames(
        self, entries: Iterable[FrameEntry], origins: Mapping[str, FrameOrigin] | None = None
    ) -> None:
        """Copy the readable frames of `entries` that are not stored yet with all their channels.

        Args:
            entries: The frames.
            origins: The original location, by frame id, of each entry that is itself a copy.
        """
        origins, new_entries = origins or {}, dict[str, FrameEntry]()
        for entry in entries:
            is_stored = self._has_copy(entry.frame_id, entry.frame.channels)
            if entry.thumbnail is not None and not is_stored:
                new_entries.setdefault(entry.frame_id, entry)
        container_entries = []
        for frame_id, entry in new_entries.items():
            if frame_id in origins:
                self._copy_files(entry, origins[frame_id], entry.frame.path.stem)
            elif entry.frame.timestamp is None and not entry.part:
                self._copy_files(entry, FrameOrigin.from_entry(entry), entry.copy_stem)
            else:
                container_entries.append(entry)
        for entry, image in read_full_size_images(container_entries):
            self._save_pixels(entry, image)

    def load_entries(
        self, frame_ids: Collection[str], channel_names: Sequence[str], scan_cache: ScanCache
    ) -> list[FrameEntry]:
        """Create entries from the copies of some frames.

        Args:
            frame_ids: The frames. One without a copy of itself or of a channel is omitted.
            channel_names: The extra channels that each entry must have.
            scan_cache: Earlier scans, which are read and updated.

        Returns:
            Entries in the order of storage. They are marked as duplicates, so that they can be
            labelled but are never offered.
        """
        frames = {
            frame_id: ImageFileFrame(
                self._find_file(frame_id, stored.file_name),
                {
                    name: self._find_file(frame_id, stored.channel_file_names[name])
                    for name in channel_names
                },
                stored.levels,
            )
            for frame_id, stored in self.frames.items()
            if frame_id in frame_ids and self._has_copy(frame_id, channel_names)
        }
        entries = ImageFileSource(list(frames.values())).scan_files(scan_cache)
        return [
            replace(entry, frame_id=frame_id, is_duplicate=True)
            for frame_id, entry in zip(frames, entries)
        ]

    def apply_exclude_list(self, path: Path, entries: Iterable[FrameEntry]) -> ExclusionResult:
        """Match an exclude list. A frame stays excluded until the line that matched it is removed.

        Args:
            path: The exclude list.
            entries: The frames of the current drive. The stored frames are matched too, by their
                original locations.

        Returns:
            The frames that each line matches now, or has matched before.

        Raises:
            AlenvError: If a line is invalid, or has never matched a frame.
        """
        earlier_matches = self._index.exclusions
        stored_entries = [_create_origin_entry(*item) for item in self.frames.items()]
        result = match_exclude_list(path, [*entries, *stored_entries], earlier_matches)
        matches = {
            line: frame_ids.union(earlier_matches.get(line, ()))
            for line, frame_ids in result.frame_ids_by_line.items()
        }
        self._index.exclusions = earlier_matches | {
            line: sorted(frame_ids) for line, frame_ids in matches.items() if frame_ids
        }
        return ExclusionResult(path, matches)

    def stage_index(self) -> None:
        """Write the index into the staging directory."""
        write_struct(self._location.stage_file(_INDEX_FILE), self._index, _FORMAT_VERSION)

    def _copy_files(self, entry: FrameEntry, origin: FrameOrigin, stem: str) -> None:
        frame, frame_id = entry.frame, entry.frame_id
        file_name = stem + frame.file_path.suffix.lower()
        shutil.copyfile(frame.file_path, self._stage_file(frame_id, file_name))
        channel_file_names = {}
        for index, (name, path) in enumerate(frame.channels.items()):
            channel_file_names[name] = f"channel-{index}{path.suffix.lower()}"
            shutil.copyfile(path, self._stage_file(frame_id, channel_file_names[name]))
        orientation = frame.geometry.orientation
        self._index.frames[frame_id] = StoredFrame(
            origin, file_name, entry.size, orientation, frame.levels, channel_file_names
        )

    def _save_pixels(self, entry: FrameEntry, image: Image.Image) -> None:
        frame_id, file_name = entry.frame_id, f"{entry.copy_stem}.png"
        image.save(self._stage_file(frame_id, file_name), compress_level=3)
        channels = entry.frame.read_pixels(entry.size).channels if entry.frame.channels else {}
        channel_file_names = {name: f"channel-{index}.tif" for index, name in enumerate(channels)}
        for name, values in channels.items():
            Image.fromarray(values).save(self._stage_file(frame_id, channel_file_names[name]))
        self._index.frames[frame_id] = StoredFrame(
            FrameOrigin.from_entry(entry),
            file_name,
            entry.size,
            entry.frame.geometry.orientation,
            channel_file_names=channel_file_names,
        )

    def _has_copy(self, frame_id: str, channel_names: Collection[str]) -> bool:
        stored = self.frames.get(frame_id)
        if stored is None or not stored.channel_file_names.keys() >= set(channel_names):
            return False
        file_names = [stored.file_name, *stored.channel_file_names.values()]
        return all(self._find_file(frame_id, file_name).is_file() for file_name in file_names)

    def _find_file(self, frame_id: str, file_name: str) -> Path:
        return self._location.find_file("frames", frame_id, file_name)

    def _stage_file(self, frame_id: str, file_name: str) -> Path:
        return self._location.stage_file("frames", frame_id, file_name)


def _create_origin_entry(frame_id: str, stored: StoredFrame) -> FrameEntry:
    origin = stored.origin
    frame = _OriginalFrame(Path(origin.path), Path(origin.file_path), origin.timestamp)
    return FrameEntry(cast(Frame, frame), frame_id, "", stored.size, None, part=origin.part)
