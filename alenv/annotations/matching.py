"""Matching annotations and channel images to frames: by file name, then by directory."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from alenv.annotations import name_matching
from alenv.annotations.frame_numbers import resolve_frame_numbers
from alenv.annotations.model import FRAME_LIST_FORMAT, Annotation, get_source_path
from alenv.errors import AlenvError
from alenv.media import files


class FrameMatcher:
    """Finds the frame that an annotation or a channel image belongs to.

    In every method, `location` is the directory, glob or file in which the input was found, and
    the result is an index into `frame_paths`, or None if no frame matches. A method raises
    `AlenvError` if several frames match equally well.

    Attributes:
        frame_paths: The paths of the frames.
    """

    def __init__(
        self,
        frame_paths: Sequence[Path],
        frame_aliases: Mapping[str, int] | None = None,
        match_by_position: bool = False,
    ) -> None:
        """Index the frames by name and by directory.

        Args:
            frame_paths: The paths of the frames.
            frame_aliases: The frame index of each additional file name, such as that of a copy.
            match_by_position: Whether the annotations of a video with `len(frame_paths)` frames
                are matched in order.
        """
        self.frame_paths = frame_paths
        self._match_by_position = match_by_position
        aliases = [(index, Path(name)) for name, index in (frame_aliases or {}).items()]
        name_variants = [
            (name_matching.list_frame_names(path), index)
            for index, path in (*enumerate(frame_paths), *aliases)
        ]
        self._indices_by_name: dict[str, set[int]] = {}
        for variant in range(3):  # a looser variant never replaces another frame's stricter name
            indices_by_name = defaultdict(set)
            for names, index in name_variants:
                indices_by_name[names[variant]].add(index)
            self._indices_by_name = indices_by_name | self._indices_by_name
        self._indices_by_directory = defaultdict(list)
        for index, path in enumerate(frame_paths):
            self._indices_by_directory[path.parent].append(index)
        self._get_directory_groups = cache(self._group_by_directory_name)
        self._is_from_other_drive = cache(_is_from_other_drive)

    def match_annotations(
        self, annotations: Sequence[Annotation], location: str
    ) -> list[int | None]:
        """Return the index of the frame that each of the annotations of a location belongs to."""
        indices = [self._match_name(annotation, location) for annotation in annotations]
        return resolve_frame_numbers(
            annotations, indices, self.frame_paths, self._match_by_position
        )

    def _match_name(self, annotation: Annotation, location: str) -> int | None:
        if annotation.is_raster and annotation.candidate_paths == (annotation.path,):
            return self.match_image(annotation.path, location)
        return self.match_paths(annotation.candidate_paths, location)

    def match_image(self, path: Path, location: str) -> int | None:
        """Match a mask or channel image by name, or else to the only frame in its directory."""
        index = self.match_paths([path], location)
        sibling_indices = self._indices_by_directory.get(path.parent, [])
        return sibling_indices[0] if index is None and len(sibling_indices) == 1 else index

    def match_paths(self, candidate_paths: Iterable[Path], location: str) -> int | None:
        """Return the index of the frame that the first matching candidate path refers to."""
        for path in candidate_paths:
            names = name_matching.list_candidate_names(path)
            name = next((name for name in names if name in self._indices_by_name), None)
            nearest_indices = [] if name is None else self._find_nearest_frames(path, name)
            indices = [
                index
                for index in nearest_indices
                if not self._is_from_other_drive(
                    path.parent, location, self.frame_paths[index].parent
                )
            ]
            if len(indices) > 1:
                raise AlenvError(
                    f"{path} matches both {self.frame_paths[indices[0]]} and "
                    f"{self.frame_paths[indices[1]]}; expected one frame. Move it to a "
                    "subdirectory with the same name as its frame's."
                )
            if indices:
                return indices[0]
        return None

    def _find_nearest_frames(self, path: Path, name: str) -> list[int]:
        """Return the frames called `name` whose directories are most similar to those of `path`."""
        indices = self._indices_by_name[name]
        if len(indices) == 1:
            return list(indices)
        # The rarest shared directory name avoids scoring thousands of frames called `rgb.jpg`.
        groups = self._get_directory_groups(name)
        shared_groups = [groups[part] for part in path.parent.parts if part in groups]
        candidates = min(shared_groups, key=len) if shared_groups else sorted(indices)
        scores = {
            index: _score_directory_similarity(path, self.frame_paths[index])
            for index in candidates
        }
        best_score = max(scores.values())
        return [index for index, score in scores.items() if score == best_score]

    def _group_by_directory_name(self, name: str) -> dict[str, list[int]]:
        """Group the frames called `name` by each directory name in their paths."""
        groups = defaultdict(list)
        for index in sorted(self._indices_by_name[name]):
            for directory_name in set(self.frame_paths[index].parent.parts):
                groups[directory_name].append(index)
        return groups


def match_channel_images(
    matcher: FrameMatcher, image_paths: Sequence[Path], location: str, channel_name: str
) -> list[Path]:
    """Select the image of one channel for each frame.

    Args:
        matcher: The frames.
        image_paths: The images found at `location`.
        location: The channel's directory, glob or file.
        channel_name: Identifies the channel in error messages.

    Returns:
        One of `image_paths` for each frame, in frame order.

    Raises:
        AlenvError: If a frame has no image, or several.
    """
    path_by_index: dict[int, Path] = {}
    for path in image_paths:
        index = matcher.match_image(path, location)
        if index is not None and path_by_index.setdefault(index, path) != path:
            raise _create_conflict_error(path_by_index[index], path, matcher.frame_paths[index])
    require_all_matched(
        matcher.frame_paths,
        path_by_index,
        f"{channel_name} image",
        "Add one with the same name and subdirectory.",
    )
    return [path_by_index[index] for index in range(len(matcher.frame_paths))]


def deduplicate_annotations(
    annotations: Sequence[Annotation], frame_path: Path
) -> list[Annotation]:
    """Reduce the annotations of one frame to one for each export.

    Args:
        annotations: The frame's annotations. An export is a multi-frame file, or the per-frame
            files of one format in one zip archive or directory.
        frame_path: Identifies the frame in error messages.

    Raises:
        AlenvError: If two annotations of one export differ, and neither is empty.
    """
    if len(annotations) == 1:
        return list(annotations)
    unlisted = [entry for entry in annotations if entry.format_name != FRAME_LIST_FORMAT]
    annotations_by_export = defaultdict(list)
    for annotation in unlisted or annotations[:1]:
        path = annotation.path
        if annotation.candidate_paths[0] == path:
            path = files.find_parent_archive(path) or path.parent
        annotations_by_export[path, _get_format_family(annotation)].append(annotation)
    return [_select_only_annotation(group, frame_path) for group in annotations_by_export.values()]


def merge_exports(annotations: Sequence[Annotation], frame_path: Path) -> list[Annotation]:
    """Remove the duplicate and the redundant empty annotations that several exports give a frame.

    Args:
        annotations: The result of `deduplicate_annotations`.
        frame_path: Identifies the frame in error messages.

    Raises:
        AlenvError: If two per-frame files of one format differ, and are not in zip archives.
    """
    if len(annotations) == 1:
        return list(annotations)
    distinct = _list_distinct_annotations(annotations)
    loose_files_by_format = defaultdict(list)
    for annotation in distinct:
        if annotation.candidate_paths[0] == get_source_path(annotation):
            loose_files_by_format[_get_format_family(annotation)].append(annotation)
    for group in loose_files_by_format.values():
        _select_only_annotation(group, frame_path)
    return distinct


def require_all_matched(
    frame_paths: Sequence[Path], matched_indices: Iterable[int], file_description: str, hint: str
) -> None:
    """Check that every frame has a matching file.

    Args:
        frame_paths: The paths of the frames.
        matched_indices: The indices of the frames that have one.
        file_description: The kind of file, for the error message.
        hint: The sentence that ends the error message.

    Raises:
        AlenvError: If a frame is not in `matched_indices`.
    """
    if missing_indices := sorted(set(range(len(frame_paths))).difference(matched_indices)):
        raise AlenvError(
            f"{frame_paths[missing_indices[0]]} has no {file_description} (missing for "
            f"{len(missing_indices)} of {len(frame_paths)} frames). {hint}"
        )


def _get_format_family(annotation: Annotation) -> str:
    """Return the format name, except that all mask images have the same."""
    return "" if annotation.is_raster else annotation.format_name


def _list_distinct_annotations(annotations: Sequence[Annotation]) -> list[Annotation]:
    informative = [annotation for annotation in annotations if not annotation.is_empty]
    return list({entry.digest: entry for entry in informative or annotations[:1]}.values())


def _select_only_annotation(annotations: Sequence[Annotation], frame_path: Path) -> Annotation:
    first, *others = _list_distinct_annotations(annotations)
    if others:
        raise _create_conflict_error(
            first.candidate_paths[0], others[0].candidate_paths[0], frame_path
        )
    return first


def _create_conflict_error(first_path: Path, second_path: Path, frame_path: Path) -> AlenvError:
    return AlenvError(
        f"Both {first_path} and {second_path} match {frame_path.name}; expected one file. "
        "Remove one, or select one with a glob."
    )


def _score_directory_similarity(path: Path, frame_path: Path) -> tuple[int, int, int]:
    """Score by shared directory names, then by those at equal depth, then by similar depth."""
    parts, frame_parts = path.parts[-2::-1], frame_path.parts[-2::-1]
    aligned_count = sum(part == frame_part for part, frame_part in zip(parts, frame_parts))
    return len(set(parts) & set(frame_parts)), aligned_count, -abs(len(parts) - len(frame_parts))


def _is_from_other_drive(directory: Path, location: str, frame_directory: Path) -> bool:
    """Return True if `directory` corresponds to a sibling of `frame_directory`.

    `masks/monday/1.png` is not the mask of `frames/tuesday/1.jpg` if `frames/monday` is a drive
    with the same frame names. Only the directories below `location` are compared.
    """
    # The common path ends before the first wildcard of a glob.
    root = os.path.commonpath([files.to_absolute_path(Path(location)), directory])
    for depth, name in enumerate(reversed(directory.relative_to(root).parts), 1):
        parts = list(frame_directory.parts)
        if depth < len(parts) and name != parts[-depth]:
            parts[-depth] = name
            sibling = Path(*parts)
            has_annotations = directory.is_relative_to(sibling) or name_matching.is_mask_keyword(
                name
            )
            if not has_annotations and _has_name_collision(sibling, frame_directory):
                return True
    return False


def _has_name_collision(first_directory: Path, second_directory: Path) -> bool:
    """Return True if the two directories contain different images with the same stem."""
    if not (first_directory.is_dir() and second_directory.is_dir()):
        return False
    first_paths, second_paths = (
        {
            path.stem: path
            for path in directory.iterdir()
            if path.suffix.lower() in files.IMAGE_SUFFIXES
        }
        for directory in (first_directory, second_directory)
    )
    return any(
        not filecmp.cmp(first_paths[stem], second_paths[stem], shallow=False)
        for stem in first_paths.keys() & second_paths.keys()
    )
