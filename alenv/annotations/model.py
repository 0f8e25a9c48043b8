"""The `Annotation` protocol, and its implementation for formats that store shapes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from alenv.annotations.alignment import apply_exif_orientation, find_required_orientation
from alenv.annotations.classes import (
    BACKGROUND_NAMES,
    BLACK,
    NO_CLASS,
    ClassTable,
    SourceClass,
    collect_names,
    find_class_index,
)
from alenv.annotations.shapes import EMPTY_REGION, Box, Region, RotatedBox
from alenv.errors import AlenvError
from alenv.media import files
from alenv.media.images import MAX_PIXEL_COUNT, Geometry, Size
from alenv.utils.files import hash_json

FRAME_LIST_FORMAT = "frame list"


class VideoPosition(NamedTuple):
    """The context of a frame that an export identifies only by its number in a video.

    Attributes:
        video_name: The video's file name, or an empty string if the export omits it.
        is_image_task: Whether the video is a set of uploaded images, numbered in the tool's order.
        is_deleted: Whether the frame was deleted in the tool, so that it has no labels.
    """

    video_name: str = ""
    is_image_task: bool = False
    is_deleted: bool = False


class Annotation(Protocol):
    """What one file specifies for one frame. It is immutable and picklable."""

    @property
    def path(self) -> Path:
        """The file that the annotation was read from."""

    @property
    def format_name(self) -> str:
        """The file's format. After `load_classes`, a mask's name includes its pixel encoding."""

    @property
    def candidate_paths(self) -> tuple[Path, ...]:
        """The paths that may identify the frame, most reliable first. They need not exist."""

    @property
    def video_position(self) -> VideoPosition | None:
        """The frame's position, if the file identifies frames only by number."""

    @property
    def classes(self) -> frozenset[SourceClass]:
        """The classes that occur. Complete only after `load_classes`."""

    @property
    def declared_classes(self) -> frozenset[SourceClass]:
        """The classes that the export declares, whether or not they occur."""

    @property
    def shape_classes(self) -> Sequence[SourceClass]:
        """The class of each shape. A raster annotation has one shape for each class."""

    @property
    def is_raster(self) -> bool:
        """Whether classes are encoded as pixel values, so that the background is a class too."""

    @property
    def is_empty(self) -> bool:
        """Whether the annotation only records that its frame has no object."""

    @property
    def is_orientation_known(self) -> bool:
        """Whether the alignment with a frame that has an EXIF orientation is unambiguous."""

    @property
    def digest(self) -> str:
        """A hash of the content, independent of `path`. Fingerprints depend on it."""

    def load_classes(self) -> "Annotation":
        """Return the annotation with `classes` complete. A raster annotation decodes its image."""

    def as_binary(self) -> "Annotation":
        """Return the annotation with the pixel values 1, 255 and white merged into one class."""

    def rasterize_classes(
        self, class_tables: Sequence[ClassTable], geometry: Geometry, size: Size
    ) -> list[np.ndarray]:
        """Rasterize the annotation to class indices, aligned with the upright frame.

        Args:
            class_tables: The tables to apply independently. A file is decoded once for all of them.
            geometry: The frame's upright size and EXIF orientation.
            size: The output width and height.

        Returns:
            For each table, a new array of indices into it, of shape [height, width], with
            `NO_CLASS` at the pixels that it does not select.

        Raises:
            AlenvError: If the file is invalid, or its aspect ratio differs from the frame's.
        """


class Shape(NamedTuple):
    """A region and its class."""

    source_class: SourceClass
    region: Region


