"""Opening and sequential decoding of the streams of a video file, with PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from alenv.media import levels as intensity_levels
from alenv.media.files import UnreadableFileError
from alenv.media.images import Levels
from alenv.media.screening import THUMBNAIL_SIZE
from alenv.media.skipped import SkippedInput, SkipReason
from alenv.media.source import Timestamp
from alenv.media.timeline import Timeline, count_inversions
from alenv.media.video_display import DisplayTransform, get_raw_format

_LEVELS_FRAME_STRIDE = 30  # the levels are estimated on one frame in this many
_CLOCK_FRAME_COUNT = 16  # initial frames that show whether presentation timestamps are in order
_DEFAULT_FRAME_RATE = 25  # frames per second, for a stream that reports none


@dataclass(frozen=True)
class FramePreview:
    """The metadata and thumbnail of one frame, from a sequential pass over a video.

    Attributes:
        timestamp: The time and index of the frame.
        pts: The presentation timestamp, or None if the frame has none or is corrupt.
        transform: How the frame is displayed, or None if it is corrupt.
        thumbnail: [48, 64, 3] uint8 as displayed, or None if the frame is corrupt.
        key_frame_number: The index of the key frame from which the frame can be decoded.
        levels: The black and white levels of this frame, if it has raw intensities.
    """

    timestamp: Timestamp
    pts: int | None = None
    transform: DisplayTransform | None = None
    thumbnail: np.ndarray | None = None
    key_frame_number: int = 0
    levels: Levels | None = None


@dataclass(frozen=True)
class VideoStream:
    """One video stream of a file.

    Attributes:
        path: The video file.
        index: The index of the stream in the file, or None for the one that a player selects.
    """

    path: Path
    index: int | None = None

    @property
    def part(self) -> str:
        """The name of the stream within its file. The default stream has none."""
        return "" if self.index is None else f"stream {self.index}"

    @contextmanager
    def open_stream(self) -> Iterator[Any]:
        """Open the PyAV stream.

        Raises:
            UnreadableFileError: If it has no decoder, or FFmpeg fails inside the `with` block.
        """
        with _open_container(self.path) as container:
            streams = container.streams
            stream = streams.best("video") if self.index is None else streams[self.index]
            if stream is None or stream.codec_context is None:
                reason = "contains no decodable video stream"
                raise UnreadableFileError(self.path, reason, "Convert it to MP4.")
            stream.codec_context.thread_count = 1  # threaded decoders report less corruption
            yield stream

    def has_raw_format(self) -> bool:
        """Return True if the pixel format can hold raw intensities."""
        with self.open_stream() as stream:
            return get_raw_format(stream.codec_context.format) is not None

    def sample_intensities(self) -> np.ndarray | None:
        """Return a sample of the raw intensities, or None if the stream needs no levels."""
        with self.open_stream() as stream:
            raw_format = get_raw_format(stream.codec_context.format)
            if raw_format is None:
                return None
            frames = islice(filter(None, decode_stream(stream)), 0, None, _LEVELS_FRAME_STRIDE)
            arrays = (frame.to_ndarray(format=raw_format) for frame in frames)
            samples = list(map(intensity_levels.sample_intensities, arrays))
        if raw_format == "rgb48le" and intensity_levels.is_full_range(samples):
            return None
        return np.concatenate([np.empty(0, np.uint16), *samples])

    def iter_previews(self, levels: Levels | None = None) -> Iterator[FramePreview]:
        """Decode every frame at thumbnail size.

        A frame is predicted from earlier ones, so corruption persists until the next key frame.

        Args:
            levels: The black and white levels, if the stream has raw intensities.

        Yields:
            One preview for each frame, in order.

        Raises:
            UnreadableFileError: If the stream cannot be decoded.
        """
        uses_dts = self._has_unordered_pts()
        with self.open_stream() as stream:
            timeline = _create_timeline(stream, uses_dts)
            is_corrupt, key_frame_number = False, 0
            for frame_number, frame in enumerate(decode_stream(stream)):
                if frame is None:
                    is_corrupt = True
                    yield FramePreview(Timestamp(timeline.seconds, frame_number))
                    continue
                ticks = frame.dts if uses_dts else frame.pts
                seconds = None if ticks is None else float(ticks * stream.time_base)
                timestamp = Timestamp(timeline.add_frame(seconds), frame_number)
                is_corrupt = frame.is_corrupt or (is_corrupt and not frame.key_frame)
                if is_corrupt:
                    yield FramePreview(timestamp)
                    continue
                key_frame_number = frame_number if frame.key_frame else key_frame_number
                frame_levels = levels and intensity_levels.fit_frame_levels(
                    frame.to_ndarray(format=get_raw_format(frame.format) or "gray16le"), levels
                )
                transform = DisplayTransform.from_frame(stream, frame)
                thumbnail = transform.convert_frame(frame, frame_levels, THUMBNAIL_SIZE)
                yield FramePreview(
                    timestamp, frame.pts, transform, thumbnail, key_frame_number, frame_levels
                )

    def _has_unordered_pts(self) -> bool:
        """Return True if decoding timestamps are the better clock.

        AVI stores no presentation timestamps. With B-frames, those that FFmpeg assigns to the
        packets come out of the decoder permuted.
        """
        with self.open_stream() as stream:
            frames = islice(filter(None, decode_stream(stream)), _CLOCK_FRAME_COUNT)
            clocks = [(frame.pts, frame.dts) for frame in frames]
        # The frames that a decoder flushes at the end have no decoding timestamp.
        dts_values = [dts for _, dts in clocks if dts is not None]
        pts_inversion_count = count_inversions([pts for pts, _ in clocks])
        return bool(dts_values) and count_inversions(dts_values) < pts_inversion_count


def list_streams(path: Path) -> tuple[list[VideoStream], list[SkippedInput]]:
    """Divide the streams of a file into those with frames, the default one first, and the rest.

    Raises:
        UnreadableFileError: If the file cannot be opened, or has no video stream.
    """
    indices, skipped = [], []
    with _open_container(path) as container:
        default_stream = container.streams.best("video")
        default_index = None if default_stream is None else default_stream.index
        for stream in container.streams:
            part = VideoStream(path, stream.index).part
            if stream.type != "video":
                skipped.append(SkippedInput(path, SkipReason.NON_VIDEO_STREAM, part))
            elif stream.disposition & av.stream.Disposition.attached_pic:
                skipped.append(SkippedInput(path, SkipReason.PREVIEW, part))
            else:
                indices.append(stream.index)
    if not indices:
        raise UnreadableFileError(path, "contains no video stream", "Replace or remove it.")
    indices.sort(key=lambda index: index != default_index)
    streams = [VideoStream(path, None if index == default_index else index) for index in indices]
    return streams, skipped


def decode_stream(stream: Any) -> Iterator[Any]:
    """Yield the PyAV frames from the current position, with None for each undecodable packet."""
    try:
        for packet in stream.container.demux(stream):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                yield None
    except av.InvalidDataError:  # the file is truncated
        yield None


@contextmanager
def _open_container(path: Path) -> Iterator[Any]:
    # A playlist with a video suffix must not be able to open network addresses.
    # With `options` instead, PyAV 15 and 16 crash on a file whose header omits a stream.
    open_file = partial(
        av.open, str(path.absolute()), container_options={"protocol_whitelist": "file"}
    )
    try:
        try:
            container = open_file()
        except UnicodeDecodeError:  # only PyAV before 19 raises this, and has the argument
            container = open_file(metadata_errors="replace")  # type: ignore[call-overload]
        with container:
            yield container
    except av.FFmpegError as error:
        reason = f"cannot be read ({error.strerror})"
        raise UnreadableFileError(path, reason, "Replace or remove it.") from error


def _create_timeline(stream: Any, uses_dts: bool) -> Timeline:
    """Start the timeline at the file's first video frame, so that all its streams share one."""
    container = stream.container
    start_times = [
        float(other.start_time * other.time_base)
        for other in container.streams.video
        if other.start_time is not None
    ]
    return Timeline(
        None if uses_dts else min(start_times, default=None),
        1 / float(stream.guessed_rate or _DEFAULT_FRAME_RATE),
        bool(container.format.flags & av.format.Flags.ts_discont.value),
    )
