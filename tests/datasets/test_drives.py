"""`alenv prepare masks` on the file layouts and image formats that users have."""

import re
import shutil
import unicodedata
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import ExifTags, Image

import alenv
from alenv.datasets import drives
from alenv.datasets.options import PrepareOptions
from alenv.datasets.results import QueryTaskSummary
from alenv.features.extractors import Extractor
from alenv.media import images
from alenv.utils import parallel
from tests.fixtures.labels import load_labeled_test_drive
from tests.fixtures.tasks import (
    PREPARE_ARGUMENTS,
    compute_expected_labels,
    load_all_labels,
    make_frame,
    save_image,
    write_drive,
)

pytestmark = pytest.mark.usefixtures("empty_data_directory")

PREPARE_MASKS = (*PREPARE_ARGUMENTS, "--obstacle", "5")
UNRELATED_FILES = (
    "__MACOSX/1.jpg",
    "._0001.jpg",
    ".DS_Store",
    "Thumbs.db",
    "readme.txt",
    ".cache/1.png",
)


def make_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def rotate_image(image, degrees=90):
    return image.rotate(degrees, expand=True)


def test_result_summarizes_the_split():
    write_drive()
    options = PrepareOptions(Extractor.from_name("paper"))
    result = drives.prepare_labeled_drive("mine", load_labeled_test_drive("5"), options)
    # Every other frame has an obstacle in 2 of its 24 patches.
    assert result.tasks == [QueryTaskSummary("mine", 8, 4, 2, 1, pytest.approx(1 / 24))]
    assert not result.skipped_tasks
    assert not result.warnings


@pytest.mark.parametrize(
    ("image_pattern", "mask_pattern", "image_location", "mask_location"),
    [
        ("d/{:04}.JPG", "d/{:04}.png", "d", "d"),
        ("d/{:04}.jpeg", "d/{:04}m.png", "d", "d"),
        ("d/{:04}.png", "d/{:04}_mask.png", "d", "d"),
        ("d/{:04}.png", "d/{:04}_mask.png", "d/*.png", "d/*_mask.png"),
        ("d/{:04}.tiff", "d/masks/mask_{:04}.png", "d", "d/masks"),
        ("d/{}/rgb.jpg", "d/{}/labels.png", "d/*/rgb.jpg", "d/*/labels.png"),
        ("d/{}/rgb.jpg", "d/{}/labels.png", "d", "d"),
        ("d/img_{}.jpg", "d/mask_{}.png", "d", "d"),
        ("i/{}_rgb.png", "m/{}_label.png", "i", "m"),
        ("i/ulm/ulm_{}_leftImg8bit.png", "m/ulm/ulm_{}_gtFine_labelIds.png", "i", "m"),
        ("d/images/{}.png", "d/masks/{}.png", "d", "d"),
        ("i/all/{}.jpg", "m/train/{}.png", "i", "m"),
        ("i/run{}/0.jpg", "m/run{}/0.png", "i", "m"),
        ("é [1] (a)/é {}.png", unicodedata.normalize("NFD", "m/é {}.png"), "é [1] (a)", "m"),
    ],
)
def test_images_and_masks_match_by_name_in_natural_order(
    image_pattern, mask_pattern, image_location, mask_location
):
    write_drive(12, image_pattern, mask_pattern)
    for name in UNRELATED_FILES:
        path = Path(image_pattern.split("/")[0], name)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"\xff invalid")
    drive = load_labeled_test_drive("5", images=image_location, masks=mask_location)
    assert (drive.labels == compute_expected_labels(12)).all()


@pytest.mark.parametrize(
    "subdirectories", [("01/01", "01/02", "02/01"), (".", "more"), ("seg_01", "to label")]
)
def test_equal_frame_numbers_match_the_masks_of_their_own_subdirectory(subdirectories):
    for name in subdirectories:
        write_drive(2, f"v1/images/{name}/{{}}.png", f"v2/masks/{name}/{{}}.png")
    Path("v2/images").mkdir()
    pool = load_labeled_test_drive("5", images="v1/images", masks="v2/masks").pool
    assert len(pool) == 2 * len(subdirectories)
    for labeled in pool:
        expected_path = str(labeled.frame.path).replace("v1/images", "v2/masks")
        assert str(labeled.annotations[0].path) == expected_path


def test_exact_name_match_takes_precedence_over_a_stripped_prefix():
    write_drive(2, "images/{}.png", "masks/{}.png")
    write_drive(2, "images/img_{}.png", "masks/img_{}.png")
    for labeled in load_labeled_test_drive("5").pool:
        assert labeled.frame.path.name == labeled.annotations[0].path.name


@pytest.mark.parametrize(
    ("name", "convert_image", "save_options"),
    [
        ("a.png", lambda image: image.convert("L"), {}),
        ("a.png", lambda image: image.convert("RGBA"), {}),
        ("a.tif", lambda image: image.convert("CMYK"), {}),
        ("a.jpg", lambda image: image.convert("CMYK"), {"quality": 98}),
        ("a.png", lambda image: np.asarray(image.convert("L")).astype(np.uint16) * 257, {}),
        ("a.jpg", rotate_image, {"exif": make_exif(6), "quality": 98}),
        ("a.tif", rotate_image, {"exif": make_exif(6)}),
        ("a.png", lambda image: image.resize((288, 192), Image.Resampling.NEAREST), {}),
    ],
)
def test_images_decode_to_upright_rgb(name, convert_image, save_options):
    expected = Image.fromarray(make_frame(0)[0][..., 0]).convert("RGB")
    save_image(convert_image(expected), name, **save_options)
    assert abs(images.read_rgb_image(Path(name), (96, 64)) - np.asarray(expected, float)).mean() < 2
    width, height = images.read_working_size(Path(name))
    assert width / height == 1.5


