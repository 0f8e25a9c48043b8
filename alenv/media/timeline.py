"""One increasing timeline for a video stream, whatever its timestamps do."""

from collections.abc import Sequence
from itertools import pairwise

_MAX_JITTER_SECONDS = 0.1  # a larger step backwards is a restart; FFmpeg uses the same value
_MAX_GAP_SECONDS = 10.0  # FFmpeg's default `dts_delta_threshold`
_MIN_STEP_SECONDS = 1e-3


class Timeline:
    """Converts the timestamps of consecutive frames to strictly increasing times.

    Args:
        start_seconds: The timestamp that corresponds to time 0, or None for the first frame's.
        frame_seconds: The nominal duration of a frame.
        has_discontinuities: True for a format, such as MPEG-TS, whose files can be concatenated.
            A long gap is then a join. In other formats it is a pause, and is preserved.

    Attributes:
        seconds: The time of the latest frame, or 0 before the first.
    """

    def __init__(
        self, start_seconds: float | None, frame_seconds: float, has_discontinuities: bool
    ) -> None:
        self.seconds = 0.0
        self._offset = None if start_seconds is None else -start_seconds
        self._frame_seconds = frame_seconds
        self._max_step = frame_seconds + _MAX_GAP_SECONDS if has_discontinuities else float("inf")
        self._is_started = False

    def add_frame(self, timestamp: float | None) -> float:
        """Return the time of the next frame, given its `timestamp` in seconds, if it has one."""
        expected = self.seconds + self._frame_seconds if self._is_started else 0.0
        seconds = expected
        if timestamp is not None:
            if self._offset is None or not (
                -_MAX_JITTER_SECONDS <= timestamp + self._offset - self.seconds <= self._max_step
            ):
                self._offset = expected - timestamp
            seconds = timestamp + self._offset
        self.seconds = max(seconds, self.seconds + _MIN_STEP_SECONDS if self._is_started else 0.0)
        self._is_started = True
        return self.seconds


def count_inversions(timestamps: Sequence[int | None]) -> int:
    """Count the timestamps that are missing, or are not greater than the one before them."""
    known = [timestamp for timestamp in timestamps if timestamp is not None]
    return len(timestamps) - len(known) + sum(first >= second for first, second in pairwise(known))
