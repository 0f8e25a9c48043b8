"""The `Frame` and `FrameSource` implementations for video files."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from alenv.media import images, screening
from alenv.media.files import UnreadableFileError, hash_container
from alenv.media.images import FramePixels, Geometry, Levels, Size
from alenv.media.levels import resolve_levels
from alenv.media.scan import (
    CachedFileScan,
    CachedFrameScan,
    FrameEntry,
    ScanCache,
    ScanOptions,
    SourceScan,
    compute_scan_key,
)
from alenv.media.skipped import SkippedInput, SkipReason
from alenv.media.source import Timestamp
from alenv.media.timeline import count_inversions
from alenv.media.video_decoding import FramePreview, VideoStream, decode_stream, list_streams
from alenv.media.video_display import DisplayTransform
from alenv.utils.files import hash_json
from alenv.utils.parallel import track_progress

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".wmv", ".flv"}
VIDEO_SUFFIXES |= {".ts", ".mts", ".m2ts", ".3gp", ".asf", ".mxf", ".ogv", ".vob", ".y4m"}
VIDEO_SUFFIXES |= {".264", ".h264", ".265", ".h265", ".hevc", ".m2v", ".mjpeg", ".mjpg"}

_BASELINE_FRAME_COUNT = 61  # initial frames on which the baseline band is estimated


@dataclass(frozen=True)
class VideoFrame:
    """A `Frame` of a video file.

    Attributes:
        stream: The file and the stream.
        file_digest: The digest of the video file.
        timestamp: The time and index of the frame.
        pts: The presentation timestamp to seek to, or None if seeking is unreliable.
        size: The displayed (width, height).
        levels: The black and white levels, if the frame has raw intensities.
        key_frame_number: The index of the key frame from which the frame can be decoded.
        geometry_tag: `DisplayTransform.geometry_tag`.
        is_tone_mapped: True if the frame has a high dynamic range.
    """

    stream: VideoStream
    file_digest: str
    timestamp: Timestamp
    pts: int | None
    size: Size
    levels: Levels | None = None
    key_frame_number: int = 0
    geometry_tag: str = ""
    is_tone_mapped: bool = False

    @property
    def file_path(self) -> Path:
        """The video file."""
        return self.stream.path

    @property
    def path(self) -> Path:
        """A virtual path such as `drive.mp4/drive_000120.png` or `.../drive_stream1_000120.png`."""
        names = (self.file_path.stem, self.stream.part.replace(" ", ""))
        stem = "_".join(filter(None, names))
        return self.file_path / f"{stem}_{self.timestamp.frame_number:06}.png"

    @property
    def frame_id(self) -> str:
        """A digest of the content and its geometry, to which annotations are bound."""
        tags = filter(None, (self.stream.part, self.geometry_tag))
        return hash_json([self.file_digest, self.timestamp.frame_number, *tags])

    @property
    def identity(self) -> str:
        """The feature cache key."""
        tags = filter(None, (self.stream.part, self.geometry_tag, "hdr" * self.is_tone_mapped))
        return hash_json([self.file_digest, self.timestamp.frame_number, self.levels, *tags])

    @property
    def pixel_digests(self) -> list[str]:
        """Only `identity`, which covers every input of the pixels."""
        return [self.identity]

    @property
    def geometry(self) -> Geometry:
        """The displayed size, with orientation 1 because decoding applies the display matrix."""
        return Geometry(self.size, 1)

    @property
    def channels(self) -> Mapping[str, Path]:
        """Always empty."""
        return {}

    @property
    def source(self) -> "VideoSource":
        """The source for `file_path`."""
        return VideoSource(self.file_path)

    def read_pixels(self, size: Size) -> FramePixels:
        """Decode the frame at `size`. For many frames, `VideoSource.read_batch` is much faster."""
        (pixels,) = self.source.read_batch([self], size)
        return pixels

    # A video has no pages, and its levels are chosen for a whole stream.
    page, page_count, rescaled_levels = 0, 1, None

    def is_upright_jpeg(self) -> bool:
        """Return False, because the frame has no image file."""
        return False


@dataclass(frozen=True)
class VideoSource:
    """A `FrameSource` over every video stream of one file.

    Attributes:
        path: The video file.
    """

    path: Path
    supports_random_access: ClassVar[bool] = False

    def sample_intensities(self) -> list[np.ndarray]:
        """Return one sample for each stream that needs levels. See `FrameSource`."""
        samples = []
        with suppress(UnreadableFileError):  # `scan_frames` reports it
            for stream in list_streams(self.path)[0]:
                samples.append(stream.sample_intensities())
        return [sample for sample in samples if sample is not None]

    def scan_frames(self, cache: ScanCache, options: ScanOptions) -> SourceScan:
        """Decode each stream once and subsample it. See `FrameSource.scan_frames`.

        Only the frames that are kept and those with a fault get an entry.
        """
        try:
            streams, skipped = list_streams(self.path)
        except UnreadableFileError as error:
            file_scan = CachedFileScan.from_error(self.path, error)
            return SourceScan(_make_entries(VideoStream(self.path), file_scan, file_scan.frames))
        scans = {stream: _load_stream_scan(stream, cache, options) for stream in streams}
        entries = []
        for stream, scan in scans.items():
            entries += _make_entries(stream, scan, scan.frames, options.levels)
            skipped += [
                SkippedInput(self.path, SkipReason(reason), stream.part, count)
                for reason, count in Counter(frame.skip_reason for frame in scan.dropped).items()
            ]

        def list_dropped_entries() -> list[FrameEntry]:
            return [
                entry
                for stream, scan in scans.items()
                for entry in _make_entries(stream, scan, scan.dropped, options.levels)
            ]

        return SourceScan(entries, skipped, list_dropped_entries)

    def read_batch(
        self, frames: Sequence[VideoFrame], size: Size | None = None
    ) -> Iterator[FramePixels]:
        """Decode `frames`, in one pass if they are in order. See `FrameSource.read_batch`."""
        for run in _split_into_ascending_runs(frames):
            for color in _decode_frames(run):
                if size is None:
                    yield FramePixels(color)
                else:
                    yield FramePixels(np.asarray(images.resize_image(Image.fromarray(color), size)))


def _load_stream_scan(
    stream: VideoStream, cache: ScanCache, options: ScanOptions
) -> CachedFileScan:
    try:
        levels = options.levels if stream.has_raw_format() else None
        parameters = [stream.index, options.min_change, options.fps, options.detects_faults, levels]
        key = compute_scan_key([stream.path], parameters)
        if key not in cache:
            cache[key] = _scan_stream(stream, options)
    except UnreadableFileError as error:
        return CachedFileScan.from_error(stream.path, error)
    return cache[key]


def _scan_stream(stream: VideoStream, options: ScanOptions) -> CachedFileScan:
    sample = stream.sample_intensities()
    levels = None if sample is None else resolve_levels([sample], options.levels)
    screener = options.create_screener(
        preview.thumbnail
        for preview in islice(stream.iter_previews(levels), _BASELINE_FRAME_COUNT)
        if preview.thumbnail is not None
    )
    file_scan, pts_values = CachedFileScan(hash_container(stream.path), []), []
    for preview in track_progress(stream.iter_previews(levels), f"Screening {stream.path.name}"):
        scan = _summarize_preview(preview)
        reason: SkipReason | None = SkipReason.DAMAGED
        if preview.thumbnail is not None:
            pts_values.append(preview.pts)
            reason = screener.check_frame(preview.thumbnail, preview.timestamp.seconds)
            scan.thumbnail_bytes = b"" if reason else preview.thumbnail.tobytes()
        if reason in screening.REDUNDANCY_REASONS:
            scan.skip_reason = reason
            file_scan.dropped.append(scan)
        else:
            scan.fault = reason or ""
            file_scan.frames.append(scan)
    if count_inversions(pts_values):  # in concatenated recordings, two frames can share a pts
        for scan in (*file_scan.frames, *file_scan.dropped):
            scan.pts = None
    file_scan.frames = file_scan.frames or [CachedFrameScan("contains no frames")]
    return file_scan


def _summarize_preview(preview: FramePreview) -> CachedFrameScan:
    seconds, frame_number = preview.timestamp
    scan = CachedFrameScan(
        frame_number=frame_number,
        seconds=seconds,
        pts=preview.pts,
        key_frame_number=preview.key_frame_number,
        levels=preview.levels,
    )
    if transform := preview.transform:
        scan.size, scan.geometry_tag = transform.size, transform.geometry_tag
        scan.is_tone_mapped = transform.is_tone_mapped
    return scan


def _make_entries(
    stream: VideoStream,
    file_scan: CachedFileScan,
    scans: Sequence[CachedFrameScan],
    drive_levels: Levels | None = None,
) -> list[FrameEntry]:
    entries = []
    for scan in scans:
        frame = VideoFrame(
            stream,
            file_scan.file_digest,
            Timestamp(scan.seconds, scan.frame_number),
            scan.pts,
            scan.size,
            scan.levels,
            scan.key_frame_number,
            scan.geometry_tag,
            scan.is_tone_mapped,
        )
        entries.append(
            scan.create_entry(frame, frame.frame_id, frame.identity, stream.part, drive_levels)
        )
    return entries


def _split_into_ascending_runs(frames: Sequence[VideoFrame]) -> list[list[VideoFrame]]:
    """Split wherever one decoder, which only moves forward in one stream, cannot continue."""
    runs: list[list[VideoFrame]] = []
    for frame in frames:
        if (
            not runs
            or frame.stream != runs[-1][-1].stream
            or frame.timestamp.frame_number <= runs[-1][-1].timestamp.frame_number
        ):
            runs.append([])
        runs[-1].append(frame)
    return runs


def _decode_frames(frames: Sequence[VideoFrame]) -> Iterator[np.ndarray]:
    """Yield the displayed [height, width, 3] uint8 image of each frame of an ascending run."""
    video_stream, decoded_count = frames[0].stream, 0
    # Some containers have no pts, and some seek past the target.
    for find_av_frames in (_find_by_pts, _find_by_frame_number):
        with video_stream.open_stream() as stream:
            for av_frame in find_av_frames(stream, frames[decoded_count:]):
                transform = DisplayTransform.from_frame(stream, av_frame)
                yield transform.convert_frame(av_frame, frames[decoded_count].levels)
                decoded_count += 1
        if decoded_count == len(frames):
            return
    reason = f"no longer contains frame {frames[decoded_count].timestamp.frame_number}"
    raise UnreadableFileError(video_stream.path, reason, "Run the command again to rescan it.")


def _find_by_pts(stream: Any, frames: Sequence[VideoFrame]) -> Iterator[Any]:
    """Yield PyAV frames by seeking, and stop at the first of `frames` that seeking misses."""
    decoded_frames, current_frame_number = decode_stream(stream), 0
    for frame in frames:
        if frame.pts is None:
            return
        if frame.key_frame_number > current_frame_number + 1:
            stream.container.seek(frame.pts, stream=stream)
            decoded_frames = decode_stream(stream)
        candidates = (
            decoded
            for decoded in decoded_frames
            if decoded is not None and decoded.pts is not None and decoded.pts >= frame.pts
        )
        av_frame = next(candidates, None)
        if av_frame is None or av_frame.pts != frame.pts or av_frame.is_corrupt:
            return
        current_frame_number = frame.timestamp.frame_number
        yield av_frame


def _find_by_frame_number(stream: Any, frames: Sequence[VideoFrame]) -> Iterator[Any]:
    """Yield PyAV frames by counting from the start, and stop at the first that is missing."""
    decoded_frames = enumerate(decode_stream(stream))
    for frame in frames:
        frame_number = frame.timestamp.frame_number
        candidates = (decoded for index, decoded in decoded_frames if index == frame_number)
        if (av_frame := next(candidates, None)) is None:
            return
        yield av_frame
