"""COCO exports."""

import json

from alenv.annotations.diagnostics import MissingClassWarning
from alenv.annotations.formats.coco import PRELABELS_DESCRIPTION
from alenv.annotations.formats.registry import read_export
from tests.fixtures import exports
from tests.fixtures.labels import (
    assert_contains,
    get_load_error,
    load_labeled_test_drive,
    write_text,
)
from tests.fixtures.tasks import compute_expected_labels, write_drive


def test_detector_prelabels_are_not_read_as_annotations():
    write_drive(2, mask_path=None)
    document = exports.make_coco_document(exports.make_frame_names(0, 1))
    document["info"] = {"description": PRELABELS_DESCRIPTION}
    write_text("prelabels/a.json", json.dumps(document))
    assert read_export("prelabels", lambda _: False).annotations == []
    assert "prelabels" in get_load_error("big rock", masks="prelabels")


def test_image_list_without_annotations_key_labels_no_frame():
    document = exports.make_coco_document({0: "frame0"})
    del document["annotations"]
    write_text("masks/image_info.json", json.dumps(document))
    assert read_export("masks", lambda _: False).annotations == []


def test_repeated_image_is_joined_only_in_an_export_of_label_studio():
    write_drive(1, mask_path=None)
    document = exports.make_coco_document({0: "frame0", 2: "frame0"})
    write_text("masks/result.json", json.dumps(document))
    assert_contains(get_load_error("big rock"), "frame0.png")
    document["info"] = {"contributor": "Label Studio"}
    write_text("masks/result.json", json.dumps(document))
    expected_labels = compute_expected_labels(3).max(axis=0)
    assert (load_labeled_test_drive("big rock").labels == expected_labels).all()


def test_declared_class_without_a_shape_is_reported_beside_one_that_has_shapes():
    """Label Studio lists a brush class in its COCO export, but omits the regions."""
    write_drive(1, mask_path=None)
    document = exports.make_coco_document({0: "frame0"})
    document["categories"].append({"id": 3, "name": "mud"})
    write_text("masks/result.json", json.dumps(document))
    warning = load_labeled_test_drive("big rock,mud").warnings[-1]
    assert isinstance(warning, MissingClassWarning)
    assert (warning.missing_keys, warning.lossy_format_name) == ({"mud"}, "COCO")
