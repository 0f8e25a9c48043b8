"""The registry of container formats: files that store many frames."""

from collections.abc import Callable
from pathlib import Path

from alenv.media.files import find_files
from alenv.media.source import FrameSource
from alenv.media.video import VIDEO_SUFFIXES, VideoSource

# For each lowercase file suffix, a callable that opens such a file as a source.
CONTAINER_SOURCES: dict[str, Callable[[Path], FrameSource]] = dict.fromkeys(
    VIDEO_SUFFIXES, VideoSource
)


def find_container_sources(location: str) -> dict[Path, FrameSource]:
    """Create a source for each container file at a location.

    Args:
        location: A directory, a file or a glob pattern.

    Returns:
        The sources by file path, in natural order.

    Raises:
        AlenvError: If `location` matches no path.
    """
    paths = find_files(location, CONTAINER_SOURCES)
    return {path: CONTAINER_SOURCES[path.suffix.lower()](path) for path in paths}
