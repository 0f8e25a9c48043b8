"""Reporting of every unreadable frame in one error, so that the user can fix them all at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from alenv.errors import AlenvError
from alenv.media.images import PATCH_SIZE
from alenv.media.source import ReadableFrame
from alenv.utils.parallel import map_parallel


class _NamedFrame(ReadableFrame, Protocol):
    @property
    def path(self) -> Path: ...


@contextmanager
def report_unreadable_frames(frames: Sequence[_NamedFrame]) -> Iterator[None]:
    """If the block raises `AlenvError`, decode every frame and list the unreadable ones.

    The check runs only after a failure, so a valid drive is not decoded twice.

    Args:
        frames: The frames that the block reads.

    Raises:
        AlenvError: With the path of each unreadable frame if there are at least two. Otherwise
            the original error propagates.
    """
    try:
        yield
    except AlenvError as error:
        results = map_parallel(_is_readable, frames, "Checking frames")
        paths = [str(frame.path) for is_readable, frame in zip(results, frames) if not is_readable]
        if len(paths) < 2:
            raise
        raise AlenvError(
            f"{len(paths)} frames cannot be read: {', '.join(paths)}. Replace or remove them."
        ) from error


def _is_readable(frame: ReadableFrame) -> bool:
    try:
        frame.read_pixels((PATCH_SIZE, PATCH_SIZE))
    except AlenvError:
        return False
    return True
