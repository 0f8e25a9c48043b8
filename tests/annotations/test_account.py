"""Every file, entry and shape at an annotation location is used, or reported with a reason."""

import json
import random
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from alenv.annotations.account import EntryStatus, FileStatus
from alenv.annotations.collection import match_annotations
from alenv.annotations.discovery import find_image_frames
from tests.fixtures import exports
from tests.fixtures.exports import WRITERS, make_frame_names
from tests.fixtures.labels import assert_contains, load_labeled_test_drive, write_text
from tests.fixtures.tasks import write_drive

OTHER_FILES = {
    "via.json": ("{}", FileStatus.UNRECOGNIZED),
    "todo.txt": ("label more", FileStatus.UNRECOGNIZED),
    "README.roboflow.txt": ("exported", FileStatus.METADATA),
    "boxes.csv": ("frame0,rock", FileStatus.UNSUPPORTED),
    "deep/er/frame0.npy": ("", FileStatus.UNSUPPORTED),
}


@pytest.mark.parametrize(("seed", "format_name"), list(enumerate(WRITERS)))
def test_every_file_has_a_status_and_every_matched_shape_is_counted(seed, format_name):
    rng = random.Random(seed)
    write_drive(4, mask_path=None)
    indices = rng.sample(range(4), rng.randint(1, 4))
    WRITERS[format_name]("masks", make_frame_names(*indices, 8))  # the drive has no frame 8
    other_names = rng.sample(sorted(OTHER_FILES), rng.randint(0, len(OTHER_FILES)))
    for name in other_names:
        write_text(f"masks/{name}", OTHER_FILES[name][0])
    names = {path.relative_to("masks") for path in Path("masks").rglob("*.*")}
    root = Path(rng.choice(["masks", shutil.make_archive("export", "zip", "masks")])).absolute()
    collection = match_annotations(find_image_frames("images"), str(root))
    account = collection.account
    assert account.file_statuses.keys() == {root / name for name in names}
    rejected_statuses = {FileStatus.UNRECOGNIZED, FileStatus.UNSUPPORTED}
    for name in names:
        if name.as_posix() in other_names:
            assert account.file_statuses[root / name] is OTHER_FILES[name.as_posix()][1]
        else:
            assert account.file_statuses[root / name] not in rejected_statuses
    statuses = account.file_statuses | account.entry_statuses
    unmatched_stems = {path.stem[-6:] for path in statuses if statuses[path].name == "UNMATCHED"}
    assert unmatched_stems == {"frame8"}
    expected_counts = Counter(name for index in indices for name, _ in exports.list_objects(index))
    assert {name: n for name, n in account.shape_counts.items() if name != "background"} == (
        expected_counts
    )


def test_skipped_entries_are_counted_by_reason():
    write_drive(4, mask_path=None)
    exports.write_labelme_xml("masks", {0: "frame0"})
    tasks = [exports.make_label_studio_task("frame1", [{"value": {"choices": ["wet"]}}])] * 2
    write_text("masks/tasks.json", json.dumps([tasks[0], tasks[1] | {"annotations": []}]))
    image = exports.make_cvat_image("frame2", ['<tag label="night"/>'])
    write_text("masks/cvat.xml", exports.make_cvat_document(image))
    exports.write_voc("masks", {3: "frame3"})
    path = Path("masks/Annotations/frame3.xml")
    path.write_text(path.read_text().replace("<bndbox>", "<part><name>leaf</name></part><bndbox>"))
    account = load_labeled_test_drive("big rock").account
    assert account.count_skipped_entries() == {
        EntryStatus.NOT_SUBMITTED: 1,
        EntryStatus.DELETED: 1,
        EntryStatus.PART: 1,
        EntryStatus.NO_GEOMETRY: 2,
    }
    assert account.shape_counts == {"Big Rock": 1, "bush": 2}
    assert_contains(str(account), "4 used", f"1 {EntryStatus.DELETED.value}", "2 of bush")


def test_duplicates_frame_copies_and_nested_archives_are_reported():
    write_drive(2, mask_path=None)
    for directory in ("a", "b"):
        exports.write_coco(f"masks/{directory}", make_frame_names(0, 1))
    shutil.copytree("images", "masks/a/images")
    with zipfile.ZipFile("masks/outer.zip", "w") as archive:
        archive.writestr("inner.zip", "")
    account = load_labeled_test_drive("big rock").account
    assert account.count_files() == {
        FileStatus.USED: 1,
        FileStatus.DUPLICATE: 1,
        FileStatus.FRAME: 2,
        FileStatus.UNSUPPORTED: 1,
    }
    assert account.shape_counts == {"Big Rock": 1, "bush": 2}


def test_entry_that_only_the_test_set_matches_is_used():
    write_drive(2, mask_path=None)
    exports.write_coco("masks", make_frame_names(0, 1, 2))
    drive = load_labeled_test_drive("bush", images="images/*0.png", test_images="images/*1.png")
    assert drive.account.count_skipped_entries() == {EntryStatus.UNMATCHED: 1}


def test_each_export_keeps_its_annotation_unless_it_is_already_imported():
    write_drive(1, mask_path=None)
    exports.write_voc("masks/old", {0: "frame0"})
    write_text("masks/new/frame0.xml", "<annotation/>")
    frames = find_image_frames("images")
    annotations = match_annotations(frames, "masks").annotations_by_frame[0]
    assert [annotation.is_empty for annotation in annotations] == [True, False]
    collection = match_annotations(frames, "masks", select_unbound=lambda found: found[:1])
    assert collection.annotations_by_frame == {0: annotations[:1]}
    assert collection.account.count_files() == {FileStatus.USED: 1, FileStatus.IMPORTED: 1}


def test_location_without_annotations_is_accounted_for_if_it_is_allowed():
    write_drive(2, mask_path=None)
    collection = match_annotations(find_image_frames("images"), "images", allow_empty=True)
    assert collection.annotations_by_frame == {}
    assert collection.account.count_files() == {FileStatus.FRAME: 2}
