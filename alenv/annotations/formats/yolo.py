"""YOLO: one text file per frame and one line per object, in coordinates normalized to [0, 1].

A line is a class number followed by a box, `x y width height`, or by a polygon, `x y x y x y ...`,
which also encodes oriented boxes. Keypoints, a confidence and a track id may follow. The meaning of
a line does not depend on the other lines.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import yaml

from alenv.annotations import classes, shapes
from alenv.annotations.account import FileStatus
from alenv.annotations.classes import ClassTable, SourceClass
from alenv.annotations.formats import class_lists
from alenv.annotations.formats.reader import Export, group_by_directory
from alenv.annotations.model import (
    Annotation,
    Shape,
    ShapeAnnotation,
    create_format_error,
    create_frame_list_entry,
)
from alenv.errors import AlenvError
from alenv.media import files
from alenv.media.images import Geometry, Size
from alenv.utils.files import hash_json

FORMAT_NAME = "YOLO"

_CONFIG_FILE_NAMES = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")
_CLASS_LIST_FILE_NAMES = ("classes.txt", "obj.names")
_METADATA_FILE_NAME = re.compile(r"(classes|class_names|labelmap|readme.*)\.txt", re.IGNORECASE)
_COORDINATE_TOLERANCE = 0.1  # annotation tools let a box extend slightly past the image

_ROUNDING_TOLERANCE = 1e-3


class _Row(NamedTuple):
    """One line: its text, and its numbers."""

    text: str
    numbers: list[float]


class _ConfigFile(msgspec.Struct):
    """The fields of data.yaml that affect labels."""

    names: list[str] | dict[int, str] | str = ""
    kpt_shape: tuple[int, int] = (0, 0)


class _DatasetConfig(NamedTuple):
    """The classes by number, how many numbers on a line belong to keypoints, and their file."""

    class_by_number: Mapping[int, SourceClass]
    keypoint_value_count: int = 0
    path: Path | None = None


class NormalizedPolygon(NamedTuple):
    """A polygon in coordinates normalized to [0, 1]."""

    coordinates: list[float]

    def rasterize_mask(self, canvas_size: Size, size: Size) -> np.ndarray:
        """Return the mask of the polygon's interior and boundary."""
        points = np.reshape(self.coordinates, (-1, 2)) * size - 0.5
        return shapes.Polygon(points.ravel().tolist()).rasterize_mask(size, size)


@dataclass(frozen=True)
class YoloAnnotation(ShapeAnnotation):
    """Shapes in normalized coordinates, which fit any aspect ratio."""

    @property
    def digest(self) -> str:
        """A hash of the numbers only, independent of line endings and class names."""
        rows: list[Any] = [
            (*classes.collect_numbers([source_class]), *region)  # type: ignore[misc]
            for source_class, region in self.shapes
        ]
        return hash_json(rows)

    def rasterize_classes(
        self, class_tables: Sequence[ClassTable], geometry: Geometry, size: Size
    ) -> list[np.ndarray]:
        """Rasterize the shapes on the upright frame, whatever its `geometry`."""
        return [self._rasterize_shapes(table, (1, 1), size) for table in class_tables]


class YoloReader:
    """The `AnnotationReader` of YOLO files, and of frame lists such as train.txt."""

    format_names = (FORMAT_NAME,)
    suffixes = frozenset({".txt"})

    def read_files(self, paths: Sequence[Path], export: Export) -> None:
        """Add the annotations to `export`, and a deferred error for each other text file."""
        for directory, directory_paths in group_by_directory(paths).items():
            if directory.parent.name == "ImageSets":  # the frame lists of Pascal VOC's layout
                export.set_status(directory_paths, FileStatus.METADATA)
            else:
                _read_directory(directory_paths, export)

    def read_single_file(self, path: Path) -> Annotation:
        """Read one file, without the class names and the configuration beside it."""
        rows = _parse_rows(path)
        return _create_annotation(path, rows, _DatasetConfig({}), _has_track_ids(rows.values()))