@pytest.mark.parametrize("mask_rotation", [0, 90])
def test_masks_align_with_exif_rotated_images(cli, mask_rotation):
    for index in range(10):
        image, mask = map(Image.fromarray, make_frame(index))
        save_image(rotate_image(image), f"images/{index}.jpg", exif=make_exif(6))
        save_image(rotate_image(mask, mask_rotation), f"masks/{index}.png")
    cli(*PREPARE_MASKS)
    assert (load_all_labels() == compute_expected_labels()).all()


def test_failed_preparation_names_the_file_and_keeps_the_stored_task(
    cli, cli_error, monkeypatch, empty_data_directory
):
    write_drive()
    cli(*PREPARE_MASKS)
    original_directories = sorted(empty_data_directory.glob("arrays/mine.*"))
    image_path = Path("images/frame7.png")
    image_bytes = image_path.read_bytes()
    image_path.write_bytes(image_bytes[: len(image_bytes) // 2])
    assert "frame7.png" in cli_error(*PREPARE_MASKS, "--replace")
    Image.new("1", (10_000, 9_000)).save(image_path)
    message = cli_error(*PREPARE_MASKS, "--replace")
    assert "frame7.png" in message
    assert f"{images.MAX_PIXEL_COUNT:,}" in message
    image_path.write_bytes(image_bytes)
    with monkeypatch.context() as patch:
        patch.setattr(drives, "write_patch_labels", Mock(side_effect=KeyboardInterrupt))
        assert cli(*PREPARE_ARGUMENTS, "--obstacle", "0", "--replace").code == 130
    Path("masks/frame4.png").rename("masks/frame4.jpg")
    assert "frame4.jpg" in cli_error(*PREPARE_MASKS, "--replace")
    Path("masks/frame4.jpg").unlink()
    assert "frame4.png" in cli_error(*PREPARE_MASKS, "--replace")
    assert sorted(empty_data_directory.glob("arrays/mine.*")) == original_directories
    assert (load_all_labels() == compute_expected_labels()).all()


def test_fingerprint_depends_on_content_and_settings_but_not_paths(cli, empty_data_directory):
    def compute_fingerprint(images="images", masks="masks", obstacle="5"):
        arguments = ("--images", images, "--masks", masks, "--obstacle", obstacle, "--replace")
        assert cli("prepare", "masks", "--name", "mine", *arguments).code == 0
        return alenv.load_task("mine").fingerprint

    write_drive()
    write_drive(10, "a/{}.png", "b/{}_mask.png")
    original = compute_fingerprint()
    assert compute_fingerprint(images="a", masks="b") == original
    assert compute_fingerprint(obstacle="0") != original
    save_image(make_frame(11)[0], "images/frame1.png")
    assert compute_fingerprint() != original
    assert len(list(empty_data_directory.glob("arrays/mine.*"))) == 1


def test_test_images_leave_the_pool_and_cannot_share_its_masks(cli, cli_error):
    write_drive()
    shutil.copytree("images", "test", ignore=lambda _, names: [n for n in names if n < "frame6"])
    arguments = (*PREPARE_MASKS, "--test-images", "test")
    assert "frame6.png" in cli_error(*arguments)
    shutil.copytree("masks", "test-masks")
    assert cli(*arguments, "--test-masks", "test-masks").code == 0
    assert (alenv.load_task("mine").pool_labels == compute_expected_labels(6)).all()


def test_extra_channel_becomes_a_view_in_its_own_units(cli):
    write_drive()
    for index in range(10):
        save_image(make_frame(index)[1].astype(np.uint16) * 1000, f"images/frame{index}_ir.png")
    cli(*PREPARE_MASKS, "--channel", "thermal=images/*_ir.png")
    task = alenv.load_task("mine", views=["thermal"])
    assert (task.pool_features[..., 0] == 5000.0 * task.pool_labels).all()


def test_user_extractor_computes_patch_features_of_a_validated_shape(cli, cli_error):
    Path("custom.py").write_text(
        "def compute_means(tiles):\n    return tiles.mean(axis=(1, 2))\n"
        "def flatten_tiles(tiles):\n    return tiles.ravel()"
    )
    write_drive()
    cli(*PREPARE_MASKS, "--features", "custom.compute_means")
    assert alenv.load_task("mine-compute_means").pool_features[0, 6].tolist() == [220, 30, 30]
    assert "[24, any]" in cli_error(*PREPARE_MASKS, "--features", "custom.flatten_tiles")


def test_progress_is_logged_when_stderr_is_not_a_terminal(cli, monkeypatch):
    write_drive()
    monkeypatch.setattr(parallel, "LOG_INTERVAL_SECONDS", 0)
    assert re.search(r"features: 7\D+10$", cli(*PREPARE_MASKS).err, re.MULTILINE)
