"""CVAT XML exports."""

from pathlib import Path

import pytest

from alenv.annotations.diagnostics import FileCondition
from tests.annotations.helpers import make_cvat_file, rasterize_rock_mask
from tests.fixtures import exports
from tests.fixtures.labels import (
    assert_contains,
    assert_frames_labeled,
    get_load_error,
    load_labeled_test_drive,
    load_partial_labels,
    write_text,
)
from tests.fixtures.tasks import compute_expected_labels, make_frame, save_image, write_drive


def write_track_export(stop_frame, step=1):
    boxes = "".join(
        f'<{exports.encode_cvat_box(*edges)} frame="{index * step}" outside="{index % 2}"/>'
        for index, edges in enumerate([(0, 16, 16, 48), (0, 16, 16, 48), (32, 16, 48, 48)])
    )
    task_elements = (
        f"<start_frame>0</start_frame><stop_frame>{stop_frame}</stop_frame>"
        f"<frame_filter>step={step}</frame_filter>"
        "<original_size><width>96</width><height>64</height></original_size>"
    )
    track = f'<track label="Big Rock">{boxes}</track>'
    write_text("masks/a.xml", exports.make_cvat_document(track, task_elements))


def test_tracks_match_by_position_only_in_a_complete_drive():
    write_drive(4, mask_path=None)
    write_track_export(stop_frame=3)
    assert (load_labeled_test_drive("big rock").labels == compute_expected_labels(4)).all()
    message = get_load_error("big rock", loader=load_partial_labels)
    assert_contains(message, "frame_000000.png", "a.xml")


def test_tracks_match_by_frame_number():
    write_drive(4, mask_path=None)
    write_track_export(stop_frame=99, step=10)
    for index in range(4):
        Path(f"images/frame{index}.png").rename(f"images/frame_{10 * index:06}.png")
    assert (load_labeled_test_drive("big rock").labels == compute_expected_labels(4)).all()


def test_z_order_overrides_document_order():
    upper = f'<{exports.encode_cvat_polygon(10, 10, 29, 29)} label="rock" z_order="1"/>'
    lower = f'<{exports.encode_cvat_polygon(20, 0, 90, 60)} label="bush" z_order="0"/>'
    mask = rasterize_rock_mask(make_cvat_file(upper, lower))
    assert (mask == exports.make_box_mask(10, 10, 30, 30)).all()


def write_track(attributes_by_frame, stop_frame=3):
    box = exports.encode_cvat_box(0, 16, 16, 48)
    boxes = "".join(f'<{box} frame="{n}" {text}/>' for n, text in attributes_by_frame.items())
    track = f'<track label="Big Rock">{boxes}</track>'
    task_elements = f"<stop_frame>{stop_frame}</stop_frame>"
    write_text("masks/a.xml", exports.make_cvat_document(track, task_elements))


@pytest.mark.parametrize(
    ("attributes_by_frame", "expected_counts"),
    [
        ({0: "", 2: "", 3: 'outside="1"'}, {0: 2, 2: 2, 3: 0}),
        ({0: "", 1: 'keyframe="0"', 2: ""}, {0: 2, 1: 2, 2: 2}),
        ({0: "", 1: 'outside="1"', 3: ""}, {0: 2, 1: 0, 2: 0, 3: 2}),
        ({2: 'keyframe="1"'}, {0: 0, 1: 0, 2: 2, 3: 0}),
    ],
    ids=["inner frame", "last frame", "object is outside", "single shape"],
)
def test_deleted_frame_under_a_track_is_unlabeled(attributes_by_frame, expected_counts):
    write_drive(4, "images/frame_{:06}.png", None)
    write_track(attributes_by_frame)
    result = load_partial_labels("big rock")
    assert {index: row.sum() for index, row in result.patch_labels.items()} == expected_counts
    drive = load_labeled_test_drive("big rock")
    assert [int(labeled.frame.path.stem[-1]) for labeled in drive.pool] == list(expected_counts)
    expected_conditions = [FileCondition.DELETED_FRAME] * (len(expected_counts) < 4)
    assert [warning.condition for warning in drive.warnings] == expected_conditions


def test_rotated_box_occludes_nothing():
    rock = f'<{exports.encode_cvat_polygon(10, 10, 29, 29)} label="rock"/>'
    bush = f'<{exports.encode_cvat_box(20, 0, 90, 60)} label="bush" rotation="1"/>'
    mask = rasterize_rock_mask(make_cvat_file(rock, bush))
    assert (mask == exports.make_box_mask(10, 10, 30, 30)).all()


def test_skeleton_is_its_visible_points():
    joints = '<points points="20,20" outside="0"/><points points="60,40" outside="1"/>'
    mask = rasterize_rock_mask(make_cvat_file(f'<skeleton label="rock">{joints}</skeleton>'))
    assert (mask[20, 20], mask[40, 60]) == (True, False)


def test_subsets_of_a_project_distinguish_images_with_one_name():
    images = []
    for index, subset in enumerate(["Train", "Test"]):
        save_image(make_frame(index)[0], f"images/{index}/{subset}/a.png")
        boxes = [
            f'<{exports.encode_cvat_box(*edges)} label="{name}"/>'
            for name, edges in exports.list_objects(index)
        ]
        images.append(exports.make_cvat_image("a", boxes).replace("id=", f'subset="{subset}" id='))
    write_text("masks/a.xml", exports.make_cvat_document("".join(images)))
    assert_frames_labeled(load_partial_labels("big rock"), [0, 1])
