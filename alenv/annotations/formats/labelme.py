"""LabelMe: one JSON file per frame."""

import math
from pathlib import Path
from typing import Any

from alenv.annotations import shapes
from alenv.annotations.classes import create_source_class
from alenv.annotations.formats.reader import DocumentFormat
from alenv.annotations.model import Annotation, Shape, ShapeAnnotation, parse_canvas_size
from alenv.media import files


def _is_labelme_document(document: Any) -> bool:
    return isinstance(document, dict) and {"shapes", "imagePath"} <= document.keys()


def _read_annotations(path: Path, document: dict[str, Any]) -> list[Annotation]:
    frame_shapes = [
        Shape(create_source_class(entry["label"]), region)
        for entry in document["shapes"]
        for region in _parse_regions(entry)
    ]
    image_path = path.parent.joinpath(*files.split_member_path(document["imagePath"] or path.name))
    canvas_size = parse_canvas_size(document.get("imageWidth"), document.get("imageHeight"))
    return [
        ShapeAnnotation(
            path, FORMAT.name, (path, image_path), frame_shapes, canvas_size, is_layered=True
        )
    ]


def _parse_regions(entry: dict[str, Any]) -> list[shapes.Region]:
    points = entry["points"]
    match entry.get("shape_type") or "polygon":
        case "polygon":
            return [shapes.create_polygon(points)]
        case "rectangle":
            return [shapes.create_box(points)]
        case "oriented_rectangle" | "rotation":  # the second is X-AnyLabeling's name
            return [shapes.create_rotated_box(points)]
        case "circle":
            radius = math.dist(*points)
            return [shapes.create_ellipse(points[0], [radius, radius])]
        case "line" | "linestrip":
            return [shapes.create_polyline(points)]
        case "point" | "points":
            return shapes.create_points(points)
        case "mask":
            left, top = map(round, points[0])
            return [shapes.EmbeddedMask(str(entry["mask"]), left, top)]
        case shape_type:
            raise ValueError(f"shape_type is {shape_type!r}, expected one that LabelMe defines")


FORMAT: DocumentFormat = DocumentFormat("LabelMe", _is_labelme_document, _read_annotations)
