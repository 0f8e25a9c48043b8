"""Discovery of image frames, and decoding of those that are not plain 8-bit photos."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.discovery import find_image_frames
from alenv.annotations.labeling import load_labeled_drive
from alenv.features.extractors import Extractor
from alenv.media.files import UnreadableFileError
from alenv.media.image_files import ImageFileFrame, ImageFileSource
from alenv.media.scan import ScanCache
from alenv.utils.files import hash_file
from tests.fixtures.labels import FRAME_SIZE
from tests.fixtures.tasks import compute_expected_labels, make_frame, save_image, write_drive

pytestmark = pytest.mark.usefixtures("working_directory")

CLASS_MAPPING = ClassMapping.from_obstacle_options("5")


def make_thermal_frame(index):
    """Return raw intensities that rise with `index`, within a small part of the 16-bit range."""
    noise = np.random.default_rng(index).integers(0, 11, FRAME_SIZE[::-1])
    return 29_300 + 30 * index + noise + 20 * make_frame(index)[1].astype(int)


@pytest.mark.parametrize(
    ("image_pattern", "mask_pattern"),
    [
        ("{}/rgb.jpg", "{}/labels.png"),
        ("{}.jpg", "{}.png"),
        ("{}.png", "{}m.png"),
        ("{}.png", "{}_gt_color.png"),
        ("{}.jpg", "{}_mask.jpg"),
        ("img_{}.png", "mask_{}.png"),
        ("train/{}.png", "trainannot/{}.png"),
        ("a/{}.jpg", "b/{}.png"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
        ("frames/{}.png", "masks/renamed-{}.png"),
        ("to label/{}.png", "to label/{}m.png"),
    ],
)
def test_masks_are_excluded_without_an_annotation_location(image_pattern, mask_pattern):
    write_drive(3, f"drive [2024]/{image_pattern}", f"drive [2024]/{mask_pattern}")
    paths = [frame.path for frame in find_image_frames("drive [2024]")]
    assert paths == [Path("drive [2024]", image_pattern.format(i)).absolute() for i in range(3)]


@pytest.mark.parametrize("pattern", ["d/{}_right.png", "d/labels/{}.png", "d/{}.tif"])
def test_photos_with_mask_like_names_are_frames(pattern):
    write_drive(3, "d/{}.png", None)
    write_drive(3, pattern, None)
    assert len(find_image_frames("d")) == 6


def test_piecewise_constant_images_are_frames_next_to_their_masks():
    for index in range(4):
        save_image(make_frame(index)[1] * 40, f"segment_1/{index}.png")
        save_image(make_frame(index)[1], f"segment_1/{index}_mask.png")
    drive = load_labeled_drive("segment_1", "segment_1", CLASS_MAPPING)
    assert (drive.labels == compute_expected_labels(4)).all()


@pytest.mark.parametrize(
    ("suffix", "convert"),
    [
        ("png", lambda values: values.astype(np.uint16)),
        ("tif", lambda values: values.astype(np.int32)),
        ("tif", lambda values: values.astype(np.float32) / 100 - 300),
    ],
)
def test_high_bit_depth_frames_share_levels_that_ignore_a_dead_pixel(suffix, convert):
    for index in range(4):
        values = make_thermal_frame(index)
        values[0, 0] = 65_535 if index == 0 else values[0, 0]
        save_image(convert(values), f"d/{index}.{suffix}")
    for index, frame in enumerate(find_image_frames("d")):
        expected = (make_thermal_frame(index) - 29_300) / 170 * 255
        assert abs(frame.read_pixels(FRAME_SIZE).color[1:, :, 0] - expected[1:]).max() <= 1


def test_levels_ignore_an_all_zero_frame_and_explicit_levels_change_the_identity():
    save_image(make_thermal_frame(0).astype(np.uint16), "d/0.png")
    save_image(np.zeros(FRAME_SIZE[::-1], np.uint16), "d/1.png")
    save_image(make_frame(0)[0], "d/2.png")
    estimated, _, eight_bit = find_image_frames("d")
    explicit = find_image_frames("d", levels=(29_000, 30_000))[0]
    assert estimated.levels == (29_300, 29_410)
    assert explicit.levels == (29_000, 30_000)
    assert eight_bit.levels is None
    assert estimated.identity != explicit.identity
    assert estimated.pixel_digests != explicit.pixel_digests
    assert eight_bit.identity == hash_file(eight_bit.path)


def test_test_frames_use_the_levels_of_the_pool():
    for index, directory in enumerate(("images", "images", "test")):
        save_image(make_thermal_frame(index).astype(np.uint16), f"{directory}/{index}.png")
        save_image(make_frame(index)[1], f"masks/{index}.png")
    drive = load_labeled_drive("images", "masks", CLASS_MAPPING, test_image_location="test")
    assert drive.test[0].frame.levels == drive.pool[0].frame.levels == (29_300, 29_410)


@pytest.mark.parametrize("scale", [1, 3])
def test_non_finite_depth_values_are_excluded_from_patch_statistics(scale):
    write_drive(1, mask_path=None)
    depth = np.full(FRAME_SIZE[::-1], 8, np.float32)
    depth[:, :16] = 2
    depth[:16:2, :16], depth[16:30, 16:32], depth[32:48, 16:32] = np.inf, np.nan, -np.inf
    save_image(depth.repeat(scale, 0).repeat(scale, 1), "depth/frame0.tif")
    (frame,) = find_image_frames("images", channels={"depth": "depth"})
    views = Extractor.from_name("paper").extract_frame_views(frame.read_pixels(FRAME_SIZE))
    mean, deviation = views["depth"].T
    assert mean[[0, 7]] == pytest.approx([2, 8])
    assert 2 < mean[13] < 8
    assert deviation == pytest.approx(0, abs=1e-5)


def test_read_error_keeps_its_attributes_when_a_worker_pickles_it():
    Path("empty.png").touch()
    with pytest.raises(UnreadableFileError) as caught:
        ImageFileFrame(Path("empty.png")).read_pixels(FRAME_SIZE)
    restored = pickle.loads(pickle.dumps(caught.value))
    assert (restored.path, restored.reason) == (Path("empty.png"), caught.value.reason)
    assert str(restored) == str(caught.value)


def test_fault_names_the_unreadable_file_only_if_it_is_a_channel():
    write_drive(1, mask_path=None)
    empty_path = Path("empty.png")
    empty_path.touch()
    with_channel = ImageFileFrame(Path("images/frame0.png"), {"depth": empty_path})
    source = ImageFileSource([ImageFileFrame(empty_path), with_channel])
    image_entry, channel_entry = source.scan_files(ScanCache())
    assert image_entry.fault
    assert channel_entry.fault == f"empty.png {image_entry.fault}"