@dataclass(frozen=True)
class ShapeAnnotation:
    """An `Annotation` that consists of shapes. Without shapes, it marks its frame as empty.

    Attributes:
        path: The annotation file.
        format_name: The name of the file's format.
        candidate_paths: The paths that may identify the frame, most reliable first.
        shapes: The shapes in drawing order, from bottom to top.
        canvas_size: The width and height of the annotated image, if the file specifies them.
        declared_classes: The classes that the file declares, whether or not they occur.
        is_layered: Whether a shape of an unselected class occludes the shapes below it, as in the
            masks that the tool itself exports.
        video_position: The frame's position, if the file identifies frames only by number.
    """

    path: Path
    format_name: str
    candidate_paths: tuple[Path, ...]
    shapes: Sequence[Shape] = ()
    canvas_size: Size | None = None
    declared_classes: frozenset[SourceClass] = frozenset()
    is_layered: bool = False
    video_position: VideoPosition | None = None

    @property
    def classes(self) -> frozenset[SourceClass]:
        """The classes of the shapes."""
        return frozenset(self.shape_classes)

    @property
    def shape_classes(self) -> list[SourceClass]:
        """The class of each shape in drawing order, except for shapes without a region."""
        return [source_class for source_class, region in self.shapes if region != EMPTY_REGION]

    @property
    def is_raster(self) -> bool:
        """Always False."""
        return False

    @property
    def is_empty(self) -> bool:
        """Whether there are no shapes that have a region."""
        return not self.shape_classes

    @property
    def is_orientation_known(self) -> bool:
        """True only without shapes: no format records whether the tool applied the EXIF tag."""
        return self.is_empty

    @property
    def digest(self) -> str:
        """A hash of the canvas size and the shapes, independent of the file's layout."""
        shapes = [[sorted(map(str, source_class)), region] for source_class, region in self.shapes]
        # Fingerprints that were stored when a rotated box occluded other classes must not match.
        has_upper_rotated_box = self.is_layered and any(
            isinstance(region, RotatedBox)
            and any(lower.source_class != source_class for lower in self.shapes[:index])
            for index, (source_class, region) in enumerate(self.shapes)
        )
        return hash_json([self.canvas_size, shapes, *["rotated box"] * has_upper_rotated_box])

    def load_classes(self) -> "ShapeAnnotation":
        """Return `self`, whose classes are known from parsing."""
        return self

    def as_binary(self) -> "ShapeAnnotation":
        """Return `self`: the class numbers of shapes are not pixel values."""
        return self

    def rasterize_classes(
        self, class_tables: Sequence[ClassTable], geometry: Geometry, size: Size
    ) -> list[np.ndarray]:
        """Rasterize the shapes, as `Annotation.rasterize_classes` specifies."""
        canvas_size = self.canvas_size or geometry.size
        annotation_name = f"{self.path} ({self.candidate_paths[0].name})"
        orientation = find_required_orientation(canvas_size, geometry, annotation_name)
        if not orientation:
            return [self._rasterize_shapes(table, canvas_size, size) for table in class_tables]
        rasters = []
        for table in class_tables:
            stored = self._rasterize_shapes(table, canvas_size, (size[1], size[0]))
            upright = apply_exif_orientation(Image.fromarray(stored.astype(np.int32)), orientation)
            rasters.append(np.asarray(upright).astype(stored.dtype))
        return rasters

    def _rasterize_shapes(
        self, class_table: ClassTable, canvas_size: Size, size: Size
    ) -> np.ndarray:
        """Rasterize the shapes that `class_table` selects.

        If `is_layered` is set, a shape that is not a box occludes the other classes below it. A
        shape that would be fully occluded is kept, so that a road drawn after a pothole does not
        erase the pothole. Where selected classes still overlap, the smaller shape wins.
        """
        raster = create_empty_raster(len(class_table), size)
        index_by_class = {
            source_class: find_class_index(source_class, class_table)
            for source_class in self.classes
        }
        selected_indices = set(index_by_class.values()) - {NO_CLASS}
        if not selected_indices:
            return raster
        occluded = np.zeros(raster.shape, bool)  # by an unselected class
        upper_indices = raster.copy()  # the uppermost selected class that occludes
        areas = np.full(raster.shape, raster.size + 1) if len(selected_indices) > 1 else None
        try:
            for source_class, region in reversed(self.shapes):
                class_index = index_by_class.get(source_class, NO_CLASS)
                occludes = self.is_layered and not isinstance(region, Box | RotatedBox)
                if class_index == NO_CLASS:
                    if occludes:
                        occluded |= region.rasterize_mask(canvas_size, size)
                    continue
                mask = region.rasterize_mask(canvas_size, size)
                visible = mask & ~occluded
                if areas is not None:
                    visible &= (upper_indices == NO_CLASS) | (upper_indices == class_index)
                    if occludes:
                        upper_indices[visible] = class_index
                mask = visible if visible.any() else mask
                if areas is not None:
                    area = np.count_nonzero(mask)
                    mask = mask & (area < areas)
                    areas[mask] = area
                raster[mask] = class_index
        except (ValueError, OSError) as error:
            raise create_format_error(self.path, self.format_name, error) from error
        return raster


def collect_classes(annotations: Iterable[Annotation]) -> set[SourceClass]:
    """Return the classes that occur in `annotations`."""
    return set().union(*(annotation.classes for annotation in annotations))


def has_objects(annotation: Annotation) -> bool:
    """Return False if `annotation` has no shape, or is a mask that contains only background."""
    if not annotation.is_raster:
        return not annotation.is_empty
    background_keys = BACKGROUND_NAMES | {0, BLACK}
    return any(
        keys and (keys.isdisjoint(background_keys) or collect_names([keys]) - BACKGROUND_NAMES)
        for keys in annotation.load_classes().classes
    )


def get_source_path(annotation: Annotation) -> Path:
    """Return the file on disk that contains `annotation`: its own file, or a zip archive."""
    return files.find_parent_archive(annotation.path) or annotation.path


def create_empty_raster(class_count: int, size: Size) -> np.ndarray:
    """Return `NO_CLASS` of shape [height, width], in the smallest type for `class_count`."""
    return np.full((size[1], size[0]), NO_CLASS, np.min_scalar_type(-max(class_count, 1)))


def resolve_entry_path(export_path: Path, entry_name: str) -> Path:
    """Return the candidate path of a frame that the file `export_path` lists as `entry_name`.

    The export's stem acts as a directory: `a.jpg` in `monday.json` gives `monday/a.jpg`.
    """
    return export_path.with_suffix("").joinpath(*files.split_member_path(entry_name))


def create_frame_list_entry(path: Path, entry_name: str) -> ShapeAnnotation:
    """Create the empty annotation of a frame that the frame list at `path` names `entry_name`."""
    return ShapeAnnotation(path, FRAME_LIST_FORMAT, (resolve_entry_path(path, entry_name),))


def parse_canvas_size(width: Any, height: Any) -> Size | None:
    """Parse an image size. Return None if a side is missing or zero, as some tools write it.

    Raises:
        ValueError: If a side is negative or not a number, or the size exceeds `MAX_PIXEL_COUNT`.
    """
    size = int(float(width or 0)), int(float(height or 0))
    if min(size) < 0 or size[0] * size[1] > MAX_PIXEL_COUNT:
        raise ValueError(
            f"image size is {width}x{height}, expected 0 to {MAX_PIXEL_COUNT:,} pixels"
        )
    return size if all(size) else None


def create_format_error(path: Path, format_name: str, error: Exception) -> AlenvError:
    """Create the one-line error for a file that raised `error` when read as `format_name`."""
    cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())
    return AlenvError(f"{path} is not valid {format_name} ({cause[:160]}). Export it again.")
