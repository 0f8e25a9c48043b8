"""Aligning annotations with frames that have another size or an EXIF orientation."""

import json

import pytest
from PIL import ExifTags, Image

from alenv.annotations.diagnostics import FileCondition
from tests.fixtures import exports
from tests.fixtures.labels import (
    assert_contains,
    get_load_error,
    load_labeled_test_drive,
    write_text,
)
from tests.fixtures.tasks import compute_expected_labels, make_frame, save_image, write_drive


def make_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("size", [(64, 64), (64, 96), (96, 56)])
def test_mask_with_different_aspect_ratio_raises(size):
    write_drive(
        2, convert=lambda mask: Image.fromarray(mask).resize(size, Image.Resampling.NEAREST)
    )
    assert_contains(get_load_error("5"), "frame0.png", f"{size[0]}x{size[1]}", "96x64")


@pytest.mark.parametrize(("orientation", "degrees"), [(3, 180), (6, 90), (8, 270)])
def test_masks_without_the_frames_exif_orientation_give_one_warning(orientation, degrees):
    exif = make_exif(orientation)
    for index in range(4):
        image, mask = (Image.fromarray(pixels) for pixels in make_frame(index))
        save_image(image.rotate(degrees, expand=True), f"images/{index}.jpg", exif=exif)
        save_image(mask, f"masks/{index}.png")
        save_image(mask.rotate(degrees, expand=True), f"tagged/{index}.png", exif=exif)
    untagged, tagged = load_labeled_test_drive("5"), load_labeled_test_drive("5", masks="tagged")
    assert (untagged.labels == compute_expected_labels(4)).all()
    assert (tagged.labels == compute_expected_labels(4)).all()
    [warning] = untagged.warnings
    assert (warning.condition, len(warning.paths)) == (FileCondition.ASSUMED_ORIENTATION, 4)
    assert tagged.warnings == []


def test_shapes_in_stored_pixel_coordinates_are_rotated_with_the_frame():
    stored_image = Image.fromarray(make_frame(0)[0]).rotate(90, expand=True)
    save_image(stored_image, "images/a.jpg", exif=make_exif(6))
    document = exports.make_coco_document({0: "a"})
    document["images"][0] |= {"width": 64, "height": 96}
    document["annotations"] = [{"image_id": 0, "category_id": 2, "bbox": [16, 80, 32, 16]}]
    write_text("masks/a.json", json.dumps(document))
    assert (load_labeled_test_drive("big rock").labels == compute_expected_labels(1)).all()
