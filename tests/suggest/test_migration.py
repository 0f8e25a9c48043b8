"""Migration of a directory that release 0.2.0 wrote."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from alenv.errors import AlenvError
from tests.fixtures.tasks import save_image
from tests.fixtures.video import make_texture, read_directory_tree
from tests.suggest.helpers import get_obstacle_patches, import_patches, run_project, write_file

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "format2"
STORED_PATCHES = {
    "frames/frame0": [6, 12],
    "frames/frame2": [8, 14],
    "frames/frame3": [],
    "frames/frame4": [7, 13],
}


@pytest.fixture(autouse=True)
def released_project(saved_figures):
    for name in ("frames", "suggestions"):
        shutil.copytree(FIXTURE_DIRECTORY / name, name)
    for index in range(5):
        save_image(make_texture(index, (96, 64)), f"later/frame{index}.png")


def test_patch_labels_and_rounds_survive_an_immediate_change_of_drive():
    round_files = {path: path.read_bytes() for path in Path("suggestions").glob("round-*.*")}
    result = run_project(frames="later")
    assert get_obstacle_patches(result) == STORED_PATCHES
    assert (len(result.inputs.pending_indices), result.progress) == (2, None)
    shutil.rmtree("frames")
    assert import_patches() == STORED_PATCHES
    assert {path: path.read_bytes() for path in round_files} == round_files
    assert json.loads(Path("suggestions/labelled.json").read_text())["format"] == 2


def test_remaining_export_is_stored_whole_and_bound_to_the_stored_drive():
    Path("some").mkdir()
    for name in STORED_PATCHES:
        shutil.copy(FIXTURE_DIRECTORY / "masks" / f"{Path(name).name}.png", "some")
    result = run_project(frames="later", masks=["some"])
    assert get_obstacle_patches(result) == STORED_PATCHES
    shutil.rmtree("some")
    assert len(import_patches(obstacle="0")["frames/frame3"]) > 12


def test_export_that_was_added_for_the_next_drive_does_not_label_the_stored_drive():
    Path("some").mkdir()
    shutil.copy(FIXTURE_DIRECTORY / "masks/frame0.png", "some")
    os.utime("some/frame0.png", (0, 0))
    save_image(np.full((64, 96), 5, np.uint8), "some/next/frame2.png")
    os.utime("some/next/frame2.png", (2**31, 2**31))
    patches = import_patches(frames="later", masks=["some"])
    assert patches == STORED_PATCHES | {"later/frame2": list(range(24))}


def test_labels_whose_drive_is_absent_are_kept_until_it_returns():
    Path("frames").rename("absent")
    result = run_project(frames="later")
    assert get_obstacle_patches(result) == {"frames/frame3": [], "frames/frame4": [7, 13]}
    assert result.inputs.missing_frame_count == 2
    Path("absent").rename("frames")
    assert import_patches(frames="frames") == STORED_PATCHES


def test_detector_is_kept_if_its_frames_are_absent():
    detector = Path("suggestions/detector.json").read_bytes()
    for directory in ("frames", "suggestions/round-01"):
        shutil.rmtree(directory)
    assert run_project(frames="later").training is None
    assert Path("suggestions/detector.json").read_bytes() == detector


def test_exclusion_applies_to_the_copies_of_an_absent_drive():
    shutil.rmtree("frames")
    write_file("skip.txt", "frames/frame3.png")
    assert import_patches(frames="later", exclude="skip.txt") == {"frames/frame4": [7, 13]}


def test_failed_command_migrates_nothing():
    original_tree = read_directory_tree("suggestions")
    with pytest.raises(AlenvError, match="--obstacle=7"):
        run_project(obstacle="7")
    assert read_directory_tree("suggestions") == original_tree
