"""Warnings about how annotations were interpreted.

A warning stores the files and values concerned. Like an exception it converts to a one-line message
with `str`, because several are also raised as errors, or appended to one, when they are fatal.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np

from alenv.annotations.classes import ClassKey, SourceClass, format_class_keys
from alenv.utils.text import escape_text


class FileCondition(Enum):
    """A condition that a `FileWarning` reports. The value is its description."""

    UNRECOGNIZED_FORMAT = "Files skipped because their annotation format is not recognized"
    MERGED_ANNOTATIONS = "Frames with several annotations, which were merged"
    LISTED_WITHOUT_FILE = "Frames that are listed but have no annotation file, assumed empty"
    DELETED_FRAME = "Frames that were deleted in the annotation tool, and have no labels"
    MISSING_YOLO_FILE = "Frames with no YOLO file, assumed empty"
    UNMATCHED_EMPTY_ANNOTATION = "Empty annotations that match no frame"
    ASSUMED_ORIENTATION = (
        "Frames with an EXIF orientation that their annotations lack, assumed to be annotated "
        "upright if the aspect ratio matches"
    )


@dataclass(frozen=True)
class FileWarning:
    """Some files meet a condition.

    Attributes:
        condition: The condition.
        paths: The files, at least one.
    """

    condition: FileCondition
    paths: tuple[Path, ...]

    def __str__(self) -> str:
        return f"{self.condition.value}: {_format_file_count(self.paths)}."


@dataclass(frozen=True)
class ThinObjectWarning:
    """Some objects are too thin or small to label any patch.

    Attributes:
        paths: The frames that contain such an object.
        min_coverage: The fraction of a patch that an object had to cover.
        suggested_coverage: A fraction that includes the objects in three quarters of those frames.
    """

    paths: tuple[Path, ...]
    min_coverage: float
    suggested_coverage: float

    def __str__(self) -> str:
        return (
            f"Frames with an obstacle too thin or small to count: {_format_file_count(self.paths)}."
            f" It must cover {100 * self.min_coverage:g}% of a patch; try --cover "
            f"{self.suggested_coverage:g}."
        )


@dataclass(frozen=True)
class MissingClassWarning:
    """Some keys of the class mapping select no class in any annotation.

    Attributes:
        missing_keys: Those keys.
        found_classes: The classes that the annotations contain.
        lossy_format_name: The format of an annotation that cannot store every type of shape.
    """

    missing_keys: frozenset[ClassKey]
    found_classes: frozenset[SourceClass]
    lossy_format_name: str | None = None

    def __str__(self) -> str:
        message = (
            f"No annotation has the class {format_class_keys([self.missing_keys])}. "
            f"Found: {format_class_keys(self.found_classes)}."
        )
        if not self.lossy_format_name:
            return message
        return (
            f"{message} Tools omit some types of shape from {self.lossy_format_name}; if you drew "
            "the class, export CVAT for images or Label Studio's JSON."
        )


@dataclass(frozen=True)
class UnmappedClassWarning:
    """The class mapping selects none of the keys of some classes, which may be a typo.

    Attributes:
        class_names: The name of each, or else its value or color.
        assigned_class: The name of the background class that they are labeled as, or None if they
            are ignored.
    """

    class_names: frozenset[ClassKey]
    assigned_class: str | None

    def __str__(self) -> str:
        assigned_class = self.assigned_class or "ignored"
        return f"These classes count as {assigned_class}: {format_class_keys([self.class_names])}."


@dataclass(frozen=True)
class UnmatchedAnnotationWarning:
    """An annotation matches no frame.

    Attributes:
        path: The annotation file.
        candidate_path: The path by which the annotation identifies its frame.
        first_frame_path: The first frame, as an example of the expected names.
    """

    path: Path
    candidate_path: Path
    first_frame_path: Path

    def __str__(self) -> str:
        entry = "" if self.candidate_path == self.path else f"{self.candidate_path.name} in "
        return (
            f"{entry}{self.path} matches no frame; expected the name and subdirectory of a frame "
            f"such as {self.first_frame_path}."
        )


AnnotationWarning = (
    FileWarning
    | ThinObjectWarning
    | MissingClassWarning
    | UnmappedClassWarning
    | UnmatchedAnnotationWarning
)


def create_file_warnings(
    condition: FileCondition, paths: Sequence[Path]
) -> list[AnnotationWarning]:
    """Return a list with one `FileWarning`, or an empty list if `paths` is empty."""
    return [FileWarning(condition, tuple(paths))] if paths else []


def create_thin_object_warnings(
    required_coverages: Mapping[Path, float], min_coverage: float
) -> list[AnnotationWarning]:
    """Return a list with one `ThinObjectWarning`, or an empty list if no object was omitted.

    Args:
        required_coverages: For each frame with an omitted object, the coverage that includes it.
        min_coverage: The coverage that was applied.
    """
    if not required_coverages:
        return []
    lower_quartile = np.quantile(list(required_coverages.values()), 0.25)
    suggested_coverage = math.floor(100 * lower_quartile) / 100 or min(0.01, min_coverage / 10)
    return [ThinObjectWarning(tuple(required_coverages), min_coverage, suggested_coverage)]


def _format_file_count(paths: Sequence[Path]) -> str:
    example = paths[0].name if len(paths) == 1 else f"such as {paths[0].name}"
    return f"{len(paths):,} ({escape_text(example)})"
