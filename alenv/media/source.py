"""The protocols that hide how frames are stored: `Frame` and `FrameSource`.

To support a new container format, implement both in one module and add its file suffixes to
`alenv.media.registry.CONTAINER_SOURCES`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from alenv.media.images import FramePixels, Geometry, Levels, Size

if TYPE_CHECKING:
    from alenv.media.scan import ScanCache, ScanOptions, SourceScan


class Timestamp(NamedTuple):
    """The position of a frame in its container.

    Attributes:
        seconds: The time since the start of the container.
        frame_number: The zero-based index of the frame in the container.
    """

    seconds: float
    frame_number: int

    def format_time(self) -> str:
        """Return the time as minutes and seconds, for example `1:05.50`."""
        minutes, seconds = divmod(round(self.seconds, 2), 60)
        return f"{minutes:.0f}:{seconds:05.2f}"


class ReadableFrame(Protocol):
    """The part of a frame that feature extraction needs. Worker processes receive it by pickle."""

    @property
    def identity(self) -> str:
        """A digest of every input that determines the pixels: the feature cache key."""

    def read_pixels(self, size: Size) -> FramePixels:
        """Decode the frame upright and resize it to `size`, as (width, height)."""


class Frame(ReadableFrame, Protocol):
    """A reference to one frame of a `FrameSource`. It holds no pixels."""

    @property
    def path(self) -> Path:
        """The path that annotations are matched against. It need not exist on disk."""

    @property
    def file_path(self) -> Path:
        """The file that stores the frame."""

    @property
    def timestamp(self) -> Timestamp | None:
        """The position in `file_path`, or None if the frame has no time."""

    @property
    def pixel_digests(self) -> list[str]:
        """The digest of the image, then those of the other inputs that determine the pixels."""

    @property
    def geometry(self) -> Geometry:
        """The full upright size and the orientation, which annotations are validated against."""

    @property
    def channels(self) -> Mapping[str, Path]:
        """The file of each extra channel, by channel name."""

    @property
    def levels(self) -> Levels | None:
        """The black and white levels of a frame with more than 8 bits per pixel, or None."""

    @property
    def rescaled_levels(self) -> Levels | None:
        """The levels that replace `levels` for this frame alone, if it lies outside them."""

    @property
    def page(self) -> int:
        """The zero-based page in a multi-page image file, and otherwise 0."""

    @property
    def page_count(self) -> int:
        """The number of pages in a multi-page image file, and otherwise 1."""

    @property
    def source(self) -> "FrameSource":
        """A source that can read this frame. Frames with equal sources can share a batch."""

    def is_upright_jpeg(self) -> bool:
        """Return True if `file_path` is a JPEG of this frame that needs no rotation."""


class FrameSource(Protocol):
    """An ordered collection of frames, such as a list of image files or one video."""

    @property
    def supports_random_access(self) -> bool:
        """True if reading frames one at a time is as fast as `read_batch`."""

    def sample_intensities(self) -> list[np.ndarray]:
        """Return samples, as `alenv.media.levels` defines them, of the frames that need levels."""

    def scan_frames(self, cache: "ScanCache", options: "ScanOptions") -> "SourceScan":
        """List and screen the frames. An unreadable file becomes an entry with a fault.

        Args:
            cache: Earlier scans, which the source reads and updates.
            options: The subsampling parameters and the intensity levels.

        Returns:
            The entries in source order.
        """

    def read_batch(self, frames: Sequence[Any], size: Size | None = None) -> Iterator[FramePixels]:
        """Decode frames lazily, in the order of `frames`. Source order is the fastest.

        Args:
            frames: Frames that belong to this source.
            size: The output (width, height), or None for each frame's full size.

        Yields:
            The upright pixels of each frame.

        Raises:
            AlenvError: If a frame cannot be decoded.
        """


@dataclass(frozen=True)
class DecodedFrame:
    """A `ReadableFrame` that is already in memory.

    Attributes:
        identity: The feature cache key.
        pixels: The pixels, at the size that readers will request.
    """

    identity: str
    pixels: FramePixels

    def read_pixels(self, size: Size) -> FramePixels:
        """Return `pixels`, which must already have the size `size`."""
        return self.pixels


def read_frames(frames: Iterable[Frame], size: Size | None = None) -> Iterator[FramePixels]:
    """Decode frames of any sources. Consecutive frames of one source are read as a batch.

    Args:
        frames: The frames to decode.
        size: The output (width, height), or None for each frame's full size.

    Yields:
        The upright pixels of each frame, in the order of `frames`.
    """
    for source, batch in groupby(frames, attrgetter("source")):
        yield from source.read_batch(list(batch), size)


def iter_readable_frames(frames: Iterable[Frame], size: Size) -> Iterator[ReadableFrame]:
    """Convert frames into items that worker processes can read efficiently.

    Frames of a random-access source pass through, so the workers decode them in parallel. The
    others are decoded in this process in one sequential pass, instead of one seek per frame.

    Args:
        frames: The frames to convert.
        size: The (width, height) that the workers will request.

    Yields:
        One item for each frame, in order, with the same `identity`.
    """
    for source, group in groupby(frames, attrgetter("source")):
        if source.supports_random_access:
            yield from group
        else:
            batch = list(group)
            for frame, pixels in zip(batch, source.read_batch(batch, size)):
                yield DecodedFrame(frame.identity, pixels)
