"""`alenv prepare masks --classes`, and the labels that a region task stores."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alenv.datasets.regions import RegionLabels
from alenv.labels import IGNORE, LabelSchema
from alenv.tasks import store
from tests.fixtures.exports import WRITERS, list_objects, make_box_mask, make_frame_names
from tests.fixtures.tasks import PREPARE_ARGUMENTS, make_frame, save_image, write_drive

pytestmark = pytest.mark.usefixtures("empty_data_directory")


def write_masks(masks):
    for index, mask in enumerate(masks):
        save_image(make_frame(index)[0], f"images/frame{index}.png")
        save_image(mask.astype(np.uint8), f"masks/frame{index}.png")


def make_striped_mask(*values):
    return np.tile(np.repeat(values, 96 // len(values)), (64, 1))


def read_fingerprint():
    return store.read_task("mine").manifest.fingerprint


@given(st.integers(0, 10**6), st.integers(2, 200), st.floats(0, 1))
def test_patch_has_its_dominant_class_unless_over_half_is_ignored(seed, class_count, fraction):
    rng = np.random.default_rng(seed)
    pixels = rng.choice(rng.integers(class_count, size=3), (40, 50))
    pixels[rng.random(pixels.shape) < fraction] = IGNORE
    pixels[:8, :16], pixels[8:16, :16] = IGNORE, class_count - 1  # exactly half is ignored
    labels = RegionLabels.from_pixels(pixels, LabelSchema(tuple(map(str, range(class_count)))))
    assert np.array_equal(labels.decode_pixels(), pixels[:32, :48])
    patches = pixels[:32, :48].reshape(2, 16, 3, 16).swapaxes(1, 2).reshape(6, 256)
    assert labels.patch_labels.tolist() == [
        IGNORE if (patch < 0).sum() > 128 else np.bincount(patch[patch >= 0]).argmax()
        for patch in patches
    ]


@pytest.mark.parametrize("format_name", WRITERS)
def test_every_annotation_format_gives_the_same_labels(cli, format_name):
    write_drive(5, mask_path=None)
    WRITERS[format_name]("masks", make_frame_names(*range(5)))
    assert cli(*PREPARE_ARGUMENTS, "--classes", "background,big rock,bush").code == 0
    expected = np.zeros((5, 64, 96), int)
    for index, pixels in enumerate(expected):
        for class_name, edges in list_objects(index):
            pixels[make_box_mask(*edges)] = 2 if class_name == "bush" else 1
    stored = store.read_task("mine")
    labels = np.vstack([stored.load_array("pool_labels"), stored.load_array("test_labels")])
    assert np.array_equal(labels, expected[:, 8::16, 8::16].reshape(5, -1))
    # A polygon includes its boundary, which adds up to one row and one column.
    assert (stored.load_array("pool_pixel_labels") != expected[:4]).mean() < 0.02


def test_test_pixels_are_counted_by_class_without_ignored_ones(cli):
    mask = make_striped_mask(1, 2, 255)
    mask[:4] = 7
    write_masks([mask] * 5)
    assert cli(*PREPARE_ARGUMENTS, "--classes", "road=2,grass=1,wire=7").code == 0
    stored = store.read_task("mine")
    assert (stored.manifest.classes, stored.manifest.grid) == (("road", "grass", "wire"), (4, 6))
    assert stored.load_array("test_labels")[0, :6].tolist() == [1, 1, 0, 0, IGNORE, IGNORE]
    pixel_counts = stored.load_array("test_pixel_counts")[0]
    assert pixel_counts[[0, 5, 8]].tolist() == [[0, 192, 64], [0, 0, 64], [256, 0, 0]]
    assert pixel_counts.sum(axis=0).tolist() == [60 * 32, 60 * 32, 4 * 96]


def test_held_out_block_shares_the_most_classes_with_the_pool(cli):
    common, rare = make_striped_mask(1, 2), make_striped_mask(1, 2, 3)
    write_masks([rare, rare, common, common, make_striped_mask(1, 2, 4)])
    assert cli(*PREPARE_ARGUMENTS, "--classes", "1,2,3,4").code == 0
    stored = store.read_task("mine")
    assert np.unique(stored.load_array("test_labels")).tolist() == [0, 1, 2]
    assert np.unique(stored.load_array("pool_labels")).tolist() == [0, 1, 2, 3]


def test_classes_missing_from_the_pool_or_the_test_set_are_reported(cli):
    write_masks([make_striped_mask(1, 2, 3)] * 3)
    save_image(make_frame(9)[0], "test/frame9.png")
    save_image(make_striped_mask(1, 2, 4).astype(np.uint8), "masks/frame9.png")
    classes = "a=1,b=2,pond=3,rock=4"
    lines = cli(*PREPARE_ARGUMENTS, "--classes", classes, "--test-images", "test").out.splitlines()
    assert [("pond" in line, "rock" in line) for line in lines[2:4]] == [(0, 1), (1, 0)]


def test_fingerprint_changes_with_one_pixel_but_not_with_the_mask_encoding(cli, cli_error):
    masks = [make_striped_mask(1, 2) for _ in range(5)]
    write_masks(masks)
    cli(*PREPARE_ARGUMENTS, "--classes", "a=1,b=2")
    fingerprint, directory = read_fingerprint(), store.read_task("mine").directory
    write_masks([mask + 10 for mask in masks])
    assert cli(*PREPARE_ARGUMENTS, "--classes", "a=11,b=12").code == 0
    assert store.read_task("mine").directory == directory
    masks[0][0, 0] = 2
    write_masks(masks)
    assert "--replace" in cli_error(*PREPARE_ARGUMENTS, "--classes", "a=1,b=2")
    cli(*PREPARE_ARGUMENTS, "--classes", "a=1,b=2", "--replace")
    assert read_fingerprint() != fingerprint


@pytest.mark.parametrize(
    ("frame_count", "arguments", "expected_option"),
    [
        (5, ["--classes", "1"], "--classes"),
        (5, ["--classes", "1,2", "--cover", "0.2"], "--cover"),
        (5, ["--classes", "1,2", "--find", "rock"], "--find"),
        (1, ["--classes", "1,2"], "--test-images"),
    ],
)
def test_invalid_input_stores_nothing(cli_error, frame_count, arguments, expected_option):
    write_masks([make_striped_mask(1, 2)] * frame_count)
    assert expected_option in cli_error(*PREPARE_ARGUMENTS, *arguments)
    assert not store.list_task_names()


@pytest.mark.parametrize("target", [("--classes", "all"), ("--obstacle", "5")])
def test_unused_files_and_duplicates_are_reported(cli, target):
    write_drive()
    Path("images/frame0.png").write_bytes(Path("images/frame8.png").read_bytes())
    Path("images/drive.bag").write_bytes(b"#ROSBAG")
    output = cli(*PREPARE_ARGUMENTS, *target).out
    assert "drive.bag" in output
    assert "Annotation files: 10 used" in output
    assert "copies of test frames: 1." in output
    assert len(store.read_task("mine").load_array("pool_labels")) == 7


def test_control_characters_of_class_names_are_stored_but_not_printed(cli):
    write_masks([make_striped_mask(1, 2)] * 5)
    assert "\x1b" not in cli(*PREPARE_ARGUMENTS, "--classes", "a\x1b[31m=1,b=2").out
    assert store.read_task("mine").manifest.classes == ("a\x1b[31m", "b")


def test_small_first_frame_does_not_determine_the_grid(cli):
    write_masks([make_striped_mask(1, 2)] * 5)
    save_image(make_frame(1, (48, 32))[0], "images/frame0.png")
    assert cli(*PREPARE_ARGUMENTS, "--classes", "1,2").code == 0
    assert store.read_task("mine").manifest.grid == (4, 6)