def create_empty_annotation(frame_path: Path) -> Annotation:
    """Create the annotation that an empty YOLO file for `frame_path` would give."""
    return YoloAnnotation(frame_path, FORMAT_NAME, (frame_path,))


def _read_directory(paths: Sequence[Path], export: Export) -> None:
    rows_by_path = {}
    for path in paths:
        if _METADATA_FILE_NAME.fullmatch(path.name):
            export.set_status([path], FileStatus.METADATA)
            continue
        try:
            rows_by_path[path] = _parse_rows(path)
        except AlenvError as error:
            export.deferred_errors[path] = error
            entries = _read_frame_list(export, path)
            export.annotations += entries
            if entries:
                export.set_status([path], FileStatus.METADATA)
    if not rows_by_path:
        return
    config = _read_dataset_config(export, paths[0].parent)
    has_track_ids = _has_track_ids(row for rows in rows_by_path.values() for row in rows.values())
    for path, rows in rows_by_path.items():
        try:
            export.annotations.append(_create_annotation(path, rows, config, has_track_ids))
        except AlenvError as error:
            export.deferred_errors[path] = error


def _read_frame_list(export: Export, path: Path) -> list[Annotation]:
    """Read a file such as train.txt, if it lists only images and is beside the class list."""
    sibling_names = (*_CONFIG_FILE_NAMES, *_CLASS_LIST_FILE_NAMES)
    if export.list_directory(path.parent).keys().isdisjoint(sibling_names):
        return []
    lines = files.read_bytes(path).decode("utf-8-sig", "replace").splitlines()
    names = [line.strip() for line in lines if line.strip()]
    if not all(Path(name).suffix.lower() in files.IMAGE_SUFFIXES for name in names):
        return []
    return [create_frame_list_entry(path, name) for name in names]


def _read_dataset_config(export: Export, directory: Path) -> _DatasetConfig:
    """Read the configurations and class lists that are nearest to `directory`, which must agree."""
    file_names = (*_CONFIG_FILE_NAMES, *_CLASS_LIST_FILE_NAMES)
    paths = class_lists.find_class_lists(export, directory, file_names)
    configs = list(map(_read_config_file, paths)) or [_DatasetConfig({})]
    first, *others = [config for config in configs if config.class_by_number] or configs[:1]
    for other in others:
        if other.class_by_number != first.class_by_number:
            raise AlenvError(
                f"{first.path} and {other.path} list different classes; expected the same. "
                "Delete the outdated file."
            )
    return first._replace(keypoint_value_count=configs[0].keypoint_value_count)


def _read_config_file(path: Path) -> _DatasetConfig:
    if path.name.lower() in _CLASS_LIST_FILE_NAMES:
        names = class_lists.read_class_names(path)
        return _DatasetConfig(classes.create_source_classes(names), path=path)
    try:
        # BaseLoader reads every scalar as a string, so a class called `no` is not a boolean.
        # Validating the types first ensures that nested aliases are never expanded.
        document = yaml.load(files.read_bytes(path), yaml.BaseLoader) or {}
        config = msgspec.convert(document, _ConfigFile, strict=False)
        if isinstance(config.names, str) and config.names:
            raise ValueError(f"names is {config.names[:60]!r}, expected a list or a mapping")
        names = config.names if isinstance(config.names, dict) else dict(enumerate(config.names))
        keypoint_count, dimension_count = config.kpt_shape
        class_by_number = classes.create_source_classes(names)
        return _DatasetConfig(class_by_number, keypoint_count * dimension_count, path)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError, ValueError) as error:
        raise create_format_error(path, "YOLO configuration", error) from error


def _parse_rows(path: Path) -> dict[int, _Row]:
    """Return each non-blank line, by line number."""
    rows = {}
    for line_number, line in enumerate(files.read_lines(path), 1):
        try:
            if line.strip():
                rows[line_number] = _Row(line.strip(), [float(token) for token in line.split()])
        except ValueError:
            raise _create_line_error(path, line_number, line) from None
    return rows


