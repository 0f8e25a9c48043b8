"""Pascal VOC: one XML file per frame, with a box or polygons for each object."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from alenv.annotations import shapes
from alenv.annotations.account import EntryStatus, SkippedEntry
from alenv.annotations.classes import create_source_class
from alenv.annotations.formats.reader import DocumentFormat, Export, group_by_directory
from alenv.annotations.model import Annotation, Shape, ShapeAnnotation, parse_canvas_size
from alenv.errors import AlenvError
from alenv.media import files


def _is_voc_document(root: Element) -> bool:
    return root.tag == "annotation"


def _read_annotations(path: Path, root: Element) -> Iterator[Annotation | SkippedEntry]:
    """Identify the frame by `path`, because the `filename` element is often stale."""
    object_shapes = [
        Shape(create_source_class(_get_required_text(element, "name")), region)
        for element in root.findall("object")
        for region in _parse_regions(element)
    ]
    canvas_size = parse_canvas_size(root.findtext("size/width"), root.findtext("size/height"))
    yield ShapeAnnotation(path, FORMAT.name, (path,), object_shapes, canvas_size)
    for index, _ in enumerate(root.findall("object/part")):
        yield SkippedEntry(path / f"part {index}", EntryStatus.PART)


def _parse_regions(element: Element) -> list[shapes.Region]:
    """Return an object's polygons, or else its box.

    Box coordinates are read as edges, as current tools write them. The original challenge used
    1-based pixel indices, so its boxes are one pixel larger than they are read here.
    """
    polygons = [
        [child.text for child in polygon.iter() if child.tag[0] in "xy"]
        for polygon in element.findall("polygon")
    ]
    if any(polygons):
        return [shapes.create_polygon(coordinates) for coordinates in polygons]
    if element.find("robndbox") is not None:  # roLabelImg's box, rotated by `angle` radians
        x, y, width, height, angle = (
            float(_get_required_text(element, f"robndbox/{tag}"))
            for tag in ("cx", "cy", "w", "h", "angle")
        )
        corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        return [shapes.create_box(corners, math.degrees(angle))]
    tags = ("xmin", "ymin", "xmax", "ymax")
    degrees = float(element.findtext("attributes/attribute[name='rotation']/value") or 0)  # CVAT
    edges = [_get_required_text(element, f"bndbox/{tag}") for tag in tags]
    return [shapes.create_box(edges, degrees)]


def _check_no_dropped_shapes(export: Export) -> None:
    """Raise if CVAT's export omits all shapes of a frame, as it does for polygons.

    It lists every frame in ImageSets/Main, those with a tag also in a list for each class, and
    those with a mask or without any shape in ImageSets/Segmentation.
    """
    empty_paths = (
        annotation.path
        for annotation in export.annotations
        if annotation.format_name == FORMAT.name and annotation.is_empty
    )
    for directory, paths in group_by_directory(empty_paths).items():
        parents = (directory, *directory.parents)
        root = next((parent for parent in parents if parent.name == "Annotations"), None)
        if root is None or "labelmap.txt" not in export.list_directory(root.parent):
            continue
        main_lines = _read_list_lines(export, root.parent / "ImageSets" / "Main")
        tagged_stems = {line[:-3] for line in main_lines if line.endswith("  1")}
        complete_stems = _read_list_lines(export, root.parent / "ImageSets" / "Segmentation")
        for path in paths:
            stem = path.relative_to(root).with_suffix("").as_posix()
            if stem in main_lines and stem not in complete_stems and stem not in tagged_stems:
                raise AlenvError(
                    f"{path} has no object, but the frame had shapes that CVAT omits from Pascal "
                    "VOC, such as polygons. Export the task as CVAT for images."
                )


def _read_list_lines(export: Export, directory: Path) -> set[str]:
    paths = (path for path in export.list_directory(directory).values() if path.suffix == ".txt")
    return {line.strip() for path in paths for line in files.read_lines(path)}


def _get_required_text(element: Element, tag: str) -> str:
    if not (text := element.findtext(tag)):
        raise KeyError(tag)
    return text


FORMAT: DocumentFormat = DocumentFormat(
    "Pascal VOC", _is_voc_document, _read_annotations, _check_no_dropped_shapes
)
