"""Annotations on which a class mapping has two interpretations raise `AlenvError`."""

import numpy as np
import pytest
from PIL import Image

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.labeling import load_labeled_drive
from tests.annotations.helpers import (
    make_color_converter,
    to_inverted_palette_mask,
    to_palette_mask,
    to_rgb_mask,
)
from tests.fixtures import exports
from tests.fixtures.exports import make_frame_names
from tests.fixtures.labels import (
    assert_contains,
    assert_frames_labeled,
    get_load_error,
    load_labeled_test_drive,
    load_partial_labels,
)
from tests.fixtures.tasks import compute_expected_labels, make_frame, save_image, write_drive


def to_reordered_palette_mask(mask):
    image = Image.fromarray(5 - mask).convert("P")
    image.putpalette([255, 0, 0] * 5 + [9, 9, 9])
    return image


def make_two_class_converter(other_value, obstacle_value):
    """Return a function that adds a second class in the rightmost column of patches."""
    return lambda mask: np.where(
        np.arange(96) >= 80, np.uint8(other_value), mask // 5 * obstacle_value
    )


def to_optimized_mask(mask):
    """Store the gray levels 0, 2 and 7 in a palette, as a PNG optimizer does."""
    image = Image.fromarray(make_two_class_converter(2, 1)(mask)).convert("P")
    image.putpalette([0, 0, 0, 2, 2, 2, 7, 7, 7])
    return image


@pytest.mark.parametrize(
    ("first_convert", "second_convert", "obstacle", "expected_values"),
    [
        (lambda mask: mask, to_rgb_mask, "5", ["frame0.png (color mask", "#ff0000"]),
        (
            to_palette_mask,
            lambda mask: to_palette_mask(mask).convert("L"),
            "5",
            ["frame0.png (grayscale mask", "76"],
        ),
        (
            to_rgb_mask,
            make_color_converter([254, 0, 0], [0, 90, 0]),
            "#ff0000",
            ["frame0.png", "#fe0000", "#ff0000"],
        ),
        (lambda mask: mask // 5 * 255, lambda mask: mask // 5 * 254, "255", ["#fefefe", "#ffffff"]),
        (to_palette_mask, to_reordered_palette_mask, "5", ["#090909, #ff0000"]),
        (to_inverted_palette_mask, to_inverted_palette_mask, "1", ["#000000, #ffffff"]),
        (to_optimized_mask, to_optimized_mask, "2", ["#000000, #020202, #070707"]),
        (
            make_two_class_converter(128, 255),
            lambda mask: mask // 5,
            "255",
            ["frame0.png", "0 and 1", "128"],
        ),
        (make_two_class_converter(2, 1), lambda mask: mask == 5, "1", ["frame0.png", "0 and 255"]),
        (lambda mask: mask, lambda mask: mask == 5, "5", ["frame0.png", "0 and 255"]),
    ],
)
def test_inconsistent_masks_raise(first_convert, second_convert, obstacle, expected_values):
    write_drive(4, convert=first_convert)
    write_drive(2, convert=second_convert)
    assert_contains(get_load_error(obstacle), *expected_values)


@pytest.mark.parametrize(("other_value", "obstacle_value"), [(1, 5), (255, 128)])
def test_class_that_never_co_occurs_is_not_treated_as_binary_mask(other_value, obstacle_value):
    add_other_class = make_two_class_converter(other_value, 0)
    write_drive(
        4, convert=lambda mask: mask // 5 * obstacle_value if mask.any() else add_other_class(mask)
    )
    assert (load_labeled_test_drive(str(obstacle_value)).labels == compute_expected_labels(4)).all()


def test_class_name_on_masks_without_class_list_raises():
    write_drive(4)
    assert_contains(get_load_error("red"), "frame0.png (grayscale mask)", "5", "red")


def test_format_that_the_keys_cannot_select_from_raises():
    write_drive(4, mask_path=None)
    exports.write_labelme("masks", make_frame_names(0, 1))
    assert_contains(get_load_error("1", loader=load_partial_labels), "LabelMe", "big rock, bush")
    save_image(make_frame(2)[1] // 5 * 255, "masks/frame2.png")
    assert "frame2.png (grayscale mask" in get_load_error("big rock", loader=load_partial_labels)
    # COCO's class 1 is the bush, which the mask value 255 must not select.
    exports.write_coco("masks", make_frame_names(3))
    assert_frames_labeled(load_partial_labels("big rock,255"), range(4))


def test_class_number_that_differs_between_exports_raises():
    write_drive(4, mask_path=None)
    exports.write_coco("masks/a", make_frame_names(0, 1))
    exports.write_yolo("masks/b", make_frame_names(2, 3))
    assert_contains(get_load_error("1"), "1", "big rock", "bush")


def test_key_with_two_labels_raises():
    write_drive(2)
    assert_contains(get_load_error("5", ignore="5,9"), "--obstacle", "--ignore", "5")
    mapping = ClassMapping.from_classes({"rock": [5], "log": [5, 9]})
    message = get_load_error("images", "masks", mapping, loader=load_labeled_drive)
    assert_contains(message, "keys_by_class_name", "5")
