"""Single-frame annotation documents and mask encodings that several test modules use."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.formats.registry import read_annotation_file
from alenv.annotations.rasterization import rasterize_annotations
from alenv.labels import is_positive
from alenv.media.images import Geometry
from tests.fixtures import exports
from tests.fixtures.labels import FRAME_SIZE, write_text

OBSTACLE_VALUE = 5  # in the masks of `tests.fixtures.tasks.make_frame`


def make_cvat_file(*elements):
    return ".xml", exports.make_cvat_document(exports.make_cvat_image("a", elements))


def make_label_studio_file(**value):
    results = [exports.make_label_studio_result("rock", "labels", value)]
    return ".json", json.dumps([exports.make_label_studio_task("a", results)])


def make_labelme_file(*shapes):
    entries = [
        {"label": class_name, "shape_type": shape_type, "points": points}
        for class_name, shape_type, points in shapes
    ]
    return ".json", json.dumps(exports.make_labelme_document("a", entries))


def make_coco_file(**entry):
    document = exports.make_coco_document({0: "a"})
    document["categories"] = [{"id": 1, "name": "rock"}]
    document["annotations"] = [entry | {"image_id": 0, "category_id": 1}]
    return ".json", json.dumps(document)


def rasterize_files(mapping, *files):
    """Write annotation files, each a suffix and a text, and return their merged `LabelRaster`."""
    annotations = []
    for index, (suffix, text) in enumerate(files):
        path = Path(f"annotation{index}{suffix}")
        write_text(path, text)
        annotations.append(read_annotation_file(path))
    return rasterize_annotations(annotations, [mapping], Geometry(FRAME_SIZE), FRAME_SIZE)[0]


def rasterize_rock_mask(file):
    return is_positive(rasterize_files(ClassMapping.from_obstacle_keys(["Rock"]), file).labels)


def to_palette_mask(mask):
    image = Image.fromarray(mask).convert("P")
    image.putpalette([9, 9, 9] * OBSTACLE_VALUE + [255, 0, 0])
    return image


def to_inverted_palette_mask(mask):
    """Return a binary palette mask in which the obstacle is white and has the index 0."""
    image = Image.fromarray((mask == 0).astype(np.uint8)).convert("P")
    image.putpalette([255, 255, 255, 0, 0, 0])
    return image


def make_color_converter(obstacle_color, background_color):
    """Return a function that converts a mask to RGB or RGBA."""
    return lambda mask: np.where(
        mask[..., None] == OBSTACLE_VALUE, np.uint8(obstacle_color), np.uint8(background_color)
    )


to_rgb_mask = make_color_converter([255, 0, 0], [0, 90, 0])