def _has_track_ids(rows: Iterable[_Row]) -> bool:
    """Return True if a polygon is followed by a confidence and an integer above 1."""
    return any(
        len(numbers) > 7 and len(numbers) % 2 and numbers[-1].is_integer() and numbers[-1] > 1
        for _, numbers in rows
    )


def _create_annotation(
    path: Path, rows: Mapping[int, _Row], config: _DatasetConfig, has_track_ids: bool
) -> Annotation:
    frame_shapes = []
    for line_number, row in rows.items():
        class_number = row.numbers[0]
        coordinates = _select_coordinates(row, config.keypoint_value_count)
        region = _create_region(coordinates)
        if region is None or not class_number.is_integer() or class_number < 0:
            raise _create_line_error(path, line_number, row.text)
        if has_track_ids and len(coordinates) == len(row.numbers) - 1 > 4 and coordinates[-1] == 1:
            raise AlenvError(
                f"{path}, line {line_number} ends with 1, which is a coordinate, but other lines "
                "end with a track id. Remove the confidences and track ids."
            )
        if config.class_by_number and class_number not in config.class_by_number:
            raise AlenvError(
                f"{path}, line {line_number} has class {class_number:g}, but {config.path} names "
                f"only classes {min(config.class_by_number)} to {max(config.class_by_number)}. "
                "Use the class list that the files were annotated with."
            )
        source_class = config.class_by_number.get(int(class_number), frozenset([int(class_number)]))
        frame_shapes.append(Shape(source_class, region))
    declared_classes = frozenset(config.class_by_number.values())
    return YoloAnnotation(
        path, FORMAT_NAME, (path,), frame_shapes, declared_classes=declared_classes
    )


def _select_coordinates(row: _Row, keypoint_value_count: int) -> list[float]:
    """Remove the class, keypoints, confidence and track id. Return [] if a line is ambiguous.

    An unpaired last number is a confidence or a track id. A last pair is both if it ends with an
    integer above 1; or with `1`, provided that the other numbers are a box within the image or an
    oriented box. Any other pair is a vertex.
    """
    values = row.numbers[1:]
    if keypoint_value_count and len(values) >= 4 + keypoint_value_count:
        return values[:4]
    if len(values) <= 4:
        return values
    last = values[-1]
    if len(values) % 2:
        is_keypoint = len(values) == 7 and last in (0, 1, 2)  # or a triangle and its track id
        return [] if is_keypoint or not (last.is_integer() or 0 <= last <= 1) else values[:-1]
    is_first_track = row.text.split()[-1] == "1" and _is_box(values[:-2])
    is_track = (last.is_integer() and last > 1) or is_first_track
    return values[:-2] if is_track and 0 <= values[-2] <= 1 else values


def _is_box(values: list[float]) -> bool:
    """Return True if `values` is a box within the image, or the corners of a parallelogram."""
    points = np.reshape(values, (-1, 2))
    if len(points) == 2:
        center, size = points
        return bool((abs(center - 0.5) + size / 2 <= 0.5 + _ROUNDING_TOLERANCE).all())
    return len(points) == 4 and np.allclose(
        points[0] + points[2], points[1] + points[3], atol=_ROUNDING_TOLERANCE
    )


def _create_region(values: list[float]) -> shapes.Region | None:
    """Return the box or polygon that `values` encodes, or None if it encodes neither."""
    if not all(-_COORDINATE_TOLERANCE <= value <= 1 + _COORDINATE_TOLERANCE for value in values):
        return None
    if len(values) == 4:
        return shapes.Box(*values) if min(values[2:]) >= 0 else None
    return NormalizedPolygon(values) if len(values) >= 6 else None


def _create_line_error(path: Path, line_number: int, line: str) -> AlenvError:
    return AlenvError(
        f"{path}, line {line_number} is {line.strip()[:60]!r}; expected `class x y width height` "
        "or a polygon, as space-separated fractions of the image with decimal points. "
        "Keypoints require kpt_shape in a data.yaml."
    )
