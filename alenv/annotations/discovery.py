"""Finding the image files that are frames, among the masks and channel images beside them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from alenv.annotations.matching import FrameMatcher, match_channel_images
from alenv.annotations.photo_detection import exclude_masks
from alenv.media import files
from alenv.media.image_files import ImageFileFrame, create_image_frames
from alenv.media.images import Levels


def find_image_frames(
    location: str,
    annotation_locations: str | Sequence[str] = "",
    channels: Mapping[str, str] | None = None,
    is_excluded: Callable[[Path], bool] | None = None,
    levels: Levels | None = None,
) -> list[ImageFileFrame]:
    """Find the frames at a location, and match each to its channel images.

    Args:
        location: A directory, a glob or a file.
        annotation_locations: The locations of the frames' annotations. Masks are excluded from the
            frames even if this is empty.
        channels: The location of each extra channel, by channel name.
        is_excluded: Returns True for the files to skip.
        levels: The black and white levels of 16-bit and float frames. By default they are
            estimated from the frames.

    Returns:
        The frames, one for each page of each file, in natural sort order.

    Raises:
        AlenvError: If there is no frame, or a frame does not have exactly one image per channel.
    """
    channels = channels or {}
    candidates_by_channel = {name: files.find_images(channels[name]) for name in channels}
    channel_paths = set().union(*candidates_by_channel.values())
    image_paths = [
        path
        for path in files.find_images(location)
        if path not in channel_paths and not (is_excluded and is_excluded(path))
    ]
    annotation_paths = [
        path
        for annotation_location in files.normalize_locations(annotation_locations)
        for path in files.find_files(annotation_location)
    ]
    frame_paths = exclude_masks(image_paths, annotation_paths)
    if not frame_paths:
        raise files.NoImagesError(
            f"Every image in {location} is a mask, a channel or excluded; expected at least one "
            "photo."
        )
    paths_by_channel = {}
    if channels:
        matcher = FrameMatcher(frame_paths)
        paths_by_channel = {
            name: match_channel_images(matcher, candidates, channels[name], name)
            for name, candidates in candidates_by_channel.items()
        }
    frame_channel_paths = [
        {name: paths[index] for name, paths in paths_by_channel.items()}
        for index in range(len(frame_paths))
    ]
    return create_image_frames(frame_paths, frame_channel_paths, levels)
