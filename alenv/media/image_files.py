"""The `Frame` and `FrameSource` implementations for image files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from alenv.media import images, screening
from alenv.media import levels as intensity_levels
from alenv.media.files import JPEG_SUFFIXES, UnreadableFileError, hash_container
from alenv.media.images import FramePixels, Geometry, Levels, Size
from alenv.media.scan import (
    CachedFileScan,
    CachedFrameScan,
    FrameEntry,
    ScanCache,
    ScanOptions,
    SourceScan,
    compute_scan_key,
)
from alenv.utils.files import hash_file, hash_json
from alenv.utils.parallel import map_parallel

_MAX_BASELINE_FRAME_COUNT = 500  # evenly spaced frames on which the baseline band is estimated
_MAX_LEVELS_FRAME_COUNT = 200  # evenly spaced frames on which the levels are estimated


@dataclass(frozen=True)
class ImageFileFrame:
    """A `Frame` that is one page of an image file, and the same page of each extra channel's file.

    Attributes:
        file_path: The image file.
        channels: Thermal, depth or other grayscale images of the same view, by channel name.
        levels: The black and white levels of the drive, if the image has raw intensities.
        page: The zero-based index of the page, or of the frame of an animation.
        page_count: The number of pages in the file.
    """

    file_path: Path
    channels: Mapping[str, Path] = field(default_factory=dict)
    levels: Levels | None = None
    page: int = 0
    page_count: int = 1

    @property
    def path(self) -> Path:
        """`file_path`, or for a later page a virtual path such as `stack.tif/stack_000001.png`."""
        if not self.page:
            return self.file_path
        return self.file_path / f"{self.file_path.stem}_{self.page:06}.png"

    @property
    def timestamp(self) -> None:
        """Always None."""
        return None

    @property
    def source(self) -> "ImageFileSource":
        """A source that contains only this frame."""
        return ImageFileSource([self])

    @cached_property
    def rescaled_levels(self) -> Levels | None:
        """The frame's own levels, if those of the drive would clip much of it."""
        if not self.levels:
            return None
        values = images.read_raw_values(self.file_path, self.page)
        fitted_levels = intensity_levels.fit_frame_levels(values, self.levels)
        return None if fitted_levels == self.levels else fitted_levels

    @cached_property
    def pixel_digests(self) -> list[str]:
        """The digests of the page, of each channel file and of the levels, in that order."""
        hash_content = hash_container if self.page_count > 1 else hash_file
        image_digest = hash_content(self.file_path)
        levels = self.rescaled_levels or self.levels
        return [
            hash_json([image_digest, self.page]) if self.page else image_digest,
            *map(hash_content, self.channels.values()),
            *([hash_json(list(map(float, levels)))] if levels else []),
        ]

    @cached_property
    def identity(self) -> str:
        """The feature cache key. For a plain image, it is the digest of the file."""
        image_digest, *other_digests = self.pixel_digests
        if not other_digests:
            return image_digest
        return hash_json([image_digest, other_digests, list(self.channels)])

    @cached_property
    def geometry(self) -> Geometry:
        """The full upright size and the EXIF orientation."""
        with images.open_image(self.file_path, self.page) as image:
            return images.get_geometry(image)

    def read_pixels(self, size: Size) -> FramePixels:
        """Decode the image and its channels upright, at `size` as (width, height).

        Raises:
            UnreadableFileError: If one of the files cannot be decoded.
        """
        channels = {
            name: images.read_channel(path, size, self.page) for name, path in self.channels.items()
        }
        levels = self.rescaled_levels or self.levels
        return FramePixels(images.read_rgb_image(self.file_path, size, levels, self.page), channels)

    def is_upright_jpeg(self) -> bool:
        """Return True if the file's content is a JPEG that needs no rotation."""
        with images.open_image(self.file_path) as image:
            return image.format == "JPEG" and images.get_geometry(image).orientation == 1


@dataclass(frozen=True)
class ImageFileSource:
    """A `FrameSource` over a sequence of image files.

    Attributes:
        frames: The frames, in recording order.
    """

    frames: Sequence[ImageFileFrame]
    supports_random_access: ClassVar[bool] = True

    def sample_intensities(self) -> list[np.ndarray]:
        """Sample up to 200 evenly spaced frames that have levels. See `FrameSource`."""
        return _sample_frames([frame for frame in self.frames if frame.levels])

    def scan_frames(self, cache: ScanCache, options: ScanOptions) -> SourceScan:
        """Screen the sequence for faults and near-duplicates. See `FrameSource.scan_frames`.

        Every frame gets an entry. `options.fps` does not apply, since images have no timestamps.
        """
        frames = self.frames
        if options.levels and any(frame.levels not in (None, options.levels) for frame in frames):
            levels = intensity_levels.resolve_levels(self.sample_intensities(), options.levels)
            frames = [replace(frame, levels=frame.levels and levels) for frame in frames]
        entries = ImageFileSource(frames).scan_files(cache, options.levels)
        return SourceScan(_mark_screened_entries(entries, options))

    def scan_files(self, cache: ScanCache, drive_levels: Levels | None = None) -> list[FrameEntry]:
        """Return one unscreened entry for each frame: only unreadable ones have a fault.

        Args:
            cache: Earlier scans. Frames that it lacks are scanned in parallel and added.
            drive_levels: The shared levels. A frame with others is reported as rescaled.
        """
        keys = [
            compute_scan_key(
                [frame.file_path, *frame.channels.values()], [frame.levels, frame.page]
            )
            for frame in self.frames
        ]
        uncached = {key: frame for key, frame in zip(keys, self.frames) if key not in cache}
        scans = map_parallel(
            _scan_image, list(uncached.values()), "Screening frames", batch_size=32
        )
        for key, scan in zip(uncached, list(scans)):
            cache[key] = scan
        return [
            _make_entry(frame, cache[key], drive_levels) for frame, key in zip(self.frames, keys)
        ]

    def read_batch(
        self, frames: Sequence[ImageFileFrame], size: Size | None = None
    ) -> Iterator[FramePixels]:
        """Decode `frames` one at a time. See `FrameSource.read_batch`."""
        return (frame.read_pixels(size or frame.geometry.size) for frame in frames)


