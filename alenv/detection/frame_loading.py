"""Loading of the `FRAMES` argument of suggest and predict as a `FrameIndex`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from alenv.annotations.discovery import find_image_frames
from alenv.errors import AlenvError
from alenv.media.files import NoImagesError
from alenv.media.frame_index import FrameIndex, build_frame_index
from alenv.media.image_files import ImageFileSource
from alenv.media.registry import find_container_sources
from alenv.media.scan import ScanCache, ScanOptions
from alenv.media.source import FrameSource


def load_frame_index(
    location: str,
    cache: ScanCache,
    options: ScanOptions,
    channel_locations: Mapping[str, str],
    is_excluded: Callable[[Path], bool],
    annotation_locations: Sequence[str] = (),
) -> FrameIndex:
    """Find and screen the frames at a location: first its image files, then each container file.

    Args:
        location: A directory, a file or a glob pattern.
        cache: Earlier scans, which are read and updated.
        options: The scan parameters.
        channel_locations: The location of each extra channel's images, by channel name.
        is_excluded: A predicate for the image files that are not frames of the drive.
        annotation_locations: The locations of masks, which are not frames either.

    Returns:
        An index with at least one usable frame.

    Raises:
        AlenvError: If there is no usable frame, or a container file is combined with channels.
    """
    container_sources = find_container_sources(location)
    if container_sources and channel_locations:
        raise AlenvError(
            f"--channel requires image files, but {location} includes "
            f"{next(iter(container_sources))}."
        )
    sources: list[FrameSource] = []
    try:
        image_frames = find_image_frames(
            location, annotation_locations, channel_locations, is_excluded, options.levels
        )
        sources.append(ImageFileSource(image_frames))
    except NoImagesError:
        if not container_sources:
            raise
    frame_index = build_frame_index([*sources, *container_sources.values()], cache, options)
    if not frame_index.usable_entries:
        first_entry = frame_index.entries[0]
        raise AlenvError(
            f"{location} contains no usable frame "
            f"({first_entry.frame.file_path.name}: {first_entry.fault})."
        )
    return frame_index
