"""LabelMe XML, as the web tool and CVAT's "LabelMe 3.0" export write it: one file per frame."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from alenv.annotations import shapes
from alenv.annotations.account import EntryStatus, SkippedEntry
from alenv.annotations.classes import create_source_class
from alenv.annotations.formats.reader import DocumentFormat
from alenv.annotations.model import Annotation, Shape, ShapeAnnotation, parse_canvas_size
from alenv.errors import AlenvError

_ROTATION_ATTRIBUTE = re.compile(r"(?:^|,)\s*rotation=([^,]+)")


def _is_labelme_document(root: Element) -> bool:
    """Distinguish the document from Pascal VOC, which has the same root element."""
    return root.tag == "annotation" and any(
        root.find(tag) is not None for tag in ("imagesize", "object/deleted")
    )


def _read_annotations(path: Path, root: Element) -> Iterator[Annotation | SkippedEntry]:
    object_shapes = []
    for index, element in enumerate(root.findall("object")):
        if int(element.findtext("deleted") or 0):
            yield SkippedEntry(path / f"object {index}", EntryStatus.DELETED)
        elif element.find("segm") is not None:
            raise AlenvError(
                f"{path} refers to a separate mask file; expected polygons and boxes. Export the "
                "task as CVAT for images, or as masks."
            )
        else:
            source_class = create_source_class(element.findtext("name"))
            object_shapes.append(Shape(source_class, _parse_region(element)))
    canvas_size = parse_canvas_size(
        root.findtext("imagesize/ncols"), root.findtext("imagesize/nrows")
    )
    yield ShapeAnnotation(path, FORMAT.name, (path,), object_shapes, canvas_size)


def _parse_region(element: Element) -> shapes.Region:
    points = [(point.findtext("x"), point.findtext("y")) for point in element.findall("polygon/pt")]
    if not points:
        raise KeyError("polygon/pt")
    if element.findtext("type", "").strip() != "bounding_box":
        return shapes.create_polygon(points)
    rotation = _ROTATION_ATTRIBUTE.search(element.findtext("attributes", ""))
    return shapes.create_box(points, float(rotation[1]) if rotation else 0)


FORMAT: DocumentFormat = DocumentFormat("LabelMe XML", _is_labelme_document, _read_annotations)