def create_image_frames(
    paths: Sequence[Path],
    channel_paths: Sequence[Mapping[str, Path]] | None = None,
    levels: Levels | None = None,
) -> list[ImageFileFrame]:
    """Create a frame for each page of each file, with shared levels for those that need them.

    Args:
        paths: The image files. An unreadable one becomes a frame that raises when it is read.
        channel_paths: For each of `paths`, the file of each extra channel.
        levels: The levels of an earlier drive, which are kept if they fit these frames.

    Returns:
        The frames, in the order of `paths`.
    """
    frames: list[ImageFileFrame] = []
    gray_indices, color_indices = [], []
    for path, channels in zip(paths, channel_paths or [{}] * len(paths), strict=True):
        is_jpeg = path.suffix.lower() in JPEG_SUFFIXES  # the common case needs no header
        pages = [images.PageInfo()] if is_jpeg else images.list_pages(path)
        for page, info in enumerate(pages):
            if info.is_preview:
                continue
            if info.is_high_bit_depth:
                gray_indices.append(len(frames))
            elif info.is_16_bit_color:
                color_indices.append(len(frames))
            frames.append(ImageFileFrame(path, channels, None, page, len(pages)))
    if intensity_levels.is_full_range(_sample_frames([frames[i] for i in color_indices])):
        color_indices = []
    raw_indices = sorted(gray_indices + color_indices)
    samples = _sample_frames([frames[index] for index in raw_indices])
    levels = intensity_levels.resolve_levels(samples, levels)
    for index in raw_indices:
        frames[index] = replace(frames[index], levels=levels)
    return frames


def format_page(page: int, page_count: int) -> str:
    """Return the name of the zero-based `page` within its file; empty if it is the only one."""
    return f"page {page}" if page_count > 1 else ""


def _sample_frames(frames: Sequence[ImageFileFrame]) -> list[np.ndarray]:
    samples = []
    for frame in intensity_levels.sample_evenly(frames, _MAX_LEVELS_FRAME_COUNT):
        with suppress(UnreadableFileError):  # it is reported when the frame is read
            values = images.read_raw_values(frame.file_path, frame.page)
            samples.append(intensity_levels.sample_intensities(values))
    return samples


def _scan_image(frame: ImageFileFrame) -> CachedFileScan:
    try:
        thumbnail = screening.make_thumbnail(frame.read_pixels(screening.THUMBNAIL_SIZE))
        frame_scan = CachedFrameScan(
            size=frame.geometry.size,
            thumbnail_bytes=thumbnail.tobytes(),
            levels=frame.rescaled_levels or frame.levels,
        )
        return CachedFileScan(frame.pixel_digests[0], [frame_scan], frame.identity)
    except UnreadableFileError as error:
        return CachedFileScan.from_error(frame.file_path, error)


def _make_entry(
    frame: ImageFileFrame, file_scan: CachedFileScan, drive_levels: Levels | None
) -> FrameEntry:
    part = format_page(frame.page, frame.page_count)
    return file_scan.frames[0].create_entry(
        frame, file_scan.file_digest, file_scan.cache_key, part, drive_levels or frame.levels
    )


def _mark_screened_entries(entries: list[FrameEntry], options: ScanOptions) -> list[FrameEntry]:
    """Set the faults that the thumbnails show, and mark consecutive near-duplicates."""
    thumbnails = [entry.thumbnail for entry in entries if entry.thumbnail is not None]
    stride = 1 + len(thumbnails) // _MAX_BASELINE_FRAME_COUNT
    screener, screened_entries = options.create_screener(thumbnails[::stride]), []
    for entry in entries:
        reason = None if entry.thumbnail is None else screener.check_frame(entry.thumbnail)
        if reason in screening.REDUNDANCY_REASONS:
            screened_entries.append(replace(entry, is_duplicate=True))
        else:
            screened_entries.append(replace(entry, fault=reason.value) if reason else entry)
    return screened_entries
