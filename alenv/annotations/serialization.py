"""A lossless JSON form of any annotation, which stays valid after its export is deleted."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from alenv.annotations import shapes
from alenv.annotations.classes import (
    ClassKey,
    SourceClass,
    get_spelling,
    is_name,
    normalize_class_key,
)
from alenv.annotations.formats import coco, cvat, label_studio, yolo
from alenv.annotations.formats.mask_images import MaskAnnotation
from alenv.annotations.model import Annotation, Shape, ShapeAnnotation
from alenv.errors import AlenvError
from alenv.media.images import Size

FORMAT_VERSION = 1

# Stored projects contain these names, and the fields of each type in order.
_REGION_TYPES: dict[str, type] = {
    "box": shapes.Box,
    "rotated_box": shapes.RotatedBox,
    "polygon": shapes.Polygon,
    "polyline": shapes.Polyline,
    "png_mask": shapes.EmbeddedMask,
    "coco_mask": coco.CocoMask,
    "cvat_mask": cvat.CvatMask,
    "brush_mask": label_studio.BrushMask,
    "normalized_polygon": yolo.NormalizedPolygon,
}
_REGION_NAMES = {region_type: name for name, region_type in _REGION_TYPES.items()}

_StoredClass = list[int | str]


class _StoredAnnotation(Struct, tag_field="type"):
    format: Literal[1]
    format_name: str
    path: str
    candidate_paths: list[str]
    declared_classes: list[_StoredClass]


class _StoredShapes(_StoredAnnotation, tag="shapes"):
    shapes: list[tuple[_StoredClass, str, list[Any]]]  # class, region type and region fields
    canvas_size: Size | None
    is_layered: bool
    is_normalized: bool


class _StoredMask(_StoredAnnotation, tag="mask"):
    content: bytes
    class_by_key: list[tuple[int | str, _StoredClass]]
    has_segment_ids: bool
    classes: list[_StoredClass]
    is_orientation_known: bool


def encode_annotation(annotation: Annotation) -> dict[str, Any]:
    """Convert an annotation to a JSON value that contains all of its geometry and classes.

    Args:
        annotation: Shapes, or a mask, whose file is embedded.

    Raises:
        AlenvError: If a mask cannot be read.
        TypeError: If the annotation or one of its regions has a type that alenv does not define.
    """
    annotation = annotation.load_classes()
    common_fields: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "format_name": annotation.format_name,
        "path": _encode_path(annotation.path),
        "candidate_paths": list(map(_encode_path, annotation.candidate_paths)),
        "declared_classes": _encode_classes(annotation.declared_classes),
    }
    stored: _StoredAnnotation
    if isinstance(annotation, MaskAnnotation):
        stored = _StoredMask(
            **common_fields,
            content=annotation.read_content(),
            class_by_key=[
                (key, _encode_class(source_class))
                for key, source_class in annotation.class_by_key.items()
            ],
            has_segment_ids=annotation.has_segment_ids,
            classes=_encode_classes(annotation.classes),
            is_orientation_known=annotation.is_orientation_known,
        )
    elif isinstance(annotation, ShapeAnnotation):
        stored = _StoredShapes(
            **common_fields,
            shapes=list(map(_encode_shape, annotation.shapes)),
            canvas_size=annotation.canvas_size,
            is_layered=annotation.is_layered,
            is_normalized=isinstance(annotation, yolo.YoloAnnotation),
        )
    else:
        raise TypeError(f"annotation is a {type(annotation).__name__}; expected shapes or a mask.")
    return json.loads(json.dumps(msgspec.to_builtins(stored)))  # converts tuples to lists


def decode_annotation(document: Any) -> Annotation:
    """Rebuild an annotation from the result of `encode_annotation`. No file is read.

    Raises:
        AlenvError: If `document` is invalid, or a later release wrote it.
    """
    try:
        stored = msgspec.convert(document, _StoredShapes | _StoredMask)
        common_fields: dict[str, Any] = {
            "format_name": stored.format_name,
            "path": Path(stored.path),
            "candidate_paths": tuple(map(Path, stored.candidate_paths)),
            "declared_classes": frozenset(map(_decode_class, stored.declared_classes)),
        }
        if isinstance(stored, _StoredMask):
            return MaskAnnotation(
                **common_fields,
                content=stored.content,
                class_by_key={key: _decode_class(keys) for key, keys in stored.class_by_key},
                has_segment_ids=stored.has_segment_ids,
                classes=frozenset(map(_decode_class, stored.classes)),
                is_orientation_known=stored.is_orientation_known,
            )
        return (yolo.YoloAnnotation if stored.is_normalized else ShapeAnnotation)(
            **common_fields,
            shapes=[
                Shape(_decode_class(keys), msgspec.convert(fields, _REGION_TYPES[region_name]))
                for keys, region_name, fields in stored.shapes
            ],
            canvas_size=stored.canvas_size,
            is_layered=stored.is_layered,
        )
    except (msgspec.ValidationError, KeyError) as error:
        raise AlenvError(
            f"A stored annotation is invalid ({error}); expected format {FORMAT_VERSION}. "
            "Upgrade alenv, or restore the file."
        ) from error


def hash_annotation(annotation: Annotation) -> str:
    """Hash all that `encode_annotation` stores except paths. Unlike `digest`, it covers names."""
    document = encode_annotation(annotation)
    del document["path"], document["candidate_paths"]
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:32]


def _encode_path(path: Path) -> str:
    """Escape the bytes of a file name that is not UTF-8. The result is only shown in messages."""
    return path.as_posix().encode(errors="backslashreplace").decode()


def _encode_shape(shape: Shape) -> tuple[_StoredClass, str, list[Any]]:
    region: Any = shape.region
    if type(region) not in _REGION_NAMES:
        raise TypeError(f"region is a {type(region).__name__}; expected one of {[*_REGION_TYPES]}.")
    return _encode_class(shape.source_class), _REGION_NAMES[type(region)], list(region)


def _encode_class(source_class: SourceClass) -> _StoredClass:
    return sorted((get_spelling(key) if is_name(key) else key for key in source_class), key=repr)


def _encode_classes(source_classes: Iterable[SourceClass]) -> list[_StoredClass]:
    return sorted(map(_encode_class, source_classes), key=repr)


def _decode_class(keys: Iterable[ClassKey]) -> SourceClass:
    return frozenset(normalize_class_key(str(key)) if is_name(key) else key for key in keys)
