"""Loading the labels of partly and fully annotated drives, and the resulting warnings."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import alenv
from alenv.annotations.diagnostics import (
    FileCondition,
    FileWarning,
    ThinObjectWarning,
    UnmappedClassWarning,
)
from tests.fixtures import exports
from tests.fixtures.exports import make_frame_names
from tests.fixtures.labels import (
    assert_contains,
    assert_frames_labeled,
    get_load_error,
    load_labeled_test_drive,
    load_partial_labels,
    write_text,
)
from tests.fixtures.tasks import compute_expected_labels, make_frame, save_image, write_drive


def list_frame_paths(*indices, pattern="frame{}"):
    return tuple(Path(f"images/{pattern.format(index)}.png").absolute() for index in indices)


def test_one_location_with_four_formats_matches_frames_by_alias():
    write_drive(9, mask_path=None)
    pattern = "round-{0}_copy"
    exports.write_cvat_masks("export", make_frame_names(0, 1, pattern=pattern))
    shutil.make_archive("masks/round1", "zip", "export")
    exports.write_label_studio(
        "masks/round2", make_frame_names(2, 3, pattern=pattern), exports.encode_label_studio_brush
    )
    exports.write_labelme("masks/round3", make_frame_names(4, 5, pattern=pattern))
    exports.write_yolo("masks/round4", make_frame_names(6, pattern=pattern))
    for index in (4, 5, 7):
        shutil.copy(f"images/frame{index}.png", f"masks/round3/{pattern.format(index)}.png")
    write_text("masks/offered.json", "[[]]")
    frame_aliases = {f"{pattern.format(index)}.png": index for index in range(9)}
    result = load_partial_labels("Big Rock", frame_aliases=frame_aliases)
    assert_frames_labeled(result, range(7))
    assert result.warnings == [
        FileWarning(FileCondition.UNRECOGNIZED_FORMAT, (Path("masks/offered.json").absolute(),)),
        UnmappedClassWarning({"bush"}, "free"),
    ]
    assert_contains(" ".join(map(str, result.warnings)), "offered.json", "bush")


@pytest.mark.parametrize(
    "location",
    [
        "masks/a/annotations/*.json",
        "masks/*/annotations",
        "masks/a/annotations/instances.json",
        ["masks/a"],
    ],
)
def test_location_is_a_file_glob_or_list_and_frame_without_shapes_is_labeled(location):
    write_drive(4, mask_path=None)
    document = exports.make_coco_document(make_frame_names(0, 1))
    document["annotations"].pop()
    write_text("masks/a/annotations/instances.json", json.dumps(document))
    assert_frames_labeled(load_partial_labels("big rock", masks=location), [0, 1])


def test_frame_without_yolo_file_is_empty_in_a_complete_drive():
    write_drive(4, mask_path=None)
    exports.write_yolo("masks", make_frame_names(0, 2))
    drive = load_labeled_test_drive("big rock")
    assert (drive.labels == compute_expected_labels(4)).all()
    assert drive.warnings[0] == FileWarning(FileCondition.MISSING_YOLO_FILE, list_frame_paths(1, 3))


def test_frame_without_yolo_file_is_unlabeled_in_a_partial_drive_unless_listed():
    write_drive(4, mask_path=None)
    exports.write_yolo("masks", make_frame_names(0, 2))
    write_text("masks/unrelated/skip.txt", "frame3.png")
    assert_frames_labeled(load_partial_labels("big rock"), [0, 2])
    lines = [f"data/images/train/frame{index}.png\n" for index in range(3)]
    write_text("masks/train.txt", "".join(lines))
    assert_frames_labeled(load_partial_labels("big rock"), [0, 1, 2])


def test_other_formats_must_annotate_or_list_every_frame_of_a_complete_drive():
    write_drive(4, mask_path=None)
    exports.write_cvat_masks("masks", make_frame_names(0, 2))
    assert_contains(get_load_error("big rock"), "frame1.png", "2 of 4")
    write_text("masks/ImageSets/Segmentation/default.txt", "frame0\nframe1\nframe2\nframe3\n")
    drive = load_labeled_test_drive("big rock")
    assert (drive.labels == compute_expected_labels(4)).all()
    expected_warning = FileWarning(FileCondition.LISTED_WITHOUT_FILE, list_frame_paths(1, 3))
    assert drive.warnings[0] == expected_warning


def test_thin_object_warning_suggests_a_coverage_that_labels_it(cli):
    for index in range(10):
        mask = np.zeros((64, 96), np.uint8)
        mask[:, 21:25] = 5 * (index % 2 == 0)
        save_image(make_frame(index)[0], f"images/{index}.png")
        save_image(mask, f"masks/{index}.png")
    warning = ThinObjectWarning(list_frame_paths(0, 2, 4, 6, 8, pattern="{}"), 0.5, 0.25)
    assert load_partial_labels("5").warnings[0] == warning
    assert_contains(str(warning), "5 ", "0.png", "50%", "--cover 0.25")
    command = ["prepare", "masks", "--name", "poles", "--images", "images", "--masks", "masks"]
    failure = cli(*command, "--obstacle", "5")
    assert failure.code == 1
    assert str(warning) in failure.err
    success = cli(*command, "--obstacle", "5", "--cover", "0.25")
    assert success.code == 0
    assert "--cover" not in success.out + success.err
    labels = alenv.load_task("poles").pool_labels[0]
    assert labels.reshape(4, 6).tolist() == [[0, 1, 0, 0, 0, 0]] * 4


@pytest.mark.parametrize(
    ("region", "expected_types"), [(np.s_[:, 70:73], [ThinObjectWarning]), (np.s_[:2, 70:73], [])]
)
def test_thin_object_beside_a_large_one_warns_unless_its_area_is_negligible(region, expected_types):
    write_drive(1)
    mask = make_frame(0)[1]
    mask[region] = 5
    save_image(mask, "masks/frame0.png")
    assert list(map(type, load_labeled_test_drive("5").warnings)) == expected_types


def test_subpixel_object_is_reported_and_labeled_with_a_low_coverage():
    mask = np.zeros((64, 2048), np.uint8)
    mask[:, 100] = 5
    save_image(mask * 0, "images/0.png")
    save_image(mask, "masks/0.png")
    assert "--cover 0.01" in get_load_error("5")
    assert np.flatnonzero(load_labeled_test_drive("5", cover=0.01).labels).tolist() == [1]


def test_small_first_frame_does_not_determine_the_working_size():
    write_drive(3)
    for directory, pixels in zip(("images", "masks"), make_frame(0)):
        save_image(pixels[::2, ::2], f"{directory}/frame0.png")
    drive = load_labeled_test_drive("5")
    assert drive.size == (96, 64)
    assert (drive.labels == compute_expected_labels(3)).all()


def test_each_page_of_a_file_is_a_frame_with_its_own_annotation():
    first_page, second_page = (Image.fromarray(make_frame(index)[0]) for index in range(2))
    save_image(first_page, "images/stack.tif", save_all=True, append_images=[second_page])
    exports.write_voc("masks", {0: "stack"})
    assert_contains(get_load_error("big rock"), "stack_000001.png")
    exports.write_voc("masks", {1: "stack_000001"})
    assert (load_labeled_test_drive("big rock").labels == compute_expected_labels(2)).all()
