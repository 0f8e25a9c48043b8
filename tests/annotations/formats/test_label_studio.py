"""Label Studio exports."""

import json

import pytest

from alenv.annotations.formats.registry import read_export
from tests.fixtures import exports
from tests.fixtures.labels import (
    assert_contains,
    assert_frames_labeled,
    get_load_error,
    load_partial_labels,
    write_text,
)
from tests.fixtures.tasks import compute_expected_labels, write_drive


def test_only_submitted_tasks_are_read_and_predictions_are_ignored():
    write_drive(4, mask_path=None)
    result_type, geometry = exports.encode_label_studio_rectangle(0, 0, 16, 16)
    rock = exports.make_label_studio_result("rock", result_type, geometry)
    tasks = [exports.make_label_studio_task(f"frame{index}", []) for index in range(4)]
    tasks[0]["predictions"] = [{"result": [rock]}]
    tasks[1]["annotations"] = []
    tasks[2]["annotations"][0]["was_cancelled"] = True
    tasks[3]["annotations"][0]["result"] = [
        rock | {"type": "rectangle", "value": geometry},
        rock | {"type": "labels", "value": geometry | {"labels": ["rock"]}},
        {"id": "weather", "type": "choices", "value": {"choices": ["rain"]}},
    ]
    write_text("masks/a.json", json.dumps(tasks))
    result = load_partial_labels("rock")
    assert {index: row.sum() for index, row in result.patch_labels.items()} == {0: 0, 3: 1}
    assert result.warnings == []


def make_results(frame_index, **fields):
    results = exports.make_label_studio_results(frame_index, exports.encode_label_studio_rectangle)
    return [result | fields for result in results]


def make_json_min_regions(frame_index):
    return [result.pop("value") | result for result in make_results(frame_index)]


def test_json_min_joins_the_regions_of_two_annotators():
    write_drive(1, mask_path=None)
    records = [
        {
            "image": "/a/frame0.png",
            "label": make_json_min_regions(index),
            "annotation_id": 1 + index,
        }
        for index in (0, 2)
    ]
    write_text("masks/a.json", json.dumps(records))
    labels = load_partial_labels("big rock").patch_labels[0]
    assert (labels == compute_expected_labels(3).max(axis=0)).all()


def test_json_min_region_with_separate_geometry_and_class_is_one_shape():
    [region] = make_json_min_regions(1)
    geometry = {key: value for key, value in region.items() if key != "rectanglelabels"}
    record = {"image": "a.png", "box": [geometry], "label": [region], "annotation_id": 1}
    write_text("a.json", json.dumps([record]))
    [annotation] = read_export("a.json", lambda _: False).annotations
    assert annotation.shape_classes == [{"bush"}]


@pytest.mark.parametrize(
    ("data", "field", "values"),
    [
        ({"pages": ["/a/frame1.png", "/a/frame0.png"]}, "item_index", [1, 0]),
        ({"image": "/a/frame1.png", "right": "/a/frame0.png"}, "to_name", ["right", "image"]),
    ],
)
def test_task_with_two_images_assigns_each_region_to_its_image_or_raises(data, field, values):
    write_drive(2, mask_path=None)

    def write_task(result_fields):
        results = [make_results(index, **fields) for index, fields in enumerate(result_fields)]
        task = {"data": data, "annotations": [{"result": result} for result in results]}
        write_text("masks/a.json", json.dumps([task]))

    write_task([{field: value} for value in values])
    assert_frames_labeled(load_partial_labels("big rock"), [0, 1])
    write_task([{"to_name": "first"}, {"to_name": "second"}])
    assert_contains(get_load_error("big rock"), "a.json", "2 images")


def test_file_name_field_identifies_an_image_whose_url_does_not():
    write_drive(1, mask_path=None)
    task = exports.make_label_studio_task("other", make_results(0, to_name="image"))
    task["data"] = {"photo": "/a/5d41402a.png", "file_name": "frame0.png"}
    write_text("masks/a.json", json.dumps([task]))
    assert_frames_labeled(load_partial_labels("big rock"), [0])


def test_unmatched_image_does_not_fall_back_to_another_image_of_its_task():
    write_drive(1, mask_path=None)
    task = exports.make_label_studio_task("other", make_results(0))
    task["data"]["previous"] = "/a/frame0.png"
    write_text("masks/a.json", json.dumps([task]))
    assert_contains(get_load_error("big rock"), "other.png")
