"""Rasterization to class indices: overlaps, ignored classes and class counts."""

from pathlib import Path

import numpy as np
import pytest

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.labeled_frames import LabeledFrame, compute_frame_labels
from alenv.annotations.patch_labels import compute_patch_labels
from alenv.labels import IGNORE
from alenv.media.image_files import ImageFileFrame
from tests.annotations.helpers import make_labelme_file, rasterize_files, rasterize_rock_mask
from tests.fixtures.exports import list_corners, make_box_mask
from tests.fixtures.tasks import save_image

ROCK = ("rock", "polygon", list_corners(10, 10, 29, 29))
ROCK_MASK = make_box_mask(10, 10, 30, 30)
BUSH = ("bush", "polygon", list_corners(20, 0, 89, 59))  # overlaps the right half of the rock
BUSH_MASK = make_box_mask(20, 0, 90, 60)
ROAD = ("road", "polygon", list_corners(0, 0, 89, 59))  # contains the rock
ROAD_MASK = make_box_mask(0, 0, 90, 60)
MULTICLASS_MAPPING = ClassMapping.from_classes({name: [name] for name in ("rock", "bush", "road")})


@pytest.mark.parametrize(
    ("upper_shape", "expected_mask"),
    [
        (BUSH, ROCK_MASK & ~BUSH_MASK),
        (ROAD, ROCK_MASK),
        (("bush", "rectangle", [[20, 0], [90, 60]]), ROCK_MASK),
    ],
    ids=["partial overlap occludes", "full overlap does not occlude", "box does not occlude"],
)
def test_occlusion_by_unselected_class(upper_shape, expected_mask):
    assert (rasterize_rock_mask(make_labelme_file(ROCK, upper_shape)) == expected_mask).all()


@pytest.mark.parametrize(
    ("shapes", "masks_by_priority", "class_indices"),
    [
        ((ROCK, BUSH), [BUSH_MASK, ROCK_MASK], [1, 0]),
        ((BUSH, ROCK), [ROCK_MASK, BUSH_MASK], [0, 1]),
        ((ROCK, ROAD), [ROCK_MASK, ROAD_MASK], [0, 2]),
    ],
)
def test_upper_class_wins_unless_it_fully_occludes(shapes, masks_by_priority, class_indices):
    raster = rasterize_files(MULTICLASS_MAPPING, make_labelme_file(*shapes))
    assert (raster.labels == np.select(masks_by_priority, class_indices, IGNORE)).all()


@pytest.mark.parametrize("step", [1, -1])
def test_smaller_box_wins_in_any_order(step):
    boxes = [
        (name, "rectangle", np.add(points[::2], [[0], [1]]).tolist())
        for name, _, points in (ROCK, BUSH)
    ]
    raster = rasterize_files(MULTICLASS_MAPPING, make_labelme_file(*boxes[::step]))
    assert (raster.labels == np.select([ROCK_MASK, BUSH_MASK], [0, 1], IGNORE)).all()


@pytest.mark.parametrize("shapes", [(ROCK, BUSH), (BUSH, ROCK)])
def test_highest_class_index_wins_between_files_in_any_order(shapes):
    raster = rasterize_files(MULTICLASS_MAPPING, *map(make_labelme_file, shapes))
    assert (raster.labels == np.select([BUSH_MASK, ROCK_MASK], [1, 0], IGNORE)).all()


def test_frame_without_annotations_is_background_or_ignored():
    assert (rasterize_files(ClassMapping.from_obstacle_keys(["rock"])).labels == 0).all()
    assert (rasterize_files(MULTICLASS_MAPPING).labels == IGNORE).all()


def test_ignored_pixels_under_an_obstacle_count_toward_ignoring_the_patch():
    """The void class covers 10 of a patch's 16 columns, and the rock 4 of those."""
    void, rock = ("void", "rectangle", [[0, 0], [10, 16]]), ("rock", "rectangle", [[0, 0], [4, 16]])
    mapping = ClassMapping.from_obstacle_options("rock", ignore="void")
    raster = rasterize_files(mapping, make_labelme_file(void, rock))
    assert raster.labels[0, :16].tolist() == [1] * 4 + [IGNORE] * 6 + [0] * 6
    assert (raster.ignore_mask == make_box_mask(0, 0, 10, 16)).all()
    assert compute_patch_labels(raster.labels, raster.ignore_mask)[0] == IGNORE


@pytest.mark.parametrize("class_count", [1, 3, 128, 129, 300])
def test_mask_with_any_class_count_rasterizes_to_its_indices(class_count):
    expected_patches = (np.arange(20 * 15) % class_count).reshape(15, 20)
    expected_pixels = np.kron(expected_patches, np.ones((16, 16), int))
    save_image(np.zeros((240, 320, 3), np.uint8), "frame.png")
    save_image((1000 + expected_pixels).astype(np.uint16), "mask.png")
    mapping = ClassMapping.from_classes(
        {f"c{index}": [1000 + index] for index in range(class_count)}
    )
    frame = LabeledFrame(ImageFileFrame(Path("frame.png")), (Path("mask.png"),))
    assert (frame.rasterize_labels(mapping, (320, 240)).labels == expected_pixels).all()
    [[labels]] = compute_frame_labels([frame], [mapping], (320, 240))
    assert (labels == expected_patches.ravel()).all()
    assert labels.dtype == mapping.schema.dtype
