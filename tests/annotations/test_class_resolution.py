"""Resolving a class mapping against the annotations of a drive."""

import re

import numpy as np
import pytest
from PIL import Image

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.diagnostics import MissingClassWarning
from alenv.annotations.labeling import load_labeled_drive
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
from tests.fixtures.tasks import compute_expected_labels, write_drive


@pytest.mark.parametrize(
    ("obstacle", "missing_key"), [("7", "7"), ("5,7", "7"), ("255,0,0", "#ff0000")]
)
def test_key_that_no_mask_contains_raises_with_the_found_values(obstacle, missing_key):
    write_drive(4)
    message = get_load_error(obstacle)
    assert missing_key in message
    assert "5" in re.findall(r"\w+", message)


def test_missing_key_error_lists_only_the_missing_keys_and_the_found_values():
    write_drive(4)
    assert re.findall(r"\d+", get_load_error("5,7")) == ["7", "0", "5"]


def test_undeclared_class_name_raises_and_unused_one_warns():
    write_drive(2, mask_path=None)
    exports.write_cvat("masks", make_frame_names(1))
    message = get_load_error("big rok", loader=load_partial_labels)
    assert_contains(message, "--obstacle", "big rok", "big rock, bush")
    expected_warning = MissingClassWarning({"big rock"}, {frozenset({"bush"})})
    assert load_partial_labels("big rock").warnings[-1] == expected_warning


def test_unknown_class_name_only_warns_if_the_format_declares_no_classes():
    write_drive(2, mask_path=None)
    exports.write_labelme("masks", make_frame_names(1))
    expected_warning = MissingClassWarning({"big rok"}, {frozenset({"bush"})})
    assert load_partial_labels("big rok").warnings[-1] == expected_warning


def test_three_numbers_are_class_values_if_the_masks_contain_one():
    write_drive(4, convert=lambda mask: Image.fromarray(mask).convert("RGB"))
    assert_frames_labeled(load_partial_labels("5,7,9"), range(4))
    write_drive(4, convert=lambda mask: np.zeros((*mask.shape, 3), np.uint8))
    assert not np.any(list(load_partial_labels("0,128,64").patch_labels.values()))


def test_values_1_and_255_are_not_merged_if_they_select_different_classes():
    write_drive(4, convert=lambda mask: mask // 5 * 255)
    write_drive(2, convert=lambda mask: mask // 5)
    mapping = ClassMapping.from_classes({"rock": [1], "log": [255]}, background_name="ground")
    labels = load_labeled_drive("images", "masks", mapping).labels
    assert (labels == compute_expected_labels(4) * np.array([[1], [1], [2], [2]])).all()


def test_settings_depend_on_the_class_that_a_name_resolves_to():
    write_drive(2, mask_path=None)
    exports.write_yolo("masks", make_frame_names(0, 1))
    original_settings = load_labeled_test_drive("big rock").mapping.settings
    write_text("masks/data.yaml", "names: [Big Rock, bush]")
    assert load_labeled_test_drive("big rock").mapping.settings != original_settings
    assert load_labeled_test_drive("1").mapping.settings == [["1"], []]


def test_name_that_resembles_an_unselected_class_raises_in_a_format_without_a_class_list():
    write_drive(1, mask_path=None)
    exports.write_voc("masks", make_frame_names(0))
    message = get_load_error("big rocks", loader=load_partial_labels)
    assert_contains(message, "--obstacle", "big rocks", "expected big rock.")
