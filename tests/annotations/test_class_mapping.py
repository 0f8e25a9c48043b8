"""Creating class mappings, and selecting classes by name, number or color."""

import json

import pytest

from alenv.annotations.class_mapping import ClassMapping
from alenv.errors import AlenvError
from alenv.labels import BINARY_SCHEMA, LabelSchema
from tests.fixtures import exports
from tests.fixtures.labels import (
    assert_contains,
    get_load_error,
    load_labeled_test_drive,
    write_text,
)
from tests.fixtures.tasks import compute_expected_labels, write_drive

FRAME_NAMES = exports.make_frame_names(*range(4))


@pytest.mark.parametrize(
    ("format_name", "obstacle"),
    [
        ("coco boxes", "2"),
        ("yolo boxes", "1"),
        ("cvat masks", "250,50,83"),
        ("cvat masks", "250, 50, 83"),
        ("cvat masks", "#FA3253"),
    ],
)
def test_number_or_color_selects_a_named_class(format_name, obstacle):
    write_drive(4, mask_path=None)
    exports.WRITERS[format_name]("masks", FRAME_NAMES)
    assert (load_labeled_test_drive(obstacle).labels == compute_expected_labels(4)).all()


@pytest.mark.parametrize(
    ("stored_name", "obstacle"),
    [
        ("Big\xa0Rock ", "big rock"),
        ("rock, big", "rock big"),
        ("Gero\u0308ll", "GERÖLL"),
        ("7", "7"),
    ],
)
def test_class_name_matching_normalizes_whitespace_case_and_unicode(stored_name, obstacle):
    write_drive(4, mask_path=None)
    document = exports.make_coco_document(FRAME_NAMES)
    document["categories"][1]["name"] = stored_name
    write_text("masks/a.json", "\ufeff" + json.dumps(document, ensure_ascii=False))
    assert (load_labeled_test_drive(obstacle).labels == compute_expected_labels(4)).all()


@pytest.mark.parametrize("obstacle", ["#f00", "5,5", " "])
def test_malformed_obstacle_option_raises(obstacle):
    message = get_load_error(obstacle, loader=ClassMapping.from_obstacle_options)
    assert_contains(message, "--obstacle", repr(obstacle))


@pytest.mark.parametrize("cover", [0, -1, 50, float("nan")])
def test_cover_outside_unit_interval_raises(cover):
    message = get_load_error("5", cover=cover, loader=ClassMapping.from_obstacle_options)
    assert_contains(message, "--cover", str(cover))


def test_binary_mapping_has_the_stored_fingerprint_layout():
    mapping = ClassMapping.from_obstacle_options("7,5", ignore="255", cover=0.25)
    assert mapping.schema == BINARY_SCHEMA
    assert mapping.settings == [["5", "7"], ["255"], 0.25]
    assert ClassMapping.from_obstacle_keys(["Rock", 3]).settings == [["3", "Rock"], []]


def test_multiclass_mapping_has_a_schema_in_class_order():
    keys_by_class_name = {"road": [3], "rock": [5, "#ff0000"]}
    assert ClassMapping.from_classes(keys_by_class_name).schema == LabelSchema(("road", "rock"))
    mapping = ClassMapping.from_classes(keys_by_class_name, [255], background_name="other")
    assert mapping.schema == LabelSchema(("other", "road", "rock"))
    assert mapping.key_sets == [set(), {3}, {5, "#ff0000"}, {255}]


def test_mappings_that_give_different_labels_have_different_settings():
    mappings = [
        ClassMapping.from_obstacle_keys([3]),
        ClassMapping.from_classes({"obstacle": [3]}),
        ClassMapping.from_classes({"obstacle": [3]}, [5]),
        ClassMapping.from_classes({"road": [3], "rock": [5]}),
        ClassMapping.from_classes({"rock": [5], "road": [3]}),
        ClassMapping.from_classes({"road": [3], "rock": [5]}, background_name="other"),
    ]
    assert len({json.dumps(mapping.settings) for mapping in mappings}) == len(mappings)


@pytest.mark.parametrize("keys_by_class_name", [{}, {"road": [3], "rock": []}])
def test_missing_classes_or_keys_raise(keys_by_class_name):
    with pytest.raises(AlenvError, match="keys_by_class_name"):
        ClassMapping.from_classes(keys_by_class_name)


def test_class_keys_must_match_the_schema():
    with pytest.raises(AlenvError, match="class_keys"):
        ClassMapping((frozenset({1}),), schema=BINARY_SCHEMA)
