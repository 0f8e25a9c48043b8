"""Matching annotations that identify the frames of a video only by their numbers.

CVAT calls them `frame_000000` and so on, in every export format. Image files with such names need
not be the same frames: ffmpeg counts from 1, and a script may save every tenth frame.
"""

import re
from collections import defaultdict
from collections.abc import Sequence, Set
from pathlib import Path

from alenv.annotations.model import Annotation, VideoPosition
from alenv.errors import AlenvError
from alenv.media.files import IMAGE_SUFFIXES

_NUMBERED_STEM = re.compile(r"frame[\W_](\d{6,})", re.IGNORECASE)
_REMEDY = "Extract every frame with `ffmpeg -i VIDEO -start_number 0 frame_%06d.png`."


def resolve_frame_numbers(
    annotations: Sequence[Annotation],
    indices: Sequence[int | None],
    frame_paths: Sequence[Path],
    match_by_position: bool,
) -> list[int | None]:
    """Correct or reject the matches by name of the annotations that have video frame numbers.

    Args:
        annotations: The annotations of one location.
        indices: For each, the index of the frame that has its name, or None.
        frame_paths: The paths of the frames.
        match_by_position: Whether a video with `len(frame_paths)` frames is matched in order.

    Returns:
        The frame index of each annotation, or None.

    Raises:
        AlenvError: If the image files may be numbered differently from the annotations.
    """
    rows_by_export: dict[tuple[Path, str], dict[int, int]] = defaultdict(dict)
    for row, annotation in enumerate(annotations):
        path = annotation.candidate_paths[0]
        if (number := _parse_frame_number(path)) is not None:
            rows_by_export[path.parent, annotation.format_name][row] = number
    resolved_indices = list(indices)
    for number_by_row in rows_by_export.values():
        first = annotations[next(iter(number_by_row))]
        numbers = set(number_by_row.values())
        matched_indices = (indices[row] for row in number_by_row)
        directory = next((frame_paths[i].parent for i in matched_indices if i is not None), None)
        if not first.video_position:
            if directory:
                _check_first_frame(first.path, numbers, _list_file_numbers(directory))
            continue
        if match_by_position and len(numbers) == len(frame_paths):
            index_by_number = {number: index for index, number in enumerate(sorted(numbers))}
        else:
            index_by_number = _match_video(
                first.path, first.video_position, numbers, directory, frame_paths
            )
        for row, number in number_by_row.items():
            resolved_indices[row] = index_by_number.get(number)
    return resolved_indices


def _match_video(
    path: Path,
    position: VideoPosition,
    numbers: Set[int],
    directory: Path | None,
    frame_paths: Sequence[Path],
) -> dict[int, int]:
    """Return the frame index of each number: in the video file itself, or else in `directory`."""
    if position.is_image_task:
        raise AlenvError(
            f"{path} identifies {len(numbers):,} uploaded images only by their order; expected "
            "their names. Export the task as CVAT for images."
        )
    video_stem = re.compile(re.escape(Path(position.video_name).stem) + r"_(\d{6,})")
    index_by_number = {
        int(match[1]): index
        for index, frame_path in enumerate(frame_paths)
        if frame_path.parent.name == position.video_name
        and (match := video_stem.fullmatch(frame_path.stem))
    }
    if index_by_number or not directory:
        return index_by_number
    first_number = _find_first_number(path, numbers, _list_file_numbers(directory))
    return {
        number - first_number: index
        for index, frame_path in enumerate(frame_paths)
        if frame_path.parent == directory
        and (number := _parse_frame_number(frame_path)) is not None
    }


def _find_first_number(path: Path, numbers: Set[int], file_numbers: Set[int]) -> int:
    """Return the number that the file of the video's first frame has, or would have: 0 or 1."""
    last_number = max(file_numbers, default=0)
    # Consecutive files that end before the video does may be a subsample.
    is_incomplete = len(file_numbers) == last_number + 1 <= max(numbers)
    if file_numbers == numbers or (0 in file_numbers and not is_incomplete):
        return 0
    if file_numbers == {number + 1 for number in numbers} and 0 in numbers:
        return 1
    raise _create_numbering_error(path, numbers, file_numbers)


def _check_first_frame(path: Path, numbers: Set[int], file_numbers: Set[int]) -> None:
    """Raise if the annotations count from 0, and the files start and end later."""
    if 0 in numbers and 0 not in file_numbers and max(numbers) + 1 in file_numbers:
        raise _create_numbering_error(path, numbers, file_numbers)


def _list_file_numbers(directory: Path) -> set[int]:
    """Return the numbers of the images in `directory`, whether or not they are among the frames."""
    paths = directory.iterdir() if directory.is_dir() else []
    return {
        number
        for path in paths
        if path.suffix.lower() in IMAGE_SUFFIXES
        and (number := _parse_frame_number(path)) is not None
    }


def _parse_frame_number(path: Path) -> int | None:
    match = _NUMBERED_STEM.fullmatch(path.stem)
    return int(match[1]) if match else None


def _create_numbering_error(path: Path, numbers: Set[int], file_numbers: Set[int]) -> AlenvError:
    return AlenvError(
        f"{path} numbers the video frames from {min(numbers)} to {max(numbers)}, but the images "
        f"are numbered from {min(file_numbers, default=0)} to {max(file_numbers, default=0)}; "
        f"expected the same numbers. {_REMEDY}"
    )
