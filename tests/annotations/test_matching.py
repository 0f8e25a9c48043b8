"""Matching annotations to frames."""

from pathlib import Path

import pytest

from alenv.annotations.diagnostics import FileCondition, FileWarning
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


@pytest.mark.parametrize(
    ("image_pattern", "annotation_pattern"),
    [
        ("frame_{:04}", "9a3f01c2-frame_{:04}"),
        ("frame_{:04}", "9a3f01c2__frame_{:04}"),
        ("{}", "1a2b3c4d__9a3f01c2-{}"),
        ("20240101-{}", "1a2b3c4d__20240101-{}"),
        ("my run {}", "1a2b3c4d__my%20run%20{}"),
        ("run.2 ({})", "run-2-{}-_png.rf.0d1f8c0ab3e54c1f9d1f8c0ab3e54c1f"),
        ("my run ({})", "00000000-my_run_{}"),
        ("Frame{}", "frame{}.PNG"),
        ("20240101-{}", "20240101-{}"),
    ],
)
def test_files_renamed_by_a_tool_match_their_frames(image_pattern, annotation_pattern):
    write_drive(4, f"images/{image_pattern}.png", None)
    exports.write_yolo("masks", make_frame_names(0, 2, pattern=annotation_pattern))
    assert_frames_labeled(load_partial_labels("big rock"), [0, 2])


def test_unmatched_annotation_is_skipped_if_empty_and_raises_otherwise():
    write_drive(4, mask_path=None)
    exports.write_yolo("masks", make_frame_names(0))
    empty_path = Path("masks/labels/train/frame11.txt").absolute()
    write_text(empty_path, "")
    assert_frames_labeled(load_partial_labels("big rock"), [0])
    exports.write_cvat("masks", make_frame_names(12))
    message = get_load_error("big rock", loader=load_partial_labels)
    assert_contains(message, "frame12.png", "annotations.xml")


def test_directories_disambiguate_drives_with_identical_frame_names():
    write_drive(1, "images/monday/{}.png", None)
    save_image(make_frame(1)[0], "images/tuesday/0.png")
    exports.write_coco("masks", {0: "monday/0", 1: "tuesday/0"})
    assert (load_labeled_test_drive("big rock").labels == compute_expected_labels(2)).all()
    drive = load_labeled_test_drive(
        "big rock", images="images/monday", test_images="images/tuesday"
    )
    assert (drive.labels == compute_expected_labels(2)).all()
    exports.write_coco("masks", {0: "0"})
    frame_paths = (str(Path(f"images/{day}/0.png")) for day in ("monday", "tuesday"))
    assert_contains(get_load_error("big rock"), *frame_paths)


def test_two_exports_are_merged_but_two_per_frame_files_conflict():
    write_drive(2, mask_path=None)
    exports.write_coco("masks/a", {0: "frame0", 1: "frame1"})
    exports.write_coco("masks/b", {2: "frame0", 1: "frame1"})
    drive, expected_labels = load_labeled_test_drive("big rock"), compute_expected_labels(3)
    assert (drive.labels[0] == expected_labels[0] | expected_labels[2]).all()
    merged_paths = (Path("images/frame0.png").absolute(),)
    assert drive.warnings[0] == FileWarning(FileCondition.MERGED_ANNOTATIONS, merged_paths)
    exports.write_voc("masks/c", {0: "frame0"})
    exports.write_voc("masks/d", {2: "frame0"})
    conflicting_paths = (str(Path(f"masks/{name}/Annotations/frame0.xml")) for name in "cd")
    assert_contains(get_load_error("big rock"), *conflicting_paths)
