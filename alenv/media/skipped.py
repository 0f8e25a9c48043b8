"""The reasons for which a file, page, stream or frame is not used."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from alenv.media.source import Timestamp


class SkipReason(StrEnum):
    """Why an input is skipped. The value is the `reason` column of `skipped.csv`."""

    UNREADABLE = "unreadable"
    DAMAGED = "damaged"
    BLACK = "black"
    BLANK = "blank"
    HALF_DECODED = "half decoded"
    NEAR_DUPLICATE = "nearly identical"
    FRAME_RATE = "above the frame rate"
    UNSUPPORTED_FORMAT = "unsupported file type"
    ROS_BAG = "unsupported ROS bag"
    MASK = "mask or unused channel image"
    ANNOTATION = "annotation or text file"
    OUTPUT = "written by alenv"
    PREVIEW = "embedded preview or mask"
    NON_VIDEO_STREAM = "non-video stream"


@dataclass(frozen=True)
class SkippedInput:
    """A file, or a part of one, that is not used.

    Attributes:
        path: The file.
        reason: The category of the reason.
        part: The page or stream, such as `page 2`, or empty for the file's main content.
        frame_count: The number of frames that this stands for; 0 if it was not read as frames.
        detail: A description that is more specific than `reason`, or empty.
        timestamp: The position of a single frame in a video.
    """

    path: Path
    reason: SkipReason
    part: str = ""
    frame_count: int = 0
    detail: str = ""
    timestamp: Timestamp | None = None

    @property
    def description(self) -> str:
        """`detail`, or else the text of `reason`."""
        return self.detail or self.reason.value

    @property
    def display_name(self) -> str:
        """The file path, followed by the part and the time if there are any."""
        return format_frame_name(self.path, self.part, self.timestamp)

    @property
    def csv_columns(self) -> dict[str, str | int]:
        """A row of `skipped.csv`."""
        location = get_location_columns(self.path, self.part, self.timestamp)
        return location | {"reason": self.description, "count": self.frame_count or ""}


def format_frame_name(path: Path, part: str, timestamp: Timestamp | None) -> str:
    """Return a name such as `drive.mp4 stream 1 at 1:05.50`, which `--exclude` accepts."""
    time = "" if timestamp is None else f"at {timestamp.format_time()}"
    return " ".join(filter(None, (str(path), part, time)))


def get_location_columns(
    path: Path, part: str, timestamp: Timestamp | None
) -> dict[str, str | int]:
    """Return the `frame`, `part`, `seconds` and `number` columns that locate a frame."""
    return {
        "frame": str(path),
        "part": part,
        "seconds": "" if timestamp is None else f"{timestamp.seconds:.3f}",
        "number": "" if timestamp is None else timestamp.frame_number,
    }
