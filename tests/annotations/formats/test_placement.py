"""In every format, a shape labels the image, the pixels and the class that its tool showed."""

import json
from typing import NamedTuple

import numpy as np
import pytest
from scipy import ndimage

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.labeling import load_labeled_drive
from tests.fixtures import exports
from tests.fixtures.exports import CLASS_NAMES, HEIGHT, WIDTH
from tests.fixtures.labels import FRAME_SIZE, write_text
from tests.fixtures.tasks import write_drive

Y, X = np.indices((HEIGHT, WIDTH)) + 0.5


class Rectangle(NamedTuple):
    """A rectangle on a canvas that is `scale` times the frame, rotated about its center."""

    class_name: str
    center: complex
    width: float
    height: float
    degrees: float
    scale: float

    @property
    def edges(self):
        x, y = self.center.real, self.center.imag
        return [x - self.width / 2, y - self.height / 2, x + self.width / 2, y + self.height / 2]

    @property
    def corners(self):
        offsets = np.array(exports.list_corners(*self.edges)) @ [1, 1j] - self.center
        points = self.center + offsets * np.exp(1j * np.radians(self.degrees))
        return np.column_stack([points.real, points.imag])

    def compute_mask(self):
        offsets = ((X + 1j * Y) * self.scale - self.center) * np.exp(-1j * np.radians(self.degrees))
        return (abs(offsets.real) <= self.width / 2) & (abs(offsets.imag) <= self.height / 2)


def make_voc_file(name, size, rectangles):
    objects = ""
    for rectangle in rectangles:
        edges = zip(("xmin", "ymin", "xmax", "ymax"), rectangle.edges)
        box = "".join(f"<{tag}>{edge}</{tag}>" for tag, edge in edges)
        rotation = f"<attribute><name>rotation</name><value>{rectangle.degrees}</value></attribute>"
        objects += f"<object><name>{rectangle.class_name}</name><bndbox>{box}</bndbox>"
        objects += f"<attributes>{rotation}</attributes></object>"
    size = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"{name}.xml", f"<annotation>{size}{objects}</annotation>"


def make_rolabelimg_file(name, size, rectangles):
    objects = "".join(
        f"<object><name>{class_name}</name><robndbox><cx>{center.real}</cx><cy>{center.imag}</cy>"
        f"<w>{width}</w><h>{height}</h><angle>{np.radians(degrees)}</angle></robndbox></object>"
        for class_name, center, width, height, degrees, _ in rectangles
    )
    file_name, text = make_voc_file(name, size, [])
    return file_name, text.replace("</size>", f"</size>{objects}")


def make_labelme_xml_file(name, size, rectangles):
    objects = ""
    for rectangle in rectangles:
        corners = exports.list_corners(*rectangle.edges)
        points = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in corners)
        objects += f"<object><name>{rectangle.class_name}</name><type>bounding_box</type>"
        objects += f"<polygon>{points}</polygon>"
        objects += f"<attributes>a=1, rotation={rectangle.degrees}</attributes></object>"
    size = "<imagesize><ncols>{}</ncols><nrows>{}</nrows></imagesize>".format(*size)
    return f"{name}.xml", f"<annotation>{size}{objects}</annotation>"


def make_labelme_file(name, size, rectangles):
    shapes = [
        {"label": r.class_name, "shape_type": "oriented_rectangle", "points": r.corners.tolist()}
        for r in rectangles
    ]
    document = exports.make_labelme_document(name, shapes)
    return f"{name}.json", json.dumps(document | dict(zip(("imageWidth", "imageHeight"), size)))


def make_cvat_file(name, size, rectangles):
    boxes = "".join(
        f'<{exports.encode_cvat_box(*r.edges)} label="{r.class_name}" rotation="{r.degrees}"/>'
        for r in rectangles
    )
    image = f'<image name="{name}.png" width="{size[0]}" height="{size[1]}">{boxes}</image>'
    return f"task-{name[::-1]}.xml", exports.make_cvat_document(image)


def make_coco_file(name, size, rectangles):
    document = exports.make_coco_document({7: name})
    document["images"][0] |= dict(zip(("width", "height"), size))
    document["annotations"] = [
        {"image_id": 7, "category_id": CLASS_NAMES.index(rectangle.class_name) + 1}
        | exports.encode_coco_box(*rectangle.edges)
        | {"attributes": {"rotation": rectangle.degrees}}
        for rectangle in rectangles
    ]
    return f"task-{name[::-1]}.json", json.dumps(document)


def make_label_studio_file(name, size, rectangles):
    results = []
    for index, rectangle in enumerate(rectangles):
        points = 100 * np.array([rectangle.corners[0], rectangle[2:4]]) / size
        value = dict(zip(("x", "y", "width", "height"), points.ravel()), rotation=rectangle.degrees)
        result = exports.make_label_studio_result(rectangle.class_name, "rectanglelabels", value)
        results.append(
            result | {"id": index, "original_width": size[0], "original_height": size[1]}
        )
    return f"task-{name[::-1]}.json", json.dumps([exports.make_label_studio_task(name, results)])


def make_yolo_file(name, size, rectangles):
    rows = ([CLASS_NAMES.index(r.class_name), *(r.corners / size).ravel()] for r in rectangles)
    return f"{name}.txt", "\n".join(" ".join(map(str, row)) for row in rows)


FILE_MAKERS = [
    make_voc_file,
    make_rolabelimg_file,
    make_labelme_xml_file,
    make_labelme_file,
    make_cvat_file,
    make_coco_file,
    make_label_studio_file,
    make_yolo_file,
]


@pytest.mark.parametrize("make_file", FILE_MAKERS)
def test_random_rectangles_label_their_own_frame_pixels_and_class(make_file):
    rng, frame_count = np.random.default_rng(FILE_MAKERS.index(make_file)), 12
    write_drive(frame_count, mask_path=None)
    write_text("masks/classes.txt", "\n".join(CLASS_NAMES))
    expected_labels = np.zeros((frame_count, HEIGHT, WIDTH), int)
    for index in range(frame_count):
        scale, rectangles = int(rng.choice([1, 2, 5])), []
        for _ in range(rng.integers(4)):
            x, y, width, height = (scale * rng.uniform([24, 24, 8, 8], [72, 40, 32, 32])).tolist()
            degrees = float(rng.choice([0, 1, 90, rng.uniform(0, 360)]))
            class_name = str(rng.choice(CLASS_NAMES))
            rectangles.append(Rectangle(class_name, complex(x, y), width, height, degrees, scale))
        masks = [rectangle.compute_mask() for rectangle in rectangles]
        for rectangle, mask in zip(rectangles, masks):
            expected_labels[index][mask] = 1 + CLASS_NAMES.index(rectangle.class_name)
        # Overlaps have their own tests, and the tools differ by a pixel at the boundaries.
        expected_labels[index][np.sum(masks, axis=0) > 1] = -1
        for mask in masks:
            boundary = ndimage.maximum_filter(mask, 5) & ~ndimage.minimum_filter(mask, 5)
            expected_labels[index][boundary] = -1
        file_name, text = make_file(f"frame{index}", (scale * WIDTH, scale * HEIGHT), rectangles)
        write_text(f"masks/{file_name}", text)
    mapping = ClassMapping.from_classes_option(",".join(["background", *CLASS_NAMES]))
    drive = load_labeled_drive("images", "masks", mapping)
    labels = np.array([frame.rasterize_labels(mapping, FRAME_SIZE).labels for frame in drive.pool])
    assert set(np.unique(expected_labels)) == {-1, 0, 1, 2}
    assert (labels == expected_labels)[expected_labels >= 0].all()
