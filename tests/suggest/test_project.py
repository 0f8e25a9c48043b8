"""The project store: annotations stay whole, and stay with the content of their frames."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from alenv.annotations.shapes import Box
from alenv.errors import AlenvError
from alenv.suggest.project import open_transaction
from alenv.suggest.rounds import run_round
from tests.fixtures.exports import encode_cvat_box, make_cvat_document
from tests.fixtures.video import read_copy_paths, read_directory_tree
from tests.suggest.helpers import (
    OUTPUT_DIRECTORY,
    get_obstacle_patches,
    import_patches,
    run_project,
    write_export,
    write_file,
    write_frames,
    write_mask,
    write_voc_file,
)

MONDAY_BOXES = {"0.png": {"rock": 1, "bush": 2}, "1.png": {"rock": 5}}
MONDAY_ROCKS = {"monday/0": [1], "monday/1": [5]}


@pytest.fixture(autouse=True)
def drives(saved_figures):
    write_frames("monday", 0)
    write_frames("tuesday", 10)


@pytest.fixture
def labeled_monday():
    write_export("exports/1.json", MONDAY_BOXES)
    assert import_patches(frames="monday", masks=["exports"], obstacle="rock") == MONDAY_ROCKS


def assert_error_changes_nothing(pattern, **arguments):
    original_tree = read_directory_tree()
    with pytest.raises(AlenvError, match=pattern):
        run_project(**arguments)
    assert read_directory_tree() == original_tree


def test_geometry_and_all_classes_outlive_the_export_and_the_drive(labeled_monday):
    Path("exports/1.json").unlink()
    assert import_patches() == MONDAY_ROCKS
    shutil.rmtree("monday")
    result = run_project(frames="tuesday", obstacle="bush")
    assert get_obstacle_patches(result) == {"monday/0": [2], "monday/1": []}
    assert Path("suggestions/detector.json").exists()
    with open_transaction(OUTPUT_DIRECTORY) as project:
        store = project.annotation_store
        (annotation,) = store.load_annotations(*next(iter(store.find_current_exports().items())))
    assert {shape.region for shape in annotation.shapes} == {Box(24, 8, 16, 16), Box(40, 8, 16, 16)}


def test_deleted_annotation_files_beside_the_frames_are_no_error():
    write_voc_file("monday/0.xml", "rock", 1)
    run_project(frames="monday", masks=["monday"], obstacle="rock")
    Path("monday/0.xml").unlink()
    assert import_patches() == {"monday/0": [1]}


@pytest.mark.parametrize("move", [shutil.move, shutil.copy, None])
def test_export_stays_bound_to_the_frames_that_it_first_matched(labeled_monday, move):
    if move:
        move("exports/1.json", "exports/renamed.json")
    write_export("exports/2.json", {"0.png": {"rock": 7}})
    assert import_patches(frames="tuesday", masks=["exports"]) == MONDAY_ROCKS | {"tuesday/0": [7]}


@pytest.mark.parametrize("path", ["exports/1.json", "exports/2.json"])
def test_correction_after_a_change_of_drive_applies_to_the_earlier_drive(labeled_monday, path):
    write_export(path, MONDAY_BOXES | {"1.png": {"rock": 6}})
    assert import_patches(frames="tuesday", masks=["exports"]) == MONDAY_ROCKS | {"monday/1": [6]}


@pytest.mark.parametrize(
    "boxes", [{"0.png": {"rock": 3}, "1.png": {"rock": 4}}, MONDAY_BOXES | {"2.png": {"rock": 4}}]
)
def test_changed_export_that_may_belong_to_either_drive_is_an_error(labeled_monday, boxes):
    write_export("exports/1.json", boxes)
    assert_error_changes_nothing("1.json", frames="tuesday", masks=["exports"])


def test_export_that_is_overwritten_for_other_frames_labels_the_current_drive(labeled_monday):
    write_export("exports/1.json", {"0.png": {"rock": 3}, "3.png": {"rock": 4}})
    expected = MONDAY_ROCKS | {"tuesday/0": [3], "tuesday/3": [4]}
    assert import_patches(frames="tuesday", masks=["exports"]) == expected


def test_mask_directory_stays_bound_and_an_empty_mask_of_another_drive_is_its_own():
    write_mask("masks/0.png", {1: 5})
    for path in ("masks/1.png", "other/1.png"):
        write_mask(path, {})
    expected = import_patches(frames="monday", masks=["masks"], obstacle="5")
    assert expected == {"monday/0": [1], "monday/1": []}
    assert run_project(frames="tuesday").has_reset_masks
    assert import_patches(masks=["masks", "other"]) == expected | {"tuesday/1": []}
    write_mask("masks/1.png", {2: 5})
    assert_error_changes_nothing("1.png")


def test_frames_that_are_overwritten_or_renumbered_keep_their_annotations(labeled_monday):
    Path("monday/1.png").replace("monday/0.png")
    shutil.copy("tuesday/1.png", "monday/1.png")
    result = run_project()
    assert get_obstacle_patches(result) == MONDAY_ROCKS
    assert len(result.inputs.pool) == 5


def test_newer_annotation_wins_until_the_user_forgets_it(labeled_monday):
    write_export("exports/2.json", {"0.png": {}})
    result = run_project()
    assert get_obstacle_patches(result) == MONDAY_ROCKS | {"monday/0": []}
    assert len(result.inputs.label_import.replaced_frame_ids) == 1
    write_export("exports/1.json", MONDAY_BOXES | {"1.png": {"rock": 6}})
    assert import_patches() == {"monday/0": [], "monday/1": [6]}
    Path("exports/2.json").unlink()
    assert import_patches(forgotten_paths=["exports/2.json"]) == {"monday/0": [1], "monday/1": [6]}


def test_newer_file_of_one_import_wins_and_exports_of_disjoint_classes_are_merged():
    write_export("exports/b.json", {"0.png": {"rock": 1}})
    write_export("exports/a.json", {"0.png": {"rock": 2}})
    write_export("exports/rocks.json", {"1.png": {"rock": 3}}, ["rock"])
    write_export("exports/bushes.json", {"1.png": {"bush": 4}}, ["bush"])
    patches = import_patches(frames="monday", masks=["exports"], obstacle="rock,bush")
    assert patches == {"monday/0": [2], "monday/1": [3, 4]}


@pytest.mark.parametrize("typo", ["rocks", "boulder", "rock,bushs"])
@pytest.mark.parametrize("masks", [{}, {"masks": ["voc"]}])
def test_unknown_class_is_an_error(typo, masks):
    write_voc_file("voc/0.xml", "rock", 1)
    write_voc_file("voc/1.xml", "bush", 2)
    run_project(frames="monday", masks=["voc"], obstacle="rock")
    assert_error_changes_nothing("--obstacle", obstacle=typo, **masks)


def test_mask_value_continues_a_class_name_until_the_class_changes(labeled_monday):
    write_mask("masks/2.png", {3: 255})
    expected = MONDAY_ROCKS | {"monday/2": [3]}
    assert import_patches(masks=["masks"], obstacle="255") == expected
    assert import_patches(obstacle="rock") == expected
    result = run_project(obstacle="bush")
    assert get_obstacle_patches(result) == {"monday/0": [2], "monday/1": []}
    assert result.inputs.labels.unused_options == ["255"]


def test_frames_that_were_annotated_for_another_class_do_not_count_as_free():
    write_export("rocks.json", {"0.png": {"rock": 1}}, ["rock"])
    write_export("bushes.json", {"1.png": {"bush": 2}}, ["bush"])
    run_project(frames="monday", masks=["rocks.json"], obstacle="rock")
    assert import_patches(masks=["bushes.json"], obstacle="bush") == {"monday/1": [2]}
    assert import_patches(obstacle="rock") == {"monday/0": [1]}


def test_listed_frame_without_a_shape_is_free_only_if_it_was_offered_or_the_export_is_complete():
    first, second = (
        item.entry.frame.path for item in run_project(frames="monday", k=2).selected_frames
    )
    write_export("all.json", {f"{index}.png": {} for index in range(4)} | {first.name: {"rock": 1}})
    result = run_project(masks=["all.json"], obstacle="rock", k=1)
    expected = {f"monday/{first.stem}": [1], f"monday/{second.stem}": []}
    assert get_obstacle_patches(result) == expected
    assert len(result.inputs.label_import.unvisited_frame_ids) == 2
    assert import_patches() == expected  # the export predates the second round's frame
    assert len(import_patches(is_complete=True)) == 4


def test_frame_list_does_not_clear_a_frame_that_has_a_file():
    write_file("yolo/obj.names", "rock")
    write_file("yolo/data/0.txt", "0 0.125 0.1667 0.25 0.3333")
    for names in ("01", "012"):
        write_file("yolo/train.txt", "".join(f"data/{name}.png\n" for name in names))
        assert import_patches(frames="monday", masks=["yolo"], obstacle="rock") == {"monday/0": [0]}


def test_frame_that_is_deleted_in_the_tool_becomes_unlabeled():
    for index in range(3):
        Path(f"monday/{index}.png").rename(f"monday/frame_{index:06}.png")
    for frame_numbers in ((0, 1, 2), (0, 2)):
        box = encode_cvat_box(0, 0, 16, 16)
        boxes = "".join(f'<{box} frame="{number}"/>' for number in frame_numbers)
        track = f'<track label="rock">{boxes}</track>'
        document = make_cvat_document(track, "<stop_frame>2</stop_frame>")
        write_file("task.xml", document)
        patches = import_patches(frames="monday/frame*", masks=["task.xml"], obstacle="rock")
        assert patches == {f"monday/frame_{number:06}": [0] for number in frame_numbers}


def test_zip_of_masks_outlives_its_file_and_its_unopened_frames_stay_unlabeled():
    write_mask("SegmentationClass/0.png", {1: 1, 2: 2})
    write_mask("SegmentationClass/1.png", {})
    with zipfile.ZipFile("task.zip", "w") as archive:
        archive.writestr("labelmap.txt", "background:0,0,0::\nrock:1,1,1::\nbush:2,2,2::\n")
        for path in Path("SegmentationClass").iterdir():
            archive.write(path)
    assert import_patches(frames="monday", masks=["task.zip"], obstacle="rock") == {"monday/0": [1]}
    Path("task.zip").unlink()
    assert import_patches(frames="tuesday", obstacle="bush") == {"monday/0": [2]}


def test_offered_frame_can_be_labeled_after_its_drive_and_its_round_are_deleted():
    (selected,) = run_project(frames="monday", k=1).selected_frames
    write_export("export.json", {read_copy_paths(1)[0].name: {"rock": 1}})
    for directory in ("monday", "suggestions/round-01"):
        shutil.rmtree(directory)
    patches = import_patches(frames="tuesday", masks=["export.json"], obstacle="rock")
    assert patches == {f"monday/{selected.entry.frame.path.stem}": [1]}


def test_extra_channels_of_an_earlier_drive_are_stored():
    for index in range(4):
        write_mask(f"heat/{index}.png", {index: 200})
    write_export("1.json", MONDAY_BOXES)
    run_project(frames="monday", masks=["1.json"], obstacle="rock", channel={"heat": "heat"})
    assert import_patches(frames="tuesday") == MONDAY_ROCKS


def test_exclusion_follows_the_frames_until_its_line_is_removed(labeled_monday):
    write_file("skip.txt", "monday/0  # private\n")
    assert import_patches(exclude="skip.txt") == {"monday/1": [5]}
    Path("monday/0.png").rename("tuesday/moved.png")
    result = run_project(frames="tuesday", k=9)
    assert get_obstacle_patches(result) == {"monday/1": [5]}
    assert len(result.selected_frames) == 4
    write_file("skip.txt", "monday/1.png\n")  # a new line matches the earlier drive too
    assert import_patches() == {"monday/0": [1]}
    write_file("skip.txt", "wednesday/1.png\n")
    assert_error_changes_nothing("wednesday")


def test_copy_with_a_path_outside_the_store_is_an_error(labeled_monday):
    path = Path("suggestions/alenv-store/frames.json")
    index = json.loads(path.read_text())
    next(iter(index["frames"].values()))["file_name"] = "../../../../tuesday/0.png"
    path.write_text(json.dumps(index))
    assert_error_changes_nothing("frames.json")


def test_export_that_does_not_declare_the_class_is_not_trained_on(labeled_monday):
    write_export("exports/2.json", {"2.png": {"stone": 3}}, ["stone"])
    result = run_project()
    assert get_obstacle_patches(result) == MONDAY_ROCKS
    assert result.inputs.labels.unused_options == ["stone"]
    assert import_patches(obstacle="rock,stone") == MONDAY_ROCKS | {"monday/2": [3]}


def test_listed_frame_of_a_reverted_round_stays_unlabeled():
    (reverted,) = run_project(frames="monday", k=1).selected_frames
    run_round({"k": 0}, OUTPUT_DIRECTORY, revert_last_round=True)
    names = sorted({f"{index}.png" for index in range(4)} - {reverted.entry.frame.path.name})
    write_export("all.json", {reverted.entry.frame.path.name: {}, names[0]: {"rock": 1}})
    expected = {f"monday/{Path(names[0]).stem}": [1]}
    assert import_patches(masks=["all.json"], obstacle="rock") == expected


def test_deleted_drive_is_an_error_that_names_the_remedy(labeled_monday):
    shutil.rmtree("monday")
    assert_error_changes_nothing("stored FRAMES=monday no longer exists")
    assert import_patches(frames="tuesday") == MONDAY_ROCKS


def test_every_file_of_the_store_is_synced_before_the_commit(monkeypatch):
    synced_inodes = set()

    def record_inode(descriptor):
        if (OUTPUT_DIRECTORY / ".partial").exists():
            synced_inodes.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", record_inode)
    write_export("1.json", MONDAY_BOXES)
    run_project(frames="monday", masks=["1.json"], obstacle="rock")
    paths = [OUTPUT_DIRECTORY / "labelled.json", *OUTPUT_DIRECTORY.glob("alenv-store/**/*.*")]
    assert {path.stat().st_ino for path in paths} <= synced_inodes


def test_duplicate_of_a_corrected_export_does_not_revert_the_correction(labeled_monday):
    write_export("exports/2.json", {"1.png": {}})
    expected = import_patches()
    shutil.copyfile("exports/1.json", "exports/1 (copy).json")
    assert import_patches() == expected == {"monday/0": [1], "monday/1": []}
    Path("exports/1.json").unlink()
    assert import_patches() == expected


def test_later_export_of_another_class_keeps_the_earlier_class():
    write_export("rocks.json", {"0.png": {"rock": 1}}, ["rock"])
    run_project(frames="monday", masks=["rocks.json"], obstacle="rock")
    for patch in (2, 3):
        write_export(f"{patch}.json", {"0.png": {"bush": patch}}, ["bush"])
        assert import_patches(masks=[f"{patch}.json"], obstacle="bush") == {"monday/0": [patch]}
    assert import_patches(obstacle="rock") == {"monday/0": [1]}
    write_export("stones.json", {"0.png": {"stone": 4}}, ["stone"])
    assert import_patches(masks=["stones.json"], obstacle="rock,stone") == {"monday/0": [4]}


def test_excluded_file_name_may_start_with_a_number_sign():
    Path("monday/0.png").rename("monday/#0.png")
    write_file("private.txt", "#0.png\n#1.png\n")
    result = run_project(frames="monday", exclude="private.txt")
    assert {entry.frame.path.stem for entry in result.inputs.pool} == {"1", "2", "3"}
