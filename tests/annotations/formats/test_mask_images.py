"""Mask images in every pixel encoding."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from alenv.errors import AlenvError
from alenv.labels import IGNORE
from alenv.media.files import UnreadableFileError
from tests.annotations.helpers import (
    make_color_converter,
    to_inverted_palette_mask,
    to_palette_mask,
    to_rgb_mask,
)
from tests.fixtures.labels import load_labeled_test_drive
from tests.fixtures.tasks import compute_expected_labels, save_image, write_drive

to_black_on_transparent = make_color_converter([0, 0, 0, 255], [0, 0, 0, 0])


def to_quantized_mask(pixels):
    return Image.fromarray(pixels).quantize(method=Image.Quantize.MEDIANCUT)


def to_antialiased_mask(mask):
    return Image.fromarray(mask // 5 * 255).filter(ImageFilter.GaussianBlur(2))


@pytest.mark.parametrize(
    ("convert", "obstacle"),
    [
        (None, "5"),
        (to_palette_mask, "5"),
        (to_palette_mask, "#FF0000"),
        (lambda mask: mask.astype(np.uint16), "5"),
        (lambda mask: mask.astype(np.uint16) * 257, "5"),
        (lambda mask: Image.fromarray(mask).convert("RGB"), "5"),
        (lambda mask: Image.fromarray(mask).convert("RGBA"), "5"),
        (lambda mask: Image.fromarray(mask).convert("LA"), "5"),
        (to_rgb_mask, "#ff0000"),
        (lambda mask: mask // 5, "1"),
        (lambda mask: mask // 5, "255"),
        (lambda mask: mask // 5 * 255, "1"),
        (lambda mask: mask == 5, "1"),
        (to_inverted_palette_mask, "255"),
        (to_inverted_palette_mask, "#ffffff"),
        (to_antialiased_mask, "255"),
        (to_antialiased_mask, "1"),
        (lambda mask: np.where(mask, 255, np.arange(96) // 8 * 10 + 130).astype(np.uint8), "255"),
        (make_color_converter([255, 0, 0, 100], [0, 90, 0, 255]), "#ff0000"),
        (lambda mask: to_antialiased_mask(mask).convert("RGB"), "#ffffff"),
        (make_color_converter([255, 0, 0, 255], [255, 0, 0, 0]), "#ff0000"),
        (make_color_converter([255, 0, 0, 100], [0, 0, 0, 0]), "#ff0000"),
        (make_color_converter([255, 255, 255, 255], [255, 255, 255, 0]), "255"),
        (to_black_on_transparent, "#000000"),
        (lambda mask: Image.fromarray(to_black_on_transparent(mask)).quantize(), "#000000"),
        (lambda mask: mask[::4, ::4], "5"),
        (lambda mask: mask.repeat(3, axis=0).repeat(3, axis=1), "5"),
    ],
)
def test_encoding_does_not_affect_labels(convert, obstacle):
    write_drive(4, convert=convert)
    assert (load_labeled_test_drive(obstacle).labels == compute_expected_labels(4)).all()


@pytest.mark.parametrize(
    ("first_convert", "second_convert", "obstacle"),
    [
        (to_palette_mask, lambda mask: to_palette_mask(mask).convert("RGB"), "5"),
        (to_palette_mask, lambda mask: mask, "5"),
        (lambda mask: mask, to_quantized_mask, "5"),
        (lambda mask: mask == 5, to_inverted_palette_mask, "255"),
        (lambda mask: mask == 5, lambda mask: mask // 5, "#ffffff"),
        (lambda mask: mask // 5, to_antialiased_mask, "1"),
        (
            make_color_converter([255, 255, 255], [0, 0, 0]),
            make_color_converter([255, 255, 255], [0, 90, 0]),
            "#ffffff",
        ),
        (lambda mask: mask == 5, lambda mask: mask.astype(np.uint16) // 5 * 65535, "255"),
        (to_rgb_mask, lambda mask: to_quantized_mask(to_rgb_mask(mask)), "#ff0000"),
    ],
)
def test_mixed_encodings_do_not_affect_labels(first_convert, second_convert, obstacle):
    write_drive(4, convert=first_convert)
    write_drive(2, convert=second_convert)
    assert (load_labeled_test_drive(obstacle).labels == compute_expected_labels(4)).all()


def test_fractional_pixel_values_raise():
    write_drive(4, mask_path="masks/frame{}.tif", convert=lambda mask: mask / np.float32(6))
    with pytest.raises(UnreadableFileError) as error_info:
        load_labeled_test_drive("0")
    assert error_info.value.path.name == "frame0.tif"


def test_void_value_255_is_not_merged_with_class_1():
    write_drive(4, convert=lambda mask: np.where(np.arange(96) >= 80, np.uint8(255), mask // 5))
    expected_labels = compute_expected_labels(4)
    assert (load_labeled_test_drive("1").labels == expected_labels).all()
    expected_labels = np.where(np.arange(24) % 6 == 5, IGNORE, expected_labels)
    assert (load_labeled_test_drive("1", ignore="255").labels == expected_labels).all()


def test_multi_page_mask_raises():
    write_drive(1, mask_path=None)
    page = Image.new("L", (96, 64), 5)
    save_image(page, "masks/frame0.tif", save_all=True, append_images=[page])
    with pytest.raises(AlenvError, match=r"frame0\.tif has 2 pages"):
        load_labeled_test_drive("5")
