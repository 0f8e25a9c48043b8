"""COCO: one JSON file for many frames, with boxes, polygons, run lengths or panoptic masks."""

import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from alenv.annotations import shapes
from alenv.annotations.classes import ClassKey, SourceClass, create_source_classes, format_color
from alenv.annotations.formats.mask_images import MaskAnnotation
from alenv.annotations.formats.reader import DocumentFormat
from alenv.annotations.model import (
    Annotation,
    Shape,
    ShapeAnnotation,
    parse_canvas_size,
    resolve_entry_path,
)
from alenv.media import files
from alenv.media.images import Size

# The `info.description` of a detector's unreviewed predictions, which are not read as annotations.
PRELABELS_DESCRIPTION = "alenv pre-labels"


class CocoMask(NamedTuple):
    """A mask of the whole image, as column-major run lengths or their compressed string."""

    counts: list[int] | str
    height: int
    width: int

    def rasterize_mask(self, canvas_size: Size, size: Size) -> np.ndarray:
        """Decode the mask, and resize it to `size`."""
        if (self.width, self.height) != canvas_size:
            raise ValueError(
                f"mask size is {self.width}x{self.height}, expected the image size "
                f"{canvas_size[0]}x{canvas_size[1]}"
            )
        if isinstance(self.counts, str):
            bitmap = self._decode_compressed_counts()
        else:
            bitmap = shapes.decode_run_lengths(self.counts, self.width, self.height).T
        return shapes.rasterize_bitmap(bitmap, (0, 0), canvas_size, size)

    def _decode_compressed_counts(self) -> np.ndarray:
        from pycocotools import mask

        encoding: Any = {"counts": self.counts, "size": [self.height, self.width]}
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            bitmap = mask.decode(encoding) > 0
        # pycocotools leaves the pixels after the last run uninitialized.
        if bitmap.sum() != mask.area(encoding):
            raise ValueError(f"run lengths are truncated, expected a sum of {bitmap.size}")
        return bitmap


def _is_coco_document(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "categories"} <= document.keys()


def _read_annotations(path: Path, document: dict[str, Any]) -> list[Annotation]:
    info = document.get("info")
    info = info if isinstance(info, dict) else {}
    if info.get("description") == PRELABELS_DESCRIPTION or "annotations" not in document:
        return []  # a file without the key only lists images, such as those of a test set
    class_by_id = _parse_categories(document["categories"])
    image_by_id = {image["id"]: image for image in document["images"]}
    if len(image_by_id) < len(document["images"]):
        raise ValueError(
            f"{len(document['images'])} images have {len(image_by_id)} distinct ids, expected "
            "unique ids"
        )
    shapes_by_image: dict[Any, list[Shape]] = {image_id: [] for image_id in image_by_id}
    if info.get("contributor") == "Label Studio":  # it lists an image once for each annotator
        shapes_by_name: dict[str, list[Shape]] = defaultdict(list)
        shapes_by_image = {
            image_id: shapes_by_name[image["file_name"]] for image_id, image in image_by_id.items()
        }
    panoptic_masks: dict[Any, MaskAnnotation] = {}
    for entry in document["annotations"] or []:
        image_id = entry["image_id"]
        if image_id not in image_by_id:
            raise KeyError(f"image {image_id}")
        if "segments_info" in entry:
            image = image_by_id[image_id]
            panoptic_masks[image_id] = _create_panoptic_mask(path, image, entry, class_by_id)
        else:
            shapes_by_image[image_id] += [
                Shape(_get_source_class(entry, class_by_id), region)
                for region in _parse_regions(entry)
            ]
    declared_classes = frozenset(class_by_id.values())
    return [
        panoptic_masks.get(image_id)
        or ShapeAnnotation(
            path,
            FORMAT.name,
            (resolve_entry_path(path, image["file_name"]),),
            shapes_by_image[image_id],
            parse_canvas_size(image.get("width"), image.get("height")),
            declared_classes,
        )
        for image_id, image in image_by_id.items()
    ]


def _parse_categories(categories: list[dict[str, Any]]) -> dict[Any, SourceClass]:
    class_by_number = create_source_classes(
        {int(category["id"]): category["name"] for category in categories}
    )
    if len(class_by_number) < len({(entry["id"], entry["name"]) for entry in categories}):
        raise ValueError(
            f"{len(categories)} categories have {len(class_by_number)} distinct ids, expected "
            "unique ids"
        )
    return {category["id"]: class_by_number[int(category["id"])] for category in categories}


def _get_source_class(entry: dict[str, Any], class_by_id: dict[Any, SourceClass]) -> SourceClass:
    if entry["category_id"] not in class_by_id:
        raise KeyError(f"category {entry['category_id']}")
    return class_by_id[entry["category_id"]]


def _parse_regions(entry: dict[str, Any]) -> list[shapes.Region]:
    """Return an object's segmentation, or else its box."""
    segmentation = entry.get("segmentation") or []
    if isinstance(segmentation, dict):
        counts = segmentation["counts"]
        counts = counts if isinstance(counts, str) else list(map(int, counts))
        return [CocoMask(counts, *map(int, segmentation["size"]))]
    parts = segmentation if all(isinstance(part, list) for part in segmentation) else [segmentation]
    if polygons := [shapes.create_polygon(part) for part in parts if np.size(part) >= 6]:
        return polygons
    left, top, width, height = map(float, entry["bbox"])
    attributes = entry.get("attributes")  # CVAT stores a box's rotation here
    degrees = float(attributes.get("rotation", 0)) if isinstance(attributes, dict) else 0
    return [shapes.create_box([left, top, left + width, top + height], degrees)]


def _create_panoptic_mask(
    path: Path, image: dict[str, Any], entry: dict[str, Any], class_by_id: dict[Any, SourceClass]
) -> MaskAnnotation:
    """Refer to a PNG whose colors encode segment ids, in a directory named after the JSON file."""
    mask_path = resolve_entry_path(path, entry["file_name"])
    if not files.is_existing_file(mask_path):
        raise KeyError(str(mask_path))
    class_by_color: dict[ClassKey, SourceClass] = {}
    for segment in entry["segments_info"]:
        color = format_color(int(segment["id"]).to_bytes(3, "little"))
        class_by_color[color] = _get_source_class(segment, class_by_id)
    return MaskAnnotation(
        mask_path,
        (resolve_entry_path(path, image["file_name"]),),
        class_by_color,
        frozenset(class_by_id.values()),
        has_segment_ids=True,
    )


FORMAT: DocumentFormat = DocumentFormat("COCO", _is_coco_document, _read_annotations)
